"""Larger pictures of the latest entries, within a fixed share of the disk."""

import math
import sqlite3
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leafcheck.arrays import extent, grow, shrunk
from leafcheck.choices import Verdict
from leafcheck.frames.frame import Frame
from leafcheck.frames.packing import pack, unpack
from leafcheck.records.log.schema import CORRECTED_TO_HEALTHY
from leafcheck.result import Result
from leafcheck.storage import pack_arrays, unpack_arrays

MOST_BYTES = 200_000_000  # about 2,000 entries, and 1% of a small memory card
_LEAF_SIDE = 512  # pixels across a leaf: twice what the network looks at
_MARGIN = 0.2  # of a leaf's length, as much as a profile keeps around one


def clean_photo(frame: Frame, result: Result) -> bytes:
    """Each diseased leaf in all of the frame's bands, fit to calibrate on if it was a false alarm.

    A leaf at a time, so that a large sheet needs no large copy of itself.
    """
    arrays = {
        "size": np.array(frame.size),
        "type": np.array("float32" if frame.response else frame.pixels.dtype.name),
        "separate_files": np.array(frame.separate_files),
    }
    leaves = [leaf for leaf in result.leaves if leaf.verdict == Verdict.DISEASED]
    boxes = [grow(leaf.box, _MARGIN, frame.size) for leaf in leaves]
    for at, (leaf, box) in enumerate(zip(leaves, boxes, strict=True)):
        longest = math.ceil(_LEAF_SIDE * max(extent(box)) / max(extent(leaf.box)))
        packed = pack(frame, box, shrunk(extent(box), longest))
        arrays[f"leaf{at}"] = np.frombuffer(packed, np.uint8)
    return pack_arrays({**arrays, "boxes": np.array(boxes)})


def restored(photo: bytes, source: str, *, whole: bool = False) -> Iterator[Frame]:
    """A frame for each leaf. `whole` pads it to the original's size, as references need."""
    kept = unpack_arrays(photo)
    kind, (width, height) = np.dtype(kept["type"].item()), kept["size"].tolist()
    for at, (left, top, right, bottom) in enumerate(kept["boxes"].tolist()):
        frame = unpack(kept[f"leaf{at}"].tobytes(), source)
        pixels = frame.pixels.round().astype(kind) if kind.kind == "u" else frame.pixels
        if whole:
            margins = np.array([(top, height - bottom), (left, width - right), (0, 0)])
            scaled = margins * frame.size[0] / (right - left)
            pixels = np.pad(pixels, scaled.round().astype(int), "edge")
        yield replace(
            frame,
            pixels=pixels,
            size=(width, height) if whole else frame.size,
            full_scale=255 if kind == np.uint8 else None,
            separate_files=bool(kept["separate_files"]),
        )


def keep(
    database: sqlite3.Connection, scan: int, annotated: bytes | None, clean: bytes | None
) -> None:
    """Make room by dropping the oldest. Those that wait to join a profile have their own."""
    (written,) = database.execute("SELECT coalesce(max(written), 0) FROM photos").fetchone()
    database.execute("DELETE FROM photos WHERE scan = ?", [scan])
    if not (annotated or clean):
        return
    written += len(annotated or b"") + len(clean or b"")
    database.execute("INSERT INTO photos VALUES (?, ?, ?, ?)", [written, scan, annotated, clean])
    old = database.execute(
        f"SELECT written, coalesce(length(annotated), 0) + length(clean), {CORRECTED_TO_HEALTHY} "
        "FROM photos LEFT JOIN scans ON id = scan WHERE written <= ? ORDER BY written DESC",
        [written - MOST_BYTES],
    ).fetchall()
    room = MOST_BYTES
    for key, size, waiting in old:
        if not waiting or (room := room - size) < 0:
            database.execute("DELETE FROM photos WHERE written = ?", [key])
