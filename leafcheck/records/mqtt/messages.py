"""What devices and a collector send each other: entries, notes, receipts and greetings."""

import base64
import json
import math
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from leafcheck.choices import Verdict
from leafcheck.errors import LeafcheckError
from leafcheck.records.log.corrections import Answer, Edits, LeafNumber, Whole
from leafcheck.records.log.notes import Note
from leafcheck.records.log.scans import Scan
from leafcheck.text import printable

LARGEST = 1_000_000  # bytes; a sheet of 200 leaves takes a tenth of it
FORMAT = 2  # a collector still takes 1, from devices whose log is of version 2
_LARGEST_LATEST = 16_000  # bytes; Home Assistant stores attributes up to 16,384
_BRIEF_LEAF = ("verdict", "score", "borderline", "box", "severity")

Receipt = tuple[str, int, int]  # a uid, its revision, and the stamp of all the rest

_Uid = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
_Seconds = Annotated[float, Meta(ge=0, le=2**35)]  # to the year 3058
_Day = Annotated[int, Meta(ge=719_162, le=1_116_847)]  # the days of `_Seconds`
_Count = Annotated[int, Meta(ge=0, le=2**31)]
_Percent = Annotated[float, Meta(ge=0, le=101)]  # a sum of rounded shares can pass 100
_Score = Annotated[float, Meta(ge=0, le=2**53)]


class _Gps(Struct):
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]
    altitude: float | None


class _Leaf(Struct):
    verdict: Verdict
    score: _Score | None
    severity: _Percent | None
    box: tuple[int, int, int, int]
    area: Annotated[int, Meta(ge=0, le=2**53)]
    borderline: bool = False
    reason: str | None = None
    # These go into a spreadsheet as they are, so they must not be text.
    lesions: int | None = None
    s_x: float | None = None
    s_z: float | None = None
    ndvi: float | None = None
    ndre: float | None = None
    area_cm2: float | None = None
    lesion_area_cm2: float | None = None
    hole_area: float | None = None
    hole_area_cm2: float | None = None
    lesion_area: float | None = None
    length: float | None = None
    width: float | None = None
    perimeter: float | None = None
    length_cm: float | None = None
    width_cm: float | None = None
    perimeter_cm: float | None = None


class _Record(Struct):
    """What reports rely on. Further keys, as of a newer leafcheck, are kept unread."""

    source: str
    verdict: Verdict
    score: _Score | None
    severity: _Percent | None
    reason: str | None
    bands: list[str] | None
    leaves: Annotated[list[_Leaf], Meta(max_length=10_000)]
    model: str
    profile: str | None
    captured: str | None
    gps: _Gps | None
    note: str | None = None
    skipped: _Count = 0
    pixels_per_cm: float | None = None
    borderline: bool = False


class _Correction(Struct, forbid_unknown_fields=True):
    verdict: Answer | UnsetType = UNSET
    diseased_leaves: LeafNumber | UnsetType = UNSET
    tag: str | UnsetType = UNSET


class _Logged(Struct, tag_field="format"):
    uid: _Uid
    time: _Seconds
    taken: _Seconds
    day: _Day
    misdated: bool
    logged_tag: str | None
    record: _Record
    revision: _Count


class _Format1(_Logged, tag=1):
    correction: _Correction
    corrected_at: Whole


class _Format2(_Logged, tag=2):
    edits: Edits
    aliases: Annotated[tuple[_Uid, ...], Meta(max_length=1000)]
    false_alarm_rate: Annotated[float, Meta(gt=0, le=1)] | None


class _Note(Struct):
    format: Literal[2]
    uid: _Uid
    time: _Seconds
    day: _Day
    tag: str
    text: str
    removed: bool


class _Message(Struct):
    logged: _Format1 | _Format2 | None = None
    picture: bytes | None = None
    note: Any = None  # an entry has a `note` of its own, which is text
    serial: Whole = 0


class Hello(Struct):
    """A device's greeting. `serial` counts its answers from the collector, so a log that was
    restored from a backup has a lower one than the collector last saw.
    """

    format: int
    serial: Whole
    has_more: bool  # entries or notes follow


class Delivery(NamedTuple):
    item: Scan | Note
    picture: bytes | None
    receipt: Receipt
    serial: int  # the device's, when it sent this
    outdated: bool = False  # in format 1


class MalformedError(ValueError):
    pass


