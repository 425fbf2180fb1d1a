import json
import time

import pytest

from thinkmeter import clock
from thinkmeter.cli import main
from thinkmeter.demo import tour

pytestmark = pytest.mark.disable_socket


def test_the_demo_shows_a_table_a_span_and_metrics(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    assert main(["demo"]) == 0
    shown = capsys.readouterr().out
    for expected in ("simulated", "triage (high)", "no price", "gen_ai.usage.reasoning", "thinkmeter_tokens_total"):
        assert expected in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert "The vendor is simulated" in (tmp_path / "thinkmeter-demo" / tour.PAGE).read_text(encoding="utf-8")
    assert clock.time_ns is time.time_ns


def test_the_log_the_metrics_and_the_report_agree(tmp_path, capsys):
    (tmp_path / tour.LOG).write_text("an earlier run\n")
    assert main(["demo", "--json", "--out", str(tmp_path)]) == 0
    figures = json.loads(capsys.readouterr().out)
    calls = [line for line in map(json.loads, (tmp_path / tour.LOG).open()) if line["type"] == "call"]
    spent = [line for line in figures["metrics"].splitlines() if line.startswith("thinkmeter_cost_usd_total")]
    assert figures["total"]["calls"] == len(calls)
    assert figures["total"]["cost_usd"] == pytest.approx(sum(float(line.split()[-1]) for line in spent))
    assert (figures["findings"][0]["kind"], figures["findings"][0]["subject"]) == ("thinking", "triage")
    assert "amplified" not in {finding["kind"] for finding in figures["findings"]}
    assert {call["provider"] for call in calls} == {"openai", "anthropic", "gcp.gemini", "ollama"}
    assert {call["step"] for call in calls} == {None, "plan", "edit", "review"}
    for trait in ("cached_tokens", "cache_write_tokens", "empty_answer", "interrupted", "time_to_visible_s"):
        assert any(call[trait] for call in calls), trait


def test_mistakes_are_one_line(tmp_path, monkeypatch, capsys):
    (tmp_path / "a-file").touch()
    assert main(["demo", "--out", str(tmp_path / "a-file")]) == main(["demo", "--port", "9000"]) == 2
    monkeypatch.setenv("THINKMETER_DISABLED", "1")
    assert main(["demo"]) == 2
    file, port, disabled = capsys.readouterr().err.splitlines()
    assert ("a-file" in file, "--serve" in port, "THINKMETER_DISABLED" in disabled) == (True, True, True)
