"""Which of a folder's files are frames. Each of the others is counted, with the reason."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from enum import Enum
from pathlib import Path

from leafcheck.frames.cameras.sources import VIDEO_SUFFIXES
from leafcheck.frames.files import first_bytes
from leafcheck.frames.formats import READ, format_of
from leafcheck.frames.naming import is_index_picture
from leafcheck.text import count


def _suffixes(words: str) -> frozenset[str]:
    return frozenset(f".{word}" for word in words.split())


TIFF_SUFFIXES = _suffixes("tif tiff btf tf8")
CUBE_SUFFIXES = _suffixes("bil bip bsq raw img dat bin cube hyspex")
HEADER_SUFFIX = ".hdr"
_READ = TIFF_SUFFIXES | _suffixes("jpg jpeg jpe jfif mpo png heic heif hif avif webp bmp dib gif")
_CAMERA_RAW = _suffixes(
    "dng cr2 cr3 crw nef nrw arw srf sr2 orf rw2 raf srw pef x3f 3fr iiq gpr raw"
)
_UNREAD = _suffixes(
    "jxl jp2 j2k jpf jpx jxr wdp jls psd psb xcf kra ppm pgm pbm pnm pam pfm tga pcx exr qoi "
    "fits czi nd2 lif dcm"
)
_CUBE_ONLY = _suffixes("bil bip bsq hyspex")
_PAIRED = CUBE_SUFFIXES | _CAMERA_RAW | {HEADER_SUFFIX, ""}
_UNFINISHED = _suffixes("part partial filepart crdownload download tmp temp")
_PREVIEWS = _suffixes("thm ovr msk")  # pictures inside, but of another file
RASTERS = (".reflectance.tif", ".imagej.tif", ".ndvi.tif", ".heat.tif")
OVERLAY, MASK, SPECTRUM_PLOT = ".overlay.jpg", ".mask.png", ".spectrum.svg"
OWN_OUTPUT = (OVERLAY, MASK, SPECTRUM_PLOT, *RASTERS)
_SYSTEM = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
_EXAMPLES = 2  # names shown for each reason


class Reason(Enum):
    """Why a file is not judged, worded to follow a count."""

    NO_PICTURE = "with no picture"
    HIDDEN = "hidden"
    OWN_OUTPUT = "written by leafcheck"
    VIDEO = "video, for `leafcheck scan FILE`"
    UNFINISHED = "still being copied"
    PREVIEW = "preview of another file"
    RAW_TWIN = "camera raw beside its photo"
    COMPANION = "extra view from a multispectral camera"
    REFERENCE = "white or dark reference"
    COPY = "raw or reflectance copy of a cube"
    LINK = "link to nothing, or to a folder that is read anyway"
    UNLABELLED = "in no label's subfolder"
    EMPTY = "folder with no images"


OnPass = Callable[[str, Reason], None]


class PassedOver(dict[str, Reason]):
    """The files that were not judged, by path."""

    def add(self, path: str, reason: Reason) -> None:
        self[path] = reason

    @property
    def summary(self) -> str:
        """One line; empty where nothing was passed over."""
        names = defaultdict(list)
        for path, reason in self.items():
            names[reason].append(os.path.basename(path))
        parts = [
            f"{len(names[reason]):,} {reason.value} ({_examples(names[reason])})"
            for reason in Reason
            if reason in names
        ]
        return f"passed over {count(len(self), 'file')}: {'; '.join(parts)}" if self else ""


def _examples(names: list[str]) -> str:
    return ", ".join(names[:_EXAMPLES] + ["..."] * (len(names) > _EXAMPLES))


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM


def photo_stems(names: Iterable[str]) -> set[str]:
    return {os.path.splitext(name)[0].lower() for name in names if suffix_of(name) in _READ}


def reason_by_name(name: str) -> Reason | None:
    """Why a file is passed over, whatever it holds and whatever lies beside it."""
    suffix = suffix_of(name)
    if is_hidden(name):
        return Reason.HIDDEN
    if name.lower().endswith(OWN_OUTPUT):
        return Reason.OWN_OUTPUT
    if suffix in VIDEO_SUFFIXES:
        return Reason.VIDEO
    if suffix in _UNFINISHED:
        return Reason.UNFINISHED
    if suffix in _PREVIEWS:
        return Reason.PREVIEW
    return Reason.COMPANION if is_index_picture(name) else None


def reason_to_pass(folder: str, name: str, photos: Collection[str]) -> Reason | None:
    """None for a file that gets a verdict or an error. `photos` are the folder's `photo_stems`."""
    suffix = suffix_of(name)
    if (reason := reason_by_name(name)) or suffix in _READ | _UNREAD | _CUBE_ONLY:
        return reason
    twin = os.path.splitext(name)[0].lower() in photos
    if suffix in _CAMERA_RAW:
        return Reason.RAW_TWIN if twin else None
    if suffix == HEADER_SUFFIX:  # GDAL and ENVI put one beside a TIFF too
        return Reason.NO_PICTURE if twin or suffix_of(name[:-4]) in _READ else None
    path = Path(folder, name)
    if format_of(first_bytes(path)):
        return None
    return Reason.NO_PICTURE if os.path.exists(path) else Reason.LINK


def depends_on_neighbour(name: str) -> bool:
    """Whether a file of the same stem can change what this one is: ENVI files, and camera raws."""
    return suffix_of(name) in _PAIRED


def refusal(name: str) -> str | None:
    """Why a picture cannot be judged, where its name tells. Most raw files would pass for TIFFs."""
    suffix = suffix_of(name)
    if is_index_picture(name):
        return "it is a Mavic 3M's false-colour index picture; scan the capture's _MS_ files"
    if suffix in _CUBE_ONLY:
        return "the cube has no ENVI header (.hdr) beside it"
    if suffix == HEADER_SUFFIX:
        return f"no ENVI data file lies beside it; if it is a picture, save it as {READ}"
    if suffix in _CAMERA_RAW:
        cube = ", or put its ENVI header (.hdr) beside it" if suffix in CUBE_SUFFIXES else ""
        return f"camera raw files are not read; export it as JPEG or TIFF{cube}"
    if suffix in _UNREAD:
        return f"{suffix} pictures are not read; save it as {READ}"
    return None


def reason_to_skip(subfolder: str, root: str, followed: list[str]) -> Reason | None:
    """Why a folder under `root` is not entered. Adds to `followed` the target of a link that is."""
    if is_hidden(os.path.basename(subfolder)):
        return Reason.HIDDEN
    if not os.path.islink(subfolder):
        return None
    target = Path(os.path.realpath(subfolder))
    for top in map(Path, (os.path.realpath(root), *followed)):
        inside = target.is_relative_to(top) and not any(
            map(is_hidden, target.relative_to(top).parts)
        )
        if inside or top.is_relative_to(target):
            return Reason.LINK
    followed.append(str(target))
    return None
