"""Area-weighted sums over runs of cells."""

import numpy as np

from aodgrid.kernels.jit import inner, lean

# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
_REORDER = {"reassoc", "nsz", "contract"}
_INFINITY = np.float64(np.inf).view(np.uint64)


@lean(fastmath=_REORDER)
def add_runs(
    values: np.ndarray, runs: np.ndarray, heights: np.ndarray, widths: np.ndarray, out: np.ndarray
) -> None:
    """Add the finite ``values(step, row, column)`` to ``out(step, region, statistic)``.

    ``runs`` has the columns region, row, start and stop. The statistics are the area and the weighted sum
    and, if ``out`` has room for them, the weighted sum of squares, the minimum and the maximum.
    """
    spread = out.shape[2] > 2
    for step in range(values.shape[0]):
        for run in range(runs.shape[0]):
            # Unsigned indices spare the test for a negative one, which would stop vectorisation.
            region, row = np.uint64(runs[run, 0]), np.uint64(runs[run, 1])
            start, stop = np.uint64(runs[run, 2]), np.uint64(runs[run, 3])
            area = total = squares = 0.0
            low, high = np.inf, -np.inf
            # Most runs are single cells on a border, which are not worth entering a vector loop for.
            if stop - start == 1:
                area, total, squares, low, high = _terms(values[step, row, start], widths[start])
            elif spread:
                for column in range(start, stop):
                    terms = _terms(values[step, row, column], widths[column])
                    area, total, squares = area + terms[0], total + terms[1], squares + terms[2]
                    low, high = _least(low, terms[3]), _greatest(high, terms[4])
            else:
                for column in range(start, stop):
                    terms = _terms(values[step, row, column], widths[column])
                    area, total = area + terms[0], total + terms[1]
            out[step, region, 0] += heights[run] * area
            out[step, region, 1] += heights[run] * total
            if spread:
                out[step, region, 2] += heights[run] * squares
                out[step, region, 3] = _least(out[step, region, 3], low)
                out[step, region, 4] = _greatest(out[step, region, 4], high)


@inner(fastmath=_REORDER)
def _terms(stored: float, width: float) -> tuple[float, float, float, float, float]:
    """What one cell adds to each statistic.

    A gap is cleared by multiplying its bits by 0. Clouds fall at random, so a branch is three times slower.
    """
    value = np.float64(stored)
    valid = np.uint64(abs(value) < np.inf)
    value = np.uint64(np.float64(value).view(np.uint64) * valid).view(np.float64)
    barrier = np.uint64(_INFINITY * (np.uint64(1) - valid)).view(np.float64)
    return width * valid, width * value, width * value * value, value + barrier, value - barrier


# A minimum is vectorised only where NaN is ruled out.
@inner(fastmath={"nnan", "nsz"})
def _least(one: float, other: float) -> float:
    return min(one, other)


@inner(fastmath={"nnan", "nsz"})
def _greatest(one: float, other: float) -> float:
    return max(one, other)
