"""One entry as the log keeps it: what the model said, and what a person corrected."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any

from leafcheck.choices import Verdict
from leafcheck.records.times import timestamp
from leafcheck.result import Leaf, Result
from leafcheck.text import printable

Record = dict[str, Any]  # what `scan --json` prints

JUDGED = (Verdict.HEALTHY, Verdict.DISEASED)
_FRAME_KEYS = Result("", Verdict.ERROR, "").to_dict().keys()
_LEAF_KEYS = Leaf(Verdict.RETAKE, (0, 0, 0, 0), 0).to_dict().keys()


@dataclass(frozen=True)
class Scan:
    uid: str  # the same in every log that holds the entry
    time: float  # of the verdict, by the board's clock
    taken: float
    day: int  # the local date of `taken`, as an ordinal
    misdated: bool  # the camera gave a time that is not believable
    logged_tag: str | None
    device: str | None
    record: Record
    revision: int = 1  # rises when the model's verdict is replaced
    # Any of "verdict", "diseased_leaves" and "tag".
    correction: Mapping[str, Any] = field(default_factory=dict)
    corrected_at: int = 0  # milliseconds; rises with each correction, and with each undoing
    id: int | None = None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Scan":
        values = {name: row[name] for name in _FIELDS}
        values["misdated"] = bool(row["misdated"])
        values["record"] = json.loads(row["record"])
        values["correction"] = json.loads(row["correction"] or "{}")
        return cls(**values)

    @property
    def tag(self) -> str | None:
        tag: str | None = self.correction.get("tag", self.logged_tag)
        return tag or None

    def to_dict(self) -> Record:
        """The object that `watch --json` prints, with any correction applied."""
        return {
            "id": self.id,
            "time": timestamp(self.time),
            "tag": self.tag,
            **self._corrected(),
            "taken": timestamp(self.taken),
            "day": date.fromordinal(self.day).isoformat(),
            "device": self.device,
            "model_verdict": self.record["verdict"],
            "logged_tag": self.logged_tag,
            "correction": dict(self.correction) or None,
        }

    def columns(self) -> dict[str, Any]:
        """The row in `scans`, with the figures that reports add up."""
        record = self._corrected()
        leaves = record["leaves"]
        if not leaves and record["verdict"] in JUDGED:  # a person saw a leaf that the model missed
            leaves = [{"verdict": record["verdict"], "severity": None}]
        diseased = [leaf["severity"] for leaf in leaves if leaf["verdict"] == Verdict.DISEASED]
        severities = [severity for severity in diseased if severity is not None]
        judged = sum(leaf["verdict"] in JUDGED for leaf in leaves)
        gps = record["gps"] or {}
        return {
            **{name: getattr(self, name) for name in _FIELDS},
            "record": json.dumps(self.record),
            "correction": json.dumps(self.correction) if self.correction else None,
            "source": printable(record["source"]),
            "tag": self.tag,
            "verdict": record["verdict"],
            "score": record["score"],
            "severity": record["severity"],
            "latitude": gps.get("latitude"),
            "longitude": gps.get("longitude"),
            "model": printable(record["model"]),
            "profile": record["profile"] and printable(record["profile"]),
            "borderline": record["borderline"],
            "leaves": judged,
            "diseased_leaves": len(diseased),
            "skipped_leaves": record["skipped"] + (len(leaves) - judged if judged else 0),
            "measured_leaves": len(severities),
            "severity_sum": sum(severities),
        }

    def merged(self, other: "Scan") -> "Scan":
        """With the later verdict and the later correction of two copies, in whichever order."""
        judged = max(self, other, key=lambda scan: scan.revision)
        corrected = max(self, other, key=lambda scan: scan.corrected_at)
        return replace(
            judged,
            id=self.id,
            device=self.device or other.device,
            correction=corrected.correction,
            corrected_at=corrected.corrected_at,
        )

    def _corrected(self) -> Record:
        """A person's count of diseased leaves goes to those with the highest scores."""
        record = _with_todays_keys(self.record)
        verdict = self.correction.get("verdict")
        if verdict is None:
            return record
        leaves = record["leaves"] if verdict in JUDGED else []
        ranked = sorted(range(len(leaves)), key=lambda at: -(leaves[at]["score"] or 0))
        wanted = self.correction.get("diseased_leaves", 1) if verdict == Verdict.DISEASED else 0
        leaves = [
            leaf
            | {"verdict": "diseased" if at in ranked[:wanted] else "healthy", "borderline": False}
            for at, leaf in enumerate(leaves)
        ]
        return record | {"verdict": verdict, "borderline": False, "leaves": leaves}


_FIELDS = [one.name for one in fields(Scan)]


def _with_todays_keys(record: Record) -> Record:
    """Keys that the record's version of leafcheck lacked get the values they would have today."""
    if record.keys() >= _FRAME_KEYS and all(leaf.keys() >= _LEAF_KEYS for leaf in record["leaves"]):
        return record
    leaves = tuple(
        Leaf(Verdict(leaf["verdict"]), leaf["box"], leaf["area"], score=leaf["score"])
        for leaf in record["leaves"]
    )
    blank = Result("", Verdict(record["verdict"]), "", leaves=leaves).to_dict()
    filled = [new | old for new, old in zip(blank["leaves"], record["leaves"], strict=True)]
    return blank | record | {"leaves": filled}


def find(database: sqlite3.Connection, column: str, value: object) -> Scan | None:
    row = database.execute(f"SELECT * FROM scans WHERE {column} = ?", [value]).fetchone()
    return Scan.from_row(row) if row else None


def store(database: sqlite3.Connection, scan: Scan, **more: object) -> Scan:
    """Write a new row, or over the one with this id. `more` are further columns."""
    row = scan.columns() | more
    if scan.id is None:
        return replace(scan, id=insert(database, row))
    changes = ", ".join(f"{name} = :{name}" for name in row if name != "id")
    database.execute(f"UPDATE scans SET {changes} WHERE id = :id", row)
    return scan


def insert(database: sqlite3.Connection, row: Mapping[str, Any]) -> int | None:
    """The new row's id, or None where its uid is there already."""
    done = database.execute(
        f"INSERT INTO scans ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) "
        "ON CONFLICT (uid) DO NOTHING",
        list(row.values()),
    )
    return done.lastrowid if done.rowcount else None
