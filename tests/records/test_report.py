import csv
import io
import json
import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from leafcheck.display.pictures import snapshot
from leafcheck.frames.frame import Position
from leafcheck.records.log.history import History
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.statistics.summary import summarise
from logs import days_ago, jpeg, result, rows, shot, write_log
from support import (
    assert_refused,
    diseased_leaf,
    healthy_leaf,
    json_lines,
    rededge_files,
    run,
    start,
)

HOSTILE = "=<img src=x onerror=document.title='hit'>[red]" + "x" * 150 + ".jpg"


@pytest.fixture
def log(scanner, home):
    """Twelve frames, a day apart up to now; every third is diseased."""
    results = scanner.scan(healthy_leaf()), scanner.scan(diseased_leaf())
    frames = (
        replace(
            results[day % 3 == 0],
            source=HOSTILE,
            position=Position(52 + day * 1e-4, 4 + day % 4 * 1e-4) if day else None,
            captured=days_ago(10 - day) if day < 11 else None,
        )
        for day in range(12)
    )
    tagged = ((f"<b>house{day % 2}/bench", frame) for day, frame in enumerate(frames))
    return write_log(home / "scans.sqlite", tagged, snapshot=snapshot)


def summary(*options):
    return json.loads(run("report", "--summary-json", *options).stdout)


def test_four_weeks_of_photos_say_which_bench_is_getting_worse(tmp_path, home):
    for bench, weeks in {"up": [0, 1, 2, 3, 4], "down": [4, 3, 2, 1, 0]}.items():
        (folder := tmp_path / "in/house2" / bench).mkdir(parents=True)
        for week, diseased in enumerate(weeks):
            for leaf in range(5):
                pixels = (diseased_leaf if leaf < diseased else healthy_leaf)()
                pixels = shot(pixels, 100 * len(bench) + 10 * week + leaf)
                (folder / f"{week}-{leaf}.jpg").write_bytes(jpeg(pixels, days_ago(28 - 7 * week)))
    assert "logged 50 frames" in run("scan", tmp_path / "in", "--log", home / "scans.sqlite").stderr
    up, down = (whole := summary())["tags"]
    assert (up["tag"], up["trend"], up["over_action"]) == ("house2/up", "rising", True)
    assert (down["tag"], down["trend"], down["over_action"]) == ("house2/down", "falling", False)
    assert [period["incidence"] for period in up["periods"]] == [0, 0.2, 0.4, 0.6, 0.8]
    assert (up["leaves"], up["incidence"], up["audpc"], up["severity"] > 0) == (25, 0.4, 1120, True)
    assert [(one["tag"], one["leaves"]) for one in whole["houses"]] == [("house2", 50)]
    assert summary("--since", "10d")["total"]["leaves"] == 20
    conclusion = [
        "Over the 10% action level: house2/up (80% of 5 leaves, none confirmed by eye).",
        "Unsure whether over the 10% action level: house2/down (photograph 15 more leaves).",
        "Rising: house2/up (80% of 5 leaves).",
    ]
    assert run("report", env={"COLUMNS": "200"}).stdout.splitlines()[:3] == conclusion
    assert run("report", "--action", 85).stdout.startswith("Unsure whether over the 85%")
    run("report", "--html", tmp_path / "page.html")
    assert all(line in (tmp_path / "page.html").read_text() for line in conclusion)


def test_a_sheet_counts_in_leaves(tmp_path):
    leaves = [(diseased_leaf if at % 2 else healthy_leaf)() for at in range(12)]
    sheet = np.vstack([np.hstack(leaves[at : at + 4]) for at in (0, 4, 8)])
    (tmp_path / "sheet.jpg").write_bytes(jpeg(sheet))
    run("scan", tmp_path / "sheet.jpg", "--tag", "lab")
    (bench,) = summary()["tags"]
    assert (bench["tag"], bench["leaves"], bench["incidence"]) == ("lab", 12, 0.5)


def test_a_folder_is_logged_once_however_it_is_named_moved_mended_or_watched(tmp_path, home):
    folder, log, whole = tmp_path / "card", home / "scans.sqlite", jpeg(diseased_leaf())
    rededge_files(folder, 1, healthy_leaf(bands=4))
    (folder / "a.jpg").write_bytes(whole)
    (folder / "cut.jpg").write_bytes(jpeg(diseased_leaf(2))[:3000])

    def logged():
        return sorted(verdict for (verdict,) in rows(log, "SELECT verdict FROM scans"))

    run("scan", folder, tmp_path / "mistyped", "--tag", "a", "--bands", "R,G,B,NIR,RE,500")
    assert logged() == ["error"] * 3
    run("scan", ".", "--tag", "a", cwd=folder)
    assert logged() == ["diseased", "error", "healthy"]
    (folder / "cut.jpg").write_bytes(jpeg(diseased_leaf(2)))
    assert "logged 1 frame " in run("scan", folder, "--tag", "a").stderr
    folder = shutil.move(folder, tmp_path / "moved")
    assert "3 were there already" in run("scan", folder, "--tag", "a", "--json").stderr
    (folder / "a.jpg").write_bytes(jpeg(healthy_leaf(3)))  # the camera uses the name again
    run("scan", folder, "--tag", "a", "--csv")
    with start("watch", folder, "--json") as process:
        (folder / "new.jpg").write_bytes(jpeg(healthy_leaf(4)))
        assert json.loads(process.stdout.readline())["source"].endswith("new.jpg")
        process.terminate()
    assert logged() == ["diseased"] * 2 + ["healthy"] * 3
    assert len(rows(log, "SELECT clean FROM photos")) == 2


