"""Each leaf's spectrum against the profile's healthy range, as SVG."""

import math

import numpy as np

from leafcheck.arrays import Array
from leafcheck.display import svg
from leafcheck.frames.bands import VISIBLE, centre
from leafcheck.result import Leaf, LeafSpectra, Range, Result

_MOST_LEAVES = 12  # those of the highest scores
_WIDTH, _ROW = 480, 410  # of one chart with its legend
_AT_THE_TOP = '<svg preserveAspectRatio="xMinYMin"'
_RANGE_COLOUR, _FEW_POINTS = "#9ccfb8", 12
_TISSUES = {"healthy": ("tissue without lesions", svg.HEALTHY), "lesion": ("lesions", svg.DISEASED)}


class _Chart(svg.Chart):
    def band(self, healthy: Range, label: str) -> None:
        low, high = (_points(healthy.wavelengths, edge) for edge in (healthy.low, healthy.high))
        outline = " ".join("{},{}".format(*self._at(x, y)) for x, y in (*low, *high[::-1]))
        self._marks.append(f'<polygon points="{outline}" fill="{_RANGE_COLOUR}" opacity=".6"/>')
        self.key(label, _RANGE_COLOUR, square=True)

    def spectrum(self, wavelengths: Array, values: Array, label: str, colour: str) -> None:
        points = _points(wavelengths, values)
        self.line(points, colour)
        for x, y in points if len(points) < _FEW_POINTS else ():
            self.dot(x, y, colour)
        self.key(label, colour)


def spectrum_plot(result: Result) -> str | None:
    """A row for each leaf. None for a colour photo, or where no leaf has its spectra."""
    leaves = sorted(enumerate(result.leaves, 1), key=lambda pair: -(pair[1].score or 0))
    rows = [
        _charts(number, leaf, leaf.spectra)
        for number, leaf in leaves[:_MOST_LEAVES]
        if leaf.spectra and leaf.spectra.tissues and set(leaf.spectra.bands) - set(VISIBLE)
    ]
    if not rows:
        return None
    charts = "".join(
        f'<svg x="{column * _WIDTH}" y="{row * _ROW}" width="{_WIDTH}" height="{_ROW}">'
        f"{chart.replace('<svg', _AT_THE_TOP, 1)}</svg>"
        for row, pair in enumerate(rows)
        for column, chart in enumerate(pair)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH * max(map(len, rows))} '
        f'{_ROW * len(rows)}"><rect width="100%" height="100%" fill="#fff"/>{charts}</svg>'
    )


def _charts(number: int, leaf: Leaf, spectra: LeafSpectra) -> list[str]:
    pairs = zip(spectra.wavelengths, spectra.bands, strict=True)
    wavelengths = np.array([stated or centre(band or "") or np.nan for stated, band in pairs])
    healthy = spectra.healthy_range
    curves = [*spectra.tissues.values(), *([healthy.high] if healthy else [])]
    title = f"Leaf {number}: {leaf.verdict.value}, score {leaf.score:.2f}"
    chart = _axes(title, wavelengths, 0, float(max(map(np.nanmax, curves))), spectra.unit)
    if healthy:
        chart.band(healthy, "the profile's healthy range, at this leaf's brightness")
    for tissue, light in spectra.tissues.items():
        chart.spectrum(wavelengths, light, *_TISSUES[tissue])
    if not spectra.departure:
        return [chart.render()]
    residual, shares = spectra.departure
    usual = Range(shares.wavelengths, 100 * shares.low, 100 * shares.high)
    reach = max(100 * abs(residual).max(), usual.high.max())
    closer = _axes("What no healthy spectrum explains", wavelengths, -reach, reach, "percent")
    closer.band(usual, "healthy leaves")
    closer.spectrum(usual.wavelengths, 100 * residual, "this leaf", svg.HEALTHY)
    return [chart.render(), closer.render()]


def _axes(title: str, wavelengths: Array, low: float, high: float, unit: str) -> _Chart:
    across = _ticks(float(np.nanmin(wavelengths)), float(np.nanmax(wavelengths)))
    up = _ticks(low, high)
    chart = _Chart(title, (across[0][0], across[-1][0]), (up[0][0], up[-1][0]), width=_WIDTH)
    chart.axes("wavelength in nm", across, unit, up)
    return chart


def _ticks(low: float, high: float) -> svg.Ticks:
    """Round values that take in `low` and `high`."""
    least = max(high - low, 1e-9) / 7
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
    first = math.floor(low / step)
    return [
        (at * step, f"{at * step:g}")
        for at in range(first, max(math.ceil(high / step), first + 1) + 1)
    ]


def _points(wavelengths: Array, values: Array) -> list[tuple[float, float]]:
    pairs = zip(wavelengths.tolist(), values.tolist(), strict=True)
    return sorted((x, y) for x, y in pairs if math.isfinite(x + y))
