"""NetCDF files and Zarr stores, as they are stored."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.companions import measurements, quantities
from aodgrid.core.dating import EXPVER, are_runs, covered, from_bounds, with_run_names, without_expver
from aodgrid.core.errors import AodgridError
from aodgrid.core.internals import NETCDF4_PYTHON_LOCK
from aodgrid.core.lazy import Unread
from aodgrid.core.marks import is_exported, is_ours
from aodgrid.core.packing import FILL_KEYS
from aodgrid.core.quantity import is_aod
from aodgrid.core.remote.address import Address, is_remote, url_of
from aodgrid.core.sources import is_store
from aodgrid.core.zones import in_stated_zone
from aodgrid.cubes.grids.calendars import with_plain_dates
from aodgrid.cubes.grids.containers import unreadable, unzipped
from aodgrid.cubes.grids.dates import date_in
from aodgrid.products.netcdf import flat_names

_LEFT_PACKED = ("scale_factor", "add_offset", "_Unsigned", *FILL_KEYS)


def read_netcdf(
    path: str, layers: Collection[str], *, classic: bool, member: str | None = None
) -> xr.Dataset:
    """One file, store or ``member`` of a zip, unread. Its measurements are packed, and all else is decoded.

    ``layers`` chooses among groups. Closing it frees the handle, which is opened again to read values.
    """
    name = path if member is None else f"{path}/{member}"
    try:
        # xarray advises on consolidating stores and on odd attributes, which a reader cannot act on.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if classic:
                _check_length(path)
            if is_store(path):
                stored, places = _zarr_groups(path, layers)
                ds = _without_false_zeros(_decoded(stored), path, places)
            else:
                stored = _netcdf_groups(path, member, layers)
                ds = _decoded(stored)
    except AodgridError:
        raise
    except (OSError, ValueError, LookupError, TypeError, ImportError) as error:
        raise unreadable(name, "NetCDF or Zarr", error) from error
    stored.close()
    ds = _with_time(ds, name)
    ds.set_close(stored.close)
    return ds


def _with_time(ds: xr.Dataset, path: str) -> xr.Dataset:
    ds = with_run_names(ds.sortby(EXPVER) if EXPVER in ds.dims else without_expver(ds))
    if are_runs(ds) or "init" in ds.dims:
        return ds
    dated = [dim for dim in ds.indexes if ds.variables[dim].dtype.kind == "M"]
    if "time" not in ds.variables and not dated and "valid_time" in ds.coords:
        dated = ["valid_time"]
    if dated and "time" not in dated:
        ds = ds.drop_vars("time", errors="ignore").rename({dated[0]: "time"})
    if (
        "time" not in ds.variables
        and ds.sizes.get("time", 1) == 1
        and (start := _start(ds, path)) is not None
    ):
        return ds.assign_coords(time=[start] if "time" in ds.dims else start)
    return in_stated_zone(ds)


def _netcdf_groups(path: str, member: str | None, layers: Collection[str]) -> xr.Dataset:
    """The maps of the root and of every group together, undecoded."""
    import netCDF4

    # xarray shares handles by path, so that after a file is replaced it can go on reading the old one.
    opener: Any = netCDF4.Dataset if member is None else partial(_in_memory, member=member)
    manager = xr.backends.CachingFileManager(opener, url_of(path), mode="r", lock=NETCDF4_PYTHON_LOCK)

    def opened(group: str, *, indexed: bool = True) -> xr.Dataset:
        store = xr.backends.NetCDF4DataStore(manager, group=group, mode="r", lock=NETCDF4_PYTHON_LOCK)
        return xr.open_dataset(
            store, decode_cf=False, cache=False, engine="store", create_default_indexes=indexed
        )

    root, groups = opened("/", indexed=False), [manager.acquire()]
    if not groups[0].groups:
        return root
    with NETCDF4_PYTHON_LOCK:
        for group in groups:
            groups += group.groups.values()
        maps = [(g.path, name) for g in groups for name, held in g.variables.items() if held.ndim > 1]
    merged = _merged(path, dict(zip(maps, flat_names(maps), strict=True)), opened, layers)
    merged.set_close(root.close)
    return merged


def _zarr_groups(path: str, layers: Collection[str]) -> tuple[xr.Dataset, dict[str, str]]:
    """The same of a store, and where each map from a group lies in it."""

    url, options = _located(path)

    def opened(group: str) -> xr.Dataset:
        within = group.strip("/") or None
        return xr.open_dataset(
            url, group=within, decode_cf=False, cache=False, engine="zarr", storage_options=options
        )

    root = opened("/")
    # To list a store's members is to read every header again, so a plain store is spared it.
    if root.data_vars and not _may_have_groups(path, root):
        return root, {}
    import zarr

    group = zarr.open_group(url, mode="r", storage_options=options)
    members = sorted(dict(group.members(max_depth=None)).items())
    places = [
        PurePosixPath("/", key) for key, held in members if isinstance(held, zarr.Array) and held.ndim > 1
    ]
    maps = [(str(place.parent), place.name) for place in places]
    if all(group == "/" for group, _ in maps):
        return root, {}
    names = dict(zip(maps, flat_names(maps), strict=True))
    return _merged(path, names, opened, layers), dict(zip(names.values(), map(str, places), strict=True))


def _located(path: str) -> tuple[str, dict[str, Any] | None]:
    """A store's whole address and its ``storage_options``."""
    return (path.url, dict(path.options) or None) if isinstance(path, Address) else (path, None)


