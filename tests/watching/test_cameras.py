import json
import os
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest

from leafcheck.frames.cameras.live import live_frames
from leafcheck.frames.cameras.settings import CameraSettings
from leafcheck.frames.cameras.sources import camera_source, redact
from leafcheck.frames.options import ReadOptions
from support import (
    assert_refused,
    diseased_leaf,
    healthy_leaf,
    json_lines,
    run,
    save,
    start,
    write_video,
)

EMPTY = np.full((256, 256, 3), 200, np.uint8)


class Camera:
    def __init__(self, folder, program, monkeypatch):
        self.folder = folder
        script = Path(__file__).with_name("camera_stand_in.py").read_text()
        (folder / program).write_text(f"#!{sys.executable}\n{script}")
        (folder / program).chmod(0o755)
        monkeypatch.setenv("PATH", str(folder))
        monkeypatch.setenv("STAND_IN", str(folder))

    def show(self, pixels):
        save(self.folder / "next.jpg", pixels).replace(self.folder / "scene.jpg")

    def calls(self):
        return [
            " ".join(json.loads(line)) for line in (self.folder / "calls").read_text().splitlines()
        ]


@pytest.fixture
def pi(tmp_path, monkeypatch):
    return Camera(tmp_path, "rpicam-vid", monkeypatch)


def test_a_video_gives_one_entry_for_each_leaf(tmp_path):
    scenes = [
        (EMPTY, 5),
        (healthy_leaf(1), 25),
        (EMPTY, 1),
        (healthy_leaf(1), 10),
        (EMPTY, 8),
        (diseased_leaf(2), 20),
        (healthy_leaf(3), 15),
    ]
    done = run("watch", write_video(tmp_path / "row.avi", scenes), "--json")
    assert done.returncode == 0
    assert [record["verdict"] for record in json_lines(done)] == ["healthy", "diseased", "healthy"]
    run("report", "--html", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<img") == 1


def test_calibrate_collects_its_leaves_from_a_video(tmp_path):
    video = write_video(tmp_path / "row.avi", [(healthy_leaf(seed), 9) for seed in range(22)])
    done = run("calibrate", "--camera", video, "--leaves", 20, "--exposure", 8)
    assert "on 20 leaves" in done.stdout


@pytest.mark.parametrize(
    ("program", "balance", "expected"),
    [
        ("rpicam-vid", "1.8,1.5", ["--camera 1", "--shutter 8000", "--awbgains 1.8,1.5"]),
        (
            "gst-launch-1.0",
            "5400",
            ["sensor-id=1", 'exposuretimerange="8000000 8000000"', "wbmode=5", "awblock=true"],
        ),
    ],
)
def test_scan_takes_one_frame_with_the_settings_that_the_profile_keeps(
    tmp_path, monkeypatch, photos, program, balance, expected
):
    camera = Camera(tmp_path, program, monkeypatch)
    camera.show(diseased_leaf())
    run("calibrate", "--healthy-dir", photos, "--exposure", 8, "--white-balance", balance)
    assert [record["verdict"] for record in json_lines(run("scan", "csi:1", "--json"))] == [
        "diseased"
    ]
    assert all(part in camera.calls()[0] for part in expected)


def test_a_stalled_camera_is_reopened_and_ctrl_c_works(pi):
    pi.show(healthy_leaf())
    (pi.folder / "stall").touch()
    with start("watch", "csi", "--json") as process:
        assert json.loads(process.stdout.readline())["verdict"] == "healthy"
        pi.show(diseased_leaf(2))
        assert json.loads(process.stdout.readline())["verdict"] == "diseased"
        process.send_signal(signal.SIGINT)
        assert "no frame for 6 s; check the ribbon cable" in process.stderr.read()
    assert (process.returncode, len(pi.calls())) == (0, 2)


def test_a_missing_camera_is_named(pi):
    (pi.folder / "absent").touch()
    assert_refused(run("scan", "csi"), "no cameras available")
    assert_refused(run("scan", "/dev/video63"), "cannot be opened")


def test_a_slow_reader_gets_the_newest_frame_and_no_backlog(pi):
    pi.show(EMPTY)
    frames = live_frames(
        camera_source("csi"), CameraSettings(), ReadOptions(), threading.Event(), pytest.fail
    )
    with closing(frames):
        assert next(frames)[1].pixels.mean() > 190
        time.sleep(0.5)
        pi.show(EMPTY // 4)
        time.sleep(1.5)
        assert next(frames)[1].pixels.mean() < 60


@pytest.fixture
def stream():
    jpeg = cv2.imencode(".jpg", diseased_leaf()[..., ::-1])[1].tobytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if "missing" in self.path:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for _ in range(1500):
                    self.wfile.write(
                        b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                        % (len(jpeg), jpeg)
                    )
                    time.sleep(0.02)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://scout:hunter2@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_streams_password_reaches_neither_the_screen_nor_the_log(stream, home):
    direct = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
    with start("watch", f"{stream}/video", "--json", env=direct) as process:
        shown = process.stdout.readline()
        process.terminate()
        shown += process.stderr.read()
    failed = run("scan", f"{stream}/missing", env=direct)
    assert '"diseased"' in shown
    assert failed.returncode == 2
    assert "hunter2" not in shown + failed.stdout + failed.stderr
    assert not any(b"hunter2" in path.read_bytes() for path in home.glob("scans.*"))


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:s3cret@cam/live",
        "rtsp://admin:p@s3cret@cam/live",
        "rtsp://admin:a/b#s3cret@cam/live",
        "http://cam/video?user=a&password=s3cret&size=2",
        "http://cam/video?pwd=a@s3cret",
        "rtsp://cam/user=admin_password=s3cret_channel=1",
    ],
)
def test_redaction(url):
    assert "s3cret" not in redact(url)
