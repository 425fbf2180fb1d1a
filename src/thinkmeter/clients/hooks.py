"""Hooks go on an SDK's classes, once, and do nothing for a client that is not marked."""

import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import wrapt

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Hook = Callable[[Any, Any, Args, Kwargs], Any]
Tags = Mapping[str, str]

MARK = "_thinkmeter_tags"  # an attribute of the instance, so that `copy.copy` passes it on
DISTRIBUTIONS = {"google": "google-genai"}

everyone: Tags | None = None  # the mark of a client that has none: not `None` while `instrument()` is in force
_hooked: set[tuple[object, str]] = set()
_warned: set[str] = set()


def mark_of(client: object) -> Tags | None:
    """The client's tags if it is metered, or else `None`."""
    return getattr(client, MARK, everyone)


def is_defined_in(module: ModuleType, client: object) -> bool:
    """Whether its class, or a base of it, is that module's. Names of classes change between versions."""
    return any(base.__module__ == module.__name__ for base in client.__class__.__mro__)


def hook(root: Any, path: str, wrapper: Hook, *, required: bool = True) -> None:
    """Wrap what a dotted path names in a module or class. Only some versions have what is not required."""
    if (root, path) in _hooked:
        return
    _hooked.add((root, path))
    try:
        wrapt.wrap_function_wrapper(root, path, wrapper)
    except AttributeError:
        if required:
            _warn_of_missing(root.__name__.partition(".")[0], path)


def _warn_of_missing(package: str, path: str) -> None:
    from importlib.metadata import version

    if package not in _warned:
        _warned.add(package)
        sdk = DISTRIBUTIONS.get(package, package)
        problem = f"{sdk} {version(sdk)} has no {path}"
        warnings.warn(f"{problem}, so thinkmeter cannot meter all of its calls. They work as before.", stacklevel=2)


def argument(args: Args, kwargs: Kwargs, position: int, name: str) -> Any:
    return args[position] if position < len(args) else kwargs.get(name)
