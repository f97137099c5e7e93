"""Photos as phones, scanners and editors save them."""

import io
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from imagecodecs import cms_profile, cms_transform
from PIL import Image, ImageOps

from leafcheck.errors import FrameError, IncompleteError
from leafcheck.frames.colour import profile_of_code_points
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_image
from support import diseased_leaf, healthy_leaf, read

LEAF = diseased_leaf()
DISPLAY_P3 = profile_of_code_points(12, 13)
ADOBE_RGB = cms_profile("adobergb")
QUICK = {".jpg": {"quality": 95}, ".webp": {"quality": 95}, ".avif": {"quality": 90, "speed": 10}}


def write(path, image, **options):
    """Through Pillow, or for HEIC through libheif's own encoder."""
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    if path.suffix.lower() != ".heic":
        image.save(path, **{**QUICK.get(path.suffix, {}), **options})
        return path
    encoder = shutil.which("heif-enc") or pytest.skip("needs heif-enc: see .ci/run")
    source = write(path.with_name(".source.jpg"), image, **options)
    command = [encoder, "-q", "70", "-p", "preset=ultrafast", "-o", path, source]
    subprocess.run(command, check=True, capture_output=True)
    return path


def light(frame):
    return frame.region(frame.box, frame.size)


def error(frame, expected):
    return np.abs(light(frame) - expected).mean()


@pytest.mark.parametrize("suffix", [".HEIC", ".webp", ".avif", ".bmp", ".gif"])
def test_each_format_gets_its_jpegs_verdict_under_any_name(scanner, tmp_path, suffix):
    for pixels, verdict in ((healthy_leaf(), "healthy"), (LEAF, "diseased")):
        path = write(tmp_path / f"leaf{suffix}", pixels).rename(tmp_path / "leaf.jpg")
        assert error(read(path), pixels) < 3
        assert scanner.scan(path).verdict == verdict


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_a_palette_is_read_unless_it_has_few_colours(scanner, tmp_path, suffix):
    image, path = Image.fromarray(LEAF), tmp_path / f"leaf{suffix}"
    for indexed in (image.quantize(256), image.convert("P")):  # fitted, and dithered web colours
        assert error(read(write(path, indexed)), LEAF) < 4
        assert scanner.scan(path).verdict == "diseased"
    assert "only 16 colours" in scanner.scan(write(path, image.quantize(16))).reason


# Older heif-enc cannot write a turned HEIC; the iPhone's in `test_real_files` is one.
@pytest.mark.parametrize(
    ("suffix", "orientation"), [(".heic", 1), *product([".webp", ".avif", ".png"], [1, 6, 7])]
)
def test_orientation_time_and_place(tmp_path, suffix, orientation):
    exif, image = Image.Exif(), Image.fromarray(LEAF[:192])
    exif[274] = orientation
    exif[0x8769] = {36867: "2027:05:31 09:15:00"}
    exif[0x8825] = {1: "S", 2: (33.0, 30.0, 0.0), 3: "E", 4: (18.0, 15.0, 36.0)}
    image.info["exif"] = exif.tobytes()
    frame = read(write(tmp_path / f"leaf{suffix}", image, exif=exif.tobytes()))
    assert error(frame, np.asarray(ImageOps.exif_transpose(image))) < 3
    assert (frame.captured, frame.position) == ("2027-05-31T09:15:00", (-33.5, 18.26, None))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
@pytest.mark.parametrize("profile", [DISPLAY_P3, ADOBE_RGB], ids=["P3", "Adobe"])
def test_a_wide_gamut_picture_gives_its_srgb_colours(tmp_path, suffix, profile):
    green = np.full((64, 64, 3), (60, 150, 40), np.uint8)
    stored = cms_transform(green, cms_profile("srgb"), profile, colorspace="rgb")
    assert np.abs(stored.astype(int) - green).max() > 15
    assert error(read(write(tmp_path / f"a{suffix}", stored, icc_profile=profile)), green) < 2.5


def test_colours_named_by_number_as_android_phones_do(tmp_path):
    stored = np.full((64, 64, 3), (86, 148, 59), np.uint8)  # sRGB's 60, 150, 40 in Display P3
    data = write(tmp_path / "a.avif", stored).read_bytes()
    at = data.index(b"colrnclx") + 9
    (tmp_path / "a.avif").write_bytes(data[:at] + b"\x0c" + data[at + 1 :])
    assert error(read(tmp_path / "a.avif"), (60, 150, 40)) < 2.5


