"""Granules to a lazy cube."""

import os
from dataclasses import dataclass
from itertools import pairwise
from operator import getitem
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph

from aodgrid.core.attributes import record
from aodgrid.core.internals import BlockwiseDep, blockwise
from aodgrid.core.remote.address import is_remote
from aodgrid.cubes.mosaics.ahead import reading_ahead
from aodgrid.cubes.mosaics.period import Span, empty_maps, fill_maps
from aodgrid.cubes.mosaics.plan import Plan, plan_mosaic
from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.kernels.gridding import Window
from aodgrid.products.record import Granule

# Periods share a task up to these sizes, which spreads Dask's overhead but keeps tasks short and small.
_TASK_CELLS = 1_000_000
_TASK_GRANULES = 16
# A task fetches its remote granules side by side, so it gains from having more of them.
_REMOTE_TASK_CELLS = 12_000_000


def open_granules(paths: list[str], **options: Any) -> xr.Dataset:
    """A lazy mosaic of the granules, under the options of `open_cube`. No pixel is read."""
    here = os.getcwd()  # noqa: PTH109
    absolute = (path if is_remote(path) else os.path.join(here, path) for path in paths)  # noqa: PTH118
    plan = plan_mosaic(absolute, **options)
    jobs = _BlockJobs(plan)
    name = jobs.name
    layer = blockwise(_run, name, "tyx", jobs, "tyx", numblocks={})
    blocks = da.Array(
        HighLevelGraph.from_collections(name, layer), name, jobs.chunks, meta=np.empty((0, 0, 0))
    )
    dims, attrs = ("time", *plan.recipe.target_grid.dims), plan.variable_attrs()
    variables = {
        key: (dims, blocks.map_blocks(getitem, key, meta=meta, name=f"{key}-{name}"), attrs[key])
        for key, meta in empty_maps(plan.recipe, 0, (0, 0, 0, 0)).items()
    }
    times = plan.periods.coords()
    if not plan.recipe.is_composite:
        del times["complete"]
    cube = xr.Dataset(variables, times | plan.recipe.target_grid.coords(), plan.attrs())
    return record(cube, None, "open_cube", granules=len(plan.granules), **options)


@dataclass(frozen=True)
class _BlockJob:
    recipe: Recipe
    window: Window
    periods: list[tuple[Span, list[Granule]]]


def _run(job: _BlockJob) -> dict[str, np.ndarray]:
    block = empty_maps(job.recipe, len(job.periods), job.window)
    with reading_ahead(job.recipe, [(job.window, *period) for period in job.periods]) as opener:
        for index, (span, granules) in enumerate(job.periods):
            maps = {name: stack[index] for name, stack in block.items()}
            fill_maps(maps, job.recipe, granules, span, job.window, opener)
    return block


class _BlockJobs(BlockwiseDep):
    """The job of each block, made only if Dask needs that block."""

    produces_tasks = False

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # Files can change under the same names, so no two cubes share their tasks.
        self.name = f"mosaic-{uuid4().hex}"
        rows, columns = plan.recipe.target_grid.edges(0), plan.recipe.target_grid.edges(1)
        n_periods = len(plan.periods.starts)
        cells = _REMOTE_TASK_CELLS if is_remote(plan.granules[0].path) else _TASK_CELLS
        by_size = cells // int(np.diff(rows).max() * np.diff(columns).max())
        together = max(min(by_size, _TASK_GRANULES * n_periods // len(plan.granules)), 1)
        self._edges = [*range(0, n_periods, together), n_periods], rows, columns
        self.chunks = tuple(tuple(end - start for start, end in pairwise(edges)) for edges in self._edges)
        self.numblocks = tuple(map(len, self.chunks))

    def __dask_tokenize__(self) -> str:
        return self.name

    def __getitem__(self, index: tuple[int, ...]) -> _BlockJob:
        (first, last), (bottom, top), (left, right) = (
            edges[position : position + 2] for edges, position in zip(self._edges, index, strict=True)
        )
        plan, window = self._plan, (bottom, left, top, right)
        meets = plan.recipe.target_grid.meets
        periods = [
            (
                plan.span(period),
                [granule for granule in plan.granules_in(period) if meets(granule.tile, window)],
            )
            for period in range(first, last)
        ]
        return _BlockJob(plan.recipe, window, periods)
