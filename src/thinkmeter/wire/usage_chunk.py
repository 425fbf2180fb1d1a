"""Taking the usage-only chunk out of a stream whose caller did not ask for one."""

from thinkmeter.wire.framing import SSE
from thinkmeter.wire.openai_chat import ChatReader, Choice, Message

MAX_HELD_BYTES = 1 << 16  # far above any usage chunk: a longer event passes as it comes


class UsageChunkFilter:
    def __init__(self) -> None:
        self._held = bytearray()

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
        if chunk.find(b'_tokens"') >= 0:
            for frame in SSE.frames(chunk):
                if _is_usage_only(frame):
                    before, _, after = chunk.partition(frame)
                    chunk = before + after.lstrip(b"\r\n")
        return chunk

    def flush(self) -> bytes:
        rest = bytes(self._held)
        return b"" if _is_usage_only(rest) else rest


def _is_usage_only(frame: bytes) -> bool:
    event = ChatReader.decoder.decode(SSE.payload(frame)) if b'_tokens"' in frame else None
    return bool(event and event.usage and not event.error and all(map(_is_blank, event.choices or ())))


def _is_blank(choice: Choice) -> bool:
    """LiteLLM gives its usage chunk one choice, with nothing in it."""
    return not (choice.finish_reason or choice.text) and choice.delta in (None, Message())
