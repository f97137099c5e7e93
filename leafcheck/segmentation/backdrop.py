"""A plain backdrop, on which all that stands out deserves a look."""

from itertools import takewhile

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, band_sum, quantile
from leafcheck.model.channels import LEAF
from leafcheck.region import LeafRegion, View

# Chosen on the train folders and unseen/tuning.
_PLAIN = 7.5  # levels: the usual change of colour, shade apart, between two cells of a backdrop
_APART = 4  # cells, across and down
_CONTRAST = 36  # levels, in any band
_SURROUND = 21  # cells across
_SMALLEST = 22  # pixels of the frame, a side; with a cell's blur, a leaf too small to judge


def is_plain(whole: View) -> bool:
    """Paper and cloth have grain, folds and shadows, but unlike soil and foliage one colour."""
    backdrop = whole.maps[LEAF] < -2
    pairs = backdrop[_APART::2, _APART:] & backdrop[:-_APART:2, :-_APART]
    if np.count_nonzero(pairs) < 0.05 * pairs.size:
        return False
    cells = whole.colours
    one, other = (
        part.reshape(-1, 3).compress(pairs.ravel(), axis=0)
        for part in (cells[_APART::2, _APART:], cells[:-_APART:2, :-_APART])
    )
    shade = (band_sum(one) + 1) / (band_sum(other) + 1)
    return quantile(band_sum(abs(one - other * shade[:, None])) / np.sqrt(shade), 0.6) < _PLAIN


def strays(whole: View, leaves: Array) -> list[LeafRegion]:
    """What stands out apart from the cells of `leaves`, largest first. None is yet a leaf."""
    cells = whole.colours
    clear = cv2.erode((~leaves).view(np.uint8), SQUARE)
    weight, window = cv2.merge([clear.astype(np.float32)] * 3), (_SURROUND, _SURROUND)
    surround = cv2.blur(cells * weight, window) / (cv2.blur(weight, window) + 1e-6)
    alike = cv2.inRange(cv2.absdiff(cells, surround), (0,) * 3, (_CONTRAST,) * 3)
    stands_out = cv2.bitwise_and(alike, clear) == 0
    count, numbers = cv2.connectedComponents(stands_out.view(np.uint8))
    areas = np.bincount(numbers.ravel(), minlength=count)
    areas[numbers[leaves]] = areas[0] = 0  # a leaf's own shadow and stalk
    found = (
        LeafRegion(whole, (numbers == number) - np.float32(0.5), 0)
        for number in np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]
    )
    return list(takewhile(lambda one: one.area >= _SMALLEST**2, found))
