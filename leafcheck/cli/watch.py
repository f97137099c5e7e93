"""`leafcheck watch`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from leafcheck.choices import Device
from leafcheck.cli import common, logs

if TYPE_CHECKING:
    from rich.console import Console

    from leafcheck.watching.session import Session

_REDRAW_SECONDS = 0.25


def watch(
    source: Annotated[
        str,
        typer.Argument(
            help="A drop folder, a camera (0, /dev/video0, csi), a video or a stream URL.",
            envvar="SOURCE",  # every user can read a command line, and a URL may hold a password
        ),
    ],
    as_json: common.JsonOption = False,
    log: logs.LogOption = None,
    tag: logs.TagOption = None,
    on_diseased: logs.OnDiseasedOption = None,
    mqtt: logs.MqttOption = None,
    device_name: logs.DeviceNameOption = None,
    model: common.ModelOption = None,
    profile: common.ProfileOption = None,
    bands: common.BandsOption = None,
    bit_depth: common.BitDepthOption = None,
    device: common.DeviceOption = Device.AUTO,
    exposure: common.ExposureOption = None,
    gain: common.GainOption = None,
    white_balance: common.WhiteBalanceOption = None,
) -> None:
    """Judge and log every leaf that lands in a folder or is held before a camera."""
    from leafcheck.api import Scanner
    from leafcheck.cli import watching
    from leafcheck.frames.cameras.settings import CameraSettings

    watched, notifications = (
        watching.Watched.of(source),
        watching.Notifications(mqtt, device_name, on_diseased),
    )
    session, console = watching.new_session(watched, tag), common.make_console()
    with ExitStack() as stack:
        scanner = Scanner(model, profile, bands=bands, bit_depth=bit_depth, device=device)
        settings = CameraSettings(exposure, gain, white_balance).over(scanner.settings.camera)
        scans = stack.enter_context(watching.open_log(log, session, scanner, notifications))
        stack.enter_context(notifications.attached(session, scans))
        if not as_json and console.is_interactive and sys.stdout.isatty():
            stack.enter_context(_live_view(console, session))
        else:
            watching.print_entries(session, as_json)
            common.complain(f"watching {session.source}, logging to {scans.path}")
        try:
            watched.follow(session, scans, lambda: scanner, settings)
        finally:
            notifications.wait_for_alarms(session)
    watching.say_goodbye(session)


@contextmanager
def _live_view(console: "Console", session: "Session") -> Iterator[None]:
    """Draw on a thread of its own, and only on a change, so that an idle watch stays idle."""
    from rich.live import Live

    from leafcheck.cli.keys import keyboard, press
    from leafcheck.display.watch_view import WatchView

    with keyboard() as typed, Live(console=console, screen=True, auto_refresh=False) as live:

        def draw() -> None:
            draft: str | None = None
            drawn: object = None
            while not session.stop.is_set():
                state = (
                    id(session.showing),
                    session.counts.total(),
                    session.tag,
                    draft,
                    session.trouble,
                    session.notice,
                    round(session.frame_rate),
                    console.size,
                )
                if state != drawn:
                    live.update(WatchView(session, draft), refresh=True)
                drawn, draft = state, press(typed(_REDRAW_SECONDS), session, draft)

        drawing = threading.Thread(target=draw, daemon=True)
        drawing.start()
        complain, session.on_trouble = session.on_trouble, lambda _: None  # the view shows it
        try:
            yield
        finally:
            session.stop.set()
            drawing.join()
            session.on_trouble = complain
