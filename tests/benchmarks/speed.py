"""Time leafcheck beside the peers that peers.py exported, in one run on an idle machine.

PYTHONPATH=tests python tests/benchmarks/speed.py DATA [--peers OUT]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import tifffile
import typer
from pillow_heif import open_heif

from layouts import belt, real_leaves, sheet
from leafcheck import Scanner, calibrate
from leafcheck.frames.options import ReadOptions
from leafcheck.frames.reading import frame_from_array
from leafcheck.synthetic.leaves import render_leaf
from leafcheck.watching.following import Follower
from support import save
from timing import (
    LEAFCHECK,
    command_seconds,
    compile_sources,
    each_in_a_batch,
    fill,
    in_turns,
    peak_megabytes,
    seconds,
    twelve_megapixels,
)

IMPORTS = "import numpy, cv2, onnxruntime, typer, rich.console"


def peer_timer(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    session = onnxruntime.InferenceSession(path, options)
    picture = np.random.default_rng(0).random((1, 3, 256, 256), np.float32)
    return partial(seconds, partial(session.run, None, {session.get_inputs()[0].name: picture}), 21)


def against_peers(data, scratch, photos, peers):
    calibrate(data / "leaves/apple/calibrate/healthy")
    field = sorted(data.glob("leaves/bean/test/*/*.jpg"))
    ours = {
        "a batch": partial(each_in_a_batch, scratch, photos),
        "one at a time": partial(one_at_a_time, Scanner(), photos),
        "a 500 px field photo": partial(one_at_a_time, Scanner(profile="none"), field),
    }
    taken = in_turns([*ours.values(), *map(peer_timer, peers)])
    scans = dict(zip(ours, taken, strict=False))
    print({label: f"{scan * 1000:.2f} ms" for label, scan in scans.items()})
    for path, theirs in zip(peers, taken[len(ours) :], strict=True):
        ratios = "; ".join(f"{theirs / scan:.1f} times {label}" for label, scan in scans.items())
        print(f"{path.stem}: {theirs * 1000:.1f} ms, {ratios}")


def one_at_a_time(scanner, photos):
    return seconds(lambda: list(map(scanner.scan, photos)), 3) / len(photos)


def many_leaves(data, scratch):
    scanner, rng = Scanner(profile="none"), np.random.default_rng(0)
    leaves = real_leaves(data, scanner, step=10)
    whole = save(scratch / "sheet.jpg", sheet(rng, leaves, 100, 220)[0])
    singles = [
        save(scratch / f"singles/{at}.jpg", sheet(rng, leaves, 1, 220)[0][:, :330])
        for at in range(100)
    ]
    together, apart = (
        seconds(partial(scanner.scan, whole), 3),
        100 * one_at_a_time(scanner, singles),
    )
    print(f"a sheet of 100 leaves: {together:.2f} s, {together / apart:.2f} times 100 single scans")
    pictures = belt(rng, leaves, [False, True] * 3)
    frames = [(at / 10, frame_from_array(one, ReadOptions())) for at, one in enumerate(pictures)]
    followed, scanned = in_turns(
        [
            lambda: seconds(lambda: list(Follower(scanner.scan).follow(frames)), 1) / len(frames),
            partial(one_at_a_time, scanner, [frame for _, frame in frames[::5]]),
        ]
    )
    print(
        f"following a belt: {followed * 1000:.1f} ms a frame, "
        f"{followed / scanned:.2f} times a scan of one"
    )


def cold_start(photo):
    timer = partial(command_seconds, FORCE_COLOR="1", COLORTERM="truecolor")
    commands = [*LEAFCHECK, "scan", photo], [sys.executable, "-c", IMPORTS]
    cold, bare = in_turns([partial(timer, command) for command in commands], 7)
    print(f"a cold scan: {cold * 1000:.0f} ms, {cold / bare:.2f} times the bare imports")


def large_frames(data, scratch):
    scanner = Scanner(profile="none")
    twelve_megapixels(data, scratch / "large.jpg")
    encoder = ["heif-enc", "-p", "preset=ultrafast", scratch / "large.jpg"]
    subprocess.run([*encoder, "-o", scratch / "large.heic"], check=True, capture_output=True)
    (scratch / "capture").mkdir()
    leaf = render_leaf(1, side=960).pixels
    for at, band in enumerate(("red", "green", "blue", "nir", "rededge")):
        plane = cv2.copyMakeBorder(
            leaf[..., min(at, 3)], 0, 0, 160 + 7 * at, 160 - 7 * at, cv2.BORDER_REPLICATE
        )
        tifffile.imwrite(scratch / f"capture/leaf_{band}.tif", plane.astype(np.uint16) << 8)

    def decode_all(folder):
        return np.dstack([tifffile.imread(path) for path in folder.glob("*.[tT][iI][fF]")])

    for label, path, decode in (
        ("12 megapixel JPEG", scratch / "large.jpg", lambda path: cv2.imread(str(path))),
        ("12 megapixel HEIC", scratch / "large.heic", lambda path: open_heif(path).data),
        ("five-band capture of a leaf", scratch / "capture", decode_all),
        ("the RedEdge capture, with no leaf", data / "cameras/micasense_rededge", decode_all),
        ("the Sequoia capture", data / "cameras/parrot_sequoia", decode_all),
    ):
        ours, plain = in_turns(
            [partial(seconds, partial(work, path)) for work in (scanner.scan, decode)]
        )
        print(
            f"{label}: {ours * 1000:.1f} ms, {ours / plain:.2f} times a plain decode "
            f"({scanner.scan(path).verdict})"
        )
    batch = fill(scratch / "large", [scratch / "large.jpg"], 12)
    print(
        "peak memory at 12 megapixels: "
        f"{peak_megabytes([*LEAFCHECK, 'scan', scratch / 'large.jpg']):.0f} MB for one, "
        f"{peak_megabytes([*LEAFCHECK, 'scan', batch]):.0f} MB for a batch"
    )


def main(data: Path, peers: Path | None = None):
    compile_sources()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["LEAFCHECK_HOME"] = folder
        photos = sorted(data.glob("leaves/apple/test/*/*.jpg"))
        against_peers(data, scratch, photos, sorted(peers.glob("*.onnx")) if peers else [])
        many_leaves(data, scratch)
        cold_start(photos[0])
        large_frames(data, scratch)
        for count in (500, 3000):
            many = fill(scratch / "many", photos, count)
            peak = peak_megabytes([*LEAFCHECK, "scan", many, "--json"])
            print(f"peak memory over {count} files: {peak:.0f} MB")


if __name__ == "__main__":
    typer.run(main)
