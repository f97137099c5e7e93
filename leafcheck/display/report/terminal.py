"""The scan log's summary in the terminal."""

import math
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from leafcheck.choices import Verdict
from leafcheck.display.palette import VERDICT_COLOURS
from leafcheck.display.report import words
from leafcheck.display.tables import table
from leafcheck.records.log.counts import Counts, total
from leafcheck.records.statistics.epidemiology import Trend
from leafcheck.records.statistics.summary import Group, Summary

_ALERT = f"bold {VERDICT_COLOURS[Verdict.DISEASED]}"
_TRENDS = {Trend.RISING: _ALERT, Trend.FALLING: VERDICT_COLOURS[Verdict.HEALTHY]}
_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "_.:-=+*#"
_BARS_ACROSS = 9
_FIGURES_ACROSS = 54  # columns that the figures take


def parts(summary: Summary, console: Console) -> Iterator[RenderableType]:
    for finding in words.conclusion(summary):
        yield Text(finding.text, _ALERT if finding.urgent else "bold")
    if summary.span:
        yield Text(words.scope(summary))
    for section in words.sections(summary):
        yield Text()
        yield _table(section, summary, console)
    if notes := list(words.notes(summary)):
        yield Text("\n" + "\n".join(notes))
    if summary.span:
        yield Text(f"\n! is over the action level. {words.KEY}", "dim")


def _table(section: words.Section, summary: Summary, console: Console) -> Table:
    """In a narrow terminal the bars go before a name is broken."""
    unicode = console.encoding.startswith("utf")
    bars = _BARS if unicode else _ASCII_BARS
    names = (words.label(one, own.kind) for own in words.sections(summary) for one in own.groups)
    longest, room = max(map(cell_len, names)), console.width - _FIGURES_ACROSS
    over_time = ["over time"] if room >= longest + _BARS_ACROSS + 2 else []
    made = table(
        section.kind, "now", "95%", "trend", *over_time, "leaves", "all", "severity", "AUDPC"
    )
    made.box = made.box if unicode else None  # Rich's ASCII box would draw every column's sides
    made.padding = (0, 0, 0, 1 if unicode else 2)
    made.columns[0].min_width = min(longest, room) if room > 0 else None
    for column in made.columns[1:]:
        column.no_wrap = room > 0
    for group in section.groups:
        alert = _ALERT if group.over_action else ""
        made.add_row(
            Text(words.label(group, section.kind), alert),
            Text(f"{'! ' if alert else ''}{words.percent(group.now.incidence)}", alert),
            Text(words.interval(group.now), "dim"),
            Text(group.trend.value, _TRENDS.get(group.trend, "dim")),
            *([Text(_sparkline(group, summary, bars), justify="left")] if over_time else []),
            f"{group.counts.leaves:,}",
            words.percent(group.counts.incidence),
            words.severity(group.counts),
            words.audpc(group),
        )
    return made


def _sparkline(group: Group, summary: Summary, bars: str) -> str:
    """Incidence from none to all. The lowest bar means none, and a gap that no leaf was judged."""
    first, last = summary.span or (0, 0)
    periods = (last - first) // summary.step + 1
    width = summary.step * math.ceil(periods / _BARS_ACROSS)
    cells: list[list[Counts]] = [[] for _ in range((last - first) // width + 1)]
    for period in group.periods:
        cells[-1 - (last - period.last) // width].append(period.counts)
    shares = (total(cell).incidence for cell in cells)
    return "".join(
        " " if share is None else bars[math.ceil(share * (len(bars) - 1))] for share in shares
    )
