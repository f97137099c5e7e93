"""The page in a real browser, at a phone's size and a desktop's."""

import os
import re
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import support
from leafcheck import Scanner
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.records.log.photos import clean_photo
from leafcheck.records.log.writing import ScanLog
from logs import days_ago, jpeg, result, rows, write_log
from served import serve
from support import diseased_leaf, healthy_leaf, save, wait_for

HOSTILE = "<img src=x onerror=document.title='hit'>"
expect.set_options(timeout=60_000)


@contextmanager
def opened(browser, server, width=360):
    """No script fails, nothing comes from elsewhere, and no user's text runs."""
    phone = {"is_mobile": True, "has_touch": True} if width == 360 else {}
    page, faults = browser.new_page(viewport={"width": width, "height": 640}, **phone), []
    own = ("data:", f"http://127.0.0.1:{server.port}/")
    page.on("pageerror", faults.append)
    page.on("request", lambda one: one.url.startswith(own) or faults.append(one.url))
    page.goto(server.link)
    expect(page.locator("#shown .card")).to_be_visible()
    yield page
    assert (faults, page.title(), server.key in page.url) == ([], "leafcheck", False)
    page.close()


def photo(name, pixels):
    return {"name": name, "mimeType": "image/jpeg", "buffer": jpeg(pixels)}


def tap(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, tab):
    page.get_by_role("link", name=tab, exact=True).click()


def assert_fits_a_thumb(page):
    assert (
        page.evaluate(
            """() => [...document.querySelectorAll("html, .scroll, dialog")]
            .filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.className)"""
        )
        == []
    )
    assert (
        page.evaluate(
            """() => [...document.querySelectorAll("button, .button, select, nav a, summary")]
            .filter((one) => one.offsetWidth && Math.min(one.offsetWidth, one.offsetHeight) < 44)
            .map((one) => one.outerHTML)"""
        )
        == []
    )


@pytest.mark.parametrize("width", [360, 1280])
def test_scanning_correcting_and_undoing(browser, width):
    with serve() as server, opened(browser, server, width) as page:
        word = page.locator("#shown .word")
        tap(page, "New bench")
        page.get_by_label("Where are the leaves?").fill(HOSTILE)
        tap(page, "Use this bench")
        page.set_input_files(
            "#take", photo("blur.jpg", cv2.GaussianBlur(healthy_leaf(), (0, 0), 6))
        )
        expect(word).to_have_text("Retake")
        expect(page.locator("#shown .banner")).to_contain_text("blurred")

        leaves = [healthy_leaf(), diseased_leaf(), healthy_leaf(2)]
        page.set_input_files("#pick", [photo(f"{HOSTILE}.jpg", leaf) for leaf in leaves])
        expect(page.locator("#shown .tally")).to_have_text("3 photos: 1 diseased, 2 healthy")
        expect(word).to_have_text("Diseased")
        expect(word).to_be_in_viewport(ratio=1)
        expect(page.locator("#shown .banner")).to_contain_text(re.compile(r"Severity \d+\.\d%"))
        expect(page.locator("#shown img")).to_have_js_property("naturalWidth", 720)
        expect(page.locator("#shown .caption")).to_contain_text(f"{HOSTILE}.jpg")
        assert_fits_a_thumb(page)
        assert {one["tag"] for one in server.get("/api/scans")} == {HOSTILE}

        tap(page, "Change")
        tap(page, "Healthy")
        expect(page.locator("#entry .banner")).to_contain_text("The model said diseased")
        page.locator("#entry").get_by_label("Bench").fill("house2/bench4")
        tap(page, "Move")
        expect(page.locator("#entry")).to_contain_text(f"Moved from {HOSTILE}")
        assert_fits_a_thumb(page)
        assert server.get("/api/scans/3")["correction"] == {
            "verdict": "healthy",
            "tag": "house2/bench4",
        }
        tap(page, "Undo correction")
        expect(page.locator("#entry .word")).to_have_text("Diseased")
        assert server.get("/api/scans/3")["correction"] is None

        page.reload()
        expect(page.get_by_role("button", name=HOSTILE, exact=True)).to_have_attribute(
            "aria-pressed", "true"
        )
        tap(page, "No bench")
        page.set_input_files("#take", photo("sheet.jpg", np.hstack([diseased_leaf()] * 3)))
        expect(page.locator("#shown .banner")).to_contain_text("3 of 3 leaves diseased")
        tap(page, "Change")
        tap(page, "One fewer")
        expect(page.locator("#entry .banner")).to_contain_text("2 of 3 leaves diseased")
        assert server.get("/api/summary", tag="")["total"]["diseased"] == 2


