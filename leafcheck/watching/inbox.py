"""The files of a drop folder that are not yet in the log, gathered into captures."""

import os
import time
from collections import OrderedDict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from leafcheck.frames import bands
from leafcheck.frames.captures import Capture, membership, sort_out, unreadable_folder
from leafcheck.frames.files import Header, read_header
from leafcheck.frames.naming import COLOUR, parse_name
from leafcheck.frames.passing import (
    PassedOver,
    Reason,
    depends_on_neighbour,
    reason_by_name,
)
from leafcheck.records.log.writing import FileRecord, ScanLog
from leafcheck.watching.arrivals import Arrival
from leafcheck.watching.polling import Place, Poller, signature

_BATCH = 24  # files taken from the backlog in one step, so that new ones never wait long
_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.2, 0.6
_IDLE_REST = 60  # times what an empty poll cost: an idle watch takes under 2% of a core
_FIRST_CAPTURE_SECONDS = 8.0  # for more bands, where nothing yet says how many a capture has
_COMPANION_SECONDS = 3.0  # for the bands that go with a multispectral camera's colour picture
_MOST_REWRITTEN = 64  # the bands of a few captures


@dataclass(frozen=True)
class Delivery:
    """A capture, as far as it has arrived."""

    capture: Capture
    folder: str
    arrivals: tuple[Arrival, ...]  # those of its files that the log lacks
    slot: str  # its place, which stays the same as more of it arrives
    amending: int | None = None  # an entry made before more of it arrived
    grace: float = 0  # seconds without a change after which no more files are expected

    @property
    def files(self) -> list[FileRecord]:
        """Of the arrivals that are judged: a companion is not."""
        judged = set(map(str, self.capture.files))
        return [own.record for own in self.arrivals if own.path in judged or not judged]

    @property
    def signatures(self) -> tuple[str, ...]:
        return tuple(arrival.signature for arrival in self.arrivals)


