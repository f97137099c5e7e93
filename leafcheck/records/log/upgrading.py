"""Create the scan log's tables, or convert those of format versions 1 and 2."""

import hashlib
import json
import sqlite3
from typing import Any

from leafcheck.records.log import schema
from leafcheck.records.log.corrections import Edits
from leafcheck.records.log.rows import insert
from leafcheck.records.log.scans import Scan
from leafcheck.records.times import when_taken

_AFTERWARDS = [
    "DROP TABLE old_scans",
    "INSERT OR IGNORE INTO old_files SELECT digest, scan FROM files WHERE scan IS NOT NULL",
    "INSERT INTO copies SELECT uid, device, -1, edits IS NOT NULL FROM scans "
    "WHERE collected AND device IS NOT NULL",
]


def bring_up_to_date(database: sqlite3.Connection) -> None:
    """In one transaction, so that a kill leaves what was there."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version >= schema.VERSION:  # another process was quicker
            return
        if version:
            derived = "SELECT type, name FROM sqlite_master WHERE sql IS NOT NULL AND name GLOB ?"
            for pattern in ("scan_*", "scans_*", "files_by_digest", "totals"):
                for kind, name in database.execute(derived, [pattern]).fetchall():
                    database.execute(f"DROP {kind} {name}")
            database.execute("PRAGMA legacy_alter_table = ON")  # references keep the name `scans`
            database.execute("ALTER TABLE scans RENAME TO old_scans")
        for statement in (*schema.TABLES, *schema.TRIGGERS):
            database.execute(statement)
        if version:
            convert = _from_version_1 if version == 1 else _from_version_2
            for row in database.execute("SELECT * FROM old_scans"):
                insert(database, convert(row) | {"awaiting": row["awaiting"]})
        for statement in (*(_AFTERWARDS if version else ()), *schema.INDEXES):
            database.execute(statement)
        database.execute(f"PRAGMA application_id = {schema.APPLICATION}")
        database.execute(f"PRAGMA user_version = {schema.VERSION}")


def _from_version_1(row: sqlite3.Row) -> dict[str, Any]:
    """Its uid comes from its content, so that two copies of an old log still merge into one."""
    record = json.loads(row["record"])
    uid = hashlib.sha256(f"{row['id']} {row['time']} {row['record']}".encode()).hexdigest()[:32]
    taken = when_taken(record["captured"], row["time"])
    return Scan(uid, row["time"], *taken, row["tag"], None, record, id=row["id"]).columns()


def _from_version_2(row: sqlite3.Row) -> dict[str, Any]:
    """A corrected entry is sent again, since the other end may have overwritten the correction."""
    record, correction = json.loads(row["record"]), json.loads(row["correction"] or "{}")
    kept = ("uid", "time", "taken", "day", "logged_tag", "device", "revision", "id")
    scan = Scan(
        **{name: row[name] for name in kept},
        misdated=bool(row["misdated"]),
        record=record,
        edits=Edits.from_version_2(
            row["uid"], record, correction, row["corrected_at"], own=not row["collected"]
        ),
    )
    confirmed = row["confirmed"] and not row["corrected_at"]
    return scan.columns() | {"collected": row["collected"], "confirmed": confirmed}
