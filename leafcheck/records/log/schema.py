"""The scan log's tables."""

from leafcheck.choices import Verdict
from leafcheck.records.log.counts import Counts, Evidence

APPLICATION = 0x4C454146  # "LEAF"
VERSION = 3
CORRECTED_TO_HEALTHY = "correction IS NOT NULL AND verdict = 'healthy' AND clean IS NOT NULL"

_DERIVED = {
    **{verdict.value: f"{{0}}.verdict = '{verdict.value}'" for verdict in Verdict},
    "corrected": "{0}.correction IS NOT NULL",
    "located_healthy": "{0}.latitude IS NOT NULL AND {0}.verdict = 'healthy'",
    "located_diseased": "{0}.latitude IS NOT NULL AND {0}.verdict = 'diseased'",
}
# Each column of `totals`, and what one row of `scans` adds to it.
TOTALS = {
    name: _DERIVED.get(name, f"{{0}}.{name}") for name in (*Counts._fields, *Evidence._fields)
}
_FIGURES = ", ".join(f"{name} NUMERIC NOT NULL" for name in TOTALS if name not in _DERIVED)

TABLES = [
    f"""CREATE TABLE scans (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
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
    device TEXT,
    logged_tag TEXT,
    correction TEXT,  -- what `edits` come to
    edits TEXT,
    aliases TEXT,
    false_alarm_rate REAL,
    {_FIGURES},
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
    """CREATE TABLE aliases (
    uid TEXT PRIMARY KEY,
    scan INTEGER NOT NULL REFERENCES scans
) WITHOUT ROWID""",
    """CREATE TABLE old_files (  -- those that an older version knew only by their bytes
    digest TEXT,
    scan INTEGER REFERENCES scans,
    PRIMARY KEY (digest, scan)
) WITHOUT ROWID""",
    """CREATE TABLE notes (
    uid TEXT PRIMARY KEY,
    time REAL NOT NULL,
    day INTEGER NOT NULL,
    tag TEXT NOT NULL,
    text TEXT NOT NULL,
    removed INTEGER NOT NULL,
    device TEXT,
    confirmed INTEGER NOT NULL
)""",
    """CREATE TABLE alarms (
    scan INTEGER PRIMARY KEY,
    entry TEXT  -- the line for --on-diseased, until its command has run
)""",
    """CREATE TABLE devices (  -- on a collector
    name TEXT PRIMARY KEY,
    outdated INTEGER NOT NULL  -- its leafcheck takes no corrections or notes
) WITHOUT ROWID""",
    """CREATE TABLE copies (  -- on a collector: which device holds which entry or note
    uid TEXT,
    device TEXT,
    serial INTEGER NOT NULL,  -- the device's, when it last sent this
    owed INTEGER NOT NULL,  -- the device's copy is behind
    PRIMARY KEY (uid, device)
) WITHOUT ROWID""",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID",
    """CREATE TABLE IF NOT EXISTS photos (
    written INTEGER PRIMARY KEY,  -- the bytes of all photos so far, this one's included
    scan INTEGER NOT NULL UNIQUE REFERENCES scans,
    annotated BLOB,
    clean BLOB
)""",
    """CREATE TABLE IF NOT EXISTS set_aside (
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
INDEXES = [
    "CREATE INDEX files_by_scan ON files (scan)",
    "CREATE INDEX copies_owed ON copies (device, uid) WHERE owed",
    "CREATE INDEX copies_by_serial ON copies (device, serial)",
    "CREATE INDEX alarms_waiting ON alarms (scan) WHERE entry IS NOT NULL",
    "CREATE INDEX totals_checked ON totals (day) WHERE asked",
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
TRIGGERS = [
    f"CREATE TRIGGER scan_added AFTER INSERT ON scans BEGIN {_ADD} END",
    f"CREATE TRIGGER scan_deleted AFTER DELETE ON scans BEGIN {_SUBTRACT} END",
    "CREATE TRIGGER scan_changed AFTER UPDATE OF tag, device, day, taken, verdict ON scans "
    f"BEGIN {_SUBTRACT} {_ADD} END",
]
