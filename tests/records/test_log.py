"""The log's totals, its upgrade, and where it can be read from."""

import json
import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck.display.report import page as report_page
from leafcheck.errors import LeafcheckError
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.records.log import photos
from leafcheck.records.log.history import TOP, VIEWS, Cursor, History
from leafcheck.records.log.writing import ScanLog, differs
from leafcheck.records.names import checked_tag
from leafcheck.records.statistics.summary import summarise
from leafcheck.records.times import when_taken
from logs import DAY, STORED, days_ago, result, rows, version_1_log, write_log
from support import PROGRAM, assert_refused, diseased_leaf, json_lines, run, start, wait_for

TAGS = st.sampled_from([None, "a", "a/1", "a/2", "ab"])
RESULTS = st.builds(
    result,
    st.integers(0, 2),
    st.integers(0, 2),
    score=st.sampled_from([None, 1.0]),
    severity=st.integers(1, 50).map(float),
    captured=st.builds(days_ago, st.integers(0, 3) | st.integers(0, 90), st.integers(0, 23)),
    skipped=st.integers(0, 1),
)
CORRECTIONS = st.fixed_dictionaries(
    {}, optional={"verdict": st.sampled_from([None, "healthy", "diseased", "no_leaf"]), "tag": TAGS}
)


@given(
    st.lists(st.tuples(TAGS, RESULTS, st.sampled_from([None, *"abcde"]), CORRECTIONS), max_size=25),
    st.none() | st.floats(0, 5),
    st.none() | st.floats(0, 3),
    TAGS,
    st.sampled_from(list(VIEWS)),
)
def test_totals_pages_and_the_worst_agree_with_the_entries(steps, days, ended, tag, view):
    since = 0 if days is None else time.time() - days * DAY
    until = math.inf if ended is None else time.time() - ended * DAY
    with tempfile.TemporaryDirectory() as folder:
        with closing(ScanLog(Path(folder, "log"))) as log:
            log.execute("PRAGMA synchronous = OFF")
            for own_tag, one, uid, changes in steps:
                entry = log.add(one, own_tag, uid=uid and uid * 32, replaces=differs)
                log.correct(max(entry.id - 1, 1), changes)
        with closing(History(log.path, since, tag, until=until)) as history:
            scans, summary = list(history.scans()), summarise(history, 10)
            paged = []
            while page := history.newest(3, view, before=_after(paged)):
                paged += page
            worst = [scan.record["severity"] or 0 for scan in history.worst(3)]
    records = [scan.to_dict() for scan in scans]
    for bench in summary.benches:
        own = [record for record in records if (record["tag"] or "") == bench.place.tag]
        leaves = Counter(leaf["verdict"] for record in own for leaf in record["leaves"] or [record])
        assert bench.counts.frames == len(own)
        assert bench.counts.leaves == leaves["healthy"] + leaves["diseased"]
        assert bench.counts.diseased_leaves == leaves["diseased"]
        assert bench.counts.borderline == sum(record["borderline"] for record in own)
    assert summary.everything.counts.frames == len(records)
    shows = {
        "all": lambda record: True,
        "unjudged": lambda record: record["verdict"] not in ("healthy", "diseased"),
        "borderline": lambda record: record["borderline"],
        "corrected": lambda record: record["correction"],
    }.get(view, lambda record: record["verdict"] == view)
    newest = sorted(scans, key=lambda scan: (scan.taken, scan.id), reverse=True)
    assert paged == [scan for scan in newest if shows(scan.to_dict())]
    severities = [one["severity"] or 0 for one in records if one["verdict"] == "diseased"]
    assert worst == sorted(severities, reverse=True)[:3]


def _after(scans):
    return Cursor(scans[-1].day, scans[-1].taken, scans[-1].id) if scans else TOP


@pytest.mark.parametrize(
    ("corrected", "first", "then", "expected"),
    [
        ("healthy", result(0, 1), result(1), "diseased"),
        ("healthy", result(1), result(1), "healthy"),
        ("diseased", result(), result(0, 1), "diseased"),
    ],
)
def test_a_correction_hides_no_later_disease_and_loses_none(home, corrected, first, then, expected):
    with closing(ScanLog(home / "log")) as log:
        log.correct(log.add(first, None, uid="a").id, {"verdict": corrected, "tag": "moved"})
        entry = log.add(then, None, uid="a", replaces=differs).to_dict()
    assert (entry["id"], entry["verdict"], entry["tag"]) == (1, expected, "moved")


