from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layouts import BACKDROPS, belt, rendered_leaves
from leafcheck.choices import Verdict
from leafcheck.errors import FrameError
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.synthetic.noise import clouds
from leafcheck.watching.following import Follower
from leafcheck.watching.motion import Glance
from support import diseased_leaf, healthy_leaf, json_lines, run, write_video


def follow(scan, pictures, rate=10):
    frames = ((at / rate, frame_from_array(one, ReadOptions())) for at, one in enumerate(pictures))
    return [sight.leaf.verdict for sight in dict(Follower(scan).follow(frames)).values()]


@settings(max_examples=8)
@given(
    seed=st.integers(0, 10**6),
    sick=st.lists(st.booleans(), min_size=1, max_size=5),
    length=st.integers(150, 260),
    speed=st.integers(14, 45),
    spacing=st.floats(1.1, 2),
    backdrop=st.sampled_from(list(BACKDROPS)),
)
def test_each_leaf_on_a_belt_is_logged_once(scanner, seed, sick, length, speed, spacing, backdrop):
    pictures = belt(
        np.random.default_rng(seed), rendered_leaves(), sick, length, speed, spacing, backdrop
    )
    assert sorted(follow(scanner.scan, pictures)) == sorted(
        "diseased" if ill else "healthy" for ill in sick
    )


@pytest.mark.parametrize(("length", "speed", "spacing"), [(110, 100, 1.5), (140, 100, 2.5)])
def test_a_quick_belt_under_a_still_frame_gives_each_leaf_once(scanner, length, speed, spacing):
    sick, rng = [False, True, True, False, False], np.random.default_rng(1)
    stains = 0.9 + 0.06 * clouds(rng, (480, 640), 25)[..., None]
    stains[:14, ::40] = stains[-14:, ::40] = 0  # the rails
    pictures = belt(rng, rendered_leaves(), sick, length, speed, spacing)
    verdicts = follow(scanner.scan, (cv2.convertScaleAbs(picture * stains) for picture in pictures))
    assert sorted(verdicts) == sorted("diseased" if ill else "healthy" for ill in sick)


@pytest.mark.parametrize("cover", [(2, 2, 2), (150, 110, 90)], ids=["darkness", "a hand"])
def test_a_leaf_that_is_hidden_for_a_moment_is_the_same_leaf_and_the_next_is_not(scanner, cover):
    first, hidden = [healthy_leaf(1)] * 12, [np.full((256, 256, 3), cover, np.uint8)] * 8
    pictures = first + hidden + first + hidden + first + hidden + [healthy_leaf(2)] * 12
    assert follow(scanner.scan, pictures) == ["healthy", "healthy"]


def test_a_frame_a_second_is_enough(scanner):
    pictures = [healthy_leaf(1), diseased_leaf(2), healthy_leaf(3)]
    assert follow(scanner.scan, pictures, rate=1) == ["healthy", "diseased", "healthy"]


def test_a_blurred_leaf_is_not_credited_to_the_one_before(scanner):
    pictures = [healthy_leaf(1)] * 12 + [cv2.GaussianBlur(diseased_leaf(2), (0, 0), 4)] * 12
    assert follow(scanner.scan, pictures) == ["healthy", "retake"]


def test_a_leaf_that_turns_out_just_over_the_threshold_is_overturned(scanner):
    scores = iter([0.95] * 5 + [1.08] * 100)

    def scan(frame):
        result, score = scanner.scan(frame), next(scores)
        verdict = Verdict.DISEASED if score > 1 else Verdict.HEALTHY
        return replace(result, leaves=(replace(result.leaves[0], score=score, verdict=verdict),))

    assert follow(scan, [healthy_leaf()] * 60) == ["diseased"]


def test_one_bad_frame_ends_nothing_but_a_camera_of_them_does(scanner):
    grey = healthy_leaf(2)[..., [1, 1, 1]]
    assert follow(scanner.scan, [healthy_leaf()] * 9 + [grey] + [diseased_leaf(3)] * 9) == [
        "healthy",
        "diseased",
    ]
    with pytest.raises(FrameError, match="greyscale"):
        follow(scanner.scan, [grey] * 30)


def test_leaves_that_cross_the_frames_edge_do_not_hide_the_belts_speed():
    pictures = list(belt(np.random.default_rng(0), rendered_leaves(), [False] * 5, speed=12))
    glances = [Glance(frame_from_array(one, ReadOptions())) for one in pictures[40:100]]
    for before, now in pairwise(glances):
        shift, unexplained = now.since(before)
        assert shift * 640 / now.picture.shape[1] == pytest.approx([-12, 0], abs=1.5)
        assert unexplained < 0.005


@pytest.mark.parametrize("shape", [(32, 4096, 3), (4096, 32, 3), (80, 4096, 3)])
def test_a_frame_that_is_a_mere_strip_shows_its_change(shape):
    before, now = (
        Glance(frame_from_array(np.full(shape, level, np.uint8), ReadOptions()))
        for level in (200, 60)
    )
    shift, unexplained = now.since(before)
    assert (shift.tolist(), unexplained) == ([0, 0], 1)


def test_a_leaf_held_still_is_not_scanned_in_every_frame(scanner):
    scanned = []
    assert follow(lambda frame: scanned.append(frame) or scanner.scan(frame), [healthy_leaf()] * 50)
    assert 3 <= len(scanned) <= 15


def test_scan_judges_all_of_a_video_as_watch_does(tmp_path):
    video = write_video(tmp_path / "row.avi", [(healthy_leaf(1), 12), (diseased_leaf(2), 12)])
    scanned, watched = (run(command, video, "--json") for command in ("scan", "watch"))
    assert scanned.returncode == 1
    for done in (scanned, watched):
        assert [record["verdict"] for record in json_lines(done)] == ["healthy", "diseased"]
