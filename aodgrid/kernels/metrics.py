"""Sums of forecast errors, from which every score follows. Sums of parts add up to the sums of the whole."""

import numpy as np

from aodgrid.kernels.jit import lean

#: What `error_sums` adds up. All but the count are weighted. ``f`` is the forecast and ``o`` the observation;
#: ``a`` and ``b`` are their departures from the reference forecast.
SUMS = (
    "count", "weight", "error", "absolute", "squared", "relative", "relative_weight",
    "o", "oo", "ff", "fo", "b", "aa", "bb", "ab",
)  # fmt: skip

# A smaller relative error is rounding, which on a constant series would pass as a difference in skill.
_ROUNDING = 1e-13


@lean(vectorize=False)
def error_sums(
    forecast: np.ndarray,
    observed: np.ndarray,
    reference: int,
    weight: np.ndarray,
    smallest: np.ndarray,
    period: np.ndarray,
    place: np.ndarray,
    sums: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Add up the errors of ``forecast(model, init, lead, series)`` wherever ``observed`` is not NaN.

    ``period(init, lead)`` and ``place(series)`` number the groups. Observations no larger than
    ``smallest(series)`` have no relative error. ``sums`` is ``(model, lead, period, place, sum)``.
    ``losses(model + 1, init, lead, place)`` gains each origin's squared errors, and last their weight.
    """
    n_models, n_inits, n_leads, n_series = forecast.shape
    for model in range(n_models):
        for init in range(n_inits):
            for lead in range(n_leads):
                group = sums[model, lead, period[init, lead]]
                for series in range(n_series):
                    o = np.float64(observed[init, lead, series])
                    if np.isnan(o):
                        continue
                    f, w, at = np.float64(forecast[model, init, lead, series]), weight[series], place[series]
                    usual = np.float64(forecast[reference, init, lead, series])
                    error, a, b = f - o, f - usual, o - usual
                    if abs(error) < _ROUNDING * abs(o):
                        error = np.float64(0)
                    group[at, 0] += 1
                    group[at, 1] += w
                    group[at, 2] += w * error
                    group[at, 3] += w * abs(error)
                    group[at, 4] += w * error * error
                    if abs(o) > smallest[series]:
                        group[at, 5] += w * abs(error / o)
                        group[at, 6] += w
                    group[at, 7] += w * o
                    group[at, 8] += w * o * o
                    group[at, 9] += w * f * f
                    group[at, 10] += w * f * o
                    group[at, 11] += w * b
                    group[at, 12] += w * a * a
                    group[at, 13] += w * b * b
                    group[at, 14] += w * a * b
                    losses[model, init, lead, at] += w * error * error
                    if model == 0:
                        losses[n_models, init, lead, at] += w


#: What `quantile_sums` adds up. ``inside`` and ``width`` concern the lowest and the highest quantile.
QUANTILE_SUMS = ("quantile_weight", "pinball", "inside", "width")


@lean(vectorize=False)
def quantile_sums(
    quantiles: np.ndarray,
    levels: np.ndarray,
    observed: np.ndarray,
    weight: np.ndarray,
    period: np.ndarray,
    place: np.ndarray,
    sums: np.ndarray,
) -> None:
    """As `error_sums`, for ``quantiles(level, model, init, lead, series)`` at ascending ``levels``."""
    n_levels, n_models, n_inits, n_leads, n_series = quantiles.shape
    for model in range(n_models):
        for init in range(n_inits):
            for lead in range(n_leads):
                group = sums[model, lead, period[init, lead]]
                for series in range(n_series):
                    o = np.float64(observed[init, lead, series])
                    if np.isnan(o):
                        continue
                    pinball = 0.0
                    for k in range(n_levels):
                        miss = o - quantiles[k, model, init, lead, series]
                        pinball += miss * (levels[k] - (miss < 0))
                    low, high = (
                        quantiles[0, model, init, lead, series],
                        quantiles[-1, model, init, lead, series],
                    )
                    w, at = weight[series], place[series]
                    group[at, 0] += w
                    group[at, 1] += w * pinball / n_levels
                    group[at, 2] += w * (low <= o <= high)
                    group[at, 3] += w * (high - low)
