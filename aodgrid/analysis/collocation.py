"""``collocate``: two records matched in place and time, whether they are cubes, overpasses or stations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.analysis.cell_matchups import match_cells
from aodgrid.analysis.matchups import Observations, Rules, match
from aodgrid.analysis.stations import with_positions
from aodgrid.core.aliases import alias
from aodgrid.core.attributes import record, same_quantity
from aodgrid.core.companions import measurements
from aodgrid.core.directions import bearing, unit_vectors
from aodgrid.core.errors import AodgridError, whole_number
from aodgrid.core.grid import grid_dims
from aodgrid.core.platforms import Protocol, platforms_in, protocol_of
from aodgrid.core.quantity import is_direction
from aodgrid.core.standard import in_time_order, standardize
from aodgrid.core.step import Step
from aodgrid.core.variables import as_dataset


def collocate(
    data: xr.Dataset | xr.DataArray,
    other: xr.Dataset | xr.DataArray,
    *,
    radius: float | None = None,
    window: str | timedelta | None = None,
    overpass: float | Sequence[float] | None = None,
    min_ground: int | None = None,
    min_days: int | None = None,
) -> xr.Dataset:
    """Match two records in place and time, whatever they measure.

    A cube or a satellite's series is matched with stations by the rules of `validate`. Of two cubes, the
    finer is averaged over the cells and steps of the coarser. A Dask cube is never loaded whole, and beside
    stations only the chunks that hold them are read. Filled values and unfinished periods are never matched.

    Parameters
    ----------
    other : Dataset or DataArray
        Stations or a cube, with times in UTC.
    radius, window, overpass, min_ground, min_days
        As in `validate`. Only ``min_days`` applies to two cubes.

    Returns
    -------
    Dataset
        The measurements of both along ``match``, wherever each has a value of at least one, with ``time``,
        ``site``, ``distance`` in km and, where they are known, ``lon`` and ``lat``. A variable of ``other``
        whose name is taken ends in ``_other``. For two cubes, ``site`` numbers the cells.

    Examples
    --------
    >>> import aodgrid, pandas as pd, xarray as xr
    >>> aod = xr.DataArray([0.1, 0.2, 0.4], {"time": pd.date_range("2020", periods=3)}, name="aod550")
    >>> aod.aod.collocate((50 * aod[1:]).rename("pm25")).to_dataframe()[["aod550", "pm25"]].values.tolist()
    [[0.2, 10.0], [0.4, 20.0]]
    """
    own, second = Side.of(data), Side.of(other)
    first, others = own.measurements(), second.measurements()
    others = {f"{name}_other" if name in first else name: array for name, array in others.items()}
    rules = rules_for(own, next(iter(first.values())), radius, window, overpass, min_ground, min_days)
    return record(matched(own, first, second, others, rules), data, "collocate", radius=radius, window=window)


@dataclass(frozen=True, eq=False)
class Side:
    """One of two records: in standard form and in order of its ``times``, and the ``stamps`` as given."""

    ds: xr.Dataset
    times: pd.DatetimeIndex
    stamps: xr.DataArray

    @classmethod
    def of(cls, data: object) -> Self:
        if not isinstance(data, xr.Dataset | xr.DataArray):
            raise AodgridError(
                f"A record must be a Dataset or a DataArray, not a {type(data).__name__}. Open it with "
                "open_series or open_cube."
            )
        ds, times = in_time_order(with_positions(data))
        return cls(ds, times, standardize(as_dataset(data), regular_time=False)["time"])

    def measurements(self) -> dict[str, xr.DataArray]:
        """The measurements, those that change with time first."""
        names = sorted(measurements(self.ds), key=lambda name: "time" not in self.ds[name].dims)
        if not names or "time" not in self.ds[names[0]].dims:
            raise AodgridError(f"The record holds no measurements along time, only {list(self.ds)}.")
        return {name: self.ds[name] for name in names}

    def protocol(self, array: xr.DataArray) -> Protocol:
        about = {**array.attrs, **self.ds.attrs}
        return protocol_of(f"{about.get('product')} {alias(str(about.get('source_dataset')))}")

    def observations(self, arrays: Mapping[str, xr.DataArray], *, moments: bool) -> dict[str, Observations]:
        """Each array on the dimensions of the first. A direction becomes its two components."""
        first = next(iter(arrays.values()))
        found: dict[str, Observations] = {}
        for name, array in arrays.items():
            if not set(array.dims) <= set(first.dims):
                raise AodgridError(
                    f"{array.name!r} lies on {array.dims}, and {first.name!r} on {first.dims}. Select from "
                    "it, or leave it out."
                )
            parts = {name: array.broadcast_like(first) if array.ndim < first.ndim else array}
            if is_direction(array):
                vectors = zip(_COMPONENTS, unit_vectors(parts[name].data), strict=True)
                plain = parts[name].drop_attrs(deep=False).rename("component")
                parts = {f"{name}{suffix}": plain.copy(data=part) for suffix, part in vectors}
            found |= {key: Observations.of(self.ds, self.times, part) for key, part in parts.items()}
        return {key: each.at_overpasses(self.stamps) if moments else each for key, each in found.items()}


_COMPONENTS = (" east", " north")


def rules_for(
    side: Side,
    array: xr.DataArray,
    radius: float | None,
    window: str | timedelta | None,
    overpass: float | Sequence[float] | None = None,
    min_ground: int | None = None,
    min_days: int | None = None,
    freq: str | None = None,
) -> Rules:
    """The options as rules. Those that are None follow the product that ``array`` comes from."""
    if radius is not None and not (isinstance(radius, Real) and radius > 0):
        raise AodgridError(f"radius is in kilometres, above 0, not {radius!r}.")
    platform = side.ds.attrs.get("platform", array.attrs.get("platform"))
    return Rules(
        radius or side.protocol(array).radius,
        tuple(platforms_in(str(platform))) if overpass is None else _hours(overpass),
        _duration(window),
        None if min_ground is None else whole_number("min_ground", min_ground),
        None if min_days is None else whole_number("min_days", min_days),
        None if freq is None else Step.parse(freq),
    )


def matched(
    own: Side,
    first: Mapping[str, xr.DataArray],
    other: Side,
    second: Mapping[str, xr.DataArray],
    rules: Rules,
    most: int | None = None,
) -> xr.Dataset:
    """The arrays of two sides along ``match``. Of two cubes, a seeded sample of about ``most`` will do."""
    are_cubes = [bool(grid_dims(next(iter(arrays.values())))) for arrays in (first, second)]
    if all(are_cubes):
        sides = own.observations(first, moments=False), other.observations(second, moments=False)
        pairs = match_cells(*sides, rules, most)
    elif are_cubes[1]:
        pairs = match(other.observations(second, moments=True), own.observations(first, moments=False), rules)
    else:
        pairs = match(own.observations(first, moments=True), other.observations(second, moments=False), rules)
    found = {}
    for name, array in {**first, **second}.items():
        parts = [
            pairs[key].to_numpy() for key in ([name] if name in pairs else [name + s for s in _COMPONENTS])
        ]
        found[name] = "match", parts[0] if len(parts) == 1 else bearing(*parts), same_quantity(array)
    return xr.Dataset(found, pairs.coords)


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
