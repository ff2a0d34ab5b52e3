"""GeoPackage: the rows of a CSV, each with its region's outline or its site's point."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from aodgrid.core.attributes import REGION_BOUNDS, REGION_OUTLINES, REGION_SHAPES
from aodgrid.core.errors import AodgridError
from aodgrid.core.files import OUR_LAYER
from aodgrid.core.grid import GEOGRAPHIC, grid_dims
from aodgrid.core.limits import MAX_TABLE_BYTES
from aodgrid.cubes.writers import table
from aodgrid.regions.geometry import polygons, wrapped
from aodgrid.regions.outlines import true_outlines

_PLACES = (REGION_BOUNDS, REGION_OUTLINES, REGION_SHAPES)
_BATCH_BYTES = 50_000_000


def divide(ds: xr.Dataset) -> dict[str, xr.Dataset]:
    """One file holds everything. Data without places are refused here, before they are computed."""
    _shapes(ds)
    return {"": ds}


def write(ds: xr.Dataset, path: Path) -> None:
    """Write a layer for each table that a CSV export would have. One without places has no geometry."""
    import geopandas
    import pyogrio

    shapes, taken = _shapes(ds), set[str]()
    for part in table.divide(ds).values():
        placed = set(shapes.dims) <= set(part.dims)
        rows = next(iter(part.data_vars.values())).size
        row_bytes = 100 + 16 * placed * float(np.mean(shapely.get_num_coordinates(shapes.values)))
        if row_bytes * rows > MAX_TABLE_BYTES:
            raise AodgridError(
                f"Each of {rows:,} rows would hold its outline, over {MAX_TABLE_BYTES / 1e9:g} GB in all. "
                "Take a composite, select fewer times, or export to .nc, which holds each outline once."
            )
        names = _field_names(part)
        geometry, layer = _unused("geom", names), _unused(str(next(iter(part.data_vars))), taken)
        taken.add(layer.lower())
        metadata = {"DESCRIPTION": OUR_LAYER, "attributes": _attributes(part)}
        options = {"FID": _unused("fid", names), "GEOMETRY_NAME": geometry}
        part = part.assign_coords({geometry: shapes}) if placed else part
        for number, frame in enumerate(table.batches(part, int(_BATCH_BYTES / row_bytes) + 1)):
            frame = frame.assign(**{name: _as_text(frame[name]) for name in frame.select_dtypes("timedelta")})
            pyogrio.write_dataframe(
                geopandas.GeoDataFrame(frame, geometry=geometry, crs=GEOGRAPHIC) if placed else frame,
                path,
                layer=layer,
                driver="GPKG",
                append=number > 0,
                layer_options=options,
                layer_metadata=metadata,
            )


def _shapes(ds: xr.Dataset) -> xr.Variable:
    """The geometry of each place, with longitudes within -180..180, where a GIS expects them."""
    if grid_dims(ds):
        raise AodgridError(
            "A GeoPackage holds regions or sites, not maps. Take a region_mean, or export to .tif."
        )
    if "region" not in ds.coords and {"lon", "lat"} <= set(ds.coords):
        lon, lat = (axis.variable for axis in xr.broadcast(ds["lon"], ds["lat"]))
        known = np.isfinite(lon.values + lat.values)
        points = shapely.points(lon.values - 360 * (lon.values > 180), lat.values)
        return xr.Variable(lon.dims, np.where(known, points, np.array(None)))
    shapes = [shapely.MultiPolygon(list(polygons(wrapped(one)))) for one in true_outlines(ds, "A GeoPackage")]
    like = ds.variables.get("region", xr.Variable((), 0))
    return xr.Variable(like.dims, np.array(shapes).reshape(like.shape))


def _field_names(part: xr.Dataset) -> set[str]:
    """The columns' names in lower case, as SQLite compares them."""
    seen: dict[str, str] = {}
    for name in map(str, dict.fromkeys([*part.dims, *part.variables])):
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise AodgridError(f"A GeoPackage cannot tell {other!r} from {name!r}. Rename one.")
    return set(seen)


def _unused(name: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name += "_"
    return name


def _attributes(part: xr.Dataset) -> str:
    """JSON of the global attributes and of each column's, such as its units."""
    columns = {
        str(name): {key: value for key, value in variable.attrs.items() if key not in _PLACES}
        for name, variable in part.variables.items()
    }
    return json.dumps({"global": part.attrs, "columns": columns}, default=str)


def _as_text(column: pd.Series) -> pd.Series:
    """The format has no type for a duration, so that is written as text."""
    return column.astype(str).where(column.notna())
