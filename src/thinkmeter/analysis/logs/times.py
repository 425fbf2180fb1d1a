"""Times as users give them, and as the tables hold them: microseconds since 1970, UTC."""

import re
from datetime import UTC, date, datetime, timedelta

from thinkmeter.errors import InputError

Time = str | date
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def microseconds(time: Time) -> int:
    """An ISO 8601 date or time (UTC unless it says otherwise), or an age such as 24h or 7d."""
    text = time.strip() if isinstance(time, str) else time.isoformat()
    try:
        if age := re.fullmatch(r"(\d+) ?([mhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{UNITS[age[2]]: int(age[1])})
        else:
            moment = datetime.fromisoformat(text.upper())
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is not a time; write 2026-03-31, 2026-03-31T14:00Z or an age such as 7d") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def iso(column: str) -> str:
    """SQL for that column in RFC 3339."""
    return f"strftime(make_timestamp({column}), '%Y-%m-%dT%H:%M:%SZ')"