def test_a_photo_that_could_not_be_sent_is_never_healthy_and_can_be_sent_again(browser):
    with serve() as server, opened(browser, server) as page:
        page.route(re.compile("name=lost"), lambda route: route.fetch() and route.abort(), times=1)
        page.set_input_files("#pick", [photo("a", healthy_leaf()), photo("lost", diseased_leaf())])
        expect(page.locator("#shown .tally")).to_have_text("2 photos: 1 healthy, 1 not sent")
        expect(page.locator("#shown .word")).to_have_text("Not judged")
        tap(page, "Send again")
        expect(page.locator("#shown .word")).to_have_text("Diseased")
        assert len(server.get("/api/scans")) == 2


def test_history_and_trends(browser, home):
    entries = [
        (f"house/{bench}", result(*(1, 0) if leaf < sick else (0, 1), captured=days_ago(7 * week)))
        for week in range(5)
        for bench, sick in ((HOSTILE, 4 - week), ("down", week))
        for leaf in range(5)
    ]
    odd = [("odd", result(0, 1, score=0.95, skipped=2)), ("odd", result())]
    write_log(home / "scans.sqlite", entries, device="north")
    write_log(home / "scans.sqlite", odd, device="south")
    with serve() as server, opened(browser, server) as page:
        go_to(page, "History")
        listed, history = page.locator("#entries .row"), page.locator("#history")
        expect(listed).to_have_count(30)
        tap(page, "Show older")
        expect(listed).to_have_count(52)
        assert_fits_a_thumb(page)
        tap(page, "Check by eye")
        expect(listed).to_have_text([re.compile("Healthy.*check by eye.*2 leaves skipped")])
        listed.click()
        expect(page.locator("#entry .remark").first).to_have_text("Borderline: check by eye")
        page.locator("#entry").get_by_role("button", name="Healthy").click()
        expect(page.locator("#entry .banner")).to_contain_text("Checked by eye")
        tap(page, "Done")
        tap(page, "Unjudged")
        expect(listed).to_have_text([re.compile("No leaf")])
        tap(page, "All")
        history.get_by_label("Device").select_option("south")
        expect(listed).to_have_count(2)
        history.get_by_label("Device").select_option("All")
        tap(page, "Diseased")
        history.get_by_label("Bench").select_option("house/down")
        history.get_by_label("Day").fill(days_ago(21)[:10])
        expect(listed).to_have_count(3)

        go_to(page, "Trends")
        findings = page.locator(".conclusion p")
        terminal = support.run("report", env={"COLUMNS": "200"}).stdout.splitlines()[:2]
        expect(findings).to_have_text(terminal)
        assert HOSTILE in terminal[1]
        expect(page.locator("#report h2")).to_contain_text(["Benches", "Houses", "Devices"])
        assert_fits_a_thumb(page)
        page.locator("#trends").get_by_label("Period").select_option("7 days")
        expect(page.locator("#report")).to_contain_text("in 12 photos")
        for link, expected in (("Download CSV", "model_verdict"), ("Download report", "12 photos")):
            with page.expect_download() as download:
                go_to(page, link)
            assert expected in Path(download.value.path()).read_text()


@pytest.fixture
def show(tmp_path, monkeypatch):
    """Puts a scene before a stand-in for the Pi's camera program."""
    stand_in = Path(__file__).parents[1] / "watching/camera_stand_in.py"
    (tmp_path / "rpicam-vid").write_text(f"#!{sys.executable}\n{stand_in.read_text()}")
    (tmp_path / "rpicam-vid").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN", str(tmp_path))
    return lambda pixels: save(tmp_path / "next.jpg", pixels).replace(tmp_path / "scene.jpg")


