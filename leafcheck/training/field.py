"""The course that trains the field Ano-AE."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from leafcheck.inspection.preprocessing import SIZE_STEP
from leafcheck.training.field_loss import field_loss
from leafcheck.training.field_network import FieldAutoencoder
from leafcheck.training.loop import Course, as_batch, device, mixed_precision
from leafcheck.training.material import Material, Specimen
from leafcheck.training.run import Recipe
from leafcheck.training.scenes import Lesson, compose

BATCH = 16
_ENCODER_RATE, _DECODER_RATE = (
    1.2e-4,
    3e-3,
)  # peaks; the encoder's is low to keep what ImageNet taught
_WARM_UP = 0.04  # share of the run
# From here on batch norm keeps its statistics. Those of 16 unlike scenes swing widely, and would
# drown the faint colours that mark early disease.
_STEADY_NORMS = 0.3


def field_course(
    network: FieldAutoencoder,
    material: Material,
    validation: Sequence[Specimen],
    recipe: Recipe,
    *,
    steps: int,
    pace: float = 1.0,
) -> Course:
    """`steps` batches an epoch of fresh scenes. `pace` scales the learning rates."""
    encoder = list(network.encoder.parameters())
    rest = [value for name, value in network.named_parameters() if not name.startswith("encoder")]
    optimiser = torch.optim.AdamW(
        [{"params": encoder}, {"params": rest}], weight_decay=0.02, fused=True
    )
    # Mostly smaller than a scan, which is cheaper, with some batches at the scan's own size.
    sides = [
        max(round(recipe.size * share / SIZE_STEP), 2) * SIZE_STEP
        for share in (0.62, 0.75, 0.75, 0.62, 1)
    ]

    def loss_on(lessons: Sequence[Lesson]) -> Tensor:
        pictures, *targets = (np.stack(column) for column in zip(*lessons, strict=True))
        with mixed_precision():
            maps, _ = network(as_batch(pictures))
        return field_loss(maps, *(torch.from_numpy(one).float().to(device()) for one in targets))

    def losses(rng: Generator, epoch: int) -> Iterator[Tensor]:
        for step in range(steps):
            done = (epoch * steps + step + 0.5) / (recipe.epochs * steps)
            if done > _STEADY_NORMS:
                for layer in network.modules():
                    layer.training = not isinstance(layer, torch.nn.BatchNorm2d)
            rate = pace * min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
            for group, peak in zip(
                optimiser.param_groups, (_ENCODER_RATE, _DECODER_RATE), strict=True
            ):
                group["lr"] = rate * peak
            yield loss_on([compose(rng, material, sides[step % len(sides)]) for _ in range(BATCH)])

    fixed, unseen = np.random.default_rng(recipe.seed), replace(material, healthy=validation)
    exam = [compose(fixed, unseen, sides[1]) for _ in range(3 * BATCH)]
    return Course(network, optimiser, steps, losses, lambda: loss_on(exam).item())
