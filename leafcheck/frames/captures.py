"""Find the frames in files and folders: one file each, or several that make one capture."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from leafcheck.errors import FrameError
from leafcheck.frames import bands
from leafcheck.frames.files import Header, read_header, read_raster
from leafcheck.frames.instruments import Role, is_reference, judged_instead, references_beside
from leafcheck.frames.naming import COLOUR, parse_name
from leafcheck.frames.passing import (
    CUBE_SUFFIXES,
    HEADER_SUFFIX,
    TIFF_SUFFIXES,
    OnPass,
    Reason,
    depends_on_neighbour,
    is_hidden,
    photo_stems,
    reason_to_pass,
    reason_to_skip,
    refusal,
    suffix_of,
)
from leafcheck.text import natural_order

HeaderReader = Callable[[Path], Header | None]
NO_IMAGES = "the folder holds no images"
_BYTES_AT_ONCE = 160_000_000  # decoded; decoders need up to four times that, and a Pi may have 1 GB
_SMALL_JPEG = 100_000  # bytes; even a blank JPEG of this size has only some 20 megapixels


@dataclass(frozen=True)
class Capture:
    """The files of one frame."""

    source: str  # the path as the user gave it
    files: tuple[Path, ...] = ()
    key: str | None = None  # set when the files are single bands; stays as more of them arrive
    lacking: tuple[str, ...] = ()  # parts that like captures in the folder have
    companions: tuple[Path, ...] = ()  # colour pictures through another lens: not judged
    problem: str | None = None

    @property
    def is_cube(self) -> bool:
        """Whether the files are an ENVI header and its data."""
        return self.key is None and len(self.files) == 2


def find_captures(
    paths: Iterable[str | os.PathLike[str]], on_pass: OnPass = lambda _path, _reason: None
) -> Iterator[Capture]:
    """Each frame under `paths`, in order. A capture comes once, however many files name it.

    `on_pass` hears of every file in a folder that is in none of them.
    """
    in_folder = cache(_by_file)
    seen: set[tuple[Path, ...]] = set()
    named = [os.fspath(path) for path in paths]
    scope = {Path(os.path.abspath(path)) for path in named}

    def is_scanned(path: Path) -> bool:
        return not scope.isdisjoint((path, *path.parents))

    files = {path: _capture_of(path, in_folder) for path in named if _is_instruments(path)}
    serving = {
        file
        for capture in files.values()
        for own in references_of(capture).values()
        for file in own.files
    }
    for given in named:
        if os.path.isdir(given):
            found: Iterable[Capture] = _walk(given, on_pass, is_scanned)
        else:
            found = [capture := files.get(given) or _capture_of(given, in_folder)]
            reason = (
                Reason.REFERENCE
                if Path(os.path.abspath(given)) in serving
                else _why_a_copy(capture, is_scanned)
            )
            if reason:
                on_pass(given, reason)
                continue
        nothing = True
        for capture in found:
            nothing = False
            if capture.files not in seen:
                yield capture
            if capture.key is not None or capture.is_cube:
                seen.add(capture.files)
        if nothing:
            yield Capture(given, problem=NO_IMAGES)


def references_of(capture: Capture) -> dict[Role, Capture]:
    """The white and dark references that lie beside an ENVI cube or a TIFF."""
    if capture.key is not None or not _is_instruments(capture.files[0].name):
        return {}
    return {role: _alone(path) for role, path in references_beside(capture.files[0]).items()}


def _alone(path: Path) -> Capture:
    """One TIFF, or an ENVI header with its data, without listing their folder."""
    if suffix_of(path.name) != HEADER_SUFFIX:
        return Capture(str(path), (path,))
    names = [
        path.stem + spelt for suffix in ("", *CUBE_SUFFIXES) for spelt in (suffix, suffix.upper())
    ]
    present = [name for name in names if path.with_name(name).is_file()]
    lacking = Capture(str(path), (path,), problem=refusal(path.name))
    return _cubes(str(path.parent), [path.name, *present]).get(path.name, lacking)


def _is_instruments(name: str) -> bool:
    return suffix_of(name) in (HEADER_SUFFIX, *TIFF_SUFFIXES, *CUBE_SUFFIXES)


def _why_a_copy(capture: Capture, is_scanned: Callable[[Path], bool]) -> Reason | None:
    other = judged_instead(capture.files[0])
    if other is None or not is_scanned(other):
        return None
    return Reason.COPY if capture.is_cube else Reason.PREVIEW


def unreadable_folder(path: str, error: OSError) -> Capture:
    return Capture(path, problem=f"cannot read the folder: {error.strerror}")


def sort_out(
    folder: str,
    names: Collection[str],
    on_pass: OnPass,
    header_of: HeaderReader = read_header,
    is_scanned: Callable[[Path], bool] | None = None,
) -> Iterator[Capture]:
    """The captures among the files `names` in `folder`. `on_pass` hears of the other files.

    A copy of a cube is one of those if the cube `is_scanned`; by default, if it is in or under
    `folder`.
    """
    is_scanned = is_scanned or (lambda path: path.is_relative_to(os.path.abspath(folder)))
    for capture in _captures(folder, names, on_pass, header_of):
        first = capture.files[0]
        reference = capture.key is None and _is_instruments(first.name) and is_reference(first)
        if reason := Reason.REFERENCE if reference else _why_a_copy(capture, is_scanned):
            for file in capture.files:
                on_pass(os.path.join(folder, file.name), reason)
        else:
            yield capture


def _captures(
    folder: str, names: Collection[str], on_pass: OnPass, header_of: HeaderReader
) -> Iterator[Capture]:
    cubes, photos = _cubes(folder, names), photo_stems(names)
    pictures = []
    for name in sorted(set(names) - set(cubes), key=natural_order):
        if reason := reason_to_pass(folder, name, photos):
            on_pass(os.path.join(folder, name), reason)
        else:
            pictures.append(name)
    yield from sorted(set(cubes.values()), key=lambda cube: natural_order(cube.source))
    for capture in _group(folder, pictures, header_of):
        for companion in capture.companions:
            on_pass(os.path.join(folder, companion.name), Reason.COMPANION)
        yield capture


def _cubes(folder: str, names: Collection[str]) -> dict[str, Capture]:
    """By the name of either file: cube.hdr goes with cube, or cube.raw; so does cube.raw.hdr."""
    headers = [name for name in names if suffix_of(name) == HEADER_SUFFIX and not is_hidden(name)]
    by_lower = {name.lower(): name for name in names} if headers else {}
    cubes: dict[str, Capture] = {}
    for header in sorted(headers):
        stem = header[: -len(HEADER_SUFFIX)].lower()
        for data in (by_lower.get(stem + suffix) for suffix in ("", *sorted(CUBE_SUFFIXES))):
            if data and data not in cubes and suffix_of(data) not in TIFF_SUFFIXES:
                files = (Path(folder, header), Path(folder, data))
                cubes[header] = cubes[data] = Capture(os.path.join(folder, header), files)
                break
    return cubes


def _group(folder: str, names: list[str], header_of: HeaderReader) -> Iterator[Capture]:
    """The captures among the pictures `names`, in that order."""
    refused = {name: problem for name in names if (problem := refusal(name))}
    ordered = [name for name in names if name not in refused]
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
        by_name |= {file.name: capture for file in (*capture.files, *capture.companions)}
    given: set[Capture] = set()
    for name in names:
        if name not in by_name:
            path = os.path.join(folder, name)
            yield Capture(path, (Path(path),), problem=refused.get(name))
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
        files = [*colour[:1], *files]
    # Any other photo that shares the name is a frame of its own.
    companions = [name for name in colour if _is_cameras_view(name)]
    fuller = max((kind for kind in kinds if own < kind), key=len, default=own)
    return Capture(
        os.path.join(folder, files[0]),
        tuple(Path(folder, name) for name in files),
        key,
        () if own_camera else tuple(sorted(bands.identify(part) or part for part in fuller - own)),
        tuple(Path(folder, name) for name in companions),
    )


def _is_cameras_view(name: str) -> bool:
    parsed = parse_name(name)
    return parsed is not None and parsed.part == COLOUR and bool(parsed.expected)


def _walk(top: str, on_pass: OnPass, is_scanned: Callable[[Path], bool]) -> Iterator[Capture]:
    problems: list[OSError] = []
    followed: list[str] = []
    for folder, subfolders, names in os.walk(top, onerror=problems.append, followlinks=True):
        ordered, subfolders[:] = sorted(subfolders, key=natural_order), []
        for name in ordered:
            if reason := reason_to_skip(path := os.path.join(folder, name), top, followed):
                on_pass(path, reason)
            else:
                subfolders.append(name)
        yield from sort_out(folder, names, on_pass, is_scanned=is_scanned)
    yield from (unreadable_folder(str(error.filename), error) for error in problems)


def _by_file(folder: str) -> dict[Path, Capture]:
    try:
        with os.scandir(folder or ".") as entries:
            names = [entry.name for entry in entries if not os.path.isdir(entry)]
    except OSError:
        return {}
    return {
        file: capture
        for capture in _captures(folder, names, lambda _path, _reason: None, read_header)
        if capture.key is not None or capture.is_cube
        for file in capture.files
    }


def _capture_of(given: str, in_folder: Callable[[str], dict[Path, Capture]]) -> Capture:
    """The capture that one named file belongs to. The folder is listed only where it may matter."""
    path, folder = Path(given), os.path.dirname(given)
    name = parse_name(path.name)
    joined = (
        depends_on_neighbour(path.name)
        or (name is not None and name.part == COLOUR)
        or membership(path, read_header) is not None
        or any(
            os.path.exists(os.path.join(folder, f"{path.stem}_{band}{suffix}"))
            for band in ("nir", "NIR")
            for suffix in {path.suffix, ".tif", ".TIF", ".tiff", ".png"}
        )
    )
    capture = in_folder(folder).get(path) if joined else None
    if capture is None:
        problem = refusal(path.name)
        return Capture(given, (path,), problem=problem if problem and path.exists() else None)
    return replace(capture, source=given)


def memory_share(capture: object) -> float:
    """How much of the memory for frames in flight this one takes, for `map_ahead`."""
    if not isinstance(capture, Capture) or capture.problem:
        return 0
    if capture.is_cube:
        return math.inf
    return sum(map(_decoded_bytes, capture.files)) / _BYTES_AT_ONCE


def _decoded_bytes(path: Path) -> int:
    """From the header: a PNG of a few hundred kilobytes may hold a hundred megapixels."""
    try:
        size = path.stat().st_size
    except OSError:
        return 0
    if size < _SMALL_JPEG and suffix_of(path.name) in (".jpg", ".jpeg"):
        return size
    header = read_header(path)
    return max(header.decoded_bytes, size) if header else 0
