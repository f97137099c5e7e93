"""`leafcheck note`."""

from contextlib import closing
from datetime import datetime
from typing import Annotated

import typer

from leafcheck.cli import common, logs
from leafcheck.errors import LeafcheckError


def note(
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="What was done, such as 'sulphur spray'.")
    ],
    tag: Annotated[str, typer.Option("--tag", metavar="TAG", help="The bench, or a whole house.")],
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When: 2h, yesterday or '2027-05-31 08:00'. Else now."),
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Take back the latest note with this text and tag.")
    ] = False,
    log: logs.LogOption = None,
) -> None:
    """Record a spray or a release. Reports mark it, and compare before and after."""
    from leafcheck.records.log.history import History
    from leafcheck.records.log.notes import Note
    from leafcheck.records.log.writing import ScanLog
    from leafcheck.records.times import parse_note_time

    new, path = Note.of(text, tag, parse_note_time(at)), logs.one_log(log)
    with closing(ScanLog(path)) as scans, closing(History(path)) as history:
        if remove:
            same = [own for own in history.notes() if (own.text, own.tag) == (new.text, new.tag)]
            if not (same := [own for own in same if at is None or own.day == new.day]):
                raise LeafcheckError(f"{path} has no such note on {new.tag}")
            scans.remove_note((new := same[-1]).uid)
        else:
            scans.note(new)
            if not any(new.covers(place.tag) for place in history.places):
                common.complain(f"{path} has no leaves at {new.tag} yet; is it spelt right?")
    when = f"{datetime.fromtimestamp(new.time):%Y-%m-%d %H:%M}"
    done = "Removed the note" if remove else "Noted"
    common.say(common.make_console(), f"{done} on {new.tag} at {when}: {new.text}")
