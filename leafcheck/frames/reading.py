"""Turn a capture's files, or an array, into a frame whose every band has a name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from leafcheck.arrays import Array, halve, resize, size_of
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames import bands, samples
from leafcheck.frames.captures import Capture, references_of
from leafcheck.frames.colour import ToSrgb, conversion
from leafcheck.frames.files import read_raster
from leafcheck.frames.frame import Balance, Frame, Response
from leafcheck.frames.instruments import Role, is_reflectance
from leafcheck.frames.metadata import Metadata
from leafcheck.frames.naming import COLOUR, MICASENSE_ORDER, bands_of_camera, parse_name
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.passing import depends_on_neighbour
from leafcheck.frames.pillow_images import raster_of
from leafcheck.frames.radiometry import response_of
from leafcheck.frames.raster import MAX_BANDS, Raster, check_size
from leafcheck.frames.reflectance import with_own_references

_SMALLEST_REDUCED = 480  # shorter side of a capture as first looked at


def read_frame(capture: Capture, options: ReadOptions) -> Frame:
    """With the white and dark references that the instrument saved beside it applied."""
    frame = read_as_saved(capture, options)
    if frame.balance is not None or not (beside := references_of(capture)):
        return frame
    if options.has_reference and Role.WHITE not in beside:  # or the dark would be taken off twice
        return frame
    references = {}
    for role, own in beside.items():
        try:
            references[role] = read_as_saved(own, options)
        except FrameError as error:
            raise type(error)(f"its reference {own.files[0].name}: {error}") from error
    return with_own_references(
        frame, *map(references.get, (Role.WHITE, Role.DARK, Role.WHITE_DARK))
    )


def read_as_saved(capture: Capture, options: ReadOptions) -> Frame:
    if capture.problem:
        mendable = any(depends_on_neighbour(file.name) for file in capture.files)
        raise (IncompleteError if mendable else FrameError)(capture.problem)
    try:
        if capture.is_cube:
            from leafcheck.frames.envi import read_envi

            frame = _frame(read_envi(*capture.files), capture.source, options)
            copy = is_reflectance(capture.files[0].name)
            return replace(frame, balance=Balance.REFLECTANCE) if copy else frame
        if capture.key is None:
            return _frame(read_raster(capture.files[0]), capture.source, options)
        return _join(capture, options)
    except (MemoryError, cv2.error) as error:
        if isinstance(error, cv2.error) and error.code != cv2.Error.StsNoMem:
            raise
        raise FrameError("there is not enough memory to decode it; crop or shrink it") from None


def frame_from_image(image: Image.Image, options: ReadOptions, source: str = "array") -> Frame:
    """A frame from a Pillow image of any mode."""
    return _frame(raster_of(image), source, options)


def frame_from_array(array: Array, options: ReadOptions, source: str = "array") -> Frame:
    """A frame from (H, W, bands) or (bands, H, W) numbers; three unnamed bands are R, G and B."""
    if array.ndim != 3:
        raise FrameError(
            f"expected an array of height, width and bands, not one of shape {array.shape}"
        )
    if array.shape[0] <= MAX_BANDS < array.shape[2]:
        array = np.moveaxis(array, 0, -1)
    check_size(*size_of(array), array.shape[2])
    raster = Raster(samples.fill_gaps(array), size_of(array), may_hold_alpha=array.shape[2] == 4)
    return _frame(raster, source, options)


def _frame(raster: Raster, source: str, options: ReadOptions) -> Frame:
    pixels, metadata = raster.pixels, raster.metadata
    labels, stated = metadata.labels, options.bands
    named_as_band = len(labels) == pixels.shape[2] and bands.identify(labels[-1])
    if raster.may_hold_alpha and not named_as_band and samples.is_transparency(pixels):
        if stated and len(stated) == pixels.shape[2] and stated[-1] != bands.SKIP:
            raise FrameError(
                f"its last band is transparency, not {stated[-1]}; leave it out of --bands"
            )
        pixels = samples.over_black(pixels)
        labels, stated = (
            labels[: pixels.shape[2]],
            stated and _without_last_skip(stated, pixels.shape[2]),
        )
    good = metadata.good or (True,) * pixels.shape[2]
    if len(labels) == len(good):
        labels = tuple(label if ok else bands.SKIP for label, ok in zip(labels, good, strict=True))
    names, assumed = _name(len(good), labels, replace(options, bands=stated))
    wavelengths = tuple(compress(_wavelengths(labels, names), good))
    names = tuple(compress(names, good))
    kept = [at for at, name in enumerate(names) if name != bands.SKIP]
    decode = raster.decode_in_full
    if len(kept) < len(names):
        pixels, decode = (decode() if decode else pixels)[..., kept], None
    names, linear = tuple(names[at] for at in kept), metadata.linear or metadata.black is not None
    scaled = raster.response and Response(*(field[..., kept] for field in raster.response))
    return Frame(
        pixels,
        names,
        raster.size,
        source,
        bands_assumed=assumed,
        linear=linear,
        may_be_linear=not linear and _may_be_linear(pixels, metadata),
        balance=Balance.REFLECTANCE if metadata.reflectance else None,
        full_scale=samples.full_scale(pixels, metadata.bit_depth or options.bit_depth),
        response=scaled
        or response_of([Metadata(black=metadata.black)] * len(names), names, raster.size),
        captured=metadata.captured,
        position=metadata.position,
        decode_in_full=decode,
        to_srgb=_to_srgb(metadata, names, pixels),
        pixels_per_cm=metadata.pixels_per_cm,
        georeference=metadata.georeference,
        wavelengths=tuple(wavelengths[at] for at in kept),
        cube=raster.cube,
        exposure=metadata.exposure,
    )


def _wavelengths(labels: Sequence[str], names: Sequence[str]) -> list[float | None]:
    """By the file's labels, or else by names such as 531nm."""
    stated = labels if len(labels) == len(names) else names
    return [
        bands.wavelength(label) or bands.wavelength(name)
        for label, name in zip(stated, names, strict=True)
    ]