def test_a_colour_profile_in_16_bits_and_not_on_other_bands(tmp_path):
    deep = LEAF * np.uint16(257)
    stored = cms_transform(deep, cms_profile("srgb"), ADOBE_RGB, colorspace="rgb")
    tifffile.imwrite(
        tmp_path / "a.tif", stored, extratags=[(34675, 7, len(ADOBE_RGB), ADOBE_RGB, True)]
    )
    assert error(read(tmp_path / "a.tif"), deep) < 100
    assert error(read(tmp_path / "a.tif", bands=("NIR", "G", "B")), stored) == 0


@pytest.mark.parametrize("profile", [cms_profile("srgb"), b"damaged"], ids=["sRGB", "damaged"])
def test_some_profiles_change_nothing(tmp_path, profile):
    assert error(read(write(tmp_path / "a.png", LEAF, icc_profile=profile)), LEAF) == 0


@pytest.mark.parametrize(
    "mode", ["RGB", "RGBA", "RGBA RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LAB", "P", "P PA"]
)
def test_a_pillow_image_of_any_colour_mode(scanner, mode):
    image = Image.fromarray(LEAF)
    for step in mode.split():
        image = image.convert(step)
    assert error(frame_from_image(image, ReadOptions()), LEAF) < 4
    assert scanner.scan(image).verdict == "diseased"


@pytest.mark.parametrize("mode", ["1", "L", "LA", "I", "F", "I;16"])
def test_a_pillow_image_without_colour_is_an_error(scanner, mode):
    assert "needs colour" in scanner.scan(Image.fromarray(LEAF[..., 1]).convert(mode)).reason


def test_a_pillow_image_is_turned_as_its_file_is(scanner, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    for name in ("a.jpg", "a.tif"):
        with Image.open(write(tmp_path / name, LEAF[:224], exif=exif)) as image:
            assert scanner.scan(image).leaves[0].box == scanner.scan(tmp_path / name).leaves[0].box


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png"])
def test_an_animation_is_not_judged_by_its_first_frame(scanner, tmp_path, suffix):
    more = {"save_all": True, "append_images": [Image.fromarray(LEAF)]}
    assert (
        "animation" in scanner.scan(write(tmp_path / f"a{suffix}", healthy_leaf(), **more)).reason
    )


@pytest.mark.parametrize("suffix", [".heic", ".webp", ".avif", ".bmp", ".gif"])
def test_a_half_copied_photo_is_incomplete(tmp_path, suffix):
    whole = write(tmp_path / f"a{suffix}", LEAF).read_bytes()
    for length in np.linspace(1, 0.95 * len(whole), 12).astype(int):
        for part in (whole[:length], whole[:length].ljust(len(whole), b"\0")):
            (tmp_path / f"a{suffix}").write_bytes(part)
            with pytest.raises(IncompleteError):
                read(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("suffix", [".heic", ".webp", ".avif"])
def test_zeros_are_damage_among_the_pixels_but_not_in_the_metadata(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x8769] = {37500: bytes(600)}  # a maker's note
    noisy = (LEAF // 2 + np.random.default_rng(0).integers(0, 40, LEAF.shape)).astype(np.uint8)
    whole = write(tmp_path / f"a{suffix}", noisy, exif=exif.tobytes()).read_bytes()
    assert read(tmp_path / f"a{suffix}").size == (256, 256)
    middle = len(whole) // 2
    (tmp_path / f"a{suffix}").write_bytes(whole[:middle] + bytes(512) + whole[middle + 512 :])
    with pytest.raises(IncompleteError):
        read(tmp_path / f"a{suffix}")


def jpeg(pixels=LEAF, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=95, **options)
    return file.getvalue()


@given(share=st.floats(0.2, 0.85), lost=st.sampled_from([b"", bytes(512)]), tight=st.booleans())
def test_a_jpeg_with_a_sector_lost_or_zeroed_is_an_error(tmp_path, share, lost, tight):
    whole = jpeg(optimize=tight)
    at = int(share * len(whole))
    (tmp_path / "a.jpg").write_bytes(whole[:at] + lost + whole[at + 512 :])
    with pytest.raises(FrameError, match="damaged"):
        read(tmp_path / "a.jpg")


HABITS = {
    "Samsung's scan header": lambda data, scan: data[: scan + 12] + b"\0" + data[scan + 13 :],
    "bytes between segments": lambda data, scan: data[:scan] + bytes(3) + data[scan:],
    "JFIF 2": lambda data, _: data[:11] + b"\x02" + data[12:],
    "a webcam's padding": lambda data, _: data[:-2] + bytes(700) + data[-2:],
    "a motion photo's video": lambda data, _: data + b"ftypmp42" + bytes(999) + b"\xff\xd9 more",
}


@given(habits=st.sets(st.sampled_from(list(HABITS))))
def test_the_habits_of_whole_jpegs_are_no_damage(tmp_path, habits):
    data = jpeg()
    for habit in filter(habits.__contains__, HABITS):
        data = HABITS[habit](data, data.index(b"\xff\xda"))
    (tmp_path / "a.jpg").write_bytes(data)
    assert error(read(tmp_path / "a.jpg"), LEAF) < 2


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}])
def test_a_wide_black_ground_is_no_hole(tmp_path, options):
    data = jpeg(np.pad(LEAF, ((1000, 0), (0, 700), (0, 0))), **options)
    (tmp_path / "a.jpg").write_bytes(data)
    assert bytes(512) in data
    assert read(tmp_path / "a.jpg").size == (956, 1256)


