"""Fit a baseline to healthy leaves, some of which may not be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Score
from leafcheck.inspection.baseline import COLOUR, DEPARTURE, Baseline
from leafcheck.inspection.evidence import Reading
from leafcheck.inspection.gaussian import Gaussian
from leafcheck_calibration import conformal

_FOLDS = 10
_STRANGENESS = "strangeness"
# Chosen on the train folders, with and without a tenth of diseased leaves mixed in.
_OUTLIER_SPREADS = 2.75  # robust standard deviations of a signal's log
_SUSPICIOUS, _PLAINLY_DISEASED = 0.85, 1.3  # times the model's own threshold
# Spotless leaves would set a threshold that any speck crosses. Under this share of the model's own
# lie 4 of the train folders' 970 diseased leaves. Asking for more false alarms lowers it.
_LOWEST, _USUAL_RATE = 0.7, 0.05
_MOST_SUSPECTS = 0.25
_LEAST_SPREAD = 0.05
_STRANGE_MARGIN = 1.05
_CELLS_PER_LEAF = 600
_ROUNDING_MARGIN = 1.0001  # the leaf that sets the threshold is itself healthy


@dataclass(frozen=True, eq=False)
class Fit:
    baseline: Baseline
    rate: float  # of false alarms
    suspects: dict[int, float]  # the scores of the readings that look diseased, by index


def fit_baseline(
    readings: Sequence[Reading], score: Score, rate: float, prior: Baseline | None
) -> Fit:
    """`prior` is the model's own baseline, which knows what disease scores."""
    kept = np.arange(len(readings))
    signals = _held_out_signals(readings)
    for _ in range(2):  # once the worst are out of the fit, milder ones show
        excess = _excess(signals, score, prior)
        room = int(_MOST_SUSPECTS * len(readings)) - (len(readings) - len(kept))
        worst = [at for at in np.argsort(-excess)[:room] if excess[at] > 1]
        if not worst:
            break
        kept = np.delete(kept, worst)
        signals = _held_out_signals([readings[at] for at in kept.tolist()])

    # A model's own baseline serves every crop, and a published model is judged as in the paper.
    knows_crop = prior is not None and readings[0].s_z is None
    strangeness = signals.pop(_STRANGENESS)
    baseline = replace(
        _fit_clouds([readings[at] for at in kept.tolist()]),
        score=score,
        strangest=float(strangeness.max()) * _STRANGE_MARGIN if knows_crop else np.inf,
        usual_strangeness=float(np.median(strangeness)) if knows_crop else 0,
    )
    signals[Score.S_X] *= [baseline.suspicion(one) for one in strangeness]
    scales = _scales(signals, score, prior)
    counted = [name for name in signals if name == score or name not in list(Score)]
    combined = np.max([signals[name] / scales[name] for name in counted], axis=0)
    factor, supported = conformal.threshold(combined, rate)
    thresholds = {
        name: _ROUNDING_MARGIN
        * (scales[name] * factor if name in counted else conformal.threshold(values, rate)[0])
        for name, values in signals.items()
    }
    if prior and knows_crop:
        floor = _LOWEST * min(_USUAL_RATE / rate, 1) ** 0.25 * prior.threshold(Score.S_X)
        thresholds[Score.S_X] = max(thresholds[Score.S_X], floor)
    baseline = replace(baseline, thresholds=thresholds)
    suspects = {
        at: max(baseline.ratios(baseline.signals(readings[at])).values())
        for at in sorted(set(range(len(readings))) - set(kept.tolist()))
    }
    return Fit(baseline, supported, suspects)


def _fit_clouds(readings: Sequence[Reading]) -> Baseline:
    codes = Gaussian.fit(np.stack([one.code for one in readings]), shrink=0.1)
    cells = [
        one.cells[:: len(one.cells) // _CELLS_PER_LEAF + 1]
        for one in readings
        if one.cells is not None
    ]
    if not cells:
        return Baseline(codes)
    colours = np.stack([one.colour for one in readings if one.colour is not None])
    return Baseline(
        codes, Gaussian.fit(np.concatenate(cells), floor=0.008), Gaussian.fit(colours, floor=0.03)
    )


def _held_out_signals(readings: Sequence[Reading]) -> dict[str, Array]:
    """Each leaf's signals against a fit to other leaves alone."""
    rows: dict[int, dict[str, float]] = {}
    folds = min(_FOLDS, len(readings))
    for fold in range(folds):
        others = _fit_clouds([one for at, one in enumerate(readings) if at % folds != fold])
        for at in range(fold, len(readings), folds):
            signals = others.signals(readings[at])
            rows[at] = {**signals.values, _STRANGENESS: signals.strangeness}
    return {
        name: np.maximum([rows[at][name] for at in range(len(readings))], 1e-9) for name in rows[0]
    }


def _upper(values: Array, spreads: float) -> float:
    """The value `spreads` robust standard deviations above the median, on a log scale."""
    low, middle, high = np.quantile(np.log(values), [0.2, 0.5, 0.7])
    return float(np.exp(middle + spreads * max((high - low) / 1.366, _LEAST_SPREAD)))


def _excess(signals: dict[str, Array], score: Score, prior: Baseline | None) -> Array:
    """Above 1 for a leaf that stands far out from the rest, in any signal."""
    limits = {
        name: _upper(values, _OUTLIER_SPREADS + 1)
        for name, values in signals.items()
        if name != _STRANGENESS
    }
    if score != Score.S_Z:
        del limits[Score.S_Z]
    if prior:
        # Blemishes stand out among clean leaves, so an outlier must also look diseased to the
        # model. One that plainly does need not stand out as far.
        own, values = prior.threshold(Score.S_X), signals[Score.S_X]
        outlier = max(_upper(values, _OUTLIER_SPREADS), _SUSPICIOUS * own)
        limits[Score.S_X] = min(outlier, max(_upper(values, 1.5), _PLAINLY_DISEASED * own))
    return np.asarray(np.max([signals[name] / limit for name, limit in limits.items()], axis=0))


def _scales(signals: dict[str, Array], score: Score, prior: Baseline | None) -> dict[str, float]:
    """Put the signals on one footing, so that they share the false alarms."""
    scales = {name: _upper(values, 2) for name, values in signals.items()}
    if DEPARTURE in signals:
        # Folds and deep shade give departures a long tail, and disease lies far beyond it anyway.
        scales[DEPARTURE] = _upper(signals[DEPARTURE], 3)
        scales[COLOUR] = 1.3 * max(scales[COLOUR], float(np.quantile(signals[COLOUR], 0.95)), 1.5)
        if prior and score == Score.S_X:  # visible disease is plain, and needs little of the share
            scales[score] = max(scales[score], prior.threshold(score))
    return scales
