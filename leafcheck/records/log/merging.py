"""Several logs as one. An entry that more than one of them holds counts once."""

import sqlite3
from collections.abc import Iterable

from leafcheck.records.log.database import scratch
from leafcheck.records.log.scans import Scan, find, insert, store
from leafcheck.records.log.schema import bring_up_to_date


def merged(logs: Iterable[sqlite3.Connection]) -> sqlite3.Connection:
    """A temporary log of all their entries, numbered anew. Pictures stay where they are."""
    database = scratch()
    bring_up_to_date(database)
    database.execute("BEGIN")
    for log in logs:
        for row in log.execute("SELECT * FROM scans"):
            new = insert(database, {**row, "id": None, "awaiting": None})
            if not new and (known := find(database, "uid", row["uid"])):
                store(database, known.merged(Scan.from_row(row)))
    return database
