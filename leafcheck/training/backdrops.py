"""What lies behind a leaf in a scene, or fills a scene that has none."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from leafcheck.arrays import Array, resize
from leafcheck.synthetic import conditions
from leafcheck.synthetic.noise import blend, blur, noise, ramp
from leafcheck.synthetic.painter import paint
from leafcheck.training.material import Material, Specimen, draw
from leafcheck.training.posing import cut_out, lay_on


def _cutting(rng: Generator, photos: Sequence[Array], side: int) -> Array:
    """A random square from one of `photos`."""
    photo = photos[int(rng.integers(len(photos)))]
    size = int(min(photo.shape[:2]) * min(rng.uniform(0.35, 1.3), 1))
    top, left = (rng.integers(length - size + 1) for length in photo.shape[:2])
    square = resize(photo[top : top + size, left : left + size], (side, side))
    square = np.rot90(square, int(rng.integers(4)))[:, :: rng.choice([-1, 1])]
    return np.ascontiguousarray(square)


def any_ground(rng: Generator, material: Material, side: int) -> Array:
    kind = rng.random()
    photos = material.grounds if kind < 0.55 else material.leafless
    if kind > 0.65 or not photos:
        return conditions.plain_surface(rng, side, len(material.bands))
    ground = conditions.recolour(rng, _cutting(rng, photos, side))
    if rng.random() < 0.3:  # soil
        earth = np.resize(np.array([1.25, 0.9, 0.7]) * rng.uniform(0.85, 1.15, 3), ground.shape[2])
        ground = cv2.transform(ground, np.outer(earth, np.ones_like(earth) / len(earth)))
    return blur(ground, rng.uniform(0.6, 3)) if rng.random() < 0.5 else ground


def any_canopy(rng: Generator, material: Material, side: int) -> Array:
    """Foliage behind the leaf: smaller, darker or out of focus, and sometimes diseased."""
    small = side // 2
    ground = (
        _cutting(rng, material.grounds, side)
        if material.grounds
        else any_ground(rng, material, side)
    )
    canopy = resize(ground, (small, small))
    for _ in range(rng.integers(3, 9)):
        extent, centre = small * rng.uniform(0.15, 0.5), rng.uniform(0, small, 2)
        picture, leaf = cut_out(rng, draw(rng, material.healthy), small, extent, centre)
        if rng.random() < 0.12:
            picture, _ = paint(rng, picture, leaf)
        canopy = blend(canopy, cv2.convertScaleAbs(picture, alpha=rng.uniform(0.5, 1.1)), leaf)
    return resize(blur(canopy, rng.uniform(0.3, 1.4)), (side, side))


def with_neighbours(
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
        other = specimen if rng.random() < 0.5 else draw(rng, material.healthy)
        picture, leaf = cut_out(rng, other, len(ground), extent * rng.uniform(0.5, 0.85), place)
        if rng.random() < 0.25:
            picture, _ = paint(rng, picture, leaf)
        ground = lay_on(
            rng, ground, cv2.convertScaleAbs(picture, alpha=rng.uniform(0.6, 1.05)), leaf
        )
    return ground


def no_leaf(rng: Generator, material: Material, side: int) -> Array:
    if rng.random() < 0.6 and material.leafless:
        scene = _cutting(rng, material.leafless, side)
        if rng.random() < 0.35:  # green things that are not leaves
            scene = conditions.on_visible(scene, lambda rgb: rgb[..., rng.permutation(3)].copy())
        return scene
    scene = any_ground(rng, material, side)
    if rng.random() < 0.4:  # an object with an outline, and no leaf inside it
        field = noise(rng, scene.shape, side / 2)
        shape = ramp(field, 0.5, 0.55)
        if rng.random() < 0.5:
            corners = cv2.boxPoints(
                ((side / 2, side / 2), tuple(rng.uniform(0.2, 0.8, 2) * side), rng.uniform(0, 90))
            )
            shape = cv2.fillPoly(np.zeros_like(field), [corners.astype(np.int32)], (1,))
        scene = lay_on(rng, scene, any_ground(rng, material, side), shape)
    return scene
