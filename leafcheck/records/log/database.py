"""Open the scan log's SQLite file, wherever it lies, and explain its failures."""

import logging
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from leafcheck.errors import LogError
from leafcheck.folders import data_folder
from leafcheck.records.log.schema import APPLICATION, VERSION
from leafcheck.records.log.upgrading import bring_up_to_date
from leafcheck.text import printable

_SLOW_UPGRADE = 20_000  # entries that take a few seconds on a desktop
_LONGEST_WAL = 16_000_000  # bytes that it keeps between checkpoints; an upgrade's is far longer


def default_log() -> Path:
    return data_folder() / "scans.sqlite"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if "full" in str(error) or "I/O" in str(error):
            raise LogError(
                f"cannot write the scan log {path}: the disk is full or failing; "
                "what it holds is intact"
            ) from error
        raise LogError(f"cannot use the scan log {path}: {error}") from error


def open_to_write(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    with explained(path), ExitStack() as on_failure:
        database = on_failure.enter_context(closing(_connect(path, "mode=rwc")))
        version = _version(database, path)
        database.execute("PRAGMA journal_mode = WAL")  # `report` reads while `watch` writes
        database.execute("PRAGMA synchronous = FULL")  # or a power cut loses the last commits
        database.execute(f"PRAGMA journal_size_limit = {_LONGEST_WAL}")
        if version < VERSION:
            _upgrade(database, path, version)
        on_failure.pop_all()
    return database


@contextmanager
def open_to_read(path: Path) -> Iterator[sqlite3.Connection]:
    """The log as it stands now. An old one is upgraded: in place, or in a copy if it must be."""
    if not path.is_file():
        raise LogError(f"no scan log at {path}; `leafcheck watch` writes one")
    real = path.resolve()
    writable = os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)
    with ExitStack() as stack:
        with explained(path):
            database = _connect(real, "mode=rw") if writable else _read_only(real, stack)
            stack.callback(database.close)
            version = _version(database, path)
            if not version:
                raise LogError(f"the scan log {path} holds nothing yet")
            if version < VERSION:
                if not writable:
                    original, database = database, stack.enter_context(closing(scratch()))
                    original.backup(database)
                _upgrade(database, path, version)
            database.execute("PRAGMA query_only = ON")
            database.execute("BEGIN")
        yield database


def scratch() -> sqlite3.Connection:
    """An empty database in a temporary file, which is gone once it is closed."""
    return _connect(None, "")


def _read_only(path: Path, stack: ExitStack) -> sqlite3.Connection:
    """SQLite reads a WAL through a -shm file, which it cannot make on read-only media."""
    wal = Path(f"{path}-wal")
    if not wal.exists():
        return _connect(path, "immutable=1")
    if os.path.exists(f"{path}-shm"):
        return _connect(path, "mode=ro")
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    for file in (path, wal):
        shutil.copyfile(file, folder / file.name)
    return _connect(folder / path.name, "mode=rw")


def _connect(path: Path | None, options: str) -> sqlite3.Connection:
    database = sqlite3.connect(
        f"{path.resolve().as_uri()}?{options}" if path else "",
        timeout=30,
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )
    database.row_factory = sqlite3.Row
    return database


def _version(database: sqlite3.Connection, path: Path) -> int:
    """0 for a file that holds nothing."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, "
        "pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION:
        raise LogError(f"{path} is not a leafcheck scan log")
    if version > VERSION:
        raise LogError(f"{path} is from a newer leafcheck; upgrade to open it")
    return int(version) if tables else 0


def _upgrade(database: sqlite3.Connection, path: Path, version: int) -> None:
    entries = version and database.execute("SELECT max(id) FROM scans").fetchone()[0]
    if entries and entries > _SLOW_UPGRADE:
        logging.getLogger(__name__).warning(
            "leafcheck: upgrading the %s entries of %s; stopping it loses nothing",
            f"{entries:,}",
            printable(path),
        )
    try:
        bring_up_to_date(database)
    except (ValueError, KeyError, TypeError) as error:
        raise LogError(
            f"cannot upgrade the scan log {path}, which is left as it was: "
            f"an entry's record is damaged ({error})"
        ) from error
