"""Time each command on small and large inputs, against a plain scan in the same run.

PYTHONPATH=tests python tests/benchmarks/interfaces.py DATA
"""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import typer

from cubes import spectra, write_envi
from fleet import PICTURE, Mosquitto, Restartable
from leafcheck import Scanner
from leafcheck.synthetic.leaves import render_leaf
from logs import jpeg, result, rows, shot, write_log
from served import serve
from support import wait_for
from timing import (
    LEAFCHECK,
    command_seconds,
    compile_sources,
    each_in_a_batch,
    fill,
    peak_megabytes,
    seconds,
    twelve_megapixels,
)


def show(label, taken, plain, against):
    print(f"{label}: {taken * 1000:.1f} ms, {taken / plain:.2f} times {against}", flush=True)


def another_shot(photo, number):
    """The log takes a copy of a photo for the same entry."""
    return jpeg(shot(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB), number))


def each_watched(scratch, photos, count):
    """Seconds a file for `watch` to judge and log a folder, from its first entry on."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for number, photo in zip(range(count + 1), cycle(photos)):
        (folder / f"{number}.jpg").write_bytes(another_shot(photo, number))
    command = [*LEAFCHECK, "watch", folder, "--json", "--log", f"{folder}.sqlite"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        times = [process.stdout.readline() and time.perf_counter() for _ in range(count + 1)]
        process.terminate()
    return (times[-1] - times[0]) / count


def scans(scratch, size, photos, count):
    batch = partial(each_in_a_batch, scratch, photos, count=count)
    plain = batch()
    for label, taken in {
        "scan --save": batch("--save", scratch / "saved"),
        "scan --lesions": batch("--lesions", scratch / "lesions.csv"),
        "watch": each_watched(scratch, photos, count),
    }.items():
        show(f"{label}, {size}", taken, plain, "a batch")
    with serve() as server:
        shots = iter([another_shot(photos[-1], number) for number in range(25)])
        uploaded = seconds(lambda: server.upload(next(shots)), 21)
    show(f"serve, {size}", uploaded, seconds(partial(Scanner().scan, photos[-1]), 21), "a scan")


def cubes(scratch):
    for side in (256, 1400):
        bands = render_leaf(1, side=side).pixels[..., [2, 1, 0, 3, 3]].astype(np.uint16) ** 2
        header, raw = write_envi(scratch / "cube.hdr", spectra(bands))
        label = f"an ENVI cube of {raw.stat().st_size / 1e6:.0f} MB"
        show(
            label,
            seconds(partial(Scanner().scan, header), 5),
            seconds(raw.read_bytes),
            "reading it",
        )
        print(f"{peak_megabytes([*LEAFCHECK, 'scan', header]):.0f} MB at the peak")


def collecting(scratch):
    with closing(Mosquitto(scratch).start()) as broker:
        for count in (1000, 10_000):
            name, central = f"pi{count}", scratch / f"central{count}.sqlite"
            entries = (("bench", result(at % 4 == 0, 1, source=f"{at}.jpg")) for at in range(count))
            log = write_log(
                scratch / f"{name}.sqlite", entries, snapshot=lambda _: PICTURE, device=name
            )
            options = ("--mqtt", broker.url, "--log", log, "--device-name", name)
            device = Restartable(*LEAFCHECK, "watch", tempfile.mkdtemp(dir=scratch), *options)
            collector = Restartable(*LEAFCHECK, "collect", broker.url, "--log", central, "--json")
            with closing(collector.start()), closing(device.start()):
                started = time.perf_counter()
                query = partial(rows, central, "SELECT count(*) FROM scans")
                wait_for(lambda query=query, count=count: query() == [(count,)], 300)
                print(f"collect, {count:,} entries: {time.perf_counter() - started:.1f} s")


def calibrating(data, scratch):
    healthy = sorted(data.glob("leaves/*[yle]/train/healthy/*.jpg"))
    for count in (50, 500):
        folder = fill(scratch / f"healthy{count}", healthy[:count], count)
        command = [*LEAFCHECK, "calibrate", "--healthy-dir", folder, "--out", f"{folder}.profile"]
        scanned = command_seconds([*LEAFCHECK, "scan", folder, "--json"], 3)
        show(f"calibrate, {count} leaves", command_seconds(command, 3), scanned, "scanning them")


def reports(scratch):
    path = scratch / "big.sqlite"
    shutil.copy(
        Path(__file__).parents[1] / "stored/version1.sqlite", path
    )  # the first run upgrades
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) "
            "INSERT INTO scans "
            "SELECT i, time - i * 20, source, tag || (i % 40), iif(i % 7, 'healthy', "
            "'diseased'), score, i % 90, "
            "52 + i % 300 * 1e-5, 4 + i / 300 * 1e-5, model, profile, NULL, record FROM n, "
            "scans WHERE id = iif(i % 7, 1, 2)"
        )
        database.execute(
            "INSERT INTO pictures SELECT id, jpeg FROM scans, pictures WHERE scan = 1 AND id > 2"
        )
    for options in ([], ["--json"], ["--csv"], ["--html", scratch / "page.html"]):
        print(
            f"report {''.join(options[:1])} on 100,000 entries: "
            f"{command_seconds([*LEAFCHECK, 'report', '--log', path, *options], 1):.2f} s"
        )


def main(data: Path):
    compile_sources()
    with tempfile.TemporaryDirectory() as folder:
        scratch, os.environ["LEAFCHECK_HOME"] = Path(folder), folder
        scans(scratch, "256 px", sorted(data.glob("leaves/cherry/test/*/*.jpg")), 400)
        scans(scratch, "12 megapixels", [twelve_megapixels(data, scratch / "large.jpg")], 40)
        cubes(scratch)
        collecting(scratch)
        calibrating(data, scratch)
        reports(scratch)


if __name__ == "__main__":
    typer.run(main)
