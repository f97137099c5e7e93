"""Every address that the server answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from leafcheck.display.report.page import STYLE
from leafcheck.errors import LeafcheckError, LogError
from leafcheck.text import printable
from leafcheck.web import calibration, calls, entries, live, scouting, trends, uploads
from leafcheck.web.access import Gate
from leafcheck.web.service import Service

_STATIC = Path(__file__).with_name("static")
_DECODING_AT_ONCE = 2  # photos; more could exhaust a small board's memory
_STATUS = {
    LogError: 507,
    OSError: 507,
    LeafcheckError: 400,
    msgspec.DecodeError: 400,
    ClientDisconnect: 400,
}


def make_app(service: Service, key: str) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        app.state.service, app.state.decoding = service, anyio.CapacityLimiter(_DECODING_AT_ONCE)
        uploads.clear_leftovers()
        yield

    routes = [
        Route("/", lambda _: FileResponse(_STATIC / "index.html")),
        Route("/static/report.css", lambda _: FileResponse(STYLE)),
        Mount("/static", StaticFiles(directory=_STATIC)),
        Route("/api/device", live.describe),
        Route("/api/live", live.LiveView().look),
        Route("/api/tag", live.set_tag, methods=["PUT"]),
        Route("/api/scans", entries.listing),
        Route("/api/scans", entries.upload, methods=["POST"]),
        Route("/api/scans/{id:int}", entries.single),
        Route("/api/scans/{id:int}", entries.correct, methods=["PATCH"]),
        Route("/api/scans/{id:int}/picture", entries.picture),
        Route("/api/bench", scouting.bench),
        Route("/api/notes", scouting.notes),
        Route("/api/notes", scouting.add_note, methods=["POST"]),
        Route("/api/notes/{id}", scouting.remove_note, methods=["DELETE"]),
        Route("/api/summary", trends.summary),
        Route("/api/trends", trends.fragment),
        Route("/api/report.html", trends.report),
        Route("/api/scans.csv", trends.csv),
        Route("/api/profile", calibration.choose_profile, methods=["PUT"]),
        Route("/api/calibration", calibration.waiting),
        Route("/api/calibration", calibration.run, methods=["POST"]),
        Route("/api/calibration/frames", calibration.add_frame, methods=["POST"]),
        Route("/api/calibration/photos", calibration.add_photo, methods=["POST"]),
        Route("/api/calibration/photos", calibration.remove_photo, methods=["DELETE"]),
        Route("/api/calibration/photos/{id}", calibration.remove_photo, methods=["DELETE"]),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Gate, key)],
        exception_handlers=dict.fromkeys([*_STATUS, HTTPException, Exception], _explain),
        lifespan=lifespan,
    )


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return calls.answer({"error": error.detail}, error.status_code)
    status = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)
    message = printable(f"unexpected {type(error).__name__}: {error}" if status == 500 else error)
    if status >= 500:
        calls.service_of(request).session.notify(message)
    return calls.answer({"error": message}, status)
