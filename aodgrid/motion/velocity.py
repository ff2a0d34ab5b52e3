"""A map's motion in metres a second."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.motion.geometry import WorkingGrid
from aodgrid.motion.windows import Window, in_windows, winds_on_nodes
from aodgrid.timeseries.blocks import computed


def velocities(
    array: xr.DataArray, time: pd.DatetimeIndex, steps: np.ndarray, future: Mapping[str, xr.DataArray]
) -> xr.DataArray:
    """``(time, direction, row, column)``: the motion east and north that leads up to each of ``steps``.

    The steps ascend. They lie either all within the record, or all after it, where the motion is forecast.
    The coordinates ``east`` and ``north`` are the longitudes and latitudes of the nodes.
    """
    grid, last = WorkingGrid.of(array, time), len(time) - 1
    leads = max(int(steps[-1]) - last, 0)
    winds, wanted = winds_on_nodes(grid, array, future, leads), np.array([last]) if leads else steps
    found = np.concatenate(computed(in_windows(partial(_motions, leads), grid, array, time, wanted, winds)))
    down, across = np.moveaxis(found[steps - last - 1] if leads else found, 1, 0)
    (a, b), (c, d) = grid.cells_per_step()
    speeds = np.stack([d * down - b * across, a * across - c * down], axis=1) / (a * d - b * c)
    places = {name: (("row", "column"), x) for name, x in zip(("east", "north"), grid.degrees, strict=True)}
    return xr.DataArray(speeds, places, ("time", "direction", "row", "column"), attrs={"units": "m s-1"})


def _motions(leads: int, window: Window) -> np.ndarray:
    if leads:
        tracker, winds = next(window.states())
        return np.array(list(tracker.expected(leads, winds)))
    return np.array([tracker.motion for tracker, _ in window.states()])
