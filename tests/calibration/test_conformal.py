import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcheck_calibration.conformal import leaves_needed, threshold


@pytest.mark.parametrize(("rate", "leaves"), [(0.05, 19), (0.1, 9), (0.01, 99), (0.03, 33)])
def test_leaves_needed(rate, leaves):
    assert leaves_needed(rate) == leaves


@given(count=st.integers(20, 120), rate=st.floats(0.05, 0.5))
def test_over_all_choices_of_the_new_leaf_the_rate_is_kept_exactly(count, rate):
    scores = np.random.default_rng(count).lognormal(size=count + 1)
    cuts = [threshold(np.delete(scores, new), rate) for new in range(count + 1)]
    alarms = np.mean([score > cut for score, (cut, _) in zip(scores, cuts, strict=True)])
    assert alarms == pytest.approx(cuts[0][1])
    assert rate - 1 / (count + 1) < alarms <= rate + 1e-9
