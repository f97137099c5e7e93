"""A hyperspectral cube's channels. They stay on disk, and are read again for mean spectra."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from leafcheck.arrays import Array, Size, size_of, stretched

Piece = tuple[int, int, Array]  # top, left, and (h, w, channels) with every channel of the cube


class Reducer(Protocol):
    """Something that is worked out in one pass over a cube, in the order of its file."""

    def from_pieces(self, pieces: Iterable[Piece]) -> Array:
        """For a cube that keeps each pixel's or each row's channels together."""

    def from_planes(self, plane: Callable[[int], Array]) -> Array:
        """For a cube that keeps each channel together. Unused channels are never read."""


class Scaling(NamedTuple):
    """Light is gain * value + offset, with one of each for every channel of the file."""

    gain: Array
    offset: Array


class ChannelReference(NamedTuple):
    """Each is (h, w, channels) over the frame. The white is less the dark, and NaN if unlit."""

    wavelengths: Array
    white: Array
    dark: Array


@dataclass(frozen=True, eq=False)
class Cube:
    channels: tuple[int, ...]  # the good ones, by rising wavelength
    wavelengths: Array  # of those, in nanometres
    size: Size
    reduce: Callable[[Reducer], Array]  # one pass over the file
    nodata: float | None = None
    scaling: Scaling | None = None
    as_stored: Callable[[Array], Array] | None = None  # turns an upright map as the file is turned
    reference: ChannelReference | None = None

    def corrected(self, reference: ChannelReference | None) -> "Cube | None":
        """None where the reference is of other channels, so that they cannot be corrected."""
        fits = reference is not None and same_wavelengths(reference.wavelengths, self.wavelengths)
        return replace(self, reference=reference) if fits else None

    def means(self, regions: Array, count: int) -> Array:
        """(count, channels): the light where the map `regions` is 1 to `count`; NaN for none."""
        stored = self.as_stored(regions) if self.as_stored else regions
        means = self.reduce(_Averager(stored, count, self.channels, self.nodata))
        if self.scaling:
            gain, offset = (values[list(self.channels)] for values in self.scaling)
            means = means * gain + offset
        if self.reference:
            white, dark = (_under(field, regions, count) for field in self.reference[1:])
            means = (means - dark) / white
        return means


def good_channels(wavelengths: Iterable[float | None]) -> tuple[tuple[int, ...], Array]:
    """The channels that have a wavelength and those wavelengths, as `Cube` takes them."""
    ordered = sorted((value, at) for at, value in enumerate(wavelengths) if value)
    return tuple(at for _, at in ordered), np.array([value for value, _ in ordered])


def same_wavelengths(first: Array, second: Array) -> bool:
    """To within the rounding of a header."""
    return first.shape == second.shape and bool(np.allclose(first, second, rtol=0, atol=0.51))


def is_light(values: Array, nodata: float | None) -> Any:
    """Where `values` are no gaps; plain True where all must be."""
    valid: Any = abs(values) < np.float32(1e30) if values.dtype.kind == "f" else True
    return valid if nodata is None else valid & (values != nodata)


def grid_numbers(grid: Size, size: Size) -> Array:
    """A map of `size` that numbers the places of a `grid` over it, row by row from 0."""
    rows, columns = (
        stretched(*pair).astype(np.uint16) for pair in zip(grid[::-1], size[::-1], strict=True)
    )
    return np.asarray(rows[:, None] * np.uint16(grid[0]) + columns)


def means_by_region(light: Array, regions: Array, count: int) -> Array:
    """`Cube.means` for `light` (h, w, bands) that is in memory."""
    return _Averager(regions, count, tuple(range(light.shape[2])), None).from_pieces(
        [(0, 0, light)]
    )


def _under(field: Array, regions: Array, count: int) -> Array:
    """(count, channels): the mean of `field`, which spans the frame, in each region."""
    places, inside = field.reshape(-1, field.shape[2]), regions > 0
    numbers = grid_numbers(size_of(field), size_of(regions))[inside]
    pairs, pixels = np.unique(
        (regions[inside] - 1).astype(np.int64) * len(places) + numbers, return_counts=True
    )
    region, place = np.divmod(pairs, len(places))
    totals = np.zeros((count, field.shape[2]))
    np.add.at(totals, region, places[place] * pixels[:, None])
    with np.errstate(invalid="ignore"):
        return np.asarray(totals / np.bincount(region, pixels, count)[:, None])


class _Averager:
    def __init__(
        self, regions: Array, count: int, channels: tuple[int, ...], nodata: float | None
    ) -> None:
        self._regions, self._channels, self._nodata = regions, channels, nodata
        self._totals, self._counts = np.zeros((2, len(channels), count + 1))

    def from_pieces(self, pieces: Iterable[Piece]) -> Array:
        for top, left, piece in pieces:
            window = self._regions[top : top + piece.shape[0], left : left + piece.shape[1]]
            planes = np.moveaxis(piece[: window.shape[0], : window.shape[1]], 2, 0)
            self._add(window, planes.__getitem__)
        return self._means()

    def from_planes(self, plane: Callable[[int], Array]) -> Array:
        self._add(self._regions, plane)
        return self._means()

    def _add(self, regions: Array, plane: Callable[[int], Array]) -> None:
        inside, length = regions > 0, self._totals.shape[1]
        numbers = regions[inside].astype(np.intp)
        for at, channel in enumerate(self._channels if len(numbers) else ()):
            values = plane(channel)[inside]
            valid = is_light(values, self._nodata)
            kept = slice(None) if np.all(valid) else valid
            self._totals[at] += np.bincount(numbers[kept], values[kept], length)
            self._counts[at] += np.bincount(numbers[kept], minlength=length)

    def _means(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray((self._totals / self._counts).T[1:])
