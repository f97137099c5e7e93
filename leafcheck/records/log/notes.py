"""A treatment, or any other note on a bench or a house."""

import sqlite3
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from typing import Any

from leafcheck.errors import LeafcheckError
from leafcheck.records.names import checked_tag, is_within, uid_of
from leafcheck.records.times import timestamp
from leafcheck.text import printable

LONGEST_NOTE = 500  # characters


@dataclass(frozen=True)
class Note:
    uid: str
    time: float
    day: int  # the local date of `time`, as an ordinal
    tag: str
    text: str
    removed: bool = False  # it stays in the log, so that no other log brings it back
    device: str | None = None

    @classmethod
    def of(cls, text: str, tag: str | None, time: float, written: float | None = None) -> "Note":
        """The same words for the same place are one note, if `written` or else `time` is too."""
        text, tag = printable(" ".join(text.split())), (checked_tag(tag) or "").rstrip("/")
        if not tag:
            raise LeafcheckError("a note needs the tag of its bench or house")
        if not 0 < len(text) <= LONGEST_NOTE:
            raise LeafcheckError(f"a note says what was done, in 1 to {LONGEST_NOTE} characters")
        time = float(round(time))
        uid = uid_of(text, tag, written or time)
        return cls(uid, time, date.fromtimestamp(time).toordinal(), tag, text)

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Note":
        values = {own.name: row[own.name] for own in fields(cls)}
        values["removed"] = bool(row["removed"])
        return cls(**values)

    @property
    def stamp(self) -> int:
        return int(self.removed)

    def covers(self, tag: str) -> bool:
        return is_within(tag, self.tag)

    def shared(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "device"}

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.uid,
            "text": self.text,
            "tag": self.tag,
            "time": timestamp(self.time),
            "day": date.fromordinal(self.day).isoformat(),
            "device": self.device,
        }


def find_note(database: sqlite3.Connection, uid: str) -> Note | None:
    row = database.execute("SELECT * FROM notes WHERE uid = ?", [uid]).fetchone()
    return Note.from_row(row) if row else None


def absorb_note(database: sqlite3.Connection, note: Note) -> tuple[Note, bool]:
    """The note as it is now stored, and whether that changed. Every device is then owed it."""
    if known := find_note(database, note.uid):
        if known.removed or not note.removed:
            return known, False
        note = replace(known, removed=True)
    database.execute(
        "REPLACE INTO notes VALUES (:uid, :time, :day, :tag, :text, :removed, :device, 0)",
        asdict(note),
    )
    database.execute("REPLACE INTO copies SELECT ?, name, 0, 1 FROM devices", [note.uid])
    return note, True


def add_note(database: sqlite3.Connection, note: Note) -> Note:
    """One that was removed can be made again."""
    while (known := find_note(database, note.uid)) and known.removed:
        note = replace(note, uid=uid_of(note.uid))
    return absorb_note(database, note)[0]
