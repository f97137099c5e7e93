"""A part of the scan log, as it stood at one moment: a period, a house or a device."""

import math
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from leafcheck.records.log.database import explained, open_to_read
from leafcheck.records.log.merging import merged
from leafcheck.records.log.notes import Note
from leafcheck.records.names import is_within

LAST_DAY = 3_652_059  # 31 December 9999
TOTALS_HERE = "tag = :tag AND device = :device"
SCANS_HERE = "tag IS nullif(:tag, '') AND device IS nullif(:device, '')"
IN_PERIOD = "taken >= :since AND taken < :until"
_EPOCH = 719_163  # the ordinal of 1 January 1970


class Place(NamedTuple):
    """Each is empty for none."""

    tag: str = ""
    device: str = ""

    @property
    def bench(self) -> "Place":
        """Devices at one bench are added up. Without a tag, each device is a bench of its own."""
        return Place(self.tag) if self.tag else self


class Period(NamedTuple):
    """In seconds since 1970, without its end."""

    since: float = 0
    until: float = math.inf

    def bounds(self) -> dict[str, float]:
        """With a day before its first and one after its last, in any time zone."""
        early, late = (int(min(max(end, 0), 2**37) // 86400) + _EPOCH for end in self)
        return {"since": self.since, "until": self.until, "early": early - 2, "late": late + 2}


class Selection:
    """The entries taken in a period, by a device, and under a tag: house2 has house2/bench4."""

    def __init__(
        self,
        logs: Path | Sequence[Path],
        since: float = 0,
        tag: str | None = None,
        device: str | None = None,
        until: float = math.inf,
    ) -> None:
        paths = [logs] if isinstance(logs, Path) else logs
        paths = list({path.resolve(): path for path in paths}.values())
        self.path, self.period, self.tag, self.device = paths[0], Period(since, until), tag, device
        with ExitStack() as stack:
            self.logs = [stack.enter_context(open_to_read(path)) for path in paths]
            self.database: sqlite3.Connection = self.logs[0]
            if len(paths) > 1:
                with explained(self.path):
                    self.database = stack.enter_context(closing(merged(self.logs)))
            self.close = stack.pop_all().close

    def rows(
        self, query: str, place: Place | None = None, period: Period | None = None, **more: object
    ) -> list[Any]:
        values = {**(place or Place())._asdict(), **(period or self.period).bounds(), **more}
        with explained(self.path):
            return self.database.execute(query, values).fetchall()

    def has(self, place: Place) -> bool:
        under_tag = self.tag in (None, place.tag) or is_within(place.tag, self.tag or "\0")
        return under_tag and self.device in (None, place.device)

    @cached_property
    def all_places(self) -> list[Place]:
        """Each pair of tag and device in the log, chosen or not."""
        query = (
            "SELECT tag, device FROM totals WHERE (tag, device, day) > (:tag, :device, :day) "
            "ORDER BY tag, device, day LIMIT 1"
        )
        found, rows = [], self.rows(query, day=0)
        while rows:
            found.append(Place(*rows[0]))
            rows = self.rows(query, found[-1], day=LAST_DAY + 1)
        return found

    @cached_property
    def places(self) -> list[Place]:
        """The chosen ones, whenever their entries were taken."""
        return list(filter(self.has, self.all_places))

    def notes(self) -> list[Note]:
        """Those of the period, on the chosen tag or on a house that holds it, in order."""
        query = "SELECT * FROM notes WHERE NOT removed AND time >= :since AND time < :until"
        return [
            note
            for note in map(Note.from_row, self.rows(f"{query} ORDER BY time, uid"))
            if self.has(Place(note.tag, note.device or ""))
            or any(note.covers(place.tag) for place in self.places)
        ]

    def outdated_devices(self) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM devices WHERE outdated")]

    def messages_set_aside(self) -> int:
        query = "SELECT coalesce(max(id), 0) FROM set_aside"
        with explained(self.path):
            return sum(log.execute(query).fetchone()[0] for log in self.logs)
