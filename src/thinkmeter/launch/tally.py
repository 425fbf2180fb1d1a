"""What a run spent, added up as its events arrive."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from thinkmeter.call import Call
from thinkmeter.launch.relay import Called, Event, Fault, Started, Unable, Unmetered

REMEMBERED_IDS = 100_000
WASTE_IN_WORDS = {"interrupted": "left early", "truncated": "cut off", "empty": "with no answer"}


@dataclass
class Sums:
    calls: int = 0
    priced_calls: int = 0
    unpriced_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    visible_tokens: int = 0
    cost_usd: float = 0.0
    reasoning_cost_usd: float = 0.0
    wasted_calls: int = 0
    wasted_usd: float = 0.0
    estimated_usage_calls: int = 0
    estimated_reasoning_calls: int = 0
    retries: int = 0
    slowest_s: float = 0.0

    def add(self, call: Call) -> None:
        self.calls += 1
        self.priced_calls += call.cost_usd is not None
        self.unpriced_calls += call.unpriced
        self.input_tokens += call.input_tokens or 0
        self.cached_tokens += call.cached_tokens or 0
        self.output_tokens += call.output_tokens or 0
        self.reasoning_tokens += call.reasoning_tokens or 0
        self.visible_tokens += call.visible_tokens or 0
        self.cost_usd += call.cost_usd or 0
        self.reasoning_cost_usd += call.reasoning_cost_usd or 0
        self.wasted_calls += call.wasted
        self.wasted_usd += (call.cost_usd or 0) if call.wasted else 0
        self.estimated_usage_calls += call.usage_source == "estimated"
        self.estimated_reasoning_calls += call.usage_source == "reported" and call.reasoning_source == "estimated"
        self.retries += max(call.attempts - 1, 0)
        self.slowest_s = max(self.slowest_s, call.duration_s or 0)

    @property
    def thinking_share(self) -> float | None:
        split = self.reasoning_tokens + self.visible_tokens
        return self.reasoning_tokens / split if split else None

    @property
    def cost_is_known(self) -> bool:
        return bool(self.priced_calls) or not self.unpriced_calls

    def figures(self) -> dict[str, Any]:
        unknown = {} if self.cost_is_known else dict.fromkeys(["cost_usd", "reasoning_cost_usd", "wasted_usd"])
        return asdict(self) | {"thinking_share": self.thinking_share} | unknown


class Tally:
    def __init__(self) -> None:
        self.total = Sums()
        self.by_model: defaultdict[tuple[str, str, str | None], Sums] = defaultdict(Sums)
        self.by_task: defaultdict[str | None, Sums] = defaultdict(Sums)
        self.wasted: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.unmetered: Counter[str] = Counter()
        self.faults = 0
        self.processes = 0
        self.unable: dict[str, str] = {}
        self._ids: OrderedDict[str, None] = OrderedDict()

    def is_repeat(self, event: Event) -> bool:
        """Two processes may fetch the same batch or background result, which was billed once."""
        if not isinstance(event, Called):
            return False
        if event.call.id in self._ids:
            return True
        self._ids[event.call.id] = None
        if len(self._ids) > REMEMBERED_IDS:
            self._ids.popitem(last=False)
        return False

    def add(self, event: Event) -> None:
        match event:
            case Called(call):
                self._add_call(call)
            case Started():
                self.processes += 1
            case Unable(python, reason):
                self.unable[python] = reason
            case Unmetered(provider, endpoint):
                self.unmetered[f"{provider} {endpoint}"] += 1
            case Fault():
                self.faults += 1

    def figures(self) -> dict[str, Any]:
        return {
            "total": self.total.figures(),
            "groups": [
                {"provider": provider, "model": model, "effort": effort} | sums.figures()
                for (provider, model, effort), sums in dearest_first(self.by_model)
            ],
            "tasks": [{"task": task} | sums.figures() for task, sums in dearest_first(self.by_task) if task],
            "errors": dict(self.errors),
            "unmetered_requests": dict(self.unmetered),
            "unmetered_pythons": self.unable,
            "internal_errors": self.faults,
        }

    def _add_call(self, call: Call) -> None:
        model = (call.provider, call.model or call.request_model or "unknown", call.effort)
        for sums in (self.total, self.by_model[model], self.by_task[call.task]):
            sums.add(call)
        if call.error:
            self.errors[call.error] += 1
        if call.waste:
            self.wasted[WASTE_IN_WORDS[call.waste]] += 1


def dearest_first(groups: dict[Any, Sums]) -> list[tuple[Any, Sums]]:
    return sorted(groups.items(), key=lambda group: (-group[1].cost_usd, -group[1].output_tokens))
