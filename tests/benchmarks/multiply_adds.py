"""Count the bundled network's multiply-adds for one look, at each usual size.

python tests/benchmarks/multiply_adds.py
"""

from itertools import chain

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from leafcheck.model.file import load_weights
from leafcheck.model.preprocessing import PATCH, token_grid, windows
from leafcheck.training.field.backbone import FEATURES, Backbone
from leafcheck.training.field.network import FieldAutoencoder


def counted(network, *inputs):
    """In millions."""
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        network(*inputs)
    return counter.get_total_flops() / 2e6


def main():
    backbone, autoencoder = Backbone(load_weights().backbone), FieldAutoencoder().eval()
    for side in (256, 352, 512, 1280):
        grid = token_grid((side, side))
        parts = chain(*windows(np.zeros([tokens * PATCH for tokens in grid])))
        coarse = sum(counted(backbone, torch.zeros(1, 3, *part.shape)) for part in parts)
        fine = counted(autoencoder, torch.zeros(1, 3, side, side), torch.zeros(1, FEATURES, *grid))
        print(f"{side} px: {coarse:,.0f} million in the backbone, {fine:,.0f} in the rest")


if __name__ == "__main__":
    main()
