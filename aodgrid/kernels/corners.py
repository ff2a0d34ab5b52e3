"""The corners of pixels: those of a swath from their centres, and those of a scan from a lattice.

A corner is the mean of the four centres around it, so the footprints tile the swath: they widen with the
pixels towards its edge, leave no stripes, and never cover a cloudy neighbour.
"""

import math
from typing import Any

import numpy as np

from aodgrid.kernels.jit import kernel

# Past this latitude, longitudes converge too fast to be averaged, so a polar projection is used.
_POLAR = 80.0
# A pixel and its neighbours are a 3 x 3 block, numbered row by row from 0 to 8.
_ABOVE, _LEFT, _OWN = 1, 3, 4
# The three neighbours at each corner, in order around the pixel: along the track, across it and diagonal.
_AROUND = ((1, 3, 0), (1, 5, 2), (7, 5, 8), (7, 3, 6))
# The ends of each column and then of each row, with the middle in which they mirror each other.
_MIRRORS = tuple(
    [(middle + step, middle) for middle in (3, 4, 5) for step in (-3, 3)]
    + [(middle + step, middle) for middle in (1, 4, 7) for step in (-1, 1)]
)


def swath_corners(
    lon: np.ndarray, lat: np.ndarray, pixels: np.ndarray, nominal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes ``(len(pixels), 4)`` of the corners of the pixels at these flat indices.

    Centres without geolocation are NaN in ``lat``. A missing neighbour is mirrored from the opposite one, and
    a pixel with neither is ``nominal`` degrees of arc across.
    """
    corners = np.empty((len(pixels), 4)), np.empty((len(pixels), 4))
    swath, out = (lon.ravel(), lat.ravel(), lat.shape[1], pixels), [axis.ravel() for axis in corners]
    rest = np.empty(len(pixels), np.intp)
    n_rest = _plain_corners(*swath, out[0], out[1], rest)
    _other_corners(*swath, out[0], out[1], rest[:n_rest], float(nominal), np.empty(9), np.empty(9))
    return corners


@kernel()
def _other_corners(
    lon: np.ndarray,
    lat: np.ndarray,
    width: int,
    pixels: np.ndarray,
    corner_lon: np.ndarray,
    corner_lat: np.ndarray,
    chosen: np.ndarray,
    nominal: float,
    x: np.ndarray,
    y: np.ndarray,
) -> None:
    """Write the corners of ``pixels[chosen]``, each from its block of centres in ``x`` and ``y``."""
    for index in chosen:
        pixel = pixels[index]
        column, lon0, lat0 = pixel % width, np.float64(lon[pixel]), np.float64(lat[pixel])
        total = 0.0
        for i in range(3):
            for j in range(3):
                other, at = pixel + (i - 1) * width + j - 1, 3 * i + j
                if 0 <= other < len(lat) and 0 <= column + j - 1 < width:
                    east = lon[other] - lon0
                    x[at] = east - 360 if east > 180 else east + 360 if east < -180 else east
                    y[at] = lat[other]
                else:
                    y[at] = np.nan
                total += y[at]
        polar = abs(lat0) > _POLAR
        if polar:
            _to_polar(x, y)
        if math.isnan(total):
            _complete(x, y, nominal, 1.0 if polar else math.cos(math.radians(lat0)))
        for corner in range(4):
            along, across, diagonal = _AROUND[corner]
            east = (x[_OWN] + x[along] + x[across] + x[diagonal]) / 4
            north = (y[_OWN] + y[along] + y[across] + y[diagonal]) / 4
            if polar:
                colatitude = math.hypot(east, north)
                east, north = math.degrees(math.atan2(east, north)), math.copysign(90 - colatitude, lat0)
            corner_lon[4 * index + corner], corner_lat[4 * index + corner] = lon0 + east, north


@kernel()
def _plain_corners(
    lon: np.ndarray,
    lat: np.ndarray,
    width: int,
    pixels: np.ndarray,
    corner_lon: np.ndarray,
    corner_lat: np.ndarray,
    rest: np.ndarray,
) -> int:
    """Write the corners of the pixels clear of edges, gaps, poles and date line. List and count the rest."""
    n_rest = 0
    # Unsigned numbers spare the tests for a negative index and a negative remainder.
    one, down = np.uint64(1), np.uint64(width)
    for index in range(len(pixels)):
        pixel = np.uint64(pixels[index])
        column = np.int64(np.uint32(np.uint32(pixel) % np.uint32(width)))
        plain = width < pixels[index] < len(lat) - width and 0 < column < width - 1
        if plain:
            east, north = _means_around(lon, pixel, one, down), _means_around(lat, pixel, one, down)
            for corner in range(4):
                corner_lon[4 * index + corner], corner_lat[4 * index + corner] = east[corner], north[corner]
            # A neighbour over the date line moves a corner by 90 degrees, and a missing one makes it NaN.
            drift = east[0] + east[1] + east[2] + east[3] - 4 * lon[pixel]
            missing = math.isnan(north[0] + north[1] + north[2] + north[3])
            plain = (abs(lat[pixel]) <= _POLAR) & (abs(drift) < 20) & (not missing)
        if not plain:
            rest[n_rest] = index
            n_rest += 1
    return n_rest


@kernel(forceinline=True)
def _means_around(centres: np.ndarray, at: Any, one: Any, down: Any) -> tuple[float, float, float, float]:
    """The mean of the four centres at each corner of a pixel, in the order of `_AROUND`."""
    west, own, east = np.float64(centres[at - one]), np.float64(centres[at]), np.float64(centres[at + one])
    above, below = own + centres[at - down], own + centres[at + down]
    return (
        (above + (west + centres[at - down - one])) / 4,
        (above + (east + centres[at - down + one])) / 4,
        (below + (east + centres[at + down + one])) / 4,
        (below + (west + centres[at + down - one])) / 4,
    )


@kernel()
def _to_polar(x: np.ndarray, y: np.ndarray) -> None:
    for at in range(9):
        angle, colatitude = math.radians(x[at]), 90 - abs(y[at])
        x[at], y[at] = colatitude * math.sin(angle), colatitude * math.cos(angle)


@kernel()
def _complete(x: np.ndarray, y: np.ndarray, nominal: float, squeeze: float) -> None:
    """Fill the gaps in a block of centres. A unit of ``x`` is ``squeeze`` degrees of arc."""
    for gap, middle in _MIRRORS:
        if math.isnan(y[gap]):
            x[gap], y[gap] = 2 * x[middle] - x[2 * middle - gap], 2 * y[middle] - y[2 * middle - gap]
    guessed = math.isnan(y[_LEFT] + y[_ABOVE])
    if math.isnan(y[_LEFT]) and math.isnan(y[_ABOVE]):
        for step in (-1, 1):
            x[_OWN + step], y[_OWN + step] = x[_OWN] + step * nominal / squeeze, y[_OWN]
    for known, gap in ((_LEFT, _ABOVE), (_ABOVE, _LEFT)):
        if math.isnan(y[gap]):
            angle = math.atan2(y[known] - y[_OWN], (x[known] - x[_OWN]) * squeeze)
            dx, dy = -nominal * math.sin(angle) / squeeze, nominal * math.cos(angle)
            x[gap], y[gap] = x[_OWN] + dx, y[_OWN] + dy
            x[2 * _OWN - gap], y[2 * _OWN - gap] = x[_OWN] - dx, y[_OWN] - dy
    for along, across, diagonal in _AROUND:
        if guessed or math.isnan(y[diagonal]):
            x[diagonal], y[diagonal] = x[along] + x[across] - x[_OWN], y[along] + y[across] - y[_OWN]


@kernel()
def lattice_corners(lon: np.ndarray, lat: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The four corners of the ascending flat ``pixels``, from a lattice with a row and a column more."""
    found, width, row = np.empty((2, len(pixels), 4)), lon.shape[1] - 1, 0
    for index, pixel in enumerate(pixels):
        while pixel >= (row + 1) * width:
            row += 1
        column = pixel - row * width
        for corner in range(4):
            place = row + corner // 2, column + (corner + 1) // 2 % 2
            found[0, index, corner], found[1, index, corner] = lon[place], lat[place]
    return found[0], found[1]
