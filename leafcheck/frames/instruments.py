"""What an imaging spectrometer saves beside a capture: references, copies and previews.

Specim writes capture/001.hdr with WHITEREF_001, DARKREF_001 and WHITEDARKREF_001, and then
results/REFLECTANCE_001.hdr. Headwall writes raw.hdr with whiteReference and darkReference.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path

from leafcheck.frames.passing import (
    CUBE_SUFFIXES,
    HEADER_SUFFIX,
    TIFF_SUFFIXES,
    is_hidden,
    suffix_of,
)


class Role(Enum):
    WHITE_DARK = "white[-_ ]?dark"  # the dark frame at the white's own exposure
    WHITE = "white|wht"
    DARK = "dark|black"
    REFLECTANCE = "reflectance|refl|rf|calibrated"


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_REFERENCE = "ref|reference|cal|calib|calibration|current|frame|panel"
_MARKS = {
    role: _word(
        role.value
        if role == Role.REFLECTANCE
        else rf"(?:{role.value})[-_ ]?(?:{_REFERENCE})|(?:{_REFERENCE})[-_ ]?(?:{role.value})"
    )
    for role in Role
}
_BARE_MARKS = {Role.WHITE: _word("white"), Role.DARK: _word("dark")}
_RAW = _word("raw|rd")
_PREVIEW = re.compile(r"(?i)(?:(?:reflectance|rgbscene|rgbviewfinder|rgbbackground)_)?(.+)\.png")
_CAPTURE_FOLDER, _RESULTS_FOLDER = "capture", "results"


@dataclass(frozen=True)
class Listing:
    """A folder's ENVI headers and TIFFs, each by the name of the capture that it belongs to."""

    frames: dict[str, Path]
    others: dict[Role, dict[str, Path]]
    roles: dict[str, Role]  # of the others, by file name


def is_reflectance(name: str) -> bool:
    return _parse(name)[0] == Role.REFLECTANCE


def is_reference(path: Path) -> bool:
    return _listing(path.parent).roles.get(path.name, Role.REFLECTANCE) != Role.REFLECTANCE


def references_beside(path: Path) -> dict[Role, Path]:
    """Those with the capture's name, or else the folder's only one that has no capture's."""
    listing, found = _listing(path.parent), {}
    if not listing.roles or path.name in listing.roles:
        return {}
    for role in (Role.WHITE, Role.DARK, Role.WHITE_DARK):
        alike = {
            name: file for name, file in listing.others[role].items() if _kind(file) == _kind(path)
        }
        shared = [file for name, file in alike.items() if not name or name not in listing.frames]
        if (
            own := alike.get(_parse(path.name)[1])
            or alike.get("")
            or (len(shared) == 1 and shared[0])
        ):
            found[role] = own
    return found


def judged_instead(path: Path) -> Path | None:
    """The cube that stands for this copy or preview. Of a raw cube and its reflectance, that is
    the raw one if it has its white reference, since only counts show clipping."""
    folder = Path(os.path.abspath(path.parent))
    if preview := _PREVIEW.fullmatch(path.name):
        top = folder.parent if folder.name == _RESULTS_FOLDER else folder
        return _listing(top / _CAPTURE_FOLDER).frames.get(_parse(f"{preview[1]}.hdr")[1])
    if suffix_of(path.name) != HEADER_SUFFIX:
        return None
    role, name = _parse(path.name)
    folders = [folder]
    if folder.name in (_CAPTURE_FOLDER, _RESULTS_FOLDER):
        folders += [folder.with_name(_CAPTURE_FOLDER), folder.with_name(_RESULTS_FOLDER)]
    for other in map(_listing, folders):
        twin = (other.frames if role else other.others[Role.REFLECTANCE]).get(name)
        if twin and _kind(twin) == HEADER_SUFFIX:
            raw_stands = Role.WHITE in references_beside(twin if role else path)
            return twin if raw_stands == bool(role) else None
    return None


def _kind(path: Path) -> str:
    return ".tif" if suffix_of(path.name) in TIFF_SUFFIXES else suffix_of(path.name)


def _parse(file_name: str, marks: dict[Role, re.Pattern[str]] = _MARKS) -> tuple[Role | None, str]:
    """A file's role, if it is no frame, and the name of its capture."""
    stem = os.path.splitext(file_name.lower())[0]
    stem = os.path.splitext(stem)[0] if suffix_of(stem) in CUBE_SUFFIXES else stem
    role = next((role for role, mark in marks.items() if mark.search(stem)), None)
    rest = _RAW.sub("", marks[role].sub("", stem) if role else stem)
    return role, "_".join(filter(None, re.split(r"[-_. ]+", rest)))


def _listing(folder: Path) -> Listing:
    try:
        return _listing_as_of(Path(os.path.abspath(folder)), folder.stat().st_mtime_ns)
    except OSError:
        return _sorted_out(folder, ())


@lru_cache(maxsize=16)
def _listing_as_of(folder: Path, _changed: int) -> Listing:
    return _sorted_out(folder, os.listdir(folder))


def _sorted_out(folder: Path, names: Iterable[str]) -> Listing:
    parsed = {
        name: _parse(name)
        for name in sorted(names)
        if suffix_of(name) in (HEADER_SUFFIX, *TIFF_SUFFIXES) and not is_hidden(name)
    }
    captures = {capture for role, capture in parsed.values() if not role}
    listing = Listing({}, defaultdict(dict), {})
    for name, (role, capture) in parsed.items():
        is_cube = suffix_of(name) == HEADER_SUFFIX
        if is_cube and not role:
            # A bare "white" or "dark" may describe a leaf, unless it is all that sets a cube apart.
            bare, rest = _parse(name, _BARE_MARKS)
            role, capture = (
                (bare, rest) if bare and (not rest or rest in captures) else (None, capture)
            )
        if role and (is_cube or role != Role.REFLECTANCE):
            listing.others[role][capture], listing.roles[name] = folder / name, role
        else:
            listing.frames[capture] = folder / name
    return listing
