import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid.core.grid import SINUSOIDAL, with_crs
from aodgrid.models import Auto

FINE = {"lat": np.arange(95) / 10, "lon": np.arange(101) / 10, "size": 8}


def errors(array, horizon=1, **options):
    past = array.aod.backtest(horizon, "auto", start=array.time.values[-40], **options).sel(model="auto")
    return past.aod550 - past.aod550_observed


def rmse(error):
    return np.sqrt((error**2).mean()).item()


def in_place(array, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Auto, "follows_motion", False)
        return errors(array, **options)


def gain(array, **options):
    return rmse(errors(array, **options)) / rmse(in_place(array))


def test_a_forecast_is_nearly_as_good_as_one_that_knows_the_motion(plumes):
    array = plumes(drift=(2, 5)).aod550
    # The simulation's own conditional mean, for the cells whose air was on the map.
    logs = np.log(array / 0.3).shift(time=1, lat=2, lon=5)
    best = (0.3 * np.exp(0.9 * logs + 0.25 * 0.19 / 2) - array)[-40:, 2:, 5:]
    assert rmse(errors(array)[..., 2:, 5:]) < 1.2 * rmse(best) < 0.7 * rmse(in_place(array))


def test_motion_is_followed_through_clouds(plumes):
    assert gain(plumes(drift=(-2, 4), cloud=0.5).aod550) < 0.85


def test_motion_is_followed_on_a_fine_grid(plumes):
    assert gain(plumes(drift=(-5, 12), **FINE).aod550) < 0.8


def test_motion_is_followed_on_a_sinusoidal_grid(plumes):
    array = plumes(drift=(2, 4)).aod550.rename(lat="y", lon="x")
    assert gain(with_crs(array.assign_coords(y=1e5 * array.y, x=1e5 * array.x), SINUSOIDAL)) < 0.75


def test_plumes_cross_the_date_line(plumes):
    globe = plumes(lat=np.arange(-44.0, 45, 5), lon=np.arange(-177.5, 180, 5), drift=(0, 4)).aod550
    assert rmse(errors(globe)[..., :4]) < 0.7 * rmse(in_place(globe)[..., :4])
    pacific = plumes(lon=np.arange(162.0, 198), drift=(0, 4)).aod550
    stored = pacific.assign_coords(lon=(pacific.lon + 180) % 360 - 180).sortby("lon")
    np.testing.assert_allclose(stored.aod.forecast(2).aod550, pacific.aod.forecast(2).aod550)


@pytest.mark.parametrize(
    "options",
    [{"drift": (0, 0)}, {"drift": (20, 70), "gusts": 20}, {"drift": (9, 9), "gusts": 50, "size": 0.1}],
)
def test_maps_without_a_motion_to_follow_get_no_worse(plumes, options):
    assert gain(plumes(**options).aod550) < 1.005


def test_monthly_maps_are_forecast_in_place(plumes):
    array = plumes().aod550.assign_coords(time=pd.date_range("2010", periods=120, freq="MS"))
    xr.testing.assert_equal(errors(array), in_place(array))


def as_runs(wind, leads=3):
    steps = {"lead": pd.to_timedelta(range(leads + 1), "D")}
    runs = xr.concat([wind.shift(time=-k) for k in range(leads + 1)], "lead").assign_coords(steps)
    return runs.rename(time="init")


@pytest.mark.parametrize("form", [lambda wind: wind, as_runs, lambda wind: wind.mean(["lat", "lon"])])
def test_a_changing_wind_is_taken_from_the_covariates(plumes, form):
    ds = plumes(drift=(0, 1), gusts=3, cloud=0.3)
    assert gain(ds.aod550, future_covariates=form(ds[["u", "v"]])) < 0.8
    assert gain(ds.aod550) > 0.9


@pytest.mark.parametrize("other", ["persistence", "bayesian-ridge"])
def test_auto_follows_the_wind_as_a_member_of_an_ensemble(plumes, other):
    ds = plumes(121, gusts=3)
    past, wind = ds.aod550[:120], {"future_covariates": ds[["u", "v"]]}
    alone, both = (
        past.aod.fit(1, **wind),
        past.aod.fit(1, "weighted-average", members=["auto", other], **wind),
    )
    assert alone.describe()["wind"] == ["u", "v"]
    expected, found = (fitted.forecast(past, **wind).aod550 for fitted in (alone, both))
    assert rmse(found - expected) < 0.25 * rmse(expected - past.aod.forecast(1).aod550)
    np.testing.assert_allclose(
        past.aod.forecast(1, "weighted-average", members=["auto", other], **wind).aod550, found
    )


