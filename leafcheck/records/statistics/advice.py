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
MOST_LEAVES = 200  # more are no number to give a scout
_AT_ONCE = 4
_BEFORE_SPRAYING = 3  # flagged leaves to confirm, with two more for each that is false
_WHEN_UNDER = 4  # to check: on a crop with few false alarms, more are real than the test assumed
_BORDERLINE = 2
_CLEARED_EVERY, _MOST_CLEARED, _AFTER_A_MISS = 20, 2, 3  # leaves for each; in a visit; and more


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
    leaves, unchecked = plan.more_leaves(evidence), counts.diseased_leaves - counts.confirmed_leaves
    # Where leaves cannot settle it, further checks are the only way, however many were made.
    possible = min(unchecked, MOST_CHECKS - evidence.asked * (leaves <= MOST_LEAVES))
    checks = _drawn(scouting, places, standing, "flagged", plan.checks_needed(evidence, possible))
    return Advice(leaves, checks)


def flagged_to_check(status: Status, evidence: Evidence) -> int:
    confirmed, false = int(evidence.true_alarms), evidence.false_alarms
    wanted = {
        Status.OVER: _BEFORE_SPRAYING + 2 * false - confirmed,
        Status.UNDER: _WHEN_UNDER - false - confirmed,
    }
    return min(wanted.get(status, _AT_ONCE), _AT_ONCE, MOST_CHECKS - evidence.asked)


def offers(scouting: Scouting, places: Sequence[Place], standing: Standing) -> list[Check]:
    """The checks to put before a scout: flagged leaves, borderline ones, and a cleared one."""
    evidence, status = standing.evidence, Status.UNSURE if standing.carried else standing.status
    cleared = evidence.misses + evidence.true_clears
    others = evidence.asked - round(evidence.true_alarms) - evidence.false_alarms - cleared
    to_clear = min(standing.counts.leaves // _CLEARED_EVERY, _MOST_CLEARED)
    wanted = {
        "flagged": flagged_to_check(status, evidence),
        "borderline": _BORDERLINE - max(others, 0),
        "cleared": min(to_clear + _AFTER_A_MISS * evidence.misses - cleared, 1),
    }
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
