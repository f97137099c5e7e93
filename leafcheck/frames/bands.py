"""Band names, however cameras and users spell them."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from leafcheck.arrays import Array
from leafcheck.errors import FrameError

VISIBLE = ("R", "G", "B")
THERMAL = "LWIR"
SKIP = "skip"  # in --bands: leave this band out
ASSUMED = {3: VISIBLE, 4: (*VISIBLE, "NIR")}

_SPELLINGS = {
    "R": "r red",
    "G": "g green gre grn",
    "B": "b blue blu",
    "RE": "re rededge reg edge",
    "NIR": "nir n ir nearir infrared nearinfrared",
    "PAN": "pan panchro panchromatic",
    THERMAL: "lwir thermal",
    "UV": "uv",
}
_NAMES = {word: band for band, words in _SPELLINGS.items() for word in words.split()}
# From, usual centre, to: in nanometres.
_RANGES = {
    "B": (420, 475, 505),
    "G": (505, 560, 590),
    "R": (590, 668, 692),
    "RE": (692, 717, 760),
    "NIR": (760, 840, 1100),
}
_WAVELENGTH = re.compile(r"(?<![\d.])(\d{3,4}(?:[.,]\d+)?|[012]\.\d+)(?![\d.])")
_UNIT = re.compile(r"(?i) ?(nm|[uµμ]m|nanomet|micromet)")
_BARE = re.compile(r"(?i)(band|channel|wavelength|[\s_:()-])*")


def named(label: str) -> str | None:
    """The band that `label` names in words: "Red edge", "band 4 (NIR)", "Green 550 nm"."""
    words = re.findall(r"[a-z]+", re.sub(r"(?i)\bb\d+", "", label).lower())
    return _NAMES.get("".join(word for word in words if word not in ("band", "channel", "nm")))


def wavelength(label: str) -> float | None:
    """The wavelength in `label` in nanometres, where it gives one in those or in micrometres."""
    match = _WAVELENGTH.search(label)
    if not match:
        return None
    # Any other number in a label, as in "frame 512" or "IMG_0560", is no wavelength.
    rest = label[: match.start()] + label[match.end() :]
    if not (_BARE.fullmatch(rest) or _UNIT.match(label, match.end()) or named(rest)):
        return None
    value = float(match[1].replace(",", "."))
    value = value * 1000 if value < 3 else value
    return value if 300 <= value <= 2500 else None


@lru_cache(maxsize=256)
def identify(label: str) -> str | None:
    """The band that `label` gives by name or by wavelength."""
    nanometres = wavelength(label)
    if named(label) or nanometres is None:
        return named(label)
    return band_at(nanometres)


def band_at(nanometres: float) -> str:
    within = (band for band, (low, _, high) in _RANGES.items() if low <= nanometres < high)
    return next(within, f"{nanometres:.0f}nm")


def resolve(labels: Sequence[str]) -> tuple[str, ...]:
    """A distinct name for each label.

    Of two bands in one range, the one nearer the usual centre takes the name, and the other goes
    by its wavelength. A label that is no known band stays as it is.
    """
    names = [identify(label) or label for label in labels]
    for band, (_, centre, _) in _RANGES.items():
        rivals = {at: wavelength(labels[at]) for at, name in enumerate(names) if name == band}
        for at in sorted(rivals, key=lambda at: abs((rivals[at] or centre) - centre))[1:]:
            if rivals[at]:
                names[at] = f"{rivals[at]:.0f}nm"
    for name in names:
        if name != SKIP and names.count(name) > 1:
            raise FrameError(f"band {name} is named twice in {', '.join(labels)}")
    return tuple(names)


def parse(bands: str | Sequence[str | float]) -> tuple[str, ...]:
    """The bands that a user typed, such as "r,g,b,nir", "550 660 735 790" or "RGN"."""
    if isinstance(bands, str):
        if re.fullmatch(r"(?i)[rgbn]{3,4}", bands.strip()):
            bands = list(bands.strip())
        else:
            bands = re.split(r"[,;]" if re.search(r"[,;]", bands) else r"\s+(?!nm)", bands.strip())
    labels = [str(label).strip() for label in bands if str(label).strip()]
    labels = [SKIP if label.lower() in (SKIP, "alpha") else label for label in labels]
    unknown = [label for label in labels if label != SKIP and not identify(label)]
    if unknown or not labels:
        raise FrameError(
            f"--bands does not know {', '.join(unknown) or 'an empty list'}: use "
            f"{', '.join(_SPELLINGS)}, wavelengths in nm, or {SKIP}"
        )
    return resolve(labels)


def in_order(bands: Collection[str]) -> tuple[str, ...]:
    """R, G, B and then the rest by name: the order that models and profiles keep."""
    return (*(band for band in VISIBLE if band in bands), *sorted(set(bands) - set(VISIBLE)))


def visible(values: Array, bands: Sequence[str]) -> Array:
    """R, G and B, with a stand-in for one that the camera lacks, shaped as on a green leaf."""
    if tuple(bands) == VISIBLE:
        return values
    planes = {band: values[..., bands.index(band)] for band in VISIBLE if band in bands}
    if len(planes) < 2:
        raise FrameError(
            f"a leaf can be judged only with two of R, G and B; this frame has {', '.join(bands)}"
        )
    if "B" not in planes:
        share: Array | float = 0.65
        if "NIR" in bands:  # what is no brighter there is no leaf, and is likely to be grey
            rise = values[..., bands.index("NIR")] / (planes["R"] + np.float32(1e-20))
            share = np.interp(rise, (1.05, 1.4), (1, 0.65)).astype(np.float32)
        planes["B"] = share * np.minimum(planes["R"], planes["G"])
    elif "R" not in planes:
        planes["R"] = 0.4 * planes["G"] + 0.5 * planes["B"]
    elif "G" not in planes:
        planes["G"] = 0.9 * planes["R"] + 0.7 * planes["B"]
    return np.dstack([planes[band] for band in VISIBLE])


def centre(band: str) -> float | None:
    """In nanometres; None for a band that goes by name only."""
    return _RANGES[band][1] if band in _RANGES else wavelength(band)
