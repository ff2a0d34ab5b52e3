"""Which variable a method works on."""

from collections.abc import Hashable, Mapping

import numpy as np
import xarray as xr

from aodgrid.core.aliases import AOD as AOD
from aodgrid.core.companions import COUNTS, measurements, quantities
from aodgrid.core.dating import dated
from aodgrid.core.errors import AodgridError, choose
from aodgrid.core.internals import dict_equiv, with_variables
from aodgrid.core.opened import physical
from aodgrid.core.packing import UNNAMED as UNNAMED
from aodgrid.core.quantity import is_flag
from aodgrid.core.types import Data


def as_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """`physical_dataset`, dated as its bounds and model runs say. Selecting a variable would lose those."""
    return dated(physical_dataset(data))


def physical_dataset(data: xr.Dataset | xr.DataArray) -> xr.Dataset:
    """The data as a Dataset of physical values. A DataArray without a name is called ``value``."""
    if isinstance(data, xr.Dataset):
        return _decoded(data)
    if not isinstance(data, xr.DataArray):
        raise AodgridError(
            f"This needs an xarray Dataset or DataArray, not a {type(data).__name__}. Open a file with "
            "open_cube or open_series, or convert a pandas object with .to_xarray()."
        )
    return _decoded(data.to_dataset(name=UNNAMED if data.name is None else data.name))


def _decoded(ds: xr.Dataset) -> xr.Dataset:
    ours = "aodgrid " in str(ds.attrs.get("history"))
    # Coordinates keep the traces of a file through arithmetic. rioxarray's only trace is its transform.
    opened = any(
        "dtype" in held.encoding or "GeoTransform" in held.attrs for held in ds.coords.variables.values()
    )
    found = {name: physical(name, ds.variables[name], ours=ours, opened=opened) for name in quantities(ds)}
    changed: dict[Hashable, xr.Variable] = {name: held for name, held in found.items() if held is not None}
    return with_variables(ds, changed) if changed else ds


def like(original: Data, result: xr.Dataset) -> Data:
    """Undo `as_dataset`. Beside a DataArray, counts become coordinates, so that they still travel with it."""
    if isinstance(original, xr.Dataset):
        return result
    name = UNNAMED if original.name is None else original.name
    if name not in result:
        raise AodgridError(f"{name!r} is text, a flag or a direction, which this method cannot work on.")
    array = result.set_coords([count for count in COUNTS if count in result and count != name])[name]
    history = {"history": result.attrs["history"]} if "history" in result.attrs else {}
    return array.rename(original.name).assign_attrs(history)


def with_coords(data: Data, coords: Mapping[str, xr.Variable]) -> Data:
    """``assign_coords`` that skips what is there already, which would take most of a small job's time."""
    held = data.coords.variables
    same = [
        name
        for name, coord in coords.items()
        if (name in data.xindexes if name in data.dims else name in held)
        and (held[name].dims, held[name].dtype) == (coord.dims, coord.dtype)
        and np.array_equal(held[name].data, coord.data)
    ]
    if relabelled := [name for name in same if not dict_equiv(held[name].attrs, coords[name].attrs)]:
        data = data.copy(deep=False)
        for name in relabelled:
            variable = data.coords.variables[name]
            variable.attrs, variable.encoding = coords[name].attrs, coords[name].encoding
    new = {name: coord for name, coord in coords.items() if name not in same}
    return data.assign_coords(new) if new else data


def pick(data: xr.Dataset | xr.DataArray, var: str | None = None, *, flags: bool = False) -> xr.DataArray:
    """The variable to work on, always named.

    That is ``var`` if given, else ``aod550``, else ``aod`` in any letter case, else the only measurement.
    A flag is refused, unless the method shows ``flags`` as they are.
    """
    ds = as_dataset(data)
    if var is not None:
        array = ds[choose("variable", var, map(str, ds.data_vars))]
    elif isinstance(data, xr.DataArray):
        array = next(iter(ds.data_vars.values()))
    else:
        names = measurements(ds) or [str(name) for name, held in ds.items() if is_flag(name, held.attrs)]
        names = names or [str(name) for name, held in ds.items() if "describes" in held.attrs]
        likely = [name for name in names if name == AOD] or [name for name in names if name.lower() == "aod"]
        if len(likely or names) != 1:
            held = ", ".join(names or map(str, ds.data_vars)) or "no variables"
            raise AodgridError(f"Say which variable to use with var=. The data hold: {held}.")
        array = ds[(likely or names)[0]]
    if array.dtype.kind not in "fiu":
        raise AodgridError(f"{array.name!r} holds {array.dtype} values. Choose a numeric variable with var=.")
    if not flags and is_flag(array.name, array.attrs):
        raise flags_have_no_mean(
            array.name, "For the share of a code, use (flag == 3).astype(float).drop_attrs().rename('share')"
        )
    return array


def flags_have_no_mean(name: object, fix: str) -> AodgridError:
    """The error for averaging a flag."""
    return AodgridError(f"{name} is a flag, whose codes have no mean. {fix}.")
