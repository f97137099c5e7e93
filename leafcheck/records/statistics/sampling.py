"""Is a bench over its action level? A sequential test that allows for the scanner's mistakes.

It is Wald's probability ratio test, as pest management uses it, between a bench at half the action
level and one at twice it. A leaf is flagged if it is diseased and found, or is a false alarm. Both
error rates are uncertain, so the likelihood is averaged over them, and checks by eye narrow them.
"""

import math
from bisect import bisect_left
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from leafcheck.arrays import Array
from leafcheck.records.log.counts import USUAL_FALSE_ALARMS, Evidence

SENSITIVITY = 0.95  # a little under what the model finds on crops that it has never seen
# The log odds at which the test stops, and how they widen away from a visit of 50 leaves. A scout
# who looks after every leaf and stops at the first answer is then wrong in under 5% of visits.
_OVER_LIMIT, _UNDER_LIMIT, _USUAL_LEAVES = (2.25, 0.85), (2.8, 0.45), 50
_LOWER, _HIGHER = 9 / 19, 9 / 4  # the benches' odds of disease: 5% and 20% at a level of 10%
_FAR_HIGHER = 0.06  # the weight of benches above the higher one
_SURPRISE = 0.0007  # the chance that an error rate is nothing like the stated one
_MOST_LEAVES = 600  # more tell no more, since the error rates are not known well enough
_MANY_DISMISSED, _FAIR_CHECKS = 5, 3
_OTHER_FALSE_ALARMS, _OTHER_SENSITIVITIES = np.linspace(0.005, 0.6, 18), np.linspace(0.4, 0.99, 4)
_ALL_BENCHES = np.sin(np.linspace(0, math.pi / 2, 121)[1::2]) ** 2  # Jeffreys' prior, in 60 steps


class Status(str, Enum):
    OVER = "over"
    UNDER = "under"
    UNSURE = "unsure"


class Estimate(NamedTuple):
    """The share of leaves that are truly diseased, and its 95% interval."""

    share: float
    low: float
    high: float


class Plan(NamedTuple):
    """`action` is a share. `nearby` is the false-alarm rate that checks on other visits show.

    A higher rate than usual only ever holds back `over`, and a lower one `under`. It may be that
    of another crop, or only a bound, and then it must not clear a bad bench.
    """

    action: float
    nearby: float | None = None

    def status(self, evidence: Evidence) -> Status:
        cautious, wary = self._against_over(evidence), self._against_under(evidence)
        enough = evidence.sampled >= _MOST_LEAVES
        away = min(abs(math.log(max(evidence.sampled, 1) / _USUAL_LEAVES)), 1.5)
        over, under = (least + widening * away for least, widening in (_OVER_LIMIT, _UNDER_LIMIT))
        if (enough or self._odds(*cautious) >= over) and _estimate(*cautious).share > self.action:
            return Status.OVER
        if (enough or self._odds(*wary) <= -under) and _estimate(*wary).share <= self.action:
            return Status.UNDER
        return Status.UNSURE

    def leans_over(self, evidence: Evidence) -> bool:
        return self._odds(*self._against_under(evidence)) > 0

    def estimate(self, evidence: Evidence, status: Status) -> Estimate:
        """By the error rates that had to be overcome for that status."""
        low = _estimate(*self._against_over(evidence))
        high = _estimate(*self._against_under(evidence))
        return {Status.OVER: low, Status.UNDER: high}.get(status, high._replace(low=low.low))

    def more_leaves(self, evidence: Evidence) -> int:
        """How many would settle it: healthy ones, or more like these if it leans to `over`."""
        share = evidence.flagged / evidence.sampled if self.leans_over(evidence) else 0
        rate = _stated_rate(evidence)

        def settles(leaves: int) -> bool:
            more = evidence._replace(
                sampled=evidence.sampled + leaves,
                flagged=evidence.flagged + share * leaves,
                expected_alarms=evidence.expected_alarms + rate * leaves,
            )
            return self.status(more) != Status.UNSURE

        return bisect_left(range(1, _MOST_LEAVES), True, key=settles) + 1

    def checks_needed(self, evidence: Evidence, most: int) -> int:
        """The fewest flagged leaves that settle it if all are real, and also if all are false.

        Where `most` cannot do both, they settle it one way. 0 where they cannot do that either.
        """

        def ways(checks: int) -> int:
            outcomes = (
                evidence._replace(true_alarms=evidence.true_alarms + checks),
                evidence._replace(false_alarms=evidence.false_alarms + checks),
            )
            return sum(self.status(outcome) != Status.UNSURE for outcome in outcomes)

        return bisect_left(range(most), ways(most), key=ways) if most > 0 else 0

    def _against_over(self, evidence: Evidence) -> tuple[Evidence, float]:
        """Many alarms dismissed at will cast doubt on the others, until some are checked fairly."""
        fair = evidence.true_alarms + evidence.false_alarms
        if evidence.dismissed >= _MANY_DISMISSED and fair < _FAIR_CHECKS:
            evidence = evidence._replace(
                flagged=evidence.flagged + evidence.dismissed,
                false_alarms=evidence.false_alarms + round(evidence.dismissed),
            )
        return evidence, max(_stated_rate(evidence), self.nearby or 0, USUAL_FALSE_ALARMS)

    def _against_under(self, evidence: Evidence) -> tuple[Evidence, float]:
        """Alarms that were dismissed cannot explain those that are left."""
        # A profile's few leaves cannot tell its rate from one half as large again.
        rate = min(1.5 * _stated_rate(evidence), self.nearby or 1, USUAL_FALSE_ALARMS)
        return evidence, rate - evidence.dismissed / max(evidence.sampled, 1)

    def _odds(self, evidence: Evidence, false_alarms: float) -> float:
        """The logarithm of the odds on the higher bench."""
        lower, higher, *above = _likelihoods(evidence, false_alarms, _benches(self.action))
        far = sum(above) / len(above)
        return math.log((1 - _FAR_HIGHER) * higher + _FAR_HIGHER * far) - math.log(lower)


