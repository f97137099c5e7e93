"""One leaf's verdict, severity and heatmap."""

from dataclasses import replace

import numpy as np

from leafcheck.arrays import Array, resize, size_of, worst
from leafcheck.choices import Score, Verdict
from leafcheck.frames.frame import Balance
from leafcheck.frames.scale import Scale
from leafcheck.model import spectrum
from leafcheck.model.measurement import Measurement
from leafcheck.region import LeafRegion
from leafcheck.result import Leaf, LeafMaps
from leafcheck.scoring.baseline import COLOUR, PRESUMED, SPECTRUM, ZONE, Baseline, Signals
from leafcheck.scoring.dimensions import dimensions
from leafcheck.scoring.lesions import count_lesions, leaf_mask

_LEAST_PATCH = 6  # cells, for a departure of the spectrum to be a lesion
_LAMP_OR_LEAF = (
    "the lamp's colour cannot be told from the leaf's: lay it on white paper, calibrate with "
    "--white, or name an infrared camera's bands with --bands"
)
_REASONS = {
    COLOUR: "the whole leaf's spectrum is unlike the profile's",
    SPECTRUM: "the whole leaf's spectrum is unlike the profile's",
    ZONE: "part of the leaf has another spectrum than the rest",
}


def judge(leaf: LeafRegion, measured: Measurement, baseline: Baseline, scale: Scale | None) -> Leaf:
    signals = baseline.signals(measured)
    ratios = baseline.ratios(signals)
    deciding = max(ratios, key=ratios.__getitem__)
    score = ratios[deciding]
    if score <= 1 and leaf.view.frame.balance == Balance.UNSURE and COLOUR not in signals.values:
        return unjudged(replace(leaf, retake_because=_LAMP_OR_LEAF), scale)

    heat = signals.error / np.float32(baseline.threshold(Score.S_X))
    if measured.spectrum:
        where = measured.spectrum.where
        for name, cells in signals.maps.items():
            heat[where] = np.maximum(heat[where], cells / baseline.threshold(name))
    if (all_over := ratios.get(SPECTRUM) or ratios.get(COLOUR, 0)) > 1:
        heat = np.maximum(heat, all_over)
    mask, holes = leaf_mask(
        leaf, _cover(leaf, measured, signals), measured.holes, exact=scale is not None
    )
    view = leaf.view
    maps = LeafMaps(
        view.box, view.picture[..., :3], mask, holes, heat * leaf.mask, measured.correction
    )
    return Leaf(
        Verdict.DISEASED if score > 1 else Verdict.HEALTHY,
        leaf.box,
        score=score,
        reason=_REASONS.get(deciding) if score > 1 else None,
        note=signals.note,
        lesions=count_lesions(mask),
        s_x=measured.s_x,
        s_z=signals.values[Score.S_Z],
        ndvi=spectrum.index(leaf, "R"),
        ndre=spectrum.index(leaf, "RE"),
        maps=maps,
        **dimensions(maps, scale, judged=True),
    )


def unjudged(leaf: LeafRegion, scale: Scale | None) -> Leaf:
    """One to retake, or that was skipped."""
    blank = np.zeros(leaf.mask.shape, np.float32)
    mask, _ = leaf_mask(leaf, blank, None)
    maps = LeafMaps(
        leaf.view.box, leaf.view.picture[..., :3], mask, None, blank, np.stack([blank] * 3)
    )
    reason = leaf.retake_because or leaf.skipped_because
    return Leaf(
        Verdict.RETAKE, leaf.box, reason=reason, maps=maps, **dimensions(maps, scale, judged=False)
    )


def _cover(leaf: LeafRegion, measured: Measurement, signals: Signals) -> Array:
    """Each cell's share of lesion. No calibrated threshold has a say in it."""
    cover, grid = measured.cover, size_of(measured.cover)
    if signals.vouched is not None:
        cover = cover * (1 - resize(signals.vouched, grid))
    for name, limit in PRESUMED.items():
        cells = signals.maps.get(name)
        if (
            measured.spectrum
            and cells is not None
            and worst(cells, 0, _LEAST_PATCH, _LEAST_PATCH) > 1.2 * limit
        ):
            patches = np.zeros(leaf.mask.shape, np.float32)
            patches[measured.spectrum.where] = cells > 0.9 * limit
            cover = np.maximum(cover, resize(patches, grid))
    return cover