def _may_have_groups(path: str, root: xr.Dataset) -> bool:
    if is_remote(path):
        return not is_ours(root.attrs)
    return any(item.name not in root.variables and is_store(str(item)) for item in Path(path).iterdir())


def _merged(
    path: str, names: dict[tuple[str, str], str], opened: Callable[[str], xr.Dataset], layers: Collection[str]
) -> xr.Dataset:
    """The groups that hold ``layers``, or all. ``names`` renames the maps, by group and name."""
    maps = list(names)
    chosen = [group for group, name in maps if names[group, name] in layers] or [group for group, _ in maps]
    found = []
    for group in dict.fromkeys(chosen):
        ds = opened(group).rename({name: new for (held, name), new in names.items() if held == group})
        # A group sees the axes and attributes of those above it.
        while group != "/":
            above = opened(group := group.rpartition("/")[0] or "/")
            inherited = {k: v for k, v in above.coords.variables.items() if k in ds.dims or v.size == 1}
            ds = ds.assign_coords({k: v for k, v in inherited.items() if k not in ds.variables})
            ds.attrs = above.attrs | ds.attrs
        found.append(ds)
    on_grids = [ds for ds in found if len(ds.indexes) > 1] or found[:1] or [opened("/")]
    try:
        return xr.merge(on_grids, compat="override", join="exact", combine_attrs="override")
    except ValueError as error:
        listed = ", ".join(f"{new} in {group}" for (group, _), new in list(names.items())[:40])
        raise AodgridError(
            f"The groups of {path} lie on different grids. Choose with layer=: {listed}."
        ) from error


def _in_memory(path: str, mode: str, member: str) -> object:
    import netCDF4

    return netCDF4.Dataset("unzipped", memory=unzipped(path, member))


def _check_length(path: str) -> None:
    """The netCDF library reads what a classic file has lost from its end as zeros. SciPy's reader raises."""
    from scipy.io import netcdf_file

    netcdf_file(path, mmap=True).close()


def _decoded(stored: xr.Dataset) -> xr.Dataset:
    owners = [stored.attrs, *(variable.attrs for variable in stored.variables.values())]
    others = {
        word for attrs in owners for key in ("coordinates", "bounds") for word in str(attrs.get(key)).split()
    }
    exported, held = is_exported(stored.attrs), {}
    for name in quantities(stored):
        attrs = stored.variables[name].attrs
        plain = "dtype" not in attrs and " since " not in str(attrs.get("units"))
        if (
            plain
            and name not in others
            and name != "valid_time"
            and stored.variables[name].ndim >= 2
            and not exported
        ):
            held[name] = {key: attrs.pop(key) for key in _LEFT_PACKED if key in attrs}
    durations = xr.coders.CFTimedeltaCoder(decode_via_units=False)
    ds = from_bounds(xr.decode_cf(with_plain_dates(stored), decode_timedelta=durations))
    bounds = [v.attrs.pop("bounds", None) or v.encoding.pop("bounds", None) for v in ds.variables.values()]
    ds = ds.drop_vars(list(filter(None, bounds)), errors="ignore") if any(bounds) else ds
    for name, packing in held.items():
        if name in ds:
            ds.variables[name].attrs.update(packing)
    labels = [name for name in ("valid_time", EXPVER) if name in ds.data_vars]
    return ds.set_coords(labels) if labels else ds


def _without_false_zeros(ds: xr.Dataset, path: str, places: dict[str, str]) -> xr.Dataset:
    """Read the unwritten chunks of AOD as missing, in a store that would give zeros for them."""
    import zarr

    for name in measurements(ds):
        variable = ds.variables[name]
        fill = np.nan if variable.dtype.kind == "f" else variable.attrs.get("_FillValue")
        if is_aod(ds[name]) and fill is not None:
            url, options = _located(path)
            array = zarr.open_array(url, path=places.get(name, name), mode="r", storage_options=options)
            if not array.fill_value:
                marked = zarr.AsyncArray(replace(array.metadata, fill_value=fill), array.store_path)
                values = _Stored(zarr.Array(marked), array.shape, variable.dtype).lazily()
                ds[name] = xr.Variable(variable.dims, values, variable.attrs, variable.encoding)
    return ds


@dataclass(frozen=True)
class _Stored(Unread):
    array: Any
    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self, spans: tuple[slice, ...]) -> np.ndarray:
        return self.array[spans]


def _start(ds: xr.Dataset, path: str) -> pd.Timestamp | None:
    if stated := covered(ds.attrs):
        return stated[0]
    return None if is_ours(ds.attrs) else date_in(path)
