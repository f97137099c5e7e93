"""Read an uncompressed cube piece by piece. A memory map would count against a small board."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from leafcheck.arrays import Array, Size
from leafcheck.errors import IncompleteError
from leafcheck.frames.binning import PIECE_BYTES, Binner
from leafcheck.frames.cube import Piece, Reducer
from leafcheck.frames.padding import ZERO_RUN, stops_abruptly

INTERLEAVES = ("bil", "bip", "bsq")  # bands interleaved by line, by pixel, or one after another


@dataclass(frozen=True)
class RawCube:
    file: BinaryIO
    offset: int
    size: Size
    channels: int
    dtype: np.dtype[Any]
    interleave: str

    @property
    def end(self) -> int:
        return self.offset + self.size[0] * self.size[1] * self.channels * self.dtype.itemsize

    def reduced(self, reducer: Reducer) -> Array:
        self.file.seek(0, io.SEEK_END)
        if (length := self.file.tell()) < self.end:
            raise IncompleteError(
                f"the cube is cut short, with {length:,} of its {self.end:,} bytes; copy it again"
            )
        sequential = self.interleave == "bsq"
        return reducer.from_planes(self._plane) if sequential else reducer.from_pieces(self._rows())

    def binned(self, binner: Binner) -> Array:
        pixels, sequential = self.reduced(binner), self.interleave == "bsq"
        self.file.seek(max(self.end - len(ZERO_RUN), 0))
        if self.size[1] > 1 and self.file.read(len(ZERO_RUN)) == ZERO_RUN:
            last = max(max(channels) for channels in binner.bins.values())
            filled = self._plane(last) != 0 if sequential else pixels.any(axis=2)
            if stops_abruptly(np.asarray(filled), nodata=binner.nodata is not None):
                raise IncompleteError("the cube is zero-padded; copy it again")
        return pixels

    def _plane(self, channel: int) -> Array:
        width, height = self.size
        return self._read(channel * width * height, width * height).reshape(height, width)

    def _rows(self) -> Iterator[Piece]:
        width, height = self.size
        row = width * self.channels
        step = max(PIECE_BYTES // (row * self.dtype.itemsize), 1)
        for top in range(0, height, step):
            values = self._read(top * row, min(step, height - top) * row)
            if self.interleave == "bil":
                yield top, 0, values.reshape(-1, self.channels, width).swapaxes(1, 2)
            else:
                yield top, 0, values.reshape(-1, width, self.channels)

    def _read(self, first: int, count: int) -> Array:
        self.file.seek(self.offset + first * self.dtype.itemsize)
        return np.frombuffer(self.file.read(count * self.dtype.itemsize), self.dtype)
