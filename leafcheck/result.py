"""What leafcheck says about a frame."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from leafcheck.arrays import Array, Box, Size, crop, extent, place, stretched
from leafcheck.choices import Verdict
from leafcheck.frames.frame import Frame, Position
from leafcheck.frames.scale import Scale

LEAF_VALUE, LESION_VALUE = 128, 255  # in a mask; the background is 0
BORDERLINE = 0.15  # a score this near the threshold of 1 should be checked by eye
# A leaf's keys in JSON after its verdict and score, each with the digits that it is rounded to.
_LEAF_FIGURES = {
    "severity": 2,
    "s_x": 6,
    "s_z": 6,
    "ndvi": 3,
    "ndre": 3,
    **dict.fromkeys(("lesions", "area", "lesion_area", "hole_area"), 0),
    **dict.fromkeys(("length", "width", "perimeter"), 1),
    **dict.fromkeys(("area_cm2", "lesion_area_cm2", "hole_area_cm2"), 4),
    **dict.fromkeys(("length_cm", "width_cm", "perimeter_cm"), 3),
}


@dataclass(frozen=True, eq=False)
class LeafMaps:
    """Pictures of one leaf. Each spans `box` of the frame, at a resolution of its own."""

    box: Box
    picture: Array  # (H, W, 3) uint8 RGB
    mask: Array  # uint8: 0, LEAF_VALUE or LESION_VALUE
    holes: Array | None  # bool, like the mask
    heat: Array  # 1 is the threshold
    correction: Array  # (3, h, w), on a scale of 0 to 1: from the picture to its reconstruction

    def mask_at(self, size: Size) -> Array:
        """Enlarging joins no two lesions and parts none."""
        rows, columns = map(stretched, self.mask.shape, size[::-1])
        return self.mask.take(columns, axis=1).take(rows, axis=0)


class Range(NamedTuple):
    """What a profile's healthy leaves span at each wavelength, to two standard deviations."""

    wavelengths: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class LeafSpectra:
    """A leaf's mean light in each channel of its file. A tissue that it lacks has None."""

    wavelengths: tuple[float | None, ...]  # nanometres, where the file states them
    bands: tuple[str | None, ...]  # a cube's channels have no names
    unit: str
    healthy: Array | None
    lesion: Array | None
    healthy_range: Range | None = None  # at this leaf's brightness
    # Under a profile of whole spectra: the leaf less the healthy spectrum most like it, as a share.
    departure: tuple[Array, Range] | None = None

    @property
    def tissues(self) -> dict[str, Array]:
        both = {"healthy": self.healthy, "lesion": self.lesion}
        return {tissue: light for tissue, light in both.items() if light is not None}


@dataclass(frozen=True)
class Leaf:
    """Areas and lengths are in pixels, unless their names say centimetres."""

    verdict: Verdict
    box: Box  # left, top, right, bottom, in the upright frame's pixels
    area: int  # with its lesions and holes
    score: float | None = None  # above 1 is diseased
    severity: float | None = None  # percent of the leaf's area
    lesions: int | None = None
    s_x: float | None = None
    s_z: float | None = None
    ndvi: float | None = None
    ndre: float | None = None
    reason: str | None = None
    lesion_area: int | None = None  # with the holes
    hole_area: int | None = None
    length: float | None = None
    width: float | None = None
    perimeter: float | None = None
    area_cm2: float | None = None
    lesion_area_cm2: float | None = None
    hole_area_cm2: float | None = None
    length_cm: float | None = None
    width_cm: float | None = None
    perimeter_cm: float | None = None
    note: str | None = None  # on how it was judged; its result's `note` has it too
    spectra: LeafSpectra | None = field(default=None, repr=False, compare=False)  # on request
    maps: LeafMaps | None = field(default=None, repr=False, compare=False)

    @property
    def borderline(self) -> bool:
        return _is_borderline(self.score)

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "score": _score(self.score),
            "borderline": self.borderline,
            "box": list(self.box),
            **{
                name: _rounded(getattr(self, name), digits)
                for name, digits in _LEAF_FIGURES.items()
            },
            "reason": self.reason,
        }


@dataclass(frozen=True)
class Result:
    source: str
    verdict: Verdict
    model: str
    profile: str | None = None
    reason: str | None = None
    note: str | None = None  # something to know that does not change the verdict
    leaves: tuple[Leaf, ...] = ()
    bands: tuple[str, ...] | None = None
    bands_assumed: bool = False
    size: Size | None = None
    captured: str | None = None
    position: Position | None = None
    incomplete: bool = False  # an error that more of the file or capture would mend
    skipped_leaves: tuple[Leaf, ...] = ()  # leaf-like, and not judged; each has its reason
    pixels_per_cm: float | None = None
    frame: Frame | None = field(default=None, repr=False, compare=False)  # aligned; on request
    scale: Scale | None = field(default=None, repr=False, compare=False)
    picture: Array | None = field(default=None, repr=False, compare=False)  # the whole frame, small

    @classmethod
    def about(cls, frame: Frame, verdict: Verdict, model: str) -> "Result":
        return cls(
            frame.source,
            verdict,
            model,
            bands=frame.bands,
            bands_assumed=frame.bands_assumed,
            size=frame.size,
            captured=frame.captured,
            position=frame.position,
        )

    def noting(self, *notes: str | None) -> "Result":
        """With these after its own `note`, each once."""
        return replace(
            self, note="; ".join(dict.fromkeys(filter(None, (self.note, *notes)))) or None
        )

    @property
    def skipped(self) -> int:
        return len(self.skipped_leaves)

    @property
    def borderline(self) -> bool:
        return _is_borderline(self.score)

    @property
    def judged(self) -> list[Leaf]:
        return [leaf for leaf in self.leaves if leaf.score is not None]

    @property
    def score(self) -> float | None:
        """The highest of the leaves' scores."""
        return max((leaf.score or 0 for leaf in self.judged), default=None)

    @property
    def severity(self) -> float | None:
        """The diseased share of all the judged leaves' area, in percent."""
        area = sum(leaf.area for leaf in self.judged)
        return (
            sum((leaf.severity or 0) * leaf.area for leaf in self.judged) / area if area else None
        )

    def mask(self, size: Size | None = None) -> Array:
        """0 background, 128 leaf and 255 lesion, at the frame's size unless `size` is given."""
        full = self.size or (1, 1)
        width, height = size or full
        mask = np.zeros((height, width), np.uint8)
        for maps in (leaf.maps for leaf in self.leaves if leaf.maps):
            box = place(maps.box, full, (0, 0, width, height))
            window = crop(mask, box)
            np.maximum(window, maps.mask_at(extent(box)), out=window)
        return mask

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints. Every key is always there."""
        return {
            "source": self.source,
            "verdict": self.verdict.value,
            "score": _score(self.score),
            "severity": _rounded(self.severity, 2),
            "reason": self.reason,
            "bands": self.bands and list(self.bands),
            "bands_assumed": self.bands_assumed,
            "leaves": [leaf.to_dict() for leaf in self.leaves],
            "model": self.model,
            "profile": self.profile,
            "note": self.note,
            "captured": self.captured,
            "skipped": self.skipped,
            "borderline": self.borderline,
            "pixels_per_cm": _rounded(self.pixels_per_cm, 3),
            "gps": self.position and self.position._asdict(),
        }


def _is_borderline(score: float | None) -> bool:
    return score is not None and abs(score - 1) <= BORDERLINE


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def _score(score: float | None) -> float | None:
    """Rounded, but never to 0 or back across the threshold."""
    return None if score is None else max(round(score, 4), 1.0001 if score > 1 else 0.0001)
