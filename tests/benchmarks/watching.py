"""How quickly `watch` answers, what it costs when idle, and whether its memory stays flat.

PYTHONPATH=tests python tests/benchmarks/watching.py
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from logs import another
from support import healthy_leaf
from timing import LEAFCHECK, cpu_seconds, resident_megabytes

IDLE_SECONDS = 30
OLD_FILES, BATCH = 50_000, 1000


def idle_and_latency(process, folder, label):
    time.sleep(4)
    before = cpu_seconds(process.pid)
    time.sleep(IDLE_SECONDS)
    idle = (cpu_seconds(process.pid) - before) / IDLE_SECONDS
    waits = []
    for number in range(10):
        time.sleep(0.137 * number)
        (folder / f"{label} {number}.jpg").write_bytes(another(healthy_leaf))
        started = time.perf_counter()
        process.stdout.readline()
        waits.append(time.perf_counter() - started)
    print(
        f"{label}: idle at {idle:.1%} of a core; the slowest of 10 verdicts took {max(waits):.2f} s"
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LEAFCHECK_HOME"] = scratch
        (folder := Path(scratch, "drop")).mkdir()
        with subprocess.Popen(
            [*LEAFCHECK, "watch", folder, "--json"], stdout=subprocess.PIPE
        ) as process:
            idle_and_latency(process, folder, "an empty folder")
            started = time.perf_counter()
            for first in range(0, OLD_FILES, BATCH):
                for number in range(first, first + BATCH):
                    (folder / f"{number}.jpg").write_bytes(another(healthy_leaf))
                for _ in range(BATCH):
                    process.stdout.readline()
                if first + BATCH in (BATCH, 20_000, OLD_FILES):
                    each = (time.perf_counter() - started) / (first + BATCH)
                    print(
                        f"after {first + BATCH} frames: {resident_megabytes(process.pid):.0f} MB, "
                        f"{each * 1000:.1f} ms a frame"
                    )
            idle_and_latency(process, folder, f"{OLD_FILES} old files")
            process.terminate()


if __name__ == "__main__":
    main()
