import io
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from leafcheck.display.frame_view import FrameView
from leafcheck.display.palette import heat_colours
from leafcheck.display.wording import row
from support import diseased_leaf, healthy_leaf


def render(renderable, width=80, height=24, colours="truecolor"):
    console = Console(
        file=io.StringIO(),
        width=width,
        height=height,
        color_system=colours,
        force_terminal=bool(colours),
    )
    console.print(renderable)
    return console.file.getvalue()


def plain(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


@pytest.fixture(scope="module")
def results(scanner):
    wide = np.hstack([healthy_leaf(2), diseased_leaf(), healthy_leaf(3)])
    frames = [
        healthy_leaf(),
        diseased_leaf(bands=4),
        wide,
        np.rot90(wide),
        np.full((90, 900, 3), 128, np.uint8),
    ]
    return [scanner.scan(frame) for frame in frames]


@given(
    which=st.integers(0, 4),
    width=st.integers(80, 200),
    height=st.integers(24, 60),
    colours=st.sampled_from(["truecolor", "256", "standard", None]),
    source=st.text(max_size=200),
)
def test_a_frame_fits_the_screen_whatever_it_is_called(
    results, which, width, height, colours, source
):
    text = plain(render(FrameView(replace(results[which], source=source)), width, height, colours))
    assert len(text.splitlines()) <= height - 2
    assert max(map(len, text.splitlines())) <= width
    assert "\x1b" not in text


def test_the_view_grows_with_the_terminal(results):
    assert render(FrameView(results[1]), 160, 50).count("▀") > 2 * render(
        FrameView(results[1])
    ).count("▀")


def test_several_leaves_are_counted(results):
    text = render(FrameView(results[2]), colours=None)
    assert text.startswith("DISEASED  1 of 3 leaves")
    assert "#2 " in text


def test_a_name_is_text_and_not_markup_or_a_command(results):
    line = render(row(replace(results[0], source="[red]a[/x]\x1b[2J:smile:.jpg")), colours=None)
    assert line.endswith("[red]a[/x]\\x1b[2J:smile:.jpg\n")


def test_heat_gets_lighter_all_the_way_so_it_reads_without_hue():
    lightness = heat_colours(np.linspace(0, 2, 30)[None])[0] @ (0.3, 0.59, 0.11)
    assert (np.diff(lightness) > 0).all()
