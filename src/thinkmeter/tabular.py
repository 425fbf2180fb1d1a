"""CSV files as people save them: any usual separator, encoding or letter case, a title above the header."""

import csv
import io
import itertools
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from thinkmeter.errors import InputError

SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 100
MAX_CELL_CHARACTERS = 2**30


class Row(NamedTuple):
    """One row. `cells` has every named column, as text without the spaces around it."""

    source: str
    line: int
    cells: dict[str, str]

    def mistake(self, problem: str) -> InputError:
        return InputError(f"{self.source}, line {self.line}: {problem}")

    def number(self, column: str) -> float | None:
        """The cell as a number, such as 0.5, 0,5 or 50%; `None` if it is empty or the column is absent."""
        text = self.cells.get(column, "")
        if not text:
            return None
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise self.mistake(f"{column} {text!r} is ambiguous; use a decimal point and no thousands separator")
        try:
            number = float(text.removesuffix("%").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise self.mistake(f"{column} {text!r} is not a number")
        return number / 100 if text.endswith("%") else number


def read_text(path: str | os.PathLike[str]) -> str:
    """A file that a person saved: UTF-8, UTF-16 with its byte-order mark, or else Windows-1252."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive; save it as CSV")
    return (UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or "") if content else ""


def read_rows(
    path: str | os.PathLike[str], required: Collection[str], aliases: Mapping[str, str] | None = None
) -> Iterator[Row]:
    """The rows under the first line that names every `required` column, without empty rows and repeated headers.

    Columns are named in lower case with underscores ("Task ID" and "taskId" are `task_id`). `aliases` maps a
    further name to the one that it stands for, and applies only where the file has no column of that name.
    """
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    lines = io.StringIO(read_text(path), newline=None)
    above, separator, header = _find_header(str(path), lines, required, aliases or {})
    names = _names(header, aliases or {})
    if repeated := [name for name in required if names.count(name) > 1]:
        raise InputError(f"{path}, line {above}: there are two {repeated[0]} columns")

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and cells != header:
                padded = itertools.zip_longest(names, cells, fillvalue="")
                row = Row(str(path), line, {name: cell for name, cell in padded if name})
                if any(cells[len(names) :]):
                    raise row.mistake(f"more cells than columns; put quotes around a cell that contains {separator!r}")
                yield row
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed, or text follows it ({error})") from None


def _find_header(
    source: str, lines: Iterator[str], required: Collection[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    lacking = list(required)
    for number, line in enumerate(itertools.islice(lines, LINES_ABOVE_HEADER), start=1):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in SEPARATORS}
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            names = _names(cells, aliases)
            absent = [name for name in required if name not in names]
            if not absent:
                return number, separator, [cell.strip() for cell in cells]
            lacking = min(lacking, absent, key=len)
    raise InputError(f"{source} has no {' or '.join(lacking)} column; its header must name {' and '.join(required)}")


def _names(header: list[str], aliases: Mapping[str, str]) -> list[str]:
    words = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold() for cell in header)
    names = ["_".join(re.findall(r"[^\W_]+", text)) for text in words]
    for alias, name in aliases.items():
        if alias in names and name not in names:
            names[names.index(alias)] = name
    return names
