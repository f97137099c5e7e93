"""Photo formats. Pillow reads each header, and the strictest quick decoder the pixels."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

from leafcheck.arrays import Array, Size, size_of
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames import containers, jpeg
from leafcheck.frames.colour import profile_of_code_points
from leafcheck.frames.formats import Format
from leafcheck.frames.padding import ZERO_RUN, stops_abruptly
from leafcheck.frames.pillow_images import PALETTE_MODES, count_bands, describe_image, pixels_of
from leafcheck.frames.raster import Raster, check_size, upright
from leafcheck.frames.samples import over_black

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # damage becomes a FrameError

# Going to Pillow's plugins directly loads only the one in use, and leaves limits to `check_size`.
_PLUGINS = {
    Format.JPEG: ("PIL.JpegImagePlugin", "JpegImageFile"),
    Format.PNG: ("PIL.PngImagePlugin", "PngImageFile"),
    Format.HEIC: ("pillow_heif", "HeifImageFile"),
    Format.AVIF: ("PIL.AvifImagePlugin", "AvifImageFile"),
    Format.WEBP: ("PIL.WebPImagePlugin", "WebPImageFile"),
    Format.BMP: ("PIL.BmpImagePlugin", "BmpImageFile"),
    Format.GIF: ("PIL.GifImagePlugin", "GifImageFile"),
}
_ENDINGS = {Format.JPEG: jpeg.END, Format.PNG: b"IEND\xaeB`\x82", Format.GIF: b"\0;"}
_CONTAINERS = (Format.HEIC, Format.AVIF, Format.WEBP)
_SMALLEST_REDUCED = 640  # shorter side; a leaf that fills the frame needs no more


def open_header(file: BinaryIO, kind: Format) -> ImageFile.ImageFile:
    module, reader = _PLUGINS[kind]
    plugin = getattr(import_module(module), reader)
    with _decoding(kind):
        header: ImageFile.ImageFile = plugin(file)
    return header


def read_photo(file: BinaryIO, kind: Format) -> Raster:
    header = open_header(file, kind)
    check_size(*header.size, count_bands(header))
    pixels_start = file.tell()
    file.seek(0)
    data = file.read()
    with _decoding(kind):
        _check_whole(kind, data, pixels_start)
        # A HEIC's further pictures are the other eye's view or a burst's rejects.
        if kind != Format.HEIC and getattr(header, "is_animated", False):
            raise FrameError("it is an animation; save the frame to judge as a picture of its own")
        orientation, metadata = describe_image(header)
        if kind in (Format.HEIC, Format.AVIF) and not metadata.colour_profile:
            named = containers.code_points(data)
            metadata = replace(metadata, colour_profile=named and profile_of_code_points(*named))
        if kind == Format.JPEG and header.mode == "RGB" and (small := _reduced(header.size)):
            return Raster(
                upright(jpeg.decode_jpeg(data, small), orientation),
                (header.height, header.width) if 5 <= orientation <= 8 else header.size,
                metadata,
                decode_in_full=lambda: upright(jpeg.decode_jpeg(data), orientation),
            )
        pixels = upright(_decode(kind, header, data), orientation)
    return Raster(pixels, size_of(pixels), metadata, may_hold_alpha=pixels.shape[2] == 4)


@contextmanager
def _decoding(kind: Format) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise FrameError("it has too many pixels; crop or shrink it") from error
    except (
        SyntaxError,
        OSError,
        ValueError,
        EOFError,
        RuntimeError,
        IndexError,
        struct.error,
    ) as error:
        if "memory" in str(error).lower():  # the C libraries' word for it
            raise MemoryError from error
        raise IncompleteError(f"the {kind.value} is cut short or damaged; copy it again") from error


def _check_whole(kind: Format, data: bytes, pixels_start: int) -> None:
    if kind in _ENDINGS and data.rfind(_ENDINGS[kind], pixels_start) < 0:
        cause = "zero-padded" if data.endswith(ZERO_RUN) else "cut short"
        raise IncompleteError(f"the {kind.value} is {cause}; copy it again")
    for start, end in containers.coded_spans(data) if kind in _CONTAINERS else ():
        if data.find(containers.HOLE, start, end) >= 0 or data.endswith(ZERO_RUN, start, end):
            raise IncompleteError(f"the {kind.value} is zero-padded or damaged; copy it again")


def _reduced(size: Size) -> Size | None:
    """The smallest of the sizes that a JPEG decodes to quickly, where one is large enough."""
    for factor in (8, 4, 2):
        if min(size) // factor >= _SMALLEST_REDUCED:
            return size[0] // factor, size[1] // factor
    return None


def _decode(kind: Format, header: ImageFile.ImageFile, data: bytes) -> Array:
    if kind == Format.JPEG:
        pixels = jpeg.decode_jpeg(data, colours="GRAY" if header.mode == "L" else "RGB")
        return pixels_of(header) if header.mode == "CMYK" else pixels
    if kind == Format.PNG and header.mode not in (*PALETTE_MODES, "LA"):
        from imagecodecs import png_decode  # keeps 16 bits, and makes no second copy

        return np.atleast_3d(png_decode(data))
    if kind == Format.HEIC:
        from pillow_heif import open_heif  # which turns it upright too

        pixels = np.atleast_3d(np.array(open_heif(data)))  # a view would outlive its memory
    else:
        pixels = pixels_of(header)
    if kind == Format.BMP and data.endswith(ZERO_RUN):
        top_down = int.from_bytes(data[22:26], "little", signed=True) < 0  # a negative height
        stored = pixels if top_down else pixels[::-1]
        if stops_abruptly((stored != stored[-1, -1]).any(axis=2)):  # zeros may index any colour
            raise IncompleteError("the BMP is zero-padded; copy it again")
    return over_black(pixels) if pixels.shape[2] == 4 else pixels
