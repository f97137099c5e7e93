"""Several logs as one. An entry that more than one of them holds counts once."""

import sqlite3
from collections.abc import Iterable

from leafcheck.records.log.database import scratch
from leafcheck.records.log.notes import Note, absorb_note
from leafcheck.records.log.rows import absorb, insert
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.upgrading import bring_up_to_date


def merged(logs: Iterable[sqlite3.Connection]) -> sqlite3.Connection:
    """A temporary log of all their entries, numbered anew. Pictures stay where they are."""
    database = scratch()
    bring_up_to_date(database)
    database.execute("BEGIN")
    for log in logs:
        for row in log.execute("SELECT * FROM scans"):
            alias = database.execute("SELECT 1 FROM aliases WHERE uid = ?", [row["uid"]]).fetchone()
            plain = not (alias or row["aliases"])  # such a row need not be parsed
            if not (plain and insert(database, {**row, "id": None, "awaiting": None})):
                absorb(database, Scan.from_row(row))
        for row in log.execute("SELECT * FROM notes"):
            absorb_note(database, Note.from_row(row))
        database.executemany(
            "REPLACE INTO devices VALUES (?, ?)", map(tuple, log.execute("SELECT * FROM devices"))
        )
    return database