def encode(item: Scan | Note, picture: bytes | None = None, serial: int = 0) -> str:
    """An entry as `watch --json` prints it, for any subscriber, and as the log keeps it."""
    shared = {"format": FORMAT, **item.shared()}
    if isinstance(item, Note):
        return json.dumps({"note": shared, "serial": serial})
    jpeg = base64.b64encode(picture).decode() if picture else None
    return json.dumps({**item.to_dict(), "picture": jpeg, "logged": shared, "serial": serial})


def packed(message: str) -> bytes:
    """For a broker that takes no message of its size."""
    return zlib.compress(message.encode(), 9)


def latest(scan: Scan, largest: float = math.inf) -> str:
    """The entry, with less about each leaf where it has very many."""
    entry = scan.to_dict()
    brief = [{key: leaf[key] for key in _BRIEF_LEAF} for leaf in entry["leaves"]]
    verdicts = [{"verdict": leaf["verdict"]} for leaf in brief]
    texts = [json.dumps(entry | {"leaves": own}) for own in (entry["leaves"], brief, verdicts)]
    return next((text for text in texts if len(text) <= min(largest, _LARGEST_LATEST)), texts[-1])


def decode(payload: bytes, device: str | None) -> Delivery:
    try:
        if payload.startswith(b"x"):  # zlib's first byte, with which no JSON begins
            payload = zlib.decompressobj().decompress(payload, LARGEST + 1)
        if len(payload) > LARGEST:
            raise ValueError(f"it is over the limit of {LARGEST:,} bytes")
        # Python's parser, since a file name that is not UTF-8 arrives with lone surrogates.
        raw: Any = json.loads(payload)
        message = msgspec.convert(raw, _Message, str_keys=True)
        if message.logged is None:
            note = _note(msgspec.convert(message.note, _Note), device)
            return Delivery(note, None, receipt(note), message.serial)
        json.dumps(raw["logged"], allow_nan=False)
        if message.picture and not message.picture.startswith(b"\xff\xd8\xff"):
            raise ValueError("its picture is not a JPEG")
        scan = _scan(message.logged, raw["logged"], device)
    except (ValueError, RecursionError, msgspec.MsgspecError, zlib.error, LeafcheckError) as error:
        newer = "it is from a newer leafcheck, or damaged: " if ".format`" in str(error) else ""
        raise MalformedError(newer + printable(error)[:200]) from error
    if isinstance(message.logged, _Format1):
        old = (scan.uid, scan.revision, message.logged.corrected_at)
        return Delivery(scan, message.picture, old, -1, outdated=True)
    return Delivery(scan, message.picture, receipt(scan), message.serial)


def _scan(logged: _Format1 | _Format2, raw: Mapping[str, Any], device: str | None) -> Scan:
    more: dict[str, Any]
    if isinstance(logged, _Format1):
        said = {
            name: printable(value) if name == "tag" else value
            for name, value in raw["correction"].items()
        }
        more = {"edits": Edits.from_version_2(logged.uid, raw["record"], said, logged.corrected_at)}
    elif any(edit.tag != printable(edit.tag) for edit in logged.edits.standing if edit.tag):
        raise ValueError("it moves the entry to a tag that is not printable")
    else:
        more = {
            "edits": logged.edits.merged(Edits()),
            "aliases": tuple(sorted({*logged.aliases} - {logged.uid})),
            "false_alarm_rate": logged.false_alarm_rate,
        }
    tag = printable(logged.logged_tag) if logged.logged_tag else None
    when = (logged.time, logged.taken, logged.day, logged.misdated)
    return Scan(logged.uid, *when, tag, device, raw["record"], logged.revision, **more)


def _note(sent: _Note, device: str | None) -> Note:
    checked = Note.of(sent.text, sent.tag, sent.time)
    return Note(sent.uid, sent.time, sent.day, checked.tag, checked.text, sent.removed, device)


def receipt(item: Scan | Note) -> Receipt:
    return item.uid, item.revision if isinstance(item, Scan) else 0, item.stamp


def decode_receipts(payload: bytes) -> list[Receipt]:
    """None from a malformed message: what it should have confirmed is sent again."""
    try:
        return msgspec.json.decode(payload, type=list[tuple[str, Whole, Whole]])
    except (ValueError, RecursionError, msgspec.DecodeError):
        return []


def decode_hello(payload: bytes) -> Hello:
    try:
        return msgspec.json.decode(payload, type=Hello)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise MalformedError(printable(error)[:200]) from error
