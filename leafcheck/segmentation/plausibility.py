"""Check that a frame's spectrum could be a leaf's, given the names of its bands."""

from collections.abc import Mapping

import cv2
import numpy as np

from leafcheck.errors import FrameError
from leafcheck.frames.bands import VISIBLE
from leafcheck.region import LeafRegion, View

ONE_TINT = (
    "it is all one tint, and a leaf can be judged only in colour: check the lamp, and name an "
    "infrared camera's bands with --bands"
)
_ONE_TINT = 0.015  # real leaves lie above 0.02, and tinted grey JPEGs mostly under 0.012
_LEAST_INFRARED = 0.55  # of green; even dead tissue reflects more, through any ordinary filter


def is_plant(leaf: LeafRegion) -> bool:
    levels = leaf.levels if "NIR" in leaf.view.frame.bands else {}
    return not levels or levels["NIR"] >= _LEAST_INFRARED * levels.get("G", 0)


def check_colour(leaf: LeafRegion) -> None:
    """Most disease is a change of colour, so a grey picture would pass as healthy."""
    view = leaf.view
    sparse = np.ascontiguousarray(view.picture[::8, ::8, :3].T)
    if set(VISIBLE) <= set(view.frame.bands) and np.ptp(sparse, axis=0).max() <= 1:
        raise FrameError("it is greyscale, and a leaf can be judged only in colour")


def find_colour_flaw(leaf: LeafRegion) -> str | None:
    """Why a photo's colours do not allow a verdict. An instrument's leaf may have one spectrum."""
    frame = leaf.view.frame
    if set(frame.bands) != set(VISIBLE) or frame.cube:
        return None
    return ONE_TINT if _tint_error(leaf) < _ONE_TINT else None


def _tint_error(leaf: LeafRegion) -> float:
    """How far the leaf's colours lie from the hue of its whole view, as a share of their level."""
    cells = leaf.view.colours
    hue, own = np.array(cv2.mean(cells)[:3]), leaf.some_cells(cells)
    hue /= np.linalg.norm(hue) + 1e-20
    along = own @ hue
    return float(np.linalg.norm(own - np.outer(along, hue)) / (np.linalg.norm(along) + 1e-20))


def check_assumed_bands(whole: View, largest: LeafRegion | None) -> None:
    """Refuse a frame whose subject cannot be a leaf in R, G, B and NIR order."""
    bands = whole.frame.bands
    # Some leaves are purple, so the network alone says whether three bands are a photo's.
    if not (whole.frame.bands_assumed and "NIR" in bands):
        return
    if largest:
        levels = largest.levels
    else:  # in the wrong order a leaf may not look like one
        cells = whole.cells.reshape(-1, len(bands))
        brightest, darkest = cells.max(axis=1), cells.min(axis=1)
        vivid = cells[(brightest > 2.5 * darkest) & (brightest > 0.2 * brightest.max())]
        if len(vivid) < 0.03 * len(cells):
            return
        levels = dict(zip(bands, np.median(vivid, axis=0).tolist(), strict=True))
    if clash := _contradiction(levels):
        raise FrameError(
            f"its bands are unnamed, and {','.join(bands)} does not fit: {clash}; "
            "name them with --bands"
        )


def _contradiction(levels: Mapping[str, float]) -> str | None:
    if levels["B"] > 1.4 * max(levels["G"], 0.6 * levels["R"]):
        return "the leaf would be blue"
    if levels["NIR"] < 0.85 * max(levels["R"], levels["G"]):
        return "the leaf would be darker in NIR than in visible light"
    if levels["NIR"] > 2 * levels["R"] and levels["R"] > 1.5 * levels["G"]:
        return "the leaf would be red, yet absorb red light as a green one does"
    return None
