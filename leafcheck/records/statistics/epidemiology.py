"""The statistics of disease incidence over time."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

_Z_INTERVAL = 1.96  # for 95%
_Z_TREND = 2.33  # a steady bench is called rising one time in a hundred
# The most correlation between one day's leaves that is put down to where the scout walked.
# Chosen so that a jump from none to most in the last week is still a trend.
_MOST_CORRELATION = 0.05


class Trend(str, Enum):
    RISING = "rising"
    FALLING = "falling"
    UNCLEAR = "unclear"


class Sample(NamedTuple):
    day: float
    diseased: int
    leaves: int


def wilson_interval(diseased: int, leaves: int) -> tuple[float, float]:
    """The 95% score interval, which also holds for few leaves, and for none diseased."""
    middle = diseased + _Z_INTERVAL**2 / 2
    reach = _Z_INTERVAL * math.sqrt(diseased * (leaves - diseased) / leaves + _Z_INTERVAL**2 / 4)
    scale = leaves + _Z_INTERVAL**2
    return max((middle - reach) / scale, 0), min((middle + reach) / scale, 1)


def trend(benches: Iterable[Sequence[Sample]]) -> Trend:
    """The Cochran-Armitage test, with each bench as a stratum.

    So a house is not rising merely because its worse bench was visited last.
    """
    scores = [_trend_score(samples) for samples in benches]
    slope, variance = sum(one for one, _ in scores), sum(one for _, one in scores)
    if not variance or abs(slope) <= _Z_TREND * math.sqrt(variance):
        return Trend.UNCLEAR
    return Trend.RISING if slope > 0 else Trend.FALLING


def _trend_score(samples: Sequence[Sample]) -> tuple[float, float]:
    """The score and its variance, which is widened where days scatter more than chance allows."""
    leaves, diseased = sum(one.leaves for one in samples), sum(one.diseased for one in samples)
    if len(samples) < 2 or diseased in (0, leaves):
        return 0, 0
    share, middle = diseased / leaves, sum(one.day * one.leaves for one in samples) / leaves
    spread = share * (1 - share)
    score = sum((one.day - middle) * (one.diseased - share * one.leaves) for one in samples)
    variance = spread * sum(one.leaves * (one.day - middle) ** 2 for one in samples)
    dispersion = 1 + (leaves / len(samples) - 1) * _MOST_CORRELATION
    if len(samples) > 2:  # Pearson's chi-squared, less the line's part, for each degree of freedom
        scatter = sum((one.diseased - share * one.leaves) ** 2 / one.leaves for one in samples)
        left = (scatter / spread - score**2 / variance) / (len(samples) - 2)
        dispersion = min(max(left, 1), dispersion)
    return score, variance * dispersion


def area_under_curve(samples: Sequence[Sample]) -> float | None:
    """The area under the disease progress curve, by trapezoids, in percent-days."""
    if len(samples) < 2:
        return None
    return sum(
        50 * (one.diseased / one.leaves + other.diseased / other.leaves) * (other.day - one.day)
        for one, other in pairwise(samples)
    )
