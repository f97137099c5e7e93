"""`--spectra`: a CSV with a row for each leaf, tissue and wavelength."""

import csv
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from leafcheck.errors import LeafcheckError
from leafcheck.result import Result
from leafcheck.text import inert, printable

_COLUMNS = ("source", "leaf", "leaf_verdict", "tissue", "wavelength", "band", "value", "unit")


def check_replaceable(path: Path) -> None:
    """A table may take the place of an earlier one, and of nothing else."""
    if path.is_dir():
        raise LeafcheckError(f"--spectra names a file, and {path} is a folder")
    header = ",".join(_COLUMNS).encode()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) not in (b"", header):
                raise LeafcheckError(
                    f"{path} is not a table of spectra, and was left alone; choose another name"
                )


def tabulated(results: Iterable[Result], path: Path) -> Iterator[Result]:
    """Pass `results` on, writing each one's spectra."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS)
        for result in results:
            table.writerows(_rows(result))
            yield result


def _rows(result: Result) -> Iterator[tuple[object, ...]]:
    source = inert(printable(result.source))
    for number, leaf in enumerate(result.leaves, 1):
        if not (spectra := leaf.spectra):
            continue
        for tissue, light in spectra.tissues.items():
            for wavelength, band, value in zip(
                spectra.wavelengths, spectra.bands, light, strict=True
            ):
                shown = f"{value:.6g}" if math.isfinite(value) else None
                place = wavelength and round(wavelength, 4)
                yield source, number, leaf.verdict.value, tissue, place, band, shown, spectra.unit
