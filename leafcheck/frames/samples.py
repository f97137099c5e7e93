"""Sample values that are not light: gaps, transparency and unused bits."""

from typing import Any

import cv2
import numpy as np

from leafcheck.arrays import Array
from leafcheck.errors import FrameError

_OPAQUE_SHARE = 0.6  # of the pixels that show at all; the rest may be a feathered edge
# Of 56 leaves that read diseased as JPEGs, 12 read healthy in 64 fitted colours. In the web palette
# 6 did, and none after this blur.
_FEW_COLOURS, _DITHER_BLUR = 64, 0.8
_FEW_DITHERED = 8  # pure colours alone, as in a mask, are web colours too
_WEB_STEP = 51  # its six levels are 0, 51, ... 255


def fill_gaps(pixels: Array, nodata: float | None = None) -> Array:
    """`pixels` as uint8, uint16 or float32, with no NaN, nodata or negative values.

    Stray gaps take their neighbours' mean, so that they do not look like spots; wide ones go black.
    """
    if pixels.dtype.kind not in "buif":
        raise FrameError(f"its samples are {pixels.dtype}, not numbers that measure light")
    gaps: Any = None
    if pixels.dtype.kind == "f":
        gaps = ~np.isfinite(pixels)
        if pixels.itemsize > 2:
            gaps |= (pixels > 1e30) | (pixels < -1e30)
        gaps = (gaps | (pixels == nodata) if nodata else gaps).any(axis=2)
    elif nodata:
        gaps = (
            (pixels == nodata).all(axis=2)
            if pixels.dtype.kind == "u"
            else (pixels == nodata).any(axis=2)
        )
    has_gaps = gaps is not None and gaps.any()
    if pixels.dtype in (np.uint8, np.uint16) and not has_gaps:
        return pixels
    with np.errstate(over="ignore"):  # a float64 nodata value, which is a gap
        pixels = np.maximum(pixels, 0, dtype=np.float32, casting="unsafe")
    if has_gaps:
        pixels[gaps] = 0
        present = cv2.blur((~gaps).astype(np.float32), (5, 5))
        stray = gaps & (present > 0.62)  # more than the edge of a wide gap has
        for band in range(pixels.shape[2]):
            pixels[stray, band] = cv2.blur(pixels[..., band], (5, 5))[stray] / present[stray]
    return pixels


def is_transparency(pixels: Array) -> bool:
    """Whether a last band tagged as alpha really is: writers give NIR that tag by default."""
    band = pixels[..., -1]
    top = band.max()
    if top == 0:  # some writers leave alpha unset
        return bool(pixels.any())
    if top == band.min() and np.ptp(pixels[::8, ::8, 0]) > top / 4:  # even, and no dark frame
        return True
    opaque = top in (1, 255, 1023, 4095, 65535)
    return bool(opaque and np.count_nonzero(band == top) > _OPAQUE_SHARE * np.count_nonzero(band))


def over_black(pixels: Array) -> Array:
    """Drop the last band, which is alpha, and blacken what it hides."""
    colour, alpha = pixels[..., :-1], pixels[..., -1:]
    shown, top = np.array(colour, order="C"), alpha.max()
    if alpha.min() < top:
        for row, opacity in zip(shown, alpha, strict=True):  # by rows, to need no third copy
            row *= opacity > top / 2
    return shown


def from_palette(pixels: Array) -> Array:
    """A palette picture's RGB `pixels`, with the web palette's dithering averaged out.

    A fitted palette of few colours is refused: it gives small lesions the leaf's own colour.
    """
    step = max(max(pixels.shape) // 512, 1)
    sample = pixels[::step, ::step]
    colours = len(np.unique(sample @ np.array([1 << 16, 1 << 8, 1])))
    if colours > _FEW_DITHERED and not (sample % _WEB_STEP).any():
        return cv2.GaussianBlur(pixels, (0, 0), _DITHER_BLUR)
    if colours <= _FEW_COLOURS:
        raise FrameError(
            f"its palette has only {colours} colours, which erases lesions; save it in full colour"
        )
    return pixels


def full_scale(pixels: Array, bit_depth: int | None) -> float | None:
    """The value at saturation, where the dtype or a stated `bit_depth` settles it."""
    if pixels.dtype == np.uint8:
        return 255
    if bit_depth is None or pixels.dtype != np.uint16:
        return None
    top, spare_bits = (1 << bit_depth) - 1, 16 - bit_depth
    used = int(np.bitwise_or.reduce(pixels, axis=None))
    if used and used % (1 << spare_bits) == 0:  # in the high end
        return top << spare_bits
    if used > top:
        raise FrameError(
            f"it has values up to {pixels.max()}, too high for --bit-depth {bit_depth}"
        )
    return top


def has_8_bits(pixels: Array) -> bool:
    """Whether the first three bands hold no more than 8 bits' even steps, in whatever type."""
    if pixels.dtype == np.uint8:
        return True
    levels = np.unique(pixels[:: len(pixels) // 200 + 1, :: pixels.shape[1] // 200 + 1, :3])
    if not 1 < len(levels) <= 256:
        return len(levels) == 1
    steps = np.diff(levels.astype(np.float64))
    usual = np.quantile(steps, 0.2)
    return bool(np.ptp(levels) < 290 * usual and np.median(steps) < 1.3 * usual)  # some rounding
