"""Read a selection's daily totals, which takes about as long in a log of any size."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from typing import NamedTuple

from leafcheck.choices import Verdict
from leafcheck.records.log.counts import Counts, Evidence, Sample, by_day, total
from leafcheck.records.log.schema import TOTALS
from leafcheck.records.log.selection import (
    IN_PERIOD,
    SCANS_HERE,
    TOTALS_HERE,
    Period,
    Place,
    Selection,
)

_WHOLE = f"{TOTALS_HERE} AND day BETWEEN :early AND :late AND first >= :since AND last < :until"
_SAMPLED = ("diseased_leaves", "leaves", "effective_leaves")
_ANY_VERDICT = f"verdict IN ({', '.join(repr(verdict.value) for verdict in Verdict)})"
_CUT = (
    f"SELECT day FROM totals WHERE {TOTALS_HERE} AND day BETWEEN {{0}} AND {{0}} + 4 AND "
    "last >= :since AND first < :until AND (first < :since OR last >= :until)"
)
_CUT_DAYS = (
    f"SELECT day, {', '.join(f'sum({own})'.format('scans') for own in TOTALS.values())} "
    f"FROM scans INDEXED BY scans_newest WHERE {SCANS_HERE} AND {_ANY_VERDICT} AND {IN_PERIOD} "
    f"AND day IN ({_CUT.format(':early')} UNION {_CUT.format(':late - 4')}) GROUP BY day"
)


class Day(NamedTuple):
    day: int
    counts: Counts
    evidence: Evidence

    @classmethod
    def from_row(cls, row: Sequence[int]) -> "Day":
        split = 1 + len(Counts._fields)
        return cls(row[0], Counts._make(row[1:split]), Evidence._make(row[split:]))

    @property
    def sample(self) -> Sample:
        return self.counts.on(self.day)


def joined(days: Sequence[Day]) -> Day:
    """As one, with the date of the first."""
    counts = total((day.counts for day in days), Counts)
    return Day(days[0].day, counts, total((day.evidence for day in days), Evidence))


class Totals:
    def __init__(self, selection: Selection) -> None:
        self._period, self._rows = selection.period, selection.rows
        self._cut: dict[tuple[Place, Period], list[Day]] = {}

    def days(self, places: Iterable[Place], most: int, period: Period | None = None) -> list[Day]:
        """The last `most` days with judged leaves at any of these places, the latest first."""
        query = (
            f"SELECT day, {', '.join(TOTALS)} FROM totals WHERE {_WHOLE} AND leaves "
            "ORDER BY day DESC LIMIT :most"
        )
        found = defaultdict(list)
        for place in places:
            whole = map(Day.from_row, self._rows(query, place, period, most=most))
            for day in (*whole, *self._cut_days(place, period)):
                if day.counts.leaves:
                    found[day.day].append(day)
        return [joined(found[day]) for day in sorted(found, reverse=True)[:most]]

    def visits(self, places: Sequence[Place]) -> list[Sample]:
        """Every day with judged leaves, in order."""
        query = (
            f"SELECT day, {', '.join(_SAMPLED)} FROM totals WHERE {_WHOLE} AND leaves ORDER BY day"
        )
        whole = [list(starmap(Sample, self._rows(query, place))) for place in places]
        cut = [own.sample for place in places for own in self._cut_days(place) if own.counts.leaves]
        return by_day(chain(cut, *whole)) if cut or len(whole) > 1 else whole[0]

    def span(self, places: Iterable[Place], period: Period | None = None) -> tuple[int, int] | None:
        """The first and the last day with an entry."""
        query = f"SELECT day FROM totals WHERE {_WHOLE} ORDER BY day {{}} LIMIT 1"
        days = [
            row[0]
            for place in places
            for rows in (
                self._rows(query.format("ASC"), place, period),
                self._rows(query.format("DESC"), place, period),
                self._cut_days(place, period),
            )
            for row in rows
        ]
        return (min(days), max(days)) if days else None

    def bins(self, place: Place, last: int, step: int) -> list[tuple[int, int, Counts]]:
        """For bins of `step` days back from `last`: their last day, the sum of their leaves'
        days, and their counts. A bin in which the period starts or ends can come twice.
        """
        rows = self._rows(
            "SELECT :last - (:last - day) / :step * :step, sum(day * leaves), "
            f"{', '.join(f'sum({name})' for name in Counts._fields)} FROM totals "
            f"WHERE {_WHOLE} GROUP BY 1",
            place,
            last=last,
            step=step,
        )
        return [(row[0], row[1], Counts._make(row[2:])) for row in rows] + [
            (last - (last - day) // step * step, day * counts.leaves, counts)
            for day, counts, _ in self._cut_days(place)
        ]

    def checked_days(self) -> list[tuple[Place, int, Evidence]]:
        """Every day in the log on which a scout checked leaves that the page asked for."""
        query = (
            f"SELECT tag, device, day, {', '.join(Evidence._fields)} FROM totals "
            "INDEXED BY totals_checked WHERE asked"
        )
        return [(Place(*row[:2]), row[2], Evidence._make(row[3:])) for row in self._rows(query)]

    def _cut_days(self, place: Place, period: Period | None = None) -> list[Day]:
        """The days that an end of the period cuts in two, counted from their entries."""
        period = period or self._period
        if (place, period) not in self._cut:
            rows = [] if period == Period() else self._rows(_CUT_DAYS, place, period)
            self._cut[place, period] = list(map(Day.from_row, rows))
        return self._cut[place, period]
