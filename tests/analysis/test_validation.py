import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid import AodgridError


def readings(stamps, values, lon=30.5):
    return xr.DataArray(values, {"time": pd.DatetimeIndex(stamps)}, name="aod550").assign_coords(
        lon=lon, lat=10.5
    )


def cube(**attrs):
    values = np.full((3, 3, 3), 9.0)
    values[:, 1, 1] = [0.3, 0.9, np.nan]
    coords = {"time": pd.date_range("2020", periods=3), "lat": [9.5, 10.5, 11.5], "lon": [29.5, 30.5, 31.5]}
    return xr.DataArray(values, coords).to_dataset(name="aod550").assign_attrs(attrs)


GROUND = readings(
    [f"2020-01-0{day} {clock}" for day in (1, 2, 3) for clock in ("08:10", "08:47", "15:01")],
    [0.2, 0.3, 2.0, 0.5, 0.5, 2.0, 0.1, 0.1, 2.0],
)


def test_a_daily_cube_is_matched_at_its_platforms_overpass():
    # 10:30 solar time at 30.5 degrees east is 08:28 UTC.
    result = cube(platform="terra").aod.validate(GROUND)
    np.testing.assert_allclose(result.aod550_ground, [0.25, 0.5])
    np.testing.assert_allclose(
        [result.bias, result.rmse], [0.225, np.sqrt((0.05**2 + 0.4**2) / 2)], rtol=1e-6
    )
    assert (result.within_expected_error, result.n_matches) == (0.5, 2)
    with pytest.raises(AodgridError, match="No satellite value"):
        cube(platform="aqua").aod.validate(GROUND)


@pytest.mark.parametrize(
    ("product", "dataset", "slope"),
    [
        ("AERDT_L2_VIIRS", "Optical_Depth_Land_And_Ocean", 0.15),
        ("AERDB_D3_VIIRS", "Aerosol_Optical_Thickness_550_Land_Ocean_Mean", 0.20),
        ("JRR-AOD", "AOD550", 0.15),
        ("MCD19A2CMG", "AOD_055", 0.10),
        ("MOD04_L2", "AOD_550_Dark_Target_Deep_Blue_Combined_Land_Ocean", 0.15),
        ("MOD04_L2", "Aerosol_Optical_Thickness_550_Land_Ocean_Best_Estimate", 0.20),
        ("MOD04_L2", "Deep_Blue_Aerosol_Optical_Depth_550_Land_Best_Estimate", 0.20),
    ],
)
def test_each_algorithm_has_its_expected_error(product, dataset, slope):
    # 13:30 solar time at 30.5 degrees east is 11:28 UTC.
    stamps = [f"2020-01-0{day} {clock}" for day in (1, 2) for clock in ("11:10", "11:40", "15:01")]
    maps = cube(product=product, platform="noaa21")
    maps.aod550[:2, 1, 1] = 1.05 + slope + np.array([-0.01, 0.01])
    maps.aod550.attrs["source_dataset"] = dataset
    result = maps.aod.validate(readings(stamps, [1.0, 1.0, 3.0] * 2))
    assert (result.within_expected_error, result.n_matches) == (0.5, 2)


def test_an_unknown_platform_takes_the_whole_day():
    np.testing.assert_allclose(cube().aod.validate(GROUND).aod550_ground, [2.5 / 3, 1.0])


def test_overpasses_take_readings_within_half_an_hour():
    passes = readings(["2020-01-01 08:35", "2020-01-02 09:05", "2020-01-03 15:20"], [0.3, 0.6, 0.2])
    assert passes.aod.validate(GROUND).aod550_ground.values.tolist() == pytest.approx([0.25])
    assert passes.aod.validate(GROUND, min_ground=1).aod550_ground.values.tolist() == pytest.approx(
        [0.25, 0.5, 2.0]
    )


def series(values=(0.2, 0.5, 0.3, 0.4), freq="D", start="2020", name="aod550", **attrs):
    time = pd.date_range(start, periods=len(values), freq=freq)
    return xr.DataArray(np.array(values, float), {"time": time}, name=name, attrs=attrs)


def stations(**places):
    parts = [(series() + k).assign_coords(lon=lon, lat=lat) for k, (lon, lat) in enumerate(places.values())]
    return xr.concat(parts, pd.Index(list(places), name="site"), coords=["lon", "lat"])


def test_a_station_on_another_continent_is_refused():
    wuhan, sao_paulo = series().assign_coords(lon=114, lat=30), series().assign_coords(lon=-46, lat=-23)
    with pytest.raises(AodgridError, match=r"17,8\d\d km") as error:
        wuhan.aod.validate(sao_paulo.to_dataset())
    assert "radius=" not in str(error.value)


