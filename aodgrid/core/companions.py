"""Companions: the variables that describe a measurement, such as its count, coverage, spread or quantiles."""

from collections.abc import Container, Hashable

import xarray as xr

from aodgrid.core.quantity import is_flag

COUNTS = ("n_obs", "n_days", "n_values")
#: Companions that say how much stands behind a value. Variables may share one, which then has the bare name.
SUPPORT = (*COUNTS, "coverage")
#: Companions that describe a forecast's distribution, which is not that of any mean of such forecasts.
_DISTRIBUTION = ("quantiles", "exceedance", "threshold")
ROLES = (*SUPPORT, *_DISTRIBUTION, "observed", "std", "min", "max")

#: The coordinate of weighted regional means that holds each region's people.
TOTAL_WEIGHT = "total_weight"

_LABELS = ("status", "observation_age", "spatial_ref", "crs", TOTAL_WEIGHT)


def role(name: Hashable, held: Container[Hashable]) -> str | None:
    """Which of `ROLES` a variable has among the names ``held``, or None if it describes no other.

    ``aod550_max`` is a companion only beside ``aod550``, so that ``cloud_coverage`` is a measurement.
    """
    text = str(name)
    if text in SUPPORT:
        return text
    for kind in ROLES:
        if text.endswith(f"_{kind}") and (kind in COUNTS or text.removesuffix(f"_{kind}") in held):
            return kind
    return None


def is_count(name: Hashable) -> bool:
    return role(name, ()) in COUNTS


def companion_names(name: str) -> list[str]:
    """The names that a variable's own companions would have."""
    return [f"{name}_{kind}" for kind in ROLES]


def companion(ds: xr.Dataset, name: str, kind: str) -> xr.DataArray | None:
    """A variable's ``n_obs``, ``n_days`` or ``coverage``: its own (``no2_n_obs``), else the shared one."""
    return next((ds[key] for key in (f"{name}_{kind}", kind) if key in ds.variables), None)


def spreads(ds: xr.Dataset) -> list[Hashable]:
    """The extremes, quantiles and probabilities, which no longer hold once a variable's level has changed."""
    return [name for name in ds.data_vars if role(name, ds.variables) in ("min", "max", *_DISTRIBUTION)]


def without_distribution(ds: xr.Dataset) -> xr.Dataset:
    """The data without a forecast's quantiles and probabilities, and the axes that only they had."""
    ds = ds.drop_vars([name for name in ds.data_vars if role(name, ds.variables) in _DISTRIBUTION])
    used = {dim for variable in ds.data_vars.variables.values() for dim in variable.dims}
    return ds.drop_dims([dim for dim in ("quantile", "threshold") if dim in ds.dims and dim not in used])


def measurements(ds: xr.Dataset) -> list[str]:
    """Names of the numeric variables that are not counts, flags, bounds or companions of another."""
    return [str(name) for name in ds.data_vars if _is_measurement(ds, str(name))]


def quantities(ds: xr.Dataset) -> list[str]:
    """The measurements, and those of their companions that have the same units."""
    alike = ("observed", "std", "min", "max")
    return measurements(ds) + [str(name) for name in ds.data_vars if role(name, ds.variables) in alike]


def _is_measurement(ds: xr.Dataset, name: str) -> bool:
    variable = ds.variables[name]
    if variable.dtype.kind not in "fiu" or variable.ndim == 0 or name in _LABELS:
        return False
    if "describes" in variable.attrs or is_flag(name, variable.attrs) or name.endswith(("_bnds", "_bounds")):
        return False
    return role(name, ds.variables) is None


def empty_values(data: xr.Dataset | xr.DataArray) -> dict[Hashable, bool | int]:
    """What counts, coverage and marks hold where there are no data. Everything else is NaN there."""
    variables = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
    return {
        name: False if variable.dtype == bool else 0
        for name, variable in variables.items()
        if variable.dtype == bool or role(name, variables) in SUPPORT
    }
