"""Write the scan log. A verdict and the files it came from go in together or not at all."""

import json
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from leafcheck.choices import Verdict
from leafcheck.errors import FrameError
from leafcheck.frames.captures import Capture, find_captures
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import read_frame
from leafcheck.records.log import photos
from leafcheck.records.log.corrections import Record
from leafcheck.records.log.database import explained, open_to_write
from leafcheck.records.log.notes import Note, absorb_note, add_note, find_note
from leafcheck.records.log.rows import absorb, find, known_as, set_picture, store
from leafcheck.records.log.scans import PRECEDENCE, Scan
from leafcheck.records.times import Taken, when_taken
from leafcheck.result import Result
from leafcheck.text import printable

Painter = Callable[[Result], bytes | None]
Replaces = Callable[[Record, Record], bool]  # whether a new verdict replaces the logged one


class Calibrated(Protocol):
    @property
    def supported_rate(self) -> float: ...


def mends_an_error(new: Record, logged: Record) -> bool:
    return bool(logged["verdict"] == Verdict.ERROR != new["verdict"])


def overturns(new: Record, logged: Record) -> bool:
    return PRECEDENCE.index(new["verdict"]) > PRECEDENCE.index(logged["verdict"])


def differs(new: Record, logged: Record) -> bool:
    return any(new[key] != logged[key] for key in ("verdict", "leaves", "model", "profile"))


class FileRecord(NamedTuple):
    path: str  # absolute
    signature: str  # changes whenever the file may have
    digest: str  # of its bytes
    scan: int | None = None
    unfinished: bool = False  # its entry is an error, or does not yet know what the file shows


