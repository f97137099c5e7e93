"""Fit a baseline to healthy leaves, some of which may not be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Score
from leafcheck.gaussian import Gaussian
from leafcheck.model.measurement import Measurement
from leafcheck.scoring.appearance import Appearance
from leafcheck.scoring.baseline import (
    COLOUR,
    DEPARTURE,
    DROP,
    PLAINLY_DISEASED,
    SPECTRUM,
    SURE,
    UNEXPLAINED,
    ZONE,
    Baseline,
)
from leafcheck.scoring.healthy_spectra import HealthyBands, HealthySpectra
from leafcheck_calibration import conformal

_FOLDS = 8
# Chosen on the calibrate and train folders and unseen/tuning, with and without diseased leaves
# mixed in. Those that bound s_x are multiples of the field model's own threshold.
_OUTLIER_SPREADS = 2.75  # robust standard deviations of a signal's log
_SUSPICIOUS = 0.9  # an outlier above it looks diseased, as does any above PLAINLY_DISEASED
_LOWEST, _HIGHEST = 0.62, 1.12  # spotless leaves would set a threshold that any speck crosses
_LOWEST_MARKED = 1.28  # no two leaves are variegated alike, so all of them look somewhat novel
_USUAL_RATE = 0.05  # asking for more false alarms lowers the lowest threshold
_HEALTHY_ERROR = 0.68  # what a marking that was vouched for is brought down to
_MOST_LOST = 0.08  # of the painted lesions that the model finds with no profile
_LONG_TAIL = 3  # real healthy spectra lie this much farther out, and the fit needs the odd ones
_SEVERAL = 0.12
_MOST_OUTLIERS = 0.25
_LEAST_SPREAD = 0.05
_ABSENT = 1e-9  # a signal that a leaf lacks, such as one that was stored without its whole spectrum
# Other plants differ by more than a few plants' leaves do, in their folds, blemishes and colour.
# So these thresholds lie this many spreads up, and no lower than this. Chosen on rgbn/calibrate.
_ROOM = {
    DROP: (2.5, 1.5),
    UNEXPLAINED: (2.5, 3.4),
    DEPARTURE: (3, 3.5),
    COLOUR: (3, 2.0),
    ZONE: (4, 2.5),
}
_ROUNDING_MARGIN = 1.0001  # the leaf that sets the threshold is itself healthy


@dataclass(frozen=True, eq=False)
class Example:
    """One leaf that was given as healthy."""

    healthy: Measurement
    painted: Measurement | None = None
    vouched: bool = False


@dataclass(frozen=True, eq=False)
class Fit:
    baseline: Baseline
    rate: float  # of false alarms
    suspects: dict[int, float]  # the scores of the leaves that look diseased, by index
    found: float | None = None  # the share of painted lesions that it finds
    found_before: float | None = None  # and that the model finds with no profile


def looks_diseased(leaves: Sequence[Example], limit: float) -> list[int]:
    """The leaves that the field model alone doubts, whose own threshold is `limit`."""
    scores = np.array([one.healthy.s_x for one in leaves]) / limit
    clean = scores[scores < 1] if (scores < 1).any() else scores
    line = min(max(_upper(clean, _OUTLIER_SPREADS), _SUSPICIOUS), PLAINLY_DISEASED)
    return [at for at, one in enumerate(leaves) if scores[at] > line and not one.vouched]


def _left_out(leaves: Sequence[Example], limit: float) -> list[int]:
    """Where several leaves are plainly diseased, the suspicious ones are likely to be mildly so."""
    doubted = looks_diseased(leaves, limit)
    suspicious = [
        at
        for at, one in enumerate(leaves)
        if one.healthy.s_x > _SUSPICIOUS * limit and not one.vouched
    ]
    return (
        suspicious
        if len(doubted) > _SEVERAL * len(leaves) and len(leaves) - len(suspicious) >= _FOLDS
        else doubted
    )


def fit_baseline(
    leaves: Sequence[Example], score: Score, rate: float, limit: float | None = None
) -> Fit:
    """`limit` is the field model's own threshold. It knows what disease scores, and bounds the
    fit; a published model is judged as in the paper."""
    kept = np.setdiff1d(np.arange(len(leaves)), _left_out(leaves, limit) if limit else [])
    signals, painted = _held_out_signals([leaves[at] for at in kept], limit)
    for _ in range(2):  # once the worst are out of the fit, milder ones show
        excess = _excess(signals, score, limit) * [not leaves[at].vouched for at in kept]
        room = max(int(_MOST_OUTLIERS * len(leaves)) - (len(leaves) - len(kept)), 0)
        if not (worst := [at for at in np.argsort(-excess)[:room] if excess[at] > 1]):
            break
        kept = np.delete(kept, worst)
        signals, painted = _held_out_signals([leaves[at] for at in kept], limit)

    thresholds, supported = _conformal_thresholds(signals, score, rate, limit)
    found = found_before = None
    if limit:
        found_before = float(
            np.mean([one.painted.s_x > limit for one in leaves if one.painted] or [False])
        )
        thresholds[SURE] = PLAINLY_DISEASED * limit
        lowest = _LOWEST * _leeway(rate) * limit
        # Markings that were vouched for need room; what the model is sure of still counts.
        marked = np.mean([one.vouched and one.healthy.s_x > limit for one in leaves]) > _SEVERAL
        highest = _highest(painted, found_before, limit)
        lowest, highest = (_LOWEST_MARKED * limit, np.inf) if marked else (lowest, highest)
        thresholds[Score.S_X] = float(np.clip(thresholds[Score.S_X], lowest, highest))
    baseline = replace(_fit([leaves[at] for at in kept], limit), score=score, thresholds=thresholds)
    if len(painted):
        found = float(
            np.mean((painted / (thresholds[Score.S_X], thresholds[SURE])).max(axis=1) > 1)
        )
    counted = [
        values / thresholds[name] for name, values in signals.items() if _counts(name, score)
    ]
    suspects = {
        at: leaves[at].healthy.s_x / limit
        if limit and leaves[at].healthy.s_x > _SUSPICIOUS * limit
        else max(baseline.ratios(baseline.signals(leaves[at].healthy)).values())
        for at in np.setdiff1d(np.arange(len(leaves)), kept).tolist()
    }
    supported = max(supported, conformal.rate_at(np.max(counted, axis=0), 1))
    return Fit(baseline, supported, suspects, found, found_before)


def _leeway(rate: float) -> float:
    """What a least threshold is multiplied by."""
    return float(min(_USUAL_RATE / rate, 1) ** 0.25)


def _counts(signal: str, score: Score) -> bool:
    return signal == score or signal not in list(Score)


def _conformal_thresholds(
    signals: dict[str, Array], score: Score, rate: float, limit: float | None
) -> tuple[dict[str, float], float]:
    """The signals are put on one footing, so that they share the false alarms."""
    scales = {name: _upper(values, 2) for name, values in signals.items() if name != SURE}
    for name in _ROOM.keys() & signals.keys():
        scales[name] = max(_upper(signals[name], _ROOM[name][0]), _ROOM[name][1])
    is_spectral = DEPARTURE in signals
    if is_spectral and limit:  # visible disease is plain, and needs little of the share
        scales[Score.S_X] = max(scales[Score.S_X], limit)
    combined = [signals[name] / scale for name, scale in scales.items() if _counts(name, score)]
    factor, supported = conformal.threshold(np.max(combined, axis=0), rate)
    if is_spectral:
        factor = max(factor, _leeway(rate))
    return {
        name: _ROUNDING_MARGIN
        * (scale * factor if _counts(name, score) else conformal.threshold(signals[name], rate)[0])
        for name, scale in scales.items()
    }, supported


def _highest(painted: Array, found_before: float, limit: float) -> float:
    """Where the asked rate would cost much sensitivity, sensitivity wins."""
    if found_before <= _MOST_LOST:
        return limit
    affordable = np.quantile(painted[:, 0], 1 - found_before + _MOST_LOST)
    return float(np.clip(affordable, limit, _HIGHEST * limit))


def _fit(leaves: Sequence[Example], limit: float | None) -> Baseline:
    """All but the thresholds."""
    healthy, baseline = [one.healthy for one in leaves], Baseline()
    if codes := [one.code for one in healthy if one.code is not None]:
        baseline = replace(baseline, codes=Gaussian.fit(np.stack(codes), shrink=0.1))
    if limit and healthy[0].tokens is not None:
        vouched = [one.vouched for one in leaves]
        baseline = replace(
            baseline, appearance=Appearance.fit(healthy, vouched, _HEALTHY_ERROR * limit)
        )
    spectra = [leaf.spectrum for leaf in healthy if leaf.spectrum]
    in_full = HealthySpectra.fit([spectrum.zones for spectrum in spectra if spectrum.zones])
    return replace(baseline, in_bands=HealthyBands.fit(spectra), in_full=in_full)


def _held_out_signals(
    leaves: Sequence[Example], limit: float | None
) -> tuple[dict[str, Array], Array]:
    """Each leaf's signals against a fit to other leaves alone, and the painted ones' s_x and SURE.

    A fold is a run of neighbouring files, since those are often leaves of one plant.
    """
    rows, painted = [], []
    for fold in np.array_split(np.arange(len(leaves)), min(_FOLDS, len(leaves))):
        others = _fit([*leaves[: fold[0]], *leaves[fold[-1] + 1 :]], limit)
        for one in leaves[fold[0] : fold[-1] + 1]:
            rows.append(others.signals(one.healthy).values)
            if one.painted:
                values = others.signals(one.painted).values
                painted.append((values[Score.S_X], values.get(SURE, values[Score.S_X])))
    names = dict.fromkeys(name for row in rows for name in row)
    signals = {name: np.maximum([row.get(name, 0) for row in rows], _ABSENT) for name in names}
    return signals, np.array(painted)


def _upper(values: Array, spreads: float) -> float:
    """The value `spreads` robust standard deviations above the median, on a log scale."""
    present = values[values > _ABSENT] if values.max() > _ABSENT else values
    low, middle, high = np.quantile(np.log(present), [0.2, 0.5, 0.7])
    return float(np.exp(middle + spreads * max((high - low) / 1.366, _LEAST_SPREAD)))


def _excess(signals: dict[str, Array], score: Score, limit: float | None) -> Array:
    """Above 1 for a leaf that stands far out from the rest, in a signal that has no known limit."""
    limits = {
        name: max(_upper(values, _OUTLIER_SPREADS + 1), _ROOM.get(name, (0, 0))[1])
        for name, values in signals.items()
        if _counts(name, score) and not (limit and name in (Score.S_X, SURE))
    }
    if SPECTRUM in limits:  # which stands for the colour too
        limits |= {SPECTRUM: _LONG_TAIL * limits[SPECTRUM], COLOUR: np.inf}
    ratios = [signals[name] / furthest for name, furthest in limits.items()]
    return np.asarray(np.max(ratios, axis=0) if ratios else np.zeros(len(signals[score])))
