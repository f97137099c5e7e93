"""What the page's calls work on."""

import threading
from dataclasses import dataclass, field

from leafcheck.api import Scanner
from leafcheck.display.overlay import annotated
from leafcheck.display.pictures import encode
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.frame import Frame
from leafcheck.records.log.writing import ScanLog
from leafcheck.result import Result
from leafcheck.watching.session import Session

_PICTURE_SIDE = 720  # pixels: a phone's width, at two to a point


@dataclass
class Service:
    scanner: Scanner  # a calibration replaces it
    log: ScanLog
    session: Session
    action: float
    bands: str | None
    bit_depth: int | None
    camera: CameraSettings | None  # where the source is a camera
    frame: Frame | None = None  # its latest
    calibrating: threading.Lock = field(default_factory=threading.Lock)

    def see(self, frame: Frame) -> None:
        self.frame = frame


def annotated_jpeg(result: Result) -> bytes | None:
    return None if result.picture is None else encode(annotated(result, _PICTURE_SIDE), ".jpg", 80)
