"""A TIFF's metadata, and the band names that GDAL, OME and ImageJ leave in it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import DATATYPE, TiffFile, TiffPage

from leafcheck.frames import bands
from leafcheck.frames.metadata import Metadata, describe
from leafcheck.frames.naming import parse_name

_TAGS = {
    271: "Make",
    272: "Model",
    306: "DateTime",
    700: "XMP",
    34665: "Exif",
    34853: "GPS",
    50714: "BlackLevel",
}
_PAGE_NAME, _GDAL_METADATA = 285, 42112
_RATIONALS = ("ExposureTime", "GPSLatitude", "GPSLongitude", "GPSAltitude")


def describe_tiff(tiff: TiffFile, pages: list[TiffPage], count: int) -> Metadata:
    metadata = _describe_page(pages[0])
    for labels in _candidates(tiff, pages, metadata, count):
        if len(labels) == count and any(map(bands.identify, labels)):
            return replace(metadata, labels=tuple(labels))
    return replace(metadata, labels=())


def _candidates(
    tiff: TiffFile, pages: list[TiffPage], first: Metadata, count: int
) -> Iterator[Sequence[str]]:
    """Lists of labels, the most trustworthy first."""
    yield _gdal(pages[0], count)
    yield _ome(tiff)
    yield _imagej(tiff)
    yield [*first.labels, *(label for page in pages[1:] for label in _describe_page(page).labels)]
    yield first.labels
    yield [str(page.tags.valueof(_PAGE_NAME, "")) for page in pages]
    yield [page.description if len(page.description) < 24 else "" for page in pages]


def _describe_page(page: TiffPage) -> Metadata:
    # By number: tifffile finds a tag by name only by working out the name of every tag.
    found = {name: tag for code, name in _TAGS.items() if (tag := page.tags.get(code)) is not None}
    tags: dict[str, Any] = {name: tag.value for name, tag in found.items()}
    tags |= tags.pop("Exif", {}) | tags.pop("GPS", {})
    tags |= {name: _quotients(tags[name]) for name in _RATIONALS if name in tags}
    if "BlackLevel" in found and found["BlackLevel"].dtype == DATATYPE.RATIONAL:
        tags["BlackLevel"] = _quotients(tags["BlackLevel"])
    xmp = tags.pop("XMP", b"")
    return describe(tags, xmp if isinstance(xmp, str) else bytes(xmp).decode(errors="replace"))


def _quotients(value: Any) -> Any:
    """tifffile gives rationals as a flat tuple of numerators and denominators."""
    if not isinstance(value, tuple):
        return value
    return [top / bottom for top, bottom in zip(value[::2], value[1::2], strict=False) if bottom]


def _elements(xml: str | None, name: str) -> list[ElementTree.Element]:
    with suppress(ElementTree.ParseError):
        return ElementTree.fromstring(xml or "").findall(f".//{{*}}{name}")
    return []


def _gdal(page: TiffPage, count: int) -> list[str]:
    items = _elements(page.tags.valueof(_GDAL_METADATA), "Item")
    if not items:
        return []
    for key in ("description", "wavelength", "central_wavelength_um", "colorinterp"):
        texts = {
            item.get("sample"): item.text or ""
            for item in items
            if item.get("name", "").lower() == key
        }
        labels = [texts.get(str(sample), "") for sample in range(count)]
        if sum(bool(bands.identify(label)) for label in labels) > 1:
            return labels
    return []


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
