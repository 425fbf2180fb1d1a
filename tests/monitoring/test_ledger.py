"""Each dollar is counted once. A step is a minute; `_` is no sample, and `stale` a series that a scrape lacked."""

import pytest

from tests.monitoring.promtool import WORK, check, equals, rule_groups, series
from thinkmeter.monitoring import ledger, queries
from thinkmeter.sinks.metrics import COST

pytestmark = pytest.mark.integration

CASES = {
    "a new series' first value": ("_ _ 50 50 50", "1x4", 50),
    "a series that is scraped once": ("_ 50 stale", "1x2", 50),
    "a restart": ("10 20 3 4", "1 1 100 100", 24),
    "a restart after which the counter is higher": ("10 20 25 26", "1 1 100 100", 46),
    "a restart after which the counter is the same": ("50 50 50 50", "1 1 100 100", 100),
    "a series that returns long after a restart": ("50 stale _x20 60", "1 50x21", 110),
    "a restart, where there is no start time": ("10 20 3 4", "_", 24),
    "failed scrapes": ("10 20 stale _x30 25", "1 1 stale _x30 1", 25),
    "pushed series, which linger after a restart": ("10 20 _x10", "1 1 100x9", 20),
    "an outage of hours, whose spend is left out and not doubled": (
        "10 20 stale _x130 90 95",
        "1 1 stale _x130 1 1",
        25,
    ),
    "an old process that is new to the rules": ("_x100 900 905", "_x100 1 1", 5),
    "a new series in an old process": ("_x100 50", "1x100", 50),
}


@pytest.mark.parametrize(("cost", "start_time", "spend"), CASES.values(), ids=CASES)
def test_spend_is_exact_with(tmp_path, cost, start_time, spend):
    inputs = [series("cost_usd_total", cost, **WORK), series("start_time_seconds", start_time, job="app", instance="a")]
    check(tmp_path, rule_groups()[:1], 60, inputs, promql_expr_test=[equals(ledger.total(COST, "1d"), 9000, spend)])


def test_one_instance_s_restart_leaves_the_other_s_count_alone(tmp_path):
    inputs = [
        series("cost_usd_total", "10 20 30", **WORK),
        series("start_time_seconds", "1 1 100", job="app", instance="a"),
        series("cost_usd_total", "1 2 3", **WORK | {"instance": "b"}),
        series("start_time_seconds", "1 1 1", job="app", instance="b"),
    ]
    check(tmp_path, rule_groups()[:1], 60, inputs, promql_expr_test=[equals(ledger.total(COST, "1d"), 600, 53)])


def test_cost_per_accepted_output_takes_the_last_verdict_and_allows_for_unjudged_tasks(tmp_path):
    reviewer = {"job": "review", "task": "triage"}
    inputs = [
        series("cost_usd_total", "25", **WORK),
        series("cost_usd_total", "25", **WORK | {"model": "gpt-5-mini"}),
        series("tasks_total", "100", job="app", task="triage"),
        series("outcomes_total", "7", verdict="accepted", **reviewer),
        series("outcomes_total", "4", verdict="rejected", **reviewer),
        series("replaced_outcomes_total", "3", verdict="accepted", **reviewer),
    ]
    expr = queries.cost_per_accepted().replace("$__range", "1h").replace("$job", "app").replace("$task", ".*")
    half_accepted_at_fifty_cents = equals(expr, 600, 1, '{task="triage"}')
    check(tmp_path, rule_groups()[:1], 60, inputs, promql_expr_test=[half_accepted_at_fifty_cents])
