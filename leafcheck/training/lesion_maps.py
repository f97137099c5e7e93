"""Choose, without labels, the feature maps that respond to lesions and not to the outline.

Each leaf is encoded twice, once with lesions painted on it. The outline is the same in both, so a
map that moves far more under the paint than it varies from leaf to leaf is a lesion map.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from leafcheck.arrays import Array, resize

_CHOSEN = 6
_PEAK_SHARE = 0.05  # of the leaf's cells


def choose(codes: Array, painted: Array, masks: Sequence[Array]) -> tuple[list[int], Array]:
    """The chosen maps, and each leaf's response in them. Codes are (leaves, maps, h, w)."""
    plain, marked = _responses(codes, masks), _responses(painted, masks)
    spread = plain.std(axis=0) + 1e-6
    effect = (marked - plain).mean(axis=0) / spread
    chosen = np.argsort(-effect)[:_CHOSEN]
    features = (plain - plain.mean(axis=0)) / spread
    return sorted({int(at) % codes.shape[1] for at in chosen}), features[:, chosen]


def _responses(codes: Array, masks: Sequence[Array]) -> Array:
    """How far each map's peaks rise above, and its troughs fall below, the leaf's usual value.

    Unlike the map itself, this does not depend on where a lesion lies or on the leaf's shape.
    """
    rows = []
    for code, mask in zip(codes, masks, strict=True):
        share = cv2.blur(
            resize(mask.astype(np.float32), code.shape[:0:-1]),
            (3, 3),
            borderType=cv2.BORDER_CONSTANT,
        )
        ranked = np.sort(code[:, share >= 0.85 * share.max()], axis=1)
        tail, usual = max(round(_PEAK_SHARE * ranked.shape[1]), 1), ranked[:, ranked.shape[1] // 2]
        rows.append(
            np.concatenate(
                [ranked[:, -tail:].mean(axis=1) - usual, usual - ranked[:, :tail].mean(axis=1)]
            )
        )
    return np.asarray(np.log(np.maximum(rows, 0) + 0.1 * codes.std() + 1e-6))
