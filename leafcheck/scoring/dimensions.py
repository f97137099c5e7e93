"""A leaf's areas and lengths, in pixels and, with a scale, in centimetres."""

from typing import Any

import cv2
import numpy as np

from leafcheck.arrays import Array, extent, size_of, stretched
from leafcheck.frames.scale import Scale
from leafcheck.result import LESION_VALUE, LeafMaps

_SMOOTHING = 1.0  # pixels of the mask; takes the stairs out of an outline, which add 5% to it
_AREA_GRID = 24  # a tilted view's scale is taken at this many places a side


def pixel_areas(maps: LeafMaps) -> tuple[Array, Array]:
    """How many of the frame's rows and columns each row and column of the mask stands for."""
    rows, columns = (
        np.bincount(stretched(own, full), minlength=own).astype(np.float32)
        for own, full in zip(maps.mask.shape, extent(maps.box)[::-1], strict=True)
    )
    return rows, columns


def dimensions(maps: LeafMaps, scale: Scale | None, *, judged: bool) -> dict[str, Any]:
    """The fields of a `Leaf` that its mask gives."""
    rows, columns = pixel_areas(maps)
    parts = {"area": maps.mask > 0}
    if judged:
        parts |= {"lesion_area": maps.mask == LESION_VALUE, "hole_area": maps.holes}  # type: ignore[dict-item]
    # `part @ columns` would wake NumPy's threads, which then spin on the network's cores.
    fields: dict[str, Any] = {
        name: 0 if part is None else round(np.einsum("ij,j", part, columns).astype(float) @ rows)
        for name, part in parts.items()
    }
    if judged:
        fields["severity"] = 100 * fields["lesion_area"] / max(fields["area"], 1)
    outlines, _ = cv2.findContours(maps.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return fields
    step = np.divide(extent(maps.box), size_of(maps.mask))
    outline = cv2.approxPolyDP(max(outlines, key=cv2.contourArea), _SMOOTHING, closed=True)
    points = ((outline + 0.5) * step + maps.box[:2]).astype(np.float32)
    fields |= _lengths(points, float(step.mean()), "")
    if scale:
        for name, part in parts.items():
            fields[f"{name}_cm2"] = fields[name] and fields[name] * _pixel_area(maps, part, scale)
        side = float(step.mean()) * scale.pixel_area(*points[0, 0]) ** 0.5
        fields |= _lengths(scale.in_centimetres(points), side, "_cm")
    return fields


def _lengths(outline: Array, pixel: float, unit: str) -> dict[str, float]:
    """The longest chord, the width across it, and the perimeter.

    `outline` runs through the middles of the outermost pixels, each `pixel` wide.
    """
    hull = cv2.convexHull(outline)[:, 0] @ np.array([1, 1j])
    chords = (hull[:, None] - hull).ravel()
    longest = chords[np.argmax(abs(chords))] or 1
    width = np.ptp((hull * np.conj(longest) / abs(longest)).imag)
    return {
        f"length{unit}": float(abs(longest)) + pixel,
        f"width{unit}": float(width) + pixel,
        f"perimeter{unit}": cv2.arcLength(outline, closed=True) + np.pi * pixel,
    }


def _pixel_area(maps: LeafMaps, part: Array, scale: Scale) -> float:
    """The mean square centimetres in a pixel of `part`."""
    shares = cv2.resize(part.astype(np.float32), (_AREA_GRID,) * 2, interpolation=cv2.INTER_AREA)
    middles = (np.arange(_AREA_GRID) + 0.5) / _AREA_GRID
    (left, top), (width, height) = maps.box[:2], extent(maps.box)
    areas = scale.pixel_area(left + middles * width, top + middles[:, None] * height)
    return float(np.average(areas, weights=shares + 1e-12))
