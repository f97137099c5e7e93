"""Is a bench over its action level? A sequential test that allows for the scanner's mistakes.

It is Wald's probability ratio test, as pest management uses it, between a bench at half the action
level and one at twice it. A leaf is flagged if it is diseased and found, or is a false alarm. Both
error rates are uncertain, so the likelihood is averaged over them, and checks by eye narrow them.
"""

import math
from bisect import bisect_left
from enum import Enum
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from leafcheck.arrays import Array
from leafcheck.records.log.counts import USUAL_FALSE_ALARMS, Evidence, total

SENSITIVITY = 0.95  # a little under what the model finds on crops that it has never seen
# The log odds at which the test stops, and how they widen away from a visit of 50 leaves. A scout
# who looks after every leaf and stops at the first answer is then wrong in under 5% of visits.
_OVER_LIMIT, _UNDER_LIMIT, _USUAL_LEAVES, _MOST_AWAY = (2.25, 0.85), (2.8, 0.45), 50, 1.5
_LOWER, _HIGHER = 9 / 19, 9 / 4  # the benches' odds of disease: 5% and 20% at a level of 10%
_FAR_HIGHER = 0.06  # the weight of benches above the higher one
# The chance that an error rate is nothing like the stated one. Without checks it must be small, or
# no share of flagged leaves would ever be `over`. It grows with each check, and faster with a miss.
_SURPRISE, _SURPRISE_GROWTH, _MOST_SURPRISE = 0.0007, 3.0, 0.3
_MOST_LEAVES = 600  # more tell no more, since the error rates are not known well enough
_REMEMBERED = 2048  # results: a report asks for each several times
_MANY_DISMISSED, _FAIR_CHECKS = 5, 3
# Of flagged leaves, the borderline share that disease explains. On the tuning crops it is under a
# tenth of the diseased leaves, and up to half of the false alarms.
_USUALLY_DOUBTFUL = 0.15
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


class Rates(NamedTuple):
    false_alarms: float
    sensitivity: float = SENSITIVITY


class Plan(NamedTuple):
    """`action` is a share. `nearby` are the error rates that checks on other visits show.

    More false alarms than usual only ever hold back `over`, and fewer, or more misses, `under`. A
    rate may be that of another crop, or only a bound, and then it must not clear a bad bench.
    """

    action: float
    nearby: Rates = Rates(USUAL_FALSE_ALARMS)

    def status(self, evidence: Evidence) -> Status:
        """With the most leaves, it is enough that the estimate is far from the other bench."""
        cautious, wary = self._against_over(evidence), self._against_under(evidence)
        away = min(abs(math.log(max(evidence.sampled, 1) / _USUAL_LEAVES)), _MOST_AWAY)
        over, under = (least + widening * away for least, widening in (_OVER_LIMIT, _UNDER_LIMIT))
        is_over = _odds(self.action, *cautious) >= over
        is_under = _odds(self.action, *wary) <= -under
        if evidence.sampled >= _MOST_LEAVES:
            lower, higher = ((bench + self.action) / 2 for bench in _benches(self.action)[:2])
            is_over |= _estimate(*cautious).low > lower
            is_under |= _estimate(*wary).high < higher
        if is_over and _estimate(*cautious).share > self.action:
            return Status.OVER
        if is_under and _estimate(*wary).share <= self.action:
            return Status.UNDER
        return Status.UNSURE

    def leans_over(self, evidence: Evidence) -> bool:
        return _odds(self.action, *self._against_under(evidence)) > 0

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

    def _against_over(self, evidence: Evidence) -> tuple[Evidence, Rates]:
        """Until some are confirmed, many borderline alarms do not count. And many that were
        dismissed at will cast doubt on the others.
        """
        if evidence.true_alarms < _FAIR_CHECKS:
            excess = max(evidence.doubtful - _USUALLY_DOUBTFUL * evidence.flagged, 0)
            evidence = evidence._replace(flagged=evidence.flagged - excess)
        fair = evidence.true_alarms + evidence.false_alarms
        if evidence.dismissed >= _MANY_DISMISSED and fair < _FAIR_CHECKS:
            evidence = evidence._replace(
                flagged=evidence.flagged + evidence.dismissed,
                false_alarms=evidence.false_alarms + round(evidence.dismissed),
            )
        rate = max(_stated_rate(evidence), self.nearby.false_alarms, USUAL_FALSE_ALARMS)
        return evidence, Rates(_rounded(rate))

    def _against_under(self, evidence: Evidence) -> tuple[Evidence, Rates]:
        """Alarms that were dismissed cannot explain those that are left."""
        # A profile's few leaves cannot tell its rate from one half as large again.
        rate = min(1.5 * _stated_rate(evidence), self.nearby.false_alarms, USUAL_FALSE_ALARMS)
        rate -= evidence.dismissed / max(evidence.sampled, 1)
        return evidence, Rates(_rounded(rate), self.nearby.sensitivity)


