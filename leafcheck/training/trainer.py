"""Train an Ano-AE, field or published, on a folder of healthy leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from leafcheck.arrays import Array, resize, size_of
from leafcheck.choices import Arch
from leafcheck.frames.bands import VISIBLE, in_order
from leafcheck.frames.options import ReadOptions
from leafcheck.inspection import preprocessing
from leafcheck.inspection.collecting import Sample, SetAside, Taken
from leafcheck.inspection.evidence import cut_out
from leafcheck.inspection.model import load_weights
from leafcheck.inspection.sighting import Sighting
from leafcheck.synthetic.painter import paint
from leafcheck.training import published, published_networks
from leafcheck.training.field import field_course
from leafcheck.training.field_network import CORRECTION, FieldAutoencoder
from leafcheck.training.leaves import check_size, digest, read_leaves
from leafcheck.training.loop import Course, OnStep, as_batch, fit
from leafcheck.training.material import LEAF_VALUE, Material, Specimen
from leafcheck.training.run import Recipe, Run

FIELD_SIZE, FIELD_EPOCHS = 256, 12
_FIELD_STEPS = 50
_FINE_TUNING_PACE = 0.15
_QUANTIZING_LEAVES = 32
_SHOWN = 6


@dataclass(frozen=True, eq=False)
class Job:
    """A run that has passed its checks and is ready to start or resume."""

    run: Run
    course: Course
    counts: tuple[int, int, int]  # training, validation and held-out leaves
    set_aside: list[SetAside]
    held_out: Sequence[bytes]
    seen: Sequence[bytes]
    examples: Callable[[], list[tuple[Array, Array]]]  # held-out inputs and their reconstructions

    def train(self, on_step: OnStep = lambda _: None) -> list[tuple[float, float]]:
        history = fit(self.run, self.course, on_step)
        self.run.save_outcome(self.course.network, self.held_out, self.seen[:_QUANTIZING_LEAVES])
        return history


def plan(
    healthy: Path,
    out: Path,
    arch: Arch = Arch.FIELD,
    *,
    size: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    options: ReadOptions = ReadOptions(),
) -> Job:
    if arch == Arch.FIELD:
        return _field(healthy, out, size or FIELD_SIZE, epochs or FIELD_EPOCHS, seed, options)
    return _published(
        healthy, out, arch, size or published.SIZE, epochs or published.EPOCHS, seed, options
    )


def _field(
    healthy: Path, out: Path, size: int, epochs: int, seed: int, options: ReadOptions
) -> Job:
    check_size(size, preprocessing.SIZE_STEP, 64)
    samples, set_aside = read_leaves(healthy, options, _specimen)
    bands = _field_bands(samples[0].bands)
    run = Run.start(out, Recipe(Arch.FIELD, bands, size, epochs, seed, digest(samples)))
    parts = training, validation, held_out = published.split(samples, seed, 0.2, 0.05)
    torch.manual_seed(seed)
    network = FieldAutoencoder(len(bands))
    network.start_from({name: torch.from_numpy(value) for name, value in load_weights().items()})
    material = Material(bands, [one.taken for one in training])
    exam = [one.taken for one in validation]
    course = field_course(
        network, material, exam, run.recipe, steps=_FIELD_STEPS, pace=_FINE_TUNING_PACE
    )

    def examples() -> list[tuple[Array, Array]]:
        rng, pairs = np.random.default_rng(seed), []
        for specimen in (one.taken for one in held_out[:_SHOWN]):
            picture, _ = paint(rng, specimen.picture, specimen.masks[..., 0] / np.float32(255))
            correction = network(as_batch(picture[None]))[0][0, CORRECTION:].permute(1, 2, 0)
            change = resize(correction.detach().cpu().numpy().copy(), size_of(picture))
            pairs.append((picture, np.clip(picture + 255 * change, 0, 255).astype(np.uint8)))
        return pairs

    return _job(run, course, parts, set_aside, examples)


def _published(
    healthy: Path, out: Path, arch: Arch, size: int, epochs: int, seed: int, options: ReadOptions
) -> Job:
    check_size(size, published_networks.SIZE_STEP, 16)
    samples, set_aside = read_leaves(
        healthy, options, lambda leaf: cut_out(leaf, in_order(leaf.view.frame.bands), size)[0]
    )
    run = Run.start(out, Recipe(arch, samples[0].bands, size, epochs, seed, digest(samples)))
    parts = published.split(samples, seed, 0.2, 0.1)
    training, validation, held_out = ([one.taken for one in part] for part in parts)
    torch.manual_seed(seed)
    network = published_networks.ano_ae(arch, len(run.recipe.bands))
    course = published.published_course(network, training, validation, seed, batch=4)
    return _job(run, course, parts, set_aside, lambda: reconstructions(network, held_out[:_SHOWN]))


def reconstructions(
    network: torch.nn.Module, pictures: Sequence[Array]
) -> list[tuple[Array, Array]]:
    with torch.no_grad():
        rebuilt = (
            (network(as_batch(np.stack(pictures))) * 255).byte().permute(0, 2, 3, 1).cpu().numpy()
        )
    return list(zip(pictures, rebuilt, strict=True))


def _job(
    run: Run,
    course: Course,
    parts: Sequence[Sequence[Sample[Taken]]],
    set_aside: list[SetAside],
    examples: Callable[[], list[tuple[Array, Array]]],
) -> Job:
    training, validation, held_out = ([one.packed for one in part] for part in parts)
    counts = (len(training), len(validation), len(held_out))
    return Job(run, course, counts, set_aside, held_out, training, examples)


def _field_bands(bands: Sequence[str]) -> tuple[str, ...]:
    return in_order({*VISIBLE, *bands})


def _specimen(leaf: Sighting) -> Specimen:
    view = leaf.view
    picture = preprocessing.picture_of(view.frame, view.light, _field_bands(view.frame.bands))
    return Specimen(picture, (resize(leaf.outline, size_of(picture)) > 0) * LEAF_VALUE)
