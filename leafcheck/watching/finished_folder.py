"""`scan --log`: put finished files in the log, once however often they are scanned."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import tee

from leafcheck.frames.cameras.sources import camera_source
from leafcheck.frames.captures import Capture
from leafcheck.records.identity import capture_uid, source_uid
from leafcheck.records.log.writing import Entry, FileRecord, ScanLog, overturns
from leafcheck.records.names import uid_of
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
        """The leaves of one video, or a camera's frame."""
        seen = None
        for number, result in enumerate(results, 1):
            seen = seen or source_uid(camera_source(re.sub(r"#t=[\d.]+$", "", result.source)))
            uid = uid_of(seen, number if result.leaves else result.verdict.value)
            self._count(self._log.add(result, self._tag, uid=uid, replaces=overturns))
            yield result

    def _add(self, capture: Capture, result: Result) -> None:
        files = [record for file in capture.files if (record := _record(str(file)))]
        if not files:  # a mistyped path is an error on the screen, and no frame
            return
        folder = os.path.dirname(files[0].path)
        slot = files[-1].path if capture.key is None else f"{folder}//{capture.key}"
        tag = self._tag or self._subfolder(capture)
        if result.incomplete:
            uid = uid_of(slot, *(file.signature for file in files))
            self._count(self._log.add(result, tag, uid=uid, slot=slot))
            return
        earlier = [(known, file) for file in files if (known := self._log.file(file.path))]
        reused = any(known.digest != file.digest for known, file in earlier)
        entry = self._log.add(
            result,
            tag,
            uid=capture_uid(capture) or uid_of(slot, result.reason),
            files=files,
            slot=slot,
            amending=earlier[0][0].scan if earlier and not reused else None,
        )
        self._count(entry)

    def _count(self, entry: Entry) -> None:
        self.added += not entry.known
        self.known += entry.known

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
