"""The one place where labelled data become a ``(series, time)`` matrix, and matrices get labels back."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from aodgrid.core.grid import cell_area, grid_dims
from aodgrid.core.types import Array, Attrs


@dataclass(frozen=True)
class Layout:
    """How the series of a standardized array are arranged: every dimension but time, flattened in order.

    A single series has no such dimension and makes a matrix of one row. Dask arrays stay lazy.
    """

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    coords: xr.Coordinates

    @classmethod
    def of(cls, array: xr.DataArray) -> Self:
        dims = tuple(str(dim) for dim in array.dims if dim != "time")
        timed = [name for name, coordinate in array.coords.items() if "time" in coordinate.dims]
        return cls(
            dims, tuple(array.sizes[dim] for dim in dims), array.coords.to_dataset().drop_vars(timed).coords
        )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_grid(self) -> bool:
        """Whether the series are the cells of one map."""
        return self.dims == grid_dims(self.coords.to_dataset())

    def stack(self, array: xr.DataArray) -> Array:
        """``array`` as ``(series, time)``, repeated along any of the dimensions that it lacks."""
        sizes = dict(zip(self.dims, self.shape, strict=True)) | {"time": array.sizes["time"]}
        return array.variable.set_dims(sizes).data.reshape(self.size, sizes["time"])

    def unstack(self, values: Array, *leading: str, attrs: Attrs | None = None) -> xr.DataArray:
        """Label an array whose last axis is the series, and whose other axes are called ``leading``."""
        values = values.reshape((*values.shape[:-1], *self.shape))
        return xr.DataArray(values, dims=(*leading, *self.dims), coords=self.coords, attrs=attrs)

    def area(self) -> np.ndarray:
        """The weight of each series, with a mean of 1: by cell area on a grid, and otherwise equal."""
        coords = self.coords.to_dataset()
        dims = grid_dims(coords)
        if dims is None or not set(dims) <= set(coords.coords):
            return np.ones(self.size)
        sizes = dict(zip(self.dims, self.shape, strict=True))
        # Along an axis of one cell, any size gives the same weights.
        coords = coords.copy()
        for dim in dims:
            coords.variables[dim].attrs["resolution"] = 1
        area = xr.Variable(dims, cell_area(coords)).set_dims(sizes).to_numpy().ravel()
        return area / area.mean()
