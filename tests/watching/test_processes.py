"""`watch` as a real process."""

import json
import os
import pty
import random
import resource
import select
import signal
import sqlite3
import threading
import time
from contextlib import closing, suppress

import pytest

from logs import shot
from support import (
    assert_refused,
    diseased_leaf,
    healthy_leaf,
    json_lines,
    run,
    save,
    start,
    wait_for,
)


def rows(log, query="SELECT source FROM scans"):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{log}?mode=rw", uri=True)) as database,
    ):
        return [row[0] for row in database.execute(query)]
    return []


def test_1000_files_through_50_kills_are_each_logged_once(tmp_path):
    folder, log, rng = tmp_path / "drop", tmp_path / "log.sqlite", random.Random(0)
    leaves = [healthy_leaf(seed) for seed in range(5)]
    for round_ in range(50):
        for number in range(20 * round_, 20 * round_ + 20):
            save(folder / f"{number}.jpg", shot(leaves[number % 5], number))
        with start("watch", folder, "--log", log, "--json") as process:
            if round_ % 5:  # most kills fall among the commits; the rest during start-up
                process.stdout.readline()
            time.sleep(rng.uniform(0, 0.04 if round_ % 5 else 0.4))
            process.kill()
    with start("watch", folder, "--log", log, stdout=None) as process:
        wait_for(lambda: len(rows(log)) >= 1000)
        time.sleep(1)
        process.terminate()
    assert sorted(rows(log)) == sorted(str(folder / f"{number}.jpg") for number in range(1000))
    assert rows(log, "PRAGMA integrity_check") == ["ok"]
    assert len(rows(log, "SELECT scan FROM pictures")) == 1000


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_json_is_flushed_report_reads_meanwhile_and_a_signal_stops_it_cleanly(tmp_path, stop):
    with start("watch", tmp_path, "--json", "--tag", "house2/bench4") as process:
        save(tmp_path / "leaf.jpg", diseased_leaf())
        record = json.loads(process.stdout.readline())
        assert (record["verdict"], record["tag"]) == ("diseased", "house2/bench4")
        assert json_lines(run("report", "--json")) == [record]
        process.send_signal(stop)
        assert process.stdout.read() == ""
    assert process.returncode == 0


def test_half_a_file_a_pause_of_six_seconds_and_the_rest_get_one_verdict(tmp_path):
    whole = save(tmp_path / ".whole.jpg", diseased_leaf()).read_bytes()
    (tmp_path / "leaf.jpg").write_bytes(whole[:3000])
    with start("watch", tmp_path) as process:
        time.sleep(6)
        with (tmp_path / "leaf.jpg").open("ab") as file:
            file.write(whole[3000:])
        assert "diseased" in process.stdout.readline()
        process.terminate()
        assert process.stdout.read() == ""


def test_a_full_disk_is_a_clear_error_and_no_damage(tmp_path):
    folder, log = tmp_path / "drop", tmp_path / "log.sqlite"
    for seed in range(30):
        save(folder / f"{seed}.jpg", healthy_leaf(seed))
    done = run(
        "watch",
        folder,
        "--log",
        log,
        "--json",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert done.returncode == 2
    assert "disk is full" in done.stderr.splitlines()[-1]
    assert 0 < len(rows(log)) == len(json_lines(done)) < 30
    with start("watch", folder, "--log", log) as process:
        wait_for(lambda: len(rows(log)) == 30)
        process.terminate()
    assert (len(set(rows(log))), rows(log, "PRAGMA integrity_check")) == (30, ["ok"])


def test_another_programs_database_is_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE precious (x)")
    before = (tmp_path / "other.db").read_bytes()
    assert_refused(
        run("watch", tmp_path, "--log", tmp_path / "other.db"), "not a leafcheck scan log"
    )
    assert (tmp_path / "other.db").read_bytes() == before


def test_the_live_view_shows_the_leaf_and_a_key_changes_the_tag(tmp_path, home):
    ours, theirs = pty.openpty()
    screen, done = bytearray(), threading.Event()

    def drain():
        while not done.is_set():
            if select.select([ours], [], [], 0.05)[0]:
                screen.extend(os.read(ours, 1 << 16))

    threading.Thread(target=drain, daemon=True).start()
    with start(
        "watch",
        tmp_path,
        env={"TERM": "xterm-256color"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as process:
        try:
            wait_for(lambda: b"change the tag" in screen)
            os.write(ours, b"trow9\x7f7\r")
            wait_for(lambda: b"row7" in screen)
            save(tmp_path / "leaf.jpg", diseased_leaf())
            wait_for(lambda: b"incidence 100%" in screen and "▀".encode() in screen)
            os.write(ours, b"q")
            assert process.wait(30) == 0
        finally:
            process.kill()
            done.set()
    assert rows(home / "scans.sqlite", "SELECT tag FROM scans") == ["row7"]