class Inbox:
    """A file goes from the backlog to waiting, and leaves when it is logged or passed over."""

    def __init__(self, root: str, log: ScanLog, patience: float) -> None:
        self.passed_over = PassedOver()
        self.poller = Poller(os.path.realpath(root), self.passed_over.add)
        self.backlog: OrderedDict[Place, None] = OrderedDict()
        self.next_poll = 0.0
        self._log, self._patience = log, patience
        # Never opened here: closing any handle on them would drop SQLite's locks.
        self._log_files = {os.path.realpath(log.path) + end for end in ("", "-wal", "-shm")}
        self._waiting: dict[str, dict[str, Arrival]] = {}  # by folder and name
        self._usual_parts: dict[str, frozenset[str]] = {}  # of each folder's last whole capture
        self._rewritten: OrderedDict[str, float] = OrderedDict()  # when, with the bytes they had
        self._reported: set[str] = set()  # unreadable subfolders that are in the log

    def deliveries(self) -> list[Delivery]:
        """Look at the folder if it is time to, and give all that is waiting."""
        if time.monotonic() >= self.next_poll:
            self._poll()
        admitted = 0
        while self.backlog and admitted < _BATCH:
            admitted += self._admit(next(iter(self.backlog)))
        found = [one for folder in list(self._waiting) for one in self._gather(folder)]
        self._waiting = {folder: names for folder, names in self._waiting.items() if names}
        return [*found, *self._unreadable_folders()]

    def logged(self, delivery: Delivery, *, whole: bool) -> None:
        capture = delivery.capture
        for arrival in delivery.arrivals:
            self._waiting.get(delivery.folder, {}).pop(arrival.name, None)
            if Path(arrival.path) in capture.companions:
                self._log.remember(arrival.record)
        for file in capture.files:  # a cube's data, which meant nothing before its header came
            self.passed_over.pop(str(file), None)
        if capture.key is not None and whole:
            self._usual_parts[delivery.folder] = _parts(capture)

    def _poll(self) -> None:
        started = time.monotonic()
        found = self.poller.poll()
        self.backlog.update(dict.fromkeys(found))
        if len(found) <= _BATCH:  # what has just arrived goes ahead of a backlog
            for place in reversed(found):
                self.backlog.move_to_end(place, last=False)
        rest = 0 if found else _IDLE_REST * (time.monotonic() - started)
        self.next_poll = time.monotonic() + min(_POLL_SECONDS + rest, _SLOWEST_POLL_SECONDS)

    def _admit(self, place: Place) -> bool:
        """Move a file from the backlog to waiting, unless there is no need."""
        del self.backlog[place]
        (folder, name), path = place, os.path.join(*place)
        if reason := Reason.OWN_OUTPUT if path in self._log_files else reason_by_name(name):
            self.passed_over.add(path, reason)
        elif name not in self._waiting.get(folder, ()) and (arrival := Arrival.of(path, self._log)):
            self._waiting.setdefault(folder, {})[name] = arrival
            return True
        return False

    def _unreadable_folders(self) -> Iterator[Delivery]:
        self._reported &= set(self.poller.unreadable)
        for path, error in self.poller.unreadable.items():
            if path not in self._reported and (arrival := Arrival.of(path, self._log)):
                arrival.settled = True
                yield Delivery(unreadable_folder(path, error), path, (arrival,), path)
            else:
                self._reported.add(path)

    def _gather(self, folder: str) -> Iterator[Delivery]:
        waiting = self._waiting[folder]
        for name in [name for name, arrival in waiting.items() if not arrival.refresh()]:
            del waiting[name]
        related = self._related(folder, waiting)
        for name in related:
            if (folder, name) in self.backlog:
                self._admit((folder, name))
        listed = {*waiting, *related}
        for capture in list(sort_out(folder, listed, self._pass, _header, self._is_watched)):
            names = [file.name for file in (*capture.files, *capture.companions)]
            for name in names:
                if name in waiting and self._is_known(waiting[name]):
                    del waiting[name]
            fresh = tuple(waiting[name] for name in names if name in waiting)
            if any(file.name in waiting for file in capture.files):
                yield self._delivery(folder, capture, fresh)
                continue
            for companion in (arrival for arrival in fresh if arrival.settled):
                self._log.remember(companion.record)
                del waiting[companion.name]

    def _pass(self, path: str, reason: Reason) -> None:
        folder, name = os.path.split(path)
        arrival = self._waiting[folder].get(name)
        if reason == Reason.COMPANION:  # it waits on, to be logged with its capture
            self.passed_over.add(path, reason)
        elif arrival and arrival.settled:  # until then it may yet turn out to be a picture
            self.passed_over.add(path, reason)
            del self._waiting[folder][name]

    def _is_watched(self, path: Path) -> bool:
        return path.is_relative_to(os.path.abspath(self.poller.root))

    def _is_known(self, arrival: Arrival) -> bool:
        """Whether the log has it already; if so, it learns the file's new signature."""
        known = arrival.settled and arrival.digest is None and arrival.is_unchanged()
        if known and arrival.earlier:
            self._log.remember(arrival.record._replace(scan=arrival.earlier.scan))
            self._rewritten[arrival.path] = time.monotonic()
            if len(self._rewritten) > _MOST_REWRITTEN:
                self._rewritten.popitem(last=False)
        return known

    def _related(self, folder: str, names: Collection[str]) -> list[str]:
        """The files in `folder` that may share a capture with one of `names`."""
        keys = {member[0] for name in names if (member := membership(Path(folder, name), _header))}
        keys |= {_stem(name) for name in names if depends_on_neighbour(name)}
        keys |= {
            parsed.capture
            for name in names
            if (parsed := parse_name(name)) and parsed.part == COLOUR
        }
        hints = {key.removeprefix("dji_") for key in keys}
        return [
            name
            for name in (self.poller.names_in(folder) if keys else ())
            if any(hint in name.lower() for hint in hints)
            and os.path.join(folder, name) not in self._log_files
            and (_stem(name) in keys or ((parsed := parse_name(name)) and parsed.capture in keys))
        ]

    def _delivery(self, folder: str, capture: Capture, fresh: tuple[Arrival, ...]) -> Delivery:
        if capture.key is None:
            parsed = parse_name(capture.files[0].name)
            grace = _COMPANION_SECONDS if parsed and parsed.part == COLOUR else 0
            # A cube goes by its data, which is often there long before its header.
            return Delivery(capture, folder, fresh, str(capture.files[-1]), grace=grace)
        earlier = {*map(str, (*capture.files, *capture.companions))} - {one.path for one in fresh}
        judged = [record for path in sorted(earlier) if (record := self._log.file(path))]
        amending = next((record.scan for record in judged if record.scan), None)
        if any(arrival.earlier for arrival in fresh):  # the names are being used again
            capture, amending = self._without_old_bands(capture, judged), None
        grace, usual = 0.0, self._usual_parts.get(folder)
        if not _camera_named(capture):
            if usual is None:
                grace = _FIRST_CAPTURE_SECONDS
            elif _parts(capture) < usual:
                capture = replace(capture, lacking=tuple(sorted(usual - _parts(capture))))
        return Delivery(capture, folder, fresh, f"{folder}//{capture.key}", amending, grace)

    def _without_old_bands(self, capture: Capture, judged: list[FileRecord]) -> Capture:
        """A band that was just written again with the same bytes is not old."""
        recent = time.monotonic() - self._patience
        old = {one.path for one in judged if self._rewritten.get(one.path, recent) <= recent}
        lacking = tuple(_part(file.name) for file in capture.files if str(file) in old)
        files = tuple(file for file in capture.files if str(file) not in old)
        return replace(capture, files=files, lacking=lacking or capture.lacking)


def _camera_named(capture: Capture) -> bool:
    """Whether the camera's own conventions say which bands to expect."""
    name = parse_name(capture.files[-1].name)
    return name is None or bool(name.expected)


def _stem(name: str) -> str:
    """The same for cube.hdr, cube.raw and cube.raw.hdr."""
    stem = Path(name).stem
    return (Path(stem).stem if depends_on_neighbour(stem) else stem).lower()


def _parts(capture: Capture) -> frozenset[str]:
    return frozenset(_part(file.name) for file in capture.files)


def _part(name: str) -> str:
    parsed = parse_name(name)
    return (bands.identify(parsed.part) or parsed.part) if parsed else COLOUR


def _header(path: Path) -> Header | None:
    return _header_as_of(path, signature(str(path)))


@lru_cache(maxsize=1024)
def _header_as_of(path: Path, _signature: str | None) -> Header | None:
    return read_header(path)
