"""/api/scans: judge an upload, list the entries, and correct one."""

import hashlib
from contextlib import suppress
from datetime import date
from typing import Annotated, Literal
from urllib.parse import urlencode

import anyio
from msgspec import UNSET, Meta, Struct, UnsetType, structs
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from leafcheck.frames.captures import Capture
from leafcheck.frames.reading import read_frame
from leafcheck.records.log.history import TOP, VIEWS, Cursor, History
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import Entry
from leafcheck.records.names import checked_tag
from leafcheck.text import count
from leafcheck.web import calls
from leafcheck.web.service import Service

_LARGEST_ID = 2**63 - 1
_Id = Annotated[int, Meta(ge=1, le=_LARGEST_ID)]


class _Upload(Struct):
    clock: Annotated[float, Meta(ge=1e9, le=2**33)] | None = None  # the sender's, in seconds


class _Listing(Struct):
    show: str = "all"
    day: date | None = None
    before: _Id | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class _Correction(Struct, forbid_unknown_fields=True):
    verdict: Literal["healthy", "diseased", "no_leaf"] | UnsetType | None = UNSET
    diseased_leaves: Annotated[int, Meta(ge=1)] | UnsetType = UNSET
    tag: str | UnsetType | None = UNSET


async def upload(request: Request) -> Response:
    service, given = calls.service_of(request), calls.parameters(request)
    tag = checked_tag(given["tag"]) if "tag" in given else service.session.tag
    clock, repeat = calls.options(request, _Upload).clock, request.headers.get("idempotency-key")
    async with calls.uploaded(request) as capture:
        entry = await anyio.to_thread.run_sync(
            _judge, service, capture, tag, clock, repeat, limiter=request.app.state.decoding
        )
    return calls.answer(entry.to_dict())


def _judge(
    service: Service, capture: Capture, tag: str | None, clock: float | None, repeat: str | None
) -> Entry:
    scanner, frame, uid = service.scanner, None, None
    with suppress(Exception):  # the scanner then meets the same fault, and makes it an `error`
        frame = read_frame(capture, scanner.options)
    if repeat is not None:
        digest = hashlib.sha256(f"{repeat}\0{tag}\0".encode())
        digest.update(capture.files[0].read_bytes())
        uid = digest.hexdigest()[:32]
    entry = service.log.add(scanner.scan(frame or capture), tag, frame=frame, uid=uid, clock=clock)
    assert entry  # only files can be in the log already
    service.session.count_upload(entry)
    return entry


def listing(request: Request) -> Response:
    asked = calls.options(request, _Listing)
    if asked.show not in VIEWS:
        raise HTTPException(400, f"show is one of {', '.join(VIEWS)}")
    with calls.chosen_history(request) as history:
        last = _entry(history, asked.before) if asked.before else None
        before = Cursor(last.day, last.taken, last.id or 0) if last else TOP
        found = history.newest(
            asked.limit + 1, asked.show, asked.day.toordinal() if asked.day else None, before
        )
    page = found[: asked.limit]
    response = calls.answer([scan.to_dict() for scan in page])
    if len(found) > len(page):
        query = {**request.query_params, "before": page[-1].id}
        query.pop("key", None)
        response.headers["Link"] = f'</api/scans?{urlencode(query)}>; rel="next"'
    return response


def one(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return calls.answer(_entry(history, request.path_params["id"]).to_dict())


def picture(request: Request) -> Response:
    """The photo under its heatmap while the log has it, and else the small picture."""
    number = request.path_params["id"]
    with calls.chosen_history(request) as history:
        scan = _entry(history, number)
        large = None if "small" in request.query_params else history.annotated(number)
        if jpeg := large or history.picture(scan):
            kept = {"Cache-Control": "private, max-age=3600"}  # `at` changes when the entry does
            headers = kept if "at" in request.query_params else None
            return Response(jpeg, headers=headers, media_type="image/jpeg")
    raise HTTPException(404, f"entry {number} has no picture")


async def correct(request: Request) -> Response:
    asked = structs.asdict(await calls.json_body(request, _Correction))
    changes = {name: value for name, value in asked.items() if value is not UNSET}
    if changes.get("tag") is not None:
        changes["tag"] = checked_tag(changes["tag"]) or ""
    if "diseased_leaves" in changes and changes.get("verdict") != "diseased":
        raise HTTPException(400, "diseased_leaves goes with the verdict diseased")

    def apply() -> Scan:
        with calls.chosen_history(request) as history:
            scan = _entry(history, request.path_params["id"])
        leaves = max(len(scan.record["leaves"]), 1)
        if changes.get("diseased_leaves", 1) > leaves:
            raise HTTPException(400, f"the entry has only {count(leaves, 'leaf', 'leaves')}")
        return calls.service_of(request).log.correct(scan.id or 0, changes) or scan

    return calls.answer((await run_in_threadpool(apply)).to_dict())


def _entry(history: History, number: int) -> Scan:
    if number <= _LARGEST_ID and (scan := history.scan(number)):
        return scan
    raise HTTPException(404, f"there is no entry {number}")
