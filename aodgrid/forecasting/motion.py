"""At which origins, and how far ahead, a map's motion is followed for a model."""

from collections.abc import Sequence

import numpy as np

from aodgrid.core.step import DAY, Step
from aodgrid.forecasting.inputs import History
from aodgrid.models.base import Forecaster
from aodgrid.motion.geometry import WorkingGrid, can_move
from aodgrid.motion.record import Motion, first_for_training, follow

# Nothing is left of a plume after this time, or of the certainty of its path after this many steps.
_LONGEST, _MOST_LEADS = 12 * DAY, 48


def motion_for(
    model: Forecaster, history: History, horizon: int, origins: np.ndarray, fitted_at: Sequence[int] = ()
) -> Motion | None:
    """The motion for forecasts from ``origins`` and fits up to ``fitted_at``, if the model and data have any.

    It is a Dask task if the data are lazy.
    """
    if not (model.follows_motion and can_move(history.array, history.time)):
        return None
    grid = WorkingGrid.of(history.array, history.time)
    steps = np.unique(
        np.concatenate([origins, *(np.arange(first_for_training(grid, end), end + 1) for end in fitted_at)])
    )
    leads = min(horizon, _MOST_LEADS, _LONGEST // Step.of(history.time).length)
    return follow(grid, history.array, history.time, steps, leads, history.future)
