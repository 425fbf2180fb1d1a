import threading
import urllib.request

import pytest
from prometheus_client import CollectorRegistry

import thinkmeter
from tests.sdks import CLIENTS, PATHS, run


def test_each_call_changes_only_what_it_names(measure, registry, tmp_path):
    thinkmeter.configure(log=tmp_path / "calls.jsonl")
    thinkmeter.configure(tags={"team": "support"})
    assert measure("chat").tags == {"team": "support"}
    thinkmeter.configure(log=None)
    measure("chat")
    labels = {"provider": "openai", "model": "gpt-5-2025-08-07", "task": "", "effort": "", "outcome": "ok"}
    assert registry.get_sample_value("thinkmeter_calls_total", labels) == 2
    assert len((tmp_path / "calls.jsonl").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    "mistake",
    [
        {"sinks": print},
        {"labels": ["not a name"]},
        {"prices": 7},
        {"tags": ["a"]},
        {"log": "/no/such/folder/calls.jsonl"},
    ],
)
def test_a_mistake_raises_at_once_and_changes_nothing(mistake):
    before = thinkmeter.settings.current()
    with pytest.raises((TypeError, ValueError, OSError)):
        thinkmeter.configure(include_usage=False, **mistake)
    assert thinkmeter.settings.current() is before


def test_a_bad_price_file_in_the_environment_raises_from_wrap(monkeypatch):
    monkeypatch.setenv("THINKMETER_PRICES", "none.toml")
    with pytest.raises(ValueError, match=r"none\.toml"):
        thinkmeter.wrap(CLIENTS["ollama"]())


def test_the_environment_can_name_the_log(monkeypatch, tmp_path, network):
    monkeypatch.setenv("THINKMETER_LOG", str(tmp_path / "calls.jsonl"))
    network.serves(PATHS["chat"])
    run(PATHS["chat"], thinkmeter.wrap(CLIENTS["openai"]()))
    assert '"type":"call"' in (tmp_path / "calls.jsonl").read_text()


def test_nothing_starts_a_thread_but_serve_which_binds_loopback(measure):
    thinkmeter.configure(registry=CollectorRegistry())
    threads = set(threading.enumerate())
    measure("chat-stream")
    assert set(threading.enumerate()) <= threads
    server = thinkmeter.serve(0)
    try:
        assert server.server_address[0] == "127.0.0.1"
        with urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/metrics") as page:
            assert b"thinkmeter_tokens_total{" in page.read()
    finally:
        server.shutdown()
        server.server_close()
