"""`leafcheck calibrate`."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafcheck.choices import Device, Score, Verdict
from leafcheck.cli import common
from leafcheck.errors import CameraError, DoubtfulLeavesError, LeafcheckError
from leafcheck.text import count

if TYPE_CHECKING:
    from rich.console import Console

    from leafcheck.api import Scanner
    from leafcheck.frames.cameras.settings import CameraSettings
    from leafcheck.frames.cameras.sources import Source
    from leafcheck.frames.frame import Frame


def calibrate(
    healthy_dir: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Photos of healthy leaves: 50 are good, 20 are enough."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the profile here, and leave the one in use alone."
        ),
    ] = None,
    false_alarms: Annotated[
        str | None,
        typer.Option(
            metavar="RATE", help="The share of healthy leaves that may be flagged; 0.05 by default."
        ),
    ] = None,
    add: Annotated[bool, typer.Option("--add", help="Add these leaves to the profile.")] = False,
    all_healthy: Annotated[
        bool,
        typer.Option("--all-healthy", help="Vouch for every leaf, as of a variegated or red crop."),
    ] = False,
    name: Annotated[
        str | None, typer.Option(metavar="CROP", help="Keep the profile under this name.")
    ] = None,
    score: Annotated[
        Score | None,
        typer.Option(
            case_sensitive=False, help="What a published model judges by; s_x by default."
        ),
    ] = None,
    white: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A frame of a white sheet or panel.")
    ] = None,
    dark: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A frame with the lens covered.")
    ] = None,
    white_reflectance: Annotated[
        str,
        typer.Option(metavar="SHARE", help="What the --white panel reflects, such as 0.5 or 50%."),
    ] = "1",
    model: common.ModelOption = None,
    bands: common.BandsOption = None,
    bit_depth: common.BitDepthOption = None,
    device: common.DeviceOption = Device.AUTO,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE", help="Collect the leaves from a camera.", rich_help_panel="Camera"
        ),
    ] = None,
    leaves: Annotated[
        int, typer.Option(min=1, max=1000, help="How many to collect.", rich_help_panel="Camera")
    ] = 50,
    exposure: common.ExposureOption = None,
    gain: common.GainOption = None,
    white_balance: common.WhiteBalanceOption = None,
) -> None:
    """Fit the threshold to your crop and camera, from healthy leaves."""
    common.only_one(healthy_dir=healthy_dir, camera=camera)
    given = healthy_dir or camera
    if not given:
        raise LeafcheckError("give --healthy-dir DIR, or --camera SOURCE")
    rate = None if false_alarms is None else _share("--false-alarms", false_alarms)
    reflectance = _share("--white-reflectance", white_reflectance)
    if reflectance != 1 and not white:
        raise LeafcheckError("--white-reflectance needs --white FILE")
    from leafcheck import api
    from leafcheck.display.set_aside import set_aside_view
    from leafcheck.frames.cameras.settings import CameraSettings
    from leafcheck.frames.cameras.sources import camera_source
    from leafcheck_calibration import store

    console, source = common.make_console(), camera_source(given)
    if camera and not source:
        raise LeafcheckError(
            f"{camera} is not a camera (0, /dev/video0, csi), a video or a stream URL"
        )
    settings = CameraSettings(exposure, gain, white_balance)
    scanner = api.Scanner(
        model, (out or name) if add and source else store.NONE, bands=bands, device=device
    )
    try:
        with common.progress(console, "Reading leaves", leaves if source else None) as advance:
            made = api.calibrate(
                _held_up(scanner, source, settings.over(scanner.settings.camera), leaves, console)
                if source
                else given,
                out=out,
                name=name,
                add=add,
                all_healthy=all_healthy,
                false_alarms=rate,
                score=score,
                model=scanner.model,
                bands=bands,
                bit_depth=bit_depth,
                white=white,
                dark=dark,
                reflectance=reflectance,
                camera=settings,
                on_frame=advance,
            )
    except DoubtfulLeavesError as refusal:
        for part in set_aside_view(refusal.set_aside, console):
            console.print(part, soft_wrap=True)
        raise
    for part in set_aside_view(made.set_aside, console):
        console.print(part, soft_wrap=True)
    if made.passed_over:
        common.say(console, made.passed_over, "dim")
    profile = made.profile
    common.say(
        console,
        f"Calibrated {profile.name} on {count(profile.leaf_count, 'leaf', 'leaves')}, "
        f"bands {','.join(profile.bands)}.",
        "bold",
    )
    asked, least = profile.settings.false_alarms, 1 / (profile.leaf_count + 1)
    short = ""
    if profile.supported_rate > asked + 1e-9:
        cure = "--add more leaves" if least > asked else "a higher threshold would miss disease"
        short = f", above the {asked * 100:g}% asked for: {cure}"
    common.say(console, f"Expect up to {profile.supported_rate:.1%} false alarms{short}.")
    if rate := made.rate_with_doubted:
        common.say(
            console, f"If the leaves that look diseased are in fact healthy, expect {rate:.0%}."
        )
    if made.sensitivity is not None:
        common.say(
            console,
            f"Sensitivity: it finds {made.sensitivity:.0%} of lesions painted on these leaves, "
            f"faint ones included, and {made.sensitivity_before:.0%} with no profile.",
        )
    common.say(console, f"This many leaves support a rate as low as {least:.1%}.")
    common.say(console, f"Saved to {profile.path}")
    common.say(console, "Pass it with --profile." if out else "Scan and watch now use it.")


def _share(option: str, text: str) -> float:
    match = re.fullmatch(r"(\d*[.,]?\d+(?:e-\d)?) ?(%?)", text.strip())
    if not match:
        raise LeafcheckError(f"{option} cannot read '{text}': write 0.05 or 5%")
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1)


def _held_up(
    scanner: "Scanner",
    source: "Source",
    settings: "CameraSettings",
    wanted: int,
    console: "Console",
) -> Iterator["Frame"]:
    """One steady frame of each leaf shown to the camera, until there are enough or Ctrl-C."""
    from dataclasses import replace

    from leafcheck.cli.keys import stop_on_signals
    from leafcheck.frames.cameras.live import live_frames
    from leafcheck.watching.following import Follower

    stop, taken = threading.Event(), 0

    def trouble(message: str) -> None:
        if not taken:
            raise CameraError(message)
        common.complain(message)

    common.say(
        console,
        f"Hold {wanted} healthy leaves before the camera, one at a time. Ctrl-C ends early.",
    )
    with stop_on_signals(stop):
        for track, sight in Follower(scanner.scan).follow(
            live_frames(source, settings, scanner.options, stop, trouble)
        ):
            if track.entry is None and sight.result.verdict != Verdict.RETAKE:
                track.entry = taken = taken + 1
                common.say(console, f"leaf {taken} of {wanted}")
                yield replace(sight.frame, source=f"{source.name}, leaf {taken}")
            if taken >= wanted:
                return
