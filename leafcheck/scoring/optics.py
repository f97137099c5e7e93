"""How the spectra of healthy leaves differ, by the PROSPECT-D model of leaf optics.

`scripts/leaf_optics.py` writes the table. All covariances are of log reflectance.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from leafcheck.arrays import Array
from leafcheck.frames.bands import centre

_TABLE = Path(__file__).parents[1] / "models/leaf_optics.csv"
_BAND_WIDTH = 20  # nanometres, as a standard deviation: between a narrow filter and a colour one
# Standard deviations over one leaf, chosen on rgbn/calibrate and the calibrate folders.
_SHADING = 0.15
_GLOSS = 0.004  # reflectance, added to every band
_OVERLAP = 0.1  # the share of a second blade behind the first
_TRAITS = 0.25  # of the table's steps; veins are most of it
_NOISE = 0.015  # at a reflectance of 1; shot noise grows as light falls
_BETWEEN_PLANTS = 0.6  # of the table's steps, and of the gloss; chosen on the vines likewise
_UNKNOWN = 0.1  # a band that is no reflected light of a known wavelength


@cache
def _table() -> Array:
    return np.loadtxt(_TABLE, delimiter=",", skiprows=1)


def _in_bands(bands: Sequence[str]) -> tuple[Array, Array]:
    """The table's columns after the first, a row for each column; and which bands it covers."""
    wavelengths, columns = _table()[:, 0], _table()[:, 1:]
    centres = np.array([centre(band) or 0 for band in bands])
    offsets = wavelengths - np.clip(centres, wavelengths[0], wavelengths[-1])[:, None]
    weights = np.exp(-0.5 * (offsets / _BAND_WIDTH) ** 2)
    return (weights @ columns / weights.sum(axis=1, keepdims=True)).T, centres >= wavelengths[0]


@cache
def within_a_leaf(bands: tuple[str, ...]) -> Array:
    (reflected, transmitted, *traits), known = _in_bands(bands)
    causes = known * np.array(
        [
            # What a leaf does not absorb goes on to light its shaded parts.
            _SHADING * (1 - 0.6 * (reflected + transmitted)),
            _GLOSS / reflected,
            _OVERLAP * transmitted**2 / (1 - reflected**2),
            *_TRAITS * np.array(traits),
        ]
    )
    return np.asarray(
        causes.T @ causes + np.diag(np.where(known, _NOISE**2 / reflected, _UNKNOWN**2))
    )


def between_plants(bands: Sequence[str]) -> Array:
    (reflected, _, *traits), known = _in_bands(bands)
    causes = known * _BETWEEN_PLANTS * np.array([*traits, _GLOSS / reflected])
    causes -= causes.mean(axis=1, keepdims=True)  # as a leaf's colour is taken
    return np.asarray(causes.T @ causes)
