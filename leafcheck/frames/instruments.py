"""What an imaging spectrometer saves beside a capture: references, copies and previews.

Specim writes capture/001.hdr with WHITEREF_001, DARKREF_001 and WHITEDARKREF_001, and then
results/REFLECTANCE_001.hdr. Headwall writes raw.hdr with whiteReference and darkReference.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from leafcheck.frames.passing import (
    CUBE_SUFFIXES,
    HEADER_SUFFIX,
    TIFF_SUFFIXES,
    is_hidden,
    suffix_of,
)


class Role(Enum):
    """With the words that give a file that role."""

    WHITE_DARK = "white ?dark ?ref(erence)?"  # the dark frame at the white's own exposure
    WHITE = "white ?(ref|reference|cal|calib|calibration)|ref(erence)? ?white"
    DARK = "dark ?(ref|reference|cal|calib|calibration|current|frame)|ref(erence)? ?dark|black ?ref"
    REFLECTANCE = "reflectance|refl|rf$|calibrated$"


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_REFERENCES = (Role.WHITE, Role.DARK, Role.WHITE_DARK)
_MARKS = {role: _word(role.value) for role in Role}
_BARE_MARKS = {Role.WHITE: _word("white"), Role.DARK: _word("dark")}
_RAW = _word("raw|rd")
_PREVIEW = re.compile(r"(?i)(?:(?:reflectance|rgbscene|rgbviewfinder|rgbbackground)_)?(.+)\.png")
_CAPTURE_FOLDER, _RESULTS_FOLDER = "capture", "results"


class Place(NamedTuple):
    """A file's place among its folder's."""

    role: Role | None  # None for a frame as it was captured
    capture: str  # its name, without the role's words
    is_cube: bool = True  # or else a TIFF


@dataclass(frozen=True)
class Listing:
    """A folder's ENVI headers and TIFFs."""

    places: dict[str, Place]  # by file name
    files: dict[Place, Path]
    shared: dict[Place, Path]  # the references for any capture, whose places have no name


def is_reflectance(name: str) -> bool:
    return _parse(name).role == Role.REFLECTANCE


def is_reference(path: Path) -> bool:
    place = _listing(path.parent).places.get(path.name)
    return place is not None and place.role in _REFERENCES


def references_beside(path: Path) -> dict[Role, Path]:
    """Those with the capture's name, or else the folder's only one that has no capture's."""
    listing = _listing(path.parent)
    place = listing.places.get(path.name)
    if place is None or place.role:
        return {}
    return {
        role: file
        for role in _REFERENCES
        if (
            file := listing.files.get(place._replace(role=role))
            or listing.shared.get(Place(role, "", place.is_cube))
        )
    }


def judged_instead(path: Path) -> Path | None:
    """The cube that stands for this copy or preview. Of a raw cube and its reflectance, that is
    the raw one if it has its white reference, since only counts show clipping."""
    if preview := _PREVIEW.fullmatch(path.name):
        folder = Path(os.path.abspath(path.parent))
        top = folder.parent if folder.name == _RESULTS_FOLDER else folder
        return _listing(top / _CAPTURE_FOLDER).files.get(_parse(preview[1] + HEADER_SUFFIX))
    if suffix_of(path.name) != HEADER_SUFFIX or (place := _parse(path.name)).role in _REFERENCES:
        return None
    folders = [folder := Path(os.path.abspath(path.parent))]
    if folder.name in (_CAPTURE_FOLDER, _RESULTS_FOLDER):
        folders += [folder.with_name(_CAPTURE_FOLDER), folder.with_name(_RESULTS_FOLDER)]
    is_copy = place.role is not None
    for listing in map(_listing, folders):
        if twin := listing.files.get(place._replace(role=None if is_copy else Role.REFLECTANCE)):
            raw_stands = Role.WHITE in references_beside(twin if is_copy else path)
            return twin if raw_stands == is_copy else None
    return None


def _parse(file_name: str, marks: dict[Role, re.Pattern[str]] = _MARKS) -> Place:
    stem, suffix = os.path.splitext(file_name.lower())
    stem = os.path.splitext(stem)[0] if suffix_of(stem) in CUBE_SUFFIXES else stem
    words, is_cube = re.sub(r"[-_. ]+", " ", stem), suffix == HEADER_SUFFIX
    role = next((role for role, mark in marks.items() if mark.search(words)), None)
    if role == Role.REFLECTANCE and not is_cube:
        role = None
    rest = _RAW.sub("", marks[role].sub("", words) if role else words)
    return Place(role, " ".join(rest.split()), is_cube)


def _listing(folder: Path) -> Listing:
    try:
        return _listing_as_of(Path(os.path.abspath(folder)), folder.stat().st_mtime_ns)
    except OSError:
        return Listing({}, {}, {})


@lru_cache(maxsize=16)
def _listing_as_of(folder: Path, _changed: int) -> Listing:
    places = {
        name: _parse(name)
        for name in sorted(os.listdir(folder))
        if suffix_of(name) in (HEADER_SUFFIX, *TIFF_SUFFIXES) and not is_hidden(name)
    }
    captures = {place.capture for place in places.values() if place.role not in _REFERENCES}
    for name in [name for name, place in places.items() if place.is_cube and not place.role]:
        # A bare "white" or "dark" may describe a leaf, unless it is all that sets a cube apart.
        bare = _parse(name, _BARE_MARKS)
        if bare.role and (not bare.capture or bare.capture in captures):
            places[name] = bare
    files = {place: folder / name for name, place in places.items()}
    unowned = defaultdict(list)
    for place, file in files.items():
        if place.role in _REFERENCES and not (place.capture and place.capture in captures):
            unowned[place._replace(capture="")].append(file)
    shared = {place: found[0] for place, found in unowned.items() if len(found) == 1}
    return Listing(
        places, files, shared | {place: files[place] for place in unowned if place in files}
    )
