"""A bench before a note, and after it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leafcheck.records.log.counts import Counts, total
from leafcheck.records.log.notes import Note
from leafcheck.records.log.selection import Period, Place
from leafcheck.records.statistics.epidemiology import Trend, change
from leafcheck.records.statistics.standings import DAYS_READ, Scouting

_DAY = 86400
_REACH = 28 * _DAY  # a visit further from a note says little of it


class Visit(NamedTuple):
    day: int
    counts: Counts


class Treatment(NamedTuple):
    note: Note
    before: Visit | None = None
    after: Visit | None = None  # the latest until the bench's next note

    @property
    def change(self) -> Trend | None:
        sides = [visit.counts.on(visit.day) for visit in (self.before, self.after) if visit]
        return change(*sides) if len(sides) == 2 else None


def treatments(
    scouting: Scouting, places: Sequence[Place], notes: Sequence[Note]
) -> Iterator[Treatment]:
    """Each of the `notes` that covers the bench at `places`. Those of one day share an `after`."""
    own = [note for note in notes if note.covers(places[0].tag)]

    def visit(period: Period) -> Visit | None:
        days = scouting.totals.days(places, DAYS_READ, period)
        return Visit(days[0].day, scouting.visit(places[0].bench, days).counts) if days else None

    for note in own:
        later = (other.time for other in own if other.day > note.day)
        end = min(note.time + _REACH, scouting.so_far.until, *later)
        before, after = Period(note.time - _REACH, note.time), Period(note.time, end)
        yield Treatment(note, visit(before), visit(after))


def pooled(note: Note, benches: Sequence[Treatment]) -> Treatment:
    """Over the benches that were seen on both sides, where any was."""
    benches = [own for own in benches if own.before and own.after] or [
        own._replace(after=None) if any(other.before for other in benches) else own
        for own in benches
    ]

    def side(visits: list[Visit | None]) -> Visit | None:
        seen = [visit for visit in visits if visit]
        days, counts = [visit.day for visit in seen], (visit.counts for visit in seen)
        return Visit(max(days), total(counts, Counts)) if seen else None

    return Treatment(note, side([o.before for o in benches]), side([o.after for o in benches]))
