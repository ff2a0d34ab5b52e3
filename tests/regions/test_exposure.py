import dask
import geopandas
import numpy as np
import pyproj
import pytest
import rioxarray  # noqa: F401  (registers the accessor)
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid import AodgridError
from aodgrid.core.grid import SINUSOIDAL, with_crs
from aodgrid.regions import counts, exposure

BOX = (0, 0, 8, 6)
TRIANGLE = shapely.Polygon([(0.7, 0.4), (7.1, 1.3), (3.2, 5.6)])


def population(box=(-1.13, -0.92, 9.4, 7.4), step=0.37, seed=0):
    """Simulated people, with NaN for the sea."""
    west, south, east, north = box
    axes = {"lat": np.arange(south + step / 2, north, step), "lon": np.arange(west + step / 2, east, step)}
    random = np.random.default_rng(seed)
    values = random.lognormal(5, 1.5, [axis.size for axis in axes.values()])
    return xr.DataArray(np.where(random.random(values.shape) < 0.2, np.nan, values), axes, name="people")


def projected(crs, step, box=(-1, -1, 9, 7)):
    left, bottom, right, top = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform_bounds(*box)
    axes = {"y": np.arange(top, bottom, -step), "x": np.arange(left, right, step)}
    values = np.random.default_rng(1).random([axis.size for axis in axes.values()])
    return with_crs(xr.DataArray(values, axes, name="aod550"), crs)


def equal_area(shapes, crs=4326, step=0.02):
    onto = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    degrees = shapely.transform(shapely.segmentize(shapes, step), onto.transform, interleaved=False)
    return shapely.transform(degrees, lambda p: np.column_stack([p[:, 0], np.sin(np.radians(p[:, 1]))]))


def boxes(array):
    rows, columns = (array[dim].to_numpy() for dim in array.dims[-2:])
    (x, y), half = np.meshgrid(columns, rows), abs(rows[1] - rows[0]) / 2
    crs = 4326 if "lat" in array.dims else array.rio.crs
    return equal_area(shapely.box(x - half, y - half, x + half, y + half).ravel(), crs, half)


def by_shapely(cube, people, region):
    """The people in each cell of the cube, and in the whole region, from intersections of polygons."""
    cells, homes = boxes(cube), boxes(people)
    density = np.nan_to_num(people.to_numpy().ravel()) / shapely.area(homes)
    homes = homes & equal_area(region)
    cell, home = shapely.STRtree(homes).query(cells)
    shared = np.bincount(cell, density[home] * shapely.area(cells[cell] & homes[home]), cells.size)
    return xr.DataArray(shared.reshape(cube.shape[-2:]), dims=cube.dims[-2:]), density @ shapely.area(homes)


@pytest.mark.parametrize("step", [0.37, 1.0, 2.9])
def test_finer_equal_and_coarser_weights_match_shapely(make_cube, step):
    cube, people = make_cube((0, 0, 6, 6), 1.0).aod550, population((-1.13, -0.92, 11, 9), step)
    shared, total = by_shapely(cube, people, TRIANGLE)
    found = cube.aod.region_mean(TRIANGLE, weights=people, stats=True)
    dims, weighted = ("lat", "lon"), cube.astype(float).weighted(shared)
    np.testing.assert_allclose(found.aod550, weighted.mean(dims), rtol=1e-5)
    np.testing.assert_allclose(found.aod550_std, weighted.std(dims), rtol=1e-4)
    np.testing.assert_allclose(found.aod550_max, cube.where(shared > 0).max(dims))
    np.testing.assert_allclose(found.coverage, weighted.sum_of_weights(dims) / total, rtol=1e-5)
    assert found.total_weight == pytest.approx(total, rel=1e-6)


def test_people_in_a_border_cell_belong_where_the_finer_weights_put_them():
    cube = xr.DataArray([[1.0, 3.0]] * 2, {"lat": [-0.5, 0.5], "lon": [0.5, 1.5]}, name="aod550")
    people = xr.DataArray([[5, 0, 45, 0]] * 2, {"lat": [-0.5, 0.5], "lon": [0.25, 0.75, 1.25, 1.75]})
    found = cube.aod.region_mean({"west": (0, -1, 1.5, 1), "east": (1.5, -1, 2, 1)}, weights=people)
    np.testing.assert_allclose(found.total_weight, [100, 0])
    np.testing.assert_allclose(found.aod550, [0.1 * 1 + 0.9 * 3, np.nan])
    np.testing.assert_allclose(found.coverage, [1, 0])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.2, 3), st.integers(2, 9))
