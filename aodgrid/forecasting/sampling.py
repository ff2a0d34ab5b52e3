"""The seeded sample of series on which a pooled model is fitted."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from aodgrid.core.errors import AodgridError
from aodgrid.models.base import Panel
from aodgrid.timeseries.blocks import Block, Blocks, defer

_SAMPLE_VALUES = 2_000_000
_SAMPLE_SERIES = (256, 8192)
_LEAST_PATCHES = 8
_MERGED_AT_ONCE = 4

#: Some series, and the index of each among all.
Sample = tuple[Panel, np.ndarray]


def sample(blocks: Blocks, panel_of: Callable[[Block], Panel], origin: int, halo: int) -> Panel:
    """A panel of the series that come first in a fixed shuffle, among those with data up to ``origin``.

    A grid is shuffled in square patches, so that most cells keep their neighbours. Few series are all kept.
    """
    size = int(np.clip(_SAMPLE_VALUES // (origin + 1), *_SAMPLE_SERIES))
    side = max(8, 2 * halo, min(6 * halo, math.isqrt(size // _LEAST_PATCHES)))
    everything = blocks.tiling.edges[-1] <= size
    parts = blocks.map(partial(_draw, panel_of, None if everything else origin, size, side), "Sampling")
    merge = defer(partial(_merge, size, side), lazy=blocks.is_lazy)
    while len(parts) > 1:
        parts = [merge(*parts[i : i + _MERGED_AT_ONCE]) for i in range(0, len(parts), _MERGED_AT_ONCE)]
    return defer(partial(_panel, origin), lazy=blocks.is_lazy)(parts[0])


def _panel(origin: int, drawn: Sample) -> Panel:
    panel = drawn[0]
    if not np.isfinite(panel.values[:, : origin + 1]).any():
        raise AodgridError(
            f"Nothing was observed up to {panel.time[origin]:%Y-%m-%d}, so there is nothing to learn from. "
            "Check the region and period, or choose a later start."
        )
    return panel


def _draw(
    panel_of: Callable[[Block], Panel], origin: int | None, size: int, side: int, block: Block
) -> Sample:
    panel, series = panel_of(block).take(block.own), block.series[block.own]
    if origin is None:
        return panel, series
    usable = np.isfinite(panel.values[:, : origin + 1]).any(axis=1)
    return _merge(size, side, (panel.take(usable), series[usable]))


def _shuffled(numbers: np.ndarray) -> np.ndarray:
    """A rank for each number that needs no knowledge of the others: the SplitMix64 mixing function."""
    mixed = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def _merge(size: int, side: int, *samples: Sample) -> Sample:
    """The first ``size`` series of the shuffle, in their own order, whatever blocks they came in."""
    first, *others = (panel for panel, _ in samples)
    panel, series = first.followed_by(others), np.concatenate([series for _, series in samples])
    cells = panel.cells
    patch = series if cells is None else (cells[:, 0] // side << 32) + cells[:, 1] // side
    kept = np.lexsort((series, _shuffled(patch)))[:size]
    kept = kept[np.argsort(series[kept])]
    return panel.take(kept), series[kept]
