from dataclasses import dataclass

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import example, given
from hypothesis import strategies as st

from aodgrid import AodgridError
from aodgrid.models.base import Fitted, Forecaster, Prediction


@dataclass(frozen=True)
class Constant(Forecaster, Fitted):
    """Forecasts ``value``, with quantiles in the wrong order."""

    value: float = -5.0

    def fit(self, panel, horizon):
        return self

    def predict(self, panel, origins, horizon, quantiles=()):
        mean = np.full((len(origins), horizon, panel.n_series), self.value)
        bounds = np.array([mean - level for level in quantiles]) if quantiles else None
        return Prediction(mean, np.zeros(mean[:, 0].shape, np.int8), bounds)


@dataclass(frozen=True)
class FromTheSouth(Forecaster, Fitted):
    """Forecasts the last value of the cell two rows to the south."""

    scope = "pooled"
    halo = 2

    def fit(self, panel, horizon):
        return self

    def predict(self, panel, origins, horizon, quantiles=()):
        last = dict(zip(map(tuple, panel.cells), panel.values[:, -1], strict=True))
        mean = np.array([last.get((row - 2, column), np.nan) for row, column in panel.cells])
        return Prediction(np.tile(mean, (1, horizon, 1)), np.zeros((1, panel.n_series), np.int8))


def series(values, name="aod550", freq="D"):
    return xr.DataArray(values, {"time": xr.date_range("2020", periods=len(values), freq=freq)}, name=name)


def test_a_map_forecast_continues_the_cube(cube):
    cube[:, 0, 0] = np.nan
    result = cube.astype("float32").aod.forecast(3, "climatology", quantiles=[0.95, 0.05])
    assert result.aod550.dims == ("time", "lat", "lon")
    assert result.aod550.dtype == np.float32
    assert list(result.indexes["time"]) == list(pd.date_range("2016-01", periods=3, freq="MS"))
    assert result.lead.values.tolist() == [1, 2, 3]
    assert result.init == np.datetime64("2015-12-01")
    assert result.aod550_quantiles.dims == ("quantile", "time", "lat", "lon")
    assert result["quantile"].values.tolist() == [0.05, 0.95]
    np.testing.assert_allclose(result.aod550, cube.groupby("time.month").mean()[:3], rtol=1e-6)
    assert result.status.attrs["flag_meanings"] == "fitted fell_back too_few_data stale"
    assert result.status.values.ravel().tolist() == [2] + [0] * 29


def test_anyones_layout_gives_the_same_forecast(cube):
    cube[40] = np.nan
    odd = cube.drop_isel(time=40).isel(lat=slice(None, None, -1)).rename(lat="latitude", lon="longitude")
    odd = odd.assign_coords(time=odd.time + np.timedelta64(14, "D")).transpose("longitude", "time", ...)
    xr.testing.assert_allclose(odd.aod.forecast(2, "climatology"), cube.aod.forecast(2, "climatology"))


@pytest.mark.parametrize("model", ["seasonal-naive", "arima", "auto", "eof-arima"])
@pytest.mark.parametrize("chunks", [{"time": 10}, {"lat": 4, "lon": 2}])
def test_dask_stays_lazy_and_equals_numpy(cube, model, chunks, no_compute, small_blocks):
    with no_compute():
        lazy = cube.chunk(chunks).aod.forecast(2, model, quantiles=[0.1, 0.9])
    assert lazy.aod550.chunks
    xr.testing.assert_identical(lazy.compute(), cube.aod.forecast(2, model, quantiles=[0.1, 0.9]))


@pytest.mark.parametrize("model", ["climatology", "auto"])
def test_a_large_cube_chunked_by_time_is_read_once_through_scratch_files(
    cube, model, small_blocks, monkeypatch, tmp_path
):
    monkeypatch.setattr("aodgrid.timeseries.scratch.MEMORY_BYTES", 0)
    files = []

    def read(block):
        files.append(len(list(tmp_path.iterdir())))
        return block

    lazy = cube.chunk(time=9, lat=4)
    lazy.data = lazy.data.map_blocks(read, meta=lazy.data._meta)
    with dask.config.set(temporary_directory=str(tmp_path), scheduler="sync"):
        xr.testing.assert_identical(lazy.aod.forecast(2, model).compute(), cube.aod.forecast(2, model))
    assert len(files) == 16
    assert max(files) > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("lazy", [False, True])
def test_blocks_see_their_neighbours(made_up, small_blocks, lazy):
    cube = made_up(gaps=0, lat=np.arange(9.0), lon=np.arange(5.0))
    result = (cube.chunk(lat=2) if lazy else cube).aod.forecast(1, FromTheSouth())
    np.testing.assert_array_equal(result.aod550[0], cube[-1].shift(lat=2))


def test_further_dimensions_are_more_series(made_up, small_blocks):
    data = made_up(layer=["x", "y"], lat=[1.0, 2.0, 3.0], lon=[4.0, 5.0])
    for given_data in (data, data.chunk(time=20, lat=2)):
        result = given_data.aod.forecast(1, "persistence")
        np.testing.assert_array_equal(
            result.aod550[0], data.to_series().dropna().groupby(["layer", "lat", "lon"]).last().to_xarray()
        )


def test_details_become_variables_that_are_not_taken_for_the_forecast(sites):
    result = sites.rename("no2").aod.forecast(2, "arima", order=(1, 0, 0))
    assert result.order_p.values.tolist() == [1, 1, 1]
    assert result.order_p.attrs["describes"] == "no2"


def test_an_unfinished_last_period_is_left_out():
    monthly = series([0.2] * 60 + [0.9] * 5).aod.composite("MS")
    result = monthly.aod.forecast(1, "persistence")
    assert result.init == np.datetime64("2020-02-01")
    assert result.aod550.item() == pytest.approx(0.2)


