"""Resampling, interpolation and optical flow on maps. Arrays are float32, and end in ``(row, column)``."""

import numpy as np

from aodgrid.kernels.jit import lean

_FAST = {"reassoc", "contract", "nsz", "arcp"}


@lean(fastmath=_FAST)
def resample(
    maps: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    line: np.ndarray,
    out: np.ndarray,
) -> None:
    """A separable filter: each new row is a weighted sum of ``rows(tap, new row)``, and each column likewise.

    Indices are unsigned, which spares the test for negative ones. ``line`` has room for one old row.
    """
    for p in range(maps.shape[0]):
        for i in range(out.shape[1]):
            for x in range(line.size):
                line[x] = 0
            for k in range(rows.shape[0]):
                row, weight = rows[k, i], row_weights[k, i]
                for x in range(line.size):
                    line[x] += weight * maps[p, row, x]
            for j in range(out.shape[2]):
                out[p, i, j] = 0
            for k in range(columns.shape[0]):
                for j in range(out.shape[2]):
                    out[p, i, j] += column_weights[k, j] * line[columns[k, j]]


@lean(fastmath=_FAST)
def interpolate(
    maps: np.ndarray,
    which: np.ndarray,
    places: np.ndarray,
    extent: tuple[int, int],
    wraps: bool,
    fade: float,
    out: np.ndarray,
) -> None:
    """``out(set, plane, place)``: bilinear values of ``maps(map, plane, row, column)``.

    Each set of ``places(set, 2, place)`` lies on the map ``which(set)``, whose edges are at 0 and ``extent``.
    Past an edge, a value is that of the edge, less the share ``fade`` of it for each unit of distance. The
    columns of a map that ``wraps`` have no edge.
    """
    single, index = np.float32, np.uint32
    height, width = maps.shape[2:]
    bottom, right, one, zero, half = single(extent[0]), single(extent[1]), single(1), single(0), single(0.5)
    per_row, per_column, fading = single(height) / bottom, single(width) / right, single(fade)
    for n in range(places.shape[0]):
        source = index(which[n])
        for m in range(places.shape[2]):
            y, x = places[n, 0, m], places[n, 1, m]
            beyond = max(max(-y, y - bottom), zero)
            y = min(max(y * per_row - half, zero), single(height - 1))
            if wraps:
                x = x * per_column - half
                x -= single(width) * np.floor(x / single(width))
            else:
                beyond = max(max(-x, x - right), beyond)
                x = min(max(x * per_column - half, zero), single(width - 1))
            i, j = min(index(y), index(height - 1)), min(index(x), index(width - 1))
            down, across, kept = y - single(i), x - single(j), max(one - fading * beyond, zero)
            below = index(i + 1) if i + 1 < height else i
            beside = index(j + 1) if j + 1 < width else index(0)
            for p in range(maps.shape[1]):
                a, b = maps[source, p, i, j], maps[source, p, i, beside]
                c, d = maps[source, p, below, j], maps[source, p, below, beside]
                a, c = a + (b - a) * across, c + (d - c) * across
                out[n, p, m] = kept * (a + (c - a) * down)


@lean(fastmath=_FAST)
def flow_products(
    carried: np.ndarray,
    current: np.ndarray,
    seen: np.ndarray,
    motion: np.ndarray,
    cell: tuple[float, float],
    wraps: bool,
    out: np.ndarray,
) -> None:
    """The terms of Lucas and Kanade's normal equations, for the error e of a map that was carried along v.

    ``carried`` holds that map and its weight. With the gradient g of the two maps' mean, in cells of the size
    ``cell``, a better motion u satisfies ``g·u = g·v - e``. ``out`` receives the weighted ``g gᵀ`` (yy, yx,
    xx), ``g (g·v - e)``, e² and 1.
    """
    height, width = current.shape
    per_row, per_column = np.float32(0.25 / cell[0]), np.float32(0.25 / cell[1])
    for i in range(height):
        above, below = max(i - 1, 0), min(i + 1, height - 1)
        for j in range(width):
            left = j - 1 if j else (width - 1 if wraps else 0)
            right = j + 1 if j + 1 < width else (0 if wraps else j)
            gy = current[below, j] - current[above, j] + carried[0, below, j] - carried[0, above, j]
            gx = current[i, right] - current[i, left] + carried[0, i, right] - carried[0, i, left]
            gy, gx = gy * per_row, gx * per_column
            error, weight = current[i, j] - carried[0, i, j], seen[i, j] * carried[1, i, j]
            target = gy * motion[0, i, j] + gx * motion[1, i, j] - error
            out[0, i, j], out[1, i, j], out[2, i, j] = weight * gy * gy, weight * gy * gx, weight * gx * gx
            out[3, i, j], out[4, i, j] = weight * gy * target, weight * gx * target
            out[5, i, j], out[6, i, j] = weight * error * error, weight


@lean()
def solve_flow(normal: np.ndarray, prior: np.ndarray, strength: float, out: np.ndarray) -> None:
    """``(A + λI)⁻¹ (b + λ prior)`` at each place, for A and b in the order of `flow_products`."""
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            yy, xx = normal[0, i, j] + strength, normal[2, i, j] + strength
            # Rounding must not leave the matrix singular where all gradients point one way.
            yx = 0.9999 * normal[1, i, j]
            y, x = normal[3, i, j] + strength * prior[0, i, j], normal[4, i, j] + strength * prior[1, i, j]
            determinant = yy * xx - yx * yx
            out[0, i, j], out[1, i, j] = (xx * y - yx * x) / determinant, (yy * x - yx * y) / determinant


@lean()
def block_means(maps: np.ndarray, factor: int, out: np.ndarray) -> None:
    """The mean of the finite values in each square of ``factor`` cells a side, for maps of any type."""
    for t in range(maps.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                total, count = 0.0, 0
                for row in range(i * factor, min((i + 1) * factor, maps.shape[1])):
                    for column in range(j * factor, min((j + 1) * factor, maps.shape[2])):
                        value = maps[t, row, column]
                        known = np.isfinite(value)
                        total, count = total + (value if known else 0.0), count + known
                out[t, i, j] = total / count
