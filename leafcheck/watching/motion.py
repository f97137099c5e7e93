"""How a camera's picture has moved and changed, measured cheaply between scans."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leafcheck.arrays import Array, resize, shrunk, size_of
from leafcheck.frames.frame import Frame

_SIDE, _SMALL = 320, 96  # of the picture that leaves are told apart in, and of the one that moves
_CLEAR_PEAK = 0.15  # of the correlation; a blank picture gives any shift at all
_CHANGE = 0.09  # of the picture's brightest level, in any band; above a video's noise


@dataclass(frozen=True, eq=False)
class Glance:
    frame: Frame

    @cached_property
    def picture(self) -> Array:
        """Its first three bands, in the frame's own numbers."""
        pixels = self.frame.pixels
        if max(pixels.shape) > 2 * _SIDE:  # averaging every pixel would cost as much as a scan
            pixels = cv2.resize(pixels, shrunk(size_of(pixels), 2 * _SIDE))
        return np.ascontiguousarray(resize(pixels, shrunk(size_of(pixels), _SIDE))[..., :3])

    @cached_property
    def _small(self) -> Array:
        small = resize(self.picture, shrunk(size_of(self.picture), _SMALL)).astype(np.float32)
        return cv2.GaussianBlur(small, (3, 3), 0)

    def since(self, earlier: "Glance") -> tuple[Array, float]:
        """The shift, in `picture`'s pixels, and the share of them that it does not explain."""
        before, now = earlier._small, self._small
        if before.shape != now.shape:
            return np.zeros(2), 1.0
        limit = _CHANGE * float(max(before.max(), now.max()))

        def unexplained(shift: Array) -> float:
            moved = cv2.warpAffine(
                before,
                translation(shift),
                size_of(now),
                now.copy(),
                borderMode=cv2.BORDER_TRANSPARENT,
            )
            alike = cv2.inRange(cv2.absdiff(moved, now), (0,) * 3, (limit,) * 3)
            return 1 - cv2.countNonZero(alike) / alike.size

        shift = np.zeros(2)
        if (changed := unexplained(shift)) and min(size_of(now)) > 1:  # as the window needs
            # Without it, a leaf that the frame's edge cuts would pull the shift towards none.
            window = cv2.createHanningWindow(size_of(now), cv2.CV_32F)
            peak, strength = cv2.phaseCorrelate(_detail(before), _detail(now), window)
            found = np.array(peak)
            near = strength > _CLEAR_PEAK and (abs(found) < 0.4 * np.array(size_of(now))).all()
            if near and (rest := unexplained(found)) < changed:
                shift, changed = found, rest
        return shift * self.picture.shape[1] / now.shape[1], changed


def translation(shift: Array) -> Array:
    return np.column_stack([np.eye(2), shift])


def _detail(small: Array) -> Array:
    grey = cv2.transform(small, np.ones((1, small.shape[2])))
    return cv2.subtract(grey, cv2.blur(grey, (9, 9)))
