import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from aodgrid import AodgridError

FINE = {"lat": np.arange(95) / 10, "lon": np.arange(101) / 10, "size": 8, "drift": (-5, 12)}


def error(array, truth, method):
    return np.sqrt(
        ((array.aod.fill_gaps(method, ends=True) - truth).where(array.isnull()) ** 2).mean()
    ).item()


@pytest.mark.parametrize("options", [{"drift": (2, 4)}, FINE])
def test_clouds_are_filled_from_upwind(plumes, options):
    ds = plumes(80, cloud=0.5, **options)
    assert error(ds.aod550, ds.truth, "transport") < 0.65 * error(ds.aod550, ds.truth, "seasonal")


def test_a_missing_map_lies_between_its_neighbours_along_the_motion(plumes):
    truth = plumes(drift=(0, 4)).truth
    found = truth.where(truth.time != truth.time[60]).aod.fill_gaps("transport")[60]
    carried = (truth[59].shift(lon=4) + truth[61].shift(lon=-4)) / 2
    assert abs(found - carried).mean() < 0.3 * abs((truth[59] + truth[61]) / 2 - carried).mean()


def test_a_town_finer_than_the_merged_cells_keeps_its_excess(plumes):
    ds = plumes(80, cloud=0.5, **FINE)
    ds.aod550[:, 40, 40] += 1
    excess = (ds.aod550.aod.fill_gaps("transport") - ds.truth)[:, 40, 40]
    assert excess[ds.cloud[:, 40, 40].values].mean() == pytest.approx(1, abs=0.15)


def test_observations_stay_and_cells_without_any_stay_empty(plumes):
    array = plumes(40, cloud=0.4).aod550
    array[:, :3] = array[:2] = np.nan
    found = array.aod.fill_gaps("transport")
    np.testing.assert_array_equal(found.where(~found.filled), array)
    assert found[:, :3].isnull().all()
    assert (found[:, 3:] >= 0).all()


def test_earlier_fills_are_not_drawn_on(plumes):
    array = plumes(40, cloud=0.4).aod550
    first = array.aod.fill_gaps("linear", limit=1)
    twice, once = first.aod.fill_gaps("transport"), array.aod.fill_gaps("transport")
    np.testing.assert_array_equal(twice, np.where(first.filled, first, once))


@settings(max_examples=4)
@given(st.sampled_from([{"days": 300}, {"days": 40, **FINE}]), st.integers(15, 300), st.integers(12, 90))
def test_chunks_change_nothing(plumes, options, days, cells):
    array = plumes(cloud=0.4, **options).aod550
    lazy = array.chunk(time=days, lat=cells).aod.fill_gaps("transport")
    assert lazy.chunks is not None
    xr.testing.assert_equal(lazy.compute(), array.aod.fill_gaps("transport"))


def test_what_cannot_move_is_refused(plumes):
    array = plumes(20, cloud=0.4).aod550
    months = array.assign_coords(time=pd.date_range("2020", periods=20, freq="MS"))
    for data in (months, array[:, 0, 0], array[:, :3]):
        with pytest.raises(AodgridError, match="at least 6 by 6 cells, a day or less apart.*Use "):
            data.aod.fill_gaps("transport")
    with pytest.raises(AodgridError, match="is an angle"):
        array.rename("wind_direction").assign_attrs(units="degree").aod.fill_gaps("transport")


@pytest.mark.parametrize("region", ["dust_belt", "east_asia"])
def test_real_plumes_are_filled_best(data, region):
    ds = xr.load_dataset(data / "records" / f"cams_{region}.nc")
    found = [error(ds.aod550.where(~ds.cloud), ds.aod550, m) for m in ("transport", "linear", "seasonal")]
    assert found[0] < 0.9 * min(found[1:])
