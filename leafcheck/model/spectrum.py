"""A leaf's spectrum, in whatever bands the camera has.

Each cell is taken as the log of its light over the leaf's own, so the camera's gains and the
exposure cancel, and shading is one direction that the healthy covariance learns to discount.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafcheck.arrays import SQUARE, Array, band_sum, resize
from leafcheck.frames.bands import in_order
from leafcheck.frames.frame import Balance
from leafcheck.model.zones import Zones, shape_of
from leafcheck.region import FEWEST_CELLS, LeafRegion

# In cells; chosen with patches painted on rgbn/calibrate.
_SMOOTH, _SURROUND, _USUAL_SPAN = 0.7, 6, 40
_NOISE_FLOOR = 0.1  # of the leaf's level: keeps the log of a nearly black cell in bounds
_MOST_VEIL = 0.9  # likewise
_MIXED = 0.5  # of the way from the backdrop to the leaf
_LEAST_TISSUE = 0.2  # of the leaf; with less, the backdrop is too like it to be told
_SAMPLE = 500  # cells, for a median


@dataclass(frozen=True, eq=False)
class Spectrum:
    bands: tuple[str, ...]  # in order
    where: Array  # the leaf's cells that have one
    cells: Array  # (those cells, bands)
    colour: Array  # (bands,): the whole leaf's log spectrum, less its brightness
    balance: Balance | None
    backdrop: Array | None  # like `colour`, where the frame is raw and has a plain one
    zones: Zones | None = None

    @classmethod
    def of(cls, leaf: LeafRegion) -> "Spectrum":
        frame, where = leaf.view.frame, _tissue(leaf)
        bands = in_order(frame.bands)
        order = [frame.bands.index(band) for band in bands]
        colour = shape_of(np.array([leaf.levels[band] for band in bands], np.float32))
        backdrop = shape_of(np.array(frame.backdrop)[order]) if frame.backdrop else None
        return cls(bands, where, _deviations(leaf, where), colour, frame.balance, backdrop)

    def within(self, bands: Sequence[str]) -> "Spectrum":
        """The same as a camera with only these `bands` would give."""
        kept = [self.bands.index(band) for band in bands]

        def part(shape: Array) -> Array:
            return np.asarray(shape[kept] - shape[kept].mean())

        return replace(
            self,
            bands=tuple(bands),
            cells=self.cells[:, kept],
            colour=part(self.colour),
            backdrop=None if self.backdrop is None else part(self.backdrop),
        )


def _tissue(leaf: LeafRegion) -> Array:
    """The cells in which neither black nor the backdrop shows, as in a hole or between lobes.
    Those have no spectrum of the leaf's; the network says if they are lesions."""
    light, levels = leaf.view.light, np.maximum(list(leaf.levels.values()), 1e-20, dtype=np.float32)
    relative = light / levels
    other = band_sum(relative > _NOISE_FLOOR) == 0
    if len(outside := leaf.view.cells[~leaf.mask]):
        backdrop = np.median(outside[:: len(outside) // _SAMPLE + 1], axis=0) / levels
        other |= band_sum(np.square(relative - backdrop)) < np.square(_MIXED * (backdrop - 1)).sum()
    tissue = leaf.interior & (
        resize(cv2.dilate(other.view(np.uint8), SQUARE) * 255, leaf.view.grid) == 0
    )
    return (
        tissue
        if np.count_nonzero(tissue) >= _LEAST_TISSUE * leaf.cell_count + FEWEST_CELLS
        else leaf.interior
    )


def _deviations(leaf: LeafRegion, inside: Array) -> Array:
    """(cells, bands in order): log light, less the leaf's level and its slow drift."""
    bands = leaf.view.frame.bands
    weight = inside.astype(np.float32)
    zoom = max(math.sqrt(np.count_nonzero(inside)) / _USUAL_SPAN, 1)  # veins widen with it
    smooth, surround = _SMOOTH * zoom, _SURROUND * zoom
    near, far = (cv2.GaussianBlur(weight, (0, 0), sigma) + 1e-6 for sigma in (smooth, surround))
    columns = []
    for band in in_order(bands):
        veil = min(leaf.view.frame.veil, _MOST_VEIL * leaf.levels[band])
        light = np.maximum(leaf.view.cells[..., bands.index(band)] - veil, 0)
        relative = light / max(leaf.levels[band] - veil, 1e-20)
        logs = np.log((np.minimum(relative, 50) + _NOISE_FLOOR) / (1 + _NOISE_FLOOR)) * weight
        logs = cv2.GaussianBlur(logs, (0, 0), smooth) / near
        drift = cv2.GaussianBlur(np.clip(logs, -0.25, 0.25) * weight, (0, 0), surround) / far
        columns.append((logs - drift)[inside])
    return np.column_stack(columns).astype(np.float32)


def index(leaf: LeafRegion, band: str) -> float | None:
    """The mean normalised difference of NIR and `band`: NDVI for R, and NDRE for RE."""
    bands = leaf.view.frame.bands
    if "NIR" not in bands or band not in bands:
        return None
    cells = leaf.view.cells[leaf.interior]
    infrared, other = cells[:, bands.index("NIR")], cells[:, bands.index(band)]
    return float(np.mean((infrared - other) / np.maximum(infrared + other, 1e-20)))