def nearby_false_alarms(visits: list[Evidence]) -> float | None:
    """The rate that checks show, drawn towards the usual one as if 50 leaves had shown that."""
    checked = [visit for visit in visits if visit.false_alarms + visit.true_alarms]
    alarms = sum(
        visit.flagged * visit.false_alarms / (visit.false_alarms + visit.true_alarms)
        for visit in checked
    )
    healthy = alarms + sum(visit.sampled - visit.flagged for visit in checked)
    return (alarms + 50 * USUAL_FALSE_ALARMS) / (healthy + 50) if checked else None


def _stated_rate(evidence: Evidence) -> float:
    return evidence.expected_alarms / evidence.sampled if evidence.sampled else USUAL_FALSE_ALARMS


def _estimate(evidence: Evidence, false_alarms: float) -> Estimate:
    """The posterior's median and its central 95%."""
    weights = np.array(_likelihoods(evidence, false_alarms, None))
    below = (np.cumsum(weights) - weights / 2) / weights.sum()
    share, low, high = np.interp((0.5, 0.025, 0.975), below, _ALL_BENCHES).tolist()
    if evidence.flagged + evidence.misses < 1e-6:
        return Estimate(0, 0, high)
    return Estimate(share, low, high)


@lru_cache(maxsize=64)
def _benches(action: float) -> tuple[float, ...]:
    level = min(max(action, 0.005), 0.995)
    lower, higher = (times * level / (1 - level + times * level) for times in (_LOWER, _HIGHER))
    return lower, *np.linspace(higher, 1, 21)[:-1].tolist()


def _likelihoods(
    evidence: Evidence, false_alarms: float, benches: tuple[float, ...] | None
) -> list[float]:
    """Of the evidence at each true incidence, up to a common factor."""
    kept = min(_MOST_LEAVES / max(evidence.sampled, 1), 1)
    seen = [
        kept * evidence.flagged,
        kept * (evidence.sampled - evidence.flagged),
        *(min(own, _MOST_LEAVES) for own in (evidence.true_alarms, evidence.false_alarms)),
        evidence.misses,
        evidence.true_clears,
    ]
    chances, prior = _chances(round(min(max(false_alarms, 0.005), 0.6), 3), benches)
    logs = chances @ np.array(seen, np.float32)
    likelihoods: list[float] = (np.exp(np.maximum(logs - logs.max(), -60)) @ prior).tolist()
    return likelihoods


@lru_cache(maxsize=64)
def _chances(false_alarms: float, benches: tuple[float, ...] | None) -> tuple[Array, Array]:
    """(benches, error rates, kinds of evidence) of log chances, and the rates' own chances."""
    truth = np.array(benches or _ALL_BENCHES)[:, None, None]
    alarm = np.append(false_alarms, _OTHER_FALSE_ALARMS)[:, None]
    finds = np.append(SENSITIVITY, _OTHER_SENSITIVITIES)
    flagged = truth * finds + (1 - truth) * alarm
    right, missed = truth * finds / flagged, truth * (1 - finds) / (1 - flagged)
    chances = np.stack([flagged, 1 - flagged, right, 1 - right, missed, 1 - missed], axis=-1)
    prior = np.outer(_prior(1 - _OTHER_FALSE_ALARMS / 0.65), _prior(_OTHER_SENSITIVITIES))
    return np.log(chances).reshape(len(truth), -1, 6).astype(np.float32), prior.ravel()


def _prior(others: Array) -> Array:
    return np.append(1 - _SURPRISE, _SURPRISE * others / others.sum())
