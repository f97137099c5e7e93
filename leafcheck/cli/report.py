"""`leafcheck report`."""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from leafcheck.cli import common, logs
from leafcheck.errors import LeafcheckError


def report(
    log: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The scan log; several are merged. By default your own."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Photos taken since: 12h, 7d, today or 2027-05-31."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Photos taken up to and on: 2027-06-30.")
    ] = None,
    tag: Annotated[str | None, typer.Option(help="Only this tag, and those under it.")] = None,
    device_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this device's entries.")
    ] = None,
    action: logs.ActionOption = logs.DEFAULT_ACTION,
    summary_json: Annotated[
        bool, typer.Option("--summary-json", help="Print the summary as one JSON object.")
    ] = False,
    as_json: common.JsonOption = False,
    as_csv: common.CsvOption = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one page that opens offline.")
    ] = None,
    geojson: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the frames that have GPS as points.")
    ] = None,
) -> None:
    """Say which benches need attention, or export the scan log. It can run beside `watch`."""
    common.only_one(summary_json=summary_json, json=as_json, csv=as_csv, html=html, geojson=geojson)
    from leafcheck.display import records
    from leafcheck.display.report import page, table, terminal
    from leafcheck.display.report.summary_json import summary_object
    from leafcheck.records.log.database import default_log
    from leafcheck.records.log.history import History
    from leafcheck.records.names import checked_device, checked_tag
    from leafcheck.records.statistics.summary import summarise
    from leafcheck.records.times import parse_period
    from leafcheck.storage import write_atomically

    paths, console = log or [default_log()], common.make_console()
    action, (start, end) = logs.checked_action(action), parse_period(since, until)
    device = device_name and checked_device(device_name)
    with closing(History(paths, start, checked_tag(tag), device, end)) as history:
        if summary_json:
            print(json.dumps(summary_object(summarise(history, action))))
        elif as_json:
            sys.stdout.writelines(f"{json.dumps(scan.to_dict())}\n" for scan in history.scans())
        elif as_csv:
            sys.stdout.buffer.writelines(table.chunks(history))
        elif out := html or geojson:
            if out.exists() and any(map(out.samefile, paths)):
                raise LeafcheckError(f"{out} is the scan log itself; name another file")
            text = (
                page.page(summarise(history, action))
                if html
                else records.geojson(scan.to_dict() for scan in history.scans(located=True))
            )
            write_atomically(out, text.encode())
            common.say(console, f"Wrote {out}")
        else:
            for part in terminal.parts(summarise(history, action), console):
                console.print(part)
        sys.stdout.flush()
