"""The stages that a capture goes through, from its first file to its entry in the log.

ARRIVING ---quiet---> READY ---judged whole---> DONE
  ^   ^                 |
  |   |           judged incomplete
  |   |                 v
  |   +--changed-- INCOMPLETE ---out of patience---> REPORTED
  +--------------------------changed-------------------+
"""

import time
from dataclasses import dataclass
from enum import Enum, auto

from leafcheck.records.identity import capture_uid
from leafcheck.result import Result
from leafcheck.watching.inbox import Delivery


class Stage(Enum):
    ARRIVING = auto()  # its files are changing, or more may come
    READY = auto()  # to be judged now
    INCOMPLETE = auto()  # cut short or lacking a band; the rest may come
    REPORTED = auto()  # still incomplete, and logged as an error that a verdict will replace
    DONE = auto()  # its verdict or final error belongs in the log


@dataclass
class Job:
    delivery: Delivery
    patience: float  # seconds
    stage: Stage = Stage.ARRIVING
    result: Result | None = None  # of the last attempt
    uid: str | None = None  # of what the files showed at that attempt
    _judged: tuple[str, ...] = ()  # the files' signatures at that attempt

    def update(self, delivery: Delivery) -> None:
        """Take in the latest look at the folder."""
        self.delivery = delivery
        if delivery.signatures != self._judged:
            self.stage = Stage.ARRIVING
        if self.stage == Stage.ARRIVING and self._is_ready():
            self.stage, self._judged = Stage.READY, delivery.signatures
            for arrival in delivery.arrivals:
                _ = arrival.record  # takes the digest of what is about to be judged
            self.uid = capture_uid(delivery.capture)

    def judged(self, result: Result) -> None:
        """A result counts only if the files stayed as they were while they were read."""
        if self.is_intact():
            self.result = result
            self.stage = Stage.INCOMPLETE if result.incomplete else Stage.DONE

    def is_intact(self) -> bool:
        """If its files have changed since it was ready, it starts again."""
        present = all(arrival.refresh() for arrival in self.delivery.arrivals)
        if not present or self.delivery.signatures != self._judged:
            self.stage = Stage.ARRIVING
        return self.stage != Stage.ARRIVING

    def gives_up(self) -> bool:
        """True once, when an incomplete capture has been waited for long enough."""
        if self.stage == Stage.INCOMPLETE and self._is_overdue():
            self.stage = Stage.REPORTED
            return True
        return False

    def _is_ready(self) -> bool:
        arrivals = self.delivery.arrivals
        settled = all(arrival.settled for arrival in arrivals)
        if self._is_overdue():  # even a file that never rests gets its turn
            return settled or self.result is None
        return settled and all(
            arrival.quiet_seconds >= self.delivery.grace and not arrival.being_written()
            for arrival in arrivals
        )

    def _is_overdue(self) -> bool:
        first_seen = min(arrival.since for arrival in self.delivery.arrivals)
        return time.monotonic() - first_seen >= self.patience
