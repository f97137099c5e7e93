"""Average a hyperspectral cube's channels into a multispectral camera's bands, piece by piece."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leafcheck.arrays import Array, Size
from leafcheck.errors import FrameError
from leafcheck.frames import bands
from leafcheck.frames.cube import Piece, Scaling, is_light
from leafcheck.frames.frame import Response
from leafcheck.frames.raster import check_size
from leafcheck.frames.samples import fill_gaps

PIECE_BYTES = 16_000_000  # of a cube in memory at once
# Nanometres. B, G and R are about a colour camera's, which the model learned from, where they do
# not overlap. RE is the steep part of a leaf's red edge, and NIR its plateau short of water's dip.
PASSBANDS = {"B": (440, 500), "G": (520, 580), "R": (620, 680), "RE": (705, 735), "NIR": (780, 900)}

Bins = dict[str, list[int]]  # for each band, its channels


def plan_bins(wavelengths: Sequence[float | None]) -> Bins:
    """The channels of each band that the cube covers. None marks a channel to leave out."""
    known = {at: value for at, value in enumerate(wavelengths) if value}
    bins = {}
    for band, (low, high) in PASSBANDS.items():
        inside = [at for at, value in known.items() if low <= value <= high]
        nearby = [at for at, value in known.items() if bands.band_at(value) == band]
        if inside or nearby:
            bins[band] = inside or nearby
    if sum(band in bins for band in bands.VISIBLE) < 2:
        span = f"{min(known.values()):.0f} to {max(known.values()):.0f} nm" if known else "nothing"
        raise FrameError(
            f"its wavelengths span {span}, and a leaf needs two of blue, green and red"
        )
    return bins


@dataclass(frozen=True)
class Binner:
    """Gives (H, W, bands). Sensor counts keep their type, by which clipping is told."""

    bins: Bins
    size: Size
    stored: np.dtype[Any]
    nodata: float | None
    scaling: Scaling | None = None

    @property
    def response(self) -> Response | None:
        """From binned counts to light. Other types are scaled as they are binned."""
        if not (self.scaling and self._counts):
            return None
        gain, offset = (
            np.array([[[values[channels].mean() for channels in self.bins.values()]]], np.float32)
            for values in self.scaling
        )
        return Response(-offset / gain, gain)

    @property
    def _counts(self) -> bool:
        return self.stored.kind == "u" and self.stored.itemsize <= 2

    def from_pieces(self, pieces: Iterable[Piece]) -> Array:
        pixels = self._room()
        for top, left, piece in pieces:
            window = pixels[top : top + piece.shape[0], left : left + piece.shape[1]]
            piece = piece[: window.shape[0], : window.shape[1]]  # a tile may overhang
            for at, channels in enumerate(self.bins.values()):
                self._average(np.moveaxis(piece, 2, 0)[channels], channels, window[..., at])
        return _without_gaps(pixels)

    def from_planes(self, plane: Callable[[int], Array]) -> Array:
        pixels = self._room()
        for at, channels in enumerate(self.bins.values()):
            self._average(map(plane, channels), channels, pixels[..., at])
        return _without_gaps(pixels)

    def _room(self) -> Array:
        if self.stored.kind not in "uif":
            raise FrameError(f"its samples are {self.stored}, not numbers that measure light")
        dtype = self.stored.newbyteorder("=") if self._counts else np.dtype(np.float32)
        check_size(*self.size, len(self.bins), dtype.itemsize)
        return np.zeros((self.size[1], self.size[0], len(self.bins)), dtype)

    def _average(self, planes: Iterable[Array], channels: list[int], out: Array) -> None:
        """The mean of the values that are no gaps; a gap itself where all are."""
        total, count = np.zeros(out.shape, np.float32), np.zeros(out.shape, np.uint16)
        for channel, plane in zip(channels, planes, strict=True):
            valid = is_light(plane, self.nodata)
            if self.scaling:
                gain, offset = (np.float32(values[channel]) for values in self.scaling)
                plane = np.where(valid, plane, 0) * gain + offset
            np.add(total, plane, out=total, where=valid, casting="unsafe")
            count += valid
        with np.errstate(invalid="ignore"):
            total /= count
        if self.scaling and self._counts:
            gain, offset = (np.float32(values[channels].mean()) for values in self.scaling)
            total = (total - offset) / gain
        if out.dtype.kind == "f":
            np.maximum(total, 0, out=out)
        else:
            out[...] = np.rint(np.fmax(total, 0, out=total), out=total)


def _without_gaps(pixels: Array) -> Array:
    return fill_gaps(pixels) if np.isnan(pixels.max()) else pixels
