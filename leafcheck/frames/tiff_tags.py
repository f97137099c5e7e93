"""A TIFF's metadata, and the band names that GDAL, OME and ImageJ leave in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import DATATYPE, TiffFile, TiffPage

from leafcheck.frames import bands
from leafcheck.frames.frame import GeoTag
from leafcheck.frames.metadata import Metadata, describe
from leafcheck.frames.naming import parse_name
from leafcheck.frames.resolution import CM_PER_INCH, scanner_scale

_XMP = 700
_TAGS = {
    271: "Make",
    272: "Model",
    305: "Software",
    306: "DateTime",
    _XMP: "XMP",
    34665: "Exif",
    34853: "GPS",
    50714: "BlackLevel",
}
_ORIENTATION, _PAGE_NAME, _ICC_PROFILE = 274, 285, 34675
_GDAL_METADATA, _GDAL_NODATA = 42112, 42113
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
_UNITS_PER_INCH = {2: 1, 3: CM_PER_INCH}  # by ResolutionUnit; 1 is no unit at all
# Pixel scale, tie points, transformation, the three that hold the keys, and RPC coefficients.
_GEOTIFF = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_WAVELENGTH_LIST = re.compile(r"""(?i)wavelengths?(?:_nm)?["']?\s*[=:>]\s*[\[{]([^\]}]*)""")
_RATIONALS = ("ExposureTime", "GPSLatitude", "GPSLongitude", "GPSAltitude")


def describe_tiff(tiff: TiffFile, pages: list[TiffPage], count: int) -> Metadata:
    metadata = _describe_page(pages[0])
    for labels in _candidates(tiff, pages, metadata, count):
        if len(labels) == count and any(map(bands.identify, labels)):
            return replace(metadata, labels=tuple(labels))
    return replace(metadata, labels=())


def wavelengths_of(tiff: TiffFile, pages: list[TiffPage], count: int) -> list[float | None]:
    """In nanometres, from the first list of labels that gives most bands one; else none."""
    for labels in _candidates(tiff, pages, _describe_page(pages[0]), count):
        found = [bands.wavelength(label) for label in labels]
        if len(found) == count and found.count(None) < count / 2:
            return found
    return []


def capture_id_of(page: TiffPage) -> str | None:
    return None if page.tags.get(_XMP) is None else _describe_page(page).capture_id


def orientation_of(page: TiffPage) -> int:
    return int(page.tags.valueof(_ORIENTATION, 1))


def nodata_of(page: TiffPage) -> float | None:
    text: Any = page.tags.valueof(_GDAL_NODATA)
    return None if text is None else float(text.replace(",", "."))


def _candidates(
    tiff: TiffFile, pages: list[TiffPage], first: Metadata, count: int
) -> Iterator[Sequence[str]]:
    """Lists of labels, the most trustworthy first."""
    yield from _gdal(pages[0], count)
    yield _ome(tiff)
    yield _imagej(tiff)
    yield [*first.labels, *(label for page in pages[1:] for label in _describe_page(page).labels)]
    yield first.labels
    yield [str(page.tags.valueof(_PAGE_NAME, "")) for page in pages]
    yield [page.description if len(page.description) < 24 else "" for page in pages]
    yield _listed_wavelengths(pages[0])


def _describe_page(page: TiffPage) -> Metadata:
    # By number: tifffile finds a tag by name only by working out the name of every tag.
    found = {name: tag for code, name in _TAGS.items() if (tag := page.tags.get(code)) is not None}
    tags: dict[str, Any] = {name: tag.value for name, tag in found.items()}
    tags |= tags.pop("Exif", {}) | tags.pop("GPS", {})
    tags |= {name: _quotients(tags[name]) for name in _RATIONALS if name in tags}
    if "BlackLevel" in found and found["BlackLevel"].dtype == DATATYPE.RATIONAL:
        tags["BlackLevel"] = _quotients(tags["BlackLevel"])
    xmp = tags.pop("XMP", b"")
    xmp = xmp if isinstance(xmp, str) else bytes(xmp).decode(errors="replace")
    georeference, dpi = _georeference(page), _dpi(page)
    profile = page.tags.valueof(_ICC_PROFILE)
    return replace(
        describe(tags, xmp),
        colour_profile=profile if isinstance(profile, bytes) else None,
        pixels_per_cm=None
        if georeference
        else scanner_scale(dpi, (page.imagewidth, page.imagelength), tags, xmp),
        georeference=georeference,
    )


def _dpi(page: TiffPage) -> tuple[float, float] | None:
    across, down = (_quotients(page.tags.valueof(code)) for code in (_X_RESOLUTION, _Y_RESOLUTION))
    unit = _UNITS_PER_INCH.get(page.tags.valueof(_RESOLUTION_UNIT, 2))
    known = unit and isinstance(across, list) and isinstance(down, list) and across and down
    return (across[0] * unit, down[0] * unit) if known else None


def _georeference(page: TiffPage) -> tuple[GeoTag, ...] | None:
    """None too for a picture that is stored turned: the tags would not fit it upright."""
    tags = [tag for code in _GEOTIFF if (tag := page.tags.get(code)) is not None]
    if not tags or orientation_of(page) != 1:
        return None
    return tuple(GeoTag(tag.code, int(tag.dtype), tag.count, tag.value) for tag in tags)


def _quotients(value: Any) -> Any:
    """tifffile gives rationals as a flat tuple of numerators and denominators."""
    if not isinstance(value, tuple):
        return value
    return [top / bottom for top, bottom in zip(value[::2], value[1::2], strict=False) if bottom]


def _elements(xml: str | None, name: str) -> list[ElementTree.Element]:
    with suppress(ElementTree.ParseError):
        return ElementTree.fromstring(xml).findall(f".//{{*}}{name}") if xml else []
    return []


def _gdal(page: TiffPage, count: int) -> Iterator[list[str]]:
    items = _elements(page.tags.valueof(_GDAL_METADATA), "Item")
    for key in (
        ("description", "wavelength", "central_wavelength_um", "colorinterp") if items else ()
    ):
        texts = {
            item.get("sample"): item.text or ""
            for item in items
            if item.get("name", "").lower() == key
        }
        labels = [texts.get(str(sample), "") for sample in range(count)]
        if str(count) not in texts and sum(bool(bands.identify(label)) for label in labels) > 1:
            yield labels


def _listed_wavelengths(page: TiffPage) -> list[str]:
    """One list for the whole file, as in an ENVI header or in tifffile's JSON description."""
    text = f"{page.description} {page.tags.valueof(_GDAL_METADATA, '')}"
    listed = _WAVELENGTH_LIST.search(text)
    return re.findall(r"[\d.]+", listed[1]) if listed else []


def _ome(tiff: TiffFile) -> list[str]:
    channels = _elements(tiff.ome_metadata, "Channel")
    return [
        f"{one.get('Name', '')} {one.get('EmissionWavelength', '')}".strip() for one in channels
    ]


def _imagej(tiff: TiffFile) -> list[str]:
    """A stack that ImageJ made from files is labelled with their names."""
    labels = (tiff.imagej_metadata or {}).get("Labels", [])
    lines = [
        str(label).partition("\n")[0] for label in ([labels] if isinstance(labels, str) else labels)
    ]
    names = [
        None if bands.identify(line) else parse_name(line if "." in line else f"{line}.tif")
        for line in lines
    ]
    return [name.part if name else line for name, line in zip(names, lines, strict=True)]
