"""The one shape that every wire format has: read a request, read events, give the usage."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic

from thinkmeter.call import Usage
from thinkmeter.wire.decoding import Decoder, Failure, S
from thinkmeter.wire.output import Output
from thinkmeter.wire.request import Params, Request

MAX_FINISH_REASONS = 128


class Reader(ABC, Generic[S]):
    """Reads one response. A whole body is a stream of one event."""

    operation: ClassVar[str]
    openai_api: ClassVar[str | None] = None
    tool_markup_tokens: ClassVar[int] = 25  # what a tool call takes beyond its name and arguments
    decoder: ClassVar[Decoder[Any]]
    can_be_fetched: ClassVar[bool] = False  # again, by its id
    stable_ids: ClassVar[bool] = False  # no server of this format reuses an id

    model: str | None = None
    response_id: str | None = None
    service_tier: str | None = None
    finish_reasons: tuple[str, ...] = ()
    saw_last_event = False  # some servers end a stream with no finish reason
    truncated = False
    refused = False
    cancelled = False
    error: str | None = None
    vendor_cost: float | None = None
    vendor_output_cost: float | None = None
    used_server_tools = False
    counted_reasoning = False  # the usage has a thinking count, even if it is 0
    usage_is_interim = False
    background: bool | None = None

    def __init__(self, request: Request) -> None:
        self.request = request
        self.output = Output()

    @staticmethod
    @abstractmethod
    def read_request(params: Params, path: str) -> Request: ...

    @abstractmethod
    def read(self, event: S) -> None: ...

    @abstractmethod
    def usage(self, model: str) -> Usage | None:
        """The counts that the vendor has reported for the model that answered, made inclusive."""

    def further_usage(self, model: str) -> tuple[Usage, ...]:
        """Work that was billed on top of `usage`."""
        return ()

    @property
    def finished(self) -> bool:
        return self.saw_last_event or len(self.finish_reasons) >= self.request.choices

    def finish(self, reason: str, *, truncated: bool = False, refused: bool = False) -> None:
        if len(self.finish_reasons) < min(self.request.choices, MAX_FINISH_REASONS):  # gateways repeat the last one
            self.finish_reasons += (reason,)
        self.truncated |= truncated
        self.refused |= refused

    def fail(self, failure: Failure | str | None) -> None:
        if not isinstance(failure, Failure):
            self.error = "vendor_error"
        elif isinstance(failure.code, int) and 400 <= failure.code < 600:
            self.error = f"http_{failure.code}"
        else:
            code = failure.code if isinstance(failure.code, str) else None
            self.error = code or failure.type or failure.status or "vendor_error"
