"""The grid on which a cube's motion is followed, and how its cells relate to the ground."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.errors import AodgridError
from aodgrid.core.grid import EARTH_RADIUS, GEOGRAPHIC, cell_edges, crs_of, grid_dims, wraps_around
from aodgrid.core.step import DAY, Step
from aodgrid.core.time import regular_index
from aodgrid.core.types import Array
from aodgrid.kernels import flow
from aodgrid.motion.pyramid import NODES, Pyramid

if TYPE_CHECKING:
    from pyproj import Transformer

#: A map has at least this many cells along each side, or it shows no motion.
LEAST_SIDE = 6
# Cells are merged up to the distance that this speed, in m/s, covers in a step: finer detail does not last.
_SLOW = 1.3
# ... but not to fewer cells than the first, and always to fewer than the second.
_CELLS = (2048, 131_072)

_DEGREE = math.radians(EARTH_RADIUS)


def can_move(array: xr.DataArray, time: pd.DatetimeIndex) -> bool:
    """Whether a standardized array is a run of maps that are large and frequent enough to show motion."""
    dims = grid_dims(array)
    if dims is None or array.dims != ("time", *dims):
        return False
    return min(array.shape[1:]) >= LEAST_SIDE and Step.of(time).length <= DAY


def require_motion(array: xr.DataArray, caller: str, otherwise: str) -> pd.DatetimeIndex:
    """The times of an array that `can_move`. The error for any other ends with the advice ``otherwise``."""
    time = regular_index(array)
    if not can_move(array, time):
        raise AodgridError(
            f"{caller} needs maps of at least {LEAST_SIDE} by {LEAST_SIDE} cells, a day or less apart, but "
            f"{array.name!r} has {dict(array.sizes)} and freq={Step.of(time).name!r}. {otherwise}"
        )
    return time


@dataclass(frozen=True, eq=False)
class WorkingGrid:
    """A cube's grid with ``factor`` by ``factor`` cells merged. ``edges`` are the cube's own."""

    pyramid: Pyramid
    factor: int
    edges: tuple[np.ndarray, np.ndarray]
    crs: str | None
    seconds: float

    @classmethod
    def of(cls, array: xr.DataArray, time: pd.DatetimeIndex) -> Self:
        rows, columns = (cell_edges(array, str(dim)) for dim in array.dims[1:])
        crs = crs_of(array) if "lat" in array.dims or "spatial_ref" in array.coords else None
        seconds, count = Step.of(time).length.total_seconds(), math.prod(array.shape[1:])
        metres = abs(rows[-1] - rows[0]) / (len(rows) - 1) * (_DEGREE if crs == GEOGRAPHIC else 1)
        wanted = min(
            _SLOW * seconds / metres, math.sqrt(count / _CELLS[0]), min(array.shape[1:]) / LEAST_SIDE
        )
        factor = max(int(wanted), math.ceil(math.sqrt(count / _CELLS[1])))
        height, width = (-(-size // factor) for size in array.shape[1:])
        pyramid = Pyramid((height, width), crs == GEOGRAPHIC and wraps_around(columns))
        return cls(pyramid, factor, (rows, columns), crs, seconds)

    def merged(self, maps: Array) -> Array:
        """``(time, row, column)`` maps as the means of the working cells, lazily on Dask."""
        if self.factor == 1:
            return maps
        if isinstance(maps, np.ndarray):
            return _block_means(maps, self.factor)
        whole = maps.rechunk(
            {axis: -(-maps.chunksize[axis] // self.factor) * self.factor for axis in (1, 2)}, method="tasks"
        )
        chunks = (
            whole.chunks[0],
            *(tuple(-(-n // self.factor) for n in sizes) for sizes in whole.chunks[1:]),
        )
        return whole.map_blocks(_block_means, self.factor, chunks=chunks, meta=np.empty((0, 0, 0)))

    def places(self, cells: np.ndarray) -> np.ndarray:
        """``(2, cell)``: where the cube's ``cells(cell, 2)`` lie on the pyramid."""
        return np.ascontiguousarray((cells.T + 0.5) / self.factor, np.float32)

    @property
    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The cube's rows and its columns that lie nearest to the nodes."""
        centres = self.pyramid.centres[NODES] * self.factor
        rows, columns = (
            places.astype(int).clip(max=len(edges) - 2)
            for places, edges in zip((centres[0, :, 0], centres[1, 0]), self.edges, strict=True)
        )
        return rows, columns

    @cached_property
    def degrees(self) -> tuple[np.ndarray, np.ndarray]:
        """The longitude and latitude of each node. Without a reference system they are x and y."""
        y, x = np.meshgrid(
            *((edges[n] + edges[n + 1]) / 2 for edges, n in zip(self.edges, self.nodes, strict=True)),
            indexing="ij",
        )
        return (x, y) if self.crs is None else self._to_grid().transform(x, y, direction="INVERSE")

    def cells_per_step(self) -> np.ndarray:
        """``(2, 2, row, column)``: the working rows and columns crossed in a step at 1 m/s east and north.

        It is NaN off the globe. Without a reference system, y and x are taken as metres north and east.
        """
        lon, lat = self.degrees
        per_metre = np.multiply.outer([[0, 1], [1, 0]], np.ones(lon.shape))
        if self.crs is not None:
            # A step of one metre towards the equator and the prime meridian stays on the globe.
            to_grid, east, north = self._to_grid(), -np.copysign(1, lon), -np.copysign(1, lat)
            with np.errstate(invalid="ignore"):
                width = _DEGREE * np.maximum(np.cos(np.radians(lat)), 0.05)
                here, *moved = (
                    np.array(to_grid.transform(*place)[::-1])
                    for place in ((lon, lat), (lon + east / width, lat), (lon, lat + north / _DEGREE))
                )
                per_metre = np.stack([(moved[0] - here) * east, (moved[1] - here) * north], axis=1)
        sides = (np.diff(edges)[n] for edges, n in zip(self.edges, self.nodes, strict=True))
        found = (
            per_metre * self.seconds / (self.factor * np.array(np.meshgrid(*sides, indexing="ij"))[:, None])
        )
        return np.where(np.isfinite(found), found, np.nan).astype(np.float32)

    def _to_grid(self) -> "Transformer":
        from pyproj import Transformer

        return Transformer.from_crs(GEOGRAPHIC, self.crs, always_xy=True, force_over=True)


def _block_means(maps: np.ndarray, factor: int) -> np.ndarray:
    means = np.empty((len(maps), -(-maps.shape[1] // factor), -(-maps.shape[2] // factor)))
    flow.block_means(maps, factor, means)
    return means
