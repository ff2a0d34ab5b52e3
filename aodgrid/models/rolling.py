"""Forecasts from rolling origins, each made from the past alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aodgrid.core.errors import AodgridError
from aodgrid.core.parallel import track
from aodgrid.models.base import Fitted, Forecaster, Panel, Prediction


def check_length(model: Forecaster, name: str, time: pd.DatetimeIndex, horizon: int, remedy: str) -> None:
    """Refuse a training period that is too short for the model."""
    needed = model.min_length(time, horizon)
    if len(time) < needed:
        raise AodgridError(
            f"The series is too short for the model {name!r}: it needs at least {needed} time steps to "
            f"forecast {horizon} ahead, and has {len(time)} up to {time[-1]:%Y-%m-%d}. {remedy}"
        )


def visible(model: Forecaster, panel: Panel) -> Panel:
    """The panel without the kinds of input that the model does not take."""
    panel = panel if model.follows_motion else replace(panel, motion=None)
    panel = panel if model.takes_future else replace(panel, future={}, perfect=())
    return panel if model.takes_covariates else replace(panel, covariates=None, covariate_names=())


def refit_groups(origins: np.ndarray, refit: int) -> list[np.ndarray]:
    """The origins that share a fit, which is made at the first of them. ``refit=0`` fits once."""
    return np.split(origins, range(refit, len(origins), refit)) if refit else [origins]


def rolling_fits(
    model: Forecaster, panel: Panel, origins: np.ndarray, horizon: int, refit: int
) -> Iterator[Fitted]:
    """The fit for each of the `refit_groups`, from what was known at its first origin."""
    for group in track(refit_groups(origins, refit), "Origins"):
        yield model.fit(panel.until(group[0]), horizon)


def roll(
    model: Forecaster,
    panel: Panel,
    origins: np.ndarray,
    horizon: int,
    quantiles: tuple[float, ...] = (),
    refit: int = 0,
) -> Prediction:
    """Forecast from each origin, fitting at the first and again at every ``refit``-th."""
    groups = zip(
        rolling_fits(model, panel, origins, horizon, refit), refit_groups(origins, refit), strict=True
    )
    return join([predict(fitted, panel, group, horizon, quantiles) for fitted, group in groups])


def predict(
    fitted: Fitted, panel: Panel, origins: np.ndarray, horizon: int, quantiles: tuple[float, ...] = ()
) -> Prediction:
    """Forecast from each origin, showing the model nothing after the last."""
    return fitted.predict(panel.until(origins[-1]), origins, horizon, quantiles)


def join(parts: Sequence[Prediction], *, by_series: bool = False) -> Prediction:
    """Predictions from consecutive groups of origins, or of series, as one."""
    if len(parts) == 1:
        return parts[0]
    quantiles = [part.quantiles for part in parts if part.quantiles is not None]
    return Prediction(
        np.concatenate([part.mean for part in parts], axis=2 if by_series else 0),
        np.concatenate([part.status for part in parts], axis=1 if by_series else 0),
        np.concatenate(quantiles, axis=3 if by_series else 1) if quantiles else None,
    )


def targets(values: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
    """What ``values(series, time)`` were at each ``(origin, lead, series)``; NaN past their end."""
    steps = origins[:, None] + np.arange(1, horizon + 1)
    last = values.shape[1] - 1
    found = values.T[np.minimum(steps, last)]
    found[steps > last] = np.nan
    return found
