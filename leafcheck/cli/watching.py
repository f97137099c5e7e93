"""What `watch` and `serve` share: a session with its log, its alarm and its broker."""

import json
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leafcheck.api import Scanner
from leafcheck.cli import common, logs
from leafcheck.cli.keys import stop_on_signals
from leafcheck.display.pictures import snapshot
from leafcheck.display.watch_view import entry_line
from leafcheck.display.wording import tally
from leafcheck.frames.cameras.live import live_frames
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.cameras.sources import Source, camera_source
from leafcheck.frames.frame import Frame
from leafcheck.records.alarm import Alarm, check_command
from leafcheck.records.identity import source_uid
from leafcheck.records.log.writing import Entry, Painter, ScanLog
from leafcheck.records.names import checked_device, checked_tag
from leafcheck.result import Result
from leafcheck.watching.drop_folder import DropFolder, check_folder
from leafcheck.watching.session import Session


class Notifications:
    """Where entries go besides the log. Mistakes in the options show before anything starts."""

    def __init__(self, mqtt: str | None, device: str | None, on_diseased: str | None) -> None:
        self.command, self._broker = on_diseased, None
        self._alarm: Alarm | None = None
        if mqtt:
            from leafcheck.records.mqtt.broker import Broker

            self._broker = Broker.from_url(mqtt)
            device = socket.gethostname() if device is None else device
        self.device = None if device is None else checked_device(device)
        if on_diseased is not None:
            check_command(on_diseased)

    @contextmanager
    def attached(self, session: Session, log: ScanLog) -> Iterator[None]:
        with ExitStack() as stack:
            if self.command:
                self._alarm = stack.enter_context(closing(Alarm(self.command, log, session.notify)))
                session.listeners.append(self._alarm.hear)
            if self._broker and self.device:
                from leafcheck.records.mqtt.publisher import Publisher

                publisher = Publisher(log, self._broker, self.device, session.notify)
                session.listeners.append(stack.enter_context(closing(publisher)).announce)
            yield

    def wait_for_alarms(self, session: Session) -> None:
        if self._alarm:
            self._alarm.finish(session.stop)


@dataclass(frozen=True)
class Watched:
    """A user's SOURCE: a camera, or else a folder."""

    name: str
    camera: Source | None

    @classmethod
    def of(cls, source: str) -> "Watched":
        if not (camera := camera_source(source)):
            check_folder(source)
        return cls(camera.name if camera else source, camera)

    def follow(
        self,
        session: Session,
        log: ScanLog,
        scanner: Callable[[], Scanner],
        settings: CameraSettings,
        on_frame: Callable[[Frame], None] = lambda _: None,
    ) -> None:
        """Until the session stops or a video ends. A calibration can change the `scanner`."""

        def scan(frame: Frame) -> Result:
            on_frame(frame)
            return scanner().scan(frame)

        if self.camera:
            frames = live_frames(
                self.camera, settings, scanner().options, session.stop, session.report_trouble
            )
            session.watch_camera(frames, scan, log, source_uid(self.camera))
        else:
            folder = DropFolder(
                self.name,
                log,
                lambda captures: scanner().scan_captures(captures),
                on_notice=session.notify,
            )
            session.watch_folder(folder)
            session.closing_words += folder.remarks


@contextmanager
def open_log(
    paths: list[Path] | None,
    session: Session,
    scanner: Scanner,
    notifications: Notifications,
    annotate: Painter = lambda _: None,
) -> Iterator[ScanLog]:
    """From then on a signal stops the session. Before, Ctrl-C ends an upgrade of the log."""
    log = ScanLog(
        logs.one_log(paths),
        snapshot,
        annotate=annotate,
        device=notifications.device,
        options=scanner.options,
        profile=scanner.profile,
        alarms=bool(notifications.command),
    )
    with closing(log), stop_on_signals(session.stop):
        yield log


def new_session(watched: Watched | None, tag: str | None) -> Session:
    return Session(watched.name if watched else "", checked_tag(tag), on_trouble=common.complain)


def print_entries(session: Session, as_json: bool, printer: Executor | None = None) -> None:
    """With a `printer`, a terminal that has stalled or gone holds up no entry."""
    console = common.make_console()

    def show(entry: Entry) -> None:
        job = (
            partial(print, json.dumps(entry.to_dict()), flush=True)
            if as_json
            else partial(console.print, entry_line(entry), soft_wrap=True)
        )
        if printer:
            printer.submit(job)
        else:
            job()

    session.listeners.append(show)


def say_goodbye(session: Session) -> None:
    for words in session.closing_words:
        common.complain(words)
    common.make_console(stderr=True).print(
        tally(session.counts).append(". `leafcheck report` shows the log."), soft_wrap=True
    )
