"""The names, numbers and dates of every report: the terminal, the HTML file and the page."""

import math
from collections.abc import Callable
from datetime import date, datetime, time
from functools import cache
from typing import NamedTuple

from leafcheck.records.log.corrections import Record
from leafcheck.records.log.counts import Counts
from leafcheck.records.log.selection import Place, Selection
from leafcheck.records.statistics.sampling import Status
from leafcheck.records.statistics.summary import Group, Summary
from leafcheck.text import count, printable

CHECK_BY_EYE = "check by eye"
MARKS = {Status.OVER: "!", Status.UNSURE: "?", Status.UNDER: "✓"}


class Section(NamedTuple):
    title: str
    kind: str
    groups: list[Group]


def sections(summary: Summary) -> list[Section]:
    found = [
        Section("Benches", "tag", summary.benches),
        Section("Houses", "house", summary.houses),
        Section("Devices", "device", summary.devices),
    ]
    return [section for section in found if section.groups]


def label(place: Place, kind: str = "tag") -> str:
    if kind == "tag" and place.device:
        return f"(no tag, {printable(place.device)})"
    return printable(place.tag or place.device) or f"(no {kind})"


def remarks(record: Record) -> list[str]:
    """What goes with an entry's verdict wherever it is shown."""
    said = [CHECK_BY_EYE] if record["borderline"] else []
    if record["skipped"]:
        said.append(f"{count(record['skipped'], 'leaf', 'leaves')} skipped")
    if record["disputed"]:
        return [*said, "people disagree"]
    return [*said, "corrected"] if record["correction"] else said


def percent(share: float | None) -> str:
    """Never rounded to none or to all."""
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def interval(low: float, high: float) -> str:
    return f"{100 * low:.0f}-{100 * high:.0f}%"


def now(group: Group) -> str:
    return percent(group.now.incidence if group.is_current else None)


def likely(group: Group) -> str:
    return interval(*estimate[1:]) if group.is_current and (estimate := group.estimate) else "-"


def share_of(counts: Counts) -> str:
    return f"{percent(counts.incidence)} of {count(counts.leaves, 'leaf', 'leaves')}"


def severity(counts: Counts) -> str:
    return "-" if counts.severity is None else f"{counts.severity:.1f}%"


def audpc(group: Group) -> str:
    return "-" if group.audpc is None else f"{group.audpc:,.0f}"


@cache
def short_day(ordinal: int) -> str:
    when = date.fromordinal(ordinal)
    return f"{when.day} {when:%b}"


def day(ordinal: int) -> str:
    """With its year, unless it is within the last three months."""
    recent = 0 <= date.today().toordinal() - ordinal <= 91
    return short_day(ordinal) if recent else _in_full(date.fromordinal(ordinal))


def days(first: int, last: int) -> str:
    start, end = date.fromordinal(first), date.fromordinal(last)
    if start.year != end.year:
        return f"{day(first)} to {day(last)}"
    if start.month != end.month:
        return f"{short_day(first)} to {day(last)}"
    return day(last) if first == last else f"{start.day} to {day(last)}"


def _in_full(when: date) -> str:
    return f"{short_day(when.toordinal())} {when.year}"


def filters(chosen: Selection, dated: Callable[[date], str] = _in_full) -> list[str]:
    """All that narrows a report."""

    def moment(seconds: float, *, is_end: bool) -> str:
        when = datetime.fromtimestamp(min(max(seconds, 86400), 2**37))
        if when.time() != time():
            return f"{dated(when.date())} {when:%H:%M}"
        return dated(date.fromordinal(when.toordinal() - is_end))

    since, until = chosen.period
    named = [
        chosen.tag is not None and (printable(chosen.tag) or "no tag"),
        chosen.device is not None and (f"device {chosen.device}" if chosen.device else "no device"),
        since > 0 and f"since {moment(since, is_end=False)}",
        until < math.inf and f"until {moment(until, is_end=True)}",
    ]
    return [part for part in named if part]
