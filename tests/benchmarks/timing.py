"""Clocks and memory gauges that the benchmarks share."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

LEAFCHECK = [str(Path(sys.executable).with_name("leafcheck"))]
# A child's peak counts its parent's memory, so a small process stands between.
_GAUGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def compile_sources():
    """As pip does when it installs. A checkout may have no bytecode, which slows every start."""
    for package in ("leafcheck", "leafcheck_calibration"):
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)


def seconds(work, repeats=9):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def in_turns(timers, rounds=3):
    """The median of each timer, taken in turns so that a slow spell hits them all alike."""
    taken = [[timer() for timer in timers] for _ in range(rounds)]
    return list(map(statistics.median, zip(*taken, strict=True)))


def command_seconds(command, repeats=5, **environment):
    def run():
        done = subprocess.run(
            list(map(str, command)), stdout=subprocess.DEVNULL, env={**os.environ, **environment}
        )
        assert done.returncode != 2, command

    return seconds(run, repeats)


def peak_megabytes(command):
    return float(subprocess.check_output([sys.executable, "-c", _GAUGE, *map(str, command)]))


def resident_megabytes(pid):
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
    )


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fill(folder, originals, count, first=0):
    """`count` files in `folder`, cycling through `originals`."""
    folder.mkdir(exist_ok=True)
    contents = [path.read_bytes() for path in originals]
    for number in range(first, first + count):
        (folder / f"{number}{originals[0].suffix}").write_bytes(contents[number % len(contents)])
    return folder


def each_in_a_batch(scratch, originals, *options, count=900):
    """Seconds a file through the command, from file to JSON line, less its start-up."""
    few, many = (
        fill(Path(tempfile.mkdtemp(dir=scratch)), originals, size) for size in (2, count + 2)
    )
    short, long = (
        command_seconds([*LEAFCHECK, "scan", folder, "--json", *options], 3)
        for folder in (few, many)
    )
    return (long - short) / count


def twelve_megapixels(data, path):
    """A field photo, enlarged and given a sensor's grain."""
    bean = cv2.imread(str(sorted((data / "leaves/bean/calibrate/healthy").iterdir())[1]))
    grain = np.random.default_rng(0).normal(0, 3, (3000, 4000, 3)).astype(np.int8)
    large = cv2.resize(bean, (4000, 3000), interpolation=cv2.INTER_CUBIC)
    cv2.imwrite(str(path), cv2.add(large, grain, dtype=cv2.CV_8U), [cv2.IMWRITE_JPEG_QUALITY, 92])
    return path
