"""A leaf's spectrum at a spectrometer's own resolution, in zones large enough to average noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, crop, extent, size_of
from leafcheck.frames import bands
from leafcheck.frames.cube import means_by_region, same_wavelengths
from leafcheck.frames.frame import Frame
from leafcheck.region import FEWEST_CELLS, LeafRegion, View

_STEP = 10  # nanometres; on real rusted leaves 30 ranked worse, and leaves have no finer features
_FEWEST_BANDS = 10  # with fewer, a leaf's colour in its bands says it all
_ZONES, _LEAST_ZONE = 24, 64  # about how many a leaf has, and the pixels that one needs
_MARGIN = 2  # pixels, and at least a cell: where the lens mixes the backdrop in
_OTHER_COLOUR = 0.6  # between the logs of two bands: a hole, a glint or a plain lesion
_FLOOR = 0.002  # of the brightest channel: keeps noise around zero out of logs
_SAME_LEAF = 0.005  # root mean square, in logs: a few times the noise of a whole leaf
_TROUGH_AND_PLATEAU = (675, 780)  # nanometres
_DEEP_TROUGH = 0.3  # PROSPECT-D gives it at a fifth of the usual chlorophyll


@dataclass(frozen=True, eq=False)
class Zones:
    wavelengths: Array
    light: Array  # (zones, wavelengths)
    numbers: Array | None = None  # by cell, from 1; a stored leaf has none

    @property
    def shapes(self) -> Array:
        return shape_of(self.light)

    @property
    def whole(self) -> Array:
        return shape_of(self.light.mean(axis=0))

    @property
    def has_chlorophyll(self) -> bool:
        """In plenty, as a young red or bronze leaf has and a dead one has not."""
        trough, plateau = np.interp(_TROUGH_AND_PLATEAU, self.wavelengths, self.light.mean(axis=0))
        return bool(trough < _DEEP_TROUGH * plateau)

    def differs_from(self, other: "Zones | None") -> bool:
        """By more than two captures of one leaf would."""
        if other is None or not same_wavelengths(self.wavelengths, other.wavelengths):
            return False
        return bool(np.std(self.whole - other.whole) > _SAME_LEAF)

    def to_arrays(self) -> dict[str, Array]:
        return {"zone_wavelengths": self.wavelengths, "zone_light": self.light.astype(np.float32)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Zones | None":
        if "zone_light" not in arrays:
            return None
        return cls(arrays["zone_wavelengths"], arrays["zone_light"])


def shape_of(light: Array) -> Array:
    """Log spectra along the last axis, each less its brightness."""
    logs = np.log(np.maximum(light, _FLOOR * light.max(axis=-1, keepdims=True)).clip(1e-30))
    return np.asarray(logs - logs.mean(axis=-1, keepdims=True))


def wavelengths_of(frame: Frame) -> list[float | None]:
    """For each column of `mean_spectra`, as far as the file states them."""
    if frame.cube:
        return list(frame.cube.wavelengths.tolist())
    return list(frame.wavelengths or [None] * len(frame.bands))


def mean_spectra(views: Sequence[View], maps: Sequence[Array]) -> list[Array]:
    """Each of `maps` spans its view, and numbers regions from 1. For each: (regions, channels).

    A cube is read once for them all.
    """
    frame, counts = views[0].frame, [int(numbers.max()) for numbers in maps]
    if not frame.cube:
        return [
            means_by_region(view.light, _stretched(numbers, size_of(view.light)), count)
            for view, numbers, count in zip(views, maps, counts, strict=True)
        ]
    regions, starts = np.zeros(frame.size[::-1], np.uint16), np.cumsum([0, *counts])
    for view, numbers, start in zip(views, maps, starts.tolist(), strict=False):
        own = _stretched(numbers, extent(view.box))
        np.copyto(crop(regions, view.box), own + np.uint16(start), where=own > 0)
    return np.split(frame.cube.means(regions, int(starts[-1])), starts[1:-1])


def zones_of(leaves: Sequence[LeafRegion]) -> list[Zones | None]:
    """For leaves of one frame; None where it has too few bands."""
    if not leaves:
        return []
    frame = leaves[0].view.frame
    stated = wavelengths_of(frame)
    if not frame.cube:
        stated = [own or bands.centre(band) for own, band in zip(stated, frame.bands, strict=True)]
    wavelengths = np.array([value or np.nan for value in stated])
    if np.count_nonzero(wavelengths > 0) < _FEWEST_BANDS:
        return [None] * len(leaves)
    maps = [_numbered(leaf) for leaf in leaves]
    spectra = mean_spectra([leaf.view for leaf in leaves], maps)
    return [_binned(wavelengths, *pair) for pair in zip(spectra, maps, strict=True)]


def _binned(wavelengths: Array, light: Array, numbers: Array) -> Zones | None:
    """Channels that are unlit or missing are left out."""
    usable = (wavelengths > 0) & np.isfinite(light).any(axis=0)
    if np.count_nonzero(usable) < _FEWEST_BANDS:
        return None
    light, wavelengths = light[:, usable], wavelengths[usable]
    light = np.where(np.isfinite(light), light, np.nanmean(light, axis=0))
    steps = (wavelengths + 0.01) // _STEP
    members = steps[:, None] == np.unique(steps)
    weights = members / members.sum(axis=0)
    return Zones(wavelengths @ weights, light @ weights, numbers)


def _numbered(leaf: LeafRegion) -> Array:
    """Zones of equal area over the leaf's ordinary tissue. Other signals answer for the rest."""
    view = leaf.view
    pixels = math.sqrt(leaf.area / leaf.cell_count)  # a side, in a cell
    logs = np.log(np.maximum(view.cells / np.maximum(list(leaf.levels.values()), 1e-20), 1e-3))
    broad = [at for at, band in enumerate(view.frame.bands) if not band.endswith("nm")]
    ordinary = leaf.interior & (np.ptp(logs[..., broad], axis=2) < _OTHER_COLOUR)
    inner = cv2.erode(ordinary.view(np.uint8), SQUARE, iterations=math.ceil(_MARGIN / pixels))
    enough = max(FEWEST_CELLS, 0.1 * leaf.cell_count)
    tissue = next(
        (mask for mask in (inner, ordinary) if np.count_nonzero(mask) >= enough), leaf.interior
    )
    rows, columns = np.nonzero(tissue)
    count = int(np.clip(min(len(rows) * pixels**2 / _LEAST_ZONE, len(rows)), 1, _ZONES))
    # Strips along the leaf's longer side, each cut into as many pieces as makes them square.
    along, across = (rows, columns) if np.ptp(rows) > np.ptp(columns) else (columns, rows)
    strips = int(np.clip((np.ptp(along) + 1) / math.sqrt(len(rows) / count), 1, count))
    numbers, number = np.zeros(tissue.shape, np.uint16), 0
    for strip in np.array_split(np.argsort(along, kind="stable"), strips):
        for zone in np.array_split(
            strip[np.argsort(across[strip], kind="stable")], count // strips
        ):
            numbers[rows[zone], columns[zone]] = number = number + 1
    return numbers


def _stretched(numbers: Array, size: tuple[int, int]) -> Array:
    return cv2.resize(numbers.astype(np.uint16), size, interpolation=cv2.INTER_NEAREST_EXACT)
