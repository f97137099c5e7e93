"""The training loop that every architecture shares: seeded, resumable, with early stopping."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from leafcheck.arrays import Array
from leafcheck.errors import ModelError
from leafcheck.training.run import Run


class Step(NamedTuple):
    """How far training has come."""

    epoch: int
    done: float  # in epochs
    loss: float


OnStep = Callable[[Step], None]


@dataclass(frozen=True)
class Course:
    """What to train and how."""

    network: nn.Module
    optimiser: torch.optim.Optimizer
    steps: int  # in an epoch
    losses: Callable[[Generator, int], Iterator[Tensor]]  # one for each step of the given epoch
    validation_loss: Callable[[], float]
    patience: int | None = None  # with it the best epoch is kept; without it, the last


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision() -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is several times slower than float."""
    if torch.cuda.is_available():
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    return torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported())


def as_batch(pictures: Array) -> Tensor:
    """(N, H, W, bands) uint8 as the (N, bands, H, W) floats, from 0 to 1, that networks take."""
    return torch.from_numpy(pictures).to(device()).permute(0, 3, 1, 2).float() / 255


def fit(run: Run, course: Course, on_step: OnStep) -> list[tuple[float, float]]:
    """Train from the run's last checkpoint; returns each epoch's training and validation loss."""
    network, optimiser = course.network.to(device()), course.optimiser
    network.to(memory_format=torch.channels_last)
    state = run.checkpoint() or {"history": [], "finished": False}
    if state["history"]:
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
    history: list[tuple[float, float]] = state["history"]
    while not state["finished"]:
        epoch = len(history)
        rng = np.random.default_rng([run.recipe.seed, epoch])
        torch.manual_seed(int(rng.integers(1 << 31)))
        network.train()
        total = 0.0
        for step, loss in enumerate(course.losses(rng, epoch), 1):
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
            total += loss.item()
            on_step(Step(epoch + 1, epoch + step / course.steps, total / step))
        if not math.isfinite(total):
            raise ModelError("training diverged; try another --seed")
        network.eval()
        with torch.no_grad():
            history.append((total / course.steps, course.validation_loss()))
        since_best = epoch - int(np.argmin([validation for _, validation in history]))
        if course.patience is None or since_best == 0:
            state["kept"] = copy.deepcopy(network.state_dict())
        state["finished"] = len(history) >= run.recipe.epochs or since_best == course.patience
        state |= {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
        run.save_checkpoint(state)
    network.load_state_dict(state["kept"])
    network.eval()
    return history
