"""Hooks go on an SDK's classes, once, and do nothing for a client that is not marked."""

import warnings
from collections.abc import Callable, Mapping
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


def mark_of(client: object) -> Tags | None:
    """The client's tags if it is metered, or else `None`."""
    return getattr(client, MARK, everyone)


def hook(owner: Any, name: str, wrapper: Hook, *, required: bool = True) -> None:
    """Wrap a method of a class, or a function of a module. Only some versions have one that is not required."""
    if (owner, name) in _hooked:
        return
    _hooked.add((owner, name))
    if hasattr(owner, name):
        wrapt.wrap_function_wrapper(owner, name, wrapper)
    elif required:
        _warn_of_missing(owner, name)


def _warn_of_missing(owner: Any, name: str) -> None:
    from importlib.metadata import version

    sdk = DISTRIBUTIONS.get(package := owner.__module__.partition(".")[0], package)
    problem = f"{sdk} {version(sdk)} has no {owner.__name__}.{name}"
    warnings.warn(f"{problem}, so thinkmeter cannot meter all of its calls. They work as before.", stacklevel=2)


def argument(args: Args, kwargs: Kwargs, position: int, name: str) -> Any:
    return args[position] if position < len(args) else kwargs.get(name)
