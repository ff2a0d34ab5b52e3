from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aodgrid.kernels.tracking import mean_of_rows, track_line
from aodgrid.models.auto import constants
from aodgrid.models.auto.filter import Filtered, TimeScales, running_means
from aodgrid.models.auto.levels import Levels
from aodgrid.models.auto.transform import Asinh
from aodgrid.models.base import Panel


def filtered(values, origins, *, drift=1.0, **fields):
    time = pd.date_range("2000", periods=values.shape[1], freq="MS")
    scales = TimeScales.along(time)
    scales = replace(scales, drift=drift * scales.drift)
    return Filtered.of(Panel(values, time, **fields), scales, np.array(origins))


@given(st.integers(0, 1000))
def test_without_drift_the_filter_is_weighted_ridge_regression(seed):
    rng = np.random.default_rng(seed)
    values = np.where(
        rng.random((1, 60)) < 0.3, np.nan, rng.uniform(2, 3, (1, 60)) + np.sin(np.arange(60) / 2)
    )
    found = filtered(values, [30, 59], drift=0, support=rng.uniform(1, 9, (1, 60)))
    kept = np.nan_to_num(found.transformed - found.excess)[0]
    start = kept[np.flatnonzero(found.weights[0])[0]]
    for slot, end in enumerate((31, 60)):
        x, w = found.scales.basis[:end], found.weights[0, :end]
        expected = np.linalg.solve(
            (x.T * w) @ x + np.diag(1 / found.scales.prior), (x.T * w) @ (kept[:end] - start)
        )
        np.testing.assert_allclose(
            found.states[0, 0, slot], expected + np.eye(len(expected))[0] * start, atol=1e-9
        )
    assert (np.isnan(found.adjusted) == np.isnan(values)).all()


def test_with_drift_and_gaps_the_filter_is_the_textbook_one():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((6, 90)) < 0.5, np.nan, rng.uniform(2, 3, (6, 90)))
    found = filtered(values, [89], drift=30)
    scales, observed = found.scales, found.transformed - found.excess
    for row, weights in enumerate(found.weights):
        first = np.flatnonzero(weights)[0]
        state, covariance = np.eye(len(scales.prior))[0] * observed[row, first], np.diag(scales.prior)
        for x, value, weight in zip(
            scales.basis[first:], observed[row, first:], weights[first:], strict=True
        ):
            if weight:
                gain = covariance @ x / (x @ covariance @ x + 1 / weight)
                state, covariance = (
                    state + gain * (value - x @ state),
                    covariance - np.outer(gain, x @ covariance),
                )
            covariance = covariance + np.diag(scales.drift)
        np.testing.assert_allclose(found.states[0, row, 0], state, atol=1e-10)


def test_a_series_is_followed_the_same_whichever_others_share_its_register():
    rng, origins = np.random.default_rng(0), np.arange(120)
    values = np.where(rng.random((7, 120)) < 0.5, np.nan, rng.lognormal(0, 1, (7, 120)))
    values[1], values[2, :50], values[3, 100] = np.nan, np.nan, 1e3

    def followed(rows):
        series = filtered(rows, origins)
        levels = Levels.of(series, origins, np.full(rows.shape, 9.0), np.full(5, 0.3), np.ones(()))
        return series.states[0], series.states[1], series.size, levels.means, levels.shares, levels.slope

    together = followed(values)
    for row in range(7):
        for alone, among in zip(followed(values[[row]]), together, strict=True):
            np.testing.assert_array_equal(alone[0], among[row])


def test_the_transform_is_that_of_numpy_at_any_scale_and_sign():
    rng = np.random.default_rng(0)
    values = (rng.lognormal(0, 3, (5, 99)) - rng.uniform(0, 1, (5, 1)) ** 4) * np.logspace(-40, 40, 5)[
        :, None
    ]
    values[0], values[1, 5] = -values[0], np.nan
    found, frame = Asinh.running(values), pd.DataFrame(values.T)
    centre, width = (
        x.expanding().mean().to_numpy().T for x in (frame, frame.abs() / 2 - 10 * frame.clip(upper=0))
    )
    angles = np.arcsinh(values / width) - np.arcsinh(centre / width)
    np.testing.assert_allclose((found.forward(values) - centre) / np.hypot(centre, width), angles, atol=1e-13)


