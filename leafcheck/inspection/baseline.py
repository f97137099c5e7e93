"""What healthy leaves look like to one model, and how a leaf scores against them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Score
from leafcheck.inspection import spectrum
from leafcheck.inspection.evidence import Reading, worst
from leafcheck.inspection.gaussian import Gaussian

# Signals besides s_x and s_z, for frames with bands beyond the visible.
DEPARTURE, DROP, COLOUR = "departure", "drop", "colour"
# With no profile: a little above the worst healthy leaves of rgbn/calibrate.
_PRESUMED_THRESHOLDS = {DEPARTURE: 3.6, DROP: 3.1}
_PATCH = (0.025, 4, 120)  # share, fewest and most cells that a spectral signal is taken from
_SUSPICION, _MOST_STRANGE = 0.25, 2.0  # a power, and a cap; chosen on the train folders
_CLOUDS = ("codes", "cells", "colours")


@dataclass(frozen=True, eq=False)
class Signals:
    values: dict[str, float]
    maps: dict[str, Array]  # by interior cell, for the signals that have a place on the leaf
    strangeness: float  # how unlike the baseline's leaves this one is as a whole


@dataclass(frozen=True, eq=False)
class Baseline:
    codes: Gaussian
    cells: Gaussian | None = None
    colours: Gaussian | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)
    score: Score = Score.S_X
    strangest: float = np.inf  # beyond this, a leaf is not of the kind that was calibrated
    usual_strangeness: float = 0  # 0 where strangeness is not to weigh on s_x

    def signals(self, reading: Reading) -> Signals:
        strangeness = float(self.codes.distance(reading.code))
        s_z = strangeness if reading.s_z is None else reading.s_z
        values, maps = {Score.S_X.value: reading.s_x, Score.S_Z.value: s_z}, {}
        if reading.cells is not None:
            healthy = self.cells or spectrum.presumed(reading.cells, reading.bands)
            maps[DEPARTURE] = healthy.distance(reading.cells)
            maps[DROP] = spectrum.infrared_drop(reading.cells, healthy, reading.bands)
            values |= {name: worst(cells, *_PATCH) for name, cells in maps.items()}
        if self.colours and reading.colour is not None:
            values[COLOUR] = float(self.colours.distance(reading.colour))
        return Signals(values, maps, strangeness)

    def threshold(self, signal: str) -> float:
        return self.thresholds.get(signal) or _PRESUMED_THRESHOLDS[signal]

    def ratios(self, signals: Signals) -> dict[str, float]:
        """Each signal that counts, over its threshold. A leaf's score is the highest."""
        unused = Score.S_Z if self.score == Score.S_X else Score.S_X
        ratios = {
            name: value / self.threshold(name)
            for name, value in signals.values.items()
            if name != unused
        }
        if Score.S_X in ratios:
            ratios[Score.S_X] *= self.suspicion(signals.strangeness)
        return ratios

    def suspicion(self, strangeness: float) -> float:
        """The same marks weigh more on a leaf that is also unlike the calibrated ones."""
        if not self.usual_strangeness:
            return 1
        return float(
            min(max(strangeness / self.usual_strangeness, 0.7), _MOST_STRANGE) ** _SUSPICION
        )

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            "signals": np.array(list(self.thresholds), str),
            "thresholds": np.array(list(self.thresholds.values())),
            "score": np.array(self.score.value),
            "strangest": np.array(self.strangest),
            "usual_strangeness": np.array(self.usual_strangeness),
        }
        for name in _CLOUDS:
            if cloud := getattr(self, name):
                arrays |= {f"{name}_mean": cloud.mean, f"{name}_covariance": cloud.covariance}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Baseline":
        clouds = {
            name: Gaussian(arrays[f"{name}_mean"], arrays[f"{name}_covariance"])
            for name in _CLOUDS
            if f"{name}_mean" in arrays
        }
        thresholds = dict(
            zip(arrays["signals"].tolist(), arrays["thresholds"].tolist(), strict=True)
        )
        if not all(0 < thresholds[score] < np.inf for score in Score):
            raise ValueError("a threshold is not a positive number")
        score, strangest = Score(str(arrays["score"])), float(arrays["strangest"])
        return cls(
            clouds["codes"],
            clouds.get("cells"),
            clouds.get("colours"),
            thresholds,
            score,
            strangest,
            float(arrays["usual_strangeness"]),
        )
