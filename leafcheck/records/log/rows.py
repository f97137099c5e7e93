"""Find and store entries. Whatever is known by the same uid becomes one row."""

import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from leafcheck.choices import Verdict
from leafcheck.records.log.scans import Scan


class Absorbed(NamedTuple):
    scan: Scan  # as it is now stored
    changed: bool
    judged_anew: bool  # the newcomer's verdict is now the entry's, so its pictures are due


def find(database: sqlite3.Connection, column: str, value: object) -> Scan | None:
    row = database.execute(f"SELECT * FROM scans WHERE {column} = ?", [value]).fetchone()
    return Scan.from_row(row) if row else None


def known_as(database: sqlite3.Connection, uid: str | None) -> Scan | None:
    alias = database.execute("SELECT scan FROM aliases WHERE uid = ?", [uid]).fetchone()
    return find(database, "id", alias[0]) if alias else find(database, "uid", uid)


def absorb(database: sqlite3.Connection, scan: Scan, *, collected: bool = False) -> Absorbed:
    """Merge `scan` with every entry that shares a uid with it."""
    found = {own.id: own for uid in (scan.uid, *scan.aliases) if (own := known_as(database, uid))}
    if not found:
        return Absorbed(store(database, replace(scan, id=None), collected=collected), True, True)
    kept, *others = sorted(found.values(), key=lambda own: own.standing, reverse=True)
    merged = reduce(Scan.merged, [kept, *others, scan])
    if merged == kept:
        return Absorbed(kept, False, False)
    for other in others:
        for table in ("pictures", "photos", "aliases"):
            database.execute(f"DELETE FROM {table} WHERE scan = ?", [other.id])
        for table in ("files", "old_files", "alarms"):
            database.execute(
                f"UPDATE OR IGNORE {table} SET scan = ? WHERE scan = ?", [kept.id, other.id]
            )
        database.execute("DELETE FROM scans WHERE id = ?", [other.id])
    for uid in merged.aliases:
        database.execute("UPDATE OR REPLACE copies SET uid = ? WHERE uid = ?", [merged.uid, uid])
    return Absorbed(store(database, merged), True, scan.standing > kept.standing)


def store(database: sqlite3.Connection, scan: Scan, **more: object) -> Scan:
    """Write a new row, or over the one with this id, which the other logs are then owed."""
    row = scan.columns() | more
    if scan.record["verdict"] != Verdict.ERROR:
        row["awaiting"] = None
    if scan.id is None:
        scan = replace(scan, id=insert(database, row))
    else:
        changes = ", ".join(f"{name} = :{name}" for name in row if name != "id")
        database.execute(f"UPDATE scans SET {changes}, confirmed = 0 WHERE id = :id", row)
        database.execute("UPDATE copies SET owed = 1 WHERE uid = ?", [scan.uid])
    database.executemany("REPLACE INTO aliases VALUES (?, ?)", [(u, scan.id) for u in scan.aliases])
    return scan


def insert(database: sqlite3.Connection, row: Mapping[str, Any]) -> int | None:
    """The new row's id, or None where its uid is there already."""
    done = database.execute(
        f"INSERT INTO scans ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) "
        "ON CONFLICT (uid) DO NOTHING",
        list(row.values()),
    )
    return done.lastrowid if done.rowcount else None


def set_picture(database: sqlite3.Connection, scan: int | None, jpeg: bytes | None) -> None:
    database.execute("DELETE FROM pictures WHERE scan = ?", [scan])
    if jpeg:
        database.execute("INSERT INTO pictures VALUES (?, ?)", [scan, jpeg])
