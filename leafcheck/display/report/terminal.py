"""The scan log's summary in the terminal."""

import math
from collections.abc import Iterator

from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from leafcheck.choices import Verdict
from leafcheck.display.palette import VERDICT_COLOURS
from leafcheck.display.report import grids, sentences, words
from leafcheck.display.tables import table
from leafcheck.records.statistics.epidemiology import Trend
from leafcheck.records.statistics.sampling import Status
from leafcheck.records.statistics.summary import Group, Summary
from leafcheck.text import printable

_ALERT = f"bold {VERDICT_COLOURS[Verdict.DISEASED]}"
_TRENDS = {Trend.RISING: _ALERT, Trend.FALLING: VERDICT_COLOURS[Verdict.HEALTHY]}
_BARS, _ASCII_BARS = "▁▂▃▄▅▆▇█", "_.:-=+*#"
_BARS_ACROSS = 9
_FIGURES_ACROSS = 60  # columns that the figures take
_TONES = {
    Status.OVER: _ALERT,
    Status.UNSURE: VERDICT_COLOURS[Verdict.RETAKE],
    Status.UNDER: VERDICT_COLOURS[Verdict.HEALTHY],
}


def parts(summary: Summary, console: Console) -> Iterator[RenderableType]:
    for finding in sentences.conclusion(summary):
        yield Text(finding.text, _ALERT if finding.tone == Status.OVER else "bold")
    if summary.span:
        yield Text(sentences.scope(summary))
    for section in words.sections(summary):
        yield Text()
        yield _table(section, summary, console)
    for house, cells in grids.now(summary).items():
        if house and len(cells) > 1:
            yield Text(f"\nBenches of {printable(house)}", "dim")
            yield Columns(map(_cell, cells), padding=(0, 2), equal=True)
    paragraphs = {
        "To settle": list(_steps(summary)),
        "Treatments": [
            f"{words.day(own.note.day)}, {own.note.tag}: {own.note.text}\n"
            f"  {sentences.comparison(own)}"
            for own in summary.everything.treatments
        ],
        "Bear in mind": list(sentences.caveats(summary)),
    }
    for title, lines in paragraphs.items():
        if lines:
            yield Text(f"\n{title}", "dim")
            yield Text("\n".join(lines))
    if summary.span:
        yield Text(f"\n{sentences.KEY}", "dim")


def _cell(cell: grids.Cell) -> Text:
    mark = {Status.OVER: "!", Status.UNSURE: "?", Status.UNDER: "ok", None: "-"}[cell.status]
    return Text(f"[{mark:^2}] {cell.name}", _TONES[cell.status] if cell.status else "dim")


def _steps(summary: Summary) -> Iterator[str]:
    for group in summary.benches:
        advice = group.benches[0].advice
        if step := sentences.step(advice):
            yield f"{words.label(group.place)}: {step}"
            yield from (f"  {sentences.leaf_to_check(check)}" for check in advice.checks)


def _table(section: words.Section, summary: Summary, console: Console) -> Table:
    """In a narrow terminal the bars go before a name is broken."""
    unicode = console.encoding.startswith("utf")
    bars = _BARS if unicode else _ASCII_BARS
    names = (words.label(g.place, own.kind) for own in words.sections(summary) for g in own.groups)
    longest, room = max(map(cell_len, names)), console.width - _FIGURES_ACROSS
    over_time = ["over time"] if room >= longest + _BARS_ACROSS + 2 else []
    made = table(
        section.kind,
        "status",
        "now",
        "likely",
        "trend",
        *over_time,
        "leaves",
        "all",
        "severity",
        "AUDPC",
    )
    made.box = made.box if unicode else None  # Rich's ASCII box would draw every column's sides
    made.padding = (0, 0, 0, 1 if unicode else 2)
    made.columns[0].min_width = min(longest, room) if room > 0 else None
    for column in made.columns[1:]:
        column.no_wrap = room > 0
    for group in section.groups:
        alert = _ALERT if group.status == Status.OVER else ""
        made.add_row(
            Text(words.label(group.place, section.kind), alert),
            Text(group.status.value, _TONES[group.status]),
            Text(words.now(group), alert),
            Text(words.likely(group), "dim"),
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
    first, last = summary.current_days
    width = math.ceil((last - first + 1) / _BARS_ACROSS)
    cells = [[0, 0] for _ in range((last - first) // width + 1)]
    for visit in group.curve:
        if first <= (day := round(visit.day)) <= last:
            cell = cells[-1 - (last - day) // width]
            cell[:] = cell[0] + visit.diseased, cell[1] + visit.leaves
    shares = (diseased / leaves if leaves else None for diseased, leaves in cells)
    return "".join(
        " " if share is None else bars[math.ceil(share * (len(bars) - 1))] for share in shares
    )