def test_sites_are_paired_by_place_whatever_their_names():
    satellite = stations(a=(179.95, 0), b=(20, 0), c=(40, 0))
    result = satellite.aod.validate(stations(x=(20, 0.1), y=(-179.95, 0), c=(60, 0))).isel(match=[0, 1])
    assert result.site.values.tolist() == ["x", "y"]
    np.testing.assert_allclose(result.aod550 - result.aod550_ground, [1, -1])
    np.testing.assert_allclose(result.distance, 11.12, atol=0.01)
    assert result.n_matches == 8


def test_sites_without_positions_are_paired_by_name():
    satellite = stations(a=(0, 0), b=(9, 9)).drop_vars(["lon", "lat"])
    assert satellite.aod.validate(stations(b=(5, 5), c=(7, 7))).bias == pytest.approx(1)
    with pytest.raises(AodgridError, match="No site is in both"):
        satellite.aod.validate(stations(x=(5, 5), y=(7, 7)))


def test_a_region_takes_the_stations_in_it():
    ground = stations(inside=(30.1, 10.1), far=(80, 26))
    box = (30, 10, 31, 11)
    for regions in (None, box, {"here": box, "there": (31, 11, 32, 12)}):
        means = cube().aod.region_mean(regions).aod550.aod.composite("D")
        assert set(means.aod.validate(ground).site.values) == {"inside"}
        with pytest.raises(AodgridError, match="No station is within"):
            means.aod.validate(ground.sel(site="far"))


def test_stations_off_the_cube_or_without_a_place_are_left_out():
    result = cube().aod.validate(stations(lost=(np.nan, np.nan), far=(80, 26), inside=(30.5, 10.5)))
    assert result.site.values.tolist() == ["inside"] * 2
    np.testing.assert_allclose([result.aod550, result.aod550_ground], [[0.3, 0.9], [2.2, 2.5]])


@pytest.mark.parametrize(
    ("ground", "reason"),
    [
        (series([20, 50, 30, 40], name="PM2.5", units="ug m-3"), "only one of them"),
        (series(name="no2"), "only one of them"),
        (series(name="440-870_Angstrom_Exponent"), "only one of them"),
        (series(name="AOD_500nm"), "550 nm and the other at 500"),
        (series(name="AOD_Extinction-Total[440nm]"), "at 440"),
        (series(name="Optical_Depth_047"), "at 470"),
        (series(name="aod", long_name="AOD at 0.44 um"), "at 440"),
        (series(name="Fine_Mode_AOD_550nm"), "different parts"),
        (series([200, 500, 300, 400], name="station"), "not both AOD"),
    ],
)
def test_another_quantity_is_refused(ground, reason):
    with pytest.raises(AodgridError, match=reason):
        series().aod.validate(ground.to_dataset())


def test_the_ground_channel_of_the_same_wavelength_is_chosen():
    ground = xr.Dataset({"aod550": series(), "AOD_440nm": series() + 0.1, "water": series() + 2})
    assert series(name="aod440").aod.validate(ground).bias == pytest.approx(-0.1)
    assert series(name="terra").aod.validate(ground).bias == pytest.approx(0)


def test_concentrations_are_converted_and_get_no_envelope():
    model = series([21, 51, 31], name="pm2p5", units="ug m-3")
    ground = xr.Dataset({name: series([0.02, 0.05, 0.03]) for name in ("PM10 (mg/m³)", "PM2.5 (mg/m³)")})
    result = model.aod.validate(ground)
    assert result.bias == pytest.approx(1)
    assert "within_expected_error" not in result
    assert "within" not in result.aod.plot.validation().axes[0].texts[0].get_text()
    with pytest.raises(AodgridError, match="different quantities"):
        model.aod.validate(ground["PM10 (mg/m³)"])
    with pytest.raises(AodgridError, match="cannot be converted"):
        series(name="no2", units="mol m-2").aod.validate(series(name="NO2", units="ppb"))


@pytest.mark.parametrize("ground_freq", ["D", "MS"])
def test_a_month_needs_days_on_both_sides(ground_freq):
    days = series([0.3] * 91)
    above = days.where((days.time.dt.month != 1) | (days.time.dt.day == 9)).aod.composite("MS")
    below = days.where((days.time.dt.month != 2) | (days.time.dt.day == 9)).aod.composite(ground_freq)
    assert above.aod.validate(below).time.dt.month.values.tolist() == [3]
    assert above.aod.validate(below, min_days=1).n_matches == 3


def test_a_month_of_a_cube_needs_days_too():
    months = cube().aod.composite("MS").drop_vars("complete")
    with pytest.raises(AodgridError, match="5 days on each side"):
        months.aod.validate(series([0.3] * 31).assign_coords(lon=30.5, lat=10.5))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 999))
