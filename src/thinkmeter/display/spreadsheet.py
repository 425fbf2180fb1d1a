"""Figures as CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from thinkmeter.display.units import printable

FORMULA_STARTS = ("=", "+", "-", "@")


def render(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """An unknown figure is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(FORMULA_STARTS) else text
