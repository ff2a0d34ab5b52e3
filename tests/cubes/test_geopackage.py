import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
import xarray as xr

from aodgrid import AodgridError
from aodgrid.cubes.writers import geopackage

# Too detailed for the simplified outlines, and with a hole.
RING = shapely.Point(5, 5).buffer(4, 2000) - shapely.Point(5, 5).buffer(1)
REGIONS = {"007": RING, "=1+1'; Zoë": shapely.box(170, -10, 190, 10)}


@pytest.fixture
def cube():
    axes = {
        "time": pd.date_range("2020", periods=40),
        "lat": np.arange(-15, 20, 10),
        "lon": np.arange(-175, 180, 10),
    }
    return xr.DataArray(np.random.default_rng(0).random((40, 4, 36)), axes, name="aod550")


def test_rows_have_true_outlines_values_and_text(cube, tmp_path, monkeypatch):
    monkeypatch.setattr(geopackage, "_BATCH_BYTES", 1)
    means = cube[:3].chunk().aod.region_mean(REGIONS, weights=xr.ones_like(cube[0]))
    stored = xr.load_dataset(means.aod.export(tmp_path / "means.nc"))
    frame = geopandas.read_file(stored.aod.export(tmp_path / "means.gpkg"))
    assert frame.region.tolist() == list(REGIONS) * 3
    assert frame.crs == "EPSG:4326"
    np.testing.assert_array_equal(frame.aod550, means.aod550.values.ravel())
    np.testing.assert_array_equal(frame.time[::2], means.time)
    np.testing.assert_allclose(frame.total_weight[1], 4)
    assert frame.geometry[4].equals(RING)
    assert frame.geometry[1].equals(shapely.box(170, -10, 180, 10) | shapely.box(-180, -10, -170, 10))


def test_results_made_from_regional_means_keep_their_outlines(cube, tmp_path):
    means, lone = cube.aod.region_mean(REGIONS), cube.aod.region_mean(RING)
    results = (
        means.aod.forecast(2, "persistence", quantiles=[0.9]),
        means.aod.backtest(1, ["persistence"]).aod.score(by="region"),
        means.aod.composite("MS"),
        means.mean("time").isel(region=0),
        lone.aod.forecast(2, "persistence"),
        lone.mean("time"),
    )
    for number, result in enumerate(results):
        assert (
            geopandas.read_file(result.aod.export(tmp_path / f"{number}.gpkg"), layer=0)
            .geometry[0]
            .equals(RING)
        )


def test_sites_are_points_and_other_variables_are_tables(cube, tmp_path):
    sites = (
        cube[:2]
        .aod.at({"a": (4, 5), "b": (-30, 2)})
        .assign(fid=lambda ds: ds.aod550, wait=("k", pd.to_timedelta([1], "h")))
    )
    path = sites.aod.export(tmp_path / "sites.gpkg")
    assert pyogrio.list_layers(path).tolist() == [["aod550", "Point"], ["wait", None]]
    frame = geopandas.read_file(path, layer="aod550")
    assert frame.geometry.x.tolist() == [4, -30] * 2
    np.testing.assert_array_equal(frame.fid, sites.aod550.values.ravel())


def test_only_an_export_is_replaced(cube, tmp_path):
    means, path = cube[0].aod.region_mean(REGIONS), tmp_path / "x.gpkg"
    means.aod.export(path)
    with pytest.raises(AodgridError, match="overwrite=True"):
        means.aod.export(path)
    assert len(geopandas.read_file(means.isel(region=[0]).aod.export(path, overwrite=True))) == 1
    (log := tmp_path / "x.gpkg-wal").touch()
    with pytest.raises(AodgridError, match="another program has open"):
        means.aod.export(path, overwrite=True)
    log.unlink()
    geopandas.GeoSeries([RING], crs=4326).to_file(path, layer="districts")
    before = path.read_bytes()
    with pytest.raises(AodgridError, match="layers that export did not write"):
        means.aod.export(path, overwrite=True)
    assert path.read_bytes() == before


def test_data_without_outlines_are_refused(cube, tmp_path):
    means = cube.aod.region_mean(REGIONS)
    renamed = means.assign_coords(region=means.region.copy(data=["007", "new"]).variable)
    refused = {"not maps": cube, "no outlines": cube.mean(("lat", "lon")), "1 of 2 regions": renamed}
    for message, data in (refused | {"cannot tell": means.assign(AOD550=means.aod550)}).items():
        with pytest.raises(AodgridError, match=message):
            data.aod.export(tmp_path / "x.gpkg")
    assert not list(tmp_path.iterdir())
