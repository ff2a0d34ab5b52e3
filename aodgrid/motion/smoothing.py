"""Maps without gaps, from the maps on both sides of them in time."""

from functools import partial

import numpy as np
import xarray as xr

from aodgrid.motion.geometry import WorkingGrid, require_motion
from aodgrid.motion.pyramid import Pyramid
from aodgrid.motion.tracker import DAMPING, SHRINKAGE
from aodgrid.motion.windows import SPIN_UP, WINDOW, Window, in_windows

# An estimate with the confidence c has the variance 1 - c² plus this.
_LEAST_VARIANCE = 0.3
# Detail is added to as many maps at a time as hold this many values, within limits.
_BLOCK_VALUES, _BLOCK_STEPS = 16_000_000, (16, 128)
# A cell's offset from the merged cells starts from this many values without one.
_OFFSET_PRIOR = 2


def smoothed(array: xr.DataArray) -> xr.Variable:
    """An estimate of every value of ``array(time, row, column)``, lazy on Dask.

    One tracker runs forwards and one backwards, and each counts by its confidence. Where cells were merged,
    each cell's usual offset and the errors around each gap then restore the detail.
    """
    time = require_motion(array, "fill_gaps('transport')", "Use 'seasonal' or 'linear'.")
    grid = WorkingGrid.of(array, time)
    parts = in_windows(_both_ways, grid, array, time, np.arange(len(time)), after=SPIN_UP)
    steps = int(np.clip(_BLOCK_VALUES // array[0].size, *_BLOCK_STEPS))
    if array.chunks is None:
        maps = np.concatenate(parts)
        if grid.factor > 1:
            blocks = (slice(first, first + steps) for first in range(0, len(time), steps))
            maps = np.concatenate([_with_detail(grid, array.data[block], maps[block]) for block in blocks])
        return xr.Variable(array.dims, maps)
    import dask.array

    sizes = np.diff([*range(0, len(time), WINDOW), len(time)]).tolist()
    lazy = dask.array.concatenate(
        [
            dask.array.from_delayed(part, (size, *grid.pyramid.shape), np.float32)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )
    if grid.factor > 1:
        fine, coarse = (cube.rechunk((steps, -1, -1), method="tasks") for cube in (array.data, lazy))
        lazy = dask.array.map_blocks(partial(_with_detail, grid), fine, coarse, chunks=fine.chunks, meta=lazy)
    return xr.Variable(array.dims, lazy)


def _both_ways(window: Window) -> np.ndarray:
    sums = np.zeros((2, len(window.wanted), *window.grid.pyramid.shape), np.float32)
    for way, (totals, weights) in ((window, sums), (window.reversed(), sums[:, ::-1])):
        for n, (tracker, _) in enumerate(way.states()):
            # A tracker that has met no value yet knows nothing.
            weight = bool(tracker.scale) / (1 + _LEAST_VARIANCE - tracker.levels[0][1] ** 2)
            totals[n] += weight * tracker.estimate(way.clock[way.wanted[n] - way.first])
            weights[n] += weight
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def _with_detail(grid: WorkingGrid, values: np.ndarray, merged: np.ndarray) -> np.ndarray:
    shape = values.shape[1], values.shape[2]
    places, fine = grid.places(np.indices(shape).reshape(2, -1).T)[None], Pyramid(shape, grid.pyramid.wraps)
    maps, known = np.empty(values.shape, np.float32), np.isfinite(values)
    for step in range(len(maps)):
        maps[step] = grid.pyramid.at(merged[:, None], np.array([step]), places).reshape(shape)
    maps += np.sum(values - maps, axis=0, where=known) / (known.sum(axis=0) + _OFFSET_PRIOR)
    for estimate, observed, seen in zip(maps, values, known, strict=True):
        errors = np.array([np.where(seen, observed - estimate, 0), seen], np.float32)
        estimate += fine.spread(fine.levels(errors), SHRINKAGE, DAMPING)
    return maps
