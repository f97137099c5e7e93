import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck.records.log.counts import Sample
from leafcheck.records.statistics.epidemiology import (
    area_under_curve,
    trend,
    trend_score,
    wilson_interval,
)
from scouts import share_rising


def trend_of(benches):
    return trend(map(trend_score, benches))


def weekly(diseased, leaves):
    return [Sample(7 * week, count, leaves, leaves) for week, count in enumerate(diseased)]


def test_known_intervals_and_areas():
    assert wilson_interval(6, 12) == pytest.approx((0.2538, 0.7462), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert area_under_curve(weekly([0, 2, 8], 10)) == pytest.approx(7 * 10 + 7 * 50)
    assert area_under_curve(weekly([5], 10)) is None


@pytest.mark.parametrize(
    ("diseased", "leaves", "expected"),
    [
        ([0, 1, 3, 4], 5, "rising"),
        ([8, 5, 3, 0], 10, "falling"),
        ([0, 0, 0, 40], 50, "rising"),
        ([1, 12], 20, "rising"),
        ([0, 1], 1, "unclear"),
        ([0, 0, 0, 0], 50, "unclear"),
        ([50, 50, 50], 50, "unclear"),
        ([30], 50, "unclear"),
        ([900, 1300, 800, 1250], 10_000, "unclear"),
    ],
)
def test_trends(diseased, leaves, expected):
    assert trend_of([weekly(diseased, leaves)]) == expected


def test_visiting_the_worse_bench_last_is_no_trend():
    good, bad = (
        [Sample(day, 1, 50, 50) for day in (0, 1)],
        [Sample(day, 40, 50, 50) for day in (5, 6)],
    )
    assert trend_of([good, bad]) == "unclear"


@pytest.mark.parametrize("share", [0.01, 0.03, 0.1, 0.3])
@pytest.mark.parametrize(
    ("days", "photos", "leaves"),
    [
        ((0, 7, 14, 21, 28), (20,) * 5, 1),
        ((0, 7), (50, 5), 1),
        ((0, 1, 2, 28), (40, 40, 40, 3), 1),
        ((0, 7, 14, 21), (3,) * 4, 1),
        ((0, 7, 14, 21, 28), (4,) * 5, 8),
    ],
)
def test_a_steady_bench_is_rising_in_under_one_report_in_a_hundred(share, days, photos, leaves):
    assert share_rising(np.random.default_rng(0), share, days, photos, leaves, 1500) <= 0.01


def test_an_outbreak_is_nearly_always_rising():
    weeks = (0, 7, 14, 21, 28)
    rng, shares = np.random.default_rng(0), np.linspace(0.001, 0.8, 5)
    assert share_rising(rng, shares, weeks, (20,) * 5, 1, 500) >= 0.99


@given(st.lists(st.integers(0, 30), min_size=1, max_size=9))
def test_time_run_backwards_turns_the_trend_round(diseased):
    turned = {"rising": "falling", "falling": "rising", "unclear": "unclear"}
    assert trend_of([weekly(diseased[::-1], 30)]) == turned[trend_of([weekly(diseased, 30)]).value]
    low, high = wilson_interval(diseased[0], 30)
    assert 0 <= low <= diseased[0] / 30 + 1e-9 <= high + 2e-9 <= 1 + 2e-9
