"""What EXIF and XMP say about a file's bands, exposure, time and place."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from leafcheck.frames.frame import GeoTag, Position

# MAPIR's filters, as the three channels hold them; numbers are nanometres.
_MAPIR = {"RGN": ("R", "G", "NIR"), "NGB": ("NIR", "G", "B"), "OCN": ("615", "490", "808")}
_XMP_PROPERTY = re.compile(r'\s[\w-]+:(\w+)\s*=\s*["\']([^"\']*)["\']')
_XMP_ELEMENT = re.compile(r"<(?!rdf:|x:)[\w-]+:(\w+)(?:\s[^<>]*)?>((?:[^<]|</?rdf:[^<>]*>)*)")
_LONGEST_XMP = 200_000
# Old RedEdge firmware writes the first for the second (micasense/imageprocessing, metadata.py).
_MISREPORTED_SECONDS, _TRUE_SECONDS = 1 / 6329, 0.000274


@dataclass(frozen=True)
class Metadata:
    labels: tuple[str, ...] = ()  # one for each band, as the file spells them
    camera: str = ""
    capture_id: str | None = None
    black: float | None = None
    gain: float | None = None  # to radiance: the band's sensitivity over its exposure and gain
    row_slope: float = 0  # MicaSense: each row reads higher than the first by this share a row
    irradiance: float | None = None  # DJI: what the sun sensor read in this band
    linear: bool = False  # proportional to light, though it has no black level
    reflectance: bool = False  # the lamp's colour has been divided out
    exposure: float | None = None  # of a cube, in its instrument's own unit
    good: tuple[bool, ...] = ()  # for each of `labels`, where the pixels leave out bad bands
    bit_depth: int | None = None
    captured: str | None = None
    position: Position | None = None
    colour_profile: bytes | None = None  # ICC
    pixels_per_cm: float | None = None
    georeference: tuple[GeoTag, ...] | None = None


def describe(tags: Mapping[str, Any], xmp: str) -> Metadata:
    """Metadata from TIFF, EXIF and GPS `tags` by name, with rationals as floats, and XMP text."""
    properties = xmp_properties(xmp)
    camera = f"{tags.get('Make', '')} {tags.get('Model', '')}".replace("\0", "").strip()
    ids = properties.get("CaptureId") or properties.get("CaptureUUID")
    seconds = _exposure_time(tags, properties, camera)
    is_dji = "SensorGainAdjustment" in properties  # MicaSense's `Irradiance` needs the sun's angle
    return Metadata(
        labels=_labels(properties, camera),
        camera=camera,
        capture_id=ids[0] if ids else None,
        black=_black(tags, properties),
        gain=_gain(tags, properties, seconds) if seconds else None,
        row_slope=_row_slope(properties, seconds) if seconds else 0,
        irradiance=_mean(properties.get("Irradiance")) if is_dji else None,
        captured=_time(tags),
        position=_position(tags, properties),
    )


def xmp_properties(xmp: str) -> dict[str, list[str]]:
    """Values by local name, whether written as attributes, elements or sequences.

    Cameras write XMP that is not well-formed XML, and each in its own namespace.
    """
    xmp = xmp[:_LONGEST_XMP]
    found = {name: [value] for name, value in _XMP_PROPERTY.findall(xmp)}
    for name, inner in _XMP_ELEMENT.findall(xmp):
        found[name] = [text.strip() for text in re.split(r"<[^<>]*>", inner) if text.strip()]
    return found


def _labels(properties: Mapping[str, list[str]], camera: str) -> tuple[str, ...]:
    if (mapir := re.search(r"(?i)survey\w*?[_ ](RGN|NGB|OCN)", camera)) is not None:
        return _MAPIR[mapir[1].upper()]
    names, wavelengths = properties.get("BandName", []), properties.get("CentralWavelength", [])
    if len(names) == len(wavelengths):
        return tuple(f"{name} {centre}" for name, centre in zip(names, wavelengths, strict=True))
    return tuple(names or wavelengths)


def _numbers(value: Any) -> list[float]:
    """The finite numbers in a tag or property; none when it holds anything else."""
    parts = value if isinstance(value, (list, tuple)) else [value]
    try:
        numbers = [float(piece) for part in parts for piece in str(part).split(",")]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _mean(value: Any) -> float | None:
    numbers = _numbers(value)
    return sum(numbers) / len(numbers) if numbers else None


def _sensor_model(properties: Mapping[str, list[str]]) -> list[float] | None:
    """Parrot's A, B and C: light is (pixel - B) / (A * exposure + C)."""
    model = _numbers(properties.get("SensorModel"))
    return model if len(model) == 3 and model[0] > 0 else None


