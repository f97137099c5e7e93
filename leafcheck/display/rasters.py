"""`--rasters`: a frame's aligned bands, its NDVI and its heat, as float TIFFs at its full size.

They are written in strips: an A4 scan at 600 dpi has 420 MB of floats.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast
from xml.sax.saxutils import escape

import cv2
import numpy as np
import tifffile

from leafcheck.arrays import Array, Box, Size, extent, size_of, stretched
from leafcheck.frames.frame import Frame
from leafcheck.frames.passing import RASTERS
from leafcheck.result import Result

# QGIS wants a stack's bands as samples of one page, and ImageJ opens floats only as pages.
STACK, IMAGEJ_STACK, NDVI, HEAT = RASTERS
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113
_STRIP_SAMPLES = 2_000_000
_CLASSIC_BYTES = 4_000_000_000  # more needs BigTIFF, or ImageJ's own way

Writer = Callable[[int, Array], None]  # takes a strip's top row, and its (bands, rows, width)


def write_rasters(result: Result, frame: Frame, stem: Path) -> None:
    (width, height), bands = frame.size, frame.bands
    rows = max(_STRIP_SAMPLES // (width * len(bands)), 1)
    labels = {"axes": "CYX", "mode": "grayscale", "Labels": list(bands)}
    with ExitStack() as files:

        def opened(ending: str, names: Sequence[str], **options: Any) -> Writer:
            path = stem.with_name(stem.name + ending)
            options = options or _for_gdal(names, frame)
            return files.enter_context(_tiff(path, len(names), frame.size, rows, options))

        stacks = opened(STACK, bands), opened(IMAGEJ_STACK, bands, imagej=True, metadata=labels)
        write_ndvi = opened(NDVI, ["NDVI"]) if {"R", "NIR"} <= set(bands) else None
        write_heat = opened(HEAT, ["heat"])
        for top in range(0, height, rows):
            strip = (0, top, width, min(top + rows, height))
            planes = _planes(frame, strip)
            for write in stacks:
                write(top, planes)
            if write_ndvi:
                write_ndvi(top, _ndvi(*(planes[bands.index(band)] for band in ("R", "NIR")))[None])
            write_heat(top, _heat(result, strip)[None])


def _planes(frame: Frame, strip: Box) -> Array:
    """(bands, rows, W). Uncorrected whole numbers become shares of their full scale."""
    light = frame.region(strip, extent(strip))
    raw = frame.response is None and frame.pixels.dtype.kind == "u"
    top = (frame.full_scale or np.iinfo(frame.pixels.dtype).max) if raw else 1
    return np.divide(np.moveaxis(light, 2, 0), np.float32(top), order="C")


def _ndvi(red: Array, infrared: Array) -> Array:
    ndvi = np.full_like(red, np.nan)
    return np.asarray(np.divide(infrared - red, infrared + red, ndvi, where=infrared + red > 0))


def _heat(result: Result, strip: Box) -> Array:
    """Not a number where nothing was judged."""
    heat = np.full(extent(strip)[::-1], np.nan, np.float32)
    for maps in (leaf.maps for leaf in result.judged if leaf.maps):
        (left, top, right, bottom), size = maps.box, extent(maps.box)
        first, last = max(top, strip[1]), min(bottom, strip[3])
        if first >= last:
            continue
        rows, columns = map(stretched, maps.mask.shape, size[::-1])
        inside = maps.mask[rows[first - top : last - top]].take(columns, axis=1) > 0
        across, down = np.divide(size_of(maps.heat), size)
        to_cells = np.array(
            [(across, 0, across / 2 - 0.5), (0, down, down * (first - top + 0.5) - 0.5)]
        )
        own = cv2.warpAffine(
            maps.heat,
            to_cells,
            size_of(inside),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        np.copyto(heat[first - strip[1] : last - strip[1], left:right], own, where=inside)
    return heat


def _for_gdal(names: Sequence[str], frame: Frame) -> dict[str, Any]:
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{at}" role="description">{escape(name)}</Item>'
        for at, name in enumerate(names)
    )
    texts = {
        _GDAL_METADATA: f"<GDALMetadata>{items}</GDALMetadata>".encode(),
        _GDAL_NODATA: b"nan",
    }
    return {
        "photometric": "minisblack",
        "planarconfig": "separate" if len(names) > 1 else None,
        "metadata": None,
        "extratags": [
            *(frame.georeference or ()),
            *((tag, "s", 0, text, True) for tag, text in texts.items()),
        ],
    }


@contextmanager
def _tiff(
    path: Path, count: int, size: Size, rows: int, options: dict[str, Any]
) -> Iterator[Writer]:
    """tifffile lays out an empty file, whose planes follow each other."""
    width, height = size
    shape = (count, height, width) if count > 1 else (height, width)
    large = {
        "truncate" if "imagej" in options else "bigtiff": 4 * math.prod(shape) > _CLASSIC_BYTES
    }
    layout: dict[str, Any] = {
        "shape": shape,
        "dtype": np.float32,
        "rowsperstrip": rows,
        **large,
        **options,
    }
    start, _ = cast(tuple[int, int], tifffile.imwrite(path, returnoffset=True, **layout))
    with path.open("r+b") as file:

        def write(top: int, planes: Array) -> None:
            for at, plane in enumerate(planes):
                file.seek(start + (at * height + top) * width * plane.itemsize)
                file.write(plane.data)

        yield write
