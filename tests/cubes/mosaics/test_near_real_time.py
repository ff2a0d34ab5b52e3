"""Near-real-time granules continue an archive of any collection, and give way to standard ones."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid.cubes.mosaics.selection import select, wanted
from aodgrid.simulate.hdf4 import modis_name
from aodgrid.simulate.layouts import stored
from aodgrid.simulate.netcdf import write_netcdf

CELL = {"region": (0, 0, 1, 1), "resolution": 1}


def name_of(day, collection, near_real_time):
    time = pd.Timestamp(2026, 11, day)
    return modis_name("AERDB_L2_VIIRS_NOAA20", time, "1200", collection, "nc", near_real_time)


@pytest.fixture
def granule(tmp_path):
    """Write a small Deep Blue granule of one value."""

    def write(day, value, collection="002", near_real_time=False):
        lat, lon = 0.4 + 0.06 * np.indices((3, 3))
        arrays = {"Latitude": lat, "Longitude": lon}
        arrays["Aerosol_Optical_Thickness_550_Land_Ocean_Best_Estimate"] = np.full((3, 3), value)
        datasets = {name: stored(("y", "x"), values, -999) for name, values in arrays.items()}
        return write_netcdf(tmp_path / "in" / name_of(day, collection, near_real_time), {"/": datasets}, {})

    return write


def state(cube):
    return cube.aod550.values.ravel().tolist(), cube.collection, cube.attrs.get("near_real_time")


def test_a_cube_and_its_inventory_say_what_is_near_real_time(granule):
    paths = [granule(1, 1.0), granule(2, 2.0), *(granule(day, 4.0, "021", True) for day in (2, 3, 4))]
    note = "noaa20 2026-11-03 to 2026-11-04, 2 granules of collection 021"
    assert state(ag.open_cube(paths, **CELL)) == ([1, 2, 4, 4], "002", note)
    assert state(ag.open_cube(paths, period=(None, "2026-11-02"), **CELL)) == ([1, 2], "002", None)
    found = ag.inventory(paths)
    assert (found.collection, found.superseded, found.near_real_time) == ("002", [str(paths[2])], note)
    assert note in repr(found)
    with (
        xr.open_dataset(paths[2], engine="aodgrid") as late,
        xr.open_dataset(paths[1], engine="aodgrid") as early,
    ):
        assert late.near_real_time and "near_real_time" not in early.attrs


def test_a_store_follows_the_stream_and_then_the_archive(granule, tmp_path):
    store = tmp_path / "cube.zarr"

    def grow(*paths):
        return ag.ingest(paths, store, **CELL).written, *state(ag.open_cube(store))

    stream = [granule(day, 4.0, "021", True) for day in (2, 3)]
    both, last = (f"noaa20 2026-11-0{day} to 2026-11-03, {{}} of collection 021" for day in (2, 3))
    assert grow(*stream) == (2, [4, 4], "021", both.format("2 granules"))
    stream[0].unlink()
    assert grow(granule(1, 1.0), granule(2, 2.0)) == (2, [1, 2, 4], "002", last.format("1 granule"))
    assert grow(granule(2, 4.0, "021", True)) == (0, [1, 2, 4], "002", last.format("1 granule"))
    with pytest.raises(ag.AodgridError, match=r"mix collections: 002 .* the glob '\*\.021\.\*'"):
        grow(granule(3, 3.0, "021"))
    assert grow(granule(3, 3.0)) == (1, [1, 2, 3], "002", None)


@given(st.sets(st.tuples(st.integers(1, 4), st.sampled_from(["002", "021"]), st.booleans()), min_size=1))
def test_each_day_gets_its_standard_granule_or_else_its_latest_stand_in(held):
    granules = wanted(name_of(*fields) for fields in sorted(held))
    if len({collection for _, collection, near_real_time in held if not near_real_time}) > 1:
        with pytest.raises(ag.AodgridError, match="mix collections"):
            select(granules)
        return
    order = [("002", False), ("021", False), ("021", True), ("002", True)]
    days = sorted({day for day, *_ in held})
    expected = [next(name_of(day, *kind) for kind in order if (day, *kind) in held) for day in days]
    assert (
        [each.path for each in select(granules)] == [each.path for each in select(granules[::-1])] == expected
    )
