"""`thinkmeter run` as a real process, on programs that know nothing of thinkmeter."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
import urllib.request
import venv

import pytest

from tests.support import free_port
from thinkmeter.cli import main
from thinkmeter.demo.vendor import Reply, Vendor

RUN = [sys.executable, "-m", "thinkmeter", "run"]
# The Ollama SDK is the quickest to import.
ASK = "import ollama; ollama.chat('tiny', [{'role': 'user', 'content': 'CANARY'}])\n"
# In short waits: Python does not run a handler whose signal came just before a blocking read until that read returns.
WAIT = """import select, sys; print('ready', flush=True)
while not select.select([sys.stdin], [], [], 0.05)[0]: pass
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with Vendor(Reply("Four", input_tokens=1000, visible_tokens=300)).listening() as url:
        monkeypatch.setenv("OLLAMA_HOST", url)
        yield


def run(code, *options, python=sys.executable):
    return subprocess.run([*RUN, *options, "--", python, "-c", code], capture_output=True, text=True, timeout=120)


def default_signals():
    """The tests may themselves run in the background or under nohup, where these are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def started(code, *options):
    command = [*RUN, *options, "--", sys.executable, "-c", code]
    process = subprocess.Popen(command, start_new_session=True, preexec_fn=default_signals, **PIPES)
    assert process.stdout.readline() == "ready\n"
    return process


def test_a_program_keeps_its_output_and_status_and_gets_a_summary(tmp_path, monkeypatch):
    (tmp_path / "prices.toml").write_text("[models.tiny]\ninput = 2\noutput = 10\n")
    monkeypatch.setenv("THINKMETER_PRICES", "prices.toml")
    result = run(f"import os; os.chdir('/')\n{ASK}print('mine'); raise SystemExit(7)", "--log", "calls.jsonl")
    assert (result.returncode, result.stdout) == (7, "mine\n")
    assert "1 call cost $0.00500" in result.stderr
    log = (tmp_path / "calls.jsonl").read_text()
    assert json.loads(log)["output_tokens"] == 300
    assert "CANARY" not in log + result.stderr


def test_children_are_metered_and_json_has_stdout_to_itself():
    code = f"""{ASK}
import os, subprocess, sys
print("mine")
subprocess.run([sys.executable, "-c", {ASK!r}])
if os.fork() == 0:
    ollama.Client().chat("tiny")
    os._exit(0)
os.wait()
"""
    result = run(code, "--json")
    figures = json.loads(result.stdout)
    assert "mine" in result.stderr
    assert [(group["model"], group["calls"], group["input_tokens"]) for group in figures["groups"]] == [
        ("tiny", 3, 3000)
    ]
    assert (figures["total"]["cost_usd"], figures["total"]["unpriced_calls"], figures["exit_status"]) == (None, 3, 0)


def test_a_program_with_its_own_meter_keeps_it_and_counts_once(tmp_path):
    code = """
import thinkmeter, ollama
thinkmeter.configure(log="own.jsonl", sinks=[])
with thinkmeter.task("triage") as task:
    thinkmeter.wrap(ollama.Client()).chat("tiny")
    task.outcome(True)
"""
    figures = json.loads(run(code, "--json", "--log", "run.jsonl").stdout)
    assert [(task["task"], task["calls"]) for task in figures["tasks"]] == [("triage", 1)]
    assert (tmp_path / "own.jsonl").read_text() == (tmp_path / "run.jsonl").read_text()
    assert len((tmp_path / "run.jsonl").read_text().splitlines()) == 2


def test_a_stream_left_open_at_exit_is_counted():
    total = json.loads(run("import ollama; s = ollama.chat('tiny', stream=True); next(s)", "--json").stdout)["total"]
    assert (total["calls"], total["estimated_usage_calls"], total["wasted_calls"]) == (1, 1, 1)


@pytest.mark.parametrize("has_its_own", [True, False])
def test_the_program_starts_as_it_would_have(tmp_path, monkeypatch, has_its_own):
    if has_its_own:
        (tmp_path / "sitecustomize.py").write_text("OWN = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = """import sys
print(sys.path, sys.argv, hasattr(sys.modules.get("sitecustomize"), "OWN"))
print(sorted(set(sys.modules) - {"sitecustomize"}))"""
    result = run(code)
    assert result.stdout == subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"['-c'] {has_its_own}" in result.stdout
    assert "no calls were metered. No Python process imported" in result.stderr


def test_a_python_without_thinkmeter_runs_and_is_named(tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    (tmp_path / "openai.py").write_text("print('imported')")
    result = run("import openai", python=str(tmp_path / "other/bin/python"))
    assert (result.returncode, result.stdout) == (0, "imported\n")
    assert "other/bin/python" in result.stderr
    assert "Install thinkmeter" in " ".join(result.stderr.split())


def test_metrics_are_served_while_it_runs_and_a_kill_loses_nothing():
    port = free_port()
    with started(ASK + WAIT, "--port", str(port)) as process:
        while "thinkmeter_calls_total{" not in (page := scrape(port)):
            assert process.poll() is None
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
        assert "1 call, cost unknown" in process.stderr.read()
    assert 'kind="visible",model="tiny",provider="ollama",task=""} 300.0' in page


def scrape(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        return response.read().decode()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"])
def test_signals_reach_the_program(name):
    with started(f"import signal, sys; signal.signal(signal.{name}, lambda *_: sys.exit(9))\n{WAIT}") as process:
        process.send_signal(getattr(signal, name))
        assert process.wait(30) == 9


def test_ctrl_c_arrives_once():
    code = """import signal, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print("ready", flush=True)
while not seen: pass
time.sleep(0.5)
raise SystemExit(len(seen))"""
    keyboard, terminal = pty.openpty()
    log_in = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", log_in, *RUN, sys.executable, "-c", code]
    with subprocess.Popen(command, stdin=terminal, preexec_fn=default_signals) as process:
        assert b"ready" in os.read(keyboard, 100)
        os.write(keyboard, b"\x03")
        assert process.wait(30) == 1
    os.close(keyboard)
    os.close(terminal)


def test_a_crash_is_the_shells_status_for_it():
    code = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()"
    assert run(code).returncode == 128 + signal.SIGABRT


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name the program"),
        (["--", "app.py"], "try: thinkmeter run -- python app.py"),
        (["--log", "no/such/folder/calls.jsonl", "touch", "ran"], "no/such/folder"),
        (["--port", "70000", "touch", "ran"], "--port"),
    ],
)
def test_a_mistake_is_one_line_before_anything_runs(words, cause, capsys, tmp_path):
    assert main(["run", *words]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_a_port_in_use_or_a_bad_price_file_is_refused(capsys, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["run", "--port", str(taken.getsockname()[1]), "true"]) == 2
    assert "cannot serve metrics" in capsys.readouterr().err
    (tmp_path / "prices.toml").write_text("[models.tiny]\ninptu = 2\n")
    monkeypatch.setenv("THINKMETER_PRICES", "prices.toml")
    assert main(["run", "true"]) == 2
    assert "inptu" in capsys.readouterr().err