@pytest.mark.parametrize(
    ("captured", "believed"),
    [
        ("2027-05-01T08:00:00", True),
        ("2027-06-01T23:00:00+14:00", True),
        ("2027-01-01T00:00:10", True),
        ("2021-08-17T10:00:00", True),
        ("2027-06-04T08:00:00", False),
        ("2020-01-01T00:03:00", False),
        ("2000-03-09T00:00:00", False),
        ("1970-01-01T00:00:00", False),
        ("0001-01-01T00:00:00", False),
        ("9999-12-31T23:59:59", False),
        ("soon", False),
    ],
)
def test_which_camera_clocks_are_believed(captured, believed):
    now = datetime(2027, 6, 1, 12).timestamp()
    taken = when_taken(captured, now)
    day = captured[:10] if believed else "2027-06-01"
    assert (taken.misdated, date.fromordinal(taken.day).isoformat()) == (not believed, day)
    assert (taken.seconds == now) != believed


@pytest.mark.parametrize("command", ["watch .", "scan .", "serve", "report"])
def test_a_tag_that_is_not_utf_8_is_refused(command, tmp_path):
    assert_refused(run(*command.split(), "--tag", os.fsdecode(b"b\xe4nk"), cwd=tmp_path), "UTF-8")


@given(st.text(st.characters(codec=None, exclude_categories=()), max_size=300))
def test_any_tag_is_refused_or_is_one_printable_line(text):
    try:
        tag = checked_tag(text)
    except LeafcheckError:
        assert len(text) > 255 or any(0xD800 <= ord(letter) <= 0xDFFF for letter in text)
    else:
        assert tag is None or (tag.encode().decode() == tag and len(tag.splitlines()) == 1)


def test_stored_logs_of_older_versions_open_whole(tmp_path, scanner):
    old, new = (shutil.copy(STORED / f"version{number}.sqlite", tmp_path) for number in (1, 2))
    kept = ["SELECT id, time, source, tag, verdict, record FROM scans", "SELECT * FROM pictures"]
    kept_too = [*kept, "SELECT * FROM photos", "SELECT * FROM files"]
    kept_too.append(
        "SELECT id, uid, revision, taken, day, device, logged_tag, correction FROM scans"
    )
    before = [rows(old, query) for query in kept], [rows(new, query) for query in kept_too]
    records = json_lines(run("report", "--log", old, "--log", new, "--json"))
    assert [(one["verdict"], one["model_verdict"], one["tag"]) for one in records] == [
        ("healthy", "healthy", "house2"),
        ("diseased", "diseased", "house2"),
        ("healthy", "healthy", "house2/bench4"),
        ("diseased", "diseased", "house2/bench4"),
        ("healthy", "diseased", "house2/bench5"),
    ]
    assert records[2]["taken"] == "2026-12-01T08:30:00+00:00"
    today = scanner.scan(diseased_leaf()).to_dict()
    assert all(set(one) > set(today) for one in records)
    assert all(set(one["leaves"][0]) == set(today["leaves"][0]) for one in records)
    assert ([rows(old, query) for query in kept], [rows(new, own) for own in kept_too]) == before
    for log in (old, new):
        assert rows(log, "PRAGMA user_version") == [(3,)]
        assert rows(log, "PRAGMA foreign_key_check") == []
    ((photo,),) = rows(new, "SELECT clean FROM photos")
    assert scanner.scan(*photos.restored(photo, "kept")).verdict == "diseased"


def test_a_stored_log_of_version_3_opens_whole(tmp_path):
    with closing(History(Path(shutil.copy(STORED / "version3.sqlite", tmp_path)))) as history:
        (entry,), (note,) = (scan.to_dict() for scan in history.scans()), history.notes()
        (bench,) = summarise(history, 10).benches
    assert [leaf["verdict"] for leaf in entry["leaves"]] == ["diseased", "healthy"]
    assert (entry["tag"], entry["disputed"], note.text) == ("house3/bench2", True, "sulphur")
    assert (bench.counts.confirmed_leaves, bench.treatments[0].before.counts.leaves) == (1, 2)


