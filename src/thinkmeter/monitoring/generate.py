"""Rewrites the shipped dashboards and the reference table. In a checkout: python -m thinkmeter.monitoring.generate"""

import re
from pathlib import Path

from thinkmeter.monitoring import health_dashboard, spend_dashboard
from thinkmeter.sinks.metrics import (
    CALL_LABELS,
    DEFAULT_MAX_LABEL_SETS,
    METRICS,
    START_TIME,
    START_TIME_SUMMARY,
    Metric,
)

HERE = Path(__file__).parent
REFERENCE = HERE.parents[2] / "docs" / "metrics.md"


def generated() -> dict[Path, str]:
    page = REFERENCE.read_text("utf-8")
    return {
        HERE / "dashboards" / "spend.json": spend_dashboard.render(),
        HERE / "dashboards" / "health.json": health_dashboard.render(),
        REFERENCE: re.sub(r"(?s)(?<=<!-- generated -->\n).*(?=<!-- end -->)", lambda _: _reference(), page),
    }


def series_per_label_set() -> int:
    """At most: a series exists only once something has been counted in it."""
    of_calls = [metric for metric in METRICS if metric.labels == CALL_LABELS]
    # A histogram also has +Inf, a sum and a count.
    return sum(len(metric.buckets) + 3 if metric.buckets else len(metric.by) or 1 for metric in of_calls)


def _reference() -> str:
    of_calls = [metric for metric in METRICS if metric.labels == CALL_LABELS]
    most = series_per_label_set()
    lines = [
        "## Counters of calls\n\n| Name | Further label | Meaning |\n|---|---|---|",
        *(f"| `{m.name}` | {_label(m)} | {m.summary} |" for m in of_calls if not m.buckets),
        "\n## Histograms of calls\n\n| Name | Bucket bounds | Meaning |\n|---|---|---|",
        *(f"| `{m.name}` | {', '.join(map(str, m.buckets))} | {m.summary} |" for m in of_calls if m.buckets),
        "\n## Tasks and the meter\n\nThese have only the labels shown.\n\n| Name | Labels | Meaning |\n|---|---|---|",
        *(f"| `{m.name}` | {_all_labels(m)} | {m.summary} |" for m in METRICS if m not in of_calls),
        f"| `{START_TIME}` | | {START_TIME_SUMMARY} |",
        f"\n## Number of series\n\nOne label set has at most {most} series. The default cap is "
        f"{DEFAULT_MAX_LABEL_SETS} label sets, so with the overflow a target has at most "
        f"{most * (DEFAULT_MAX_LABEL_SETS + 1):,} series of calls.",
    ]
    return "\n".join(lines) + "\n"


def _label(metric: Metric) -> str:
    return f"`{metric.label}`: " + ", ".join(f"`{value}`" for value in metric.by) if metric.label else ""


def _all_labels(metric: Metric) -> str:
    return "; ".join(filter(None, [*(f"`{name}`" for name in metric.labels), _label(metric)]))


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, "utf-8")
