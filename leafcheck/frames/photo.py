"""JPEG and PNG: Pillow reads the header, and OpenCV the pixels."""

import warnings
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, ImageFile

from leafcheck.arrays import Array
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames.metadata import Metadata, describe
from leafcheck.frames.raster import INDEXED_COLOUR, Raster, check_size, upright

# Damaged EXIF costs only the time and place.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")

# Pillow's plugins by signature. Going to them directly leaves the pixel limit to `check_size`.
PLUGINS = {b"\xff\xd8\xff": "Jpeg", b"\x89PNG": "Png"}
_ENDINGS = {"Jpeg": b"\xff\xd9", "Png": b"IEND\xaeB`\x82"}
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}
_SMALLEST_REDUCED = 640  # shorter side; a leaf that fills the frame needs no more


def open_header(file: BinaryIO, plugin: str) -> ImageFile.ImageFile:
    reader = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    try:
        header: ImageFile.ImageFile = reader(file)
    except (SyntaxError, OSError, ValueError, EOFError) as error:
        raise IncompleteError(f"the {plugin.upper()} header is cut short or damaged") from error
    return header


def count_bands(header: ImageFile.ImageFile) -> int:
    return 3 if header.mode == "P" else len(header.getbands())


def read_photo(file: BinaryIO, plugin: str) -> Raster:
    header = open_header(file, plugin)
    check_size(*header.size, count_bands(header))
    if header.mode == "P":
        raise FrameError(INDEXED_COLOUR)
    pixels_start = file.tell()
    file.seek(0)
    data = file.read()
    if data.rfind(_ENDINGS[plugin], pixels_start) < 0:
        cause = "zero-padded" if data.endswith(bytes(32)) else "cut short"
        raise IncompleteError(f"the {header.format} is {cause}; copy it again")
    orientation, metadata = _describe(header)
    decode = partial(_decode, data, orientation)
    size = (header.height, header.width) if 5 <= orientation <= 8 else header.size
    if header.format == "JPEG" and header.mode == "RGB":
        for factor, flag in _REDUCTIONS.items():
            if min(size) // factor >= _SMALLEST_REDUCED:
                return Raster(decode(flag), size, metadata, decode_in_full=decode)
    pixels = decode()
    return Raster(pixels, size, metadata, may_hold_alpha=pixels.shape[2] == 4)


def _decode(data: bytes, orientation: int, flag: int = cv2.IMREAD_UNCHANGED) -> Array:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flag | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise IncompleteError("the image data is cut short or damaged; copy it again")
    if pixels.ndim == 2:
        return upright(pixels[..., None], orientation)
    order = cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
    return upright(cv2.cvtColor(pixels, order, dst=pixels), orientation)


def _describe(header: ImageFile.ImageFile) -> tuple[int, Metadata]:
    xmp = header.info.get("xmp", b"")
    if "exif" not in header.info and not xmp:
        return 1, Metadata()
    tags: dict[str, Any] = {}
    if "exif" in header.info:
        exif = header.getexif()
        for names, values in (
            (ExifTags.TAGS, exif),
            (ExifTags.TAGS, exif.get_ifd(ExifTags.IFD.Exif)),
            (ExifTags.GPSTAGS, exif.get_ifd(ExifTags.IFD.GPSInfo)),
        ):
            tags |= {names[code]: value for code, value in values.items() if code in names}
    orientation = tags.get("Orientation")
    metadata = describe(tags, xmp.decode(errors="replace"))
    return orientation if isinstance(orientation, int) else 1, metadata
