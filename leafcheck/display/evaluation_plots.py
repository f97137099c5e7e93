"""ROC and score plots of an evaluation, as SVG."""

import math
from collections.abc import Sequence
from pathlib import Path

from leafcheck.display import svg
from leafcheck.display.records import write_csv
from leafcheck.evaluation.metrics import HEALTHY, MEASURES, Evaluation
from leafcheck.evaluation.roc import curve

_GOLDEN = 0.618034  # its multiples spread dots evenly with no random numbers


def roc_plot(evaluations: Sequence[Evaluation]) -> str:
    """One model's score, s_x and s_z; or s_x and s_z for each of several."""
    chart = svg.Chart("ROC", (0, 1), (0, 1), height=440)
    chart.axes("healthy leaves not cleared", svg.PERCENT, "diseased leaves found", svg.PERCENT)
    chart.line([(0, 0), (1, 1)], "#bbbbbb", width=1)
    alone = len(evaluations) == 1
    for number, evaluation in enumerate(evaluations):
        for order, measure in (
            reversed(list(enumerate(MEASURES))) if alone else enumerate(MEASURES[1:])
        ):
            colour, dashed = (
                svg.SERIES[(order if alone else number) % len(svg.SERIES)],
                measure == "s_z",
            )
            alarms, found = curve(
                evaluation.scores(HEALTHY, measure), evaluation.scores(None, measure)
            )
            chart.line(zip(alarms, found, strict=True), colour, dashed=dashed)
            area = evaluation.ranking(None, measure)[0]
            chart.key(
                f"{evaluation.model.partition('@')[0]} {measure}: AUROC {area:.3f}",
                colour,
                dashed=dashed,
            )
    if alone:
        not_cleared = 1 - evaluation.cleared / len(evaluation.of(HEALTHY))
        recall = evaluation.flagged(None) / len(evaluation.of(None))
        chart.dot(not_cleared, recall, "#000000", square=True)
        chart.key("at the threshold", "#000000", square=True)
    return chart.render()


def score_plot(evaluation: Evaluation) -> str:
    """A row of dots for each label, on a log scale."""
    labels = [HEALTHY, *evaluation.diseases]
    logs = [
        math.log2(max(case.measures["score"], 1e-3)) for case in evaluation.cases if case.measures
    ]
    low, high = math.floor(min(*logs, -1)), math.ceil(max(*logs, 1))
    chart = svg.Chart(
        f"Scores: {evaluation.model}",
        (low, high),
        (len(labels) - 0.5, -0.5),
        height=80 + 46 * len(labels),
        left=130,
    )
    ticks = [(power, f"{2.0**power:g}") for power in range(low, high + 1, (high - low) // 7 + 1)]
    chart.axes(
        "score (above 1 is diseased)",
        ticks,
        "",
        [(row, label[:18]) for row, label in enumerate(labels)],
    )
    for row, label in enumerate(labels):
        for at, case in enumerate(case for case in evaluation.of(label) if case.measures):
            colour = svg.HEALTHY if label == HEALTHY else svg.DISEASED
            chart.dot(
                math.log2(max(case.measures["score"], 1e-3)),
                row + (at * _GOLDEN % 1 - 0.5) * 0.7,
                colour,
                tip=case.source,
            )
    chart.line([(0, -0.5), (0, len(labels) - 0.5)], "#000000", width=1.5, dashed=True)
    return chart.render()


def save_evaluation(folder: Path, evaluations: Sequence[Evaluation]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "roc.svg").write_text(roc_plot(evaluations), "utf-8")
    for number, evaluation in enumerate(evaluations, 1):
        (folder / f"scores{f'-{number}' if number > 1 else ''}.svg").write_text(
            score_plot(evaluation), "utf-8"
        )
    write_csv(
        folder / "scores.csv",
        [
            ("model", "source", "label", "verdict", *MEASURES),
            *(
                (
                    evaluation.model,
                    case.source,
                    case.label,
                    case.verdict.value,
                    *map(case.measures.get, MEASURES),
                )
                for evaluation in evaluations
                for case in evaluation.cases
            ),
        ],
    )
