"""USB cameras, streams and video files, through OpenCV."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from leafcheck.arrays import Array
from leafcheck.errors import CameraError
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.cameras.sources import Kind, Source

os.environ.setdefault(
    "OPENCV_FFMPEG_LOGLEVEL", "-8"
)  # FFmpeg's messages quote the URL, password and all

SIZE = (1280, 960)  # asked for; a camera gives its nearest
_TIMEOUT_MS = 5000
_V4L2_MANUAL_EXPOSURE = 1
_V4L2_EXPOSURE_STEP = 0.1  # milliseconds
_VIDEO_RATE = 10  # frames judged for each second of a video


class OpenCvFeed:
    """A USB camera or a stream. `pictures` blocks, so it belongs on a thread of its own."""

    def __init__(self, source: Source, settings: CameraSettings) -> None:
        self._source = source
        self._controls = _controls(settings) if source.kind == Kind.USB else {}
        self._address = _lasting(source.address) if source.kind == Kind.USB else source.address
        self.hint = (
            "check its cable, and that no other program has it; a ribbon (CSI) camera is `csi`"
            if source.kind == Kind.USB
            else "check the address, the login and the network"
        )

    def pictures(self) -> Iterator[Array]:
        """BGR frames until the camera fails."""
        if self._source.kind == Kind.USB:
            address = self._address
            capture = (
                cv2.VideoCapture(int(address))
                if address.isdigit()
                else cv2.VideoCapture(os.path.realpath(address), cv2.CAP_V4L2)
            )
        else:
            limits = [
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
                _TIMEOUT_MS,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC,
                _TIMEOUT_MS,
            ]
            capture = cv2.VideoCapture(self._address, cv2.CAP_FFMPEG, limits)
        try:
            if not capture.isOpened():
                raise CameraError("it cannot be opened")
            if self._source.kind == Kind.USB:
                capture.set(cv2.CAP_PROP_FRAME_WIDTH, SIZE[0])
                capture.set(cv2.CAP_PROP_FRAME_HEIGHT, SIZE[1])
            for (control, option), value in self._controls.items():
                if not capture.set(control, value):
                    raise CameraError(f"it refused {option}")
            while (read := capture.read())[0]:
                yield read[1]
        finally:
            capture.release()

    def interrupt(self) -> None:
        """Nothing to do: a read ends by its own timeout."""


def _controls(settings: CameraSettings) -> dict[tuple[int, str], float]:
    controls: dict[tuple[int, str], float] = {}
    if settings.exposure:
        controls[cv2.CAP_PROP_AUTO_EXPOSURE, "--exposure"] = _V4L2_MANUAL_EXPOSURE
        controls[cv2.CAP_PROP_EXPOSURE, "--exposure"] = max(
            round(settings.exposure / _V4L2_EXPOSURE_STEP), 1
        )
    if settings.gain:
        controls[cv2.CAP_PROP_GAIN, "--gain"] = settings.gain
    if settings.kelvin:
        controls[cv2.CAP_PROP_AUTO_WB, "--white-balance"] = 0
        controls[cv2.CAP_PROP_WB_TEMPERATURE, "--white-balance"] = settings.kelvin
    return controls


def _lasting(address: str) -> str:
    """A name for the camera that still holds when it is plugged in again under another number."""
    device = Path(f"/dev/video{address}" if address.isdigit() else address).resolve()
    return next(
        (str(link) for link in Path("/dev/v4l/by-id").glob("*") if link.resolve() == device),
        address,
    )


def video_pictures(source: Source) -> Iterator[tuple[float, Array]]:
    """Seconds and BGR frames from a video file, as fast as they are taken."""
    if not os.path.isfile(source.address):
        raise CameraError(f"no such file: {source.name}")
    capture = cv2.VideoCapture(source.address, cv2.CAP_FFMPEG)
    rate = capture.get(cv2.CAP_PROP_FPS)
    rate = rate if 0 < rate < 1000 else 25
    index = 0
    try:
        while capture.grab():
            if index % max(int(rate // _VIDEO_RATE), 1) == 0 and (read := capture.retrieve())[0]:
                yield index / rate, read[1]
            index += 1
    finally:
        capture.release()
    if not index:
        raise CameraError(f"{source.name} is damaged or is not a video")
