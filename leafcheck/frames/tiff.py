"""TIFF in all its layouts, through tifffile."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from leafcheck.arrays import Array, size_of
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames.raster import MAX_BANDS, Raster, check_size, upright
from leafcheck.frames.samples import fill_gaps, from_palette
from leafcheck.frames.tiff_cubes import read_cube
from leafcheck.frames.tiff_damage import check_layout, check_padding
from leafcheck.frames.tiff_tags import describe_tiff, nodata_of, orientation_of

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # damage becomes a FrameError

_MOST_PAGES = 5000  # tifffile may save a page for each row
_READABLE = {
    PHOTOMETRIC.MINISBLACK,
    PHOTOMETRIC.MINISWHITE,
    PHOTOMETRIC.RGB,
    PHOTOMETRIC.PALETTE,
    PHOTOMETRIC.YCBCR,
}


@contextmanager
def open_tiff(file: BinaryIO | str) -> Iterator[tuple[TiffFile, list[TiffPage]]]:
    """The file and its pages that hold bands: not overviews, thumbnails or masks."""
    try:
        with tifffile.TiffFile(file) as tiff:
            pages = []
            for index, page in enumerate(tiff.pages):
                if index > _MOST_PAGES:
                    raise FrameError("it has far too many pages to be the bands of one frame")
                pages.append(page.aspage())
            check_layout(tiff, pages)
            images = [page for page in pages if not page.is_mask]
            largest = max(images, key=lambda page: page.imagewidth * page.imagelength)
            size = (largest.imagewidth, largest.imagelength)
            same = [page for page in images if (page.imagewidth, page.imagelength) == size]
            others = set(images) - set(same)
            if any(page.samplesperpixel == 1 and not page.is_reduced for page in others):
                raise FrameError("its pages differ in size, so they are not bands of one frame")
            yield tiff, same
    except (FrameError, MemoryError):
        raise
    except Exception as error:  # tifffile and its codecs raise a dozen types for bad bytes
        if "not supported" in str(error):
            raise FrameError(f"this kind of TIFF cannot be read: {error}") from error
        raise IncompleteError(
            "the TIFF is cut short, zero-padded or damaged; copy it again"
        ) from error


def count_bands(tiff: TiffFile, pages: list[TiffPage]) -> int:
    if _has_palette(tiff, pages):
        return 3
    stored = sum(page.samplesperpixel * page.imagedepth for page in pages)
    if len(pages) == 1 and tiff.is_imagej:  # ImageJ may describe a whole stack in one page
        return max(
            stored, math.prod(tiff.series[0].shape) // (pages[0].imagewidth * pages[0].imagelength)
        )
    return stored


def read_tiff(file: BinaryIO) -> Raster:
    with open_tiff(file) as (tiff, pages):
        first = pages[0]
        if first.photometric not in _READABLE or (
            first.photometric == PHOTOMETRIC.YCBCR and first.compression not in (6, 7)
        ):
            kind = (
                "CMYK"
                if first.photometric == PHOTOMETRIC.SEPARATED
                else PHOTOMETRIC(first.photometric).name
            )
            raise FrameError(f"it holds {kind} colour, not a camera's bands; save it as RGB")
        bands = count_bands(tiff, pages)
        if bands > MAX_BANDS and (
            cube := read_cube(tiff, pages, bands, partial(open_tiff, file.name))
        ):
            return cube
        if _bands_last(tiff, pages):
            check_size(first.imagelength, len(pages), first.imagewidth, first.bitspersample // 8)
            pixels = tiff.series[0].asarray()
        elif bands > MAX_BANDS:
            raise FrameError(
                f"it names no wavelengths for its {bands} bands, and the limit without them is "
                f"{MAX_BANDS}; put each band's wavelength in its description, or save it as ENVI"
            )
        else:
            check_size(first.imagewidth, first.imagelength, bands, max(first.bitspersample // 8, 1))
            if len(pages) > 1 and min(page.samplesperpixel for page in pages) >= 3:
                raise FrameError(f"it holds {len(pages)} separate pictures; save one in each file")
            pixels = _decode(tiff, pages, bands)
        check_padding(tiff, pages, pixels)
        if first.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
            pixels = (1 << first.bitspersample) - 1 - pixels
        if _has_palette(tiff, pages):
            colours = np.asarray(first.colormap).T  # 16 bits, though some writers fill only 8
            colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
            pixels = from_palette(colours[pixels[..., 0]])
        metadata = describe_tiff(tiff, pages, pixels.shape[2])
        if 8 < first.bitspersample < 16:
            metadata = replace(metadata, bit_depth=first.bitspersample)
        pixels = upright(fill_gaps(pixels, nodata_of(first)), orientation_of(first))
        alpha = bool(first.extrasamples) and first.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
        return Raster(pixels, size_of(pixels), metadata, may_hold_alpha=alpha)


def _has_palette(tiff: TiffFile, pages: list[TiffPage]) -> bool:
    """ImageJ only shows a band through its palette, and leaves the values as measured."""
    return pages[0].photometric == PHOTOMETRIC.PALETTE and len(pages) == 1 and not tiff.is_imagej


def _bands_last(tiff: TiffFile, pages: list[TiffPage]) -> bool:
    """tifffile saves an (H, W, 5) array as H pages, each W rows by 5 columns."""
    return pages[0].imagewidth <= MAX_BANDS < len(pages) and len(tiff.series[0].shape) == 3


def _decode(tiff: TiffFile, pages: list[TiffPage], bands: int) -> Array:
    height, width = pages[0].imagelength, pages[0].imagewidth
    if len(pages) == 1 and bands > 3 and pages[0].samplesperpixel == 1:
        return np.moveaxis(tiff.series[0].asarray().reshape(bands, height, width), 0, -1)
    # Unsqueezed, a page is always (planes, depth, height, width, interleaved samples).
    decoded = [page.asarray(squeeze=False, maxworkers=1) for page in pages]
    stacks = [one.transpose(2, 3, 0, 1, 4).reshape(height, width, -1) for one in decoded]
    if len(stacks) == 1:
        return stacks[0]
    if len({stack.dtype for stack in stacks}) > 1:
        raise FrameError("its pages differ in bit depth, so they are not bands of one frame")
    return np.moveaxis(np.concatenate([np.moveaxis(stack, -1, 0) for stack in stacks]), 0, -1)
