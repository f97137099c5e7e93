"""The options of the commands that write or read the scan log."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafcheck.cli import common
from leafcheck.errors import LeafcheckError
from leafcheck.text import count

if TYPE_CHECKING:
    from leafcheck.frames.captures import Capture
    from leafcheck.frames.options import ReadOptions
    from leafcheck.records.log.writing import Calibrated
    from leafcheck.result import Result
    from leafcheck.watching.finished_folder import Importer

DEFAULT_ACTION = 10.0  # percent: twice the false alarms that a profile allows by default
_ELSEWHERE = "Alarms and other devices"

LogOption = Annotated[
    list[Path] | None,
    typer.Option("--log", metavar="FILE", help="The scan log. By default in your data folder."),
]
ScanLogOption = Annotated[
    list[Path] | None,
    typer.Option("--log", metavar="FILE", help="Also put the verdicts in this scan log."),
]
TagOption = Annotated[
    str | None,
    typer.Option(
        "--tag",
        metavar="TAG",
        help="Log the leaves as being here, such as house2/bench4. By default the subfolder.",
    ),
]
ActionOption = Annotated[
    float,
    typer.Option(metavar="PERCENT", help="Name the benches with more diseased leaves than this."),
]
MqttOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="LEAFCHECK_MQTT",
        help="Publish each entry to this broker: mqtt://HOST, or mqtts://USER@HOST.",
        rich_help_panel=_ELSEWHERE,
    ),
]
DeviceNameOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What reports call this device. With --mqtt, by default its host name.",
        rich_help_panel=_ELSEWHERE,
    ),
]
OnDiseasedOption = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Run this for each diseased entry, with its JSON on standard input.",
        rich_help_panel=_ELSEWHERE,
    ),
]


def one_log(logs: Sequence[Path] | None) -> Path:
    from leafcheck.records.log.database import default_log

    if logs and len(set(logs)) > 1:
        raise LeafcheckError("give one --log to write to; `leafcheck report` merges several")
    return logs[0] if logs else default_log()


def checked_action(percent: float) -> float:
    if math.isnan(percent) or not 0 <= percent <= 100:
        raise LeafcheckError("--action is a percentage of the leaves, from 0 to 100")
    return percent


class _Unlogged:
    """Stands in for the `Importer`, so that a plain `scan` loads nothing of the log."""

    def scan(
        self,
        captures: Iterable["Capture"],
        scan: Callable[[Iterable["Capture"]], Iterator["Result"]],
    ) -> Iterator["Result"]:
        return scan(captures)

    def frames(self, results: Iterator["Result"]) -> Iterator["Result"]:
        return results


@contextmanager
def importing(
    logs: Sequence[Path] | None,
    tag: str | None,
    paths: Sequence[str],
    options: "ReadOptions",
    profile: "Calibrated | None" = None,
) -> Iterator["Importer | _Unlogged"]:
    """What `scan` logs through, where it was given a log or a tag."""
    if not logs and tag is None:
        yield _Unlogged()
        return
    from leafcheck.display.pictures import snapshot
    from leafcheck.records.log.writing import ScanLog
    from leafcheck.records.names import checked_tag
    from leafcheck.watching.finished_folder import Importer

    tag = checked_tag(tag)
    with closing(ScanLog(one_log(logs), snapshot, options=options, profile=profile)) as log:
        importer = Importer(log, tag, paths)
        try:
            yield importer
        finally:
            known = f"; {importer.known:,} were there already, and stay as they were"
            common.complain(
                f"logged {count(importer.added, 'frame')} to {log.path}"
                f"{known if importer.known else ''}"
            )
