"""Read the entries of a selection. Only `scans` goes through all of them; the rest seeks."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from leafcheck.choices import Verdict
from leafcheck.records.log.database import explained
from leafcheck.records.log.scans import JUDGED, Scan
from leafcheck.records.log.schema import CORRECTED_TO_HEALTHY
from leafcheck.records.log.selection import (
    IN_PERIOD,
    LAST_DAY,
    SCANS_HERE,
    TOTALS_HERE,
    Place,
    Selection,
)

# What a list of entries can be narrowed to: verdicts, and a condition that has its own index.
VIEWS: dict[str, tuple[Sequence[Verdict], str]] = {
    "all": (tuple(Verdict), "1"),
    **{verdict.value: ((verdict,), "1") for verdict in Verdict},
    "unjudged": (tuple(verdict for verdict in Verdict if verdict not in JUDGED), "1"),
    "borderline": (tuple(Verdict), "borderline"),
    "corrected": (tuple(Verdict), "correction IS NOT NULL"),
}
_UNCHECKED = {
    "flagged": ("scans_newest", "verdict = 'diseased' AND diseased_leaves > confirmed_leaves"),
    "borderline": ("scans_borderline", "borderline AND verdict = 'healthy'"),
    "cleared": ("scans_newest", "verdict = 'healthy' AND leaves > checked_leaves"),
}
_DRAWN_FROM = 50  # the latest entries of a kind


class Cursor(NamedTuple):
    """An entry's place in a list of the newest first."""

    day: int = LAST_DAY + 1
    taken: float = 0
    id: int = 0


TOP = Cursor()


class History(Selection):
    def scans(self, *, located: bool = False) -> Iterator[Scan]:
        """In the order in which they were logged."""
        where = " AND latitude IS NOT NULL" if located else ""
        with explained(self.path):
            for row in self.database.execute(
                f"SELECT * FROM scans NOT INDEXED WHERE {IN_PERIOD}{where} ORDER BY id",
                self.period._asdict(),
            ):
                if self.has(Place(row["tag"] or "", row["device"] or "")):
                    yield Scan.from_row(row)

    def scan(self, number: int) -> Scan | None:
        rows = self.rows("SELECT * FROM scans WHERE id = :id", id=number)
        return Scan.from_row(rows[0]) if rows else None

    def newest(
        self, most: int, view: str = "all", day: int | None = None, before: Cursor = TOP
    ) -> list[Scan]:
        """One page of the entries in one of `VIEWS`, by when they were taken."""
        verdicts, condition = VIEWS[view]
        query = (
            f"SELECT day, taken, id FROM scans WHERE {SCANS_HERE} AND verdict = :verdict AND "
            f"{condition} AND day >= :first AND (day, taken, id) < (:day, :taken, :id) "
            "AND taken < :until ORDER BY day DESC, taken DESC, id DESC LIMIT 1"
        )

        def stream(place: Place, verdict: Verdict) -> Iterator[Cursor]:
            at = min(before, Cursor(day + 1)) if day else before
            own = {"verdict": verdict.value, "first": day or 0}
            while rows := self.rows(query, place, None, **own, **at._asdict()):
                at = Cursor(*rows[0])
                if at.taken < self.period.since:
                    return
                yield at

        streams = [stream(place, verdict) for place in self.places for verdict in verdicts]
        page = islice(heapq.merge(*streams, reverse=True), most)
        return [scan for at in page if (scan := self.scan(at.id))]

    def positions(
        self, verdict: Verdict, first: int, last: int, share: float
    ) -> list[tuple[float, float]]:
        """Latitudes and longitudes between two days: a `share` of them, drawn by their uids."""
        query = (
            f"SELECT latitude, longitude FROM scans INDEXED BY scans_located WHERE {SCANS_HERE} "
            f"AND verdict = :verdict AND latitude IS NOT NULL AND uid < :below AND {IN_PERIOD} "
            f"AND day IN (SELECT day FROM totals WHERE {TOTALS_HERE} AND day BETWEEN :first AND "
            f":last AND located_{verdict.value})"
        )
        below = f"{int(share * 16**8):08x}" if share < 1 else "g"
        own = {"verdict": verdict.value, "first": first, "last": last, "below": below}
        return [tuple(row) for place in self.places for row in self.rows(query, place, None, **own)]

    def worst(self, most: int) -> list[Scan]:
        """The diseased entries of the highest severity."""
        days = [
            (worst, day, place)
            for place in self.places
            for worst, day in self.rows(
                f"SELECT worst, day FROM totals WHERE {TOTALS_HERE} AND diseased AND "
                "day BETWEEN :early AND :late AND last >= :since AND first < :until",
                place,
            )
        ]
        query = (
            f"SELECT coalesce(severity, 0), id FROM scans INDEXED BY scans_worst WHERE "
            f"{SCANS_HERE} AND day = :day AND verdict = 'diseased' AND {IN_PERIOD} "
            "ORDER BY severity DESC LIMIT :most"
        )
        best: list[tuple[float, int]] = []
        for worst, day, place in sorted(days, reverse=True):
            if len(best) == most and best[-1][0] >= worst:
                break
            found = map(tuple, self.rows(query, place, day=day, most=most))
            best = sorted([*best, *found], reverse=True)[:most]
        return [scan for _, number in best if (scan := self.scan(number))]

    def unchecked(
        self, places: Sequence[Place], days: tuple[int, int], kind: str, most: int
    ) -> list[Scan]:
        """Up to `most` entries of those days with a leaf of a kind in `_UNCHECKED`.

        They are drawn by their uids, which is at random but the same each time.
        """
        index, condition = _UNCHECKED[kind]
        query = (
            f"SELECT uid, id FROM scans INDEXED BY {index} WHERE {SCANS_HERE} AND {condition} AND "
            f"day BETWEEN :first AND :last AND {IN_PERIOD} "
            "ORDER BY day DESC, taken DESC LIMIT :most"
        )
        own = {"first": days[0], "last": days[1], "most": _DRAWN_FROM}
        drawn = sorted(
            tuple(row) for place in places for row in self.rows(query, place, None, **own)
        )
        return [scan for _, number in drawn[:most] if (scan := self.scan(number))]

    def picture(self, scan: Scan) -> bytes | None:
        """The small JPEG, from whichever log has it for this verdict."""
        query = "SELECT jpeg FROM scans JOIN pictures ON scan = id WHERE uid = ? AND time = ?"
        with explained(self.path):
            rows = (log.execute(query, [scan.uid, scan.time]).fetchone() for log in self.logs)
            return next((row[0] for row in rows if row), None)

    def photos(self, number: int) -> tuple[bytes | None, bytes | None]:
        """The annotated one and the clean one, while the log has them."""
        rows = self.rows("SELECT annotated, clean FROM photos WHERE scan = :id", id=number)
        return tuple(rows[0]) if rows else (None, None)

    def has_non_ascii_text(self) -> bool:
        query = r"SELECT 1 FROM scans WHERE instr(record, '\u') LIMIT 1"
        return not "".join(map("".join, self.places)).isascii() or bool(self.rows(query))

    def corrected_to_healthy(self, profile: str) -> list[int]:
        """The entries whose clean photo could join `profile`: none that another profile judged."""
        query = (
            "SELECT id FROM scans INDEXED BY scans_corrected JOIN photos ON scan = id "
            f"WHERE {SCANS_HERE} AND {CORRECTED_TO_HEALTHY} AND "
            "coalesce(profile, :profile) = :profile"
        )
        return [row[0] for place in self.places for row in self.rows(query, place, profile=profile)]
