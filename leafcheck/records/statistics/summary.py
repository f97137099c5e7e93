"""The figures behind every report: for each bench, house and device, and for all together."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from leafcheck.records.log.counts import Counts, total
from leafcheck.records.log.history import History, Place
from leafcheck.records.statistics.epidemiology import (
    Sample,
    Trend,
    area_under_curve,
    trend,
    wilson_interval,
)

_MOST_PERIODS = 36  # points that a chart on a phone can tell apart
_STEPS = (1, 2, 3, 4, 7)  # days in a period; beyond these, whole weeks
# "Now" is the latest days that give this many leaves, within a week. With fewer, one leaf
# would move the incidence by over 5 points.
_NOW_LEAVES, _NOW_DAYS = 20, 7
# A trend is that of the last four weeks, or of the last eight visits where those go back further.
_TREND_DAYS, _TREND_VISITS = 28, 8

Days = Sequence[tuple[int, Counts]]  # the latest first


class Period(NamedTuple):
    first: int  # days, as ordinals
    last: int
    middle: float  # the mean day of its leaves
    counts: Counts


@dataclass(frozen=True)
class Group:
    name: str  # empty for no tag, or no device
    counts: Counts
    periods: list[Period]
    now: Counts
    last_judged: int | None  # a day
    trend: Trend
    over_action: bool

    @property
    def curve(self) -> list[Sample]:
        return [
            Sample(one.middle, one.counts.diseased_leaves, one.counts.leaves)
            for one in self.periods
            if one.counts.leaves
        ]

    @property
    def audpc(self) -> float | None:
        return area_under_curve(self.curve)

    def to_dict(self) -> dict[str, Any]:
        counts = self.counts
        return {
            **_incidence(counts),
            "trend": self.trend.value,
            "over_action": self.over_action,
            "now": _incidence(self.now),
            "last_judged": self.last_judged and _iso(self.last_judged),
            "audpc": None if (area := self.audpc) is None else round(area, 1),
            "frames": counts.frames,
            "unjudged": counts.unjudged,
            "skipped": counts.skipped_leaves,
            "borderline": counts.borderline,
            "corrected": counts.corrected,
            "misdated": counts.misdated,
            "periods": [
                {"first": _iso(one.first), "last": _iso(one.last), **_incidence(one.counts)}
                for one in self.periods
            ],
        }


@dataclass(frozen=True)
class Summary:
    """Each list has the most urgent first."""

    action: float  # percent
    span: tuple[int, int] | None
    step: int  # days in a period
    benches: list[Group]
    houses: list[Group]
    devices: list[Group]
    everything: Group
    set_aside: int  # malformed MQTT messages

    def to_dict(self) -> dict[str, Any]:
        def listed(key: str, groups: list[Group]) -> list[dict[str, Any]]:
            return [{key: group.name or None, **group.to_dict()} for group in groups]

        return {
            "tags": listed("tag", self.benches),
            "houses": listed("tag", self.houses),
            "devices": listed("device", self.devices),
            "total": self.everything.to_dict(),
            "action": self.action,
            "period_days": self.step,
            "messages_set_aside": self.set_aside,
        }


def summarise(history: History, action: float) -> Summary:
    """`action` is the incidence, in percent, above which a bench needs attention."""
    span = history.span()
    first, last = span or (0, 0)
    least = math.ceil((last - first + 1) / _MOST_PERIODS)
    step = next((step for step in _STEPS if step >= least), 7 * math.ceil(least / 7))
    periods = {
        place: found for place in history.places if (found := history.periods(place, last, step))
    }
    days = {place: history.days(place, _TREND_DAYS + 1) for place in periods}

    def group(name: str, places: Sequence[Place]) -> Group:
        own = _joined((one for place in places for one in periods[place]), first, step)
        benches = _days_by_bench({place: days[place] for place in places})
        latest = max((bench[0][0] for bench in benches), default=0)
        current = [bench for bench in benches if bench[0][0] >= latest - _TREND_DAYS]
        now = total(map(_now, current))
        return Group(
            name,
            total(period.counts for period in own),
            own,
            now,
            latest or None,
            trend(map(_lately, current)),
            100 * now.diseased_leaves > action * now.leaves,
        )

    def groups(names: Callable[[Place], Iterable[str]]) -> list[Group]:
        members = defaultdict(list)
        for place in periods:
            for name in names(place):
                members[name].append(place)
        return sorted((group(*item) for item in members.items()), key=_urgency)

    houses = {house for place in periods for house in _paths(place.tag)[:-1]}
    named_devices = any(place.device for place in periods)
    return Summary(
        action,
        span,
        step,
        groups(lambda place: [place.tag]),
        groups(lambda place: houses.intersection(_paths(place.tag))),
        groups(lambda place: [place.device] if named_devices else []),
        group("", list(periods)),
        history.messages_set_aside(),
    )


def _paths(tag: str) -> list[str]:
    """north/house2/bench4 is in north, in north/house2, and is itself."""
    return [tag[:at] for at, letter in enumerate(tag) if letter == "/" and at] + [tag]


def _joined(parts: Iterable[tuple[int, int, Counts]], first: int, step: int) -> list[Period]:
    by_end, day_sums = defaultdict(list), defaultdict[int, int](int)
    for end, day_sum, counts in parts:
        by_end[end].append(counts)
        day_sums[end] += day_sum
    totals = {end: total(by_end[end]) for end in sorted(by_end)}
    return [
        Period(
            max(end - step + 1, first), end, day_sums[end] / max(counts.leaves, 1) or end, counts
        )
        for end, counts in totals.items()
    ]


def _days_by_bench(days: Mapping[Place, Days]) -> list[Days]:
    """Devices at one bench are added up. Without a tag, each device is a bench of its own."""
    benches: dict[Place, dict[int, list[Counts]]] = defaultdict(lambda: defaultdict(list))
    for place, own in days.items():
        for day, counts in own:
            benches[Place(place.tag, "") if place.tag else place][day].append(counts)
    return [
        [(day, total(bench[day])) for day in sorted(bench, reverse=True)]
        for bench in benches.values()
    ]


def _now(days: Days) -> Counts:
    now = Counts()
    for day, counts in days:
        if now.leaves >= _NOW_LEAVES or day <= days[0][0] - _NOW_DAYS:
            break
        now = total([now, counts])
    return now


def _lately(days: Days) -> list[Sample]:
    return [
        Sample(day, counts.diseased_leaves, counts.leaves)
        for visit, (day, counts) in enumerate(days)
        if visit < _TREND_VISITS or day >= days[0][0] - _TREND_DAYS
    ]


def _urgency(group: Group) -> tuple[bool, bool, float, str]:
    rising = group.trend == Trend.RISING
    return not group.over_action, not rising, -(group.now.incidence or 0), group.name


def _incidence(counts: Counts) -> dict[str, Any]:
    leaves, diseased = counts.leaves, counts.diseased_leaves
    return {
        "leaves": leaves,
        "diseased": diseased,
        "incidence": round(diseased / leaves, 6) if leaves else None,
        "interval": [round(end, 4) for end in wilson_interval(diseased, leaves)]
        if leaves
        else None,
        "severity": None if counts.severity is None else round(counts.severity, 2),
    }


def _iso(day: int) -> str:
    return date.fromordinal(day).isoformat()