@dataclass(frozen=True)
class Entry:
    """A result that has just been offered to the log."""

    id: int
    scan: Scan
    result: Result
    known: bool = False  # the log had it already, and keeps its own verdict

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
    `profile` is the one in use, for its false-alarm rate. With `alarms`, each diseased entry waits
    in the log for `--on-diseased`.
    """

    def __init__(
        self,
        path: Path,
        snapshot: Painter = lambda _: None,
        *,
        annotate: Painter = lambda _: None,
        device: str | None = None,
        options: ReadOptions = ReadOptions(),
        profile: Calibrated | None = None,
        alarms: bool = False,
    ) -> None:
        self.path, self.profile, self._alarms = path, profile, alarms
        self._snapshot, self._annotate = snapshot, annotate
        self.device, self._options = device, options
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
        uid: str | None = None,
        replaces: Replaces = mends_an_error,
        files: Sequence[FileRecord] = (),
        slot: str | None = None,
        amending: int | None = None,
        frame: Frame | None = None,
        taken: Taken | None = None,
    ) -> Entry:
        """Log `result`, unless the log knows the `uid` of what it shows.

        An incomplete result waits at its `slot`, the place of its files, for the verdict that
        replaces it. So does the entry `amending`, if it was judged on fewer bands. `frame` is what
        was judged, where no `files` hold it.
        """
        picture, annotated = self._snapshot(result), self._annotate(result)
        clean = self._clean_photo(result, frame, files)
        now, key = time.time(), None if slot is None else os.fsencode(slot)
        scan = Scan(
            uid or uuid.uuid4().hex,
            now,
            *(taken or when_taken(result.captured, now)),
            printable(tag) if tag else None,
            self.device,
            result.to_dict(),
            false_alarm_rate=(self.profile and self.profile.supported_rate) or None,
        )
        with self.transaction() as database:
            same, awaited = self._recognised(scan.uid, files), find(database, "awaiting", key)
            if awaited and result.incomplete:
                return Entry(awaited.id or 0, awaited, result, known=True)
            part = find(database, "id", amending)
            part = part if part and _has_fewer_bands(part.record, scan.record) else None
            if same and not replaces(scan.record, same.record):
                scan = same
            elif earlier := [own for own in (same, awaited, part) if own]:
                scan = _in_place_of(earlier, scan, keeps_its_place=bool(same))
            scan, _, judged_anew = absorb(database, _also_known_as(scan, awaited, part))
            number = scan.id or 0
            if scan.record["verdict"] == Verdict.ERROR:
                awaiting = key if result.incomplete else None
                database.execute("UPDATE scans SET awaiting = ? WHERE id = ?", [awaiting, number])
            if judged_anew:
                set_picture(database, number, picture)
                photos.keep(database, number, annotated, clean)
            if judged_anew and self._alarms and result.verdict == Verdict.DISEASED:
                line = json.dumps(scan.to_dict())
                database.execute("INSERT OR IGNORE INTO alarms VALUES (?, ?)", [number, line])
            self._remember_all(files, number)
        return Entry(number, scan, result, known=not judged_anew)

    def has_judged(self, uid: str, files: Sequence[FileRecord], slot: str) -> bool:
        """Whether these files need no scan. If so, the log learns where they are."""
        with self.transaction() as database:
            same = self._recognised(uid, files)
            if not same or same.record["verdict"] == Verdict.ERROR:
                return False
            awaited = find(database, "awaiting", os.fsencode(slot))
            self._remember_all(files, absorb(database, _also_known_as(same, awaited)).scan.id)
        return True

    def correct(
        self, number: int, changes: Mapping[str, Any], version: str | None = None
    ) -> Scan | None:
        """Set "tag", or "verdict" with any of "diseased_leaves", "leaf" and "asked". None undoes
        that correction. `version` is that of the entry as the person saw it.
        """
        with self.transaction() as database:
            if (scan := find(database, "id", number)) is None:
                return None
            edits = scan.edits.changed(scan.record, changes, version)
            return scan if edits == scan.edits else store(database, replace(scan, edits=edits))

    def note(self, note: Note) -> Note:
        with self.transaction() as database:
            return add_note(database, replace(note, device=self.device))

    def remove_note(self, uid: str) -> bool:
        with self.transaction() as database:
            if note := find_note(database, uid):
                absorb_note(database, replace(note, removed=True))
        return note is not None

    def setting(self, name: str) -> Any:
        rows = self.execute("SELECT json FROM settings WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def set_setting(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))

    def file(self, path: str) -> FileRecord | None:
        rows = self.execute(
            """SELECT signature, digest, scan, instr(record, '"verdict": "error"') OR """
            "digest IN (SELECT digest FROM old_files) FROM files LEFT JOIN scans ON id = scan "
            "WHERE path = ?",
            os.fsencode(path),
        )
        return FileRecord(path, *rows[0]) if rows else None

    def remember(self, record: FileRecord) -> None:
        self.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?)", os.fsencode(record.path), *record[1:4]
        )

    def _remember_all(self, files: Sequence[FileRecord], scan: int | None) -> None:
        for file in files:
            self.remember(file._replace(scan=scan))
            self.execute("DELETE FROM old_files WHERE digest = ?", file.digest)

    def _recognised(self, uid: str, files: Sequence[FileRecord]) -> Scan | None:
        """The entry of this picture. One from an older version goes by its bytes, and learns it."""
        if same := known_as(self._database, uid):
            return same
        query = "SELECT scan FROM old_files WHERE digest = ?"
        holders = [{scan for (scan,) in self.execute(query, file.digest)} for file in files]
        common = min(set.intersection(*holders), default=None) if holders else None
        if same := find(self._database, "id", common):
            return store(self._database, replace(same, aliases=tuple(sorted({uid, *same.aliases}))))
        return None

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


def _has_fewer_bands(earlier: Record, later: Record) -> bool:
    return len(earlier["bands"] or ()) < len(later["bands"] or ())


def _in_place_of(earlier: Sequence[Scan], scan: Scan, *, keeps_its_place: bool) -> Scan:
    """A picture that is judged again keeps its bench, and its date unless it had none to read."""
    first = earlier[0]
    if keeps_its_place:
        scan = replace(scan, logged_tag=first.logged_tag or scan.logged_tag)
        if first.record["captured"] or not scan.record["captured"]:
            scan = replace(scan, taken=first.taken, day=first.day, misdated=first.misdated)
    revision = 1 + max(own.revision for own in earlier)
    return _also_known_as(replace(scan, uid=first.uid, revision=revision), scan)


def _also_known_as(scan: Scan, *others: Scan | None) -> Scan:
    uids = {*scan.aliases, *(other.uid for other in others if other)}
    return replace(scan, aliases=tuple(sorted(uids - {scan.uid})))
