"""An entry is known by what was photographed."""

import io
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from leafcheck.frames.captures import find_captures
from leafcheck.records.identity import capture_uid, file_digest
from leafcheck.records.log.writing import ScanLog
from leafcheck.watching.drop_folder import DropFolder
from leafcheck.watching.finished_folder import Importer
from leafcheck.watching.polling import signature
from logs import STORED, days_ago, jpeg, rows, shot
from support import (
    diseased_leaf,
    healthy_leaf,
    json_lines,
    rededge_files,
    run,
    save,
    wait_for,
    write_video,
)

LEAF = healthy_leaf()


def uid(path):
    (capture,) = find_captures([path])
    return capture_uid(capture)


def described(pixels, kind, words, orientation=1):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.ImageDescription], exif[ExifTags.Base.Orientation] = words, orientation
    Image.fromarray(pixels).save(buffer, kind, exif=exif, speed=10)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_metadata_and_the_way_up_change_no_uid_and_the_picture_does(tmp_path, kind):
    leaf = LEAF[:200]
    versions = [(leaf, "a", 1), (leaf, "five stars", 1), (leaf, "a", 6), (shot(leaf, 255), "a", 1)]
    for at, (pixels, *tags) in enumerate(versions):
        (tmp_path / f"{at}.{kind}").write_bytes(described(pixels, kind, *tags))
    *same, other = (uid(tmp_path / f"{at}.{kind}") for at in range(4))
    assert (len(set(same)), other in same) == (1, False)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2), st.integers(0, 3)), max_size=12))
def test_under_any_names_places_and_dates_each_photo_is_one_entry(tmp_path_factory, scanner, steps):
    """Each step writes one of five photos under one of three names, and logs that folder."""
    folder, judged = tmp_path_factory.mktemp("cards"), scanner.scan(LEAF)
    with closing(ScanLog(folder / "log")) as log:
        log.execute("PRAGMA synchronous = OFF")
        for photo, name, card in steps:
            (path := folder / f"card{card % 2}").mkdir(exist_ok=True)
            (path / f"IMG_{name}.jpg").write_bytes(jpeg(shot(LEAF, photo), days_ago(card)))
            importer = Importer(log, None, [str(path)])
            list(importer.scan(find_captures([path]), lambda own: (judged for _ in own)))
        assert len(log.execute("SELECT 1 FROM scans")) == len({photo for photo, *_ in steps})


def watched(folder, log, scanner):
    """The entries that a drop folder gives for what lies in it."""
    entries, before = [], len(list(folder.iterdir()))
    drop = DropFolder(str(folder), log, scanner.scan_captures)
    settled = "SELECT count(*) FROM files WHERE CAST(path AS TEXT) LIKE ? || '/%' AND digest NOT IN"
    settled += " (SELECT digest FROM old_files)"
    wait_for(
        lambda: (
            entries.extend(drop.step(lambda: None))
            or (not drop._jobs and log.execute(settled, str(folder))[0][0] == before)
        )
    )
    return entries, drop.remarks


def test_scanned_photos_that_land_in_a_drop_folder_are_counted_and_not_logged(tmp_path, scanner):
    rededge_files(tmp_path / "card", 1, healthy_leaf(bands=4))
    save(tmp_path / "card/a.png", LEAF)
    with closing(ScanLog(tmp_path / "log")) as log:
        list(Importer(log, "a", []).scan(find_captures([tmp_path / "card"]), scanner.scan_captures))
        rededge_files(tmp_path / "drop", 7, healthy_leaf(bands=4))
        save(tmp_path / "drop/b.bmp", LEAF)
        assert watched(tmp_path / "drop", log, scanner) == (
            [],
            ["2 frames in the log already, and not counted again"],
        )


def test_the_error_of_a_half_copied_copy_goes_when_it_is_whole(tmp_path, scanner):
    whole = save(tmp_path / "card/a.jpg", diseased_leaf()).read_bytes()
    with closing(ScanLog(tmp_path / "log")) as log:
        for data, expected in ((whole[:3000], ["diseased", "error"]), (whole, ["diseased"])):
            (tmp_path / "card/b.jpg").write_bytes(data)
            captures = find_captures([tmp_path / "card"])
            list(Importer(log, None, []).scan(captures, scanner.scan_captures))
            assert [
                own for (own,) in log.execute("SELECT verdict FROM scans ORDER BY id")
            ] == expected


def test_files_in_a_log_of_0_1_are_known_and_its_errors_are_judged_again(tmp_path, scanner):
    log = shutil.copy(STORED / "version1.sqlite", tmp_path / "log")
    old = save(tmp_path / "drop/old.jpg", LEAF)
    unread = tmp_path / "drop/leaf.avif"
    unread.write_bytes(described(diseased_leaf(), "AVIF", ""))
    with closing(sqlite3.connect(log)) as database, database:
        (record,) = database.execute("SELECT record FROM scans WHERE id = 2").fetchone()
        error = json.loads(record) | dict.fromkeys(("score", "severity", "bands"))
        error |= {"verdict": "error", "leaves": [], "reason": "HEIC and AVIF cannot be read"}
        database.execute("UPDATE scans SET record = ? WHERE id = 2", [json.dumps(error)])
        for number, path in enumerate((old, unread), 1):
            known = [bytes(path), signature(str(path)), file_digest(path), number]
            database.execute("INSERT INTO files VALUES (?, ?, ?, ?)", known)
    with closing(ScanLog(log)) as opened:
        (entry,), remarks = watched(old.parent, opened, scanner)
        assert (entry.id, entry.result.verdict, entry.tag, remarks) == (2, "diseased", "house2", [])
        edited = old.read_bytes().replace(b"\xff\xdb", b"\xff\xfe\x00\x04hi\xff\xdb", 1)
        (old.parent / "renamed.jpg").write_bytes(edited)
        assert watched(old.parent, opened, scanner)[0] == []
    assert rows(log, "SELECT verdict FROM scans ORDER BY id") == [("healthy",), ("diseased",)]


def test_a_video_is_logged_once_by_scan_and_watch_whatever_its_name_and_title(tmp_path, home):
    empty = np.full((256, 256, 3), 200, np.uint8)
    video = write_video(tmp_path / "a.avi", [(empty, 3), (LEAF, 8), (diseased_leaf(2), 8)])
    copy = tmp_path / "b.avi"
    retitle = ["ffmpeg", "-v", "error", "-i", video, "-c", "copy", "-metadata", "title=row", copy]
    subprocess.run(retitle, check=True)
    leaves = len(json_lines(run("scan", video, "--tag", "a", "--json")))
    again = run("watch", copy, "--json")
    assert (again.stdout, f"{leaves} leaves in the log already" in again.stderr) == ("", True)
    other = write_video(tmp_path / "a.avi", [(empty, 3), (healthy_leaf(3), 8)])
    assert (
        f"logged 1 frame to {home}/scans.sqlite; {leaves} were"
        in run("scan", other, copy, "--tag", "a").stderr
    )
