"""`leafcheck doctor`."""

import json
import sys
from dataclasses import asdict

import typer

from leafcheck.choices import Device
from leafcheck.cli import common
from leafcheck.text import printable


def doctor(
    as_json: common.JsonOption = False,
    model: common.ModelOption = None,
    profile: common.ProfileOption = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Show what this device has, how fast it is, and what to fix."""
    from rich.text import Text

    from leafcheck.checkup.device import examine

    console, fatal = common.make_console(), False
    for finding in examine(model, profile, device):
        fatal |= finding.fatal
        if as_json:
            sys.stdout.write(json.dumps(asdict(finding)) + "\n")
            continue
        mark = (
            ("FAIL ", "bold #f0932b")
            if finding.fatal
            else ("warn ", "bold #f0e442")
            if finding.fix
            else ("ok   ", "#56b4e9")
        )
        console.print(
            Text.assemble(mark, (f"{finding.topic:<13}", "bold"), printable(finding.detail)),
            soft_wrap=True,
        )
        if finding.fix:
            common.say(console, f"{'':<18}fix: {finding.fix}")
    raise typer.Exit(common.ERROR_EXIT if fatal else 0)
