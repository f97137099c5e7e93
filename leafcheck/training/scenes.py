"""Compose the field network's lessons: a scene with leaves, and what the network should say."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from leafcheck.arrays import Array, resize
from leafcheck.frames.bands import VISIBLE
from leafcheck.inspection.preprocessing import STRIDE, prepare
from leafcheck.synthetic import conditions
from leafcheck.synthetic.noise import blend, blur, log_uniform
from leafcheck.synthetic.painter import paint, visibility
from leafcheck.training.backdrops import any_canopy, any_ground, no_leaf, with_neighbours
from leafcheck.training.material import Material, Specimen, draw
from leafcheck.training.posing import cut_out, lay_on, palmate, pose


class Lesson(NamedTuple):
    picture: Array  # (side, side, bands) uint8
    # The rest are float32 at the network's stride.
    leaf: Array  # share of each cell that is leaf
    sure: Array  # how much each cell of `leaf` counts
    lesion: Array  # share of each cell that is lesion
    correction: Array  # healthy minus picture, on the 0 to 1 scale
    health_known: float  # 0 when only `leaf` is to be learned


class _Scene(NamedTuple):
    picture: Array
    leaves: list[Array]
    unsure: Array | float = 0.0


def compose(rng: Generator, material: Material, side: int) -> Lesson:
    """One random lesson of `side` by `side` pixels."""
    kind = rng.random()
    health_known = kind >= 0.16 or not material.outlined
    pool = material.healthy if health_known else material.outlined
    if kind > 0.89:
        scene = _Scene(no_leaf(rng, material, side), [])
    elif kind > 0.83:
        scene = _sheet(rng, material, side)
    elif kind > 0.77:
        picture, leaf = palmate(rng, draw(rng, pool), side)
        black = np.zeros_like(picture)
        ground = (
            black if rng.random() < 0.3 else conditions.plain_surface(rng, side, black.shape[2])
        )
        scene = _Scene(lay_on(rng, ground, picture, leaf), [leaf])
    elif rng.random() < (0.55 if health_known else 0.8):
        scene = _as_photographed(rng, draw(rng, pool), side)
    else:
        scene = _transplanted(rng, material, draw(rng, pool), side)

    healthy = picture = scene.picture
    leaf, lesion = np.zeros((2, side, side), np.float32)
    for one in scene.leaves:
        leaf = np.maximum(leaf, one)
        if health_known and rng.random() < 0.55:
            picture, painted = paint(rng, picture, one)
            lesion = np.maximum(lesion, painted)
    if scene.leaves and rng.random() < 0.015:
        picture, health_known = conditions.burn_out(rng, picture, leaf), False

    effects = conditions.lighting(rng, healthy, leaf)
    if rng.random() < 0.15:
        hand, alpha = conditions.finger(rng, side, _finger_tip(rng, leaf), len(material.bands))
        effects.insert(0, lambda image: blend(image, hand, alpha))
        leaf, lesion = leaf * (1 - alpha), lesion * (1 - alpha)
    effects.append(conditions.colour_response(rng, len(material.bands)))
    for effect in effects:
        picture, healthy = effect(picture), effect(healthy)

    lesion = lesion * visibility(
        healthy, picture
    )  # paint that the shade has swallowed teaches fear of shade
    cells = (side // STRIDE, side // STRIDE)
    correction = (resize(healthy, cells).astype(np.float32) - resize(picture, cells)) / 255
    if rng.random() < 0.012:  # far out of focus: still a leaf, so that it can be sent back
        picture, health_known = blur(picture, rng.uniform(2, 6)), False
    exposed = _as_scanned(rng, conditions.optics(rng, picture), material.bands)
    correction *= float(exposed[::8, ::8, 1].mean() / max(picture[::8, ::8, 1].mean(), 1))
    sure = resize(np.ones_like(leaf) - scene.unsure, cells)
    return Lesson(
        exposed, resize(leaf, cells), sure, resize(lesion, cells), correction, health_known
    )


def _as_scanned(rng: Generator, picture: Array, bands: tuple[str, ...]) -> Array:
    """Through the scanner's own preprocessing, now and then as a camera without blue."""
    present = [band for band in bands if band != "B"] if rng.random() < 0.05 else list(bands)
    if len(present) < len(bands):
        picture = np.delete(picture, VISIBLE.index("B"), axis=2)
    return prepare(picture.astype(np.float32), present, bands)


def _finger_tip(rng: Generator, leaf: Array) -> Array:
    rim = np.argwhere((leaf > 0.2) & (leaf < 0.8))
    tip: Array = rim[rng.integers(len(rim))][::-1] if len(rim) else rng.uniform(0, len(leaf), 2)
    return tip


def _extent(rng: Generator, specimen: Specimen, side: int, smallest: float) -> float:
    """Mostly the whole leaf; sometimes a part of it, as the closer pass sees it."""
    if rng.random() < 0.4:
        return min(log_uniform(rng, 220, 420), specimen.extent * 1.35)
    return side * rng.uniform(smallest, 1.15)


def _as_photographed(rng: Generator, specimen: Specimen, side: int) -> _Scene:
    natural = specimen.extent / max(specimen.picture.shape[:2])
    extent = _extent(rng, specimen, side, min(natural * 0.9, 1))
    centre = side / 2 + rng.normal(0, max(0.05 * side, (extent - side) / 3), 2)
    picture, leaf, unsure = pose(rng, specimen, side, extent, centre, cv2.BORDER_REPLICATE)
    if rng.random() < 0.5:
        picture = conditions.recolour(rng, picture)
    return _Scene(picture, [leaf], unsure)


def _transplanted(rng: Generator, material: Material, specimen: Specimen, side: int) -> _Scene:
    leafy = rng.random() < 0.25
    ground = any_canopy(rng, material, side) if leafy else any_ground(rng, material, side)
    extent = _extent(rng, specimen, side, 0.6 if leafy else 0.3)
    centre = side / 2 + rng.uniform(-1, 1, 2) * max(abs(side - extent) / 2, 0.08 * side)
    if leafy and rng.random() < 0.6:
        ground = with_neighbours(rng, material, specimen, ground, extent, centre)
    picture, leaf = cut_out(rng, specimen, side, extent, centre)
    return _Scene(lay_on(rng, ground, picture, leaf), [leaf])


def _sheet(rng: Generator, material: Material, side: int) -> _Scene:
    """Separate leaves laid out on a surface, or one small leaf in a wide frame."""
    plain = rng.random() < 0.75
    sheet = (
        conditions.plain_surface(rng, side, len(material.bands))
        if plain
        else any_ground(rng, material, side)
    )
    rows = int(rng.integers(2, 7 if plain else 5))
    step = side // rows
    leaves = []
    for slot in rng.permutation(rows**2)[: 1 if rng.random() < 0.3 else rng.integers(2, 11)]:
        top, left = (step * index for index in divmod(slot, rows))
        window = np.s_[top : top + step, left : left + step]
        extent = step * rng.uniform(0.5, 0.95)
        picture, own = cut_out(rng, draw(rng, material.healthy), step, extent, np.full(2, step / 2))
        sheet[window] = lay_on(rng, np.ascontiguousarray(sheet[window]), picture, own)
        leaves.append(np.zeros((side, side), np.float32))
        leaves[-1][window] = own
    return _Scene(sheet, leaves)
