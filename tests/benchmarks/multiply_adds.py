"""Count the bundled network's multiply-adds for one look, at each usual size.

python tests/benchmarks/multiply_adds.py
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from leafcheck.model.file import load_weights
from leafcheck.model.preprocessing import PATCH, token_grid
from leafcheck.training.field.backbone import Backbone
from leafcheck.training.field.network import FieldAutoencoder


def counted(network, *inputs):
    """Millions, and the network's output."""
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        output = network(*inputs)
    return counter.get_total_flops() / 2e6, output


def main():
    backbone, autoencoder = Backbone(load_weights().backbone), FieldAutoencoder().eval()
    for side in (256, 352, 512, 1280):
        small = token_grid((side, side))[0] * PATCH
        coarse, tokens = counted(backbone, torch.zeros(1, 3, small, small))
        fine, _ = counted(autoencoder, torch.zeros(1, 3, side, side), tokens)
        print(f"{side} px: {coarse:,.0f} million in the backbone, {fine:,.0f} in the rest")


if __name__ == "__main__":
    main()
