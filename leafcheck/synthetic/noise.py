"""Random fields and draws that the painter and the scenes are made from."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from leafcheck.arrays import Array


def noise(rng: Generator, shape: tuple[int, ...], scale: float) -> Array:
    """A smooth float32 field of about unit variance, with features `scale` pixels wide."""
    height, width = shape[:2]
    scale = max(scale, 1.0)
    grid = rng.standard_normal((int(height / scale) + 2, int(width / scale) + 2), np.float32)
    return cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)


def clouds(rng: Generator, shape: tuple[int, ...], scale: float) -> Array:
    """`noise` with finer detail on top, which gives ragged outlines."""
    field: Array = 0.9 * noise(rng, shape, scale) + 0.4 * noise(rng, shape, scale / 3)
    return field


def ramp(field: Array, start: float, end: float) -> Array:
    """0 where `field` is at `start`, 1 at `end`, and a straight line between."""
    return np.asarray(np.clip((field - float(start)) * float(1 / (end - start)), 0, 1), np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def blend(under: Array, over: Array, alpha: Array) -> Array:
    """`over` laid on `under`; both (H, W, bands) of one dtype, `alpha` (H, W) float32."""
    return cv2.blendLinear(over, under, alpha, 1 - alpha)


def blur(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma)
