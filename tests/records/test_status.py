"""A bench's status: in simulations, and on the rounds that once misled a grower."""

import codecs
import csv
import io
import json
import random
import re
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck.display.report import grids, page, sentences, table
from leafcheck.display.report.summary_json import summary_object
from leafcheck.records.log.counts import Evidence
from leafcheck.records.log.history import History
from leafcheck.records.log.writing import ScanLog
from leafcheck.records.statistics.sampling import Plan
from leafcheck.records.statistics.summary import summarise
from leafcheck.records.times import parse_period
from logs import days_ago, result
from scouts import (
    checked_status,
    first_answers,
    flagged_per_photo,
    simulated_photos,
    statuses,
    visit,
)
from support import assert_refused, run

BENCHES = pytest.mark.parametrize(("share", "wrong"), [(0.05, "over"), (0.2, "under")])


@pytest.fixture
def log(home):
    with closing(ScanLog(home / "scans.sqlite")) as opened:
        opened.execute("PRAGMA synchronous = OFF")
        yield opened


def walk(log, tag, diseased, leaves, days=0):
    """A photo of each leaf, with the diseased ones first. Their ids."""
    photos = (
        result(at < diseased, at >= diseased, captured=days_ago(days)) for at in range(leaves)
    )
    return [log.add(photo, tag).id for photo in photos]


def report(log, action=10, **filters):
    with closing(History(log.path, **filters)) as history:
        summary = summarise(history, action)
        whole = summary_object(summary)
        return SimpleNamespace(
            **whole,
            of={own["tag"] or own["device"]: own for own in whole["tags"]},
            said=" ".join(own.text for own in sentences.conclusion(summary)),
            page=page.page(summary),
            grids=grids.by_period(summary),
        )


@BENCHES
@pytest.mark.parametrize(("leaves", "correlation"), [(1, 0), (4, 0.3), (12, 1), (48, 1)])
def test_a_bench_is_seldom_called_wrongly_with_any_number_of_leaves(
    share, wrong, leaves, correlation
):
    rng = np.random.default_rng(0)
    flagged = flagged_per_photo(rng, share, (1500, 300), leaves=leaves, correlation=correlation)
    for photos in (1, 2, 3, 5, 8, 12, 20, 30, 44, 50, 100, 300):
        assert np.mean(statuses(flagged[:, :photos].sum(axis=1), photos, leaves) == wrong) <= 0.05


@BENCHES
def test_50_leaves_mostly_settle_it_and_stopping_at_the_first_answer_is_safe(share, wrong):
    flagged = flagged_per_photo(np.random.default_rng(0), share, (20_000, 80))
    assert np.mean(statuses(flagged[:, :50].sum(axis=1), 50) != "unsure") >= 2 / 3
    assert np.mean(first_answers(flagged[:5000]) == wrong) <= 0.05


@pytest.mark.parametrize(("photos", "leaves"), [(40, 1), (30, 5)])
def test_the_pages_checks_see_through_a_quarter_of_false_alarms(log, photos, leaves):
    rng = random.Random(0)
    found = [
        visit(log, f"{at}/b", simulated_photos(rng, 0, photos, leaves=leaves, alarms=0.25))
        for at in range(20)
    ]
    assert sum(own.status == "over" for own in found) <= 1
    assert max(own.evidence.asked for own in found) <= 10


@BENCHES
@pytest.mark.parametrize(("alarms", "stops"), [(0.25, False), (0.05, True)])
def test_the_checks_keep_a_bench_from_the_wrong_status(share, wrong, alarms, stops):
    rng = random.Random(0)
    found = [checked_status(rng, share, 50, alarms, stops=stops) for _ in range(400)]
    assert found.count(wrong) <= 20


@given(st.integers(1, 700), st.floats(0, 1), st.sampled_from([0, 0.02, 0.1, 0.5, 1]))
def test_a_flagged_leaf_never_clears_a_bench_and_the_advice_settles_it(leaves, share, action):
    plan, flagged, order = Plan(action), round(share * (leaves - 1)), ["under", "unsure", "over"]
    evidence = Evidence(leaves, flagged, 0.05 * leaves)
    worse = plan.status(evidence._replace(flagged=flagged + 1))
    assert order.index(worse) >= order.index(plan.status(evidence))
    if plan.status(evidence) == "unsure" and not plan.leans_over(evidence):
        more = leaves + plan.more_leaves(evidence)
        assert plan.status(Evidence(more, flagged, 0.05 * more)) != "unsure"


