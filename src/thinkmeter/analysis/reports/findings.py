"""Findings in plain words. Each sum is money that was spent, never a forecast of what could be saved."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from thinkmeter.analysis.logs.database import Figures
from thinkmeter.display.units import count, percent, plural, shown, usd

SMALLEST_SHARE_OF_BILL = 0.005
MOSTLY = 0.5
THINKING_SHARE_OF_COST = 0.25
WASTED_SHARE = 0.02
REJECTED_SHARE = 0.1
LONG_INPUT_TOKENS = 2_000  # about twice what vendors need before they cache a prompt
LOW_HIT_RATE = 0.2
AMPLIFIED = 3
GROWN = 2
HEAVY_TAIL_SHARE = 0.15


class Finding(Struct, frozen=True):
    kind: str
    subject: str | None
    usd: float | None
    title: str
    evidence: str
    next_step: str


def find(
    total: Figures, work: Sequence[Figures], growth: Sequence[Figures], tail: Figures, unpriced: Sequence[Figures]
) -> list[Finding]:
    """Ranked by dollars. `work` has a group for each task, and for each model's calls outside any task."""
    found = [*_tail(total, tail), *_growth(growth)]
    for group in work:
        if group["cost_usd"]:
            name = shown(group["model"] if group["task"] is None else group["task"])
            for rule in (_thinking, _wasted, _rejected, _cache, _amplified):
                found.extend(rule(name, group))
    floor = SMALLEST_SHARE_OF_BILL * (total["cost_usd"] or 0)
    ranked = sorted((one for one in found if (one.usd or 0) > floor), key=lambda one: -(one.usd or 0))
    return [*ranked, *_unpriced(total, unpriced)]


def input_cost(group: Figures) -> float:
    return float(sum(group[f"{kind}_cost_usd"] or 0 for kind in ("uncached", "cached", "cache_write")))


def _thinking(name: str, group: Figures) -> Iterator[Finding]:
    if (group["thinking_share"] or 0) >= MOSTLY and group["thinking_cost_share"] >= THINKING_SHARE_OF_COST:
        spent = group["reasoning_cost_usd"]
        estimated = group["estimated_thinking_calls"]
        yield Finding(
            "thinking",
            name,
            spent,
            f"{name}: {percent(group['thinking_share'])} thinking, {usd(spent)} of {usd(group['cost_usd'])}",
            f"{count(group['reasoning_tokens'])} thinking tokens for {count(group['visible_tokens'])} visible, in "
            f"{plural(group['calls'], 'call')}" + (f" (estimated for {count(estimated)})." if estimated else "."),
            "Sweep it at lower efforts, and keep the cheapest that holds its accuracy.",
        )


def _wasted(name: str, group: Figures) -> Iterator[Finding]:
    if group["wasted_usd"] >= WASTED_SHARE * group["cost_usd"]:
        remedies = {
            "truncated": "Raise the output limit or lower the effort, so that the answer fits.",
            "empty": "Check whether thinking uses up the output limit before the answer starts.",
            "interrupted": "Compare the callers' timeouts with the p95 duration.",
        }
        counts = {ending: group[f"{ending}_calls"] for ending in remedies}
        yield Finding(
            "wasted",
            name,
            group["wasted_usd"],
            f"{name}: {usd(group['wasted_usd'])} of {usd(group['cost_usd'])} bought no whole answer",
            f"{count(group['wasted_calls'])} of {plural(group['calls'], 'call')}: "
            + ", ".join(f"{count(number)} {ending}" for ending, number in counts.items() if number)
            + ".",
            remedies[max(counts, key=lambda ending: counts[ending])],
        )


def _rejected(name: str, group: Figures) -> Iterator[Finding]:
    if (group["rejected_usd"] or 0) >= REJECTED_SHARE * group["cost_usd"]:
        each, judged = group["cost_per_accepted_usd"], group["judged_tasks"]
        yield Finding(
            "rejected",
            name,
            group["rejected_usd"],
            f"{name}: {usd(group['rejected_usd'])} of {usd(group['cost_usd'])} went on work that was rejected",
            f"{count(judged - group['accepted_tasks'])} of {plural(judged, 'judged task')}"
            + ("." if each is None else f"; an accepted output costs {usd(each)}."),
            "Make cases of the rejected tasks, and sweep efforts and models on them.",
        )


