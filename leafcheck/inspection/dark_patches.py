"""Tell nearly black dead tissue from a cast shadow, which the network confuses both ways.

Dead tissue is brown. A shadow is grey and even, and lies mostly outside the leaf.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from leafcheck.arrays import Array, resize, size_of
from leafcheck.inspection.sighting import SQUARE, View

# Chosen on the train and calibrate folders; colours are levels of the 8-bit picture.
_BROWN_WARMTH, _GREY_WARMTH = 18, 16  # red less blue
_DARKEST_LEAF = 45
_EVEN = 7  # the median spread among neighbouring cells of a shadow
_FEWEST_CELLS = 10
_ATTACHED, _ENCLOSED = 0.15, 0.5  # shares of a patch's rim that are living leaf
_SURE = 4.0  # logits


def with_dark_patches_settled(view: View) -> View:
    cells = resize(np.ascontiguousarray(view.picture[..., :3]), size_of(view.leaf))
    red, green, blue = cv2.split(cells.astype(np.int16))
    found = view.leaf > 0
    dark = (green < 0.6 * cv2.mean(green, found.view(np.uint8))[0]) & (red >= green)
    if np.count_nonzero(dark) < _FEWEST_CELLS:
        return view
    living = found & ~dark
    vote = np.zeros(found.shape, np.float32)

    brown = dark & (red > 1.25 * green) & (red - blue > _BROWN_WARMTH)
    claimed = np.zeros_like(brown)
    for patch, rim in _patches(brown, living, wanted=view.lesion < 0):
        reaches_in = patch[[0, -1]].any() or patch[:, [0, -1]].any()  # as a finger does
        if rim > (_ENCLOSED if reaches_in else _ATTACHED):
            claimed |= patch
    # Brown elsewhere is soil or bark, and then so may this be.
    if claimed.any() and np.count_nonzero(brown & ~found & ~claimed) < 0.4 * np.count_nonzero(
        claimed
    ):
        vote[claimed] = _SURE

    grey = dark & (red < _DARKEST_LEAF) & (red - blue <= _GREY_WARMTH)
    for patch, rim in _patches(grey, living, wanted=view.lesion > 0):
        spread = cv2.morphologyEx(green, cv2.MORPH_GRADIENT, SQUARE)
        if rim < _ENCLOSED and np.median(spread[patch]) <= _EVEN:
            vote[(cv2.dilate(patch.view(np.uint8), SQUARE) > 0) & (red >= green)] = -_SURE
    if not vote.any():
        return view
    leaf, lesion, cover = (
        np.where(vote != 0, vote, logits) for logits in (view.leaf, view.lesion, view.cover)
    )
    return replace(view, leaf=leaf, lesion=lesion, cover=cover)


def _patches(cells: Array, living: Array, wanted: Array) -> Iterator[tuple[Array, float]]:
    """Each solid patch of `cells` that holds `wanted` ones, and its rim's share of `living`."""
    if np.count_nonzero(cells & wanted) < _FEWEST_CELLS / 2:
        return
    count, labels = cv2.connectedComponents(
        cv2.morphologyEx(cells.view(np.uint8), cv2.MORPH_OPEN, SQUARE)
    )
    for label in (
        np.flatnonzero(np.bincount(labels[wanted], minlength=count)[1:] >= _FEWEST_CELLS / 2) + 1
    ):
        patch = labels == label
        rim = (cv2.dilate(patch.view(np.uint8), SQUARE, iterations=2) > 0) & ~patch
        if np.count_nonzero(patch) >= _FEWEST_CELLS and rim.any():
            yield patch, float(living[rim].mean())
