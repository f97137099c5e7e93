"""Pictures in the terminal: two pixels to a character, down to plain ASCII."""

from functools import lru_cache

import numpy as np
from rich.color import Color, ColorType
from rich.color_triplet import ColorTriplet
from rich.console import Console
from rich.segment import Segment
from rich.style import Style

from leafcheck.arrays import Array

Lines = list[list[Segment]]

PHOTO_RAMP = " .:-=+*#"
# Heat from 0 in steps of a half: at and above the threshold, the characters are heavy.
HEAT_RAMP = ".:#@@"


def has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def is_fancy(console: Console) -> bool:
    """Whether half blocks and box characters will show."""
    return has_colour(console) and not console.options.ascii_only


@lru_cache(maxsize=4096)
def _colour(packed: int) -> Color:
    return Color(
        f"#{packed:06x}", ColorType.TRUECOLOR, triplet=ColorTriplet(*packed.to_bytes(3, "big"))
    )


def half_blocks(picture: Array) -> Lines:
    """An (H, W, 3) RGB picture as H / 2 lines."""
    packed = (picture.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)).tolist()
    lines = []
    for at in range(0, len(packed), 2):
        below = map(_colour, packed[at + 1]) if at + 1 < len(packed) else [None] * len(packed[at])
        lines.append(
            [
                Segment("▀", Style.from_color(_colour(top), bottom))
                for top, bottom in zip(packed[at], below, strict=True)
            ]
        )
    return lines


def characters(levels: Array, ramp: str) -> Lines:
    """Integer `levels` as lines of `ramp`'s characters; a negative level is a space."""
    glyphs = np.array([*ramp, " "])[np.clip(levels, -1, len(ramp) - 1)]
    return [[Segment("".join(row))] for row in glyphs.tolist()]


def beside(*pictures: Lines, gap: int = 2) -> Lines:
    widths = [Segment.get_line_length(picture[0]) for picture in pictures]
    rows = []
    for at in range(max(map(len, pictures))):
        row: list[Segment] = []
        for picture, width in zip(pictures, widths, strict=True):
            row += [
                *(picture[at] if at < len(picture) else [Segment(" " * width)]),
                Segment(" " * gap),
            ]
        rows.append(row[:-1])
    return rows
