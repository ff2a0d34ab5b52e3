"""Future covariates, from what users give to what models see. Archives with leads are simulated."""

import pickle
import warnings

import dask
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot as plt
from matplotlib.text import Text

import aodgrid as ag
from aodgrid.analysis.alignment.steps import runs_on_steps
from aodgrid.cli import main
from aodgrid.models.base import Forecaster, Status
from aodgrid.models.baselines import Persistence
from aodgrid.simulate.runs import write_cams

DAYS = pd.date_range("2020-01-01", periods=306, unit="ns")
N = 300


def field(time=DAYS, seed=0, name="wind", units="m s-1", **dims):
    values = np.random.default_rng(seed).normal(5, 1, (len(time), *map(len, dims.values())))
    return xr.DataArray(values, {"time": time, **dims}, name=name, attrs={"units": units})


def driven(wind, seed=1):
    noise = np.random.default_rng(seed).normal(0, 0.03, wind.shape)
    return (1 - 0.1 * wind + noise).isel(time=slice(N)).rename("aod550").drop_attrs(deep=False)


def archive(record, error=0.1, seed=2):
    """Runs at 00 and 12 UTC, every 6 hours to 120, as the Atmosphere Data Store lays them out."""
    init = xr.DataArray(pd.date_range(DAYS[0], periods=2 * N, freq="12h"), dims="forecast_reference_time")
    lead = xr.DataArray(pd.to_timedelta(np.arange(0, 121, 6), "h"), dims="forecast_period")
    valid = init + lead
    runs = record.sel(time=valid.dt.floor("D")).drop_vars("time").transpose(*lead.dims, *init.dims, ...)
    runs = runs.copy(data=runs.data + np.random.default_rng(seed).normal(0, error, runs.shape))
    runs = runs.assign_coords(forecast_reference_time=init, forecast_period=lead, valid_time=valid)
    if "lat" in runs.dims:
        runs = runs.isel(lat=slice(None, None, -1)).rename(lat="latitude", lon="longitude")
    return runs.to_dataset()


WIND = field()
AOD = driven(WIND)
GRID = {"lat": np.arange(4) + 30.5, "lon": np.arange(6) + 35.5}
WINDS = field(**GRID)


def seen(data, future, horizon=2, **options):
    """The panel that a model is given."""
    panels = []

    class Spy(Forecaster):
        takes_future = True
        scope = "map"

        def fit(self, panel, horizon):
            panels.append(panel)
            return Persistence().fit(panel, horizon)

    data.aod.fit(horizon, Spy(), future_covariates=future, **options)
    return panels[0]


def now(data, future, name="wind"):
    return seen(data, future).future[name][..., 0].T


def test_a_record_is_a_view_that_all_cells_share_even_after_a_journey():
    panel = seen(driven(WINDS), WIND, horizon=50)
    halves = pickle.loads(pickle.dumps(panel.take(np.arange(9)).followed_by([panel.take(slice(9, None))])))
    for known in (panel.future["wind"], halves.future["wind"]):
        assert (known.shape, known.strides) == ((24, N, 52), (0, 8, 8))
        np.testing.assert_array_equal(known[7, -1, :8], [*WIND[N - 1 :].values, np.nan])
    own = seen(driven(WINDS), WINDS).take(np.array([5, 2])).future["wind"]
    assert own.strides[1:] == (8, 8)
    np.testing.assert_allclose(own[:, 10, 3], WINDS[13, 0, [5, 2]])


def test_hours_become_days_and_part_of_a_day_is_no_day():
    hours = field(pd.date_range(DAYS[0], periods=24 * N + 36, freq="h"))
    hours[30], hours[48:60] = np.nan, np.nan
    expected = hours.resample(time="D").mean().values
    expected[[2, -1]] = np.nan
    known = seen(AOD, hours.rename(time="valid_time")).future["wind"][0]
    np.testing.assert_allclose([*known[:, 0], *known[-1, 1:3]], expected)
    assert AOD.aod.forecast(1, future_covariates=hours).status == Status.FITTED
    assert AOD.aod.forecast(2, future_covariates=hours).status == Status.FELL_BACK