def test_people_are_conserved(make_cube, seed, step, block):
    people, frame = population((0.1, 0.2, 6.1, 6.2), step, seed).fillna(1), shapely.box(-5, -5, 15, 15)
    seeds = shapely.multipoints(np.random.default_rng(seed).uniform(0, 6, (5, 2)))
    regions = list(shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=frame)) & frame)
    cube = make_cube(frame.bounds, 1.25, days=1, gaps=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "_BLOCK", block)
        patch.setattr(exposure, "_BATCH", block)
        with pytest.warns(UserWarning, match="reach beyond"):
            parts = cube.aod.region_mean(regions, weights=people.chunk(3))
    whole = cube.aod.region_mean(weights=people)
    assert parts.total_weight.sum() == pytest.approx(float(people.sum()), rel=1e-5)
    assert whole.total_weight == pytest.approx(float(people.sum()), rel=1e-5)
    dose = (parts.aod550 * parts.total_weight).sum()
    assert dose == pytest.approx(float((whole.aod550 * whole.total_weight).sum()), rel=1e-5)


@pytest.mark.parametrize("crs", [SINUSOIDAL, "EPSG:32631", "ESRI:54009"])
@pytest.mark.parametrize("which", ["weights", "cube", "both"])
def test_projected_grids_match_shapely(make_cube, crs, which):
    cube = make_cube(BOX, 0.5, days=1, gaps=0).aod550[0] if which == "weights" else projected(crs, 60_000)
    people = population() if which == "cube" else projected(crs, 47_000)
    shared, total = by_shapely(cube, people, TRIANGLE)
    found = cube.aod.region_mean(TRIANGLE, weights=people)
    assert found.total_weight == pytest.approx(total, rel=1e-4)
    assert found.coverage == pytest.approx(1)
    assert found.aod550 == pytest.approx(
        float(cube.weighted(shared).mean()), rel=1e-4 if which == "both" else 0.005
    )


def test_a_global_mollweide_map_serves(make_cube):
    axes = {"y": np.arange(8.95e6, -9e6, -1e5), "x": np.arange(-17.95e6 - 1e5, 18.1e6, 1e5)}
    people = with_crs(xr.DataArray(np.ones([axis.size for axis in axes.values()]), axes), "ESRI:54009")
    found = make_cube(gaps=0).aod.region_mean([(170, 50, -170, 70), (0, 0, 20, 20)], weights=people)
    bands = np.diff(np.sin(np.radians([[50, 70], [0, 20]])))[:, 0]
    np.testing.assert_allclose(found.total_weight, 6378137**2 * np.radians(20) * bands / 1e10, rtol=1e-4)
    np.testing.assert_allclose(found.coverage, 1, atol=1e-5)


def test_longitudes_of_either_convention_meet_over_the_date_line(make_cube):
    cube, people = make_cube(step=10.0), population((-180, -90, 180, 90), 4.0)
    turned = [data.assign_coords(lon=data.lon % 360).sortby("lon") for data in (cube, people)]
    moved = [data.assign_coords(lon=data.lon - 180) for data in turned]
    expected = moved[0].aod.region_mean((-23, -11, 17, 31), weights=moved[1])
    for data, weights in ((cube, people), (turned[0], people), (cube, turned[1])):
        xr.testing.assert_allclose(data.aod.region_mean((157, -11, -163, 31), weights=weights), expected)


@pytest.mark.parametrize("suffix", [".tif", ".nc"])
def test_weights_come_from_files_with_fill_values(make_cube, tmp_path, suffix):
    cube, people, path = make_cube(BOX, 1.0), population().round(), tmp_path / f"people{suffix}"
    stored = people.fillna(-99).astype(np.int32).isel(lat=slice(None, None, -1))
    if suffix == ".tif":
        stored.rename(lat="y", lon="x").rio.write_crs(4326).rio.write_nodata(-99).rio.to_raster(path)
    else:
        stored.assign_attrs(_FillValue=-99).to_netcdf(path)
    expected = cube.aod.region_mean(TRIANGLE, weights=people.to_dataset())
    xr.testing.assert_allclose(cube.aod.region_mean(TRIANGLE, weights=path), expected)


