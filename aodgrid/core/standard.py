"""Bringing anyone's xarray data to the names, order and time axis that the rest of the package assumes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.companions import COUNTS
from aodgrid.core.dating import dated
from aodgrid.core.errors import AodgridError
from aodgrid.core.grid import GEOGRAPHIC, axis, crs_variable, grid_dims
from aodgrid.core.marks import outline_of, with_outline
from aodgrid.core.thresholds import with_threshold_index
from aodgrid.core.time import regular_index, regularize, stamps, time_coordinate
from aodgrid.core.variables import Data, as_dataset, with_coords
from aodgrid.core.zones import in_stated_zone, in_utc

_SPELLINGS = {
    "lat": {"lat", "lats", "latitude", "latitude_1d", "degrees_north", "degree_north"},
    "lon": {"lon", "lons", "long", "longitude", "longitude_1d", "degrees_east", "degree_east"},
    "time": {"time", "date", "datetime", "valid_time"},
}
_LEADING = ("threshold", "quantile", "model", "init", "lead", "time")


def standardize(data: Data, *, regular_time: bool = True) -> Data:
    """The same data, lazily, in standard form.

    Dimensions are called ``time``, ``lat`` and ``lon`` and come in that order. ``lat`` ascends. ``lon``
    ascends within -180..180, and runs on past 180 only over the date line. Projected cubes keep ``y`` and
    ``x``, in their own direction. Cubes carry their CRS as ``spatial_ref``, and no cell bounds. With
    ``regular_time``, a time dimension is regular and labels the start of each period.
    """
    data = in_stated_zone(with_standard_axes(in_utc(_drop_bounds(dated(data)))))
    dims = grid_dims(data) or ()
    if dims == ("lat", "lon") and set(dims) <= set(data.coords):
        data, lat = _take(data, "lat", *_ordered_latitudes(data))
        data, lon = _take(data, "lon", *_ordered_longitudes(data))
        crs = with_outline(crs_variable(GEOGRAPHIC), outline_of(data))
        data = with_coords(data, {"lat": lat, "lon": lon, "spatial_ref": crs})
    if regular_time and "time" in data.dims:
        data = regularize(data)
    data = with_threshold_index(data)
    return data.transpose(*(dim for dim in _LEADING if dim in data.dims), ..., *dims)


def with_standard_axes(data: Data) -> Data:
    """The data with the standard names for their axes and their CRS."""
    data = _rename_axes(_without_stray_axes(_adopt_crs(data)))
    _refuse_radians(data, grid_dims(data) or ())
    return data


def in_time_order(data: xr.Dataset | xr.DataArray) -> tuple[xr.Dataset, pd.DatetimeIndex]:
    """A standardized Dataset and its sorted stamps, which have a `Step` only if time is regular.

    A boolean DataArray, such as ``aod > 0.5``, becomes ones and zeros, whose mean is how often it holds.
    """
    if isinstance(data, xr.DataArray) and data.dtype == bool:
        data = data.astype(float, keep_attrs=False).assign_attrs(long_name="share of the steps", units="1")
    ds = standardize(as_dataset(data), regular_time=False)
    index = stamps(ds)
    ds = ds.reset_coords([name for name in COUNTS if name in ds.coords])
    try:
        ds = regularize(ds)
        return ds, regular_index(ds)
    except AodgridError:
        order = index.argsort(kind="stable")
        index = pd.DatetimeIndex(index[order].to_numpy())
        ds = ds if (np.diff(order) > 0).all() else ds.isel(time=order)
        return ds.assign_coords(time=time_coordinate(index)), index


def _drop_bounds(data: Data) -> Data:
    names = {c.attrs.get("bounds") or c.encoding.get("bounds") for c in data.coords.values()} - {None}
    if not names:
        return data
    data = data.drop_vars(names, errors="ignore").copy()
    for coordinate in data.coords.values():
        coordinate.attrs.pop("bounds", None)
    return data


def _adopt_crs(data: Data) -> Data:
    """Keep a CF grid mapping of any name as the coordinate ``spatial_ref``."""
    variables = data.variables if isinstance(data, xr.Dataset) else data.coords.variables
    for name, variable in variables.items():
        if variable.ndim == 0 and {"crs_wkt", "spatial_ref"} & set(variable.attrs):
            if name == "spatial_ref" and name in data.coords:
                return data
            return data.drop_vars([name]).assign_coords(spatial_ref=variable)
    return data


def _without_stray_axes(data: Data) -> Data:
    """A grid on ``y`` and ``x`` may come with statistics by band of latitude, which are left out."""
    if isinstance(data, xr.DataArray) or not {"y", "x"} <= set(data.dims):
        return data
    on_maps = {dim for held in data.variables.values() if {"y", "x"} <= set(held.dims) for dim in held.dims}
    spellings = _SPELLINGS["lat"] | _SPELLINGS["lon"]
    stray = [dim for dim in data.dims if on_maps and dim not in on_maps and _clues(data, dim) & spellings]
    return data.drop_dims(stray) if stray else data


def _clues(data: xr.Dataset | xr.DataArray, dim: Hashable) -> set[str]:
    attrs = data.coords.variables[dim].attrs if dim in data.coords else {}
    return {str(clue).lower() for clue in (dim, attrs.get("standard_name"), attrs.get("units"))}


def _refuse_radians(data: xr.Dataset | xr.DataArray, dims: tuple[str, ...]) -> None:
    if any(_clues(data, dim) & {"rad", "radian", "radians", "microradian", "urad"} for dim in dims):
        fix = "Convert them with numpy.degrees, and set their units."
        if dims == ("y", "x"):
            fix = (
                "They are the scan angles of a geostationary view. Give a GOES AOD file the name that it has "
                "in the archive, or regrid the data first, as Satpy does."
            )
        raise AodgridError(f"The axes {' and '.join(dims)} are in radians, not degrees or metres. {fix}")


def _rename_axes(data: Data) -> Data:
    names: dict[Hashable, str] = {}
    for dim in data.dims:
        clues = _clues(data, dim)
        if data[dim].dtype.kind == "M" and "init" not in data.dims:
            clues.add("time")
        for name, spellings in _SPELLINGS.items():
            if name not in data.dims and name not in names.values() and clues & spellings:
                names[dim] = name
    if not names.keys() & {"y", "x"} and {"y", "x"} <= set(data.dims) and "spatial_ref" in data.coords:
        attrs = data["spatial_ref"].attrs
        if str(attrs.get("crs_wkt") or attrs.get("spatial_ref")).startswith("GEOG"):
            names |= {"y": "lat", "x": "lon"}
    return data.drop_vars(list(names.values()), errors="ignore").rename(names) if names else data


def _degrees(data: xr.Dataset | xr.DataArray, name: str, limit: float) -> np.ndarray:
    values = data[name].to_numpy()
    if values.size == 0:
        raise AodgridError(f"The data have no cells along {name!r}. Check the direction of your selection.")
    if values.dtype.kind not in "fiu" or not (np.abs(values) <= limit).all():
        raise AodgridError(f"{name!r} must be in degrees, but runs from {values[0]} to {values[-1]}.")
    # Through text, float32's 0.1 becomes 0.1 and not 0.10000000149, so that it aligns with other cubes.
    return values.astype(str).astype(float) if values.dtype == np.float32 else values.astype(float)


def _take(data: Data, name: str, centres: np.ndarray, order: np.ndarray) -> tuple[Data, xr.Variable]:
    """The data in this order along an axis, and the coordinate for it."""
    forward = np.arange(data.sizes[name])
    if np.array_equal(order, forward[::-1]):
        data = data.isel({name: slice(None, None, -1)})
    elif not np.array_equal(order, forward):
        data = data.isel({name: order})
    step = float(np.diff(centres).min().round(10)) if centres.size > 1 else data[name].attrs.get("resolution")
    return data, axis(name, centres, step)


def _ordered_latitudes(data: xr.Dataset | xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    centres, order = np.unique(_degrees(data, "lat", 90), return_index=True)
    if centres.size != data.sizes["lat"]:
        raise AodgridError("A latitude occurs more than once. Drop the copies: data.drop_duplicates('lat').")
    return centres, order


def _ordered_longitudes(data: xr.Dataset | xr.DataArray) -> tuple[np.ndarray, np.ndarray]:
    given = _degrees(data, "lon", 720)
    wrapped = np.where((given >= -180) & (given < 180), given, np.round((given + 180) % 360 - 180, 10))
    centres, order = np.unique(wrapped, return_index=True)
    gaps = np.diff(centres)
    # A region over the date line has its widest gap inside -180..180, not around the back of the globe.
    if gaps.size and gaps.max() > 1.5 * (centres[0] + 360 - centres[-1]):
        first = int(gaps.argmax()) + 1
        centres = np.concatenate([centres[first:], np.round(centres[:first] + 360, 10)])
        order = np.roll(order, -first)
    return centres, order
