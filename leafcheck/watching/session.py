"""A watch in progress: its loops, and the state that a view draws."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from leafcheck.choices import Verdict
from leafcheck.errors import FrameError
from leafcheck.frames.frame import Frame
from leafcheck.records.log.writing import Entry, ScanLog, overturns
from leafcheck.records.names import uid_of
from leafcheck.result import Result
from leafcheck.text import count
from leafcheck.watching.drop_folder import DropFolder
from leafcheck.watching.following import Follower

_RATE_SECONDS = 5


@dataclass
class Session:
    source: str
    tag: str | None = None
    listeners: list[Callable[[Entry], None]] = field(default_factory=list)
    on_trouble: Callable[[str], None] = lambda _: None
    stop: threading.Event = field(default_factory=threading.Event)
    counts: Counter[Verdict] = field(default_factory=Counter)  # leaves, and frames without any
    recent: deque[Entry] = field(default_factory=lambda: deque(maxlen=8))
    showing: Result | None = None
    trouble: str | None = None
    notice: str | None = None  # the latest word from the broker or the alarm
    backlog: int = 0
    closing_words: list[str] = field(default_factory=list)
    _frame_times: deque[float] = field(default_factory=lambda: deque(maxlen=100))
    _replaceable: dict[int, Counter[Verdict]] = field(default_factory=dict)  # recent ones, by id
    _counting: threading.Lock = field(default_factory=threading.Lock)

    @property
    def frame_rate(self) -> float:
        now = time.monotonic()
        times = [one for one in tuple(self._frame_times) if one > now - _RATE_SECONDS]
        return len(times) / max(now - times[0], 0.5) if times else 0

    def report_trouble(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            self.on_trouble(trouble)
        self.trouble = trouble

    def notify(self, notice: str) -> None:
        self.notice = notice
        self.on_trouble(notice)

    def count_upload(self, entry: Entry) -> None:
        """An entry that came from elsewhere than the source, on any thread."""
        if not entry.known:
            self._count(entry)

    def watch_folder(self, folder: DropFolder) -> None:
        while not self.stop.is_set():
            for entry in folder.step(lambda: self.tag):
                self._show(entry.result)
                self._count(entry)
            self.backlog = folder.backlog
            self.report_trouble(
                None if folder.reachable else f"{self.source} is gone; waiting for it to return"
            )
            self.stop.wait(folder.rest)

    def watch_camera(
        self,
        frames: Iterable[tuple[float, Frame]],
        scan: Callable[[Frame], Result],
        log: ScanLog,
        source_uid: str,
    ) -> None:
        """A leaf is known by its source and its turn, so a video is logged only once."""
        follower, turns, known = Follower(scan, self._show, self.report_trouble), 0, 0

        def add(result: Result, turn: int | str, frame: Frame | None = None) -> bool:
            uid = uid_of(source_uid, turn)
            entry = log.add(result, self.tag, uid=uid, replaces=overturns, frame=frame)
            if not entry.known:
                self._count(entry)
            return entry.known

        try:
            for track, sight in follower.follow(frames):
                if is_new := track.entry is None:
                    turns = track.entry = turns + 1
                known += add(sight.result, track.entry or 0, sight.frame) and is_new
        except FrameError as error:  # the log must show that leaves may have gone unseen
            if self.showing:
                reason = str(error).removeprefix(f"{self.source}: ")
                failed = Result(
                    self.source, Verdict.ERROR, self.showing.model, self.showing.profile, reason
                )
                add(failed, Verdict.ERROR.value)
            raise
        if known:
            leaves = count(known, "leaf", "leaves")
            self.closing_words.append(f"{leaves} in the log already, and not counted again")
        if follower.bad_frames:
            self.closing_words.append(f"{count(follower.bad_frames, 'frame')} could not be judged")

    def _show(self, result: Result) -> None:
        self.showing = result
        self._frame_times.append(time.monotonic())

    def _count(self, entry: Entry) -> None:
        result = entry.result
        own = Counter([leaf.verdict for leaf in result.leaves] or [result.verdict])
        with self._counting:
            self.counts = self.counts - self._replaceable.pop(entry.id, Counter()) + own
            self._replaceable[entry.id] = own
            if len(self._replaceable) > 1000:
                del self._replaceable[next(iter(self._replaceable))]
            self.recent.append(entry)
            for listener in self.listeners:
                listener(entry)
