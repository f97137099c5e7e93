"""ENVI cubes: a text header, which Spectral Python parses, and a file of bare numbers."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from spectral.io import envi

from leafcheck.arrays import Array
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames import bands
from leafcheck.frames.binning import Binner, Bins, plan_bins
from leafcheck.frames.cube import Cube, Reducer, Scaling, good_channels
from leafcheck.frames.files import open_file
from leafcheck.frames.metadata import Metadata
from leafcheck.frames.raster import MAX_BANDS, Raster
from leafcheck.frames.raw_cubes import INTERLEAVES, RawCube

warnings.filterwarnings("ignore", "Parameters with non-lowercase names", module="spectral")

MAX_CHANNELS = 2000  # imaging spectrometers have up to about a thousand
_LONGEST_HEADER = 1_000_000  # bytes; that many wavelengths and widths take a twentieth of it
# As a scale factor, these are a sensor's full scale or a default, and prove no reflectance.
_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)


def read_envi(header_path: Path, data_path: Path) -> Raster:
    header = _parse(header_path)
    try:
        envi.check_compatibility(header)
        layout = envi.gen_params(header)
        interleave = str(header["interleave"]).lower()
        nodata = float(header["data ignore value"]) if "data ignore value" in header else None
        good = [float(flag) != 0 for flag in _listed(header, "bbl")]
        scaling, reflectance = _scaling(header, layout.nbands)
        exposure = float(header["tint"]) if "tint" in header else None  # Specim's integration time
    except envi.EnviException as error:
        raise IncompleteError(f"its ENVI header cannot be used: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise FrameError(f"its ENVI header has a value that cannot be read: {error}") from error
    size, count = (layout.ncols, layout.nrows), layout.nbands
    if interleave not in INTERLEAVES or min(*size, count) < 1 or layout.offset < 0:
        raise FrameError("its ENVI header needs sizes above 0, and interleave bil, bip or bsq")
    if header.get("file compression", "0") != "0":
        raise FrameError("the cube is compressed; unzip it, and save it without compression")
    wavelengths = _wavelengths(header, count)
    good, dtype = good if len(good) == count else [True] * count, np.dtype(layout.dtype)
    if not any(good):
        raise FrameError("its header's bbl marks every band as bad")

    def reduce(reducer: Reducer) -> Array:
        with open_file(data_path) as file:
            return RawCube(file, layout.offset, size, count, dtype, interleave).reduced(reducer)

    metadata, cube = Metadata(linear=True, reflectance=reflectance, exposure=exposure), None
    if count <= MAX_BANDS:  # a few channels stay as they are
        bins: Bins = {str(at): [at] for at in range(count) if good[at]}
        metadata = replace(metadata, labels=_labels(header, wavelengths, count), good=tuple(good))
    else:
        usable = [value if ok else None for value, ok in zip(wavelengths, good, strict=True)]
        bins, cube = plan_bins(usable), Cube(*good_channels(usable), size, reduce, nodata, scaling)
        metadata = replace(metadata, labels=tuple(bins))
    binner = Binner(bins, size, dtype, nodata, scaling)
    with open_file(data_path) as file:
        pixels = RawCube(file, layout.offset, size, count, dtype, interleave).binned(binner)
    return Raster(pixels, size, metadata, response=binner.response, cube=cube)


def _parse(path: Path) -> dict[str, Any]:
    with open_file(path) as file:
        text = file.read(_LONGEST_HEADER).replace(b"\0", b"").decode("ascii", errors="ignore")
    # The parser takes only a path, in the locale's encoding: a BOM, UTF-16 or a "°C" would stop it.
    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, "cube.hdr")).write_text(text)
        try:
            return {"byte order": "0", **envi.read_envi_header(str(plain))}  # PlantCV omits it
        except envi.EnviException as error:
            raise IncompleteError("its ENVI header is cut short or damaged") from error


def _wavelengths(header: dict[str, Any], count: int) -> list[float | None]:
    """Empty where the header names none, which only a few bands can do without."""
    if count > MAX_CHANNELS:
        raise FrameError(f"{count} bands is over the limit of {MAX_CHANNELS}; save fewer")
    stated, names = _listed(header, "wavelength"), _listed(header, "band names")
    if stated and len(stated) != count:
        raise FrameError(f"its header lists {len(stated)} wavelengths for {count} bands")
    wavelengths = [_nanometres(text) for text in stated] or list(map(bands.wavelength, names))
    if len(wavelengths) == count and any(wavelengths):
        return wavelengths
    if count > MAX_BANDS:
        raise FrameError(
            f"its ENVI header names no wavelengths for its {count} bands; "
            "add them as a line like wavelength = {397.3, 400.2, ...}"
        )
    return []


def _labels(header: dict[str, Any], wavelengths: list[float | None], count: int) -> tuple[str, ...]:
    labels = [f"{value or 0:g} nm" for value in wavelengths] or _listed(header, "band names")
    return tuple(labels) if len(labels) == count and any(map(bands.identify, labels)) else ()


def _scaling(header: dict[str, Any], count: int) -> tuple[Scaling | None, bool]:
    """How the stored values become light, if they are not; and whether that is reflectance."""

    def values(key: str, usual: float) -> Array:
        listed = np.array(_listed(header, key) or [str(usual)], float)
        if len(listed) not in (1, count) or not np.isfinite(listed).all():
            raise ValueError(f"{key} needs a number for each of its {count} bands")
        return np.resize(listed, min(count, MAX_CHANNELS))

    to_reflectance = "data reflectance gain values" in header
    kind = "data reflectance" if to_reflectance else "data"
    gain, offset = values(f"{kind} gain values", 1), values(f"{kind} offset values", 0)
    factor = values("reflectance scale factor", 1)
    if (gain <= 0).any() or (factor <= 0).any():
        raise ValueError("gain values and the reflectance scale factor must be above 0")
    if not to_reflectance:
        gain, offset = gain / factor, offset / factor
    scaling = Scaling(gain, offset) if (gain != 1).any() or offset.any() else None
    return scaling, to_reflectance or not np.isin(factor, _FULL_SCALES).all()


def _nanometres(text: str) -> float | None:
    try:
        return bands.wavelength(f"{float(text):.6f}")
    except ValueError:
        return bands.wavelength(text)


def _listed(header: dict[str, Any], key: str) -> list[str]:
    values = header.get(key, [])
    return [value for value in (values.split(",") if isinstance(values, str) else values) if value]
