"""The maps of one period, from its granules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from aodgrid.cubes.mosaics.gridders import gridder_of
from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.cubes.mosaics.sums import Patch, Total
from aodgrid.kernels.gridding import Window, to_one_day, write_means
from aodgrid.products.files import GranuleError, GranuleFile, Opener
from aodgrid.products.record import Granule

Span = tuple[int, int]


@dataclass(frozen=True)
class Mosaic:
    """One period's maps by variable name, and the reason for each file that gave no values, by its path."""

    maps: dict[str, np.ndarray]
    damaged: dict[str, str]


def mosaic_period(
    recipe: Recipe,
    granules: Iterable[Granule],
    span: Span,
    window: Window | None = None,
    opener: Opener | None = None,
) -> Mosaic:
    """Mosaic the period from ``span[0]`` up to ``span[1]``, in seconds since 1970, without Dask.

    A granule that cannot be read adds nothing to any variable, and is named in the result. The caller decides
    whether such a period may be used. ``window`` is one block of the recipe's target grid, by default all of
    it. ``opener`` is that of `reading_ahead`, by default the product's own.
    """
    window = window or recipe.target_grid.window
    maps = {name: block[0] for name, block in empty_maps(recipe, 1, window).items()}
    damaged: dict[str, str] = {}
    fill_maps(maps, recipe, granules, span, window, opener or recipe.product.open, damaged)
    return Mosaic(maps, damaged)


def empty_maps(recipe: Recipe, n_periods: int, window: Window) -> dict[str, np.ndarray]:
    """Every output of the recipe for periods without data: NaN, with counts of zero."""
    shape = n_periods, window[2] - window[0], window[3] - window[1]
    maps: dict[str, np.ndarray] = {}
    for name, *counts in map(recipe.outputs, recipe.variables):
        maps[name] = np.full(shape, np.nan, np.float32)
        maps |= {count: np.zeros(shape, np.int32) for count in counts if count}
    return maps


def fill_maps(
    maps: dict[str, np.ndarray],
    recipe: Recipe,
    granules: Iterable[Granule],
    span: Span,
    window: Window,
    opener: Opener,
    damaged: dict[str, str] | None = None,
) -> None:
    """Write one period into empty maps. A bad granule is noted in ``damaged``, or raises if that is None."""
    steps = _by_step(
        [granule for granule in granules if recipe.target_grid.meets(granule.tile, window)], span, recipe
    )
    write = gridder_of(recipe.product).write
    if write and recipe.target_grid.resolution is None and not recipe.is_composite and _each_tile_once(steps):
        for step, members in steps:
            for granule in members:
                _attempt(partial(write, maps), granule, recipe, window, step, opener, damaged)
        return
    totals = [Total() for _ in recipe.variables]
    for step, members in steps:
        for total, patch in zip(totals, _pool(members, recipe, window, step, opener, damaged), strict=True):
            if recipe.is_composite:
                to_one_day(patch.sums)
            total.add(patch)
    for variable, total in zip(recipe.variables, totals, strict=True):
        patch = total.merged()
        if patch.sums.size:
            outputs: list[Any] = [maps[name] if name else None for name in recipe.outputs(variable)]
            write_means(patch.sums, patch.row - window[0], patch.column - window[1], *outputs)


def _by_step(granules: Iterable[Granule], span: Span, recipe: Recipe) -> list[tuple[Span, list[Granule]]]:
    steps = defaultdict(list)
    for granule in sorted(granules, key=attrgetter("start", "identity")):
        first, last = max(granule.start, span[0]), min(granule.end, span[1] - 1)
        starts = range(first - first % recipe.step, last + 1, recipe.step) if first <= last else ()
        # A finished map counts once, however many days it stands for.
        for start in starts[:1] if recipe.product.geometry.holds_means else starts:
            steps[max(start, span[0]), min(start + recipe.step, span[1])].append(granule)
    return sorted(steps.items())


def _each_tile_once(steps: list[tuple[Span, list[Granule]]]) -> bool:
    tiles = [granule.tile for _, members in steps for granule in members]
    return len(set(tiles)) == len(tiles)


def _pool(
    granules: Sequence[Granule],
    recipe: Recipe,
    window: Window,
    step: Span,
    opener: Opener,
    damaged: dict[str, str] | None,
) -> list[Patch]:
    totals = [Total() for _ in recipe.variables]
    gridder = gridder_of(recipe.product)
    for granule in granules:
        if gridder.skips(granule, recipe, window):
            continue
        patches = _attempt(gridder.patches, granule, recipe, window, step, opener, damaged) or []
        for total, patch in zip(totals, patches, strict=False):
            total.add(patch)
    return [total.merged() for total in totals]


def _attempt(
    read: Callable[[GranuleFile, Granule, Recipe, Window, Span], list[Patch] | None],
    granule: Granule,
    recipe: Recipe,
    window: Window,
    step: Span,
    opener: Opener,
    damaged: dict[str, str] | None,
) -> list[Patch] | None:
    try:
        with closing(opener(granule.path)) as file:
            return read(file, granule, recipe, window, step)
    except GranuleError as error:
        if damaged is None:
            raise
        damaged[granule.path] = error.reason
        return None
