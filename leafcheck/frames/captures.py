"""Find the frames in files and folders: one file each, or several that make one capture."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from leafcheck.errors import FrameError
from leafcheck.frames import bands
from leafcheck.frames.files import (
    TIFF_SUFFIXES,
    Header,
    is_hidden,
    is_image,
    read_header,
    read_raster,
)
from leafcheck.frames.naming import COLOUR, parse_name

HeaderReader = Callable[[Path], Header | None]
_LARGE_BYTES = 16_000_000


@dataclass(frozen=True)
class Capture:
    """The files of one frame."""

    source: str  # the path as the user gave it
    files: tuple[Path, ...] = ()
    key: str | None = None  # set when the files are single bands; stays as more of them arrive
    lacking: tuple[str, ...] = ()  # parts that like captures in the folder have
    companions: tuple[Path, ...] = ()  # colour pictures through another lens: not judged
    problem: str | None = None


def find_captures(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Capture]:
    """Each frame under `paths`, in order. A capture comes once, however many files name it."""
    in_folder = cache(_by_file)
    seen: set[tuple[Path, ...]] = set()
    for given in (os.fspath(path) for path in paths):
        if os.path.isdir(given):
            found: Iterable[Capture] = _walk(given)
        else:
            found = [_capture_of(given, in_folder)]
        nothing = True
        for capture in found:
            nothing = False
            if capture.key is None or capture.files not in seen:
                yield capture
            if capture.key is not None:
                seen.add(capture.files)
        if nothing:
            yield Capture(given, problem="the folder holds no JPEG, PNG or TIFF images")


def group(
    folder: str, names: Iterable[str], header_of: HeaderReader = read_header
) -> Iterator[Capture]:
    """The captures among the image files `names` in `folder`, in natural order."""
    ordered = sorted(names, key=natural_order)
    parts: dict[str, dict[str, str]] = defaultdict(dict)  # capture -> file name -> part
    for name in ordered:
        if (member := membership(Path(folder, name), header_of)) is not None:
            parts[member[0]][name] = member[1]
    if parts:
        for name in ordered:  # leaf1.jpg beside leaf1_nir.tif, or leaf1_rgb.jpg
            parsed = parse_name(name)
            key = parsed.capture if parsed and parsed.part == COLOUR else Path(name).stem.lower()
            if key in parts and name not in parts[key]:
                parts[key][name] = COLOUR
    kinds = {frozenset(members.values()) - {COLOUR} for members in parts.values()}
    by_name: dict[str, Capture] = {}
    for key, members in parts.items():
        capture = _assemble(folder, key, members, kinds)
        by_name |= dict.fromkeys(members, capture)
    given: set[Capture] = set()
    for name in ordered:
        if name not in by_name:
            yield Capture(os.path.join(folder, name), (Path(folder, name),))
        elif by_name[name] not in given:
            given.add(by_name[name])
            yield by_name[name]


def membership(path: Path, header_of: HeaderReader) -> tuple[str, str] | None:
    """The capture and part of a file that holds one band."""
    name = parse_name(path.name)
    is_tiff = path.suffix.lower() in TIFF_SUFFIXES
    if (name is None and not is_tiff) or (name and name.part == COLOUR):
        return None
    if name and name.part.isdigit() and not is_tiff and path.suffix.lower() != ".png":
        return None  # numbered photos
    header = header_of(path)
    if name is None:
        return (header.capture_id, path.name) if header and header.capture_id else None
    if header is None:  # unreadable: the name alone must tell
        single = is_tiff if name.expected else bands.named(name.part) is not None
    else:  # cameras without a mono mode save NIR as a colour picture
        single = header.bands == 1 or (bands.named(name.part) == "NIR" and _is_grey(path, header))
    return (name.capture, name.part) if single else None


def _is_grey(path: Path, header: Header) -> bool:
    try:
        pixels = read_raster(path).pixels[::8, ::8] if header.bands == 3 else None
    except FrameError:
        return True
    return pixels is not None and bool((pixels == pixels[..., :1]).all())


def _assemble(
    folder: str, key: str, members: dict[str, str], kinds: set[frozenset[str]]
) -> Capture:
    own = frozenset(members.values()) - {COLOUR}
    colour = [name for name, part in members.items() if part == COLOUR]
    files = [name for name in members if name not in colour]
    parsed = parse_name(files[0])
    own_camera = parsed is None or bool(parsed.expected)
    if not own_camera and not any(
        part.isdigit() or bands.identify(part) in bands.VISIBLE for part in own
    ):
        files, colour = [*colour[:1], *files], colour[1:]
    fuller = max((kind for kind in kinds if own < kind), key=len, default=own)
    return Capture(
        os.path.join(folder, files[0]),
        tuple(Path(folder, name) for name in files),
        key,
        () if own_camera else tuple(sorted(bands.identify(part) or part for part in fuller - own)),
        tuple(Path(folder, name) for name in colour),
    )


def _walk(top: str) -> Iterator[Capture]:
    problems: list[OSError] = []
    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=problems.append, followlinks=True):
        real = os.path.realpath(folder)
        subfolders[:] = sorted(
            (name for name in subfolders if not is_hidden(name)), key=natural_order
        )
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        yield from group(folder, filter(is_image, names))
    for error in problems:
        yield Capture(str(error.filename), problem=f"cannot read the folder: {error.strerror}")


def _by_file(folder: str) -> dict[Path, Capture]:
    try:
        captures = group(folder, filter(is_image, os.listdir(folder or ".")))
    except OSError:
        return {}
    return {
        file: capture for capture in captures if capture.key is not None for file in capture.files
    }


def _capture_of(given: str, in_folder: Callable[[str], dict[Path, Capture]]) -> Capture:
    """The capture that one named file belongs to. The folder is listed only where it may matter."""
    path, folder = Path(given), os.path.dirname(given)
    name = parse_name(path.name)
    joined = (
        (name is not None and name.part == COLOUR)
        or membership(path, read_header) is not None
        or any(
            os.path.exists(os.path.join(folder, f"{path.stem}_{band}{suffix}"))
            for band in ("nir", "NIR")
            for suffix in {path.suffix, ".tif", ".TIF", ".tiff", ".png"}
        )
    )
    capture = in_folder(folder).get(path) if joined else None
    if capture is None:
        return Capture(given, (path,))
    return Capture(given, capture.files, capture.key, capture.lacking, capture.companions)


def natural_order(name: str) -> str:
    """A sort key that puts leaf2 before leaf10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())


def is_large(capture: object) -> bool:
    """Whether decoding two such captures at once could exhaust a small board's memory."""
    try:
        return (
            isinstance(capture, Capture) and sum(map(os.path.getsize, capture.files)) > _LARGE_BYTES
        )
    except OSError:
        return False