def test_the_cube_stays_lazy(make_cube):
    cube = make_cube(BOX, 1.0)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("The cube was computed.")):
        lazy = cube.chunk(time=1, lat=2, lon=3).aod.region_mean(TRIANGLE, weights=population(), stats=True)
    assert lazy.aod550.chunks
    xr.testing.assert_allclose(lazy, cube.aod.region_mean(TRIANGLE, weights=population(), stats=True))


def test_a_clipped_cube_keeps_its_region(make_cube):
    cube = make_cube(BOX, 1.0)
    found = cube.aod.clip(TRIANGLE).aod.region_mean(weights=population())
    xr.testing.assert_allclose(found, cube.aod.region_mean(TRIANGLE, weights=population()))


def test_probabilities_become_the_expected_share_of_people(make_cube):
    cube, people = make_cube(BOX, 2.0, days=90, gaps=0), population(BOX, 2.0)
    options = {"quantiles": [0.1, 0.9], "thresholds": [0.5, 0.8]}
    forecast = cube.aod.forecast(2, "persistence", **options)
    found = forecast.aod.region_mean([BOX], weights=people)
    expected = forecast.aod550_exceedance.weighted(people.fillna(0)).mean(("lat", "lon"))
    np.testing.assert_allclose(found.aod550_share_above.sel(threshold=0.8)[:, 0], expected[1], rtol=1e-5)
    assert not {"aod550_quantiles", "aod550_exceedance"} & set(found)
    past = cube.aod.backtest(1, ["persistence"], **options).aod.region_mean([BOX], weights=people)
    assert np.isfinite(past.aod.score().rmse).all()


def test_weighted_series_survive_a_table_and_can_be_forecast(make_cube, tmp_path):
    cube = make_cube(BOX, 2.0, days=40, gaps=0).rename(aod550="pm25")
    series = cube.aod.region_mean({"a": BOX, "b": TRIANGLE}, weights=population())
    for data in (series, ag.open_series(series.aod.export(tmp_path / "exposure.csv"))):
        np.testing.assert_allclose(data.aod.forecast(1, "persistence").pm25[0], series.pm25[-1], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: w.where((w.lat != 3) | (w.lon > 4), -9), "2 of its cells in the regions are negative.*-9"),
        (lambda w: w.assign_coords(lon=w.lon + 50), r"span \(50, 0, 58, 6\), and so miss all 2 regions"),
        (lambda w: w * np.nan, "zero or missing throughout all 2 regions"),
        (lambda w: w.expand_dims(year=3), "has 3 along 'year'"),
        (lambda w: xr.Dataset({"men": w, "women": w}), "holds 2: men, women"),
        (lambda w: w.assign_attrs(units="persons km-2"), "density"),
        (lambda w: w.to_numpy(), "not a ndarray"),
        (lambda w: "absent.tif", "does not exist"),
    ],
)
def test_bad_weights_are_refused(make_cube, change, message):
    with pytest.raises(AodgridError, match=message):
        make_cube(BOX, 1.0).aod.region_mean([BOX, TRIANGLE], weights=change(population(BOX, 2.0)))


def test_a_region_off_the_weights_has_no_total(make_cube):
    with pytest.warns(UserWarning, match="1 of 2 regions reach beyond"):
        found = make_cube().aod.region_mean([BOX, (50, 0, 60, 10)], weights=population())
    assert found.total_weight.isnull().values.tolist() == [False, True]
    assert (found.coverage[:, 1] == 0).all()


def test_names_chooses_the_column(make_cube):
    table = {"name": ["a", "b"], "code": ["007", "008"], "state": ["x", "x"], "note": [None, "y"]}
    frame, cube = geopandas.GeoDataFrame(table, geometry=[shapely.box(*BOX), TRIANGLE], crs=4326), make_cube()
    assert cube.aod.region_mean(frame, names="code").region.values.tolist() == ["007", "008"]
    assert cube.aod.region_mean(frame[:1].set_index("code"), names="code").region.values.tolist() == ["007"]
    for column, message in (
        ("cod", "code"),
        ("state", "2 of 2 regions share"),
        ("note", "1 of 2 regions have no"),
    ):
        with pytest.raises(AodgridError, match=message):
            cube.aod.region_mean(frame, names=column)
    with pytest.raises(AodgridError, match="neither"):
        cube.aod.region_mean(BOX, names="code")
