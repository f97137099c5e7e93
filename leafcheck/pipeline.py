"""Inspect a frame: segment, check, measure and judge, each once and in that order.

A step may send a leaf back for a retake, or skip it and say why. None drops one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from leafcheck.arrays import sigmoid
from leafcheck.choices import Arch, Verdict
from leafcheck.errors import FrameError
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.development import balanced_on_leaf, developed
from leafcheck.frames.frame import Frame
from leafcheck.frames.scale import Scale
from leafcheck.model.channels import COVER, HOLE
from leafcheck.model.file import Model
from leafcheck.model.measurement import Measurement
from leafcheck.model.spectrum import Spectrum
from leafcheck.model.zones import Zones, zones_of
from leafcheck.region import LeafRegion
from leafcheck.result import Leaf, Result
from leafcheck.scoring.baseline import Baseline
from leafcheck.scoring.judging import judge, unjudged
from leafcheck.scoring.tissue_spectra import with_spectra
from leafcheck.segmentation.checks import check, why_no_leaves
from leafcheck.segmentation.leaves import Segmentation, segment
from leafcheck.segmentation.looking import look_for_detail
from leafcheck.text import count

_WORST_FIRST = (Verdict.DISEASED, Verdict.RETAKE, Verdict.HEALTHY)


def inspect(
    frame: Frame,
    model: Model,
    baseline: Baseline,
    scale: Scale | None = None,
    *,
    spectra: bool = False,
) -> Result:
    """Raises FrameError where the frame's bands or colours do not allow a verdict."""
    found = find_leaves(frame, model)
    all_zones = zones_of(found.subjects) if baseline.in_bands else [None] * len(found.subjects)

    def judged(leaf: LeafRegion, zones: Zones | None) -> Leaf:
        by_spectrum = baseline.in_full and baseline.in_full.fits(zones)
        seen = as_if_green(leaf, zones, model) if by_spectrum else leaf
        return judge(leaf, with_zones(measure(seen, model, scale), zones), baseline, scale)

    leaves = tuple(
        unjudged(leaf, scale) if leaf.retake_because else judged(leaf, zones)
        for leaf, zones in zip(found.subjects, all_zones, strict=True)
    )
    if spectra:
        leaves = with_spectra(leaves, found.subjects, all_zones, baseline)
    skipped = tuple(unjudged(leaf, scale) for leaf in found.regions if leaf.skipped_because)
    verdict, reason = _conclusion(found, leaves, skipped)
    return replace(
        Result.about(found.whole.frame, verdict, model.label),
        reason=reason,
        leaves=leaves,
        skipped_leaves=skipped,
        pixels_per_cm=scale.pixels_per_cm(frame.size) if scale else None,
        frame=found.whole.frame,
        scale=scale,
        picture=found.whole.picture[..., :3],
    ).noting(*found.whole.frame.notes, *(leaf.note for leaf in leaves))


def find_leaves(frame: Frame, model: Model) -> Segmentation:
    """Develop, segment and check."""
    frame = developed(frame)
    optional = VISIBLE if model.arch == Arch.FIELD else ()  # it learned to do without one
    if missing := [band for band in model.bands if band not in (*frame.bands, *optional)]:
        raise FrameError(
            f"the model needs band {', '.join(missing)}; this frame has {', '.join(frame.bands)}"
        )
    return check(segment(frame, model.finder))


def measure(leaf: LeafRegion, model: Model, scale: Scale | None = None) -> Measurement:
    """By the network, and by the spectrum where the frame is raw or has further bands."""
    measured = model.network.measure(leaf)
    if (
        scale
        and model.arch == Arch.FIELD
        and (detail := look_for_detail(leaf, scale, model.finder))
    ):
        cover, holes = sigmoid(detail.maps[[COVER, HOLE]])
        measured = replace(measured, cover=cover, holes=holes)
    if set(leaf.view.frame.bands) <= set(measured.bands) and not leaf.view.frame.is_raw:
        return measured
    return replace(measured, spectrum=Spectrum.of(leaf))


def as_if_green(leaf: LeafRegion, zones: Zones | None, model: Model) -> LeafRegion:
    """For the network, where a profile's spectra answer for the whole leaf's colour: they tell a
    young bronze leaf from a dying one, which a picture cannot."""
    view = leaf.view
    if not (zones and zones.has_chlorophyll and view.frame.linear):
        return leaf
    frame = balanced_on_leaf(view.frame, np.array(list(leaf.levels.values())))
    return (
        leaf
        if frame is view.frame
        else replace(leaf, view=model.finder.look(frame, view.box, view.light))
    )


def with_zones(measured: Measurement, zones: Zones | None) -> Measurement:
    return replace(measured, spectrum=measured.spectrum and replace(measured.spectrum, zones=zones))


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)


def _conclusion(
    found: Segmentation, leaves: Sequence[Leaf], skipped: Sequence[Leaf]
) -> tuple[Verdict, str | None]:
    if not leaves:
        return why_no_leaves(found)
    verdict = worst_verdict(leaf.verdict for leaf in leaves)
    if verdict == Verdict.HEALTHY and skipped and found.on_plain_backdrop:
        patches = count(len(skipped), "leaf-like patch", "leaf-like patches")
        return Verdict.RETAKE, f"{patches} could not be judged: lay leaves flat, apart, and alone"
    return verdict, next(leaf.reason for leaf in leaves if leaf.verdict == verdict)
