"""From files to the two relations that every analysis reads: `calls`, each once, and `verdicts`."""

import contextlib
import difflib
from collections.abc import Iterator, Sequence

from msgspec import Struct

from thinkmeter.analysis.logs import database, files, lines, outcomes, repricing, times
from thinkmeter.analysis.logs.columns import ALWAYS_READ, FLAT_FIELDS, UNPRICED, WASTED, Key
from thinkmeter.analysis.logs.database import Database
from thinkmeter.display.units import counted
from thinkmeter.errors import InputError
from thinkmeter.pricing import Prices, PriceSource


class Reading(Struct, frozen=True):
    """What was read, and what was left out."""

    files: int
    skipped_lines: int
    duplicate_calls: int
    unmatched_outcomes: int
    undated_calls: int

    def remarks(self) -> list[str]:
        counts = {
            "Torn or foreign lines skipped": self.skipped_lines,
            "Repeated calls counted once": self.duplicate_calls,
            "Outcomes whose task has no call in the log": self.unmatched_outcomes,
            "Calls left out of the time range, as they have no readable time": self.undated_calls,
        }
        return counted(counts)


@contextlib.contextmanager
def load(
    logs: Sequence[files.Paths],
    *,
    fields: Sequence[str],
    keys: Sequence[Key],
    reviews: files.Paths = (),
    since: times.Time | None = None,
    until: times.Time | None = None,
    prices: PriceSource | None = None,
) -> Iterator[tuple[Database, Reading]]:
    """A call's `log` is its position in `logs`. `logged_calls` is `calls` at the prices that were logged."""
    in_range = (
        " AND ".join(
            f"started_at {relation} {times.microseconds(time)}"
            for relation, time in ((">=", since), ("<", until))
            if time is not None
        )
        or "true"
    )
    table = None if prices is None else Prices(prices)
    wanted = [*ALWAYS_READ, *fields, *(key.field for key in keys), *(repricing.FIELDS if table else ())]
    names = [files.listed(log) for log in logs]
    with database.temporary() as db:
        found = [files.find(log, db.scratch) for log in names]
        skipped = lines.read(db, found, list(dict.fromkeys(wanted)))
        _require_calls(db, names, in_range)
        _require_tags(db, keys)
        unmatched = outcomes.settle(db, reviews, len(logs))
        duplicates = _drop_duplicates(db)
        undated = db.value(f"SELECT count(*) FROM lines WHERE kind = 'call' AND ({in_range}) IS NULL")

        calls = f"SELECT rowid AS line, * EXCLUDE (accepted, score) FROM lines WHERE kind = 'call' AND {in_range}"
        db.run(f"CREATE VIEW logged_calls AS {calls}")
        if table:
            calls = repricing.reprice(db, calls, table)
        db.run(f"CREATE VIEW calls AS SELECT *, {UNPRICED} AS unpriced, {WASTED} AS wasted FROM ({calls})")
        yield db, Reading(sum(map(len, found)), skipped, duplicates, unmatched, undated)


def _require_calls(db: Database, names: Sequence[Sequence[str]], in_range: str) -> None:
    for log, paths in enumerate(names):
        count, calls, chosen, first, last = db.tuples(f"""
            SELECT count(*), count(*) FILTER (kind = 'call'), count(*) FILTER (kind = 'call' AND {in_range}),
                {times.iso("min(started_at)")}, {times.iso("max(started_at)")}
            FROM lines WHERE log = {log}""")[0]
        name = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
        if not calls:
            expected = 'no line of it is an object with "v": 1 and "type": "call"'
            raise InputError(f"no calls in {name}: {expected if count else 'it is empty'}")
        if not chosen:
            raise InputError(f"no calls in that time range; those in {name} run from {first} to {last}")


def _require_tags(db: Database, keys: Sequence[Key]) -> None:
    for key in keys:
        if key.is_tag and not db.tuples(f"SELECT 1 FROM lines WHERE kind = 'call' AND {key.sql} IS NOT NULL LIMIT 1"):
            found = db.tuples("SELECT DISTINCT unnest(map_keys(tags)) FROM lines WHERE kind = 'call' ORDER BY 1")
            tags = [tag for (tag,) in found]
            names = {name.lower(): name for name in [*tags, *FLAT_FIELDS, "day", "hour"]}
            close = difflib.get_close_matches(key.name.lower(), names, n=1)
            hint = f"did you mean {names[close[0]]!r}?" if close else "try model, task, step, effort, provider or day"
            known = f"its tags: {', '.join(map(repr, tags[:12]))}" if tags else "it has no tags"
            raise InputError(f"{key.name!r} is neither a field nor a tag of this log ({known}); {hint}")


def _drop_duplicates(db: Database) -> int:
    """Of calls with one id, keep the one that knows most. Hashes find the few candidates cheaply."""
    dropped: int = db.value("""
        DELETE FROM lines WHERE rowid IN (
            SELECT rowid FROM lines
            WHERE kind = 'call' AND id IS NOT NULL AND hash(log, id) IN (
                SELECT hash(log, id) FROM lines WHERE kind = 'call' AND id IS NOT NULL GROUP BY 1 HAVING count(*) > 1
            )
            QUALIFY row_number() OVER (
                PARTITION BY log, id
                ORDER BY usage_source = 'reported' DESC, cost_usd IS NULL, task_id IS NULL, started_at, rowid
            ) > 1
        )""")
    return dropped
