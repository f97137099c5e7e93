"""Hyperspectral cubes, simulated from five bands."""

import numpy as np

WAVELENGTHS = np.linspace(400, 1000, 61)
TYPES = {"u1": 1, "i2": 2, "f4": 4, "f8": 5, "u2": 12}
AXES = {"bil": (0, 2, 1), "bip": (0, 1, 2), "bsq": (2, 0, 1)}


def spectra(bands):
    return bands[..., np.searchsorted([505, 590, 692, 760], WAVELENGTHS)]


def write_envi(header, cube, interleave="bil", data=None, offset=0, **fields):
    fields = {
        "samples": cube.shape[1],
        "lines": cube.shape[0],
        "bands": cube.shape[2],
        "header_offset": offset,
        "data_type": TYPES[cube.dtype.str[1:]],
        "interleave": interleave,
        "byte_order": int(cube.dtype.str[0] == ">"),
        "wavelength": WAVELENGTHS,
        **fields,
    }
    lines = [
        f"{key.replace('_', ' ')} = "
        + ("{\n" + ",\n".join(map(str, value)) + "}" if np.ndim(value) else str(value))
        for key, value in fields.items()
        if value is not None
    ]
    header.write_text("\n".join(["ENVI", *lines]))
    data = header.with_name(data or f"{header.stem}.raw")
    data.write_bytes(b"x" * offset + cube.transpose(AXES[interleave.lower()]).tobytes())
    return header, data
