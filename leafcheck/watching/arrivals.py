"""A file that has turned up in a drop folder and is not yet in the log."""

import hashlib
import os
import signal
import sys
import time
from dataclasses import dataclass, field
from functools import partial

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

    @classmethod
    def of(cls, path: str, log: ScanLog) -> "Arrival | None":
        """None for a file that is gone, or that the log has just as it is."""
        current, earlier = signature(path), log.file(path)
        if current is None or (earlier and earlier.signature == current):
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
        self.digest = self.digest or _digest(self.path) or self.signature
        return FileRecord(self.path, self.signature, self.digest)

    def logged_as(self, log: ScanLog) -> FileRecord | None:
        """The log's record of these very bytes: the file was touched, remounted or renamed."""
        record = self.record
        if self.earlier and self.earlier.digest == record.digest:
            return self.earlier
        twins = log.files_holding(record.digest, self.signature.rpartition(":")[0] + ":")
        return next((twin for twin in twins if not os.path.exists(twin.path)), None)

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


def _digest(path: str) -> str | None:
    digest = hashlib.sha1(usedforsecurity=False)
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            for chunk in iter(partial(file.read, 1 << 20), b""):
                digest.update(chunk)
    except OSError:
        return None
    return digest.hexdigest()