@pytest.mark.parametrize("suffix", [".heic", ".webp", ".avif", ".bmp", ".gif"])
def test_a_scrambled_header_is_read_or_refused(tmp_path, suffix):
    whole = write(tmp_path / f"a{suffix}", LEAF[:64, :64]).read_bytes()

    @settings(max_examples=60)
    @given(st.dictionaries(st.integers(12, 400), st.integers(0, 255), min_size=1, max_size=3))
    def check(changes):
        (tmp_path / "b").write_bytes(bytes(changes.get(at, one) for at, one in enumerate(whole)))
        try:
            frame = read(tmp_path / "b")
        except FrameError:
            return
        assert frame.pixels.shape[2] == len(frame.bands)

    check()


CAMERA = {271: "NIKON CORPORATION", 0x8769: {33434: 0.01}}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize(
    ("dpi", "tags", "is_scale"),
    [
        *((dpi, {}, True) for dpi in (150, 200, 300, 600, 1200)),
        *((dpi, {}, False) for dpi in (1, 72, 96, 180, 240, 350)),
        (240, {271: "EPSON", 272: "Perfection V600"}, True),
        (300, {271: "Canon", 272: "CanoScan LiDE 400", 305: "Adobe Photoshop"}, True),
        (600, {305: "GIMP 2.10"}, True),
        (300, {305: "GIMP 2.10"}, False),
        (300, {271: "Apple", 272: "iPhone 15"}, False),
        (300, {305: "ZEN 3.0 (blue edition)"}, False),
        (150, {305: "LAS X 3.7"}, False),
        (1200, {271: "Carl Zeiss", 272: "Axio Scan.Z1"}, False),
        (300, {305: "A program that nobody has heard of"}, False),
        (300, {305: "Apple Image Capture"}, True),
        (300, {305: "tifffile.py"}, True),
        (300, CAMERA, False),
        (600, CAMERA, False),
    ],
)
def test_only_a_scanners_resolution_is_a_scale(tmp_path, suffix, dpi, tags, is_scale):
    exif = Image.Exif()
    exif.update(tags)
    path = write(tmp_path / f"a{suffix}", LEAF[:16], dpi=(dpi, dpi), exif=exif.tobytes())
    assert read(path).pixels_per_cm == (dpi / 2.54 if is_scale else None)


def test_other_ways_to_state_a_resolution(tmp_path):
    assert read(write(tmp_path / "a.bmp", LEAF, dpi=(600, 600))).pixels_per_cm == 600 / 2.54
    tifffile.imwrite(tmp_path / "a.tif", LEAF, resolution=(100, 100), resolutionunit="centimeter")
    assert read(tmp_path / "a.tif").pixels_per_cm == 100
    assert read(write(tmp_path / "a.png", LEAF, dpi=(300, 600))).pixels_per_cm is None
    stripped = np.zeros((2448, 3264, 3), np.uint8)
    for dpi, scale in ((300, None), (150, None), (600, 600 / 2.54)):
        assert read(write(tmp_path / "a.jpg", stripped, dpi=(dpi, dpi))).pixels_per_cm == scale


def test_real_scans_have_a_scale_and_a_micrograph_has_none(data):
    for name, dpi in (("microscope_dpi", 0), ("compound_leaf", 300), ("paper_as_leaf", 100)):
        assert read(data / f"cases/scans/{name}.jpg").pixels_per_cm == (dpi / 2.54 or None)


def test_real_files(scanner, data):
    for name in ("phone.heic", "phone.webp", "phone.avif", "companion/leaf.jpg"):
        assert scanner.scan(data / "cases/files" / name).verdict == "diseased"
    for name in ("overwritten.jpg", "bytes_dropped.jpg"):
        assert "damaged" in scanner.scan(data / "cases/files" / name).reason
    iphone = read(data / "formats/heif/arrow.heic")
    assert (iphone.size, iphone.captured) == ((3024, 4032), "2018-07-31T14:52:07")
    assert iphone.to_srgb
