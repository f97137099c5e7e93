"""What the field network is punished for."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from leafcheck.training.field_network import CORRECTION, COVER, LEAF, LESION

_TOP_CELLS = 8  # about the 1% of a leaf that its score is taken from


def field_loss(
    maps: Tensor, leaf: Tensor, sure: Tensor, lesion: Tensor, correction: Tensor, known: Tensor
) -> Tensor:
    """The loss of `maps` against a batch of `Lesson` targets."""
    cells = (1, 2)
    found = maps[:, LEAF].sigmoid() * sure
    dice = 1 - (2 * (found * leaf).sum(cells) + 20) / ((found + leaf * sure).sum(cells) + 20)
    precious = sure * (1 + 2 * lesion)  # damage left out of the mask would never be scored
    outline = 2 * cross_entropy(maps[:, LEAF], leaf, precious) + 0.5 * dice.mean()

    # Off the leaf nothing is lesion, so a mask that spills over does little harm.
    counted = known[:, None, None] * (leaf + 0.15 * (1 - leaf) * sure)
    present = (lesion * 3).clamp(max=1)
    # A few small spots weigh nearly as much as a leaf that is all lesion.
    rarity = (0.6 * (leaf.sum(cells, True) / (present.sum(cells, True) + 8)).sqrt()).clamp(0.6, 6)
    weight = counted * (1 + (rarity - 1) * present)
    spotting = cross_entropy(maps[:, LESION], present, weight, reduction="sum")
    covering = cross_entropy(maps[:, COVER], lesion, counted, reduction="sum")
    error = (maps[:, CORRECTION:] - correction.permute(0, 3, 1, 2)).abs().mean(1)
    tissue = (2 * spotting + 2 * covering + 10 * (error * weight).sum()) / (counted.sum() + 1)

    # The verdict itself: a leaf's worst cells say whether it was painted.
    worst = maps[:, LESION].masked_fill(leaf < 0.5, -12).flatten(1).topk(_TOP_CELLS).values.mean(1)
    painted = present.sum(cells)
    clear = known * ((painted == 0) | (painted > 3))
    verdict = cross_entropy(worst, (painted > 0).to(torch.float32), clear)
    return outline + tissue + 0.25 * verdict