def _cache(name: str, group: Figures) -> Iterator[Finding]:
    loss, fresh = -(group["cache_saving_usd"] or 0), group["uncached_cost_usd"]
    mean_input = (group["input_tokens"] or 0) / group["calls"]
    hit_rate = group["cache_hit_rate"] or 0
    if loss > 0:
        yield Finding(
            "cache_loss",
            name,
            loss,
            f"{name}: caching cost {usd(loss)} more than it saved",
            f"{count(group['cache_write_tokens'])} tokens were written, and {count(group['cached_tokens'])} read.",
            "Put the cache breakpoint after the last part of the prompt that repeats.",
        )
    elif fresh >= MOSTLY * group["cost_usd"] and mean_input >= LONG_INPUT_TOKENS and hit_rate < LOW_HIT_RATE:
        yield Finding(
            "uncached",
            name,
            fresh,
            f"{name}: uncached input is {usd(fresh)} of {usd(group['cost_usd'])}",
            f"{count(mean_input)} input tokens a call, {percent(hit_rate)} of them from the cache.",
            "If the prompts share a long part, put it first and cache it; if not, send less.",
        )


def _amplified(name: str, group: Figures) -> Iterator[Finding]:
    if (group["input_amplification"] or 0) >= AMPLIFIED:
        spent = input_cost(group) or group["unitemised_cost_usd"]
        yield Finding(
            "amplified",
            name,
            spent,
            f"{name}: billed for about {group['input_amplification']:.1f} times the input that was sent",
            f"{count(group['input_tokens'])} input tokens; media, stored context and server tools do not explain it.",
            "Try another model or a lower effort: this one may be billing its own thinking again as input.",
        )


def _growth(growth: Sequence[Figures]) -> Iterator[Finding]:
    by_task: dict[str, list[Figures]] = {}
    for position in growth:
        by_task.setdefault(shown(position["task"]), []).append(position)
    for name, (first, *later) in by_task.items():
        common = [position for position in later if position["calls"] >= first["calls"] / 10]
        if common and common[-1]["mean_input_tokens"] >= GROWN * first["mean_input_tokens"] > 0:
            last, spent = common[-1], sum(position["input_cost_usd"] for position in later)
            yield Finding(
                "growth",
                name,
                spent,
                f"{name}: input grows from call to call, {usd(spent)} after the first",
                f"From {count(first['mean_input_tokens'])} tokens in call {first['position']} to "
                f"{count(last['mean_input_tokens'])} in call {last['position']}, on average.",
                "Cache the history, or carry less thinking and fewer tool results forward.",
            )


def _tail(total: Figures, tail: Figures) -> Iterator[Finding]:
    if total["calls"] - total["unpriced_calls"] >= 100 and (tail["share"] or 0) >= HEAVY_TAIL_SHARE:
        yield Finding(
            "tail",
            None,
            tail["cost_usd"],
            f"The dearest 1% of calls make up {percent(tail['share'])} of the bill",
            f"The median call costs {usd(total['cost_p50_usd'])}, and the p99 {usd(total['cost_p99_usd'])}.",
            "Open the traces of the dearest calls, and set a thinking budget where they run away.",
        )


def _unpriced(total: Figures, models: Sequence[Figures]) -> Iterator[Finding]:
    if models:
        named = [f"{shown(model['model'])} ({count(model['calls'])})" for model in models[:3]]
        yield Finding(
            "unpriced",
            None,
            None,
            f"No price for {count(total['unpriced_calls'])} of {plural(total['calls'], 'call')}",
            ", ".join(named)
            + (f" and {len(models) - 3} more." if len(models) > 3 else ".")
            + " Every total leaves them out.",
            "Give their rates in a price file, and run the report again with --prices.",
        )
