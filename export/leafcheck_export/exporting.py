"""Turn a finished run into a model file, unless its networks disagree."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from leafcheck import __version__
from leafcheck.arrays import Array, resize, size_of
from leafcheck.choices import Arch, Precision, Score
from leafcheck.errors import ModelError
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.inspection.baseline import Baseline
from leafcheck.inspection.collecting import Collector, Stored
from leafcheck.inspection.evidence import cut_out, examine
from leafcheck.inspection.gaussian import Gaussian
from leafcheck.inspection.model import Model, load_model, save_model
from leafcheck.inspection.preprocessing import picture_of
from leafcheck.inspection.runtime import Network
from leafcheck.inspection.sighting import Sighting
from leafcheck.synthetic.painter import paint
from leafcheck.training.field_network import FieldAutoencoder
from leafcheck.training.published_networks import Scored, ano_ae
from leafcheck.training.run import Recipe, Run
from leafcheck_calibration.fitting import fit_baseline
from leafcheck_export import graphs
from leafcheck_export.agreement import Agreement, TorchNetwork, compare, scores

_CHECKED_LEAVES = 60
# Layers that stay float. In int8 the field network's last would move scores in visible steps, and
# the small models' outer blocks, of 2 or 4 filters, would cost s_z up to 0.02 of AUROC.
_KEPT_FLOAT: dict[Arch, list[str]] = {Arch.FIELD: ["/head"], Arch.B3: []}
# Rare peaks would coarsen the field network's steps; the published ones need theirs for lesions.
_PERCENTILE = {Arch.FIELD: 99.99}
_QUANTIZING_PICTURES = 48  # every layer of each is held in memory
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
    on_agreement: Callable[[Sequence[Agreement]], None] = lambda _: None,
) -> Export:
    run = Run.open(folder)
    recipe, outcome = run.recipe, run.outcome()
    arch = Arch(recipe.arch)
    if out.is_dir():
        raise ModelError(f"--out names a file, and {out} is a folder")
    if not all(np.isfinite(value).all() for value in outcome.weights.values()):
        raise ModelError(f"{folder} holds weights that are not numbers; train again")
    # Kernels are stored as float16, so every network is built from those very values.
    weights = {
        name: value.astype(np.float16) if value.ndim == 4 else value
        for name, value in outcome.weights.items()
    }
    network, outputs = _network(recipe, weights)
    finder = None if recipe.finds_leaves else load_model()
    unfitted = Baseline(Gaussian(np.zeros(1), np.eye(1)))
    reference = Model(
        out.stem,
        "",
        arch,
        recipe.bands,
        recipe.size,
        unfitted,
        TorchNetwork(network),
        finder=finder,
    )

    rng = np.random.default_rng(recipe.seed)
    seen, _ = Collector(reference, lambda leaf: leaf).collect(map(Stored, outcome.seen))
    if not seen:
        raise ModelError(f"the network of {folder} finds none of its own leaves; train for longer")
    pictures = [picture for sample in seen for picture in _inputs(rng, sample.taken, reference)]
    pictures = [pictures[at] for at in rng.permutation(len(pictures))[:_QUANTIZING_PICTURES]]
    traced = graphs.trace(network, pictures[0], outputs, any_size=arch == Arch.FIELD)
    built = {
        Precision.INT8: graphs.int8_graph(
            traced, pictures, _KEPT_FLOAT.get(arch, _NARROW_ENDS), _PERCENTILE.get(arch)
        ),
        Precision.FLOAT: graphs.float_graph(traced),
    }
    loaded = {precision: Network(graph, precision) for precision, graph in built.items()}

    shipped = replace(reference, network=loaded[Precision.INT8])
    held_out, _ = Collector(shipped, lambda leaf: (leaf, examine(leaf, shipped).reading)).collect(
        map(Stored, outcome.held_out)
    )
    if len(held_out) < 2:
        raise ModelError(
            f"too few of the held-out leaves in {folder} can be judged to set a threshold"
        )
    # The network's own scores only: the spectrum belongs to a camera, and so to a profile.
    readings = [replace(sample.taken[1], cells=None, colour=None) for sample in held_out]
    fit = fit_baseline(readings, Score.S_X, false_alarms, None)

    leaves = [sample.taken[0] for sample in held_out[:: len(held_out) // _CHECKED_LEAVES + 1]] + [
        one.taken for one in seen[:12]
    ]
    frames = [frame for leaf in leaves for frame in (leaf.view.frame, _painted_frame(rng, leaf))]
    reference = replace(reference, baseline=fit.baseline)
    expected = scores(reference, frames)
    agreements = [
        compare(precision, expected, scores(replace(reference, network=loaded[precision]), frames))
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
        "made_by": f"leafcheck {__version__}",
        "recipe": asdict(recipe),
        "agreement": [asdict(one) for one in agreements],
    }
    save_model(out, reference, built, weights, notes)
    return Export(len(readings), fit.rate, out.stat().st_size)


def _network(recipe: Recipe, weights: dict[str, Array]) -> tuple[torch.nn.Module, list[str]]:
    state = {name: torch.from_numpy(value) for name, value in weights.items()}
    if recipe.arch == Arch.FIELD:
        field = FieldAutoencoder(len(recipe.bands))
        field.load_state_dict(state)
        return field, ["maps", "code"]
    autoencoder = ano_ae(recipe.arch, len(recipe.bands))
    autoencoder.load_state_dict(state)
    return Scored(autoencoder), ["reconstruction", "code", "recode"]


def _inputs(rng: np.random.Generator, leaf: Sighting, model: Model) -> list[Array]:
    """The leaf as the network takes it, clean and painted: int8 needs room for disease too."""
    if model.arch == Arch.FIELD:
        picture = resize(picture_of(leaf.view.frame, leaf.view.light, model.bands), (256, 256))
        mask = resize(leaf.outline, size_of(picture)) > 0
    else:
        picture, mask, _ = cut_out(leaf, model.bands, model.size)
    if len(model.bands) < len(VISIBLE):
        return [picture]
    return [picture, *(paint(rng, picture, mask.astype(np.float32))[0] for _ in range(2))]


def _painted_frame(rng: np.random.Generator, leaf: Sighting) -> Frame:
    """The leaf with lesions painted in its visible bands."""
    view = leaf.view
    before = view.picture[..., :3]
    after, _ = paint(rng, before, (resize(leaf.outline, size_of(before)) > 0).astype(np.float32))
    change = ((after + np.float32(1)) / (before + np.float32(1))) ** (
        2.2 if view.frame.linear else 1
    )
    light = view.light.copy()
    for at, band in enumerate(view.frame.bands):
        if band in VISIBLE:
            light[..., at] *= change[..., VISIBLE.index(band)]
    return Frame(
        light, view.frame.bands, size_of(light), linear=view.frame.linear, tint=view.frame.tint
    )
