"""How the granules of each geometry reach a grid."""

from collections.abc import Callable
from typing import NamedTuple

from aodgrid.cubes.mosaics import globes, scans, swath_extent, swaths, tile_extent, tiles
from aodgrid.cubes.mosaics.extent import Extent, Request
from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.cubes.mosaics.sums import Patch
from aodgrid.kernels.gridding import Window
from aodgrid.products.files import GranuleFile
from aodgrid.products.geometries.globes import Globe
from aodgrid.products.geometries.scans import Scans
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.geometries.tiles import Tiles
from aodgrid.products.record import Granule, Product


class Gridder(NamedTuple):
    """The steps of a mosaic that depend on the geometry.

    Attributes
    ----------
    lay_out : chooses the target grid
    patches : gives each variable's sums from one file, within a window and a span of time
    skips : says that a granule adds nothing to a window, without opening it
    write : writes a file straight into maps on its own grid, where no other file shares its cells
    """

    lay_out: Callable[[Request], Extent]
    patches: Callable[[GranuleFile, Granule, Recipe, Window, tuple[int, int]], list[Patch]]
    skips: Callable[[Granule, Recipe, Window], bool] = lambda granule, recipe, window: False
    write: Callable[..., None] | None = None


_GRIDDERS = {
    Swath: Gridder(swath_extent.lay_out, swaths.swath_patches, swaths.known_to_miss),
    Tiles: Gridder(tile_extent.lay_out, tiles.tile_patches, write=tiles.write_tile),
    Globe: Gridder(globes.lay_out, globes.globe_patches),
    Scans: Gridder(scans.lay_out, scans.scan_patches, scans.is_night),
}


def gridder_of(product: Product) -> Gridder:
    return _GRIDDERS[type(product.geometry)]
