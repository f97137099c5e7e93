"""How well a model and profile did on labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leafcheck.arrays import Array
from leafcheck.choices import Score, Verdict
from leafcheck.evaluation.roc import auroc
from leafcheck.frames.passing import PassedOver

HEALTHY = "healthy"
MEASURES = ("score", Score.S_X.value, Score.S_Z.value)
_MISTAKES = 5  # of each kind


@dataclass(frozen=True)
class Case:
    source: str
    label: str
    verdict: Verdict
    reason: str | None
    measures: dict[str, float]  # empty for a frame without a verdict

    def to_dict(self) -> dict[str, Any]:
        score = round(self.measures["score"], 4) if self.measures else None
        return {
            "source": self.source,
            "label": self.label,
            "verdict": self.verdict.value,
            "score": score,
            "reason": self.reason,
        }


@dataclass(frozen=True)
class Evaluation:
    """A frame without a verdict ranks as badly as it can, and is neither found nor cleared."""

    model: str
    profile: str | None
    cases: Sequence[Case]
    passed_over: PassedOver = field(default_factory=PassedOver)

    @property
    def diseases(self) -> list[str]:
        return sorted({case.label for case in self.cases} - {HEALTHY})

    def of(self, label: str | None) -> list[Case]:
        """The cases with `label`; for None, all the diseased ones."""
        return [
            case for case in self.cases if (case.label == label if label else case.label != HEALTHY)
        ]

    def scores(self, label: str | None, measure: str = "score") -> Array:
        worst = np.inf if label == HEALTHY else -np.inf
        return np.array([case.measures.get(measure, worst) for case in self.of(label)])

    def ranking(
        self, label: str | None = None, measure: str = "score"
    ) -> tuple[float, tuple[float, float]]:
        """AUROC and its interval, over every frame."""
        return auroc(self.scores(HEALTHY, measure), self.scores(label, measure))

    def auroc(
        self, label: str | None = None, measure: str = "score"
    ) -> tuple[float, tuple[float, float]]:
        """Over the frames that have a verdict, which shows what the others cost `ranking`."""
        both = self.scores(HEALTHY, measure), self.scores(label, measure)
        return auroc(*(scores[np.isfinite(scores)] for scores in both))

    @property
    def cleared(self) -> int:
        return sum(case.verdict == Verdict.HEALTHY for case in self.of(HEALTHY))

    def flagged(self, label: str | None) -> int:
        return sum(case.verdict == Verdict.DISEASED for case in self.of(label))

    @property
    def unjudged(self) -> list[Case]:
        return [case for case in self.cases if not case.measures]

    @property
    def mistakes(self) -> list[Case]:
        """The most confident misses, and then the most confident false alarms."""
        missed = [case for case in self.of(None) if case.verdict == Verdict.HEALTHY]
        alarms = [case for case in self.of(HEALTHY) if case.verdict == Verdict.DISEASED]
        missed.sort(key=lambda case: case.measures["score"])
        alarms.sort(key=lambda case: -case.measures["score"])
        return missed[:_MISTAKES] + alarms[:_MISTAKES]

    def to_dict(self) -> dict[str, Any]:
        healthy = len(self.of(HEALTHY))
        return {
            "model": self.model,
            "profile": self.profile,
            **self._figures(None),
            "auroc_of_judged": self.auroc()[0],
            "healthy": healthy,
            "flagged": self.flagged(HEALTHY),
            "cleared": self.cleared,
            "false_alarms": self.flagged(HEALTHY) / healthy,
            "scores": {score.value: self._ranking(None, score.value) for score in Score},
            "diseases": {label: self._figures(label) for label in self.diseases},
            "mistakes": [case.to_dict() for case in self.mistakes],
            "unjudged": [case.to_dict() for case in self.unjudged],
            "passed_over": [
                {"source": path, "reason": why.value} for path, why in self.passed_over.items()
            ],
        }

    def _ranking(self, label: str | None, measure: str = "score") -> dict[str, Any]:
        area, interval = self.ranking(label, measure)
        return {"auroc": area, "auroc_interval": interval}

    def _figures(self, label: str | None) -> dict[str, Any]:
        count, found = len(self.of(label)), self.flagged(label)
        return {**self._ranking(label), "diseased": count, "found": found, "recall": found / count}
