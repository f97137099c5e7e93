"""What the field network saw in part of a frame, and one leaf within that."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, box_of, extent, place, resize, size_of
from leafcheck.frames.frame import Frame
from leafcheck.inspection.preprocessing import picture_of

if TYPE_CHECKING:
    from leafcheck.inspection.model import Model

FEWEST_CELLS = 4
SQUARE = np.ones((3, 3), np.uint8)
_SAMPLE = 900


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
    holes: Array | None = None  # cells with a pixel that is dark in every band, infrared too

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
        return np.where(self.mask, np.maximum(self.view.leaf, 0.3), -np.abs(self.view.leaf))

    @cached_property
    def interior(self) -> Array:
        """The cells that hold no background, or the whole mask where the leaf is too thin."""
        inner = cv2.erode(self.mask.view(np.uint8), SQUARE).view(bool)
        if self.view.holes is not None:
            inner &= ~self.view.holes
        return inner if np.count_nonzero(inner) >= FEWEST_CELLS else self.mask

    def some_cells(self, cells: Array) -> Array:
        """An even sample of the interior's rows of `cells` (h, w, bands): enough for a median."""
        places = np.flatnonzero(self.interior)
        return cells.reshape(-1, cells.shape[2]).take(places[:: len(places) // _SAMPLE + 1], axis=0)

    @cached_property
    def levels(self) -> dict[str, float]:
        """The leaf's median light in each band."""
        inner = self.some_cells(self.view.cells)
        middle = np.partition(inner, len(inner) // 2, axis=0)[len(inner) // 2]
        return dict(zip(self.view.frame.bands, middle.tolist(), strict=True))


def run_field(model: "Model", frame: Frame, box: Box, light: Array) -> View:
    picture = picture_of(frame, light, model.bands)
    maps, code = model.network.run(picture)
    return View(frame, box, light, picture, maps[0], maps[1], maps[2], maps[3:], code)


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
