"""Options and habits that the commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafcheck.choices import Device
from leafcheck.errors import LeafcheckError
from leafcheck.text import printable

if TYPE_CHECKING:
    from rich.console import Console

    from leafcheck.frames.options import ReadOptions

ERROR_EXIT = 2
_CAMERA = "Camera"

ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="A model file, instead of the bundled one."),
]
ProfileOption = Annotated[
    str | None,
    typer.Option(
        "--profile",
        metavar="FILE|NAME",
        help="A profile file, a stored name, or 'none'. By default the last one calibrated.",
    ),
]
BandsOption = Annotated[
    str | None,
    typer.Option(
        "--bands", metavar="R,G,B,NIR", help="The frames' bands in order, by name or wavelength."
    ),
]
BitDepthOption = Annotated[
    int | None,
    typer.Option("--bit-depth", min=8, max=16, help="The sensor's bits, in 16-bit files."),
]
DeviceOption = Annotated[
    Device,
    typer.Option(case_sensitive=False, envvar="LEAFCHECK_DEVICE", help="Where the network runs."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV, one row a leaf.")]
ExposureOption = Annotated[
    float | None,
    typer.Option(metavar="MS", help="Lock the exposure, in milliseconds.", rich_help_panel=_CAMERA),
]
GainOption = Annotated[
    float | None, typer.Option(help="Lock the sensor's gain.", rich_help_panel=_CAMERA)
]
WhiteBalanceOption = Annotated[
    str | None,
    typer.Option(
        metavar="K|R,B",
        help="Lock it: kelvin, or red and blue gains on a Pi camera.",
        rich_help_panel=_CAMERA,
    ),
]
SizeOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Pixels a side: 256 for field, otherwise 128."),
]
EpochsOption = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="The most to train: 6 for field, otherwise 500."),
]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, help="The same seed repeats a run.")]


def make_console(*, stderr: bool = False) -> "Console":
    """Markup is off, so a file name is never read as a style."""
    from rich.console import Console

    class Strict(Console):
        def on_broken_pipe(self) -> None:  # Rich's own exits with 1, which means "diseased"
            self.quiet = True
            raise BrokenPipeError(32, "Broken pipe")

    return Strict(stderr=stderr, markup=False, highlight=False, emoji=False)


def complain(message: str) -> None:
    sys.stderr.write(f"leafcheck: {printable(message)}\n")


def say(console: "Console", text: str, style: str | None = None) -> None:
    """One line, unbroken, so that a path in it can be copied."""
    console.print(printable(text), style=style, soft_wrap=True)


def report_passed_over(summary: str, *, beside_data: bool) -> None:
    """On standard error where standard output is for another program."""
    if summary and beside_data:
        complain(summary)
    elif summary:
        say(make_console(), summary)


def only_one(**given: object) -> None:
    chosen = [f"--{name.replace('_', '-')}" for name, value in given.items() if value]
    if len(chosen) > 1:
        raise LeafcheckError(f"{' and '.join(chosen)} cannot be used together")


def need_train_extra(command: str) -> None:
    if not all(map(find_spec, ("torch", "timm", "onnx", "matplotlib", "sklearn"))):
        raise LeafcheckError(
            f"`{command}` needs the train extra (torch): in leafcheck's folder, "
            "run pip install '.[train]'"
        )


def read_options(bands: str | None, bit_depth: int | None) -> "ReadOptions":
    from leafcheck.frames.bands import parse
    from leafcheck.frames.options import ReadOptions

    return ReadOptions(None if bands is None else parse(bands), bit_depth=bit_depth)


@contextmanager
def progress(
    console: "Console", description: str, total: int | None = None
) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and nothing elsewhere. Call what it yields after each frame."""
    if not console.is_interactive:
        yield lambda: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (description, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=5
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