def _may_be_linear(pixels: Array, metadata: Metadata) -> bool:
    """Photos and scans have a tone curve, and so has whatever was made from 8 bits."""
    return not (metadata.colour_profile or metadata.pixels_per_cm or samples.has_8_bits(pixels))


def _without_last_skip(stated: tuple[str, ...], count: int) -> tuple[str, ...]:
    return stated[:count] if stated[count:] == (bands.SKIP,) else stated


def _name(
    count: int, labels: tuple[str, ...], options: ReadOptions
) -> tuple[tuple[str, ...], bool]:
    """The names of `count` bands, and whether they are only assumed."""
    if options.bands:
        if len(options.bands) != count:
            raise FrameError(f"--bands names {len(options.bands)} bands, but it has {count}")
        return options.bands, False
    if len(labels) == count:
        unknown = [
            at
            for at, label in enumerate(labels, 1)
            if label != bands.SKIP and not bands.identify(label)
        ]
        if unknown:
            raise FrameError(
                f"band {unknown[0]} is labelled '{labels[unknown[0] - 1]}', "
                "which is no known band; "
                "name them all with --bands"
            )
        return bands.resolve(labels), False
    if options.usual_bands and len(options.usual_bands) == count:
        return options.usual_bands, False
    if count in bands.ASSUMED:
        return bands.ASSUMED[count], True
    if count == 1:
        raise FrameError(
            "it has one unnamed band, and a leaf needs colour; name a capture's files like "
            "leaf1_red.tif, or number them and give --bands"
        )
    raise FrameError(f"it has {count} unnamed bands; name them with --bands, such as B,G,R,RE,NIR")


def _to_srgb(metadata: Metadata, names: tuple[str, ...], pixels: Array) -> ToSrgb | None:
    """A colour profile describes R, G and B only: not a NoIR camera's bands, nor a raw sensor's."""
    if not metadata.colour_profile or names[:3] != bands.VISIBLE or metadata.black is not None:
        return None
    return conversion(metadata.colour_profile, pixels.dtype.name)


