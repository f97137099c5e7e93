"""Compose the field network's lessons: a scene with leaves, and what the network should say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from leafcheck.arrays import Array, box_of, resize
from leafcheck.frames.bands import VISIBLE
from leafcheck.inspection.preprocessing import STRIDE, prepare
from leafcheck.synthetic import conditions
from leafcheck.synthetic.noise import blend, blur, log_uniform, noise, ramp
from leafcheck.synthetic.painter import paint, visibility

LEAF_VALUE = 128  # in a specimen's mask
UNSURE_VALUE = 64  # a neighbouring leaf, which the network may take or leave


class Specimen:
    """A photo of a leaf with its mask, ready to be posed."""

    def __init__(self, picture: Array, mask: Array) -> None:
        self.picture = picture
        self.masks = np.dstack([mask >= LEAF_VALUE, mask == UNSURE_VALUE]).astype(np.uint8) * 255
        left, top, right, bottom = box_of(mask >= LEAF_VALUE)
        self.centre = ((left + right) / 2, (top + bottom) / 2)
        self.extent = max(right - left, bottom - top)


@dataclass(frozen=True)
class Material:
    """What scenes are made from. Pictures are uint8, in `bands`, which start with R, G and B."""

    bands: tuple[str, ...]
    healthy: Sequence[Specimen]
    outlined: Sequence[Specimen] = ()  # of any health: they teach the leaf mask alone
    grounds: Sequence[Array] = field(default=())
    leafless: Sequence[Array] = field(default=())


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
        scene = _Scene(_no_leaf(rng, material, side), [])
    elif kind > 0.83:
        scene = _sheet(rng, material, side)
    elif kind > 0.77:
        picture, leaf = _palmate(rng, _draw(rng, pool), side)
        black = np.zeros_like(picture)
        ground = (
            black if rng.random() < 0.3 else conditions.plain_surface(rng, side, black.shape[2])
        )
        scene = _Scene(_lay_on(rng, ground, picture, leaf), [leaf])
    elif rng.random() < (0.55 if health_known else 0.8):
        scene = _as_photographed(rng, _draw(rng, pool), side)
    else:
        scene = _transplanted(rng, material, _draw(rng, pool), side)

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


def _draw(rng: Generator, pool: Sequence[Specimen]) -> Specimen:
    return pool[int(rng.integers(len(pool)))]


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


def _pose(
    rng: Generator, specimen: Specimen, side: int, extent: float, centre: Array, border: int
) -> tuple[Array, Array, Array]:
    """The photo turned and zoomed so that its leaf is `extent` across; its leaf and unsure masks."""
    zoom = extent / specimen.extent
    picture, masks, origin = specimen.picture, specimen.masks, np.array(specimen.centre)
    while zoom < 0.62:  # average before sampling, as a camera does
        half = (picture.shape[1] // 2, picture.shape[0] // 2)
        picture, masks, origin, zoom = (
            resize(picture, half),
            resize(masks, half),
            origin / 2,
            zoom * 2,
        )
    upright = border == cv2.BORDER_REPLICATE
    angle = 90 * rng.integers(4) + rng.normal(0, 8) if upright else rng.uniform(0, 360)
    stretch = log_uniform(rng, 0.85, 1.18)
    linear = cv2.getRotationMatrix2D((0, 0), float(angle), zoom)[:, :2]
    linear = linear @ np.diag([stretch * rng.choice([-1, 1]), 1 / stretch])
    matrix = np.column_stack([linear, centre - linear @ origin])
    border = cv2.BORDER_REFLECT if upright else border
    posed = cv2.warpAffine(picture, matrix, (side, side), borderMode=border)
    leaf, unsure = cv2.split(cv2.warpAffine(masks, matrix, (side, side)).astype(np.float32) / 255)
    if upright:  # mirror images beyond the photo's edge are neither leaf nor background
        mirrored = cv2.warpAffine(masks, matrix, (side, side), borderMode=border)
        unsure = np.maximum(mirrored[..., 0], mirrored[..., 1]).astype(np.float32) / 255 - leaf
    return posed, leaf, np.maximum(unsure, 0)


def _extent(rng: Generator, specimen: Specimen, side: int, smallest: float) -> float:
    """Mostly the whole leaf; sometimes a part of it, as the closer pass sees it."""
    if rng.random() < 0.4:
        return min(log_uniform(rng, 220, 420), specimen.extent * 1.35)
    return side * rng.uniform(smallest, 1.15)


def _as_photographed(rng: Generator, specimen: Specimen, side: int) -> _Scene:
    natural = specimen.extent / max(specimen.picture.shape[:2])
    extent = _extent(rng, specimen, side, min(natural * 0.9, 1))
    centre = side / 2 + rng.normal(0, max(0.05 * side, (extent - side) / 3), 2)
    picture, leaf, unsure = _pose(rng, specimen, side, extent, centre, cv2.BORDER_REPLICATE)
    if rng.random() < 0.5:
        picture = conditions.recolour(rng, picture)
    return _Scene(picture, [leaf], unsure)


def _cut_out(
    rng: Generator, specimen: Specimen, side: int, extent: float, centre: Array
) -> tuple[Array, Array]:
    picture, leaf, _ = _pose(rng, specimen, side, extent, centre, cv2.BORDER_CONSTANT)
    if extent > 80:
        if rng.random() < 0.15:
            leaf = leaf * _lobes(rng, side, centre, extent)
        leaf = ramp(blur(leaf, 0.9), 0.55, 0.95)  # sheds the rim of the old background
    return conditions.recolour(rng, picture) if rng.random() < 0.8 else picture, leaf


def _lobes(rng: Generator, side: int, centre: Array, extent: float) -> Array:
    """A stencil for outlines that the photos lack: lobed like a vine, or narrow like a grass."""
    turns = np.linspace(0, 2 * np.pi, 120)
    if rng.random() < 0.3:
        outline = np.column_stack([np.cos(turns) * 0.6, np.sin(turns) * rng.uniform(0.06, 0.2)])
        outline = outline @ cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)[:, :2]
    else:
        lobes = abs(np.sin(turns * rng.integers(3, 9) / 2 + rng.uniform(0, 3))) ** log_uniform(
            rng, 0.3, 2
        )
        radius = 0.45 - rng.uniform(0.12, 0.3) * (1 - lobes) + rng.normal(0, 0.008, len(turns))
        outline = np.column_stack([np.cos(turns), np.sin(turns)]) * radius[:, None]
    stencil = np.zeros((side, side), np.float32)
    return cv2.fillPoly(stencil, [(centre + outline * extent).astype(np.int32)], (1,))


def _palmate(rng: Generator, specimen: Specimen, side: int) -> tuple[Array, Array]:
    """One deeply lobed leaf, like a vine's or a cucumber's, fanned out from copies of a plain one."""
    lobes, start = int(rng.integers(3, 7)), rng.uniform(0, 2 * np.pi)
    extent = side * rng.uniform(0.3, 0.62)
    picture, leaf, _ = _pose(rng, specimen, side, extent, np.full(2, side / 2), cv2.BORDER_CONSTANT)
    leaf = ramp(blur(leaf, 0.9), 0.6, 0.95)
    whole, outline = np.zeros_like(picture), np.zeros_like(leaf)
    for lobe in range(lobes):
        turn = start + lobe * 2 * np.pi / max(lobes, rng.uniform(4.5, 6))
        matrix = cv2.getRotationMatrix2D(
            (side / 2, side / 2), rng.uniform(0, 360), rng.uniform(0.8, 1.1)
        )
        matrix[:, 2] += np.array([np.cos(turn), np.sin(turn)]) * extent * rng.uniform(0.3, 0.48)
        part, alpha = (cv2.warpAffine(one, matrix, (side, side)) for one in (picture, leaf))
        seamless = np.maximum(ramp(blur(alpha, 3), 0.5, 0.95), 1 - outline) * np.ceil(alpha)
        whole, outline = blend(whole, part, seamless), np.maximum(outline, alpha)
    for x, y in side / 2 + rng.normal(0, extent / 3, (rng.integers(4), 2)):  # where lobes close up
        axes = rng.uniform(0.02, 0.09, 2) * extent + 1
        cv2.ellipse(
            outline, ((x, y), (axes[0], axes[1] * 2), rng.uniform(0, 180)), (0,), cv2.FILLED
        )
    return conditions.recolour(rng, whole), blur(outline, 0.5)


def _lay_on(rng: Generator, ground: Array, picture: Array, leaf: Array) -> Array:
    if rng.random() < 0.5:
        offset = np.column_stack(
            [
                np.eye(2),
                rng.normal(0, log_uniform(rng, 0.015, 0.12) * math.sqrt(leaf.sum()) + 0.5, 2),
            ]
        )
        shadow = blur(cv2.warpAffine(leaf, offset, leaf.shape), rng.uniform(0.6, 3))
        ground = conditions.shade(ground, 1 - shadow * min(rng.uniform(0.2, 1.1), 0.94))
    return blend(ground, picture, leaf)


def _cutting(rng: Generator, photos: Sequence[Array], side: int) -> Array:
    """A random square from one of `photos`."""
    photo = photos[int(rng.integers(len(photos)))]
    size = int(min(photo.shape[:2]) * min(rng.uniform(0.35, 1.3), 1))
    top, left = (rng.integers(length - size + 1) for length in photo.shape[:2])
    square = resize(photo[top : top + size, left : left + size], (side, side))
    square = np.rot90(square, int(rng.integers(4)))[:, :: rng.choice([-1, 1])]
    return np.ascontiguousarray(square)


def _ground(rng: Generator, material: Material, side: int) -> Array:
    kind = rng.random()
    photos = material.grounds if kind < 0.55 else material.leafless
    if kind > 0.65 or not photos:
        return conditions.plain_surface(rng, side, len(material.bands))
    ground = conditions.recolour(rng, _cutting(rng, photos, side))
    if rng.random() < 0.3:  # soil
        earth = np.resize(np.array([1.25, 0.9, 0.7]) * rng.uniform(0.85, 1.15, 3), ground.shape[2])
        ground = cv2.transform(ground, np.outer(earth, np.ones_like(earth) / len(earth)))
    return blur(ground, rng.uniform(0.6, 3)) if rng.random() < 0.5 else ground


def _canopy(rng: Generator, material: Material, side: int) -> Array:
    """Foliage behind the leaf: smaller, darker or out of focus, and sometimes diseased."""
    small = side // 2
    ground = (
        _cutting(rng, material.grounds, side) if material.grounds else _ground(rng, material, side)
    )
    canopy = resize(ground, (small, small))
    for _ in range(rng.integers(3, 9)):
        extent, centre = small * rng.uniform(0.15, 0.5), rng.uniform(0, small, 2)
        picture, leaf = _cut_out(rng, _draw(rng, material.healthy), small, extent, centre)
        if rng.random() < 0.12:
            picture, _ = paint(rng, picture, leaf)
        canopy = blend(canopy, cv2.convertScaleAbs(picture, alpha=rng.uniform(0.5, 1.1)), leaf)
    return resize(blur(canopy, rng.uniform(0.3, 1.4)), (side, side))


def _neighbours(
    rng: Generator,
    material: Material,
    specimen: Specimen,
    ground: Array,
    extent: float,
    centre: Array,
) -> Array:
    """Sharp leaves, often of the same plant, that lie partly under the one in front."""
    for _ in range(rng.integers(1, 4)):
        turn = rng.uniform(0, 2 * np.pi)
        place = centre + np.array([np.cos(turn), np.sin(turn)]) * extent * rng.uniform(0.4, 0.6)
        other = specimen if rng.random() < 0.5 else _draw(rng, material.healthy)
        picture, leaf = _cut_out(rng, other, len(ground), extent * rng.uniform(0.5, 0.85), place)
        if rng.random() < 0.25:
            picture, _ = paint(rng, picture, leaf)
        ground = _lay_on(
            rng, ground, cv2.convertScaleAbs(picture, alpha=rng.uniform(0.6, 1.05)), leaf
        )
    return ground


def _transplanted(rng: Generator, material: Material, specimen: Specimen, side: int) -> _Scene:
    leafy = rng.random() < 0.25
    ground = _canopy(rng, material, side) if leafy else _ground(rng, material, side)
    extent = _extent(rng, specimen, side, 0.6 if leafy else 0.3)
    centre = side / 2 + rng.uniform(-1, 1, 2) * max(abs(side - extent) / 2, 0.08 * side)
    if leafy and rng.random() < 0.6:
        ground = _neighbours(rng, material, specimen, ground, extent, centre)
    picture, leaf = _cut_out(rng, specimen, side, extent, centre)
    return _Scene(_lay_on(rng, ground, picture, leaf), [leaf])


def _sheet(rng: Generator, material: Material, side: int) -> _Scene:
    """Separate leaves laid out on a surface, or one small leaf in a wide frame."""
    plain = rng.random() < 0.75
    sheet = (
        conditions.plain_surface(rng, side, len(material.bands))
        if plain
        else _ground(rng, material, side)
    )
    rows = int(rng.integers(2, 7 if plain else 5))
    step = side // rows
    leaves = []
    for slot in rng.permutation(rows**2)[: 1 if rng.random() < 0.3 else rng.integers(2, 11)]:
        top, left = (step * index for index in divmod(slot, rows))
        window = np.s_[top : top + step, left : left + step]
        extent = step * rng.uniform(0.5, 0.95)
        picture, own = _cut_out(
            rng, _draw(rng, material.healthy), step, extent, np.full(2, step / 2)
        )
        sheet[window] = _lay_on(rng, np.ascontiguousarray(sheet[window]), picture, own)
        leaves.append(np.zeros((side, side), np.float32))
        leaves[-1][window] = own
    return _Scene(sheet, leaves)


def _no_leaf(rng: Generator, material: Material, side: int) -> Array:
    if rng.random() < 0.6 and material.leafless:
        scene = _cutting(rng, material.leafless, side)
        if rng.random() < 0.35:  # green things that are not leaves
            scene = conditions.on_visible(scene, lambda rgb: rgb[..., rng.permutation(3)].copy())
        return scene
    scene = _ground(rng, material, side)
    if rng.random() < 0.4:  # an object with an outline, and no leaf inside it
        field = noise(rng, scene.shape, side / 2)
        shape = ramp(field, 0.5, 0.55)
        if rng.random() < 0.5:
            corners = cv2.boxPoints(
                ((side / 2, side / 2), tuple(rng.uniform(0.2, 0.8, 2) * side), rng.uniform(0, 90))
            )
            shape = cv2.fillPoly(np.zeros_like(field), [corners.astype(np.int32)], (1,))
        scene = _lay_on(rng, scene, _ground(rng, material, side), shape)
    return scene
