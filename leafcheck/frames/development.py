"""Develop a frame that is no ordinary photo, so that its picture looks as a photo of it would.

A camera applies a tone curve and a white balance, and the network learned from the outcome. Here
they are worked out for linear data. Only the picture changes: spectra keep the frame's own light.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from leafcheck.arrays import Array, shrunk
from leafcheck.frames.bands import THERMAL, VISIBLE, visible
from leafcheck.frames.frame import Balance, Frame
from leafcheck.frames.scene import Scene, looks_linear

_SIDE = 96  # cells, at which the scene is looked at
# Colours are the logs of red over green and of blue over green, in linear light.
# Of healthy leaves in the train folders, roughly: the median, and the ends of 19 in 20.
_USUAL_LEAF, _GREENEST, _LEAST_GREEN = np.array([(-0.8, -1.5), (-1.6, -4.5), (-0.3, -0.25)])
_SLIGHT_CAST = 0.3  # photos keep as much after their white balance
_WARM_CAST = 0.15  # of a dark backdrop, where the leaf is warmer than usual too
# White paper under skylight and under a dim filament, to a camera with or without its own gains.
_COOLEST, _WARMEST, _MOST_MAGENTA = np.array([-1.4, 0.7]), np.array([1.7, -2.5]), 0.5
_WARMING = np.array([1, -1.25])  # the way that a falling colour temperature moves every colour
# Red over the line from green to NIR, which a lamp's colour temperature leaves alone. It is 0.25
# to 0.5 for green leaves, by up to half as much more through a sensor; yellow ones have about 1.
_CHLOROPHYLL_DIP, _NO_DIP = 0.72, 1.3
_PALE = 1.8  # a backdrop over the leaf, in the geometric mean of R, G and B
_USUAL_INFRARED = 3.5  # over green
_UNLIT, _DIM = 0.06, 0.6  # of green; a living leaf has more NIR than the second in any fair light
_AS_DIM = 1.3  # a leaf has the most NIR for its green, unless it is plastic
_MOST_REFLECTANCE = 1.5  # a glint may pass 1
_DARK_SHARES = (0.5, 0.95)  # of a raw frame's darkest value: a leaf's red, or something blacker
_FLAT = 1.5  # between the bands of something black

_NO_REFERENCE = "there is no white reference, so the lamp's colour was taken from "
_NOTES = {
    Balance.NONE: "there is no white reference, so the colours were taken as they are",
    Balance.BACKDROP: f"{_NO_REFERENCE}the backdrop",
    Balance.LEAF: f"{_NO_REFERENCE}the leaf, so only a profile tells if it is evenly pale",
    Balance.UNSURE: f"{_NO_REFERENCE}the leaf",
}


def developed(frame: Frame) -> Frame:
    """`frame` with its `linear`, `balance`, `tint` and `veil` settled."""
    if frame.tint is not None or not (frame.linear or frame.may_be_linear):
        return frame
    cells = frame.region(frame.box, shrunk(frame.size, _SIDE))
    whole = frame.pixels.dtype.kind == "u"
    frame = replace(frame, linear=frame.linear or looks_linear(cells, frame.bands, in_counts=whole))
    if frame.balance == Balance.REFLECTANCE or not frame.linear:
        return replace(frame, tint=(1.0,) * len(frame.bands))
    # Reflectance often comes with nothing to say so but its range.
    in_counts = frame.separate_files or cells.max() > _MOST_REFLECTANCE
    from_instrument = in_counts and not (frame.may_be_linear and frame.bands == VISIBLE)
    has_pedestal = from_instrument and whole and not frame.response
    veil = _dark_level(cells, frame.bands) if has_pedestal else 0
    cells = np.maximum(cells - veil, 1e-20)
    if unlit := _unlit(cells, frame.bands, in_counts):
        cells = cells[..., [band not in unlit for band in frame.bands]]
        note = f"the lamp gives too little {', '.join(unlit)}, which was left out"
        frame = frame.without(unlit, note)
    scene = Scene.of(cells, frame.bands)
    balance, tint = _lamp(scene, frame.bands, in_counts)
    quiet = balance == Balance.NONE and not from_instrument
    return replace(
        frame,
        balance=balance,
        tint=tuple((tint / tint.max()).tolist()),
        veil=veil,
        backdrop=_lit_backdrop(scene, veil),
        notes=frame.notes if quiet else (*frame.notes, _NOTES[balance]),
    )


def balanced_on_leaf(frame: Frame, leaf: Array) -> Frame:
    """`frame` with a tint that gives a reddish `leaf`, by its light, the usual green."""
    leaf = np.maximum(leaf - frame.veil, 1e-20)
    if _colour(leaf / (frame.tint or 1), frame.bands)[0] < _LEAST_GREEN[0]:
        return frame
    tint = _tint(leaf, _USUAL_LEAF, frame.bands)
    return replace(frame, tint=tuple((tint / tint.max()).tolist()))


def _unlit(cells: Array, bands: tuple[str, ...], in_counts: bool) -> list[str]:
    """The bands beyond the visible that hold little but noise, as NIR does under white LEDs."""
    high, green = np.quantile(cells, 0.998, axis=(0, 1)), bands.index("G") if "G" in bands else 0
    dark = high < _UNLIT * high[green]
    if in_counts and "NIR" in bands:  # too dim to tell a leaf by, and as dim on all else
        infrared, leaf = bands.index("NIR"), Scene.of(cells, bands).green
        own, others = (light[infrared] / light[green] for light in (leaf, high))
        is_leaf = _colour(leaf, bands)[0] < _LEAST_GREEN[0]
        dark[infrared] |= is_leaf and own < _DIM and others < _AS_DIM * own
    return [band for band in compress(bands, dark) if band not in (*VISIBLE, THERMAL)]


def _lit_backdrop(scene: Scene, veil: float) -> tuple[float, ...] | None:
    """As the sensor read it, if it is bright enough for that to show the lamp."""
    if scene.backdrop is None or scene.backdrop.mean() < max(veil, _UNLIT * scene.green.mean()):
        return None
    return tuple((scene.backdrop + veil).tolist())


def _dark_level(cells: Array, bands: tuple[str, ...]) -> float:
    """A sensor's black lies above zero, and little under a leaf's blue or a shadow."""
    darkest = np.quantile(cells, 0.002, axis=(0, 1))
    shows = "B" in bands or darkest.max() < _FLAT * darkest.min()
    return _DARK_SHARES[int(shows)] * float(darkest.min())


def _lamp(scene: Scene, bands: tuple[str, ...], in_counts: bool) -> tuple[Balance, Array]:
    """How the lamp's colour is known, and its light in each band."""
    leaf, white = _colour(scene.green, bands), np.ones(len(bands))
    if scene.backdrop is not None and _may_be_white(scene.backdrop, scene.green, bands):
        cast = _colour(scene.backdrop, bands)
        # Wood and card look like paper under a warm lamp; the leaf tells which it is.
        nearer = _from_usual(leaf - cast) < _from_usual(leaf)
        if abs(cast).max() < _SLIGHT_CAST or (cast[0] > 0 and not nearer):
            return Balance.NONE, white
        return Balance.BACKDROP, scene.backdrop
    natural = np.clip(leaf, _GREENEST, _LEAST_GREEN)
    dip, is_green = _red_dip(scene.green, bands), leaf.max() < 0
    has_chlorophyll, is_dead = dip < _CHLOROPHYLL_DIP, dip > _NO_DIP and not is_green
    warm_backdrop = scene.backdrop is not None and _colour(scene.backdrop, bands)[0] > _WARM_CAST
    is_warmed = warm_backdrop and has_chlorophyll and leaf[0] > _USUAL_LEAF[0]
    is_natural = (natural == leaf).all() and not is_warmed
    if is_natural or is_dead or not (in_counts or (has_chlorophyll and not is_green)):
        return Balance.NONE, white
    cooled = np.clip(leaf - _WARMING * (leaf[0] - _USUAL_LEAF[0]), _GREENEST, _LEAST_GREEN)
    target = natural if is_green and not has_chlorophyll else cooled
    tint = _tint(scene.green, target, bands)
    return Balance.LEAF if is_green or has_chlorophyll else Balance.UNSURE, tint