def test_unsure_says_what_would_settle_it(log):
    walk(log, "few", 0, 5)
    flagged = walk(log, "close", 8, 50)[:8]
    few, close = (report(log).of[tag] for tag in ("few", "close"))
    assert (few["status"], few["advice"]) == ("unsure", "photograph 15 more leaves")
    assert close["advice"].startswith(f"check these {len(close['checks'])} by eye")
    shown = run("report").stdout
    assert all(f"(entry {check['id']})" in shown for check in close["checks"])
    walk(log, "few", 0, 15)
    for check in close["checks"]:
        assert check["id"] in flagged
        log.correct(check["id"], {"verdict": "diseased", "leaf": 1, "asked": True})
    after = report(log)
    assert [after.of[tag]["status"] for tag in ("few", "close")] == ["under", "over"]
    assert (after.of["few"]["advice"], after.of["close"]["now"]["confirmed"]) == (
        None,
        len(close["checks"]),
    )
    assert f"close (16% of 50 leaves, {len(close['checks'])} of 8 confirmed by eye)" in after.said


def test_error_rates_come_from_the_profile_and_from_checks_in_the_same_house(log):
    walk(log, "beans/a", 21, 100)
    walk(log, "melons/b", 21, 100)
    visit(
        log,
        "melons/a",
        [(result(at < 25, at >= 25), [False]) for at in range(100)],
        captured=days_ago(0),
    )
    log.profile = SimpleNamespace(supported_rate=0.2)
    walk(log, "calibrated", 21, 100)
    found = report(log).of
    assert {tag: own["status"] for tag, own in found.items()} == {
        "beans/a": "over",
        "melons/a": "under",
        "melons/b": "unsure",
        "calibrated": "unsure",
    }
    assert (found["melons/a"]["estimate"] < 0.05, bool(found["melons/b"]["checks"])) == (True, True)


def test_a_miss_that_a_check_finds_makes_the_house_harder_to_clear(log):
    for tag in ("blind/b", "other/b"):
        walk(log, tag, 1, 30)
    missed = visit(log, "blind/a", [(result(0, 1), [True])] * 30, captured=days_ago(0))
    assert (missed.status != "under", missed.evidence.misses > 2) == (True, True)
    assert [report(log).of[tag]["status"] for tag in ("blind/b", "other/b")] == ["unsure", "under"]


def test_many_borderline_alarms_wait_for_a_check(log):
    walk(log, "melons", 6, 45)
    for _ in range(5):
        log.add(result(1, score=1.1, captured=days_ago(0)), "melons")
    bench = report(log).of["melons"]
    assert (bench["now"]["incidence"], bench["status"]) == (0.22, "unsure")
    for check in bench["checks"]:
        log.correct(check["id"], {"verdict": "diseased"})
    assert report(log).of["melons"]["status"] == "over"


def test_dismissing_every_false_alarm_clears_no_bad_bench(log):
    for number in walk(log, "a", 70, 300)[:13]:
        log.correct(number, {"verdict": "healthy"})
    bench = report(log).of["a"]
    assert (bench["status"], bool(bench["checks"])) == ("unsure", True)
    for check in bench["checks"]:
        log.correct(check["id"], {"verdict": "diseased", "leaf": 1, "asked": True})
    assert report(log).of["a"]["status"] == "over"


def test_one_photo_of_many_leaves_settles_nothing(log):
    log.add(result(0, 48), "sheet")
    walk(log, "single", 0, 48)
    sheet, single = (report(log).of[tag] for tag in ("sheet", "single"))
    assert (sheet["status"], single["status"]) == ("unsure", "under")
    assert sheet["interval"][1] > 3 * single["interval"][1]


@pytest.mark.parametrize(
    ("visits", "status", "said"),
    [
        ([(25, 30, 7), (0, 1, 0)], "over", "83% of 30 leaves on .*; only 1 leaf since"),
        ([(25, 30, 14), (0, 1, 7), (0, 2, 0)], "over", "only 3 leaves since"),
        ([(25, 30, 7), (0, 20, 0)], "under", "No bench is over"),
        ([(25, 30, 7), (3, 25, 0)], "unsure", r"a \(over on "),
        ([(0, 100, 7), (0, 1, 0)], "unsure", "19 more leaves"),
        ([(0, 100, 1), (3, 5, 0)], "unsure", "Unsure"),
        ([(0, 12, 2), (0, 12, 0)], "under", "No bench is over"),
    ],
)
def test_a_new_round_takes_back_an_over_only_with_enough_leaves(log, visits, status, said):
    for own in visits:
        walk(log, "a", *own)
    found = report(log)
    assert (found.of["a"]["status"], found.of["a"]["over_action"]) == (status, status == "over")
    assert re.search(said, found.said)


@pytest.mark.parametrize("ahead", [8, 400])
def test_a_photo_from_a_clock_that_runs_ahead_clears_nothing(log, ahead):
    walk(log, "a", 25, 30)
    walk(log, "b", 25, 30)
    taken = log.add(result(0, 1), "other").scan
    future = taken.taken + ahead * 86400, taken.day + ahead, False
    log.add(result(0, 1), "a", taken=future)
    assert [report(log).of[tag]["status"] for tag in "ab"] == ["over", "over"]
    walk(log, "a", 0, 20, days=-1)
    assert report(log).of["a"]["status"] == "under"


