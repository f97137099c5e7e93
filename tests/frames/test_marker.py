import re

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from leafcheck.frames.marker import find_marker, write_marker
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from support import assert_refused, healthy_leaf, read, run, save

SCALE = 40  # pixels to a centimetre of the page as it is laid on the table
INSIDE, BESIDE = (10.5, 14), (29, 14)  # the leaf's centre, in centimetres on the page
LEAF = np.array([(4 * np.cos(turn), 6 * np.sin(turn)) for turn in np.linspace(0, 2 * np.pi, 90)])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    write_marker(path := tmp_path_factory.mktemp("marker") / "marker.png")
    with Image.open(path) as image:
        return np.asarray(image.reduce(round(image.info["dpi"][0] / 2.54 / SCALE)))


def photograph(page, centre, tilt, towards, turn, size=(1600, 1200), distance=50):
    """A pinhole camera's view of the page on a table, and the leaf's outline in it."""
    axis = np.radians(tilt) * np.array([np.cos(towards), np.sin(towards), 0])
    rotation = cv2.Rodrigues(np.array([0, 0, turn], float))[0] @ cv2.Rodrigues(axis)[0]
    lens = np.array([[0.8 * size[0], 0, size[0] / 2], [0, 0.8 * size[0], size[1] / 2], [0, 0, 1]])
    shift = (0, 0, distance) - rotation @ (centre[0] / 2 + 5, 14, 0)
    view = lens @ np.column_stack([rotation[:, :2], shift])
    grey = cv2.warpPerspective(
        page // 4 * 3 + 25, view @ np.diag([1 / SCALE, 1 / SCALE, 1]), size, borderValue=110
    )
    outline = cv2.perspectiveTransform((LEAF + centre)[None], view)[0]
    pixels = cv2.cvtColor(cv2.GaussianBlur(grey, (0, 0), 1.2), cv2.COLOR_GRAY2RGB)
    return cv2.fillPoly(pixels, [outline.astype(np.int32)], (60, 120, 40)), outline


def area(points):
    return cv2.contourArea(points.astype(np.float32))


@settings(max_examples=20)
@given(
    centre=st.sampled_from([INSIDE, BESIDE, (4, 5)]),  # the last one covers tags
    towards=st.floats(0, 6.3),
    turn=st.floats(0, 6.3),
)
def test_area_at_a_tilt_of_25_degrees(page, tmp_path, centre, towards, turn):
    pixels, outline = photograph(page, centre, 25, towards, turn)
    marker = find_marker(read(save(tmp_path / "a.jpg", pixels)))
    true = area(LEAF)
    assert area(marker.to_cm(outline)) == pytest.approx(true, rel=0.01)
    assert area(outline) / marker.pixels_per_cm(*outline.mean(0)) ** 2 == pytest.approx(true, 0.02)
    assert marker.to_cm(marker.outline)[2] == pytest.approx((18, 23))


def test_the_ink_covers_all_that_is_printed_and_leaves_the_inside_free(page):
    marker = find_marker(frame_from_array(np.dstack([page] * 3), ReadOptions()))
    ink = cv2.fillPoly(np.zeros_like(page), marker.ink.round().astype(np.int32), 1)
    assert page[cv2.dilate(ink, np.ones((5, 5))) == 0].min() > 200
    assert not ink[6 * SCALE : 22 * SCALE, 5 * SCALE : 16 * SCALE].any()
    assert marker.pixels_per_cm(400, 500) == pytest.approx(SCALE, rel=0.002)


def test_a_sheet_in_deep_shade_beside_a_sunlit_patch_still_gives_a_scale(page):
    pixels, outline = photograph(page, BESIDE, 10, 1, 1)
    pixels = pixels // 3
    pixels[:60], pixels[-60:] = 255, 0
    marker = find_marker(frame_from_array(pixels, ReadOptions()))
    assert area(marker.to_cm(outline)) == pytest.approx(area(LEAF), rel=0.01)


def test_too_little_of_the_sheet_or_two_sheets_give_no_scale(page):
    one_row = np.where(np.arange(len(page))[:, None] < 7 * SCALE, page, 255).astype(np.uint8)
    torn = np.vstack([page[:480], np.full((80, page.shape[1]), 255, np.uint8), page[480:]])
    for grey in (one_row, torn, np.hstack([page, page])):
        assert find_marker(frame_from_array(np.dstack([grey] * 3), ReadOptions())) is None
    assert find_marker(frame_from_array(healthy_leaf(side=512), ReadOptions())) is None


def test_the_command_writes_an_a4_page_and_overwrites_nothing_else(tmp_path):
    write_marker(tmp_path / "marker.pdf")
    assert run("marker", tmp_path / "marker.pdf").returncode == 0
    box = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", (tmp_path / "marker.pdf").read_bytes())
    assert [float(side) / 72 * 2.54 for side in box.groups()] == pytest.approx([21, 29.7])
    assert_refused(run("marker", save(tmp_path / "leaf.png", healthy_leaf())), "there already")
    assert_refused(run("marker", tmp_path / "marker.docx"), "PDF or a PNG")
