"""A report's charts: a bench's incidence over time, and where the leaves were."""

import math
from collections import defaultdict
from typing import NamedTuple

from leafcheck.choices import Verdict
from leafcheck.display import svg
from leafcheck.display.report import words
from leafcheck.records.log.counts import Counts, total
from leafcheck.records.log.scans import JUDGED
from leafcheck.records.statistics.epidemiology import incidence_interval
from leafcheck.records.statistics.summary import Bin, Group, Summary

_WIDTH = 340  # so that text is drawn at its own size on a phone
_METRES_PER_DEGREE = 111_320
_MAP_CELLS = 80  # across; one dot of each kind stands for all that share a cell
_MOST_MAPS = 8
_MOST_DOTS = 400  # of each verdict on one map; beyond it they are an even sample


class Map(NamedTuple):
    period: str
    drawing: str


def progress_curve(group: Group, summary: Summary) -> str:
    """Benches that were seen lately share their dates, which an old one does not stretch."""
    noted = [treatment.note for treatment in group.treatments]
    days = [round(visit.day) for visit in group.curve] + [note.day for note in noted]
    days += summary.current_days if group.is_current or not days else []
    first, last = min(days), max(days)
    margin = max((last - first) * 0.03, 0.5)
    chart = svg.Chart(
        "", (first - margin, last + margin), (0, 1), width=_WIDTH, height=160, left=44
    )
    ticks = range(last, first - 1, -max(math.ceil((last - first) / 3.5), 1))
    chart.axes("", [(tick, words.short_day(tick)) for tick in ticks], "", svg.PERCENT[::2])
    level = summary.action / 100
    chart.line([(first - margin, level), (last + margin, level)], "#222", width=1, dashed=True)
    for note in noted:
        chart.event(note.day, f"{words.day(note.day)}: {note.text}")
    for visit in group.curve:
        low, high = incidence_interval(visit)
        chart.line([(visit.day, low), (visit.day, high)], "#f3c4a0", width=5)
    chart.line([(visit.day, visit.diseased / visit.leaves) for visit in group.curve], svg.DISEASED)
    for visit in group.curve:
        tip = f"{words.day(round(visit.day))}: {visit.diseased:,} of {visit.leaves:,}"
        chart.dot(visit.day, visit.diseased / visit.leaves, svg.DISEASED, tip=tip)
    return chart.render(f"Incidence over time at {words.label(group.place)}")


def maps(summary: Summary) -> list[Map]:
    """One for each period with positions, the earliest first, all to the same scale."""
    periods = _map_periods(summary)
    dots = [
        {
            verdict: summary.history.positions(
                verdict, period.first, period.last, _MOST_DOTS / located
            )
            for verdict in JUDGED
            if (located := _located(period.counts, verdict))
        }
        for period in periods
    ]
    everywhere = [position for drawn in dots for own in drawn.values() for position in own]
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


def _map_periods(summary: Summary) -> list[Bin]:
    """The report's periods that have positions, joined into longer ones if they are too many."""
    periods = [
        period
        for period in summary.everything.bins
        if period.counts.located_healthy or period.counts.located_diseased
    ]
    if len(periods) <= _MOST_MAPS:
        return periods
    last, joined = periods[-1].last, defaultdict(list)
    length = 7 * math.ceil((last - periods[0].first + 1) / _MOST_MAPS / 7)
    for period in periods:
        joined[(last - period.last) // length].append(period)
    return [
        Bin(
            own[0].first,
            own[-1].last,
            own[0].middle,
            total((period.counts for period in own), Counts),
        )
        for own in joined.values()
    ]
