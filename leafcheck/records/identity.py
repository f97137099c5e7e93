"""Know a photo or a video by what it shows, whatever its name, place and metadata."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from leafcheck.arrays import Array
from leafcheck.errors import FrameError
from leafcheck.frames import containers, jpeg
from leafcheck.frames.cameras.sources import Kind, Source
from leafcheck.frames.captures import Capture
from leafcheck.frames.files import first_bytes, open_file, read_header, read_raster
from leafcheck.frames.formats import Format, format_of
from leafcheck.frames.photo import open_header
from leafcheck.frames.raster import MAX_BANDS
from leafcheck.records.names import uid_of

_PROBE_STEP = 16  # pixels between those that tell which way up a picture is


def capture_uid(capture: Capture) -> str | None:
    """None where a file cannot be opened."""
    files = capture.files[-1:] if capture.is_cube else capture.files  # a header is metadata
    digests = [_picture_digest(file) or file_digest(file) or "" for file in files]
    return uid_of(*sorted(digests)) if digests and all(digests) else None


def source_uid(source: Source | None) -> str:
    """A video goes by its coded frames, whatever else its file holds. A camera's are always new."""
    if not (source and source.kind == Kind.VIDEO and os.path.isfile(source.address)):
        return uuid.uuid4().hex
    video = cv2.VideoCapture(source.address, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])

    def packets() -> Iterator[bytes]:
        while (read := video.read())[0]:
            yield read[1].tobytes()

    try:
        digest = _digest(packets())
    finally:
        video.release()
    return uid_of(file_digest(Path(source.address)) if digest == _digest([]) else digest)


def file_digest(path: Path) -> str | None:
    try:
        with open_file(path) as file:
            return _digest(iter(partial(file.read, 1 << 20), b""))
    except FrameError:
        return None


def _picture_digest(path: Path) -> str | None:
    """Of the coded picture where decoders may differ, and else of the pixels."""
    kind, header = format_of(first_bytes(path)), read_header(path)
    if not (kind and header) or header.bands > MAX_BANDS:  # a cube's pixels are only its bins
        return None
    try:
        if kind not in (Format.JPEG, Format.HEIC, Format.AVIF, Format.WEBP):
            return _digest(row.tobytes() for row in _any_way_up(read_raster(path).pixels))
        with open_file(path) as file:
            open_header(file, kind)
            start = file.tell()
            file.seek(0)
            data = file.read()
        if kind == Format.JPEG:  # a phone may put a depth map or a video after its end
            end = data.find(jpeg.END, start)
            spans = [(start, end)] if end > start else []
        else:
            spans = containers.coded_spans(data)
    except Exception:  # the scanner meets the same fault, and makes it an `error`
        return None
    return _digest(data[start:end] for start, end in spans) if spans else None


def _any_way_up(pixels: Array) -> Array:
    """The same one of its eight orientations, whichever a tag asked for."""
    views = [np.rot90(side, turns) for side in (pixels, pixels[::-1]) for turns in range(4)]
    return min(views, key=lambda view: (view.shape, view[::_PROBE_STEP, ::_PROBE_STEP].tobytes()))


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
