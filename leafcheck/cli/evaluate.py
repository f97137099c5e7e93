"""`leafcheck evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from leafcheck.choices import Device
from leafcheck.cli import common

_BUNDLED = "field"


def evaluate(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="Holds healthy/ and a subfolder for each disease.")
    ],
    as_json: common.JsonOption = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write ROC and score plots, and every score.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="FILE",
            help=f"Repeat it to compare models; '{_BUNDLED}' is the bundled one.",
        ),
    ] = None,
    profile: common.ProfileOption = None,
    bands: common.BandsOption = None,
    bit_depth: common.BitDepthOption = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Measure AUROC, recall and false alarms on labelled folders."""
    from leafcheck.api import Scanner
    from leafcheck.display import evaluation_view
    from leafcheck.display.evaluation_plots import save_evaluation

    files = [
        None if name == _BUNDLED and not Path(name).is_file() else name
        for name in models or [_BUNDLED]
    ]
    scanners = [
        Scanner(file, profile, bands=bands, bit_depth=bit_depth, device=device) for file in files
    ]
    with common.progress(common.make_console(stderr=True), "Scanning") as advance:
        evaluations = [scanner.evaluate(folder, advance) for scanner in scanners]
    console = common.make_console()
    if as_json:
        sys.stdout.writelines(json.dumps(evaluation.to_dict()) + "\n" for evaluation in evaluations)
    elif len(evaluations) > 1:
        console.print(evaluation_view.comparison(evaluations))
    else:
        table, *lines = evaluation_view.details(evaluations[0])
        console.print(table)
        console.print(*lines, sep="\n", soft_wrap=True)
    common.report_passed_over(evaluations[0].passed_over.summary, beside_data=as_json)
    if out:
        save_evaluation(out, evaluations)
        if not as_json:
            common.say(console, f"Wrote plots and scores to {out}")
