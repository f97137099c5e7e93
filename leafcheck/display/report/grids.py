"""The benches of each house side by side, each with its status: a map that needs no GPS."""

import math
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from leafcheck.display.report import words
from leafcheck.records.log.selection import Period, Place
from leafcheck.records.statistics.sampling import Status
from leafcheck.records.statistics.standings import Standing, by_bench, house_of
from leafcheck.records.statistics.summary import Summary
from leafcheck.text import natural_order

_MOST_PERIODS = 8


class Cell(NamedTuple):
    name: str  # within its house
    status: Status | None  # None where it was not visited
    figure: str


Grid = dict[str, list[Cell]]  # by house


def now(summary: Summary) -> Grid:
    standings = {group.place: group.benches[0].standing for group in summary.benches}
    return _grid(summary, standings.get)


def by_period(summary: Summary) -> dict[str, Grid]:
    """For each week with a visit, by its own leaves alone. Many weeks are joined into fewer."""
    first, last = summary.span or (0, 0)
    days = {int(visit.day) for group in summary.benches for visit in group.benches[0].visits}
    ends = sorted({last - (last - day) // 7 * 7 for day in days}, reverse=True)
    joined = math.ceil(len(ends) / _MOST_PERIODS)
    benches, (since, until) = by_bench(summary.history.places), summary.history.period
    grids = {}
    for at in range(0, len(ends), joined) if len(ends) > 1 else ():
        start, end = max(ends[at : at + joined][-1] - 6, first), ends[at]
        bounds = [datetime.fromordinal(day).timestamp() for day in (start, end + 1)]
        period = Period(max(bounds[0], since), min(bounds[1], until))
        seen = {bench: summary.scouting.of(own, period, start) for bench, own in benches.items()}
        grids[words.days(start, end)] = _grid(summary, seen.get)
    return grids


def _grid(summary: Summary, standing_of: Callable[[Place], Standing | None]) -> Grid:
    """Every bench keeps its place, whether or not it was visited."""
    grid = defaultdict(list)
    for bench in sorted(by_bench(summary.history.places), key=_order):
        standing, name = standing_of(bench), words.label(bench).rpartition("/")[2]
        if standing and not standing.lapsed:
            cell = Cell(name, standing.status, words.percent(standing.basis.counts.incidence))
        else:
            cell = Cell(name, standing.status if standing else None, "not seen")
        grid[house_of(bench.tag)].append(cell)
    return grid


def _order(bench: Place) -> tuple[object, ...]:
    house = house_of(bench.tag)
    return not house, natural_order(house), natural_order(bench.tag), bench.device
