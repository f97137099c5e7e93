"""`leafcheck collect`."""

import json
import threading
from contextlib import closing
from typing import Annotated

import typer

from leafcheck.cli import common, logs
from leafcheck.text import count


def collect(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL",
            envvar="LEAFCHECK_MQTT",
            help="The broker: mqtt://HOST, or mqtts://USER@HOST.",
        ),
    ],
    log: logs.LogOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Gather the entries of every device that runs with --mqtt into one log."""
    from leafcheck.cli.keys import stop_on_signals
    from leafcheck.display.watch_view import collected_line
    from leafcheck.records.log.notes import Note
    from leafcheck.records.log.writing import ScanLog
    from leafcheck.records.mqtt import collector
    from leafcheck.records.mqtt.broker import Broker

    broker, stop, console = Broker.from_url(url), threading.Event(), common.make_console()
    entries = malformed = 0
    with closing(ScanLog(logs.one_log(log))) as scans, stop_on_signals(stop):
        common.complain(f"collecting from {broker}, logging to {scans.path}")
        for outcome in collector.collect(scans, broker, stop, common.complain):
            if isinstance(outcome, collector.SetAside):
                malformed += 1
                common.complain(f"set aside a message on {outcome.topic}: {outcome.reason}")
                continue
            if isinstance(outcome, Note):
                done = "removed the note" if outcome.removed else "noted"
                common.complain(f"{outcome.device} {done} on {outcome.tag}: {outcome.text}")
                continue
            entries += 1
            if as_json:
                print(json.dumps(outcome.to_dict()), flush=True)
            else:
                console.print(collected_line(outcome), soft_wrap=True)
    common.complain(
        f"collected {count(entries, 'entry or change', 'entries and changes')}, and set aside "
        f"{count(malformed, 'malformed message')}; `leafcheck report` shows the log"
    )
