"""Array types, and the resizing that every layer needs."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[int, int, int, int]  # left, top, right, bottom; the last two are exclusive
Size = tuple[int, int]  # width, height

SQUARE = np.ones((3, 3), np.uint8)  # a pixel and its neighbours
_AREA_CHANNELS = 4  # the most that OpenCV's area interpolation takes, but at whole ratios
_BILINEAR_REACH = 1.26  # shrinking by less skips no pixel, and is several times quicker


def resize(image: Array, size: Size) -> Array:
    """Resample (H, W) or (H, W, bands) to `size`: by averaging, or bilinear."""
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    whole_ratio = width % size[0] == 0 and height % size[1] == 0
    if image.ndim == 3 and image.shape[2] > _AREA_CHANNELS and not whole_ratio:
        starts = range(0, image.shape[2], _AREA_CHANNELS)
        return np.dstack([resize(image[..., at : at + _AREA_CHANNELS], size) for at in starts])
    if image.dtype == np.uint8 and (width, height) == (4 * size[0], 4 * size[1]):
        return halve(halve(image))  # in a third of the time
    shrinking = width > _BILINEAR_REACH * size[0] or height > _BILINEAR_REACH * size[1]
    resized = cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    )
    return resized.reshape(size[1], size[0], *image.shape[2:])


def halve(image: Array) -> Array:
    """Average 2x2 blocks, OpenCV's fast case. An odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return resize(image[: 2 * height, : 2 * width], (width, height))


def resample(pixels: Array, size: Size) -> Array:
    """`pixels` of any size and dtype as float32 at `size`, without a full-size float copy."""
    while pixels.shape[1] > 2 * size[0] and pixels.shape[0] > 2 * size[1]:
        pixels = halve(pixels)
    return resize(pixels.astype(np.float32, copy=False), size)


def band_sum(pixels: Array) -> Array:
    """Over the last axis, along which NumPy's own sum is slow."""
    return np.asarray(pixels @ np.ones(pixels.shape[-1], np.float32))


def shrunk(size: Size, longest: int) -> Size:
    """`size` in the same shape, with no side above `longest`."""
    scale = min(longest / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def extent(box: Box) -> Size:
    return box[2] - box[0], box[3] - box[1]


def crop(image: Array, box: Box) -> Array:
    return image[box[1] : box[3], box[0] : box[2]]


def box_of(mask: Array) -> Box:
    """The smallest box around the set pixels of `mask`."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return left, top, left + width, top + height


def grow(box: Box, margin: float, limit: Size) -> Box:
    """`box` widened on each side by `margin` of its longer side, kept inside `limit`."""
    pad = round(margin * max(box[2] - box[0], box[3] - box[1]))
    return (
        max(box[0] - pad, 0),
        max(box[1] - pad, 0),
        min(box[2] + pad, limit[0]),
        min(box[3] + pad, limit[1]),
    )


def place(box: Box, grid: Size, within: Box) -> Box:
    """Where `box`, given on a `grid` that spans `within`, lies in `within`'s coordinates."""
    across, down = (within[2] - within[0]) / grid[0], (within[3] - within[1]) / grid[1]
    left, top = within[0] + int(box[0] * across), within[1] + int(box[1] * down)
    right, bottom = within[0] + round(box[2] * across), within[1] + round(box[3] * down)
    return left, top, max(right, left + 1), max(bottom, top + 1)


def quantile(values: Array, share: float) -> float:
    """The element `share` of the way up the sorted `values`; far quicker than `np.quantile`."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def worst(values: Array, share: float, fewest: int, most: int) -> float:
    """The mean of the highest `share` of `values`, taking from `fewest` to `most` of them."""
    count = min(max(round(share * len(values)), fewest), most, len(values))
    return float(np.partition(values, -count)[-count:].mean())


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))


def stretched(own: int, length: int) -> Array:
    """For each of `length` places, the nearest of `own` that span the same distance."""
    return np.asarray((2 * np.arange(length) + 1) * own // (2 * length))
