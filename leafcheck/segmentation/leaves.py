"""Find every leaf in a frame. One that is not to be judged says why; none is dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array
from leafcheck.frames.frame import Frame
from leafcheck.model.field import FieldNetwork
from leafcheck.region import LeafRegion, View
from leafcheck.segmentation.backdrop import is_plain, strays
from leafcheck.segmentation.looking import look_at_whole, look_closer, look_for_seams, search
from leafcheck.segmentation.quality import FEWEST_PIXELS
from leafcheck.segmentation.splitting import number_leaves, regions_of

MOST_LEAVES = 200
DOUBTFUL, BACKGROUND = "it may not be a leaf", "it is in the background"
CUT_OFF, TOO_MANY = "it is mostly out of view", f"over {MOST_LEAVES} leaves: lay out fewer"
# Chosen on the train folders and unseen/tuning.
_LEAF_LIKE, _LEAF = 0.7, 0.85  # the mean chance of leaf over a region
_CRUMB = 0.03  # of the largest leaf's area, and also too small to judge
_SUBJECT = 1 / 8  # in the field, the least of the largest leaf's area
_IN_VIEW = 0.17  # the most of a smaller leaf's outline that is the frame's edge


@dataclass(frozen=True, eq=False)
class Segmentation:
    whole: View
    regions: list[LeafRegion]  # from the top left
    on_plain_backdrop: bool = False  # then every leaf was laid there to be judged

    @property
    def subjects(self) -> list[LeafRegion]:
        return [one for one in self.regions if not one.skipped_because]

    @property
    def largest(self) -> LeafRegion | None:
        return _largest(self.subjects)


def segment(frame: Frame, finder: FieldNetwork) -> Segmentation:
    whole = look_at_whole(frame, finder)
    regions, plain, unknown = _survey(whole)
    while (finer := search(whole, regions, unknown, finder)) is not whole:
        whole, (regions, plain, unknown) = finer, _survey(finer)
    pieces = cv2.connectedComponents(_tissue(whole, regions).view(np.uint8))[0] - 1
    if plain and len(regions) > pieces:  # some leaves touch, so others may
        whole = look_for_seams(whole, finder)
        regions, plain, unknown = _survey(whole)
    if sum(one.confidence >= _LEAF for one in regions) > MOST_LEAVES:
        return Segmentation(whole, [replace(one, skipped_because=TOO_MANY) for one in regions])

    tissue = _tissue(whole, regions)
    largest = _largest(regions)
    regions = [
        replace(one, skipped_because=reason)
        if largest and not plain and (reason := _why_not_a_subject(one, largest))
        else look_closer(one, tissue & ~one.mask, finder)
        for one in regions
    ]
    seen = (look_closer(one, tissue, finder) for one in (unknown or [])[:MOST_LEAVES])
    regions += [one for one in seen if one.confidence >= _LEAF]
    regions = [one for one in regions if one.confidence >= _LEAF_LIKE]
    # Among leaves that were laid out, the doubtful one may be the worst diseased.
    sure = [one.area for one in regions if plain and one.confidence >= _LEAF]
    regions = [
        one
        if one.skipped_because
        or one.confidence >= _LEAF
        or (sure and one.area > _SUBJECT * max(sure))
        else replace(one, skipped_because=DOUBTFUL)
        for one in regions
    ]
    return Segmentation(whole, _in_reading_order(regions), plain)


def _survey(whole: View) -> tuple[list[LeafRegion], bool, list[LeafRegion] | None]:
    """What is leaf-like, whether it lies on a plain backdrop, and if so, what else does."""
    regions, plain = _leaf_like(whole), is_plain(whole)
    return regions, plain, strays(whole, _tissue(whole, regions)) if plain else None


def _largest(regions: Sequence[LeafRegion]) -> LeafRegion | None:
    """Of those that are surely leaves, if any: a doubtful one may be a patch of the backdrop."""
    return max(regions, key=lambda one: (one.confidence >= _LEAF, one.area), default=None)


def _tissue(whole: View, regions: Sequence[LeafRegion]) -> Array:
    return reduce(np.logical_or, (one.mask for one in regions), np.zeros(whole.grid[::-1], bool))


def _leaf_like(view: View) -> list[LeafRegion]:
    """Largest first, without crumbs beside a leaf, such as a bit of its stalk."""
    regions = [one for one in regions_of(view, number_leaves(view)) if one.confidence >= _LEAF_LIKE]
    return [one for one in regions if one.area > min(_CRUMB * regions[0].area, FEWEST_PIXELS**2)]


def _why_not_a_subject(leaf: LeafRegion, largest: LeafRegion) -> str | None:
    if leaf.cell_count < _SUBJECT * largest.cell_count:
        return BACKGROUND
    mask = leaf.mask.view(np.uint8)
    rim = leaf.cell_count - cv2.countNonZero(cv2.erode(mask, SQUARE, borderValue=(0,)))
    on_edge = leaf.cell_count - np.count_nonzero(mask[1:-1, 1:-1])
    cut_off = on_edge > _IN_VIEW * rim and leaf.cell_count < 0.5 * largest.cell_count
    return CUT_OFF if cut_off else None


def _in_reading_order(leaves: Sequence[LeafRegion]) -> list[LeafRegion]:
    rows: list[list[LeafRegion]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.box[1] + leaf.box[3]):
        if not rows or (leaf.box[1] + leaf.box[3]) / 2 > rows[-1][0].box[3]:
            rows.append([])
        rows[-1].append(leaf)
    return [leaf for row in rows for leaf in sorted(row, key=lambda leaf: leaf.box[0])]
