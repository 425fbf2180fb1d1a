"""Putting the tap on a response of httpx or httpx2."""

import contextlib
import math
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import wrapt

from thinkmeter import faults
from thinkmeter.clients.relay import async_relay, relay
from thinkmeter.clients.tap import BATCH_BYTES, Tap
from thinkmeter.wire import framing


def listen(tap: Tap, response: Any, *, streamed: bool) -> None:
    """Read the body now if the SDK has, or else as the caller does."""
    try:
        _listen(tap, response, streamed)
    except Exception:
        faults.report("tap")
        tap.end()


def _listen(tap: Tap, response: Any, streamed: bool) -> None:
    headers = {name.lower(): value for name, value in response.headers.raw}
    tap.answer(response.status_code)
    if response.status_code >= 300:
        tap.end()
        return
    if b"x-litellm-call-id" in headers or b"x-litellm-response-cost" in headers:
        _read_litellm(tap, headers, streamed)
    if streamed and tap.framing is framing.WHOLE:
        tap.framing = framing.AWS if b"amazon.eventstream" in headers.get(b"content-type", b"") else framing.SSE
    if not response.is_closed:
        encoded = headers.get(b"content-encoding", b"identity") != b"identity"
        response.stream = TappedBody(response.stream, tap, _decompressing(tap, response) if encoded else tap.feed)
        tap.watch(response)
    elif tap.framing is framing.WHOLE:
        tap.read_whole(response.content)
    else:
        for start in range(0, len(response.content), BATCH_BYTES):
            if tap.framing is not framing.SKIP:
                tap.feed(response.content[start : start + BATCH_BYTES])
        tap.end()


class TappedBody(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The response's own byte stream, through which every way of reading or closing it passes."""

    def __init__(self, stream: Any, tap: Tap, show: Callable[[bytes], None]) -> None:
        super().__init__(stream)
        self._self_tap = tap
        self._self_show = show

    def __iter__(self) -> Iterator[bytes]:
        return relay(iter(self.__wrapped__), self._self_tap, self._self_show)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return async_relay(aiter(self.__wrapped__), self._self_tap, self._self_show)

    def close(self) -> None:
        self._self_tap.end(left=True)
        self.__wrapped__.close()

    async def aclose(self) -> None:
        self._self_tap.end(left=True)
        await self.__wrapped__.aclose()


def _decompressing(tap: Tap, response: Any) -> Callable[[bytes], None]:
    """The byte stream is still compressed, so the tap needs a decoder of its own, of the library's making."""
    blank = type(response)(200, headers=response.headers, stream=response.stream)
    decode = blank._get_content_decoder().decode

    def show(chunk: bytes) -> None:
        with contextlib.suppress(Exception):  # the caller's own decoder is about to raise the same
            decoded = decode(chunk)
            for piece in [decoded] if isinstance(decoded, bytes) else decoded:  # httpx2 gives pieces
                tap.feed(piece)

    return show


def _read_litellm(tap: Tap, headers: dict[bytes, bytes], streamed: bool) -> None:
    tap.flight.free = b"x-litellm-cache-key" in headers  # a hit in its cache repeats the usage
    with contextlib.suppress(ValueError):
        cost = float(headers.get(b"x-litellm-response-cost", b""))
        if 0 < cost < math.inf and not streamed:  # it says 0 for a model whose price it does not know
            tap.flight.gateway_cost = cost
