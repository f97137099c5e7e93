"""The HTTP API of a real `leafcheck serve`."""

import csv
import io
import json
import os
import re
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck.web.server import lan_addresses
from leafcheck.web.uploads import LARGEST_UPLOAD
from logs import DAY, another, days_ago, jpeg, rows
from served import serve
from support import assert_refused, diseased_leaf, healthy_leaf, json_lines, run, start, wait_for

HEALTHY, DISEASED = jpeg(healthy_leaf()), jpeg(diseased_leaf())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    with serve("--json", env={"LEAFCHECK_HOME": str(home)}) as running:
        running.first = running.upload(DISEASED, tag="first")
        running.printed = json.loads(running.process.stdout.readline())
        running.log = home / "scans.sqlite"
        yield running


def test_an_upload_is_answered_with_the_entry_that_is_printed_listed_and_reported(server):
    assert (server.first["verdict"], server.first["tag"]) == ("diseased", "first")
    assert server.get("/api/scans", tag="first") == [server.first] == [server.printed]
    reported = json_lines(run("report", "--log", server.log, "--tag", "first", "--json"))
    assert reported == [server.first]
    summary = json_lines(run("report", "--log", server.log, "--summary-json"))
    assert [server.get("/api/summary")] == summary
    assert (
        server.get("/api/scans.csv").decode() == run("report", "--log", server.log, "--csv").stdout
    )
    picture = cv2.imdecode(np.frombuffer(server.get("/api/scans/1/picture"), np.uint8), 1)
    assert picture.shape == (720, 720, 3)


