"""Line up bands that were taken through different lenses or at different moments.

Bands disagree on what is bright, so they are matched on the direction of their edges. Doubling
the angle of each gradient makes dark-on-light match light-on-dark.
"""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, extent, resize, shrunk, size_of
from leafcheck.frames.bands import THERMAL, VISIBLE
from leafcheck.frames.frame import Frame

_SIDE = 128  # pixels at which bands are compared; the peak is then found to a fraction of one
_REACH = 0.25  # the largest shift sought, as a share of the box
_LEAST_MATCH = 0.12  # correlation of edge fields; unrelated pictures stay below it
_CLOSE_UP = 0.02  # a shift of this share of the frame means that depth matters
_CLEAR_GAIN = 1.04  # a shift must beat staying put by this factor


def needs_alignment(frame: Frame) -> bool:
    return frame.separate_files or not set(frame.bands) <= set(VISIBLE)


def align(frame: Frame, box: Box, focus: Array | None = None) -> tuple[Frame, list[str]]:
    """`frame` with its bands shifted to agree inside `box`, and the bands that match nowhere.

    `focus`, a mask over the box, says which part must line up: parallax differs with distance.
    """
    width, height = (cv2.getOptimalDFTSize(max(side, 16)) for side in shrunk(extent(box), _SIDE))
    light = frame.region(box, (width, height))
    weight = cv2.createHanningWindow((width, height), cv2.CV_32F) ** 0.5
    reference = frame.bands.index("G") if "G" in frame.bands else 0
    wanted = weight
    if focus is not None:
        spread = cv2.dilate(resize(focus.astype(np.float32), size_of(weight)), np.ones((9, 9)))
        wanted = weight * (0.05 + spread)
    anchor = _edge_spectrum(light[..., reference], wanted)
    shifts = list(frame.shifts or [(0, 0)] * len(frame.bands))
    lost = []
    for at, band in enumerate(frame.bands):
        if at == reference or band == THERMAL:
            continue
        across, down, match = _best_shift(anchor, _edge_spectrum(light[..., at], weight))
        if match < _LEAST_MATCH:
            lost.append(band)
            continue
        across, down = across * extent(box)[0] / width, down * extent(box)[1] / height
        shifts[at] = (shifts[at][0] + round(across), shifts[at][1] + round(down))
    moved = any(shift != (0, 0) for shift in shifts)
    return replace(frame, shifts=tuple(shifts) if moved else None), lost


def follow_depth(frame: Frame, light: Array) -> Array:
    """`light` with red and blue bent onto green, where the lenses are far apart for the distance.

    One shift cannot suit near and far leaves at once, and coloured fringes hide their outlines.
    Optical flow needs bands that look alike, so infrared keeps its shift.
    """
    if (
        not frame.shifts
        or "G" not in frame.bands
        or np.abs(frame.shifts).max() < _CLOSE_UP * max(frame.size)
    ):
        return light

    def levelled(band: str) -> Array:
        plane = np.sqrt(cv2.GaussianBlur(light[..., frame.bands.index(band)], (3, 3), 0))
        levels = 128 + 48 * (plane - plane.mean()) / (plane.std() + 1e-20)
        return np.asarray(np.clip(levels, 0, 255), np.uint8)

    bent, green = light.copy(), levelled("G")
    grid = np.moveaxis(np.indices(green.shape, np.float32)[::-1], 0, -1)
    for band in {"R", "B"} & set(frame.bands):
        solver: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        solver.setFinestScale(1)
        places = grid + solver.calc(green, levelled(band), None)
        at = frame.bands.index(band)
        bent[..., at] = cv2.remap(
            light[..., at],
            places[..., 0],
            places[..., 1],
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return bent


def _edge_spectrum(plane: Array, weight: Array) -> Array:
    plane = np.sqrt(plane / max(float(plane.max()), 1e-20))
    across, down = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    energy = across * across + down * down
    scale = weight / (energy + float(energy.mean()) + 1e-9)  # faint and strong edges count alike
    field = cv2.merge([(across * across - down * down) * scale, 2 * across * down * scale])
    return cv2.dft(field * (1 / max(cv2.norm(field), 1e-9)))


def _best_shift(anchor: Array, other: Array) -> tuple[float, float, float]:
    product = cv2.mulSpectrums(other, anchor, 0, conjB=True)
    surface = np.fft.fftshift(cv2.idft(product, flags=cv2.DFT_SCALE)[..., 0])
    height, width = surface.shape
    rows, columns = int(height * _REACH), int(width * _REACH)
    near = surface[
        height // 2 - rows - 1 : height // 2 + rows + 2,
        width // 2 - columns - 1 : width // 2 + columns + 2,
    ]
    _, match, _, (x, y) = cv2.minMaxLoc(near[1:-1, 1:-1])
    across = x - columns + _vertex(near[y + 1, x : x + 3])
    down = y - rows + _vertex(near[y : y + 3, x + 1])
    if match < _CLEAR_GAIN * near[rows + 1, columns + 1] and max(abs(across), abs(down)) < 0.3:
        return 0, 0, match
    return across, down, match


def _vertex(three: Array) -> float:
    """Where the parabola through three samples peaks, from the middle one."""
    before, middle, after = three.tolist()
    curve = before - 2 * middle + after
    return min(max((before - after) / (2 * curve), -0.5), 0.5) if curve < 0 else 0.0
