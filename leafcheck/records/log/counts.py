"""What a set of entries adds up to."""

from collections.abc import Iterable
from operator import add
from typing import NamedTuple, TypeVar

# The false-alarm rate where no profile states one. It is what `calibrate` aims for by default.
USUAL_FALSE_ALARMS = 0.05
# Between leaves of one photo, which are mostly of one plant. It is set high, since too low a value
# clears bad benches: the limits then hold in simulations even where whole photos are diseased.
PHOTO_CORRELATION = 0.5


class Sample(NamedTuple):
    """A point of a disease progress curve."""

    day: float
    diseased: int
    leaves: int
    effective_leaves: float


class Counts(NamedTuple):
    """Columns of `totals`. They count frames unless they name leaves."""

    healthy: int = 0
    diseased: int = 0
    no_leaf: int = 0
    retake: int = 0
    error: int = 0
    borderline: int = 0
    corrected: int = 0
    disputed: int = 0
    misdated: int = 0
    leaves: int = 0
    diseased_leaves: int = 0
    skipped_leaves: int = 0
    measured_leaves: int = 0
    checked_leaves: int = 0  # by eye
    confirmed_leaves: int = 0  # found diseased by eye
    effective_leaves: float = 0  # as many single photos would tell as much
    severity_sum: float = 0
    located_healthy: int = 0
    located_diseased: int = 0

    def on(self, day: float) -> Sample:
        return Sample(day, self.diseased_leaves, self.leaves, self.effective_leaves)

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


class Evidence(NamedTuple):
    """The further columns of `totals`, from which a bench gets its status.

    A leaf that the page drew at random keeps the model's verdict here, and its check tells how
    often that is right. A leaf that a person chose to correct is no fair sample of the others.
    """

    sampled: float = 0  # effective leaves, as are the next four
    flagged: float = 0
    expected_alarms: float = 0  # were all the leaves healthy, by their profiles
    doubtful: float = 0  # flagged, borderline and unchecked
    dismissed: float = 0  # flagged by the model, and cleared by a person's own choice
    true_alarms: float = 0  # flagged, and diseased by eye
    false_alarms: int = 0  # flagged, drawn, and not diseased by eye
    misses: int = 0  # cleared, drawn, and diseased by eye
    true_clears: int = 0
    asked: int = 0  # checks that the page asked for, borderline ones too


Sums = TypeVar("Sums", Counts, Evidence)


def total(parts: Iterable[Sums], kind: type[Sums]) -> Sums:
    listed = list(parts)
    return listed[0] if len(listed) == 1 else kind(*map(sum, zip(*listed, strict=True)))


def by_day(samples: Iterable[Sample]) -> list[Sample]:
    """In order, with those of one day added up."""
    days: dict[float, Sample] = {}
    for sample in samples:
        other = days.get(sample.day)
        days[sample.day] = Sample(sample.day, *map(add, other[1:], sample[1:])) if other else sample
    return sorted(days.values())


def leaf_weight(leaves: int) -> float:
    """What one of a photo's `leaves` counts for, by Kish's design effect."""
    return 1 / (1 + PHOTO_CORRELATION * max(leaves - 1, 0))
