"""The page's calls and the summary with 100,000 entries and with a million, and a large upload.

PYTHONPATH=tests python tests/benchmarks/large_log.py [denser | longer | upload]...

`denser` puts both logs in the same 28 days. `longer` makes the million span ten times as many.
Each log starts at format version 1, so the upgrade is timed too. It needs 3 GB of disk.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from leafcheck import Scanner
from logs import another, jpeg, version_1_log
from served import serve
from support import PROGRAM, diseased_leaf, healthy_leaf, run
from timing import command_seconds, seconds

SMALL, LARGE, DAYS = 100_000, 1_000_000, 28
WEEK_AGO = date.today() - timedelta(7)
CALLS = [
    "/api/device",
    "/api/live",
    "/api/scans?limit=30",
    "/api/scans?limit=30&before=50000",
    "/api/scans?limit=30&show=borderline",
    "/api/scans?limit=30&show=unjudged",
    f"/api/scans?limit=30&show=diseased&tag=house1/bench12&day={WEEK_AGO}",
    "/api/scans/2/picture",
    "/api/calibration",
    "/api/bench?tag=house1/bench12",
    "/api/summary",
    "/api/trends",
    f"/api/trends?since={WEEK_AGO}&tag=house1",
    "/api/report.html",
]


def report_cpu(log):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command_seconds([*PROGRAM, "report", "--log", log], 2)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / 3


def upgraded(path, entries, days):
    version_1_log(path, entries, days)
    started = time.perf_counter()
    subprocess.run([*PROGRAM, "report", "--log", path], stdout=subprocess.DEVNULL, check=True)
    print(
        f"{entries:,} entries over {days} days: upgraded in {time.perf_counter() - started:.0f} s, "
        f"to {path.stat().st_size / 1e6:.0f} MB"
    )
    return path


def in_turn(*works, repeats=15):
    """Each one's median, taken alternately so that they meet the same load."""
    times = [[seconds(work, 1) for work in works] for _ in range(repeats)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def compare(small, large):
    with serve("--log", small) as few, serve("--log", large) as many:
        works = {call: lambda server, call=call: server.get(call) for call in CALLS}
        works["a correction"] = lambda server: server.correct({"id": 70_000}, verdict="diseased")
        works["an upload"] = lambda server: server.upload(another(healthy_leaf))
        figures = {
            name: in_turn(partial(work, few), partial(work, many), repeats=5)
            for name, work in works.items()
        }
    figures["leafcheck report (CPU)"] = report_cpu(small), report_cpu(large)
    for name, (before, after) in figures.items():
        print(f"{before * 1000:7.1f} ms {after * 1000:7.1f} ms {after / before:5.2f}x  {name}")


def uploads(scratch):
    scanner, rng = Scanner(), np.random.default_rng(0)
    with serve() as server:
        pair = np.hstack([healthy_leaf(side=512), diseased_leaf(side=512)])
        scenes = {
            "healthy": healthy_leaf(side=1024),
            "diseased": diseased_leaf(side=1024),
            "sheet of 12": np.tile(pair, (3, 2, 1)),
        }
        for name, scene in scenes.items():
            pixels = cv2.resize(scene, (4000, 3000), interpolation=cv2.INTER_CUBIC)
            photo = scratch / f"{name}.jpg"
            photo.write_bytes(jpeg(cv2.add(pixels, rng.integers(0, 12, pixels.shape, np.uint8))))
            upload, command, call = in_turn(
                partial(server.upload, photo.read_bytes()),
                partial(run, "scan", photo, "--json"),
                partial(scanner.scan, photo),
                repeats=5,
            )
            print(
                f"12 megapixels, {name}, {photo.stat().st_size / 1e6:.1f} MB: an upload takes "
                f"{upload * 1000:.0f} ms, {upload / command:.2f}x `leafcheck scan` and "
                f"{upload / call:.2f}x Scanner.scan in a warm process"
            )


def main(parts):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LEAFCHECK_HOME"], scratch = folder, Path(folder)
        if "upload" in parts:
            uploads(scratch)
        for part, days in (("denser", DAYS), ("longer", 10 * DAYS)):
            if part in parts:
                with tempfile.TemporaryDirectory() as logs:
                    small = upgraded(Path(logs, "small.sqlite"), SMALL, DAYS)
                    compare(small, upgraded(Path(logs, "large.sqlite"), LARGE, days))


if __name__ == "__main__":
    main(sys.argv[1:] or ["upload", "denser", "longer"])
