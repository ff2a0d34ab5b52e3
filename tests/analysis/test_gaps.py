import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from aodgrid import AodgridError
from aodgrid.analysis.gaps import METHODS
from aodgrid.core.marks import observed

nan = np.nan


def series(values, freq="D"):
    time = xr.date_range("2020-01-01", periods=len(values), freq=freq)
    return xr.DataArray(np.array(values, float), {"time": time}, name="aod550", attrs={"units": "1"})


@pytest.fixture
def truth():
    random = np.random.default_rng(0)
    coords = {"time": xr.date_range("2010-01", periods=48, freq="MS"), "lat": range(9), "lon": range(10)}
    return xr.DataArray(
        np.tensordot(random.random((48, 2)), random.random((2, 9, 10)), 1), coords, name="aod550"
    )


@pytest.fixture
def cube(truth):
    return truth.where(np.random.default_rng(1).random(truth.shape) > 0.3).astype(np.float32)


@given(st.lists(st.one_of(st.just(nan), st.floats(0, 5)), min_size=3, max_size=40))
def test_linear_and_neighbours_match_pandas(values):
    monthly = series(values, "MS")
    table = monthly.to_series()
    line = table.interpolate("time", limit_area="inside")
    np.testing.assert_allclose(monthly.aod.fill_gaps("linear"), line, atol=1e-9)
    np.testing.assert_allclose(monthly.aod.fill_gaps("linear", ends=True), line.ffill().bfill(), atol=1e-9)
    np.testing.assert_allclose(
        monthly.aod.fill_gaps("neighbours"), (table.ffill() + table.bfill()) / 2, atol=1e-9
    )


@pytest.mark.parametrize("limit", [2, "2D", pd.Timedelta(hours=60)])
def test_a_gap_past_the_limit_is_left_whole(limit):
    result = series([nan, 1, nan, nan, 4, nan, nan, nan, 8]).aod.fill_gaps("linear", limit=limit)
    np.testing.assert_allclose(result, [nan, 1, 2, 3, 4, nan, nan, nan, 8])
    assert np.flatnonzero(result.filled).tolist() == [2, 3]


def test_absent_rows_are_gaps():
    result = series([1, 2, 3, 4, 5]).drop_isel(time=2).aod.fill_gaps()
    assert (result[2], result.filled[2]) == (3, True)


@pytest.mark.parametrize(("freq", "period", "gap"), [("MS", 12, 5), ("D", 365.25, 150), ("h", 24, 10)])
def test_seasonal_follows_the_cycle_through_a_long_gap_and_the_end(freq, period, gap):
    whole = series(0.4 + 0.3 * np.sin(2 * np.pi * np.arange(int(5 * period)) / period), freq)
    gappy = whole.copy()
    gappy[int(period) : int(period) + gap] = gappy[-3:] = nan
    np.testing.assert_allclose(gappy.aod.fill_gaps("seasonal"), whole, atol=0.01)


def test_seasonal_beats_a_line_and_the_climatology_on_persistent_anomalies():
    random = np.random.default_rng(0)
    usual = 2 + np.sin(2 * np.pi * np.arange(600) / 12)
    whole = series(usual + np.convolve(random.normal(0, 0.1, 600), 0.8 ** np.arange(40))[:600], "MS")
    gappy = whole.where(random.random(600) > 0.4)
    guesses = (gappy.aod.fill_gaps("seasonal"), gappy.aod.fill_gaps("linear"), gappy.fillna(usual))
    seasonal, *others = (float((guess - whole).std()) for guess in guesses)
    assert seasonal < 0.8 * min(others)


