"""The frame: a sensor's own numbers, and all that is needed to read them as light."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, Size, crop, extent, place, resample, resize, size_of
from leafcheck.frames.cube import Cube


class Position(NamedTuple):
    latitude: float
    longitude: float
    altitude: float | None = None


class GeoTag(NamedTuple):
    """One of a GeoTIFF's tags, in the form that tifffile's `extratags` takes."""

    code: int
    datatype: int
    length: int
    value: Any
    first_page_only: bool = True


class Response(NamedTuple):
    """Light is (pixel - black) * gain. Each is (h, w, bands) over the frame, at any resolution."""

    black: Array
    gain: Array


class Balance(Enum):
    """What tells the lamp's colour from the leaf's."""

    REFLECTANCE = auto()  # a white reference, here or before the file was saved
    NONE = auto()  # the colours are plausible as they are
    BACKDROP = auto()
    LEAF = auto()  # its greenest tissue, which is taken to be of the usual green
    UNSURE = auto()  # the same, though the leaf may as well be yellow or brown all over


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
    may_be_linear: bool = False  # nothing in the file says whether it has a tone curve
    separate_files: bool = False
    full_scale: float | None = None  # the pixel value at saturation, where it is known
    response: Response | None = None
    tint: tuple[float, ...] | None = None  # the light's own colour, to take out of pictures
    veil: float = 0  # a dark level that no file states, to take out of pictures
    backdrop: tuple[float, ...] | None = None  # its light, in a raw frame that has a plain one
    balance: Balance | None = None  # None for a photo, and until `development` has settled it
    shifts: tuple[tuple[int, int], ...] | None = None  # where each band sees the first one's origin
    captured: str | None = None  # ISO 8601, by the camera's clock
    position: Position | None = None
    decode_in_full: Callable[[], Array] | None = None
    to_srgb: Callable[[Array], Array] | None = None  # for R, G and B, which then come first
    pixels_per_cm: float | None = None  # at full resolution, by a scanner's resolution tag
    georeference: tuple[GeoTag, ...] | None = None  # holds for the frame at full resolution
    wavelengths: tuple[float | None, ...] = ()  # of the bands, as far as the file states them
    cube: Cube | None = None  # the channels that the bands were binned from
    exposure: float | None = None  # of a cube, to compare with its white reference's
    notes: tuple[str, ...] = ()  # for the user, on how it was read

    @property
    def box(self) -> Box:
        return 0, 0, *self.size

    @property
    def is_raw(self) -> bool:
        """Whether its light still has the colour of the lamp."""
        return self.balance not in (None, Balance.REFLECTANCE)

    def without(self, bands: Sequence[str], note: str) -> "Frame":
        kept = [at for at, band in enumerate(self.bands) if band not in bands]
        return replace(
            self,
            pixels=self._full_pixels[..., kept],
            decode_in_full=None,
            bands=tuple(self.bands[at] for at in kept),
            response=self.response and Response(*(field[..., kept] for field in self.response)),
            wavelengths=self.wavelengths and tuple(self.wavelengths[at] for at in kept),
            notes=(*self.notes, note),
        )

    @cached_property
    def _full_pixels(self) -> Array:
        return self.decode_in_full() if self.decode_in_full else self.pixels

    def region(self, box: Box, size: Size) -> Array:
        """The light in `box` as float32 (height, width, bands), resampled to `size`."""
        at_hand = extent(box)[0] * self.pixels.shape[1] / self.size[0]
        pixels = self.pixels if at_hand >= 0.8 * size[0] else self._full_pixels
        bands = range(len(self.bands))
        if self.shifts is None and pixels.flags.c_contiguous:
            light = resample(self._cut(pixels, box), size)
        else:
            light = np.dstack([resample(self._cut(pixels[..., at], box, at), size) for at in bands])
        if self.to_srgb:
            light = np.dstack([self.to_srgb(light[..., :3]), light[..., 3:]])
        if self.response:
            black, gain = (self._field(one, box, size) for one in self.response)
            light = light - black
            np.maximum(light, 0, out=light)
            light *= gain
        return light

    def raw_samples(self, box: Box, size: Size) -> Array:
        """Single uncorrected pixels on a grid over `box`, for judging the exposure."""
        if self.shifts is None and self.pixels.flags.c_contiguous:
            return _nearest(self._cut(self.pixels, box), size).reshape(size[1], size[0], -1)
        bands = range(len(self.bands))
        return np.dstack([_nearest(self._cut(self.pixels[..., at], box, at), size) for at in bands])

    def _field(self, field: Array, box: Box, size: Size) -> Array:
        """`field` over `box`, as rows of the full width: NumPy is slow over a short last axis."""
        if field.shape[:2] != (1, 1):
            shape = (size[0] if field.shape[1] > 1 else 1, size[1] if len(field) > 1 else 1)
            bands = range(field.shape[2])
            field = np.dstack([resize(self._cut(field[..., at], box, at), shape) for at in bands])
        return field if field.shape[1] > 1 else np.repeat(field, size[0], axis=1)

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
