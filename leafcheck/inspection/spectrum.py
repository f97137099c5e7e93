"""Where a leaf's spectrum departs from a healthy one, in whatever bands the camera has.

Each cell is taken as the log of its light over the leaf's own, so the camera's gains and the
exposure cancel, and shading is one direction that the healthy covariance learns to discount.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from leafcheck.arrays import Array, quantile
from leafcheck.frames.bands import VISIBLE, in_order
from leafcheck.inspection.gaussian import Gaussian
from leafcheck.inspection.sighting import Sighting

# In cells; chosen with patches painted on rgbn/calibrate.
_SMOOTH, _SURROUND, _USUAL_SPAN = 0.7, 8, 40
_NOISE_FLOOR = 0.1  # of the leaf's level: keeps the log of a nearly black cell in bounds
# With no profile: how strongly shading moves each band, and each band's own scatter.
_SHADING = {"NIR": 0.05, "RE": 0.075, "B": 0.15}
_SCATTER = {"B": 0.06, "NIR": 0.03}


def deviations(leaf: Sighting) -> Array:
    """(interior cells, bands in order): log light, less the leaf's level and its slow drift."""
    bands, inside = leaf.view.frame.bands, leaf.interior
    weight = inside.astype(np.float32)
    zoom = max(math.sqrt(np.count_nonzero(inside)) / _USUAL_SPAN, 1)  # veins widen with it
    smooth, surround = _SMOOTH * zoom, _SURROUND * zoom
    near, far = (cv2.GaussianBlur(weight, (0, 0), sigma) + 1e-6 for sigma in (smooth, surround))
    columns = []
    for band in in_order(bands):
        relative = leaf.view.cells[..., bands.index(band)] / max(leaf.levels[band], 1e-20)
        logs = np.log((np.minimum(relative, 50) + _NOISE_FLOOR) / (1 + _NOISE_FLOOR)) * weight
        logs = cv2.GaussianBlur(logs, (0, 0), smooth) / near
        drift = cv2.GaussianBlur(np.clip(logs, -0.25, 0.25) * weight, (0, 0), surround) / far
        columns.append((logs - drift)[inside])
    return np.column_stack(columns).astype(np.float32)


def colour(leaf: Sighting) -> Array:
    """The whole leaf's log spectrum, less its brightness."""
    logs = np.log([max(leaf.levels[band], 1e-20) for band in in_order(leaf.view.frame.bands)])
    logs = np.maximum(logs, logs.max() - 6)
    return np.asarray(logs - logs.mean(), np.float32)


def infrared_drop(cells: Array, healthy: Gaussian, bands: Sequence[str]) -> Array:
    """How far a band beyond the visible falls short, in standard deviations.

    Stress lowers infrared, while folds and overlaps raise it, so this looks one way only. The band
    must fall both below what the others predict and against the brightest visible one; shade
    does only the first.
    """
    drop = np.zeros(len(cells), np.float32)
    for at, band in enumerate(bands):
        if band not in VISIBLE:
            unexplained = healthy.precision[at] / np.sqrt(healthy.precision[at, at])
            ratio = np.zeros(len(bands), np.float32)
            ratio[[bands.index("G") if "G" in bands else 0, at]] = 1, -1
            ratio *= 1.3 / np.sqrt(ratio @ healthy.covariance @ ratio)
            drop = np.maximum(drop, np.minimum(-cells @ unexplained, cells @ ratio))
    return drop


def presumed(cells: Array, bands: Sequence[str]) -> Gaussian:
    """A healthy spectrum for an uncalibrated camera, widened to suit a noisy or rugged leaf."""
    shading = np.array([_SHADING.get(band, 0.1) for band in bands])
    scatter = np.array([_SCATTER.get(band, 0.025) for band in bands])
    usual = Gaussian(np.zeros(len(bands)), np.outer(shading, shading) + np.diag(scatter**2))
    roughness = max(quantile(usual.distance(cells), 0.5) / 0.65, 1)
    return Gaussian(usual.mean, usual.covariance * roughness**2)


def index(leaf: Sighting, band: str) -> float | None:
    """The mean normalised difference of NIR and `band`: NDVI for R, and NDRE for RE."""
    bands = leaf.view.frame.bands
    if "NIR" not in bands or band not in bands:
        return None
    cells = leaf.view.cells[leaf.interior]
    infrared, other = cells[:, bands.index("NIR")], cells[:, bands.index(band)]
    return float(np.mean((infrared - other) / np.maximum(infrared + other, 1e-20)))
