"""A leaf's mask of lesions, from which its counts, its areas and the saved mask all come."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, extent, resize, size_of
from leafcheck.choices import LesionKind
from leafcheck.frames.scale import Scale
from leafcheck.model.preprocessing import STRIDE
from leafcheck.region import LeafRegion
from leafcheck.result import LEAF_VALUE, LESION_VALUE, LeafMaps
from leafcheck.scoring.dimensions import pixel_areas

_EDGE_CONTRAST = 0.2  # of the two sides' sum; with less, the network's outline stands
_LEAST_COVER = 0.34  # of a cell; with it, areas match the drawn masks of the train folders


@dataclass(frozen=True)
class Lesion:
    x: float  # of its centre, in the upright frame's pixels
    y: float
    area: int  # pixels
    area_cm2: float | None
    kind: LesionKind


def leaf_mask(
    leaf: LeafRegion, cover: Array, holes: Array | None, *, exact: bool = False
) -> tuple[Array, Array | None]:
    """The mask and, if there are any, the holes, at no more than the frame's own resolution."""
    native, seen = extent(leaf.view.box), (STRIDE * cover.shape[1], STRIDE * cover.shape[0])
    zoom = 2 if math.prod(native) > 4 * math.prod(seen) else 1
    size = min(native[0], zoom * seen[0]), min(native[1], zoom * seen[1])
    inside = resize(leaf.outline, size) > 0
    if not inside.any():
        inside = resize(leaf.mask.astype(np.float32), size) > 0
    if exact:
        inside = _on_the_edge(inside, leaf)
    mask = inside * np.uint8(LEAF_VALUE)
    eaten = None
    if holes is not None and holes.max() > 0.5:
        eaten, cover = inside & (resize(holes, size) > 0.5), np.maximum(cover, holes)
    if cover.max() > _LEAST_COVER:
        mask[inside & (resize(cover, size) > _LEAST_COVER)] = LESION_VALUE
    return mask, eaten


def _on_the_edge(inside: Array, leaf: LeafRegion) -> Array:
    """The outline moved, by up to a cell, to halfway between the colours on either side of it."""
    view, reach = leaf.view, max(round(inside.shape[1] / leaf.view.grid[0]), 2)
    light = view.frame.region(view.box, size_of(inside))[..., :3]
    core, around = (
        cv2.morphologyEx(inside.view(np.uint8), way, SQUARE, iterations=reach).view(bool)
        for way in (cv2.MORPH_ERODE, cv2.MORPH_DILATE)
    )
    rim, window = around & ~core, (4 * reach + 1,) * 2

    def nearby(where: Array) -> tuple[Array, Array]:
        weight = where.astype(np.float32)
        share = cv2.blur(weight, window)[rim]
        return cv2.blur(light * weight[..., None], window)[rim] / (share[:, None] + 1e-9), share

    (tissue, has_tissue), (ground, has_ground) = nearby(core), nearby(~around)
    step = tissue - ground
    contrast = np.square(step).sum(axis=1)
    clear = (contrast > _EDGE_CONTRAST**2 * np.square(tissue + ground).sum(axis=1)) & (
        np.minimum(has_tissue, has_ground) > 0.02
    )
    moved = inside.copy()
    moved[rim] = np.where(
        clear, ((light[rim] - ground) * step).sum(axis=1) > contrast / 2, inside[rim]
    )
    return moved


def count_lesions(mask: Array) -> int:
    lesion = mask == LESION_VALUE
    return cv2.connectedComponents(lesion.view(np.uint8))[0] - 1 if lesion.any() else 0


def lesions_of(maps: LeafMaps, scale: Scale | None) -> Iterator[Lesion]:
    """Each connected lesion, from the top."""
    count, numbers, _, centres = cv2.connectedComponentsWithStats(
        (maps.mask == LESION_VALUE).view(np.uint8)
    )

    def totals(values: Array) -> Array:
        return np.bincount(numbers.ravel(), values.ravel(), count)

    areas, pixels = totals(np.outer(*pixel_areas(maps))), totals(np.ones(numbers.shape))
    colours = cv2.cvtColor(resize(maps.picture, size_of(numbers)), cv2.COLOR_RGB2LAB) - 128.0
    means = (
        np.column_stack([totals(colours[..., at]) for at in range(3)])
        / np.maximum(pixels, 1)[:, None]
    )
    tissue = colours[maps.mask == LEAF_VALUE]
    usual = float(np.median(tissue[:, 0])) if len(tissue) else -20.0
    eaten = totals(maps.holes) if maps.holes is not None else np.zeros(count)
    places = (centres + 0.5) * extent(maps.box) / size_of(numbers) + maps.box[:2]
    for at in range(1, count):
        x, y = places[at].tolist()
        kind = LesionKind.HOLE if eaten[at] > 0.4 * pixels[at] else _kind(means[at], usual)
        yield Lesion(
            x, y, round(areas[at]), areas[at] * scale.pixel_area(x, y) if scale else None, kind
        )


def _kind(colour: Array, usual_lightness: float) -> LesionKind:
    """By its mean colour in Lab. It describes a lesion, and has no say in any verdict."""
    lightness, redness, yellowness = colour.tolist()
    if lightness > usual_lightness - 5 and redness < 3 and yellowness < 20:
        return LesionKind.PALE
    if lightness > usual_lightness - 5 and yellowness > max(20, 4 * redness + 25):
        return LesionKind.YELLOWED
    return LesionKind.DEAD
