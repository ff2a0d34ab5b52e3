"""The exact areas that quadrilateral footprints share with the cells of a longitude-latitude grid.

Windows, terms and sums are those of `aodgrid.kernels.gridding`. Within a row of cells, Green's theorem gives
the area of a footprint east of a meridian x as a sum over the parts of its sides that lie in the row:

    E(x) = Σ rise · (reach - run) + curvature · run²,   reach = max(east - x, 0),   run = min(reach, width)

A part ends at ``east``, is ``width`` across and climbs by ``rise``. Its side's curvature is dy / (2 |dx|).
The cell from x to x + 1 holds ``|E(x) - E(x + 1)|``. This has no branch, so footprints that span as many rows
and columns as each other are worked on side by side, in the processor's vector registers.
"""

from typing import Any, NamedTuple

import numpy as np

from aodgrid.kernels.gridding import Window
from aodgrid.kernels.jit import kernel

# A float32 longitude is only good to this many degrees, so a corner this near a cell's edge lies on it.
_ON_EDGE = 2e-5
# Rounding leaves this share of a cell, at most, where a footprint has none.
_NO_AREA = 1e-9
# Added to a divisor that can be zero. It saves a branch, which would cost more than all the arithmetic.
_TINY = 1e-100
# Corners are never NaN, which lets a minimum or a maximum take one instruction.
_NO_NAN = {"nnan", "nsz"}
# An outline is under two turns wide, so it enters a window at most this often.
_MOST_LAPS = 4

# A footprint's shape is its columns and rows in one byte, each up to a limit. This is the shape of none.
_OUTSIDE = 255
# Footprints are sorted by shape this many at a time, so that their corners and cells stay in the cache.
_SORTED = 8192
_LANES = 64
# Footprints side by side. Each array has a fixed place in the record, so the compiler sees that none overlap.
_BATCH = np.dtype(
    [
        *((name, "f8", (5, _LANES)) for name in ("x", "y")),
        *((name, "f8", (4, _LANES)) for name in ("terms", "slope", "curvature", "east", "width", "rise")),
        *(
            (name, "f8", _LANES)
            for name in ("winding", "pole", "n_rows", "n_columns", "beyond", "area", "count")
        ),
        *((name, "u8", _LANES) for name in ("first_cell", "cell")),
    ],
    align=True,
)

# Unsigned indices spare the test for counting from the end.
_unsigned: Any = np.uint64
Corners = tuple[float, float, float, float]


class _Lap(NamedTuple):
    """A window, the cells in a full turn, and how many times a footprint has entered the window before."""

    bottom: float
    left: float
    top: float
    right: float
    turn: float
    number: float


def sum_footprints(
    lon: np.ndarray,
    lat: np.ndarray,
    terms: np.ndarray,
    resolution: float,
    window: Window,
    sums: np.ndarray | None = None,
) -> tuple[int, int, np.ndarray]:
    """Add each retrieval's value and weight to the cells, by the exact area that they share with it.

    ``lon`` and ``lat`` hold four corners for each retrieval, in order around it, and are overwritten. Its
    edges are straight in longitude and latitude. It is counted once in every cell that it overlaps. Any
    ``sums`` that are given cover the whole window, and are added to.
    """
    x, y, windings = lon.ravel(), lat.ravel(), np.zeros(len(lon), np.int8)
    _to_cells(x, y, windings, float(resolution))
    block, laps = (window[2], window[3], window[0], window[1]) if sums is None else window, []
    # A footprint on the seam of a global window lies at both of its ends.
    for number in range(_MOST_LAPS):
        lap, shapes = _Lap(*map(float, (*window, 360 / resolution, number))), np.empty(len(lon), np.uint8)
        block, again = _survey(x, y, windings, lap, block, shapes)
        laps.append((lap, shapes))
        if not again:
            break
    if sums is None:
        sums = np.zeros((max(block[2] - block[0], 0), max(block[3] - block[1], 0), 3))
    scratch = np.zeros(1, _BATCH)
    for lap, shapes in laps:
        for first in range(0, len(lon), _SORTED):
            some = shapes[first : first + _SORTED]
            order = first + some.argsort(kind="stable")[: np.count_nonzero(some != _OUTSIDE)]
            _add_overlaps(x, y, windings, terms.ravel(), order, lap, block, sums.ravel(), scratch)
    return block[0], block[1], sums


