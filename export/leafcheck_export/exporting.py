"""Turn a finished run into a model file, unless its networks disagree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch

from leafcheck import __version__
from leafcheck.arrays import Array, resize, size_of
from leafcheck.choices import Arch, Precision, Score
from leafcheck.errors import ModelError
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.model.field import FieldNetwork
from leafcheck.model.file import (
    AUTOENCODER,
    BACKBONE,
    Model,
    Weights,
    load_model,
    network_of,
    save_model,
    shared_weights,
)
from leafcheck.model.preprocessing import for_backbone, picture_of, token_grid
from leafcheck.model.published import cut_out
from leafcheck.model.runtime import Runs, Session
from leafcheck.region import LeafRegion
from leafcheck.synthetic.painter import paint
from leafcheck.training.field.backbone import Backbone, with_first_in_eight_bits
from leafcheck.training.field.network import FieldAutoencoder
from leafcheck.training.field.runner import TorchSession
from leafcheck.training.published.networks import Scored, ano_ae
from leafcheck.training.run import Config, Run
from leafcheck_calibration import conformal
from leafcheck_calibration.collecting import Collector, Stored
from leafcheck_calibration.fitting import Example, fit_baseline
from leafcheck_calibration.probing import painted_frame
from leafcheck_export import graphs
from leafcheck_export.agreement import Agreement, compare, scores
from leafcheck_export.backbone_graph import backbone_graph
from leafcheck_export.regrouping import regrouped

_CHECKED_LEAVES = 60
# Layers that stay float. In int8 the field network's last would move scores in visible steps, and
# the small models' outer blocks, of 2 or 4 filters, would cost s_z up to 0.02 of AUROC.
_KEPT_FLOAT: dict[Arch, list[str]] = {Arch.FIELD: ["/head", "/coarse"], Arch.B3: []}
# Rare peaks would coarsen the field network's steps; the published ones need theirs for lesions.
_PERCENTILE = {Arch.FIELD: 99.999}
_QUANTIZING_PICTURES = 96  # every layer of each is held in memory
_NARROW_ENDS = ["/encoder/encoder.0", *(f"/decoder/decoder.{layer}" for layer in (6, 7, 8))]


@dataclass(frozen=True)
class Export:
    held_out: int  # leaves behind the default threshold
    rate: float  # the false-alarm rate that they support
    size: int  # bytes


def export_run(
    folder: Path,
    out: Path,
    *,
    false_alarms: float = 0.05,
    new_crops: Sequence[Frame] = (),
    on_agreement: Callable[[Sequence[Agreement]], None] = lambda _: None,
) -> Export:
    """`new_crops` are healthy photos of crops that the run never saw, to set the threshold on."""
    run = Run.open(folder)
    config, outcome = run.config, run.outcome()
    if out.is_dir():
        raise ModelError(f"--out names a file, and {out} is a folder")
    weights = _as_stored(outcome.weights, config, folder)
    network, outputs = _torch_network(config, weights)
    in_torch: dict[str, Runs] = {AUTOENCODER: TorchSession(network)}
    if weights.backbone:
        in_torch[BACKBONE] = TorchSession(Backbone(weights.backbone))
    bundled = None if config.finds_leaves else load_model()
    unfitted = dict.fromkeys(map(str, Score), np.inf)
    reference = _model(out.stem, config, in_torch, unfitted, bundled)

    rng = np.random.default_rng(config.seed)
    seen, _ = Collector(reference, lambda leaf: leaf).collect(map(Stored, outcome.seen))
    if not seen:
        raise ModelError(f"the network of {folder} finds none of its own leaves; train for longer")
    pictures = [picture for sample in seen for picture in _pictures(rng, sample.taken, config)]
    examples = [
        _inputs(pictures[at], in_torch)
        for at in rng.permutation(len(pictures))[:_QUANTIZING_PICTURES]
    ]
    built = _graphs(Arch(config.arch), network, outputs, examples, weights)
    loaded = {
        precision: {
            part: Session(graph, weights=shared_weights(weights.backbone) if part else None)
            for part, graph in parts.items()
        }
        for precision, parts in built.items()
    }

    shipped = _model(out.stem, config, loaded[Precision.INT8], unfitted, bundled)
    held_out, _ = Collector(shipped, lambda leaf: (leaf, shipped.network.measure(leaf))).collect(
        map(Stored, outcome.held_out)
    )
    if len(held_out) < 2:
        raise ModelError(
            f"too few of the held-out leaves in {folder} can be judged to set a threshold"
        )
    # The network's own scores only: the spectrum belongs to a camera, and so to a profile.
    fit = fit_baseline([Example(one.taken[1]) for one in held_out], Score.S_X, false_alarms)
    thresholds, healthy = (
        dict(fit.baseline.thresholds),
        np.array([one.taken[1].s_x for one in held_out]),
    )
    if new_crops:
        healthy = scores(replace(shipped, thresholds=dict.fromkeys(unfitted, 1.0)), new_crops)
        healthy = healthy[~np.isnan(healthy)]
        thresholds[Score.S_X] = conformal.threshold(healthy, false_alarms)[0]
    elif bundled and config.arch == Arch.FIELD:  # a few leaves cannot better the one it began with
        thresholds[Score.S_X] = bundled.thresholds[Score.S_X]

    def fitted(sessions: Mapping[str, Runs]) -> Model:
        model = _model(out.stem, config, sessions, thresholds, bundled)
        return replace(model, codes=fit.baseline.codes)

    leaves = [one.taken[0] for one in held_out[:: len(held_out) // _CHECKED_LEAVES + 1]]
    leaves += [one.taken for one in seen[:12]]
    frames = [frame for leaf in leaves for frame in (leaf.view.frame, painted_frame(rng, leaf))]
    expected = scores(fitted(in_torch), frames)
    agreements = [
        compare(precision, expected, scores(fitted(loaded[precision]), frames))
        for precision in (Precision.FLOAT, Precision.INT8)
    ]
    on_agreement(agreements)
    for one in agreements:
        if not one.acceptable:
            raise ModelError(
                f"the {one.precision} network disagrees with torch, so nothing was written; "
                "train for longer"
            )
    notes = {
        "size": config.size,
        "made_by": f"leafcheck {__version__}",
        "config": asdict(config),
        "agreement": [asdict(one) for one in agreements],
    }
    save_model(out, fitted(in_torch), built, weights, notes)
    return Export(
        len(healthy), conformal.rate_at(healthy, thresholds[Score.S_X]), out.stat().st_size
    )


def _as_stored(weights: Weights, config: Config, folder: Path) -> Weights:
    """Kernels are stored as float16, so every network is built from those very values."""
    if config.arch == Arch.FIELD and not weights.backbone:
        raise ModelError(f"{folder} is a run of an earlier release's field network; train again")
    if not all(np.isfinite(value).all() for value in weights.autoencoder.values()):
        raise ModelError(f"{folder} holds weights that are not numbers; train again")
    halved = {
        name: value.astype(np.float16) if value.ndim == 4 else value
        for name, value in weights.autoencoder.items()
    }
    return Weights(halved, weights.backbone and with_first_in_eight_bits(weights.backbone))


def _torch_network(config: Config, weights: Weights) -> tuple[torch.nn.Module, list[str]]:
    state = {name: torch.from_numpy(value) for name, value in weights.autoencoder.items()}
    if config.arch == Arch.FIELD:
        field = FieldAutoencoder(len(config.bands))
        field.load_state_dict(state)
        return field, ["fine", "coarse"]
    autoencoder = ano_ae(config.arch, len(config.bands))
    autoencoder.load_state_dict(state)
    return Scored(autoencoder), ["reconstruction", "code", "recode"]


def _model(
    name: str,
    config: Config,
    sessions: Mapping[str, Runs],
    thresholds: Mapping[str, float],
    bundled: Model | None,
) -> Model:
    arch = Arch(config.arch)
    network = network_of(
        arch, config.bands, config.size, sessions, thresholds, finds_leaves=not bundled
    )
    finder = bundled.finder if bundled else cast(FieldNetwork, network)
    return Model(name, "", arch, config.bands, network, finder, thresholds)


def _graphs(
    arch: Arch,
    network: torch.nn.Module,
    outputs: Sequence[str],
    examples: Sequence[graphs.Inputs],
    weights: Weights,
) -> dict[Precision, dict[str, bytes]]:
    traced = graphs.trace(network, examples[0], outputs, any_size=arch == Arch.FIELD)
    kept_float = _KEPT_FLOAT.get(arch, _NARROW_ENDS)
    int8 = graphs.int8_graph(traced, examples, kept_float, _PERCENTILE.get(arch))
    built = {
        Precision.INT8: {AUTOENCODER: regrouped(int8) if arch == Arch.FIELD else int8},
        Precision.FLOAT: {AUTOENCODER: graphs.float_graph(traced)},
    }
    for precision, parts in built.items() if weights.backbone else ():
        parts[BACKBONE] = backbone_graph(weights.backbone, precision)
    return built


def _pictures(rng: np.random.Generator, leaf: LeafRegion, config: Config) -> list[Array]:
    """The leaf as the network takes it, clean and painted: int8 needs room for disease too."""
    if config.arch == Arch.FIELD:
        picture = resize(picture_of(leaf.view.frame, leaf.view.light, config.bands), (256, 256))
        mask = resize(leaf.outline, size_of(picture)) > 0
    else:
        picture, mask, _ = cut_out(leaf, config.bands, config.size)
    if len(config.bands) < len(VISIBLE):
        return [picture]
    return [picture, *(paint(rng, picture, mask.astype(np.float32)).picture for _ in range(2))]


def _inputs(picture: Array, sessions: Mapping[str, Runs]) -> graphs.Inputs:
    if BACKBONE not in sessions:
        return {"picture": picture}
    (tokens,) = sessions[BACKBONE].run(picture=for_backbone(picture, token_grid(size_of(picture))))
    return {"picture": picture, "tokens": tokens}
