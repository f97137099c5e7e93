"""The page in real browsers, at a phone's size."""

import os
import re
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import support
from leafcheck import Scanner
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.records.log.photos import clean_photo
from leafcheck.records.log.writing import ScanLog
from logs import another, days_ago, jpeg, result, rows, write_log
from phones import opened
from served import serve
from support import diseased_leaf, healthy_leaf, save, wait_for

HOSTILE = "<img src=x onerror=document.title='hit'>"
WORD = "#shown .word"
LABELS = "(selector) => [...document.querySelectorAll(selector)].map((own) => own.text)"
in_one_engine = pytest.mark.parametrize("phone", ["chromium"], indirect=True)


def blurred_leaf():
    return cv2.GaussianBlur(healthy_leaf(), (0, 0), 6)


def sheet_of_three():
    return np.hstack([diseased_leaf()] * 3)


def width_of_picture(phone):
    return phone.until("() => document.querySelector('#shown img')?.naturalWidth")


@pytest.mark.parametrize("size", [(360, 640), (1280, 800)])
def test_scanning_correcting_and_undoing(phone, shared, house, size):
    bench, moved = f"{house}/{HOSTILE}", f"{house}/bench4"
    with opened(phone, shared, size):
        phone.choose_bench(bench)
        leaves = {"a.jpg": healthy_leaf, f"{HOSTILE}.jpg": diseased_leaf, "c.jpg": healthy_leaf}
        phone.pick("#pick", {name: another(leaf) for name, leaf in leaves.items()})
        phone.sees(r"^3 photos: 1 diseased, 2 healthy Diseased Severity \d+\.\d%", "#shown")
        assert (phone.in_view(WORD)[1] > 30, width_of_picture(phone)) == (True, 720)
        assert f"{HOSTILE}.jpg" in phone.text("#shown .caption")
        phone.assert_fits_a_thumb()
        assert [entry["tag"] for entry in shared.get("/api/scans", tag=house)] == [bench] * 3

        phone.tap("Change")
        phone.tap("Healthy")
        phone.sees("The model said diseased", "#entry")
        phone.fill("input", moved)
        phone.tap("Move")
        phone.sees(f"Moved from {bench}", "#entry")
        phone.assert_fits_a_thumb()
        (entry,) = shared.get("/api/scans", tag=moved)
        assert entry["correction"] == {"verdict": "healthy", "tag": moved}
        phone.tap("Undo correction")
        phone.sees("Diseased", "#entry .word")
        assert shared.get(f"/api/scans/{entry['id']}")["correction"] is None

        phone.reload()
        phone.sees(re.escape(HOSTILE[:30]), ".bench[aria-pressed=true]")
        phone.choose_bench(moved)
        phone.pick("#take", {"sheet.jpg": another(sheet_of_three)})
        phone.sees("3 of 3 leaves diseased", "#shown")
        phone.tap("Change")
        phone.tap("One fewer")
        phone.sees("2 of 3 leaves diseased", "#entry .banner")
        assert shared.get("/api/summary", tag=moved)["total"]["diseased"] == 2


def test_a_bad_files_row_gives_its_reason_and_a_step_for_a_phone(phone, link, house):
    files = {
        "notes.jpg": f"{house:13}".encode(),
        "cut.jpg": another(healthy_leaf)[:3000],
        "grey.jpg": another(lambda: healthy_leaf()[..., 1].copy()),
        "blur.jpg": another(blurred_leaf),
        "empty.jpg": b"",
    }
    phone.pick("#pick", files)
    wait_for(lambda: phone.count("#recent .row") == 4)
    listed = phone.text("#recent")
    for said in (
        "not a photo that leafcheck reads. Pick a photo, or take a new one.",
        "The JPEG is cut short. Take the photo again.",
        "Take an ordinary colour photo.",
        "hold the camera still",
    ):
        assert said in listed
    assert (listed.count("cut short"), "--" in listed) == (1, False)
    phone.sees(r"empty\.jpg.*The file is empty\. Pick a photo.* Dismiss$", "#unsent")
    phone.assert_fits_a_thumb()


def test_the_page_without_a_key_can_be_read(phone, link):
    phone.open(link.address.replace("127.0.0.1", "localhost"))
    phone.sees("needs the key.*QR code")
    sizes = "() => [innerWidth, parseFloat(getComputedStyle(document.body).fontSize)]"
    assert phone.run(sizes) == [360, 18]
    phone.open(link.address)


