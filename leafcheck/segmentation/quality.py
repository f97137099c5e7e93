"""Whether a leaf was photographed well enough to judge and, if not, what to change."""

import math

import cv2
import numpy as np

from leafcheck.arrays import Array, box_of, crop, extent, grow, halve, quantile, size_of
from leafcheck.frames.bands import THERMAL, VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.model import channels
from leafcheck.region import LeafRegion

# Limits were set on the train folders, so that under 1% of real leaves cross them.
FEWEST_PIXELS = 28  # the square root of the leaf's area
_FEWEST_LEVELS = 13  # steps of the sensor between black and the leaf's brightest visible band
_LEAST_OF_FULL_SCALE = 0.004
_DIMMEST_PHOTO = 80  # levels, at its brightest: about four stops under
_MOST_CLIPPED = 0.17
_MOST_CLIPPED_GREEN = 0.5  # of a photo, where red still shows the lesions
_LEAST_SHARPNESS = 1.72
_SURELY_MISCOLOURED = 0.5  # a logit
_SHARPNESS_SPAN = 190  # pixels across, at most, at which leaves are compared

TOO_SMALL = "the leaf is too small in the frame: come closer"
MISCOLOURED = (
    "these are not a colour photo's colours: check the lamp, that red and blue are not swapped "
    "(as cv2.imread gives them), and name an infrared (NoIR) camera's bands with --bands"
)
TOO_DARK = "too dark to judge: add light or lengthen the exposure"
TOO_BRIGHT = "overexposed: shade the leaf or shorten the exposure"


def find_flaw(leaf: LeafRegion) -> str | None:
    view, frame = leaf.view, leaf.view.frame
    if math.sqrt(leaf.area) < FEWEST_PIXELS:
        return TOO_SMALL
    samples = leaf.some_cells(frame.raw_samples(view.box, size_of(leaf.mask)))
    if _is_dark(frame, samples, 0.5) or _is_underexposed(frame):
        return TOO_DARK
    if band := _clipped_band(frame, samples):
        return TOO_BRIGHT if band in VISIBLE else f"band {band} is {TOO_BRIGHT}"
    if is_miscoloured(leaf):
        return MISCOLOURED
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


def is_miscoloured(leaf: LeafRegion) -> bool:
    """A raw or multispectral camera has no white balance, so only a photo is held to this."""
    frame = leaf.view.frame
    is_photo = set(frame.bands) == set(VISIBLE) and (frame.bands_assumed or not frame.linear)
    return is_photo and leaf.view.maps[channels.MISCOLOURED][leaf.mask].mean() > _SURELY_MISCOLOURED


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


def _is_underexposed(frame: Frame) -> bool:
    """In 8 bits, a photo with nothing bright in it holds more noise and rounding than colour."""
    if frame.pixels.dtype != np.uint8 or frame.linear or set(frame.bands) != set(VISIBLE):
        return False
    step = max(len(frame.pixels) // 48, 1)
    return int(frame.pixels[::step, ::step].max()) < _DIMMEST_PHOTO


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


def sharpness(leaf: LeafRegion) -> float:
    """How much steeper the leaf's edges and veins are than in a blurred copy; 1 is no steeper.

    It goes by the steepest slopes, which noise and JPEG blocks do not reach, and it is taken at
    one size for all leaves.
    """
    view = leaf.view
    green = np.ascontiguousarray(view.picture[..., 1])
    while math.sqrt(leaf.area) * green.shape[1] / extent(view.box)[0] > _SHARPNESS_SPAN:
        green = halve(green)
    around = cv2.dilate(leaf.mask.view(np.uint8), np.ones((3, 3), np.uint8))
    around = cv2.resize(around, size_of(green), interpolation=cv2.INTER_NEAREST)
    own_pixel = green.shape[1] / extent(view.box)[0]  # above 1 where a small leaf was enlarged
    reach = 2 * round(max(math.sqrt(cv2.countNonZero(around)) / 36 + 0.3, 3.5 * own_pixel)) + 1
    box = box_of(around)
    window = grow(box, reach / max(extent(box)), size_of(green))
    green, around = (np.ascontiguousarray(crop(one, window)) for one in (green, around))

    def steepest(plane: Array) -> float:
        across, down = cv2.spatialGradient(plane, borderType=cv2.BORDER_REPLICATE)
        slopes = cv2.add(
            cv2.convertScaleAbs(across, alpha=0.25), cv2.convertScaleAbs(down, alpha=0.25)
        )
        return math.sqrt(cv2.norm(np.square(slopes, dtype=np.float32), cv2.NORM_L2, around))

    return float(steepest(green) / max(steepest(cv2.blur(green, (reach, reach))), 1e-6))
