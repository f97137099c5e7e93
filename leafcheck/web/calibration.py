"""/api/calibration: make or extend a profile from photos, or from corrected entries."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import anyio
from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from leafcheck import api
from leafcheck.display.pictures import encode
from leafcheck.errors import DoubtfulLeavesError
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.frame import Frame
from leafcheck.records.log import photos
from leafcheck.records.log.history import History
from leafcheck.web import calibration_photos, calls
from leafcheck.web.service import Service
from leafcheck.web.uploads import frame_of, uploaded
from leafcheck_calibration import store

_FROM_CAMERA = "camera frame"


class _Order(Struct, forbid_unknown_fields=True):
    name: str = store.DEFAULT  # of a new profile
    add: bool = False  # to the profile in use
    corrected: bool = False  # add the entries corrected to healthy, and not the waiting photos
    all_healthy: bool = False


class _Choice(Struct, forbid_unknown_fields=True):
    name: str


def waiting(request: Request) -> Response:
    corrected = _corrected(calls.service_of(request))
    return calls.answer({"photos": calibration_photos.cards(), "corrected": corrected})


async def add_photo(request: Request) -> Response:
    options = calls.service_of(request).scanner.options
    async with uploaded(request) as capture:
        await anyio.to_thread.run_sync(
            lambda: calibration_photos.add(
                capture.source, capture.files[0].read_bytes(), frame_of(capture, options)
            ),
            limiter=request.app.state.decoding,
        )
    return Response(status_code=204)


def add_frame(request: Request) -> Response:
    service = calls.service_of(request)
    if service.frame is None or service.session.trouble:
        raise HTTPException(409, "the device's camera gives no frames")
    name = f"{_FROM_CAMERA} {len(calibration_photos.cards()) + 1}"
    calibration_photos.add(name, encode(service.frame.pixels, ".png"), service.frame)
    return Response(status_code=204)


def remove_photo(request: Request) -> Response:
    with _alone(calls.service_of(request)):
        calibration_photos.remove(request.path_params.get("id"))
    return Response(status_code=204)


async def run(request: Request) -> Response:
    order = await calls.json_body(request, _Order)
    try:
        return calls.answer(await run_in_threadpool(_run, calls.service_of(request), order))
    except DoubtfulLeavesError as error:
        return calls.answer({"error": str(error), "set_aside": _shown(error.set_aside)}, 422)


async def choose_profile(request: Request) -> Response:
    """One of the stored ones, which `scan` and `watch` then use too."""
    name, service = (await calls.json_body(request, _Choice)).name, calls.service_of(request)

    def switch() -> None:
        with _alone(service):
            _use(service, store.path_of(name))
            store.make_current(name)

    await run_in_threadpool(switch)
    return Response(status_code=204)


def _run(service: Service, order: _Order) -> dict[str, Any]:
    with _alone(service):
        if order.corrected:
            numbers = _corrected(service)
            if service.scanner.profile and not numbers:
                raise HTTPException(409, "no leaf that was corrected to healthy is waiting")
            outcome = _calibrate(service, _clean_photos(service, numbers), order)
            refused = {one["name"].partition(" (")[0] for one in outcome["set_aside"]}
            for number in numbers:
                # One that was set aside waits, in case the user vouches for it.
                if order.all_healthy or f"entry {number}" not in refused:
                    service.log.execute("UPDATE photos SET clean = NULL WHERE scan = ?", number)
            return outcome
        if not (cards := calibration_photos.cards()):
            raise HTTPException(409, "add photos of healthy leaves first")
        own_camera = any(card["name"].startswith(_FROM_CAMERA) for card in cards)
        frames = calibration_photos.frames(cards, service.scanner.options)
        outcome = _calibrate(service, frames, order, service.camera if own_camera else None)
        for card in cards:
            calibration_photos.remove(card["id"])
        return outcome


def _calibrate(
    service: Service, frames: Iterable[Frame], order: _Order, camera: CameraSettings | None = None
) -> dict[str, Any]:
    add, name, out = order.add or order.corrected, order.name.strip(), None
    if add:
        if not (service.scanner.profile and (out := service.scanner.profile.path)):
            raise HTTPException(409, "there is no profile to add to; calibrate one first")
        name = service.scanner.profile.name
    made = api.calibrate(
        frames,
        out=out,
        name=name,
        add=add,
        all_healthy=order.all_healthy,
        model=service.scanner.model,
        bands=service.bands,
        bit_depth=service.bit_depth,
        camera=camera or CameraSettings(),
    )
    _use(service, made.profile.path)
    return {
        "profile": made.profile.name,
        "leaves": made.profile.leaf_count,
        "false_alarms": made.profile.supported_rate,
        "sensitivity": made.sensitivity,
        "set_aside": _shown(made.set_aside),
    }


def _use(service: Service, profile: api.PathLike | None) -> None:
    service.scanner = api.Scanner(
        service.scanner.model, profile, bands=service.bands, bit_depth=service.bit_depth
    )
    service.log.profile = service.scanner.profile


def _corrected(service: Service) -> list[int]:
    profile = service.scanner.profile
    with closing(History(service.log.path)) as history:
        return sorted(history.corrected_to_healthy(profile.name if profile else ""))


def _clean_photos(service: Service, numbers: list[int]) -> Iterator[Frame]:
    whole = bool(service.scanner.profile and service.scanner.profile.reference)
    for number in numbers:
        for (photo,) in service.log.execute("SELECT clean FROM photos WHERE scan = ?", number):
            yield from photos.restored(photo, f"entry {number}", whole=whole)


def _shown(set_aside: Iterable[Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": one.name,
            "reason": one.reason,
            "thumbnail": None
            if one.thumbnail is None
            else calls.data_url(encode(one.thumbnail, ".jpg")),
        }
        for one in set_aside
    ]


@contextmanager
def _alone(service: Service) -> Iterator[None]:
    if not service.calibrating.acquire(blocking=False):
        raise HTTPException(409, "a calibration is running; try again when it has finished")
    try:
        yield
    finally:
        service.calibrating.release()
