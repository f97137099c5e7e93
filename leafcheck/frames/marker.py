"""The printable scale marker: a ring of ArUco tags on one sheet, and finding it in a frame.

Four corners of one small tag fix a plane poorly a leaf's length away. Tags around a whole sheet
hold it inside the ring and well beyond, and a leaf may cover some of them.
"""

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from leafcheck.arrays import Array, resample, shrunk, size_of
from leafcheck.errors import LeafcheckError
from leafcheck.frames.frame import Frame
from leafcheck.frames.resolution import CM_PER_INCH
from leafcheck.storage import write_atomically

# Centimetres, with the origin at the ring's top left. Printed sheets outlive releases: keep these.
_PAGE = (
    21.0,
    29.7,
)  # A4. The ring and its caption also fit on US Letter, with a printer's margins.
_RING = (18.0, 23.0)
_ORIGIN = (1.5, 2.5)  # of the ring, on the page
_TAG, _PITCH = 3.0, 5.0
_CAPTION = (0.0, 23.5, 18.0, 24.8)  # left, top, right, bottom
_RULE = 10.0  # for checking the print
_FIRST_ID = 231  # far from 0, where other people's tags and boards begin
_DICTIONARY = cv2.aruco.DICT_4X4_250  # the coarsest cells, which read from furthest away
_PLACES = [
    (x, y)
    for y in np.arange(0, _RING[1], _PITCH).tolist()
    for x in np.arange(0, _RING[0], _PITCH).tolist()
    if x in (0, _RING[0] - _TAG) or y in (0, _RING[1] - _TAG)
]

_PRINT_SCALE = 200  # pixels to a centimetre: a whole number to each cell, and to PNG's metre
_SMALLEST_FRAME = 400  # longer side; below it a leaf beside the tags is too small to measure
_SEARCH_SIDE = 1280  # a tag is then 24 pixels, enough to read, in a view 1.6 m across
_SMALLEST_TAG = 14  # pixels; a cell is then just over two
# One threshold for OpenCV's three, and a stricter one: foliage then gives few outlines to follow.
_WINDOW, _LEAST_CONTRAST = 23, 20
_FEWEST_TAGS = 5  # with three in a corner, a leaf across the sheet measured up to 6% wrong
_WORST_FIT = 0.15  # centimetres, root mean square; more is a bent sheet, or two sheets


@dataclass(frozen=True, eq=False)
class Marker:
    """Points are (x, y) in the frame's full-size pixels, with (0, 0) at the first one's centre."""

    homography: Array  # 3 x 3, from the frame to centimetres in the sheet's plane
    outline: Array  # (4, 2): the ring's outer corners. Leaves may lie inside it.
    ink: Array  # (N, 4, 2): each tag and the caption, seen or not. These are no leaves.

    def to_cm(self, points: Array) -> Array:
        return _mapped(points, self.homography)

    def pixels_per_cm(self, x: float, y: float) -> float:
        """Around one point: its square is the number of pixels that a cm² covers there."""
        depth = float(self.homography[2] @ (x, y, 1))
        return float(abs(depth**3 / np.linalg.det(self.homography)) ** 0.5)


def write_marker(path: Path) -> None:
    """A PDF or PNG, by the suffix, that prints at its true size."""
    suffix, file, dpi = path.suffix.lower(), io.BytesIO(), _PRINT_SCALE * CM_PER_INCH
    if suffix == ".pdf":
        about = {"title": "leafcheck scale marker", "creationDate": None, "modDate": None}
        _page().convert("1", dither=Image.Dither.NONE).save(file, "PDF", resolution=dpi, **about)
    elif suffix == ".png":
        _page().save(file, "PNG", dpi=(dpi, dpi))
    else:
        raise LeafcheckError(f"the marker is a PDF or a PNG: name it {path.stem or 'marker'}.pdf")
    if path.exists() and not (path.is_file() and path.read_bytes() == file.getvalue()):
        raise LeafcheckError(f"{path} is there already; choose another name")
    write_atomically(path, file.getvalue())


