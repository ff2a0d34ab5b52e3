"""Fitting and forecasting a matrix of series. Each row's result depends on that row alone."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from aodgrid.core.errors import AodgridError
from aodgrid.kernels.arima.differencing import count_differences, needs_seasonal_difference
from aodgrid.kernels.arima.forecasts import project
from aodgrid.kernels.arima.kalman import DIFFUSE_ROW, MAX_STATE
from aodgrid.kernels.arima.lanes import WIDTH, workspace
from aodgrid.kernels.arima.search import NOTES, search

#: The most parameters of one model. Their products lie on the stack.
MAX_PARAMETERS = 120

Order = tuple[int, int, int]


@dataclass(frozen=True)
class Search:
    """Which models to consider. An order that is given is fixed; the rest is searched up to the limits."""

    period: int = 1
    order: Order | None = None
    seasonal_order: Order | None = None
    constant: bool | None = None
    max_order: Order = (5, 2, 5)
    max_seasonal_order: Order = (2, 1, 2)
    drift: bool = True
    bic: bool = False
    classic: bool = False

    @property
    def largest(self) -> tuple[int, ...]:
        """The greatest ``(p, d, q, P, D, Q)``."""
        seasonal = (self.seasonal_order or self.max_seasonal_order) if self.period > 1 else (0, 0, 0)
        return (*(self.order or self.max_order), *seasonal)

    @property
    def n_terms(self) -> int:
        """The most autoregressive and moving-average coefficients."""
        p, _, q, seasonal_p, _, seasonal_q = self.largest
        return p + q + seasonal_p + seasonal_q

    @property
    def state_size(self) -> int:
        return _state_size(np.array([self.largest]), self.period)


@dataclass(frozen=True, eq=False)
class Estimates:
    """One model for each series, in the data's units. ``variance`` is NaN where none could be fitted.

    Attributes
    ----------
    orders : (series, 6)
        ``p, d, q, P, D, Q``.
    partials : (series, term)
        Partial autocorrelations of the AR, MA, seasonal AR and seasonal MA factors, one after another.
    slopes : (series, regressor)
    constant : (series,)
        The mean, or the drift per step of a differenced series. NaN where the model has neither.
    variance, log_likelihood, criterion, n_innovations : (series,)
    """

    orders: np.ndarray
    partials: np.ndarray
    slopes: np.ndarray
    constant: np.ndarray
    variance: np.ndarray
    log_likelihood: np.ndarray
    criterion: np.ndarray
    n_innovations: np.ndarray

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def take(self, series: slice | np.ndarray) -> Self:
        return type(self)(*(getattr(self, f.name)[series] for f in fields(self)))

    def coefficients(self, series: int) -> dict[str, np.ndarray]:
        """The coefficients of each factor, with the signs that R and statsmodels print."""
        ends = np.cumsum(self.orders[series, [0, 2, 3, 5]])
        found = {}
        for name, partials in zip(
            ("ar", "ma", "sar", "sma"), np.split(self.partials[series], ends), strict=False
        ):
            terms = np.empty(0)
            for partial in partials:
                terms = np.append(terms - partial * terms[::-1], partial)
            found[name] = terms if name.endswith("ar") else -terms
        return found


def fit(values: np.ndarray, regressors: np.ndarray, settings: Search) -> Estimates:
    """Fit ``(series, time)`` values with gaps on complete ``(series or 1, regressor, time)`` regressors."""
    n_series, n = values.shape
    n_regressors = regressors.shape[1]
    _check_size(np.array([settings.largest]), settings.period, n_regressors)
    if regressors.shape[2] != n or len(regressors) not in (1, n_series):
        raise AodgridError(
            f"Regressors of shape {regressors.shape} do not fit series of shape {values.shape}."
        )
    observed = np.isfinite(values)
    counts = observed.sum(axis=1)
    filled = np.where(observed, values, 0.0)
    mean = filled.sum(axis=1) / np.maximum(counts, 1)
    scale = _size(np.where(observed, filled - mean[:, None], 0.0), np.abs(mean))
    sizes = _size(regressors, 0.0)
    scaled = np.ascontiguousarray(np.where(observed, values / scale[:, None], np.nan), float)
    design = np.ascontiguousarray(regressors / sizes[..., None], float)

    differenced = _choose_differences(scaled, design, settings)
    width = settings.n_terms + n_regressors + 1
    chosen, parameters = np.zeros((n_series, 5), np.int64), np.zeros((n_series, width))
    parameters[:, n_regressors] = np.where(differenced.any(axis=1), 0, mean / scale)
    statistics = np.full((n_series, 3), np.nan)
    scratch = (
        np.empty((n_regressors + 2) * n),
        *_differencing_scratch(),
        workspace((width // WIDTH + 1) * n),
        np.zeros(NOTES, np.int64),
    )
    limits = _limits(settings, counts, differenced)
    rules = (settings.period, settings.bic, settings.classic)
    search(scaled, design, differenced, rules, limits, scratch, chosen, parameters, statistics)

    linear = chosen[:, :4].sum(axis=1, keepdims=True) + np.arange(n_regressors + 1)
    slopes = np.take_along_axis(parameters, linear, axis=1) * scale[:, None]
    n_innovations = counts - differenced @ (1, settings.period)
    criterion, deviance = np.where(np.isfinite(statistics[:, 0]), statistics.T[:2], np.nan)
    units = 2 * n_innovations * np.log(scale)
    return Estimates(
        orders=np.column_stack([chosen, differenced])[:, [0, 5, 1, 2, 6, 3]],
        partials=parameters[:, : settings.n_terms].copy(),
        slopes=slopes[:, :-1] / sizes,
        constant=np.where(chosen[:, 4], slopes[:, -1], np.nan),
        variance=statistics[:, 2] * scale**2,
        log_likelihood=-(deviance + units) / 2,
        criterion=criterion + units,
        n_innovations=n_innovations,
    )


def forecast(
    values: np.ndarray, estimates: Estimates, period: int, origins: np.ndarray, horizon: int
) -> tuple[np.ndarray, np.ndarray]:
    """Means and variances, ``(series, origin, lead)``, of values whose regressors' part has been removed.

    They are NaN where there is no model, or too little history to undo its differences.
    """
    _check_size(estimates.orders, period, 0)
    terms = estimates.orders[:, [0, 2, 3, 5]].sum(axis=1).max(initial=0)
    if (
        not len(values) == len(estimates.orders) == len(estimates.partials)
        or terms > estimates.partials.shape[1]
    ):
        raise AodgridError(
            f"These ARIMA coefficients are not those of {len(values):,} series. Fit them again."
        )
    if (np.diff(origins, prepend=-1, append=values.shape[1] - 1) < 0).any():
        raise AodgridError(
            f"The origins must be ascending steps of the record, which has {values.shape[1]:,}."
        )
    constant = np.nan_to_num(estimates.constant)[:, None]
    drifts = estimates.orders[:, [1, 4]].any(axis=1, keepdims=True)
    level = constant * np.where(drifts, np.arange(values.shape[1] + horizon), 1)
    usable = np.isfinite(values) & np.isfinite(estimates.variance)[:, None]
    rest = np.ascontiguousarray(np.where(usable, values - level[:, : values.shape[1]], np.nan), float)
    out = np.full((len(values), 2, len(origins), horizon), np.nan)
    orders, partials = (
        np.array(estimates.orders, np.int64, order="C"),
        np.array(estimates.partials, order="C"),
    )
    project(rest, orders, period, partials, np.array(origins, np.int64), _differencing_scratch(), out)
    targets = np.asarray(origins)[:, None] + np.arange(1, horizon + 1)
    return out[:, 0] + level[:, targets], np.maximum(out[:, 1], 0) * estimates.variance[:, None, None]


def _state_size(orders: np.ndarray, period: int) -> int:
    """The length of the Kalman filter's state for the largest of ``orders(model, 6)``."""
    p, d, q, seasonal_p, seasonal_d, seasonal_q = orders.T.astype(float)
    sizes = np.maximum(p + d + (seasonal_p + seasonal_d) * period, q + seasonal_q * period + 1)
    return int(sizes.max(initial=0))


