"""Photos of healthy leaves that wait for a calibration. They outlast a restart."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from leafcheck.folders import data_folder
from leafcheck.frames.captures import Capture
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import read_frame
from leafcheck.storage import write_atomically
from leafcheck.web.calls import data_url
from leafcheck.web.pictures import as_jpeg

MOST_PHOTOS, MOST_BYTES = 200, 1_000_000_000  # four times what a good profile takes
_THUMBNAIL = 96


def _folder() -> Path:
    return data_folder() / "calibration-photos"


def add(name: str, data: bytes, frame: Frame) -> None:
    """The same photo is kept once. Its card is written last, so a listed photo is whole."""
    held = list(_folder().glob("*.photo"))
    if len(held) >= MOST_PHOTOS or sum(one.stat().st_size for one in held) > MOST_BYTES - len(data):
        raise HTTPException(
            409,
            f"at most {MOST_PHOTOS} photos and {MOST_BYTES / 1e9:g} GB can wait; calibrate now, "
            "and add the rest afterwards",
        )
    number = hashlib.sha256(data).hexdigest()[:24]
    card = {"id": number, "name": name, "thumbnail": data_url(as_jpeg(frame, _THUMBNAIL))}
    write_atomically(_folder() / f"{number}.photo", data)
    write_atomically(_folder() / f"{number}.json", json.dumps(card).encode())


def cards() -> list[dict[str, Any]]:
    """Each photo's id, name and thumbnail, in the order they came."""
    found = []
    for path in _folder().glob("*.json"):
        with suppress(FileNotFoundError):  # another phone has just removed it
            found.append((path.stat().st_mtime_ns, path.read_bytes()))
    return [json.loads(card) for _, card in sorted(found)]


def frames(chosen: list[dict[str, Any]], options: ReadOptions) -> Iterator[Frame]:
    for card in chosen:
        yield read_frame(Capture(card["name"], (_folder() / f"{card['id']}.photo",)), options)


def remove(number: str | None = None) -> None:
    """One photo, or all."""
    for path in sorted(_folder().glob("*.*")):
        if number in (None, path.stem):
            path.unlink(missing_ok=True)