@lru_cache(maxsize=_REMEMBERED)
def _odds(action: float, evidence: Evidence, rates: Rates) -> float:
    """The logarithm of the odds on the higher bench."""
    lower, higher, *above = _likelihoods(evidence, rates, _benches(action))
    far = sum(above) / len(above)
    return math.log((1 - _FAR_HIGHER) * higher + _FAR_HIGHER * far) - math.log(lower)


def rates_shown_by(visits: list[Evidence]) -> Rates:
    """By their checks, drawn towards the usual ones as if 50 healthy leaves and 10 diseased ones
    had shown those.
    """
    alarms = healthy = 0.0
    for visit in visits:
        if checks := visit.false_alarms + visit.true_alarms:
            alarms += (own := visit.flagged * visit.false_alarms / checks)
            healthy += own + visit.sampled - visit.flagged
    seen = total(visits, Evidence)
    found = seen.flagged - alarms + 10 * SENSITIVITY
    missed = (seen.sampled - seen.flagged) * seen.misses / (seen.misses + seen.true_clears + 1)
    sensitivity = round(found / (found + missed + 10 * (1 - SENSITIVITY)), 2)
    false_alarms = (alarms + 50 * USUAL_FALSE_ALARMS) / (healthy + 50)
    return Rates(false_alarms, min(max(sensitivity, _OTHER_SENSITIVITIES[0]), SENSITIVITY))


def _rounded(rate: float) -> float:
    return round(min(max(rate, 0.005), 0.6), 3)


def _stated_rate(evidence: Evidence) -> float:
    return evidence.expected_alarms / evidence.sampled if evidence.sampled else USUAL_FALSE_ALARMS


@lru_cache(maxsize=_REMEMBERED)
def _estimate(evidence: Evidence, rates: Rates) -> Estimate:
    """The posterior's median and its central 95%."""
    weights = np.array(_likelihoods(evidence, rates, None))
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
    evidence: Evidence, rates: Rates, benches: tuple[float, ...] | None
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
    prior = _prior(
        min(int(evidence.true_alarms + evidence.false_alarms), 10), min(evidence.misses, 2)
    )
    logs = _chances(rates, benches) @ np.array(seen, np.float32)
    likelihoods: list[float] = (np.exp(np.maximum(logs - logs.max(), -60)) @ prior).tolist()
    return likelihoods


@lru_cache(maxsize=64)
def _chances(rates: Rates, benches: tuple[float, ...] | None) -> Array:
    """Logarithms, as (benches, pairs of error rates, kinds of evidence)."""
    truth = np.array(benches or _ALL_BENCHES)[:, None, None]
    alarm = np.append(rates.false_alarms, _OTHER_FALSE_ALARMS)[:, None]
    finds = np.append(rates.sensitivity, _OTHER_SENSITIVITIES)
    flagged = truth * finds + (1 - truth) * alarm
    right, missed = truth * finds / flagged, truth * (1 - finds) / (1 - flagged)
    chances = np.stack([flagged, 1 - flagged, right, 1 - right, missed, 1 - missed], axis=-1)
    logs: Array = np.log(chances).reshape(len(truth), -1, 6).astype(np.float32)
    return logs


@cache
def _prior(checks: int, misses: int) -> Array:
    """Of each pair of error rates. Of the surprising ones, the milder are the likelier."""
    surprises = [
        min(_SURPRISE * _SURPRISE_GROWTH**own, _MOST_SURPRISE) for own in (checks, 5 * misses)
    ]
    alarms, finds = (
        np.append(1 - chance, chance * others / others.sum())
        for chance, others in (
            (surprises[0], 1 - _OTHER_FALSE_ALARMS / 0.65),
            (surprises[1], _OTHER_SENSITIVITIES),
        )
    )
    return np.outer(alarms, finds).ravel()
