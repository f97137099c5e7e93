"""An evaluation, or a comparison of models, in the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from leafcheck.display.tables import table
from leafcheck.display.wording import name_of
from leafcheck.evaluation.metrics import HEALTHY, MEASURES, Evaluation
from leafcheck.text import count, printable

_MOST_UNJUDGED = 5


def details(evaluation: Evaluation) -> Iterator[RenderableType]:
    by_disease = table("", "AUROC", "95% interval", "found", "")
    for label in [*evaluation.diseases, None]:
        area, interval = evaluation.ranking(label)
        by_disease.add_row(
            Text(printable(label or "all diseased")),
            f"{area:.3f}",
            f"{interval[0]:.3f} to {interval[1]:.3f}",
            *_share(evaluation, label),
            style=None if label else "bold",
        )
    by_disease.add_row("false alarms", "", "", *_share(evaluation, HEALTHY), style="bold")
    yield by_disease
    ranks = ", ".join(f"{measure} {_area(evaluation, measure)}" for measure in MEASURES[1:])
    yield Text(
        printable(
            f"AUROC of {ranks} | model {evaluation.model} | profile {evaluation.profile or 'none'}"
        ),
        "dim",
    )
    if evaluation.mistakes:
        yield Text("\nWorst mistakes", "bold")
        for case in evaluation.mistakes:
            kind = "false alarm" if case.label == HEALTHY else "missed"
            yield Text(f"{kind:<12}{case.measures['score']:>5.2f}  {printable(case.source)}")
    if evaluation.unjudged:
        yield Text(
            f"\n{count(len(evaluation.unjudged), 'frame')} without a verdict: not found or "
            f"cleared, and counted against AUROC, which is {evaluation.auroc()[0]:.3f} without",
            "bold",
        )
        for case in evaluation.unjudged[:_MOST_UNJUDGED]:
            yield Text(printable(f"{name_of(case.verdict):<9}{case.source}  {case.reason}"))


def comparison(evaluations: Sequence[Evaluation]) -> RenderableType:
    compared = table("model", "AUROC", "95% interval", "s_x", "s_z", "found", "false alarms")
    for evaluation in evaluations:
        _, (low, high) = evaluation.ranking()
        compared.add_row(
            Text(printable(evaluation.model)),
            _area(evaluation, "score"),
            f"{low:.3f} to {high:.3f}",
            *(_area(evaluation, measure) for measure in MEASURES[1:]),
            *(_share(evaluation, label)[1] for label in (None, HEALTHY)),
        )
    return compared


def _area(evaluation: Evaluation, measure: str) -> str:
    return f"{evaluation.ranking(None, measure)[0]:.3f}"


def _share(evaluation: Evaluation, label: str | None) -> tuple[str, str]:
    flagged, total = evaluation.flagged(label), len(evaluation.of(label))
    return f"{flagged} of {total}", f"{flagged / total:.1%}"
