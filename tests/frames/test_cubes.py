"""Hyperspectral cubes, as ENVI files and as TIFFs."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from cubes import AXES, TYPES, WAVELENGTHS, spectra, write_envi
from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames import raw_cubes
from leafcheck.frames.captures import find_captures
from leafcheck.frames.raster import upright
from support import diseased_leaf, healthy_leaf, read

BANDS = np.random.default_rng(0).integers(20, 250, (37, 45, 5))  # B, G, R, RE and NIR


def assert_whole_spectra(frame, cube):
    regions = np.random.default_rng(0).integers(0, 4, cube.shape[:2], np.uint16)
    assert frame.cube.wavelengths == pytest.approx(WAVELENGTHS)
    expected = np.array([cube[regions == number].mean(axis=0) for number in (1, 2, 3)])
    assert frame.cube.means(regions, 3) == pytest.approx(expected, rel=1e-5)


@given(
    interleave=st.sampled_from([*AXES, "BIL"]),
    dtype=st.sampled_from([order + kind for order in "<>" for kind in TYPES]),
    names=st.sampled_from(
        [("a.hdr", "a.raw"), ("a.hdr", "a"), ("a.bil.hdr", "a.bil"), ("A.HDR", "A.DAT")]
    ),
    offset=st.sampled_from([0, 3]),
    unit=st.sampled_from([1, 1000]),
)
def test_every_envi_layout_by_either_file_or_the_folder(
    tmp_path_factory, monkeypatch, interleave, dtype, names, offset, unit
):
    monkeypatch.setattr(raw_cubes, "PIECE_BYTES", 40_000)
    folder, cube = tmp_path_factory.mktemp("cube"), spectra(BANDS).astype(dtype)
    files = write_envi(
        folder / names[0], cube, interleave, names[1], offset, wavelength=WAVELENGTHS / unit
    )
    for path in (*files, folder):
        frame = read(path)
        assert frame.bands == ("B", "G", "R", "RE", "NIR")
        assert np.array_equal(frame.pixels, BANDS)
    assert_whole_spectra(frame, cube)
    assert len(list(find_captures(files))) == 1


def test_a_header_saved_on_windows(tmp_path):
    header, _ = write_envi(tmp_path / "a.hdr", spectra(BANDS).astype("u2"), sensor="at 20 °C")
    text = header.read_text().replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "cp1252", "utf-16"):
        header.write_bytes(text.encode(encoding))
        assert np.array_equal(read(header).pixels, BANDS)


def test_bad_channels_and_gaps_are_left_out_of_the_mean(tmp_path):
    cube = spectra(BANDS).astype("f4")
    cube[..., 15], cube[3, 4, 16], cube[5, 6, 26] = 5000, np.nan, -9999
    good = (np.arange(61) != 15).astype(int)
    write_envi(tmp_path / "a.hdr", cube, bbl=good, data_ignore_value=-9999)
    assert np.array_equal(read(tmp_path).pixels, BANDS)


@pytest.mark.parametrize("interleave", AXES)
@pytest.mark.parametrize("padded", [False, True])
def test_a_half_copied_cube_is_incomplete(tmp_path, interleave, padded):
    _, data = write_envi(tmp_path / "a.hdr", spectra(BANDS).astype("u2"), interleave)
    whole = data.read_bytes()
    data.write_bytes(whole[: len(whole) * 3 // 4].ljust(len(whole) * padded, b"\0"))
    with pytest.raises(IncompleteError, match="zero-padded" if padded else "cut short"):
        read(data)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"wavelength": None}, "names no wavelengths for its 61 bands"),
        ({"wavelength": WAVELENGTHS[:9]}, "9 wavelengths for 61 bands"),
        ({"wavelength": WAVELENGTHS + 600}, "span 1000 to 1600 nm"),
        ({"samples": None}, "samples"),
        ({"samples": "many"}, "many"),
        ({"samples": -4}, "above 0"),
        ({"data_type": 99}, "99"),
        ({"data_gain_values": [1, 2]}, "a number for each of its 61 bands"),
        ({"reflectance_scale_factor": 0}, "above 0"),
        ({"bbl": [0] * 61}, "every band as bad"),
        ({"lines": 10**9}, "cut short"),
    ],
)
def test_a_header_that_cannot_be_used_says_why(tmp_path, fields, cause):
    write_envi(tmp_path / "a.hdr", spectra(BANDS).astype("u2"), **fields)
    with pytest.raises(FrameError, match=cause):
        read(tmp_path)


def test_a_leaf_in_a_cube_gets_its_photos_verdict(scanner, tmp_path):
    for leaf, verdict in ((healthy_leaf, "healthy"), (diseased_leaf, "diseased")):
        reflectance = (leaf()[..., ::-1].repeat(12, axis=2) / np.float32(255)) ** 2.2
        write_envi(tmp_path / "a.hdr", reflectance, wavelength=np.linspace(410, 685, 36))
        assert scanner.scan(tmp_path / "a.hdr").verdict == verdict


def gdal(name, form):
    items = "".join(
        f'<Item name="{name}" sample="{at}">{form.format(value)}</Item>'
        for at, value in enumerate(WAVELENGTHS)
    )
    return {"extratags": [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]}


@given(
    layout=st.sampled_from(["contig", "separate", "pages", "rows"]),
    labels=st.sampled_from(
        [
            gdal("wavelength", "{}"),
            gdal("DESCRIPTION", "{} Nanometers"),
            {"metadata": {"wavelengths": WAVELENGTHS.tolist()}},
        ]
    ),
    compression=st.sampled_from([None, "zlib", "lzw"]),
    tile=st.sampled_from([None, (16, 32)]),
    byteorder=st.sampled_from("<>"),
)
def test_every_tiff_layout(tmp_path, layout, labels, compression, tile, byteorder):
    cube = spectra(BANDS).astype("u2")
    tifffile.imwrite(
        tmp_path / "a.tif",
        cube if layout in ("contig", "rows") else np.moveaxis(cube, 2, 0),
        photometric="minisblack",
        planarconfig=layout if layout in ("contig", "separate") else None,
        compression=compression,
        tile=tile,
        byteorder=byteorder,
        **labels,
    )
    frame = read(tmp_path / "a.tif")
    assert frame.bands == ("B", "G", "R", "RE", "NIR")
    assert np.array_equal(frame.pixels, BANDS)
    assert_whole_spectra(frame, cube)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiff_gives_the_spectra_of_the_upright_places(tmp_path, orientation):
    cube, turn = spectra(BANDS).astype("u2"), [(274, "H", 1, orientation, True)]
    labels = {"wavelengths": WAVELENGTHS.tolist()}
    tifffile.imwrite(
        tmp_path / "a.tif", cube, planarconfig="contig", metadata=labels, extratags=turn
    )
    assert_whole_spectra(read(tmp_path / "a.tif"), upright(cube, orientation))


@pytest.mark.parametrize("truncate", [False, True])
def test_an_imagej_stack_labelled_with_wavelengths(tmp_path, truncate):
    planes = np.moveaxis(spectra(BANDS).astype("u2"), 2, 0)
    labels = {"Labels": [f"{value:.0f} nm" for value in WAVELENGTHS]}
    tifffile.imwrite(tmp_path / "a.tif", planes, imagej=True, metadata=labels, truncate=truncate)
    assert np.array_equal(read(tmp_path / "a.tif").pixels, BANDS)


@pytest.mark.parametrize(
    ("count", "named", "cause"), [(61, False, "no wavelengths"), (501, True, "limit of 500")]
)
def test_a_tiff_that_cannot_be_binned_says_why(tmp_path, count, named, cause):
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.ones((40, 40, count), np.uint8),
        planarconfig="contig",
        metadata={"wavelengths": list(range(400, 400 + count * named))},
    )
    with pytest.raises(FrameError, match=cause):
        read(tmp_path / "a.tif")


def test_a_geotiffs_georeference_can_be_written_back(tmp_path):
    tags = [
        (33550, "d", 3, (0.01, 0.01, 0.0), True),
        (33922, "d", 6, (0, 0, 0, 500_000, 4_100_000, 0), True),
        (34735, "H", 12, (1, 1, 0, 2, 1026, 34737, 8, 0, 3072, 0, 1, 32611), True),
        (34737, "s", 0, "UTM 11N|", True),
    ]
    tifffile.imwrite(tmp_path / "a.tif", healthy_leaf(), extratags=tags, resolution=(600, 600))
    frame = read(tmp_path / "a.tif")
    tifffile.imwrite(tmp_path / "b.tif", frame.pixels[..., 0], extratags=frame.georeference)
    with tifffile.TiffFile(tmp_path / "a.tif") as one, tifffile.TiffFile(tmp_path / "b.tif") as two:
        assert two.geotiff_metadata == one.geotiff_metadata
        assert two.geotiff_metadata["ProjectedCSTypeGeoKey"] == 32611
    assert frame.pixels_per_cm is None


def test_the_real_cubes(scanner, data):
    corn = read(data / "formats/envi")
    cube = np.fromfile(next((data / "formats/envi").glob("*.raw")), "<u2").reshape(31, 580, 43)
    assert corn.pixels[..., 1] == pytest.approx(cube[:, 137:189].mean(axis=1), rel=0.02, abs=1)
    assert "no wavelengths" in scanner.scan(data / "cases/files/cube.hdr").reason
