"""Just enough SVG to draw a chart on the device, where there is no matplotlib."""

from collections.abc import Iterable, Sequence
from html import escape

from leafcheck.text import printable

Ticks = Sequence[tuple[float, str]]

SERIES = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#555555",
)  # Okabe and Ito
HEALTHY, DISEASED = SERIES[:2]
PERCENT: Ticks = [(step / 4, f"{step * 25}%") for step in range(5)]
_RIGHT, _LEGEND_LINE = 28, 19


class Chart:
    """Axes over the ranges `x` and `y`. Marks are added in data units."""

    def __init__(
        self,
        title: str,
        x: tuple[float, float],
        y: tuple[float, float],
        *,
        width: int = 480,
        height: int = 340,
        left: int = 64,
    ) -> None:
        self._title, self._x, self._y, self._height, self._left = title, x, y, height, left
        self._width = width
        self._top, self._bottom = (34, 46) if title else (10, 24)  # untitled, it has no labels
        self._marks: list[str] = []
        self._legend: list[str] = []

    @property
    def shape(self) -> float:
        """The width of the plotting area over its height."""
        return (self._width - _RIGHT - self._left) / (self._height - self._top - self._bottom)

    def _at(self, x: float, y: float) -> tuple[float, float]:
        across = (x - self._x[0]) / (self._x[1] - self._x[0])
        up = (y - self._y[0]) / (self._y[1] - self._y[0])
        x = self._left + across * (self._width - _RIGHT - self._left)
        y = self._height - self._bottom - up * (self._height - self._top - self._bottom)
        return round(10 * x) / 10, round(10 * y) / 10  # rounding to digits is far slower

    def axes(self, x_label: str, x_ticks: Ticks, y_label: str, y_ticks: Ticks) -> None:
        for value, label in x_ticks:
            self.line([(value, self._y[0]), (value, self._y[1])], "#e4e4e4", width=1)
            self._marks.append(
                _text(self._at(value, 0)[0], self._height - self._bottom + 17, label, "middle")
            )
        for value, label in y_ticks:
            self.line([(self._x[0], value), (self._x[1], value)], "#e4e4e4", width=1)
            self._marks.append(_text(self._left - 6, self._at(0, value)[1] + 4, label, "end"))
        self._marks.append(
            _text((self._left + self._width - _RIGHT) / 2, self._height - 9, x_label, "middle")
        )
        self._marks.append(
            f'<g transform="rotate(-90)">{_text(-self._height / 2, 15, y_label, "middle")}</g>'
        )

    def line(
        self,
        points: Iterable[tuple[float, float]],
        colour: str,
        *,
        width: float = 2,
        dashed: bool = False,
    ) -> None:
        path = " ".join("{},{}".format(*self._at(x, y)) for x, y in points)
        self._marks.append(f'<polyline points="{path}" {_stroke(colour, width, dashed)}/>')

    def dot(self, x: float, y: float, colour: str, *, tip: str = "", square: bool = False) -> None:
        across, down = self._at(x, y)
        self._marks.append(_dot(across, down, colour, square, tip))

    def event(self, x: float, tip: str) -> None:
        """A line from top to bottom, under a triangle."""
        self.line([(x, self._y[0]), (x, self._y[1])], SERIES[2], width=1.5)
        across, top = self._at(x, self._y[1])
        self._marks.append(
            f'<path class="event" d="M{across - 6} {top - 8}h12l-6 10z" fill="{SERIES[2]}">'
            f"<title>{safe(tip)}</title></path>"
        )

    def key(
        self, label: str, colour: str, *, dashed: bool = False, square: bool | None = None
    ) -> None:
        """A legend entry under the chart: a line, or a dot where `square` is given."""
        down = self._height + _LEGEND_LINE * len(self._legend) + 8
        sample = f'<path d="M{self._left} {down}h26" {_stroke(colour, 2, dashed)}/>'
        if square is not None:
            sample = _dot(self._left + 13, down, colour, square, "")
        self._legend.append(sample + _text(self._left + 34, down + 4, label, "start"))

    def render(self, description: str = "") -> str:
        height = self._height + _LEGEND_LINE * len(self._legend) + 4
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self._width} {height}" '
            f'role="img" aria-label="{safe(description or self._title)}" '
            'font-family="sans-serif" font-size="13" fill="#222">'
            f'<rect width="100%" height="100%" fill="#fff"/><g font-weight="bold" font-size="15">'
            f"{_text(10, 20, self._title, 'start')}</g>{''.join(self._marks + self._legend)}</svg>"
        )


def safe(text: object) -> str:
    return escape(printable(text))


def _stroke(colour: str, width: float, dashed: bool) -> str:
    return (
        f'fill="none" stroke="{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{"5 4" if dashed else "none"}"'
    )


def _dot(x: float, y: float, colour: str, square: bool, tip: str) -> str:
    shape = f'x="{x - 3.5:.1f}" y="{y - 3.5:.1f}" width="7" height="7" rx="{0 if square else 4}"'
    return (
        f'<rect {shape} fill="{colour}" opacity=".75">'
        f"{f'<title>{safe(tip)}</title>' if tip else ''}</rect>"
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{safe(text)}</text>'
