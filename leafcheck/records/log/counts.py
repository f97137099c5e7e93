"""What a set of entries adds up to."""

from collections.abc import Iterable
from typing import NamedTuple


class Counts(NamedTuple):
    """The columns of `totals`, in their order. They count frames unless they name leaves."""

    healthy: int = 0
    diseased: int = 0
    no_leaf: int = 0
    retake: int = 0
    error: int = 0
    borderline: int = 0
    corrected: int = 0
    misdated: int = 0
    leaves: int = 0
    diseased_leaves: int = 0
    skipped_leaves: int = 0
    measured_leaves: int = 0
    severity_sum: float = 0
    located_healthy: int = 0
    located_diseased: int = 0

    @property
    def unjudged(self) -> int:
        return self.no_leaf + self.retake + self.error

    @property
    def frames(self) -> int:
        return self.healthy + self.diseased + self.unjudged

    @property
    def incidence(self) -> float | None:
        """The diseased share of the judged leaves."""
        return self.diseased_leaves / self.leaves if self.leaves else None

    @property
    def severity(self) -> float | None:
        """The mean over the diseased leaves, in percent of a leaf's area."""
        return self.severity_sum / self.measured_leaves if self.measured_leaves else None


def total(parts: Iterable[Counts]) -> Counts:
    listed = list(parts)
    return listed[0] if len(listed) == 1 else Counts(*map(sum, zip(*listed, strict=True)))
