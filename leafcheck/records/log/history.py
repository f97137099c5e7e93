"""Read the scan log, as it stood at one moment.

Only `scans` goes through all the entries. The rest reads daily totals or seeks in an index, so
that it takes about as long in a log of any size.
"""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from leafcheck.choices import Verdict
from leafcheck.records.log.counts import Counts
from leafcheck.records.log.database import explained, open_to_read
from leafcheck.records.log.merging import merged
from leafcheck.records.log.photos import CORRECTED_TO_HEALTHY
from leafcheck.records.log.scans import JUDGED, Scan
from leafcheck.records.log.schema import TOTALS

LAST_DAY = 3_652_059  # 31 December 9999
# What a list of entries can be narrowed to: verdicts, and a condition that has its own index.
VIEWS: dict[str, tuple[Sequence[Verdict], str]] = {
    "all": (tuple(Verdict), "1"),
    **{verdict.value: ((verdict,), "1") for verdict in Verdict},
    "unjudged": (tuple(verdict for verdict in Verdict if verdict not in JUDGED), "1"),
    "borderline": (tuple(Verdict), "borderline"),
    "corrected": (tuple(Verdict), "correction IS NOT NULL"),
}

_TOTALS_HERE = "tag = :tag AND device = :device"
_SCANS_HERE = "tag IS nullif(:tag, '') AND device IS nullif(:device, '')"
_ANY_VERDICT = f"verdict IN ({', '.join(repr(verdict.value) for verdict in Verdict)})"


class Place(NamedTuple):
    """Each is empty for none."""

    tag: str
    device: str


class Cursor(NamedTuple):
    """An entry's place in a list of the newest first."""

    day: int = LAST_DAY + 1
    taken: float = 0
    id: int = 0


TOP = Cursor()
_NOWHERE = Place("", "")


