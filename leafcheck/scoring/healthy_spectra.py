"""The spectra of a profile's healthy leaves: in a camera's bands, and in a spectrometer's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leafcheck.arrays import Array
from leafcheck.frames.bands import centre
from leafcheck.frames.cube import same_wavelengths
from leafcheck.frames.frame import Balance
from leafcheck.gaussian import Gaussian
from leafcheck.model.spectrum import Spectrum
from leafcheck.model.zones import Zones
from leafcheck.scoring import optics

_FEWEST_LEAVES = 4
_CELLS_PER_LEAF = 600
# Least standard deviations, in logs; chosen on rgbn/calibrate.
_CELL_FLOOR, _COLOUR_FLOOR = 0.008, 0.03
_ZONE_FLOOR = 0.003
_LEAF_FLOORS = 0.0005 * 2.0 ** np.arange(7)  # the leaves themselves say which fits the instrument
_FOLDS = 5
_PLAIN_WAY = 10  # times the least variance: healthy leaves plainly differ in such a direction
_OTHER_BACKDROP = 0.15  # in the log of any band
_OTHER_TEMPERATURE = 0.7  # the same, end to end; from daylight to halogen it is over 2
_EXPLAINED = 0.4  # of a leaf's distance: the most that a change of temperature leaves


@dataclass(frozen=True, eq=False)
class HealthyBands:
    bands: tuple[str, ...]  # in order
    cells: Gaussian
    colours: Gaussian
    backdrop: Array | None  # its usual colour, where the frames were raw

    @classmethod
    def fit(cls, spectra: Sequence[Spectrum]) -> "HealthyBands | None":
        """A few plants understate how plants differ, so leaf optics add to that."""
        if len(spectra) < _FEWEST_LEAVES:
            return None
        bands = spectra[0].bands
        cells = [leaf.cells[:: len(leaf.cells) // _CELLS_PER_LEAF + 1] for leaf in spectra]
        own = Gaussian.fit(np.stack([leaf.colour for leaf in spectra]), floor=_COLOUR_FLOOR)
        backdrops = [leaf.backdrop for leaf in spectra if leaf.backdrop is not None]
        return cls(
            bands,
            Gaussian.fit(np.concatenate(cells), floor=_CELL_FLOOR),
            Gaussian(own.mean, own.covariance + optics.between_plants(bands)),
            np.median(backdrops, axis=0) if backdrops else None,
        )

    def lamp_change(self, spectrum: Spectrum) -> Array | None:
        """What another lamp than the profile's has added to a raw leaf's colour, if any."""
        if spectrum.balance in (None, Balance.REFLECTANCE):
            return None

        def left(change: Array | float) -> float:
            return float(self.colours.distance(spectrum.colour - change))

        changes = []
        if self.backdrop is not None and spectrum.backdrop is not None:
            changes.append(spectrum.backdrop - self.backdrop)
            if abs(changes[0]).max() < _OTHER_BACKDROP:
                return None
        centres = [centre(band) for band in self.bands]
        if "NIR" in self.bands and all(centres):  # in the visible alone, yellowing looks the same
            warming = 1 / np.array(centres)  # by Wien's law
            warming -= warming.mean()
            weights = self.colours.precision @ warming
            tilt = warming * (weights @ (spectrum.colour - self.colours.mean)) / (weights @ warming)
            if np.ptp(tilt) > _OTHER_TEMPERATURE and left(tilt) < _EXPLAINED * left(0):
                changes.append(tilt)
        return min((change for change in changes if left(change) < left(0)), key=left, default=None)

    def to_arrays(self) -> dict[str, Array]:
        backdrop = {} if self.backdrop is None else {"backdrop": self.backdrop}
        return self.cells.to_arrays("cells") | self.colours.to_arrays("colours") | backdrop

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], bands: tuple[str, ...]
    ) -> "HealthyBands | None":
        cells, colours = (Gaussian.from_arrays(arrays, name) for name in ("cells", "colours"))
        return cls(bands, cells, colours, arrays.get("backdrop")) if cells and colours else None


@dataclass(frozen=True, eq=False)
class HealthySpectra:
    wavelengths: Array
    leaves: Gaussian
    zones: Gaussian  # of each, less its leaf's median

    @classmethod
    def fit(cls, leaves: Sequence[Zones]) -> "HealthySpectra | None":
        """To those of the commonest instrument."""
        kinds = [tuple(leaf.wavelengths.round()) for leaf in leaves]
        usual, count = Counter(kinds).most_common(1)[0] if kinds else ((), 0)
        if count < _FEWEST_LEAVES:
            return None
        leaves = [leaf for leaf, kind in zip(leaves, kinds, strict=True) if kind == usual]
        wholes = np.stack([leaf.whole for leaf in leaves])
        floor = min(_LEAF_FLOORS, key=lambda floor: _surprise(wholes, floor))
        zones = Gaussian.fit(np.concatenate(list(map(_within_leaf, leaves))), floor=_ZONE_FLOOR)
        return cls(leaves[0].wavelengths, Gaussian.fit(wholes, floor=floor), zones)

    def fits(self, zones: Zones | None) -> bool:
        return zones is not None and same_wavelengths(zones.wavelengths, self.wavelengths)

    def by_zone(self, zones: Zones) -> Array:
        """Each zone's distance, over the usual one where a small or dim leaf makes that large."""
        distances = self.zones.distance(_within_leaf(zones))
        return np.asarray(distances / max(np.median(distances), 1))

    def unexplained(self, shape: Array) -> tuple[Array, Array]:
        """A leaf's log spectrum less the healthy one that is most like it; and the standard
        deviation of that among healthy leaves."""
        variances, ways = np.linalg.eigh(self.leaves.covariance)
        left = 1 / (1 + variances / (_PLAIN_WAY * variances[0]))
        residual = ways @ (left * (ways.T @ (shape - self.leaves.mean)))
        return residual, np.sqrt(ways**2 @ (left**2 * variances))

    def to_arrays(self) -> dict[str, Array]:
        clouds = self.leaves.to_arrays("spectra") | self.zones.to_arrays("zones")
        return {"wavelengths": self.wavelengths, **clouds}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "HealthySpectra | None":
        leaves, zones = (Gaussian.from_arrays(arrays, name) for name in ("spectra", "zones"))
        return cls(arrays["wavelengths"], leaves, zones) if leaves and zones else None


def _within_leaf(zones: Zones) -> Array:
    shapes = zones.shapes
    return np.asarray(shapes - np.median(shapes, axis=0))


def _surprise(samples: Array, floor: float) -> float:
    """The median negative log likelihood of each sample, under a fit to the others."""
    surprises: list[float] = []
    for fold in np.array_split(np.arange(len(samples)), min(_FOLDS, len(samples))):
        others = Gaussian.fit(np.delete(samples, fold, axis=0), floor=floor)
        squares = samples.shape[1] * others.distance(samples[fold]) ** 2
        surprises += list(squares + np.linalg.slogdet(others.covariance)[1])
    return float(np.median(surprises))
