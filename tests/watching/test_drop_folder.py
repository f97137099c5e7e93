import json
import os
import shutil
import time
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import tifffile

from leafcheck.display.pictures import snapshot
from leafcheck.records.log.history import History
from leafcheck.records.log.writing import ScanLog
from leafcheck.watching import inbox
from leafcheck.watching.drop_folder import DropFolder
from support import diseased_leaf, healthy_leaf, obey_permissions, rededge_files, save, start


class Watch:
    def __init__(self, tmp_path, scanner):
        self.folder, self.staging, self.scanner = tmp_path / "drop", tmp_path / "staging", scanner
        self.folder.mkdir()
        self.log = ScanLog(tmp_path / "log.sqlite", snapshot)
        self.restart()

    def restart(self, patience=30):
        self.drop = DropFolder(str(self.folder), self.log, self.scanner.scan_captures, patience)

    def entries(self, expected=0, linger=0.7):
        """Step until `expected` entries have come, and a little longer in case of more."""
        entries, deadline, last = [], time.monotonic() + 30, time.monotonic()
        while len(entries) < expected or time.monotonic() < last + linger:
            assert time.monotonic() < deadline
            for entry in self.drop.step(lambda: None):
                entries.append(entry)
                last = time.monotonic()
            time.sleep(self.drop.rest)
        return entries

    def verdicts(self, expected=0, **options):
        return [entry.result.verdict for entry in self.entries(expected, **options)]

    def logged(self):
        with closing(History(self.log.path)) as history:
            return dict(Counter(scan.record["verdict"] for scan in history.scans()))


@pytest.fixture
def watch(tmp_path, scanner):
    made = Watch(tmp_path, scanner)
    yield made
    made.log.close()


def test_old_and_new_files_are_judged_once_tagged_by_subfolder_and_left_alone(watch):
    old = save(watch.folder / "old.jpg", healthy_leaf())
    before = (old.read_bytes(), old.stat().st_mtime_ns)
    assert [entry.tag for entry in watch.entries(1)] == [None]
    save(watch.folder / "house2/bench4/new.jpg", diseased_leaf())
    assert [entry.tag for entry in watch.entries(1)] == ["house2/bench4"]
    watch.restart()
    assert watch.entries() == []
    assert (old.read_bytes(), old.stat().st_mtime_ns) == before


