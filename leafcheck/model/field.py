"""The field network at scan time: it finds leaves in a view, and measures each."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, sigmoid, size_of, worst
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.model.channels import CORRECTION, COVER, HOLE, LESION, SEAM
from leafcheck.model.measurement import Measurement
from leafcheck.model.preprocessing import (
    INPUT_SIDES,
    PATCH,
    for_backbone,
    picture_of,
    token_grid,
    windows,
)
from leafcheck.model.runtime import Runs, Shape
from leafcheck.region import LeafRegion, View

# The definition of s_x, which a model file's threshold is in terms of.
_WORST_SHARE, _WORST_CELLS = 0.015, (6, 56)
_ERROR_FLOOR = 0.01  # of the picture's range: what a healthy leaf's correction comes to
_POWER = 3  # its root brings the worst leaves to a few times the threshold, not hundreds
TOKEN_FEATURES, _CODE_FEATURES = 768, 96
_NEVER, _ALWAYS = -12, 80  # logits


@dataclass(frozen=True, eq=False)
class FieldNetwork:
    bands: tuple[str, ...]
    autoencoder: Runs
    backbone: Runs | None  # a model file of version 1 has none
    finds_leaves: bool  # and so has already seen each leaf that it is asked to measure

    def look(self, frame: Frame, box: Box, light: Array, *, one_leaf: bool = False) -> View:
        """A wide view is seen in windows, unless it is of `one_leaf`, which needs all its parts."""
        picture = picture_of(frame, light, self.bands)
        return View(frame, box, light, picture, *self.run(picture, one_leaf=one_leaf))

    def run(self, picture: Array, *, one_leaf: bool = False) -> tuple[Array, Array]:
        """The maps and the code of a prepared picture."""
        if self.backbone is None:
            maps, code = self.autoencoder.run(picture=picture)
            return np.insert(maps, [SEAM] * (CORRECTION - SEAM), _NEVER, axis=0), code
        small = for_backbone(picture, token_grid(size_of(picture)))
        rows = [[small]] if one_leaf else windows(small)
        parts = [[self.backbone.run(picture=window)[0] for window in row] for row in rows]
        tokens = parts[0][0] if len(rows) == len(rows[0]) == 1 else np.block(parts)  # it copies
        maps, coarse = self.autoencoder.run(picture=picture, tokens=tokens)
        for fine, logits in zip(maps[:CORRECTION], coarse, strict=True):
            fine += cv2.resize(logits, size_of(fine))
        return maps, tokens

    def measure(self, leaf: LeafRegion) -> Measurement:
        """The reconstruction error, weighted by how sure the network is of a lesion."""
        view = (
            leaf.view
            if self.finds_leaves
            else self.look(leaf.view.frame, leaf.view.box, leaf.view.light)
        )
        maps = view.maps
        size = np.abs(maps[CORRECTION:]).mean(axis=0) + _ERROR_FLOOR
        # np.logaddexp takes eight times as long.
        sure = np.log1p(np.exp(np.minimum(maps[LESION], _ALWAYS)))
        error = np.cbrt(sure * np.sqrt(np.sqrt(size)))
        return Measurement(
            leaf.mask,
            s_x_of(error[leaf.mask]),
            leaf.mean_of(view.code[:: len(view.code) // _CODE_FEATURES]),
            error,
            maps[CORRECTION:][: len(VISIBLE)],
            sigmoid(maps[COVER]),
            VISIBLE,
            holes=sigmoid(maps[HOLE]),
            tokens=view.code if self.backbone else None,
        )


def s_x_of(errors: Array) -> float:
    """From the errors of a leaf's cells."""
    return math.pow(worst(errors**_POWER, _WORST_SHARE, *_WORST_CELLS), 1 / _POWER)


def input_shapes(bands: int, has_backbone: bool) -> list[dict[str, tuple[Shape, Shape, Shape]]]:
    """For the autoencoder, then the backbone: each input's least, usual and largest shape."""
    least, usual, most = (2, *(token_grid((side, side))[0] for side in (256, INPUT_SIDES[1])))

    def bounds(shape: Callable[[int], Shape], *sides: int) -> tuple[Shape, Shape, Shape]:
        return shape(sides[0]), shape(sides[1]), shape(sides[2])

    picture = bounds(lambda side: (side, side, bands), INPUT_SIDES[0], 256, INPUT_SIDES[1])
    if not has_backbone:
        return [{"picture": picture}]
    tokens = bounds(lambda side: (TOKEN_FEATURES, side, side), least, usual, most)
    small = bounds(lambda side: (side * PATCH, side * PATCH, len(VISIBLE)), least, usual, most)
    return [{"picture": picture, "tokens": tokens}, {"picture": small}]
