"""One run: check its settings, start the program, and take in what its processes relay."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from prometheus_client import CollectorRegistry

from thinkmeter.errors import InputError
from thinkmeter.launch import relay
from thinkmeter.launch.process import Program
from thinkmeter.launch.tally import Tally
from thinkmeter.pricing import Prices
from thinkmeter.sinks import prometheus_workers
from thinkmeter.sinks.log import CallLog
from thinkmeter.sinks.metric_sink import MetricSink
from thinkmeter.sinks.prometheus import PrometheusSink, serve


def launch(
    command: Sequence[str], *, log: str | None, metrics_at: tuple[str, int] | None, keep_stdout: bool
) -> tuple[int, Tally]:
    """Run the program to its end. Returns its exit status, or minus the signal that killed it, and what it spent."""
    inherited = _checked_environment()
    if log is not None:
        log = _checked_log(log)
        if inherited.get("THINKMETER_LOG") == log:
            log = None  # every process writes it already
    metrics = _serve(*metrics_at) if metrics_at else None
    tally, program = Tally(), Program()
    with program.taking_signals(), tempfile.TemporaryDirectory(prefix="thinkmeter-") as folder:
        path = Path(folder, "spool")
        path.touch()
        with path.open("rb") as spool:

            def take_in() -> None:
                for event in relay.new_events(spool):
                    if not tally.is_repeat(event):
                        tally.add(event)
                        if metrics:
                            _count(event, metrics)

            return program.run(command, relay.environment(path, log, inherited), keep_stdout, take_in), tally


def _checked_environment() -> dict[str, str]:
    """Mistakes show before anything is spent, and paths still hold after the program changes directory."""
    environment = dict(os.environ)
    if prices := environment.get("THINKMETER_PRICES"):
        Prices(prices)
        environment["THINKMETER_PRICES"] = str(Path(prices).expanduser().absolute())
    if log := environment.get("THINKMETER_LOG"):
        environment["THINKMETER_LOG"] = _checked_log(log)
    return environment


def _checked_log(log: str) -> str:
    if log.endswith(".py"):  # `--log app.py`, with the file's name left out
        raise InputError(f"will not append a call log to {log}; name a file such as calls.jsonl")
    CallLog(log).close()
    return log if log == "-" else str(Path(log).expanduser().absolute())


def _serve(addr: str, port: int) -> MetricSink | None:
    """Start the server. Returns where to count, unless the program's processes count in shared files themselves."""
    if not 0 < port < 2**16:
        raise InputError(f"--port must be between 1 and 65535, not {port}")
    registry = None if prometheus_workers.enabled() else CollectorRegistry()
    try:
        serve(port, addr, registry)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {addr}:{port}: {error.strerror}") from None
    return None if registry is None else PrometheusSink(registry)


def _count(event: relay.Event, metrics: MetricSink) -> None:
    match event:
        case relay.Called(call):
            metrics.call(call)
        case relay.Judged(outcome):
            metrics.outcome(outcome)
        case relay.TaskBegan(name):
            metrics.task(name)
        case relay.Fault(where):
            metrics.internal_error(where)
        case relay.Unmetered(provider, endpoint):
            metrics.unmetered(provider, endpoint)
