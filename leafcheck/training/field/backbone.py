"""The frozen front of DINOv2-S (Oquab et al. 2023, arXiv 2304.07193; Apache 2.0).

It departs from timm's in three ways: it stops after seven of the twelve blocks, its matrices are
rounded to the 8 bits in which the model file stores them, and its position table is resampled
bilinearly to any grid.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from leafcheck.arrays import Array
from leafcheck.model.preprocessing import PATCH
from leafcheck.training.loop import has_bfloat16

NAME = "vit_small_patch14_dinov2.lvd142m"
DEPTH, WIDTH, HEADS = 7, 384, 6
TAPS = (4, 7)  # the blocks whose output is used
FEATURES = WIDTH * len(TAPS)
FIRST = "patch_embed.proj"  # the layer that takes the pixels
# After a matrix's name: what each column is multiplied by, and each channel on its way in.
SCALE, INPUT = ".scale", ".input"
_EVENING = 0.65  # the power of a channel's peak that it is divided by
_TABLE = 224  # pixels that the stored position table spans


class Backbone(nn.Module):
    """Pictures (N, 3, 14h, 14w) from 0 to 1 in; tokens (N, FEATURES, h, w) out."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        super().__init__()
        self.vit = _vit(pretrained=False)
        state = {
            name: torch.from_numpy(_in_float(weights, name))
            for name in weights
            if not name.endswith((SCALE, INPUT))
        }
        self.vit.load_state_dict(state)
        self.requires_grad_(False).eval()

    def for_training(self, device: torch.device) -> "Backbone":
        return self.to(device, torch.bfloat16 if has_bfloat16() else torch.float32)

    def forward(self, pictures: Tensor) -> Tensor:
        patches = self.vit.patch_embed.proj(pictures.to(self.vit.pos_embed.dtype))
        side = _TABLE // PATCH
        table = self.vit.pos_embed[:, 1:].mT.unflatten(2, (side, side))
        placed = patches + functional.interpolate(table, patches.shape[2:], mode="bilinear")
        summary = (self.vit.cls_token + self.vit.pos_embed[:, :1]).expand(len(pictures), -1, -1)
        tokens = torch.cat([summary, placed.flatten(2).mT], dim=1)
        taps = []
        for number, block in enumerate(self.vit.blocks, 1):
            tokens = block(tokens)
            if number in TAPS:
                taps.append(functional.layer_norm(tokens[:, 1:], (WIDTH,)))
        return torch.unflatten(torch.cat(taps, dim=2).mT, 2, patches.shape[2:])


def download(pictures: Array) -> dict[str, Array]:
    """The weights from huggingface.co, as the model file stores them.

    A few channels into each matrix are far larger than the rest, and in 8 bits would leave them few
    steps. So they are scaled down, by their peaks over `pictures` (N, 14h, 14w, 3), and the
    matrix's rows up (Xiao et al. 2023, arXiv 2211.10438). That halves the tokens' error.
    """
    vit = _vit(pretrained=True)
    mean, spread = (torch.tensor(vit.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    with torch.no_grad():  # take ImageNet's normalisation into the first layer
        first = vit.patch_embed.proj
        first.weight /= spread
        first.bias -= (first.weight * mean).sum((1, 2, 3))
    weights = {name: value.numpy() for name, value in vit.state_dict().items()}
    peaks: dict[str, Array] = {}
    network = Backbone(weights)
    for name, layer in network.vit.named_modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(partial(_note_peaks, peaks, f"{name}.weight"))
    network(torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255)
    for name, peak in peaks.items():
        gain = np.maximum(peak / np.median(peak), 1) ** (0 if "attn.proj" in name else _EVENING)
        matrix = weights[name] * gain
        weights[name + INPUT], weights[name + SCALE] = 1 / gain, abs(matrix).max(axis=1) / 127
        weights[name] = (matrix.T / weights[name + SCALE]).round().astype(np.int8, order="C")
    return weights


def with_first_in_eight_bits(weights: Mapping[str, Array]) -> Mapping[str, Array]:
    """The first layer as a matrix like the rest, with a row for each number of a patch.

    Each weight makes up for the last one's rounding, so that a flat patch keeps its colour.
    """
    name = f"{FIRST}.weight"
    if name + SCALE in weights:
        return weights
    exact = weights[name].reshape(WIDTH, 3, -1).T
    scale = abs(exact).max(axis=(0, 1)) / 126
    rounded = np.diff((exact / scale).cumsum(axis=0).round(), axis=0, prepend=0)
    return {**weights, name: rounded.reshape(-1, WIDTH).astype(np.int8, "C"), name + SCALE: scale}


def _in_float(weights: Mapping[str, Array], name: str) -> Array:
    """As timm holds it."""
    if name + SCALE not in weights:
        return weights[name]
    matrix: Array = (weights[name] * weights[name + SCALE]).T
    if name.startswith(FIRST):
        return matrix.reshape(WIDTH, PATCH, PATCH, 3).transpose(0, 3, 1, 2)
    return np.asarray(matrix * weights[name + INPUT])


def _note_peaks(peaks: dict[str, Array], name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
    peaks[name] = inputs[0].abs().amax((0, 1)).numpy()


def _vit(*, pretrained: bool) -> Any:
    vit: Any = timm.create_model(NAME, pretrained=pretrained, img_size=_TABLE, weight_init="skip")
    vit.blocks, vit.norm = vit.blocks[:DEPTH], nn.Identity()
    return vit
