"""Adding retrievals to the cells of a longitude-latitude grid.

A window is ``(first row, first column, last row + 1, last column + 1)`` on the global grid whose edges lie at
multiples of the resolution from (-180, -90). Each retrieval brings three terms: a weighted value, its weight
and a count. Each kernel returns the row and column at which its sums start, and the sums
``(rows, columns, 3)`` of the smallest block that holds the retrievals, so its cost does not grow with the
grid.
"""

import math

import numpy as np

from aodgrid.kernels.jit import kernel

Window = tuple[int, int, int, int]


@kernel()
def sum_centres(
    lon: np.ndarray, lat: np.ndarray, terms: np.ndarray, resolution: float, window: Window
) -> tuple[int, int, np.ndarray]:
    """Add each retrieval's terms to the cell that holds its centre."""
    bottom, left, top, right = window
    last_row = math.ceil(180 / resolution - 1e-7) - 1
    cells = np.full((len(lon), 2), -1)
    block = top, right, bottom, left
    for index in range(len(lon)):
        row = min(math.floor((lat[index] + 90) / resolution + 1e-9), last_row)
        east = (lon[index] + 180) % 360 / resolution + 1e-9
        column = math.floor(east if east >= left else east + 360 / resolution)
        if bottom <= row < top and column < right:
            cells[index, 0], cells[index, 1] = row, column
            block = _join(block, (row, column, row + 1, column + 1))
    sums = _zeros(block)
    for index in range(len(lon)):
        if cells[index, 0] >= 0:
            _add(sums, cells[index, 0] - block[0], cells[index, 1] - block[1], terms, index, 1.0)
    return block[0], block[1], sums


@kernel(inline="always")
def _add(sums: np.ndarray, row: int, column: int, terms: np.ndarray, index: int, share: float) -> None:
    sums[row, column, 0] += share * terms[index, 0]
    sums[row, column, 1] += share * terms[index, 1]
    sums[row, column, 2] += terms[index, 2]


@kernel()
def _join(one: Window, other: Window) -> Window:
    return min(one[0], other[0]), min(one[1], other[1]), max(one[2], other[2]), max(one[3], other[3])


@kernel()
def _zeros(block: Window) -> np.ndarray:
    return np.zeros((max(block[2] - block[0], 0), max(block[3] - block[1], 0), 3))


@kernel()
def write_means(
    sums: np.ndarray,
    row: int,
    column: int,
    mean: np.ndarray,
    count: np.ndarray | None,
    days: np.ndarray | None,
) -> None:
    """Write the means into a map from ``row`` and ``column`` on, and the counts and days where wanted."""
    width = sums.shape[1]
    for line in range(len(sums)):
        terms, means = sums[line].ravel(), mean[row + line, column:]
        for cell in range(width):
            # A cell without weight gives 0 / NaN, which is the same NaN as that of an empty map.
            means[cell] = terms[3 * cell] / (terms[3 * cell + 1] if terms[3 * cell + 1] > 0 else np.nan)
        if count is not None:
            counts = count[row + line, column:]
            for cell in range(width):
                counts[cell] = terms[3 * cell + 2]
        if days is not None:
            counts = days[row + line, column:]
            for cell in range(width):
                counts[cell] = terms[3 * cell + 1]


@kernel()
def to_one_day(sums: np.ndarray) -> None:
    """Give each cell that has data a weight of one, so that adding days gives the mean of daily means."""
    for row in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            if sums[row, column, 1] > 0:
                sums[row, column, 0] /= sums[row, column, 1]
                sums[row, column, 1] = 1
