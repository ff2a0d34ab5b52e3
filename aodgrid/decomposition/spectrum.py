"""The leading eigenvectors in time of a field's anomalies, with gaps at the mean."""

from typing import Any

import numpy as np
from scipy.linalg import eigh

from aodgrid.decomposition.field import WIDE_BLOCK_VALUES, SeriesStats, WeightedSeries

# Up to this many steps the time-by-time Gram matrix is formed, in one pass. It grows with their square.
_MOST_GRAM_STEPS = 1024
_MOST_KRYLOV_PASSES = 40

# float32 halves the time, and gives a mode with this share of the first one's variance to about four digits.
_WEAKEST_IN_FLOAT32 = 1e-3


def leading_scores(
    data: WeightedSeries, stats: SeriesStats, n_modes: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray, Any]:
    """Orthonormal ``(time, mode)`` scores, their sums of squares, and the precision that suffices."""
    if data.n_times > max(_MOST_GRAM_STEPS, 4 * n_modes):
        return *_by_krylov(data, stats, n_modes, tolerance), np.float64
    # Squares of very small or large quantities, such as molecules per square metre, pass float32's range.
    if data.precision is np.float32 and 1e-20 < stats.squares.max() < 1e20:
        scores, power = _largest(_gram(data, stats, np.float32), n_modes)
        if power[-1] > _WEAKEST_IN_FLOAT32 * power[0]:
            return scores, power, np.float32
    return *_largest(_gram(data, stats, np.float64), n_modes), np.float64


def _gram(data: WeightedSeries, stats: SeriesStats, dtype: Any) -> np.ndarray:
    roots = np.sqrt(data.weights).astype(dtype)

    def multiply(series: slice, block: np.ndarray) -> tuple[np.ndarray]:
        values = stats.anomalies(series, block, dtype)
        values *= roots[series]
        return ((values @ values.T).astype(float),)

    # Each block's product must be added up, so long series need wide blocks.
    return data.total(multiply, max(WIDE_BLOCK_VALUES, 1024 * data.n_times))[0]


def _largest(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    power, vectors = eigh(matrix, subset_by_index=(len(matrix) - count, len(matrix) - 1))
    return vectors[:, ::-1], power[::-1].clip(0)


def _by_krylov(
    data: WeightedSeries, stats: SeriesStats, n_modes: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Block Lanczos iteration, which needs the Gram matrix only as a product: one pass for each block."""
    newest = np.linalg.qr(np.random.default_rng(0).normal(size=(data.n_times, n_modes + 10)))[0]
    basis = images = np.empty((data.n_times, 0))

    def multiply(series: slice, block: np.ndarray) -> tuple[np.ndarray]:
        values = stats.anomalies(series, block)
        return (values @ (newest.T @ values * data.weights[series]).T,)

    for _ in range(_MOST_KRYLOV_PASSES):
        (image,) = data.total(multiply)
        basis, images = np.hstack([basis, newest]), np.hstack([images, image])
        mix, power = _largest(basis.T @ images, n_modes)
        error = np.linalg.norm(images @ mix - basis @ mix * power, axis=0).max()
        if error <= tolerance * power[0] or basis.shape[1] == data.n_times:
            break
        newest = np.linalg.qr(np.hstack([basis, image]))[0][:, basis.shape[1] :]
    return basis @ mix, power
