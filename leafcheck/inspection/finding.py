"""Find each leaf in a frame, and look again, closer, where the frame has more to give."""

import math
from dataclasses import replace

import cv2
import numpy as np

from leafcheck.arrays import Box, crop, extent, grow, place, quantile, resize, size_of
from leafcheck.frames.alignment import align, follow_depth, needs_alignment
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.frames.reflectance import balanced_on_backdrop
from leafcheck.inspection.dark_patches import with_dark_patches_settled
from leafcheck.inspection.model import Model
from leafcheck.inspection.preprocessing import fitted_size
from leafcheck.inspection.sighting import FEWEST_CELLS, SQUARE, Sighting, View, run_field, sigmoid

MOST_LEAVES = 200
# Input sides, as multiples of the model's size. All were chosen on the train folders.
_SEARCH = 2.5  # for leaves too small to show at first
_CLOSER = (0.625, 1.375, 2.0)  # the least; the most for ordinary photos; the most for large ones
_WORTH_A_CLOSER_LOOK = 1.2  # gain in resolution
_MARGIN, _MOST_ROOM = 0.08, 27  # around a leaf, and the most margins around a rough outline
# Mean leaf probability over a region.
_CANDIDATE, _LEAF, _SECOND_LEAF = 0.65, 0.86, 0.93
_DOUBT = 0.04  # taken off where the two views disagree
_PLAIN = 0.03  # the usual change from one cell of a backdrop to the next, over its brightness
_LESION_VOTE = 1.5  # logits


def find_leaves(frame: Frame, model: Model) -> tuple[View, list[Sighting]]:
    """The view of the whole frame, and its leaves from the top left."""
    lost: list[str] = []
    if needs_alignment(frame):
        frame, lost = align(frame, frame.box)
    if frame.linear and frame.tint is None:
        frame = balanced_on_backdrop(frame)
    whole = _look(frame, frame.box, model.size, model, lost)
    candidates = _regions(whole)
    side = min(math.sqrt(math.prod(frame.size)) / 3, _SEARCH * model.size)
    if side > 1.5 * model.size and all(one.mask.mean() < 0.015 for one in candidates):
        candidates = _regions(_look(frame, frame.box, side, model, lost))
    candidates = _without_clutter(candidates)[: MOST_LEAVES + 1]
    leaves = [leaf for one in candidates for leaf in _closer(one, model)]
    return whole, _in_reading_order(_subjects(leaves, whole))


def _look(frame: Frame, box: Box, side: float, model: Model, misaligned: list[str]) -> View:
    light = frame.region(box, fitted_size(extent(box), side))
    # Flow also smears lesions, so it serves only a wide view, which a closer one will follow.
    if frame.separate_files and side <= model.size and math.prod(extent(box)) > 2 * side**2:
        light = follow_depth(frame, light)
    view = with_dark_patches_settled(run_field(model, frame, box, light))
    if misaligned:
        view = replace(view, misaligned=tuple(misaligned))
    infrared = next((band for band in ("NIR", "RE") if band in frame.bands), None)
    return view if infrared is None or infrared in misaligned else _with_infrared(view, infrared)


def _with_infrared(view: View, band: str) -> View:
    """Leaves are bright in the infrared, and green cloth and plastic seldom are."""
    bands = view.frame.bands
    infrared = view.cells[..., bands.index(band)]
    found = view.leaf > 0
    if np.count_nonzero(found) < FEWEST_CELLS:  # the spectrum may show what the picture does not
        visible = view.cells[..., [at for at, name in enumerate(bands) if name in VISIBLE]].max(
            axis=2
        )
        found = (infrared > 1.5 * visible) & (infrared > 0.3 * infrared.max())
    if np.count_nonzero(found) < FEWEST_CELLS:
        return view
    share = infrared / max(quantile(infrared[found], 0.7), 1e-20)
    dull = (share < 0.25) & (view.lesion < 0)  # dead tissue stays in, however dark
    if np.count_nonzero(dull & found) > 0.6 * np.count_nonzero(found):
        return view
    vote = np.where(dull, -6, 0)
    if (share[~found] < 0.25).sum() > 0.8 * (~found).sum():  # a backdrop that is dark in infrared
        vote = np.where(share > 0.55, 6, vote)
    floor = 0.25 * np.median(view.cells[found], axis=0)
    dark = np.logical_and.reduce([view.light[..., at] <= level for at, level in enumerate(floor)])
    holes = resize(cv2.dilate(dark.view(np.uint8), SQUARE) * 255, size_of(found)) > 0
    return replace(view, leaf=view.leaf + vote.astype(np.float32), holes=holes)


def _regions(view: View) -> list[Sighting]:
    """Connected leaf-like regions, largest first."""
    # Dark dead tissue can pass for a shadow or a hole, so a sure lesion counts toward the leaf.
    tissue = np.where(view.lesion > 0, view.leaf + _LESION_VOTE, view.leaf) > 0
    count, labels = cv2.connectedComponents(tissue.view(np.uint8), connectivity=4)
    areas = np.bincount(labels.ravel(), minlength=count)
    confidence = np.bincount(labels.ravel(), sigmoid(view.leaf).ravel(), count) / np.maximum(
        areas, 1
    )
    return [
        Sighting(view, labels == label, float(confidence[label]))
        for label in (1 + np.argsort(-areas[1:], kind="stable")).tolist()
        if areas[label] >= FEWEST_CELLS and confidence[label] >= _CANDIDATE
    ]


