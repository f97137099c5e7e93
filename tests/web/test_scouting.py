"""A scout's round with the page: out of range, checking leaves, and noting a treatment."""

import re
import threading
import time
from datetime import datetime
from urllib.parse import unquote

import support
from logs import another, days_ago, result, write_log
from support import diseased_leaf, healthy_leaf, wait_for

WORD = "#shown .word"


def thumbnails(phone):
    return phone.run(
        "() => [...document.querySelectorAll('#waiting img')].map((i) => i.naturalWidth)"
    )


def test_photos_taken_out_of_range_outlast_a_reload_and_are_sent_unasked(
    phone, link, shared, house
):
    link.faults["/api/"] = "drop"
    for bench, leaf in (("a", diseased_leaf), ("a", healthy_leaf), ("b", healthy_leaf)):
        phone.choose_bench(f"{house}/{bench}")
        phone.pick("#take", {"image.jpg": another(leaf)})
    phone.go_to("Calibrate")
    phone.pick("#take-healthy", {f"{house}.jpg": another(healthy_leaf)})
    wait_for(lambda: len(thumbnails(phone)) == 4)
    taken_by = time.time()
    phone.reload()
    for tab in ("Calibrate", "History", "Scan"):
        phone.go_to(tab)
        phone.sees("^4 photos waiting to be sent$", "#waiting")
        assert phone.in_view("#waiting")[1] >= 44
    assert (thumbnails(phone), phone.text(WORD)) == ([112] * 4, "Not judged yet")
    phone.sees("does not answer")
    phone.assert_fits_a_thumb()
    wait_for(lambda: time.time() > taken_by + 3)

    link.faults.clear()
    phone.sees("^3 photos: 1 diseased, 2 healthy Diseased", "#shown")
    wait_for(lambda: not phone.text("#waiting, #offline"))
    entries = shared.get("/api/scans", tag=house)
    assert sorted((entry["tag"][-1], entry["verdict"]) for entry in entries) == [
        ("a", "diseased"),
        ("a", "healthy"),
        ("b", "healthy"),
    ]
    assert max(datetime.fromisoformat(own["taken"]).timestamp() for own in entries) < taken_by + 1
    assert f"{house}.jpg" in [own["name"] for own in shared.get("/api/calibration")["photos"]]
    phone.pick("#take", {"next.jpg": another(healthy_leaf)})
    phone.sees("^1 other photo diseased: look Healthy", "#shown")


def test_no_healthy_hides_a_photo_that_waits_and_dismiss_can_be_undone(phone, link, shared, house):
    link.faults["name=lost"] = "lose answer"
    phone.choose_bench(house)
    phone.pick("#take", {"lost.jpg": another(diseased_leaf)})
    phone.sees("1 photo waiting", "#waiting")
    phone.pick("#take", {"later.jpg": another(healthy_leaf)})
    phone.sees("^2 photos: 1 healthy, 1 not sent Not judged yet", "#shown")
    phone.tap("Dismiss")
    wait_for(lambda: not phone.text("#waiting"))
    link.faults.clear()
    phone.reload()
    phone.sees("Dismissed: lost.jpg")
    phone.tap("Undo")
    phone.sees("Diseased", WORD)
    assert len(shared.get("/api/scans", tag=house)) == 2


def test_a_hung_device_is_noticed_and_forgiven(phone, link, shared, house):
    link.faults["/api/"] = hung = threading.Event()
    phone.choose_bench(house)
    phone.pick("#take", {"leaf.jpg": another(diseased_leaf)})
    phone.sees("does not answer.*1 photo waiting.*Not judged yet")
    link.faults.clear()
    phone.sees("Diseased", WORD)
    hung.set()
    assert "does not answer" not in phone.text()


def test_the_scan_tab_says_when_to_move_on_and_checks_clear_a_clean_bench(
    phone, link, shared, house
):
    phone.choose_bench(f"{house}/melons")
    phone.sees("Unsure Photograph 20 more leaves", "#visit")
    write_log(shared.log, [(f"{house}/melons", result(0, 1))] * 19)
    phone.pick("#take", {"leaf.jpg": another(healthy_leaf)})
    phone.sees("Under 10% You can move on", "#visit")
    assert phone.in_view("#visit")[1] >= 30
    phone.pick("#pick", {f"{number}.jpg": another(diseased_leaf) for number in range(8)})
    phone.sees("Over 10% Check before you spray. 29% of 28 leaves, none confirmed", "#visit")
    phone.assert_fits_a_thumb()
    phone.tap(None, "#check")
    phone.sees("flagged this leaf", "#check-dialog")
    assert phone.until("() => document.querySelector('.closeup').naturalWidth") > 150
    phone.assert_fits_a_thumb()

    def checked():
        return shared.get("/api/summary", tag=house)["total"]["checked"]

    while phone.count("dialog[open]"):
        before = checked()
        phone.tap("Healthy")
        wait_for(lambda before=before: checked() > before)
        wait_for(lambda: not phone.count("dialog[open] button:disabled"))
    phone.sees("Under 10%", "#visit")
    assert 3 <= checked() <= 10


def test_trends_keeps_its_choices_follows_the_log_and_takes_a_note(phone, link, shared, house):
    def visit(bench, diseased, days):
        leaves = (
            result(at < diseased, at >= diseased, captured=days_ago(days)) for at in range(25)
        )
        write_log(shared.log, [(f"{house}/{bench}", leaf) for leaf in leaves])

    for bench, diseased, days in (("bänk", 15, 40), ("bänk", 15, 9), ("b2", 0, 9), ("b3", 4, 2)):
        visit(bench, diseased, days)
    phone.go_to("Trends")
    choices = {"period": "28", "tag": f"={house}", "action": "12"}
    for name, value in choices.items():
        phone.fill(f"[name={name}]", value)
    phone.reload()
    phone.sees(
        f"Over the 12% action level: {house}/bänk.*Only {house}, since.* 75 photos", "#report"
    )
    assert phone.text(".grids > div") == f"{house} b2 ✓ under 0% b3 ? unsure 16% bänk ! over 60%"
    phone.assert_fits_a_thumb()

    phone.tap(None, ".advice button")
    phone.tap("Diseased")
    phone.sees("16% of 25 leaves, 1 of 4 confirmed by eye", "#report")

    phone.tap("Note a treatment")
    phone.fill("[name=text]", "<i>soap")
    phone.fill("[name=tag]", f"{house}/bänk")
    phone.fill("[name=day]", days_ago(5)[:10])
    phone.tap("Save note")
    phone.sees("<i>soap Before: 60% of 25 leaves.*After: no leaves", "#report")
    visit("bänk", 0, 0)
    phone.sees(r"After: 0% of 25 leaves on \d+ \w+\. It fell\.", "#report")
    assert phone.count("#report .event") == 2  # on the bench's chart, and its house's

    path = phone.run("() => document.querySelector('#get-csv').getAttribute('href')")
    download = shared.call("GET", path)
    assert download.data.decode("utf-8-sig").count(f",{house}/bänk,") == 50
    assert re.search(
        rf"-{house}-since-[\d-]+\.csv$", unquote(download.headers["Content-Disposition"])
    )
    since = unquote(re.search("since=([^&]+)", path)[1])
    options = ("--log", shared.log, "--tag", house, "--action", 12, "--since", since)
    terminal = support.run("report", *options, env={"COLUMNS": "2000"}).stdout
    assert " ".join(terminal.split()).startswith(phone.text(".conclusion"))
    phone.run("() => void (window.confirm = () => true)")
    phone.tap("Remove")
    wait_for(lambda: "soap" not in phone.text("#report"))
