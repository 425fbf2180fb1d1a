"""Numbers with their units, and users' text made safe for a terminal. Needs no extra."""

import math
from collections.abc import Mapping

UNKNOWN = "-"
MAX_NAME_LENGTH = 60


def usd(amount: float | None) -> str:
    """Dollars, with three significant digits below one dollar."""
    if amount is None:
        return UNKNOWN
    size = abs(amount)
    decimals = 0 if size >= 1000 else 2 if size >= 1 or size == 0 else min(2 - math.floor(math.log10(size)), 8)
    return f"{'-' if amount < 0 else ''}${size:,.{decimals}f}"


def percent(share: float | None, decimals: int = 0) -> str:
    return UNKNOWN if share is None else f"{share:.{decimals}%}"


def count(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    if number >= 1e9:
        return f"{number / 1e9:,.1f}B"
    return f"{number / 1e6:.1f}M" if number >= 1e6 else f"{number:,.0f}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def seconds(duration: float | None) -> str:
    if duration is None:
        return UNKNOWN
    return f"{duration * 1000:.0f} ms" if duration < 1 else f"{duration:,.1f} s"


def counted(counts: Mapping[str, int]) -> list[str]:
    """A sentence for each thing that happened."""
    return [f"{what}: {number:,}." for what, number in counts.items() if number]


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def excerpt(text: str, length: int) -> str:
    return shortened(" ".join(text.split()), length)


def shown(value: object) -> str:
    """The value that names a group, such as its task."""
    text = "(none)" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return shortened(text, MAX_NAME_LENGTH)


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
