"""The report, for the page and to download."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from leafcheck.display.report import page as report_page
from leafcheck.display.report import table as report_csv
from leafcheck.records.log.history import History
from leafcheck.records.statistics.summary import Summary, summarise
from leafcheck.web import calls


class _Level(Struct):
    action: Annotated[float, Meta(ge=0, le=100)] | None = None


def summary(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return calls.answer(_summary(request, history).to_dict())


def fragment(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return HTMLResponse(report_page.body(history, _summary(request, history)))


def report(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        page = report_page.page(history, _summary(request, history))
    return HTMLResponse(page, headers=_attachment("html"))


def table(request: Request) -> Response:
    chosen = calls.chosen_history(request)  # so that a bad choice is refused before any of it

    def chunks() -> Iterator[str]:
        with chosen as history:
            yield from report_csv.chunks(history.scans())

    return StreamingResponse(chunks(), media_type="text/csv", headers=_attachment("csv"))


def _summary(request: Request, history: History) -> Summary:
    action = calls.options(request, _Level).action
    return summarise(history, calls.service_of(request).action if action is None else action)


def _attachment(suffix: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="leafcheck-{date.today()}.{suffix}"'}