def _black(tags: Mapping[str, Any], properties: Mapping[str, list[str]]) -> float | None:
    if model := _sensor_model(properties):
        return model[1]
    return _mean(
        tags.get("BlackLevel") or properties.get("BlackLevel") or properties.get("BlackCurrent")
    )


def _exposure_time(
    tags: Mapping[str, Any], properties: Mapping[str, list[str]], camera: str
) -> float | None:
    microseconds = _mean(properties.get("ExposureTime"))  # DJI's, finer than its EXIF
    seconds = microseconds / 1e6 if microseconds else _mean(tags.get("ExposureTime"))
    if not seconds or seconds < 0:
        return None
    if "rededge" in camera.lower() and abs(seconds - _MISREPORTED_SECONDS) < 1e-6:
        return _TRUE_SECONDS
    return seconds


def _gain(tags: Mapping[str, Any], properties: Mapping[str, list[str]], seconds: float) -> float:
    iso = _mean(tags.get("ISOSpeed") or tags.get("ISOSpeedRatings")) or 100
    exposure = seconds * (_mean(properties.get("SensorGain")) or iso / 100)
    if model := _sensor_model(properties):
        return 1 / (model[0] * exposure + max(model[2], 0))
    factors = properties.get("RadiometricCalibration") or properties.get("SensorGainAdjustment")
    return (_numbers(factors) or [1.0])[0] / exposure


def _row_slope(properties: Mapping[str, list[str]], seconds: float) -> float:
    """MicaSense's model divides row y by 1 + a2 * y / exposure - a3 * y."""
    factors = _numbers(properties.get("RadiometricCalibration"))
    return factors[1] / seconds - factors[2] if len(factors) == 3 else 0


def _time(tags: Mapping[str, Any]) -> str | None:
    stamp = str(tags.get("DateTimeOriginal") or tags.get("DateTime") or "")[:19]
    if not stamp:
        return None
    with suppress(ValueError):
        local = datetime.fromisoformat(stamp[:10].replace(":", "-") + stamp[10:]).isoformat()
        zone = str(tags.get("OffsetTimeOriginal", ""))
        return local + zone if re.fullmatch(r"[+-]\d\d:\d\d", zone) else local
    return None


def _position(tags: Mapping[str, Any], properties: Mapping[str, list[str]]) -> Position | None:
    def degrees(axis: str, negative: str) -> float | None:
        if parts := _numbers(tags.get(f"GPS{axis}")):
            size = sum(part / 60**rank for rank, part in enumerate(parts))
            return (
                -size if str(tags.get(f"GPS{axis}Ref", "")).upper().startswith(negative) else size
            )
        return _mean(properties.get(f"Gps{axis}"))

    latitude, longitude = degrees("Latitude", "S"), degrees("Longitude", "W")
    if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
        return None
    if tags.get("GPSStatus") == "V" or latitude == longitude == 0:  # the receiver had no fix
        return None
    altitude = _mean(tags.get("GPSAltitude"))
    if altitude and tags.get("GPSAltitudeRef") in (1, b"\x01"):
        altitude = -altitude
    return Position(round(latitude, 7), round(longitude, 7), altitude)
