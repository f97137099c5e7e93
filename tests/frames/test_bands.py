import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leafcheck import Scanner
from leafcheck.errors import FrameError
from leafcheck.frames import bands
from support import diseased_leaf, healthy_leaf, read, save, xmp

NAMES = ["Red", "Green", "Blue", "NIR"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("r,g,b,nir", "R G B NIR"),
        (" Green, RED, Red edge, Near-Infrared ,", "G R RE NIR"),
        ("475,560,668,717,842", "B G R RE NIR"),
        ("550nm 660 nm 735 790", "G R RE NIR"),
        ("0.56;0.668;0.84", "G R NIR"),
        ("RGN", "R G NIR"),
        ("444,475,531,560,668", "444nm B 531nm G R"),
        ("R,G,B,skip,skip", "R G B skip skip"),
    ],
)
def test_bands_as_users_type_them(typed, expected):
    assert bands.parse(typed) == tuple(expected.split())


@pytest.mark.parametrize(
    ("typed", "cause"), [("R,G,pink", "pink"), ("R,red,G", "twice"), ("", "empty")]
)
def test_wrong_bands_name_the_cause(typed, cause):
    with pytest.raises(FrameError, match=cause):
        bands.parse(typed)


def gdal(names):
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{at}" role="description">{name}</Item>'
        for at, name in enumerate(names)
    )
    return {
        "photometric": "minisblack",
        "planarconfig": "separate",
        "extratags": [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", False)],
    }


NAMERS = [
    gdal,
    lambda names: {"imagej": True, "metadata": {"axes": "CYX", "Labels": names}},
    lambda names: {
        "ome": True,
        "photometric": "minisblack",
        "metadata": {"axes": "CYX", "Channel": {"Name": names}},
    },
    lambda names: {
        "photometric": "minisblack",
        "planarconfig": "separate",
        "extratags": [
            xmp(
                BandName=(
                    f"<rdf:Seq>{''.join(f'<rdf:li>{name}</rdf:li>' for name in names)}</rdf:Seq>"
                )
            )
        ],
    },
]


@given(order=st.permutations(range(4)), namer=st.sampled_from(NAMERS))
def test_named_bands_score_the_same_in_any_order(scanner, tmp_path, order, namer):
    pixels = diseased_leaf(bands=4)
    path = save(
        tmp_path / "leaf.tif",
        np.moveaxis(pixels, 2, 0)[order],
        **namer([NAMES[at] for at in order]),
    )
    result = scanner.scan(path)
    assert result.bands == tuple(("R", "G", "B", "NIR")[at] for at in order)
    assert not result.bands_assumed
    assert result.score == pytest.approx(scanner.scan(pixels).score, rel=1e-3)


@pytest.mark.parametrize(
    "label", ['{"shape": [960, 1280]}', "frame 512", "IMG_0560", "Band 1", "c:1/4"]
)
def test_a_stray_number_is_no_wavelength(label):
    assert bands.identify(label) is None


def test_an_imagej_stack_is_named_by_the_files_it_was_made_from(tmp_path):
    labels = ["leaf1_nir.tif", "leaf1_red.tif", "leaf1_green"]
    path = save(tmp_path / "leaf.tif", np.moveaxis(healthy_leaf(), 2, 0), **NAMERS[1](labels))
    assert read(path).bands == ("NIR", "R", "G")


def test_a_label_that_is_no_band_is_not_dropped(tmp_path):
    path = save(
        tmp_path / "leaf.tif",
        np.moveaxis(healthy_leaf(bands=4), 2, 0),
        **gdal([*NAMES[:3], "height"]),
    )
    with pytest.raises(FrameError, match=r"'height'.*--bands"):
        read(path)
    assert read(path, bands=bands.parse("R,G,B,skip")).bands == ("R", "G", "B")


def test_mapir_says_its_bands_in_the_model_name(tmp_path):
    exif = Image.Exif()
    exif[272] = "Survey3W_RGN"
    Image.fromarray(healthy_leaf(bands=4)[..., [0, 1, 3]]).save(tmp_path / "leaf.jpg", exif=exif)
    assert read(tmp_path / "leaf.jpg").bands == ("R", "G", "NIR")


def test_six_unnamed_bands_ask_for_names(scanner):
    result = scanner.scan(np.dstack([healthy_leaf()] * 2))
    assert result.verdict == "error"
    assert "--bands" in result.reason


@pytest.mark.parametrize("order", ["G R RE NIR", "NIR R G B", "G NIR R RE", "R G NIR"])
def test_a_spectrum_that_contradicts_the_assumption_asks_for_names(scanner, order):
    red, green, blue, infrared = np.moveaxis(healthy_leaf(bands=4, ground=(0, 0, 0, 0)), 2, 0)
    planes = {"R": red, "G": green, "B": blue, "NIR": infrared, "RE": green // 2 + infrared // 2}
    stack = np.dstack([planes[band] for band in order.split()])
    result = scanner.scan(stack)
    assert result.verdict == ("retake" if stack.shape[2] == 3 else "error")
    assert "--bands" in result.reason
    assert Scanner(scanner.model, bands=order).scan(stack).verdict == "healthy"


def test_a_stated_bit_depth_is_checked(tmp_path):
    path = save(tmp_path / "leaf.tif", healthy_leaf().astype(np.uint16) * 15)
    assert read(path, bit_depth=12).full_scale == 4095
    with pytest.raises(FrameError, match="--bit-depth 10"):
        read(path, bit_depth=10)