def test_devices_without_tags_are_not_pooled(log):
    for log.device, diseased, leaves in (("north", 15, 60), ("south", 0, 300)):
        walk(log, None, diseased, leaves)
    found = report(log)
    assert [found.of[name]["status"] for name in ("north", "south")] == ["over", "under"]
    assert (found.total["over_action"], "(no tag, north)" in found.said) == (True, True)


def test_a_report_says_what_it_leaves_out_and_dates_what_is_old(log):
    walk(log, "house1/a", 0, 30)
    walk(log, "house2/bad", 25, 30, 10)
    walk(log, "gone", 30, 30, 380)
    for filters in ({"tag": "house1"}, {"since": parse_period("3d", None)[0]}):
        found = report(log, **filters)
        assert re.search(r"Only (house1|since \d).* Left out: house2/bad \(over on", found.said)
        assert "No bench is over" not in found.said
        assert [own["status"] for own in found.left_out] == ["over", "unsure"]
        assert f"<title>leafcheck report: {found.filter}" in found.page
    assert report(log, tag="typo").said.startswith("No scans to report. Only typo.")
    found = report(log)
    assert [own["tag"] for own in found.tags] == ["house2/bad", "house1/a", "gone"]
    assert re.search(rf"Not seen lately: gone \(over on \d+ \w+ {days_ago(380)[:4]}\)", found.said)
    earlier = report(log, until=parse_period(None, days_ago(10)[:10])[1])
    assert (list(earlier.of), earlier.status) == (["house2/bad", "gone"], "over")


def test_a_log_that_ended_long_ago_says_so(log):
    walk(log, "a", 0, 30, 200)
    assert re.match(r"No bench is over the 10% action level, as of \d+ \w+ \d{4}", report(log).said)


def test_the_grid_keeps_each_benchs_place_in_every_period(log):
    for tag, diseased, days in (("h/b10", 0, 0), ("h/b2", 20, 0), ("h/b2", 0, 7), ("h/b1", 5, 7)):
        walk(log, tag, diseased, 30, days)
    assert [[cell[:2] for cell in grid["h"]] for grid in report(log).grids.values()] == [
        [("b1", None), ("b2", "over"), ("b10", "under")],
        [("b1", "unsure"), ("b2", "under"), ("b10", None)],
    ]


def test_audpc_goes_over_visits_whatever_else_the_log_holds(log):
    for week, diseased in enumerate((0, 1, 2, 3, 2)):
        walk(log, "h/a", diseased, 5, 28 - 7 * week)
    walk(log, "h/old", 0, 1, 700)
    found = report(log)
    assert [own["audpc"] for own in (found.of["h/a"], *found.houses, found.total)] == [980] * 3


def test_a_note_is_marked_and_compared_on_each_bench_that_it_covers(log):
    for tag, before, after in (("h/a", 20, 1), ("h/b", 3, 4), ("hh/c", 0, 0)):
        walk(log, tag, before, 40, 8)
        walk(log, tag, after, 40, 1)
    text = "=<b>soap</b> 1%"
    assert "Noted on h at" in run("note", text, "--tag", "h", "--at", days_ago(5)[:10]).stdout
    found = report(log)
    changes = {tag: [own["change"] for own in found.of[tag]["notes"]] for tag in found.of}
    assert changes == {"h/a": ["falling"], "h/b": ["unclear"], "hh/c": []}
    (note,) = found.notes
    assert (note["text"], note["before"]["diseased"], note["after"]["diseased"]) == (text, 23, 5)
    assert (found.page.count('class="event"'), "<b>soap" in found.page) == (3, False)
    assert "Before: 29% of 80 leaves" in run("report").stdout
    assert report(log, tag="hh").notes == []
    run("note", text, "--tag", "h", "--remove")
    assert json.loads(run("report", "--summary-json").stdout)["notes"] == []
    assert "is it spelt right" in run("note", "soap", "--tag", "H").stderr
    assert_refused(run("note", "soap", "--tag", "h", "--at", "05/06"), "--at")


@pytest.mark.parametrize(("tag", "source"), [("Gewächshaus/温室", "a"), ("a", "é"), ("a", "a")])
def test_the_csv_has_excels_mark_where_it_needs_one(log, tag, source):
    log.add(result(1, source=source), tag)
    with closing(History(log.path)) as history:
        data = b"".join(table.chunks(history))
    assert data.startswith(codecs.BOM_UTF8) != (tag + source).isascii()
    (row,) = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert (row["tag"], row["source"], "time" in row) == (tag, source, True)
