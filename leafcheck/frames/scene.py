"""What a coarse look at a frame tells before any leaf is found: its backdrop and its green."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafcheck.arrays import Array, quantile
from leafcheck.frames.bands import visible

_FLARE = 0.004  # of a band's brightest: keeps black out of logs, whatever the lamp
_OTHER_HUE, _OTHER_SHADE = 0.45, 1.2  # in logs, between the backdrop and what lies on it
_PLAIN = 0.7  # the least share of the border that a plain backdrop has
_FEWEST_CELLS = 4
_GREENNESS = np.array([-0.75, 1, -0.25], np.float32)  # of log R, G and B; yellow lacks blue too
# A logistic regression on `tone_features`, from `tests/benchmarks/spectra.py --only tone`.
_TONE_WEIGHTS, _TONE_BIAS = np.array([0.12, 0.47, 3.4, 0.74, 0.12, 1.99, 2.63]), 0.89
_MOST_CURVED_BANDS = 4
# The logs of green over red and over blue, and over both, that most linear leaves reach.
_VIVID, _VIVID_UNDER_A_LAMP = (0.55, 1.1), 0.85


@dataclass(frozen=True, eq=False)
class Scene:
    """Each is the light in every band of the frame."""

    green: Array  # of the greenest part of the subject
    backdrop: Array | None  # where the border is plain, and something lies on it

    @classmethod
    def of(cls, cells: Array, bands: Sequence[str]) -> "Scene":
        """The same places are chosen under any lamp."""
        logs = _logs(cells, bands)
        border = np.ones(cells.shape[:2], bool)
        border[1:-1, 1:-1] = False
        change = logs - np.median(logs[border], axis=0)
        subject = (np.ptp(change, axis=2) > _OTHER_HUE) | (abs(change[..., 1]) > _OTHER_SHADE)
        backdrop = None
        if subject[border].mean() < 1 - _PLAIN and np.count_nonzero(subject) >= _FEWEST_CELLS:
            backdrop = np.median(cells[border & ~subject], axis=0)
        else:
            subject[:] = True
        greenness = logs[subject] @ _GREENNESS
        low, high = quantile(greenness, 0.05), quantile(greenness, 0.98)
        return cls(
            np.median(cells[subject][greenness >= high - 0.4 * (high - low)], axis=0), backdrop
        )


def looks_linear(cells: Array, bands: Sequence[str], *, in_counts: bool) -> bool:
    """A camera that applies a tone curve has few bands, and balances the lamp's colour away too.

    Deep whole numbers are mostly a sensor's, while floats are as often a photo that a program held.
    """
    red, green, blue = _green_of(cells, bands)
    features = tone_features(cells, bands)
    return bool(
        len(bands) > _MOST_CURVED_BANDS
        or features @ _TONE_WEIGHTS + _TONE_BIAS > 0
        or (green - red > _VIVID[0] and green - blue > _VIVID[1])
        or (in_counts and (red > green or features[0] > np.log(_VIVID_UNDER_A_LAMP)))
    )


def tone_features(cells: Array, bands: Sequence[str]) -> Array:
    """Without a tone curve, every contrast is 2.2 times as wide in logs. None of these depends on
    the exposure, and only the first at all on the lamp."""
    logs = _logs(cells, bands).reshape(-1, 3)
    red, green, blue = _green_of(cells, bands)
    lit = logs[logs[:, 1] > quantile(logs[:, 1], 0.99) - 4.5]
    greenest = logs @ _GREENNESS >= quantile(logs @ _GREENNESS, 0.93)
    spreads = [
        np.ptp(np.quantile(values, (0.03, 0.97)))
        for values in (lit[:, 1], lit[:, 0] - lit[:, 1], lit[:, 2] - lit[:, 1], logs[greenest, 1])
    ]
    depths = [
        quantile(lit[:, 1], 0.99) - np.median(values) for values in (lit[:, 1], logs[greenest, 1])
    ]
    return np.log(np.maximum([green - 0.6 * red - 0.4 * blue, *spreads, *depths], 0) + 0.05)


def _green_of(cells: Array, bands: Sequence[str]) -> Array:
    return np.asarray(_logs(Scene.of(cells, bands).green[None, None], bands)[0, 0])


def _logs(cells: Array, bands: Sequence[str]) -> Array:
    colours = visible(cells, bands)
    return np.asarray(np.log(colours + _FLARE * colours.max(axis=(0, 1)) + 1e-30))
