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
from leafcheck.frames.formats import READ, SIGNATURE_BYTES, Format, format_of
from leafcheck.frames.pillow_images import count_bands
from leafcheck.frames.raster import MAX_BYTES, Raster

# Damage becomes a FrameError, so OpenCV need not print it. OpenCV 5 moved this function.
getattr(cv2.utils, "logging", cv2).setLogLevel(0)

_LONGEST_SIGNATURE = 18  # BMP's
_LONGEST_WORD = 8  # "RIFF", and a size whose bytes happen to be letters


class Header(NamedTuple):
    bands: int
    decoded_bytes: int
    capture_id: str | None = None


def read_raster(path: Path) -> Raster:
    with open_file(path) as file:
        if (kind := _format(file)) != Format.TIFF:
            return photo.read_photo(file, kind)
        from leafcheck.frames.tiff import read_tiff

        return read_tiff(file)


def read_header(path: Path) -> Header | None:
    """What can be known without decoding. None for an unreadable file."""
    try:
        with open_file(path) as file:
            if (kind := _format(file)) != Format.TIFF:
                header = photo.open_header(file, kind)
                count = count_bands(header)
                return Header(count, header.width * header.height * count)
            from leafcheck.frames import tiff, tiff_tags

            with tiff.open_tiff(file) as (opened, pages):
                count, decoded = tiff.count_bands(opened, pages), sum(one.nbytes for one in pages)
                capture_id = tiff_tags.capture_id_of(pages[0]) if count == 1 else None
                return Header(count, decoded, capture_id)
    except (FrameError, MemoryError):
        return None


def first_bytes(path: Path) -> bytes:
    """Enough to tell a file's format by; nothing where it cannot be read."""
    try:
        with open_file(path) as file:
            return file.read(SIGNATURE_BYTES)
    except FrameError:
        return b""


@contextmanager
def open_file(path: Path) -> Iterator[io.BufferedReader]:
    """Whatever keeps the file from being read becomes a `FrameError`."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise FrameError("not a regular file")
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise FrameError("no such file or folder") from None
    except OSError as error:
        raise FrameError(f"cannot read it: {error.strerror or error}") from error


def _format(file: io.BufferedReader) -> Format:
    start, size = file.read(SIGNATURE_BYTES), file.seek(0, io.SEEK_END)
    file.seek(0)
    if not start:
        raise IncompleteError("the file is empty")
    kind = format_of(start)
    # No format's signature is this much plain text.
    is_text = (
        len(start) > _LONGEST_WORD and start.isascii() and start.strip().decode().isprintable()
    )
    if not is_text and (
        len(start) < _LONGEST_SIGNATURE or not (kind or any(start[_LONGEST_SIGNATURE:]))
    ):
        raise IncompleteError("not an image: the file is cut short or zero-padded")
    if kind is None:
        raise FrameError(f"not an image that leafcheck reads; save it as {READ}")
    if kind != Format.TIFF and size > MAX_BYTES:  # a TIFF is read in pieces
        raise FrameError(f"the file is over the limit of {MAX_BYTES // 10**9} GB")
    return kind
