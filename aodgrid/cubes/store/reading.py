"""Opening a file or a store that `ingest` or `export` may be writing, now or later."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.errors import AodgridError
from aodgrid.core.interrupts import uninterrupted
from aodgrid.core.lazy import Unread
from aodgrid.core.marks import COMPLETE, COMPLETE_ATTRS
from aodgrid.core.remote.address import is_remote

_Version = tuple[int, ...]


def open_guarded(path: str, read: Callable[[str], xr.Dataset]) -> xr.Dataset:
    """``read(path)``, with unfinished periods marked, and with values that raise once the file is replaced.

    The axes are read now and the values later, so those of a new file would get the old file's dates.
    """
    version = _version(path)
    with uninterrupted():
        ds = read(path)
    for name, variable in ds.variables.items():
        if version and variable.ndim and name not in ds.xindexes:
            stored = variable.copy(deep=False)
            variable.data = _Guarded(path, version, stored, variable.shape, variable.dtype).lazily()
    return mark_unfinished(ds, path)


def _version(path: str) -> _Version:
    """What changes when a file or a store is replaced, but not when `ingest` adds later periods."""
    for name in (f"{path}/.zgroup", f"{path}/zarr.json", path):
        try:
            stat = Path(name).stat()
        except OSError:
            continue
        # Some network drives renumber their files, so the number counts only where times are whole seconds.
        return stat.st_size, stat.st_mtime_ns, 0 if stat.st_mtime_ns % 10**9 else stat.st_ino
    return ()


@dataclass(frozen=True)
class _Guarded(Unread):
    path: str
    version: _Version
    stored: xr.Variable
    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self, spans: tuple[slice, ...]) -> np.ndarray:
        try:
            with uninterrupted():
                return self.stored[spans].to_numpy()
        finally:
            # Checking afterwards also catches a replacement during the read, and explains a read that failed.
            if _version(self.path) != self.version:
                raise AodgridError(
                    f"{self.path} was rewritten, moved or deleted after this cube was opened, so the cube's "
                    "dates and grid may no longer be those of its values. Open it again."
                )


def mark_unfinished(ds: xr.Dataset, path: str) -> xr.Dataset:
    """Set ``complete`` to False for the periods that an ingest has yet to write, and warn of them."""
    is_store = str(ds.attrs.get("history")).endswith("aodgrid ingest()")
    if not (is_store and "unfinished_periods" in ds.attrs and "time" in ds.indexes):
        return ds
    from aodgrid.cubes.store.ledger import unfinished

    # The note is replaced by the coordinate, which stays true through a selection or an export.
    ds = ds.copy()
    note = str(ds.attrs.pop("unfinished_periods"))
    starts = pd.DatetimeIndex(ds.indexes["time"])
    lacking = unfinished(Path(path), starts, note)
    if not lacking.any():
        return ds
    # An address can hold credentials.
    store = path if path and not is_remote(path) else "this store"
    warnings.warn(
        f"The ingest of {store} is unfinished: {lacking.sum():,} of {lacking.size:,} periods, the first on "
        f"{starts[lacking][0]:%Y-%m-%d}, lack their granules and are marked as not complete. Wait for the "
        "ingest, or run it again if it has stopped, and then reopen the store.",
        stacklevel=2,
    )
    complete = ds.variables.get(COMPLETE, xr.Variable("time", np.ones(lacking.size, bool), COMPLETE_ATTRS))
    return ds.assign_coords(complete=complete.copy(data=complete.to_numpy() & ~lacking))
