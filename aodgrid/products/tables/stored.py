"""Series in NetCDF and Zarr: our own, Giovanni's, and CF's time series at stations."""

from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.dating import dated
from aodgrid.core.errors import AodgridError
from aodgrid.core.marks import is_ours
from aodgrid.core.remote.address import is_remote
from aodgrid.core.time import noted_step
from aodgrid.products.tables.formats import PLACES
from aodgrid.products.tables.numbers import packing_of
from aodgrid.products.tables.records import Records
from aodgrid.products.tables.sites import is_label
from aodgrid.products.tables.table import Options, key
from aodgrid.products.unread import refuse_unscreened

STORED = (".nc", ".nc4", ".zarr")
# Giovanni repeats each date so.
_DATES_AS_NUMBERS = ("datamonth", "dataday")


def _opened(path: str) -> xr.Dataset:
    engine = "zarr" if path.lower().endswith(".zarr") else "netcdf4"
    return xr.open_dataset(path, engine=engine, decode_cf=False)


def _is_grid(ds: xr.Dataset) -> bool:
    axes = {key(str(dim))[:3] for dim, size in ds.sizes.items() if size > 1 or is_ours(ds.attrs)}
    return bool(axes & {"lat", "lon", "x", "y"})


def is_series(path: str) -> bool:
    """Whether a path is a NetCDF file or Zarr store that holds series, or a result of ours without a grid."""
    if is_remote(path) or not path.lower().endswith(STORED):
        return False
    with suppress(OSError, ValueError), _opened(path) as ds:
        plain = "time" in ds.dims and set(map(str, ds.dims)) <= {"time", "site", "station", "bnds", "nv"}
        return not _is_grid(ds) and (
            plain or is_ours(ds.attrs) or ds.attrs.get("featureType") == "timeSeries"
        )
    return False


def load(path: str) -> xr.Dataset:
    """The file in memory, with its times decoded. Only our own values are unpacked yet."""
    refuse_unscreened(path)
    try:
        with _opened(path) as ds:
            if _is_grid(ds):
                raise AodgridError("it holds a grid. Open it with open_cube, and take a region_mean")
            return xr.decode_cf(ds, mask_and_scale=is_ours(ds.attrs), decode_timedelta=False).load()
    except (OSError, ValueError) as error:
        raise AodgridError(f"Could not read {path} as a series: {error}.") from error


def _unragged(ds: xr.Dataset) -> xr.Dataset:
    """CF's ragged arrays, with what is known of each station repeated for its observations."""
    for name, array in ds.variables.items():
        if along := array.attrs.get("sample_dimension"):
            stations = xr.Variable(along, np.repeat(np.arange(array.size), array))
            return ds.drop_vars([name]).isel({array.dims[0]: stations})
        if along := array.attrs.get("instance_dimension"):
            return ds.drop_vars([name]).isel({along: array.to_base_variable()})
    return ds


def _labels(column: pd.Series) -> pd.Categorical:
    codes, cells = pd.factorize(column)
    return pd.Categorical([(c.decode() if isinstance(c, bytes) else str(c)).strip() for c in cells])[codes]


def stored_records(path: str, ds: xr.Dataset, options: Options) -> Records:
    """A row for each time and station, from any of CF's layouts."""
    ds = _unragged(dated(ds))
    stamps = [str(name) for name, array in ds.variables.items() if array.dtype.kind == "M" and array.ndim]
    time = options.time or min(stamps, key=lambda name: (name != "time", ds[name].ndim), default=None)
    if time not in stamps:
        raise AodgridError(f"{path} has no variable of dates in the standard calendar. Open it with xarray.")
    columns, names = {"time": ds[time].variable}, []
    for name, array in ((str(name), array) for name, array in ds.variables.items()):
        words = {key(name), array.attrs.get("standard_name")}
        if places := [part for part, keys in PLACES.items() if words & set(keys)]:
            columns[places[0]] = array
        elif name == options.site or "cf_role" in array.attrs or is_label(name):
            columns["site"] = array if "cf_role" in array.attrs else columns.get("site", array)
        elif name in ds.data_vars and array.dtype.kind in "fiu" and name not in _DATES_AS_NUMBERS:
            names += [name] if set(ds[time].dims) <= set(array.dims) else []
    if not names:
        raise AodgridError(f"{path} has no numbers along {time!r}. Check that it holds a series.")
    sizes = dict(ds[names].sizes)
    # Any further axis, such as one of wavelengths, keeps readings apart as sites and monitors do.
    labelled = {ds[time].dims[-1], *(columns["site"].dims if "site" in columns else ())}
    for dim in (dim for dim in sizes if dim not in labelled and sizes[dim] > 1):
        if "monitor" in columns:
            raise AodgridError(f"{path} has too many axes for a series. Select along {dim!r} with xarray.")
        columns["monitor" if "site" in columns else "site"] = ds[dim].variable

    def flat(array: xr.Variable) -> np.ndarray:
        return array.squeeze([d for d in array.dims if d not in sizes]).set_dims(sizes).to_numpy().ravel()

    rows = pd.DataFrame({name: flat(array) for name, array in columns.items()}).dropna(subset="time")
    rows = rows.assign(ahead=0.0, **{name: _labels(rows[name]) for name in rows.filter(["site", "monitor"])})
    values, attrs = {}, {}
    for name in names:
        stored, stated = flat(ds[name].variable)[rows.index], ds[name].attrs
        packing = packing_of(name, stated, stored, path, options)
        values[name], attrs[name] = packing.unpack(stored, dtype=np.dtype(float)), packing.attrs(stated)
    # One stamp cannot show its step, which the file may state.
    step = noted_step(ds[time]) if ds[time].size == 1 else None
    rows = rows.astype({"time": "M8[ns]"})
    return Records(path, rows, values, attrs, step=step.name if step else None, physical=True)