def test_means_of_rows_leave_out_gaps_and_absent_members():
    values = np.array([[1, 2, np.nan, 4, 5], [3, np.nan, np.nan, 0, 7]])
    means, shares = np.empty((2, 3, 5))
    mean_of_rows(values.ravel(), np.array([[0, 1], [-1, 1], [-1, -1]]), means, shares)
    np.testing.assert_array_equal(means, [[2, 2, 0, 2, 6], [3, 0, 0, 0, 7], [0] * 5])
    np.testing.assert_array_equal(shares, [[1, 0.5, 0, 1, 1], [0.5, 0, 0, 0.5, 0.5], [0] * 5])


def test_a_noisy_season_counts_for_less():
    noise = np.random.default_rng(0).standard_normal((1, 1200)) * (
        1 + 0.8 * np.cos(np.arange(1200) * np.pi / 6)
    )
    found = filtered(300 + noise, [1199], drift=0)
    assert found.weights[0, -12] < 0.8 < 1.5 < found.weights[0, -6]
    np.testing.assert_allclose(found.size[0, -1], np.abs(noise).mean(), rtol=0.05)


def test_an_extreme_value_is_cut_back_unless_the_one_before_confirms_it():
    values = 300 + np.random.default_rng(0).standard_normal((1, 200))
    values[0, 150], values[0, 180:182] = 330, 330
    excess = filtered(values, [199]).excess[0]
    assert np.flatnonzero(excess > 5).tolist() == [150, 180]
    assert excess[181] == 0


@given(st.integers(0, 1000), st.floats(0.5, 50))
def test_the_slowest_mean_is_that_of_pandas(seed, half_life):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((1, 40)) < 0.4, np.nan, rng.standard_normal((1, 40)))
    means = running_means(values, np.ones((1, 40)), np.array([half_life]))
    np.testing.assert_allclose(
        means[0, :, 0], pd.Series(values[0]).ewm(halflife=half_life).mean(), atol=1e-12
    )


def test_in_a_gap_a_quick_mean_fades_into_the_slow_one():
    values = np.array([[0.0] * 9 + [10] + [np.nan] * 5000])
    means = running_means(values, np.ones(values.shape), np.array([np.inf, 1 / 3]), np.array([9, 5009]))[0]
    assert means[0, 1] > 7
    np.testing.assert_allclose(means[1], [1, 1])


@given(st.integers(0, 1000), st.sampled_from([1.0, 0.9]))
def test_slopes_are_those_of_weighted_least_squares(seed, decay):
    rng, time = np.random.default_rng(seed), np.arange(50)
    values = rng.standard_normal((1, 60)) + 0.1 * np.arange(60)
    weights = rng.uniform(0.5, 2, (1, 60)) * (rng.random((1, 60)) > 0.3)
    trusts, slopes = np.zeros((2, 1, 60))
    track_line(
        np.where(weights > 0, values, np.nan),
        weights,
        (decay, 0.8, 0.97),
        (1.5, 4.0, 6.0, 18.0),
        trusts,
        slopes,
    )
    expected = np.polyfit(time, values[0, :50], 1, w=np.sqrt(weights[0, :50] * decay ** (49 - time)))[0]
    np.testing.assert_allclose(slopes[0, 49], expected, atol=1e-10)


@given(st.integers(0, 1000))
def test_the_adaptive_rule_is_bayes_rule_with_forgetting(seed):
    values = 300 + np.random.default_rng(seed).standard_normal((1, 80)) + 6 * (np.arange(80) >= 60)
    origins, coefficients = np.arange(80), np.array([0.5, 0.4, 0.3, 0.2, 0.1])
    series = filtered(values, origins)
    levels = Levels.of(series, origins, np.zeros((1, 80)), coefficients, np.ones(()))
    regression = levels.means[0, :, 0] + np.diff(levels.means[0]) @ coefficients
    members = np.column_stack([regression, levels.rivals[0]]) + levels.slope[0, :, None]
    prior = np.array([1 - 2 * constants.PRIOR_WEIGHT, *[constants.PRIOR_WEIGHT] * 2])
    weights = prior
    for t in range(12, 80):
        width = np.sqrt(np.pi / 2 / series.weights[0, t]) * series.size[0, t - 1]
        errors = series.adjusted[0, t] + series.excess[0, t] - members[t - 1]
        weights = weights + constants.FORGETTING * (prior - weights)
        weights = weights * stats.t.pdf(errors / width, constants.DEGREES_OF_FREEDOM)
        weights = weights / weights.sum()
        np.testing.assert_allclose(levels.shares[0, t], weights, atol=1e-9)
