"""Where the field network looks: at the whole frame, over it for small leaves, and at each leaf."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, crop, extent, grow, place, resize, sigmoid, size_of
from leafcheck.frames.alignment import align, follow_depth, needs_alignment
from leafcheck.frames.frame import Frame
from leafcheck.frames.scale import Scale
from leafcheck.model.channels import LEAF, SEAM
from leafcheck.model.field import FieldNetwork
from leafcheck.model.preprocessing import STRIDE, fitted_size
from leafcheck.region import LeafRegion, View
from leafcheck.segmentation.splitting import number_leaves, outline_of

# Input sides in pixels, chosen on the train folders and unseen/tuning.
_WHOLE = (256, 352)  # the least and the most for the whole frame
_CLOSE = (160, 352, 512)  # for one leaf: the least, the most in ordinary photos and in large ones
_SEARCH = (640, 1280)  # for leaves too small to show at first: with none in sight, and at most
_SEAM_ZOOMS = (0.9, 1.4)
_FEW = 8
_CLEAR_LEAF = 52  # the square root of a leaf's area, at which leaves are best told apart
_WORTH_A_LOOK = 1.45  # the gain in resolution
_DETAIL = 90  # pixels to a centimetre, at which a millimetre is two cells
_ROUGH = 40  # cells, of an outline that says little about the leaf's extent
_DOUBT = 0.2
_MARGIN = 0.08  # around a leaf


def look_at_whole(frame: Frame, finder: FieldNetwork) -> View:
    lost: list[str] = []
    if needs_alignment(frame):
        frame, lost = align(frame, frame.box)
    side = min(max(_side(frame.size), _WHOLE[0]), _WHOLE[1])
    light = frame.region(frame.box, fitted_size(frame.size, side))
    # Flow also smears lesions, so it serves only a wide view, which a closer one will follow.
    if frame.separate_files and _side(frame.size) > _WORTH_A_LOOK * side:
        light = follow_depth(frame, light)
    return replace(finder.look(frame, frame.box, light), misaligned=tuple(lost))


def search(
    whole: View,
    found: Sequence[LeafRegion],
    strays: Sequence[LeafRegion] | None,
    finder: FieldNetwork,
) -> View:
    """The frame again at a higher resolution, if what was `found` in `whole` is small or nothing.

    On a plain backdrop nothing but `strays` can have been missed, and a few get looks of their own.
    """
    seen_at, side = _side(size_of(whole.light)), float(_SEARCH[0])
    things = sorted((one.cell_count for one in (*found, *(strays or ()))), reverse=True)
    if strays is not None and len(things) <= _FEW and len(found) < 2:
        return whole
    if things:
        typical = things[np.searchsorted(np.cumsum(things), sum(things) / 2)]  # half the tissue's
        side = min(
            seen_at * _CLEAR_LEAF / (STRIDE * math.sqrt(typical)), _SEARCH[len(things) > _FEW]
        )
    side = min(side, _side(whole.frame.size))
    if side < 1.25 * seen_at:
        return whole
    light = whole.frame.region(whole.box, fitted_size(whole.frame.size, side))
    return replace(finder.look(whole.frame, whole.box, light), misaligned=whole.misaligned)


def look_for_seams(whole: View, finder: FieldNetwork) -> View:
    """`whole` with the seams of two more looks. Where leaves are alike, one look misses some."""
    maps, side = whole.maps.copy(), _side(size_of(whole.light))
    for zoom in _SEAM_ZOOMS:
        light = whole.frame.region(
            whole.box, fitted_size(whole.frame.size, min(zoom * side, _SEARCH[1]))
        )
        seams = finder.look(whole.frame, whole.box, light).maps[SEAM]
        maps[SEAM] = np.maximum(maps[SEAM], resize(seams, whole.grid))
    return replace(whole, maps=maps)


def look_closer(leaf: LeafRegion, others: Array, finder: FieldNetwork) -> LeafRegion:
    """The leaf in a view of its own, where that shows more. `others` are its neighbours' cells."""
    wide, frame = leaf.view, leaf.view.frame
    cell = _side(frame.size) / _side(wide.grid)  # in the frame's pixels
    slack = 1.5 * cell if leaf.confidence else 0  # a stray's cells already reach past it
    box = grow(leaf.box, _MARGIN + slack / max(extent(leaf.box)), frame.size)
    native = _side(extent(box))
    least, usual, most = _CLOSE
    if leaf.cell_count < _ROUGH and native > least:  # much of its box is margin
        least = usual
    side = max(min(native, max(usual, min(native / 3, most))), least)
    if leaf.confidence and side < _WORTH_A_LOOK * native * STRIDE / cell:
        return leaf

    window = place(box, frame.size, (0, 0, *wide.grid))
    box = place(window, wide.grid, frame.box)  # on the cells' edges, so that the two views line up
    lost = list(wide.misaligned)
    if needs_alignment(frame):
        frame, lost = align(frame, box, crop(leaf.mask, window))
    close = finder.look(frame, box, frame.region(box, fitted_size(extent(box), side)))
    close = replace(close, misaligned=tuple(lost))
    expected = resize(crop(leaf.outline, window), close.grid) > 0
    neighbours = cv2.erode(crop(others, window).astype(np.float32), SQUARE)
    return _same_leaf(close, expected, resize(neighbours, close.grid) > 0.5, leaf.confidence)


def look_for_detail(leaf: LeafRegion, scale: Scale, finder: FieldNetwork) -> View | None:
    """The leaf's view again, if it must be finer to tell lesions of a millimetre apart."""
    view, native = leaf.view, _side(extent(leaf.view.box))
    side = min(native * min(_DETAIL / scale.pixels_per_cm(view.frame.size), 1), _SEARCH[1])
    if side < 1.25 * _side(size_of(view.light)):
        return None
    light = view.frame.region(view.box, fitted_size(extent(view.box), side))
    return finder.look(view.frame, view.box, light, one_leaf=True)


def _same_leaf(close: View, expected: Array, neighbours: Array, before: float) -> LeafRegion:
    """The closer view's outline. What it would drop may be the diseased part, and stays."""
    numbers = np.where(neighbours, 0, number_leaves(close))
    shared = np.bincount(numbers[expected], minlength=numbers.max() + 1)
    ours = (shared > 0.5 * np.bincount(numbers.ravel())) | (shared > 0.4 * shared.sum())
    ours[0] = False
    mask = ours[numbers]
    kept = np.count_nonzero(mask & expected) / max(int(np.count_nonzero(expected)), 1)
    chance = float(sigmoid(close.maps[LEAF][mask]).mean()) if kept > 0.2 else 0
    if (before and kept < 0.8) or not mask.any():
        mask |= expected & ~neighbours if (expected & ~neighbours).any() else expected
    if not mask.any():
        mask[tuple(np.array(mask.shape) // 2)] = True
    # A leaf that only the wider view saw stays in doubt, unless that was sure of it.
    return LeafRegion(close, outline_of(close, mask), chance or before - _DOUBT)


def _side(size: tuple[int, int]) -> float:
    return math.sqrt(size[0] * size[1])
