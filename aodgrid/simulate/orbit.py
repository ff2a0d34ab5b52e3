"""Where a scanning instrument in a polar orbit looks."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from aodgrid.core.grid import EARTH_RADIUS, Box
from aodgrid.core.types import TimeLike

RADIUS_KM = EARTH_RADIUS / 1000
# What one MODIS granule covers wherever it lies within its day-to-day shift, in degrees of arc.
_COVERED = 15


def look_angles(n_columns: int, half_scan: float, height_km: float) -> tuple[np.ndarray, np.ndarray]:
    """Each column's arc from the ground track in radians, and its range as a multiple of the height."""
    scan = np.radians(half_scan) * (2 * (np.arange(n_columns) + 0.5) / n_columns - 1)
    arc = np.arcsin((1 + height_km / RADIUS_KM) * np.sin(scan)) - scan
    return arc, ((RADIUS_KM + height_km) - RADIUS_KM * np.cos(arc)) / np.cos(scan) / height_km


def ground_points(
    centre: tuple[float, float], heading: float, along: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Longitude and latitude of points given as arcs along and across a track through ``centre``."""
    lon, lat, course = np.radians([*centre, heading])
    up = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    east = np.array([-np.sin(lon), np.cos(lon), 0])
    ahead = np.cos(course) * np.cross(up, east) + np.sin(course) * east
    parts = np.cos(across) * np.cos(along), np.cos(across) * np.sin(along), np.sin(across)
    x, y, z = np.tensordot(np.array([up, ahead, np.cross(up, ahead)]).T, np.broadcast_arrays(*parts), 1)
    return np.degrees(np.arctan2(y, x)).astype("f4"), np.degrees(np.arcsin(z.clip(-1, 1))).astype("f4")


def overpasses(
    region: Box,
    times: Iterable[TimeLike],
    local_hour: float,
    minutes: float,
    rng: np.random.Generator,
    length: float = _COVERED,
) -> Iterator[tuple[pd.Timestamp, tuple[float, float]]]:
    """The start and centre of each granule, ``minutes`` long, that it takes to cover ``region`` each time.

    A time at midnight stands for its day, and gets the hour at which the satellite passes. ``length`` is
    the latitude that a short granule covers, in degrees.
    """
    west, south, east, north = region
    width, height = (east - west) % 360 or 360, north - south
    widest = math.cos(math.radians(min(max(0, south), north)))
    columns, rows = math.ceil(width * widest / _COVERED), math.ceil(height / min(length, _COVERED))
    latest, step = 1440 - minutes * rows * columns, pd.Timedelta(seconds=round(60 * minutes))
    for time in map(pd.Timestamp, times):
        if time == time.normalize():
            time += pd.Timedelta(
                minutes=max(0, min((60 * local_hour - 4 * (west + width / 2)) % 1440, latest))
            )
        shift = rng.uniform(-1, 1) / widest
        for index, (column, row) in enumerate(np.ndindex(columns, rows)):
            centre = west + width * (column + 0.5) / columns + shift, north - height * (row + 0.5) / rows
            yield time.floor(f"{step.seconds}s") + step * index, centre


def tai93(start: pd.Timestamp, duration: float, shape: tuple[int, ...]) -> np.ndarray:
    """Each pixel's scan time in seconds from 1993, with the ten leap seconds since then."""
    first = (start - pd.Timestamp("1993")).total_seconds() + 10
    return np.linspace(first, first + duration, shape[0], endpoint=False)[:, None] + np.zeros(shape)
