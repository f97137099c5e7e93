"""One entry as the log keeps it: what the model said, and what people corrected."""

import json
import sqlite3
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import cached_property
from typing import Any

import msgspec

from leafcheck.choices import Verdict
from leafcheck.records.log.corrections import Edits, Outcome, Record, leaves_of, worst
from leafcheck.records.log.counts import USUAL_FALSE_ALARMS, Evidence, leaf_weight
from leafcheck.records.names import uid_of
from leafcheck.records.times import timestamp
from leafcheck.result import Leaf, Result
from leafcheck.text import printable

JUDGED = (Verdict.HEALTHY, Verdict.DISEASED)
# Of two verdicts on one picture, the later of these tells more, or is the safer.
PRECEDENCE = (Verdict.ERROR, Verdict.NO_LEAF, Verdict.RETAKE, Verdict.HEALTHY, Verdict.DISEASED)
_FRAME_KEYS = Result("", Verdict.ERROR, "").to_dict().keys()
_LEAF_KEYS = Leaf(Verdict.RETAKE, (0, 0, 0, 0), 0).to_dict().keys()


@dataclass(frozen=True)
class Scan:
    uid: str  # of what was photographed; random for a live camera's frame
    time: float  # of the verdict, by the board's clock
    taken: float
    day: int  # the local date of `taken`, as an ordinal
    misdated: bool  # the camera gave a time that is not believable
    logged_tag: str | None
    device: str | None
    record: Record
    revision: int = 1  # rises when the model's verdict is replaced
    edits: Edits = field(default_factory=Edits)
    aliases: tuple[str, ...] = ()  # the uids of entries that turned out to be this one
    false_alarm_rate: float | None = None  # as its profile states it
    id: int | None = None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Scan":
        values = {name: row[name] for name in _FIELDS}
        values["misdated"] = bool(row["misdated"])
        values["record"] = json.loads(row["record"])
        values["edits"] = msgspec.json.decode(row["edits"] or "{}", type=Edits)
        values["aliases"] = tuple((row["aliases"] or "").split())
        return cls(**values)

    @cached_property
    def outcome(self) -> Outcome:
        return self.edits.outcome(self.record)

    @property
    def tag(self) -> str | None:
        return (self.logged_tag if self.outcome.tag is None else self.outcome.tag) or None

    @property
    def correction(self) -> dict[str, Any]:
        """Any of "verdict", "diseased_leaves", "leaves" and "tag"."""
        answers, opinions = self.outcome.answers, self.outcome.opinions
        said: dict[str, Any] = {"verdict": self._corrected["verdict"]} if answers else {}
        if "diseased" in answers.values() and any(own.diseased_leaves for own in opinions):
            said["diseased_leaves"] = list(answers.values()).count("diseased")
        if answers and any(own.leaves for own in opinions):
            said["leaves"] = {str(number): answer for number, answer in answers.items()}
        return said | ({} if self.tag == self.logged_tag else {"tag": self.tag or ""})

    def to_dict(self) -> Record:
        """The object that `watch --json` prints, with any correction applied."""
        return {
            "id": self.id,
            "time": timestamp(self.time),
            "tag": self.tag,
            **self._corrected,
            "taken": timestamp(self.taken),
            "day": date.fromordinal(self.day).isoformat(),
            "device": self.device,
            "model_verdict": self.record["verdict"],
            "logged_tag": self.logged_tag,
            "correction": self.correction or None,
            "disputed": self.outcome.disputed,
            "version": self.edits.version(self.record),
        }

    def shared(self) -> dict[str, Any]:
        """What is the same in every log that holds the entry, once they have caught up."""
        own = {name: getattr(self, name) for name in _FIELDS if name not in ("id", "device")}
        return own | {"edits": msgspec.to_builtins(self.edits, str_keys=True)}

    @cached_property
    def stamp(self) -> int:
        """Changes with anything that is shared."""
        return int(uid_of(json.dumps(self.shared(), sort_keys=True))[:12], 16)

    @property
    def standing(self) -> tuple[object, ...]:
        """Of two copies, the verdict of the higher one counts. Of equals, that is the first."""
        verdict = self.record["verdict"]
        return (
            verdict != Verdict.ERROR,
            len(self.record["bands"] or ()),
            self.revision,
            PRECEDENCE.index(verdict),
            -self.time,
            self.uid,
            (self.logged_tag or "", self.taken, json.dumps(self.record)),
        )

    def merged(self, other: "Scan") -> "Scan":
        """All that two copies know, in whichever order they meet."""
        judged = max(self, other, key=lambda scan: scan.standing)
        uids = {self.uid, other.uid, *self.aliases, *other.aliases}
        return replace(
            judged,
            id=self.id,
            device=self.device or other.device,
            edits=self.edits.merged(other.edits),
            aliases=tuple(sorted(uids - {judged.uid})),
        )

    def columns(self) -> dict[str, Any]:
        """The row in `scans`, with the figures that reports add up."""
        record, answers, correction = self._corrected, self.outcome.answers, self.correction
        leaves = leaves_of(record)  # a person may have seen a leaf that the model missed
        verdicts = [leaf["verdict"] for leaf in leaves]
        severities = [
            leaf["severity"]
            for leaf in leaves
            if leaf["verdict"] == Verdict.DISEASED and leaf["severity"] is not None
        ]
        judged = sum(verdict in JUDGED for verdict in verdicts)
        gps = record["gps"] or {}
        return {
            **{name: getattr(self, name) for name in _FIELDS},
            "record": json.dumps(self.record),
            "edits": None if self.edits == Edits() else msgspec.json.encode(self.edits).decode(),
            "aliases": " ".join(self.aliases) or None,
            "correction": json.dumps(correction) if correction else None,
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
            "disputed": self.outcome.disputed,
            "leaves": judged,
            "diseased_leaves": verdicts.count(Verdict.DISEASED),
            "skipped_leaves": record["skipped"] + (verdicts.count(Verdict.RETAKE) if judged else 0),
            "measured_leaves": len(severities),
            "checked_leaves": sum(answer in JUDGED for answer in answers.values()),
            "confirmed_leaves": list(answers.values()).count(Verdict.DISEASED),
            "effective_leaves": judged * leaf_weight(judged),
            "severity_sum": sum(severities),
            **self._evidence(leaf_weight(judged))._asdict(),
        }

    def _evidence(self, weight: float) -> Evidence:
        sums: dict[str, Any] = Counter(asked=len(asked := self.outcome.asked))
        for number, leaf in enumerate(leaves_of(self.record), 1):
            model, answer = leaf["verdict"], self.outcome.answers.get(number)
            flagged, found = model == Verdict.DISEASED, answer == Verdict.DISEASED
            if number in asked and model in JUDGED and not leaf.get("borderline"):
                kinds = ("false_alarms", "true_alarms") if flagged else ("true_clears", "misses")
                sums[kinds[found]] += 1
            elif (answer or model) not in JUDGED:
                continue
            elif answer:
                sums["true_alarms"] += found * (1 if number in asked else weight)
                sums["dismissed"] += (flagged and not found) * weight
                flagged = found
            elif flagged and leaf.get("borderline"):
                sums["doubtful"] += weight
            sums["sampled"] += weight
            sums["flagged"] += flagged * weight
        rate = self.false_alarm_rate or USUAL_FALSE_ALARMS
        return Evidence(**sums, expected_alarms=sums["sampled"] * rate)

    @cached_property
    def _corrected(self) -> Record:
        record, (answers, opinions, _, disputed) = _with_todays_keys(self.record), self.outcome
        if not answers:
            return record | {"borderline": True} if disputed else record
        leaves: list[Record] = [
            leaf | {"verdict": answers[number], "borderline": False} if number in answers else leaf
            for number, leaf in enumerate(leaves_of(record), 1)
        ]
        verdict = worst({leaf["verdict"] for leaf in leaves})
        if verdict == Verdict.HEALTHY and record["verdict"] == Verdict.RETAKE and record["skipped"]:
            verdict = verdict if any(own.verdict for own in opinions) else record["verdict"]
        doubt = "diseased" not in answers.values() and any(
            leaf.get("borderline") and leaf["verdict"] == verdict for leaf in leaves
        )
        return record | {
            "verdict": verdict,
            "borderline": disputed or doubt,
            "leaves": leaves if record["leaves"] and verdict != Verdict.NO_LEAF else [],
        }


_FIELDS = [own.name for own in fields(Scan)]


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