def test_long_bench_names_stay_apart(phone, link, shared, house):
    long = "propagation tunnel on the north side, the bench by the door, number"
    tags = [f"{house}/{long} {number} from the left, behind the boiler" for number in (1, 2)]
    write_log(shared.log, [(tag, result(0, 1)) for tag in tags])
    wait_for(lambda: phone.count(f".bench[title^='{house}/']") == 2)
    shown = """(house) => [...document.querySelectorAll(`.bench[title^='${house}/'] span`)]
        .map((own) => own.scrollWidth <= own.clientWidth && own.innerText)"""
    _, first, _, second = phone.run(shown, house)
    assert ("ber 1" in first, "ber 2" in second) == (True, True)
    for tab in ("History", "Trends"):
        phone.go_to(tab)
        phone.fill("[name=tag]", f"={tags[1]}")
        phone.sees(re.escape(tags[1]), ".dock")
        labels = phone.run(LABELS, f"#{tab.lower()} [name=tag] option")
        assert len({label[:30] for label in labels}) == len(labels)
        phone.assert_fits_a_thumb()


def test_back_closes_a_dialog_and_done_keeps_a_typed_bench(phone, link, shared, house):
    entry = shared.upload(another(healthy_leaf), tag=f"{house}/a")
    phone.tap("New bench")
    phone.run("() => history.back()")
    wait_for(lambda: not phone.count("dialog[open]"))
    phone.go_to("History")
    phone.fill("[name=tag]", f"={house}")
    wait_for(lambda: phone.count("#entries .row") == 1)
    phone.tap(None, "#entries .row")
    phone.run("() => history.back()")
    wait_for(lambda: not phone.count("dialog[open]"))
    assert phone.text("nav [aria-current]") == "History"

    phone.tap(None, "#entries .row")
    phone.fill("input", f"{house}/new")
    phone.tap("Diseased")
    phone.sees("The model said healthy", "#entry")
    phone.tap("Done")
    wait_for(lambda: not phone.count("dialog[open]"))
    assert shared.get(f"/api/scans/{entry['id']}")["tag"] == f"{house}/new"
    phone.fill("[name=tag]", f"={house}/new")


@pytest.mark.parametrize("size", [(640, 360), (844, 340)])
def test_the_leaf_shows_in_landscape(phone, shared, house, size):
    with opened(phone, shared, size):
        phone.choose_bench(house)
        phone.pick("#take", {"leaf.jpg": another(diseased_leaf)})
        phone.sees("Unsure", "#visit")
        assert width_of_picture(phone) == 720
        assert min(phone.in_view("#shown img")) >= 180
        assert min(phone.in_view("label.primary")) >= 44
        phone.assert_fits_a_thumb()
        phone.tap("Change")
        assert min(phone.in_view("#entry img")) >= 150
        phone.tap("Healthy")
        phone.sees("The model said diseased", "#entry")


def test_a_photo_that_is_sent_again_counts_once_and_can_be_moved(phone, link, shared, house):
    picture = another(diseased_leaf)
    shared.upload(picture, tag=f"{house}/a")
    phone.choose_bench(f"{house}/b")
    phone.pick("#pick", {"again.jpg": picture})
    phone.sees(f"1 photo in the log already, at {house}/a")
    phone.tap(f"Move to {house}/b")
    phone.sees(f"{house}/b", "#shown .caption")
    assert [entry["tag"] for entry in shared.get("/api/scans", tag=house)] == [f"{house}/b"]


def test_history(phone, link, shared, house):
    entries = [
        (f"{house}/{bench}", result(leaf < sick, leaf >= sick, captured=days_ago(7 * week)))
        for week in range(5)
        for bench, sick in ((HOSTILE, 4 - week), ("down", week))
        for leaf in range(5)
    ]
    odd = [(house, result(0, 1, score=0.95, skipped=2)), (house, result())]
    write_log(shared.log, entries, device="north")
    write_log(shared.log, odd, device="south")

    def lists(number):
        wait_for(lambda: phone.count("#entries .row") == number)

    phone.go_to("History")
    phone.fill("[name=tag]", f"={house}")
    lists(30)
    phone.tap("Show older")
    lists(52)
    phone.assert_fits_a_thumb()
    phone.tap("Check by eye")
    lists(1)
    phone.sees("Healthy.*check by eye.*2 leaves skipped", "#entries")
    phone.tap(None, "#entries .row")
    phone.sees("^Borderline: check by eye", "#entry .remark")
    phone.tap("Healthy")
    phone.sees("Checked by eye", "#entry .banner")
    phone.tap("Done")
    phone.tap("Unjudged")
    phone.sees("No leaf", "#entries")
    phone.tap("All")
    phone.fill("[name=device]", "=south")
    lists(2)
    phone.fill("[name=device]", "")
    phone.tap("Diseased")
    phone.fill("[name=tag]", f"={house}/down")
    phone.fill("[name=day]", days_ago(21)[:10])
    lists(3)


def test_a_late_failure_wipes_no_newer_report(phone, link, shared, house):
    write_log(shared.log, [(house, result(0, 1))])
    link.faults["/api/trends(?!.*tag=)"] = held = threading.Event()
    phone.go_to("Trends")
    phone.fill("[name=tag]", f"={house}")
    phone.sees(f"Only {house}", "#report")
    phone.run("""() => new MutationObserver(() => (document.title = "it was warned of"))
        .observe(document.querySelector("#offline"), { attributes: true })""")
    held.set()
    asked = len(link.calls)
    wait_for(lambda: any("/api/device" in call for call in link.calls[asked:]))
    assert f"Only {house}" in phone.text("#report:not(.stale)")
    assert "does not answer" not in phone.text()


