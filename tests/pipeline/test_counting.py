"""Every leaf is counted: on sheets, in heaps and beside things that are no leaves."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layouts import BACKDROPS, heap, lay, posed, real_leaves, rendered_leaves, sheet, spotted
from leafcheck.arrays import extent
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.region import LeafRegion
from leafcheck.segmentation.checks import check
from leafcheck.segmentation.leaves import segment
from leafcheck.synthetic import clutter
from leafcheck.synthetic.noise import blend, clouds
from support import json_lines, run, save

SEEDS, GROUNDS = st.integers(0, 10**6), st.sampled_from(list(BACKDROPS))


@settings(max_examples=20)
@given(
    seed=SEEDS,
    count=st.integers(1, 40),
    length=st.integers(130, 420),
    backdrop=GROUNDS,
    spacing=st.floats(1.05, 1.5),
    turn=st.sampled_from([0, 180]),
    narrow=st.sampled_from([1, 0.45]),
)
def test_a_sheet_gives_its_count_and_its_one_diseased_leaf(
    scanner, seed, count, length, backdrop, spacing, turn, narrow
):
    rng = np.random.default_rng(seed)
    picture, (x, y) = sheet(rng, rendered_leaves(), count, length, backdrop, spacing, turn, narrow)
    result = scanner.scan(picture)
    assert (len(result.judged), result.skipped) == (count, 0)
    boxes = [leaf.box for leaf in result.leaves if leaf.verdict == "diseased"]
    assert any(left < x < right and top < y < bottom for left, top, right, bottom in boxes)
    assert len(boxes) <= 1 + count // 10


@pytest.mark.parametrize(("count", "verdict"), [(200, "diseased"), (210, "retake")])
def test_two_hundred_leaves_are_the_most(scanner, count, verdict):
    result = scanner.scan(sheet(np.random.default_rng(0), rendered_leaves(), count, 130)[0])
    assert (result.verdict, len(result.leaves) + result.skipped) == (verdict, count)


@pytest.mark.parametrize("seed", range(3))
def test_bare_paper_between_narrow_leaves_swallows_none(scanner, data, seed):
    leaves, rng = real_leaves(data, scanner, step=15), np.random.default_rng(seed)
    result = scanner.scan(sheet(rng, leaves, 50, 240, "white", 1.4, narrow=0.3)[0])
    assert (len(result.judged), result.skipped) == (50, 0)
    assert max(max(extent(leaf.box)) for leaf in result.leaves) < 260


def test_a_patch_of_paper_among_the_leaves_does_not_make_the_frame_one_tint(scanner):
    picture = sheet(np.random.default_rng(0), rendered_leaves(), 3, 200)[0]
    frame = frame_from_array(np.hstack([picture, picture * 0 + picture[0, 0]]), ReadOptions())
    found, half = segment(frame, scanner.model.finder), frame.size[0] // 2
    box = (half, 0, *frame.size)
    view = scanner.model.finder.look(frame, box, frame.region(box, (160, 160)))
    paper = LeafRegion(view, np.full((40, 40), 0.5, np.float32), 0.78)
    assert len(check(replace(found, regions=[paper, *found.regions])).regions) == 4


def test_leaves_that_touch_or_overlap_are_told_apart(scanner):
    rng, exact = np.random.default_rng(0), 0
    for count in (2, 3, 4, 5, 6) * 2:
        picture, _ = heap(rng, rendered_leaves(), count, 260, rng.choice(list(BACKDROPS)), 0.12)
        exact += len(scanner.scan(picture).leaves) == count
    assert exact >= 8


@pytest.mark.parametrize("thing", [clutter.ruler, clutter.label, clutter.colour_card])
def test_what_lies_beside_a_leaf_is_no_leaf(scanner, thing):
    picture = np.full((400, 760, 3), BACKDROPS["white"], np.uint8)
    lay(picture, posed(rendered_leaves()[0], 340, 30), 20, 30)
    picture[50:350, 420:720] = blend(
        picture[50:350, 420:720], *clutter.draw(np.random.default_rng(1), thing, 300)
    )
    result = scanner.scan(picture)
    assert (result.verdict, len(result.leaves), result.skipped) == ("healthy", 1, 0)


def in_the_field(small):
    rng = np.random.default_rng(0)
    soil = 1 + 0.2 * np.dstack([clouds(rng, (600, 800), 9) for _ in range(3)])
    picture = (soil * (120, 85, 60)).clip(0, 255).astype(np.uint8)
    lay(picture, posed(rendered_leaves()[1], 500, 20), 10, 50)
    lay(picture, posed(spotted(rendered_leaves()[2]), small, 70), 540, 170)
    return picture


def test_in_the_field_a_smaller_diseased_leaf_is_judged(scanner):
    result = scanner.scan(in_the_field(225))
    assert sorted(leaf.verdict for leaf in result.leaves) == ["diseased", "healthy"]


def test_a_leaf_in_the_background_is_counted_drawn_and_mentioned(tmp_path):
    photo = save(tmp_path / "field.png", in_the_field(150))
    (record,) = json_lines(run("scan", photo, "--json", "--save", tmp_path))
    assert (len(record["leaves"]), record["skipped"]) == (1, 1)
    assert "1 skipped" in run("scan", photo).stdout
    overlay = cv2.imread(str(tmp_path / "field.overlay.jpg"))
    grey_label = (abs(overlay[30:, : overlay.shape[1] // 3].astype(int) - 176) < 12).all(axis=2)
    assert np.count_nonzero(grey_label) > 200


def test_a_leaf_too_small_to_judge_keeps_a_sheet_from_being_healthy(scanner):
    picture = np.full((260, 320, 3), BACKDROPS["white"], np.uint8)
    lay(picture, posed(rendered_leaves()[0], 170, 0), 20, 40)
    lay(picture, posed(rendered_leaves()[1], 38, 0), 240, 110)
    result = scanner.scan(picture)
    assert result.verdict == "retake"
    assert len(result.leaves) + result.skipped == 2