def _check_size(orders: np.ndarray, period: int, n_regressors: int) -> None:
    """Refuse what would overrun the kernels' buffers, which have no bounds check."""
    if period < 1 or (orders < 0).any():
        raise AodgridError("An ARIMA model's orders must be 0 or more, and its season 1 step or more.")
    state, count = (
        _state_size(orders, period),
        orders[:, [0, 2, 3, 5]].sum(axis=1).max(initial=0) + n_regressors,
    )
    if state > MAX_STATE or count > MAX_PARAMETERS:
        raise AodgridError(
            f"This ARIMA model reaches back {state} steps and has {count} coefficients; the limits are "
            f"{MAX_STATE} and {MAX_PARAMETERS}. Use lower orders, a shorter season or fewer regressors."
        )


def _size(values: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    """A positive scale along the last axis, which does not mistake rounding about ``level`` for variation."""
    size = np.maximum(np.abs(values).max(axis=-1, initial=0), 1e-4 * level)
    return np.where(size > 0, size, 1.0)


def _differencing_scratch() -> tuple[np.ndarray, np.ndarray]:
    return np.empty(MAX_STATE + 1), np.empty(MAX_STATE * DIFFUSE_ROW)


def _choose_differences(values: np.ndarray, regressors: np.ndarray, settings: Search) -> np.ndarray:
    """``(series, 2)``: ordinary and seasonal differences, judged on what the regressors leave."""
    _, most, _, _, most_seasonal, _ = settings.largest
    d, seasonal = np.full(len(values), most), np.full(len(values), most_seasonal)
    tests_season = settings.seasonal_order is None and most_seasonal > 0
    if regressors.shape[1] and (tests_season or settings.order is None):
        values = _residuals(values, regressors)
    if tests_season:
        seasonal = needs_seasonal_difference(values, settings.period).astype(int)
    if settings.order is None:
        values = values.copy()
        for done in range(most_seasonal):
            rows, period = seasonal > done, settings.period
            values[rows, period:] -= values[rows, :-period]
            values[rows, :period] = np.nan
        count_differences(values, most, d, np.empty(values.shape[1]))
    return np.column_stack([d, seasonal]).astype(np.int64)


def _residuals(values: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    out = values.copy()
    for row, own in zip(out, np.broadcast_to(regressors, (len(out), *regressors.shape[1:])), strict=True):
        seen = np.isfinite(row)
        design = np.vstack([own[:, seen], np.ones(seen.sum())])
        row[seen] -= np.linalg.lstsq(design @ design.T, design @ row[seen], rcond=1e-12)[0] @ design
    return out


def _limits(settings: Search, counts: np.ndarray, differenced: np.ndarray) -> np.ndarray:
    """``(series, 2, 5)``: the least and the greatest ``p, q, P, Q, constant``."""
    limits = np.zeros((len(counts), 2, 5), np.int64)
    most = np.array(settings.largest)[[0, 2, 3, 5]]
    period = settings.period
    limits[:, 1, :4] = np.minimum(most, counts[:, None] // (3 * np.array([1, 1, period, period])))
    # An ordinary lag as long as the season would stand in for the seasonal term.
    limits[:, 1, :2] = np.minimum(limits[:, 1, :2], np.where(limits[:, 1, 2:4], period - 1, most[:2]))
    for order, columns in ((settings.order, slice(0, 2)), (settings.seasonal_order, slice(2, 4))):
        if order is not None:
            limits[:, :, columns] = most[columns]
    total = differenced.sum(axis=1)[:, None]
    if settings.constant is not None:
        limits[:, :, 4] = settings.constant & (total <= 1)
    elif settings.order is not None:
        limits[:, :, 4] = total == 0
    else:
        limits[:, 1, 4:] = total <= settings.drift
    return limits