def test_every_address_needs_the_key(server):
    source = (Path(__file__).parents[2] / "leafcheck/web/app.py").read_text()
    paths = {re.sub(r"\{.*\}", "1", path) for path in re.findall(r'Route\("(.*?)"', source)}
    assert len(paths) > 15
    wrong = [{}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {server.key[:-1]}é"}]
    for path in (*paths, "/static/main.js", "/missing"):
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            assert {server.call(method, path, headers=one).status for one in wrong} == {401}
    assert server.call("GET", "/", headers={}, key="0" * 32).status == 401
    assert server.call("GET", "/static/../access.py").status == 404


def test_the_cookie_reads_but_only_the_page_writes_with_it(server):
    cookie = server.call("GET", "/", headers={}, key=server.key).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    own = {"Cookie": cookie.partition(";")[0]}
    assert server.call("GET", "/api/scans", headers=own).status == 200
    assert server.call("POST", "/api/scans", HEALTHY, own).status == 401
    assert server.call("POST", "/api/scans", HEALTHY, own | {"X-Leafcheck": "1"}).status == 200


def test_an_answered_upload_and_the_key_survive_a_kill_and_the_key_is_in_no_log(home):
    with serve() as first, ThreadPoolExecutor(4) as pool:
        answered = list(pool.map(lambda _: first.upload(another(diseased_leaf)), range(8)))
    with serve() as second:
        assert second.call("GET", "/", headers={}, key=first.key).status == 200
        assert second.call("GET", "/api/scans?limit=x&key=" + first.key).status == 400
        listed = second.get("/api/scans")
        assert_refused(run("serve", "--port", second.port), "--port")
        printed = second.stop()
    assert sorted(map(json.dumps, listed)) == sorted(map(json.dumps, answered))
    assert (first.key in printed, "█" in printed) == (False, True)
    assert [path.name for path in home.iterdir() if first.key.encode() in path.read_bytes()] == [
        "serve.key"
    ]
    assert stat.S_IMODE((home / "serve.key").stat().st_mode) == 0o600


def test_a_services_journal_does_not_get_the_key(tmp_path, home):
    with (tmp_path / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        service = {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        with start("serve", "--port", 0, env=service, stdout=journal, stderr=journal) as process:
            wait_for(lambda: "logging to" in (tmp_path / "journal").read_text())
            process.terminate()
    shown = (tmp_path / "journal").read_text()
    assert "serve.key" in shown
    assert (home / "serve.key").read_text().strip() not in shown


def _bound(port):
    lines = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return [
        one[1].partition(":")[0]
        for one in lines
        if one[1].endswith(f":{port:04X}") and one[3] == "0A"
    ]


def test_it_listens_on_loopback_unless_told_and_its_code_holds_the_link(server):
    assert _bound(server.port) == ["0100007F"]
    with serve("--lan") as open_to_phones:
        assert _bound(open_to_phones.port) == ["00000000"]
        printed = open_to_phones.stop().splitlines()
    links = [open_to_phones.link.replace("127.0.0.1", host) for host in lan_addresses()]
    assert printed[: len(links)] == links
    lines = [line for line in printed if line.startswith(("█", "▀"))]
    light = [[letter in half for letter in line] for line in lines for half in ("█▀", "█▄")]
    code = np.pad(
        np.kron(np.array(light[:-1], np.uint8), np.full((8, 8), 255, np.uint8)), 16, "edge"
    )
    near, far = 32, len(code) - 33  # OpenCV's own search misses the corners of some codes
    corners = np.float32([[(near, near), (far, near), (far, far), (near, far)]])
    assert cv2.QRCodeDetector().decode(code, corners)[0] == [*links, open_to_phones.link][0]


def test_slow_and_broken_uploads_hold_up_no_other_and_log_nothing(server):
    with ExitStack() as stack:
        for _ in range(50):
            slow = stack.enter_context(closing(server.connect()))
            headers = {"Authorization": f"Bearer {server.key}", "Content-Length": "999999"}
            slow.request("POST", "/api/scans?tag=slow", DISEASED, headers)
        assert server.upload(HEALTHY, tag="quick")["verdict"] == "healthy"
    assert server.upload(DISEASED[:2000], tag="quick")["verdict"] == "error"
    assert server.get("/api/scans", tag="slow") == []


def test_output_that_nobody_reads_holds_up_no_upload(server):
    """Each line has over 600 bytes, and a pipe holds 65,536."""
    answers = [
        server.upload(b"no picture, and so quick: %d" % at, tag="t" * 255) for at in range(120)
    ]
    assert len({answer["id"] for answer in answers}) == 120


def test_an_upload_over_the_limit_is_refused(server):
    declared = {"Authorization": f"Bearer {server.key}", "Content-Length": str(LARGEST_UPLOAD + 1)}
    refusal = server.call("POST", "/api/scans", b"", declared)
    assert (refusal.status, refusal.data) == (413, {"error": "it is over the limit of 50 MB"})
    chunks = (bytes(1_000_000) for _ in range(51))
    assert server.call("POST", "/api/scans", chunks).status == 413


@pytest.mark.parametrize(
    ("call", "body", "status"),
    [
        ("POST /api/scans", b"", 400),
        ("POST /api/scans?tag=%FF", HEALTHY, 400),
        (f"POST /api/scans?tag={'x' * 256}", HEALTHY, 400),
        ("POST /api/scans?clock=nan", HEALTHY, 400),
        ("GET /api/scans?day=yesterday", None, 400),
        ("GET /api/scans?limit=100000", None, 400),
        ("GET /api/scans?show=%FF", None, 400),
        ("GET /api/scans?before=99999", None, 404),
        (f"GET /api/scans/{10**30}", None, 404),
        ("GET /api/scans.csv?since=soon", None, 400),
        ("GET /api/summary?action=101", None, 400),
        ("PATCH /api/scans/1", {"verdict": "fine"}, 400),
        ("PATCH /api/scans/1", {"verdikt": "healthy"}, 400),
        ("PATCH /api/scans/1", {"verdict": "diseased", "diseased_leaves": 2}, 400),
        ("PATCH /api/scans/1", {"tag": "\ud800"}, 400),
        ("PATCH /api/scans/1", b'{"tag": "\xff"}', 400),
        ("PATCH /api/scans/1", bytes(20_000), 413),
        ("PATCH /api/scans/1", {"verdict": "healthy", "leaf": 2}, 400),
        ("PATCH /api/scans/1", {"leaf": 1}, 400),
        ("PATCH /api/scans/1", {"verdict": "healthy", "version": "1"}, 400),
        ("GET /api/summary?since=today&until=2001-01-01", None, 400),
        ("POST /api/notes", {"text": " ", "tag": "a"}, 400),
        ("POST /api/notes", {"text": "soap", "tag": ""}, 400),
        ("POST /api/notes", {"text": "soap", "tag": "a", "at": "9999-01-01"}, 400),
        ("DELETE /api/notes/1", None, 404),
        ("POST /api/calibration", {}, 409),
        ("POST /api/calibration", {"corrected": True}, 409),
        ("POST /api/calibration/frames", None, 409),
        ("POST /api/calibration/photos", b"not a picture at all", 400),
        ("PUT /api/profile", {"name": "../x"}, 400),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_calls_are_explained(server, call, body, status):
    answer = server.call(*call.split(), body)
    assert (answer.status, bool(answer.data["error"])) == (status, True)
    assert server.get("/api/scans/1") == server.first


@given(
    st.sampled_from(
        ["/api/scans", "/api/summary", "/api/trends", "/api/live", "/api/bench", "/api/scans.csv"]
    ),
    st.dictionaries(
        st.sampled_from(
            ["tag", "device", "since", "until", "day", "before", "limit", "show", "action"]
        ),
        st.binary(max_size=9) | st.sampled_from(["9" * 400 + "d", "0001-01-01", "9999-12-31", "1"]),
        max_size=2,
    ),
)
def test_no_query_breaks_a_call(server, path, query):
    assert server.call("GET", path, **query).status in (200, 400, 404)


def test_a_correction_counts_in_reports_keeps_the_models_verdict_and_can_be_undone(server):
    entry = server.upload(another(diseased_leaf), tag="was")

    def incidence():
        tags = server.get("/api/summary")["tags"]
        return {one["tag"]: one["incidence"] for one in tags if one["tag"] in ("was", "=now")}

    corrected = server.correct(entry, verdict="healthy", tag="=now")
    assert (corrected["verdict"], corrected["model_verdict"]) == ("healthy", "diseased")
    assert incidence() == {"=now": 0}
    assert server.get("/api/scans", show="corrected", tag="=now") == [corrected]
    (row,) = csv.DictReader(io.StringIO(server.get("/api/scans.csv", tag="=now").decode()))
    assert (row["tag"], row["leaf_verdict"], row["model_verdict"]) == (
        "'=now",
        "healthy",
        "diseased",
    )
    undone = server.correct(entry, verdict=None, tag=None)
    assert undone | {"version": entry["version"]} == entry
    assert incidence() == {"was": 1}


def test_pages_follow_on_and_a_repeated_upload_stays_one_entry(server):
    once = {"Authorization": f"Bearer {server.key}", "Idempotency-Key": "k"}
    pictures = [another(healthy_leaf, days_ago(days)) for days in range(3)]
    for days in (2, 0, 1, 0, 2):
        server.call("POST", "/api/scans", pictures[days], once, tag="paged")
    first = server.call("GET", "/api/scans", tag="paged", limit=2)
    last = server.call("GET", re.fullmatch(r'<(.*)>; rel="next"', first.headers["Link"])[1])
    assert [one["day"] for one in first.data + last.data] == [days_ago(n)[:10] for n in range(3)]
    assert "Link" not in last.headers


def test_a_phones_clock_stands_in_for_a_board_that_lost_the_time(server):
    (logged,) = rows(server.log, "SELECT time FROM scans WHERE id = 1")[0]

    def day_of_a_photo(**query):
        return server.upload(another(healthy_leaf, days_ago(-31)), **query)["day"]

    assert day_of_a_photo() < days_ago(-3)[:10]
    if not server.get("/api/device")["clock_is_right"]:  # as by this machine's time server
        assert day_of_a_photo(clock=logged + 31 * DAY) == days_ago(-31)[:10]
    assert server.get("/api/device", clock=time.time())["clock_is_right"]
    assert day_of_a_photo(clock=logged + 31 * DAY) < days_ago(-3)[:10]
    waited = server.upload(another(healthy_leaf), clock=logged + 9 * DAY, taken=logged + 7 * DAY)
    assert waited["day"] == date.fromtimestamp(time.time() - 2 * DAY).isoformat()


def test_a_photo_that_was_moved_and_is_sent_there_again_counts_once(server):
    picture = another(diseased_leaf)
    moved = server.correct(server.upload(picture, tag="wrong"), tag="right")
    for tag in ("right", "wrong", "third"):
        again = server.call("POST", "/api/scans", picture, tag=tag, name="again.jpg")
        assert (again.data, again.headers["X-Leafcheck-Known"]) == (moved, "yes")


def test_diseased_on_a_sheet_keeps_its_count(server):
    leaves = [diseased_leaf(1), healthy_leaf(3), diseased_leaf(2)]
    entry = server.upload(jpeg(np.hstack(leaves)), tag="sheet")

    def diseased(**changes):
        corrected = server.correct(entry, **changes)
        return [leaf["verdict"] for leaf in corrected["leaves"]].count("diseased")

    assert diseased(verdict="diseased") == 2
    assert diseased(verdict="diseased", diseased_leaves=3) == diseased(verdict="diseased") == 3
    assert (diseased(verdict="healthy"), diseased(verdict="diseased")) == (0, 2)


def test_of_two_phones_that_have_not_seen_each_others_word_diseased_wins(server):
    entry = server.upload(another(healthy_leaf), tag="two")
    server.correct(entry, verdict="diseased", version=entry["version"])
    second = server.correct(entry, verdict="healthy", version=entry["version"])
    assert (second["verdict"], second["disputed"]) == ("diseased", True)
    assert server.get("/api/scans", tag="two", show="borderline") == [second]
    settled = server.correct(entry, verdict="healthy", version=second["version"])
    assert (settled["verdict"], settled["disputed"]) == ("healthy", False)


def test_a_killed_servers_upload_is_cleared_and_a_running_ones_is_not(tmp_path):
    own = {"TMPDIR": str(tmp_path)}
    with serve(env=own) as first, closing(first.connect()) as slow:
        headers = {"Authorization": f"Bearer {first.key}", "Content-Length": "999999"}
        slow.request("POST", "/api/scans", DISEASED, headers)
        (left,) = wait_for(lambda: list(tmp_path.glob("leafcheck-*")))
        with serve(env=own) as second:
            second.get("/api/device")
        assert left.exists()
        first.process.kill()
        first.process.wait()
    with serve(env=own) as third:
        third.get("/api/device")
    assert not left.exists()


def test_scan_and_help_load_none_of_the_servers_libraries(tmp_path):
    (tmp_path / "leaf.jpg").write_bytes(HEALTHY)
    late = ("starlette", "uvicorn", "anyio", "paho", "msgspec", "segno", "leafcheck.records")
    for arguments in (["--help"], ["scan", tmp_path / "leaf.jpg"]):
        command = [sys.executable, "-X", "importtime", "-m", "leafcheck", *arguments]
        loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert [name for name in late if f" {name}" in loaded] == []
