"""A weighted ``(series, time)`` matrix, visited block by block so that it never has to be copied whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from aodgrid.core.parallel import in_threads
from aodgrid.timeseries.scratch import Matrix

# Values in a block: as float64, with its temporaries, it stays near the processor's cache.
BLOCK_VALUES = 2**16
# A pass that makes one temporary gains more from fewer calls than from the cache.
WIDE_BLOCK_VALUES = 2**19
_LEAST_BLOCK_WIDTH = 256

# Blocks are summed in a fixed number of runs, so that rounding does not depend on the number of threads.
_RUNS = 8
# Fewer blocks take a few milliseconds, of which starting threads and passing the GIL would add a third.
_LEAST_THREADED = 32

T = TypeVar("T")

#: The terms that one block adds to some sums: arrays, numbers or lists, as each caller needs.
Sums = Sequence[Any]


@dataclass(frozen=True, eq=False)
class WeightedSeries:
    """Series with their weights."""

    values: Matrix
    weights: np.ndarray

    @property
    def n_series(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_times(self) -> int:
        return int(self.values.shape[1])

    @property
    def precision(self) -> type[np.floating]:
        """float32 if the values hold no more than that, and else float64."""
        return np.float32 if self.values.dtype == np.float32 else np.float64

    def total(self, work: Callable[[slice, np.ndarray], Sums], size: int = BLOCK_VALUES) -> Sums:
        """The sums of what ``work(series, block)`` returns for each ``(time, series)`` block."""
        width = max(size // self.n_times, _LEAST_BLOCK_WIDTH)
        blocks = [slice(first, first + width) for first in range(0, self.n_series, width)]

        def visit(series: slice) -> Sums:
            # NumPy copies rows that are shorter than its buffer into it, which doubles a subtraction's time.
            with np.errstate():
                np.setbufsize(min(width, np.getbufsize()) // 16 * 16)
                return work(series, self.values[series].T)

        return sum_blocks(visit, blocks)

    def sample(self, among: np.ndarray, size: int) -> "WeightedSeries":
        """At most ``size`` evenly spaced series of those that ``among`` marks, in memory."""
        choices = np.flatnonzero(among)
        chosen = choices[np.linspace(0, len(choices) - 1, min(size, len(choices))).astype(int)]
        return WeightedSeries(self.values[chosen], self.weights[chosen])


def sum_blocks(work: Callable[[T], Sums], blocks: list[T]) -> Sums:
    """The sums of what ``work`` returns for each block, computed in threads and added in a fixed order."""

    def run(part: list[T]) -> Sums:
        sums = list(work(part[0]))
        for block in part[1:]:
            sums = [so_far + term for so_far, term in zip(sums, work(block), strict=True)]
        return sums

    length = max(-(-len(blocks) // _RUNS), 4)
    parts = [blocks[first : first + length] for first in range(0, len(blocks), length)]
    runs = in_threads(run, parts, "Modes") if len(blocks) >= _LEAST_THREADED else map(run, parts)
    return [sum(terms[1:], terms[0]) for terms in zip(*runs, strict=True)]


def departures(block: np.ndarray, centre: np.ndarray, dtype: DTypeLike = float) -> np.ndarray:
    """``block - centre`` in this precision. A centre of another type would be cast again for each row."""
    return np.subtract(block, centre.astype(dtype, copy=False), dtype=dtype, order="C")


def anomalies(
    block: np.ndarray, centre: np.ndarray, dtype: DTypeLike = float
) -> tuple[np.ndarray, np.ndarray]:
    """``block - centre`` with zeros in its gaps, and where it was observed."""
    values = departures(block, centre, dtype)
    return values, _clear_gaps(values)


def _clear_gaps(values: np.ndarray) -> np.ndarray:
    """Set the gaps to zero, and return where there are none."""
    seen = np.isfinite(values)
    if not seen.all():
        # Clearing the bits is several times faster than a masked assignment, which branches at each value.
        values.view(f"i{values.itemsize}")[...] *= seen
    return seen


def _column_squares(values: np.ndarray) -> np.ndarray:
    squares = np.einsum("ts,ts->s", values, values)
    in_range = 1e-20 < squares.max() < 1e20
    return squares if in_range else np.einsum("ts,ts->s", values, values, dtype=float)


@dataclass(frozen=True, eq=False)
class SeriesStats:
    """Each series' ``count``, ``mean`` and sum of ``squares`` about it, and each step's count.

    A series that is left out has a count of 0 and a mean of NaN.
    """

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray
    step_count: np.ndarray

    @classmethod
    def of(cls, field: WeightedSeries, min_count: int = 1) -> Self:
        count = np.zeros(field.n_series, int)
        mean, squares = np.empty(field.n_series), np.empty(field.n_series)
        ones = np.ones(field.n_times, field.precision)

        def look(series: slice, block: np.ndarray) -> tuple[np.ndarray]:
            values = block.astype(field.precision, order="C")
            # Only a block without gaps has a finite sum, and it needs no mask.
            with np.errstate(invalid="ignore", over="ignore"):
                sums = ones @ values
            complete = len(block) >= min_count and np.isfinite(sums).all()
            if complete:
                count[series] = len(block)
            else:
                seen = _clear_gaps(values)
                seen &= seen.sum(axis=0, dtype=np.int32) >= min_count
                count[series], sums = seen.sum(axis=0, dtype=np.int32), ones @ values
            divisor = np.maximum(count[series], 1)
            rough = (sums / divisor).astype(field.precision)
            values -= rough
            if not complete:
                values *= seen
            # A second pass takes out the rounding of the first, so that a constant series has no variance.
            error = ones @ values / divisor
            mean[series] = rough + error
            squares[series] = (_column_squares(values) - divisor * error**2).clip(0)
            return (np.full(len(block), block.shape[1]) if complete else np.count_nonzero(seen, axis=1),)

        (step_count,) = field.total(look, WIDE_BLOCK_VALUES)
        return cls(count, np.where(count > 0, mean, np.nan), squares, step_count)

    def anomalies(self, series: slice, block: np.ndarray, dtype: DTypeLike = float) -> np.ndarray:
        """A block's departures from its series' means, with zeros in its gaps."""
        if self.count[series].min() == len(block):
            return departures(block, self.mean[series], dtype)
        return anomalies(block, self.mean[series], dtype)[0]

    @property
    def series(self) -> np.ndarray:
        """Which series take part."""
        return self.count > 0

    @property
    def steps(self) -> np.ndarray:
        """Which time steps hold any data."""
        return self.step_count > 0

    @property
    def observed_share(self) -> float:
        """The share of values that were observed, among the series and steps that take part."""
        return float(self.count.sum() / (self.series.sum() * self.steps.sum()))
