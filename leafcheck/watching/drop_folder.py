"""Judge each frame that lands in a folder once, and whole.

`polling` notices files, `inbox` gathers them into captures, and `jobs` has each capture's stages.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from leafcheck.errors import LeafcheckError
from leafcheck.frames.captures import Capture
from leafcheck.frames.passing import PassedOver
from leafcheck.records.log.writing import Entry, ScanLog
from leafcheck.records.names import uid_of
from leafcheck.result import Result
from leafcheck.text import count
from leafcheck.watching.inbox import Inbox
from leafcheck.watching.jobs import Job, Stage

PATIENCE_SECONDS = 30.0  # then an incomplete file or capture is logged as an error
_NOTICE_SECONDS = 60.0  # between notices, so that a sidecar with each photo floods no journal


def check_folder(root: str) -> None:
    if not os.path.isdir(root):
        raise LeafcheckError(
            f"{root} is not a folder, a camera (0, /dev/video0, csi), a video or a stream URL"
        )


class DropFolder:
    """`on_notice` hears, now and then, how many files were passed over or known already."""

    def __init__(
        self,
        root: str,
        log: ScanLog,
        scan: Callable[[Iterable[Capture]], Iterator[Result]],
        patience: float = PATIENCE_SECONDS,
        on_notice: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._given, self._log, self._scan, self._patience = root, log, scan, patience
        self._inbox = Inbox(root, log, patience)
        self._jobs: dict[str, Job] = {}  # by slot
        self._on_notice, self._next_notice, self._noticed = on_notice, 0.0, (0, 0)
        self._copies = 0

    @property
    def reachable(self) -> bool:
        return self._inbox.poller.reachable

    @property
    def backlog(self) -> int:
        return len(self._inbox.backlog)

    @property
    def rest(self) -> float:
        """Seconds until there can be more to do."""
        return 0 if self.backlog else max(self._inbox.next_poll - time.monotonic(), 0.01)

    @property
    def passed_over(self) -> PassedOver:
        """The files now in the folder that get no entry. A copy's temporary name drops out."""
        files = self._inbox.passed_over
        for path in [path for path in files if not os.path.lexists(path)]:
            del files[path]
        return files

    @property
    def remarks(self) -> list[str]:
        """On the files that gave no new entry."""
        copies = f"{count(self._copies, 'frame')} in the log already, and not counted again"
        return [text for text in (self.passed_over.summary, self._copies and copies) if text]

    def step(self, tag: Callable[[], str | None]) -> Iterator[Entry]:
        """Look once, and judge a batch of what is ready. With no tag, the subfolder is one."""
        earlier, self._jobs = self._jobs, {}
        for delivery in self._inbox.deliveries():
            job = earlier.get(delivery.slot) or Job(delivery, self._patience)
            job.update(delivery)
            self._jobs[delivery.slot] = job
        ready = [job for job in list(self._jobs.values()) if self._needs_scan(job)]
        for job, result in zip(ready, self._scan(map(self._as_given, ready)), strict=True):
            job.judged(result)
            if job.stage == Stage.DONE:
                yield from self._finish(job, result, tag())
        for job in self._jobs.values():
            if job.result and job.gives_up():
                yield from self._report(job, job.result, tag())
        self._notice()

    def _needs_scan(self, job: Job) -> bool:
        if job.stage != Stage.READY or not job.is_intact():
            return False
        if not (job.uid and self._log.has_judged(job.uid, job.delivery.files, job.delivery.slot)):
            return True
        self._close(job, whole=True, known=True)
        return False

    def _finish(self, job: Job, result: Result, tag: str | None) -> Iterator[Entry]:
        delivery = job.delivery
        entry = self._log.add(
            result,
            tag or self._subfolder(job),
            uid=job.uid or uid_of(delivery.slot, result.reason),
            files=delivery.files,
            slot=delivery.slot,
            amending=delivery.amending,
        )
        self._close(job, whole=bool(result.bands), known=entry.known)
        if not entry.known:
            yield entry

    def _close(self, job: Job, *, whole: bool, known: bool) -> None:
        self._copies += known and not all(own.retried for own in job.delivery.arrivals)
        self._inbox.logged(job.delivery, whole=whole)
        del self._jobs[job.delivery.slot]

    def _report(self, job: Job, error: Result, tag: str | None) -> Iterator[Entry]:
        slot, tag = job.delivery.slot, tag or self._subfolder(job)
        entry = self._log.add(error, tag, uid=uid_of(slot, *job.delivery.signatures), slot=slot)
        if not entry.known:
            yield entry

    def _notice(self) -> None:
        arriving = self.backlog or any(job.stage == Stage.ARRIVING for job in self._jobs.values())
        changed = (len(self._inbox.passed_over), self._copies) != self._noticed
        if changed and not arriving and time.monotonic() >= self._next_notice:
            if remarks := self.remarks:
                self._on_notice("; ".join(remarks))
                self._next_notice = time.monotonic() + _NOTICE_SECONDS
            self._noticed = len(self._inbox.passed_over), self._copies

    def _as_given(self, job: Job) -> Capture:
        """The capture under the folder's name as the user typed it."""
        capture = job.delivery.capture
        first = str(capture.files[0]) if capture.files else capture.source  # an unreadable folder
        inside = os.path.relpath(first, self._inbox.poller.root)
        return replace(capture, source=os.path.join(self._given, inside))

    def _subfolder(self, job: Job) -> str | None:
        inside = os.path.relpath(job.delivery.folder, self._inbox.poller.root)
        return None if inside == os.curdir else inside
