"""Products that are known by name only are refused by it, whatever opens them."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import aodgrid as ag

AXES = {"time": pd.date_range("2023-01-01", periods=1), "latitude": [0.5, 1.5], "longitude": [80.5, 81.5]}
GRID = xr.DataArray(np.full((1, 2, 2), 0.3), AXES, name="AOT")
HIMAWARI = "NC_H09_20230101_0300_L2ARP031_FLDK.02401_02401.nc"
OPENERS = {
    "open_cube": ag.open_cube,
    "folder": lambda path: ag.open_cube(path.parent),
    "ingest": lambda path: ag.ingest(path, path.parent / "cube.zarr"),
    "inventory": ag.inventory,
    "engine": lambda path: xr.open_dataset(path, engine="aodgrid"),
}


@pytest.mark.parametrize(
    ("name", "product"),
    [
        ("VNP19A2.A2020001.h20v05.002.2023132021003.h5", "VIIRS MAIAC"),
        ("VJ119A2.A2020001.h20v05.002.2023132021003.h5", "VIIRS MAIAC"),
        (HIMAWARI, "Himawari"),
        ("H09_20230101_0300_1HARP031_FLDK.02401_02401.nc", "Himawari"),
        ("GK2_GEMS_L2_20230101_0345_AERAOD_FC_DPRO_ORI.nc", "GEMS"),
        ("PACE_OCI.20240701T101010.L2.AER_UAA.V3_0.nc", "PACE"),
        ("JRR-AOD_v1r1_npp_s201708011806009_e201708011807251_c201708011857490.nc", "version 1 of NOAA's"),
    ],
)
def test_unscreened_products_are_refused_even_as_regular_grids(tmp_path, name, product):
    GRID.to_netcdf(tmp_path / name)
    for opener in OPENERS.values():
        with pytest.raises(ag.AodgridError, match=f"does not read: .*{product}"):
            opener(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "product"),
    [
        ("MYD04_3K.A2020002.1000.007.2020003000000.nc", "Collection 7"),
        ("XAERDT_L2_MODIS_Aqua.A2022365.2355.001.2023250134344.nc", "XAERDT_L2"),
    ],
)
@pytest.mark.parametrize("opener", OPENERS)
def test_swaths_that_are_not_read_are_named(tmp_path, name, product, opener):
    xr.Dataset({"AOD": (("row", "column"), np.ones((2, 2)))}).to_netcdf(tmp_path / name)
    with pytest.raises(ag.AodgridError, match=f"does not read: .*{product}"):
        OPENERS[opener](tmp_path / name)


def test_neither_a_zip_nor_open_series_lets_one_through(tmp_path):
    GRID.to_netcdf(tmp_path / HIMAWARI)
    with zipfile.ZipFile(tmp_path / "order.zip", "w") as archive:
        archive.write(tmp_path / HIMAWARI, HIMAWARI)
    for opener, name in ((ag.open_cube, "order.zip"), (ag.open_series, HIMAWARI)):
        with pytest.raises(ag.AodgridError, match="does not read: .*Himawari"):
            opener(tmp_path / name)


def test_a_screened_copy_under_another_name_opens(tmp_path):
    GRID.to_netcdf(tmp_path / f"screened_{HIMAWARI}")
    np.testing.assert_allclose(ag.open_cube(tmp_path).to_dataarray(), 0.3)
