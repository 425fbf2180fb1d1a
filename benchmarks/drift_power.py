"""How often `compare` catches drift, and how often it cries wolf: python benchmarks/drift_power.py [TRIALS]

Each trial writes two seeded logs of 1,000 calls with heavy-tailed lengths, and runs the real comparison on them.
"""

import random
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from thinkmeter.analysis import compare
from thinkmeter.call import Call, Outcome
from thinkmeter.sinks.log import CallLog

CALLS = 1_000
NOW = datetime(2026, 3, 1, tzinfo=UTC)
# Median visible and thinking tokens, and the share accepted.
TASKS = {"triage": (40, 900, 0.9), "summarise": (400, 200, 0.8), "plan": (150, 3_000, 0.6)}
ONE_TASK, EVEN, SHIFTED = (1, 0, 0), (6, 3, 1), (1, 3, 6)

SCENARIOS = {
    "malformed tool calls, 1.4% to 8.3%": ("malformed_tool_calls", {"malformed": 0.083}),
    "answers 40% longer": ("answer_length", {"longer": 1.4}),
    "no change": (None, {}),
    "only the mix changes": (None, {"mix": SHIFTED}),
}


def write_log(path, rng, mix, malformed=0.014, longer=1.0):
    path.unlink(missing_ok=True)
    log = CallLog(path)
    for number, task in enumerate(rng.choices(list(TASKS), mix, k=CALLS)):
        median_visible, median_thinking, accepted = TASKS[task]
        visible = max(round(longer * median_visible * rng.lognormvariate(0, 1)), 1)
        thinking = round(median_thinking * rng.lognormvariate(0, 1.2))
        sent = round(1_000 * rng.lognormvariate(0, 1))
        call = Call(
            id=str(number),
            started_at=NOW,
            provider="openai",
            operation="chat",
            model="gpt-5",
            task=task,
            task_id=str(number),
            input_tokens=sent,
            cached_tokens=sent * (rng.random() < 0.4),
            output_tokens=visible + thinking,
            visible_tokens=visible,
            reasoning_tokens=thinking,
            duration_s=0.3 + (visible + thinking) / 60 * rng.lognormvariate(0, 0.3),
            tool_calls=1,
            malformed_tool_calls=int(rng.random() < malformed),
            refused=rng.random() < 0.005,
            truncated=rng.random() < 0.02,
            attempts=1 + (rng.random() < 0.03),
        )
        log.write(call)
        log.write(Outcome(task_id=str(number), accepted=rng.random() < accepted, at=NOW))
    log.close()
    return path


def alarms(folder, trials, mix, figure, change):
    """The trials in which that figure regressed; or, with no figure, in which any did."""
    count = 0
    for trial in range(trials):
        rng = random.Random(f"{trial} {mix} {change}")
        before = write_log(folder / "before.jsonl", rng, mix)
        after = write_log(folder / "after.jsonl", rng, **{"mix": mix, **change})
        regressed = {one.figure for one in compare(before, after).drift if one.verdict == "regression"}
        count += figure in regressed if figure else bool(regressed)
    return count


def main(trials):
    with tempfile.TemporaryDirectory() as folder:
        for name, (figure, change) in SCENARIOS.items():
            for tasks, mix in (("one task", ONE_TASK), ("three tasks", EVEN)):
                if "mix" not in change or mix is EVEN:
                    count = alarms(Path(folder), trials, mix, figure, change)
                    print(f"{name}, {tasks}: {count} alarms in {trials}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
