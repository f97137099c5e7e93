"""Make a profile from frames of healthy leaves."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from leafcheck.choices import Arch, Score
from leafcheck.errors import DoubtfulLeavesError, ProfileError
from leafcheck.frames.captures import Capture
from leafcheck.frames.frame import Frame
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.packing import unpack
from leafcheck.frames.reflectance import Reference
from leafcheck.model.file import Model
from leafcheck.model.measurement import Measurement
from leafcheck.pipeline import measure, with_zones
from leafcheck.region import LeafRegion
from leafcheck.scoring import appearance
from leafcheck.text import count
from leafcheck_calibration.collecting import Collector, Sample, SetAside, Stored, shortage
from leafcheck_calibration.conformal import leaves_needed
from leafcheck_calibration.fitting import Example, fit_baseline, looks_diseased
from leafcheck_calibration.probing import measure_painted
from leafcheck_calibration.profile import Profile, Settings, fit_key

_LOOKS_DISEASED = "looks diseased"
_FEWEST_LEAVES = 8  # at any rate: fewer say nothing about the spread
_USABLE_SHARE = 0.75  # of the leaves needed; the profile then states its higher rate
# With more of the leaves in doubt, those that pass are likely to hold mild disease too. Clean
# folders of the calibrate and tuning crops stay under it.
_MOST_DOUBTED = 0.24


@dataclass(frozen=True, eq=False)
class Calibration:
    profile: Profile
    leaves: dict[str, bytes]  # packed, by name
    set_aside: list[SetAside]
    sensitivity: float | None = None  # the share of lesions painted on the leaves that it finds
    sensitivity_before: float | None = None  # and that the model finds with no profile
    passed_over: str = ""  # the folder's other files, in words

    @property
    def rate_with_doubted(self) -> float | None:
        """Of false alarms, should the leaves that look diseased be healthy; None without any."""
        doubted = sum(one.reason.startswith(_LOOKS_DISEASED) for one in self.set_aside)
        kept = self.profile.leaf_count
        alarms = self.profile.supported_rate * kept + doubted
        return alarms / (kept + doubted) if doubted else None


def make_profile(
    sources: Iterable[Capture | Frame],
    model: Model,
    name: str,
    settings: Settings,
    *,
    all_healthy: bool = False,
    options: ReadOptions = ReadOptions(),
    reference: Reference | None = None,
    earlier: Mapping[str, bytes] | None = None,
    vouched: Collection[str] = (),
    on_frame: Callable[[], None] = lambda: None,
) -> Calibration:
    """Calibrate on the leaves in `sources`, and on `earlier` ones that a profile kept.

    `all_healthy` vouches for the first, and `vouched` names those of the second that were.
    """
    is_field = model.arch == Arch.FIELD
    if not 0 < settings.false_alarms <= 0.5:
        raise ProfileError("--false-alarms must be above 0 and at most 0.5; 0.05 is 5%")
    if is_field and settings.score != Score.S_X:
        raise ProfileError(
            "--score s_z misses most disease with the field model; it is for the published ones"
        )

    def take(leaf: LeafRegion) -> Example:
        painted = _slim(measure_painted(leaf, model)) if is_field else None
        return Example(_slim(measure(leaf, model)), painted)

    stored = (Stored(unpack(packed, source), packed) for source, packed in (earlier or {}).items())
    samples, set_aside = Collector(model, take, options, reference).collect(
        chain(stored, sources), on_frame
    )
    _check_enough(len(samples), set_aside, settings.false_alarms, bool(earlier))

    examples = [
        replace(
            one.taken,
            healthy=with_zones(one.taken.healthy, one.zones),
            vouched=one.name in vouched if one.stored else all_healthy,
        )
        for one in samples
    ]
    limit = model.thresholds[Score.S_X] if is_field else None
    if limit:
        _check_doubts(samples, looks_diseased(examples, limit), limit, set_aside)
    fit = fit_baseline(examples, settings.score, settings.false_alarms, limit)
    set_aside += [_suspect(samples[at], score) for at, score in fit.suspects.items()]
    leaves: dict[str, bytes] = {}
    vouched = set()
    for at, sample in enumerate(samples):
        if at not in fit.suspects:  # cameras reuse file names
            own = f"{sample.name} ({at + 1})" if sample.name in leaves else sample.name
            leaves[own] = sample.packed
            vouched |= {own} if examples[at].vouched else set()
    profile = Profile(
        name,
        samples[0].bands,
        fit.baseline,
        fit_key(model),
        len(leaves),
        fit.rate,
        settings,
        reference,
        vouched=frozenset(vouched),
    )
    return Calibration(profile, leaves, set_aside, fit.found, fit.found_before)


def _slim(measured: Measurement) -> Measurement:
    """Without what only displays need, since every leaf's is held in memory."""
    tokens, nothing = measured.tokens, np.empty(0)
    tokens = None if tokens is None else tokens[-appearance.FEATURES :].astype(np.float16)
    return replace(measured, correction=nothing, cover=nothing, holes=None, tokens=tokens)


def _suspect(sample: Sample[Example], score: float) -> SetAside:
    return SetAside(sample.name, f"{_LOOKS_DISEASED} (score {score:.2f})", sample.thumbnail)


def _check_enough(usable: int, set_aside: list[SetAside], rate: float, adding: bool) -> None:
    needed = max(leaves_needed(rate), _FEWEST_LEAVES)
    offered = usable + sum(not one.copy for one in set_aside)
    if usable < _USABLE_SHARE * needed or (offered < needed and not adding):
        supported = f"; these support {1 / (usable + 1):.1%}" if usable >= _FEWEST_LEAVES else ""
        raise ProfileError(
            f"{shortage(usable, needed, set_aside)} for {rate * 100:g}% false alarms{supported}"
        )


def _check_doubts(
    samples: Sequence[Sample[Example]],
    doubted: Sequence[int],
    limit: float,
    set_aside: list[SetAside],
) -> None:
    """The leaves that a profile kept have passed before, and now only lose the doubted ones."""
    weights = np.array([one.prominence * (not one.stored) for one in samples])
    too_many = weights[list(doubted)].sum() > max(_MOST_DOUBTED * weights.sum(), 2)
    if too_many or len(samples) - len(doubted) < _FEWEST_LEAVES // 2:
        raise DoubtfulLeavesError(
            f"{len(doubted)} of {count(len(samples), 'leaf', 'leaves')} look diseased, so no "
            "profile was written: take them out or, if this is how your crop looks when healthy, "
            "calibrate with --all-healthy",
            [
                *set_aside,
                *(_suspect(samples[at], samples[at].taken.healthy.s_x / limit) for at in doubted),
            ],
        )
