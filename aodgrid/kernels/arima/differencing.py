"""How often to difference: seasonal strength for the season, and KPSS tests for the rest."""

import math

import numpy as np

from aodgrid.kernels.jit import lean, whole
from aodgrid.kernels.stl import stl

STRONG_SEASON = 0.64

# The 5% point of the level-stationarity test (Kwiatkowski, Phillips, Schmidt and Shin 1992, table 1).
_KPSS_CRITICAL = 0.463


def needs_seasonal_difference(values: np.ndarray, period: int) -> np.ndarray:
    """Whether the season explains over `STRONG_SEASON` of each row's variance about its trend.

    Each step of the season must have been seen twice, or a seasonal difference could not forecast it.
    """
    n_series, n = values.shape
    seen = np.zeros((n_series, -(-n // period) * period), bool)
    seen[:, :n] = np.isfinite(values)
    counts = seen.reshape(n_series, -1, period).sum(axis=1)
    strong = (counts.min(axis=1) >= 2) & (counts.sum(axis=1) > 2 * period)
    if strong.any():
        season, trend = stl(values[strong], period, window=11)
        detrended = values[strong] - trend
        total = np.nanvar(detrended, axis=1)
        strong[strong] = (np.nanvar(detrended - season, axis=1) < (1 - STRONG_SEASON) * total) & (
            total > 1e-20
        )
    return strong


@lean(vectorize=False)
def count_differences(values: np.ndarray, most: int, out: np.ndarray, kept: np.ndarray) -> None:
    """Difference each row's observations until KPSS accepts them. ``kept`` is scratch of a row's length."""
    for s in range(len(values)):
        n = 0
        for t in range(values.shape[1]):
            if not math.isnan(values[s, t]):
                kept[n] = values[s, t]
                n += 1
        out[s] = 0
        while out[s] < most and n > 3:
            mean = running = squares = variance = 0.0
            for t in range(n):
                mean += kept[t] / n
            for t in range(n):
                kept[t] -= mean
                running += kept[t]
                squares += running * running
            lags = whole(3 * math.sqrt(n) / 13)
            for lag in range(lags + 1):
                weight = 2 * (1 - lag / (lags + 1)) if lag else 1.0
                for t in range(lag, n):
                    variance += weight * kept[t] * kept[t - lag]
            if variance < 1e-20 * n or squares <= _KPSS_CRITICAL * n * variance:
                break
            out[s] += 1
            n -= 1
            for t in range(n):
                kept[t] = kept[t + 1] - kept[t]
