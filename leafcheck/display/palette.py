"""Colours that read for colour-blind users: blue against orange, and rising lightness."""

import cv2
import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Verdict

# Heat is score over threshold. Below 1 it stays a dim blue; at 1 it jumps to orange.
HOTTEST = 2.0
_STOPS = {
    0.0: (24, 44, 78),
    0.6: (30, 62, 110),
    0.98: (74, 112, 170),
    1.0: (226, 118, 38),
    1.45: (252, 190, 50),
    HOTTEST: (255, 250, 200),
}
_LEVELS = np.linspace(0, HOTTEST, 256)
_TABLE = np.column_stack(
    [np.interp(_LEVELS, list(_STOPS), band) for band in zip(*_STOPS.values(), strict=True)]
)
_TABLE = _TABLE.round().astype(np.uint8)[None]

# After Okabe and Ito's palette.
VERDICT_COLOURS = {
    Verdict.HEALTHY: "#56b4e9",
    Verdict.DISEASED: "#f0932b",
    Verdict.RETAKE: "#f0e442",
    Verdict.NO_LEAF: "#b0b0b0",
    Verdict.ERROR: "#e08fc0",
}


def heat_colours(heat: Array) -> Array:
    """(H, W) heat as (H, W, 3) RGB."""
    levels = cv2.convertScaleAbs(np.minimum(heat, HOTTEST), alpha=255 / HOTTEST)
    return cv2.LUT(cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB), _TABLE)
