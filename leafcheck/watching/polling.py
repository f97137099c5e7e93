"""Notice new and changed images under a folder, cheaply, by polling.

File events never come for writes over a network share. A folder's own time shows new names, so
each poll costs one `stat` a folder; a slow sweep catches files overwritten in place.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from leafcheck.frames.captures import natural_order
from leafcheck.frames.files import is_hidden, is_image

_UNSETTLED_SECONDS = (
    2.5  # FAT keeps time to 2 s, so a second change may leave a folder's time alone
)
_RELIST_SECONDS = 10  # shares cache a folder's time; large folders wait longer
_SWEEP = 150  # files each poll


def signature(path: str) -> str | None:
    """Changes whenever the file may have; all but its last part survive a rename."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}:{status.st_ctime_ns}"


@dataclass
class _Folder:
    stamp: tuple[int, ...] = ()
    relist_at: float = 0
    unsettled_until: float = 0
    files: dict[str, tuple[int, int]] = field(
        default_factory=dict
    )  # inode, and a hash of the signature


class Poller:
    def __init__(self, root: str) -> None:
        self.root = root
        self.reachable = True
        self._folders = {root: _Folder()}
        self._sweep: Iterator[tuple[str, str]] = iter(())

    def names_in(self, folder: str) -> list[str]:
        return list(self._folders[folder].files) if folder in self._folders else []

    def poll(self) -> list[tuple[str, str]]:
        """The folder and name of each image that has appeared or changed since the last poll."""
        found: list[tuple[str, str]] = []
        due = list(self._folders)
        for path in due:  # grows as subfolders turn up
            folder, now = self._folders[path], time.monotonic()
            try:
                status = os.stat(path)
                stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_dev)
                if stamp != folder.stamp:
                    folder.stamp, folder.relist_at, folder.unsettled_until = (
                        stamp,
                        0,
                        now + _UNSETTLED_SECONDS,
                    )
                if now >= folder.relist_at:
                    found += ((path, name) for name in self._list(path, folder, due))
                    cost = time.monotonic() - now
                    wait = (
                        10 * cost
                        if now < folder.unsettled_until
                        else _RELIST_SECONDS + 400 * cost * len(due)
                    )
                    folder.relist_at = now + wait
            except OSError:
                del self._folders[path]
        self.reachable = self.root in self._folders
        self._folders.setdefault(self.root, _Folder())
        return found + self._overwritten()

    def _list(self, path: str, folder: _Folder, due: list[str]) -> list[str]:
        files, fresh = {}, []
        with os.scandir(path) as entries:
            for entry in entries:
                known = folder.files.get(entry.name)
                if known and known[0] == entry.inode():
                    files[entry.name] = known
                elif entry.is_dir():
                    looping = entry.is_symlink() and any(
                        os.path.realpath(entry.path) == os.path.realpath(other)
                        for other in due
                        if other != entry.path
                    )
                    if not (entry.path in self._folders or is_hidden(entry.name) or looping):
                        self._folders[entry.path] = _Folder()
                        due.append(entry.path)
                elif is_image(entry.name):
                    files[entry.name] = (entry.inode(), hash(signature(entry.path)))
                    fresh.append(entry.name)
        folder.files = files
        return sorted(fresh, key=natural_order)

    def _overwritten(self) -> list[tuple[str, str]]:
        changed = []
        for _ in range(_SWEEP):
            place = next(self._sweep, None)
            if place is None:
                self._sweep = (
                    (path, name) for path in list(self._folders) for name in self.names_in(path)
                )
                break
            path, name = place
            if path in self._folders and (known := self._folders[path].files.get(name)):
                current = hash(signature(os.path.join(path, name)))
                if current != known[1]:
                    self._folders[path].files[name] = (known[0], current)
                    changed.append(place)
        return changed
