"""Following a cube's motion in windows of time, in the same way on NumPy and on Dask.

The tracker starts afresh for each window, some steps before it. So a forecast reads only the last maps of a
long record, windows run side by side, and the state at a step does not depend on which others are wanted.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.parallel import in_threads
from aodgrid.core.types import Array
from aodgrid.motion.geometry import WorkingGrid
from aodgrid.motion.tracker import Tracker
from aodgrid.motion.wind import Steering, wind_names
from aodgrid.timeseries.blocks import defer
from aodgrid.timeseries.seasons.basis import fourier_terms, phase, steps_in

T = TypeVar("T")

#: The steps in a window, and those before it in which the tracker settles.
WINDOW, SPIN_UP = 256, 64


def clock_terms(time: pd.DatetimeIndex) -> np.ndarray:
    """``(time, term)``: a constant, and the first harmonic of the day as far as the steps show it."""
    count = min(round(steps_in("day", time)), 3)
    sine, cosine = fourier_terms(phase(time, "day"), 1)
    return np.column_stack([np.ones(len(time)), cosine, sine][:count]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Window:
    """The maps of one window on the working grid, from the step ``first``, and the ``wanted`` steps in it.

    ``winds`` is ``(2, step, lead, row, column)`` on the nodes: the wind as it was known at each step.
    """

    grid: WorkingGrid
    first: int
    wanted: np.ndarray
    clock: np.ndarray
    maps: np.ndarray
    winds: np.ndarray | None = None

    def states(self) -> Iterator[tuple[Tracker, np.ndarray | None]]:
        """The tracker at each wanted step, and the ``(lead, 2, row, column)`` winds after that step."""
        steering = None
        winds: Iterable[np.ndarray | None] = [None] * len(self.maps)
        if self.winds is not None:
            steering = Steering(np.nan_to_num(self.grid.cells_per_step()))
            winds = np.moveaxis(self.winds, 0, 2)
        tracker, wanted = Tracker(self.grid.pyramid, self.clock.shape[1], steering), set(self.wanted.tolist())
        for step, (values, clock, wind) in enumerate(
            zip(self.maps, self.clock, winds, strict=True), self.first
        ):
            tracker.update(values, clock, None if wind is None else wind[0])
            if step in wanted:
                yield tracker, None if wind is None else wind[1:]

    def reversed(self) -> "Window":
        """The window with time running backwards, and without its winds."""
        last = self.first + len(self.maps) - 1
        return Window(self.grid, -last, -self.wanted[::-1], self.clock[::-1], self.maps[::-1])


def in_windows(
    work: Callable[[Window], T],
    grid: WorkingGrid,
    array: xr.DataArray,
    time: pd.DatetimeIndex,
    steps: np.ndarray,
    winds: Array | None = None,
    after: int = 0,
) -> list[T]:
    """``work`` on each window that holds some of the ascending ``steps``. Lazy input gives Dask tasks.

    A window also gets the maps of this many steps ``after`` the last that is wanted.
    """
    clock, tasks = clock_terms(time), []
    lazy = array.chunks is not None or hasattr(winds, "dask")
    for wanted in np.split(steps, np.flatnonzero(np.diff(steps // WINDOW)) + 1):
        span = slice(max(wanted[0] // WINDOW * WINDOW - SPIN_UP, 0), wanted[-1] + 1 + after)
        run = defer(partial(_run, work, partial(Window, grid, span.start, wanted, clock[span])), lazy=lazy)
        tasks.append(partial(run, grid.merged(array.data[span]), None if winds is None else winds[:, span]))
    return (
        [task() for task in tasks] if lazy else in_threads(lambda task: task(), tasks, "Following the motion")
    )


def _run(work: Callable[[Window], T], window: Callable[..., Window], *arrays: np.ndarray | None) -> T:
    return work(window(*arrays))


def winds_on_nodes(
    grid: WorkingGrid, array: xr.DataArray, future: Mapping[str, xr.DataArray], leads: int
) -> Array | None:
    """`Window.winds` for the whole record, from records on ``time`` or runs on ``(time, lead)``."""
    names = wind_names(future)
    if names is None or not set(array.dims[1:]) <= set(array.coords):
        return None
    nodes, parts = dict(zip(array.dims[1:], grid.nodes, strict=True)), []
    for name in names:
        wind = future[name].variable.isel(nodes, missing_dims="ignore").astype(np.float32)
        if "lead" not in wind.dims:
            wind = xr.Variable.concat(
                [wind.isel(time=slice(k, k + len(array))) for k in range(leads + 1)], "lead"
            )
        sizes = {"time": len(array), "lead": leads + 1} | {dim: len(places) for dim, places in nodes.items()}
        parts.append(wind.isel(lead=slice(leads + 1)).set_dims(sizes))
    return xr.Variable.concat(parts, "direction").data