@kernel(fastmath=_NO_NAN)
def _to_cells(x: np.ndarray, y: np.ndarray, windings: np.ndarray, resolution: float) -> None:
    """Turn corners in degrees into unbroken cell coordinates, and note how outlines wind round a pole."""
    for index in range(len(windings)):
        first = previous = x[4 * index]
        for corner in range(1, 4):
            east = x[4 * index + corner]
            if abs(east - previous) > 180:
                x[4 * index + corner] = east = east - 360 * np.rint((east - previous) / 360)
            previous = east
        if abs(previous - first) > 180:
            windings[index] = 1 if previous > first else -1
    per_degree = 1 / resolution
    tolerance = min(_ON_EDGE * per_degree, 1e-2)
    for corner in range(len(x)):
        east, north = (x[corner] + 180) * per_degree, (min(max(y[corner], -90.0), 90.0) + 90) * per_degree
        x[corner] = np.rint(east) if abs(east - np.rint(east)) < tolerance else east
        y[corner] = np.rint(north) if abs(north - np.rint(north)) < tolerance else north


@kernel(fastmath=_NO_NAN, forceinline=True)
def _span(x: Corners, y: Corners, winding: float, lap: _Lap) -> tuple[Corners, float, float, bool]:
    """The block of cells that a footprint spans on a lap.

    With it come the shift east that brings the footprint there, the row at which its outline closes (that of
    the pole, if it winds round one), and whether it enters the window again.
    """
    pole = y[0] if winding == 0 else lap.turn / 2 if y[0] > lap.turn / 4 else 0.0
    last = x[0] + winding * lap.turn
    west, east = min(x[0], x[1], x[2], x[3], last), max(x[0], x[1], x[2], x[3], last)
    shift = (np.ceil((lap.left - east) * (1 / lap.turn)) + lap.number) * lap.turn
    cells = (
        max(np.floor(min(y[0], y[1], y[2], y[3], pole)), lap.bottom),
        max(np.floor(west + shift), lap.left),
        min(np.ceil(max(y[0], y[1], y[2], y[3], pole)), lap.top),
        min(np.ceil(east + shift), lap.right),
    )
    return cells, shift, pole, west + shift + lap.turn < lap.right


@kernel(fastmath=_NO_NAN)
def _survey(
    x: np.ndarray, y: np.ndarray, windings: np.ndarray, lap: _Lap, block: Window, shapes: np.ndarray
) -> tuple[Any, bool]:
    """Write the footprints' shapes. Return ``block`` grown to hold them, and whether any has another lap."""
    lowest, leftmost = np.int32(block[0]), np.int32(block[1])
    highest, rightmost, another = np.int32(block[2]), np.int32(block[3]), 0
    for index in range(len(windings)):
        at = 4 * index
        xs, ys = (x[at], x[at + 1], x[at + 2], x[at + 3]), (y[at], y[at + 1], y[at + 2], y[at + 3])
        (bottom, left, top, right), _, _, again = _span(xs, ys, float(windings[index]), lap)
        shape = 8 * min(right - left - 1, 30.0) + min(top - bottom - 1, 7.0)
        if (bottom >= top) | (left >= right):
            shape, bottom, left, top, right = _OUTSIDE, lap.top, lap.right, lap.bottom, lap.left
        shapes[index] = np.int32(shape)
        lowest, leftmost = min(lowest, np.int32(bottom)), min(leftmost, np.int32(left))
        highest, rightmost = max(highest, np.int32(top)), max(rightmost, np.int32(right))
        another |= again
    return (lowest, leftmost, highest, rightmost), another != 0


