"""Everything about a mosaic that is known before any pixel is read."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
import pandas as pd

from aodgrid.core.attributes import N_DAYS_ATTRS, N_OBS_ATTRS
from aodgrid.core.errors import AodgridError, choose
from aodgrid.core.periods import Periods, parse_period
from aodgrid.core.quantity import is_flag
from aodgrid.core.step import Step
from aodgrid.core.types import PeriodLike, Region
from aodgrid.core.variables import flags_have_no_mean
from aodgrid.cubes.mosaics.extent import Request, sample
from aodgrid.cubes.mosaics.gridders import gridder_of
from aodgrid.cubes.mosaics.recipe import Recipe
from aodgrid.cubes.mosaics.selection import (
    collection_of,
    day_of,
    near_real_time,
    seconds,
    select,
    wanted,
    with_last_step,
)
from aodgrid.products.geometries.tiles import Tile, listed
from aodgrid.products.layers import choose_variables
from aodgrid.products.nasa import AQUA_FIRST_DAY, BOTH, short_names
from aodgrid.products.record import DAY_SECONDS, Granule, Product
from aodgrid.products.registry import PRODUCTS


@dataclass(frozen=True, eq=False)
class Plan:
    """A recipe, the granules that it applies to in order of time, and the periods that hold them."""

    recipe: Recipe
    granules: Sequence[Granule]
    periods: Periods
    # Where each period starts and the last one ends, in seconds since 1970, cut to the user's ``period``.
    edges: np.ndarray
    # The region's tiles that have no file on any day.
    absent_tiles: Sequence[Tile]

    def span(self, index: int) -> tuple[int, int]:
        """The start and end of a period, as `mosaic_period` takes them."""
        return int(self.edges[index]), int(self.edges[index + 1])

    def granules_in(self, index: int) -> list[Granule]:
        """The granules that reach into a period."""
        start, stop = self.span(index)
        first, last = (
            bisect_left(self.granules, time, key=attrgetter("start"))
            for time in (start - self._longest, stop)
        )
        return [granule for granule in self.granules[first:last] if granule.end >= start]

    @cached_property
    def _longest(self) -> int:
        return max(granule.end - granule.start for granule in self.granules)

    def variable_attrs(self) -> dict[str, dict[str, object]]:
        """The attributes of each output, by its name."""
        attrs: dict[str | None, dict[str, object]] = {}
        for variable in self.recipe.variables:
            name, count, days = self.recipe.outputs(variable)
            attrs[name] = {**variable.attrs, "source_dataset": variable.source.dataset}
            attrs |= {count: dict(N_OBS_ATTRS), days: dict(N_DAYS_ATTRS)}
        return {name: value for name, value in attrs.items() if name}

    def platforms(self) -> dict[str, tuple[str, str]]:
        """The first and last day of each platform that is used."""
        used = {}
        for platform in self.recipe.product.platforms:
            own = [granule for granule in self.granules if platform in granule.platform]
            if own and self.recipe.platform in (None, platform):
                first, last = day_of(own[0].start), day_of(own[-1].end)
                # A file of both platforms holds Aqua only once it flies.
                used[platform] = (
                    max(first, AQUA_FIRST_DAY) if (own[0].platform, platform) == (BOTH, "aqua") else first,
                    last,
                )
        return {platform: days for platform, days in used.items() if days[0] <= days[1]}

    def attrs(self) -> dict[str, str]:
        """The product, and which platforms were used and when, since a new one can look like a trend."""
        used = self.platforms()
        attrs = {
            "product": ", ".join(short_names(self.recipe.product_name, used)),
            "collection": collection_of(self.granules),
            "platform": ", ".join(used),
            "platform_periods": "; ".join(
                f"{name} {first} to {last}" for name, (first, last) in used.items()
            ),
        }
        notes = {
            "near_real_time": near_real_time(self.granules),
            "absent_tiles": listed(self.absent_tiles, 648),
        }
        return attrs | {name: note for name, note in notes.items() if note}


def plan_mosaic(
    paths: Iterable[str],
    *,
    region: Region | None = None,
    period: PeriodLike | None = None,
    resolution: float | None = None,
    freq: str | None = None,
    layer: str | Iterable[str] | None = None,
    platform: str | None = None,
    qa: str = "recommended",
    gridding: str = "footprint",
) -> Plan:
    """Check `open_cube`'s options against the granules' names, and lay out the cube."""
    gridding = choose("gridding", "center" if gridding == "centre" else gridding, ("footprint", "center"))
    period = with_last_step(period, freq)
    granules = select(wanted(paths, period, platform))
    product = PRODUCTS[granules[0].product]
    if not product.layers:
        raise AodgridError(
            f"aodgrid has no quality rules for {product.name}, so it makes no mosaics of it. "
            "Open one file with xarray.open_dataset(path, engine='aodgrid')."
        )
    platform = None if platform is None else choose("platform", platform, product.platforms)
    variables = choose_variables(product, layer, qa, lambda: closing(sample(product, granules)))
    freq, step, is_composite = _step(product, freq)
    request = Request(product, granules, variables, region, resolution)
    target_grid, granules, absent = gridder_of(product).lay_out(request)
    recipe = Recipe(product.name, variables, target_grid, gridding, platform, freq, step, is_composite)
    _refuse_mean_of_flags(recipe, granules)
    start, stop = (-(2**62), 2**62) if period is None else map(seconds, parse_period(period))
    ends = [max(granules[0].start, start), min(max(granule.end for granule in granules), stop - 1)]
    periods = Periods.over(pd.DatetimeIndex(np.array(ends, "datetime64[s]")), Step.named(freq))
    edges = periods.step.bounds(periods.starts).as_unit("s").to_numpy()
    plan = Plan(recipe, granules, periods, edges.astype(np.int64).clip(start, stop), absent)
    if not plan.platforms():
        raise AodgridError(
            f"platform={platform!r} has no data before {AQUA_FIRST_DAY}, and the files "
            f"end on {day_of(granules[-1].end)}. Leave it out."
        )
    return plan


def _refuse_mean_of_flags(recipe: Recipe, granules: Sequence[Granule]) -> None:
    """A flag can be mosaicked only where each cell is one pixel of one file."""
    flags = [each.name for each in recipe.variables if is_flag(each.source.dataset, each.attrs)]
    own_grid = recipe.product.geometry.is_own_grid(recipe.target_grid.resolution)
    if flags and not (
        own_grid and not recipe.is_composite and len({each.platform for each in granules}) == 1
    ):
        raise flags_have_no_mean(
            flags[0],
            "Screen by it with qa=, or read its pixels with xarray.open_dataset(granule, engine='aodgrid')",
        )


def _step(product: Product, freq: str | None) -> tuple[str, int, bool]:
    """The cube's ``freq``, and the recipe's ``step`` and ``is_composite``."""
    own, timed = product.geometry.step, product.geometry.is_timed
    step = Step.parse(own if freq is None else freq)
    freq, length = step.name, round(step.length.total_seconds())
    if (own == "MS" and not step.months) or (length < DAY_SECONDS and not timed):
        unit = "months, such as 'MS' or 'YS'" if own == "MS" else "days, such as 'D' or 'MS'"
        raise AodgridError(f"freq={freq!r} would split the maps of {product.name}. Use whole {unit}.")
    if not step.fits_days:
        raise AodgridError(
            f"freq={freq!r} does not fit UTC days. Use whole days, or a step that divides one."
        )
    return freq, min(length, DAY_SECONDS), length > Step.named(own).length.total_seconds() + 1
