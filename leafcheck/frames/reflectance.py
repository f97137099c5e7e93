"""Correct frames to reflectance with a white reference and a dark frame."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np

from leafcheck.arrays import Array, Size, quantile, resize, shrunk, size_of
from leafcheck.errors import FrameError
from leafcheck.frames.bands import VISIBLE, in_order
from leafcheck.frames.cube import ChannelReference, grid_numbers, same_wavelengths
from leafcheck.frames.frame import Balance, Frame, Response

_SIDE = 256  # of the stored fields: lighting varies slowly
_CHANNEL_GRID = 1024  # places, at which every channel of a cube's references is kept
_ROUGHEST_SHEET = 0.06  # relative change between neighbouring cells that even lighting stays under
_ROUGHEST_LINE = 0.3  # the same along a line, where the sensor's columns differ too
_PANEL = 0.85  # of the brightest parts: what is darker is not the panel
_FEWEST_ROWS = 32  # a reference with fewer is a line scanner's
_EVEN_ROWS = 0.03  # and so is one whose rows differ by less
_UNLIT = 0.02  # of the brightest band, as NIR is under white LEDs: what is left is noise
_MOST_REFLECTANCE = 2  # a glint may pass 1; counts are far above


@dataclass(frozen=True, eq=False)
class Reference:
    """What the camera reads from white and in the dark, as (h, w, bands) fields of light."""

    bands: tuple[str, ...]
    size: Size
    sample_type: str
    white: Array  # less the dark, and as a perfect white would read
    dark: Array
    channels: ChannelReference | None = None  # the same for a cube

    def correct(self, frame: Frame) -> Frame:
        """A frame that is reflectance already stays as it is."""
        if frame.balance == Balance.REFLECTANCE:
            return frame
        line_scan = _may_be_line_scan(frame) and self.size[0] in (1, frame.size[0])
        if frame.pixels.dtype.name != self.sample_type or not (
            line_scan or frame.size == self.size
        ):
            raise FrameError(
                f"it is {frame.size[0]}x{frame.size[1]} {frame.pixels.dtype}, "
                "but the white and dark "
                f"references are {self.size[0]}x{self.size[1]} {self.sample_type}"
                "; take them again with this camera"
            )
        further = [band for band in frame.bands if band not in self.bands]
        if not set(self.bands) <= set(frame.bands) or set(further) & set(VISIBLE):
            raise FrameError(
                f"it has bands {', '.join(frame.bands)}, but the white and dark references have "
                f"{', '.join(self.bands)}"
            )
        if further:
            note = f"the white reference has no light in {', '.join(further)}, which was left out"
            frame = frame.without(further, note)
        order = [self.bands.index(band) for band in frame.bands]
        white, dark = (
            field if frame.size == self.size else field.mean(axis=0, keepdims=True)
            for field in (self.white[..., order], self.dark[..., order])
        )
        black, gain = (
            (resize(field, size_of(white)) for field in frame.response)
            if frame.response
            else (np.float32(0), np.float32(1))
        )
        return replace(
            frame,
            response=Response(black + dark / gain, gain / white),
            # A dark frame alone leaves the lamp's colour in.
            balance=None if (white == 1).all() else Balance.REFLECTANCE,
            cube=frame.cube and frame.cube.corrected(self.channels),
        )


def with_own_references(
    frame: Frame, white: Frame | None, dark: Frame | None, white_dark: Frame | None
) -> Frame:
    """`white_dark` is the dark frame at the white's exposure, where that differs."""
    brightest = [float(own.region(own.box, (16, 1)).max()) for own in (frame, white or dark) if own]
    if len(brightest) < 2 or brightest[0] < _MOST_REFLECTANCE < brightest[1]:
        return frame  # it was corrected with them before it was saved
    longer = white.exposure / frame.exposure if white and white.exposure and frame.exposure else 1
    reference = _reference(white, dark, white_dark or dark, longer)
    return replace(reference, sample_type=frame.pixels.dtype.name).correct(frame)


def make_reference(
    white: Frame | None, dark: Frame | None, reflectance: float = 1.0
) -> Reference | None:
    """A white sheet that fills the frame evens out the light too; a panel sets only its colour.

    `reflectance` is the share of the light that the sheet or panel gives back.
    """
    if not 0 < reflectance <= 1:
        raise FrameError(
            f"a panel's reflectance is above 0 and at most 1, not {reflectance:g}; 50% is 0.5"
        )
    return _reference(white, dark, dark, reflectance) if white or dark else None


