"""Hyperspectral cubes and other linear frames, simulated from photos and from spectra."""

import numpy as np
import tifffile

from leafcheck.synthetic.leaves import render_leaf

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


CENTRES = np.array([470, 550, 650, 720, 840])  # of B, G, R, RE and NIR
LAMPS = ("daylight", "halogen", "LED")
ENCODINGS = ("linear 16-bit", "float reflectance", "five bands", "cube", "referenced cube")
DARK = 240  # counts


def lamp(name, wavelengths):
    """What a silicon sensor reads from white, up to 1. Daylight is a black body of 6,500 K."""

    def hump(centre, width):
        return np.exp(-0.5 * ((wavelengths - centre) / width) ** 2)

    if name == "LED":
        light = hump(452, 14) + 0.75 * hump(575, 65) + 0.004
    else:
        kelvin = {"daylight": 6500, "halogen": 3000}[name]
        light = wavelengths**-5.0 / np.expm1(1.4388e7 / (wavelengths * kelvin))
    light = light * hump(680, 230)
    return light / light.max()


def five_bands(photo):
    """Reflectance in B, G, R, RE and NIR. NIR is made up from green, with less of its shading."""
    blue, green, red = np.moveaxis(0.85 * (photo[..., 2::-1] / np.float32(255)) ** 2.2, 2, 0)
    infrared = 0.9 * green**0.35
    return np.dstack([blue, green, red, (infrared + red) / 2, infrared])


def counts(reflectance, light, rng, dark=0):
    """12 bits, with shot noise."""
    signal = 3400 * reflectance * light.astype(np.float32)
    noise = rng.standard_normal(signal.shape, np.float32) * np.sqrt(signal / 10 + 1)
    return (signal + noise + dark).clip(0, 4095).round().astype("u2")


def write_capture(folder, name, reflectance, light, rng, wavelengths=WAVELENGTHS, lines=20):
    """Raw counts with their own references, named as Specim does."""
    folder.mkdir(parents=True, exist_ok=True)
    line = np.ones((lines, *reflectance.shape[1:]), np.float32)
    for prefix, scene in (("WHITEREF_", line), ("DARKREF_", 0 * line), ("", reflectance)):
        raw = counts(scene, light, rng, DARK)
        header, _ = write_envi(folder / f"{prefix}{name}.hdr", raw, wavelength=wavelengths)
    return header


def encoded(folder, photo, encoding, lamp_name, rng):
    """The scene of `photo` as an instrument would save it. Only the last encoding has a white."""
    bands, light = five_bands(photo), lamp(lamp_name, WAVELENGTHS)
    broad = np.array([light[abs(WAVELENGTHS - centre) <= 30].mean() for centre in CENTRES])
    if encoding == "referenced cube":
        return write_capture(folder, "own", spectra(bands), light, rng)
    if encoding == "cube":
        return write_envi(folder / "cube.hdr", counts(spectra(bands), light, rng, DARK))[0]
    path = folder / "leaf.tif"
    if encoding == "five bands":
        planes = np.moveaxis(counts(bands, broad, rng) << 4, 2, 0)
        labels = {"Labels": [f"{centre} nm" for centre in CENTRES]}
        tifffile.imwrite(path, planes, imagej=True, metadata=labels)
    elif encoding == "linear 16-bit":
        rgb = counts(bands[..., 2::-1], broad[2::-1] / broad[:3].max(), rng) << 4
        tifffile.imwrite(path, rgb, photometric="rgb")
    else:
        tifffile.imwrite(path, bands[..., 2::-1], photometric="rgb")
    return path


def myrtle(data):
    """The wavelengths, and the real reflectance spectra of each class."""
    table = np.loadtxt(data / "spectra/myrtle_rust.csv", str, delimiter=",")
    classes, values = table[1:, 0], table[1:, 1:].astype(np.float32) / 100
    return table[0, 1:].astype(float), {name: values[classes == name] for name in set(classes)}


def laid_on_leaf(spectrum, seed, side=128, ground=0.6):
    """A rendered leaf that reflects `spectrum` all over, with its shading, on a grey ground."""
    leaf = render_leaf(seed, side=side)
    green = leaf.pixels[..., 1] / np.float32(255)
    shading = (green / np.median(green[leaf.leaf > 0.99])).clip(0.6, 1.4)[..., None] ** 2.2
    inside = leaf.leaf[..., None]
    return (inside * shading * spectrum + (1 - inside) * ground).astype(np.float32)
