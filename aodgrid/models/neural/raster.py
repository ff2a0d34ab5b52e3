"""The series of a panel as maps, read in boxes and tiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aodgrid.core.errors import AodgridError
from aodgrid.models.base import Panel
from aodgrid.models.preparation import Cases
from aodgrid.models.scaling import standardized

_TILE = 64


class Tile(NamedTuple):
    """The ``series(row, column)`` of a box, or -1; those that are its ``own``; and their rows and columns."""

    series: np.ndarray
    own: np.ndarray
    places: tuple[np.ndarray, ...]


class Raster:
    """A panel's series in their places on the grid. A cell that the panel lacks counts as a gap."""

    def __init__(self, panel: Panel, lags: int) -> None:
        if panel.cells is None:
            raise AodgridError(
                "The model 'convlstm-maps' needs maps over (time, lat, lon) or (time, y, x). "
                "For series, use 'convlstm'."
            )
        self.panel, self.lags = panel, lags
        self.cells = panel.cells - panel.cells.min(axis=0)
        self.size = self.cells.max(axis=0) + 1
        keys = self.cells @ (self.size[1], 1)
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def series_in(self, corners: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """The series at each ``(box, row, column)`` of boxes that lie on the raster, or -1."""
        rows, columns = (
            corners[:, axis, None, None] + steps for axis, steps in enumerate(np.indices(shape.tolist()))
        )
        keys = rows * self.size[1] + columns
        place = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[place] == keys, self._order[place], -1)

    def read(
        self, series: np.ndarray, origins: np.ndarray, level: tuple[np.ndarray, ...], offsets: np.ndarray
    ) -> np.ndarray:
        """Standardized values, ``(box, row, column, offset)``, by the mean and deviation in ``level``."""
        flat = (x.ravel() for x in np.broadcast_arrays(series, origins[:, None, None], *level))
        cases = Cases(*flat)
        values = standardized(cases.read(self.panel.values, offsets), *cases.level)
        values[cases.series < 0] = np.nan
        return values.reshape(len(origins), *series.shape[1:], -1).astype(np.float32)

    def inputs(self, series: np.ndarray, origins: np.ndarray, level: tuple[np.ndarray, ...]) -> np.ndarray:
        """``(box, lag, row, column, channel)``: the values and their mask."""
        values = np.moveaxis(self.read(series, origins, level, np.arange(1 - self.lags, 1)), -1, 1)
        return np.stack([np.nan_to_num(values), np.isfinite(values)], axis=-1, dtype=np.float32)

    def tiles(self, reach: int) -> Iterator[Tile]:
        """Tiles that overlap by all that a cell can see, so that they leave no seams."""
        shape = np.minimum(self.size, _TILE + 2 * reach)
        tiles = np.where(shape < self.size, self.cells // _TILE, 0)
        for tile in np.unique(tiles, axis=0):
            corner = (tile * _TILE - reach).clip(0, self.size - shape)
            own = np.flatnonzero((tiles == tile).all(axis=1))
            yield Tile(self.series_in(corner[None], shape)[0], own, tuple((self.cells[own] - corner).T))
