"""`--save`: each frame's overlay, mask and spectra, and rasters for one that was kept."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from leafcheck.display.overlay import overlay
from leafcheck.display.pictures import encode
from leafcheck.display.spectrum_plot import spectrum_plot
from leafcheck.frames.passing import MASK, OVERLAY, OWN_OUTPUT, SPECTRUM_PLOT
from leafcheck.parallel import map_ahead
from leafcheck.result import Result

Drawn = dict[str, bytes] | Exception  # files by their endings, or why there are none


def saved(
    results: Iterable[Result], folder: Path, on_failure: Callable[[str], None], *, rasters: bool
) -> Iterator[Result]:
    """Pass `results` on, saving each. A name that is taken, now or earlier, gets a number.

    A frame that cannot be saved keeps its verdict, and leaves no files.
    """
    folder.mkdir(parents=True, exist_ok=True)
    repeats: dict[str, int] = {}
    # A result with its frame is too large to keep others waiting beside it.
    for result, files in map(_drawn, results) if rasters else map_ahead(_drawn, results):
        stem = _free_name(folder, result.source, repeats)
        failure = files if isinstance(files, Exception) else _write(result, files, stem)
        result = replace(result, frame=None)
        if failure:
            note = f"its files could not be saved: {_cause(failure)}"
            on_failure(f"{result.source}: {note}")
            result = result.noting(note)
        yield result


def _drawn(result: Result) -> tuple[Result, Drawn]:
    if result.picture is None:
        return result, {}
    try:
        files = {OVERLAY: encode(overlay(result), ".jpg"), MASK: encode(result.mask(), ".png")}
        plot = spectrum_plot(result)
    except Exception as error:  # one frame must not end a batch
        return result, error
    return result, files | ({SPECTRUM_PLOT: plot.encode()} if plot else {})


def _free_name(folder: Path, source: str, repeats: dict[str, int]) -> Path:
    stem = (Path(source).stem or "frame").encode(errors="replace")[:200].decode(errors="ignore")
    for number in itertools.count(repeats.get(stem, 1)):
        repeats[stem], name = number, f"{stem}-{number}" if number > 1 else stem
        if not any(os.path.lexists(folder / f"{name}{ending}") for ending in OWN_OUTPUT):
            break
    return folder / name


def _write(result: Result, files: dict[str, bytes], stem: Path) -> Exception | None:
    try:
        for ending, data in files.items():
            Path(f"{stem}{ending}").write_bytes(data)
        if files and result.frame:
            from leafcheck.display.rasters import write_rasters

            write_rasters(result, result.frame, stem)
    except Exception as error:  # likewise
        for ending in OWN_OUTPUT:
            with suppress(OSError):
                os.unlink(f"{stem}{ending}")
        return error
    return None


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return getattr(error, "strerror", None) or str(error).strip()
