"""Seasonal-trend decomposition by loess (Cleveland et al. 1990), with gaps in place.

Each local fit uses the nearest values that were observed, so nothing is filled first, and the season and the
trend come back at every step.
"""

import math

import numpy as np

from aodgrid.kernels import jit
from aodgrid.kernels.jit import whole
from aodgrid.kernels.simd import maximum, minimum


def stl(
    values: np.ndarray, period: int, window: int, inner: int = 2, outer: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The season and the trend of ``(series, time)`` values. A series without data gets NaN.

    A season of ``period`` steps is smoothed over ``window`` cycles by a local mean. There are ``inner``
    passes for each set of weights, and outliers are weighted down ``outer`` times.
    """
    values = np.array(np.where(np.isfinite(values), values, np.nan), float, order="C")
    window = max(3, window) | 1
    windows = (window, math.ceil(1.5 * period / (1 - 1.5 / window)) | 1, max(3, period) | 1)
    season, trend, weights = np.zeros_like(values), np.zeros_like(values), np.ones_like(values)
    scratch = np.empty((7, values.shape[1] + 2 * period))
    for done in range(outer + 1):
        if done:
            weights = bisquare_weights(values - season - trend)
        _passes(values, weights, period, windows, inner, season, trend, scratch)
    return season, trend


def loess(values: np.ndarray, window: int) -> np.ndarray:
    """Local lines through the nearest ``window`` observed values of each row."""
    out = np.full(values.shape, np.nan)
    for row, smooth in zip(values, out, strict=True):
        if (seen := np.flatnonzero(np.isfinite(row))).size:
            _loess(np.stack([seen, row[seen], np.ones(seen.size)]), window, smooth)
    return out


def bisquare_weights(residuals: np.ndarray) -> np.ndarray:
    """Weights that fall to zero at six times each row's median absolute residual, and are zero in gaps."""
    size = np.abs(residuals)
    count = np.isfinite(size).sum(axis=1, keepdims=True)
    middle = np.take_along_axis(np.sort(size, axis=1), np.hstack([(count - 1) // 2, count // 2]), axis=1)
    ratio = size / np.maximum(3 * middle.sum(axis=1, keepdims=True), 1e-150)
    return (1 - np.fmin(ratio, 1) ** 2) ** 2


@jit.inner(fastmath={"reassoc", "contract"})
def _local_fit(points: np.ndarray, left: int, stop: int, at: float, reach: float, linear: bool) -> float:
    """The tricube-weighted mean or line through ``points[:3]``: rows of position, value and weight."""
    inverse = 1 / maximum(reach, 1e-9)
    total = sx = sxx = sy = sxy = plain = 0.0
    for i in range(np.uint64(left), np.uint64(stop)):
        x = points[0, i] - at
        distance = abs(x) * inverse
        near = maximum(1 - distance * distance * distance, 0.0)
        weight = near * near * near * points[2, i]
        total, sx, sxx = total + weight, sx + weight * x, sxx + weight * x * x
        sy, sxy, plain = sy + weight * points[1, i], sxy + weight * x * points[1, i], plain + points[1, i]
    if total <= 0:
        return plain / (stop - left)
    centre, mean = sx / total, sy / total
    spread = sxx / total - centre * centre
    if linear and spread > 1e-4 * reach * reach:
        return mean - centre * (sxy / total - centre * mean) / spread
    return mean


@jit.inner()
def _smooth(points: np.ndarray, count: int, window: int, n: int, margin: int, out: np.ndarray) -> None:
    """Loess of ``count`` points at positions 0 to ``n - 1``, and ``margin`` (0 or 1) beyond each end.

    With a margin it fits local means, as for one step of the season across cycles, and else local lines. It
    fits at every tenth of a window and interpolates between.
    """
    jump, used = (window + 9) // 10, minimum(window, count)
    left, previous, position = whole(0), -margin, -margin
    while position < n + margin:
        at = minimum(maximum(position, points[0, 0] - 1), points[0, count - 1] + 1)
        while left + used < count and points[0, left + used] - at < at - points[0, left]:
            left += 1
        reach = maximum(at - points[0, left], points[0, left + used - 1] - at) + (window - used) // 2
        value = _local_fit(points, left, left + used, at, reach, margin == 0)
        out[position + margin] = value
        slope = (value - out[previous + margin]) / maximum(position - previous, 1)
        for between in range(previous + 1, position):
            out[between + margin] = value - slope * (position - between)
        previous = position
        position = minimum(position + jump, n - 1) if 0 <= position < n - 1 else position + 1


@jit.lean()
def _loess(points: np.ndarray, window: int, out: np.ndarray) -> None:
    _smooth(points, points.shape[1], window, out.size, whole(0), out)


@jit.inner()
def _bridge(values: np.ndarray, n: int) -> None:
    """Fill NaN by straight lines, and at the ends by the nearest value."""
    last = -1
    for t in range(n + 1):
        if t == n or not math.isnan(values[t]):
            low, high = values[last if last >= 0 else t], values[t if t < n else last]
            for gap in range(last + 1, t):
                values[gap] = low + (high - low) * (gap - last) / (t - last)
            last = t


@jit.lean()
def _passes(
    values: np.ndarray,
    weights: np.ndarray,
    period: int,
    windows: tuple[int, int, int],
    passes: int,
    season: np.ndarray,
    trend: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """STL's inner loop, going on from ``trend``."""
    n = values.shape[1]
    points, smooth, cycle, low = scratch, scratch[3], scratch[4], scratch[5]
    one, none = whole(1), whole(0)
    for s in range(len(values)):
        for _ in range(passes):
            observed = 0
            for phase in range(period):
                count, cycles = none, (n - phase + period - 1) // period
                for i in range(cycles):
                    t = phase + i * period
                    if not math.isnan(values[s, t]):
                        points[0, count], points[1, count] = i, values[s, t] - trend[s, t]
                        points[2, count] = weights[s, t]
                        count += 1
                if count:
                    _smooth(points, count, windows[0], cycles, one, smooth)
                for i in range(cycles + 2):
                    cycle[phase + i * period] = smooth[i] if count else math.nan
                observed += count
            if observed == 0:
                for t in range(n):
                    season[s, t] = trend[s, t] = math.nan
                break
            length = n + 2 * period
            _bridge(cycle, length)
            for t in range(length):
                low[t] = cycle[t]
            for width in (period, period, whole(3)):
                total = 0.0
                for t in range(length):
                    total += low[t]
                    if t >= width - 1:
                        leaving = low[t - width + 1]
                        low[t - width + 1], total = total / width, total - leaving
                length -= width - 1
            for t in range(n):
                points[0, t], points[1, t], points[2, t] = t, low[t], 1.0
            _smooth(points, n, windows[2], n, none, smooth)
            count = none
            for t in range(n):
                season[s, t] = cycle[period + t] - smooth[t]
                if not math.isnan(values[s, t]):
                    points[0, count], points[1, count] = t, values[s, t] - season[s, t]
                    points[2, count] = weights[s, t]
                    count += 1
            _smooth(points, count, windows[1], n, none, trend[s])