def test_days_become_months(made_up):
    days = field(pd.date_range("2010-01-01", "2016-02-10"))
    known = seen(made_up(), days).future["wind"][0]
    np.testing.assert_allclose([*known[:, 0], known[-1, 1]], days.resample(time="MS").mean()[:-1])
    assert np.isnan(known[-1, 2])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([3, 6, 24]), st.sampled_from([12, 24, 48]), st.floats(0, 0.5))
def test_each_moment_comes_from_the_latest_run_that_had_started(seed, hours, every, absent):
    random = np.random.default_rng(seed)
    init = pd.date_range("2019-12-30", periods=12, freq=f"{max(every, hours)}h", unit="ns")
    lead = pd.to_timedelta(np.arange(0, 73, hours), "h").as_unit("ns")
    values = random.random((len(init), len(lead)))
    values[random.random(len(init)) < absent] = np.nan
    values[random.random(values.shape) < absent / 5] = np.nan
    found = runs_on_steps("x", xr.DataArray(values, {"init": init, "lead": lead}), DAYS[:9], 4)
    for origin, ahead in np.ndindex(6, 4):
        best = {}
        for run, column in np.ndindex(values.shape):
            valid = init[run] + lead[column]
            usable = init[run] < DAYS[origin + 1] and np.isfinite(values[run, column])
            if usable and valid.normalize() == DAYS[origin + ahead]:
                best[valid] = values[run, column]
        expected = np.mean(list(best.values())) if len(best) == 24 // hours else np.nan
        np.testing.assert_allclose(found[origin, ahead], expected)


def test_leads_that_thin_out_stand_for_the_time_until_the_next():
    hours = np.r_[0:24, 24:48:3]
    run = xr.DataArray([hours * 1.0], {"init": DAYS[:1], "lead": pd.to_timedelta(hours, "h")})
    np.testing.assert_allclose(runs_on_steps("x", run, DAYS[:3], 3)[0], [11.5, 34.5, np.nan])


def test_a_record_beside_runs_supplies_only_the_past():
    runs = archive(WIND).isel(forecast_reference_time=slice(400, None))
    panel = seen(AOD, [runs, WIND])
    assert panel.perfect == ()
    np.testing.assert_array_equal(panel.future["wind"][0, :, 0], WIND[:N])
    np.testing.assert_array_equal(panel.future["wind"][..., 1:], seen(AOD, runs).future["wind"][..., 1:])
    assert np.isnan(panel.future["wind"][0, :200, 1:]).all()
    assert "perfect_covariates" not in AOD.aod.backtest(2, future_covariates=[runs, WIND]).attrs


def test_single_runs_and_files_equal_their_archive(tmp_path):
    runs, cube = archive(WINDS), driven(WINDS)
    expected = seen(cube, runs).future["wind"]
    runs.to_netcdf(tmp_path / "runs.nc")
    np.testing.assert_allclose(seen(cube, ag.open_cube(tmp_path / "runs.nc")).future["wind"], expected, 1e-6)
    pieces = [runs.isel(forecast_reference_time=part) for part in (-1, slice(-2), [-2])]
    np.testing.assert_array_equal(seen(cube, pieces).future["wind"], expected)


def test_sites_take_their_cell_their_label_or_the_nearest_station():
    points = {"a": (36.4, 31.2), "b": (39.9, 33.7), "off": (50, 10)}
    local = WINDS.aod.at(points).wind
    sites = driven(local).fillna(AOD)
    expected = local[:N].values
    np.testing.assert_array_equal(now(sites, WINDS), expected)
    np.testing.assert_array_equal(now(sites.sel(site="b"), WINDS), expected[:, 1:2])
    labelled = local.sel(site=["b", "a"]).drop_vars(["lat", "lon"]).rename(site="region")
    np.testing.assert_array_equal(now(sites, labelled), expected)
    stations = local[:, [1, 0]].assign_coords(site=["x", "y"], lat=("site", [33.6, 31.3]))
    np.testing.assert_array_equal(now(sites, stations), expected)
    assert sites.aod.forecast(2, future_covariates=WINDS).status.values.tolist() == [0, 0, 1]


