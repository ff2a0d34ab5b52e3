"""One global map's sums on the grid."""

import math
from functools import lru_cache, partial

import numpy as np

from aodgrid.core.grid import Grid
from aodgrid.cubes.grids.regrid import Edges, Overlaps
from aodgrid.cubes.mosaics.extent import Extent, Request
from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.cubes.mosaics.sums import Patch, sum_pixels
from aodgrid.cubes.mosaics.target_grid import TargetGrid
from aodgrid.kernels.gridding import Window
from aodgrid.products.decoding import map_shape, read_values, require_shape
from aodgrid.products.files import GranuleFile
from aodgrid.products.geometries.globes import Globe
from aodgrid.products.record import Granule
from aodgrid.regions.naming import bounds


def lay_out(request: Request) -> Extent:
    """A grid in degrees, by default the map's own."""
    product, granules, _, region, resolution = request
    assert isinstance(product.geometry, Globe)
    box = None if region is None else bounds(region)
    grid = Grid.covering(box, product.geometry.resolution if resolution is None else resolution)
    return Extent(TargetGrid.geographic(grid), granules)


def globe_patches(
    file: GranuleFile, granule: Granule, recipe: Recipe, window: Window, step: tuple[int, int]
) -> list[Patch]:
    """Each variable's sums within ``window``. On another grid, cells count by the area that they share."""
    globe, resolution = recipe.product.geometry, recipe.target_grid.resolution
    assert isinstance(globe, Globe) and resolution is not None
    northward, (bottom, left, top, right) = globe.northward(file), _cells_under(globe, resolution, window)
    rows = range(globe.shape[0])[northward][bottom:top]
    part = slice(min(rows), max(rows) + 1), slice(left, right)
    patches = []
    for variable in recipe.variables:
        require_shape(
            file, variable.source.dataset, map_shape(file, variable.source, recipe.product), globe.shape
        )
        values = read_values(file, variable.source, recipe.product, part)[northward]
        if recipe.gridding == "center":
            centres = partial(_centres, globe, (bottom, left, top, right))
            pixels = np.flatnonzero(values == values)
            patches.append(sum_pixels(pixels, values.take(pixels), centres, resolution, window))
        else:
            # These maps hold no count of retrievals, so the third sum stays zero.
            sums = np.zeros((window[2] - window[0], window[3] - window[1], 3))
            sums[..., 0], sums[..., 1] = _overlaps(globe, resolution, window).totals(values)
            patches.append(Patch(*window[:2], sums))
    return patches


def _cells_under(globe: Globe, resolution: float, window: Window) -> Window:
    """The map's cells that a window can touch, from the south-west: every column, over the date line."""
    bottom, left, top, right = np.multiply(window, resolution / globe.resolution)
    n_rows, n_columns = globe.shape
    if left < 0 or round(right, 6) > n_columns:
        left, right = 0, n_columns
    return int(bottom), int(left), min(math.ceil(top), n_rows), min(math.ceil(right), n_columns)


def _centres(globe: Globe, cells: Window, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    row, column = np.divmod(pixels, cells[3] - cells[1])
    return (cells[1] + column + 0.5) * globe.resolution - 180, (cells[0] + row + 0.5) * globe.resolution - 90


@lru_cache(maxsize=16)
def _overlaps(globe: Globe, resolution: float, window: Window) -> Overlaps:
    own = _edges(_cells_under(globe, resolution, window), globe.resolution)
    return Overlaps.between(own, _edges(window, resolution))


def _edges(window: Window, resolution: float) -> Edges:
    bottom, left, top, right = window
    return np.arange(bottom, top + 1) * resolution - 90, np.arange(left, right + 1) * resolution - 180