def _join(capture: Capture, options: ReadOptions) -> Frame:
    """One frame from a file for each band."""
    planes: list[Array] = []
    metadata: list[Metadata] = []
    labels: list[str] = []
    for path in capture.files:
        raster = _read_part(path, alone=len(capture.files) == 1)
        pixels = raster.decode_in_full() if raster.decode_in_full else raster.pixels
        own = _labels(path, raster)
        check_size(*raster.size, len(planes) + len(own), pixels.itemsize)
        planes += [pixels[..., at] for at in range(len(own))]
        metadata += [raster.metadata] * len(own)
        labels += own
    if len({one.capture_id for one in metadata} - {None}) > 1:
        raise IncompleteError("incomplete capture: its files come from different captures")
    known = all(map(bands.identify, labels))
    if known or capture.lacking:
        _check_complete(capture, bands.resolve(labels), metadata[0].camera)
    if known and options.bands and set(options.bands) == set(bands.resolve(labels)):
        options = replace(options, bands=None)  # files have no order for --bands to describe
    names, assumed = _name(len(planes), tuple(labels) if known else (), options)
    kept = [at for at, name in enumerate(names) if name != bands.SKIP]
    anchor = names.index("G") if "G" in names else 0  # the band that the others are aligned to
    size, names = size_of(planes[anchor]), tuple(names[at] for at in kept)
    full = small = _same_depth([resize(planes[at], size) for at in kept])
    while min(small[0].shape) >= 2 * _SMALLEST_REDUCED:
        small = [halve(plane) for plane in small]
    depth, pixels = metadata[0].bit_depth or options.bit_depth, _stacked(small)
    linear = any(band.black is not None for band in metadata)
    return Frame(
        pixels,
        names,
        size,
        capture.source,
        bands_assumed=assumed,
        linear=linear,
        may_be_linear=not linear and _may_be_linear(full[0][..., None], metadata[0]),
        separate_files=True,
        full_scale=samples.full_scale(_stacked(full) if depth else full[0], depth),
        response=response_of([metadata[at] for at in kept], names, size),
        captured=next((one.captured for one in metadata if one.captured), None),
        position=next((one.position for one in metadata if one.position), None),
        decode_in_full=None if small is full else partial(_stacked, full),
        to_srgb=_to_srgb(metadata[0], names, full[0]),
        pixels_per_cm=metadata[anchor].pixels_per_cm,
        georeference=metadata[anchor].georeference,
        wavelengths=tuple(_wavelengths([labels[at] for at in kept], names)),
    )


def _stacked(planes: list[Array]) -> Array:
    """(H, W, bands), with each band still in one piece."""
    return np.moveaxis(np.stack(planes), 0, -1)


def _read_part(path: Path, *, alone: bool) -> Raster:
    try:
        return read_raster(path)
    except FrameError as error:
        raise (error if alone else type(error)(f"{path.name}: {error}")) from error


def _labels(path: Path, raster: Raster) -> tuple[str, ...]:
    """The bands in one of a capture's files. Its tags outrank its name."""
    name = parse_name(path.name)
    if raster.pixels.shape[2] >= 3 and not (
        name and name.part != COLOUR and bands.named(name.part) == "NIR"
    ):
        return bands.VISIBLE
    if raster.metadata.labels:
        return raster.metadata.labels[:1]
    if (
        name
        and name.expected
        and name.part in ("1", "2", "3", "4", "5")
        and bands_of_camera(raster.metadata.camera)
    ):
        return (MICASENSE_ORDER[int(name.part) - 1],)
    return (name.part if name else "",)


def _check_complete(capture: Capture, present: tuple[str, ...], camera: str) -> None:
    name = parse_name(capture.files[-1].name)
    expected = bands_of_camera(camera) or (name.expected if name else ())
    lacking = [band for band in expected if band not in present] or list(capture.lacking)
    if not lacking and sum(band in present for band in bands.VISIBLE) < 2:
        lacking = [band for band in bands.VISIBLE if band not in present]
    if lacking:
        raise IncompleteError(f"incomplete capture: no file for band {', '.join(lacking)}")


def _same_depth(planes: list[Array]) -> list[Array]:
    """An 8-bit photo beside a 16-bit band goes up to 16 bits; beside a float one, to 0 to 1."""
    kinds = {plane.dtype for plane in planes}
    if len(kinds) == 1:
        return planes
    if np.dtype(np.float32) in kinds:
        return [
            one if one.dtype.kind == "f" else one / np.float32(np.iinfo(one.dtype).max)
            for one in planes
        ]
    return [plane * np.uint16(257) if plane.dtype == np.uint8 else plane for plane in planes]
