"""What commands print and save."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from thinkmeter.errors import InputError

STDOUT = "-"
PAGE, SPREADSHEET = (".html", ".htm"), (".csv",)


def print_json(figures: object) -> None:
    print(json.dumps(figures, indent=2, default=msgspec.to_builtins), flush=True)


def check_file(path: Path, suffixes: Sequence[str], inputs: Sequence[str] = ()) -> None:
    """A slip such as `--html calls.jsonl` must not cost the user a file."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a directory")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")
    if path.is_file() and path.stat().st_size:
        is_input = any(Path(name).exists() and path.samefile(name) for name in inputs)
        if is_input or path.suffix.lower() not in suffixes:
            raise InputError(f"will not write over {path}; name a new file that ends in {suffixes[0]}")


def save(name: str, text: str, remarks: Sequence[str] = ()) -> None:
    """`remarks` are what the text has no place for, and go to stderr."""
    if name == STDOUT:
        sys.stdout.buffer.write(text.encode())
    else:
        Path(name).write_bytes(text.encode())
        remarks = [*remarks, f"Wrote {name}"]
    for remark in remarks:
        print(remark, file=sys.stderr)
