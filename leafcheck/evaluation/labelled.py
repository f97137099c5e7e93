"""Scan a folder whose subfolders are the labels."""

import os
from collections.abc import Callable, Iterable, Iterator

from leafcheck.choices import Verdict
from leafcheck.errors import LeafcheckError
from leafcheck.evaluation.metrics import HEALTHY, Case, Evaluation
from leafcheck.frames.captures import NO_IMAGES, Capture, find_captures
from leafcheck.frames.passing import OnPass, PassedOver, Reason, is_hidden
from leafcheck.result import Result


def labelled_captures(folder: str, on_pass: OnPass) -> list[tuple[str, Capture]]:
    if not os.path.isdir(folder):
        raise LeafcheckError(f"no such folder: {folder}")
    labelled = []
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if is_hidden(name) or not os.path.isdir(path):
            on_pass(path, Reason.HIDDEN if is_hidden(name) else Reason.UNLABELLED)
            continue
        for capture in find_captures([path], on_pass):
            if capture.problem == NO_IMAGES:
                on_pass(path, Reason.EMPTY)
            else:
                labelled.append((HEALTHY if name.lower() == HEALTHY else name, capture))
    labels = {label for label, _ in labelled}
    if HEALTHY not in labels or len(labels) < 2:
        raise LeafcheckError(
            f"{folder} needs images in a subfolder called healthy, and in at least one other"
        )
    return labelled


def evaluate_folder(
    folder: str, scan: Callable[[Iterable[Capture]], Iterator[Result]], on_frame: Callable[[], None]
) -> Evaluation:
    passed_over = PassedOver()
    labelled = labelled_captures(folder, passed_over.add)
    cases = []
    for (label, _), result in zip(labelled, scan(capture for _, capture in labelled), strict=True):
        cases.append(Case(result.source, label, result.verdict, result.reason, _measures(result)))
        on_frame()
    evaluation = Evaluation(result.model, result.profile, cases, passed_over)
    for group, kind in ((HEALTHY, HEALTHY), (None, "diseased")):
        if not any(case.measures for case in evaluation.of(group)):
            first = evaluation.of(group)[0]
            raise LeafcheckError(f"no {kind} frame could be judged; {first.source}: {first.reason}")
    return evaluation


def _measures(result: Result) -> dict[str, float]:
    if result.score is None or result.verdict == Verdict.RETAKE:
        return {}
    return {
        "score": result.score,
        "s_x": max(leaf.s_x or 0 for leaf in result.judged),
        "s_z": max(leaf.s_z or 0 for leaf in result.judged),
    }
