"""From a frame's own numbers to the 8-bit picture that a network takes.

Training, export, calibration and scanning all go through `prepare`. It scales each picture by its
own brightest parts, so neither exposure nor a guess at the bit depth changes the result.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from leafcheck.arrays import Array, Size, quantile, resize, size_of
from leafcheck.frames.bands import VISIBLE, visible
from leafcheck.frames.frame import Frame

STRIDE = 4  # pixels a side in one cell of a network's maps
SIZE_STEP = 32  # of an input's sides; a version 1 field network halves them five times
PATCH = 14  # pixels a side in one of the backbone's tokens
INPUT_SIDES = (64, 1536)  # the least and the most
_FEWEST_TOKENS, _MOST_TOKENS = 7, 48  # a side
_MOST_AT_ONCE, _WINDOW = 18, 16  # tokens a side: of a view that is seen whole, and of a part
_PEAK = 236.7  # where the bright parts land; not a round number, so that rounding has no ties
_GAMMA = 1 / 2.2
_FLARE = 0.003  # of the brightest; a lens has as much, and below it an instrument has only noise


def fitted_size(size: Size, side: float) -> Size:
    """A network input of about `side` squared pixels, in about the shape of `size`."""
    stretch = min(max(math.sqrt(size[0] / size[1]), 1 / 3), 3)
    width, height = (
        min(max(round(length / SIZE_STEP) * SIZE_STEP, INPUT_SIDES[0]), INPUT_SIDES[1])
        for length in (side * stretch, side / stretch)
    )
    return width, height


def picture_of(frame: Frame, light: Array, wanted: Sequence[str] = VISIBLE) -> Array:
    """`prepare` for `light` taken from `frame`."""
    if frame.tint is not None:
        light = (light - np.float32(frame.veil)) / np.array(frame.tint, np.float32)
    return prepare(light, frame.bands, wanted, linear=frame.linear)


def prepare(
    values: Array, bands: Sequence[str], wanted: Sequence[str] = VISIBLE, *, linear: bool = False
) -> Array:
    """The `wanted` bands of float32 `values` (H, W, bands), as an exposed uint8 picture.

    The visible bands share one gain, which keeps their colour; every other band gets its own.
    """
    if linear:
        black = (
            0 if tuple(bands) == VISIBLE else _FLARE * float(visible(values[::8, ::8], bands).max())
        )
        values = cv2.pow(np.maximum(values, black), _GAMMA)
    picture = _expose(visible(values, bands))
    if tuple(wanted) == VISIBLE:
        return picture
    return np.dstack(
        [
            picture[..., VISIBLE.index(band)]
            if band in VISIBLE
            else _expose(values[..., bands.index(band)])
            for band in wanted
        ]
    )


def _expose(values: Array) -> Array:
    coarse = resize(values, (max(values.shape[1] // 8, 1), max(values.shape[0] // 8, 1)))
    if (
        coarse.ndim == 3
    ):  # where the brightest thing is the leaf itself, leave room for pale lesions
        red, green, blue = cv2.split(coarse)
        coarse = 1.5 * cv2.max(cv2.max(red, green), blue) - 0.5 * cv2.min(cv2.min(red, green), blue)
    # The second term holds a small leaf on black, where nearly everything is dark.
    peak = max(quantile(coarse, 0.995), 0.6 * float(coarse.max()), 1e-12)
    return cv2.convertScaleAbs(values, alpha=_PEAK / peak)


def for_backbone(picture: Array, tokens: Size) -> Array:
    """The visible bands of a prepared picture, shrunk to a grid of `tokens`."""
    return resize(np.ascontiguousarray(picture[..., :3]), (tokens[0] * PATCH, tokens[1] * PATCH))


def windows(small: Array) -> list[list[Array]]:
    """The backbone's picture in rows of parts, or as one part if it is not wide.

    Seen whole, a wide view gives tokens unlike any in training, and bare paper passes for leaf.
    """
    if math.prod(size_of(small)) <= (_MOST_AT_ONCE * PATCH) ** 2:
        return [[small]]

    def cuts(length: int) -> list[int]:
        count = math.ceil(length / PATCH / _WINDOW)
        return [length // PATCH * at // count * PATCH for at in range(1, count)]

    across, down = map(cuts, size_of(small))
    return [np.hsplit(row, across) for row in np.vsplit(small, down)]


def token_grid(size: Size) -> Size:
    """The backbone's grid for a network input of `size`, in the proportions that training uses."""
    side = math.sqrt(math.prod(size))
    tokens = max(side / 32 + 1, _FEWEST_TOKENS)
    across, down = (min(max(round(tokens * length / side), 2), _MOST_TOKENS) for length in size)
    return across, down
