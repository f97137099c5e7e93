"""A file that has turned up in a drop folder and is not yet in the log."""

import os
import signal
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from leafcheck.records.identity import file_digest
from leafcheck.records.log.writing import FileRecord, ScanLog
from leafcheck.watching.polling import signature

_SETTLE_SECONDS = 0.15


@dataclass
class Arrival:
    path: str
    signature: str
    earlier: FileRecord | None  # what the log holds under this name
    since: float = field(default_factory=time.monotonic)
    changed: float = field(default_factory=time.monotonic)
    digest: str | None = None
    settled: bool = False  # as of the last `refresh`
    retried: bool = False  # the log has it here, with an entry that is unfinished

    @classmethod
    def of(cls, path: str, log: ScanLog) -> "Arrival | None":
        """None for a file that is gone, or that the log has just as it is. Errors get a new try."""
        current, earlier = signature(path), log.file(path)
        if current is None or (earlier and earlier.signature == current and not earlier.unfinished):
            return None
        arrival = cls(path, current, earlier)
        # A file that was already lying there need not be waited for.
        arrival.changed -= min(
            max(time.time() - int(current.rpartition(":")[2]) / 1e9 - 1, 0), 3600
        )
        return arrival

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def refresh(self) -> bool:
        """Note any change; False when the file is gone."""
        current = signature(self.path)
        if current and current != self.signature:
            self.signature, self.changed, self.digest = current, time.monotonic(), None
        self.settled = self.quiet_seconds >= _SETTLE_SECONDS
        return current is not None

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self.changed

    @property
    def record(self) -> FileRecord:
        self.digest = self.digest or file_digest(Path(self.path)) or self.signature
        return FileRecord(self.path, self.signature, self.digest)

    def is_unchanged(self) -> bool:
        """Whether the log has these very bytes here: the file was only touched or remounted."""
        if not (self.earlier and self.earlier.digest == self.record.digest):
            return False
        if self.earlier.unfinished:
            self.earlier, self.retried = None, True  # its name is not being used again
        return not self.retried

    def being_written(self) -> bool:
        """Whether a local program has the file open for writing: Linux then refuses a read lease.

        It tells a pause between the pages of a TIFF, which is valid after each, from its end.
        """
        if sys.platform != "linux":
            return False
        import fcntl

        try:
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end us
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            finally:
                os.close(descriptor)
        except BlockingIOError:
            return _is_local(self.path)
        except OSError:
            return False
        return False


def _is_local(path: str) -> bool:
    """NFS and SMB refuse leases for reasons of their own."""
    device = os.stat(path).st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        kinds = [line.partition(" - ")[2] for line in mounts if line.split()[2] == wanted]
    return not any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)
