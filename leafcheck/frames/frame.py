"""The frame: a sensor's own numbers, and all that is needed to read them as light."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, Size, crop, extent, place, resample, resize, size_of


class Position(NamedTuple):
    latitude: float
    longitude: float
    altitude: float | None = None


class Response(NamedTuple):
    """Light is (pixel - black) * gain. Each is (h, w, bands) over the frame, at any resolution."""

    black: Array
    gain: Array


@dataclass(frozen=True, eq=False)
class Frame:
    """One view of a scene in named bands.

    Corrections are applied by `region`, after shrinking, so a large frame costs no more than one
    pass over its pixels.
    """

    pixels: Array  # (H, W, bands) of uint8, uint16 or float32; may be a reduced decode
    bands: tuple[str, ...]
    size: Size  # at full resolution; boxes are in these coordinates
    source: str = "array"
    bands_assumed: bool = False
    linear: bool = False  # known to be proportional to light, with no tone curve
    separate_files: bool = False
    full_scale: float | None = None  # the pixel value at saturation, where it is known
    response: Response | None = None
    tint: tuple[float, ...] | None = None  # the light's own colour, to take out of pictures
    shifts: tuple[tuple[int, int], ...] | None = None  # where each band sees the first one's origin
    captured: str | None = None  # ISO 8601, by the camera's clock
    position: Position | None = None
    decode_in_full: Callable[[], Array] | None = None

    @property
    def box(self) -> Box:
        return 0, 0, *self.size

    @cached_property
    def _full_pixels(self) -> Array:
        return self.decode_in_full() if self.decode_in_full else self.pixels

    def region(self, box: Box, size: Size) -> Array:
        """The light in `box` as float32 (height, width, bands), resampled to `size`."""
        at_hand = extent(box)[0] * self.pixels.shape[1] / self.size[0]
        pixels = self.pixels if at_hand >= 0.8 * size[0] else self._full_pixels
        if self.shifts is None and self.response is None and pixels.flags.c_contiguous:
            return resample(self._cut(pixels, box), size)
        planes = []
        for band in range(len(self.bands)):
            plane = resample(self._cut(pixels[..., band], box, band), size)
            if self.response:
                black, gain = (
                    self._field(one[..., band], box, band, size) for one in self.response
                )
                plane = np.maximum(plane - black, 0) * gain
            planes.append(plane)
        return np.dstack(planes)

    def raw_samples(self, box: Box, size: Size) -> Array:
        """Single uncorrected pixels on a grid over `box`, for judging the exposure."""
        if self.shifts is None and self.pixels.flags.c_contiguous:
            return _nearest(self._cut(self.pixels, box), size).reshape(size[1], size[0], -1)
        bands = range(len(self.bands))
        return np.dstack([_nearest(self._cut(self.pixels[..., at], box, at), size) for at in bands])

    def _field(self, field: Array, box: Box, band: int, size: Size) -> Array:
        return field if field.size == 1 else resize(self._cut(field, box, band), size)

    def _cut(self, image: Array, box: Box, band: int | None = None) -> Array:
        """`box` out of `image`, which spans the frame. A shifted band repeats its edge."""
        if band is not None and self.shifts:
            across, down = self.shifts[band]
            box = (box[0] + across, box[1] + down, box[2] + across, box[3] + down)
        width, height = size_of(image)
        left, top, right, bottom = place(box, self.size, (0, 0, width, height))
        inside = (
            min(max(left, 0), width - 1),
            min(max(top, 0), height - 1),
            max(min(right, width), 1),
            max(min(bottom, height), 1),
        )
        pads = [max(pad, 0) for pad in (-top, bottom - height, -left, right - width)]
        if not any(pads):
            return crop(image, inside)
        above, below, before, after = pads
        return cv2.copyMakeBorder(
            crop(image, inside), above, below, before, after, cv2.BORDER_REPLICATE
        )


def _nearest(image: Array, size: Size) -> Array:
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
