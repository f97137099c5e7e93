"""What the device is and what it sees now."""

import threading
import time
import uuid
from typing import Any

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from leafcheck.records.names import checked_tag
from leafcheck.result import Result
from leafcheck.web import calls
from leafcheck.web.pictures import annotated_jpeg
from leafcheck.web.uploads import LARGEST_UPLOAD
from leafcheck_calibration import store


class _Tag(Struct, forbid_unknown_fields=True):
    tag: str | None


class LiveView:
    """A frame is drawn only if a page asks for it, and once however many do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._result: Result | None = None
        self._drawn: dict[str, Any] = {"frame": None}

    def look(self, request: Request) -> Response:
        """`seen` names the frame that the page has already."""
        session = calls.service_of(request).session
        with self._lock:
            if (result := session.showing) and result is not self._result:
                self._result = result
                self._drawn = {
                    "frame": uuid.uuid4().hex,
                    "result": result.to_dict(),
                    "picture": calls.data_url(annotated_jpeg(result)),
                }
            drawn = self._drawn
        if request.query_params.get("seen") == drawn["frame"]:
            drawn = {"frame": drawn["frame"]}
        recent = {entry.id: entry.time for entry in tuple(session.recent)}
        return calls.answer(
            {
                **drawn,
                "tag": session.tag,
                "trouble": session.trouble,
                "recent": list(recent.items()),
            }
        )


def describe(request: Request) -> Response:
    service = calls.service_of(request)
    service.clocks.hear(calls.options(request, calls.Sent).clock)
    with calls.chosen_history(request) as history:
        places = history.places
    return calls.answer(
        {
            "source": service.session.source or None,
            "camera": service.camera is not None,
            "tag": service.session.tag,
            "tags": sorted({place.tag for place in places}),
            "devices": sorted({place.device for place in places}),
            "profile": service.scanner.profile and service.scanner.profile.name,
            "profiles": store.names(),
            "action": service.action,
            "largest_upload": LARGEST_UPLOAD,
            "clock": time.time(),
            "clock_is_right": service.clocks.board_is_right,
        }
    )


async def set_tag(request: Request) -> Response:
    """For what the source sees from now on."""
    tag = checked_tag((await calls.json_body(request, _Tag)).tag)
    await run_in_threadpool(calls.service_of(request).move_source, tag)
    return calls.answer({"tag": tag})
