"""Taking the usage-only chunk out of a stream whose caller did not ask for one."""

import re

from thinkmeter.wire.framing import DONE, SSE
from thinkmeter.wire.openai_chat import ChatReader, Choice, Message

MAX_HELD_BYTES = 1 << 16  # far above any usage chunk: a longer event passes as it comes
_COUNT = b'_tokens"'
_ENDING = re.compile(rb'_(?:tokens"|reason": ?"[^"])')
_EVENT = re.compile(rb".*?(?>\r\n|\n|\r){2}|.+", re.DOTALL)


class UsageChunkFilter:
    def __init__(self, *, blank_choice: bool = False) -> None:
        self._blank_choice = blank_choice  # LiteLLM gives the chunk one choice, with nothing in it
        self._held = bytearray()
        self._last_words = b""

    def feed(self, chunk: bytes) -> bytes:
        """The bytes to pass on. An unfinished event waits for its end, as it would in the SDK."""
        if self._held or not chunk.endswith(b"\n\n"):
            old = len(self._held)
            self._held += chunk
            end = SSE.end(self._held, old)
            if len(self._held) - end > MAX_HELD_BYTES:
                end = len(self._held)
            chunk = bytes(self._held[:end])
            del self._held[:end]
        if not (self._last_words or _ENDING.search(chunk)):
            return chunk
        if _COUNT in chunk:
            chunk = self._without_usage(chunk)
        elif _ENDING.search(chunk) and DONE not in chunk:
            # Callers often stop at the finish reason, so it waits for the next event: the usage.
            chunk, self._last_words = self._last_words, chunk
            return chunk
        elif not chunk:
            return chunk
        return self.release() + chunk

    def release(self) -> bytes:
        """The whole events that are still waiting."""
        words, self._last_words = self._last_words, b""
        return words

    def flush(self) -> bytes:
        return self.release() + self._without_usage(bytes(self._held))

    def _without_usage(self, block: bytes) -> bytes:
        return b"".join(event for event in _EVENT.findall(block) if not self._is_usage_only(event))

    def _is_usage_only(self, text: bytes) -> bool:
        payloads = SSE.payloads(text) if _COUNT in text else []
        event = ChatReader.decoder.decode(payloads[0]) if payloads else None
        if event is None or event.usage is None or event.error:
            return False
        return not event.choices or (self._blank_choice and all(map(_is_blank, event.choices)))


def _is_blank(choice: Choice) -> bool:
    return not (choice.finish_reason or choice.text) and choice.delta in (None, Message())
