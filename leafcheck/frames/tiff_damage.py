"""Tell a whole TIFF from one that is cut or zero-padded, both of which may decode."""

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPage

from leafcheck.arrays import Array
from leafcheck.errors import IncompleteError

_ZERO_RUN = 64  # bytes; no compressed strip ends in this many
_WIDEST_BORDER = 0.1  # of the height: what registration leaves blank at an edge
_ABRUPT = 0.25  # of the widest row; a leaf on black tapers to less before it ends


def check_layout(tiff: TiffFile, pages: list[TiffPage]) -> None:
    """Every page and all its data lie inside the file, and the chain of pages ends properly."""
    handle = tiff.filehandle
    handle.seek(tiff.pages.next_page_offset or 0)
    chain_ends = handle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    if not (
        pages and chain_ends and all(page.tags and _end(page) <= handle.size for page in pages)
    ):
        cause = "zero-padded" if _zeros_before(tiff, handle.size) else "cut short"
        raise IncompleteError(f"the TIFF is {cause} or incomplete; copy it again")


def check_padding(tiff: TiffFile, pages: list[TiffPage], pixels: Array) -> None:
    """Refuse a file whose pixels stop in mid-picture and run on as zeros."""
    last = max(pages, key=_end)
    if not _zeros_before(tiff, _end(last)):
        return
    if last.compression == COMPRESSION.NONE:
        stored_apart = len(pages) > 1 or last.planarconfig == 2 or last.samplesperpixel == 1
        filled = pixels[..., -1] != 0 if stored_apart else pixels.any(axis=2)
        parts = [np.asarray(filled)]
        if last.is_tiled:  # a cut in the last row of tiles shows only in the last column of them
            corner = parts[0][:, (last.imagewidth - 1) // last.tilewidth * last.tilewidth :]
            parts += [corner] if corner[0].all() else []
        if not any(_stops_abruptly(part, nodata="GDAL_NODATA" in last.tags) for part in parts):
            return
    raise IncompleteError("the TIFF is zero-padded, with part of its pixels missing; copy it again")


def _stops_abruptly(filled: Array, *, nodata: bool) -> bool:
    counts = np.count_nonzero(filled, axis=1)
    rows = np.flatnonzero(counts)
    if len(rows) < 2:
        return True
    last, blank = rows[-1], len(counts) - 1 - rows[-1]
    if blank == 0 or counts[last - 1] < _ABRUPT * counts.max():
        return False
    if counts[last] >= counts[last - 1] > 0.9 * counts.max():  # stops at the end of a full row
        return not (nodata or blank <= max(_WIDEST_BORDER * len(counts), rows[0] + 1))
    # A rounded outline narrows from row to row; a cut one is as wide as it was further up.
    return bool(counts[last - 1] > 0.8 * counts[max(last - len(counts) // 40 - 2, 0)])


def _end(page: TiffPage) -> int:
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)), default=0)


def _zeros_before(tiff: TiffFile, offset: int) -> bool:
    tiff.filehandle.seek(max(offset - _ZERO_RUN, 0))
    return tiff.filehandle.read(_ZERO_RUN) == bytes(_ZERO_RUN)