def _from_usual(colour: Array) -> float:
    return float(np.linalg.norm((colour - _USUAL_LEAF) / (_LEAST_GREEN - _GREENEST)))


def _tint(leaf: Array, colour: Array, bands: tuple[str, ...]) -> Array:
    """The lamp under which a leaf of `colour` would give the light `leaf`."""
    usual = {"R": np.exp(colour[0]), "G": 1, "B": np.exp(colour[1])}
    return np.asarray(leaf / [usual.get(band, _USUAL_INFRARED) for band in bands])


def _colour(light: Array, bands: tuple[str, ...]) -> Array:
    red, green, blue = visible(light[None, None], bands)[0, 0]
    return np.log([red / green, blue / green])


def _may_be_white(backdrop: Array, leaf: Array, bands: tuple[str, ...]) -> bool:
    """Whether the backdrop is paler than the leaf, and of a colour that some lamp has."""
    ratios = np.divide(*(visible(light[None, None], bands)[0, 0] for light in (backdrop, leaf)))
    red, blue = _colour(backdrop, bands)
    return bool(
        ratios[1] > 0.5
        and np.log(ratios).mean() > np.log(_PALE)
        and _COOLEST[0] < red < _WARMEST[0]
        and _WARMEST[1] < blue < _COOLEST[1]
        and 0.6 * red + 0.4 * blue < _MOST_MAGENTA
    )


def _red_dip(light: Array, bands: tuple[str, ...]) -> float:
    """1, which proves nothing, where a band is lacking."""
    if not {"G", "R", "NIR"} <= set(bands):
        return 1
    green, red, infrared = (light[bands.index(band)] for band in ("G", "R", "NIR"))
    return float(red / (green**0.65 * infrared**0.35))
