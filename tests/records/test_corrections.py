"""Corrections made at a device and at its collector, whatever the order in which they meet."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafcheck.choices import Verdict
from leafcheck.records.log.writing import ScanLog, differs
from leafcheck.records.mqtt import exchange, messages
from leafcheck.result import Result
from logs import STORED, result

UID = "a" * 32
HALF_COPIED = Result("leaf.jpg", Verdict.ERROR, "test", incomplete=True)


@contextmanager
def two_logs(*originals):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for at, original in enumerate(originals):
            shutil.copy(original, folder / str(at))
        logs = [stack.enter_context(closing(ScanLog(folder / str(at)))) for at in range(2)]
        for log in logs:
            log.execute("PRAGMA synchronous = OFF")
        yield logs


def sent_by(log):
    return [messages.encode(*own).encode() for own in exchange.load_entries(log, "1")]


def deliver(payloads, log):
    with log.transaction() as database:
        for payload in payloads:
            exchange.take_in(database, messages.decode(payload, None), collected=False)


def catch_up(device, office):
    """The entries that both then have."""
    deliver(sent_by(device), office)
    deliver(sent_by(office), device)
    ends = [
        [replace(own, id=None, device=None) for own, _ in exchange.load_entries(log, "1")]
        for log in (device, office)
    ]
    assert ends[0] == ends[1]
    assert [own.stamp for own in ends[0]] == [own.stamp for own in ends[1]]
    totals = [
        list(map(tuple, log.execute("SELECT tag, leaves, diseased_leaves FROM totals")))
        for log in (device, office)
    ]
    assert totals[0] == totals[1]
    return [own.to_dict() for own in ends[0]]


def diseased(entry):
    return [leaf["verdict"] for leaf in entry["leaves"]].count("diseased")


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"verdict": "diseased"}, {"tag": "b"}, ("diseased", 2, "b", False)),
        ({"verdict": "healthy"}, {"tag": "b"}, ("healthy", 0, "b", False)),
        ({"verdict": "diseased"}, {"verdict": "healthy"}, ("diseased", 2, "a", True)),
        ({"verdict": "no_leaf"}, {"verdict": "healthy"}, ("healthy", 0, "a", True)),
        ({"verdict": "healthy"}, {"verdict": "healthy"}, ("healthy", 0, "a", False)),
        (
            {"verdict": "healthy", "leaf": 1},
            {"verdict": "healthy", "leaf": 2},
            ("healthy", 0, "a", False),
        ),
        ({"verdict": "healthy"}, {"verdict": "diseased", "leaf": 3}, ("diseased", 1, "a", True)),
        ({"tag": "b"}, {"tag": "c"}, ("diseased", 2, "c", True)),
    ],
)
def test_what_two_people_said_unseen_by_each_other(first, second, expected, swapped):
    with two_logs() as logs:
        logs[0].add(result(2, 1), "a")
        catch_up(*logs)
        for log, changes in zip(logs[:: -1 if swapped else 1], (first, second), strict=True):
            log.correct(1, changes)
        (entry,) = catch_up(*logs)
        assert (entry["verdict"], diseased(entry), entry["tag"], entry["disputed"]) == expected
        assert entry["borderline"] == entry["disputed"]
        logs[0].correct(1, {"verdict": "healthy", "tag": "d"})
        (entry,) = catch_up(*logs)
        assert (entry["verdict"], entry["tag"], entry["disputed"]) == ("healthy", "d", False)


def test_a_later_correction_counts_though_its_clock_is_a_day_slow(monkeypatch):
    with two_logs() as (device, office):
        device.add(result(0, 1), "a")
        catch_up(device, office)
        office.correct(1, {"verdict": "diseased"})
        catch_up(device, office)
        monkeypatch.setattr("time.time", lambda: 1e9)
        device.correct(1, {"verdict": "no_leaf"})
        assert catch_up(device, office)[0]["verdict"] == "no_leaf"


@pytest.mark.parametrize("verdict", ["no_leaf", "healthy"])
def test_clearing_a_half_copied_file_hides_nothing_of_the_finished_one(verdict):
    with two_logs() as (device, office):
        device.add(HALF_COPIED, "a", slot="leaf.jpg")
        catch_up(device, office)
        device.add(result(1), "a", uid=UID, slot="leaf.jpg")
        office.correct(1, {"verdict": verdict, "tag": "b"})
        (entry,) = catch_up(device, office)
    assert (entry["verdict"], entry["correction"]) == ("diseased", {"tag": "b"})


ENDS = st.integers(0, 1)
CHANGES = st.one_of(
    st.fixed_dictionaries({"verdict": st.sampled_from([None, "healthy", "diseased", "no_leaf"])}),
    st.fixed_dictionaries({"verdict": st.just("diseased"), "diseased_leaves": st.integers(1, 3)}),
    st.fixed_dictionaries(
        {
            "verdict": st.sampled_from(["healthy", "diseased"]),
            "leaf": st.integers(1, 3),
            "asked": st.booleans(),
        }
    ),
    st.fixed_dictionaries({"tag": st.sampled_from([None, "", "a", "b"])}),
)
STEPS = st.one_of(
    st.tuples(st.just("correct"), ENDS, CHANGES),
    st.tuples(st.just("correct"), ENDS, CHANGES),
    st.tuples(st.sampled_from(["send", "arrive", "back up", "restore"]), ENDS, st.integers(0, 9)),
    st.tuples(
        st.just("judge"), st.just(0), st.builds(result, st.integers(0, 2), st.integers(0, 2))
    ),
)


@settings(max_examples=50)
@given(st.lists(STEPS, min_size=4, max_size=20), st.randoms())
def test_any_order_of_corrections_kills_and_resends_ends_the_same(steps, rng):
    """A message may arrive late, twice or never, as a kill makes it. A log may go back in time."""
    flying, backups = ([], []), {}
    with two_logs() as logs, two_logs() as bystanders:
        logs[0].add(HALF_COPIED, "a", slot="leaf.jpg")
        catch_up(*logs)
        for step, end, detail in steps:
            log = logs[end]
            if step == "correct":
                log.correct(log.execute("SELECT max(id) FROM scans")[0][0], detail)
            elif step == "judge":
                log.add(detail, "a", uid=UID, slot="leaf.jpg", replaces=differs)
            elif step == "send":
                flying[end].extend(sent_by(log))
            elif step == "arrive" and flying[end]:
                deliver([flying[end][detail % len(flying[end])]], logs[1 - end])
            elif step == "back up":
                log._database.backup(backups.setdefault(end, sqlite3.connect(":memory:")))
            elif step == "restore" and end in backups:
                backups[end].backup(log._database)
        everything = [*flying[0], *flying[1], *sent_by(logs[0]), *sent_by(logs[1])]
        for log in (*logs, *bystanders):
            deliver(rng.sample(everything, len(everything)), log)
        stamps = [
            [own.stamp for own, _ in exchange.load_entries(log, "1")]
            for log in (*logs, *bystanders)
        ]
        assert (len(stamps[0]), stamps) == (1, stamps[:1] * 4)
        catch_up(*logs)
    for backup in backups.values():
        backup.close()


def test_a_correction_that_version_2_erased_at_the_collector_comes_back(tmp_path):
    """The collector's later bench move had taken the place of the device's `diseased`."""
    ends = {"device": ({"verdict": "diseased"}, 5, 0), "office": ({"tag": "b"}, 9, 1)}
    for name, (correction, *more) in ends.items():
        copy = shutil.copy(STORED / "version2.sqlite", tmp_path / name)
        with closing(sqlite3.connect(copy)) as database, database:
            query = "UPDATE scans SET correction = ?, corrected_at = ?, collected = ? WHERE id = 1"
            database.execute(query, [json.dumps(correction), *more])
    with two_logs(tmp_path / "device", tmp_path / "office") as logs:
        first, _, third = catch_up(*logs)
    assert (first["correction"], first["disputed"]) == ({"verdict": "diseased", "tag": "b"}, False)
    assert (third["verdict"], third["disputed"]) == ("healthy", False)
