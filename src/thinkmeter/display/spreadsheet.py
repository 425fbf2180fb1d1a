"""Figures as CSV in which users' text stays text."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

from thinkmeter.display.units import printable

FORMULA_STARTS = ("=", "+", "-", "@")


def write(file: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """An unknown figure is an empty cell."""
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(FORMULA_STARTS) else text
