"""CSV: a row for each point, and a column for each coordinate, variable and quantile."""

import math
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import xarray as xr

from aodgrid.core.errors import AodgridError
from aodgrid.core.files import listed_parts
from aodgrid.core.limits import MAX_TABLE_BYTES
from aodgrid.cubes.writers.parts import beside, main_first, tags
from aodgrid.products.tables.exported import to_columns, with_signature

_BATCH_ROWS = 500_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def divide(ds: xr.Dataset) -> dict[str, xr.Dataset]:
    """Tables in which every variable's dimensions are among the first's, so that no rows are invented."""
    ds = to_columns(ds.drop_vars("spatial_ref", errors="ignore"))
    groups: dict[str, list[str]] = {}
    for name in main_first(ds):
        host = next((first for first in groups if set(ds[name].dims) <= set(ds[first].dims)), name)
        groups.setdefault(host, []).append(name)
    for first, names in groups.items():
        # No field takes under about eight characters.
        if ds[first].size * (len(names) + ds[first].ndim) * 8 > MAX_TABLE_BYTES:
            raise AodgridError(
                f"A table of {first} would have {ds[first].size:,} rows, over {MAX_TABLE_BYTES / 1e9:g} GB. "
                "Export to .zarr or .nc, or take a region_mean first."
            )
    return {tag: ds[names] for tag, names in zip(tags(groups), groups.values(), strict=True)}


def old_parts(target: Path) -> list[Path]:
    """The tables that an earlier export to ``target`` wrote beside it, unless they have changed since."""
    return listed_parts(target, beside(target).values())


def write(ds: xr.Dataset, path: Path) -> None:
    """Write one table, a batch of rows at a time."""
    ds = with_signature(ds)
    # pandas leaves out the time of day where a batch has none, which would mix two layouts in one column.
    times = [
        pd.DatetimeIndex(v.to_numpy().ravel()).dropna() for v in ds.variables.values() if v.dtype.kind == "M"
    ]
    layout = None if all(index.is_normalized for index in times) else "%Y-%m-%d %H:%M:%S"
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(batches(ds)):
            _as_text(frame).to_csv(
                file, index=False, header=number == 0, date_format=layout, lineterminator="\n"
            )


def batches(ds: xr.Dataset, rows: int | None = None) -> Iterator[pd.DataFrame]:
    """The rows of one table, about this many at a time."""
    dims = list(next(iter(ds.data_vars.values())).dims)
    if not dims:
        ds, dims = ds.expand_dims("_row"), ["_row"]
    size = max(1, (rows or _BATCH_ROWS) // max(1, math.prod(ds.sizes[dim] for dim in dims[1:])))
    for first in range(0, max(ds.sizes[dims[0]], 1), size):
        frame = ds.isel({dims[0]: slice(first, first + size)}).compute().to_dataframe(dims)
        yield frame.drop(columns=frame.index.names, errors="ignore").reset_index(drop=dims == ["_row"])


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
        frame[name] = frame[name].map(_inert)
    return frame.rename(columns=_inert)


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    # Python before 3.13 leaves a lone carriage return unquoted, and the text after it would start a new row.
    value = value.replace("\r", "\n") if "\n" not in value else value
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) or value.startswith("\t") else value
