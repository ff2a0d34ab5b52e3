"""Satellite values against measurements on the ground."""

from collections.abc import Sequence
from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.analysis.comparable import both_aod, counterpart, to_same_units
from aodgrid.analysis.matchups import Observations, Rules, match
from aodgrid.analysis.stations import with_positions
from aodgrid.core.aliases import alias
from aodgrid.core.attributes import derived_quantity, record, same_quantity
from aodgrid.core.errors import AodgridError, whole_number
from aodgrid.core.platforms import platforms_in, protocol_of
from aodgrid.core.standard import in_time_order, standardize
from aodgrid.core.step import Step
from aodgrid.core.variables import as_dataset, pick

_ERRORS = {"bias": "mean error", "rmse": "root-mean-square error", "mae": "mean absolute error"}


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
        ``bias``, ``rmse``, ``mae``, ``r``, ``n_matches`` and, for AOD, ``within_expected_error`` (about two
        thirds should be).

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
    if radius is not None and not (isinstance(radius, Real) and radius > 0):
        raise AodgridError(f"radius is in kilometres, above 0, not {radius!r}.")
    (ds, times), (below, ground_times) = (in_time_order(with_positions(side)) for side in (data, ground))
    satellite = pick(ds, var)
    truth = counterpart(satellite, below)
    about = {**satellite.attrs, **ds.attrs}
    protocol = protocol_of(f"{about.get('product')} {alias(str(about.get('source_dataset')))}")
    rules = Rules(
        radius or protocol.radius,
        tuple(platforms_in(str(about.get("platform")))) if overpass is None else _hours(overpass),
        _duration(window),
        None if min_ground is None else whole_number("min_ground", min_ground),
        None if min_days is None else whole_number("min_days", min_days),
        None if freq is None else Step.parse(freq),
    )
    above = Observations.of(ds, times, satellite).at_overpasses(
        standardize(as_dataset(data), regular_time=False)["time"]
    )
    pairs = match(above, Observations.of(below, ground_times, truth), rules)
    retrieved = pairs["satellite"].to_numpy()
    measured = pairs["ground"].to_numpy() * to_same_units(truth, satellite)
    if both_aod(satellite, truth, retrieved, measured):
        envelope = protocol.envelope if envelope is None else envelope
    elif envelope is not None:
        raise AodgridError(f"envelope= is an expected error of AOD, which {satellite.name!r} is not.")
    result = _labelled(satellite, retrieved, measured, envelope).assign_coords(pairs.coords)
    options = {"radius": radius, "window": window, "overpass": overpass, "freq": freq, "min_days": min_days}
    return record(result, data, "validate", **options)


def agreement(
    estimate: np.ndarray, truth: np.ndarray, envelope: tuple[float, float] | None = None
) -> dict[str, float]:
    """The statistics of one or more pairs, under the names that `validate` gives them."""
    error = estimate - truth
    statistics = {
        "bias": error.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "mae": np.abs(error).mean(),
        "r": np.corrcoef(estimate, truth)[0, 1] if np.ptp(estimate) and np.ptp(truth) else np.nan,
        "n_matches": error.size,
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
        "n_matches": {"long_name": "number of matches"},
        "within_expected_error": {"long_name": "share within the expected error"},
    }
    if envelope is not None:
        attrs["within_expected_error"]["envelope"] = list(envelope)
    on_ground = {"long_name": f"{same.get('long_name', name)} from the ground", "describes": name}
    pairs = {name: ("match", retrieved, same), f"{name}_ground": ("match", measured, same | on_ground)}
    statistics = agreement(retrieved, measured, envelope)
    return xr.Dataset(pairs).assign({key: ((), value, attrs[key]) for key, value in statistics.items()})


def _hours(overpass: float | Sequence[float]) -> tuple[float, ...]:
    hours = np.atleast_1d(overpass)
    if hours.dtype.kind not in "fi" or not ((hours >= 0) & (hours <= 24)).all():
        raise AodgridError(f"overpass is in local solar hours, such as 10.5, not {overpass!r}.")
    return tuple(map(float, hours))


def _duration(window: str | timedelta | None) -> pd.Timedelta | None:
    duration = None if window is None else pd.to_timedelta(window, errors="coerce")
    if duration is not None and not duration >= pd.Timedelta(seconds=1):
        raise AodgridError(f"window must be a length of time such as '30min', not {window!r}.")
    return duration
