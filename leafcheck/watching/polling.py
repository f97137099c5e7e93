"""Notice new and changed files under a folder, cheaply, by polling.

File events never come for writes over a network share. A folder's own time shows new names, so
each poll costs one `stat` a folder; a slow sweep catches files overwritten in place.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from leafcheck.frames.passing import OnPass, reason_to_skip
from leafcheck.text import natural_order

Place = tuple[str, str]  # a folder and a name in it

_UNSETTLED_SECONDS = 2.5  # FAT keeps time to 2 s, so a second change may leave the time alone
_RELIST_SECONDS = 10  # shares cache a folder's time; large folders wait longer
_SWEEP = 150  # files each poll


def signature(path: str) -> str | None:
    """Changes whenever the file may have; all but its last part survive a rename."""
    try:
        status = os.stat(path) if os.path.exists(path) else os.lstat(path)  # a broken link
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}:{status.st_ctime_ns}"


@dataclass
class _Folder:
    stamp: tuple[int, ...] = ()
    relist_at: float = 0
    unsettled_until: float = 0
    files: dict[str, tuple[int, int]] = field(default_factory=dict)  # inode, hash of the signature


class Poller:
    """`on_pass` hears of the subfolders that are not entered."""

    def __init__(self, root: str, on_pass: OnPass) -> None:
        self.root = root
        self.reachable = True
        self.unreadable: dict[str, OSError] = {}  # subfolders, as of the last poll
        self._on_pass = on_pass
        self._folders = {root: _Folder()}
        self._sweep: Iterator[Place] = iter(())

    def names_in(self, folder: str) -> list[str]:
        return list(self._folders[folder].files) if folder in self._folders else []

    def poll(self) -> list[Place]:
        """Each file that has appeared or changed since the last poll."""
        found: list[Place] = []
        due, self.unreadable = list(self._folders), {}
        for path in due:  # grows as subfolders turn up
            try:
                found += ((path, name) for name in self._changes(path, due))
            except OSError as error:
                if path != self.root and os.path.isdir(path):
                    self._folders[path], self.unreadable[path] = _Folder(), error
                else:
                    del self._folders[path]
        self.reachable = self.root in self._folders
        self._folders.setdefault(self.root, _Folder())
        return found + self._overwritten()

    def _changes(self, path: str, due: list[str]) -> list[str]:
        folder, now = self._folders[path], time.monotonic()
        status = os.stat(os.path.join(path, "."))  # fails too where it may be listed, not entered
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_dev)
        if stamp != folder.stamp:
            folder.stamp, folder.relist_at = stamp, 0
            folder.unsettled_until = now + _UNSETTLED_SECONDS
        if now < folder.relist_at:
            return []
        fresh = self._list(path, folder, due)
        cost = time.monotonic() - now
        unsettled = now < folder.unsettled_until
        folder.relist_at = now + (
            10 * cost if unsettled else _RELIST_SECONDS + 400 * cost * len(due)
        )
        return fresh

    def _list(self, path: str, folder: _Folder, due: list[str]) -> list[str]:
        files, fresh = {}, []
        with os.scandir(path) as entries:
            for entry in entries:
                known = folder.files.get(entry.name)
                if known and known[0] == entry.inode():
                    files[entry.name] = known
                elif not os.path.isdir(entry):  # `entry.is_dir` raises on a link to itself
                    files[entry.name] = (entry.inode(), hash(signature(entry.path)))
                    fresh.append(entry.name)
                elif entry.path not in self._folders:
                    self._enter(entry, due)
        folder.files = files
        return sorted(fresh, key=natural_order)

    def _enter(self, entry: os.DirEntry[str], due: list[str]) -> None:
        links = filter(os.path.islink, self._folders if entry.is_symlink() else ())
        if reason := reason_to_skip(entry.path, self.root, list(map(os.path.realpath, links))):
            self._on_pass(entry.path, reason)
        else:
            self._folders[entry.path] = _Folder()
            due.append(entry.path)

    def _overwritten(self) -> list[Place]:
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
