"""What a board with 1 GB must survive."""

import io
import resource
import shutil
import struct
import subprocess
import sys
import threading
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leafcheck.errors import FrameError, ProfileError
from leafcheck.frames.packing import unpack
from leafcheck.parallel import map_ahead
from leafcheck.storage import Format, pack_arrays, unpack_arrays
from support import diseased_leaf, healthy_leaf, json_lines, run, save

PROFILE = Format("profile", 1, ProfileError)
MANIFEST = b'{"format": "leafcheck profile", "version": 1}'
BULK = 30_000_000


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def understated(data):
    """The same zip, whose last member claims to be 100 bytes long."""
    at = data.rindex(b"PK\x01\x02") + 24
    return data[:at] + struct.pack("<I", 100) + data[at + 4 :]


def holding(arrays, method=zipfile.ZIP_DEFLATED):
    return zipped({"manifest.json": MANIFEST, "a.npz": arrays}, method)


BOMBS = {
    "manifest": lambda: zipped({"manifest.json": MANIFEST + b" " * BULK}),
    "member": lambda: holding(bytes(BULK)),
    "many members": lambda: zipped({str(at): bytes(BULK // 30) for at in range(30)}),
    "false size": lambda: understated(holding(bytes(BULK))),
    "bzip2": lambda: understated(holding(bytes(BULK), zipfile.ZIP_BZIP2)),
    "nested": lambda: holding(zipped({"a.npy": bytes(BULK)})),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_zip_bomb_is_refused_before_it_is_unpacked(tmp_path, bomb):
    (tmp_path / "a").write_bytes(BOMBS[bomb]())
    tracemalloc.start()
    try:
        with pytest.raises(ProfileError), PROFILE.open(tmp_path / "a") as (_, archive):
            unpack_arrays(archive.read("a.npz"))
        assert tracemalloc.get_traced_memory()[1] < BULK / 10
    finally:
        tracemalloc.stop()


def test_large_honest_files_open_also_when_zipped_again(tmp_path):
    weights = np.random.default_rng(0).standard_normal(15_000_000, np.float32)
    PROFILE.write(tmp_path / "a", {}, {"a.npz": pack_arrays({"weights": weights})})
    with PROFILE.open(tmp_path / "a") as (_, archive):
        assert np.array_equal(unpack_arrays(archive.read("a.npz"))["weights"], weights)
    leaf = save(tmp_path / "leaf.jpg", healthy_leaf()[::2, ::2]).read_bytes()
    leaves = {f"leaves/{at}.npz": leaf for at in range(4000)}
    (tmp_path / "a").write_bytes(zipped({"manifest.json": MANIFEST, **leaves}))
    with PROFILE.open(tmp_path / "a") as (_, archive):
        assert archive.read("leaves/3999.npz") == leaf


def test_a_stored_leaf_cannot_claim_a_huge_picture(tmp_path):
    layer = bytearray(save(tmp_path / "leaf.jpg", healthy_leaf()).read_bytes())
    at = layer.index(b"\xff\xc0") + 5
    layer[at : at + 4] = struct.pack(">HH", 30_000, 30_000)
    arrays = {"bands": list("RGB"), "linear": False, "peaks": [1], "layer0": np.array(layer, "u1")}
    with pytest.raises(FrameError, match="damaged") as caught:
        unpack(pack_arrays(arrays), "leaf")
    assert "too large" in str(caught.value.__cause__)


@given(st.lists(st.sampled_from([0, 0.3, 0.6, 1, 4]), max_size=12))
def test_frames_in_flight_never_share_more_than_the_memory(shares):
    running, lock = {}, threading.Lock()

    def work(at):
        with lock:
            running[at] = shares[at]
            fits = len(running) == 1 or sum(running.values()) <= 1
        threading.Event().wait(0.001)
        with lock:
            del running[at]
        return at, fits

    done = list(map_ahead(work, range(len(shares)), shares.__getitem__))
    assert done == [(at, True) for at in range(len(shares))]


def scan_capped(path):
    """The verdicts, and the peak memory in megabytes, with 1 GB to allocate."""
    code = (
        "import re, resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))\n"
        "import leafcheck\n"
        "print(*(one.verdict.value for one in leafcheck.Scanner().scan_all(sys.argv[1])))\n"
        "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    *verdicts, peak = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    return verdicts, int(peak) / 1000


def test_pngs_of_119_megapixels_are_read_one_at_a_time(tmp_path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress((b"\0" + b"\x80" * 35_700) * 100) for _ in range(100))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 11_900, 10_000, 8, 2, 0, 0, 0))
    body = header + chunk(b"IDAT", rows + packer.flush()) + chunk(b"IEND", b"")
    for name in ("a.png", "b.png"):
        (tmp_path / name).write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    verdicts, peak = scan_capped(tmp_path)
    assert verdicts == ["no_leaf"] * 2
    assert peak < 700


def test_a_cube_of_2_gb_needs_under_500_mb(tmp_path):
    wavelengths = ", ".join(map(str, range(400, 1000, 3)))
    (tmp_path / "a.hdr").write_text(
        "ENVI\nsamples = 2000\nlines = 2500\nbands = 200\ndata type = 2\ninterleave = bil\n"
        f"wavelength = {{{wavelengths}}}"
    )
    with (tmp_path / "a.raw").open("wb") as file:  # sparse, so it takes no room on disk
        file.seek(2_000_000_000 - 2)
        file.write(b"\1\1")
    verdicts, peak = scan_capped(tmp_path)
    assert verdicts in (["no_leaf"], ["retake"])
    assert peak < 500


def test_rasters_of_an_a4_scan_at_600_dpi_need_under_1_gb(tmp_path):
    page = np.full((7016, 4960, 3), 235, np.uint8)
    page[3000:4536, 2000:3536] = (
        diseased_leaf(side=512, ground=(235,) * 4).repeat(3, 0).repeat(3, 1)
    )
    Image.fromarray(page).save(tmp_path / "a4.jpg", dpi=(600, 600))
    done = run(
        *("scan", tmp_path / "a4.jpg", "--save", tmp_path, "--rasters", "--json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
    )
    assert (done.returncode, done.stderr) == (1, "")
    heat, bands = (tifffile.memmap(tmp_path / f"a4.{name}.tif") for name in ("heat", "reflectance"))
    assert heat[3600, 2768] > 1
    assert bands[:, ::97, ::97] == pytest.approx(np.moveaxis(page[::97, ::97], 2, 0) / 255, abs=0.1)
    shutil.rmtree(tmp_path)  # a gigabyte


def test_a_frame_that_cannot_be_saved_keeps_its_verdict_and_ends_no_batch(tmp_path):
    paths = [save(tmp_path / f"{side}.png", diseased_leaf(side=side)) for side in (512, 128)]
    done = run(
        *("scan", *paths, "--save", tmp_path / "out", "--rasters", "--json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    large, small = json_lines(done)
    assert (large["verdict"], small["verdict"], done.returncode) == ("diseased", "diseased", 2)
    assert "could not be saved" in large["note"]
    assert "512.png" in done.stderr
    assert {path.name.partition(".")[0] for path in (tmp_path / "out").iterdir()} == {"128"}
