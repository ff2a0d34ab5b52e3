"""At which origins, and how far ahead, a map's motion is followed for a model."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aodgrid.core.step import DAY, Step
from aodgrid.forecasting.inputs import History
from aodgrid.models.base import Forecaster, Panel
from aodgrid.motion.geometry import WorkingGrid, can_move
from aodgrid.motion.record import Motion, follow

# A model learns from the motion at the latest origins that hold this many working cells, within limits.
_TRAINING_CELLS, _TRAINING_ORIGINS = 2_000_000, (96, 256)
# Nothing is left of a plume after this time, or of the certainty of its path after this many steps.
_LONGEST, _MOST_LEADS = 12 * DAY, 48


def motion_for(
    model: Forecaster, history: History, horizon: int, origins: np.ndarray, fitted_at: Sequence[int] = ()
) -> Motion | None:
    """The motion for forecasts from ``origins`` and fits up to ``fitted_at``, if the model and data have any.

    It is a Dask task if the data are lazy.
    """
    if not (model.follows_motion and model.scope == "pooled" and can_move(history.array, history.time)):
        return None
    grid = WorkingGrid.of(history.array, history.time)
    steps = np.unique(
        np.concatenate([origins, *(np.arange(_first(grid, end), end + 1) for end in fitted_at)])
    )
    leads = min(horizon, _MOST_LEADS, _LONGEST // Step.of(history.time).length)
    return follow(grid, history.array, history.time, steps, leads, history.future)


def with_motion(panel: Panel, motion: Motion | None) -> Panel:
    """A training panel with the motion at its latest origins."""
    end = panel.n_times - 1
    return replace(panel, motion=motion and motion.between(_first(motion.grid, end), end))


def _first(grid: WorkingGrid, end: int) -> int:
    count = np.clip(_TRAINING_CELLS // math.prod(grid.pyramid.shape), *_TRAINING_ORIGINS)
    return max(end + 1 - int(count), 0)
