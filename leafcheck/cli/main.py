"""The `leafcheck` program."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from leafcheck import __version__
from leafcheck.cli import (
    calibrate,
    cluster,
    collect,
    demo,
    doctor,
    evaluate,
    export,
    marker,
    note,
    report,
    scan,
    serve,
    train,
    watch,
)
from leafcheck.cli.common import ERROR_EXIT, complain
from leafcheck.errors import LeafcheckError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    demo.demo,
    scan.scan,
    calibrate.calibrate,
    watch.watch,
    serve.serve,
    report.report,
    note.note,
    collect.collect,
    evaluate.evaluate,
    marker.marker,
    doctor.doctor,
):
    app.command()(_command)
for _heavy in (train.train, export.export, cluster.cluster):
    app.command(rich_help_panel="On a workstation, with the train extra")(_heavy)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"leafcheck {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tell healthy leaves from diseased ones. New here? Try `leafcheck demo`."""


def main() -> None:
    # Imports make many objects and no garbage; collecting them costs a tenth of a cold scan.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if not {"train", "export", "cluster"} & set(sys.argv[1:2]):
        # Frames are spread over the cores, so the libraries' own threads would only contend.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="leafcheck")
    except LeafcheckError as error:
        complain(str(error))
    except OSError as error:
        complain(
            f"{error.filename}: {error.strerror}"
            if error.filename
            else str(error.strerror or error)
        )
    except Exception as error:  # 1 would read as "diseased"
        if os.environ.get("LEAFCHECK_DEBUG"):
            raise
        complain(
            f"unexpected {type(error).__name__}: {error} (try `leafcheck doctor`; "
            "LEAFCHECK_DEBUG=1 shows where)"
        )
    except SystemExit as leaving:
        if not isinstance(leaving.__context__, BrokenPipeError):  # which Typer would end with 1
            raise
    sys.exit(ERROR_EXIT)
