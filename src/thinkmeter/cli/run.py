"""`thinkmeter run -- python app.py`"""

import argparse
import contextlib
import sys

from thinkmeter.cli import output
from thinkmeter.errors import InputError
from thinkmeter.launch.launcher import launch
from thinkmeter.launch.process import end_like
from thinkmeter.launch.summary import summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--log FILE] [--port N] [--addr ADDRESS] [--json] -- COMMAND..."
    parser.add_argument("--log", metavar="FILE", help="append every call to this call log")
    parser.add_argument("--port", type=int, metavar="N", help="serve the metrics of all its processes on this port")
    parser.add_argument("--addr", default="127.0.0.1", metavar="ADDRESS", help="where to serve (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="write the figures to stdout; the program's goes to stderr")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the program and its arguments")


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise InputError("name the program to run, as in: thinkmeter run -- python app.py")
    metrics_at = None if args.port is None else (args.addr, args.port)
    status, tally = launch(command, log=args.log, metrics_at=metrics_at, keep_stdout=not args.json)
    with contextlib.suppress(OSError):  # a closed pipe or terminal must not replace the program's status
        if args.json:
            output.print_json(tally.figures() | {"exit_status": status})
        else:
            print(summary(tally, args.log), file=sys.stderr, flush=True)
    return end_like(status)
