"""What healthy leaves look like to one model, and how a leaf scores against them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from leafcheck.arrays import Array, worst
from leafcheck.choices import Score
from leafcheck.errors import FrameError
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Balance
from leafcheck.gaussian import Gaussian
from leafcheck.model.field import s_x_of
from leafcheck.model.file import Model
from leafcheck.model.measurement import Measurement
from leafcheck.model.spectrum import Spectrum
from leafcheck.result import BORDERLINE
from leafcheck.scoring import spectral
from leafcheck.scoring.appearance import Appearance
from leafcheck.scoring.healthy_spectra import HealthyBands, HealthySpectra

SURE = "sure"  # s_x without a profile's discount for what is familiar, against a higher threshold
PLAINLY_DISEASED = 1.25  # that threshold, over the model's own
# Signals for frames with bands beyond the visible. The first two need no profile, and their
# thresholds are about 1.4 times the worst healthy leaves of rgbn/calibrate.
DROP, UNEXPLAINED = "drop", "unexplained"
PRESUMED = {DROP: 1.8, UNEXPLAINED: 3.9}
DEPARTURE, COLOUR = "departure", "colour"  # of a patch and of the whole leaf, from a profile's
ZONE, SPECTRUM = "zone", "spectrum"  # the same at a spectrometer's resolution
_PATCH = (0.025, 4, 120)  # share, fewest and most cells that a spectral signal is taken from
# Spectral distances have longer tails than s_x; their root ranks on a par with it.
_SPECTRAL_POWER = 0.5
# Far under its threshold, a signal is noise that would drown the order of a finer one.
_HUSHED_BELOW, _HUSH = 1 - BORDERLINE, 4

_OTHER_LAMP = "the lamp is not the profile's, so only broad bands were judged"
_OTHER_WAVELENGTHS = (
    "the profile's wavelengths are not this frame's, so only broad bands were judged"
)
_BROAD_PROFILE = "the profile has only broad bands: calibrate again to judge the whole spectrum"


@dataclass(frozen=True, eq=False)
class Signals:
    values: dict[str, float]
    error: Array  # by cell, in the units of s_x
    maps: dict[str, Array]  # by the spectrum's cell, for those of its signals that have a place
    vouched: Array | None  # by cell: how far it is a marking that the user vouched for
    note: str | None = None


@dataclass(frozen=True, eq=False)
class Baseline:
    thresholds: Mapping[str, float] = field(default_factory=dict)
    codes: Gaussian | None = None
    score: Score = Score.S_X
    appearance: Appearance | None = None
    in_bands: HealthyBands | None = None
    in_full: HealthySpectra | None = None

    @classmethod
    def of(cls, model: Model) -> "Baseline":
        """For use with no profile."""
        return cls(model.thresholds, model.codes)

    def signals(self, measured: Measurement) -> Signals:
        s_x, s_z, error = measured.s_x, measured.s_z, measured.error
        values: dict[str, float] = {}
        vouched = None
        if self.appearance and measured.tokens is not None:
            novelty, marking, foreign = self.appearance.weigh(measured)
            # A leaf of another crop must pass the model's own threshold too.
            sure, error = error / marking * PLAINLY_DISEASED**foreign, error / marking * novelty
            s_x, values[SURE] = (s_x_of(one[measured.mask]) for one in (error, sure))
            error = np.maximum(
                error, sure * self.thresholds.get(Score.S_X, 0) / self.thresholds.get(SURE, 1)
            )
            vouched = np.clip(4 * (marking - 1), 0, 1)
        if self.codes and measured.code is not None:
            s_z = float(self.codes.distance(measured.code))
        values |= {Score.S_X.value: s_x, Score.S_Z.value: s_z or 0}
        signals = Signals(values, error, {}, vouched)
        return self._with_spectrum(signals, measured.spectrum) if measured.spectrum else signals

    def _with_spectrum(self, signals: Signals, spectrum: Spectrum) -> Signals:
        values, maps, note, lamp = signals.values, signals.maps, None, None
        if set(spectrum.bands) - set(VISIBLE):
            maps[UNEXPLAINED], maps[DROP] = spectral.beyond_the_visible(spectrum)
        if healthy := self.in_bands:
            if unlit := set(healthy.bands) - set(spectrum.bands):
                raise FrameError(f"the lamp gives too little {', '.join(unlit)} for the profile")
            known = spectrum.within(healthy.bands)
            lamp, has_further = healthy.lamp_change(known), set(healthy.bands) - set(VISIBLE)
            if has_further:
                maps[DEPARTURE] = spectral.widened(healthy.cells.covariance, known).distance(
                    known.cells
                )
            # The network judges visible colour, unless its picture was balanced on the leaf.
            if has_further or spectrum.balance in (Balance.LEAF, Balance.UNSURE):
                colour = known.colour if lamp is None else known.colour - lamp
                values[COLOUR] = float(healthy.colours.distance(colour))
                note = None if lamp is None else _OTHER_LAMP
        values |= {name: worst(cells, *_PATCH) for name, cells in maps.items()}
        zones = spectrum.zones
        if not self.in_full:
            note = note or (_BROAD_PROFILE if zones and self.in_bands else None)
        elif not (zones and self.in_full.fits(zones)):
            note = note or _OTHER_WAVELENGTHS
        elif lamp is None:
            by_zone = self.in_full.by_zone(zones)
            values[ZONE] = float(by_zone.max())
            if zones.numbers is not None:
                maps[ZONE] = np.append(np.float32(0), by_zone)[zones.numbers[spectrum.where]]
            values[SPECTRUM] = float(self.in_full.leaves.distance(zones.whole))
        return replace(signals, note=note)

    def threshold(self, signal: str) -> float:
        """Without bound for a signal that no calibrated leaf had."""
        return self.thresholds.get(signal) or PRESUMED.get(signal, np.inf)

    def ratios(self, signals: Signals) -> dict[str, float]:
        """Each signal that counts, where 1 is its threshold. A leaf's score is the highest."""
        unused = Score.S_Z if self.score == Score.S_X else Score.S_X
        ratios = {
            name: (value / self.threshold(name))
            ** (1 if name in (*Score, SURE) else _SPECTRAL_POWER)
            for name, value in signals.values.items()
            if name != unused
        }
        if SPECTRUM not in ratios:
            return ratios
        ratios.pop(
            COLOUR, None
        )  # the spectrum holds it all, whatever the lamp weighs a broad band by
        return {
            name: ratio * (1 if name == SPECTRUM else min(ratio / _HUSHED_BELOW, 1) ** _HUSH)
            for name, ratio in ratios.items()
        }

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            "signals": np.array(list(self.thresholds), str),
            "thresholds": np.array(list(self.thresholds.values())),
            "score": np.array(self.score.value),
            **(self.appearance.to_arrays() if self.appearance else {}),
        }
        for part in (self.in_bands, self.in_full):
            arrays |= part.to_arrays() if part else {}
        arrays |= self.codes.to_arrays("codes") if self.codes else {}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: tuple[str, ...]) -> "Baseline":
        thresholds = dict(
            zip(arrays["signals"].tolist(), arrays["thresholds"].tolist(), strict=True)
        )
        if not all(0 < thresholds[score] < np.inf for score in Score):
            raise ValueError("a threshold is not a positive number")
        return cls(
            thresholds,
            Gaussian.from_arrays(arrays, "codes"),
            Score(str(arrays["score"])),
            Appearance.from_arrays(arrays),
            HealthyBands.from_arrays(arrays, bands),
            HealthySpectra.from_arrays(arrays),
        )
