"""What would settle a bench: more leaves, or a few verdicts checked by eye."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from leafcheck.choices import Verdict
from leafcheck.records.log.counts import Evidence
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.selection import Place
from leafcheck.records.statistics.sampling import Plan, Status
from leafcheck.records.statistics.standings import Scouting, Standing

MOST_CHECKS = 10  # that a scout is asked for in one visit
_AT_ONCE = 4
# Flagged leaves that are confirmed before a spray, and checked before a bench is left as
# under: on a crop with few false alarms, they are more likely to be real than the test assumed.
_BEFORE_SPRAYING, _WHEN_UNDER = 3, 4
_BORDERLINE = 2
_CLEARED_EVERY = 20  # leaves, for each cleared one that is offered; at most two in a visit


class Check(NamedTuple):
    scan: Scan
    leaf: int  # its number in the photo, from 1
    kind: str  # flagged, borderline or cleared

    def to_dict(self) -> dict[str, Any]:
        record = self.scan.to_dict()
        own = {name: record[name] for name in ("id", "source", "taken", "device", "version")}
        return own | {"leaf": self.leaf, "kind": self.kind}


class Advice(NamedTuple):
    more_leaves: int | None = None
    checks: Sequence[Check] = ()


def advise(scouting: Scouting, places: Sequence[Place], standing: Standing | None) -> Advice:
    """Nothing for a bench that is settled."""
    if standing is None or standing.lapsed:
        return Advice(Plan(scouting.action / 100).more_leaves(Evidence()))
    if standing.status != Status.UNSURE and not standing.carried:
        return Advice()
    plan, evidence, counts = standing.plan, standing.evidence, standing.counts
    possible = min(counts.diseased_leaves - counts.confirmed_leaves, MOST_CHECKS - evidence.asked)
    checks = _drawn(scouting, places, standing, "flagged", plan.checks_needed(evidence, possible))
    return Advice(plan.more_leaves(evidence), checks)


def offers(scouting: Scouting, places: Sequence[Place], standing: Standing) -> list[Check]:
    """The checks to put before a scout: flagged leaves, borderline ones, and a cleared one."""
    evidence = standing.evidence
    fair = round(evidence.true_alarms) + evidence.false_alarms
    cleared = evidence.misses + evidence.true_clears
    flagged = {
        Status.OVER: _BEFORE_SPRAYING - int(evidence.true_alarms),
        Status.UNDER: _WHEN_UNDER - fair,
    }
    wanted = {
        "flagged": _AT_ONCE if standing.carried else flagged.get(standing.status, _AT_ONCE),
        "borderline": _BORDERLINE - max(evidence.asked - fair - cleared, 0),
        "cleared": min(min(standing.counts.leaves // _CLEARED_EVERY, 2) - cleared, 1),
    }
    if evidence.false_alarms > evidence.true_alarms and standing.status != Status.UNDER:
        wanted["borderline"] = wanted["cleared"] = 0  # the rest are needed for the flagged
    found = {
        (check.scan.id, check.leaf): check
        for kind, most in wanted.items()
        for check in _drawn(scouting, places, standing, kind, most)
    }
    return list(found.values())[: max(MOST_CHECKS - evidence.asked, 0)]


def _drawn(
    scouting: Scouting, places: Sequence[Place], standing: Standing, kind: str, most: int
) -> list[Check]:
    """From as many photos as can be, and within a photo by chance."""
    most = min(most, MOST_CHECKS - standing.evidence.asked)
    if most <= 0 or standing.lapsed:
        return []
    scans = scouting.history.unchecked(
        places, (standing.days[-1].day, standing.last_day), kind, most
    )
    ranked = []
    for at, scan in enumerate(scans):
        numbers = [
            number
            for number, leaf in enumerate(scan.to_dict()["leaves"], 1)
            if _is_of_kind(leaf, kind) and number not in scan.outcome.answers
        ]
        numbers.sort(key=lambda number: hash((int(scan.uid, 16), number)))
        ranked += [(turn, at, number) for turn, number in enumerate(numbers)]
    return [Check(scans[at], number, kind) for _, at, number in sorted(ranked)[:most]]


def _is_of_kind(leaf: dict[str, Any], kind: str) -> bool:
    if leaf["verdict"] == Verdict.HEALTHY:
        return kind == ("borderline" if leaf["borderline"] else "cleared")
    return bool(leaf["verdict"] == Verdict.DISEASED) and kind == "flagged"
