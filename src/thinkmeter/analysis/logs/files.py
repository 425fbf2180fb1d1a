"""Finding the files of a call log, and the whole records on their damaged lines."""

import codecs
import glob
import gzip
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Literal

import msgspec

from thinkmeter.errors import InputError

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]
Format = Literal["uncompressed", "gzip", "parquet"]

IN_DIRECTORY = ("**/*.jsonl*", "**/*.parquet")
_RECORD_START = re.compile(rb'\{"v": ?\d+, ?"type"')


def listed(paths: Paths) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def find(paths: Paths, scratch: Path) -> list[Path]:
    """Each file that the names, globs and directories stand for, once. Pipes and "-" are copied to `scratch`."""
    files = [file for name in listed(paths) for file in _expand(name, scratch)]
    if not files:
        raise InputError("no call log was given")
    return list({file.resolve(): file for file in files}.values())


def format_of(file: Path) -> Format:
    """Told by content, since log rotation gives files any name."""
    with file.open("rb") as content:
        start = content.read(4)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{file} is UTF-16, as PowerShell's > saves it; a call log is UTF-8")
    return "parquet" if start == b"PAR1" else "gzip" if start.startswith(b"\x1f\x8b") else "uncompressed"


def salvage(file: Path, into: IO[bytes]) -> int:
    """Copy out the records that do not start their line: after a torn one, or a container's prefix.

    Returns the number of lines on which no record was lost.
    """
    mended = 0
    with gzip.open(file) if format_of(file) == "gzip" else file.open("rb") as lines:
        for line in lines:
            if _RECORD_START.search(line, 1):
                starts = [match.start() for match in _RECORD_START.finditer(line)]
                pieces = [line[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
                whole = [piece.rstrip() + b"\n" for piece in pieces if _is_json(piece)]
                into.writelines(whole)
                mended += len(whole) == len(pieces) and not line[: starts[0]].startswith(b"{")
    return mended


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _expand(name: str, scratch: Path) -> Iterator[Path]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if name == "-":
        yield _spooled(sys.stdin.buffer, scratch)
    elif path.is_file():
        yield path
    elif path.is_dir():
        inside = sorted(file for pattern in IN_DIRECTORY for file in path.glob(pattern) if file.is_file())
        if not inside:
            raise InputError(f"{name} is a directory with no .jsonl or .parquet file in it")
        yield from inside
    elif path.exists():
        with path.open("rb") as pipe:
            yield _spooled(pipe, scratch)
    else:
        matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
        if not (files := [match for match in matches if match.is_file()]):
            raise InputError(f"{name}: no such file")
        yield from files


def _spooled(stream: IO[bytes], scratch: Path) -> Path:
    with tempfile.NamedTemporaryFile(dir=scratch, prefix="input-", delete=False) as copy:
        shutil.copyfileobj(stream, copy)
    return Path(copy.name)
