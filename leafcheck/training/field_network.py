"""The field Ano-AE: a residual autoencoder that is taught to remove lesions.

It departs from the published Ano-AE (Benfenati et al. 2023, arXiv 2112.11242) in three ways: the
encoder is the front of an ImageNet MobileNetV4, the decoder has skips and stops at a quarter of the
resolution, and it gives the correction from the input to a healthy leaf, not the leaf itself.
"""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

ENCODER = "mobilenetv4_conv_small.e2400_r224_in1k"
LEAF, LESION, COVER, CORRECTION = 0, 1, 2, 3  # channels of the maps; the correction has one a band
_IMAGENET_SPREAD = 0.226


def _convolve(inputs: int, outputs: int, kernel: int, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Up(nn.Module):
    """Double the resolution and take in the encoder's features of that size."""

    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.narrow = _convolve(coarse, outputs, 1)
        self.skip = _convolve(skip, outputs, 1)
        self.mix = _convolve(outputs, outputs, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        joined = functional.interpolate(self.narrow(coarse), scale_factor=2.0) + self.skip(skip)
        mixed: Tensor = self.mix(joined)
        return mixed


class FieldAutoencoder(nn.Module):
    """Pictures (N, bands, H, W) from 0 to 1 in; maps at stride 4 and the code at stride 16 out."""

    def __init__(self, bands: int = 3, *, imagenet: bool = False) -> None:
        super().__init__()
        trunk: Any = timm.create_model(ENCODER, pretrained=imagenet, in_chans=bands)
        with torch.no_grad():
            trunk.conv_stem.weight /= _IMAGENET_SPREAD  # batch norm takes care of the mean
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(trunk.conv_stem, trunk.bn1, trunk.blocks[0]),
                trunk.blocks[1],
                trunk.blocks[2],
                trunk.blocks[3][:4],
            ]
        )
        self.context = nn.Sequential(nn.Conv2d(128, 128, 1), nn.ReLU(), nn.Conv2d(128, 128, 1))
        self.decoder = nn.ModuleList([_Up(128, 96, 96), _Up(96, 64, 48), _Up(48, 32, 32)])
        self.head = nn.Conv2d(32, CORRECTION + bands, 1)
        with torch.no_grad():
            for layer in self.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.momentum = 0.02
            self.head.weight[CORRECTION:] = 0
            self.head.get_parameter("bias").copy_(torch.tensor([0, -3, -3] + [0] * bands))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        skips = []
        features = pictures
        for stage in self.encoder:
            features = stage(features)
            skips.append(features)
        features = features + self.context(functional.adaptive_avg_pool2d(features, 1))
        for stage, skip in zip(self.decoder, skips[-2::-1], strict=True):
            features = stage(features, skip)
        with torch.autocast(pictures.device.type, enabled=False):
            return self.head(features.float()), skips[2]

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Load another field network. Bands that it lacked start with no influence."""
        widened = {}
        for name, own in self.state_dict().items():
            shared = tuple(
                slice(min(pair)) for pair in zip(own.shape, weights[name].shape, strict=True)
            )
            widened[name] = torch.zeros_like(own)
            widened[name][shared] = weights[name][shared]
        self.load_state_dict(widened)