@kernel(fastmath=_NO_NAN | {"contract"})
def _add_overlaps(
    x: np.ndarray,
    y: np.ndarray,
    windings: np.ndarray,
    terms: np.ndarray,
    order: np.ndarray,
    lap: _Lap,
    block: Window,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add the footprints in ``order`` to the flat ``sums`` of a block of cells."""
    batch = scratch[0]
    for start in range(0, len(order), _LANES):
        lanes, polar = min(_LANES, len(order) - start), 0
        for lane in range(_LANES):
            # Spare lanes repeat the last footprint, and are never added.
            index = order[_unsigned(start + min(lane, lanes - 1))]
            for corner in range(4):
                at = _unsigned(4 * index + corner)
                batch.x[corner, lane], batch.y[corner, lane] = x[at], y[at]
            for term in range(3):
                batch.terms[term, lane] = terms[_unsigned(3 * index + term)]
            batch.winding[lane] = winding = windings[_unsigned(index)]
            polar |= winding
        n_rows, n_columns = _place(batch, lap, block)
        for row in range(n_rows):
            _cut_sides(batch, row)
            for edge in range(n_columns + 1):
                _share(batch, row, edge, 3 * (row * (block[3] - block[1]) + edge - 1), polar != 0)
                for lane in range(lanes if edge else 0):
                    cell, area, count = batch.cell[lane], batch.area[lane], batch.count[lane]
                    sums[cell] += area * batch.terms[0, lane]
                    sums[cell + _unsigned(1)] += area * batch.terms[1, lane]
                    sums[cell + _unsigned(2)] += count


@kernel(fastmath=_NO_NAN)
def _place(batch: Any, lap: _Lap, block: Window) -> tuple[int, int]:
    """Count rows and columns from each footprint's first, and return the most that any has."""
    n_rows = n_columns = np.int32(0)
    x, y = batch.x, batch.y
    for lane in range(_LANES):
        xs, ys = (
            (x[0, lane], x[1, lane], x[2, lane], x[3, lane]),
            (y[0, lane], y[1, lane], y[2, lane], y[3, lane]),
        )
        (bottom, left, top, right), shift, pole, _ = _span(xs, ys, batch.winding[lane], lap)
        batch.n_rows[lane], batch.n_columns[lane], batch.pole[lane] = (
            top - bottom,
            right - left,
            pole - bottom,
        )
        batch.first_cell[lane] = 3 * np.int32((bottom - block[0]) * (block[3] - block[1]) + left - block[1])
        n_rows, n_columns = max(n_rows, np.int32(top - bottom)), max(n_columns, np.int32(right - left))
        for corner in range(4):
            x[corner, lane] -= left - shift
            y[corner, lane] -= bottom
        # Around a pole, the outline ends a full turn from where it began.
        x[4, lane], y[4, lane] = x[0, lane] + batch.winding[lane] * lap.turn, y[0, lane]
    for side in range(4):
        for lane in range(_LANES):
            dx, dy = x[side + 1, lane] - x[side, lane], y[side + 1, lane] - y[side, lane]
            batch.slope[side, lane], batch.curvature[side, lane] = (
                dx / (dy + _TINY),
                dy / (2 * abs(dx) + _TINY),
            )
    return int(n_rows), int(n_columns)


@kernel(fastmath=_NO_NAN | {"contract"})
def _cut_sides(batch: Any, row: int) -> None:
    """The parts of the sides that lie within a row."""
    for side in range(4):
        for lane in range(_LANES):
            y0, y1, slope = batch.y[side, lane] - row, batch.y[side + 1, lane] - row, batch.slope[side, lane]
            enters = min(max(y0, 0.0), 1.0)
            rise = min(max(y1, 0.0), 1.0) - enters
            batch.east[side, lane] = batch.x[side, lane] + slope * (enters - y0) + max(slope * rise, 0.0)
            batch.width[side, lane], batch.rise[side, lane] = abs(slope * rise), rise


@kernel(fastmath=_NO_NAN | {"contract"})
def _share(batch: Any, row: int, edge: int, offset: int, polar: bool) -> None:
    """What each footprint adds to its cell west of ``edge``, ``offset`` past its first in the sums.

    One that has no such cell adds zero to its first. ``beyond`` carries E(edge) on to the next edge.
    """
    for lane in range(_LANES):
        beyond = 0.0
        for side in range(4):
            reach = max(batch.east[side, lane] - edge, 0.0)
            run = min(reach, batch.width[side, lane])
            beyond += batch.rise[side, lane] * (reach - run) + batch.curvature[side, lane] * run * run
        if polar:
            # The outline goes to the pole along one meridian, and comes back along another.
            rise = min(max(batch.pole[lane] - row, 0.0), 1.0) - min(max(batch.y[0, lane] - row, 0.0), 1.0)
            beyond += rise * (max(batch.x[4, lane] - edge, 0.0) - max(batch.x[0, lane] - edge, 0.0))
        area, batch.beyond[lane], count = abs(batch.beyond[lane] - beyond), beyond, batch.terms[2, lane]
        touches = (row < batch.n_rows[lane]) & (edge <= batch.n_columns[lane]) & (area > _NO_AREA)
        batch.area[lane], batch.count[lane] = area if touches else 0.0, count if touches else 0.0
        batch.cell[lane] = batch.first_cell[lane] + _unsigned(offset if touches else 0)
