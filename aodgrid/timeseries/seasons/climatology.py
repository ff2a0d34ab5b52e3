"""The usual level and spread of each series through the year and the day."""

import numpy as np
import pandas as pd

from aodgrid.core.step import Step
from aodgrid.timeseries.seasons.basis import fourier_terms, phase
from aodgrid.timeseries.seasons.fitting import combine, fit_terms, observed_span, zero_filled

HARMONICS = 4

# Before any data, a season that is 10% above the mean is taken to vary 5% more, give or take 4%.
_PRIOR_SLOPE, _PRIOR_SLOPE_ERROR = 0.5, 0.4
# The years of record at which the spread seen in a season counts as much as the one that its level implies.
_PRIOR_YEARS = 10
# Shorter steps are alike, so it takes this many to say as much as a year of months.
_VALUES_A_YEAR = 100


def cycle_terms(time: pd.DatetimeIndex, harmonics: int = HARMONICS) -> np.ndarray:
    """``(term, time)``: a row for each month; or a constant, annual harmonics and a row for each hour."""
    if Step.of(time).by_month:
        return _months(time).T
    hours = [np.eye(24)[:, time.hour]] if Step.of(time).subdaily else []
    return np.vstack([np.ones(len(time)), fourier_terms(phase(time, "year"), harmonics), *hours])


def fit_cycle(
    values: np.ndarray, time: pd.DatetimeIndex, harmonics: int = HARMONICS
) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares coefficients of `cycle_terms`, and the terms that each series' record cannot show."""
    return _fit_cycle(zero_filled(values), np.isfinite(values).astype(float), time, harmonics)


def _fit_cycle(
    filled: np.ndarray, weights: np.ndarray, time: pd.DatetimeIndex, harmonics: int = HARMONICS
) -> tuple[np.ndarray, np.ndarray]:
    """`fit_cycle` of values with zeros in their gaps, where the ``weights`` are 0 and not 1."""
    months = _months(time)
    counts = weights @ months
    if Step.of(time).by_month:
        # These terms do not overlap, so least squares gives each month's mean.
        sums, total = filled @ months, counts.sum(axis=1, keepdims=True)
        overall = sums.sum(axis=1, keepdims=True) / np.where(total > 0, total, np.nan)
        return np.where(counts > 0, sums / np.maximum(counts, 1), overall), counts == 0
    terms, annual = cycle_terms(time, harmonics), slice(1, 1 + 2 * harmonics)
    unseen = np.zeros((len(filled), len(terms)), bool)
    unseen[observed_span(weights > 0) < 0.9 * Step.of(time).per_year, annual] = True
    # Harmonics would swing freely through months that are always missing, such as those of polar night.
    # There the series' mean stands in, with a light weight.
    if (
        never := (counts == 0) & counts.any(axis=1, keepdims=True) & ~unseen.any(axis=1, keepdims=True)
    ).any():
        count, absent = counts.sum(axis=1, keepdims=True), never @ months.T
        filled = filled + absent * filled.sum(axis=1, keepdims=True) / np.maximum(count, 1)
        weights = weights + absent * 0.1 * count / len(time)
    # The penalty settles terms that the times cannot tell apart, such as the constant and the hours.
    penalty = np.full(len(terms), 1e-6)
    penalty[0], penalty[annual] = 0, 0.01 * np.repeat(np.arange(1, harmonics + 1) ** 2, 2)
    return fit_terms(filled, weights, terms, ~unseen, penalty), unseen


def fit_spread(values: np.ndarray, time: pd.DatetimeIndex) -> np.ndarray:
    """Coefficients for `relative_spread`: how the size of each series' anomalies varies with the season.

    With ``a`` the absolute anomaly and ``u`` the usual value, each over its mean and less 1, the spread is
    proportional to ``1 + w·cycle(a) + (1 - w)·b·u``. The weight ``w`` grows with the years of record, and
    ``b`` is the slope of ``a`` on ``u``, drawn towards its prior.
    """
    terms, weights, filled = cycle_terms(time), np.isfinite(values).astype(float), zero_filled(values)
    constant = np.arange(len(terms)) < (12 if Step.of(time).by_month else 1)
    count = np.maximum(weights.sum(axis=1, keepdims=True), 1)
    mean = filled.sum(axis=1, keepdims=True) / count
    cycle = np.nan_to_num(_fit_cycle(filled, weights, time)[0]) - mean * constant
    usual = cycle @ terms * weights
    size = np.abs(filled - usual - mean * weights)
    overall, squares = size.sum(axis=1, keepdims=True) / count, np.vecdot(usual, usual)[:, None]
    typical = np.sqrt(overall**2 + squares / count)
    # The level of a series that lies around zero says nothing of its spread, and rounding is no anomaly.
    level = np.where((mean > typical / 2) & (mean**2 > 0), mean, np.inf)
    varies = overall > 1e-9 * (typical + np.abs(mean))
    overall = np.where(varies, overall, np.inf)
    # A normal variable's absolute value, over its mean, has a variance of π/2 - 1.
    strength = (np.pi / 2 - 1) / _PRIOR_SLOPE_ERROR**2
    products = np.vecdot(size, usual)[:, None] / (overall * level)
    slope = ((products + strength * _PRIOR_SLOPE) / (squares / level**2 + strength)).clip(0, 1.5)
    trust = varies * count / (count + _PRIOR_YEARS * min(Step.of(time).per_year, _VALUES_A_YEAR))
    found = trust / overall * np.nan_to_num(_fit_cycle(size, weights, time)[0])
    found += (1 - trust) * (constant + slope / level * cycle)
    found /= np.sqrt(np.vecdot(found @ (terms @ terms.T), found) / len(time))[:, None]
    # Single precision drops the rounding that depends on the other rows.
    return found.astype(np.float32)


def relative_spread(coefficients: np.ndarray, time: pd.DatetimeIndex) -> np.ndarray:
    """``(series, time)``: the spread of anomalies at each time, over its root mean square."""
    if Step.of(time).by_month:
        return np.maximum(coefficients, 0.3, dtype=float) @ cycle_terms(time)
    return np.maximum(combine(coefficients.astype(float), cycle_terms(time)), 0.3)


def running_climatology(values: np.ndarray, time: pd.DatetimeIndex) -> np.ndarray:
    """At each step, the mean so far of the values in the same calendar month and hour."""
    slots, usual = (time.month * 24 + time.hour).to_numpy(), np.empty(values.shape)
    for slot in np.unique(slots):
        own = values[:, slots == slot]
        count = np.isfinite(own).cumsum(axis=1)
        usual[:, slots == slot] = np.nancumsum(own, axis=1) / np.where(count > 0, count, np.nan)
    return usual


def _months(time: pd.DatetimeIndex) -> np.ndarray:
    """``(time, month)``: 1 in the calendar month of each stamp."""
    return np.eye(12)[time.to_numpy().astype("datetime64[M]").astype(int) % 12]
