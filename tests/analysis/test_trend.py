import numpy as np
import pandas as pd
import pymannkendall
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from aodgrid import AodgridError


def months(values, freq="MS"):
    dims = ("time", "site")[: np.ndim(values)]
    return xr.DataArray(
        values, {"time": pd.date_range("2003", periods=len(values), freq=freq)}, dims, name="aod550"
    )


@given(st.integers(0, 1000), st.integers(3, 15), st.sampled_from([0, 1, 6]))
def test_matches_pymannkendall(seed, years, decimals):
    rng = np.random.default_rng(seed)
    values = np.round(rng.normal(size=12 * years) + np.arange(12 * years) * 0.004, decimals)
    expected = pymannkendall.correlated_seasonal_test(values)
    assert months(values).aod.trend().p_value == pytest.approx(expected.p)

    values[rng.random(values.size) < 0.2] = np.nan
    expected, result = pymannkendall.seasonal_test(values), months(values).aod.trend(autocorrelation=False)
    np.testing.assert_allclose(
        [result.slope, result.p_value, result.tau], [expected.slope, expected.p, expected.Tau], atol=1e-9
    )


@pytest.mark.parametrize(("freq", "steps"), [("MS", 204), ("YS", 40)])
def test_persistent_noise_is_rarely_called_a_trend(freq, steps):
    noise = months(
        signal.lfilter([1], [1, -0.5], np.random.default_rng(0).normal(size=(steps, 1000)), axis=0), freq
    )
    assert (noise.aod.trend().p_value < 0.05).mean() < 0.12
    assert (noise.aod.trend(autocorrelation=False).p_value < 0.05).mean() > 0.18


def test_false_discoveries_are_controlled_over_the_map_for_any_chunks(no_compute):
    values = np.random.default_rng(0).normal(size=(144, 60)) + np.arange(144)[:, None] * np.linspace(
        0, 0.01, 60
    )
    values[:, 7] = np.nan
    result = months(values).aod.trend()
    tested = result.dropna("site")
    assert tested.sizes["site"] == 59
    np.testing.assert_allclose(tested.p_value_fdr, stats.false_discovery_control(tested.p_value))
    with no_compute():
        lazy = months(values).chunk(time=10, site=7).aod.trend()
    xr.testing.assert_equal(lazy.compute(), result)


def test_daily_data_give_a_slope_per_year():
    days = np.arange(3000)
    series = months(np.sin(2 * np.pi * days / 365.25) + 0.02 * days / 365.25, "D").assign_attrs(units="ppb")
    slope = series.aod.trend().slope
    assert slope == pytest.approx(0.02, rel=0.05)
    assert slope.units == "ppb year-1"


def test_too_short():
    with pytest.raises(AodgridError, match="at least 3 years"):
        months(np.arange(24.0)).aod.trend()


@given(st.integers(0, 1000), st.integers(8, 40), st.sampled_from([0.05, 0.2]))
def test_the_textbook_interval_matches_scipy(seed, years, alpha):
    values = np.random.default_rng(seed).normal(size=years) + 0.05 * np.arange(years)
    expected = stats.theilslopes(values, alpha=1 - alpha)
    result = months(values, "YS").aod.trend(alpha=alpha, autocorrelation=False)
    np.testing.assert_allclose(
        [result.slope, result.slope_lower, result.slope_upper],
        [expected.slope, expected.low_slope, expected.high_slope],
    )


@pytest.mark.parametrize("slope", [0, 0.03, 0.5])
@pytest.mark.parametrize(("freq", "by"), [("MS", None), ("MS", "season"), ("QS-DEC", None)])
def test_the_interval_covers_the_slope_and_agrees_with_the_test(freq, by, slope):
    per_year = 12 if freq == "MS" else 4
    rng = np.random.default_rng(0)
    noise = signal.lfilter([1], [1, -0.5], rng.normal(size=(18 * per_year, 1000)), axis=0)
    noise[rng.random(noise.shape) < 0.1] = np.nan
    result = months(noise + slope * np.arange(len(noise))[:, None] / per_year, freq).aod.trend(by=by)
    assert 0.91 < ((result.slope_lower < slope) & (slope < result.slope_upper)).mean() < 0.975
    assert (((result.slope_lower > 0) | (result.slope_upper < 0)) == (result.p_value < 0.05)).all()


def test_a_record_too_short_for_a_bound_gets_an_infinite_one():
    result = months([0.1, 0.3, 0.4], "YS").aod.trend()
    assert [result.slope_lower, result.slope, result.slope_upper] == [-np.inf, pytest.approx(0.15), np.inf]


def test_each_season_has_the_trend_of_its_own_months(no_compute):
    series = months(np.random.default_rng(0).normal(size=(155, 3)))[11:]
    result = series.aod.trend(by="season")
    assert result.season.values.tolist() == ["DJF", "MAM", "JJA", "SON"]
    for season in result.season.values:
        own = series[:, 1].where(series.time.dt.season == season, drop=True)
        expected, found = (
            pymannkendall.correlated_seasonal_test(own.values, 3),
            result.sel(season=season, site=1),
        )
        assert (found.slope, found.p_value) == pytest.approx((expected.slope, expected.p))
    np.testing.assert_allclose(
        result.p_value_fdr.values.ravel(), stats.false_discovery_control(result.p_value, axis=None)
    )

    late = series.where(series.time >= series.time[5]).aod.trend(by="season")
    with no_compute():
        lazy = series[5:].chunk(time=20).aod.trend(by="season")
    xr.testing.assert_equal(lazy.compute(), late)


@pytest.mark.filterwarnings("ignore:Maps have no coasts")
def test_a_map_of_trends_by_season_has_a_panel_for_each():
    cube = months(np.random.default_rng(0).random(72)).expand_dims(lat=[0, 1], lon=[0, 1, 2])
    figure = cube.aod.trend(by="season").aod.plot.map(download=False)
    assert [axes.get_title() for axes in figure.axes[:4]] == ["DJF", "MAM", "JJA", "SON"]


@pytest.mark.parametrize(
    ("freq", "by", "message"),
    [
        ("YS", "season", "within one season"),
        ("QS", "season", "within one season"),
        ("MS", "week", "Unknown grouping"),
    ],
)
def test_seasons_need_steps_within_them(freq, by, message):
    with pytest.raises(AodgridError, match=message):
        months(np.arange(48.0), freq).aod.trend(by=by)
