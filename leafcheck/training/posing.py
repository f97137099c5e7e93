"""Turn, zoom, cut out and reshape one leaf for a scene."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from leafcheck.arrays import Array, resize
from leafcheck.synthetic import conditions
from leafcheck.synthetic.noise import blend, blur, log_uniform, ramp
from leafcheck.training.material import Specimen


def pose(
    rng: Generator, specimen: Specimen, side: int, extent: float, centre: Array, border: int
) -> tuple[Array, Array, Array]:
    """The photo turned and zoomed so that its leaf is `extent` across, and its two masks."""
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


def cut_out(
    rng: Generator, specimen: Specimen, side: int, extent: float, centre: Array
) -> tuple[Array, Array]:
    picture, leaf, _ = pose(rng, specimen, side, extent, centre, cv2.BORDER_CONSTANT)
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


def palmate(rng: Generator, specimen: Specimen, side: int) -> tuple[Array, Array]:
    """One deeply lobed leaf, like a vine's or a cucumber's, fanned out from a plain one."""
    lobes, start = int(rng.integers(3, 7)), rng.uniform(0, 2 * np.pi)
    extent = side * rng.uniform(0.3, 0.62)
    picture, leaf, _ = pose(rng, specimen, side, extent, np.full(2, side / 2), cv2.BORDER_CONSTANT)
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


def lay_on(rng: Generator, ground: Array, picture: Array, leaf: Array) -> Array:
    if rng.random() < 0.5:
        offset = np.column_stack(
            [
                np.eye(2),
                rng.normal(0, log_uniform(rng, 0.015, 0.12) * math.sqrt(leaf.sum()) + 0.5, 2),
            ]
        )
        shadow = blur(cv2.warpAffine(leaf, offset, leaf.shape), rng.uniform(0.6, 3))
        depth = min(rng.uniform(0.2, 1.1), 0.92)
        ground = conditions.shade(ground, 1 - shadow * depth, (1.02, 1, 0.96))  # lit by the sky
    return blend(ground, picture, leaf)
