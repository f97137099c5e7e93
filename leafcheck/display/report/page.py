"""The summary as HTML that runs no script: a file of its own, or part of the phone's page."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from string import Template

from leafcheck.display.report import charts, grids, sentences, words
from leafcheck.display.svg import safe
from leafcheck.records.log.scans import Scan
from leafcheck.records.statistics.advice import Advice
from leafcheck.records.statistics.epidemiology import Trend
from leafcheck.records.statistics.sampling import Status
from leafcheck.records.statistics.summary import Group, Summary
from leafcheck.records.statistics.treatments import Treatment

STYLE = Path(__file__).with_name("report.css")
_WORST = 24
_MOST_OPEN = 6  # charts that show without a tap
_ARROWS = {Trend.RISING: "↗ ", Trend.FALLING: "↘ ", Trend.UNCLEAR: "trend "}


def page(summary: Summary) -> str:
    """One file that needs no network."""
    history = summary.history
    cards = "".join(_leaf(scan, history.picture(scan)) for scan in history.worst(_WORST))
    worst = (
        "<h2>Worst leaves</h2><p class=key>In each heatmap, blue is healthy and bright is lesion."
        f"</p><div class=leaves>{cards}</div>"
    )
    filters = ", ".join(words.filters(history))
    return Template(STYLE.with_suffix(".html").read_text("utf-8")).substitute(
        title=safe(f"leafcheck report{filters and ': '}{filters}"),
        style=STYLE.read_text("utf-8"),
        summary=body(summary),
        worst=cards and worst,
    )


def body(summary: Summary) -> str:
    return "".join(_parts(summary))


def _parts(summary: Summary) -> Iterator[str]:
    yield "<div class=conclusion>"
    for finding in sentences.conclusion(summary):
        yield f"<p class={finding.tone.value}>{safe(finding.text)}</p>"
    yield f"</div><p>{safe(sentences.scope(summary))}</p>"
    if summary.span:
        drawn = {"Now": grids.now(summary), **grids.by_period(summary)}
        yield "<h2>At a glance</h2>"
        yield _choice("grids", {period: _grid(grid) for period, grid in drawn.items()})
    for section in words.sections(summary):
        yield f"<h2>{section.title}</h2><div class=groups>"
        for at, group in enumerate(section.groups):
            yield _group(group, section.kind, summary, shown=at < _MOST_OPEN)
        yield "</div>"
    if treated := summary.everything.treatments:
        yield f"<h2>Treatments</h2>{_treatments(treated)}"
    if caveats := "".join(f"<li>{safe(text)}</li>" for text in sentences.caveats(summary)):
        yield f"<h2>Bear in mind</h2><ul class=caveats>{caveats}</ul>"
    if maps := charts.maps(summary):
        yield f"<h2>Map</h2>{_choice('maps', dict(reversed(maps)))}"
    if summary.span:
        yield (
            f"<p class=key>{sentences.KEY} In a chart, each dot is a visit, or several where they "
            "are many. Its bar is the 95% interval, the "
            "dashed line is the action level, and a green line is a treatment.</p>"
        )


def _choice(name: str, panels: Mapping[str, str]) -> str:
    """One of the panels at a time, by radio buttons, which need no script."""
    choices = "".join(
        f"<input type=radio name={name} id={name}{at}{' checked' * (not at)}>"
        f"<label for={name}{at}{' hidden' * (len(panels) == 1)}>{safe(label)}</label>"
        f"<div>{panel}</div>"
        for at, (label, panel) in enumerate(panels.items())
    )
    return f"<div class='choice {name}'>{choices}</div>"


def _grid(grid: grids.Grid) -> str:
    parts = []
    for house, cells in grid.items():
        if house or len(grid) > 1:
            parts.append(f"<h3>{safe(house or 'In no house')}</h3>")
        listed = "".join(
            f"<li class={status.value if status else 'unvisited'}><span>{safe(name)}</span>"
            f"<b>{_status(status) if status else '-'}</b><small>{safe(figure)}</small></li>"
            for name, status, figure in cells
        )
        parts.append(f"<ul class=benches>{listed}</ul>")
    return "".join(parts)


def _status(status: Status) -> str:
    return f"{words.MARKS[status]} {status.value}"


def _group(group: Group, kind: str, summary: Summary, *, shown: bool) -> str:
    counts, name = group.counts, words.label(group.place, kind)
    facts = {
        "Leaves": f"{counts.leaves:,}",
        "Diseased": words.percent(counts.incidence),
        "Severity": words.severity(counts),
        "AUDPC": words.audpc(group),
    }
    if not group.standings:
        standing = "No leaf judged."
    elif kind == "tag":
        figures = sentences.figures(group.standings[0])
        standing = f"{figures}." + f" Likely {words.likely(group)}." * group.is_current
    else:
        statuses = Counter(bench.status.value for bench in group.benches)
        standing = f"Benches: {', '.join(f'{statuses[own]} {own}' for own in sorted(statuses))}."
    return (
        f"<details class='group {group.status.value}' data-name='{kind} {safe(name)}'"
        f"{' open' * shown}><summary><b class=name>{safe(name)}</b>"
        f"<b class=now>{safe(words.now(group))}</b><span class=flags>"
        f"<span class=flag>{_status(group.status)}</span>"
        f"<span class={group.trend.value}>{_ARROWS[group.trend]}{group.trend.value}</span></span>"
        f"<small>{safe(standing)}</small></summary>"
        f"{_advice(group.benches[0].advice) if kind == 'tag' else ''}"
        f"{charts.progress_curve(group, summary)}{_treatments(group.treatments)}<dl>"
        + "".join(
            f"<div><dt>{name}</dt><dd>{safe(fact)}</dd></div>" for name, fact in facts.items()
        )
        + "</dl></details>"
    )


def _advice(advice: Advice) -> str:
    if not (step := sentences.step(advice)):
        return ""
    leaves = "".join(
        f"<li data-entry={check.scan.id} data-leaf={check.leaf}>"
        f"{safe(sentences.leaf_to_check(check))}</li>"
        for check in advice.checks
    )
    return f"<div class=advice><b>To settle it, {step}.</b>{leaves and f'<ul>{leaves}</ul>'}</div>"


def _treatments(treated: Sequence[Treatment]) -> str:
    listed = "".join(
        f"<li data-note={own.note.uid}><b>{words.day(own.note.day)}, {safe(own.note.tag)}: "
        f"{safe(own.note.text)}</b><br>{safe(sentences.comparison(own))}</li>"
        for own in treated
    )
    return listed and f"<ul class=treatments>{listed}</ul>"


def _leaf(scan: Scan, jpeg: bytes | None) -> str:
    record, data = scan.to_dict(), base64.b64encode(jpeg or b"").decode()
    picture = f'<img alt="the leaf and its heatmap" src="data:image/jpeg;base64,{data}">'
    said = words.remarks(record)
    if record["severity"] is not None:
        said.insert(0, f"{record['severity']:.1f}% of the leaf")
    where = [f"{datetime.fromtimestamp(scan.taken):%Y-%m-%d %H:%M}", scan.tag, scan.device]
    return (
        f"<figure>{data and picture}<figcaption><b>{', '.join(said)}</b><br>"
        f"{safe(record['source'])}<br><small>{safe(' · '.join(filter(None, where)))}</small>"
        "</figcaption></figure>"
    )
