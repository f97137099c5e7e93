"""Part the tissue in a view into leaves, along the seams that the network sees."""

import heapq
import math
from collections import defaultdict

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, extent, sigmoid
from leafcheck.model.channels import LEAF, SEAM
from leafcheck.region import FEWEST_CELLS, LeafRegion, View
from leafcheck.segmentation.quality import FEWEST_PIXELS

# Chances of a seam, chosen on sheets composed from the train folders and on unseen/tuning.
_FAINT_SEAM, _SEAM = 0.12, 0.5  # in one cell, and on average along a border between two leaves
# Where the tissue narrows, less is enough: a border under `_NECK` times the smaller part's side
# needs that share of `_SEAM` to the power `_NARROWING`, down to `_FAINTEST`.
_NECK, _NARROWING, _FAINTEST = 1.3, 4, 0.03
_SMALLEST_LEAF = 12  # cells
_SCRAP = 0.12  # of its neighbour's area; anything smaller is a part of it
_EDGE = 0.5  # on either side of an outline that the network's own leaf map does not draw


def number_leaves(view: View) -> Array:
    """A number for each leaf's cells, and 0 for the background.

    A seam often has gaps. So the tissue is cut wherever it narrows between seams and background,
    and the parts are joined again across every border that is no seam on the whole.
    """
    tissue, seam = view.maps[LEAF] > 0, sigmoid(view.maps[SEAM])
    pieces: Array = cv2.connectedComponents(tissue.view(np.uint8), connectivity=8)[1]
    if not (tissue & (seam > 2 * _FAINTEST)).any():
        return pieces
    smallest = max(FEWEST_PIXELS**2 * tissue.size / math.prod(extent(view.box)), _SMALLEST_LEAF)
    parts = _basins(tissue, tissue & (seam < _FAINT_SEAM))
    parts = np.where(tissue & (parts == 0), parts.max() + pieces, parts)
    return np.asarray(_joined(parts, seam, smallest)[parts])


def _basins(tissue: Array, clear: Array) -> Array:
    """A watershed of the depth within `clear`, grown on through the rest of `tissue`."""
    depth = cv2.distanceTransform(clear.view(np.uint8), cv2.DIST_L2, 3).clip(0, len(clear))
    peaks = clear & (depth >= cv2.dilate(depth, SQUARE, iterations=2) - 0.5)
    numbers = cv2.connectedComponents(peaks.view(np.uint8))[1].astype(np.float32)
    deepest = max(float(depth.max()), 1)
    for level in (*(deepest * (0.9 / deepest) ** (step / 5) for step in range(6)), 0):
        free = tissue & (depth >= level) & (numbers == 0)
        while (reached := free & ((grown := cv2.dilate(numbers, SQUARE)) > 0)).any():
            np.copyto(numbers, grown, where=reached)
            free ^= reached
    return numbers.astype(np.int32)


def _joined(parts: Array, seam: Array, smallest: float) -> Array:
    """For each part, the number of its leaf. The faintest border goes first, and scraps last."""
    borders = _borders(parts, seam)
    areas = np.bincount(parts.ravel(), ((1 - seam) ** 2).ravel()).tolist()  # a seam is no one's
    leaves = np.arange(len(areas))

    def cost(one: int, other: int) -> float:
        total, length = borders[one][other]
        chance, (small, large) = total / length, sorted((areas[one], areas[other]))
        is_scrap = small < max(smallest, _SCRAP * large)
        width = min(length / math.sqrt(small + 1) / _NECK, 1)
        return chance if chance < max(_SEAM * width**_NARROWING, _FAINTEST) or is_scrap else np.inf

    queue = sorted(
        (cost(one, other), one, other) for one in borders for other in borders[one] if one < other
    )
    while queue and queue[0][0] < np.inf:
        then, one, other = heapq.heappop(queue)
        if other not in borders[one] or cost(one, other) != then:
            continue
        leaves[leaves == other], areas[one] = one, areas[one] + areas[other]
        for third, (total, length) in borders.pop(other).items():
            del borders[third][other]
            if third != one:
                own = borders[one].get(third, (0, 0))
                borders[one][third] = borders[third][one] = own[0] + total, own[1] + length
        for third in borders[one]:
            heapq.heappush(queue, (cost(one, third), one, third))
    return leaves


def _borders(parts: Array, seam: Array) -> dict[int, dict[int, tuple[float, int]]]:
    """For each two parts that meet, the sum of the chances along their border, and its length."""
    flat, width = parts.ravel(), parts.shape[1]
    below = np.flatnonzero(flat[width:] != flat[:-width])
    beside = np.flatnonzero(flat[1:] != flat[:-1])
    beside = beside[beside % width < width - 1]
    cells = np.stack([np.concatenate([below, beside]), np.concatenate([below + width, beside + 1])])
    low, high = flat[cells].min(axis=0).astype(np.int64), flat[cells].max(axis=0)
    pairs, which = np.unique(low << 32 | high, return_inverse=True)
    totals, lengths = np.bincount(which, seam.ravel()[cells].max(axis=0)), np.bincount(which)
    borders: dict[int, dict[int, tuple[float, int]]] = defaultdict(dict)
    for pair, total, length in zip(pairs.tolist(), totals.tolist(), lengths.tolist(), strict=True):
        one, other = divmod(pair, 1 << 32)
        if one:
            borders[one][other] = borders[other][one] = total, length
    return borders


def regions_of(view: View, numbers: Array) -> list[LeafRegion]:
    """Largest first."""
    areas = np.bincount(numbers.ravel())
    chances = np.bincount(numbers.ravel(), sigmoid(view.maps[LEAF]).ravel()) / np.maximum(areas, 1)
    return [
        LeafRegion(view, outline_of(view, numbers == number), float(chances[number]))
        for number in (1 + np.argsort(-areas[1:], kind="stable")).tolist()
        if areas[number] >= FEWEST_CELLS
    ]


def outline_of(view: View, mask: Array) -> Array:
    """Each cell's share of this leaf, less a half."""
    share = sigmoid(view.maps[LEAF]) - 0.5
    return np.where(mask == (share > 0), share, (mask - np.float32(0.5)) * (2 * _EDGE))
