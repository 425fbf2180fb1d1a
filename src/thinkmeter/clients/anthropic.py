"""The anthropic SDK, with its clients for Bedrock, Vertex AI and the other clouds."""

from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType
from typing import Any

from opentelemetry.trace import NonRecordingSpan

from thinkmeter.clients import stainless
from thinkmeter.clients.hooks import Args, Kwargs, argument, hook
from thinkmeter.clients.tap import Tap, awaiting, unanswered

MODULE = "anthropic._base_client"
holder = stainless.holder


def install(module: ModuleType) -> None:
    stainless.install(module, stainless.request, stainless.async_request)
    # Versions with middleware have this method, which sees each answer before middleware does.
    if hasattr(getattr(module, "SyncAPIClient", None), "_attempt_request"):
        hook(module, "SyncAPIClient._attempt_request", _attempt)
        hook(module, "AsyncAPIClient._attempt_request", _async_attempt)
    else:
        stainless.hook_answers(module)
    hook(module, "start_api_call_span", _start_sdk_span, required=False)


def _attempt(wrapped: Callable[..., Any], client: Any, args: Args, kwargs: Kwargs) -> Any:
    with _own_tap(client, args, kwargs) or nullcontext():
        return _listen(client, wrapped(*args, **kwargs), kwargs)


async def _async_attempt(wrapped: Callable[..., Any], client: Any, args: Args, kwargs: Kwargs) -> Any:
    with _own_tap(client, args, kwargs) or nullcontext():
        return _listen(client, await wrapped(*args, **kwargs), kwargs)


def _own_tap(client: Any, args: Args, kwargs: Kwargs) -> Tap | None:
    """Middleware that falls back or resumes sends further billed requests, even while a stream is being read."""
    if not getattr(client, "_middleware", None) or awaiting(client):
        return None
    return stainless.start(client, argument(args, kwargs, 0, "options"))


def _listen(client: Any, result: Any, kwargs: Kwargs) -> Any:
    if tap := awaiting(client):
        stainless.listen(tap, result[0], bool(kwargs.get("stream")))
    return result


def _start_sdk_span(wrapped: Callable[..., Any], _: None, args: Args, kwargs: Kwargs) -> Any:
    """The SDK's own span would count the usage twice. It gets one that records nothing and propagates as the call's."""
    tap = unanswered()
    span = tap and tap.flight.span
    if span and span.get_span_context().is_valid:
        return NonRecordingSpan(span.get_span_context())
    return wrapped(*args, **kwargs)
