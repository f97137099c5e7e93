import json
import shlex
from contextlib import closing
from pathlib import Path

import pytest

from leafcheck.records.alarm import Alarm
from leafcheck.records.log.writing import ScanLog
from logs import result
from support import assert_refused, diseased_leaf, healthy_leaf, run, save, start, wait_for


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
    assert "for 5 of 5 entries" in said
    assert process.returncode == 0


def test_a_hung_command_is_stopped_with_its_children_and_the_next_runs(tmp_path):
    said, pids = [], tmp_path / "pids"
    alarm = Alarm(f"sleep 600 & echo $! >> {pids}; wait", said.append, patience=0.5)
    with closing(ScanLog(tmp_path / "log")) as log, closing(alarm):
        for replacing in (None, 1, None):
            alarm.hear(log.add(result(1), None, replacing=replacing))
    assert [line.split(maxsplit=1)[1] for line in said[:2]] == ["was stopped after 0.5 s"] * 2
    for pid in pids.read_text().split():
        wait_for(lambda pid=pid: not _is_running(pid))


def _is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("command", ["no-such-buzzer --loud", "/etc/passwd", "echo 'open"])
def test_a_command_that_cannot_run_is_refused_at_the_start(tmp_path, command):
    assert_refused(run("watch", tmp_path, "--on-diseased", command), "--on-diseased")
