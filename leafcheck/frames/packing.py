"""Keep a healthy leaf compactly, so that profiles and runs can look at it again."""

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, Size, size_of
from leafcheck.frames.bands import VISIBLE, in_order
from leafcheck.frames.frame import Frame
from leafcheck.storage import pack_arrays, unpack_arrays

_JPEG = [
    cv2.IMWRITE_JPEG_QUALITY,
    93,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
]


def pack(frame: Frame, box: Box, size: Size) -> bytes:
    """The corrected, aligned light in `box`: a colour photo as one JPEG, otherwise one a band."""
    bands = in_order(frame.bands)
    light = frame.region(box, size)
    planes = [light[..., frame.bands.index(band)] for band in bands]
    layers = [cv2.merge(planes[::-1])] if bands == VISIBLE else planes
    arrays = {"bands": np.array(bands), "linear": np.array(frame.linear)}
    if frame.tint:
        arrays["tint"] = np.array([frame.tint[frame.bands.index(band)] for band in bands])
    peaks = np.array([max(float(layer.max()), 1e-20) for layer in layers])
    for at, (layer, peak) in enumerate(zip(layers, peaks, strict=True)):
        scaled = np.sqrt(layer / peak) if frame.linear else layer / peak  # keeps the shadows
        arrays[f"layer{at}"] = cv2.imencode(".jpg", cv2.convertScaleAbs(scaled, alpha=255), _JPEG)[
            1
        ]
    return pack_arrays({**arrays, "peaks": peaks})


def unpack(data: bytes, source: str) -> Frame:
    arrays = unpack_arrays(data)
    linear = bool(arrays["linear"])
    layers: list[Array] = []
    for at, peak in enumerate(arrays["peaks"].tolist()):
        decoded = np.atleast_3d(
            np.asarray(cv2.imdecode(arrays[f"layer{at}"], cv2.IMREAD_UNCHANGED))
        )
        scaled = decoded[..., ::-1].astype(np.float32) / 255
        layers.append((scaled**2 if linear else scaled) * peak)
    pixels = np.ascontiguousarray(np.dstack(layers))
    bands = tuple(arrays["bands"].tolist())
    tint = tuple(arrays["tint"].tolist()) if "tint" in arrays else None
    return Frame(pixels, bands, size_of(pixels), source, linear=linear, tint=tint)
