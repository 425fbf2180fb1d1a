"""The way from a metered process to its launcher: a spool file that all of a run's processes append to."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from thinkmeter import instrument, settings
from thinkmeter.call import Call, Outcome
from thinkmeter.sinks.log import CallLog

VARIABLE = "THINKMETER_RUN"
STARTUP = Path(__file__).with_name("startup")


class Started(Struct, tag=True):
    """A process began to meter."""


class Unable(Struct, tag=True):
    """A process imported an SDK and could not start the meter. Written by sitecustomize."""

    python: str
    reason: str


class Called(Struct, tag=True):
    call: Call


class Judged(Struct, tag=True):
    outcome: Outcome


class TaskBegan(Struct, tag=True):
    name: str


class Fault(Struct, tag=True):
    where: str


class Unmetered(Struct, tag=True):
    provider: str
    endpoint: str


Event = Started | Unable | Called | Judged | TaskBegan | Fault | Unmetered


def environment(spool: Path, log: str | None, inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables under which a Python process relays to `spool`, and still to any run that encloses this one."""
    run = json.loads(inherited.get(VARIABLE, '{"spools": [], "logs": []}'))
    run["spools"].append(str(spool))
    if log and log not in run["logs"]:
        run["logs"].append(log)
    path = os.pathsep.join(filter(None, [str(STARTUP), inherited.get("PYTHONPATH")]))
    return {**inherited, VARIABLE: json.dumps(run), "PYTHONPATH": path}


@cache  # once in a process
def start(variable: str) -> None:
    """Meter this process. A spool is gone if the process has outlived its launcher."""
    run = json.loads(variable)
    relay = Relay([spool for spool in run["spools"] if Path(spool).exists()], run["logs"])
    settings.observe(relay)
    instrument()
    relay.send(Started())


def start_if_launched() -> None:
    """An entry point for `opentelemetry-instrument`, whose own sitecustomize hides the launcher's."""
    if variable := os.environ.get(VARIABLE):
        start(variable)


class Relay:
    """Each event is one unbuffered append, so it is whole among processes and survives a kill."""

    def __init__(self, spools: Sequence[str], logs: Sequence[str]) -> None:
        self._spools = [os.open(spool, os.O_WRONLY | os.O_APPEND) for spool in spools]
        self._logs = [CallLog(log) for log in logs]

    def send(self, event: Event) -> None:
        line = msgspec.json.encode(event) + b"\n"
        for spool in self._spools:
            os.write(spool, line)

    def call(self, call: Call) -> None:
        self.send(Called(call))
        for log in self._logs:
            log.write(call)

    def outcome(self, outcome: Outcome) -> None:
        self.send(Judged(outcome))
        for log in self._logs:
            log.write(outcome)

    def task(self, name: str) -> None:
        self.send(TaskBegan(name))

    def internal_error(self, where: str) -> None:
        self.send(Fault(where))

    def unmetered(self, provider: str, endpoint: str) -> None:
        self.send(Unmetered(provider, endpoint))


_decode = msgspec.json.Decoder(Event).decode


def new_events(spool: IO[bytes]) -> Iterator[Event]:
    """The events since the last reading. A line that is still being written is left for the next."""
    for line in spool:
        if not line.endswith(b"\n"):
            spool.seek(-len(line), os.SEEK_CUR)
            return
        try:
            yield _decode(line)
        except msgspec.DecodeError:  # a full disk, or another release of thinkmeter
            yield Fault("relay")
