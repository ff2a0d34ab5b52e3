"""Satellite values against measurements on the ground."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.analysis.collocation import Side, matched, rules_for
from aodgrid.analysis.comparable import both_aod, counterpart, to_same_units
from aodgrid.core.attributes import derived_quantity, record, same_quantity
from aodgrid.core.errors import AodgridError
from aodgrid.core.grid import grid_dims
from aodgrid.core.variables import pick

_ERRORS = {
    "bias": "mean error",
    "rmse": "root-mean-square error",
    "mae": "mean absolute error",
    "intercept": "intercept of the fitted line",
}


def validate(
    data: xr.Dataset | xr.DataArray,
    ground: xr.Dataset | xr.DataArray,
    *,
    var: str | None = None,
    radius: float | None = None,
    window: str | timedelta | None = None,
    overpass: float | Sequence[float] | None = None,
    min_ground: int | None = None,
    freq: str | None = None,
    min_days: int | None = None,
    envelope: tuple[float, float] | None = None,
) -> xr.Dataset:
    """Match satellite AOD with AERONET in space and time, and measure how well they agree.

    A cube is averaged around each station, and a series goes with the stations near it. An overpass is
    matched with the readings within 30 minutes, and an hour with those in it. A daily cube no longer has its
    overpass times, so it is matched with the readings within an hour of each platform's crossing time on that
    date, or with the whole UTC day if the platform is unknown. Daily ground data are matched by day, and a
    longer step takes the mean of its days. Filled values and unfinished periods are never matched.

    Parameters
    ----------
    ground : Dataset or DataArray
        As ``open_series`` returns it: ``aod550(time[, site])`` in UTC, with ``lon`` and ``lat``. It must hold
        the same quantity at the same wavelength. Concentrations are converted to the satellite's units.
    radius : float, optional
        Kilometres around a station: 7.5 for the 3 km product and MAIAC, and otherwise 25.
    window : str or Timedelta, optional
        How far from the overpass a reading may be, such as ``"15min"``.
    overpass : float or list of float, optional
        Local solar hours of the overpasses, such as 10.5, in place of the platforms' own.
    min_ground : int, optional
        The fewest readings that a match needs, where the ground data are finer than days: two, or one hourly
        mean near an overpass.
    freq : str, optional
        Compare means over these periods, such as ``"MS"``, each taken over the days that both sides have.
    min_days : int, optional
        The fewest days behind a mean over a longer step, on each side: one day in six, so five of a month.
    envelope : (a, b), optional
        The expected error, plus or minus ``a + b * ground``. By default the product's, over land: b is 0.15
        for Dark Target and the combined layer, 0.20 for Deep Blue and 3 km, and 0.10 for MAIAC; a is 0.05.
    var : str, optional
        The variable to use, where there are several.

    Returns
    -------
    Dataset
        ``aod550`` and ``aod550_ground`` along ``match``, with ``time``, ``site`` and ``distance``; and
        ``bias``, ``rmse``, ``mae``, ``r``, ``n_matches``, the ``slope`` and ``intercept`` of the
        least-squares line of satellite on ground and, for AOD, ``within_expected_error`` (about two thirds
        should be). ``site_bias``, ``site_rmse`` and so on hold the same for each ``station``.

    Notes
    -----
    With ``s`` the satellite's value and ``g`` the ground's, ``bias = mean(s - g)``,
    ``rmse = sqrt(mean((s - g)²))`` and ``mae = mean(|s - g|)``, all in the satellite's units. ``r`` is
    Pearson's correlation, and ``within_expected_error`` is the share of matches with ``|s - g| <= a + b g``.

    References
    ----------
    Ichoku, C. et al. (2002). A spatio-temporal approach for global validation and analysis of MODIS aerosol
    products. *Geophysical Research Letters*, 29(12).

    Levy, R. C. et al. (2013). The Collection 6 MODIS aerosol products over land and ocean. *Atmospheric
    Measurement Techniques*, 6, 2989-3034.

    Examples
    --------
    >>> import aodgrid, pandas as pd, xarray as xr
    >>> ground = xr.DataArray([0.1, 0.2, 0.4], {"time": pd.date_range("2020", periods=3)}, name="aod550")
    >>> float((ground + 0.02).aod.validate(ground).bias.round(6))
    0.02
    """
    if envelope is not None and (np.shape(envelope) != (2,) or np.asarray(envelope).dtype.kind not in "fi"):
        raise AodgridError(f"envelope must be two numbers, such as (0.05, 0.15), not {envelope!r}.")
    sides = Side.of(data), Side.of(ground)
    satellite = pick(sides[0].ds, var)
    truth = counterpart(satellite, sides[1].ds)
    rules = rules_for(sides[0], satellite, radius, window, overpass, min_ground, min_days, freq)
    pairs = matched(sides[0], {"satellite": satellite}, sides[1], {"ground": truth}, rules)
    retrieved = pairs["satellite"].to_numpy()
    measured = pairs["ground"].to_numpy() * to_same_units(truth, satellite)
    if both_aod(satellite, truth, retrieved, measured):
        envelope = sides[0].protocol(satellite).envelope if envelope is None else envelope
    elif envelope is not None:
        raise AodgridError(f"envelope= is an expected error of AOD, which {satellite.name!r} is not.")
    result = _labelled(satellite, retrieved, measured, envelope).assign_coords(pairs.coords)
    if not grid_dims(truth):
        result = result.assign(_by_site(result, retrieved, measured, envelope))
    options = {"radius": radius, "window": window, "overpass": overpass, "freq": freq, "min_days": min_days}
    return record(result, data, "validate", **options)


def agreement(
    estimate: np.ndarray, truth: np.ndarray, envelope: tuple[float, float] | None = None
) -> dict[str, float]:
    """The statistics of one or more pairs, under the names that `validate` gives them."""
    error = estimate - truth
    slope = np.cov(estimate, truth)[0, 1] / truth.var(ddof=1) if np.ptp(truth) else np.nan
    statistics = {
        "bias": error.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "mae": np.abs(error).mean(),
        "r": np.corrcoef(estimate, truth)[0, 1] if np.ptp(estimate) and np.ptp(truth) else np.nan,
        "n_matches": error.size,
        "slope": slope,
        "intercept": estimate.mean() - slope * truth.mean(),
    }
    if envelope is not None:
        statistics["within_expected_error"] = np.mean(np.abs(error) <= envelope[0] + envelope[1] * truth)
    return statistics


def _labelled(
    satellite: xr.DataArray, retrieved: np.ndarray, measured: np.ndarray, envelope: tuple[float, float] | None
) -> xr.Dataset:
    name, same = str(satellite.name), same_quantity(satellite)
    attrs = {key: derived_quantity(satellite, meaning) for key, meaning in _ERRORS.items()}
    attrs |= {
        "r": {"long_name": "Pearson correlation"},
        "slope": {"long_name": "slope of the least-squares line of satellite on ground"},
        "n_matches": {"long_name": "number of matches"},
        "within_expected_error": {"long_name": "share within the expected error"},
    }
    if envelope is not None:
        attrs["within_expected_error"]["envelope"] = list(envelope)
    on_ground = {"long_name": f"{same.get('long_name', name)} from the ground", "describes": name}
    pairs = {name: ("match", retrieved, same), f"{name}_ground": ("match", measured, same | on_ground)}
    statistics = agreement(retrieved, measured, envelope)
    return xr.Dataset(pairs).assign({key: ((), value, attrs[key]) for key, value in statistics.items()})


def _by_site(
    result: xr.Dataset, retrieved: np.ndarray, measured: np.ndarray, envelope: tuple[float, float] | None
) -> dict[str, xr.DataArray]:
    rows = pd.Series(result["site"].to_numpy()).groupby(result["site"].to_numpy()).indices
    table = pd.DataFrame([agreement(retrieved[own], measured[own], envelope) for own in rows.values()])
    stations = {"station": list(rows)}
    return {
        f"site_{key}": xr.DataArray(
            table[key].to_numpy(), stations, attrs=result[key].attrs | {"describes": str(next(iter(result)))}
        )
        for key in table
    }
