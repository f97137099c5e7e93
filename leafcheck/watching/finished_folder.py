"""`scan --log`: put finished files in the log, once however often they are scanned."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import tee

from leafcheck.choices import Verdict
from leafcheck.frames.captures import Capture
from leafcheck.records.log.writing import FileRecord, ScanLog
from leafcheck.result import Result
from leafcheck.watching.arrivals import Arrival
from leafcheck.watching.polling import signature


class Importer:
    """It knows files as a drop folder does, so `watch` and `scan` never log one twice."""

    def __init__(self, log: ScanLog, tag: str | None, given: Sequence[str]) -> None:
        self._log, self._tag = log, tag
        self._folders = [os.path.abspath(path) for path in given if os.path.isdir(path)]
        self.added = self.known = 0

    def scan(
        self, captures: Iterable[Capture], scan: Callable[[Iterable[Capture]], Iterator[Result]]
    ) -> Iterator[Result]:
        to_scan, to_log = tee(captures)
        for capture, result in zip(to_log, scan(to_scan), strict=True):
            self._add(capture, result)
            yield result

    def frames(self, results: Iterable[Result]) -> Iterator[Result]:
        """A camera's, which are always new."""
        for result in results:
            self.added += bool(self._log.add(result, self._tag))
            yield result

    def _add(self, capture: Capture, result: Result) -> None:
        files = [record for file in capture.files if (record := _record(str(file)))]
        if not files:  # a mistyped path is an error on the screen, and no frame
            return
        folder = os.path.dirname(files[0].path)
        identity = files[0].path if capture.key is None else f"{folder}//{capture.key}"
        earlier = [self._logged_as(file) for file in files]
        replacing = next((one.scan for one in earlier if one and one.scan), None)
        if all(earlier) and not (result.verdict != Verdict.ERROR and self._failed(replacing)):
            self.known += 1
            return
        if any(
            not own and self._log.file(file.path) for file, own in zip(files, earlier, strict=True)
        ):
            replacing = None  # the names are being used again
        elif all(earlier):
            for file in files:
                self._log.forget(file.path)
        entry = self._log.add(
            result,
            self._tag or self._subfolder(capture),
            files=() if result.incomplete else files,
            identity=identity,
            replacing=replacing,
        )
        self.added += bool(entry)
        self.known += not entry

    def _logged_as(self, file: FileRecord) -> FileRecord | None:
        """The record of the same bytes: at this path, or at one that they have moved from."""
        known = self._log.file(file.path)
        if known and known.digest == file.digest:
            return known
        twins = self._log.files_holding(file.digest, "")
        moved = next((twin for twin in twins if not os.path.exists(twin.path)), None)
        if moved:
            self._log.remember(file._replace(scan=moved.scan))
            self._log.forget(moved.path)
        return moved

    def _failed(self, scan: int | None) -> bool:
        return bool(
            self._log.execute("SELECT 1 FROM scans WHERE id = ? AND verdict = 'error'", scan)
        )

    def _subfolder(self, capture: Capture) -> str | None:
        folder = os.path.abspath(capture.files[0].parent)
        roots = (root for root in self._folders if os.path.commonpath([root, folder]) == root)
        root = next(roots, folder)
        return None if root == folder else os.path.relpath(folder, root)


def _record(file: str) -> FileRecord | None:
    folder, name = os.path.split(file)
    path = os.path.join(os.path.realpath(folder), name)
    current = signature(path)
    return Arrival(path, current, None).record if current else None