def test_an_upgrade_that_is_killed_halfway_loses_nothing(tmp_path):
    log = version_1_log(tmp_path / "log.sqlite", 12_000, 28)
    with closing(sqlite3.connect(log)) as database, database:
        database.execute("UPDATE scans SET awaiting = x'2f61' WHERE id = 7")
        database.execute("INSERT INTO files VALUES (x'2f62', 's', 'd', 8)")
    kept = ["SELECT id, time, tag, awaiting, record FROM scans", "SELECT * FROM files"]
    before, wal = [rows(log, query) for query in kept], Path(f"{log}-wal")
    with start("report", "--log", log) as process:
        wait_for(lambda: wal.exists() and wal.stat().st_size > 1_000_000)
        process.kill()
    assert rows(log, "PRAGMA user_version") == [(1,)]
    assert (
        json.loads(run("report", "--log", log, "--summary-json").stdout)["total"]["leaves"]
        == 12_000
    )
    assert [rows(log, query) for query in kept] == before
    assert rows(log, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("state", ["version 1", "closed", "cut off", "cut off, without -shm"])
def test_report_reads_a_log_on_read_only_media(tmp_path, state):
    media = tmp_path / "media"
    media.mkdir()
    if state == "version 1":
        shutil.copy(STORED / "version1.sqlite", media / "log")
    elif state == "closed":
        write_log(media / "log", [("a", result(1)), ("a", result(0, 1))])
    else:
        with closing(ScanLog(tmp_path / "log")) as log:
            log.add(result(1), "a")
            log.add(result(0, 1), "a")
            for ending in ("", "-wal") if "without" in state else ("", "-wal", "-shm"):
                shutil.copy(f"{log.path}{ending}", media)
    before = {path: path.read_bytes() for path in media.iterdir()}
    for path in (*before, media):
        path.chmod(0o555)
    bound_by_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*bound_by_modes, *PROGRAM, "report", "--log", media / "log", "--summary-json"]
    assert json.loads(subprocess.check_output(command))["total"]["incidence"] == 0.5
    assert {path: path.read_bytes() for path in media.iterdir()} == before
    media.chmod(0o755)


@pytest.mark.parametrize("days", [28, 280])
def test_ten_times_the_entries_take_under_three_times_the_steps(tmp_path, monkeypatch, days):
    """SQLite's own steps, for the calls whose work does not grow with the days they cover."""
    yesterday = date.today() - timedelta(1)
    midnight = datetime.fromordinal(yesterday.toordinal() - 6).timestamp()
    calls = {
        "page": (0, lambda history: history.newest(30)),
        "none": (0, lambda history: history.newest(30, "corrected")),
        "day": (0, lambda history: history.newest(2, "healthy", yesterday.toordinal())),
        "week": (midnight, lambda history: report_page.page(summarise(history, 10))),
    }
    monkeypatch.setattr("leafcheck.display.report.charts._MOST_DOTS", 5)
    monkeypatch.setattr("leafcheck.display.report.page._WORST", 2)

    def steps(log):
        counted = Counter()
        for name, (since, call) in calls.items():
            with closing(History(log, since)) as history:
                history.database.set_progress_handler(lambda name=name: counted.update([name]), 10)
                call(history)
        return counted

    few = steps(version_1_log(tmp_path / "few", 600, 28, tags=2))
    many = steps(version_1_log(tmp_path / "many", 6000, days, tags=2))
    assert {name: many[name] < 2 * few[name] for name in calls} == dict.fromkeys(calls, True)


def test_a_clean_photo_keeps_512_pixels_of_a_leaf_and_all_its_bands(scanner):
    frame = frame_from_array(diseased_leaf(bands=4, side=1400), ReadOptions())
    judged = scanner.scan(frame)
    photo = photos.clean_photo(frame, judged)
    again = scanner.scan(*photos.restored(photo, "kept"))
    left, top, right, bottom = again.leaves[0].box
    assert (again.verdict, again.bands) == ("diseased", judged.bands)
    assert 490 < max(right - left, bottom - top) < 600
    (whole,) = photos.restored(photo, "kept", whole=True)
    assert (whole.size, whole.pixels.dtype) == (frame.size, np.uint8)
    assert np.allclose(scanner.scan(whole).leaves[0].box, judged.leaves[0].box, atol=40)


def test_old_photos_make_room_unless_they_wait_to_join_a_profile(home, monkeypatch):
    monkeypatch.setattr(photos, "MOST_BYTES", 5000)
    monkeypatch.setattr(photos, "clean_photo", lambda *_: bytes(1000))
    frame = frame_from_array(diseased_leaf(), ReadOptions())
    with closing(ScanLog(home / "log")) as log:
        for number in range(1, 41):
            log.add(replace(result(1), size=frame.size), None, frame=frame)
            if number <= 8:
                log.correct(number, {"verdict": "healthy"})
        kept = [scan for (scan,) in log.execute("SELECT scan FROM photos ORDER BY scan")]
    assert kept == [4, 5, 6, 7, 8, 36, 37, 38, 39, 40]
