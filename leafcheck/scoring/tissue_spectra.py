"""The mean spectra of each leaf's healthy tissue and of its lesions, for the user to look at."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array
from leafcheck.frames.bands import centre
from leafcheck.frames.frame import Balance
from leafcheck.gaussian import Gaussian
from leafcheck.model.zones import Zones, mean_spectra, shape_of, wavelengths_of
from leafcheck.region import LeafRegion
from leafcheck.result import LEAF_VALUE, LESION_VALUE, Leaf, LeafMaps, LeafSpectra, Range
from leafcheck.scoring.baseline import Baseline

_MARGIN = 1.5  # cells, along the outline and around lesions, where tissues mix
_HEALTHY, _LESION = 1, 2
_SPREADS = 2  # standard deviations


def with_spectra(
    leaves: Sequence[Leaf],
    regions: Sequence[LeafRegion],
    all_zones: Sequence[Zones | None],
    baseline: Baseline,
) -> tuple[Leaf, ...]:
    """`leaves`, which were found as `regions`, with the spectra of those that were judged."""
    tissues = {
        at: _tissues(leaf.maps)
        for at, leaf in enumerate(leaves)
        if leaf.maps and leaf.score is not None
    }
    if not tissues:
        return tuple(leaves)
    frame, measured = regions[0].view.frame, list(leaves)
    means = mean_spectra([regions[at].view for at in tissues], list(tissues.values()))
    wavelengths = tuple(wavelengths_of(frame))
    bands = (None,) * len(wavelengths) if frame.cube else frame.bands
    unit = "reflectance" if frame.balance == Balance.REFLECTANCE else "uncorrected"
    for at, rows in zip(tissues, means, strict=True):
        present = {number: row for number, row in enumerate(rows, 1) if np.isfinite(row).any()}
        spectra = LeafSpectra(wavelengths, bands, unit, present.get(_HEALTHY), present.get(_LESION))
        measured[at] = replace(
            leaves[at], spectra=_against(baseline, spectra, regions[at], all_zones[at])
        )
    return tuple(measured)


def _against(
    baseline: Baseline, spectra: LeafSpectra, leaf: LeafRegion, zones: Zones | None
) -> LeafSpectra:
    """With the profile's healthy range, at the resolution that the leaf was judged at."""
    if (full := baseline.in_full) and zones and full.fits(zones):
        residual, spread = full.unexplained(zones.whole)
        return replace(
            spectra,
            healthy_range=_range(full.wavelengths, full.leaves, zones.light.mean(axis=0)),
            departure=(residual, Range(full.wavelengths, -_SPREADS * spread, _SPREADS * spread)),
        )
    if not (broad := baseline.in_bands):
        return spectra
    stated = dict(zip(spectra.bands, spectra.wavelengths, strict=True))
    wavelengths = np.array([stated.get(band) or centre(band) or np.nan for band in broad.bands])
    levels = np.array([leaf.levels[band] for band in broad.bands])
    return replace(spectra, healthy_range=_range(wavelengths, broad.colours, levels))


def _range(wavelengths: Array, healthy: Gaussian, light: Array) -> Range:
    """The profile keeps the shapes of spectra. These are matched to `light` where it is bright."""
    shape, bright = shape_of(light), light >= np.median(light)
    matching = np.eye(len(light)) - bright / bright.sum()
    spread = _SPREADS * np.sqrt((matching @ healthy.covariance @ matching.T).diagonal())
    usual = light.max() * np.exp(shape - shape.max() + matching @ (healthy.mean - shape))
    return Range(wavelengths, usual * np.exp(-spread), usual * np.exp(spread))


def _tissues(maps: LeafMaps) -> Array:
    """Each without its edges, where that leaves any. A hole shows the backdrop, and is neither."""
    margin = max(round(_MARGIN * maps.mask.shape[1] / maps.heat.shape[1]), 1)
    numbers = np.zeros(maps.mask.shape, np.uint8)
    for number, value, reach in (
        (_HEALTHY, LEAF_VALUE, margin),
        (_LESION, LESION_VALUE, margin // 3),
    ):
        tissue = maps.mask == value
        if maps.holes is not None:
            tissue &= ~maps.holes
        inner = cv2.erode(tissue.view(np.uint8), SQUARE, iterations=reach).view(bool)
        numbers[inner if inner.any() else tissue] = number
    return numbers