def test_a_wind_that_moves_nothing_does_no_harm(plumes):
    array, wind = plumes(drift=(2, 4)).aod550, plumes(gusts=4, seed=1)[["u", "v"]]
    assert rmse(errors(array, future_covariates=wind)) < 1.03 * rmse(errors(array))


def test_the_band_narrows_and_still_holds(plumes):
    array = plumes(160, drift=(2, 4), cloud=0.3).aod550
    past = array.aod.backtest(2, "auto", start="2020-04-20", quantiles=[0.05, 0.95])
    coverage = past.aod.score()["coverage"].sel(model="auto")
    assert ((coverage > 0.86) & (coverage < 0.94)).all()
    assert past.aod550.min() >= 0


@settings(max_examples=3)
@given(st.integers(30, 300), st.integers(9, 24), st.integers(13, 36))
def test_chunks_change_nothing(plumes, days, rows, columns):
    ds = plumes(272, gusts=1, cloud=0.3)
    array, options = ds.aod550[:270], {"quantiles": [0.1], "future_covariates": ds[["u", "v"]]}
    lazy = array.chunk(time=days, lat=rows, lon=columns).aod.forecast(2, **options)
    xr.testing.assert_equal(lazy.compute(), array.aod.forecast(2, **options))


def test_chunks_change_nothing_where_cells_are_merged(plumes, no_compute):
    array = plumes(60, drift=(-5, 12), cloud=0.3, **FINE).aod550
    with no_compute():
        lazy = array.chunk(time=25, lat=31, lon=47).aod.forecast(2)
    np.testing.assert_array_equal(lazy.aod550, array.aod.forecast(2).aod550)


@settings(max_examples=3)
@given(st.integers(250, 262))
def test_later_maps_change_no_forecast(plumes, origin):
    array = plumes(270, gusts=1, cloud=0.3).aod550
    changed = array.where(array.time <= array.time[origin], 3 * array.values[::-1])
    one, other = (
        cube.aod.backtest(2, "auto", start=array.time.values[250], refit=8).aod550.sel(
            init=slice(array.time[origin])
        )
        for cube in (array, changed)
    )
    xr.testing.assert_equal(one, other)


def test_a_saved_model_follows_the_motion_of_new_maps(plumes, tmp_path):
    fitted, later = plumes(drift=(2, 4)).aod550.aod.fit(horizon=2), plumes(drift=(-3, -3), seed=1).aod550
    assert "motion" in fitted.describe()["inputs"]
    fitted.save(tmp_path / "model")
    found = ag.load_model(tmp_path / "model").forecast(later[:-1]).aod550
    xr.testing.assert_equal(found, fitted.forecast(later[:-1]).aod550)
    assert rmse(found[0] - later[-1]) < 0.8 * rmse(later[:-1].mean("time") - later[-1])


def test_leads_past_the_life_of_a_plume_are_forecast_in_place(plumes, monkeypatch):
    array = plumes(drift=(2, 4)).aod550
    moving = array.aod.forecast(20, quantiles=[0.9])
    monkeypatch.setattr(Auto, "follows_motion", False)
    still = array.aod.forecast(20, quantiles=[0.9])
    xr.testing.assert_allclose(moving.isel(time=slice(12, None)), still.isel(time=slice(12, None)))


@pytest.mark.parametrize("factor", [1e-12, 1e15])
def test_the_units_do_not_matter(plumes, factor):
    array = plumes(drift=(2, 4), cloud=0.3).aod550.astype(float).rename("no2")
    found = (array * factor).aod.forecast(2).no2 / factor
    np.testing.assert_allclose(found, array.aod.forecast(2).no2, atol=1e-3)


@pytest.mark.parametrize("days", [2, 3, 12])
@pytest.mark.parametrize("value", [0.0, 0.4])
def test_flat_and_short_records_stay_flat(plumes, days, value):
    array = xr.full_like(plumes(days).aod550, value)
    np.testing.assert_allclose(array.aod.forecast(3).aod550, value, atol=1e-3)


@pytest.mark.parametrize(
    ("region", "before"), [("dust_belt", (0.1190, 0.1235)), ("east_asia", (0.0998, 0.1046))]
)
def test_real_plumes_are_forecast_better_than_by_the_first_release(data, region, before):
    ds = xr.load_dataset(data / "records" / f"cams_{region}.nc")
    for array, limit in zip((ds.aod550, ds.aod550.where(~ds.cloud)), before, strict=True):
        past = array.aod.backtest(4, "auto", start="2026-07-29").sel(model="auto")
        assert rmse(past.aod550 - past.aod550_observed) < (0.91 if region == "dust_belt" else 0.98) * limit
