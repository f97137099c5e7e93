"""`leafcheck scan`."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from leafcheck.choices import Device, Verdict
from leafcheck.cli import common, logs
from leafcheck.errors import CameraError, FrameError, LeafcheckError
from leafcheck.text import count, printable

if TYPE_CHECKING:
    from leafcheck.api import Scanner
    from leafcheck.frames.cameras.settings import CameraSettings
    from leafcheck.frames.cameras.sources import Source
    from leafcheck.result import Result

_EXIT_CODES = {
    Verdict.ERROR: common.ERROR_EXIT,
    Verdict.DISEASED: 1,
    Verdict.RETAKE: 3,
    Verdict.NO_LEAF: 3,
}


def scan(
    context: typer.Context,
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Images, folders, videos, or a camera (0, /dev/video0, csi, a URL).",
        ),
    ],
    as_json: common.JsonOption = False,
    as_csv: common.CsvOption = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write each frame's overlay, mask and plot of spectra."),
    ] = None,
    rasters: Annotated[
        bool, typer.Option("--rasters", help="With --save, also the bands, NDVI and heat as TIFFs.")
    ] = False,
    lesions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a CSV with a row for each lesion.")
    ] = None,
    spectra: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a CSV of each leaf's mean spectra, by tissue."),
    ] = None,
    pixels_per_cm: Annotated[
        float | None,
        typer.Option(metavar="N", help="The scale. By default a marker's, or a scanner's own."),
    ] = None,
    log: logs.ScanLogOption = None,
    tag: logs.TagOption = None,
    model: common.ModelOption = None,
    profile: common.ProfileOption = None,
    bands: common.BandsOption = None,
    bit_depth: common.BitDepthOption = None,
    device: common.DeviceOption = Device.AUTO,
    exposure: common.ExposureOption = None,
    gain: common.GainOption = None,
    white_balance: common.WhiteBalanceOption = None,
) -> None:
    """Judge leaves in images, folders, videos or one camera frame.

    Exits with 2 on any error, else 1 if any is diseased, else 3 if any was not judged, else 0.
    """
    common.only_one(json=as_json, csv=as_csv)
    if rasters and not save:
        raise LeafcheckError("--rasters needs --save DIR")
    if lesions and spectra and lesions.resolve() == spectra.resolve():
        raise LeafcheckError("--lesions and --spectra need a file each")
    from leafcheck.display import lesion_table, records, spectrum_table

    if lesions:
        records.check_replaceable(lesions, lesion_table.COLUMNS, "--lesions")
    if spectra:
        records.check_replaceable(spectra, spectrum_table.COLUMNS, "--spectra")
    from leafcheck.api import Scanner
    from leafcheck.frames.cameras.settings import CameraSettings
    from leafcheck.frames.cameras.sources import camera_source
    from leafcheck.frames.captures import Capture, find_captures
    from leafcheck.frames.passing import PassedOver

    scanner = Scanner(
        model,
        profile,
        bands=bands,
        bit_depth=bit_depth,
        device=device,
        pixels_per_cm=pixels_per_cm,
        keep_frames=rasters,
        spectra=bool(spectra or save),
    )
    settings = CameraSettings(exposure, gain, white_balance).over(scanner.settings.camera)
    importer = context.with_resource(
        logs.importing(log, tag, paths, scanner.options, scanner.profile)
    )
    total, batches, passed_over = 0, [], PassedOver()
    for_a_table = not (as_json or as_csv)  # it needs the count; a stream need not wait for it
    for source, named in groupby(paths, camera_source):
        results: Iterable[Result]
        if source:
            results = importer.frames(_from_camera(scanner, source, settings))
            if for_a_table:
                results = judged = list(results)
                total += len(judged)
        else:
            captures: Iterable[Capture] = find_captures(list(named), passed_over.add)
            if for_a_table:
                captures = listed = list(captures)
                total += len(listed)
            results = importer.scan(captures, scanner.scan_captures)
        batches.append(results)

    counts: Counter[Verdict] = Counter()
    unsaved: list[str] = []
    results = chain.from_iterable(batches)
    if save:
        from leafcheck.display.saving import saved

        results = saved(results, save, unsaved.append, rasters=rasters)
    if lesions:
        results = records.tabulated(results, lesions, lesion_table.COLUMNS, lesion_table.rows_of)
    if spectra:
        results = records.tabulated(
            results, spectra, spectrum_table.COLUMNS, spectrum_table.rows_of
        )
    results = _counted(results, counts)
    if as_json:
        for result in results:
            sys.stdout.write(json.dumps(result.to_dict()) + "\n")
            sys.stdout.flush()
    elif as_csv:
        from leafcheck.display.records import CsvTable

        table = CsvTable(sys.stdout)
        for result in results:
            table.write(result.to_dict())
        sys.stdout.flush()
    elif total == 1:
        _show_one(*results)
    else:
        _show_many(results, total, counts)
    common.report_passed_over(passed_over.summary, beside_data=as_json or as_csv)
    for failure in unsaved:
        common.complain(failure)
    counts[Verdict.ERROR] += len(unsaved)
    raise typer.Exit(next((code for verdict, code in _EXIT_CODES.items() if counts[verdict]), 0))


def _from_camera(
    scanner: "Scanner", source: "Source", settings: "CameraSettings"
) -> Iterator["Result"]:
    from leafcheck.frames.cameras.live import one_frame
    from leafcheck.frames.cameras.sources import Kind

    if source.kind == Kind.VIDEO:
        yield from scanner.scan_video(source.address)
        return
    try:
        yield scanner.scan(one_frame(source, settings, scanner.options))
    except (CameraError, FrameError) as error:
        cause = FrameError(str(error).removeprefix(f"{source.name}: "))
        yield scanner.failure(source.name, cause)


def _counted(results: Iterable["Result"], counts: Counter[Verdict]) -> Iterator["Result"]:
    for result in results:
        counts[result.verdict] += 1
        yield result


def _show_one(result: "Result") -> None:
    from leafcheck.display.frame_view import FrameView
    from leafcheck.display.wording import badge

    console = common.make_console()
    if result.verdict == Verdict.ERROR:
        console.print(
            badge(result.verdict, console).append(printable(f" {result.source}: {result.reason}")),
            soft_wrap=True,
        )
    else:
        console.print(FrameView(result))


def _show_many(results: Iterable["Result"], total: int, counts: Counter[Verdict]) -> None:
    from rich.text import Text

    from leafcheck.display.wording import HEADING, judged_by, row, tally

    console = common.make_console()
    console.print(HEADING)
    leaves: Counter[Verdict] = Counter()
    judges, notes, rows, shown = set(), set(), [], 0.0
    with common.progress(console, "Scanning", total) as advance:
        for done, result in enumerate(results, 1):
            rows.append(row(result))
            leaves.update(leaf.verdict for leaf in result.leaves)
            judges.add(judged_by(result))
            notes |= {
                result.note,
                result.bands_assumed
                and f"unnamed bands were taken as {','.join(result.bands or ())}",
            }
            advance()
            if done == total or time.monotonic() > shown + 0.1:  # each print redraws the bar
                console.print(Text("\n").join(rows), soft_wrap=True)
                rows, shown = [], time.monotonic()
    console.print(
        Text(f"\n{count(total, 'frame')}: ").append_text(tally(counts, leaves)), soft_wrap=True
    )
    for line in (*sorted(str(note) for note in notes if note), *sorted(judges)):
        common.say(console, line, "dim")
