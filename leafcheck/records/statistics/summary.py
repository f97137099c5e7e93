"""The figures behind every report: for each bench, house and device, and for all together."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from leafcheck.records.log.counts import Counts, Sample, by_day, total
from leafcheck.records.log.history import History
from leafcheck.records.log.selection import Place
from leafcheck.records.statistics.advice import Advice, advise
from leafcheck.records.statistics.epidemiology import (
    Score,
    Trend,
    area_under_curve,
    trend,
    trend_score,
)
from leafcheck.records.statistics.sampling import Estimate, Status
from leafcheck.records.statistics.standings import Scouting, Standing, by_bench
from leafcheck.records.statistics.treatments import Treatment, pooled, treatments

_MOST_BINS = 36  # points that a chart on a phone can tell apart
_STEPS = (1, 2, 3, 4, 7)  # days in a bin; beyond these, whole weeks
# A trend is that of the last four weeks, or of the last eight visits where those go back further.
_TREND_DAYS, _TREND_VISITS = 28, 8
_MOST_URGENT_FIRST = (Status.OVER, Status.UNSURE, Status.UNDER)


class Bin(NamedTuple):
    first: int  # days, as ordinals
    last: int
    middle: float  # the mean day of its leaves
    counts: Counts


@dataclass(frozen=True)
class Bench:
    places: tuple[Place, ...]
    standing: Standing | None  # None where no leaf was judged
    advice: Advice
    visits: list[Sample]
    treatments: list[Treatment]

    @property
    def status(self) -> Status:
        return self.standing.status if self.standing else Status.UNSURE

    @cached_property
    def trend_score(self) -> Score:
        latest = self.visits[: -_TREND_DAYS - 2 : -1]
        return trend_score(
            [
                visit
                for at, visit in enumerate(latest)
                if at < _TREND_VISITS or visit.day >= latest[0].day - _TREND_DAYS
            ]
        )

    @cached_property
    def weighted_audpc(self) -> tuple[float, int]:
        return area_under_curve(self.visits) or 0, sum(visit.leaves for visit in self.visits)

    @property
    def is_current(self) -> bool:
        return bool(self.standing and not self.standing.lapsed)


@dataclass(frozen=True)
class Group:
    """A bench, a house, a device, or all of them."""

    place: Place
    counts: Counts
    bins: list[Bin]
    members: list[Bench]
    treatments: list[Treatment]

    @cached_property
    def benches(self) -> list[Bench]:
        """Its members, without those whose status has lapsed, unless no other is known."""
        lately = [own for own in self.members if not (own.standing and own.standing.lapsed)]
        return lately if self.is_current else self.members

    @cached_property
    def trend(self) -> Trend:
        return trend(bench.trend_score for bench in self.benches)

    @property
    def audpc(self) -> float | None:
        """Its benches', weighted by their leaves: a pooled curve depends on which was seen when."""
        areas = [bench.weighted_audpc for bench in self.members if len(bench.visits) > 1]
        leaves = sum(own for _, own in areas)
        return sum(area * own for area, own in areas) / leaves if areas else None

    @cached_property
    def curve(self) -> list[Sample]:
        """Its visits, or its bins where those are too many."""
        if all(len(bench.visits) <= _MOST_BINS for bench in self.members):
            visits = by_day(visit for bench in self.members for visit in bench.visits)
            if len(visits) <= _MOST_BINS:
                return visits
        return [own.counts.on(own.middle) for own in self.bins if own.counts.leaves]

    @property
    def status(self) -> Status:
        """That of its worst bench."""
        statuses = [bench.status for bench in self.benches]
        return min(statuses, key=_MOST_URGENT_FIRST.index, default=Status.UNSURE)

    @property
    def standings(self) -> list[Standing]:
        return [bench.standing for bench in self.benches if bench.standing]

    @cached_property
    def now(self) -> Counts:
        return total((standing.basis.counts for standing in self.standings), Counts)

    @cached_property
    def estimate(self) -> Estimate | None:
        """Its benches', weighted by their leaves."""
        leaves = self.now.leaves
        parts = [
            [figure * standing.basis.counts.leaves / leaves for figure in standing.estimate]
            for standing in self.standings
        ]
        return Estimate(*map(sum, zip(*parts, strict=True))) if parts else None

    @cached_property
    def is_current(self) -> bool:
        return any(bench.is_current for bench in self.members)

    @property
    def last_judged(self) -> int | None:
        return max((standing.last_day for standing in self.standings), default=None)