def _reference(
    white: Frame | None, dark: Frame | None, white_dark: Frame | None, reading: float
) -> Reference:
    """`reading` is what the white reads, over what a perfect one would in a leaf's frame."""
    first, *others = (frame for frame in (white, dark, white_dark) if frame)
    bands, by_line = in_order(first.bands), _is_line_scan(first, others)
    for other in others:
        sides = slice(1 if by_line else 2)
        if (set(other.bands), other.size[sides]) != (set(bands), first.size[sides]):
            raise FrameError(
                "the white and the dark differ in size or bands; take both with one camera"
            )
    size = (first.size[0], 1) if by_line else shrunk(first.size, _SIDE)

    def light(frame: Frame | None) -> Array:
        if frame is None:
            return np.zeros((size[1], size[0], len(bands)), np.float32)
        own = (size[0], min(frame.size[1], _SIDE)) if by_line else size
        values = frame.region(frame.box, own)[..., [frame.bands.index(band) for band in bands]]
        if by_line:
            rows = _bright_rows(values) if frame is white else slice(None)
            return np.asarray(values[rows].mean(axis=0, keepdims=True))
        return np.dstack([cv2.GaussianBlur(plane, (0, 0), 1.5) for plane in cv2.split(values)])

    floor = light(dark)
    span, fills_frame = np.ones_like(floor), True
    if white:
        span = light(white) - light(white_dark)
        levels = np.quantile(span, 0.99, axis=(0, 1))
        lit = [
            band in VISIBLE or level > _UNLIT * levels.max()
            for band, level in zip(bands, levels, strict=True)
        ]
        bands, span, floor = tuple(compress(bands, lit)), span[..., lit], floor[..., lit]
        fills_frame = _is_even(span.mean(axis=2))
        span = (
            span if fills_frame else np.dstack([_panel(span[..., at]) for at in range(len(bands))])
        )
        if span.min() <= 0 or span.mean() < 0.5 * floor.mean():
            raise FrameError("the white is no brighter than the dark; are the two swapped?")
        _check_unclipped(white)
        span /= reading
    channels = _channels(white, dark, white_dark, reading, size if fills_frame else (1, 1))
    return Reference(bands, first.size, first.pixels.dtype.name, span, floor, channels)


def _may_be_line_scan(frame: Frame) -> bool:
    return not frame.separate_files and (frame.linear or set(frame.bands) != set(VISIBLE))


def _is_line_scan(first: Frame, others: list[Frame]) -> bool:
    """A line scanner sees the same line again and again, with a tile under some or all of them."""
    if not _may_be_line_scan(first):
        return False
    if first.size[1] < _FEWEST_ROWS or any(other.size != first.size for other in others):
        return True
    coarse = first.region(first.box, (8, 16))
    rows = coarse.mean(axis=2)
    return bool((np.ptp(rows, axis=0) <= _EVEN_ROWS * rows.max()).all())


def _bright_rows(light: Array) -> Array:
    rows = light.mean(axis=(1, 2))
    return np.asarray(rows >= _PANEL * rows.max())


def _is_even(plane: Array) -> bool:
    """Whether a white fills the frame, so that all its variation is the lighting's."""
    bright = quantile(plane, 0.99)
    coarse = np.log(np.maximum(resize(plane, shrunk(size_of(plane), 48)), max(bright, 1e-20) / 50))
    if min(coarse.shape) < 3:
        smooth = (abs(np.diff(coarse[0])) < _ROUGHEST_LINE).all()
    else:
        roughness = abs(cv2.Laplacian(coarse, -1, borderType=cv2.BORDER_REPLICATE))[1:-1, 1:-1]
        smooth = quantile(roughness, 0.98) < _ROUGHEST_SHEET
    return bool(smooth and plane.min() > 0.05 * bright)


def _panel(plane: Array) -> Array:
    return np.full_like(plane, quantile(plane[_on_panel(plane)], 0.5))


def _on_panel(plane: Array) -> Array:
    bright = quantile(plane, 0.99)
    return plane >= min(_PANEL * bright, bright)


def _check_unclipped(white: Frame) -> None:
    raw = white.raw_samples(white.box, shrunk(white.size, _SIDE))
    top = white.full_scale or 2 ** np.ceil(np.log2(float(raw.max()))) * 0.995
    if (raw >= top).mean(axis=(0, 1)).max() > 0.2 and raw.dtype.kind == "u":
        raise FrameError("the white is clipped; take it again with less exposure")


def _channels(
    white: Frame | None, dark: Frame | None, white_dark: Frame | None, reading: float, size: Size
) -> ChannelReference | None:
    """For every channel of a cube. `size` is that of the bands' fields, or (1, 1) for a panel."""
    cubes = [frame.cube for frame in (white, dark, white_dark) if frame]
    first = cubes[0]
    if not first or not all(
        cube and same_wavelengths(cube.wavelengths, first.wavelengths) for cube in cubes
    ):
        return None
    grid = shrunk(size, _CHANNEL_GRID if size[1] == 1 else math.isqrt(_CHANNEL_GRID))

    def light(frame: Frame | None) -> Array:
        shape = (grid[1], grid[0], len(first.wavelengths))
        if not (frame and frame.cube):
            return np.zeros(shape, np.float32)
        places = grid_numbers(grid, frame.size) + np.uint16(1)
        if frame is white and grid == (1, 1):
            places *= _on_panel(frame.pixels.mean(axis=2, dtype=np.float32))
        elif frame is white and grid[1] == 1:
            places *= _bright_rows(frame.pixels)[:, None]
        return frame.cube.means(places, math.prod(grid)).reshape(shape).astype(np.float32)

    floor = light(dark)
    span = np.ones_like(floor)
    if white:
        span = (light(white) - (floor if white_dark is dark else light(white_dark))) / reading
        span[~(span > _UNLIT * np.nanmax(span, axis=2, keepdims=True))] = np.nan
    return ChannelReference(first.wavelengths, span, floor)
