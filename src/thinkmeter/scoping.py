"""A change to a context variable that works as a `with` block and as a decorator of any kind of function."""

import contextlib
import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextvars import ContextVar
from types import TracebackType
from typing import Any, Generic, Self, TypeVar, cast

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# Each open block with the value that it replaced. Not on the block, which many threads may be inside at once.
_entered: ContextVar[tuple[tuple[object, Any], ...]] = ContextVar("thinkmeter.scoping", default=())


class ContextBlock(ABC, Generic[T]):
    variable: ContextVar[T]

    @abstractmethod
    def inside(self, outer: T) -> T:
        """The variable's value in the block."""

    @abstractmethod
    def again(self) -> Self:
        """A block like this one, for one run of a decorated function."""

    def begin(self) -> None:
        return

    def end(self, error: BaseException | None) -> None:
        return

    def __enter__(self) -> Self:
        self.begin()
        outer = self.variable.get()
        _entered.set((*_entered.get(), (self, outer)))
        self.variable.set(self.inside(outer))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        entered = _entered.get()
        # It is not there if a generator ends in another context than it began in.
        for depth in reversed(range(len(entered))):
            if entered[depth][0] is self:
                self.variable.set(entered[depth][1])
                _entered.set(entered[:depth])
                break
        self.end(error)

    def __call__(self, function: F) -> F:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self.again():
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self.again():
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            turns = _Turns(self.again(), function(*args, **kwargs))
            resume, value = turns.items.send, None
            while True:
                try:
                    with turns.turn():
                        item = resume(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = turns.items.send, (yield item)
                except BaseException as error:
                    resume, value = turns.items.throw, error

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            turns = _Turns(self.again(), function(*args, **kwargs))
            resume, value = turns.items.asend, None
            while True:
                try:
                    with turns.turn():
                        item = await resume(value)
                except StopAsyncIteration:
                    return
                try:
                    resume, value = turns.items.asend, (yield item)
                except BaseException as error:
                    resume, value = turns.items.athrow, error

        kinds: list[tuple[Callable[[object], bool], Callable[..., Any]]] = [
            (inspect.isasyncgenfunction, async_generator),
            (inspect.isgeneratorfunction, generator),
            (inspect.iscoroutinefunction, coroutine),
        ]
        return cast(F, functools.wraps(function)(next((wrapper for fits, wrapper in kinds if fits(function)), plain)))


class _Turns(Generic[T]):
    """Keeps a block in force while a generator runs, and not while its consumer does."""

    def __init__(self, block: ContextBlock[T], items: Any) -> None:
        self.items = items
        self._block = block
        self._value = block.inside(block.variable.get())
        block.begin()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        variable = self._block.variable
        token = variable.set(self._value)
        try:
            yield
        except BaseException as error:
            self._block.end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)
            raise
        finally:
            self._value = variable.get()
            variable.reset(token)
