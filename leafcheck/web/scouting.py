"""A scout's visit: where the bench stands, which leaves to check, and notes of treatments."""

from typing import Any

from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from leafcheck.display.report import sentences
from leafcheck.display.report.summary_json import standing_object
from leafcheck.records.log.notes import Note
from leafcheck.records.log.selection import Place
from leafcheck.records.names import checked_tag
from leafcheck.records.statistics.advice import advise, offers
from leafcheck.records.statistics.standings import Scouting, by_bench
from leafcheck.records.times import parse_note_time
from leafcheck.web import calls
from leafcheck.web.trends import action_level


class _Note(Struct, forbid_unknown_fields=True):
    text: str
    tag: str
    at: str | None = None


def bench(request: Request) -> Response:
    """Of exactly this tag. Without one, of this device's own leaves that have none."""
    service, tag = calls.service_of(request), checked_tag(calls.parameters(request).get("tag"))
    place = Place(tag or "", service.log.device or "").bench
    with calls.chosen_history(request) as history:
        scouting = Scouting(history, action_level(request))
        places = by_bench(history.all_places).get(place, ())
        standing = scouting.of(places) if places else None
        advice = advise(scouting, places, standing)
        checks = offers(scouting, places, standing) if standing else []
        shown: dict[str, Any] = {
            **standing_object(standing, advice),
            "tag": tag,
            "action": scouting.action,
            "figures": standing and sentences.figures(standing),
            "offers": [check.to_dict() | {"entry": check.scan.to_dict()} for check in checks],
        }
    return calls.answer(shown)


def notes(request: Request) -> Response:
    with calls.chosen_history(request) as history:
        return calls.answer([note.to_dict() for note in history.notes()])


async def add_note(request: Request) -> Response:
    service, sent = calls.service_of(request), calls.options(request, calls.Sent)
    asked = await calls.json_body(request, _Note)
    when = parse_note_time(asked.at) if asked.at else service.clocks.when(sent.clock, sent.taken)
    note = Note.of(asked.text, asked.tag, when, sent.taken)
    return calls.answer((await run_in_threadpool(service.log.note, note)).to_dict())


def remove_note(request: Request) -> Response:
    if not calls.service_of(request).log.remove_note(request.path_params["id"]):
        raise HTTPException(404, "there is no such note")
    return Response(status_code=204)
