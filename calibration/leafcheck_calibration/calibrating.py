"""Make a profile from frames of healthy leaves."""

import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

from leafcheck.choices import Score
from leafcheck.errors import ProfileError
from leafcheck.frames.captures import Capture
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.packing import unpack
from leafcheck.frames.reflectance import Reference
from leafcheck.inspection.collecting import Collector, SetAside, Stored, shortage
from leafcheck.inspection.evidence import examine
from leafcheck.inspection.model import Model
from leafcheck.inspection.profile import Profile, Settings, fit_key
from leafcheck_calibration.conformal import leaves_needed
from leafcheck_calibration.fitting import fit_baseline

_FEWEST_LEAVES = 8  # at any rate: fewer say nothing about the spread
_USABLE_SHARE = 0.75  # of the leaves needed; the profile then states its higher rate


@dataclass(frozen=True, eq=False)
class Calibration:
    profile: Profile
    leaves: dict[str, bytes]  # packed, by name
    set_aside: list[SetAside]
    warning: str | None = None


def make_profile(
    sources: Iterable[Capture | Frame],
    model: Model,
    name: str,
    settings: Settings,
    *,
    options: ReadOptions = ReadOptions(),
    reference: Reference | None = None,
    earlier: Mapping[str, bytes] | None = None,
    on_frame: Callable[[], None] = lambda: None,
) -> Calibration:
    """Calibrate on the leaves in `sources`, and on `earlier` ones that a profile kept."""
    if not 0 < settings.false_alarms <= 0.5:
        raise ProfileError("--false-alarms must be above 0 and at most 0.5; 0.05 is 5%")
    stored = (Stored(unpack(packed, source), packed) for source, packed in (earlier or {}).items())
    collector = Collector(model, lambda leaf: examine(leaf, model).reading, options, reference)
    samples, set_aside = collector.collect(chain(stored, sources), on_frame)

    needed = max(leaves_needed(settings.false_alarms), _FEWEST_LEAVES)
    offered = len(samples) + sum(not one.copy for one in set_aside)
    if len(samples) < _USABLE_SHARE * needed or (offered < needed and not earlier):
        supported = (
            f"; these support {1 / (len(samples) + 1):.1%}"
            if len(samples) >= _FEWEST_LEAVES
            else ""
        )
        raise ProfileError(
            f"{shortage(len(samples), needed, set_aside)} for {settings.false_alarms * 100:g}% "
            f"false alarms{supported}"
        )

    readings = [sample.taken for sample in samples]
    fit = fit_baseline(readings, settings.score, settings.false_alarms, model.baseline)
    set_aside += [
        SetAside(samples[at].name, f"looks diseased (score {score:.2f})", samples[at].thumbnail)
        for at, score in fit.suspects.items()
    ]
    leaves: dict[str, bytes] = {}
    for at, sample in enumerate(samples):
        if at not in fit.suspects:  # cameras reuse file names
            leaves[f"{sample.name} ({at + 1})" if sample.name in leaves else sample.name] = (
                sample.packed
            )
    profile = Profile(
        name,
        samples[0].bands,
        fit.baseline,
        fit_key(model),
        len(leaves),
        fit.rate,
        settings,
        reference,
    )
    warning = None
    if statistics.median(one.s_x for one in readings) > 1.1 * model.baseline.threshold(Score.S_X):
        warning = (
            "most of these leaves look diseased to the model; if they are, "
            "this profile will miss disease"
        )
    return Calibration(profile, leaves, set_aside, warning)
