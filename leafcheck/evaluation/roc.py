"""ROC curves, and the area under them with its confidence interval."""

import math

import numpy as np

from leafcheck.arrays import Array

_Z = 1.96  # 95%


def auroc(healthy: Array, diseased: Array) -> tuple[float, tuple[float, float]]:
    """The chance that a diseased leaf outscores a healthy one, and its 95% interval.

    The variance is DeLong's (Biometrics 44, 1988), applied on the logit scale so that the interval
    stays inside 0 to 1. With no misranked pair that variance is 0, so the interval then comes from
    the chance of as many independent pairs all ranking rightly.
    """
    beats = _placements(diseased, healthy)
    beaten = 1 - _placements(healthy, diseased)
    area = float(beats.mean())
    if area in (0, 1):
        bound = 0.025 ** (1 / min(len(healthy), len(diseased)))
        return area, (bound, 1.0) if area else (0.0, 1 - bound)
    if min(len(healthy), len(diseased)) < 2:
        return area, (0.0, 1.0)
    variance = beats.var(ddof=1) / len(beats) + beaten.var(ddof=1) / len(beaten)
    centre, reach = math.log(area / (1 - area)), _Z * math.sqrt(variance) / (area * (1 - area))
    return area, (1 / (1 + math.exp(reach - centre)), 1 / (1 + math.exp(-reach - centre)))


def _placements(scores: Array, others: Array) -> Array:
    """The share of `others` below each score; a tie counts half."""
    ranked = np.sort(others)
    return (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / (
        2 * len(others)
    )


def curve(healthy: Array, diseased: Array) -> tuple[Array, Array]:
    """False-alarm rates and recalls as the threshold falls."""
    cuts = np.unique(np.concatenate([healthy, diseased]))[::-1]
    alarms, found = (
        np.concatenate([[0], 1 - np.searchsorted(np.sort(scores), cuts) / len(scores)])
        for scores in (healthy, diseased)
    )
    return alarms, found
