"""Pairs of values from two cubes, on the cells and steps of the coarser."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from aodgrid.analysis.alignment.places import degrees_of
from aodgrid.analysis.alignment.records import aligned, frame
from aodgrid.analysis.matchups import Observations, Rules, match_coordinates
from aodgrid.core.errors import AodgridError
from aodgrid.core.parallel import track
from aodgrid.core.time import regular_index
from aodgrid.regions.weights import Cells
from aodgrid.timeseries.blocks import BLOCK_VALUES, computed

MAX_MATCHES = 100_000_000
# A sample is drawn from this many times as many cells, since most of those are gaps on one side.
_SPARE = 10


def match_cells(
    first: Mapping[str, Observations], second: Mapping[str, Observations], rules: Rules, most: int | None
) -> xr.Dataset:
    """What `match` returns, for two cubes. With ``most``, a seeded sample of no more matches than that."""
    if rules.freq is not None:
        raise AodgridError("freq= is for stations. Composite both cubes to that step first.")
    arrays = {name: each.with_enough_days(rules) for name, each in {**first, **second}.items()}
    sides = [arrays[next(iter(side))] for side in (first, second)]
    steps = max(map(regular_index, sides), key=lambda index: np.diff(index[:2]).sum())
    target = frame(max(sides, key=_cell_size), steps)
    cubes = {name: aligned(f"The cube {name!r}", array, target) for name, array in arrays.items()}
    count, random = math.prod(target.shape[1:]), np.random.default_rng(0)
    share = min(_SPARE * most / target.size, 1) if most else 1
    length, parts, total = max(BLOCK_VALUES // count, 1), [], 0
    for start in track(range(0, len(target), length), "Matching"):
        maps = computed(cube[start : start + length].data for cube in cubes.values())
        block = dict(zip(cubes, (np.ravel(each) for each in maps), strict=True))
        has = [np.any([np.isfinite(block[name]) for name in side], axis=0) for side in (first, second)]
        kept = np.flatnonzero(has[0] & has[1])
        kept = kept[random.random(len(kept)) < share] if share < 1 else kept
        parts.append((start * count + kept, *(values[kept] for values in block.values())))
        if (total := total + len(kept)) > MAX_MATCHES:
            raise AodgridError(f"The cubes have over {MAX_MATCHES:,} matches. Select a period or a region.")
    if not total:
        raise AodgridError("The cubes have 0 matches: no cell has a value in both at one time.")
    kept = np.sort(random.permutation(total)[:most]) if most and total > most else np.arange(total)
    index, *columns = (np.concatenate(column)[kept] for column in zip(*parts, strict=True))
    step, cell = np.divmod(index, count)
    places = np.array([each.to_numpy().ravel()[cell] for each in degrees_of(target)])
    coords = match_coordinates(target["time"].to_numpy()[step], cell, np.zeros(len(cell)), places)
    return xr.Dataset({name: ("match", values) for name, values in zip(cubes, columns, strict=True)}, coords)


def _cell_size(cube: xr.DataArray) -> float:
    """A cell's typical size in square degrees. Sizes within rounding of each other are equal."""
    cells = Cells.of(cube, "collocate")
    west, south, east, north = cells.box
    return float(f"{(east - west) * (north - south) / math.prod(cells.shape):.3g}")
