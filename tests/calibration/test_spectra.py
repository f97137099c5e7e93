"""Profiles of whole spectra, and what a user is shown of them."""

import csv
import json
import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest

import cubes
from cubes import WAVELENGTHS, laid_on_leaf, lamp, write_capture, write_envi
from leafcheck import Scanner, calibrate
from leafcheck.scoring import optics
from leafcheck.storage import pack_arrays, unpack_arrays
from support import assert_refused, diseased_leaf, json_lines, run, save

TABLE = optics._table()[: len(WAVELENGTHS)]
HALOGEN = lamp("halogen", WAVELENGTHS)
NARROW = 1 - 0.12 * np.exp(-0.5 * ((WAVELENGTHS - 940) / 12) ** 2)  # in none of the five bands
RATE = 0.09  # which eleven leaves support


def healthy(seed):
    """A leaf with its own pigments, structure and water."""
    traits = np.random.default_rng(seed).normal(0, 0.6, 6)
    return laid_on_leaf(TABLE[:, 1] * np.exp(TABLE[:, 3:] @ traits), seed, side=96)


def capture(folder, reflectance, light=HALOGEN, name="leaf"):
    return write_capture(folder, name, reflectance, light, np.random.default_rng(0))


@pytest.fixture(scope="module")
def profile(tmp_path_factory, scanner):
    folder = tmp_path_factory.mktemp("cubes")
    for seed in range(16):
        capture(folder / "in", healthy(seed), name=seed)
    calibrate(folder / "in", out=folder / "cubes.profile", model=scanner.model, false_alarms=RATE)
    shutil.rmtree(folder / "in")
    return folder / "cubes.profile"


def rewritten(profile, path, change=lambda arrays: arrays, **manifest):
    """As if another model had made it, so that it is fitted again from its leaves."""
    with zipfile.ZipFile(profile) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            member = old.read(name)
            if name == "manifest.json":
                member = json.dumps(json.loads(member) | {"fitted_to": "another", **manifest})
            elif name.startswith("leaves/"):
                member = pack_arrays(change(unpack_arrays(member)))
            new.writestr(name, member)
    return path


@pytest.mark.parametrize("refitted", [False, True])
def test_a_change_between_the_broad_bands_is_found(scanner, profile, tmp_path, refitted):
    calibrated = Scanner(scanner.model, rewritten(profile, tmp_path / "p") if refitted else profile)
    leaf = healthy(100)
    for light in (HALOGEN, lamp("daylight", WAVELENGTHS)):
        assert calibrated.scan(capture(tmp_path, leaf, light)).verdict == "healthy"
    assert scanner.scan(capture(tmp_path, leaf * NARROW)).verdict == "healthy"
    result = calibrated.scan(tmp_path / "leaf.hdr")
    assert (result.verdict, result.reason) == (
        "diseased",
        "the whole leaf's spectrum is unlike the profile's",
    )


def test_such_a_change_in_one_patch_is_found_and_drawn_there(scanner, profile, tmp_path):
    leaf = healthy(100)
    leaf[34:48, 40:54] *= NARROW**2
    (found,) = Scanner(scanner.model, profile).scan(capture(tmp_path, leaf)).leaves
    heat = found.maps.heat
    assert found.verdict == "diseased"
    assert np.divide(np.unravel_index(heat.argmax(), heat.shape), heat.shape) == pytest.approx(
        (0.43, 0.49), abs=0.15
    )


def test_a_profile_of_five_band_cubes_still_judges_cubes_and_says_what_it_lacks(
    scanner, profile, tmp_path
):
    def as_version_2(arrays):
        return {
            name: array
            for name, array in arrays.items()
            if name.startswith(("layer", "peaks", "bands", "linear", "tint"))
        }

    old = Scanner(scanner.model, rewritten(profile, tmp_path / "p", as_version_2, version=2))
    result = old.scan(capture(tmp_path, healthy(100)))
    assert (result.verdict, old.profile.leaf_count) == ("healthy", 16)
    assert "calibrate again" in result.note
    assert (
        old.scan(capture(tmp_path, healthy(100) * np.where(WAVELENGTHS > 750, 0.4, 1))).verdict
        == "diseased"
    )


def test_another_instruments_cube_is_judged_in_broad_bands(scanner, profile, tmp_path):
    header, _ = write_envi(tmp_path / "a.hdr", healthy(100)[..., 3:], wavelength=WAVELENGTHS[3:])
    result = Scanner(scanner.model, profile).scan(header)
    assert result.verdict == "healthy"
    assert "only broad bands" in result.note


