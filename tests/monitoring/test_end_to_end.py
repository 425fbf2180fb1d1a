"""Wrapped clients, scraped by real Prometheus, with real Alertmanager behind it."""

import contextlib
import json
import math
import random
import subprocess
import sys
import time

import pytest
from prometheus_client import CollectorRegistry

import thinkmeter
from tests.monitoring.dashboards import PANELS, filled, query_of
from tests.monitoring.servers import alertmanager, eventually, fetch, inbox, prometheus
from tests.support import free_port, require, running
from thinkmeter.cli import main
from thinkmeter.demo.vendor import Reply, Vendor

pytestmark = pytest.mark.integration


@contextlib.contextmanager
def process(port):
    """Counters from zero on this port, as a newly started program has."""
    thinkmeter.configure(registry=CollectorRegistry())
    with thinkmeter.serve(port) as server:
        try:
            yield
        finally:
            server.shutdown()


@pytest.fixture
def ask():
    def answer(request):
        reasoning, visible = map(int, request.prompt.split())
        return Reply("Yes", input_tokens=1000, reasoning_tokens=reasoning, visible_tokens=visible)

    client = thinkmeter.wrap(Vendor(answer).openai())

    def ask(task, reasoning, visible):
        with thinkmeter.task(task):
            client.chat.completions.create(
                model="gpt-5", messages=[{"role": "user", "content": f"{reasoning} {visible}"}]
            )

    return ask


def test_the_alert_is_quiet_at_89_percent_is_delivered_at_96_and_resolves(tmp_path, ask, spans):
    port = free_port()
    with (
        inbox() as (webhook, posts),
        alertmanager(tmp_path / "alertmanager", webhook) as address,
        prometheus(tmp_path / "prometheus", port, "--window=4s", "--hold=1s", alertmanager=address) as server,
        process(port),
    ):

        def delivered():
            return [alert for _, body in posts for alert in json.loads(body)["alerts"]]

        def work(percent):
            ask("triage", percent * 10, 1000 - percent * 10)
            ask("steady", 890, 110)
            return delivered()

        server.scrape_again()
        quiet_until = time.monotonic() + 5
        eventually(lambda: work(89) or time.monotonic() > quiet_until)
        assert server.values(query_of("Thinking share of output")) == [pytest.approx(0.89)]
        assert server.values("count_over_time(ALERTS[1h])") == delivered() == []

        [alert] = eventually(lambda: work(96))
        assert alert["status"] == "firing"
        labels = {"job": "thinkmeter", "model": "gpt-5", "task": "triage", "severity": "warning"}
        assert alert["labels"] == labels | {"alertname": "ThinkingShareHigh"}
        assert alert["annotations"]["summary"].startswith("Thinking is 9")
        assert "it costs $" in alert["annotations"]["summary"]

        eventually(lambda: work(89)[-1]["status"] == "resolved")
        assert {alert["labels"]["task"] for alert in delivered()} == {"triage"}

        traced = server.api("query_exemplars", query="thinkmeter_duration_seconds_bucket", start=0, end=time.time())
        trace_ids = {f"{span.context.trace_id:032x}" for span in spans.get_finished_spans()}
        assert traced[0]["exemplars"][0]["labels"]["trace_id"] in trace_ids


def test_the_dashboard_agrees_with_the_bill_through_restarts_and_one_off_label_sets(tmp_path, ask, calls):
    port, chance = free_port(), random.Random(4)
    with prometheus(tmp_path, port) as server:
        for life in range(1, 5):
            with process(port):
                for _ in range(life):  # each life starts above the last, so that no counter is seen to fall
                    ask("rare", 60_000, 300)
                for burst in range(3):
                    ask(f"once-{life}-{burst}", chance.randrange(100_000), 300)
                    for _ in range(10):
                        ask("routine", chance.randrange(500), 100)
                    server.scrape_again()
                server.evaluate_again()
        bill = sum(call.cost_usd for call in calls)
        for _ in range(2):  # in which nothing may be counted twice
            server.evaluate_again()
        [spend] = server.values(query_of("Spend"))
        [naive] = server.values("sum(increase(thinkmeter_cost_usd_total[1h]))")
        print(f"bill ${bill:.2f}, dashboard ${spend:.2f}, increase() ${naive:.2f}")
        assert spend == pytest.approx(bill)
        assert naive < 0.9 * bill
        assert server.values(query_of("Calls")) == [len(calls)]
        assert server.values(query_of("Spend", task="rare")) == [pytest.approx(10 * calls[0].cost_usd)]


def test_every_panel_has_data_for_the_demo_s_traffic(tmp_path):
    port = free_port()
    metrics = f"http://127.0.0.1:{port}/metrics"
    with (
        prometheus(tmp_path, port) as server,
        running([sys.executable, "-m", "thinkmeter", "demo", "--serve", "--port", str(port)], metrics),
    ):
        eventually(lambda: server.values('ALERTS{alertname="ThinkingShareHigh"}'))
        time.sleep(1)
        for panel in PANELS:
            for target in panel["targets"]:
                query, now = filled(target["expr"]), time.time()
                if target.get("instant"):
                    values = server.values(query)
                else:
                    found = server.api("query_range", query=query, start=now - 600, end=now, step=60)["result"]
                    values = [float(value) for series in found for _, value in series["values"]]
                assert any(map(math.isfinite, values)), f"{panel['title']}: {query}"
        assert [rule["lastError"] for rule in server.rules() if rule["health"] == "err"] == []

        linted = subprocess.run([require("promtool"), "check", "metrics"], input=fetch(metrics), capture_output=True)
        assert (linted.returncode, linted.stderr) == (0, b"")


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus.yml",
        "promtool check rules --lint-fatal rules/thinkmeter.yml",
        "amtool check-config alertmanager.yml",
        "docker-compose config --quiet",
    ],
)
def test_the_exported_files_pass(tmp_path, command):
    options = ["--daily-budget=500", "--daily-budget=task=50", "--thinking-floor=1", '--exempt-task=a"😀']
    assert main(["export", str(tmp_path), *options]) == 0
    program, *arguments = command.split()
    checked = subprocess.run([require(program), *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
