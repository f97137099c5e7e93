"""Gather the distinct, usable leaves in a set of frames, for calibration or training."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import cv2
import numpy as np

from leafcheck.arrays import Array, crop, extent, grow, shrunk, size_of
from leafcheck.errors import FrameError, LeafcheckError
from leafcheck.frames.bands import in_order
from leafcheck.frames.captures import Capture, memory_share
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.packing import pack
from leafcheck.frames.reading import read_frame
from leafcheck.frames.reflectance import Reference
from leafcheck.model.file import Model
from leafcheck.model.zones import Zones, zones_of
from leafcheck.parallel import map_ahead
from leafcheck.pipeline import as_if_green, find_leaves
from leafcheck.region import LeafRegion
from leafcheck.segmentation.checks import why_no_leaves
from leafcheck.segmentation.fingerprint import SIDE, fingerprint
from leafcheck.storage import unpack_arrays

Taken = TypeVar("Taken")

_COPY = 0.9  # correlation of two leaves' texture; distinct leaves of the train folders stay under
_THUMBNAIL = 64


@dataclass(frozen=True, eq=False)
class Sample(Generic[Taken]):
    name: str
    bands: tuple[str, ...]
    taken: Taken
    packed: bytes
    thumbnail: Array
    fingerprint: Array
    stored: bool  # it comes from a profile or run
    prominence: float  # its area, over that of the largest leaf in its frame
    zones: Zones | None


@dataclass(frozen=True, eq=False)
class SetAside:
    name: str
    reason: str
    thumbnail: Array | None = None
    copy: bool = False


@dataclass(frozen=True, eq=False)
class Stored:
    """A leaf that a profile or run kept, already corrected and cropped."""

    frame: Frame
    packed: bytes = b""


@dataclass(frozen=True)
class Collector(Generic[Taken]):
    model: Model
    take: Callable[[LeafRegion], Taken]  # what to keep of each leaf
    options: ReadOptions = ReadOptions()
    reference: Reference | None = None
    keep_copies: bool = False

    def collect(
        self,
        sources: Iterable[Capture | Frame | Stored],
        on_frame: Callable[[], None] = lambda: None,
    ) -> tuple[list[Sample[Taken]], list[SetAside]]:
        samples: list[Sample[Taken]] = []
        set_aside: list[SetAside] = []
        for outcomes in map_ahead(self._from, sources, memory_share):
            samples += [one for one in outcomes if isinstance(one, Sample)]
            set_aside += [one for one in outcomes if isinstance(one, SetAside)]
            on_frame()
        _check_one_camera(samples)
        distinct, copies = (samples, []) if self.keep_copies else _without_copies(samples)
        return distinct, set_aside + copies

    def _from(self, source: Capture | Frame | Stored) -> list[Sample[Taken] | SetAside]:
        name = source.frame.source if isinstance(source, Stored) else source.source
        try:
            if isinstance(source, Stored):
                frame = source.frame
            else:
                frame = read_frame(source, self.options) if isinstance(source, Capture) else source
                frame = self.reference.correct(frame) if self.reference else frame
            found = find_leaves(frame, self.model)
            all_zones = zones_of(found.subjects)
        except FrameError as error:
            return [SetAside(name, str(error))]
        leaves, skipped = found.subjects, [one for one in found.regions if one.skipped_because]
        if not leaves:
            return [SetAside(name, why_no_leaves(found)[1], _thumbnail(found.whole.picture))]
        outcomes: list[Sample[Taken] | SetAside] = []
        if isinstance(source, Stored):  # it was checked before; its neighbours show at the edges
            leaves = [replace(max(leaves, key=_how_central), retake_because=None)]
            all_zones = [Zones.from_arrays(unpack_arrays(source.packed)) if source.packed else None]
        elif found.on_plain_backdrop:
            outcomes += [
                SetAside(name, f"a patch was skipped: {one.skipped_because}") for one in skipped
            ]
        for number, (leaf, zones) in enumerate(zip(leaves, all_zones, strict=True), 1):
            own = name if len(leaves) == 1 else f"{name} (leaf {number})"
            thumbnail = _thumbnail(crop(leaf.view.picture, leaf.box_in(size_of(leaf.view.picture))))
            if leaf.retake_because:
                outcomes.append(SetAside(own, leaf.retake_because, thumbnail))
                continue
            packed = source.packed if isinstance(source, Stored) else _pack(leaf, zones)
            outcomes.append(
                Sample(
                    own,
                    in_order(leaf.view.frame.bands),
                    self.take(as_if_green(leaf, zones, self.model)),
                    packed,
                    thumbnail,
                    fingerprint(leaf.view.picture, leaf.mask),
                    isinstance(source, Stored),
                    leaf.area / max(one.area for one in leaves),
                    zones,
                )
            )
        return outcomes


def _how_central(leaf: LeafRegion) -> float:
    (left, top, right, bottom), (width, height) = leaf.box, leaf.view.frame.size
    off = math.hypot((left + right) / width - 1, (top + bottom) / height - 1)
    return leaf.area / (0.1 + off)


def _thumbnail(picture: Array) -> Array:
    return cv2.resize(picture[..., :3], shrunk(size_of(picture), _THUMBNAIL))


def _pack(leaf: LeafRegion, zones: Zones | None) -> bytes:
    """The leaf with some surroundings, at no more than the resolution it was judged at."""
    view = leaf.view
    box = grow(leaf.box, 0.2, view.frame.size)
    if view.box == view.frame.box and math.prod(extent(box)) > 0.7 * math.prod(view.frame.size):
        box = view.box  # so that it is seen again as it was
    scale = min(math.sqrt(math.prod(size_of(view.light)) / math.prod(extent(view.box))), 1)
    size = shrunk(extent(box), round(max(extent(box)) * scale))
    return pack(view.frame, box, size, **(zones.to_arrays() if zones else {}))


def _without_copies(samples: list[Sample[Taken]]) -> tuple[list[Sample[Taken]], list[SetAside]]:
    prints = np.empty((len(samples), SIDE**2), np.float32)
    distinct: list[Sample[Taken]] = []
    copies = []
    for sample in samples:
        flips = [
            face[::down, ::across]
            for face in (sample.fingerprint, sample.fingerprint.T)
            for down in (1, -1)
            for across in (1, -1)
        ]
        likeness = (prints[: len(distinct)] @ np.reshape(flips, (8, -1)).T).max(axis=1)
        alike = (distinct[at] for at in np.argsort(-likeness)[: np.count_nonzero(likeness > _COPY)])
        zones = sample.zones
        if twin := next(
            (twin for twin in alike if not (zones and zones.differs_from(twin.zones))), None
        ):
            copies.append(SetAside(sample.name, f"a copy of {twin.name}", copy=True))
        else:
            prints[len(distinct)] = sample.fingerprint.ravel()
            distinct.append(sample)
    return distinct, copies


def _check_one_camera(samples: list[Sample[Taken]]) -> None:
    kinds = Counter(sample.bands for sample in samples)
    if len(kinds) > 1:
        examples = {sample.bands: sample.name for sample in reversed(samples)}
        listed = "; ".join(
            f"{count} with {','.join(bands)}, such as {examples[bands]}"
            for bands, count in kinds.most_common()
        )
        raise LeafcheckError(f"the leaves have mixed band sets ({listed}); keep to one camera")


def shortage(found: int, needed: int, set_aside: list[SetAside]) -> str:
    """Why there are too few leaves, with the commonest cause."""
    message = f"too few leaves: {found} distinct and usable, and at least {needed} are needed"
    if not set_aside:
        return message
    causes = Counter("copies of others" if one.copy else one.reason for one in set_aside)
    cause, count = causes.most_common(1)[0]
    return f"{message} ({count} set aside: {cause})"
