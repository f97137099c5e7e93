"""Find each leaf in a frame, and look again, closer, where the frame has more to give."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, box_of, extent, grow, place, quantile, resize, size_of
from leafcheck.frames.alignment import align, needs_alignment
from leafcheck.frames.frame import Frame
from leafcheck.frames.reflectance import balanced_on_backdrop
from leafcheck.inspection.preprocessing import fitted_size, picture_of

if TYPE_CHECKING:
    from leafcheck.inspection.model import Model

MOST_LEAVES = 200
# Input sides, as multiples of the model's size. All were chosen on the train folders.
_SEARCH = 2.5  # for leaves too small to show at first
_CLOSER = (0.625, 1.375, 2.0)  # the least; the most for ordinary photos; the most for large ones
_WORTH_A_CLOSER_LOOK = 1.2  # gain in resolution
_MARGIN = 0.08
# Mean leaf probability over a region.
_CANDIDATE, _LEAF, _SECOND_LEAF = 0.65, 0.86, 0.9
_FEWEST_CELLS = 4
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class View:
    """One pass of the field network over part of a frame. Maps have a cell for each 4x4 pixels."""

    frame: Frame
    box: Box
    light: Array  # (H, W, frame's bands) float32
    picture: Array  # (H, W, network's bands) uint8
    leaf: Array  # logits
    lesion: Array  # logits: is there any lesion in the cell?
    cover: Array  # logits: the share of the cell that is lesion
    correction: Array  # (network's bands, h, w): what would make the picture healthy
    code: Array  # (features, h / 4, w / 4)
    misaligned: tuple[str, ...] = ()

    @cached_property
    def cells(self) -> Array:
        """The light in each cell."""
        return resize(self.light, size_of(self.leaf))


@dataclass(frozen=True, eq=False)
class Sighting:
    """One leaf in a view."""

    view: View
    mask: Array  # bool, by cell
    confidence: float

    @cached_property
    def box(self) -> Box:
        return place(box_of(self.mask), size_of(self.mask), self.view.box)

    @cached_property
    def area(self) -> float:
        """In the frame's pixels."""
        return np.count_nonzero(self.mask) / self.mask.size * math.prod(extent(self.view.box))

    @cached_property
    def outline(self) -> Array:
        """Above 0 on this leaf alone; unlike the mask, it interpolates to a smooth edge."""
        return np.where(self.mask, self.view.leaf, -np.abs(self.view.leaf))

    @cached_property
    def interior(self) -> Array:
        """The cells that hold no background, or the whole mask where the leaf is too thin."""
        inner = cv2.erode(self.mask.view(np.uint8), _SQUARE).view(bool)
        return inner if np.count_nonzero(inner) >= _FEWEST_CELLS else self.mask

    @cached_property
    def levels(self) -> dict[str, float]:
        """The leaf's median light in each band."""
        inner = self.view.cells[self.interior]
        middle = np.partition(inner, len(inner) // 2, axis=0)[len(inner) // 2]
        return dict(zip(self.view.frame.bands, middle.tolist(), strict=True))


def find_leaves(frame: Frame, model: "Model") -> tuple[View, list[Sighting]]:
    """The view of the whole frame, and its leaves from the top left."""
    lost: list[str] = []
    if needs_alignment(frame):
        frame, lost = align(frame, frame.box)
    if frame.linear and frame.tint is None:
        frame = balanced_on_backdrop(frame)
    whole = _look(frame, frame.box, model.size, model, lost)
    candidates = _regions(whole)
    side = math.sqrt(math.prod(frame.size))
    if side > 2 * model.size and all(one.mask.mean() < 0.015 for one in candidates):
        candidates = _regions(_look(frame, frame.box, min(side, _SEARCH * model.size), model, lost))
    candidates = _without_clutter(candidates)[: MOST_LEAVES + 1]
    leaves = [
        leaf for one in candidates for leaf in _closer(one, model) if leaf.confidence >= _LEAF
    ]
    return whole, _in_reading_order(_subjects(leaves, frame))


def run_field(model: "Model", frame: Frame, box: Box, light: Array) -> View:
    picture = picture_of(frame, light, model.bands)
    maps, code = model.network.run(picture)
    return View(frame, box, light, picture, maps[0], maps[1], maps[2], maps[3:], code)


def _look(frame: Frame, box: Box, side: float, model: "Model", misaligned: list[str]) -> View:
    view = run_field(model, frame, box, frame.region(box, fitted_size(extent(box), side)))
    if misaligned:
        view = replace(view, misaligned=tuple(misaligned))
    infrared = next((band for band in ("NIR", "RE") if band in frame.bands), None)
    return view if infrared is None or infrared in misaligned else _with_infrared(view, infrared)


def _with_infrared(view: View, band: str) -> View:
    """Leaves are bright in the infrared, and green cloth and plastic seldom are."""
    found = view.leaf > 0
    if np.count_nonzero(found) < _FEWEST_CELLS:
        return view
    infrared = view.cells[..., view.frame.bands.index(band)]
    share = infrared / max(quantile(infrared[found], 0.7), 1e-20)
    dull = (share < 0.25) & (view.lesion < 0)  # dead tissue stays in, however dark
    if np.count_nonzero(dull & found) > 0.6 * np.count_nonzero(found):
        return view
    vote = np.where(dull, -6, 0)
    if (share[~found] < 0.25).sum() > 0.8 * (~found).sum():  # a backdrop that is dark in infrared
        vote = np.where(share > 0.55, 4, vote)
    return replace(view, leaf=view.leaf + vote.astype(np.float32))


def _regions(view: View) -> list[Sighting]:
    """Connected leaf-like regions, largest first."""
    count, labels = cv2.connectedComponents((view.leaf > 0).view(np.uint8), connectivity=4)
    areas = np.bincount(labels.ravel(), minlength=count)
    confidence = np.bincount(labels.ravel(), sigmoid(view.leaf).ravel(), count) / np.maximum(
        areas, 1
    )
    return [
        Sighting(view, labels == label, float(confidence[label]))
        for label in (1 + np.argsort(-areas[1:], kind="stable")).tolist()
        if areas[label] >= _FEWEST_CELLS and confidence[label] >= _CANDIDATE
    ]


def _without_clutter(candidates: list[Sighting]) -> list[Sighting]:
    """Beside a large leaf, a speck or a doubtful scrap is not worth a closer look."""
    return [
        one
        for one in candidates
        if one.area > 0.25 * candidates[0].area
        or (one.area > 0.01 * candidates[0].area and one.confidence > 0.8)
    ]


def _closer(candidate: Sighting, model: "Model") -> list[Sighting]:
    view, frame = candidate.view, candidate.view.frame
    small = max(extent(box_of(candidate.mask))) < 24  # cells; its outline is rough
    box = grow(candidate.box, 3 * _MARGIN if small else _MARGIN, frame.size)
    native = math.sqrt(math.prod(extent(box)))
    least, usual, most = (factor * model.size for factor in _CLOSER)
    side = max(min(native, max(usual, min(native / 3, most))), least)
    seen_at = native * math.sqrt(math.prod(size_of(view.light)) / math.prod(frame.size))
    if side < _WORTH_A_CLOSER_LOOK * seen_at:
        return [candidate]

    grid = size_of(candidate.mask)
    left, top, right, bottom = place(box, frame.size, (0, 0, *grid))
    before: Array = cv2.dilate(candidate.mask.view(np.uint8), _SQUARE)[top:bottom, left:right]
    lost: list[str] = []
    if needs_alignment(frame):
        frame, lost = align(frame, box, before)
    close = _look(frame, box, side, model, lost)
    before = resize(before.astype(np.float32), size_of(close.leaf)) > 0.5
    if not small:  # the wide view knows better what is background
        close = replace(
            close,
            leaf=np.where(
                cv2.dilate(before.view(np.uint8), _SQUARE, iterations=2),
                close.leaf,
                np.minimum(close.leaf, -4),
            ),
        )
    parts = [part for part in _regions(close) if before[part.mask].mean() > 0.4]
    if not small and sum(part.area for part in parts) < 0.7 * candidate.area:
        # The closer view lost much of the leaf. What it dropped may be the diseased part.
        wide = resize(
            np.where(candidate.mask, view.leaf, np.minimum(view.leaf, -2))[top:bottom, left:right],
            size_of(close.leaf),
        )
        close = replace(close, leaf=np.maximum(close.leaf, wide))
        parts = [
            replace(part, confidence=min(part.confidence, candidate.confidence))
            for part in _regions(close)
        ]
    return [part for part in parts if part.area > 0.12 * parts[0].area]


def _subjects(leaves: list[Sighting], frame: Frame) -> list[Sighting]:
    """The leaves that the photo is of: not doubtful or half-seen ones beside a larger leaf."""
    largest = max(leaves, key=lambda leaf: leaf.area, default=None)

    def counts(leaf: Sighting) -> bool:
        if largest is None or leaf.area > 0.6 * largest.area:
            return True
        cut_off = (
            leaf.box[0] == 0
            or leaf.box[1] == 0
            or leaf.box[2] == frame.size[0]
            or leaf.box[3] == frame.size[1]
        )
        return leaf.confidence >= _SECOND_LEAF and not (cut_off and leaf.area < 0.35 * largest.area)

    return [leaf for leaf in leaves if counts(leaf)]


def _in_reading_order(leaves: list[Sighting]) -> list[Sighting]:
    rows: list[list[Sighting]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.box[1] + leaf.box[3]):
        if not rows or (leaf.box[1] + leaf.box[3]) / 2 > rows[-1][0].box[3]:
            rows.append([])
        rows[-1].append(leaf)
    return [leaf for row in rows for leaf in sorted(row, key=lambda leaf: leaf.box[0])]


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
