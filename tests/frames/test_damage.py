import resource
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafcheck.errors import FrameError, IncompleteError
from support import assert_refused, diseased_leaf, healthy_leaf, read, run, save

PAGES = {"photometric": "minisblack"}
KINDS = {
    "leaf.jpg": lambda: (diseased_leaf(), {}),
    "leaf.png": lambda: (diseased_leaf(), {}),
    "plain.tif": lambda: (diseased_leaf(bands=4), {}),
    "lzw.tif": lambda: (diseased_leaf(bands=4), {"compression": "lzw"}),
    "tiled.tif": lambda: (diseased_leaf(bands=4), {"tile": (64, 64)}),
    "planar.tif": lambda: (
        np.moveaxis(diseased_leaf(bands=4), 2, 0),
        {"photometric": "rgb", "planarconfig": "separate"},
    ),
    "pages.tif": lambda: (np.moveaxis(diseased_leaf(bands=4), 2, 0), PAGES),
    "zipped_pages.tif": lambda: (
        np.moveaxis(diseased_leaf(bands=4), 2, 0),
        {**PAGES, "compression": "zlib"},
    ),
}


@settings(max_examples=200)
@given(name=st.sampled_from(list(KINDS)), share=st.floats(0, 0.97), padded=st.booleans())
def test_a_cut_or_zero_padded_file_is_incomplete(tmp_path, name, share, padded):
    pixels, options = KINDS[name]()
    whole = save(tmp_path / name, pixels, **options).read_bytes()
    part = whole[: int(len(whole) * share)]
    (tmp_path / name).write_bytes(part.ljust(len(whole), b"\0") if padded else part)
    with pytest.raises(IncompleteError, match=r"cut|zero-padded|empty"):
        read(tmp_path / name)


@pytest.mark.parametrize("seed", range(12))
def test_a_whole_leaf_on_black_is_not_taken_for_padding(tmp_path, seed):
    pixels = healthy_leaf(seed, 4, ground=(0, 0, 0, 0))
    assert np.array_equal(read(save(tmp_path / "leaf.tif", pixels)).pixels, pixels)


@pytest.mark.parametrize("border", [(60, 60, 30, 30), (0, 10, 0, 10)])
def test_a_black_border_is_not_taken_for_padding(tmp_path, border):
    pixels = cv2.copyMakeBorder(healthy_leaf(), *border, cv2.BORDER_CONSTANT)
    assert np.array_equal(read(save(tmp_path / "leaf.tif", pixels)).pixels, pixels)


def test_a_leaf_on_black_that_is_padded_from_its_middle_is_caught(tmp_path):
    whole = save(tmp_path / "leaf.tif", healthy_leaf(1, 4, ground=(0, 0, 0, 0))).read_bytes()
    (tmp_path / "leaf.tif").write_bytes(whole[: len(whole) * 6 // 10].ljust(len(whole), b"\0"))
    with pytest.raises(IncompleteError, match="zero-padded"):
        read(tmp_path / "leaf.tif")


@settings(max_examples=150)
@given(
    name=st.sampled_from(list(KINDS)),
    changes=st.dictionaries(st.integers(4, 300), st.integers(0, 255), min_size=1, max_size=4),
)
def test_a_scrambled_header_is_read_or_refused_but_never_crashes(tmp_path, name, changes):
    pixels, options = KINDS[name]()
    scrambled = bytearray(save(tmp_path / name, pixels, **options).read_bytes())
    for at, value in changes.items():
        scrambled[at] = value
    (tmp_path / name).write_bytes(scrambled)
    try:
        frame = read(tmp_path / name)
    except FrameError:
        return
    assert frame.pixels.shape[2] == len(frame.bands)


def test_an_oversized_frame_is_refused_from_its_header_under_a_memory_cap(tmp_path):
    png = bytearray(save(tmp_path / "huge.png", healthy_leaf()).read_bytes())
    png[16:24] = struct.pack(">II", 40_000, 40_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    tile = zlib.compress(bytes(1024 * 1024 * 3))
    save(
        tmp_path / "huge.tif",
        iter([tile] * 900),
        shape=(30720, 30720, 3),
        dtype="uint8",
        tile=(1024, 1024),
        compression="zlib",
    )

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (600_000_000, 600_000_000))

    for name in ("huge.png", "huge.tif"):
        assert_refused(run("scan", tmp_path / name, preexec_fn=cap), "limit of 120 megapixels")


def test_a_few_words_of_text_are_no_picture_that_was_cut_short(scanner, tmp_path):
    (tmp_path / "leaf.jpg").write_text("not a picture")
    result = scanner.scan(tmp_path / "leaf.jpg")
    assert (result.incomplete, "not an image that leafcheck reads" in result.reason) == (
        False,
        True,
    )
