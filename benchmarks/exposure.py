"""Means weighted by a simulated 1 km population grid, against exactextract.

Run: python -m benchmarks.exposure
"""

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource

import aodgrid  # noqa: F401
from aodgrid.core.grid import SINUSOIDAL, Box, Grid, with_crs
from aodgrid.regions.countries import countries
from benchmarks.timing import cpu_seconds, print_table

AFRICA, GHANA = (-20, -36, 52, 38), (-4, 4, 2, 12)


def noise(box: Box, resolution: float, name: str) -> xr.DataArray:
    grid = Grid.covering(box, resolution)
    values = np.random.default_rng(0).random(grid.shape, np.float32)
    return xr.DataArray(values, grid.coords(), ("lat", "lon"), name=name)


def projected(box: Box, crs: str, name: str) -> xr.DataArray:
    """Noise in cells of 1 km."""
    left, bottom, right, top = (
        gpd.GeoSeries(shapely.box(*box).segmentize(1), crs=4326).to_crs(crs).total_bounds
    )
    axes = {"y": np.arange(top, bottom, -1000), "x": np.arange(left, right, 1000)}
    values = np.random.default_rng(0).random([axis.size for axis in axes.values()], np.float32)
    return with_crs(xr.DataArray(values, axes, name=name), crs)


def row(label: str, box: Box, cube: xr.DataArray, people: xr.DataArray) -> tuple[str, ...]:
    inside = {name: shape for name, shape in countries().items() if shapely.box(*box).contains(shape)}
    results, tables = [], []
    ours = cpu_seconds(lambda: results.append(cube.aod.region_mean(inside, weights=people)), 1)
    shown = (label, str(len(inside)), f"{people.size / 1e6:.1f}", f"{ours:.2f}")
    if "lat" not in cube.dims or "lat" not in people.dims:
        return (*shown, "", "")
    frame = gpd.GeoDataFrame(geometry=list(inside.values()), crs=4326)
    values, weights = (NumPyRasterSource(array.values[::-1].copy(), *box) for array in (cube, people))
    theirs = cpu_seconds(
        lambda: tables.append(
            exact_extract(values, frame, "weighted_mean", weights=weights, output="pandas")
        ),
        1,
    )
    return (
        *shown,
        f"{theirs:.2f}",
        f"{np.abs(results[0].aod550.values - tables[0].weighted_mean).max():.0e}",
    )


def main() -> None:
    small, fine = noise(GHANA, 0.1, "aod550"), noise(GHANA, 1 / 120, "people")
    small.aod.region_mean("Ghana", weights=fine)
    large = noise(AFRICA, 0.1, "aod550")
    rows = [
        row("Ghana, 0.1 degree", GHANA, small, fine),
        row("Ghana, sinusoidal at 1 km", GHANA, projected(GHANA, SINUSOIDAL, "aod550"), fine),
        row("Africa, 0.1 degree", AFRICA, large, noise(AFRICA, 1 / 120, "people")),
        row("The same, with counts in Mollweide", AFRICA, large, projected(AFRICA, "ESRI:54009", "people")),
    ]
    heads = (
        "Cube",
        "Countries",
        "Million cells of counts",
        "CPU seconds",
        "exactextract",
        "Largest difference",
    )
    print_table(heads, rows)


if __name__ == "__main__":
    main()
