"""One decoded file, before its bands are named."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from leafcheck.arrays import Array, Size
from leafcheck.errors import FrameError
from leafcheck.frames.cube import Cube
from leafcheck.frames.frame import Response
from leafcheck.frames.metadata import Metadata

MAX_PIXELS = 120_000_000  # above 64 and 108 megapixel cameras
MAX_BANDS = 32
MAX_BYTES = 2_000_000_000  # decoded; 64 megapixels in seven float bands fit
_TURNS = {3: cv2.ROTATE_180, 6: cv2.ROTATE_90_CLOCKWISE, 8: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class Raster:
    pixels: Array  # (H, W, bands), upright
    size: Size
    metadata: Metadata = field(default_factory=Metadata)
    may_hold_alpha: bool = False  # the last band is tagged as transparency
    decode_in_full: Callable[[], Array] | None = None
    response: Response | None = None  # by a header's gains and offsets
    cube: Cube | None = None  # that `pixels` were binned from


def check_size(width: int, height: int, bands: int, sample_bytes: int = 1) -> None:
    """Refuse an oversized frame from its header, before any memory goes to it."""
    if width * height > MAX_PIXELS:
        raise FrameError(
            f"{width}x{height} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels; "
            "crop or shrink it"
        )
    if bands > MAX_BANDS:
        raise FrameError(f"{bands} bands is over the limit of {MAX_BANDS}; save fewer")
    if width * height * bands * sample_bytes > MAX_BYTES:
        raise FrameError(
            f"its pixels are over the limit of {MAX_BYTES // 10**9} GB; crop or shrink it"
        )
    if not width * height * bands:
        raise FrameError("the image has no pixels")


def upright(pixels: Array, orientation: int) -> Array:
    """Undo an EXIF or TIFF Orientation, 1 to 8."""
    if not 2 <= orientation <= 8:
        return pixels
    if orientation in _TURNS and pixels.shape[2] == 3:  # how phones store; OpenCV is far quicker
        return cv2.rotate(pixels, _TURNS[orientation])
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::down, ::across])
