"""``fill_gaps``: estimates for missing values, marked so that they never pass as observations."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.attributes import record
from aodgrid.core.directions import bearing, unit_vectors
from aodgrid.core.errors import AodgridError, choose, whole_number
from aodgrid.core.marks import FILLED, was_filled, with_fills, without_fills
from aodgrid.core.quantity import Quantity, is_direction, quantity_of
from aodgrid.core.standard import standardize
from aodgrid.core.step import Step
from aodgrid.core.time import regular_index
from aodgrid.core.variables import Data, as_dataset, like, pick
from aodgrid.kernels import gaps
from aodgrid.timeseries.blocks import Results, map_series
from aodgrid.timeseries.seasons.climatology import cycle_terms, fit_cycle

METHODS = ("linear", "neighbours", "seasonal", "eof", "transport")
_SPELLINGS = {"neighbors": "neighbours", "neighbours-mean": "neighbours", "time": "linear"}

_BATCH_VALUES = 2**17


def fill_gaps(
    data: Data,
    /,
    method: str = "linear",
    *,
    limit: int | str | timedelta | None = None,
    ends: bool | None = None,
    var: str | None = None,
    **options: Any,
) -> Data:
    """Fill missing values, and mark them with the boolean coordinate ``filled``.

    Observed values never change. Estimates draw on later times, so forecasts, scores and decompositions treat
    the marked values as missing again. The result is lazy on Dask, though ``"eof"`` fits its modes at once.

    Parameters
    ----------
    method : {"linear", "neighbours", "seasonal", "eof", "transport"}
        A straight line in time; the mean of the values before and after the gap; the usual value for the time
        of year, plus the fading anomalies on either side; the field that a cube's EOFs give; or, for maps a
        day or less apart, the maps before and after, carried along their motion. A cell without any data
        stays empty, and so does such a step under ``"eof"``.
    limit : int or duration, optional
        The longest gap to fill, in steps or as a duration such as ``"3D"``. A longer gap is left whole.
    ends : bool, optional
        Whether to fill before a series' first value and after its last. By default all methods do but
        ``"linear"`` and ``"neighbours"``, which would repeat that value.
    var : str, optional
        The variable to fill. The others are returned as they are.
    **options
        For ``"eof"``, those of `decompose`. ``n_modes`` is ``"auto"`` by default.

    Notes
    -----
    For a gap at time t between the values y(a) and y(b), the estimate, in the data's units, is::

        linear      y(a) + (y(b) - y(a)) (t - a) / (b - a)
        neighbours  (y(a) + y(b)) / 2
        seasonal    c(t) + (p (1 - q²) x(a) + q (1 - p²) x(b)) / (1 - p² q²)
        eof         offset + Σ_k scores(t, k) components(k)
        transport   usual(t, x) + ρ anomaly(t ∓ 1, x ∓ v) + errors spread from around the gap

    Here c is the usual value for the time of year and ``x = y - c``. With r the lag-1 autocorrelation of x,
    ``p = r^(t - a)`` and ``q = r^(b - t)``, in steps. That is the mean of an AR(1) process given both ends.
    The motion v is the optical flow that ``auto`` follows, and ρ the share of an anomaly that lasts a step.

    References
    ----------
    Beckers, J.-M. and Rixen, M. (2003). EOF calculations and data filling from incomplete oceanographic
    datasets. Journal of Atmospheric and Oceanic Technology, 20, 1839-1856.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xarray as xr, aodgrid
    >>> days = pd.date_range("2020-01-01", periods=6)
    >>> series = xr.DataArray([0.1, np.nan, 0.3, np.nan, np.nan, 0.6], {"time": days}, name="aod550")
    >>> result = series.aod.fill_gaps("linear", limit=1)
    >>> result.values.round(2).tolist(), int(result.filled.sum())
    ([0.1, 0.2, 0.3, nan, nan, 0.6], 1)
    """
    method = choose("method", _SPELLINGS.get(str(method), method), METHODS)
    if options and method != "eof":
        raise AodgridError(f"fill_gaps({method!r}) takes limit, ends and var, not {', '.join(options)}.")
    if ends not in (None, True, False):
        raise AodgridError(f"ends must be True or False, not {ends!r}.")
    ds = standardize(as_dataset(data))
    array = pick(ds, var or (next(map(str, ds.data_vars)) if isinstance(data, xr.DataArray) else None))
    time = regular_index(array)
    steps = _longest_gap(limit, time)
    estimate, arrays = _estimator(method, array, time, options)
    if is_direction(array):
        if arrays:
            lacks = "has no EOFs" if method == "eof" else "cannot be carried like a plume"
            raise AodgridError(f"{array.name!r} is an angle, which {lacks}. Use 'linear' or 'seasonal'.")
        estimate = partial(_as_vectors, estimate)
    if FILLED in array.coords:
        arrays["marks"] = (array[FILLED].variable > 0).set_dims(array.sizes)
    outer = method not in ("linear", "neighbours") if ends is None else ends
    sizes = {"time": len(time)}
    outputs = {"values": (sizes, np.promote_types(array.dtype, np.float32)), FILLED: (sizes, np.dtype(bool))}
    work = partial(_fill, estimate, steps, outer, quantity_of(array), was_filled(array) is not None)
    found = map_series(work, {"values": array.variable} | arrays, outputs, "Filling", _BATCH_VALUES)
    values, filled = (found[name].transpose(*array.dims) for name in outputs)
    values.attrs = dict(array.attrs)
    if FILLED in array.coords:
        # The new mark holds the earlier one, and is chunked like the values.
        ds = ds.assign_coords({FILLED: (filled.dims, filled.data, ds[FILLED].attrs)})
    result = with_fills(ds.assign({array.name: values}), str(array.name), filled)
    return like(
        data, record(result, data, "fill_gaps", method=method, limit=limit, ends=ends, var=var, **options)
    )


def _longest_gap(limit: object, time: pd.DatetimeIndex) -> int:
    if limit is None:
        return len(time)
    if not isinstance(limit, str | timedelta | np.timedelta64):
        return min(whole_number("limit", limit), len(time))
    step = Step.of(time).length
    try:
        # The margin lets "30D" stand for a month, whose mean length is a little more.
        steps = int(_duration(limit) / step + 0.05)
    except ValueError:
        steps = 0
    if steps < 1:
        raise AodgridError(
            f"limit must be a number of steps, or a duration such as '3D' of at least one step ({step}), "
            f"not {limit!r}."
        )
    return steps


def _duration(limit: str | timedelta | np.timedelta64) -> pd.Timedelta:
    try:
        # pandas would read "2MS" as milliseconds.
        return Step.parse(limit).length
    except AodgridError:
        return pd.Timedelta(limit)


def _estimator(
    method: str, array: xr.DataArray, time: pd.DatetimeIndex, options: dict[str, Any]
) -> tuple[Callable[..., np.ndarray], dict[str, xr.Variable]]:
    """A function that estimates all of ``(series, time)``, and what else it takes for each series."""
    if method == "neighbours":
        return partial(gaps.fill_neighbours, ends=True), {}
    if method == "linear":
        return partial(gaps.fill_linear, places=(time - time[0]).total_seconds().to_numpy(), ends=True), {}
    if method == "seasonal":
        return partial(_from_season, time), {}
    if method == "transport":
        from aodgrid.motion.smoothing import smoothed

        return _where_observed, {"maps": smoothed(without_fills(array))}
    from aodgrid.decomposition.decompose import decompose

    if array.ndim == 1:
        raise AodgridError("fill_gaps('eof') needs a cube or several series. Use 'linear' or 'seasonal'.")
    options = {"n_modes": "auto"} | options
    modes = decompose(array, "eof", **options)
    components = modes["components"].variable
    maps = xr.Variable.concat([modes["offset"].variable.set_dims(components.dims), components], "mode")
    return partial(_from_modes, np.vstack([np.ones(len(time)), modes["scores"].to_numpy().T])), {"maps": maps}


def _from_season(time: pd.DatetimeIndex, values: np.ndarray) -> np.ndarray:
    coefficients, _ = fit_cycle(values, time)
    return gaps.fill_seasonal(values, coefficients @ cycle_terms(time))


def _as_vectors(estimate: Callable[..., np.ndarray], degrees: np.ndarray) -> np.ndarray:
    return bearing(*map(estimate, unit_vectors(degrees)))


def _from_modes(scores: np.ndarray, values: np.ndarray, maps: np.ndarray) -> np.ndarray:
    return maps @ scores


def _where_observed(values: np.ndarray, maps: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values).any(axis=1, keepdims=True), maps, np.nan)


def _fill(
    estimate: Callable[..., np.ndarray],
    limit: int,
    ends: bool,
    quantity: Quantity,
    was_filled: bool,
    values: np.ndarray,
    marks: np.ndarray | bool = False,
    **more: np.ndarray,
) -> Results:
    """Estimates in the gaps that may be filled. Earlier fills stay, but are not drawn on.

    The ``marks`` are shared, so they may be those of other variables alone.
    """
    known = np.array(values, float, order="C")
    empty = ~np.isfinite(known)
    missing = empty | marks if was_filled else empty
    if missing.any():
        given = np.where(missing, np.nan, known) if was_filled or np.isinf(known).any() else known
        floor = quantity.floor(np.fmin.reduce(given, axis=1, keepdims=True))
        guess = np.maximum(estimate(given, **more), floor)
        new = gaps.fillable(np.ascontiguousarray(missing), limit, ends) & empty & np.isfinite(guess)
        known, marks = np.where(new, guess, known), marks | new
    return {"values": known.T, FILLED: np.broadcast_to(marks, known.shape).T}
