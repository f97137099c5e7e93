"""Real units, the lesion table and the rasters."""

import csv
import io

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from layouts import Sprite, lay, posed, rendered_leaves, sheet
from leafcheck import Scanner, calibrate
from leafcheck.frames.marker import write_marker
from leafcheck.scoring.lesions import lesions_of
from leafcheck.synthetic.leaves import render_leaf
from support import (
    assert_refused,
    discs,
    diseased_leaf,
    healthy_leaf,
    json_lines,
    run,
    save,
    stained,
)

PER_CM = 600 / 2.54


def scanned(leaf, margin=60):
    picture = np.full((len(leaf.alpha) + 2 * margin,) * 2 + (3,), 240, np.uint8)
    lay(picture, leaf, margin, margin)
    return picture


@settings(max_examples=10)
@given(
    which=st.integers(0, 11),
    length=st.integers(500, 2400),
    turn=st.floats(0, 360),
    narrow=st.sampled_from([1, 0.4]),
)
def test_a_scanned_leaf_is_measured_within_a_percent(scanner, which, length, turn, narrow):
    leaf = posed(rendered_leaves()[which], length, turn, narrow)
    (found,) = Scanner(scanner.model, pixels_per_cm=PER_CM).scan(scanned(leaf)).leaves
    assert found.area_cm2 == pytest.approx(leaf.alpha.sum() / PER_CM**2, rel=0.01)
    assert found.area_cm2 == pytest.approx(found.area / PER_CM**2)


def test_lengths_are_those_of_an_ellipse(scanner):
    texture = cv2.resize(
        healthy_leaf(3, side=512)[190:320, 190:320], (1400, 1400), interpolation=cv2.INTER_CUBIC
    )
    alpha = cv2.ellipse(np.zeros((1400, 1400), np.float32), ((700, 700), (1200, 600), 30), 1, -1)
    (leaf,) = Scanner(scanner.model, pixels_per_cm=100).scan(scanned(Sprite(texture, alpha))).leaves
    assert (leaf.length_cm, leaf.width_cm, leaf.perimeter_cm) == pytest.approx(
        (12, 6, 29.07), rel=0.02
    )
    assert (leaf.length, leaf.width) == pytest.approx((1200, 600), rel=0.02)


@pytest.mark.parametrize(("dpi", "scale"), [(600, PER_CM), (72, None), (96, None)])
def test_a_scanners_resolution_is_a_scale_and_a_cameras_is_not(scanner, tmp_path, dpi, scale):
    Image.fromarray(healthy_leaf(side=512)).save(tmp_path / "leaf.tif", dpi=(dpi, dpi))
    result = scanner.scan(tmp_path / "leaf.tif")
    assert result.pixels_per_cm == pytest.approx(scale)
    assert (result.leaves[0].area_cm2 is None) == (scale is None)


@pytest.mark.parametrize("towards", [0.3, 2, 4])
def test_the_marker_corrects_a_tilt_of_25_degrees(scanner, tmp_path, towards):
    write_marker(tmp_path / "marker.png")
    page = cv2.resize(
        cv2.imread(str(tmp_path / "marker.png")), (2100, 2970), interpolation=cv2.INTER_AREA
    )
    page, leaf = page // 8 * 7 + 12, posed(rendered_leaves()[4], 1100, 60)
    lay(page, leaf, 500, 850)
    rotation = cv2.Rodrigues(np.radians(25) * np.array([np.cos(towards), np.sin(towards), 0]))[0]
    lens = np.array([[2400, 0, 1000], [0, 2400, 1300], [0, 0, 1]])
    view = lens @ np.column_stack([rotation[:, :2], (0, 0, 3400) - rotation @ (1050, 1400, 0)])
    result = scanner.scan(
        cv2.warpPerspective(page, view, (2000, 2600), borderValue=(120, 110, 100))
    )
    assert (result.verdict, len(result.leaves)) == ("healthy", 1)
    assert result.leaves[0].area_cm2 == pytest.approx(leaf.alpha.sum() / 100**2, rel=0.03)


