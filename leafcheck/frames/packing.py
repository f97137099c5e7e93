"""Keep a healthy leaf compactly, so that profiles and runs can look at it again."""

from dataclasses import replace

import cv2
import numpy as np
from simplejpeg import decode_jpeg_header

from leafcheck.arrays import Array, Box, Size, size_of
from leafcheck.errors import FrameError
from leafcheck.frames.bands import VISIBLE, in_order
from leafcheck.frames.frame import Balance, Frame
from leafcheck.frames.jpeg import decode_jpeg
from leafcheck.frames.raster import MAX_BANDS
from leafcheck.storage import DAMAGE, pack_arrays, unpack_arrays

_MOST_SAMPLES = 16_000_000  # 700 pixels a side in the most bands, or 2,300 in colour
_EIGHT_BITS = (2, 255)  # the range of such a leaf's brightest value
_JPEG = [
    cv2.IMWRITE_JPEG_QUALITY,
    93,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
]


def pack(frame: Frame, box: Box, size: Size, **further: Array) -> bytes:
    """The corrected, aligned light in `box`: a colour photo as one JPEG, otherwise one a band."""
    bands = in_order(frame.bands)
    light = frame.region(box, size)
    planes = [light[..., frame.bands.index(band)] for band in bands]
    layers = [cv2.merge(planes[::-1])] if bands == VISIBLE else planes
    arrays = {"bands": np.array(bands), "linear": np.array(frame.linear)}
    arrays |= {"may_be_linear": np.array(frame.may_be_linear), "veil": np.array(frame.veil)}
    if frame.balance:
        arrays["balance"] = np.array(frame.balance.name)
    for name, colour in {"tint": frame.tint, "backdrop": frame.backdrop}.items():
        if colour:
            arrays[name] = np.array([colour[frame.bands.index(band)] for band in bands])
    peaks = np.array([max(float(layer.max()), 1e-20) for layer in layers])
    for at, (layer, peak) in enumerate(zip(layers, peaks, strict=True)):
        scaled = np.sqrt(layer / peak) if frame.linear else layer / peak  # keeps the shadows
        arrays[f"layer{at}"] = cv2.imencode(".jpg", cv2.convertScaleAbs(scaled, alpha=255), _JPEG)[
            1
        ]
    return pack_arrays({**further, **arrays, "peaks": peaks})


def unpack(data: bytes, source: str) -> Frame:
    try:
        return _unpack(unpack_arrays(data), source)
    except (*DAMAGE, MemoryError, FrameError) as error:
        raise FrameError(f"the stored leaf {source} is damaged") from error


def _unpack(arrays: dict[str, Array], source: str) -> Frame:
    linear, bands = bool(arrays["linear"]), tuple(arrays["bands"][:MAX_BANDS].tolist())
    layers: list[Array] = []
    for at, peak in enumerate(arrays["peaks"][: len(bands)].tolist()):
        layer = arrays[f"layer{at}"].tobytes()
        height, width, *_ = decode_jpeg_header(layer)
        if height * width * len(bands) > _MOST_SAMPLES:
            raise FrameError("it is too large")
        decoded = decode_jpeg(layer, colours="RGB" if bands == VISIBLE else "GRAY")
        scaled = decoded.astype(np.float32) / 255
        layers.append((scaled**2 if linear else scaled) * peak)
    pixels = np.ascontiguousarray(np.dstack(layers))
    tint, backdrop = (
        tuple(arrays[name][: len(bands)].tolist()) if name in arrays else None
        for name in ("tint", "backdrop")
    )
    frame = Frame(pixels, bands, size_of(pixels), source, linear=linear)
    if "veil" not in arrays:  # from a profile of version 1 or 2, and to be developed afresh
        deep = not _EIGHT_BITS[0] < pixels.max() <= _EIGHT_BITS[1]
        balance = Balance.REFLECTANCE if tint and set(tint) == {1} else None
        return replace(frame, may_be_linear=deep, balance=balance)
    return replace(
        frame,
        may_be_linear=bool(arrays["may_be_linear"]),
        tint=tint,
        veil=float(arrays["veil"]),
        backdrop=backdrop,
        balance=Balance[str(arrays["balance"])] if "balance" in arrays else None,
    )
