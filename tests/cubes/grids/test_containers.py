import pickle
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import aodgrid as ag
from aodgrid import AodgridError
from aodgrid.cubes.grids import containers
from aodgrid.products.netcdf import NetcdfFile

DAYS = pd.date_range("2020-03-01", periods=2)
GRIB = b"GRIB" + (64).to_bytes(3) + b"\x01" + bytes(52) + b"7777"


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, bytes(contents))
    return path


@pytest.mark.parametrize("name", ["cams.grib", "cams.nc", "cams.tif", "download", "cams.zip"])
def test_grib_is_named_whatever_its_suffix(tmp_path, name):
    path = tmp_path / name
    zipped(path, {"data.grib": GRIB}) if name.endswith("zip") else path.write_bytes(GRIB)
    with pytest.raises(AodgridError, match="is a GRIB file.*cfgrib"):
        ag.open_cube(tmp_path if path.suffix else path)


@pytest.mark.parametrize("name", ["download.nc", "download.zip"])
def test_a_zip_of_netcdf_is_read_in_place(level_maps, tmp_path, name):
    members = {
        f"data_{layer}.nc": level_maps([0.1, 0.2], DAYS, layer).to_netcdf(engine="netcdf4")
        for layer in ("aod550", "tp")
    }
    cube = ag.open_cube(zipped(tmp_path / name, members | {"readme.txt": b"", "__MACOSX/._data.nc": b""}))
    on_a_worker = pickle.loads(pickle.dumps(cube))
    assert_allclose(on_a_worker.to_dataarray()[..., 0, 0], [[0.1, 0.2]] * 2, 1e-6)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_zip_of_geotiffs(tiff, tmp_path):
    members = {f"aod_2020-03-0{day}.tif": tiff("a.tif", [[day / 10, 0.5]]).read_bytes() for day in (1, 2)}
    assert_allclose(ag.open_cube(zipped(tmp_path / "a.zip", members)).aod550[:, 0, 0], [0.1, 0.2], 1e-6)


def test_zips_that_are_not_read(level_maps, tmp_path, monkeypatch):
    with pytest.raises(AodgridError, match="open_series"):
        ag.open_cube(zipped(tmp_path / "a.zip", {"site.lev20": b"AERONET"}))
    path = zipped(tmp_path / "a.nc", {"data.nc": level_maps([0.1, 0.2], DAYS).to_netcdf(engine="netcdf4")})
    monkeypatch.setattr(containers, "MAX_UNZIPPED_BYTES", 100)
    with pytest.raises(AodgridError, match="Unzip it"):
        ag.open_cube(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(AodgridError, match="zip.*truncated"):
        ag.open_cube(path)


def test_groups(level_maps, tmp_path):
    path, ds = tmp_path / "l3_2020-03.nc", level_maps([0.3], DAYS[:1])
    ds.to_netcdf(path, group="Averages")
    assert_allclose(ag.open_cube(path).aod550, 0.3, 1e-6)
    xr.DataTree.from_dict({"/": ds.drop_vars("aod550"), "Land": ds, "Ocean": ds * 2}).to_netcdf(path)
    cube = ag.open_cube(path)
    assert_allclose([cube.Land_aod550.mean(), cube.Ocean_aod550.mean()], [0.3, 0.6], 1e-6)
    with closing(NetcdfFile(str(path))) as file:
        assert "aod550" not in file.names and file.read("Ocean_aod550").max() == 0.6
    xr.DataTree.from_dict({"Land": ds, "Ocean": ds.assign_coords(lon=[1, 2])}).to_netcdf(
        path := tmp_path / "b.nc"
    )
    with pytest.raises(AodgridError, match="different grids.*layer=.*Ocean_aod550"):
        ag.open_cube(path)
    assert list(ag.open_cube(path, layer="Ocean_aod550").lon) == [1, 2]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("form", [{"zarr_format": 2}, {"zarr_format": 3, "consolidated": False}])
def test_zarr_groups(level_maps, tmp_path, form):
    ds = level_maps([0.3], DAYS[:1])
    ds.to_zarr(path := tmp_path / "a.zarr", group="Level3/Averages", **form)
    for source in (path, path / "Level3" / "Averages"):
        assert_allclose(ag.open_cube(source).aod550, 0.3, 1e-6)
    tree = xr.DataTree.from_dict({"/": ds.rename(aod550="pm25") * 10, "Land": ds, "Ocean": ds * 2})
    tree.to_zarr(path := tmp_path / "b.zarr", **form)
    cube = ag.open_cube(path)
    assert_allclose(
        [cube[name].mean() for name in ("pm25", "Land_aod550", "Ocean_aod550")], [3, 0.3, 0.6], 1e-6
    )
    tree = xr.DataTree.from_dict({"Land": ds, "Ocean": ds.assign_coords(lon=[1, 2])})
    tree.to_zarr(path := tmp_path / "c.zarr", **form)
    with pytest.raises(AodgridError, match="different grids.*layer=.*Ocean_aod550"):
        ag.open_cube(path)
    assert list(ag.open_cube(path, layer="Ocean_aod550").lon) == [1, 2]


@pytest.mark.parametrize("options", [{}, {"resolution": 0.5}, {"resolution": 0.5, "layer": "AOD"}])
def test_scan_angles_are_never_placed(tmp_path, options):
    axes = {
        dim: (dim, first + np.arange(4) / 1000, {"units": "rad"})
        for dim, first in (("y", 0.09), ("x", -0.04))
    }
    axes["bands"] = "bands", [25.0, 35.0], {"standard_name": "latitude", "units": "degrees_north"}
    ds = xr.Dataset({"AOD": (("y", "x"), np.full((4, 4), 0.3)), "tries": ("bands", [5.0, 6.0])}, axes)
    ds.to_netcdf(tmp_path / "g_2020-03-01.nc")
    with pytest.raises(AodgridError, match="radians.*geostationary"):
        ag.open_cube(tmp_path, **options)
    with pytest.raises(AodgridError, match="radians"):
        ds.aod.region_mean()


def test_a_series_points_to_open_series(tmp_path):
    xr.DataArray([0.1, 0.2], {"time": DAYS}, name="aod550").to_netcdf(tmp_path / "a.nc")
    with pytest.raises(AodgridError, match="holds series.*open_series"):
        ag.open_cube(tmp_path / "a.nc")
