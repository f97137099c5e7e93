"""Always the newest frame from a camera, which is reopened when it stalls or is unplugged."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Protocol

import cv2
import numpy as np

from leafcheck.arrays import Array
from leafcheck.errors import CameraError
from leafcheck.frames.cameras.csi import CsiFeed
from leafcheck.frames.cameras.opencv import OpenCvFeed, video_pictures
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.cameras.sources import Kind, Source
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array

STALL_SECONDS = 6.0
_RETRY_SECONDS = 1.0
_WARM_UP_SECONDS = 0.8  # the first frames ignore new settings
_FASTEST = 0.08  # seconds between judged frames: more would only drain the battery


class Feed(Protocol):
    hint: str

    def pictures(self) -> Iterator[Array] | Iterator[bytes]: ...

    def interrupt(self) -> None: ...


class _Connection:
    """One opening of a camera, drained by a thread so that no frame ever queues."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self.newest: tuple[float, Array | bytes] | None = None
        self.first_seen: float | None = None
        self.last_seen = time.monotonic()
        self.failure: str | None = None
        self._closed = False
        self.thread = threading.Thread(target=self._drain, daemon=True)
        self.thread.start()

    def _drain(self) -> None:
        try:
            for picture in self._feed.pictures():
                if self._closed:
                    break
                self.last_seen = time.monotonic()
                self.first_seen = self.first_seen or self.last_seen
                self.newest = (self.last_seen, picture)
            self.failure = "it stopped" if self.first_seen else "it gives no frames"
        except CameraError as error:
            self.failure = str(error)
        except (OSError, cv2.error) as error:  # OpenCV's text may quote the address
            self.failure = getattr(error, "strerror", None) or "it cannot be read"

    def close(self) -> None:
        self._closed = True
        self._feed.interrupt()
        self.thread.join(1)


def live_frames(
    source: Source,
    settings: CameraSettings,
    options: ReadOptions,
    stop: threading.Event,
    on_trouble: Callable[[str], None],
) -> Iterator[tuple[float, Frame]]:
    """Seconds and frames until `stop` is set or a video ends. `on_trouble` hears of failures."""
    if source.kind == Kind.VIDEO:
        for seconds, picture in video_pictures(source):
            if stop.is_set():
                return
            yield seconds, _frame(picture, f"{source.name}#t={seconds:.1f}", options)
        return
    feed: Feed = (
        CsiFeed(source.address, settings)
        if source.kind == Kind.CSI
        else OpenCvFeed(source, settings)
    )
    warm_up = 0 if source.kind == Kind.STREAM else _WARM_UP_SECONDS
    while not stop.is_set():
        with closing(_Connection(feed)) as connection:
            taken = 0.0
            while not stop.wait(max(taken + _FASTEST - time.monotonic(), 0.01)):
                newest, failure = connection.newest, connection.failure
                if (
                    newest
                    and newest[0] > taken
                    and (failure or time.monotonic() > (connection.first_seen or 0) + warm_up)
                ):
                    taken, raw = newest
                    decoded = (
                        cv2.imdecode(np.frombuffer(raw, np.uint8), cv2.IMREAD_COLOR)
                        if isinstance(raw, bytes)
                        else raw
                    )
                    if decoded is not None:
                        now = datetime.now().astimezone().isoformat(timespec="seconds")
                        yield taken, replace(_frame(decoded, source.name, options), captured=now)
                elif failure or time.monotonic() > connection.last_seen + STALL_SECONDS:
                    on_trouble(
                        f"{source.name}: {failure or f'no frame for {STALL_SECONDS:.0f} s'}; "
                        f"{feed.hint}"
                    )
                    break
        stop.wait(_RETRY_SECONDS)


def one_frame(source: Source, settings: CameraSettings, options: ReadOptions) -> Frame:
    def give_up(trouble: str) -> None:
        raise CameraError(trouble)

    for _, frame in live_frames(source, settings, options, threading.Event(), give_up):
        return frame
    raise CameraError(f"{source.name}: it gives no frames")


def _frame(picture: Array, name: str, options: ReadOptions) -> Frame:
    return frame_from_array(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), options, name)
