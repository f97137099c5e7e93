"""How often a bench gets the wrong status, or none, at an action level of 10%.

PYTHONPATH=tests python tests/benchmarks/scouting.py [DATA]

With DATA it adds a season of real photos of crops that the model never trained on.
"""

import random
import sys
import tempfile
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from leafcheck import Scanner
from leafcheck.records.log.writing import ScanLog
from logs import days_ago
from scouts import (
    checked_status,
    first_answers,
    flagged_per_photo,
    share_rising,
    simulated_photos,
    statuses,
    visit,
)

VISITS, CHECKED_VISITS = 20_000, 100
PHOTOS = (1, 2, 3, 5, 8, 12, 16, 20, 25, 30, 37, 44, 50, 63, 80, 100, 150, 300, 1000)
WRONG = {0.05: "over", 0.2: "under"}
WEEKS, BENCHES, LEAVES = 10, 4, 50  # benches at each incidence


@contextmanager
def new_log():
    with tempfile.TemporaryDirectory() as folder, closing(ScanLog(Path(folder, "log"))) as log:
        log.execute("PRAGMA synchronous = OFF")
        yield log


def unchecked():
    rng = np.random.default_rng(0)
    print(
        "No checks: wrong at the worst number of photos; wrong at the first answer; settled at 50"
    )
    scanners = [{}, {"finds": 1}, {"alarms": 0, "finds": 1}, {"alarms": 0}]
    photos = [{"leaves": n, "correlation": own} for n in (4, 12) for own in (0, 0.3, 0.6, 1)]
    for setting in (*scanners, *photos):
        said = []
        for share, wrong in WRONG.items():
            flagged = flagged_per_photo(
                rng, share, (VISITS // setting.get("leaves", 1), max(PHOTOS)), **setting
            )
            sums, leaves = flagged.cumsum(axis=1), setting.get("leaves", 1)
            found = {n: statuses(sums[:, n - 1], n, leaves) for n in PHOTOS}
            said.append(f"{share:.0%}: {max(np.mean(own == wrong) for own in found.values()):.1%}")
            if leaves == 1:
                first = np.mean(first_answers(flagged[:, :150]) == wrong)
                said[-1] += f"; {first:.1%}; {np.mean(found[50] != 'unsure'):.1%}"
        print(f"  {setting or 'as assumed'}  ", "   ".join(said))


def checked():
    rng = random.Random(0)
    print("With checks: wrong and unsure with 20, 50, 200 and 1000 leaves, and at the first answer")
    for alarms in (0, 0.05, 0.12, 0.25):
        for share, wrong in WRONG.items():
            said = []
            for leaves, stops in (
                (20, False),
                (50, False),
                (200, False),
                (1000, False),
                (150, True),
            ):
                found = [
                    checked_status(rng, share, leaves, alarms, stops=stops) for _ in range(1000)
                ]
                said.append(f"{found.count(wrong) / 1000:.1%} {found.count('unsure') / 1000:.0%}")
            print(f"  {share:.0%} diseased, {alarms:.0%} false alarms: ", "   ".join(said))
    print("A clean bench with 25% false alarms, through a log: over, unsure, under; most checks")
    for photos, leaves in ((20, 1), (50, 1), (200, 1), (40, 5)):
        with new_log() as log:
            found = [
                visit(log, f"{at}/b", simulated_photos(rng, 0, photos, leaves=leaves, alarms=0.25))
                for at in range(CHECKED_VISITS)
            ]
        most = max(own.evidence.asked for own in found)
        print(f"  {photos} photos of {leaves}: {shares(found)}; {most}")


def shares(standings):
    counted = Counter(own.status.value for own in standings)
    return ", ".join(f"{counted[own] / len(standings):.1%}" for own in ("over", "unsure", "under"))


def steady():
    rng = np.random.default_rng(0)
    visits = [((0, 7, 14, 21, 28), (size,) * 5) for size in (1, 3, 5, 10, 20, 50)] + [
        ((0, 7), (50, 5)),
        ((0, 7), (20, 20)),
        ((0, 1, 2, 28), (40, 40, 40, 3)),
    ]
    for leaves in (1, 8):
        found = [
            share_rising(rng, share, days, photos, leaves, 5000)
            for share in (0.01, 0.03, 0.05, 0.1, 0.2, 0.5, 0.9)
            for days, photos in visits
        ]
        print(f"A steady bench is rising, with {leaves} to a photo: at worst {max(found):.2%}")


def season(data):
    """Each visit draws its photos anew from the crop's test folder. Only photos have labels, so
    those with several leaves are left out. Those with no verdict stay in.
    """
    scanner, rng, everything = Scanner(profile="none"), random.Random(0), {}
    for test in sorted(data.glob("unseen/*/*/test")):
        labels = {own.name == "healthy" for own in test.iterdir()}
        if labels != {True, False}:
            continue
        pools = {True: [], False: []}
        for folder in sorted(test.iterdir()):
            diseased = folder.name != "healthy"
            for result in scanner.scan_all(folder):
                if len(result.leaves) <= 1:
                    pools[diseased].append((result, [diseased]))
        flagged = {own: np.mean([r.verdict == "diseased" for r, _ in pools[own]]) for own in pools}
        print(
            f"{test.parent.name}: {flagged[False]:.0%} of {len(pools[False])} healthy flagged, "
            f"{flagged[True]:.0%} of {len(pools[True])} diseased"
        )
        for checks in (False, True):
            found = {share: [] for share in (0, *WRONG)}
            with new_log() as log:
                for week in reversed(range(WEEKS)):
                    for share, bench in ((own, at) for own in found for at in range(BENCHES)):
                        photos = [rng.choice(pools[rng.random() < share]) for _ in range(LEAVES)]
                        tag, day = f"house/{share}-{bench}", days_ago(7 * week)
                        found[share].append(visit(log, tag, photos, checks=checks, captured=day))
            for share, own in found.items():
                everything.setdefault((checks, share), []).extend(own)
            listed = "   ".join(f"{share:.0%}: {shares(own)}" for share, own in found.items())
            print(f"  {'checked  ' if checks else 'unchecked'} {listed}")
    for (checks, share), own in everything.items():
        print(f"All crops, {share:.0%}, {'checked' if checks else 'unchecked'}: {shares(own)}")


if __name__ == "__main__":
    unchecked()
    steady()
    checked()
    if sys.argv[1:]:
        season(Path(sys.argv[1]))
