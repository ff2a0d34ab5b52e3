import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from aodgrid.kernels import flow
from aodgrid.motion.pyramid import Pyramid

SIDES, SEEDS = st.integers(6, 30), st.integers(0, 1000)


@given(SIDES, SIDES, st.booleans(), SEEDS)
def test_interpolation_is_that_of_scipy(rows, columns, wraps, seed):
    random = np.random.default_rng(seed)
    maps = random.random((2, 1, rows, columns), np.float32)
    y, x = random.uniform(0.5, rows - 0.5, 50), random.uniform(-40, 70, 50)
    found = Pyramid((rows, columns), wraps).at(maps, np.array([1]), np.array([[y, x]], np.float32))
    mode = "grid-wrap" if wraps else "nearest"
    expected = ndimage.map_coordinates(maps[1, 0], [y - 0.5, x - 0.5], order=1, mode=mode)
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-4)


def test_values_fade_beyond_the_edge():
    places = np.array([[[3, 3, 3, -1], [8, 10, 13, 4]]], np.float32)
    found = Pyramid((6, 8), False).at(np.ones((1, 1, 6, 8), np.float32), np.array([0]), places, 0.25)
    np.testing.assert_allclose(found.ravel(), [1, 0.5, 0, 0.75])


@given(SIDES, SIDES, st.booleans(), SEEDS)
def test_a_blur_is_that_of_scipy(rows, columns, wraps, seed):
    maps = np.random.default_rng(seed).random((1, rows, columns), np.float32)
    modes = ["nearest", "wrap" if wraps else "nearest"]
    expected = ndimage.gaussian_filter(maps[0], 1.8, mode=modes, radius=4)
    np.testing.assert_allclose(
        Pyramid((rows, columns), wraps).resample(maps, 0, 0, 1.8)[0], expected, atol=1e-5
    )


@given(st.integers(1, 4), SEEDS)
def test_block_means_leave_out_gaps(factor, seed):
    random = np.random.default_rng(seed)
    maps = np.where(random.random((2, 7, 9)) < 0.5, np.nan, random.random((2, 7, 9)))
    rows, columns = -(-7 // factor), -(-9 // factor)
    found = np.empty((2, rows, columns))
    flow.block_means(maps, factor, found)
    padded = np.pad(maps, [(0, 0), (0, rows * factor - 7), (0, columns * factor - 9)], constant_values=np.nan)
    expected = np.ma.masked_invalid(padded).reshape(2, rows, factor, columns, factor).mean(axis=(2, 4))
    np.testing.assert_allclose(found, expected.filled(np.nan))


def test_the_flow_solves_its_normal_equations():
    matrix, right, prior = np.array([[3.0, 1], [1, 2]]), np.array([1.0, -2]), np.array([0.5, 4])
    found = np.empty((2, 1, 1), np.float32)
    normal = np.array([3, 1, 2, *right], np.float32).reshape(5, 1, 1)
    flow.solve_flow(normal, prior.astype(np.float32).reshape(2, 1, 1), 0.7, found)
    np.testing.assert_allclose(
        found.ravel(), np.linalg.solve(matrix + 0.7 * np.eye(2), right + 0.7 * prior), 1e-3
    )
