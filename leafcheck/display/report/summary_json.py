"""The summary for other programs."""

from datetime import date
from functools import cache
from typing import Any

from leafcheck.display.report import sentences, words
from leafcheck.records.log.counts import Counts
from leafcheck.records.statistics.advice import Advice
from leafcheck.records.statistics.epidemiology import incidence_interval
from leafcheck.records.statistics.sampling import Status
from leafcheck.records.statistics.standings import Standing
from leafcheck.records.statistics.summary import Group, Summary
from leafcheck.records.statistics.treatments import Treatment, Visit

Json = dict[str, Any]


def summary_object(summary: Summary) -> Json:
    everything = _group(summary.everything)
    return {
        "status": everything["status"],
        "tags": [
            {"tag": own.place.tag or None, "device": own.place.device or None, **_group(own)}
            for own in summary.benches
        ],
        "houses": [{"tag": own.place.tag, **_group(own)} for own in summary.houses],
        "devices": [{"device": own.place.device or None, **_group(own)} for own in summary.devices],
        "total": everything,
        "notes": everything["notes"],
        "left_out": [
            {"tag": place.tag or None, "device": place.device or None, **_status(standing)}
            for place, standing in summary.left_out.items()
        ],
        "filter": ", ".join(words.filters(summary.history)) or None,
        "action": summary.action,
        "period_days": summary.step,
        "messages_set_aside": summary.set_aside,
        "outdated_devices": summary.outdated_devices,
    }


def standing_object(standing: Standing | None, advice: Advice) -> Json:
    return _status(standing) | _advice(advice)


def _status(standing: Standing | None) -> Json:
    return {
        "status": (standing.status if standing else Status.UNSURE).value,
        "last_judged": _iso(standing.last_day if standing else None),
    }


def _advice(advice: Advice) -> Json:
    return {
        "advice": sentences.step(advice),
        "more_leaves": advice.more_leaves,
        "checks": [check.to_dict() for check in advice.checks],
    }


def _group(group: Group) -> Json:
    counts, estimate = group.counts, group.estimate
    unsettled = [bench.advice for bench in group.benches if bench.advice.more_leaves]
    advice = Advice(
        sum(own.more_leaves or 0 for own in unsettled) or None,
        [check for own in unsettled for check in own.checks],
    )
    return {
        **_incidence(counts),
        "status": group.status.value,
        **_advice(advice),
        "trend": group.trend.value,
        "over_action": group.status == Status.OVER,
        "now": _incidence(group.now),
        "estimate": estimate and round(estimate.share, 4),
        "estimate_interval": estimate and [round(end, 4) for end in estimate[1:]],
        "last_judged": _iso(group.last_judged),
        "audpc": None if group.audpc is None else round(group.audpc, 1),
        "frames": counts.frames,
        "unjudged": counts.unjudged,
        "skipped": counts.skipped_leaves,
        "borderline": counts.borderline,
        "corrected": counts.corrected,
        "disputed": counts.disputed,
        "misdated": counts.misdated,
        "notes": list(map(_note, group.treatments)),
        "periods": [
            {"first": _iso(own.first), "last": _iso(own.last), **_incidence(own.counts)}
            for own in group.bins
        ],
    }


def _note(treatment: Treatment) -> Json:
    def side(visit: Visit | None) -> Json | None:
        return {"day": _iso(visit.day), **_incidence(visit.counts)} if visit else None

    return treatment.note.to_dict() | {
        "before": side(treatment.before),
        "after": side(treatment.after),
        "change": treatment.change and treatment.change.value,
    }


def _incidence(counts: Counts) -> Json:
    leaves, diseased = counts.leaves, counts.diseased_leaves
    return {
        "leaves": leaves,
        "diseased": diseased,
        "incidence": round(diseased / leaves, 6) if leaves else None,
        "interval": [round(end, 4) for end in incidence_interval(counts.on(0))] if leaves else None,
        "severity": None if counts.severity is None else round(counts.severity, 2),
        "checked": counts.checked_leaves,
        "confirmed": counts.confirmed_leaves,
    }


@cache
def _iso(day: int | None) -> str | None:
    return date.fromordinal(day).isoformat() if day else None