@pytest.fixture
def show(tmp_path, monkeypatch):
    """Puts a scene before a stand-in for the Pi's camera program."""
    stand_in = Path(__file__).parents[1] / "watching/camera_stand_in.py"
    (tmp_path / "rpicam-vid").write_text(f"#!{sys.executable}\n{stand_in.read_text()}")
    (tmp_path / "rpicam-vid").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN", str(tmp_path))
    return lambda pixels: save(tmp_path / "next.jpg", pixels).replace(tmp_path / "scene.jpg")


def test_beside_a_camera_the_scouts_bench_and_verdict_are_their_own(phone, show, home):
    show(healthy_leaf())
    with serve("csi", "--tag", "row1") as server, opened(phone, server) as link:
        phone.sees("Healthy", WORD)
        assert width_of_picture(phone) == 720
        wait_for(lambda: phone.count("#recent .row") == 1)
        phone.choose_bench("belt")
        phone.tap("Move the camera to my bench")
        phone.sees("camera logs to belt")
        link.faults["/api/"] = "drop"
        phone.choose_bench("mine")
        link.faults.clear()
        server.ask("PUT", "/api/tag", {"tag": "theirs"})
        phone.sees("camera logs to theirs")
        phone.pick("#take", {"own.jpg": jpeg(healthy_leaf(3))})
        phone.sees("own.jpg", "#shown .caption")
        show(diseased_leaf(2))
        phone.sees("^1 other photo diseased: look Healthy.*own.jpg", "#shown")
        kept = "SELECT tag, clean IS NOT NULL FROM scans JOIN photos ON scan = id ORDER BY id"
        assert rows(home / "scans.sqlite", kept) == [("row1", 0), ("mine", 0), ("theirs", 1)]
        phone.tap("Back to the live view")
        phone.go_to("Calibrate")
        phone.tap("Add the leaf before the camera")
        wait_for(lambda: phone.count("#tray img") == 1)
        phone.go_to("Scan")
        phone.sees("Diseased", WORD)
        server.stop()
        phone.sees("No live view", WORD)


def test_the_sources_bench_outlasts_a_restart_until_its_option_changes(tmp_path):
    found = []
    for given in ("row1", "row1", "row2"):
        with serve(tmp_path, "--tag", given) as server:
            found.append(server.get("/api/device")["tag"])
            server.ask("PUT", "/api/tag", {"tag": "belt"})
    assert found == ["row1", "belt", "row2"]


@in_one_engine
def test_calibrating_and_adding_a_corrected_leaf(phone, photos, home):
    with serve() as server, opened(phone, server):
        phone.go_to("Calibrate")
        files = sorted(photos.iterdir())
        phone.pick("#pick-healthy", {file.name: file.read_bytes() for file in files[:2]})
        phone.sees("^2 photos ready, 18 to go", "#tray-count")
        phone.fill("[name=crop]", "Bean")
        phone.tap("Make a new profile")
        phone.sees("Too few leaves", "#outcome")
        for file in files[2:]:
            server.ask("POST", "/api/calibration/photos", file.read_bytes())
        phone.pick("#take-healthy", {HOSTILE: jpeg(np.full((256, 256, 3), 200, np.uint8))})
        phone.sees("^25 photos ready$", "#tray-count")
        phone.assert_fits_a_thumb()
        phone.tap("Make a new profile")
        leaves = int(phone.sees(r"Calibrated Bean on (2\d) leaves", "#outcome")[1])
        assert HOSTILE in phone.text("#outcome .aside:has(img)")
        wait_for(lambda: not phone.count("#tray img"))

        false_alarm = server.upload(jpeg(diseased_leaf(7)))
        assert false_alarm["profile"] == "Bean"
        assert rows(home / "scans.sqlite", "SELECT false_alarm_rate < 0.2 FROM scans") == [(1,)]
        server.correct(false_alarm, verdict="healthy")
        phone.reload()
        phone.tap("Add to Bean")
        # It is plainly diseased, so it must not slip into the profile unasked.
        phone.sees("entry 1.*diseased.*I checked: all are healthy", "#outcome")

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


@in_one_engine
def test_doubted_leaves_are_shown_and_can_be_vouched_for(phone):
    with serve() as server, opened(phone, server):
        for seed in range(20):
            leaf = (diseased_leaf if seed % 2 else healthy_leaf)(seed)
            server.ask("POST", "/api/calibration/photos", jpeg(leaf))
        phone.go_to("Calibrate")
        phone.fill("[name=crop]", "bean")
        phone.tap("Make a new profile")
        phone.sees("Looks diseased", "#outcome .aside")
        assert server.get("/api/device")["profile"] is None
        phone.tap("I checked: all are healthy")
        phone.sees("Calibrated bean", "#outcome")
