"""A frame alone gets several cores and one of a batch gets one. Nothing else may differ."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from support import diseased_leaf, healthy_leaf, save

FORKING = """
import multiprocessing, sys, leafcheck
scanner = leafcheck.Scanner()
def verdict(path):
    return scanner.scan(path).verdict.value
print(verdict(sys.argv[1]))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(verdict, sys.argv[1:]))
"""


def some_files(folder):
    makers = (healthy_leaf, diseased_leaf) * 2
    return [save(folder / f"{at}.jpg", make(at)) for at, make in enumerate(makers)]


def test_alone_in_a_batch_or_on_ones_own_threads_a_frame_gets_the_same_result(scanner, tmp_path):
    paths = some_files(tmp_path)
    alone = list(map(scanner.scan, paths))
    assert list(scanner.scan_all(*paths)) == alone
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scanner.scan, paths * 3)) == alone * 3


def test_a_scanner_works_in_forked_processes_which_lack_its_threads(tmp_path):
    command = [sys.executable, "-W", "ignore", "-c", FORKING, *some_files(tmp_path)]
    printed = subprocess.check_output(command, text=True, timeout=100)
    assert printed.split() == ["healthy", *["healthy", "diseased"] * 2]
