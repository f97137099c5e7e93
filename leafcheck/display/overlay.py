"""Pictures to check a verdict by eye: leaves, lesions and skipped patches outlined on the photo."""

import math
import statistics

import cv2
import numpy as np

from leafcheck.arrays import Array, crop, extent, size_of
from leafcheck.choices import Verdict
from leafcheck.display.palette import HOTTEST, VERDICT_COLOURS, heat_colours
from leafcheck.display.pictures import Layers, every_leaf, fit_into, focus, layers
from leafcheck.display.wording import CHECK_BY_EYE, leaf_count, name_of
from leafcheck.result import Result

_CAPTION = 30  # pixels
_PANEL_SIDES = (480, 2000)
_LEAF_SIDE = 110  # that the usual leaf is drawn at, where there are many
_DARK, _LIGHT, _LESION = (20, 20, 20), (240, 240, 240), (255, 40, 200)
_FONT, _TEXT_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


def overlay(result: Result) -> Array:
    """The outlined photo, its reconstruction and its heatmap, captioned."""
    box = focus(result)
    usual = statistics.median([math.sqrt(leaf.area) + 1 for leaf in result.leaves] or [math.inf])
    longest = round(np.clip(max(extent(box)) * _LEAF_SIDE / usual, *_PANEL_SIDES))
    drawn = layers(result, box, fit_into(extent(box), (longest, longest)))
    figures = "" if result.score is None else f"score {result.score:.2f}, {result.severity:.1f}%"
    photo = _outlined(result, drawn, drawn.photo.copy())
    remarks = CHECK_BY_EYE if result.borderline else "", leaf_count(result)
    caption = ", ".join(filter(None, (name_of(result.verdict), figures, *remarks)))
    heat = _captioned(drawn.heatmap, "heat")
    heat[9:21, 50:200] = heat_colours(np.linspace(0, HOTTEST, 150, dtype=np.float32)[None])
    _write(heat, "limit", 50 + round(150 / HOTTEST) - 34, 19)
    panels = [_captioned(photo, caption), _captioned(drawn.reconstruction, "reconstruction"), heat]
    return np.hstack(panels)


def annotated(result: Result, longest: int) -> Array:
    """The whole photo, `longest` pixels a side, with its outlines and its hot places."""
    size = result.size or (1, 1)
    drawn = layers(result, (0, 0, *size), fit_into(size, (longest, longest)))
    if (hot := drawn.leaf & (drawn.heat >= 1)).any():
        tinted = cv2.addWeighted(drawn.photo, 0.6, heat_colours(drawn.heat), 0.4, 0)
        cv2.copyTo(tinted, hot.view(np.uint8), drawn.photo)
    return _outlined(result, drawn, drawn.photo)


def _outlined(result: Result, drawn: Layers, picture: Array) -> Array:
    """Each line has a dark edge, so that it shows on any backdrop."""
    cv2.drawContours(picture, _outlines(drawn.lesion), -1, _LESION, 1, cv2.LINE_AA)
    taken, labels = drawn.numbers > 0, []
    for number, leaf in enumerate(every_leaf(result), 1):
        outlines, skipped = _outlines(drawn.numbers == number), number > len(result.leaves)
        colour = tuple(
            bytes.fromhex(VERDICT_COLOURS[Verdict.NO_LEAF if skipped else leaf.verdict][1:])
        )
        corners = [cv2.approxPolyDP(one, 0.8, closed=True) for one in outlines]
        cv2.drawContours(picture, corners, -1, _DARK, 3, cv2.LINE_AA)
        cv2.drawContours(picture, corners, -1, colour, 2, cv2.LINE_AA)
        if outlines and (skipped or len(result.leaves) > 1):
            text = "skipped" if skipped else f"{number}{'?' if leaf.borderline else ''}"
            labels.append((text, colour, np.concatenate(outlines)[:, 0]))
    for text, colour, outline in labels:
        size = cv2.getTextSize(text, _FONT, _TEXT_SIZE, 1)[0][0] + 4, 15
        left, top = _free_place(taken, outline, size)
        crop(taken, (left, top, left + size[0], top + size[1]))[:] = True
        cv2.rectangle(picture, (left, top, *size), colour, cv2.FILLED)
        _write(picture, text, left + 2, top + 12, _DARK)
    return picture


def _outlines(mask: Array) -> list[Array]:
    return list(cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])


def _free_place(taken: Array, outline: Array, size: tuple[int, int]) -> tuple[int, int]:
    """The top left of a label beside `outline` that covers least, and of those, the highest."""
    points = outline[:: len(outline) // 16 + 1]
    corners = np.concatenate([points - np.multiply(size, side) for side in np.ndindex(2, 2)])
    corners = corners.clip(0, np.maximum(np.subtract(size_of(taken), size), 0)).tolist()
    left, top = min(
        corners,
        key=lambda at: (
            np.count_nonzero(crop(taken, (at[0], at[1], at[0] + size[0], at[1] + size[1]))) // 8,
            sum(at),
        ),
    )
    return left, top


def _captioned(panel: Array, caption: str) -> Array:
    needed = max(cv2.getTextSize(caption, _FONT, _TEXT_SIZE, 1)[0][0] + 12, 260)
    right = max(needed - panel.shape[1], 0) + 2
    framed = cv2.copyMakeBorder(panel, _CAPTION, 0, 0, right, cv2.BORDER_CONSTANT, value=_DARK)
    _write(framed, caption, 6, 20)
    return framed


def _write(
    picture: Array, text: str, left: int, baseline: int, ink: tuple[int, ...] = _LIGHT
) -> None:
    cv2.putText(picture, text, (left, baseline), _FONT, _TEXT_SIZE, ink, 1, cv2.LINE_AA)
