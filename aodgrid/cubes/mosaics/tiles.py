"""One sinusoidal tile's sums, on its own grid or on a grid in degrees."""

import math

import numpy as np

from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.cubes.mosaics.sums import Patch, Total
from aodgrid.kernels.footprints import sum_footprints
from aodgrid.kernels.gridding import Window, sum_centres
from aodgrid.kernels.overpasses import pool_overpasses, tile_footprints
from aodgrid.products.decoding import native, packing_of, read_flags, read_stored, require_shape
from aodgrid.products.files import GranuleFile
from aodgrid.products.geometries.tiles import Tiles, on_globe, require_place, tile_window
from aodgrid.products.record import Granule, Source

# Rows are screened and pooled this many at a time, so that they stay in the processor's cache.
_BAND = 32


def tile_patches(
    file: GranuleFile, granule: Granule, recipe: Recipe, window: Window, step: tuple[int, int]
) -> list[Patch]:
    """Each variable's sums over the overpasses in the time ``step``, within ``window``."""
    assert granule.tile is not None
    patches = []
    for variable in recipe.variables:
        tile = _Tile(file, granule, recipe, variable.source, step)
        if recipe.target_grid.resolution is None:
            rows, columns = _shared(granule, recipe, window)
            mean = np.empty((len(rows), len(columns)), np.float32)
            count = np.empty(mean.shape, np.int32)
            tile.pool(rows, columns, mean, count)
            top, left, _, _ = tile_window(granule.tile, tile.pixels)
            sums = np.stack([np.where(count, mean, 0) * count, count, count], axis=-1, dtype=float)
            patches.append(Patch(top + rows.start, left + columns.start, sums))
        else:
            patches.append(_in_degrees(tile, recipe.target_grid.resolution, recipe.gridding, window))
    return patches


def write_tile(
    maps: dict[str, np.ndarray],
    file: GranuleFile,
    granule: Granule,
    recipe: Recipe,
    window: Window,
    step: tuple[int, int],
) -> None:
    """Write a tile straight into maps on its own grid, where it is all that its pixels have in the period."""
    assert granule.tile is not None
    rows, columns = _shared(granule, recipe, window)
    top, left, _, _ = tile_window(granule.tile, recipe.target_grid.block[0])
    place = np.s_[top + rows.start - window[0] :, left + columns.start - window[1] :]
    # All are read before any is written, so that a damaged file leaves no values.
    tiles = [_Tile(file, granule, recipe, variable.source, step) for variable in recipe.variables]
    for variable, tile in zip(recipe.variables, tiles, strict=True):
        targets = (maps[name][place][: len(rows), : len(columns)] for name in (variable.name, variable.count))
        tile.pool(rows, columns, *targets)


def _shared(granule: Granule, recipe: Recipe, window: Window) -> tuple[range, range]:
    """The tile's own rows and columns that lie in a window on the sinusoidal grid."""
    assert granule.tile is not None
    pixels = recipe.target_grid.block[0]
    top, left, _, _ = tile_window(granule.tile, pixels)
    return (
        range(max(window[0] - top, 0), min(window[2] - top, pixels)),
        range(max(window[1] - left, 0), min(window[3] - left, pixels)),
    )


class _Tile:
    """A layer as it is stored, by overpass, row and column, with the flags that screen it."""

    def __init__(
        self, file: GranuleFile, granule: Granule, recipe: Recipe, source: Source, step: tuple[int, int]
    ) -> None:
        assert granule.tile is not None
        require_place(file, granule.tile)
        self.tile, self._screen = granule.tile, source.screen
        self._packing = packing_of(file, source, recipe.product.unpacking).numbers
        stored = read_stored(file, source, recipe.product)
        side = stored.shape[-1]
        self.pixels = side if recipe.target_grid.resolution else recipe.target_grid.block[0]
        require_shape(file, source.dataset, stored.shape[-2:], (side, side))
        if stored.ndim > 3 or not side or self.pixels % side:
            require_shape(file, source.dataset, stored.shape, (self.pixels, self.pixels))
        arrays = [
            array.reshape(-1, side, side) for array in (stored, *read_flags(file, source, stored.shape))
        ]
        wanted = _wanted_overpasses(file, granule, recipe, step, len(arrays[0]))
        if wanted is not None:
            arrays = [array[wanted] for array in arrays]
        if (zoom := self.pixels // side) > 1:
            arrays = [array.repeat(zoom, axis=1).repeat(zoom, axis=2) for array in arrays]
        self._arrays = arrays

    def pool(self, rows: range, columns: range, mean: np.ndarray, count: np.ndarray) -> None:
        """Write the mean and count of the screened overpasses in these rows and columns."""
        limits = on_globe(self.tile, self.pixels)
        for first in range(0, len(rows), _BAND):
            band = slice(rows.start + first, min(rows.start + first + _BAND, rows.stop))
            stored, *flags = (native(array[:, band, columns.start : columns.stop]) for array in self._arrays)
            keep = self._screen.keep(*flags) if self._screen and flags else np.ones(stored.shape, bool)
            if limits[band, 0].max() > columns.start or limits[band, 1].min() < columns.stop:
                index = np.arange(columns.start, columns.stop)
                keep &= (index >= limits[band, :1]) & (index < limits[band, 1:])
            pool_overpasses(
                stored, keep, self._packing, mean[first : first + _BAND], count[first : first + _BAND]
            )


def _wanted_overpasses(
    file: GranuleFile, granule: Granule, recipe: Recipe, step: tuple[int, int], held: int
) -> list[int] | None:
    """The overpasses of the platform and the step, or None for all. Each belongs to its file's day."""
    geometry = recipe.product.geometry
    assert isinstance(geometry, Tiles)
    whole_day = step[0] <= granule.start and granule.end < step[1]
    if geometry.overpasses is None or (whole_day and recipe.platform is None):
        return None
    return [
        index
        for index, (time, platform) in enumerate(geometry.read_overpasses(file, held))
        if recipe.platform in (None, platform)
        and step[0] <= min(max(time, granule.start), granule.end) < step[1]
    ]


def _in_degrees(tile: _Tile, resolution: float, gridding: str, window: Window) -> Patch:
    size = 10 / tile.pixels
    north, west = 90 - 10 * tile.tile[1], 10 * tile.tile[0] - 180
    first = max(math.floor((north + 90 - window[2] * resolution) / size), 0)
    last = min(math.ceil((north + 90 - window[0] * resolution) / size), tile.pixels)
    total = Total()
    for start in range(first, last, _BAND):
        rows = range(start, min(start + _BAND, last))
        mean, count = (np.empty((len(rows), tile.pixels), dtype) for dtype in (np.float32, np.int32))
        tile.pool(rows, range(tile.pixels), mean, count)
        corners = gridding == "footprint"
        lon, lat, terms = tile_footprints(mean, count, north - start * size, float(west), size, corners)
        add, lon, lat = (sum_footprints, lon, lat) if corners else (sum_centres, lon.ravel(), lat.ravel())
        total.add(Patch(*add(lon, lat, terms, resolution, window)))
    return total.merged()
