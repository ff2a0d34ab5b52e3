"""Writing any result to Zarr, NetCDF, GeoTIFF, CSV or GeoPackage."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.attributes import record
from aodgrid.core.errors import AodgridError
from aodgrid.core.files import Kind, StrPath, check_target, list_parts, replacing
from aodgrid.core.interrupts import uninterrupted
from aodgrid.core.remote.address import is_remote
from aodgrid.core.time import stamps
from aodgrid.core.variables import physical_dataset
from aodgrid.core.zones import in_utc
from aodgrid.cubes.writers import cf, geopackage, geotiff, table
from aodgrid.products.registry import is_granule

# A lazy result up to this size is computed in one go. A larger one passes through a scratch Zarr store.
_IN_MEMORY_BYTES = 256 * 2**20


class _Format(NamedTuple):
    """How a format writes a file, divides a Dataset into files, and finds those of an earlier export."""

    kind: Kind
    write: Callable[[xr.Dataset, Path], None]
    divide: Callable[[xr.Dataset], dict[str, xr.Dataset]] = lambda ds: {"": ds}
    old_parts: Callable[[Path], list[Path]] = lambda _: []


_FORMATS = {
    ".zarr": _Format(Kind.ZARR, cf.write_zarr),
    **dict.fromkeys((".nc", ".nc4"), _Format(Kind.NETCDF, cf.write_netcdf)),
    **dict.fromkeys((".tif", ".tiff"), _Format(Kind.TIFF, geotiff.write, geotiff.divide, geotiff.old_parts)),
    ".csv": _Format(Kind.CSV, table.write, table.divide, table.old_parts),
    ".gpkg": _Format(Kind.GEOPACKAGE, geopackage.write, geopackage.divide),
}


def export(data: xr.Dataset | xr.DataArray, path: StrPath, *, overwrite: bool = False) -> Path:
    """Write the data in the format that the suffix names.

    The file appears only once it is whole, so a failed write leaves any old one as it was. Lazy data are
    computed once, on the Dask client if there is one, and need not fit in memory.

    Parameters
    ----------
    path : str or Path
        ``.zarr`` and ``.nc`` (CF, compressed) hold any result. ``.tif`` holds the main variable, north up
        with a band for each step, and each other map goes beside it as ``<stem>.<variable>.tif``. ``.csv``
        has a row for each point and a column for each variable and quantile; variables on other dimensions,
        such as the scores of modes, go beside it in the same way. ``.gpkg`` has those rows for results by
        region or site, each with its outline or point.
    overwrite : bool
        Whether a file or store of the same format may be replaced. Files that its export wrote beside it go
        with it. Anything else is always kept, such as a store that `ingest` made.

    Returns
    -------
    Path
        The file or store.

    Examples
    --------
    >>> import aodgrid, pandas as pd, tempfile, xarray as xr
    >>> series = xr.DataArray([0.1, 0.3], {"time": pd.date_range("2020-01-01", periods=2)}, name="aod550")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(series.aod.export(f"{folder}/series.csv").read_text())
    time,aod550
    2020-01-01,0.1
    2020-01-02,0.3
    <BLANKLINE>
    """
    target = check_output(path, overwrite=overwrite)
    suffix = target.suffix.lower()
    kind, write, divide, old_parts = _FORMATS[suffix]
    ds = _with_plain_types(record(in_utc(physical_dataset(data)), data, "export"))
    if not ds.data_vars:
        raise AodgridError("The Dataset has no variables to export. Check your selection.")
    paths = {tag: target.with_stem(target.stem + tag) for tag in divide(ds)}
    ours = old_parts(target)
    stale = [path for path in ours if path not in paths.values()]
    for path in (*paths.values(), *stale):
        check_target(path, kind, overwrite=overwrite, ours=path == target or path in ours)
    with ExitStack() as stack:
        scratch = {
            tag: stack.enter_context(replacing(path, overwrite=overwrite)) for tag, path in paths.items()
        }
        if suffix != ".zarr":
            ds = _computed(ds, scratch[""].parent)
        for tag, part in divide(ds).items():
            write(part, scratch[tag])
        # The files of one export change together.
        with uninterrupted():
            stack.close()
            for path in stale:
                path.unlink(missing_ok=True)
            if kind is Kind.CSV:
                # A CSV has no room to say whose it is.
                list_parts(target, list(paths.values())[1:])
    return target


def check_output(path: StrPath, *, overwrite: bool) -> Path:
    """``path``, if it is local, its suffix names a format, and nothing there has to be kept."""
    if not isinstance(path, str | Path) and not hasattr(path, "__fspath__"):
        raise AodgridError(f"export needs a path such as 'cube.nc', not {path!r}.")
    if is_remote(str(path)):
        raise AodgridError(
            "export writes local files. Export to a folder and copy it, or use xarray's to_zarr."
        )
    target = Path(path).expanduser()
    if target.suffix.lower() not in _FORMATS:
        raise AodgridError(
            f"Cannot tell a format from {target.name!r}. End it in .zarr, .nc, .tif, .csv or .gpkg."
        )
    # A granule can be a NetCDF file, so only its name tells it from an export.
    if target.is_file() and is_granule(str(target)):
        raise AodgridError(f"{target} is {Kind.GRANULE}, so it is kept. Choose another name.")
    return check_target(target, _FORMATS[target.suffix.lower()].kind, overwrite=overwrite)


def _with_plain_types(ds: xr.Dataset) -> xr.Dataset:
    """The data in types that every format holds: bins and categories as text, and times in UTC."""
    plain: dict[Hashable, xr.Variable | tuple] = {}
    for name, variable in ds.variables.items():
        values: Any = None
        if isinstance(variable.dtype, pd.IntervalDtype | pd.CategoricalDtype):
            values = variable.to_numpy().astype(str)
        elif isinstance(variable.dtype, pd.PeriodDtype | pd.DatetimeTZDtype):
            index = pd.Index(variable.to_numpy(), variable.dtype)
            values = stamps(xr.Dataset(coords={"time": index})).to_numpy()
        elif variable.dtype == np.float16:
            values = variable.data.astype(np.float32)
        if values is not None:
            plain[name] = variable.dims, values, variable.attrs
    return ds.assign(plain) if plain else ds


def _computed(ds: xr.Dataset, folder: Path) -> xr.Dataset:
    """The data in memory, or in a scratch store that workers wrote, for one process to write the file."""
    lazy = [name for name, variable in ds.variables.items() if variable.chunks is not None]
    ds = ds.copy()
    for name in ds.variables.keys() - lazy:
        with uninterrupted():
            ds.variables[name].load()
    if sum(ds.variables[name].nbytes for name in lazy) <= _IN_MEMORY_BYTES:
        return ds.compute()
    store = folder / ".computed"
    plain = xr.Dataset({f"v{index}": (ds[name].dims, ds[name].data) for index, name in enumerate(lazy)})
    cf.write_zarr(plain, store)
    stored = xr.open_zarr(store, mask_and_scale=False)
    for index, name in enumerate(lazy):
        ds.variables[name].data = stored[f"v{index}"].data
    return ds
