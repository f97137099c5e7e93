"""The pictures that the page shows."""

from itertools import islice

import numpy as np

from leafcheck.arrays import shrunk
from leafcheck.choices import Verdict
from leafcheck.display.overlay import annotated
from leafcheck.display.pictures import encode
from leafcheck.frames.frame import Frame
from leafcheck.records.log import photos
from leafcheck.records.log.scans import Scan
from leafcheck.result import Result

_PICTURE_SIDE = 720  # pixels: a phone's width, at two to a point


def annotated_jpeg(result: Result) -> bytes | None:
    return None if result.picture is None else encode(annotated(result, _PICTURE_SIDE), ".jpg", 80)


def as_jpeg(frame: Frame, side: int) -> bytes:
    light = frame.region(frame.box, shrunk(frame.size, side))
    shown = light[..., [frame.bands.index(band) if band in frame.bands else 0 for band in "RGB"]]
    white = 255 if frame.pixels.dtype == np.uint8 else max(float(shown.max()), 1e-20)
    return encode((shown * (255 / white)).clip(0, 255).astype(np.uint8), ".jpg", 75)


def closeup(scan: Scan, clean: bytes | None, leaf: int) -> bytes | None:
    """A flagged leaf with nothing drawn on it, to be checked by eye."""
    flagged = [own["verdict"] == Verdict.DISEASED for own in scan.record["leaves"]]
    if not (clean and leaf <= len(flagged) and flagged[leaf - 1]):
        return None
    frames = islice(photos.restored(clean, ""), sum(flagged[: leaf - 1]), None)
    return next((as_jpeg(frame, _PICTURE_SIDE) for frame in frames), None)
