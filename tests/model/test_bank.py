import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafcheck.model.bank import Bank


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), rows=st.integers(1, 150), count=st.integers(1, 2000))
def test_likeness_is_the_dot_product(seed, rows, count):
    tokens = np.random.default_rng(seed).normal(size=(rows + count, 384)).astype(np.float32)
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    likeness = Bank(tokens[rows:].astype(np.float16)).likeness(tokens[:rows])
    assert abs(likeness - tokens[:rows] @ tokens[rows:].T).max() < 0.006


def test_the_largest_numbers_do_not_saturate_and_an_empty_token_is_like_nothing():
    tokens = np.array([[1] * 384, [-1] * 384, [0] * 384], np.float32)
    assert Bank(tokens).likeness(tokens[:1])[0] == pytest.approx([384, -384, 0], rel=1e-4)
