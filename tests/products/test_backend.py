import pickle
import shutil
import subprocess
import sys

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pyhdf.SD import SD

import aodgrid as ag
from aodgrid.products.hdf4.file import Hdf4File
from aodgrid.simulate.hdf4 import StoredDataset, write_hdf4
from aodgrid.simulate.level3 import write_level3
from aodgrid.simulate.tiles import MAIAC_FILL, write_maiac_tile

COMBINED = "AOD_550_Dark_Target_Deep_Blue_Combined"


def opened(path, **options):
    return xr.open_dataset(path, engine="aodgrid", **options)


def one_swath(folder, *layers):
    places = [
        StoredDataset(name, np.zeros((2, 1), "f4"), ("along", "across")) for name in ("Longitude", "Latitude")
    ]
    return write_hdf4(folder / "MOD04_L2.A2020001.2355.061.2020002000000.hdf", [*places, *layers], {})


def test_a_real_swath(data, monkeypatch):
    path = next(data.glob("granules/MOD04_L2/*.A2016001.0010*"))
    with monkeypatch.context() as patch:
        patch.delattr(Hdf4File, "read")
        ds = pickle.loads(pickle.dumps(xr.open_dataset(path, drop_variables="Glint_Angle")))
    stored = SD(str(path)).select(COMBINED)[:]
    np.testing.assert_allclose(ds.aod550, np.where(stored == -9999, np.nan, stored / 1000), rtol=1e-6)
    assert ds.aod550.dims == ds.lat.dims == ("Cell_Along_Swath", "Cell_Across_Swath")
    for name in ("lat", "lon", "time"):
        assert ds[name][:32].isnull().all() and ds[name][32:].notnull().all()
    assert ds.Land_sea_Flag.dtype == np.int16 and ds.Land_sea_Flag.max() == 2
    assert ds.Corrected_Optical_Depth_Land.shape == (3, 203, 135)
    assert "Glint_Angle" not in ds
    assert opened(path, qa="best", layer="dark-target", chunks={}).aod550.count().compute() == 60


def test_scan_times_leave_out_leap_seconds(tmp_path):
    clock = StoredDataset("Scan_Start_Time", np.array([[852076810.0], [-9999]]), ("along", "across"), -999.0)
    times = opened(one_swath(tmp_path, clock)).time.values
    assert times[0] == np.datetime64("2020-01-02T00:00:00") and np.isnat(times[1])


@pytest.mark.parametrize(
    ("packing", "message"),
    [
        ({"fill": -9999}, "scale_factor"),
        ({"fill": -9999, "scale": 0.00100708}, "scale_factor"),
        ({"scale": 0.001}, "missing"),
    ],
)
def test_raw_integers_never_pass_as_aod(tmp_path, packing, message):
    path = one_swath(
        tmp_path, StoredDataset(COMBINED, np.array([[250], [-9999]], "i2"), ("along", "across"), **packing)
    )
    with pytest.raises(ag.AodgridError, match=message):
        opened(path).aod550.load()


def test_real_land_tiles_each_follow_their_own_unpacking_rule(data):
    path = str(next(data.glob("granules/sinusoidal/MOD11A1*")))
    ds, stored = opened(path), SD(path).select("Emis_31")[:]
    np.testing.assert_allclose(ds.Emis_31, np.where(stored, stored * 0.002 + 0.49, np.nan), rtol=1e-6)
    assert ds.QC_Day.dtype == np.uint8
    np.testing.assert_array_equal(ds.LST_Day_1km, ag.open_cube(path).LST_Day_1km[0])

    path = str(next(data.glob("granules/sinusoidal/MOD09GA*")))
    ds, stored = opened(path), SD(path).select("sur_refl_b01_1")[:]
    np.testing.assert_allclose(ds.sur_refl_b01_1, np.where(stored == -28672, np.nan, stored / 1e4), rtol=1e-6)
    assert ds.SolarZenith_1.dims == ("y_1200", "x_1200")
    with pytest.raises(ag.AodgridError, match="no quality rules"):
        ag.open_cube(path)


def test_a_maiac_tile_has_a_time_and_a_platform_for_each_overpass(tmp_path):
    stored = np.broadcast_to(np.array([MAIAC_FILL, 200, 400], "i2")[:, None, None], (3, 10, 10)).copy()
    qa = np.where(stored == 400, 1057, 8193).astype("u2")
    stamps = ["20180321725T", "20180321905T", "20180322040A"]
    ds = opened(write_maiac_tile(tmp_path, "2018-02-01", (8, 5), stored, qa, stamps))
    assert list(ds.time.values) == list(
        pd.to_datetime([f"2018-02-01 {at}" for at in ("17:25", "19:05", "20:40")])
    )
    assert ds.platform.values.tolist() == ["terra", "terra", "aqua"]
    np.testing.assert_allclose(ds.Optical_Depth_055[:, 0, 0], [np.nan, 0.2, 0.4], rtol=1e-6)
    np.testing.assert_allclose(ds.aod550[:, 0, 0], [np.nan, 0.2, np.nan], rtol=1e-6)
    assert ds.AOD_QA.dtype == np.uint16


def test_level_3_is_a_map_like_any_other(tmp_path):
    (path,) = write_level3(tmp_path, times=["2022-12"])
    ds = opened(path)
    xr.testing.assert_equal(ds.aod550, ag.open_cube(path).aod550[0])
    assert ds.Aerosol_Optical_Depth_Land_Mean_Mean.dims[1:] == ("lat", "lon")


def test_renamed_granules_are_known_by_their_metadata(data, tmp_path):
    path = data / "granules/S5P/test.nc"
    with netCDF4.Dataset(path) as file:
        expected = np.where(
            file["PRODUCT/qa_value"][0] > 0.5, file["PRODUCT/carbonmonoxide_total_column"][0], np.nan
        )
    ds = opened(path)
    np.testing.assert_array_equal(ds.co, expected)
    assert ds.time[0] == np.datetime64("2019-09-13T13:03:46.428")
    renamed = shutil.copy(next(data.glob("granules/MYD04_L2/*")), tmp_path / "smoke.hdf")
    assert opened(renamed).product == "MYD04_L2"


def test_what_is_no_granule_is_refused(tmp_path):
    xr.Dataset({"a": ("x", [1.0])}).to_netcdf(tmp_path / "plain.nc")
    with pytest.raises(ag.AodgridError, match="not named like a granule"):
        opened(tmp_path / "plain.nc")
    with pytest.raises(ag.AodgridError, match="cannot be read"):
        opened(tmp_path / "absent.hdf")
    with (tmp_path / "plain.nc").open("rb") as file, pytest.raises(ag.AodgridError, match="needs the path"):
        opened(file)


def test_the_engine_loads_no_reader_until_it_is_used():
    code = "import sys, aodgrid.products.backend; print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=600
    ).stdout
    assert [name for name in output.split() if "aodgrid.products." in name] == ["aodgrid.products.backend"]


def test_a_netcdf_granule_is_opened_once_for_all_its_datasets(tmp_path, monkeypatch):
    import h5py

    from aodgrid.simulate.netcdf import write_viirs

    path, opened = write_viirs(tmp_path, region=(46, 24, 47, 25), times=["2020-01-01"])[0], []
    real = h5py.File
    with xr.open_dataset(path, engine="aodgrid") as ds:
        monkeypatch.setattr(h5py, "File", lambda *args: opened.append(real(*args)) or opened[-1])
        assert len(ds.load()) > 1
    assert [bool(file) for file in opened] == [False]
