import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck.evaluation.roc import auroc, curve

scores = st.lists(st.integers(0, 12), min_size=1, max_size=30).map(np.array)


@given(healthy=scores, diseased=scores)
def test_auroc_counts_pairs_and_is_the_area_under_the_curve(healthy, diseased):
    area, (low, high) = auroc(healthy, diseased)
    alarms, found = curve(healthy, diseased)
    assert area == pytest.approx((np.sign(diseased[:, None] - healthy).mean() + 1) / 2)
    assert area == pytest.approx(np.diff(alarms) @ (found[1:] + found[:-1]) / 2)
    assert 0 <= low <= area + 1e-9 <= high + 2e-9 <= 1 + 2e-9


def test_the_interval_holds_the_true_area_95_times_in_100():
    rng, true = np.random.default_rng(0), 0.92135  # for unit normals 2 apart
    intervals = [auroc(rng.normal(0, 1, 60), rng.normal(2, 1, 84))[1] for _ in range(1000)]
    assert np.mean([low <= true <= high for low, high in intervals]) == pytest.approx(
        0.95, abs=0.02
    )
