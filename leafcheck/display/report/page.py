"""The summary as HTML that runs no script: a file of its own, or part of the phone's page."""

import base64
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from string import Template

from leafcheck.display.report import charts, words
from leafcheck.display.svg import safe
from leafcheck.records.log.history import History
from leafcheck.records.log.scans import Scan
from leafcheck.records.statistics.epidemiology import Trend
from leafcheck.records.statistics.summary import Group, Summary

STYLE = Path(__file__).with_name("report.css")
_WORST = 24
_MOST_OPEN = 6  # charts that show without a tap
_ARROWS = {Trend.RISING: "↗ ", Trend.FALLING: "↘ ", Trend.UNCLEAR: "trend "}


def page(history: History, summary: Summary) -> str:
    """One file that needs no network."""
    cards = "".join(_leaf(scan, history.picture(scan)) for scan in history.worst(_WORST))
    worst = (
        "<h2>Worst leaves</h2><p class=key>In each heatmap, blue is healthy and bright is lesion."
        f"</p><div class=leaves>{cards}</div>"
    )
    return Template(STYLE.with_suffix(".html").read_text("utf-8")).substitute(
        style=STYLE.read_text("utf-8"), summary=body(history, summary), worst=cards and worst
    )


def body(history: History, summary: Summary) -> str:
    return "".join(_parts(history, summary))


def _parts(history: History, summary: Summary) -> Iterator[str]:
    yield "<div class=conclusion>"
    for finding in words.conclusion(summary):
        yield f"<p class={'urgent' if finding.urgent else 'calm'}>{safe(finding.text)}</p>"
    yield f"</div><p>{safe(words.scope(summary))}</p>"
    for section in words.sections(summary):
        yield f"<h2>{section.title}</h2><div class=groups>"
        for at, group in enumerate(section.groups):
            yield _group(group, section.kind, summary, shown=at < _MOST_OPEN)
        yield "</div>"
    if notes := "".join(f"<li>{safe(note)}</li>" for note in words.notes(summary)):
        yield f"<h2>Notes</h2><ul class=notes>{notes}</ul>"
    if maps := charts.maps(history, summary):
        yield "<h2>Map</h2><div class=maps>"
        for at, one in reversed(list(enumerate(maps))):
            checked = " checked" if one is maps[-1] else ""
            yield (
                f"<input type=radio name=map id=map{at}{checked}>"
                f"<label for=map{at}>{safe(one.period)}</label><div>{one.drawing}</div>"
            )
        yield "</div>"
    if summary.span:
        each = "a day" if summary.step == 1 else f"{summary.step} days"
        yield (
            f"<p class=key>{words.KEY} In a chart, each dot is {each}, its bar is the interval, "
            "and the dashed line is the action level.</p>"
        )


def _group(group: Group, kind: str, summary: Summary, *, shown: bool) -> str:
    counts, now = group.counts, group.now
    facts = {
        "Leaves": f"{counts.leaves:,}",
        "Diseased": words.percent(counts.incidence),
        "Severity": words.severity(counts),
        "AUDPC": words.audpc(group),
    }
    standing = (
        f"{now.diseased_leaves:,} of {now.leaves:,} by {words.day(group.last_judged)}, "
        f"likely {words.interval(now)}%"
        if group.last_judged
        else "no leaf judged"
    )
    return (
        f"<details class='group{' over' * group.over_action}'{' open' * shown}><summary>"
        f"<b class=name>{safe(words.label(group, kind))}</b>"
        f"<b class=now>{safe(words.percent(now.incidence))}</b><span class=flags>"
        f"{'<span class=flag>over action level</span>' * group.over_action}"
        f"<span class={group.trend.value}>{_ARROWS[group.trend]}{group.trend.value}</span></span>"
        f"<small>Now: {standing}</small></summary>"
        f"{charts.progress_curve(group, summary)}<dl>"
        + "".join(
            f"<div><dt>{name}</dt><dd>{safe(fact)}</dd></div>" for name, fact in facts.items()
        )
        + "</dl></details>"
    )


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
