"""`open_cube`: from whatever was downloaded to a lazy cube."""

from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import shapely
import xarray as xr

from aodgrid.core.attributes import record
from aodgrid.core.errors import AodgridError
from aodgrid.core.marks import outline_of
from aodgrid.core.remote.address import StorageOptions
from aodgrid.core.sources import CUBE_SUFFIXES, Source, expand, with_remote_files
from aodgrid.core.types import PeriodLike, Region
from aodgrid.products.registry import is_granule
from aodgrid.products.unread import refuse_unread
from aodgrid.regions.clip import cut_to, mask_outside
from aodgrid.regions.naming import resolve

_GRANULES_ONLY = {"platform": None, "qa": "recommended", "gridding": "footprint"}
_GRIDS_ONLY = {"scale": None, "fill": None}


def open_cube(
    source: Source,
    *,
    region: Region | None = None,
    period: PeriodLike | None = None,
    resolution: float | None = None,
    freq: str | None = None,
    layer: str | list[str] | None = None,
    platform: str | None = None,
    qa: str = "recommended",
    gridding: str = "footprint",
    scale: float | None = None,
    fill: float | None = None,
    storage_options: StorageOptions | None = None,
) -> xr.Dataset:
    """Open granules, NetCDF, Zarr or GeoTIFF as a lazy cube of screened, physical values.

    Opening reads names and headers, and a few maps where a file does not say how it is packed. What those
    show to be wrong raises here; what the other pixels show raises when they are computed.

    Parameters
    ----------
    source : path, folder, glob, a list of these, or the result of `search`
        Folders are searched with their subfolders. Granules and Zarr stores may lie at an address such as
        ``https://...`` or ``s3://...``, and only the bytes that are needed are then fetched.
    region : optional
        ``(west, south, east, north)``, a country or catalog name, a shapely geometry, a GeoDataFrame or a
        vector file. The grid snaps outward, and cells that an outline does not touch are NaN.
    period : optional
        ``(start, end)`` with both ends included, or one year, month or day such as ``"2017-08"``.
    resolution : float, optional
        Degrees. Cell edges lie at its multiples from (-180, -90). Left out, gridded products keep their own
        grid and swaths get their nominal size.
    freq : str, optional
        A pandas alias such as ``"D"`` or ``"MS"``. Anything longer than a UTC day is the mean of daily means.
    layer : str or list of str, optional
        ``"combined"``, ``"dark-target"``, ``"deep-blue"``, or a dataset's own name.
    platform : str, optional
        Granules only, such as ``"aqua"`` or ``"noaa20"``. The default is all that the files hold.
    qa : {"recommended", "best", "all"}
        Granules only. The default follows the producer's advice.
    gridding : {"footprint", "center"}
        Swaths only. A retrieval counts in each cell by the area they share, or once where its centre is.
    scale : float, optional
        NetCDF, Zarr and GeoTIFF only. Multiplies stored values whose file does not say how to unpack them.
    fill : float, optional
        NetCDF, Zarr and GeoTIFF only. A stored value that means "no data" but is not tagged so.
    storage_options : dict, optional
        For addresses: the options of their fsspec driver, such as ``{"anon": True}`` for ``s3://``, or
        ``headers``, ``timeout`` and ``verify`` for ``https://``. NASA's hosts get your Earthdata login.

    Returns
    -------
    Dataset
        ``aod550(time, lat, lon)`` as float32, with ``n_obs`` where known. Projected cubes use ``y``, ``x``.
        Several model runs of several leads have ``init`` and ``lead`` in place of ``time``.

    Examples
    --------
    >>> import aodgrid as ag, numpy as np, pandas as pd, tempfile, xarray as xr
    >>> axes = {"time": pd.date_range("2020-01-01", periods=60), "lat": [0.5, 1.5], "lon": [0.5, 1.5, 2.5]}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = xr.DataArray(np.ones((60, 2, 3)), axes, name="aod550").aod.export(f"{folder}/cube.zarr")
    ...     ag.open_cube(path, region=(0, 0, 2, 2), freq="MS").aod550.shape
    (2, 2, 2)
    """
    paths = with_remote_files(_paths(source), storage_options)
    outline = None if region is None else resolve(region)
    shared: dict[str, Any] = {"period": period, "resolution": resolution, "freq": freq, "layer": layer}
    for_granules = {"platform": platform, "qa": qa, "gridding": gridding}
    for_grids: dict[str, Any] = {"scale": scale, "fill": fill}
    if _are_granules(paths):
        from aodgrid.cubes.granules import open_granules

        _refuse(for_grids, _GRIDS_ONLY, f"{Path(paths[0]).name} is a granule, which says how to unpack it")
        cube = open_granules(paths, region=region, **shared, **for_granules)
    else:
        from aodgrid.cubes.gridded import open_gridded

        _refuse(for_granules, _GRANULES_ONLY, "these files are already gridded and screened")
        cube = open_gridded(paths, outline=outline, **shared, **for_grids)
        cube = record(cube, cube, "open_cube", region=region, **shared, **for_grids)
    if outline is None and resolution is not None and (earlier := outline_of(cube)):
        # Smaller cells can lie outside the outline that the old ones were cut to.
        outline = shapely.from_wkt(earlier)
    if outline is None:
        return cube
    # A box is a rectangle of cells only on a grid in degrees.
    is_whole = "lat" in cube.dims and outline.equals(outline.envelope)
    return cut_to(cube, outline) if is_whole else mask_outside(cube, outline)


def _paths(source: Source) -> list[str]:
    """The files to open. A folder's GRIB files, and zips but CAMS's, count only where it has no others."""
    if isinstance(source, list | tuple) and not all(str(item).endswith(CUBE_SUFFIXES) for item in source):
        return sorted({path for item in source for path in _paths(item)})
    try:
        paths = expand(source)
    except AodgridError:
        if isinstance(source, str | PathLike):
            with suppress(AodgridError):
                return expand(source, (".zip", ".grib", ".grb", ".grib2", ".grb2"))
        raise
    if isinstance(source, str | PathLike) and not is_granule(paths[0]) and Path(source).expanduser().is_dir():
        from aodgrid.cubes.grids.containers import cams_zips

        return sorted({*paths, *cams_zips(source, paths)})
    return paths


def _are_granules(paths: list[str]) -> bool:
    other = next((path for path in paths if not is_granule(path)), None)
    if other is None:
        return True
    if other.lower().endswith(".hdf"):
        refuse_unread(other)
        raise AodgridError(
            f"{other} is not named like a granule of a product that aodgrid reads, such as "
            "MOD04_L2.A2017208.1930.061.2017316234525.hdf. Restore its name, or leave it out with a glob."
        )
    if granule := next(filter(is_granule, paths), None):
        raise AodgridError(
            f"The source mixes granules, such as {Path(granule).name}, with other files, such as {other}. "
            "Open one kind at a time, with a narrower glob."
        )
    return False


def _refuse(options: Mapping[str, object], defaults: Mapping[str, object], reason: str) -> None:
    if given := ", ".join(f"{name}={value!r}" for name, value in options.items() if value != defaults[name]):
        raise AodgridError(f"{given} cannot apply: {reason}. Leave it out.")