def find_marker(frame: Frame) -> Marker | None:
    """None unless five tags show, not all in a row, and agree on one flat sheet."""
    if max(frame.size) < _SMALLEST_FRAME:
        return None
    grey = _grey(frame)
    seen = _tags_in(grey)
    places = np.array([_PLACES[tag] for tag in seen])
    if len(seen) < _FEWEST_TAGS or np.linalg.matrix_rank(places - places[0]) < 2:
        return None
    scale = np.array(frame.size) / grey.shape[::-1]
    pixels = (np.concatenate(list(seen.values())) + 0.5) * scale - 0.5
    centimetres = np.concatenate([_tag_corners(tag) for tag in seen])
    homography, _ = cv2.findHomography(pixels, centimetres)
    if homography is None:
        return None
    misfit = np.linalg.norm(_mapped(pixels, homography) - centimetres, axis=1)
    if np.sqrt(np.mean(misfit**2)) > _WORST_FIT:
        return None
    back = np.linalg.inv(homography)
    ink = np.array([*map(_tag_corners, range(len(_PLACES))), _corners(*_CAPTION)])
    return Marker(homography, _mapped(_corners(0, 0, *_RING), back), _mapped(ink, back))


def _grey(frame: Frame) -> Array:
    """Green, to which other bands are aligned, in 8 bits. Whole steps shrink it quickest."""
    plane = frame.pixels[..., frame.bands.index("G") if "G" in frame.bands else 0]
    size = shrunk(size_of(plane), _SEARCH_SIDE)
    return cv2.normalize(resample(plane, size), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def _tags_in(grey: Array) -> dict[int, Array]:
    """The corners of each tag, by its place in `_PLACES`. One that shows twice is left out."""
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = _WINDOW
    settings.adaptiveThreshConstant = _LEAST_CONTRAST
    settings.minMarkerPerimeterRate = 4 * _SMALLEST_TAG / max(grey.shape)
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(_DICTIONARY), settings)
    corners, ids, _ = detector.detectMarkers(grey)
    tags = [] if ids is None else [int(one) - _FIRST_ID for one in ids.ravel()]
    return {
        tag: found.reshape(4, 2)
        for tag, found in zip(tags, corners, strict=True)
        if 0 <= tag < len(_PLACES) and tags.count(tag) == 1
    }


def _page() -> Image.Image:
    from PIL import ImageDraw, ImageFont

    def at(x: float, y: float) -> tuple[int, int]:
        return round((_ORIGIN[0] + x) * _PRINT_SCALE), round((_ORIGIN[1] + y) * _PRINT_SCALE)

    page = Image.new("L", (round(_PAGE[0] * _PRINT_SCALE), round(_PAGE[1] * _PRINT_SCALE)), 255)
    dictionary, side = cv2.aruco.getPredefinedDictionary(_DICTIONARY), round(_TAG * _PRINT_SCALE)
    for tag, place in enumerate(_PLACES):
        page.paste(
            Image.fromarray(dictionary.generateImageMarker(_FIRST_ID + tag, side)), at(*place)
        )
    draw, (left, top, _, bottom) = ImageDraw.Draw(page), _CAPTION
    draw.line([at(left, top + 0.2), at(left + _RULE, top + 0.2)], 0, _PRINT_SCALE // 40)
    for mark in range(round(_RULE) + 1):
        draw.line([at(left + mark, top), at(left + mark, top + 0.4)], 0, _PRINT_SCALE // 40)
    text = (
        f"leafcheck scale marker. Print at 100%: the rule must be {_RULE:g} cm. "
        "Lay leaves flat, inside the ring or beside it."
    )
    draw.text(at(left, bottom), text, 0, ImageFont.load_default(0.34 * _PRINT_SCALE), anchor="ld")
    return page


def _tag_corners(tag: int) -> Array:
    left, top = _PLACES[tag]
    return _corners(left, top, left + _TAG, top + _TAG)


def _corners(left: float, top: float, right: float, bottom: float) -> Array:
    """Clockwise from the top left, as ArUco gives them."""
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float64)


def _mapped(points: Array, homography: Array) -> Array:
    flat = np.asarray(points, np.float64).reshape(-1, 1, 2)
    return cv2.perspectiveTransform(flat, homography).reshape(np.shape(points))
