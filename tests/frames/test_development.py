"""One leaf gets one verdict, whatever the encoding and the lamp."""

from itertools import product

import numpy as np
import pytest

import cubes
from leafcheck import Scanner
from leafcheck.frames.development import developed
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.model.preprocessing import picture_of
from leafcheck.synthetic.leaves import PAPER, render_leaf
from support import diseased_leaf, healthy_leaf, read, stained

SOIL, BLACK, GREY = (95, 75, 55, 0), (12, 12, 12, 0), (130, 130, 130, 0)


def picture(frame):
    frame = developed(frame)
    return picture_of(frame, frame.region(frame.box, frame.size)).astype(int)


def test_a_leaf_gets_the_same_verdict_in_any_encoding_under_any_lamp(scanner, tmp_path_factory):
    rng, same = np.random.default_rng(0), []
    for encoding, lamp, ground in product(cubes.ENCODINGS, cubes.LAMPS, (PAPER, GREY, BLACK, SOIL)):
        make = (healthy_leaf, diseased_leaf)[rng.integers(2)]
        photo = make(int(rng.integers(1000)), side=128, ground=ground)
        path = cubes.encoded(tmp_path_factory.mktemp("leaf"), photo, encoding, lamp, rng)
        same.append(scanner.scan(path).verdict == scanner.scan(photo).verdict)
    assert np.mean(same) >= 0.97


@pytest.mark.parametrize("encoding", cubes.ENCODINGS)
@pytest.mark.parametrize("lamp", cubes.LAMPS)
def test_the_network_is_shown_the_photo(tmp_path, encoding, lamp):
    photo = diseased_leaf(side=128)
    frame = read(cubes.encoded(tmp_path, photo, encoding, lamp, np.random.default_rng(0)))
    difference = abs(picture(frame) - picture(frame_from_array(photo, ReadOptions())))
    assert difference.mean() < 12  # the linear values as they are differ by over 25


@pytest.mark.parametrize("encoding", ["linear 16-bit", "five bands", "cube"])
@pytest.mark.parametrize("ground", [PAPER, BLACK, SOIL])
@pytest.mark.parametrize("colour", [(130, 80, 40), (190, 175, 50)], ids=["brown", "yellow"])
def test_a_leaf_that_is_dead_all_over_is_not_taken_for_a_warm_lamp(
    scanner, tmp_path, encoding, ground, colour
):
    leaf = render_leaf(3, side=128, ground=ground)
    photo = stained(leaf.pixels[..., :3], leaf.leaf > 0.05, colour)
    frame = read(cubes.encoded(tmp_path, photo, encoding, "daylight", np.random.default_rng(0)))
    red, green, _ = np.median(picture(frame)[leaf.leaf > 0.99], axis=0)
    assert red > green or scanner.scan(frame).verdict != "healthy"


def test_a_band_that_the_lamp_does_not_light_is_left_out_and_named(scanner, tmp_path):
    for encoding in ("five bands", "referenced cube"):
        path = cubes.encoded(
            tmp_path, healthy_leaf(side=128), encoding, "LED", np.random.default_rng(0)
        )
        result = scanner.scan(path)
        assert (result.verdict, result.bands) == ("healthy", ("B", "G", "R", "RE"))
        assert "NIR, which was left out" in result.note


def test_a_16_bit_scan_keeps_its_tone_curve():
    noise = np.random.default_rng(0).integers(0, 257, (256, 256, 3))
    frame = frame_from_array((healthy_leaf() * np.uint16(256) + noise).astype("u2"), ReadOptions())
    assert not developed(frame).linear


@pytest.mark.parametrize("bands", ["R,G,NIR", "G,R,RE,NIR"])
def test_paper_stays_grey_without_a_blue_band(scanner, bands):
    planes = dict(
        zip(
            ("B", "G", "R", "RE", "NIR"),
            np.moveaxis(cubes.five_bands(healthy_leaf()), 2, 0),
            strict=True,
        )
    )
    planes["NIR"] = np.where(planes["B"] > 0.3, planes["R"], planes["NIR"])
    result = Scanner(scanner.model, bands=bands).scan(
        np.dstack([planes[band] for band in bands.split(",")])
    )
    assert np.ptp(result.picture[2, 2]) < 10


@pytest.mark.parametrize("ground", [0, 0.6])
@pytest.mark.parametrize(("scale", "dtype"), [(1, "f4"), (100, "f4"), (10_000, "i2"), (4000, "u2")])
def test_a_leaf_of_one_spectrum_is_judged_in_any_unit(scanner, tmp_path, ground, scale, dtype):
    spectrum = cubes.spectra(np.array([0.035, 0.13, 0.055, 0.3, 0.48]))
    cube = (cubes.laid_on_leaf(spectrum, 1, ground=ground) * scale).astype(dtype)
    for first in (0, 11):  # with and without blue
        header, _ = cubes.write_envi(
            tmp_path / "a.hdr", cube[..., first:], wavelength=cubes.WAVELENGTHS[first:]
        )
        assert scanner.scan(header).verdict == "healthy"


@pytest.mark.parametrize("ground", [PAPER, BLACK])
@pytest.mark.parametrize("infrared", [0.03, 0.08, 0.15, 0.3])
def test_a_lamp_that_is_poor_in_nir_does_not_make_a_leaf_plastic(scanner, ground, infrared):
    bands = cubes.five_bands(healthy_leaf(side=128, ground=ground))
    raw = cubes.counts(bands, np.array([0.8, 1, 0.7, 0.3, infrared]), np.random.default_rng(0))
    assert Scanner(scanner.model, bands="B,G,R,RE,NIR").scan(raw).verdict == "healthy"


def test_a_real_capture_in_daylight_keeps_every_band(data):
    for camera, count in (("micasense_rededge", 5), ("parrot_sequoia", 4)):
        assert len(developed(read(data / "cameras" / camera)).bands) == count


def test_raw_counts_on_a_dark_belt_are_shown_as_their_reflectance_is(tmp_path):
    bands = cubes.five_bands(healthy_leaf(side=128, ground=(45, 45, 45, 0)))
    light = np.array([0.41, 0.76, 1, 0.99, 0.55])  # a halogen line scanner's
    raw = cubes.counts(bands, light, np.random.default_rng(0), cubes.DARK)
    shown = [
        picture(read(cubes.write_envi(tmp_path / "a.hdr", cube, wavelength=cubes.CENTRES)[0]))
        for cube in (raw, bands)
    ]
    ratios = [np.divide(*np.median(own[54:74, 54:74, :2], axis=(0, 1))) for own in shown]
    assert ratios[0] == pytest.approx(ratios[1], abs=0.12)  # red over green