@dataclass(frozen=True)
class Summary:
    """Each list has the most urgent first."""

    scouting: Scouting
    span: tuple[int, int] | None
    step: int  # days in a bin
    benches: list[Group]
    houses: list[Group]
    devices: list[Group]
    everything: Group
    left_out: dict[Place, Standing]  # the log's other benches, as they were last seen
    set_aside: int  # malformed MQTT messages
    outdated_devices: list[str]

    @cached_property
    def current_days(self) -> list[int]:
        """The first and last points of the benches that were seen lately, which charts share."""
        curves = [group.curve for group in self.benches if group.is_current]
        days = [round(curve[end].day) for curve in curves for end in (0, -1)]
        return [min(days), max(days)] if days else list(self.span or ())

    @property
    def history(self) -> History:
        return self.scouting.history

    @property
    def action(self) -> float:
        return self.scouting.action


def summarise(history: History, action: float) -> Summary:
    """`action` is the incidence, in percent, above which a bench needs attention."""
    scouting, notes = Scouting(history, action), history.notes()
    totals = scouting.totals
    span = totals.span(history.places)
    first, last = span or (0, 0)
    least = math.ceil((last - first + 1) / _MOST_BINS)
    step = next((step for step in _STEPS if step >= least), 7 * math.ceil(least / 7))
    bins = {place: found for place in history.places if (found := totals.bins(place, last, step))}

    @cache
    def bench(places: tuple[Place, ...]) -> Bench:
        standing = scouting.of(places)
        return Bench(
            places,
            standing,
            advise(scouting, places, standing),
            totals.visits(places),
            list(treatments(scouting, places, notes)),
        )

    def group(name: Place, places: Sequence[Place], *, all_notes: bool = False) -> Group:
        own = _joined((part for place in places for part in bins[place]), first, step)
        benches = list(map(bench, by_bench(places).values()))
        treated = defaultdict(list)
        for treatment in (treatment for own in benches for treatment in own.treatments):
            treated[treatment.note].append(treatment)
        return Group(
            name,
            total((part.counts for part in own), Counts),
            own,
            benches,
            [pooled(note, treated[note]) for note in notes if note in treated or all_notes],
        )

    def groups(names: Callable[[Place], Iterable[Place]]) -> list[Group]:
        members = defaultdict(list)
        for place in bins:
            for name in names(place):
                members[name].append(place)
        return sorted((group(*item) for item in members.items()), key=_urgency)

    houses = {house for place in bins for house in _paths(place.tag)[:-1]}
    named_devices, reported = any(place.device for place in bins), by_bench(bins)
    others = {
        name: standing
        for name, places in by_bench(history.all_places).items()
        if name not in reported and (standing := scouting.of(places, scouting.so_far))
    }
    return Summary(
        scouting,
        span,
        step,
        groups(lambda place: [place.bench]),
        groups(lambda place: map(Place, houses.intersection(_paths(place.tag)))),
        groups(lambda place: [Place("", place.device)] if named_devices else []),
        group(Place(), list(bins), all_notes=True),
        dict(sorted(others.items(), key=lambda item: _MOST_URGENT_FIRST.index(item[1].status))),
        history.messages_set_aside(),
        history.outdated_devices(),
    )


def _paths(tag: str) -> list[str]:
    """north/house2/bench4 is in north, in north/house2, and is itself."""
    return [tag[:at] for at, letter in enumerate(tag) if letter == "/" and at] + [tag]


def _joined(parts: Iterable[tuple[int, int, Counts]], first: int, step: int) -> list[Bin]:
    by_end, day_sums = defaultdict(list), defaultdict[int, int](int)
    for end, day_sum, counts in parts:
        by_end[end].append(counts)
        day_sums[end] += day_sum
    sums = {end: total(by_end[end], Counts) for end in sorted(by_end)}
    return [
        Bin(max(end - step + 1, first), end, day_sums[end] / max(counts.leaves, 1) or end, counts)
        for end, counts in sums.items()
    ]


def _urgency(group: Group) -> tuple[object, ...]:
    return (
        not group.is_current,
        _MOST_URGENT_FIRST.index(group.status),
        group.trend != Trend.RISING,
        -(group.now.incidence or 0),
        group.place,
    )