def test_eof_fills_from_the_fit_of_decompose(cube, truth):
    np.testing.assert_allclose(cube.aod.fill_gaps("eof"), truth, atol=1e-4)
    rebuilt = cube.aod.decompose("eof", 1).aod.reconstruct().aod550.clip(0)
    np.testing.assert_allclose(cube.aod.fill_gaps("eof", n_modes=1), cube.fillna(rebuilt), atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_observations_stay_and_fills_are_marked_on_numpy_and_dask(method, cube):
    if method == "transport":
        cube = cube.assign_coords(time=pd.date_range("2020", periods=len(cube)))
    cube[:, 0, 0] = nan
    before = cube.copy()
    result = cube.aod.fill_gaps(method)
    xr.testing.assert_identical(cube, before)
    assert (result.dtype, result.dims, result.filled.dims) == (np.float32, cube.dims, cube.dims)
    np.testing.assert_array_equal(observed(result), cube)
    np.testing.assert_array_equal(result.filled, cube.isnull() & result.notnull())
    assert result[:, 0, 0].isnull().all() and result.filled.mean() > 0.25
    lazy = cube.chunk(time=5, lat=4).aod.fill_gaps(method)
    assert lazy.chunks is not None
    xr.testing.assert_allclose(lazy, result)


def test_filling_in_time_computes_nothing(cube, no_compute):
    with no_compute():
        assert cube.chunk(time=5).to_dataset().aod.fill_gaps("seasonal").filled.chunks is not None


def test_a_second_fill_keeps_the_first_and_its_marks(cube):
    cube[20] = nan
    first = cube.aod.fill_gaps("eof")
    second = first.aod.fill_gaps("linear")
    assert first[20].isnull().all() and second[20].notnull().all()
    np.testing.assert_array_equal(second.drop_isel(time=20), first.drop_isel(time=20))
    np.testing.assert_array_equal(second.filled, cube.isnull())


def test_fills_never_reach_a_forecast_or_a_decomposition(cube):
    filled = cube.aod.fill_gaps("linear")
    for call in (lambda c: c.aod.forecast(2, "climatology").aod550, lambda c: c.aod.decompose().scores):
        np.testing.assert_array_equal(call(filled), call(cube))


def test_other_variables_keep_their_values_and_stay_observed():
    ds = xr.Dataset({"aod550": series([1, nan, 3, 4]), "wind": series([5, 6, nan, 8])})
    result = ds.aod.fill_gaps()
    np.testing.assert_array_equal(observed(result.wind), [5, 6, nan, 8])
    both = result.aod.fill_gaps(var="wind")
    np.testing.assert_array_equal(both.wind, [5, 6, 7, 8])
    assert observed(both.wind)[2].isnull() and observed(both.aod550)[1].isnull()


def test_a_fill_is_not_negative_unless_the_quantity_can_be():
    values = np.tile([1.0, 1, 1, 1, 1, 0.05, 1, 1, 1, 1, 1, 1], 6)
    values[36:48] = 0.05
    values[41] = nan
    assert series(values, "MS").aod.fill_gaps("seasonal")[41] == 0
    assert series(values, "MS").rename("temperature").aod.fill_gaps("seasonal")[41] < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "liner"}, "Did you mean 'linear'"),
        ({"limit": 0}, "limit must be"),
        ({"limit": "soon"}, "limit must be"),
        ({"limit": "1h"}, "at least one step"),
        ({"n_modes": 3}, "not n_modes"),
        ({"ends": "both"}, "ends must be"),
        ({"method": "eof"}, "cube or several series"),
    ],
)
def test_bad_input_names_the_cause(options, message):
    with pytest.raises(AodgridError, match=message):
        series([1, nan, 3]).aod.fill_gaps(**options)


@pytest.mark.parametrize("method", ["linear", "neighbours"])
def test_a_wind_direction_is_filled_across_north(method):
    wind = series([350, nan, 30]).rename("wd").assign_attrs(standard_name="wind_from_direction")
    np.testing.assert_allclose(wind.aod.fill_gaps(method), [350, 10, 30])


def test_a_limit_in_months_is_not_read_as_milliseconds():
    months = series([1, nan, nan, 1, nan, nan, nan, 1], "MS")
    assert int(months.aod.fill_gaps(limit="2MS").filled.sum()) == 2