def test_regions_are_averaged_over_their_outlines():
    regions = {"wedge": shapely.Polygon([(35, 30), (41, 30), (35, 34)]), "box": (36, 31, 38.5, 33)}
    means, expected = driven(WINDS).aod.region_mean(regions), WINDS[:N].aod.region_mean(regions).wind
    np.testing.assert_allclose(now(means, WINDS), expected)
    np.testing.assert_allclose(now(means.sel(region="box"), WINDS)[:, 0], expected[:, 1])
    np.testing.assert_allclose(now(driven(WINDS).aod.region_mean(regions["wedge"]), WINDS), expected[:, :1])


def test_cells_take_the_mean_of_finer_ones_and_the_value_of_a_coarser_one():
    coarse = WINDS.coarsen(lat=2, lon=2).mean()
    np.testing.assert_allclose(now(driven(coarse), WINDS), coarse[:N].values.reshape(N, -1), rtol=3e-3)
    repeated = coarse[:N].values.repeat(2, 1).repeat(2, 2).reshape(N, -1)
    np.testing.assert_allclose(now(driven(WINDS), coarse), repeated)


def test_projected_cells_find_their_place():
    import rioxarray  # noqa: F401

    # In Web Mercator, these cells lie within those of 31-32 N and 36-37 E, and of 37-38 E.
    flat = field(y=[3.72e6, 3.68e6], x=[4.08e6, 4.158e6]).rio.write_crs("EPSG:3857")
    np.testing.assert_allclose(now(driven(flat), WINDS), np.tile(WINDS[:N, 1, 1:3], 2))
    back = now(driven(WINDS), flat).reshape(N, 4, 6)
    assert np.argwhere(np.isfinite(back[0])).tolist() == [[1, 1], [1, 2]]


def test_cells_without_the_covariate_fall_back():
    found = driven(WINDS).aod.forecast(2, future_covariates=WINDS.where(WINDS.lon > 36))
    assert found.aod550.notnull().all()
    assert (found.status == (found.lon < 36)).all()


