"""`thinkmeter demo`"""

import argparse
import shlex
from pathlib import Path

from thinkmeter import settings
from thinkmeter.cli import output
from thinkmeter.demo import tour
from thinkmeter.demo.serve import serve
from thinkmeter.display import terminal
from thinkmeter.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("thinkmeter-demo"),
        metavar="DIR",
        help="where the call log and the report page go (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--json", action="store_true", help="write the figures as JSON")
    mode.add_argument("--serve", action="store_true", help="keep the traffic flowing, and serve its metrics")
    parser.add_argument("--port", type=int, metavar="N", help="for --serve (default: 9464)")
    parser.add_argument("--addr", metavar="ADDRESS", help="for --serve (default: 127.0.0.1)")


def run(args: argparse.Namespace) -> int:
    if settings.disabled():
        raise InputError("THINKMETER_DISABLED is set, so the demo would have nothing to show")
    if args.serve:
        serve(9464 if args.port is None else args.port, args.addr or "127.0.0.1")
        return 0
    if args.port is not None or args.addr:
        raise InputError("--port and --addr go with --serve")
    taken = tour.take(args.out)
    if args.json:
        output.print_json(tour.as_json(taken))
        return 0
    terminal.show(tour.blocks(taken))
    print(f"""
The whole report   {taken.page}
Slice it yourself  thinkmeter report {shlex.quote(str(taken.log))}
Your own program   thinkmeter run -- python app.py""")
    return 0
