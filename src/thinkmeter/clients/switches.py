"""Turning the meter on and off, for one client or for all."""

import sys
import threading
from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

import wrapt

from thinkmeter import meter, settings
from thinkmeter.clients import anthropic, gemini, hooks, ollama, openai
from thinkmeter.pricing import bundled

Client = TypeVar("Client")

# Each has MODULE, the SDK's module with the send path; `holder(module, client)`; and `install(module)`.
SDKS: tuple[ModuleType, ...] = (openai, anthropic, gemini, ollama)
SUPPORTED = (
    "openai.OpenAI and AsyncOpenAI (with Azure and Bedrock), anthropic.Anthropic and AsyncAnthropic (with their "
    "cloud variants), google.genai.Client, and ollama.Client and AsyncClient"
)

_lock = threading.RLock()
_awaiting_imports = False


def wrap(client: Client, *, tags: Mapping[str, object] | None = None) -> Client:
    """Meter this client, and the copies that it makes from now on. Returns the same client."""
    mock = sys.modules.get("unittest.mock")
    if mock and isinstance(client, mock.NonCallableMock):  # a program's tests have replaced the SDK
        return client
    sdk, holder = _find(client)
    given = settings.as_tags(tags)
    if not settings.disabled():
        _prepare()
        _install(sdk, sys.modules[sdk.MODULE])
        setattr(holder, hooks.MARK, {**getattr(holder, hooks.MARK, {}), **given})
        _pass_mark_to_copies(holder.__class__)
    return client


def unwrap(client: Client) -> Client:
    """Undo `wrap` for this client. Returns the same client."""
    vars(_find(client)[1]).pop(hooks.MARK, None)
    return client


def instrument() -> None:
    """Meter every client in the process, whether it is made, or its SDK imported, before or after."""
    global _awaiting_imports
    if settings.disabled():
        return
    _prepare()
    hooks.everyone = {}
    if not _awaiting_imports:
        _awaiting_imports = True
        for sdk in SDKS:
            wrapt.register_post_import_hook(partial(_install, sdk), sdk.MODULE)


def uninstrument() -> None:
    """Undo `instrument`. Clients that were wrapped stay metered."""
    hooks.everyone = None


def _find(client: object) -> tuple[ModuleType, Any]:
    """The client's SDK, and the object that carries its mark."""
    for sdk in SDKS:
        module = sys.modules.get(sdk.MODULE)
        if module and (holder := sdk.holder(module, client)) is not None:
            return sdk, holder
    kind = f"the class {client.__name__}" if isinstance(client, type) else type(client).__name__
    raise TypeError(
        f"thinkmeter cannot meter {kind}. It takes an instance of {SUPPORTED}. "
        "For clients that a framework holds, call thinkmeter.instrument()."
    )


def _prepare() -> None:
    """Do the slow and the fallible now, so that no call has to."""
    settings.current()
    bundled.current()
    meter.watch_collections()


def _install(sdk: ModuleType, module: ModuleType) -> None:
    with _lock:
        sdk.install(module)


def _pass_mark_to_copies(client_class: type) -> None:
    with _lock:
        for owner in client_class.__mro__:
            for name in vars(owner).keys() & {"copy", "with_options"}:
                hooks.hook(owner, name, _copy)


def _copy(wrapped: Any, client: Any, args: hooks.Args, kwargs: hooks.Kwargs) -> Any:
    copy = wrapped(*args, **kwargs)
    if hasattr(client, hooks.MARK):
        setattr(copy, hooks.MARK, getattr(client, hooks.MARK))
    return copy
