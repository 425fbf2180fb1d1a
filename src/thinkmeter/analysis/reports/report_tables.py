"""Rows of figures as a table that says what it leaves out."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from thinkmeter.analysis.logs.database import Figures
from thinkmeter.display.blocks import Block, Heading, Paragraph, Table, and_more
from thinkmeter.display.units import UNKNOWN, shown

AT_LEAST = ">"

Column = tuple[str, str, Callable[[Any], str]]  # header, figure, format


def table(rows: Sequence[Figures], keys: Sequence[str], columns: Sequence[Column], limit: int) -> Iterator[Block]:
    """A column in which nothing is known is left out."""
    listed = rows[:limit]
    known = [column for column in columns if any(_cell(row, column) != UNKNOWN for row in listed)]
    cells = [[*(shown(row[key]) for key in keys), *(_cell(row, column) for column in known)] for row in listed]
    yield Table([*keys, *(header for header, _, _ in known)], cells, len(keys))
    if any(cell.startswith(AT_LEAST) for line in cells for cell in line[len(keys) :]):
        yield Paragraph(f"A cost marked {AT_LEAST} leaves out calls that have no price.", quiet=True)
    yield from and_more(len(rows) - limit, "--json")


def _cell(row: Figures, column: Column) -> str:
    _, name, form = column
    if name.startswith("cost_") and row["unpriced_calls"]:
        if row[name] is not None:
            return AT_LEAST + form(row[name])
        if row["cost_usd"] is None:
            return "unpriced"
    return form(row[name])


def section(
    title: str, rows: Sequence[Figures], keys: Sequence[str], columns: Sequence[Column], limit: int
) -> Iterator[Block]:
    if rows:
        yield Heading(title)
        yield from table(rows, keys, columns, limit)
