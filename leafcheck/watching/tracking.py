"""One steady verdict for each leaf before a camera, however many frames it stays for."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from leafcheck.arrays import Array, size_of
from leafcheck.choices import Verdict
from leafcheck.frames.frame import Frame
from leafcheck.result import Leaf, Result
from leafcheck.segmentation.fingerprint import SIDE, fingerprint
from leafcheck.watching.motion import Glance, translation

_STEADY_SCANS = 3
_FLAWED_SECONDS = 1.5  # a leaf is sent back once it has been unfit to judge for so long
_PASSING_SECONDS = 0.25  # what is seen once, for less, and is not plainly diseased is a flicker
_LOST = (2, 0.35)  # scans and seconds without the leaf, after which it gets its verdict
_REMEMBERED_SECONDS = 3  # for which a leaf may be hidden, by a hand or the dark, and be the same
# Correlations of fingerprints, which were chosen on videos composed from the train folders.
_SAME_TEXTURE, _SAME_OUTLINE, _SURELY_SAME = 0.55, 0.94, 0.7
_LONGEST_STEP = 1.6  # times its own size, for a leaf that is known by one end alone
_PASSING_AREA = 0.08  # of the frame
_TURNS = [cv2.getRotationMatrix2D((SIDE / 2 - 0.5,) * 2, angle, 1) for angle in range(-18, 19, 6)]


@dataclass(frozen=True, eq=False)
class Sight:
    """One leaf in one frame."""

    scanned: Result
    leaf: Leaf
    glance: Glance
    seconds: float

    @property
    def frame(self) -> Frame:
        return self.glance.frame

    @cached_property
    def result(self) -> Result:
        """As if the frame held this leaf alone. Leaves on their way in or out get their turn."""
        skipped = tuple(one for one in self.scanned.skipped_leaves if not self._at_edge(one))
        return replace(
            self.scanned,
            verdict=self.leaf.verdict,
            reason=self.leaf.reason,
            leaves=(self.leaf,),
            skipped_leaves=skipped,
        )

    @cached_property
    def mask(self) -> Array:
        return self.result.mask(size_of(self.glance.picture)) > 0

    @cached_property
    def fingerprint(self) -> Array:
        return fingerprint(self.glance.picture, self.mask)

    @cached_property
    def turned(self) -> Array:
        """The fingerprint at each of `_TURNS`, in rows."""
        return _turned(self.fingerprint)

    @cached_property
    def corners(self) -> Array:
        """Of the leaf's box, in the small picture's pixels."""
        zoom = self.frame.size[0] / self.mask.shape[1]
        return np.asarray(np.reshape(self.leaf.box, (2, 2)) / zoom)

    @property
    def is_whole(self) -> bool:
        return not self.is_cut and bool(self.mask.any())

    @property
    def is_cut(self) -> bool:
        return self._at_edge(self.leaf)

    @property
    def is_passing(self) -> bool:
        """Whether it is part of a leaf on its way in or out, with little texture to go by."""
        return self.is_cut and self.leaf.area < _PASSING_AREA * math.prod(self.frame.size)

    def _at_edge(self, leaf: Leaf) -> bool:
        (left, top, right, bottom), (width, height) = leaf.box, self.frame.size
        return min(left, top, width - right, height - bottom) <= 0.005 * width


@dataclass(eq=False)
class Track:
    """One leaf's stay. `entry` is the caller's, to find its log entry again."""

    last: Sight
    parent: "Track | None" = None  # a leaf that this one appeared within
    shift: Array = field(default_factory=lambda: np.zeros(2))  # of the picture since `last`
    judged: deque[Sight] = field(default_factory=lambda: deque(maxlen=5))
    flawed: Sight | None = None
    settled: Sight | None = None
    entry: int | None = None
    lost: bool = False  # it has had its verdict, and may yet come back
    gone: bool = False
    scans: int = 0
    missed: int = 0
    came: float = math.inf
    left: float = -math.inf  # when it was first missed

    def add(self, sight: Sight) -> bool:
        """Whether this settles or overturns the verdict."""
        before, self.last = self.last, sight
        self.shift, self.scans, self.missed = np.zeros(2), self.scans + 1, 0
        self.came, self.lost = min(self.came, sight.seconds), False
        largest = max((one.leaf.area for one in self.judged), default=0)
        if sight.leaf.score is None:
            if self.flawed is None or sight.leaf.area >= self.flawed.leaf.area:
                self.flawed = sight
            waited = sight.seconds - self.came >= _FLAWED_SECONDS and not sight.is_cut
            return waited and not self.judged and self._settle(self.flawed)
        if sight.is_cut and sight.leaf.area < 0.85 * largest:  # it is on its way out
            return False
        if before.is_cut and sight.leaf.area > 1.15 * largest:  # those were of a part of it
            self.judged.clear()
        self.judged.append(sight)
        return len(self.judged) >= _STEADY_SCANS and self._settle(self._typical())

    def end(self) -> bool:
        """Whether it gets a verdict only now."""
        self.lost = True
        if self.parent and self.parent.last.seconds > self.last.seconds:
            # A part of a leaf that is still there. It counts only for disease that the whole hides.
            hidden = self.judged and self._typical().leaf.verdict == Verdict.DISEASED
            return bool(hidden) and not self.parent.is_diseased and self._settle(self._typical())
        if self.judged:
            typical = self._typical()
            lasted = self.scans > 1 or self.left - self.came >= _PASSING_SECONDS
            plain = not typical.is_cut or typical.leaf.verdict == Verdict.DISEASED
            return (lasted or plain) and self._settle(typical)
        return self.left - self.came >= 2 * _PASSING_SECONDS and self._settle(self.flawed)

    def holds(self, sight: Sight) -> bool:
        """Whether `sight` lies within where this leaf should be, as a smaller part of it."""
        mask = self.last.mask
        if mask.shape != sight.mask.shape or sight.leaf.area > 0.7 * self.last.leaf.area:
            return False
        expected = cv2.warpAffine(mask.view(np.uint8), translation(self.shift), size_of(mask))
        return bool(np.count_nonzero(expected[sight.mask]) > 0.7 * np.count_nonzero(sight.mask))

    @property
    def is_diseased(self) -> bool:
        return any(
            one.leaf.verdict == Verdict.DISEASED for one in (*self.judged, self.settled) if one
        )

    def _typical(self) -> Sight:
        """The frame with the median score; of two, the higher."""
        return sorted(self.judged, key=lambda sight: sight.leaf.score or 0)[len(self.judged) // 2]

    def _settle(self, sight: Sight | None) -> bool:
        """A retake gives way to any verdict, and healthy to diseased. Diseased stands."""
        order = (None, Verdict.RETAKE, Verdict.HEALTHY, Verdict.DISEASED)
        before, now = (order.index(one and one.leaf.verdict) for one in (self.settled, sight))
        if now > before:
            self.settled = sight
        return now > before


class Tracker:
    def __init__(self) -> None:
        self._known: list[Track] = []
        self._velocity = np.zeros(2)  # of the leaves, which a belt moves past a still backdrop

    @property
    def tracks(self) -> list[Track]:
        """Those in view, or missed only just now."""
        return [track for track in self._known if not track.lost]

    def move(self, shift: Array) -> None:
        for track in self._known:
            track.shift = track.shift + shift

    def see(self, seconds: float, result: Result, glance: Glance) -> list[Track]:
        """The tracks whose verdict this scan settles or overturns."""
        sights = [Sight(result, leaf, glance, seconds) for leaf in result.leaves]
        self._note_velocity(sights)
        pairs = [
            (_likeness(track, sight, self._velocity), track, sight)
            for track in self._known
            for sight in sights
        ]
        matched: dict[Sight, Track] = {}
        for likeness, track, sight in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness > 0 and sight not in matched and track not in matched.values():
                matched[sight] = track
        changed = []
        for track in [track for track in self._known if track not in matched.values()]:
            track.left = track.left if track.missed else seconds
            track.missed += 1
            if not track.lost and track.missed >= _LOST[0] and seconds - track.left >= _LOST[1]:
                changed += [track] * track.end()
            track.gone = track.lost and seconds - track.left > _REMEMBERED_SECONDS
        self._known = [track for track in self._known if not track.gone]
        for sight in sights:
            if sight not in matched:
                parent = next((track for track in self.tracks if track.holds(sight)), None)
                self._known.append(matched.setdefault(sight, Track(sight, parent)))
        return changed + [matched[sight] for sight in sights if matched[sight].add(sight)]

    def finish(self, seconds: float) -> list[Track]:
        """End every stay; those that get a verdict only now are returned."""
        tracks = self.tracks
        for track in self._known:
            track.left, track.gone = track.left if track.missed else seconds, True
        self._known = []
        return [track for track in tracks if track.end()]

    def _note_velocity(self, sights: list[Sight]) -> None:
        """From the whole leaves whose texture is found again, however far they have moved."""
        before = [track.last for track in self.tracks if track.last.is_whole]
        now = [sight for sight in sights if sight.is_whole]
        if not (before and now and now[0].seconds > max(sight.seconds for sight in before)):
            return
        prints = np.reshape([sight.fingerprint for sight in now], (len(now), -1))
        velocities = []
        for earlier in before:
            correlations = (earlier.turned @ prints.T).max(axis=0)
            if correlations.max() > _SURELY_SAME:
                later = now[int(correlations.argmax())]
                moved = (later.corners - earlier.corners).mean(axis=0)
                velocities.append(moved / (later.seconds - earlier.seconds))
        if velocities:
            self._velocity = np.median(velocities, axis=0)


def _likeness(track: Track, sight: Sight, velocity: Array) -> float:
    """Above 0 for the same leaf, and the higher the surer."""
    before = track.last
    moves, size = (
        sight.corners - before.corners,
        np.ptp([before.corners, sight.corners], axis=1).max(),
    )
    shifts = [track.shift]
    if np.linalg.norm((carried := velocity * (sight.seconds - before.seconds)) - track.shift) > 1:
        shifts.append(carried)
    if not track.lost and (before.is_cut or sight.is_cut):  # it moved as its free end did
        free_end = np.take_along_axis(moves, abs(moves).argmax(axis=0)[None], axis=0)[0]
        axis = int(abs(free_end).argmax())
        if abs(free_end[1 - axis]) < 0.5 * size and abs(free_end[axis]) < _LONGEST_STEP * size:
            shifts.append(free_end * (np.arange(2) == axis))
    near = [shift for shift in shifts if np.linalg.norm(moves.mean(axis=0) - shift) < 0.8 * size]
    if not (
        near and before.mask.shape == sight.mask.shape and before.mask.any() and sight.mask.any()
    ):
        return 0
    return max(_likeness_at(before, sight, shift, lenient=not track.lost) for shift in near)


def _likeness_at(before: Sight, sight: Sight, shift: Array, *, lenient: bool) -> float:
    """If `lenient`, a leaf on its way in or out needs only to be in the right place."""
    moved, size = translation(shift), size_of(sight.mask)
    expected = cv2.warpAffine(before.mask.view(np.uint8), moved, size).view(bool)
    common = expected & sight.mask
    shared, least, most = sorted(
        int(np.count_nonzero(one)) for one in (common, expected, sight.mask)
    )
    overlap = shared / (least + most - shared)
    own = _correlation(before.turned, sight.fingerprint)
    if own < _SAME_TEXTURE and shared > 0.5 * max(least, 1):
        if lenient and (before.is_passing or sight.is_passing):
            return 0.5 + overlap
        picture = cv2.warpAffine(
            before.glance.picture, moved, size, borderMode=cv2.BORDER_REPLICATE
        )
        own = _correlation(
            _turned(fingerprint(picture, common)), fingerprint(sight.glance.picture, common)
        )
        own += 0.25 * (overlap > _SAME_OUTLINE)
    return own + overlap if own >= _SAME_TEXTURE else 0


def _turned(texture: Array) -> Array:
    return np.array([cv2.warpAffine(texture, turn, (SIDE, SIDE)).ravel() for turn in _TURNS])


def _correlation(turned: Array, texture: Array) -> float:
    return float((turned @ texture.ravel()).max())
