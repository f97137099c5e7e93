"""A result's leaf, reconstruction and heatmap as RGB pictures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, Size, crop, extent, grow, place, resize, size_of
from leafcheck.display.palette import heat_colours
from leafcheck.result import LESION_VALUE, Leaf, Result


class Layers(NamedTuple):
    photo: Array
    correction: Array  # int16, from the photo to its reconstruction
    heat: Array
    numbers: Array  # each leaf's, from 1; then those of the skipped ones
    leaf: Array  # bool, without the skipped ones
    lesion: Array  # bool

    @property
    def reconstruction(self) -> Array:
        return cv2.add(self.photo, self.correction, dtype=cv2.CV_8U)

    @property
    def heatmap(self) -> Array:
        """Heat on the leaves, over a dim grey copy of the rest."""
        grey = cv2.cvtColor(
            cv2.cvtColor(self.photo, cv2.COLOR_RGB2GRAY) // 6 + 8, cv2.COLOR_GRAY2RGB
        )
        return cv2.copyTo(heat_colours(self.heat), self.leaf.view(np.uint8), grey)


def every_leaf(result: Result) -> Sequence[Leaf]:
    return *result.leaves, *result.skipped_leaves


def focus(result: Result) -> Box:
    """What to show: the whole frame, unless the leaves are too small in it to see."""
    size = result.size or (1, 1)
    if result.leaves:
        boxes = (leaf.box for leaf in every_leaf(result))
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        around = grow((min(lefts), min(tops), max(rights), max(bottoms)), 0.12, size)
        if math.prod(extent(around)) < 0.25 * math.prod(size):
            return around
    return 0, 0, *size


def fit_into(shape: Size, limit: Size) -> Size:
    scale = min(limit[0] / shape[0], limit[1] / shape[1])
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def layers(result: Result, box: Box, size: Size) -> Layers:
    """`box` of an inspected frame, drawn at `size`."""
    if result.picture is None or result.size is None:
        raise ValueError(f"{result.source} was not inspected, so it has no picture")
    photo = _into(result.picture, (0, 0, *result.size), box, size)[0].copy()
    correction = np.zeros(photo.shape, np.int16)
    heat, numbers = np.zeros(size[::-1], np.float32), np.zeros(size[::-1], np.uint16)
    lesion = np.zeros(size[::-1], bool)
    for number, maps in enumerate((leaf.maps for leaf in every_leaf(result)), 1):
        if maps is None or not _overlap(maps.box, box):
            continue
        shares, where = _into((maps.mask > 0) * np.uint8(255), maps.box, box, size)
        inside, own = shares > 127, maps.heat
        if (step := round(own.shape[1] / inside.shape[1])) > 1:
            # Shrinking must neither average a spot away nor spread it over its whole pixel.
            own = (own + cv2.dilate(own, np.ones((step, step), np.uint8))) / 2
        change = np.ascontiguousarray(np.moveaxis(maps.correction, 0, -1) * 255, np.int16)
        closer = (
            [] if np.may_share_memory(maps.picture, result.picture) else [(photo, maps.picture)]
        )
        for canvas, layer in (*closer, (heat, own), (correction, change)):
            scaled = _into(layer, maps.box, box, size)[0]
            cv2.copyTo(scaled, inside.view(np.uint8), crop(canvas, where))
        crop(numbers, where)[inside] = number
        if (marked := (maps.mask == LESION_VALUE) * np.uint8(255)).any():
            crop(lesion, where)[_into(marked, maps.box, box, size)[0] > 80] = True
    leaves = (numbers > 0) & (numbers <= len(result.leaves))
    return Layers(photo, correction, heat, numbers, leaves, lesion)


def _overlap(one: Box, other: Box) -> bool:
    return all(one[at] < other[at + 2] and other[at] < one[at + 2] for at in (0, 1))


def _into(image: Array, spans: Box, box: Box, size: Size) -> tuple[Array, Box]:
    """The part of `image` that shows in `box`, scaled for a canvas of `size`, and where."""
    shared = (
        max(spans[0], box[0]),
        max(spans[1], box[1]),
        min(spans[2], box[2]),
        min(spans[3], box[3]),
    )

    def within(outer: Box, grid: Size) -> Box:
        moved = (
            shared[0] - outer[0],
            shared[1] - outer[1],
            shared[2] - outer[0],
            shared[3] - outer[1],
        )
        return place(moved, extent(outer), (0, 0, *grid))

    where = within(box, size)
    return resize(crop(image, within(spans, size_of(image))), extent(where)), where


def snapshot(result: Result, side: int = 160) -> bytes | None:
    """A small JPEG of the leaf beside its heatmap, for the scan log."""
    if result.picture is None:
        return None
    box = focus(result)
    drawn = layers(result, box, fit_into(extent(box), (side, side)))
    return encode(np.hstack([drawn.photo, drawn.heatmap]), ".jpg", 75)


def encode(picture: Array, suffix: str, quality: int = 90) -> bytes:
    ordered = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture
    return cv2.imencode(
        suffix, ordered, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    )[1].tobytes()
