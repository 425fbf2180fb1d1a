"""The options and outputs that `report` and `compare` share."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from thinkmeter.errors import InputError

STDOUT = "-"


def add_arguments(parser: argparse.ArgumentParser, rows: str) -> None:
    parser.add_argument("--since", metavar="TIME", help="only calls from then on: 2026-03-01, 2026-03-01T14:00Z or 7d")
    parser.add_argument("--until", metavar="TIME", help="only calls before then")
    parser.add_argument(
        "--outcomes", metavar="CSV", action="append", default=[], help="verdicts, in columns task_id and accepted"
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON, and nothing else")
    parser.add_argument("--csv", metavar="FILE", nargs="?", const=STDOUT, help=f"print or save {rows} as CSV")
    parser.add_argument("--html", metavar="FILE", help="also save a page that works offline")


def check_outputs(args: argparse.Namespace) -> None:
    """A slip such as `--html calls.jsonl` must not cost the log."""
    if args.json + [args.csv, args.html].count(STDOUT) > 1:
        raise InputError("only one of --json, --csv and --html can be printed; give the others a file")
    for name, suffixes in ((args.html, (".html", ".htm")), (args.csv, (".csv",))):
        if name is None or name == STDOUT:
            continue
        path = Path(name)
        if not path.parent.is_dir():
            raise InputError(f"cannot write {name}: there is no directory {path.parent}")
        if path.is_file() and path.stat().st_size:
            is_input = any(Path(review).exists() and path.samefile(review) for review in args.outcomes)
            if is_input or path.suffix.lower() not in suffixes:
                raise InputError(f"will not write over {name}; name a new file that ends in {suffixes[0]}")


def wants_view(args: argparse.Namespace) -> bool:
    return not args.json and STDOUT not in (args.csv, args.html)


def print_json(figures: Mapping[str, object]) -> None:
    print(json.dumps(figures, indent=2))


def save(name: str, text: str, remarks: Sequence[str] = ()) -> None:
    """`remarks` are what the text has no place for, and go to stderr."""
    if name == STDOUT:
        sys.stdout.buffer.write(text.encode())
    else:
        Path(name).write_bytes(text.encode())
        remarks = [*remarks, f"Wrote {name}"]
    for remark in remarks:
        print(remark, file=sys.stderr)