class History:
    """The entries taken since a time, by a device, and under a tag: house2 has house2/bench4."""

    def __init__(
        self,
        logs: Path | Sequence[Path],
        since: float = 0,
        tag: str | None = None,
        device: str | None = None,
    ) -> None:
        paths = [logs] if isinstance(logs, Path) else logs
        paths = list({path.resolve(): path for path in paths}.values())
        self._path, self._since, self._tag, self._device = paths[0], since, tag, device
        with ExitStack() as stack:
            self._logs = [stack.enter_context(open_to_read(path)) for path in paths]
            self._database = self._logs[0]
            if len(paths) > 1:
                with explained(self._path):
                    self._database = stack.enter_context(closing(merged(self._logs)))
            self.close = stack.pop_all().close

    def _rows(self, query: str, place: Place = _NOWHERE, **more: object) -> list[Any]:
        values = {"tag": place.tag, "device": place.device, "since": self._since, **more}
        with explained(self._path):
            return self._database.execute(query, values).fetchall()

    def _is_chosen(self, tag: str | None, device: str | None) -> bool:
        below = self._tag and f"{tag or ''}/".startswith(f"{self._tag.removesuffix('/')}/")
        return (bool(below) or self._tag in (None, tag or "")) and self._device in (
            None,
            device or "",
        )

    @cached_property
    def places(self) -> list[Place]:
        """Each chosen pair of tag and device, whenever its entries were taken."""
        query = (
            "SELECT tag, device FROM totals WHERE (tag, device, day) > (:tag, :device, :day) "
            "ORDER BY tag, device, day LIMIT 1"
        )
        found, rows = [], self._rows(query, day=0)
        while rows:
            found.append(Place(*rows[0]))
            rows = self._rows(query, found[-1], day=LAST_DAY + 1)
        return [place for place in found if self._is_chosen(*place)]

    def scans(self, *, located: bool = False) -> Iterator[Scan]:
        """In the order in which they were logged."""
        where = " AND latitude IS NOT NULL" if located else ""
        with explained(self._path):
            for row in self._database.execute(
                f"SELECT * FROM scans NOT INDEXED WHERE taken >= ?{where} ORDER BY id",
                [self._since],
            ):
                if self._is_chosen(row["tag"], row["device"]):
                    yield Scan.from_row(row)

    def scan(self, number: int) -> Scan | None:
        rows = self._rows("SELECT * FROM scans WHERE id = :id", id=number)
        return Scan.from_row(rows[0]) if rows else None

    def newest(
        self, most: int, view: str = "all", day: int | None = None, before: Cursor = TOP
    ) -> list[Scan]:
        """One page of the entries in one of `VIEWS`, by when they were taken."""
        verdicts, condition = VIEWS[view]
        query = (
            f"SELECT day, taken, id FROM scans WHERE {_SCANS_HERE} AND verdict = :verdict AND "
            f"{condition} AND day >= :first AND (day, taken, id) < (:day, :taken, :id) "
            "ORDER BY day DESC, taken DESC, id DESC LIMIT 1"
        )

        def stream(place: Place, verdict: Verdict) -> Iterator[Cursor]:
            at = min(before, Cursor(day + 1)) if day else before
            own = {"verdict": verdict.value, "first": day or 0}
            while rows := self._rows(query, place, **own, **at._asdict()):
                at = Cursor(*rows[0])
                if at.taken < self._since:
                    return
                yield at

        streams = [stream(place, verdict) for place in self.places for verdict in verdicts]
        page = islice(heapq.merge(*streams, reverse=True), most)
        return [scan for at in page if (scan := self.scan(at.id))]

    def days(self, place: Place, most: int) -> list[tuple[int, Counts]]:
        """The place's last `most` days with judged leaves, the latest first."""
        rows = self._rows(
            f"SELECT day, {', '.join(TOTALS)} FROM totals WHERE {_TOTALS_HERE} AND leaves AND "
            "day >= :early AND first >= :since ORDER BY day DESC LIMIT :most",
            place,
            early=self._early,
            most=most,
        )
        found = [(day, Counts(*counts)) for day, *counts in rows]
        found += [(day, counts) for day, counts in self._cut_days[place] if counts.leaves]
        return sorted(found, reverse=True)[:most]

    def span(self) -> tuple[int, int] | None:
        """The first and the last day with an entry."""
        query = (
            f"SELECT day FROM totals WHERE {_TOTALS_HERE} AND day >= :early AND first >= :since "
            "ORDER BY day {} LIMIT 1"
        )
        days = [
            row[0]
            for place in self.places
            for rows in (
                self._rows(query.format("ASC"), place, early=self._early),
                self._rows(query.format("DESC"), place, early=self._early),
                self._cut_days[place],
            )
            for row in rows
        ]
        return (min(days), max(days)) if days else None

    def periods(self, place: Place, last: int, step: int) -> list[tuple[int, int, Counts]]:
        """For periods of `step` days back from `last`: their last day, the sum of their leaves'
        days, and their counts. The period in which `since` falls can come twice.
        """
        rows = self._rows(
            "SELECT :last - (:last - day) / :step * :step, sum(day * leaves), "
            f"{', '.join(f'sum({name})' for name in TOTALS)} FROM totals "
            f"WHERE {_TOTALS_HERE} AND day >= :early AND first >= :since GROUP BY 1",
            place,
            early=self._early,
            last=last,
            step=step,
        )
        return [(end, days, Counts(*counts)) for end, days, *counts in rows] + [
            (last - (last - day) // step * step, day * counts.leaves, counts)
            for day, counts in self._cut_days[place]
        ]

    @property
    def _early(self) -> int:
        """A day before that of `since`, in any time zone."""
        return int(max(self._since, 0) // 86400) + 719_163 - 2  # the ordinal of 1 January 1970

    @cached_property
    def _cut_days(self) -> dict[Place, list[tuple[int, Counts]]]:
        """The days that `since` cuts in two, counted from their entries."""
        sums = ", ".join(f"sum({own.format('scans')})" for own in TOTALS.values())
        query = (
            f"SELECT day, {sums} FROM scans INDEXED BY scans_newest WHERE {_SCANS_HERE} AND "
            f"{_ANY_VERDICT} AND taken >= :since AND day IN (SELECT day FROM totals WHERE "
            f"{_TOTALS_HERE} AND day BETWEEN :early AND :early + 4 AND first < :since AND "
            "last >= :since) GROUP BY day"
        )
        return {
            place: [
                (day, Counts(*counts))
                for day, *counts in self._rows(query, place, early=self._early)
            ]
            for place in self.places
        }

    def positions(
        self, verdict: Verdict, first: int, last: int, share: float
    ) -> list[tuple[float, float]]:
        """Latitudes and longitudes between two days: a `share` of them, drawn by their uids."""
        query = (
            f"SELECT latitude, longitude FROM scans INDEXED BY scans_located WHERE {_SCANS_HERE} "
            "AND verdict = :verdict AND latitude IS NOT NULL AND uid < :below AND taken >= :since "
            f"AND day IN (SELECT day FROM totals WHERE {_TOTALS_HERE} AND day BETWEEN :first AND "
            f":last AND located_{verdict.value})"
        )
        below = f"{int(share * 16**8):08x}" if share < 1 else "g"
        own = {"verdict": verdict.value, "first": first, "last": last, "below": below}
        return [tuple(row) for place in self.places for row in self._rows(query, place, **own)]

    def worst(self, most: int) -> list[Scan]:
        """The diseased entries of the highest severity."""
        days = [
            (worst, day, place)
            for place in self.places
            for worst, day in self._rows(
                f"SELECT worst, day FROM totals WHERE {_TOTALS_HERE} AND diseased AND "
                "day >= :early AND last >= :since",
                place,
                early=self._early,
            )
        ]
        query = (
            f"SELECT coalesce(severity, 0), id FROM scans INDEXED BY scans_worst WHERE "
            f"{_SCANS_HERE} AND day = :day AND verdict = 'diseased' AND taken >= :since "
            "ORDER BY severity DESC LIMIT :most"
        )
        best: list[tuple[float, int]] = []
        for worst, day, place in sorted(days, reverse=True):
            if len(best) == most and best[-1][0] >= worst:
                break
            found = map(tuple, self._rows(query, place, day=day, most=most))
            best = sorted([*best, *found], reverse=True)[:most]
        return [scan for _, number in best if (scan := self.scan(number))]

    def picture(self, scan: Scan) -> bytes | None:
        """The small JPEG, from whichever log has it for this revision."""
        query = "SELECT jpeg FROM scans JOIN pictures ON scan = id WHERE uid = ? AND revision = ?"
        with explained(self._path):
            rows = (log.execute(query, [scan.uid, scan.revision]).fetchone() for log in self._logs)
            return next((row[0] for row in rows if row), None)

    def annotated(self, number: int) -> bytes | None:
        rows = self._rows("SELECT annotated FROM photos WHERE scan = :id", id=number)
        return rows[0][0] if rows else None

    def corrected_to_healthy(self, profile: str) -> list[int]:
        """The entries whose clean photo could join `profile`: none that another profile judged."""
        query = (
            "SELECT id FROM scans INDEXED BY scans_corrected JOIN photos ON scan = id "
            f"WHERE {_SCANS_HERE} AND {CORRECTED_TO_HEALTHY} AND "
            "coalesce(profile, :profile) = :profile"
        )
        return [
            row[0] for place in self.places for row in self._rows(query, place, profile=profile)
        ]

    def messages_set_aside(self) -> int:
        query = "SELECT coalesce(max(id), 0) FROM set_aside"
        with explained(self._path):
            return sum(log.execute(query).fetchone()[0] for log in self._logs)
