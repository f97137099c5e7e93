"""Tell a scanner's resolution tag, which is a scale, from any other, which is not."""

import re
from collections.abc import Mapping
from typing import Any

from leafcheck.arrays import Size
from leafcheck.frames.metadata import xmp_properties

CM_PER_INCH = 2.54
_COARSEST_SCAN = 100  # dpi; below it are the screens' 72 and 96
# Written whatever the picture shows: by Matplotlib (100), screenshots (120, 144, 192, 216, 288),
# Canon compacts (180), Office (220, 330), Lightroom (240), Olympus (314) and Sony (350).
_NOMINAL = {100, 120, 144, 180, 192, 216, 220, 240, 288, 314, 330, 350}
_SHARED = 300  # most scanners' default, but also that of countless cameras and programs
_CAMERA_TAGS = ("ExposureTime", "FNumber", "FocalLength", "ISOSpeedRatings", "GPSLatitude")
_CAMERA_SHAPES = (4 / 3, 3 / 2, 16 / 9)
_CAMERA_PIXELS = 7_000_000  # just under an 8 megapixel phone
_WIDEST_BED = 12.2  # inches, of an A3 scanner
_SCANNER = re.compile(
    r"(?i)scan|perfection|expression|lide\b|silverfast|\bsane\b|naps2|twain|plustek|microtek"
    r"|epson|brother|xerox|kyocera|officejet|deskjet|laserjet|pixma|\bseries\b|image capture"
    r"|winfolia|winrhizo"
)
# Their tag is a print size, or was true for some other objective.
_MICROSCOPE = re.compile(
    r"(?i)microscop|zeiss|\bzen\b|axio|leica|\blas[ _-]?(x|af|ez|v\d)|nis[ -]?elements|cellsens"
    r"|olympus|evident|keyence|\bvhx|dino-?(lite|capture|xcope)|toup(view|tek|cam|lite)|amscope"
    r"|motic|metamorph|micro-?manager|image-?pro|hirox|jenoptik|gryphax|lumenera"
    r"|infinity (analyze|capture)|\bevos\b|aperio|scanscope"
)
_LIBRARY = re.compile(r"(?i)tifffile|libtiff|magick|pillow|opencv|libvips")  # they write as told
_PHONE_SCANNER = re.compile(r"(?i)camscanner|adobe scan|genius scan|photoscan|swiftscan")
_EDITOR = re.compile(
    r"(?i)photoshop|lightroom|camera raw|gimp|darktable|rawtherapee|capture one|affinity|krita"
    r"|pixelmator|paint|picasa|photos\b|canva|inkscape|matplotlib"
)


def scanner_scale(
    dpi: tuple[float, float] | None, size: Size, tags: Mapping[str, Any], xmp: str
) -> float | None:
    """Pixels to a centimetre. `tags` are EXIF's and TIFF's, by name."""
    if not dpi or not _COARSEST_SCAN - 0.5 < dpi[0] < 1e6 or not abs(dpi[0] - dpi[1]) < 0.5:
        return None
    # An editor's export may keep the camera's name and settings in its XMP alone.
    tags = {name: " ".join(values) for name, values in xmp_properties(xmp).items()} | dict(tags)
    device = f"{tags.get('Make', '')} {tags.get('Model', '')}".strip("\0 ")
    program = f"{tags.get('Software', '')} {tags.get('CreatorTool', '')}".strip("\0 ")
    writer = f"{device} {program} {tags.get('Comment', '')}"
    if any(tags.get(name) for name in _CAMERA_TAGS) or any(
        kind.search(writer) for kind in (_PHONE_SCANNER, _MICROSCOPE)
    ):
        return None
    whole = round(dpi[0])
    named = device or (program and not _LIBRARY.search(program)) or _EDITOR.search(writer)
    doubtful = (
        whole in _NOMINAL
        or (whole == _SHARED and named)
        or (_is_camera_sized(size) and (whole == _SHARED or min(size) / whole > _WIDEST_BED))
    )
    if doubtful and not _SCANNER.search(writer):
        return None
    # PNG and BMP count whole pixels to a metre, so 600 dpi comes back as 599.9988.
    return (whole if abs(dpi[0] - whole) < 0.03 else dpi[0]) / CM_PER_INCH


def _is_camera_sized(size: Size) -> bool:
    """A photo keeps its shape when an app strips its EXIF. Paper sizes have other shapes."""
    shape = max(size) / min(size)
    return size[0] * size[1] > _CAMERA_PIXELS and any(
        abs(shape / usual - 1) < 0.005 for usual in _CAMERA_SHAPES
    )
