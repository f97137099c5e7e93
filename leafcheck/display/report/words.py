"""What every report says: the terminal, the HTML file and the phone's page."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from leafcheck.choices import Verdict
from leafcheck.display.wording import name_of
from leafcheck.records.log.counts import Counts
from leafcheck.records.log.scans import Record
from leafcheck.records.statistics.epidemiology import Trend, wilson_interval
from leafcheck.records.statistics.summary import Group, Summary
from leafcheck.text import count, printable

CHECK_BY_EYE = "check by eye"
KEY = (
    "Incidence is the diseased share of the judged leaves, with its 95% interval. Now is the "
    "latest days that give 20 leaves, within a week. Severity is the mean over diseased leaves. "
    "AUDPC is the area under the disease progress curve, in percent-days."
)
_MOST_NAMED = 6  # benches in a sentence; the table has them all


class Section(NamedTuple):
    title: str
    kind: str
    groups: list[Group]


class Finding(NamedTuple):
    text: str
    urgent: bool


def sections(summary: Summary) -> list[Section]:
    found = [
        Section("Benches", "tag", summary.benches),
        Section("Houses", "house", summary.houses),
        Section("Devices", "device", summary.devices),
    ]
    return [section for section in found if section.groups]


def label(group: Group, kind: str = "tag") -> str:
    return printable(group.name) or f"(no {kind})"


def conclusion(summary: Summary) -> list[Finding]:
    """Which benches are over the action level, which are rising, and of which nothing is known."""
    if not summary.span:
        return [Finding("No scans to report.", False)]
    if not summary.everything.counts.leaves:
        return [Finding("No leaf was judged, so nothing is known of any bench.", True)]
    level, benches = f"the {summary.action:g}% action level", summary.benches

    def named(chosen: list[Group]) -> str:
        return _listed([f"{label(one)} ({_standing(one, summary)})" for one in chosen])

    over = [one for one in benches if one.over_action]
    rising = [one for one in benches if one.trend == Trend.RISING]
    unseen = [one for one in benches if not one.counts.leaves]
    findings = [
        Finding(
            f"Over {level}: {named(over)}" if over else f"No bench is over {level}.", bool(over)
        ),
        Finding(f"Rising: {named(rising)}" if rising else _none_rising(summary), bool(rising)),
    ]
    if unseen:
        findings.append(
            Finding(f"No leaf was judged at {_listed([label(one) for one in unseen])}", True)
        )
    return findings


def _none_rising(summary: Summary) -> str:
    if summary.step == 1 and all(len(one.curve) < 2 for one in summary.benches):
        return "A trend needs leaves from more than one day."
    return "None is clearly rising."


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more." if more > 0 else ".")


def _is_stale(group: Group, summary: Summary) -> bool:
    """Whether a weekly round has passed it by."""
    return bool(summary.span and group.last_judged and group.last_judged < summary.span[1] - 7)


def _standing(group: Group, summary: Summary) -> str:
    now = group.now
    when = f" on {day(group.last_judged or 0)}" if _is_stale(group, summary) else ""
    return f"{percent(now.incidence)} of {count(now.leaves, 'leaf', 'leaves')}{when}"


def scope(summary: Summary) -> str:
    if not summary.span:
        return ""
    counts = summary.everything.counts
    return (
        f"{counts.diseased_leaves:,} of {count(counts.leaves, 'leaf', 'leaves')} diseased, in "
        f"{count(counts.frames, 'photo')} taken {days(*summary.span)} "
        f"{date.fromordinal(summary.span[1]).year}."
    )


def notes(summary: Summary) -> Iterator[str]:
    """Whatever the figures leave out or lean on."""
    counts = summary.everything.counts
    if stale := [label(one) for one in summary.benches if _is_stale(one, summary)]:
        yield f"Not seen in the report's last week: {_listed(stale)}"
    if counts.borderline:
        yield f"{count(counts.borderline, 'borderline verdict')}: {CHECK_BY_EYE}."
    if counts.unjudged:
        kinds = (Verdict.RETAKE, Verdict.NO_LEAF, Verdict.ERROR)
        parts = [f"{n:,} {name_of(kind)}" for kind in kinds if (n := getattr(counts, kind.value))]
        yield f"{count(counts.unjudged, 'photo')} without a verdict: {', '.join(parts)}."
    if counts.skipped_leaves:
        skipped = count(counts.skipped_leaves, "leaf", "leaves")
        yield f"{skipped} skipped or in need of a retake, and not counted."
    if counts.corrected:
        yield f"{count(counts.corrected, 'entry', 'entries')} corrected by eye, and counted so."
    if counts.misdated:
        yield (
            f"{count(counts.misdated, 'photo')} dated by the time of scanning, since the camera's "
            "clock was not believable."
        )
    if summary.set_aside:
        yield f"{count(summary.set_aside, 'malformed message')} from the broker set aside."


def remarks(record: Record) -> list[str]:
    """What goes with an entry's verdict wherever it is shown."""
    said = [CHECK_BY_EYE] if record["borderline"] else []
    if record["skipped"]:
        said.append(f"{count(record['skipped'], 'leaf', 'leaves')} skipped")
    return [*said, "corrected"] if record["correction"] else said


def percent(share: float | None) -> str:
    """Never rounded to none or to all."""
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def interval(counts: Counts) -> str:
    if not counts.leaves:
        return ""
    low, high = wilson_interval(counts.diseased_leaves, counts.leaves)
    return f"{100 * low:.0f}-{100 * high:.0f}"


def severity(counts: Counts) -> str:
    return "-" if counts.severity is None else f"{counts.severity:.1f}%"


def audpc(group: Group) -> str:
    return "-" if (area := group.audpc) is None else f"{area:,.0f}"


def day(ordinal: int) -> str:
    when = date.fromordinal(ordinal)
    return f"{when.day} {when:%b}"


def days(first: int, last: int) -> str:
    years = date.fromordinal(first).year, date.fromordinal(last).year
    start = f"{day(first)} {years[0]}" if years[0] != years[1] and last - first > 7 else day(first)
    return day(last) if first == last else f"{start} to {day(last)}"
