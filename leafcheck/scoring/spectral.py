"""Where a leaf's spectrum departs from a healthy one."""

import numpy as np

from leafcheck.arrays import Array, quantile
from leafcheck.frames.bands import VISIBLE
from leafcheck.gaussian import Gaussian
from leafcheck.model.spectrum import Spectrum
from leafcheck.scoring import optics

# Chosen with patches painted on rgbn/calibrate.
_ORDINARY = 0.8  # the share of a leaf's cells that it learns its own variation from
_UNTRIMMED = 1.5  # makes up for the variance of the rest
_OWN_FALL = 4  # mildew lowers NIR by only a quarter of what it seems to lack beside the visible
_DEEP_SHADE = 0.4  # in logs; beyond it, the bands no longer darken in step


def widened(allowed: Array, spectrum: Spectrum) -> Gaussian:
    """The covariance `allowed` to healthy cells, with this leaf's own shading, veins and noise."""
    healthy = Gaussian(np.zeros(len(allowed)), allowed)
    for _ in range(2):
        distances = healthy.distance(spectrum.cells)
        cells = spectrum.cells[distances <= quantile(distances, _ORDINARY)]
        healthy = Gaussian(healthy.mean, allowed + _UNTRIMMED * cells.T @ cells / len(cells))
    return healthy


def beyond_the_visible(spectrum: Spectrum) -> tuple[Array, Array]:
    """By cell, in standard deviations: how far the further bands lie from what the visible ones
    predict, and how far one of them has dropped. What shows only in the visible is the network's.

    Stress lowers infrared, while folds and overlaps raise it. A drop must also be one against the
    brighter visible band, which shade is not, and against the leaf's level, which gloss is not.
    """
    healthy = widened(optics.within_a_leaf(spectrum.bands), spectrum)
    seen = sum(band in VISIBLE for band in spectrum.bands)
    visible, further = np.hsplit(spectrum.cells, [seen])
    (own, shared), (_, rest) = (
        np.hsplit(rows, [seen]) for rows in np.vsplit(healthy.covariance, [seen])
    )
    slopes = np.linalg.solve(own, shared)
    unexplained = Gaussian(np.zeros(len(rest)), rest - shared.T @ slopes)
    residual = further - visible @ slopes.astype(np.float32)
    brighter = visible[:, :2].max(axis=1)  # of red and green: a leaf's blue is mostly noise
    against_visible = brighter[:, None] - further
    drop = np.minimum(-residual, np.minimum(against_visible, -_OWN_FALL * further))
    spreads = np.sqrt(unexplained.covariance.diagonal(), dtype=np.float32)
    lit = np.exp(np.minimum(brighter + _DEEP_SHADE, 0))
    return lit * unexplained.distance(residual), lit * (drop / spreads).max(axis=1).clip(0)