def test_the_live_view_follows_the_camera_and_never_outlives_it(browser, show, home):
    show(healthy_leaf())
    with serve("csi", "--tag", "row1") as server, opened(browser, server) as page:
        word = page.locator("#shown .word")
        expect(word).to_have_text("Healthy")
        expect(page.locator("#shown img")).to_have_js_property("naturalWidth", 720)
        expect(page.locator("#recent .row")).to_have_count(1)
        tap(page, "No bench")
        wait_for(lambda: page.wait_for_timeout(20) or server.get("/api/device")["tag"] is None)
        page.set_input_files("#take", photo("own.jpg", healthy_leaf(3)))
        expect(page.locator("#shown .caption")).to_contain_text("own.jpg")
        show(diseased_leaf(2))
        expect(word).to_have_text("Diseased")
        expect(page.locator("#recent .row")).to_have_count(3)
        kept = "SELECT tag, clean IS NOT NULL FROM scans JOIN photos ON scan = id ORDER BY id"
        assert rows(home / "scans.sqlite", kept) == [("row1", 0), (None, 0), (None, 1)]
        go_to(page, "Calibrate")
        tap(page, "Add the leaf before the camera")
        expect(page.locator("#tray img")).to_have_count(1)
        go_to(page, "Scan")
        expect(word).to_have_text("Diseased")
        server.stop()
        expect(word).to_have_text("No live view")


def test_calibrating_and_adding_a_corrected_leaf(browser, photos, home):
    with serve() as server, opened(browser, server) as page:
        go_to(page, "Calibrate")
        outcome, files = page.locator("#outcome"), sorted(photos.iterdir())
        page.set_input_files("#pick-healthy", files[:2])
        page.get_by_label("Crop").fill("Bean")
        tap(page, "Make a new profile")
        expect(outcome).to_contain_text("Too few leaves")
        for file in files[2:]:
            server.ask("POST", "/api/calibration/photos", file.read_bytes())
        page.set_input_files("#take-healthy", photo(HOSTILE, np.full((256, 256, 3), 200, np.uint8)))
        expect(page.locator("#tray-count")).to_have_text("25 photos ready")
        assert_fits_a_thumb(page)
        tap(page, "Make a new profile")
        expect(outcome).to_contain_text(re.compile(r"Calibrated Bean on 2\d leaves"))
        leaves = int(re.search(r"on (\d+) leaves", outcome.inner_text())[1])
        expect(outcome.locator(".aside", has_text=HOSTILE).locator("img")).to_be_visible()
        expect(page.locator("#tray img")).to_have_count(0)

        false_alarm = server.upload(jpeg(diseased_leaf(7)))
        assert false_alarm["profile"] == "Bean"
        server.correct(false_alarm, verdict="healthy")
        page.reload()
        tap(page, "Add to Bean")
        # It is plainly diseased, so it must not slip into the profile unasked.
        expect(outcome.locator(".aside", has_text="entry 1")).to_contain_text("diseased")
        expect(outcome.get_by_role("button", name="I checked: all are healthy")).to_be_visible()

        # A false alarm that a profile takes in: a healthy leaf, in the place of that one's photo.
        assert _added_in_its_place(server, home)["leaves"] == leaves + 1
        assert server.get("/api/calibration")["corrected"] == []
    assert '"profile": "Bean"' in support.run("scan", files[0], "--json").stdout


def _added_in_its_place(server, home):
    frame = frame_from_array(healthy_leaf(7), ReadOptions())
    seen = Scanner(profile="none").scan(frame)
    photo = clean_photo(frame, replace(seen, leaves=(replace(seen.leaves[0], verdict="diseased"),)))
    with closing(ScanLog(home / "scans.sqlite")) as log:
        log.execute("UPDATE photos SET clean = ?", photo)
    return server.ask("POST", "/api/calibration", {"corrected": True})


def test_doubted_leaves_are_shown_and_can_be_vouched_for(browser):
    with serve() as server, opened(browser, server) as page:
        for seed in range(20):
            leaf = (support.diseased_leaf if seed % 2 else support.healthy_leaf)(seed)
            server.ask("POST", "/api/calibration/photos", jpeg(leaf))
        go_to(page, "Calibrate")
        page.get_by_label("Crop").fill("bean")
        tap(page, "Make a new profile")
        expect(page.locator("#outcome .aside").first).to_contain_text(
            "Looks diseased", timeout=30000
        )
        assert server.get("/api/device")["profile"] is None
        tap(page, "I checked: all are healthy")
        expect(page.locator("#outcome")).to_contain_text("Calibrated bean")
