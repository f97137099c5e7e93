"""What the page's calls work on."""

import threading
from dataclasses import dataclass, field

from leafcheck.api import Scanner
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.frame import Frame
from leafcheck.records.log.writing import ScanLog
from leafcheck.text import printable
from leafcheck.watching.session import Session
from leafcheck.web.clocks import Clocks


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
    clocks: Clocks = field(default_factory=Clocks)
    calibrating: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        """The bench that the page last gave the source holds, unless --tag has changed since."""
        self._given_tag = self.session.tag
        if (kept := self.log.setting(self._tag_setting)) and kept["given"] == self._given_tag:
            self.session.tag = kept["chosen"]

    @property
    def _tag_setting(self) -> str:
        return printable(f"tag of {self.session.source}")

    def move_source(self, tag: str | None) -> None:
        self.log.set_setting(self._tag_setting, {"given": self._given_tag, "chosen": tag})
        self.session.tag = tag

    def see(self, frame: Frame) -> None:
        self.frame = frame
