"""Write the scan log. A verdict and the files it came from go in together or not at all."""

import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from leafcheck.choices import Verdict
from leafcheck.errors import FrameError
from leafcheck.frames.captures import Capture, find_captures
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import read_frame
from leafcheck.records.log import photos
from leafcheck.records.log.database import explained, open_to_write
from leafcheck.records.log.scans import Scan, find, store
from leafcheck.records.times import when_taken
from leafcheck.result import Result
from leafcheck.text import printable

Painter = Callable[[Result], bytes | None]


class FileRecord(NamedTuple):
    path: str  # absolute
    signature: str  # changes whenever the file may have
    digest: str
    scan: int | None = None


@dataclass(frozen=True)
class Entry:
    """A result that has just been logged."""

    id: int
    scan: Scan
    result: Result

    @property
    def time(self) -> float:
        return self.scan.time

    @property
    def tag(self) -> str | None:
        return self.scan.tag

    def to_dict(self) -> dict[str, Any]:
        return self.scan.to_dict()


class ScanLog:
    """Safe to share between threads.

    `snapshot` draws the small picture that stays, and `annotate` a larger one that stays a while.
    `options` are for reading a diseased frame's files again, to keep a clean photo of its leaves.
    """

    def __init__(
        self,
        path: Path,
        snapshot: Painter = lambda _: None,
        *,
        annotate: Painter = lambda _: None,
        device: str | None = None,
        options: ReadOptions = ReadOptions(),
    ) -> None:
        self.path = path
        self._snapshot, self._annotate = snapshot, annotate
        self._device, self._options = device, options
        self._database = open_to_write(path)
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, explained(self.path), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def execute(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._lock, explained(self.path):
            return self._database.execute(query, values).fetchall()

    def add(
        self,
        result: Result,
        tag: str | None,
        *,
        files: Sequence[FileRecord] = (),
        identity: str | None = None,
        replacing: int | None = None,
        frame: Frame | None = None,
        uid: str | None = None,
        clock: float | None = None,
    ) -> Entry | None:
        """Log `result`; None where the log has it already.

        It takes the place of the row `replacing`, of an error that awaited `identity`, or of the
        entry with this `uid`. `frame` is what was judged, where no `files` hold it. `clock` is the
        present by a better clock than the board's.
        """
        picture, annotated = self._snapshot(result), self._annotate(result)
        clean = self._clean_photo(result, frame, files)
        now, key = time.time(), None if identity is None else os.fsencode(identity)
        scan = Scan(
            uid or uuid.uuid4().hex,
            now,
            *when_taken(result.captured, clock or now),
            printable(tag) if tag else None,
            self._device,
            result.to_dict(),
        )
        with self.transaction() as database:
            if files and all(
                (known := self.file(one.path)) and known.digest == one.digest for one in files
            ):
                return None  # another watcher was quicker
            awaited = find(database, "awaiting", key)
            if awaited and result.incomplete:
                return None
            if earlier := awaited or find(database, "id", replacing) or find(database, "uid", uid):
                scan = _in_place_of(earlier, scan)
            scan = store(database, scan, awaiting=key if result.incomplete else None, confirmed=0)
            number = scan.id or 0
            set_picture(database, number, picture)
            photos.keep(database, number, annotated, clean)
            for one in files:
                self.remember(one._replace(scan=number))
        return Entry(number, scan, result)

    def correct(self, number: int, changes: Mapping[str, Any]) -> Scan | None:
        """Set "verdict", "diseased_leaves" or "tag" on an entry. None undoes that correction."""
        with self.transaction() as database:
            if (scan := find(database, "id", number)) is None:
                return None
            if "verdict" in changes:
                changes = {"diseased_leaves": None, **changes}
            return store(database, _corrected(scan, changes), confirmed=0)

    def file(self, path: str) -> FileRecord | None:
        query = "SELECT signature, digest, scan FROM files WHERE path = ?"
        rows = self.execute(query, os.fsencode(path))
        return FileRecord(path, *rows[0]) if rows else None

    def files_holding(self, digest: str, signature_start: str) -> list[FileRecord]:
        query = "SELECT * FROM files WHERE digest = ? AND substr(signature, 1, ?) = ?"
        rows = self.execute(query, digest, len(signature_start), signature_start)
        return [FileRecord(os.fsdecode(path), *rest) for path, *rest in rows]

    def remember(self, record: FileRecord) -> None:
        self.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?)", os.fsencode(record.path), *record[1:]
        )

    def forget(self, path: str) -> None:
        self.execute("DELETE FROM files WHERE path = ?", os.fsencode(path))

    def _clean_photo(
        self, result: Result, frame: Frame | None, files: Sequence[FileRecord]
    ) -> bytes | None:
        """Only a false alarm has anything to teach a profile."""
        if result.verdict != Verdict.DISEASED:
            return None
        with suppress(FrameError):  # the file has gone since; its verdict is still logged
            if frame is None and files:
                first = files[0].path
                alone = Capture(first, (Path(first),))
                capture = alone if len(files) == 1 else next(find_captures([first]))
                frame = read_frame(capture, self._options)
            if frame is not None and frame.size == result.size:
                return photos.clean_photo(frame, result)
        return None


def set_picture(database: sqlite3.Connection, scan: int | None, jpeg: bytes | None) -> None:
    database.execute("DELETE FROM pictures WHERE scan = ?", [scan])
    if jpeg:
        database.execute("INSERT INTO pictures VALUES (?, ?)", [scan, jpeg])


def _in_place_of(earlier: Scan, scan: Scan) -> Scan:
    """A person who cleared the earlier verdict has not seen a new one, which must not be hidden."""
    scan = replace(
        scan,
        id=earlier.id,
        uid=earlier.uid,
        revision=earlier.revision + 1,
        correction=earlier.correction,
        corrected_at=earlier.corrected_at,
    )
    cleared = scan.correction.get("verdict") in (Verdict.HEALTHY, Verdict.NO_LEAF)
    if cleared and scan.record["verdict"] != earlier.record["verdict"]:
        return _corrected(scan, {"verdict": None, "diseased_leaves": None})
    return scan


def _corrected(scan: Scan, changes: Mapping[str, Any]) -> Scan:
    correction = {**scan.correction, **changes}
    if correction.get("tag") == (scan.logged_tag or ""):
        del correction["tag"]
    return replace(
        scan,
        correction={name: value for name, value in correction.items() if value is not None},
        corrected_at=max(round(time.time() * 1000), scan.corrected_at + 1),  # clocks jump back
    )
