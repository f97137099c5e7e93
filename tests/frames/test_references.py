"""White and dark references, headers' gains, and folders as imaging spectrometers write them."""

import shutil
import tarfile

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from cubes import AXES, CENTRES, DARK, WAVELENGTHS, lamp, spectra, write_envi
from leafcheck import Scanner, calibrate
from leafcheck.errors import FrameError
from leafcheck.frames.captures import find_captures
from leafcheck.frames.passing import PassedOver, Reason
from leafcheck.frames.reflectance import make_reference
from support import healthy_leaf, json_lines, read, run, save

REFLECTANCE = np.random.default_rng(0).uniform(0.05, 0.6, (37, 45, 5))
# Dimmer towards one end of the line, with a sensor's stripes, and each column its own colour.
WHITE = 3000 * lamp("halogen", WAVELENGTHS) * np.linspace(0.6, 1, 45)[:, None] + 200
WHITE = WHITE * np.random.default_rng(1).uniform(0.96, 1.04, WHITE.shape)


def shoot(path, reflectance, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_envi(path, (reflectance * WHITE + DARK).round().astype("u2"), **fields)[0]


def lines(count, reflectance):
    return np.full((count, 1, 1), reflectance)


def light(frame):
    return frame.region(frame.box, frame.size)


def whole_spectrum(frame):
    return frame.cube.means(np.ones(frame.size[::-1], np.uint16), 1)[0]


def assert_reflectance(frame):
    assert light(frame) == pytest.approx(REFLECTANCE, abs=0.004)
    assert whole_spectrum(frame) == pytest.approx(spectra(REFLECTANCE).mean(axis=(0, 1)), abs=0.003)


@settings(max_examples=12)
@given(
    white=st.sampled_from([1, 2, 37, 100]), dark=st.sampled_from([1, 37, 50]), belt=st.booleans()
)
def test_a_line_scanners_references_have_any_number_of_lines(tmp_path, white, dark, belt):
    tile = np.concatenate([lines(9 * belt, 0.03), lines(white, 1)])
    both = read(shoot(tmp_path / "w.hdr", tile)), read(shoot(tmp_path / "d.hdr", lines(dark, 0)))
    assert_reflectance(
        make_reference(*both).correct(read(shoot(tmp_path / "a.hdr", spectra(REFLECTANCE))))
    )


@pytest.mark.parametrize(
    ("cube", "white", "dark"),
    [
        ("001", "WHITEREF_001", "DARKREF_001"),
        ("raw_0", "whiteReference", "darkReference"),
        ("leaf_raw", "leaf_whiteReference", "leaf_darkReference"),
        ("leaf 1", "White Ref", "dark_current"),
        ("leaf", "leaf_white", "leaf_dark"),
        ("leaf", "WHITEREF_monday", "dark"),
    ],
)
def test_a_captures_own_references_are_used_and_not_judged(tmp_path, cube, white, dark):
    header = shoot(tmp_path / f"{cube}.hdr", spectra(REFLECTANCE))
    shoot(tmp_path / f"{white}.hdr", lines(3, 1))
    shoot(tmp_path / f"{dark}.hdr", lines(1, 0))
    for paths in ([tmp_path], sorted(tmp_path.glob("*.hdr")), sorted(tmp_path.iterdir())):
        passed = PassedOver()
        assert [capture.files[0] for capture in find_captures(paths, passed.add)] == [header]
        assert set(passed.values()) == {Reason.REFERENCE}
    assert_reflectance(read(header))
    assert_reflectance(read(header.with_suffix(".raw")))


def test_each_capture_gets_its_own_white_and_never_anothers(tmp_path):
    for name, level in (("1", 1), ("2", 0.5)):
        shoot(tmp_path / f"WHITEREF_{name}.hdr", lines(1, level))
        shoot(tmp_path / f"DARKREF_{name}.hdr", lines(1, 0))
        header = shoot(tmp_path / f"{name}.hdr", level * spectra(REFLECTANCE))
        assert light(read(header)) == pytest.approx(REFLECTANCE, abs=0.01)
    assert read(shoot(tmp_path / "3.hdr", spectra(REFLECTANCE))).response is None


def test_a_leaf_that_is_only_called_white_or_dark_is_judged(tmp_path):
    shoot(tmp_path / "white_grape.hdr", spectra(REFLECTANCE))
    save(tmp_path / "dark.tif", healthy_leaf())
    assert len(list(find_captures([tmp_path]))) == 2


def test_a_white_at_another_exposure_has_a_dark_of_its_own(tmp_path):
    header = shoot(tmp_path / "1.hdr", spectra(REFLECTANCE), tint=20)
    shoot(tmp_path / "DARKREF_1.hdr", lines(1, 0), tint=20)
    shoot(tmp_path / "WHITEREF_1.hdr", lines(1, 0.55), tint=10)
    shoot(tmp_path / "WHITEDARKREF_1.hdr", lines(1, 0.05), tint=10)
    assert_reflectance(read(header))


def test_a_stack_has_references_too(tmp_path):
    for name, values in (("a", 4000 * REFLECTANCE), ("whiteReference", 4000 + 0 * REFLECTANCE)):
        planes, labels = np.moveaxis(values.astype("u2"), 2, 0), list(map(str, CENTRES))
        tifffile.imwrite(tmp_path / f"{name}.tif", planes, imagej=True, metadata={"Labels": labels})
    assert light(read(tmp_path)) == pytest.approx(REFLECTANCE, abs=0.001)


def test_a_reference_that_is_cut_short_is_named(tmp_path):
    header = shoot(tmp_path / "1.hdr", spectra(REFLECTANCE))
    shoot(tmp_path / "WHITEREF_1.hdr", lines(1, 1)).with_suffix(".raw").write_bytes(b"ab")
    with pytest.raises(FrameError, match=r"WHITEREF_1\.hdr.*cut short"):
        read(header)


def test_a_cube_that_was_corrected_already_is_not_corrected_again(tmp_path):
    shoot(tmp_path / "whiteReference.hdr", lines(1, 1))
    write_envi(tmp_path / "leaf.hdr", spectra(REFLECTANCE).astype("f4"))
    assert_reflectance(read(tmp_path))


@pytest.mark.parametrize("has_white", [False, True])
@pytest.mark.parametrize(
    ("raw", "copy"),
    [("capture/7", "results/REFLECTANCE_7"), ("raw_0", "raw_0_rf"), ("raw", "calibrated")],
)
def test_a_raw_cube_and_its_reflectance_are_one_capture(tmp_path, raw, copy, has_white):
    raw, copy = shoot(tmp_path / f"{raw}.hdr", spectra(REFLECTANCE)), tmp_path / f"{copy}.hdr"
    copy.parent.mkdir(exist_ok=True)
    write_envi(copy, spectra(REFLECTANCE).astype("f4"))
    if has_white:
        shoot(raw.with_name("whiteReference.hdr"), lines(1, 1))
        shoot(raw.with_name("darkReference.hdr"), lines(1, 0))
    for paths in ([tmp_path], [raw, copy]):
        assert [capture.files[0] for capture in find_captures(paths)] == [
            raw if has_white else copy
        ]
    for path in (tmp_path, copy, copy.parent):
        assert_reflectance(read(path))


@settings(max_examples=18)
@given(
    interleave=st.sampled_from(list(AXES)),
    dtype=st.sampled_from(["<u2", ">i2", "<f4"]),
    few=st.booleans(),
    way=st.sampled_from(["reflectance_scale_factor", "data", "data_reflectance"]),
)
def test_a_headers_gains_and_offsets_give_the_light(tmp_path, interleave, dtype, few, way):
    cube, wavelengths = (REFLECTANCE, CENTRES) if few else (spectra(REFLECTANCE), WAVELENGTHS)
    gain, offset, fields = 1e-4, 0, {way: 10_000}
    if way != "reflectance_scale_factor":
        gain, offset = (
            np.linspace(*ends, len(wavelengths)) for ends in ((1e-4, 3e-4), (-0.2, 0.04))
        )
        fields = {f"{way}_gain_values": gain, f"{way}_offset_values": offset}
    stored = ((cube - offset) / gain).round().astype(dtype)
    frame = read(
        write_envi(tmp_path / "a.hdr", stored, interleave, wavelength=wavelengths, **fields)[0]
    )
    assert light(frame) == pytest.approx(REFLECTANCE, abs=0.001)
    assert few or whole_spectrum(frame) == pytest.approx(cube.mean(axis=(0, 1)), abs=0.001)


@pytest.mark.parametrize("stated", [None, ("B", "G", "R", "RE", "NIR")])
def test_a_bad_band_among_a_few_is_left_out(tmp_path, stated):
    cube = REFLECTANCE.astype("f4")
    cube[..., 3] = np.nan
    write_envi(tmp_path / "a.hdr", cube, data="a.hyspex", wavelength=CENTRES, bbl=[1, 1, 1, 0, 1])
    frame = read(tmp_path, bands=stated)
    assert (frame.bands, frame.wavelengths) == (("B", "G", "R", "NIR"), (470, 550, 650, 840))
    assert np.array_equal(frame.pixels, cube[..., [0, 1, 2, 4]])


def unpacked(data, name, folder):
    with tarfile.open(data / f"cases/scans/{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def test_the_specim_folder_is_one_healthy_capture(scanner, data, tmp_path):
    folder = unpacked(data, "specim_folder", tmp_path)
    for preview in ("001.png", "results/RGBSCENE_001.png"):
        save(folder / preview, healthy_leaf())
    done = run("scan", folder, "--json")
    assert [record["verdict"] for record in json_lines(done)] == ["healthy"]
    assert "passed over 8 files" in done.stderr
    for ending in (".hdr", ".raw"):
        shutil.copy(folder / f"capture/001{ending}", tmp_path)
    alone = scanner.scan(tmp_path / "001.hdr")
    assert alone.verdict == "healthy"
    assert "no white reference" in alone.note


@pytest.mark.parametrize(("white", "dark"), [(1, 1), (50, 50), (96, 96)])
def test_the_line_scan_calibrates_with_any_of_its_references(scanner, data, tmp_path, white, dark):
    folder = unpacked(data, "line_scan", tmp_path)
    references = {"white": folder / f"white{white}.hdr", "dark": folder / f"dark{dark}.hdr"}
    assert calibrate(folder / "healthy", model=scanner.model, **references).profile.leaf_count >= 18
    assert Scanner(scanner.model).scan(folder / "longer.hdr").verdict == "healthy"
