"""What a crop looks like: the backbone's tokens of its healthy leaves.

A patch that is unlike all of them counts for more, and one that is much like one of them for less.
Where that one is a marking that the user vouched for, such as variegation, it counts as healthy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np

from leafcheck.arrays import Array, quantile, resize, size_of
from leafcheck.model.bank import Bank
from leafcheck.model.measurement import Measurement

FEATURES = 384  # the last of a token's, which are the deepest block's
# Chosen on the calibrate and train folders and unseen/tuning. Distances are over the usual one.
_MOST_TOKENS = 2000
_ON_LEAF = 0.4  # of a token
_USUAL = 0.9  # the share of healthy patches that lie within the usual distance of another leaf's
_DISTANCES, _POWER = (0.8, 1.3), 2  # the least and most that count, and how strongly
# A leaf is of another crop where the nearest quarter of its patches goes from this far to that.
_FAMILIAR, _FOREIGN = 0.25, (1.0, 1.06)
_SAME_MARKING, _OTHER_MARKING = 1.0, 1.2
_NEIGHBOURS = 3


@dataclass(frozen=True, eq=False)
class Appearance:
    centre: Array
    tokens: Array  # (patches, FEATURES) float16, less the centre and of unit length
    excess: Array  # how many times a healthy error each patch has, where it was vouched for; or 1
    usual: Array  # one number

    @classmethod
    def fit(
        cls, leaves: Sequence[Measurement], vouched: Sequence[bool], healthy_error: float
    ) -> "Appearance":
        tokens, excess, owners = [], [], []
        for number, (leaf, is_vouched) in enumerate(zip(leaves, vouched, strict=True)):
            patches, on_leaf, grid = _patches(leaf)
            reach = 2 * round(leaf.mask.shape[1] / grid[0] / 2) + 1
            peaks = cv2.dilate(leaf.error * leaf.mask, np.ones((reach, reach), np.uint8))
            tokens.append(patches[on_leaf])
            excess.append(
                np.maximum(resize(peaks, grid).ravel()[on_leaf] * is_vouched / healthy_error, 1)
            )
            owners.append(np.full(len(tokens[-1]), number))
        count = sum(map(len, tokens))
        kept = np.linspace(0, count - 1, min(count, _MOST_TOKENS)).round().astype(int)
        bank, owner = np.concatenate(tokens)[kept], np.concatenate(owners)[kept]
        centre = bank.mean(axis=0)
        bank = _unit(bank - centre)
        likeness = np.where(owner[::7, None] == owner, -1, bank[::7] @ bank.T)
        usual = max(quantile(_distance(likeness.max(axis=1)), _USUAL), 0.3)
        return cls(centre, bank.astype(np.float16), np.concatenate(excess)[kept], np.array(usual))

    @cached_property
    def _bank(self) -> Bank:
        return Bank(self.tokens)

    def weigh(self, leaf: Measurement) -> tuple[Array, Array, float]:
        """What to multiply each cell's error by for its novelty, and to divide it by as a marking;
        and from 0 to 1, how surely the leaf is of another crop."""
        patches, on_leaf, grid = _patches(leaf)
        likeness = self._bank.likeness(_unit(patches - self.centre))
        distance = _distance(likeness.max(axis=1)) / self.usual
        nearest_part = quantile(distance[on_leaf], _FAMILIAR)
        foreign = float(np.interp(nearest_part, _FOREIGN, (0, 1)))
        marking: Array = np.ones_like(distance)
        if self.excess.max() > 1:
            nearest = np.argsort(-likeness, axis=1)[:, :_NEIGHBOURS]
            sameness = np.interp(distance, (_SAME_MARKING, _OTHER_MARKING), (1 - foreign, 0))
            marking = self.excess[nearest].max(axis=1) ** sameness
        distance /= max(nearest_part, 1)  # there, only what stands out within the leaf is novel
        novelty, marking = (
            cv2.resize(one.astype(np.float32).reshape(grid[::-1]), size_of(leaf.mask))
            for one in (np.clip(distance, *_DISTANCES) ** _POWER, marking)
        )
        return novelty, marking, foreign

    def to_arrays(self) -> dict[str, Array]:
        return {f"appearance_{one.name}": getattr(self, one.name) for one in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Appearance | None":
        if "appearance_tokens" not in arrays:
            return None
        return cls(*(arrays[f"appearance_{one.name}"] for one in fields(cls)))


def _patches(leaf: Measurement) -> tuple[Array, Array, tuple[int, int]]:
    """(tokens, FEATURES), which of them lie on the leaf, and their grid."""
    tokens = np.asarray(leaf.tokens)[-FEATURES:]
    grid = size_of(tokens[0])
    share = resize(leaf.mask.astype(np.float32), grid).ravel()
    return (
        tokens.reshape(FEATURES, -1).T.astype(np.float32),
        share >= min(_ON_LEAF, share.max()),
        grid,
    )


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))


def _distance(likeness: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(1 - likeness, 0)))
