"""A call's body in a temporary file."""

import fcntl
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request

from leafcheck.errors import FrameError
from leafcheck.frames.captures import Capture
from leafcheck.frames.files import first_bytes
from leafcheck.frames.formats import READ, format_of
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import read_frame
from leafcheck.text import printable
from leafcheck.web import calls

LARGEST_UPLOAD = 50_000_000  # bytes: a 100-megapixel JPEG, or a 16-bit stack of 5 megapixels
_LONGEST_NAME = 255
_PREFIX = "leafcheck-upload-"


@asynccontextmanager
async def uploaded(request: Request) -> AsyncIterator[Capture]:
    """Its `name` is only ever a label."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the picture itself as the body, not a form")
    name = printable(calls.parameters(request).get("name", "")[-_LONGEST_NAME:]) or "upload"
    with tempfile.NamedTemporaryFile(prefix=_PREFIX) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        async for chunk in calls.chunks(request, LARGEST_UPLOAD):
            file.write(chunk)
        if not file.tell():
            raise HTTPException(400, "the body is empty; send the picture as the body")
        file.flush()
        yield Capture(name, (Path(file.name),))


def frame_of(upload: Capture, options: ReadOptions) -> Frame:
    """An upload is whole, so a few bytes that begin no picture are not one that was cut short."""
    if not format_of(first_bytes(upload.files[0])):
        raise FrameError(f"not an image that leafcheck reads; save it as {READ}")
    return read_frame(upload, options)


def clear_leftovers() -> None:
    """Those of a server that was killed. One that is running holds a lock on its own."""
    for path in filter(Path.is_file, Path(tempfile.gettempdir()).glob(f"{_PREFIX}*")):
        with suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
