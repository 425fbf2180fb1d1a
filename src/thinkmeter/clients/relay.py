"""Generators that pass a stream's items on unchanged, give each to the intake, and end the call with the stream."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Generator, Iterator
from typing import TypeVar

from thinkmeter import clock
from thinkmeter.clients.intake import BATCH_BYTES, Intake
from thinkmeter.clients.tap import Tap

T = TypeVar("T")
PARSED_SIZE = 256  # what an event that the SDK has parsed counts for


def relay(items: Iterator[T], tap: Tap, intake: Intake) -> Generator[T, None, None]:
    # This runs between the SDK's work on one chunk and the next, so it only puts the item aside.
    # `async_relay` repeats the loop: a shared function would add a tenth to what a stream costs.
    pieces, times, room = intake.pieces, intake.times, BATCH_BYTES
    try:
        for item in items:
            pieces.append(item)
            times.append(clock.monotonic())
            room -= len(item) + 1 if isinstance(item, bytes) else PARSED_SIZE
            if room <= 0:
                intake.read()
                room = BATCH_BYTES
            yield item
    except BaseException as error:
        _stop(tap, error)
        raise
    else:
        tap.end()
    finally:
        if isinstance(items, Generator):
            items.close()


async def async_relay(items: AsyncIterator[T], tap: Tap, intake: Intake) -> AsyncGenerator[T, None]:
    pieces, times, room = intake.pieces, intake.times, BATCH_BYTES
    try:
        item = await first_of(items)
        intake.add(item)
        yield item
        async for item in items:
            pieces.append(item)
            times.append(clock.monotonic())
            room -= len(item) + 1 if isinstance(item, bytes) else PARSED_SIZE
            if room <= 0:
                intake.read()
                room = BATCH_BYTES
            yield item
        tap.end()
    except StopAsyncIteration:  # it had no items
        tap.end()
    except BaseException as error:
        _stop(tap, error)
        raise
    finally:
        if isinstance(items, AsyncGenerator):
            await items.aclose()


def first_of(items: AsyncIterator[T]) -> Awaitable[T]:
    """Start `items` unknown to the event loop, which at shutdown would close it while its reader is closing it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return anext(items)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _stop(tap: Tap, error: BaseException) -> None:
    if isinstance(error, GeneratorExit):
        tap.abandon()
    else:
        tap.end(error)
