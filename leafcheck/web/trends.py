"""The report, for the page and to download."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from leafcheck.display.report import page, table, words
from leafcheck.display.report.summary_json import summary_object
from leafcheck.records.log.history import History
from leafcheck.records.statistics.summary import summarise
from leafcheck.web import calls

_LONGEST_STEM = 200  # bytes; a file name has at most 255


class _Level(Struct):
    action: Annotated[float, Meta(ge=0, le=100)] | None = None


def action_level(request: Request) -> float:
    action = calls.options(request, _Level).action
    return calls.service_of(request).action if action is None else action


def summary(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return calls.answer(summary_object(summarise(history, action_level(request))))


def fragment(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return HTMLResponse(page.body(summarise(history, action_level(request))))


def report(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        text = page.page(summarise(history, action_level(request)))
        return HTMLResponse(text, headers=_attachment(history, "html"))


def csv(request: Request) -> Response:
    with calls.chosen_history(request) as history:  # a bad choice is refused before any of it
        headers = _attachment(history, "csv")

    def chunks() -> Iterator[bytes]:
        with calls.chosen_history(request) as history:
            yield from table.chunks(history)

    return StreamingResponse(chunks(), media_type="text/csv", headers=headers)


def _attachment(history: History, suffix: str) -> dict[str, str]:
    """Named for its filter, as in leafcheck-2027-06-30-house2-since-2027-06-01.csv."""
    parts = words.filters(history, dated=str)
    stem = re.sub(r"\W+", "-", "-".join(["leafcheck", str(date.today()), *parts])).strip("-")
    name = f"{stem.encode()[:_LONGEST_STEM].decode(errors='ignore')}.{suffix}"
    plain = name.encode("ascii", "replace").decode().replace("?", "_")
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"
    return {"Content-Disposition": disposition}
