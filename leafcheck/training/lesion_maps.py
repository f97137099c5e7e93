"""Choose, without labels, the feature maps that respond to lesions and not to the outline.

Lesions are painted on copies of the leaves. The outline is the same with and without them, so the
maps that tell painted cells from the rest are lesion maps. No map does that well alone, so a small
classifier joins the chosen ones into one, and each leaf is described by that map's peaks. Unlike
the maps themselves, the peaks do not depend on the leaf's shape or on where a lesion lies.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from leafcheck.arrays import Array, resize
from leafcheck.inspection.evidence import worst
from leafcheck.synthetic.painter import paint

# Chosen on coffee's train folder and on patches painted on rgbn/calibrate.
_CHOSEN = 24
_PAINTINGS = 1500
_CELLS_PER_PAINTING = 12
_PEAK_SHARES = (0.02, 0.1)


class CutOut(NamedTuple):
    picture: Array  # uint8, in the leaves' bands
    mask: Array


def choose(
    leaves: Sequence[CutOut], codes: Array, encode: Callable[[Sequence[Array]], Array], seed: int
) -> tuple[list[int], Array]:
    """The chosen maps, and the features to cluster on. `codes` is (leaves, maps, h, w)."""
    rng, grid = np.random.default_rng(seed), (codes.shape[3], codes.shape[2])
    shares = [resize(leaf.mask.astype(np.float32), grid) for leaf in leaves]
    insides = [share >= min(0.5, share.max()) for share in shares]
    cells = [_cells(code, inside) for code, inside in zip(codes, insides, strict=True)]
    marked = []
    for batch in np.array_split(np.arange(_PAINTINGS) % len(leaves), _PAINTINGS // 50):
        pictures, lesions = zip(*(_painted(rng, leaves[at]) for at in batch), strict=True)
        for at, code, lesion in zip(batch, encode(pictures), lesions, strict=True):
            hit = resize(lesion, grid)[insides[at]] > 0.2
            if hit.mean() < 0.5:  # or the leaf's usual value would be the lesion's
                marked.append(rng.permutation(_cells(code, insides[at])[hit])[:_CELLS_PER_PAINTING])
    lesion_cells, every_cell = np.concatenate(marked), np.concatenate(cells)
    spread = every_cell.std(axis=0) + 0.05 * every_cell.std() + 1e-9
    samples = (
        np.concatenate([lesion_cells, rng.permutation(every_cell)[: 3 * len(lesion_cells)]])
        / spread
    )
    is_lesion = np.arange(len(samples)) < len(lesion_cells)

    forest = ExtraTreesClassifier(40, min_samples_leaf=10, random_state=seed).fit(
        samples, is_lesion
    )
    chosen = np.sort(np.argsort(-forest.feature_importances_)[:_CHOSEN])
    joiner = MLPClassifier(
        (64,), max_iter=40, alpha=0.01, learning_rate_init=0.003, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early keeps it general
        joiner.fit(samples[:, chosen], is_lesion)
    chances = (
        joiner.predict_proba((one / spread)[:, chosen])[:, 1].clip(1e-4, 1 - 1e-4) for one in cells
    )
    peaks = np.array(
        [
            [worst(np.log(one / (1 - one)), share, 1, len(one)) for share in _PEAK_SHARES]
            for one in chances
        ]
    )
    return chosen.tolist(), (peaks - peaks.mean(axis=0)) / (peaks.std(axis=0) + 1e-9)


def _cells(code: Array, inside: Array) -> Array:
    """(cells on the leaf, maps), less the leaf's usual value in each map."""
    on_leaf = code[:, inside].T
    return np.asarray(on_leaf - np.median(on_leaf, axis=0))


def _painted(rng: Generator, leaf: CutOut) -> tuple[Array, Array]:
    bands = leaf.picture.shape[2]
    padded = leaf.picture if bands >= 3 else leaf.picture[..., [0, 1, 1]]
    picture, lesion = paint(rng, padded, leaf.mask.astype(np.float32))
    return picture[..., :bands], lesion
