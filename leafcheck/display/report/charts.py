"""A report's charts: a bench's incidence over time, and where the leaves were."""

import math
from collections import defaultdict
from typing import NamedTuple

from leafcheck.choices import Verdict
from leafcheck.display import svg
from leafcheck.display.report import words
from leafcheck.records.log.counts import Counts, total
from leafcheck.records.log.history import History
from leafcheck.records.log.scans import JUDGED
from leafcheck.records.statistics.epidemiology import wilson_interval
from leafcheck.records.statistics.summary import Group, Period, Summary

_WIDTH = 340  # so that text is drawn at its own size on a phone
_METRES_PER_DEGREE = 111_320
_MAP_CELLS = 80  # across; one dot of each kind stands for all that share a cell
_MOST_MAPS = 8
_MOST_DOTS = 400  # of each verdict on one map; beyond it they are an even sample


class Map(NamedTuple):
    period: str
    drawing: str


def progress_curve(group: Group, summary: Summary) -> str:
    first, last = summary.span or (0, 0)
    margin = max((last - first) * 0.03, 0.5)
    chart = svg.Chart(
        "", (first - margin, last + margin), (0, 1), width=_WIDTH, height=160, left=44
    )
    ticks = range(last, first - 1, -max(math.ceil((last - first) / 3.5), 1))
    chart.axes("", [(tick, words.day(tick)) for tick in ticks], "", svg.PERCENT[::2])
    level = summary.action / 100
    chart.line([(first - margin, level), (last + margin, level)], "#222", width=1, dashed=True)
    periods = [one for one in group.periods if one.counts.leaves]
    for one in periods:
        low, high = wilson_interval(one.counts.diseased_leaves, one.counts.leaves)
        chart.line([(one.middle, low), (one.middle, high)], "#f3c4a0", width=5)
    chart.line([(one.middle, one.counts.incidence or 0) for one in periods], svg.DISEASED)
    for one in periods:
        tip = (
            f"{words.days(one.first, one.last)}: {one.counts.diseased_leaves:,} of "
            f"{one.counts.leaves:,} ({words.interval(one.counts)}%)"
        )
        chart.dot(one.middle, one.counts.incidence or 0, svg.DISEASED, tip=tip)
    return chart.render(f"Incidence over time at {words.label(group)}")


def maps(history: History, summary: Summary) -> list[Map]:
    """One for each period with positions, the earliest first, all to the same scale."""
    periods = _map_periods(summary)
    dots = [
        {
            verdict: history.positions(verdict, one.first, one.last, _MOST_DOTS / located)
            for verdict in JUDGED
            if (located := _located(one.counts, verdict))
        }
        for one in periods
    ]
    everywhere = [position for one in dots for own in one.values() for position in own]
    if not everywhere:
        return []
    latitudes, longitudes = zip(*everywhere, strict=True)
    north, east = (min(latitudes) + max(latitudes)) / 2, (min(longitudes) + max(longitudes)) / 2
    across = _METRES_PER_DEGREE * math.cos(math.radians(north))
    shape = svg.Chart("Map", (0, 1), (0, 1), width=_WIDTH).shape
    reach = 1.1 * max(
        (max(latitudes) - north) * _METRES_PER_DEGREE, (max(longitudes) - east) * across / shape, 5
    )
    tick, cell = float(f"{0.66 * reach * shape:.0e}"), 2 * reach / _MAP_CELLS
    ticks = [(tick * at, f"{tick * at:g}") for at in (-1, 0, 1)]
    drawn = []
    for period, own in zip(periods, dots, strict=True):
        title = f"Around {north:.5f}, {east:.5f}"
        chart = svg.Chart(title, (-reach * shape, reach * shape), (-reach, reach), width=_WIDTH)
        chart.axes("metres east", ticks, "metres north", ticks)
        for verdict, positions in own.items():  # the diseased on top
            diseased, located = verdict == Verdict.DISEASED, _located(period.counts, verdict)
            colour = svg.DISEASED if diseased else svg.HEALTHY
            cells = {
                (round((x - east) * across / cell), round((y - north) * _METRES_PER_DEGREE / cell))
                for y, x in positions
            }
            for x, y in sorted(cells):
                chart.dot(x * cell, y * cell, colour, square=diseased)
            sample = f" ({len(positions):,} drawn)" if len(positions) < located else ""
            chart.key(f"{located:,} {verdict.value}{sample}", colour, square=diseased)
        drawn.append(Map(words.days(period.first, period.last), chart.render()))
    return drawn


def _located(counts: Counts, verdict: Verdict) -> int:
    return counts.located_diseased if verdict == Verdict.DISEASED else counts.located_healthy


def _map_periods(summary: Summary) -> list[Period]:
    """The report's periods that have positions, joined into longer ones if they are too many."""
    periods = [
        one
        for one in summary.everything.periods
        if one.counts.located_healthy or one.counts.located_diseased
    ]
    if len(periods) <= _MOST_MAPS:
        return periods
    last, joined = periods[-1].last, defaultdict(list)
    length = 7 * math.ceil((last - periods[0].first + 1) / _MOST_MAPS / 7)
    for one in periods:
        joined[(last - one.last) // length].append(one)
    return [
        Period(own[0].first, own[-1].last, own[0].middle, total(one.counts for one in own))
        for own in joined.values()
    ]