def test_several_logs_are_merged_and_a_shared_entry_counts_once(tmp_path):
    first = write_log(tmp_path / "1", [("a", result(1))] * 2, device="north")
    second = write_log(tmp_path / "2", [("a", result(0, 2))], device="south")
    with closing(ScanLog(shutil.copy(first, tmp_path / "copy"))) as copy:
        copy.correct(1, {"verdict": "healthy"})
    for order in ([first, second, copy.path, first], [copy.path, second, first]):
        merged = summary(*(f"--log={log}" for log in order))
        assert (merged["tags"][0]["leaves"], merged["tags"][0]["diseased"]) == (4, 1)
        assert [(one["device"], one["leaves"]) for one in merged["devices"]] == [
            ("north", 2),
            ("south", 2),
        ]
    assert (
        summary("--log", first, "--log", second, "--device-name", "south")["total"]["leaves"] == 2
    )
    assert_refused(run("watch", tmp_path, "--log", first, "--log", second), "one --log")


def test_what_is_left_out_is_said(home):
    frames = {
        "a": result(0, 1, score=0.95, skipped=2, captured="2000-01-01T00:00:00"),
        "dark": result(),
        "far": result(0, 1, captured=days_ago(12)),
    }
    write_log(home / "scans.sqlite", frames.items())
    shown = " ".join(run("report").stdout.split())
    for said in (
        "No leaf was judged at dark",
        "Not seen in the report's last week: far.",
        "1 borderline verdict: check by eye",
        "2 leaves skipped",
        "1 photo without a verdict",
        "clock was not believable",
    ):
        assert said in shown


def test_an_old_outbreak_is_not_todays_trend(home):
    season = [8, 8, 8, 8, 8, 8, 8, 8, 0, 0, 0, 0, 0, 1, 3, 5, 7]
    visits = (
        result(leaf < n, leaf >= n, captured=days_ago(4 * (16 - at)))
        for at, n in enumerate(season)
        for leaf in range(10)
    )
    with closing(History(write_log(home / "log", (("a", one) for one in visits)))) as history:
        (bench,) = summarise(history, 10).benches
    assert (bench.trend, bench.now.incidence) == ("rising", 0.7)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("", 12),
        ("--since yesterday", 2),
        ("--since today", 1),
        ("--since 2000-01-31T08:00Z", 12),
        ("--tag <b>house1", 6),
        ("--tag <b>house", 0),
    ],
)
def test_json_has_scans_fields_for_the_chosen_frames(log, scanner, options, count):
    records = json_lines(run("report", "--json", *options.split()))
    assert len(records) == count
    assert all(set(record) > set(scanner.scan(healthy_leaf()).to_dict()) for record in records)


@pytest.mark.parametrize("environment", [{"COLUMNS": "80"}, {"PYTHONIOENCODING": "ascii"}])
def test_the_terminal_has_a_line_for_each_tag(log, environment):
    shown = run("report", env=environment).stdout
    assert any(
        line.startswith("<b>house0/bench") and " 6 " in line and "33%" in line
        for line in shown.splitlines()
    )
    assert "\\u" not in shown


def test_a_page_goes_through_a_link_without_replacing_it(log, tmp_path):
    (tmp_path / "link.html").symlink_to(tmp_path / "page.html")
    run("report", "--html", tmp_path / "link.html")
    assert (tmp_path / "page.html").read_text().startswith("<!doctype")


def test_refusals(log):
    assert_refused(run("report", "--since", "01/02/2027"), "--since")
    assert_refused(run("report", "--html", log), "the scan log itself")
    assert_refused(run("report", "--action", "nan"), "--action")


def test_csv_and_geojson(log, tmp_path):
    rows = list(csv.DictReader(io.StringIO(run("report", "--csv").stdout)))
    assert [row["source"] for row in rows] == [f"'{HOSTILE}"] * 12
    assert list(rows[0])[:3] == ["time", "tag", "source"]
    assert (rows[0]["model_verdict"], rows[0]["taken"] < rows[0]["time"]) == ("diseased", True)
    run("report", "--geojson", tmp_path / "map.json")
    features = json.loads((tmp_path / "map.json").read_text())["features"]
    assert (len(features), features[0]["geometry"]["coordinates"]) == (11, [4.0001, 52.0001])


@pytest.mark.parametrize("width", [360, 1200])
def test_the_page_in_a_browser(log, tmp_path, width, browser):
    run("report", "--html", tmp_path / "report.html")
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.title() == "leafcheck report"
    assert HOSTILE in page.inner_text("figcaption")
    assert page.locator(".group svg").count() == 4
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert all(url.startswith(("file:", "data:")) for url in requests)
    shown = page.locator(".maps svg:visible")
    assert "2 diseased" in shown.text_content()
    page.locator(".maps label").last.click()
    assert "1 diseased" in shown.text_content()
    page.close()
