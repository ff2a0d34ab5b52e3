"""Reading a map of counts, such as the people in each cell."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import TypeAlias, cast

import xarray as xr

from aodgrid.core.errors import AodgridError
from aodgrid.core.files import StrPath
from aodgrid.core.grid import require_grid
from aodgrid.core.sources import GEOTIFF_SUFFIXES
from aodgrid.regions.weights import without_moving

Counts: TypeAlias = xr.DataArray | xr.Dataset | StrPath

# Counts are read in blocks of about this many rows and columns.
_BLOCK = 2048
_PER_AREA = re.compile(r"\b(k?m\^?-2|ha\^?-1)|(/|\bper\b)\s*(k?m\^?[2²]|ha\b|hectare|sq)", re.IGNORECASE)


@contextmanager
def opened_counts(given: Counts) -> Iterator[xr.DataArray]:
    """The counts as one map whose axes ascend. No values are read yet."""
    if isinstance(given, xr.Dataset | xr.DataArray):
        yield _one_map(given)
    elif isinstance(given, str | PathLike):
        with _open(Path(given).expanduser()) as data:
            yield _one_map(data)
    else:
        raise AodgridError(
            "weights is a map of counts: a DataArray, a Dataset, or the path of a GeoTIFF or NetCDF file, "
            f"not a {type(given).__name__}."
        )


def block_edges(counts: xr.DataArray, axis: int) -> list[int]:
    """Where to cut an axis into blocks. No chunk of a Dask array is cut, so each is computed once."""
    size = counts.shape[axis]
    edges = [0]
    for edge in accumulate(counts.chunks[axis]) if counts.chunks else [*range(_BLOCK, size, _BLOCK), size]:
        if edge - edges[-1] >= _BLOCK or edge == size:
            edges.append(edge)
    return edges


def _open(path: Path) -> xr.Dataset | xr.DataArray:
    if not path.exists():
        raise AodgridError(f"The file of weights {path} does not exist. Check the path.")
    try:
        if path.suffix.lower() not in GEOTIFF_SUFFIXES:
            file = xr.open_dataset(path)
            ds = file.chunk(dict.fromkeys(file.dims, _BLOCK))
            ds.set_close(file.close)
            return ds
        import rioxarray

        chunks = {"band": 1, "y": _BLOCK, "x": _BLOCK}
        return cast("xr.DataArray", rioxarray.open_rasterio(path, mask_and_scale=True, chunks=chunks))
    except (OSError, ValueError) as error:
        raise AodgridError(f"Could not read {path} as a map. Give weights as GeoTIFF or NetCDF.") from error


def _one_map(data: xr.Dataset | xr.DataArray) -> xr.DataArray:
    ds = without_moving(data)
    dims = require_grid(ds, "weights=")
    maps = [
        str(name) for name, held in ds.items() if set(dims) <= set(held.dims) and held.dtype.kind in "fiub"
    ]
    if len(maps) != 1:
        raise AodgridError(
            f"weights must hold one numeric map, but holds {len(maps)}: {', '.join(maps) or 'none'}. "
            "Select the variable with the counts."
        )
    counts = ds[maps[0]]
    for dim in [dim for dim in counts.dims if dim not in dims]:
        if counts.sizes[dim] != 1:
            raise AodgridError(
                f"weights must be one map, but has {counts.sizes[dim]:,} along {dim!r}. Select one."
            )
        counts = counts.squeeze(dim, drop=True)
    if _PER_AREA.search(units := str(counts.attrs.get("units", ""))):
        raise AodgridError(
            f"weights is a density, in {units}, not a count. Multiply by the cells' areas, and set its units."
        )
    descending = [dim for dim in dims if counts.indexes[dim][0] > counts.indexes[dim][-1]]
    return counts.isel(dict.fromkeys(descending, slice(None, None, -1)))
