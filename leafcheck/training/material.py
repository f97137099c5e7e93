"""The photos that the field network's scenes are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from leafcheck.arrays import Array, box_of

LEAF_VALUE = 128  # in a specimen's mask
UNSURE_VALUE = 64  # a neighbouring leaf, which the network may take or leave


class Specimen:
    """A photo of a leaf with its mask, ready to be posed."""

    def __init__(self, picture: Array, mask: Array) -> None:
        self.picture = picture
        self.masks = np.dstack([mask >= LEAF_VALUE, mask == UNSURE_VALUE]).astype(np.uint8) * 255
        left, top, right, bottom = box_of(mask >= LEAF_VALUE)
        self.centre = ((left + right) / 2, (top + bottom) / 2)
        self.extent = max(right - left, bottom - top)


@dataclass(frozen=True)
class Material:
    """What scenes are made from. Pictures are uint8, in `bands`, which start with R, G and B."""

    bands: tuple[str, ...]
    healthy: Sequence[Specimen]
    outlined: Sequence[Specimen] = ()  # of any health: they teach the leaf mask alone
    grounds: Sequence[Array] = field(default=())
    leafless: Sequence[Array] = field(default=())


def draw(rng: Generator, pool: Sequence[Specimen]) -> Specimen:
    return pool[int(rng.integers(len(pool)))]
