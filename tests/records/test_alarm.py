import json
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from leafcheck.records.alarm import Alarm
from leafcheck.records.log.writing import ScanLog, differs
from logs import result, shot
from support import (
    assert_refused,
    diseased_leaf,
    healthy_leaf,
    run,
    save,
    start,
    wait_for,
    write_video,
)


def test_the_command_gets_each_diseased_entry_as_text_and_no_password(tmp_path):
    heard, folder = tmp_path / "heard", tmp_path / "drop"
    save(folder / "a.jpg", healthy_leaf())
    save(folder / "$(touch made); `touch made`.jpg", diseased_leaf())
    command = (
        f'echo noise; echo "$LEAFCHECK_MQTT_PASSWORD" >> heard; cat >> {shlex.quote(str(heard))}'
    )
    secret = {"LEAFCHECK_MQTT_PASSWORD": "hunter2"}
    with start(
        "watch", folder, "--json", "--on-diseased", command, cwd=tmp_path, env=secret
    ) as one:
        lines = [one.stdout.readline() for _ in range(2)]
        one.terminate()
        assert one.stdout.read() == ""
    assert heard.read_text() == "\n" + next(line for line in lines if '"diseased"' in line)
    assert not (tmp_path / "made").exists()


def test_a_command_that_hangs_holds_up_no_scan(tmp_path):
    for seed in range(5):
        save(tmp_path / f"{seed}.jpg", diseased_leaf(seed))
    hang = "while [ ! -e release ]; do sleep 0.05; done; echo no lamp >&2; exit 3"
    with start("watch", tmp_path, "--json", "--on-diseased", hang, cwd=tmp_path) as process:
        assert len({json.loads(process.stdout.readline())["id"] for _ in range(5)}) == 5
        (tmp_path / "release").touch()
        process.terminate()
        said = process.stderr.read()
    assert "exited with 3: no lamp" in said
    assert "failed for 5 of 5 entries" in said
    assert process.returncode == 0


def test_a_hung_command_is_stopped_with_its_children_and_the_next_runs(tmp_path):
    said, pids = [], tmp_path / "pids"
    with (
        closing(ScanLog(tmp_path / "log", alarms=True)) as log,
        closing(Alarm(f"sleep 600 & echo $! >> {pids}; wait", log, said.append, 0.5)) as alarm,
    ):
        for uid, leaves in (("a", 1), ("a", 2), ("b", 1)):
            alarm.hear(log.add(result(leaves), None, uid=uid, replaces=differs))
    assert len(pids.read_text().split()) == 2
    assert [line.split(maxsplit=1)[1] for line in said[:2]] == ["was stopped after 0.5 s"] * 2
    for pid in pids.read_text().split():
        wait_for(lambda pid=pid: not _is_running(pid))


def test_alarms_that_wait_survive_a_kill_and_run_once(tmp_path):
    for number in range(10):
        save(tmp_path / f"drop/{number}.png", shot(diseased_leaf(), number))
    heard = tmp_path / "heard"
    heard.touch()
    command = "while [ $(wc -l < heard) -ge 2 ] && [ ! -e release ]; do sleep 0.05; done"
    watch = ("watch", "drop", "--json", "--on-diseased")
    with start(*watch, f"{command}; [ -e release ] || cat >> heard", cwd=tmp_path) as process:
        logged = [process.stdout.readline() for _ in range(10)]
        wait_for(lambda: len(heard.read_text().splitlines()) == 2)
        process.kill()
    (tmp_path / "release").touch()
    with start(*watch, "cat >> heard", cwd=tmp_path) as process:
        wait_for(lambda: len(heard.read_text().splitlines()) >= 10)
        process.terminate()
    assert heard.read_text() == "".join(logged)


def test_the_end_of_a_video_waits_for_its_alarms(tmp_path):
    """They take longer than a program that is told to stop waits."""
    video = write_video(tmp_path / "row.avi", [(diseased_leaf(seed), 8) for seed in (1, 2)])
    done = run("watch", video, "--json", "--on-diseased", "sleep 3.5; cat >> heard", cwd=tmp_path)
    assert (tmp_path / "heard").read_text() == done.stdout != ""


def _is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("command", ["no-such-buzzer --loud", "/etc/passwd", "echo 'open"])
def test_a_command_that_cannot_run_is_refused_at_the_start(tmp_path, command):
    assert_refused(run("watch", tmp_path, "--on-diseased", command), "--on-diseased")
