"""A few lines of text on what a cube or a series holds. No values are read."""

import numpy as np
import xarray as xr

from aodgrid.core.grid import cell_edges, grid_dims
from aodgrid.core.time import noted_step

_SHOWN = ("title", "product", "collection", "near_real_time", "platform", "source", "model", "method")


def describe(ds: xr.Dataset) -> str:
    """The origin, period, grid and variables of standardized data."""
    facts = {key: str(ds.attrs[key]) for key in _SHOWN if key in ds.attrs}
    if "time" in ds.dims:
        first, last = np.datetime_as_string(ds["time"].values[[0, -1]], unit="auto")
        step = noted_step(ds["time"]) or "irregular length"
        facts["time"] = f"{first} to {last}, {ds.sizes['time']:,} steps of {step}"
    dims = grid_dims(ds) or ()
    for dim in dims:
        edges = cell_edges(ds, dim)
        size = abs(np.median(np.diff(edges)))
        facts[dim] = f"{edges.min():.8g} to {edges.max():.8g}, {ds.sizes[dim]:,} cells of {size:.5g}"
    for other in map(str, ds.dims):
        if other not in (*dims, "time"):
            facts[other] = ", ".join(map(str, ds[other].values[:12])) + ", ..." * (ds.sizes[other] > 12)
    for name, variable in ds.data_vars.items():
        about = (
            variable.attrs.get("long_name"),
            variable.attrs.get("units") not in (None, "1") and variable.attrs["units"],
        )
        facts[str(name)] = "; ".join(map(str, filter(None, (*about, f"{variable.nbytes / 1e6:,.1f} MB"))))
    width = max(map(len, facts), default=0)
    return "\n".join(f"{key:{width}}  {value}" for key, value in facts.items())
