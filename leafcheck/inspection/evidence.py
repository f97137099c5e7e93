"""What an autoencoder and the spectrum say about one leaf, before any threshold is applied."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from leafcheck.arrays import Array, Box, extent, resize, size_of
from leafcheck.choices import Arch
from leafcheck.frames.bands import VISIBLE, in_order
from leafcheck.inspection import spectrum
from leafcheck.inspection.preprocessing import picture_of
from leafcheck.inspection.sighting import SQUARE, Sighting, run_field, sigmoid

if TYPE_CHECKING:
    from leafcheck.inspection.model import Model

# Chosen on the train folders.
_WORST_SHARE, _WORST_CELLS = 0.015, (6, 56)
_ERROR_FLOOR = 0.01  # of the picture's range: what a healthy leaf's correction comes to
_ROOT = 1 / 3  # brings the worst leaves to a few times the threshold, not hundreds
_COVER_OFFSET = 0.25  # logits; set on lesion_masks/train
_LOCAL_ERROR = 2.5  # published models: a lesion's cell errs this many times a whole leaf's limit


@dataclass(frozen=True, eq=False)
class Reading:
    """The numbers that a verdict, or a calibration, is made from."""

    bands: tuple[str, ...]  # in order
    s_x: float
    s_z: float | None  # a field model's is the distance of `code` from the healthy codes
    code: Array  # the leaf's mean code
    cells: Array | None = None  # spectral deviations, where there are bands beyond the visible
    colour: Array | None = None


@dataclass(frozen=True, eq=False)
class Evidence:
    reading: Reading
    error: Array  # by cell, in the units of s_x
    correction: Array  # (3, h, w): from the picture to its reconstruction
    cover: Array | None  # each cell's share of lesion, where the network gives it


def examine(leaf: Sighting, model: "Model") -> Evidence:
    view = leaf.view
    bands = in_order(view.frame.bands)
    weights = resize(leaf.mask.astype(np.float32), size_of(view.code[0])).ravel()
    code = view.code.reshape(len(view.code), -1) @ (weights / max(float(weights.sum()), 1e-6))
    # A published model that takes every band is judged by its own score alone.
    spectral = not set(bands) <= set(
        VISIBLE if model.arch == Arch.FIELD else (*VISIBLE, *model.bands)
    )
    cells, colour = (spectrum.deviations(leaf), spectrum.colour(leaf)) if spectral else (None, None)
    if model.arch != Arch.FIELD:
        s_x, s_z, error, correction = _published(leaf, model)
        return Evidence(Reading(bands, s_x, s_z, code, cells, colour), error, correction, None)

    if model.finder:
        view = run_field(model, view.frame, view.box, view.light)
    # The reconstruction error, weighted by how sure the network is that it removed a lesion.
    size = np.abs(view.correction).mean(axis=0) + _ERROR_FLOOR
    error = np.log1p(np.exp(np.minimum(view.lesion, 60))) * np.sqrt(np.sqrt(size))
    if leaf.view.holes is not None:  # a gap between lobes looks like a dark spot, but not in NIR
        error = np.where(cv2.dilate(leaf.view.holes.view(np.uint8), SQUARE), 0.01 * error, error)
    s_x = worst(error[leaf.mask], _WORST_SHARE, *_WORST_CELLS) ** _ROOT
    reading = Reading(bands, s_x, None, code, cells, colour)
    return Evidence(reading, error**_ROOT, view.correction[:3], sigmoid(view.cover + _COVER_OFFSET))


def worst(values: Array, share: float, fewest: int, most: int) -> float:
    """The mean of the highest `share` of `values`, taking from `fewest` to `most` of them."""
    count = min(max(round(share * len(values)), fewest), most, len(values))
    return float(np.partition(values, -count)[-count:].mean())


def cut_out(leaf: Sighting, bands: tuple[str, ...], side: int) -> tuple[Array, Array, Box]:
    """The leaf alone on black, centred in a square, as the published networks take it.

    Returns the uint8 picture, its mask, and the part of the square that the leaf's box fills.
    """
    frame, (width, height) = leaf.view.frame, extent(leaf.box)
    size = (
        max(round(width * side / max(width, height)), 1),
        max(round(height * side / max(width, height)), 1),
    )
    x, y, across, down = cv2.boundingRect(leaf.mask.view(np.uint8))
    inside = resize(leaf.mask[y : y + down, x : x + across].astype(np.float32), size) > 0.6
    light = frame.region(leaf.box, size) * inside[..., None]
    left, top = (side - size[0]) // 2, (side - size[1]) // 2
    window = np.s_[top : top + size[1], left : left + size[0]]
    picture, mask = np.zeros((side, side, len(bands)), np.uint8), np.zeros((side, side), bool)
    picture[window], mask[window] = picture_of(frame, light, bands), inside
    return picture, mask, (left, top, left + size[0], top + size[1])


def _published(leaf: Sighting, model: "Model") -> tuple[float, float, Array, Array]:
    """s_x and s_z as root mean squares; the error and the correction on the view's cells."""
    picture, mask, (left, top, right, bottom) = cut_out(leaf, model.bands, model.size)
    rebuilt, code, recode = model.network.run(picture)
    change = (rebuilt - picture.transpose(2, 0, 1) / np.float32(255)) * mask
    squares = np.square(change).mean(axis=0)
    s_x = float(np.sqrt(squares.sum() / max(np.count_nonzero(mask), 1)))
    s_z = float(np.sqrt(np.square(code - recode).sum() / max(np.square(code).sum(), 1e-12)))
    x, y, across, down = cv2.boundingRect(leaf.mask.view(np.uint8))

    def on_cells(plane: Array) -> Array:
        cells = np.zeros(leaf.mask.shape, np.float32)
        cells[y : y + down, x : x + across] = resize(plane[top:bottom, left:right], (across, down))
        return cells

    visible = [
        change[model.bands.index(band)] if band in model.bands else 0 * squares for band in VISIBLE
    ]
    return (
        s_x,
        s_z,
        np.sqrt(on_cells(squares)) / _LOCAL_ERROR,
        np.stack([on_cells(one) for one in visible]),
    )
