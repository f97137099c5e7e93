"""What every report says, in the same words in the terminal, the HTML file and the page."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from leafcheck.choices import Verdict
from leafcheck.display.report import words
from leafcheck.display.wording import name_of
from leafcheck.records.statistics.advice import MOST_LEAVES, Advice, Check
from leafcheck.records.statistics.epidemiology import Trend
from leafcheck.records.statistics.sampling import Status
from leafcheck.records.statistics.standings import Standing
from leafcheck.records.statistics.summary import Group, Summary
from leafcheck.records.statistics.treatments import Treatment
from leafcheck.text import count, printable

KEY = (
    "Now is the share of the latest visit's leaves that was called diseased. Likely is where the "
    "true share lies, with 95% chance, once false alarms and misses are allowed for. Severity is "
    "the mean over diseased leaves. AUDPC is the area under the disease progress curve, in "
    "percent-days."
)
_MOST_NAMED = 6  # benches in a sentence; the table has them all
_ROUND = 7  # days
_CHANGES = {Trend.RISING: "It rose.", Trend.FALLING: "It fell.", Trend.UNCLEAR: "No clear change."}


class Finding(NamedTuple):
    text: str
    tone: Status  # how urgent it is


def conclusion(summary: Summary) -> Iterator[Finding]:
    """Which benches are over, rising or unsure, and which the report says nothing of."""
    if filters := ", ".join(words.filters(summary.history)):
        filters = f"Only {filters}."
    if not summary.span:
        yield Finding(f"No scans to report. {filters}".strip(), Status.UNSURE)
    elif not summary.everything.counts.leaves:
        text = f"No leaf was judged, so nothing is known of any bench. {filters}"
        yield Finding(text.strip(), Status.UNSURE)
    else:
        yield from _of_benches(summary)
        if filters:
            yield Finding(filters, Status.UNSURE)
    if summary.left_out:
        others = [
            f"{words.label(place)} ({_last_seen(own)})" for place, own in summary.left_out.items()
        ]
        bad = any(own.status == Status.OVER for own in summary.left_out.values())
        yield Finding(f"Left out: {_listed(others)}", Status.OVER if bad else Status.UNSURE)


def _of_benches(summary: Summary) -> Iterator[Finding]:
    level, last = f"the {summary.action:g}% action level", summary.everything.last_judged or 0
    when = "" if _is_recent(last) else f", as of {words.day(last)}"
    current = [group for group in summary.benches if group.is_current]
    over, unsure, under = (
        [group for group in current if group.status == status]
        for status in (Status.OVER, Status.UNSURE, Status.UNDER)
    )

    if over:
        named = [f"{words.label(g.place)} ({figures(g.standings[0])})" for g in over]
        yield Finding(f"Over {level}: {_listed(named)}", Status.OVER)
    elif len(under) == len(summary.benches) and not summary.left_out:
        yield Finding(f"No bench is over {level}{when}.", Status.UNDER)
    elif under and not unsure:
        names = _listed([words.label(group.place) for group in under])
        yield Finding(f"Under {level}{when}: {names}", Status.UNDER)
    if unsure:
        asked = [f"{words.label(g.place)} ({_unsettled(g)})" for g in unsure]
        yield Finding(f"Unsure whether over {level}: {_listed(asked)}", Status.UNSURE)
    if rising := [group for group in current if group.trend == Trend.RISING]:
        names = _listed([f"{words.label(g.place)} ({words.share_of(g.now)})" for g in rising])
        yield Finding(f"Rising: {names}", Status.OVER)
    elif any(len(group.benches[0].visits) > 1 for group in current):
        yield Finding("None is clearly rising.", Status.UNDER)
    if unseen := [words.label(group.place) for group in summary.benches if not group.standings]:
        yield Finding(f"No leaf was judged at {_listed(unseen)}", Status.UNSURE)
    if lapsed := [
        f"{words.label(group.place)} ({_last_seen(own)})"
        for group in summary.benches
        for own in group.standings
        if own.lapsed
    ]:
        yield Finding(f"Not seen lately: {_listed(lapsed)}", Status.UNSURE)


def _is_recent(day: int) -> bool:
    return 0 <= date.today().toordinal() - day < _ROUND


def _last_seen(standing: Standing) -> str:
    return f"{(standing.lapsed or standing.status).value} on {words.day(standing.basis.last_day)}"


def _unsettled(group: Group) -> str:
    earlier = group.standings[0].earlier
    was = f"over on {words.day(earlier.last_day)}; " if earlier else ""
    return was + (step(group.benches[0].advice, listed=False) or "")


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more." if more > 0 else ".")


def figures(standing: Standing) -> str:
    """The leaves behind a status, and how many of the diseased ones a person has confirmed."""
    basis = standing.basis
    counts, said = basis.counts, words.share_of(basis.counts)
    if standing.carried or not _is_recent(basis.last_day):
        said += f" on {words.day(basis.last_day)}"
    if counts.diseased_leaves:
        confirmed = f"{counts.confirmed_leaves:,} of {counts.diseased_leaves:,}"
        said += f", {confirmed if counts.confirmed_leaves else 'none'} confirmed by eye"
    if standing.carried:
        said += f"; only {count(standing.counts.leaves, 'leaf', 'leaves')} since"
    return said


def step(advice: Advice, *, listed: bool = True) -> str | None:
    """What would settle a bench. The leaves to check may be `listed` after it."""
    if advice.more_leaves is None:
        return None
    leaves = "more leaves"
    if advice.more_leaves <= MOST_LEAVES:
        leaves = count(advice.more_leaves, "more leaf", "more leaves")
    if not (checks := len(advice.checks)):
        return f"photograph {leaves}"
    which = f"these {checks}" if checks > 1 else "this one"
    return f"check {which if listed else checks} by eye, or photograph {leaves}"


def leaf_to_check(check: Check) -> str:
    record = check.scan.record
    leaf = f", leaf {check.leaf}" if len(record["leaves"]) > 1 else ""
    return f"{printable(record['source'])} (entry {check.scan.id}{leaf})"


def comparison(treatment: Treatment) -> str:
    before, after = (
        f"{words.share_of(visit.counts)} on {words.day(visit.day)}" if visit else "no leaves"
        for visit in (treatment.before, treatment.after)
    )
    change = _CHANGES[treatment.change] if treatment.change else ""
    return f"Before: {before}. After: {after}. {change}".strip()


def scope(summary: Summary) -> str:
    if not summary.span:
        return ""
    counts, (first, last) = summary.everything.counts, summary.span
    year = f" {date.fromordinal(last).year}"
    return (
        f"{counts.diseased_leaves:,} of {count(counts.leaves, 'leaf', 'leaves')} diseased, "
        f"{counts.confirmed_leaves:,} of them confirmed by eye, in {count(counts.frames, 'photo')} "
        f"taken {words.days(first, last).removesuffix(year)}{year}."
    )


def caveats(summary: Summary) -> Iterator[str]:
    """Whatever the figures leave out or lean on."""
    counts, last = summary.everything.counts, summary.span[1] if summary.span else 0
    if any(g.status == Status.OVER and not g.now.confirmed_leaves for g in summary.benches):
        yield "Before you spray, check a few flagged leaves by eye: some crops raise false alarms."
    if passed_by := [
        words.label(group.place)
        for group in summary.benches
        if group.is_current and (group.last_judged or 0) < last - _ROUND
    ]:
        yield f"Not seen in the report's last week: {_listed(passed_by)}"
    if last > date.today().toordinal() + 1:
        yield f"Some photos are dated {words.day(last)}, which is ahead of this machine's clock."
    if borderline := counts.borderline - counts.disputed:
        yield f"{count(borderline, 'borderline verdict')}: {words.CHECK_BY_EYE}."
    if counts.disputed:
        entries = count(counts.disputed, "entry", "entries")
        yield f"People disagree on {entries}, where diseased counts: {words.CHECK_BY_EYE}."
    if counts.unjudged:
        kinds = (Verdict.RETAKE, Verdict.NO_LEAF, Verdict.ERROR)
        parts = [f"{n:,} {name_of(kind)}" for kind in kinds if (n := getattr(counts, kind.value))]
        yield f"{count(counts.unjudged, 'photo')} without a verdict: {', '.join(parts)}."
    if counts.skipped_leaves:
        skipped = count(counts.skipped_leaves, "leaf", "leaves")
        yield f"{skipped} skipped or in need of a retake, and not counted."
    if counts.corrected:
        entries = count(counts.corrected, "entry", "entries")
        yield f"{entries} checked or corrected by eye, and counted so."
    if counts.misdated:
        yield (
            f"{count(counts.misdated, 'photo')} dated by the time of scanning, since the camera's "
            "clock was not believable."
        )
    if summary.set_aside:
        yield f"{count(summary.set_aside, 'malformed message')} from the broker set aside."
    if summary.outdated_devices:
        yield f"Corrections and notes wait for an upgrade on: {_listed(summary.outdated_devices)}"
