"""The scan log's tables, and the upgrade from format version 1."""

import hashlib
import json
import sqlite3

from leafcheck.choices import Verdict
from leafcheck.records.log.scans import Scan, insert
from leafcheck.records.times import when_taken

APPLICATION = 0x4C454146  # "LEAF"
VERSION = 2

# Each column of `totals`, and what one row of `scans` adds to it.
TOTALS = {
    **{verdict.value: f"{{0}}.verdict = '{verdict.value}'" for verdict in Verdict},
    "borderline": "{0}.borderline",
    "corrected": "{0}.correction IS NOT NULL",
    "misdated": "{0}.misdated",
    "leaves": "{0}.leaves",
    "diseased_leaves": "{0}.diseased_leaves",
    "skipped_leaves": "{0}.skipped_leaves",
    "measured_leaves": "{0}.measured_leaves",
    "severity_sum": "{0}.severity_sum",
    "located_healthy": "{0}.latitude IS NOT NULL AND {0}.verdict = 'healthy'",
    "located_diseased": "{0}.latitude IS NOT NULL AND {0}.verdict = 'diseased'",
}

_TABLES = [
    """CREATE TABLE scans (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,  -- of the verdict, in seconds since 1970, UTC
    source TEXT NOT NULL,
    tag TEXT,  -- as corrected
    verdict TEXT NOT NULL,  -- as corrected
    score REAL,
    severity REAL,
    latitude REAL,
    longitude REAL,
    model TEXT NOT NULL,
    profile TEXT,
    awaiting BLOB,  -- the incomplete file or capture whose verdict will replace this row
    record TEXT NOT NULL,  -- what `scan --json` printed; a correction never changes it
    uid TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    taken REAL NOT NULL,
    day INTEGER NOT NULL,  -- the local date of `taken`; 1 is 1 January of the year 1
    misdated INTEGER NOT NULL,
    device TEXT,
    logged_tag TEXT,
    correction TEXT,
    corrected_at INTEGER NOT NULL,
    borderline INTEGER NOT NULL,
    leaves INTEGER NOT NULL,
    diseased_leaves INTEGER NOT NULL,
    skipped_leaves INTEGER NOT NULL,
    measured_leaves INTEGER NOT NULL,  -- the diseased ones that have a severity
    severity_sum REAL NOT NULL,  -- of those
    collected INTEGER NOT NULL DEFAULT 0,  -- it came from another device
    confirmed INTEGER NOT NULL DEFAULT 0  -- a collector has it as it now is
)""",
    """CREATE TABLE IF NOT EXISTS pictures (
    scan INTEGER PRIMARY KEY REFERENCES scans,
    jpeg BLOB NOT NULL
)""",
    """CREATE TABLE IF NOT EXISTS files (
    path BLOB PRIMARY KEY,
    signature TEXT NOT NULL,
    digest TEXT NOT NULL,
    scan INTEGER REFERENCES scans
) WITHOUT ROWID""",
    """CREATE TABLE photos (
    written INTEGER PRIMARY KEY,  -- the bytes of all photos so far, this one's included
    scan INTEGER NOT NULL UNIQUE REFERENCES scans,
    annotated BLOB,
    clean BLOB
)""",
    """CREATE TABLE set_aside (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    topic TEXT NOT NULL,
    reason TEXT NOT NULL,
    start BLOB NOT NULL
)""",
    f"""CREATE TABLE totals (
    tag TEXT NOT NULL,  -- empty for none, as is the device
    device TEXT NOT NULL,
    day INTEGER NOT NULL,
    first REAL NOT NULL,  -- no entry was taken before it, or after `last`
    last REAL NOT NULL,
    worst REAL NOT NULL,  -- no diseased entry is more severe
    {", ".join(f"{name} NUMERIC NOT NULL" for name in TOTALS)},
    PRIMARY KEY (tag, device, day)
) WITHOUT ROWID""",
]

_NEWEST = "tag, device, verdict, day, taken, id"
_INDEXES = [
    "CREATE INDEX IF NOT EXISTS files_by_digest ON files (digest)",
    "CREATE UNIQUE INDEX scans_awaiting ON scans (awaiting) WHERE awaiting IS NOT NULL",
    "CREATE INDEX scans_unconfirmed ON scans (id) WHERE NOT (confirmed OR collected)",
    f"CREATE INDEX scans_newest ON scans ({_NEWEST})",
    f"CREATE INDEX scans_borderline ON scans ({_NEWEST}) WHERE borderline",
    f"CREATE INDEX scans_corrected ON scans ({_NEWEST}) WHERE correction IS NOT NULL",
    "CREATE INDEX scans_worst ON scans (tag, device, day, severity) WHERE verdict = 'diseased'",
    "CREATE INDEX scans_located ON scans (tag, device, verdict, day, uid, taken, latitude, "
    "longitude) WHERE latitude IS NOT NULL",
]

_KEY = "coalesce({0}.tag, ''), coalesce({0}.device, ''), {0}.day"
_ADD = f"""
INSERT INTO totals VALUES (
    {_KEY}, {{0}}.taken, {{0}}.taken,
    CASE {{0}}.verdict WHEN 'diseased' THEN coalesce({{0}}.severity, 0) ELSE 0 END,
    {", ".join(TOTALS.values())}
) ON CONFLICT (tag, device, day) DO UPDATE SET
    first = min(first, excluded.first), last = max(last, excluded.last),
    worst = max(worst, excluded.worst),
    {", ".join(f"{name} = {name} + excluded.{name}" for name in TOTALS)};
""".format("new")
_SUBTRACT = f"""
UPDATE totals SET {", ".join(f"{name} = {name} - ({own})" for name, own in TOTALS.items())}
    WHERE (tag, device, day) = ({_KEY});
DELETE FROM totals WHERE (tag, device, day) = ({_KEY}) AND {" + ".join(Verdict)} = 0;
""".format("old")
_TRIGGERS = [
    f"CREATE TRIGGER scan_added AFTER INSERT ON scans BEGIN {_ADD} END",
    f"CREATE TRIGGER scan_deleted AFTER DELETE ON scans BEGIN {_SUBTRACT} END",
    "CREATE TRIGGER scan_changed AFTER UPDATE OF tag, device, day, taken, verdict ON scans "
    f"BEGIN {_SUBTRACT} {_ADD} END",
]


def bring_up_to_date(database: sqlite3.Connection) -> None:
    """Create or upgrade the tables in one transaction, so that a kill leaves what was there."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version >= VERSION:  # another process was quicker
            return
        if version == 1:
            database.execute("PRAGMA legacy_alter_table = ON")  # references keep the name `scans`
            database.execute("ALTER TABLE scans RENAME TO version1")
        for statement in (*_TABLES, *_TRIGGERS):
            database.execute(statement)
        if version == 1:
            for row in database.execute("SELECT * FROM version1"):
                insert(database, _from_version_1(row).columns() | {"awaiting": row["awaiting"]})
            database.execute("DROP TABLE version1")
        for statement in _INDEXES:
            database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION}")
        database.execute(f"PRAGMA user_version = {VERSION}")


def _from_version_1(row: sqlite3.Row) -> Scan:
    """Its uid comes from its content, so that two copies of an old log still merge into one."""
    record = json.loads(row["record"])
    uid = hashlib.sha256(f"{row['id']} {row['time']} {row['record']}".encode()).hexdigest()[:32]
    taken = when_taken(record["captured"], row["time"])
    return Scan(uid, row["time"], *taken, row["tag"], None, record, id=row["id"])
