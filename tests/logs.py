"""Scan logs and dated photos for the tests."""

import functools
import io
import itertools
import json
import random
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from PIL import ExifTags, Image

from leafcheck.choices import Verdict
from leafcheck.frames.frame import Position
from leafcheck.records.log.writing import ScanLog
from leafcheck.result import Leaf, Result

STORED = Path(__file__).with_name("stored")
DAY = 86400
_SHOTS = itertools.count(1)


def days_ago(days, hour=12):
    """As a camera writes it. Whole days count from yesterday, so that none is in the future."""
    moment = datetime.fromordinal(datetime.now().toordinal() - 1 - days)
    return moment.replace(hour=hour).isoformat()


def jpeg(pixels, captured=None):
    exif, buffer = Image.Exif(), io.BytesIO()
    if captured:
        stamp = captured.replace("-", ":").replace("T", " ")
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = stamp
    Image.fromarray(pixels).save(buffer, "JPEG", quality=92, exif=exif)
    return buffer.getvalue()


def shot(pixels, number):
    """Another photo of the same leaf: its corner spells `number` in faint blocks."""
    marked = pixels.copy()
    for bit in range(16):
        marked[:8, 8 * bit : 8 * bit + 8] ^= 8 * (number >> bit & 1)
    return marked


def another(leaf, captured=None):
    """A JPEG of `leaf()` that no log has yet."""
    return jpeg(shot(_rendered(leaf), next(_SHOTS)), captured)


@functools.cache
def _rendered(leaf):
    return leaf()


def result(
    diseased=0, healthy=0, *, score=None, severity=5.0, source="leaf.jpg", skipped=0, **more
):
    """A result that no model gave, for tests of what is done with results."""
    leaves = [Leaf(Verdict.DISEASED, (0, 0, 9, 9), 81, score or 2.0, severity)] * diseased
    leaves += [Leaf(Verdict.HEALTHY, (0, 0, 9, 9), 81, score or 0.3, 0.2)] * healthy
    verdict = leaves[0].verdict if leaves else Verdict.NO_LEAF
    skipped_leaves = (Leaf(Verdict.RETAKE, (0, 0, 9, 9), 81, reason="it is small"),) * skipped
    return Result(
        source, verdict, "test", leaves=tuple(leaves), skipped_leaves=skipped_leaves, **more
    )


def write_log(path, tagged_results, **options):
    with closing(ScanLog(path, **options)) as log:
        log.execute("PRAGMA synchronous = OFF")
        for tag, one in tagged_results:
            log.add(one, tag)
    return path


def rows(log, query):
    """Nothing while the log is not there yet."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{log}?mode=rw", uri=True, timeout=30)) as database,
    ):
        return database.execute(query).fetchall()
    return []


def version_1_log(path, entries, days, tags=40):
    """`entries` spread over `days` and `tags`, in the tables that leafcheck 0.1 wrote."""
    shutil.copy(STORED / "version1.sqlite", path)
    rng, now = random.Random(0), time.time()
    with closing(sqlite3.connect(path)) as database, database:
        stored = [json.loads(one) for (one,) in database.execute("SELECT record FROM scans")]

        def row(number):
            record = stored[rng.random() < 0.15]
            score = rng.uniform(1.01, 3) if record["score"] > 1 else rng.uniform(0.1, 0.87)
            figures = {"score": score, "severity": rng.uniform(1, 60) * (score > 1)}
            gps = Position(52 + rng.random() * 1e-3, 4 + rng.random() * 1e-3)
            record = record | figures | {"leaves": [record["leaves"][0] | figures]}
            return (
                number,
                now - days * DAY * (1 - number / entries),
                f"house{number % tags // 10}/bench{number % tags}",
                record["verdict"],
                *figures.values(),
                *gps[:2],
                json.dumps(record | {"gps": gps._asdict()}),
            )

        database.executemany(
            "INSERT INTO scans VALUES (?, ?, 'array', ?, ?, ?, ?, ?, ?, 'field', NULL, NULL, ?)",
            map(row, range(3, entries + 1)),
        )
    return path