@pytest.mark.parametrize("name", ["leaf.jpg", "leaf.tif"])
@pytest.mark.parametrize("preallocated", [False, True])
def test_half_a_file_waits_for_the_rest(watch, name, preallocated):
    whole = save(watch.staging / name, diseased_leaf()).read_bytes()
    (watch.folder / name).write_bytes(
        whole[: len(whole) // 2].ljust(len(whole) * preallocated, b"\0")
    )
    assert watch.entries() == []
    (watch.folder / name).write_bytes(whole)
    assert watch.verdicts(1) == ["diseased"]


def test_a_tiff_written_page_by_page_is_not_judged_between_pages(watch):
    with tifffile.TiffWriter(watch.folder / "leaf.tif") as writer:
        for band in range(4):
            writer.write(healthy_leaf(bands=4)[..., band])
            writer.filehandle.flush()
            assert band != 2 or watch.entries() == []
    assert [entry.result.bands for entry in watch.entries(1)] == [("R", "G", "B", "NIR")]


def test_a_renamed_or_touched_file_is_not_new(watch):
    save(watch.staging / "a.jpg", healthy_leaf()).rename(watch.folder / "a.jpg")
    assert watch.verdicts(1) == ["healthy"]
    (watch.folder / "a.jpg").rename(watch.folder / "b.jpg")
    assert watch.entries() == []
    os.utime(watch.folder / "b.jpg", (1, 1))
    assert watch.entries() == []


def test_a_reused_name_is_a_new_frame_even_with_the_same_size_and_time(watch):
    path = watch.folder / "image.tif"
    for pixels, verdict in ((healthy_leaf(), "healthy"), (diseased_leaf(), "diseased")):
        os.utime(save(path, pixels), (1000, 1000))
        assert watch.verdicts(1) == [verdict]
    assert watch.logged() == {"healthy": 1, "diseased": 1}


def test_a_share_that_vanishes_and_returns_is_not_scanned_twice(watch):
    save(watch.folder / "a.jpg", healthy_leaf())
    watch.entries(1)
    watch.folder.rename(watch.staging)
    assert (watch.entries(), watch.drop.reachable) == ([], False)
    save(watch.staging / "b.jpg", diseased_leaf())
    shutil.copytree(watch.staging, watch.folder, copy_function=shutil.copy)  # new inodes and times
    assert watch.verdicts(1) == ["diseased"]


def test_an_incomplete_capture_is_an_error_until_its_verdict_replaces_it(watch):
    watch.restart(patience=1.5)
    late = rededge_files(watch.folder, 1, diseased_leaf(bands=4))[3].rename(watch.folder / ".late")
    rededge_files(watch.folder, 2, healthy_leaf(bands=4))
    whole, error = watch.entries(2)
    assert (whole.result.verdict, error.result.reason) == (
        "healthy",
        "incomplete capture: no file for band NIR",
    )
    watch.restart(patience=0.3)
    assert watch.entries(linger=1) == []
    late.rename(watch.folder / "IMG_0001_4.tif")
    assert [entry.id for entry in watch.entries(1)] == [error.id]
    assert watch.logged() == {"healthy": 1, "diseased": 1}


def test_a_filter_wheel_that_reuses_its_names_never_mixes_two_leaves(watch, monkeypatch):
    monkeypatch.setattr(inbox, "_FIRST_CAPTURE_SECONDS", 1)
    for pixels, verdict in ((healthy_leaf(1, 4), "healthy"), (diseased_leaf(2, 4), "diseased")):
        for at, band in enumerate(("red", "green", "blue", "nir")):
            save(watch.folder / f"leaf_{band}.tif", pixels[..., at])
            assert band == "nir" or watch.entries(linger=0.45) == []
        assert watch.verdicts(1) == [verdict]
    assert watch.logged() == {"healthy": 1, "diseased": 1}


def test_a_band_that_comes_after_the_verdict_amends_its_entry(watch):
    save(watch.folder / "leaf.png", healthy_leaf())
    (first,) = watch.entries(1)
    save(watch.folder / "leaf_nir.png", healthy_leaf(bands=4)[..., 3])
    (second,) = watch.entries(1)
    assert (second.id, second.result.bands) == (first.id, ("R", "G", "B", "NIR"))


def test_no_file_vanishes_and_no_link_loops(watch):
    save(watch.folder / "row/leaf.jpg", diseased_leaf()).rename(watch.folder / "row/no suffix")
    for name in ("notes.txt", ".DS_Store", "leaf.jxl", "copy.jpg.part"):
        (watch.folder / name).write_text("no picture that leafcheck reads")
    for link, target in {"self": "self", "row/up": "..", "out": "..", "lost.jpg": "gone"}.items():
        (watch.folder / link).symlink_to(target)
    verdicts = {os.path.basename(one.result.source): one.result.verdict for one in watch.entries(3)}
    assert verdicts == {"no suffix": "diseased", "leaf.jxl": "error", "lost.jpg": "error"}
    assert watch.drop.reachable
    (watch.folder / "copy.jpg.part").unlink()
    passed = {os.path.basename(path) for path in watch.drop.passed_over}
    assert passed == {"notes.txt", ".DS_Store", "self", "up", "out"}


@pytest.mark.parametrize("first", [".hdr", ".raw"])
def test_a_cube_is_one_entry_whichever_file_comes_first(watch, first):
    watch.restart(patience=0.3 if first == ".raw" else 30)
    watch.staging.mkdir()
    planes = np.moveaxis(diseased_leaf(), 2, 0)
    (watch.staging / "cube.raw").write_bytes(((planes / 255) ** 2.2).astype("<f4").tobytes())
    (watch.staging / "cube.hdr").write_text(
        "ENVI\nsamples = 256\nlines = 256\nbands = 3\ndata type = 4\ninterleave = bsq\n"
        "wavelength = {660, 550, 470}"
    )
    (watch.staging / f"cube{first}").rename(watch.folder / f"cube{first}")
    early = ["error"] if first == ".raw" else []
    assert watch.verdicts(len(early), linger=0.3) == early
    shutil.copytree(watch.staging, watch.folder, dirs_exist_ok=True)
    assert watch.verdicts(1, linger=0.3) == ["diseased"]
    assert watch.logged() == {"diseased": 1}


def test_watch_reports_an_unreadable_subfolder_and_what_it_passed_over(tmp_path):
    save(tmp_path / "locked/leaf.jpg", diseased_leaf()).parent.chmod(0)
    (tmp_path / "notes.txt").write_text("row 3")
    log = tmp_path / "log"
    with start("watch", tmp_path, "--json", "--log", log, preexec_fn=obey_permissions) as process:
        assert "cannot read the folder" in json.loads(process.stdout.readline())["reason"]
        (tmp_path / "locked").chmod(0o755)
        assert json.loads(process.stdout.readline())["verdict"] == "diseased"
        process.terminate()
        assert "1 with no picture (notes.txt)" in process.stderr.read()