@pytest.mark.parametrize("ground", [0.6, 0])
def test_raw_counts_under_another_lamp_than_the_profiles_are_not_disease(scanner, tmp_path, ground):
    def raw(name, seed, light, change=1):
        traits = np.random.default_rng(seed).normal(0, 0.6, 6)
        leaf = laid_on_leaf(
            change * TABLE[:, 1] * np.exp(TABLE[:, 3:] @ traits), seed, 96, ground + 0.002
        )
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return write_envi(tmp_path / name, cubes.counts(leaf, light, np.random.default_rng(seed)))[
            0
        ]

    daylight = lamp("daylight", WAVELENGTHS)
    for seed in range(11):
        raw(f"in/{seed}.hdr", seed, daylight)
    calibrate(tmp_path / "in", model=scanner.model, false_alarms=RATE)
    calibrated = Scanner(scanner.model)
    result = calibrated.scan(raw("a.hdr", 100, HALOGEN))
    assert result.verdict == "healthy"
    assert "the lamp is not the profile's" in result.note
    assert calibrated.scan(raw("a.hdr", 100, daylight, NARROW)).verdict == "diseased"


def test_a_cube_is_a_copy_only_if_its_spectrum_is_the_same_too(scanner, tmp_path):
    for at in range(10):
        spectrum = TABLE[:, 1] * np.exp(TABLE[:, 3] * min(at, 8) / 4)
        write_envi(tmp_path / f"{at}.hdr", laid_on_leaf(spectrum, 1, side=96))
    (copy,) = calibrate(tmp_path, model=scanner.model, false_alarms=0.2).set_aside
    assert (copy.name, copy.copy) == (str(tmp_path / "9.hdr"), True)


def test_real_rust_is_ranked_by_its_spectrum(scanner, data, tmp_path):
    wavelengths, classes = cubes.myrtle(data)
    rng = np.random.default_rng(0)
    clean, rusted = (rng.permutation(classes[name]) for name in ("healthy_elsewhere", "rusted"))
    for name, spectra in (
        ("fit", clean[:40]),
        ("test/healthy", clean[40:65]),
        ("test/rust", rusted[:25]),
    ):
        (tmp_path / name).mkdir(parents=True)
        for at, spectrum in enumerate(spectra):
            leaf = laid_on_leaf(spectrum, at + 50 * (name != "fit"), side=96)
            write_envi(tmp_path / f"{name}/{at}.hdr", leaf, wavelength=wavelengths)
    calibrate(tmp_path / "fit", model=scanner.model)
    assert Scanner(scanner.model).evaluate(tmp_path / "test").ranking()[0] > 0.85  # five bands: 0.5


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_spectra_are_written_by_tissue_at_the_files_wavelengths_and_plotted(profile, tmp_path):
    leaf, dead = (
        healthy(100),
        np.interp(WAVELENGTHS, (400, 550, 650, 1000), (0.02, 0.08, 0.22, 0.4)),
    )
    expected = {"healthy": np.median(leaf[leaf[..., 5] < 0.1], axis=0), "lesion": dead}
    leaf[38:56, 38:56] = dead
    header, table = capture(tmp_path / "in", leaf), tmp_path / "spectra.csv"
    done = run(
        "scan", header, "--profile", profile, "--spectra", table, "--save", tmp_path, "--json"
    )
    assert json_lines(done)[0]["verdict"] == "diseased"
    for tissue, spectrum in expected.items():
        rows = [row for row in rows_of(table) if row["tissue"] == tissue]
        assert [float(row["wavelength"]) for row in rows] == WAVELENGTHS.tolist()
        assert [float(row["value"]) for row in rows] == pytest.approx(spectrum, abs=0.045)
        assert {row["unit"] for row in rows} == {"reflectance"}
    words = " ".join(ElementTree.parse(tmp_path / "leaf.spectrum.svg").getroot().itertext())
    assert "healthy range" in words
    assert "lesions" in words


def test_spectra_of_a_photo_are_its_three_bands_and_replace_no_other_file(tmp_path):
    photo = save(tmp_path / "=leaf.png", diseased_leaf())
    assert_refused(run("scan", photo, "--spectra", photo), "left alone")
    run("scan", photo.name, "--spectra", "out/spectra.csv", "--save", "out", cwd=tmp_path)
    rows = rows_of(tmp_path / "out/spectra.csv")
    assert [(row["source"], row["band"], row["wavelength"]) for row in rows] == [
        ("'=leaf.png", band, "") for band in "RGBRGB"
    ]
    assert not list(tmp_path.glob("out/*.svg"))
