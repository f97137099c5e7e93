"""Paint lesions on a user's own leaves, to measure what a threshold would still find."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from leafcheck.arrays import resize, size_of
from leafcheck.frames.bands import VISIBLE
from leafcheck.frames.frame import Frame
from leafcheck.model.file import Model
from leafcheck.model.measurement import Measurement
from leafcheck.region import LeafRegion
from leafcheck.synthetic.painter import paint

_LEAST_PAINTED = 0.008  # of the leaf: less is hardly to be seen
_TRIES = 5


def painted_frame(rng: Generator, leaf: LeafRegion) -> Frame:
    """The leaf's view as a frame of its own, with lesions painted in its visible bands."""
    view, frame = leaf.view, leaf.view.frame
    before = view.picture[..., :3]
    inside = (resize(leaf.outline, size_of(before)) > 0).astype(np.float32)
    for _ in range(_TRIES):
        after, lesion, _ = paint(rng, before, inside)
        if lesion.sum() > _LEAST_PAINTED * inside.sum():
            break
    change = ((after + np.float32(1)) / (before + np.float32(1))) ** (2.2 if frame.linear else 1)
    light = view.light.copy()
    for at, band in enumerate(frame.bands):
        if band in VISIBLE:
            light[..., at] *= change[..., VISIBLE.index(band)]
    return Frame(
        light, frame.bands, size_of(light), linear=frame.linear, tint=frame.tint, veil=frame.veil
    )


def measure_painted(leaf: LeafRegion, model: Model) -> Measurement:
    """The same leaf always gets the same lesions, wherever it comes in a folder."""
    frame = painted_frame(np.random.default_rng(leaf.cell_count), leaf)
    view = model.finder.look(frame, frame.box, frame.pixels)
    return model.network.measure(replace(leaf, view=view))
