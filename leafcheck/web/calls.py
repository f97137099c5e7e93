"""Read a call's input within limits, and write its answer."""

import base64
import json
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl

import anyio
import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from leafcheck.records.log.history import History
from leafcheck.records.names import checked_tag
from leafcheck.records.times import parse_period
from leafcheck.text import printable
from leafcheck.web.service import Service

Shape = TypeVar("Shape")

_LARGEST_JSON = 16_000
_SILENCE_SECONDS = 60  # in the middle of a body
_Seconds = Annotated[float, Meta(ge=0, le=2**33)]


class Sent(msgspec.Struct):
    """By the sender's clock, in seconds since 1970."""

    clock: _Seconds | None = None  # now
    taken: _Seconds | None = None  # of a photo or a note that had to wait


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def answer(content: Any, status: int = 200) -> Response:
    """As ASCII, since a file's name need not be UTF-8."""
    return Response(json.dumps(content), status, media_type="application/json")


def data_url(jpeg: bytes | None) -> str | None:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" if jpeg else None


def parameters(request: Request) -> dict[str, str]:
    """Bytes that are not UTF-8 are kept, so that they can be refused rather than mangled."""
    query = request.scope["query_string"].decode(errors="surrogateescape")
    return dict(parse_qsl(query, keep_blank_values=True, errors="surrogateescape"))


def options(request: Request, shape: type[Shape]) -> Shape:
    given = {name: printable(value) for name, value in parameters(request).items() if value}
    return msgspec.convert({printable(name): given[name] for name in given}, shape, strict=False)


def chosen_history(request: Request) -> "closing[History]":
    """By `since`, `until`, `tag` and `device`. An empty tag or device chooses those with none."""
    given = parameters(request)
    tag, device = (
        None if name not in given else checked_tag(given[name]) or "" for name in ("tag", "device")
    )
    since, until = parse_period(given.get("since"), given.get("until"))
    return closing(History(service_of(request).log.path, since, tag, device, until))


async def json_body(request: Request, shape: type[Shape]) -> Shape:
    body = b"".join([chunk async for chunk in chunks(request, _LARGEST_JSON)])
    try:
        return msgspec.json.decode(body, type=shape)
    except (UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(400, "the body is not JSON in UTF-8") from error


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    too_large = HTTPException(413, f"it is over the limit of {limit / 1e6:g} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    stream, size = request.stream(), 0
    while True:
        try:
            with anyio.fail_after(_SILENCE_SECONDS):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise HTTPException(408, "the upload stalled; send it again") from None
        if chunk is None:
            return
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk
