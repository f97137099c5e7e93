"""The statistics of disease incidence over time."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leafcheck.records.log.counts import Sample

_Z_INTERVAL = 1.96  # for 95%
_Z_TREND = 2.42  # a steady bench is called rising in under one report in a hundred
# The most correlation between one day's leaves that is put down to where the scout walked.
# Chosen so that a jump from none to most in the last week is still a trend.
_MOST_CORRELATION = 0.05
_PRIOR_DAYS = 5  # of scatter, that the photos' assumed correlation counts for


class Trend(str, Enum):
    RISING = "rising"
    FALLING = "falling"
    UNCLEAR = "unclear"


class Score(NamedTuple):
    """One bench's part in the test for a trend."""

    value: float = 0
    variance: float = 0
    third_moment: float = 0
    step: float = 0  # what one leaf on the next day changes


def wilson_interval(diseased: float, leaves: float) -> tuple[float, float]:
    """The 95% score interval, which also holds for few leaves, and for none diseased."""
    middle = diseased + _Z_INTERVAL**2 / 2
    reach = _Z_INTERVAL * math.sqrt(diseased * (leaves - diseased) / leaves + _Z_INTERVAL**2 / 4)
    scale = leaves + _Z_INTERVAL**2
    return max((middle - reach) / scale, 0), min((middle + reach) / scale, 1)


def incidence_interval(sample: Sample) -> tuple[float, float]:
    """Wider where leaves share a photo."""
    leaves = sample.effective_leaves
    return wilson_interval(sample.diseased / sample.leaves * leaves, leaves)


def change(before: Sample, after: Sample) -> Trend:
    """Whether Newcombe's 95% interval for the difference leaves out zero."""
    lower, higher = sorted((before, after), key=lambda own: own.diseased / own.leaves)
    low, high = lower.diseased / lower.leaves, higher.diseased / higher.leaves
    reach = math.hypot(incidence_interval(lower)[1] - low, high - incidence_interval(higher)[0])
    if high - low <= reach:
        return Trend.UNCLEAR
    return Trend.RISING if higher is after else Trend.FALLING


def trend(benches: Iterable[Score]) -> Trend:
    """The Cochran-Armitage test, with each bench as a stratum.

    So a house is not rising merely because its worse bench was visited last. Sparse counts are
    skewed and move in steps, for which it has Cornish and Fisher's correction, and Yates's.
    """
    scores = list(benches)
    score, variance, third_moment, _ = map(sum, zip(Score(), *scores, strict=True))
    if not variance:
        return Trend.UNCLEAR
    skew = max(math.copysign(1, score) * third_moment / variance**1.5, 0)
    limit = _Z_TREND + skew * (_Z_TREND**2 - 1) / 6
    if abs(score) - min(own.step for own in scores if own.step) / 2 <= limit * math.sqrt(variance):
        return Trend.UNCLEAR
    return Trend.RISING if score > 0 else Trend.FALLING


def trend_score(samples: Sequence[Sample]) -> Score:
    """Its variance is wider where days scatter more than by chance, or leaves share photos."""
    if len(samples) < 2:
        return Score()
    days, counts, sizes, effective = np.array(list(zip(*samples, strict=True)), float)
    leaves, diseased = float(sizes.sum()), float(counts.sum())
    if diseased in (0, leaves):
        return Score()
    share, days = diseased / leaves, days - days @ sizes / leaves
    spread, excess = share * (1 - share), counts - share * sizes
    score, variance = float(days @ excess), spread * float(sizes @ days**2)
    third = spread * (1 - 2 * share) * float(sizes @ days**3)
    by_photos = leaves / float(effective.sum())
    dispersion = by_photos + (leaves / len(samples) - 1) * _MOST_CORRELATION
    if free := len(samples) - 2:  # Pearson's chi-squared, less the line's part
        scatter = float(excess @ (excess / sizes))
        left = (scatter / spread - score**2 / variance) / free
        assumed = (left * free + by_photos * _PRIOR_DAYS) / (free + _PRIOR_DAYS)
        dispersion = min(max(left, assumed, 1), dispersion)
    step = float(abs(np.diff(days)).min())
    return Score(score, variance * dispersion, third * dispersion**2, step / dispersion)


def area_under_curve(visits: Sequence[Sample]) -> float | None:
    """The area under the disease progress curve, by trapezoids, in percent-days."""
    if len(visits) < 2:
        return None
    return sum(
        50 * (own.diseased / own.leaves + later.diseased / later.leaves) * (later.day - own.day)
        for own, later in pairwise(visits)
    )