def test_counts_table_and_saved_mask_agree_exactly(tmp_path):
    save(tmp_path / "in/=sheet.png", sheet(np.random.default_rng(1), rendered_leaves(), 4, 700)[0])
    save(tmp_path / "in/leaf.jpg", diseased_leaf(side=300))
    options = ("--save", tmp_path, "--lesions", tmp_path / "lesions.csv", "--pixels-per-cm", 50)
    records = json_lines(run("scan", tmp_path / "in", "--json", *options))
    rows = list(csv.DictReader(io.StringIO((tmp_path / "lesions.csv").read_text())))
    for record, name in zip(records, ("=sheet", "leaf"), strict=True):
        mask = cv2.imread(str(tmp_path / f"{name}.mask.png"), cv2.IMREAD_GRAYSCALE)
        areas = cv2.connectedComponentsWithStats((mask == 255).astype(np.uint8))[2][1:, -1]
        own = [row for row in rows if row["source"] == record["source"]]
        assert sorted(int(row["area"]) for row in own) == sorted(areas)
        assert sum(leaf["lesions"] for leaf in record["leaves"]) == len(areas) >= 3
        assert sum(leaf["lesion_area"] for leaf in record["leaves"]) == areas.sum()
        assert sum(leaf["area"] for leaf in record["leaves"]) == np.count_nonzero(mask)
        assert sum(float(row["area_cm2"]) for row in own) == pytest.approx(
            areas.sum() / 2500, rel=1e-3
        )


def test_the_lesion_table_replaces_no_other_file(tmp_path):
    photo = save(tmp_path / "leaf.jpg", diseased_leaf())
    before = photo.read_bytes()
    assert_refused(run("scan", photo, "--lesions", photo), "not a table from --lesions")
    assert photo.read_bytes() == before


@pytest.mark.parametrize(
    ("colour", "kind"),
    [
        ((110, 70, 40), "dead"),
        ((200, 190, 50), "yellowed"),
        ((200, 205, 198), "pale"),
        (None, "hole"),
    ],
)
def test_a_lesion_has_its_place_and_its_kind(scanner, colour, kind):
    pixels, spot = healthy_leaf(ground=(40, 80, 190, 50)), discs((256, 256), [(120, 135)], 13)
    pixels = (
        stained(pixels, spot, colour)
        if colour
        else np.where(spot[..., None] > 0, pixels[0, 0], pixels)
    )
    result = scanner.scan(pixels)
    (lesion,) = lesions_of(result.leaves[0].maps, None)
    assert (result.verdict, lesion.kind) == ("diseased", kind)
    assert (lesion.x, lesion.y) == pytest.approx((120, 135), abs=3)
    holes = result.leaves[0].hole_area / spot.sum()
    assert 0.7 < holes < 1.3 if kind == "hole" else holes < 0.4


def test_pustules_of_a_millimetre_are_counted_apart_at_600_dpi(scanner):
    leaf = posed(rendered_leaves()[0], 2800, 0)
    places = [(1160 + 60 * x, 1310 + 60 * y) for x, y in np.ndindex(8, 4)]
    pixels = stained(leaf.pixels, discs(leaf.pixels.shape, places, 12))
    (found,) = (
        Scanner(scanner.model, pixels_per_cm=PER_CM)
        .scan(scanned(Sprite(pixels, leaf.alpha)))
        .leaves
    )
    assert found.lesions == len(places)


def test_severity_depends_on_neither_the_threshold_nor_the_verdict(scanner, photos):
    calibrate(photos, false_alarms=0.3)
    for pixels in (diseased_leaf(), stained(healthy_leaf(), discs((256, 256), [(128, 128)], 3))):
        assert Scanner().scan(pixels).severity == scanner.scan(pixels).severity


def test_a_large_lesion_reads_its_whole_size(scanner):
    inside = render_leaf(1).leaf > 0.5
    dead = inside & (np.arange(256) > 110)
    assert scanner.scan(stained(healthy_leaf(), dead)).severity == pytest.approx(
        100 * dead.sum() / inside.sum(), abs=5
    )


@pytest.mark.parametrize("leafless", [False, True])
def test_rasters_keep_the_bands_and_the_georeference(tmp_path, leafless):
    pixels = np.full((256, 256, 4), 90, np.uint8) if leafless else diseased_leaf(bands=4)
    place = [(33550, "d", 3, (0.5, 0.5, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    place.append((34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32611)))
    source = save(tmp_path / "plot.tif", pixels, extratags=place)
    run("scan", source, "--bands", "R,G,B,NIR", "--save", tmp_path / "out", "--rasters")
    found = {}
    for name in ("reflectance", "ndvi", "heat", "imagej"):
        with tifffile.TiffFile(tmp_path / f"out/plot.{name}.tif") as tiff:
            found[name] = tiff.asarray()
            if name == "imagej":
                assert tiff.imagej_metadata["Labels"] == ["R", "G", "B", "NIR"]
            else:
                assert tiff.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32611
    red, infrared = pixels[..., 0] / 255, pixels[..., 3] / 255
    assert np.allclose(found["reflectance"], np.moveaxis(pixels, 2, 0) / 255)
    assert np.array_equal(found["reflectance"], found["imagej"])
    assert np.allclose(found["ndvi"], (infrared - red) / (infrared + red), atol=1e-5)
    assert np.isnan(found["heat"][0, 0])
    assert np.isnan(found["heat"]).all() if leafless else found["heat"][100, 128] > 1
