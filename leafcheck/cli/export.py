"""`leafcheck export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafcheck.cli import common

if TYPE_CHECKING:
    from leafcheck_export.agreement import Agreement


def export(
    run: Annotated[Path, typer.Argument(help="The folder that `train` wrote.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
) -> None:
    """Turn a training run into a checked int8 model file."""
    common.need_train_extra("export")
    from leafcheck_export.exporting import export_run

    done = export_run(run, out, on_agreement=show_agreement)
    console = common.make_console()
    common.say(console, f"Wrote {out}, {done.size / 1e6:.1f} MB.", "bold")
    common.say(
        console,
        f"Its own threshold comes from {done.held_out} held-out leaves: "
        f"expect {done.rate:.0%} false alarms.",
    )
    common.say(
        console,
        f"Next, on leaves it has not trained on: leafcheck calibrate --model {out} --healthy-dir "
        "DIR",
    )


def show_agreement(agreements: Sequence["Agreement"]) -> None:
    from leafcheck.display.tables import table

    shown = table("agreement with torch", "same verdict", "typical score difference", "worst")
    for one in agreements:
        shown.add_row(
            f"{one.precision} ONNX",
            f"{one.same_verdicts} of {one.leaves}",
            f"{one.typical_difference:.2%}",
            f"{one.worst_difference:.2%}",
        )
    common.make_console().print(shown)
