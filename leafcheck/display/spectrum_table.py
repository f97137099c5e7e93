"""`--spectra`: a CSV with a row for each leaf, tissue and wavelength."""

import math
from collections.abc import Iterator

from leafcheck.result import Result

COLUMNS = ("source", "leaf", "leaf_verdict", "tissue", "wavelength", "band", "value", "unit")


def rows_of(result: Result) -> Iterator[tuple[object, ...]]:
    for number, leaf in enumerate(result.leaves, 1):
        if not (spectra := leaf.spectra):
            continue
        for tissue, light in spectra.tissues.items():
            for wavelength, band, value in zip(
                spectra.wavelengths, spectra.bands, light, strict=True
            ):
                shown = float(f"{value:.6g}") if math.isfinite(value) else None
                place = wavelength and round(wavelength, 4)
                yield (
                    result.source,
                    number,
                    leaf.verdict.value,
                    tissue,
                    place,
                    band,
                    shown,
                    spectra.unit,
                )
