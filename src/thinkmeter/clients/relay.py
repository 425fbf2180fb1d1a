"""Generators that pass a stream's items on unchanged, show each to the tap, and end the call with the stream."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from typing import TypeVar

from thinkmeter.clients.tap import Tap

T = TypeVar("T")


def relay(items: Iterator[T], tap: Tap, show: Callable[[T], object]) -> Generator[T, None, None]:
    try:
        for item in items:
            show(item)
            yield item
    except BaseException as error:
        _stop(tap, error)
        raise
    else:
        tap.end()
    finally:
        if isinstance(items, Generator):
            items.close()


async def async_relay(items: AsyncIterator[T], tap: Tap, show: Callable[[T], object]) -> AsyncGenerator[T, None]:
    try:
        following = first_of(items)
        while True:
            item = await following
            show(item)
            yield item
            following = anext(items)
    except StopAsyncIteration:
        tap.end()
    except BaseException as error:
        _stop(tap, error)
        raise
    finally:
        if isinstance(items, AsyncGenerator):
            await items.aclose()


def _stop(tap: Tap, error: BaseException) -> None:
    if isinstance(error, GeneratorExit):
        tap.abandon()
    else:
        tap.end(error)


def first_of(items: AsyncIterator[T]) -> Awaitable[T]:
    """Start `items` unknown to the event loop, which at shutdown would close it while its reader is closing it."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return anext(items)
    finally:
        sys.set_asyncgen_hooks(*hooks)
