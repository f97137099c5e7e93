"""One leaf's place in a frame, and the field network's view of it."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, Box, Size, box_of, extent, place, resize, size_of
from leafcheck.frames.frame import Frame

FEWEST_CELLS = 4
_SAMPLE = 900


@dataclass(frozen=True, eq=False)
class View:
    """One pass of the field network over part of a frame."""

    frame: Frame
    box: Box
    light: Array  # (H, W, frame's bands) float32
    picture: Array  # (H, W, network's bands) uint8
    maps: Array  # (channels, H / 4, W / 4), in the order of `model.channels`
    code: Array  # (features, h, w), on a coarser grid
    misaligned: tuple[str, ...] = ()

    @cached_property
    def grid(self) -> Size:
        """Cells across and down."""
        return size_of(self.maps[0])

    @cached_property
    def colours(self) -> Array:
        """The picture's R, G and B in each cell, as float32."""
        return resize(np.ascontiguousarray(self.picture[..., :3]), self.grid).astype(np.float32)

    @cached_property
    def cells(self) -> Array:
        """The light in each cell."""
        return resize(self.light, self.grid)


@dataclass(frozen=True, eq=False)
class LeafRegion:
    view: View
    outline: Array  # by cell: above 0 on this leaf alone, and interpolates to a smooth edge
    confidence: float  # that it is a leaf
    skipped_because: str | None = None
    retake_because: str | None = None

    @cached_property
    def mask(self) -> Array:
        return self.outline > 0

    @cached_property
    def box(self) -> Box:
        return place(box_of(self.mask), self.view.grid, self.view.box)

    def box_in(self, size: Size) -> Box:
        """Where the leaf lies in a picture of `size` that spans its view."""
        return place(box_of(self.mask), self.view.grid, (0, 0, *size))

    @cached_property
    def cell_count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def area(self) -> float:
        """In the frame's pixels."""
        return self.cell_count / self.mask.size * math.prod(extent(self.view.box))

    @cached_property
    def interior(self) -> Array:
        """The cells that hold no background, or the whole mask where the leaf is too thin."""
        inner = cv2.erode(self.mask.view(np.uint8), SQUARE).view(bool)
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

    def mean_of(self, code: Array) -> Array:
        """The mean over this leaf of `code` (features, h, w), which spans its view."""
        weights = resize(self.mask.astype(np.float32), size_of(code[0])).ravel()
        return np.asarray(code.reshape(len(code), -1) @ (weights / max(float(weights.sum()), 1e-6)))
