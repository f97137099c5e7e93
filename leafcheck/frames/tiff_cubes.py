"""Hyperspectral TIFFs, binned to bands while they are read."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, BinaryIO, cast

import numpy as np
from tifffile import TiffFile, TiffPage

from leafcheck.arrays import Array, size_of
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames.binning import PIECE_BYTES, Binner, plan_bins
from leafcheck.frames.cube import Cube, Piece, Reducer, good_channels
from leafcheck.frames.padding import stops_abruptly
from leafcheck.frames.raster import MAX_BANDS, MAX_BYTES, Raster, upright
from leafcheck.frames.raw_cubes import RawCube
from leafcheck.frames.tiff_damage import ends_in_zeros
from leafcheck.frames.tiff_tags import describe_tiff, nodata_of, orientation_of, wavelengths_of

MAX_CHANNELS = 500
_UNDONE_BY = {6: 8, 8: 6}  # every other Orientation undoes itself

Reopen = Callable[[], AbstractContextManager[tuple[TiffFile, list[TiffPage]]]]


def read_cube(tiff: TiffFile, pages: list[TiffPage], count: int, reopen: Reopen) -> Raster | None:
    """None where the file names no wavelengths."""
    first = pages[0]
    size = (first.imagewidth, first.imagelength)
    wavelengths = wavelengths_of(tiff, pages, count)
    # tifffile saves an (H, W, bands) array as a page for each row, unless told otherwise.
    by_rows = not wavelengths and len(pages) == count and first.imagewidth > MAX_BANDS
    if by_rows:
        wavelengths = wavelengths_of(tiff, pages, first.imagewidth)
        size = (first.imagelength, count)
    if not wavelengths:
        return None
    if len(wavelengths) > MAX_CHANNELS:
        raise FrameError(
            f"{len(wavelengths)} bands is over a TIFF's limit of {MAX_CHANNELS}; save it as ENVI"
        )
    if len(pages) > 1 and (len(pages) != count or len({page.dtype for page in pages}) > 1):
        raise FrameError("its pages differ, or hold several bands each; save it as ENVI")
    binner = Binner(plan_bins(wavelengths), size, np.dtype(first.dtype), nodata_of(first))
    raw = None if by_rows else _raw(tiff, pages, count)
    pixels = raw.binned(binner) if raw else _reduced(tiff, pages, count, by_rows, binner)
    if ends_in_zeros(tiff, pages) and stops_abruptly(
        pixels[..., -1] != 0, nodata=binner.nodata is not None
    ):
        raise IncompleteError("the TIFF is zero-padded; copy it again")
    orientation = orientation_of(first)
    pixels = upright(pixels, orientation)

    def reduce(reducer: Reducer) -> Array:
        with reopen() as opened:
            return _reduced(*opened, count, by_rows, reducer)

    def as_stored(regions: Array) -> Array:
        return upright(regions[..., None], _UNDONE_BY.get(orientation, orientation))[..., 0]

    cube = Cube(
        *good_channels(wavelengths), size_of(pixels), reduce, binner.nodata, as_stored=as_stored
    )
    metadata = replace(describe_tiff(tiff, pages, count), labels=tuple(binner.bins), linear=True)
    return Raster(pixels, size_of(pixels), metadata, cube=cube)


def _raw(tiff: TiffFile, pages: list[TiffPage], count: int) -> RawCube | None:
    """One page that is uncompressed, and perhaps in one strip as large as the file."""
    page = pages[0]
    if len(pages) > 1 or not page.is_final:
        return None
    dtype = np.dtype(page.dtype).newbyteorder(cast(Any, tiff.byteorder))
    size, layout = (page.imagewidth, page.imagelength), "bip" if page.shaped[-1] == count else "bsq"
    return RawCube(cast(BinaryIO, tiff.filehandle), page.dataoffsets[0], size, count, dtype, layout)


def _reduced(
    tiff: TiffFile, pages: list[TiffPage], count: int, by_rows: bool, reducer: Reducer
) -> Array:
    page = pages[0]
    if by_rows:
        rows = ((top, 0, row.asarray(maxworkers=1)[None]) for top, row in enumerate(pages))
        return reducer.from_pieces(rows)
    if len(pages) > 1:
        return reducer.from_planes(lambda channel: pages[channel].asarray(maxworkers=1))
    if raw := _raw(tiff, pages, count):
        return raw.reduced(reducer)
    if np.prod(page.chunks, dtype=float) * np.dtype(page.dtype).itemsize > MAX_BYTES / 8:
        raise FrameError("its strips are too large to read one at a time; save it tiled")
    if page.shaped[-1] == count:
        return reducer.from_pieces(_pieces(tiff, page, range(len(page.dataoffsets))))
    if page.shaped[0] != count:
        raise FrameError("it is a compressed volume, not a stack of bands; save it as ENVI")
    return reducer.from_planes(lambda channel: _plane(tiff, page, channel))


def _plane(tiff: TiffFile, page: TiffPage, channel: int) -> Array:
    plane = np.zeros((page.imagelength, page.imagewidth), page.dtype)
    each = len(page.dataoffsets) // page.samplesperpixel
    for top, left, piece in _pieces(tiff, page, range(channel * each, (channel + 1) * each)):
        window = plane[top : top + piece.shape[0], left : left + piece.shape[1]]
        window[...] = piece[: window.shape[0], : window.shape[1], 0]
    return plane


def _pieces(tiff: TiffFile, page: TiffPage, segments: range) -> Iterator[Piece]:
    """Strips or tiles, decoded one at a time. GDAL leaves out those that hold only nodata."""
    for data, nth in tiff.filehandle.read_segments(
        [page.dataoffsets[at] for at in segments],
        [page.databytecounts[at] for at in segments],
        buffersize=PIECE_BYTES,
    ):
        decoded, (_, _, top, left, _), _ = page.decode(
            data, segments[cast(int, nth)], jpegtables=page.jpegtables
        )
        if decoded is not None:
            yield top, left, decoded[0]
