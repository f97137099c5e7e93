"""Whether a leaf was photographed well enough to judge and, if not, what to change."""

import math

import cv2
import numpy as np

from leafcheck.arrays import Array, extent, quantile, resize, size_of
from leafcheck.frames.bands import THERMAL, VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.inspection.finding import Sighting

# Limits were set on the train folders, so that under 1% of real leaves cross them.
_FEWEST_PIXELS = 28  # the square root of the leaf's area
_FEWEST_LEVELS = 13  # steps of the sensor between black and the leaf's brightest visible band
_LEAST_OF_FULL_SCALE = 0.004
_MOST_CLIPPED = 0.17
_MOST_CLIPPED_GREEN = 0.5  # of a photo, where red still shows the lesions
_LEAST_SHARPNESS = 0.2
_SHARPNESS_SPAN = 170  # pixels across at which leaves are compared

TOO_DARK = "too dark to judge: add light or lengthen the exposure"
TOO_BRIGHT = "overexposed: shade the leaf or shorten the exposure"


def find_flaw(leaf: Sighting) -> str | None:
    view, frame = leaf.view, leaf.view.frame
    if math.sqrt(leaf.area) < _FEWEST_PIXELS:
        return "the leaf is too small in the frame: move closer"
    samples = frame.raw_samples(view.box, size_of(leaf.mask))[leaf.interior]
    if _is_dark(frame, samples, 0.5):
        return TOO_DARK
    if band := _clipped_band(frame, samples):
        return TOO_BRIGHT if band in VISIBLE else f"band {band} is {TOO_BRIGHT}"
    if view.misaligned:
        return (
            f"band {', '.join(view.misaligned)} does not line up with the others: "
            "hold the leaf still, farther from the lenses"
        )
    if sharpness(leaf) < _LEAST_SHARPNESS:
        return "too blurred to judge: refocus and hold the camera still"
    return None


def find_frame_flaw(frame: Frame) -> str | None:
    """Why a frame in which no leaf shows might still hold one."""
    samples = frame.raw_samples(frame.box, (64, 64)).reshape(-1, len(frame.bands))
    if _is_dark(frame, samples, 0.995):
        return TOO_DARK
    return None


def _is_dark(frame: Frame, samples: Array, share: float) -> bool:
    """Counted in the sensor's own steps, so that the answer needs no bit depth."""
    visible = samples[:, [at for at, band in enumerate(frame.bands) if band in VISIBLE]]
    black = float(frame.response.black.mean()) if frame.response else 0
    level = max(quantile(band, share) for band in visible.T) - black
    if frame.full_scale and level < _LEAST_OF_FULL_SCALE * frame.full_scale:
        return True
    if samples.dtype == np.uint8:
        return level < _FEWEST_LEVELS
    steps = np.diff(np.unique(visible).astype(np.float64))
    return level <= 0 or (len(steps) > 0 and level < (_FEWEST_LEVELS - 0.5) * quantile(steps, 0.2))


def _clipped_band(frame: Frame, samples: Array) -> str | None:
    """Without a known full scale, only a pile-up just under a power of two counts as clipping."""
    top = float(samples.max())
    ceiling = frame.full_scale or next(
        (one for one in (1, 255, 1023, 4095, 16383, 65535) if top <= one), top
    )
    shares = dict(zip(frame.bands, (samples >= 0.985 * ceiling).mean(axis=0).tolist(), strict=True))
    shares.pop(THERMAL, None)
    limits = {"G": _MOST_CLIPPED_GREEN} if set(frame.bands) == set(VISIBLE) else {}
    return next(
        (band for band, share in shares.items() if share > limits.get(band, _MOST_CLIPPED)), None
    )


def sharpness(leaf: Sighting) -> float:
    """Fine detail over coarse detail, on the leaf and its outline, at one size for all leaves."""
    view = leaf.view
    green = np.ascontiguousarray(view.picture[..., 1])
    scale = _SHARPNESS_SPAN / math.sqrt(leaf.area) * extent(view.box)[0] / green.shape[1]
    if scale < 0.8:
        green = resize(green, (round(green.shape[1] * scale), round(green.shape[0] * scale)))
    around = cv2.resize(leaf.mask.view(np.uint8), size_of(green), interpolation=cv2.INTER_NEAREST)
    fine = cv2.GaussianBlur(green.astype(np.float32), (3, 3), 0)  # under it lies sensor noise
    middle = cv2.GaussianBlur(fine, (5, 5), 0)
    coarse = cv2.blur(middle, (9, 9))
    return cv2.norm(fine, middle, cv2.NORM_L2, around) / max(
        cv2.norm(middle, coarse, cv2.NORM_L2, around), 1e-6
    )