def test_filled_and_infinite_values_are_gaps():
    data = series([0.1, 0.2, np.inf, 0.7]).assign_coords(filled=("time", [False, False, False, True]))
    assert data.aod.forecast(1, "persistence").aod550.item() == 0.2


@pytest.mark.parametrize(
    ("name", "lowest", "floor"),
    [
        ("aod550", 0.1, 0),
        ("no2", 0.0, 0),
        ("aod550", -0.04, -0.04),
        ("aod550", -0.3, -5),
        ("no2", -1e-6, -5),
        ("aod550_anomaly", 0.1, -5),
        ("temperature", 3.0, -5),
    ],
)
def test_nothing_falls_below_what_the_quantity_can_be(name, lowest, floor):
    result = series([4.0, lowest, 4.0], name).aod.forecast(1, Constant(), quantiles=[0.25, 0.75])
    assert result[name].item() == floor
    expected = [-5.75, -5.25] if floor == -5 else [floor, floor]
    assert result[f"{name}_quantiles"].values.ravel().tolist() == expected


def test_the_floor_of_a_backtest_comes_from_the_past_alone():
    past = series([1.0, 1, 1, -1, 1, 1], "no2").aod.backtest(1, Constant(), start="2020-01-02")
    assert past.no2.sel(model="constant").values.ravel().tolist() == [0, 0, 0, -5, -5]


@given(
    st.lists(st.floats(0, 5) | st.just(np.nan), min_size=3, max_size=40).filter(
        lambda v: np.isfinite(v).any()
    ),
    st.sampled_from(["persistence", "climatology"]),
    st.sampled_from(["h", "D", "W-MON"]),
)
@example([1e-259, np.nan, np.nan], "climatology", "h")
def test_quantiles_are_finite_ordered_and_not_negative(values, model, freq):
    bounds = series(values, freq=freq).aod.forecast(30, model, quantiles=[0.01, 0.5, 0.99]).aod550_quantiles
    assert (bounds >= 0).all()
    assert (bounds.diff("quantile") >= 0).all()


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
def test_results_read_back_unchanged(cube, tmp_path, suffix):
    past = cube.aod.backtest(2, "seasonal-naive", quantiles=[0.1, 0.9])
    results = [
        cube.aod.forecast(2, "arima", quantiles=[0.1, 0.9]),
        past,
        past.aod.score(by="season", against="all"),
    ]
    for number, result in enumerate(results):
        result.aod.export(tmp_path / f"{number}.{suffix}")
        with xr.open_dataset(tmp_path / f"{number}.{suffix}", decode_coords="all") as back:
            xr.testing.assert_equal(back, result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"horizon": 1.5}, "horizon must be a whole number"),
        ({"horizon": 10**9}, "100,000"),
        ({"horizon": 5000}, "2262"),
        ({"model": "arma"}, "Did you mean 'arima'"),
        ({"model": ["arima", "auto"]}, "use backtest"),
        ({"model": "seasonal-naive", "season": 3}, "Did you mean 'season_length'"),
        ({"model": "seasonal-naive", "season_length": 100}, "at least 100 time steps"),
        ({"lags": 3}, "not an option of the model 'persistence'"),
        ({"quantiles": [5, 95]}, "between 0 and 1"),
        ({"quantiles": "0.5"}, "between 0 and 1"),
        ({"covariates": ["wind"]}, "takes no covariates"),
        ({"var": "aod"}, "Did you mean 'aod550'"),
    ],
)
def test_bad_arguments_are_explained(sites, options, message):
    with pytest.raises(AodgridError, match=message):
        sites.to_dataset().aod.forecast(**{"horizon": 1, "model": "persistence"} | options)


def test_bad_data_are_explained(sites):
    stamps = pd.to_datetime(["2020-01-01 03:10:00", "2020-01-02 04:55:00", "2020-01-04 02:20:07"])
    cases = {
        "irregular": xr.DataArray([1.0, 2, 3], {"time": stamps}),
        "'time' dimension": sites.isel(time=0),
        "no observed values": sites * np.nan,
        "no time steps": sites.isel(time=[]),
        "empty": sites.isel(site=[]),
        "name 'model'": sites.rename(site="model"),
    }
    for message, data in cases.items():
        with pytest.raises(AodgridError, match=message):
            data.aod.forecast(1, "persistence")


def test_a_result_past_the_limit_is_refused_with_its_size(made_up):
    data = made_up(3, "h", site=np.arange(50_000))
    with pytest.raises(AodgridError, match="40 GB"):
        data.aod.forecast(100_000, "persistence")


@pytest.mark.parametrize(
    ("name", "attrs", "signed"),
    [
        ("t2m", {"units": "degC"}, True),
        ("x", {"units": "°C"}, True),
        ("u10", {"units": "m s**-1"}, True),
        ("x", {"standard_name": "northward_wind"}, True),
        ("aod_change", {}, True),
        ("x", {"standard_name": "wind_speed", "units": "m s-1"}, False),
        ("x", {"units": "ug m-3"}, False),
        ("aod550", {}, False),
    ],
)
def test_the_floor_comes_from_what_the_quantity_is(name, attrs, signed):
    values = np.linspace(5, 0.25, 60) + np.resize([0, 0.005], 60)
    falling = xr.DataArray(values, {"time": pd.date_range("2020", periods=60)}, name=name, attrs=attrs)
    last = falling.aod.forecast(20, "arima", order=(0, 1, 0), constant=True)[name][-1]
    assert last == pytest.approx(0.25 - 20 * 4.75 / 59 if signed else 0, abs=0.02)
