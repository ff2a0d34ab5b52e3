"""Arrows for a map's motion, and the observations behind a forecast map."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.quiver import Quiver

from aodgrid.core.errors import AodgridError
from aodgrid.core.marks import observed
from aodgrid.core.standard import standardize
from aodgrid.core.step import Step
from aodgrid.core.variables import as_dataset, pick
from aodgrid.motion.geometry import require_motion
from aodgrid.motion.velocity import velocities
from aodgrid.motion.wind import wind_names
from aodgrid.plotting.basemap import Basemap

# The key lies above the coasts.
_KEY_LAYER = 5


def observations_for(forecast: xr.DataArray, history: xr.Dataset | xr.DataArray) -> xr.DataArray:
    """The maps of ``history`` up to the origin of a forecast on the same grid."""
    ds, name = standardize(as_dataset(history)), str(forecast.name).removesuffix("_exceedance")
    if name not in ds and wind_names(map(str, ds.data_vars)):
        raise AodgridError(f"The wind comes without {name!r}. Give one Dataset with both, as xr.merge makes.")
    past = observed(pick(ds, name if name in ds else None))
    grid = forecast.dims[-2:]
    if past.dims != ("time", *grid) or not all(
        past[dim].shape == forecast[dim].shape and np.allclose(past[dim], forecast[dim]) for dim in grid
    ):
        raise AodgridError(
            f"The observations have {dict(past.sizes)}, and lie on other cells than the forecast with "
            f"{dict(forecast.sizes)}. Give the cube that it was made from."
        )
    origin = forecast["init"].to_numpy()
    if origin not in past["time"]:
        raise AodgridError(
            f"The observations lack the forecast's origin, {np.datetime_as_string(origin, 'm')}. "
            "Give the cube that it was made from."
        )
    return past.sel(time=slice(None, origin))


def velocity_of(ds: xr.Dataset, drawn: xr.DataArray, motion: object) -> xr.DataArray:
    """The motion at the times of ``drawn``, which is a part of ``ds``, for ``plot.map(motion=)``."""
    is_forecast = "init" in drawn.coords and "lead" in drawn.coords
    if "time" not in drawn.coords or "init" in drawn.dims:
        raise AodgridError("motion= needs a cube or one forecast. Choose a time with time=, not with .sel().")
    if is_forecast and isinstance(motion, xr.Dataset | xr.DataArray):
        ds, record = standardize(as_dataset(motion)), observations_for(drawn, motion)
    elif motion is True and not is_forecast:
        record = observed(ds[drawn.name])
    else:
        raise AodgridError(
            "Give motion=True for a cube, and for a forecast its observations: "
            "forecast.aod.plot.map(motion=cube)."
        )
    if "time" not in record.dims or len(record) < 2:
        raise AodgridError(
            "motion= needs the maps before this one too. Choose the time with time=, not .sel()."
        )
    time = require_motion(record, "plot.map(motion=)", "Leave motion= out.")
    whole = Step.of(time).range(time[0], len(time) + (int(drawn["lead"].max()) if is_forecast else 0))
    winds = {name: ds[name].reindex(time=whole) for name in wind_names(map(str, ds.data_vars)) or ()}
    found = velocities(record, time, whole.get_indexer(np.atleast_1d(drawn["time"])), winds)
    return found.assign_coords(time=drawn["time"].variable) if drawn["time"].ndim else found[0]


def draw_motion(
    basemap: Basemap, ax: Axes, velocity: xr.DataArray, field: xr.DataArray, *, key: bool
) -> Quiver:
    """Draw the part of ``velocity`` that belongs to one panel's ``field``, on the scale of all panels."""
    typical = max(float(np.nanquantile(np.linalg.norm(velocity, axis=-3), 0.95)), 0.1)
    own = velocity.sel({dim: field[dim].to_numpy() for dim in velocity.dims[:-3]})
    arrows = basemap.arrows(ax, own, typical)
    if key:
        speed = float(f"{typical:.1g}")
        label, tail = f"{speed:g} m/s", 0.98 - speed / (arrows.scale or 1)
        options: dict[str, Any] = {"labelpos": "W", "labelsep": 0.03, "fontproperties": {"size": 8}}
        ax.quiverkey(arrows, tail, 0.06, speed, label, zorder=_KEY_LAYER + 1, **options)
        left, height = tail - 0.55 * ax.figure.dpi / ax.bbox.width, 0.09 * ax.figure.dpi / ax.bbox.height
        corner = left, 0.06 - height
        ax.add_artist(
            Rectangle(
                corner, 0.99 - left, 2 * height, color="white", zorder=_KEY_LAYER, transform=ax.transAxes
            )
        )
    return arrows
