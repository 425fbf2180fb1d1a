"""One call from its request to its record: what is known when it is sent, and the `Call` that it ends as."""

import itertools
import os
from datetime import UTC, datetime
from typing import Any

import msgspec
from opentelemetry import context as otel_context
from opentelemetry.trace import INVALID_SPAN, Span

from thinkmeter import clock, context, faults, meter, settings
from thinkmeter.call import Call, Cost, Usage
from thinkmeter.clients.hooks import Tags
from thinkmeter.clients.providers import Site
from thinkmeter.pricing import Bill
from thinkmeter.sinks import spans
from thinkmeter.wire import estimate
from thinkmeter.wire.reader import Reader
from thinkmeter.wire.request import Params, Request

BUDGET_MARGIN = 0.95  # models stop a little short of a budget that binds them


class Flight:
    attempts = 0
    sent: bytes | Params = b""  # the request's body; measured, never recorded
    request_bytes: int | None = None
    span: Span | None = None
    billed = False  # a successful response has begun, so tokens are being paid for
    cut_short = False
    left = False  # by the caller
    error: str | None = None
    gateway_cost: float | None = None
    free = False
    batch = False
    timed = True
    first_chunk_at: float | None = None
    first_output_at: float | None = None
    first_visible_at: float | None = None

    def __init__(self, site: Site, request: Request, client_tags: Tags) -> None:
        self.site = site
        self.request = request
        self.client_tags = client_tags
        self.scope = context.scope.get()
        self.parent = otel_context.get_current()
        self.start_ns = clock.time_ns()
        self.started = clock.monotonic()

    def start_span(self, operation: str) -> Span:
        provider, host, port = self.site
        try:
            begin = settings.current().spans.start
            self.span = begin(operation, provider, self.request.model, host, port, self.parent, self.start_ns)
        except Exception:
            faults.report("spans")
            self.span = INVALID_SPAN
        return self.span

    def body(self) -> bytes:
        return self.sent if isinstance(self.sent, bytes) else msgspec.json.encode(self.sent, enc_hook=lambda _: None)

    def land(self, reader: Reader[Any], ended: float, call_id: str | None = None) -> None:
        """Make the `Call`, and hand it to the span and the sinks."""
        span = self.span or self.start_span(reader.operation)
        call = self._call(reader, span, ended, call_id or f"{_id_prefix}{next(_id_numbers):x}")
        further: dict[str, Any] = {}
        if self.first_chunk_at is not None and call.stream:
            further["gen_ai.response.time_to_first_chunk"] = self.first_chunk_at - self.started
        if call.provider == "openai":
            if reader.openai_api:
                further["openai.api.type"] = reader.openai_api
            if self.request.service_tier:
                further["openai.request.service_tier"] = self.request.service_tier
        try:
            spans.end(span, call, self.start_ns + int((ended - self.started) * 1e9), reader.finish_reasons, further)
        except Exception:
            faults.report("spans")
        meter.record_call(call, self.scope.captures)

    def _call(self, reader: Reader[Any], span: Span, ended: float, call_id: str) -> Call:
        request, scope, output, now = self.request, self.scope, reader.output, settings.current()
        started_at = datetime.fromtimestamp(self.start_ns / 1e9, UTC)
        error = reader.error or self.error
        interrupted = (self.left and not reader.finished and error is None) or reader.cancelled
        whole = error is None and not interrupted
        output.close(complete=whole)
        request_bytes = self.request_bytes or len(self.body()) or None
        trace = span.get_span_context()

        billing: tuple[Usage, ...] = ()
        bill, total, usage_source, reasoning_source = Bill(), None, None, None
        if self.billed and (settled := estimate.settle(reader, self.body, self.cut_short, failed=error is not None)):
            billing, usage_source, reasoning_source = settled
            if self.batch:
                billing = tuple(msgspec.structs.replace(line, batch=True) for line in billing)
            total = billing[0] if len(billing) == 1 else _sum(billing)
            bill = self._bill(reader, billing, started_at)
        budget = request.thinking_budget or 0
        return Call(
            id=call_id,
            started_at=started_at,
            provider=self.site.provider,
            operation=reader.operation,
            request_model=request.model,
            model=reader.model,
            response_id=reader.response_id and reader.response_id[:256],
            stream=request.stream,
            trace_id=f"{trace.trace_id:032x}" if trace.is_valid else None,
            input_tokens=total.input_tokens if total else None,
            uncached_tokens=total.input_tokens - total.cached_tokens - total.cache_write_tokens if total else None,
            cached_tokens=total.cached_tokens if total else None,
            cache_write_tokens=total.cache_write_tokens if total else None,
            request_bytes=request_bytes,
            added_input=estimate.added_input(reader, total.input_tokens, request_bytes or 0, self.body)
            if total
            else None,
            output_tokens=total.output_tokens if total else None,
            reasoning_tokens=total.reasoning_tokens if total else None,
            visible_tokens=total.output_tokens - total.reasoning_tokens if total else None,
            thinking_share=total.reasoning_tokens / total.output_tokens if total and total.output_tokens else None,
            usage_source=usage_source,
            reasoning_source=reasoning_source,
            ttft_s=self._since_start(self.first_output_at),
            time_to_visible_s=self._since_start(self.first_visible_at),
            duration_s=ended - self.started if self.timed else None,
            finish_reason=reader.finish_reasons[0] if reader.finish_reasons else None,
            truncated=reader.truncated,
            empty_answer=whole and not output.answered and total is not None and total.output_tokens > 0,
            budget_reached=budget > 0 and bool(billing) and billing[0].reasoning_tokens >= BUDGET_MARGIN * budget,
            refused=reader.refused,
            interrupted=interrupted,
            tool_calls=output.tool_calls,
            malformed_tool_calls=output.malformed_tool_calls,
            error=error,
            attempts=self.attempts,
            effort=request.effort,
            thinking_budget=request.thinking_budget,
            max_tokens=request.max_tokens,
            cost_usd=bill.cost_usd,
            reasoning_cost_usd=_reasoning_cost(bill, total, reader.vendor_output_cost),
            cost_source=bill.cost_source,
            service_tier=reader.service_tier,
            batch=self.batch,
            billing=billing,
            cost_parts=bill.parts,
            task=scope.task,
            task_id=scope.task_id,
            step=scope.step,
            tags={**now.tags, **self.client_tags, **scope.tags},
        )

    def _bill(self, reader: Reader[Any], billing: tuple[Usage, ...], at: datetime) -> Bill:
        if self.free:
            return Bill(0.0, "vendor", Cost())
        vendor_cost = self.gateway_cost if reader.vendor_cost is None else reader.vendor_cost
        try:
            return settings.current().prices.bill(self.site.provider, billing, at, vendor_cost, self.request.model)
        except Exception:
            faults.report("prices")
            return Bill()

    def _since_start(self, moment: float | None) -> float | None:
        return moment - self.started if moment is not None and self.request.stream else None


def _sum(billing: tuple[Usage, ...]) -> Usage:
    counts = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")
    return msgspec.structs.replace(
        Usage(), **{count: sum(getattr(line, count) for line in billing) for count in counts}
    )


def _reasoning_cost(bill: Bill, total: Usage | None, output_cost: float | None) -> float | None:
    if bill.cost_usd is None or total is None:
        return None
    if not total.reasoning_tokens:
        return 0.0
    if bill.parts:
        return bill.parts.reasoning
    return (
        None if output_cost is None else min(output_cost * total.reasoning_tokens / total.output_tokens, bill.cost_usd)
    )


def _new_ids() -> None:
    global _id_prefix, _id_numbers
    _id_prefix, _id_numbers = os.urandom(10).hex(), itertools.count(1 << 44)


_id_prefix, _id_numbers = "", itertools.count()
_new_ids()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_ids)