def _without_clutter(candidates: list[Sighting]) -> list[Sighting]:
    """Beside a large leaf, a speck or a doubtful scrap is not worth a closer look."""
    return [
        one
        for one in candidates
        if one.area > 0.25 * candidates[0].area
        or (one.area > 0.01 * candidates[0].area and one.confidence > 0.8)
    ]


def _closer(candidate: Sighting, model: Model, room: int = 3) -> list[Sighting]:
    view, frame = candidate.view, candidate.view.frame
    small = np.count_nonzero(candidate.mask) < 250  # cells; its outline is rough
    box = grow(candidate.box, room * _MARGIN if small else _MARGIN, frame.size)
    native = math.sqrt(math.prod(extent(box)))
    least, usual, most = (factor * model.size for factor in _CLOSER)
    if math.prod(frame.size) > (2 * model.size) ** 2:  # time to spare, beside decoding it
        least = model.size
    side = max(min(native, max(usual, min(native / 3, most))), least)
    seen_at = native * math.sqrt(math.prod(size_of(view.light)) / math.prod(frame.size))
    if side < _WORTH_A_CLOSER_LOOK * seen_at:
        return [candidate]

    window = place(box, frame.size, (0, 0, *size_of(candidate.mask)))
    around = crop(cv2.dilate(candidate.mask.view(np.uint8), SQUARE), window)
    lost: list[str] = []
    if needs_alignment(frame):
        frame, lost = align(frame, box, around)
    close = _look(frame, box, side, model, lost)
    expected = resize(around.astype(np.float32), size_of(close.leaf)) > 0.5
    if not small:  # the wide view knows better what is background
        allowed = cv2.dilate(expected.view(np.uint8), SQUARE, iterations=2)
        close = replace(close, leaf=np.where(allowed, close.leaf, np.minimum(close.leaf, -4)))
    parts = [part for part in _regions(close) if expected[part.mask].mean() > 0.4]
    if small and room < _MOST_ROOM and any(map(_runs_off_the_view, parts)):
        return _closer(candidate, model, 3 * room)
    if (
        not small
        and sum(part.area for part in parts if part.confidence >= _LEAF) < 0.8 * candidate.area
    ):
        # The closer view lost much of the leaf. What it dropped may be the diseased part.
        wide = resize(crop(candidate.outline, window), size_of(close.leaf))
        parts = [
            replace(part, confidence=min(part.confidence, candidate.confidence - _DOUBT))
            for part in _regions(replace(close, leaf=np.maximum(close.leaf, wide)))
        ]
    return [part for part in parts if part.area > 0.12 * parts[0].area]


def _runs_off_the_view(leaf: Sighting) -> bool:
    """Whether the wide view saw only part of this leaf. The frame's own edges do not count."""
    view = leaf.view
    edges = (leaf.mask[:, 0], leaf.mask[0], leaf.mask[:, -1], leaf.mask[-1])
    return any(
        edge.mean() > 0.1 and own != outer
        for edge, own, outer in zip(edges, view.box, view.frame.box, strict=True)
    )


def _subjects(leaves: list[Sighting], whole: View) -> list[Sighting]:
    """The leaves that the photo is of.

    On a plain backdrop that is all of them. In the field, a small leaf that is doubtful or cut
    off by the frame is background foliage.
    """
    sure = [leaf for leaf in leaves if leaf.confidence >= _LEAF]
    if len(leaves) < 2 or not sure:
        return sure
    largest, (width, height) = max(leaf.area for leaf in sure), whole.frame.size
    if _on_plain_backdrop(whole):  # the doubtful one may be the worst diseased
        return [leaf for leaf in leaves if leaf.confidence >= _LEAF or leaf.area > 0.15 * largest]

    def counts(leaf: Sighting) -> bool:
        left, top, right, bottom = leaf.box
        cut_off = min(left, top, width - right, height - bottom) == 0
        return leaf.area > 0.7 * largest or (leaf.confidence >= _SECOND_LEAF and not cut_off)

    return [leaf for leaf in sure if counts(leaf)]


def _on_plain_backdrop(whole: View) -> bool:
    green = resize(whole.picture[..., 1].astype(np.float32), size_of(whole.leaf))
    steps = np.abs(np.diff(green))[whole.leaf[:, 1:] < -2]
    return len(steps) > 0 and quantile(steps, 0.6) < _PLAIN * max(float(green.mean()), 60)


def _in_reading_order(leaves: list[Sighting]) -> list[Sighting]:
    rows: list[list[Sighting]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.box[1] + leaf.box[3]):
        if not rows or (leaf.box[1] + leaf.box[3]) / 2 > rows[-1][0].box[3]:
            rows.append([])
        rows[-1].append(leaf)
    return [leaf for row in rows for leaf in sorted(row, key=lambda leaf: leaf.box[0])]
