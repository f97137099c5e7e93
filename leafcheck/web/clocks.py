"""Date an upload, when the board's clock and the phone's may each be wrong."""

import time
from pathlib import Path

from leafcheck.records.times import Taken, when_taken

_AGREEING = 3600  # seconds
_RESET = 1e9  # a clock before September 2001 has lost its battery
_SYNCHRONISED = Path("/run/systemd/timesync/synchronized")  # as on Pi OS and JetPack


class Clocks:
    """A board without a network loses the time while it is off, so a phone's clock counts.

    That ends once the board's is known to be right: by a time server, or by a phone that agrees.
    """

    def __init__(self) -> None:
        self._agreed = False

    @property
    def board_is_right(self) -> bool:
        return self._agreed or _SYNCHRONISED.exists()

    def hear(self, clock: float | None) -> None:
        self._agreed |= clock is not None and abs(clock - time.time()) <= _AGREEING

    def now(self, clock: float | None) -> float:
        """The present, where a phone says that it is `clock`."""
        self.hear(clock)
        return time.time() if not clock or clock < _RESET or self.board_is_right else clock

    def when(self, clock: float | None, moment: float | None) -> float:
        """Of a `moment` by that phone's clock, or else of the present."""
        now = self.now(clock)
        return now - max((clock or now) - moment, 0) if moment else now

    def taken(self, captured: str | None, clock: float | None, picked: float | None) -> Taken:
        return when_taken(captured, self.now(clock), self.when(clock, picked))