def test_monthly_means_are_of_the_same_days(seed):
    rng = np.random.default_rng(seed)
    above, below = (series(np.where(rng.random(182) < 0.55, np.nan, rng.random(182))) for _ in range(2))
    months = pd.DataFrame({"a": above.to_series(), "b": below.to_series()}).dropna().resample("MS")
    expected = months.mean()[months.size() >= 5]
    result = above.aod.validate(below, freq="MS")
    np.testing.assert_allclose(np.transpose([result.aod550, result.aod550_ground]), expected)


@pytest.mark.parametrize("clocks", [["08:40"], ["08:40", "11:40"]])
def test_evenly_spaced_overpasses_keep_their_times(clocks):
    times = pd.DatetimeIndex([f"2020-01-0{day} {clock}" for day in (1, 2, 3) for clock in clocks])
    result = readings(times, [0.3] * len(times)).aod.validate(series(np.arange(72) / 100, "h"))
    np.testing.assert_allclose(result.aod550_ground * 100, 24 * (times.day - 1) + times.hour)


def test_hourly_means_on_the_ground():
    hours = series(np.arange(72) / 100, "h").assign_coords(lon=30.5, lat=10.5)
    hours[33] = np.nan
    passes = readings(["2020-01-01 08:47", "2020-01-02 09:05", "2020-01-03 15:20"], [0.3, 0.6, 0.2])
    np.testing.assert_allclose(passes.aod.validate(hours).aod550_ground, [0.08, 0.63])
    # The hours from 07:00 and 08:00 are centred within an hour of 08:28.
    np.testing.assert_allclose(cube(platform="terra").aod.validate(hours).aod550_ground, [0.075, 0.315])
    same = hours.drop_vars(["lon", "lat"]).expand_dims(lat=[10.0, 11.0], lon=[30.0, 31.0]).aod.validate(hours)
    assert (same.n_matches, same.rmse) == (71, pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(
    ("platform", "date", "hour"),
    [
        ("terra", "2015-06", 10.5),
        ("terra", "2025-12", 9),
        ("aqua", "2026-08", 15.83),
        ("NOAA-21", "2026", 13.5),
    ],
)
def test_overpasses_follow_the_drift_of_the_orbits(platform, date, hour):
    clock = series(np.arange(1440) / 600, "min", date).assign_coords(lon=0, lat=0)
    day = series([1], start=date).to_dataset().assign_attrs(platform=platform)
    assert day.aod.validate(clock).aod550_ground.item() * 10 == pytest.approx(hour, abs=0.02)


def test_filled_and_unfinished_values_are_not_matched():
    whole = series([0.3] * 50)
    filled = whole.where(whole.time.dt.day != 9).aod.fill_gaps()
    assert filled.aod.validate(whole).n_matches == whole.aod.validate(filled).n_matches == 48
    assert whole.aod.composite("MS").aod.validate(whole).n_matches == 1
    with pytest.raises(AodgridError, match="before fill_gaps"):
        filled.aod.composite("MS").aod.validate(whole)


def test_the_figure_of_a_subset_shows_its_own_statistics(data):
    kanpur = xr.load_dataset(data / "records/kanpur.nc")
    matches = kanpur.terra.aod.validate(kanpur.aeronet)
    alone = kanpur.terra.sel(time="2010").aod.validate(kanpur.aeronet)
    for subset in (
        matches.where(matches.time.dt.year == 2010),
        matches.sel(match=matches.time.dt.year == 2010),
    ):
        assert subset.aod.plot.validation().axes[0].texts[0].get_text().split("\n") == [
            f"n {int(alone.n_matches)}",
            f"bias {float(alone.bias):.2g}",
            f"RMSE {float(alone.rmse):.3g}",
            f"r {float(alone.r):.2f}",
            f"{float(alone.within_expected_error):.0%} within ±(0.05 + 0.15 AOD)",
        ]


def test_real_stations_agree_with_themselves_by_place(data):
    ground = ag.open_series(data / "series/aeronet/aeronetsda_testdata.csv")
    result = ground.aod550.sel(site="Tucson").drop_vars("site").aod.validate(ground)
    assert (set(result.site.values), result.rmse) == ({"Tucson"}, 0)


@pytest.mark.parametrize(
    "name", ["AAOD_550", "FAOD550", "DUEXTTAU", "Precipitable_Water(cm)", "SSA_550", "FineModeFraction_550nm"]
)
def test_other_numbers_of_the_size_of_aod_are_not_taken_for_it(name):
    series = readings(pd.date_range("2020", periods=3), [0.2, 0.5, 0.3])
    with pytest.raises(AodgridError, match="cannot be validated against"):
        series.aod.validate(series.rename(name))


def test_a_position_held_in_variables_counts():
    series = readings(pd.date_range("2020", periods=3), [0.2, 0.5, 0.3])
    with pytest.raises(AodgridError, match="No station is within"):
        series.aod.validate(series.assign_coords(lon=100.0).reset_coords())
