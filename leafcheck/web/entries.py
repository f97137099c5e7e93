"""/api/scans: judge an upload, list the entries, and correct one."""

from datetime import date
from typing import Annotated
from urllib.parse import urlencode

import anyio
from msgspec import UNSET, Meta, Struct, UnsetType, structs
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from leafcheck.errors import FrameError
from leafcheck.frames.captures import Capture
from leafcheck.records.identity import capture_uid
from leafcheck.records.log.corrections import Answer
from leafcheck.records.log.history import TOP, VIEWS, Cursor, History
from leafcheck.records.log.scans import Scan
from leafcheck.records.log.writing import Entry, differs
from leafcheck.records.names import checked_tag
from leafcheck.text import count
from leafcheck.web import calls
from leafcheck.web.pictures import closeup
from leafcheck.web.service import Service
from leafcheck.web.uploads import frame_of, uploaded

_LARGEST_ID = 2**63 - 1
_Id = Annotated[int, Meta(ge=1, le=_LARGEST_ID)]


class _Listing(Struct):
    show: str = "all"
    day: date | None = None
    before: _Id | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class _Correction(Struct, forbid_unknown_fields=True):
    verdict: Answer | UnsetType | None = UNSET
    diseased_leaves: Annotated[int, Meta(ge=1)] | UnsetType = UNSET
    leaf: Annotated[int, Meta(ge=1)] | UnsetType = UNSET
    asked: bool | UnsetType = UNSET
    tag: str | UnsetType | None = UNSET
    version: Annotated[str, Meta(pattern=r"\A[0-9a-f]{12}(-[0-9a-f]{12})*\Z")] | None = None


class _Picture(Struct):
    leaf: Annotated[int, Meta(ge=1)] | None = None


async def upload(request: Request) -> Response:
    service, given = calls.service_of(request), calls.parameters(request)
    tag = checked_tag(given["tag"]) if "tag" in given else service.session.tag
    sent = calls.options(request, calls.Sent)
    async with uploaded(request) as capture:
        entry = await anyio.to_thread.run_sync(
            _judge, service, capture, tag, sent, limiter=request.app.state.decoding
        )
    response = calls.answer(entry.to_dict())
    if entry.known or entry.scan.revision > 1:
        response.headers["X-Leafcheck-Known"] = "yes"
    return response


def _judge(service: Service, capture: Capture, tag: str | None, sent: calls.Sent) -> Entry:
    scanner, frame = service.scanner, None
    try:
        frame = frame_of(capture, scanner.options)
        result = scanner.scan(frame)
    except FrameError as error:
        result = scanner.failure(capture.source, error)
    except Exception:  # the scanner meets the same fault, and makes it an `error`
        result = scanner.scan(capture)
    entry = service.log.add(
        result,
        tag,
        uid=capture_uid(capture),
        replaces=differs,
        frame=frame,
        taken=service.clocks.taken(result.captured, sent.clock, sent.taken),
    )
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


def single(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return calls.answer(_entry(history, request.path_params["id"]).to_dict())


def picture(request: Request) -> Response:
    """The photo under its heatmap while the log has it, and else the small picture."""
    number, leaf = request.path_params["id"], calls.options(request, _Picture).leaf
    with calls.chosen_history(request) as history:
        scan = _entry(history, number)
        large, clean = (None, None) if "small" in request.query_params else history.photos(number)
        if jpeg := (leaf and closeup(scan, clean, leaf)) or large or history.picture(scan):
            kept = {"Cache-Control": "private, max-age=3600"}  # `at` changes when the entry does
            headers = kept if "at" in request.query_params else None
            return Response(jpeg, headers=headers, media_type="image/jpeg")
    raise HTTPException(404, f"entry {number} has no picture")


async def correct(request: Request) -> Response:
    asked = structs.asdict(await calls.json_body(request, _Correction))
    version = asked.pop("version")
    changes = {name: value for name, value in asked.items() if value is not UNSET}
    if changes.get("tag") is not None:
        changes["tag"] = checked_tag(changes["tag"]) or ""
    if "diseased_leaves" in changes and changes.get("verdict") != "diseased":
        raise HTTPException(400, "diseased_leaves goes with the verdict diseased")

    if "leaf" in changes and ("diseased_leaves" in changes or not changes.get("verdict")):
        raise HTTPException(400, "leaf goes with a verdict, and without diseased_leaves")

    def apply() -> Scan:
        with calls.chosen_history(request) as history:
            scan = _entry(history, request.path_params["id"])
        leaves = max(len(scan.record["leaves"]), 1)
        if max(changes.get("diseased_leaves", 1), changes.get("leaf", 1)) > leaves:
            raise HTTPException(400, f"the entry has only {count(leaves, 'leaf', 'leaves')}")
        return calls.service_of(request).log.correct(scan.id or 0, changes, version) or scan

    return calls.answer((await run_in_threadpool(apply)).to_dict())


def _entry(history: History, number: int) -> Scan:
    if number <= _LARGEST_ID and (scan := history.scan(number)):
        return scan
    raise HTTPException(404, f"there is no entry {number}")
