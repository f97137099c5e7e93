"""A TIFF's metadata, and the band names that GDAL, OME and ImageJ leave in it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from tifffile import DATATYPE, TiffFile, TiffPage

from leafcheck.frames import bands
from leafcheck.frames.metadata import Metadata, describe

_RATIONALS = ("ExposureTime", "GPSLatitude", "GPSLongitude", "GPSAltitude")


def describe_tiff(tiff: TiffFile, pages: list[TiffPage], count: int) -> Metadata:
    metadata = _describe_page(pages[0])
    for labels in (
        _gdal(pages[0], count),
        _ome(tiff),
        _imagej(tiff),
        metadata.labels,
        [label for page in pages[1:] for label in _describe_page(page).labels[:1]],
        [str(page.tags.valueof("PageName", "")) for page in pages],
        [page.description if len(page.description) < 24 else "" for page in pages],
    ):
        if len(labels) == count - 1 and len(metadata.labels) == 1 and len(pages) == count:
            labels = [*metadata.labels, *labels]  # XMP on every page
        if len(labels) == count and any(map(bands.identify, labels)):
            return replace(metadata, labels=tuple(labels))
    return replace(metadata, labels=())


def _describe_page(page: TiffPage) -> Metadata:
    tags: dict[str, Any] = {
        name: page.tags.valueof(name) for name in ("Make", "Model", "DateTime") if name in page.tags
    }
    tags |= page.tags.valueof("ExifTag", {}) | page.tags.valueof("GPSTag", {})
    tags |= {name: _quotients(tags[name]) for name in _RATIONALS if name in tags}
    if (black := page.tags.get("BlackLevel")) is not None:
        tags["BlackLevel"] = (
            _quotients(black.value) if black.dtype == DATATYPE.RATIONAL else black.value
        )
    xmp = page.tags.valueof("XMP", b"")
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
    items = _elements(page.tags.valueof("GDAL_METADATA"), "Item")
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
    labels = (tiff.imagej_metadata or {}).get("Labels", [])
    return [
        str(label).partition("\n")[0] for label in ([labels] if isinstance(labels, str) else labels)
    ]
