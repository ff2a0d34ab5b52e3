"""One global map's sums on the grid."""

from functools import lru_cache, partial

import numpy as np

from aodgrid.core.grid import Grid
from aodgrid.cubes.grids.regrid import Overlaps
from aodgrid.cubes.mosaics.extent import Extent, Request
from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.cubes.mosaics.sums import Patch, sum_pixels
from aodgrid.cubes.mosaics.target_grid import TargetGrid
from aodgrid.kernels.gridding import Window
from aodgrid.products.decoding import read_values, require_shape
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
    patches = []
    for variable in recipe.variables:
        values = read_values(file, variable.source, recipe.product)
        require_shape(file, variable.source.dataset, values.shape, globe.shape)
        values = values[globe.northward]
        if recipe.gridding == "center":
            patches.append(sum_pixels(values, np.array(True), partial(_centres, globe), resolution, window))
        else:
            # These maps hold no count of retrievals, so the third sum stays zero.
            sums = np.zeros((window[2] - window[0], window[3] - window[1], 3))
            sums[..., 0], sums[..., 1] = _overlaps(globe, resolution, window).totals(values)
            patches.append(Patch(*window[:2], sums))
    return patches


def _centres(globe: Globe, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    row, column = np.divmod(pixels, globe.shape[1])
    return (column + 0.5) * globe.resolution - 180, (row + 0.5) * globe.resolution - 90


@lru_cache(maxsize=16)
def _overlaps(globe: Globe, resolution: float, window: Window) -> Overlaps:
    bottom, left, top, right = window
    own = np.linspace(-90, 90, globe.shape[0] + 1), np.linspace(-180, 180, globe.shape[1] + 1)
    new = np.arange(bottom, top + 1) * resolution - 90, np.arange(left, right + 1) * resolution - 180
    return Overlaps.between(own, new)