def test_angles_categories_and_companions():
    hours = pd.date_range(DAYS[0], periods=2 * len(DAYS), freq="12h")
    weather = xr.Dataset(
        {
            "wind_direction": ("time", np.tile([350.0, 10], len(DAYS))),
            "sky": ("time", np.tile(["clear", "rain", "rain", "rain"], len(DAYS) // 2)),
            "snow": ("time", np.ones(len(hours), "i1"), {"flag_values": [0, 1]}),
            "n_obs": ("time", np.ones(len(hours), int)),
            "wind_direction_std": ("time", np.ones(len(hours))),
        },
        {"time": hours},
    )
    first = {name: round(known[0, 0, 0], 9) for name, known in seen(AOD, weather).future.items()}
    angles = {"sin(wind_direction)": 0, "cos(wind_direction)": 1}
    assert first == angles | {"sky=clear": 0.5, "sky=rain": 0.5, "snow=1.0": 1}


def test_with_names_the_forecast_starts_after_the_last_observation():
    both = xr.merge([AOD, WIND], join="outer")
    expected = AOD.aod.forecast(3, future_covariates=WIND).aod550
    xr.testing.assert_allclose(both.aod.forecast(3, future_covariates="wind").aod550, expected)
    xr.testing.assert_allclose(both.chunk().aod.forecast(3, future_covariates=["wind"]).aod550, expected)


def test_fills_are_gaps_and_what_saw_the_future_is_refused():
    filled = WIND.where(WIND.time != DAYS[9]).aod.fill_gaps()
    assert np.isnan(now(AOD, filled)[9])
    with pytest.raises(ag.AodgridError, match="'wind' has seen the future"):
        AOD.aod.backtest(2, future_covariates=WIND.assign_attrs(seen_future="it was smoothed"))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("model", ["auto", "arima"])
def test_lazy_equals_eager(model):
    cube = driven(WINDS)[:, :2, :2]
    future = [archive(WINDS), field(seed=5, name="rain", **GRID), field(seed=6, name="index")]
    options = {"order": (1, 0, 0)} if model == "arima" else {}
    expected = cube.aod.backtest(2, model, step=20, future_covariates=future, **options)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
        lazy = [part.chunk(dict.fromkeys(part.dims, 100)) for part in future]
        found = cube.chunk(time=70).aod.backtest(2, model, step=20, future_covariates=lazy, **options)
    xr.testing.assert_allclose(found.compute(), expected)


def test_a_record_is_an_upper_bound_wherever_its_scores_appear(tmp_path):
    past = AOD.aod.backtest(2, future_covariates=WIND, thresholds=[0.5])
    scores = past.aod.score()
    assert past.perfect_covariates == scores.perfect_covariates == "wind"
    assert (scores.skill_climatology.sel(model="auto") > 0.5).all()
    figures = [getattr(past.aod.plot, name)() for name in ("forecast", "scatter", "errors", "reliability")]
    for figure in (*figures, scores.aod.plot.skill(), scores.rmse.aod.plot.skill()):
        assert any("Upper bound" in text.get_text() for text in figure.findobj(Text))
    plt.close("all")
    scores.aod.export(tmp_path / "scores.csv")
    assert set(pd.read_csv(tmp_path / "scores.csv").perfect_covariates) == {"wind"}
    tuned = AOD.aod.tune(2, "bayesian-ridge", {"lags": [2, 3]}, future_covariates=WIND)
    assert "upper bound" in repr(tuned)
    assert set(tuned.trials.perfect_covariates) == {"wind"}


def test_the_command_line_takes_files_and_names(tmp_path, capsys):
    cube, runs, both = (str(tmp_path / name) for name in ("cube.nc", "runs.nc", "both.csv"))
    driven(WINDS).to_netcdf(cube)
    archive(WINDS).to_netcdf(runs)
    xr.merge([AOD, WIND], join="outer").to_dataframe().to_csv(both)
    assert main(["backtest", cube, "--mean", "--horizon", "2", "--future-covariates", runs]) == 0
    assert "Upper bound" not in capsys.readouterr().out
    assert main(["backtest", both, "--horizon", "2", "--future-covariates", "wind"]) == 0
    assert "Upper bound" in capsys.readouterr().out
    assert main(["forecast", both, "--horizon", "2", "--future-covariates", "wind"]) == 0
    assert f"{DAYS[N]:%Y-%m-%d}" in capsys.readouterr().out


@pytest.mark.parametrize("source", ["cams", "cams/runs.zip"])
def test_the_command_line_takes_a_zip_from_the_data_store(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    write_cams("cams/runs.zip", region=(35, 30, 36, 31), inits=DAYS[N - 20 : N], hours=[0, 24, 48])
    AOD.assign_coords(lat=30.4, lon=35.6).to_netcdf("site.nc")
    assert main(["forecast", "site.nc", "--horizon", "2", "--future-covariates", source, "-o", "new.nc"]) == 0
    expected = ag.open_series("site.nc").aod.forecast(2, future_covariates=ag.open_cube(source))
    np.testing.assert_allclose(xr.load_dataset("new.nc").aod550, expected.aod550)


@pytest.mark.parametrize(
    "note",
    [
        {"forecast_period": np.timedelta64(0, "ns")},
        {"step": np.timedelta64(0, "ns")},
        {"forecast_reference_time": DAYS[0]},
    ],
)
def test_what_a_model_run_notes_of_itself_stays_out_of_new_forecasts(note):
    noted = driven(WINDS).assign_coords(note)
    xr.testing.assert_equal(
        noted.aod.forecast(2, "climatology"), driven(WINDS).aod.forecast(2, "climatology")
    )
    past = driven(WINDS).aod.backtest(2, "persistence")
    xr.testing.assert_equal(noted.aod.backtest(2, "persistence"), past)
    earlier = past.assign_coords(note)[list(past)]
    np.testing.assert_array_equal(earlier.aod.score().rmse, past.aod.score().rmse)


def test_the_quantity_itself_is_the_baseline_guidance():
    truth = (30 * (2 - 0.1 * WIND)).rename("pm25").assign_attrs(units="ug m-3")
    runs = archive((truth * 1e-9).rename("pm2p5").assign_attrs(units="kg m**-3"), error=2e-9)
    runs = runs.isel(forecast_reference_time=slice(560))
    past = truth[:N].aod.backtest(2, start=DAYS[150], future_covariates=runs, quantiles=[0.05, 0.95])
    guidance, covered = past.sel(model="guidance"), {"init": slice(DAYS[279])}
    scores = past.sel(covered).aod.score().sel(model="guidance")
    # A day is the mean of four values that are each 2 off.
    np.testing.assert_allclose(scores.rmse, 1, atol=0.2)
    np.testing.assert_allclose(scores.coverage, 0.9, atol=0.08)
    assert (guidance.status.sel(covered) == Status.FITTED).all()
    assert guidance.status[-1] == Status.FELL_BACK
    np.testing.assert_array_equal(guidance.pm25[-1], past.pm25.sel(model="climatology")[-1])
    assert (past.aod.score().n == past.sizes["init"]).all()
    dust = archive(AOD.reindex(time=DAYS).rename("duaod550"))
    assert "guidance" not in AOD.aod.backtest(1, future_covariates=dust).model
    with pytest.raises(ag.AodgridError, match="joins every backtest"):
        truth[:N].aod.backtest(2, ["auto", "guidance"], future_covariates=runs)


def test_each_folder_in_a_list_gives_its_zipped_runs_too(tmp_path):
    for day, name in zip(DAYS, ("old/a.nc", "old/b.zip", "new/c.zip"), strict=False):
        write_cams(tmp_path / name, region=(35, 30, 36, 31), inits=[day], hours=[0, 24])
    np.testing.assert_array_equal(ag.open_cube([tmp_path / "old", tmp_path / "new"]).init, DAYS[:3])


def test_a_saved_model_remembers_its_future_covariates(tmp_path):
    fitted = AOD[:200].aod.fit(3, future_covariates=[WIND, field(seed=4, name="idle")])
    fitted.save(tmp_path / "model.aodgrid")
    loaded, future = ag.load_model(tmp_path / "model.aodgrid"), [WIND, field(seed=4, name="idle")]
    expected = fitted.forecast(AOD, future_covariates=future)
    spelt = [future[1], WIND.assign_attrs(units="m/s")]
    xr.testing.assert_identical(loaded.forecast(AOD, future_covariates=spelt), expected)
    xr.testing.assert_identical(AOD.aod.forecast(model=loaded, future_covariates=future), expected)
    one_run = archive(WIND, error=0).isel(forecast_reference_time=-2)
    with pytest.warns(UserWarning, match="covariates wind come with under 30 steps of their past"):
        issued = loaded.forecast(AOD, future_covariates=[one_run, future[1]])
    with warnings.catch_warnings(action="error", category=UserWarning):
        loaded.forecast(AOD, future_covariates=[archive(WIND).tail(forecast_reference_time=60), future[1]])
    np.testing.assert_allclose(issued.aod550, expected.aod550, atol=0.06)
    assert (expected.status, issued.status, loaded.forecast(AOD).status) == (0, 0, Status.FELL_BACK)
    rise = loaded.importance(AOD, lags=1, future_covariates=future).importance
    assert (rise.sel(feature="future wind") > 0.05).all()
    assert (abs(rise.sel(feature="future idle")) < 0.01).all()
    with pytest.raises(ag.AodgridError, match=r"in the units 'm s-1', but it is now in 'km/h'"):
        loaded.forecast(AOD, future_covariates=WIND.assign_attrs(units="km/h"))
    with pytest.raises(ag.AodgridError, match="idle were not given"):
        AOD.aod.backtest(3, loaded, future_covariates=WIND)
    with pytest.raises(ag.AodgridError, match="but was given gust"):
        loaded.forecast(AOD, future_covariates=WIND.rename("gust"))


HERE = AOD.assign_coords(lat=31.2, lon=36.4)
REFUSED = {
    "misses the place: the data lie outside": WINDS.assign_coords(lon=WINDS.lon + 60),
    "misses the place: it lies": WIND.assign_coords(lat=0, lon=0),
    "no value for a whole step": WINDS * np.nan,
    "misses the period: it runs from 2030": field(pd.date_range("2030", periods=9)),
    "misses the period: its first run starts at 2020-10-27.*before the data end": archive(WIND).assign_coords(
        forecast_reference_time=pd.date_range(DAYS[N], periods=2 * N)
    ),
    "miss the training period": WIND[N - 1 :],
    "coarser step": WIND.resample(time="MS").mean(),
    "coarser step.*2 days": archive(WIND).isel(forecast_period=[0, 8, 16]),
    "not durations": archive(WIND).assign_coords(forecast_period=np.arange(21)),
    "'lead', are not durations": xr.DataArray(np.ones((9, 2)), {"init": DAYS[:9], "lead": [1, 2]}, name="x"),
    "the dimension 'level'": field(level=[500, 850]),
    "they have no dates": xr.Dataset({"height": ("site", [1.0])}),
    "nothing to learn from": WIND.rename("n_obs"),
    "not a DataFrame": WIND.to_dataframe(),
    "is what is forecast": "aod550",
    "If it is a path, open it first": "cams/runs.nc",
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_covariates_are_named(message):
    with pytest.raises(ag.AodgridError, match=message):
        HERE.aod.forecast(2, future_covariates=REFUSED[message])


@pytest.mark.parametrize("copy", [AOD, 7 - 1000 * AOD, AOD.round(1), np.log(AOD), AOD.astype("f4")])
def test_the_target_is_no_future_covariate(copy):
    for future in (copy, copy.rename("haze")):
        with pytest.raises(ag.AodgridError, match="target's own values"):
            AOD.aod.backtest(2, future_covariates=future)
    with pytest.raises(ag.AodgridError, match="target's own values"):
        AOD.chunk().aod.forecast(2, future_covariates=copy.chunk())


def test_a_model_or_a_place_that_cannot_use_them_is_refused():
    with pytest.raises(ag.AodgridError, match="takes no future covariates"):
        AOD.aod.backtest(2, "persistence", future_covariates=WIND)
    with pytest.raises(ag.AodgridError, match="does not say where it lies"):
        AOD.aod.forecast(2, future_covariates=WINDS)


def test_real_weather_cuts_beijings_error(data):
    beijing = xr.load_dataset(data / "records/beijing.nc")
    weather = beijing.drop_vars(["aod550", "pm25"])
    past = beijing.aod.backtest(3, start="2014-01-01", future_covariates=weather, thresholds=[1.0])
    assert past.aod.score(per_lead=False).skill_climatology.sel(model="auto") > 0.25


def test_real_maps_take_weather_from_a_finer_grid(data):
    jordan = ag.open_cube(data / "grids/cams/jordan_aod550.nc", freq="D").sel(time=slice("2024-12"))
    path = data / "records/jordan_era5land.nc"
    found = jordan.aod.forecast(5, future_covariates=ag.open_cube(path), thresholds=["p90"]).compute()
    assert (found.status == Status.FITTED).all()
    raw = jordan.compute().aod.forecast(5, future_covariates=xr.load_dataset(path), thresholds=["p90"])
    xr.testing.assert_allclose(found, raw, atol=1e-5)
    with pytest.raises(ag.AodgridError, match="target's own values"):
        jordan.aod.forecast(5, future_covariates=xr.load_dataset(data / "grids/cams/jordan_aod550.nc"))


def test_real_runs_reach_an_hourly_series(data):
    runs = xr.load_dataset(data / "grids/cams/brittany_wind_runs.nc")
    last = runs.u10.isel(forecast_reference_time=-1).sel(latitude=48, longitude=-4, method="nearest")
    time = pd.date_range(end=last.forecast_reference_time.values[()], periods=20, freq="h")
    series = field(time, name="aod550", units="1").assign_coords(lat=48, lon=-4)
    np.testing.assert_array_equal(seen(series, runs).future["u10"][0, -1], last[:4])


def test_arrays_without_names_are_different_covariates():
    past = AOD.rename(None).aod.backtest(1, future_covariates=[WIND.rename(None), field(seed=3).rename(None)])
    assert past.perfect_covariates == "covariate_0, covariate_1"
    assert "guidance" not in past.model


def test_an_archive_may_begin_after_the_first_origin_of_a_fitted_or_refitted_model():
    analysis = driven(WIND, seed=7).reindex(time=DAYS)
    runs = archive(analysis, error=0.01).isel(forecast_reference_time=slice(440, 590))
    fitted = AOD[:200].aod.fit(2, future_covariates=analysis[:200])
    for model, options in ((fitted, {}), ("auto", {"refit": 60})):
        past = AOD.aod.backtest(2, {"mine": model}, start=DAYS[200], future_covariates=runs, **options)
        assert (
            past.status.sel(model=["mine", "guidance"], init=DAYS[[205, 280]]).values.tolist() == [[1, 0]] * 2
        )
        assert (
            past.sel(init=slice(DAYS[260], None)).aod.score().skill_climatology.sel(model="mine").min() > 0.2
        )
