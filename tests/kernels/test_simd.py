import numpy as np
import pytest

from aodgrid.kernels.jit import lean
from aodgrid.kernels.simd import Register, maximum, minimum, quick_log, store, where

_, _, load = Register.of(4)


@lean(vectorize=False)
def logarithms(values, out):
    for i in range(0, values.size, 4):
        store(out, (i,), quick_log(load(values, (i,))))


@lean(vectorize=False)
def clipped(values, out, negative):
    for s in range(0, values.shape[0], 4):
        for t in range(values.shape[1]):
            value = load(values, (s, t))
            store(out, (s, t), where(value == value, 1 - minimum(maximum(value, -1), 0.5) / 2, t))
            store(negative, (s, t), (value < 0) & (value > -2.0))


def test_the_quick_logarithm_is_that_of_numpy():
    rng = np.random.default_rng(0)
    edges = [1, 1 + 1e-15, 1 - 1e-15, 2**0.5, 0.5**0.5, 2.3e-308, 1.7e308, np.inf, np.nan, -np.nan]
    values = np.concatenate([edges, rng.uniform(0.5, 2, 5000), 10 ** rng.uniform(-300, 300, 5001)])
    found = np.empty_like(values)
    logarithms(values, found)
    np.testing.assert_allclose(found, np.log(values), rtol=1e-15)


@pytest.mark.parametrize("rows", range(10))
def test_lanes_reach_every_row_and_nothing_past_the_last(rows):
    values = np.random.default_rng(rows).normal(0, 2, (rows, 5))
    values[::2, 3] = np.nan
    out, negative, flat = np.full((rows + 4, 5), 9.0), np.empty((rows, 5), bool), np.full(rows + 4, 9.0)
    clipped(values, out[:rows], negative)
    np.testing.assert_array_equal(out[:rows], np.where(np.isnan(values), 3, 1 - values.clip(-1, 0.5) / 2))
    np.testing.assert_array_equal(negative, (values < 0) & (values > -2))
    logarithms(np.exp(np.arange(rows)), flat[:rows])
    np.testing.assert_allclose(flat[:rows], np.arange(rows))
    assert (out[rows:] == 9).all() and (flat[rows:] == 9).all()
