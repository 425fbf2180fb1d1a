import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

import thinkmeter
from thinkmeter.call import Call, Outcome
from thinkmeter.demo.vendor import Reply, Vendor
from thinkmeter.sinks.log import CallLog

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
WRITER = """
import datetime, os, resource, signal, sys
from thinkmeter.call import Outcome
from thinkmeter.sinks.log import CallLog
log = CallLog(sys.argv[1])
def write(name):
    log.write(Outcome(task_id=name, accepted=True, at=datetime.datetime.now(datetime.UTC)))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def log(path):
    log = CallLog(path)
    yield log
    log.close()


def verdict(task_id):
    return Outcome(task_id=str(task_id), accepted=True, at=NOW)


def ids(*paths):
    return [json.loads(line)["task_id"] for path in paths for line in path.read_text().splitlines()]


def run(program, path):
    return subprocess.run([sys.executable, "-c", WRITER + program, path], capture_output=True, text=True)


def test_a_line_has_the_version_the_type_and_every_field(log, path):
    log.write(Call(id="1", started_at=NOW, provider="openai", operation="chat", tags={"a": "two\nlines"}))
    log.write(verdict("t"))
    call, outcome = map(json.loads, path.read_text().splitlines())
    assert list(call) == ["v", "type", *Call.__struct_fields__]
    assert (call["v"], call["type"], call["started_at"]) == (1, "call", "2026-03-01T12:00:00Z")
    assert (outcome["type"], outcome["accepted"], outcome["at"]) == ("outcome", True, "2026-03-01T12:00:00Z")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_path_that_cannot_be_opened_raises_at_once(tmp_path):
    with pytest.raises(OSError, match="nowhere"):
        CallLog(tmp_path / "nowhere" / "calls.jsonl")


def test_rotation_under_threads_loses_nothing(log, path, tmp_path):
    def write(number):
        if number % 500 == 0:
            path.rename(tmp_path / f"calls.{number}")
        log.write(verdict(number))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(4_000)))
    assert sorted(map(int, ids(*tmp_path.iterdir()))) == list(range(4_000))


def test_the_next_line_follows_a_deleted_or_truncated_file(log, path, monkeypatch):
    monkeypatch.chdir("/")
    for number, rotate in enumerate((path.unlink, lambda: os.truncate(path, 0))):
        log.write(verdict("old"))
        rotate()
        log.write(verdict(number))
        assert ids(path) == [str(number)]


def test_forked_processes_share_the_file_and_kill_9_loses_nothing(path):
    program = """
children = [os.fork(), os.fork()]
for number in range(500):
    write(f"{os.getpid()}-{number}" + "x" * 5000)
for child in children if all(children) else children[1:]:
    if child:
        os.waitpid(child, 0)
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run(program, path).returncode == -signal.SIGKILL
    assert len(set(ids(path))) == 2_000


def test_a_line_torn_by_a_full_disk_does_not_spoil_the_next(path):
    program = """
_, most = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (30, most))
try:
    write("torn")
except OSError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
write("whole")
"""
    assert "only 30 of" in run(program, path).stdout
    assert json.loads(path.read_text().splitlines()[1])["task_id"] == "whole"


def test_a_line_torn_by_an_earlier_process_does_not_spoil_the_next(path):
    path.write_text('{"v":1,"type":"ca')
    run("write('whole')", path)
    assert json.loads(path.read_text().splitlines()[1])["task_id"] == "whole"


def test_a_dash_is_stdout():
    assert json.loads(run("write('t')", "-").stdout)["task_id"] == "t"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_counted_and_never_reaches_the_caller(registry):
    thinkmeter.configure(log="/dev/full")
    client = thinkmeter.wrap(Vendor(Reply("42")).openai())
    assert client.chat.completions.create(model="gpt-5", messages=[]).choices[0].message.content == "42"
    samples = [sample for metric in registry.collect() for sample in metric.samples]
    assert sum(sample.value for sample in samples if sample.name == "thinkmeter_internal_errors_total") == 1
