"""Open an image file by what it holds, whatever its name says."""

import io
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2

from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames import photo
from leafcheck.frames.raster import MAX_BYTES, Raster

# Damage becomes a FrameError, so OpenCV need not print it. OpenCV 5 moved this function.
getattr(cv2.utils, "logging", cv2).setLogLevel(0)

TIFF_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8"}
_PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png"}
_UNREADABLE_SUFFIXES = {
    ".heic",
    ".heif",
    ".avif",
    ".webp",
    ".bmp",
}  # photos all the same: refused, not passed over
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OWN_OUTPUT = (".overlay.jpg", ".mask.png")
_SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


class Header(NamedTuple):
    bands: int
    capture_id: str | None = None


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FOLDERS


def is_image(name: str) -> bool:
    """Whether a file in a folder is a frame: not hidden, a sidecar or leafcheck's own output."""
    lower = name.lower()
    suffix = lower[lower.rfind(".") :]
    known = suffix in _PHOTO_SUFFIXES or suffix in TIFF_SUFFIXES or suffix in _UNREADABLE_SUFFIXES
    return known and not is_hidden(name) and not lower.endswith(_OWN_OUTPUT)


def read_raster(path: Path) -> Raster:
    with _open(path) as (file, plugin):
        if plugin:
            return photo.read_photo(file, plugin)
        from leafcheck.frames.tiff import read_tiff

        return read_tiff(file)


def read_header(path: Path) -> Header | None:
    """What grouping files into captures needs, without decoding. None for an unreadable file."""
    try:
        with _open(path) as (file, plugin):
            if plugin:
                return Header(photo.count_bands(photo.open_header(file, plugin)))
            from leafcheck.frames import tiff, tiff_tags

            with tiff.open_tiff(file) as (opened, pages):
                count = tiff.count_bands(opened, pages)
                if count > 1:
                    return Header(count)
                return Header(1, tiff_tags.describe_tiff(opened, pages, 1).capture_id)
    except FrameError:
        return None


@contextmanager
def _open(path: Path) -> Iterator[tuple[io.BufferedReader, str | None]]:
    """The open file and its Pillow plugin, or None for a TIFF."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FrameError("not a regular file")
        if status.st_size > 2 * MAX_BYTES:
            raise FrameError(f"the file is over the limit of {2 * MAX_BYTES // 10**9} GB")
        with path.open("rb") as file:
            start = file.read(12)
            file.seek(0)
            yield file, _plugin(start)
    except FileNotFoundError:
        raise FrameError("no such file or folder") from None
    except OSError as error:
        raise FrameError(f"cannot read it: {error.strerror or error}") from error


def _plugin(start: bytes) -> str | None:
    if not start:
        raise IncompleteError("the file is empty")
    if len(start) < 12 or not any(start):
        raise IncompleteError("not an image: the file is cut short or zero-padded")
    if start.startswith(_TIFF_SIGNATURES):
        return None
    if start[4:8] == b"ftyp":
        raise FrameError("HEIC, AVIF and video files cannot be read as a frame; save it as JPEG")
    for signature, plugin in photo.PLUGINS.items():
        if start.startswith(signature):
            return plugin
    raise FrameError("not an image that leafcheck reads (JPEG, PNG or TIFF)")
