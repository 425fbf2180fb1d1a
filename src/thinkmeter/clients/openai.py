"""The openai SDK, with its Azure and Bedrock clients."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from thinkmeter import faults
from thinkmeter.clients import include_usage, stainless
from thinkmeter.clients.hooks import Args, Kwargs, argument
from thinkmeter.clients.tap import Tap, Untapped

MODULE = "openai._base_client"
holder = stainless.holder


def install(module: ModuleType) -> None:
    stainless.install(module, _request, _async_request)
    stainless.hook_answers(module)


def _request(wrapped: Callable[..., Any], client: Any, args: Args, kwargs: Kwargs) -> Any:
    tap = stainless.start(client, argument(args, kwargs, 1, "options"))
    with tap or Untapped():
        if tap is None or (asking := _asking_for_usage(tap, args, kwargs)) is None:
            return wrapped(*args, **kwargs)
        try:
            return _without_usage_chunk(wrapped(*asking[0], **asking[1]))
        except Exception as error:
            if not include_usage.may_be_the_cause(tap, error):
                raise
        stream = wrapped(*args, **kwargs)
        include_usage.remember_rejection(tap)
        return stream


async def _async_request(wrapped: Callable[..., Any], client: Any, args: Args, kwargs: Kwargs) -> Any:
    tap = stainless.start(client, argument(args, kwargs, 1, "options"))
    with tap or Untapped():
        if tap is None or (asking := _asking_for_usage(tap, args, kwargs)) is None:
            return await wrapped(*args, **kwargs)
        try:
            return _without_usage_chunk(await wrapped(*asking[0], **asking[1]))
        except Exception as error:
            if not include_usage.may_be_the_cause(tap, error):
                raise
        stream = await wrapped(*args, **kwargs)
        include_usage.remember_rejection(tap)
        return stream


def _asking_for_usage(tap: Tap, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs] | None:
    try:
        options = kwargs.get("stream") and include_usage.asking(tap, argument(args, kwargs, 1, "options"))
    except Exception:
        faults.report("tap")
        return None
    if not options:
        return None
    return ((args[0], options, *args[2:]), kwargs) if len(args) > 1 else (args, kwargs | {"options": options})


def _without_usage_chunk(stream: Any) -> Any:
    try:
        include_usage.hide_usage_chunk(stream.response)
    except Exception:
        faults.report("tap")
    return stream
