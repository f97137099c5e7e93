"""Check that ONNX says what torch says, by scanning the same leaves with each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Precision
from leafcheck.errors import FrameError
from leafcheck.frames.frame import Frame
from leafcheck.model.file import Model
from leafcheck.pipeline import inspect
from leafcheck.scoring.baseline import Baseline

# The most that the typical score may differ, and how near the threshold a verdict may change.
_TOLERANCES = {Precision.FLOAT: (0.01, 0.03), Precision.INT8: (0.06, 0.15)}
_MOST_CHANGED = {Precision.FLOAT: 0.01, Precision.INT8: 0.03}


@dataclass(frozen=True)
class Agreement:
    precision: Precision
    leaves: int
    same_verdicts: int
    changed_clear_verdicts: int  # where torch's score was not near the threshold
    typical_difference: float  # the median, relative to torch's score or the threshold if higher
    worst_difference: float

    @property
    def acceptable(self) -> bool:
        return (
            self.typical_difference <= _TOLERANCES[self.precision][0]
            and self.changed_clear_verdicts <= _MOST_CHANGED[self.precision] * self.leaves
        )


def scores(model: Model, frames: Sequence[Frame]) -> Array:
    """NaN where a frame was not judged."""

    def score(frame: Frame) -> float | None:
        try:
            return inspect(frame, model, Baseline.of(model)).score
        except FrameError:  # paint can leave a leaf on black all grey
            return None

    return np.array(list(map(score, frames)), float)


def compare(precision: Precision, expected: Array, actual: Array) -> Agreement:
    judged = ~np.isnan(expected)
    expected, actual = expected[judged], actual[judged]
    difference = np.nan_to_num(abs(actual - expected) / np.maximum(expected, 1), nan=1)
    same = ((actual > 1) == (expected > 1)) & ~np.isnan(actual)
    clear = abs(expected - 1) > _TOLERANCES[precision][1]
    return Agreement(
        precision,
        len(expected),
        int(same.sum()),
        int((~same & clear).sum()),
        float(np.median(difference)),
        float(difference.max()),
    )
