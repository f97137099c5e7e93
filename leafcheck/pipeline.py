"""Inspect a frame: segment, check, measure and judge, each once and in that order.

A step may send a leaf back for a retake, or skip it and say why. None drops one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from leafcheck.arrays import sigmoid
from leafcheck.choices import Arch, Verdict
from leafcheck.errors import FrameError
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.frames.scale import Scale
from leafcheck.model.channels import COVER, HOLE
from leafcheck.model.file import Model
from leafcheck.model.measurement import Measurement
from leafcheck.model.spectrum import Spectrum
from leafcheck.region import LeafRegion
from leafcheck.result import Leaf, Result
from leafcheck.scoring.baseline import Baseline
from leafcheck.scoring.judging import judge, unjudged
from leafcheck.segmentation.checks import check, why_no_leaves
from leafcheck.segmentation.leaves import Segmentation, segment
from leafcheck.segmentation.looking import look_for_detail
from leafcheck.text import count

_WORST_FIRST = (Verdict.DISEASED, Verdict.RETAKE, Verdict.HEALTHY)


def inspect(frame: Frame, model: Model, baseline: Baseline, scale: Scale | None = None) -> Result:
    """Raises FrameError where the frame's bands or colours do not allow a verdict."""
    found = find_leaves(frame, model)
    leaves = tuple(
        unjudged(leaf, scale)
        if leaf.retake_because
        else judge(leaf, measure(leaf, model, scale), baseline, scale)
        for leaf in found.subjects
    )
    skipped = tuple(unjudged(leaf, scale) for leaf in found.regions if leaf.skipped_because)
    verdict, reason = _conclusion(found, leaves, skipped)
    return replace(
        Result.about(frame, verdict, model.label),
        reason=reason,
        leaves=leaves,
        skipped_leaves=skipped,
        pixels_per_cm=scale.pixels_per_cm(frame.size) if scale else None,
        frame=found.whole.frame,
        scale=scale,
        picture=found.whole.picture[..., :3],
    )


def find_leaves(frame: Frame, model: Model) -> Segmentation:
    """Segment and check."""
    optional = VISIBLE if model.arch == Arch.FIELD else ()  # it learned to do without one
    if missing := [band for band in model.bands if band not in (*frame.bands, *optional)]:
        raise FrameError(
            f"the model needs band {', '.join(missing)}; this frame has {', '.join(frame.bands)}"
        )
    return check(segment(frame, model.finder))


def measure(leaf: LeafRegion, model: Model, scale: Scale | None = None) -> Measurement:
    """By the network, and by the spectrum where the frame has bands that it leaves out."""
    measured = model.network.measure(leaf)
    if (
        scale
        and model.arch == Arch.FIELD
        and (detail := look_for_detail(leaf, scale, model.finder))
    ):
        cover, holes = sigmoid(detail.maps[[COVER, HOLE]])
        measured = replace(measured, cover=cover, holes=holes)
    if set(leaf.view.frame.bands) <= set(measured.bands):
        return measured
    return replace(measured, spectrum=Spectrum.of(leaf))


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
