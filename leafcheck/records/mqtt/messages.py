"""An entry on its way to a collector, and the receipt that comes back."""

import base64
import json
from dataclasses import asdict
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from leafcheck.choices import Verdict
from leafcheck.records.log.scans import Scan
from leafcheck.text import printable

LARGEST = 1_000_000  # bytes; a sheet of 200 leaves takes a tenth of it
_FORMAT = 1

Receipt = tuple[str, int, int]  # an entry's uid, revision and corrected_at

_Seconds = Annotated[float, Meta(ge=0, le=2**35)]  # to the year 3058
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
    verdict: Literal["healthy", "diseased", "no_leaf"] | UnsetType = UNSET
    diseased_leaves: Annotated[int, Meta(ge=1, le=10_000)] | UnsetType = UNSET
    tag: str | UnsetType = UNSET


class _Logged(Struct):
    format: Literal[1]
    uid: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    time: _Seconds
    taken: _Seconds
    day: Annotated[int, Meta(ge=719_162, le=1_116_847)]  # the days of `_Seconds`
    misdated: bool
    logged_tag: str | None
    record: _Record
    revision: _Count
    correction: _Correction
    corrected_at: Annotated[int, Meta(ge=0, le=2**53)]


class _Message(Struct):
    logged: _Logged
    picture: bytes | None


class MalformedError(ValueError):
    pass


def encode(scan: Scan, picture: bytes | None) -> str:
    """The entry as `watch --json` prints it, for any subscriber, and as the log keeps it."""
    logged = {name: value for name, value in asdict(scan).items() if name not in ("id", "device")}
    jpeg = base64.b64encode(picture).decode() if picture else None
    return json.dumps({**scan.to_dict(), "picture": jpeg, "logged": {"format": _FORMAT, **logged}})


def decode(payload: bytes, device: str) -> tuple[Scan, bytes | None]:
    if len(payload) > LARGEST:
        raise MalformedError(f"it is over the limit of {LARGEST:,} bytes")
    try:
        # Python's parser, since a file name that is not UTF-8 arrives with lone surrogates.
        raw: Any = json.loads(payload)
        message = msgspec.convert(raw, _Message)
        json.dumps(raw["logged"], allow_nan=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise MalformedError(printable(error)[:200]) from error
    if message.picture and not message.picture.startswith(b"\xff\xd8\xff"):
        raise MalformedError("its picture is not a JPEG")
    logged = message.logged
    correction = raw["logged"]["correction"]
    if "tag" in correction:
        correction["tag"] = printable(correction["tag"])
    scan = Scan(
        logged.uid,
        logged.time,
        logged.taken,
        logged.day,
        logged.misdated,
        printable(logged.logged_tag) if logged.logged_tag else None,
        device,
        raw["logged"]["record"],
        logged.revision,
        correction,
        logged.corrected_at,
    )
    return scan, message.picture


def receipt(scan: Scan) -> Receipt:
    return scan.uid, scan.revision, scan.corrected_at


def decode_receipts(payload: bytes) -> list[Receipt]:
    """None from a malformed message: what it should have confirmed is sent again."""
    whole = Annotated[int, Meta(ge=0, le=2**53)]
    try:
        return msgspec.json.decode(payload, type=list[tuple[str, whole, whole]])
    except (ValueError, RecursionError, msgspec.DecodeError):
        return []
