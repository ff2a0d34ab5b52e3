"""GeoTIFFs from LAADS, Earth Engine and `export`, as they are stored."""

import itertools
import json
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.aliases import AOD, recognise
from aodgrid.core.errors import AodgridError
from aodgrid.core.grid import SINUSOIDAL, axis, crs_variable
from aodgrid.core.lazy import Unread
from aodgrid.core.marks import is_exported
from aodgrid.core.packing import UNNAMED, Packing, packing_tags
from aodgrid.core.quantity import Quantity, quantity_named
from aodgrid.core.remote.address import url_of
from aodgrid.core.time import time_coordinate
from aodgrid.cubes.grids.containers import unreadable
from aodgrid.cubes.grids.dates import date_in
from aodgrid.cubes.grids.notes import Note, noted_attrs, noted_variable

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

# Band names that hold a date: `export`'s, and those of Earth Engine's toBands().
_DATED_BANDS = (
    re.compile(r"(?P<name>\S+) time=(?P<date>\S+)"),
    re.compile(r"(?P<date>\d{4}_?\d\d_?\d\d)_(?P<name>[A-Za-z].*)"),
    re.compile(r"(?P<name>)(?P<date>\d{4}-\d\d-\d\d\S*)"),
)
_KEPT_TAGS = ("standard_name", "long_name", "units", "seen_future", "flag_meanings")
_SPREADS = ("uncertainty", "deviation", "std", "stddev", "error")
# In a file's name, these say how a map was made, not what it holds.
_HARMLESS = ("mask", "cloudmask", "quality", "net", "temp")
_SHARED_BYTES = 16_000_000
#: The tag in which `export` notes all that a GeoTIFF has no place for.
NOTE = "dataset"


@contextmanager
def _opened(path: str) -> Iterator["DatasetReader"]:
    import rasterio

    try:
        with (
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"),
            rasterio.open(url_of(path), driver="GTiff") as file,
        ):
            yield file
    except rasterio.errors.RasterioError as error:
        raise unreadable(path, "GeoTIFF", error) from error


@dataclass(frozen=True, eq=False)
class _Bands(Unread):
    """Some bands of a file, which is open only while they are read."""

    path: str
    bands: np.ndarray
    shape: tuple[int, ...]
    dtype: np.dtype
    # What is read in place of a pixel that the file's mask, or its ``alpha`` band, hides.
    hidden: float | None = None
    alpha: int | None = None
    # Set for a small file whose bands are interleaved, and shared by the layers of one opening of it.
    opening: str | None = None

    def read(self, spans: tuple[slice, ...]) -> np.ndarray:
        bands, (rows, columns) = self.bands[spans[:-2]], spans[-2:]
        if self.opening is not None and self.hidden is None:
            return _all_bands(self.path, self.opening)[:, rows, columns][bands - 1]
        window = (rows.start, rows.stop), (columns.start, columns.stop)
        with _opened(self.path) as file:
            maps = file.read(bands.ravel().tolist(), window=window).astype(self.dtype, copy=False)
            if self.hidden is not None:
                shown = (
                    file.read(self.alpha, window=window) if self.alpha else file.read_masks(1, window=window)
                )
                maps[:, shown == 0] = self.hidden
        maps = maps[:, :: rows.step, :: columns.step]
        return maps.reshape(*bands.shape, *maps.shape[1:])


@lru_cache(maxsize=8)
def _all_bands(path: str, opening: str) -> np.ndarray:
    """To read one band of an interleaved file, GDAL has to inflate them all."""
    with _opened(path) as file:
        return file.read()


def read_geotiff(path: str) -> xr.Dataset:
    """One file, unread and still packed. Bands are layers, or steps where their names are dated."""
    from rasterio.errors import NotGeoreferencedWarning

    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), _opened(path) as file:
        coords = _coords(file, path)
        tags = file.tags()
        attrs = {key: tags[key] for key in ("history",) if key in tags}
        note = json.loads(file.tags(ns="aodgrid").get(NOTE, "null"))
        if note and math.prod(note["shape"][:-2]) == file.count and file.dtypes[0] == note["stored"]:
            return _as_exported(file, path, coords, note)
        # 0.1.0 wrote no note, and other tools can take bands out.
        if is_exported(attrs) and (found := _exported(file.descriptions)):
            name, axes = found
            bands = np.arange(1, file.count + 1).reshape([labels.size for labels in axes.values()])
            variable = _variable(file, path, (*axes, *list(coords)[:2]), bands)
            return _dated(xr.Dataset({name: variable}, coords | axes, attrs), tags)
        layers: dict[str, dict[int, pd.Timestamp | None]] = defaultdict(dict)
        alpha = _alpha(file)
        for band, description in enumerate(file.descriptions, 1):
            if band != alpha:
                description = description or file.tags(band).get("NETCDF_VARNAME")
                name, date = _band(description, band, file.count - bool(alpha), path)
                layers[name][band] = date
        if len({tuple(dates.values()) for dates in layers.values()}) > 1:
            raise AodgridError(
                f"The layers of {path} cover different dates. Export each layer to its own file."
            )
        dims = ("time", *list(coords)[:2])
        size = file.count * file.height * file.width * np.dtype(file.dtypes[0]).itemsize
        shared = len(layers) > 1 and size <= _SHARED_BYTES and file.profile.get("interleave") == "pixel"
        opening = uuid4().hex if shared else None
        variables = {
            name: _variable(file, path, dims, np.array(list(bands)), opening)
            for name, bands in layers.items()
        }
    dates = list(next(iter(layers.values())).values())
    if None not in dates:
        return _dated(xr.Dataset(variables, coords | {"time": pd.DatetimeIndex(dates)}, attrs), tags)
    if len(dates) > 1:
        raise AodgridError(
            f"Several bands of {path} have one name and no date. Name each like 2020_01_31_aod550."
        )
    if (date := date_in(path)) is None:
        return xr.Dataset(variables, coords, attrs).isel(time=0)
    # A scalar needs no index, which would take longer to build than the header takes to read.
    maps = {name: variable[0] for name, variable in variables.items()}
    return xr.Dataset(maps, coords | {"time": xr.Variable((), date.to_numpy())}, attrs)


def _as_exported(file: "DatasetReader", path: str, coords: dict[str, xr.Variable], note: Note) -> xr.Dataset:
    """What `export` wrote. Its encoding keeps the note, which names the files beside it."""
    shape, axes = (*note["shape"][:-2], file.height, file.width), list(coords)[:2]
    bands = np.arange(1, file.count + 1).reshape(shape[:-2])
    attrs = noted_attrs(note["attrs"])
    if file.nodata is not None and not np.isnan(file.nodata):
        attrs["_FillValue"] = file.nodata
    array = _Bands(path, bands, shape, np.dtype(note["dtype"]))
    variable = xr.Variable((*note["dims"][:-2], *axes), array.lazily(), attrs)
    small, noted = (
        {name: noted_variable(held) for name, held in note[key].items()} for key in ("small", "coords")
    )
    if all(dim in noted and np.array_equal(noted[dim], coords[dim]) for dim in axes):
        coords |= noted
    else:
        # Another tool has cut or warped the map, so only what does not lie on it still holds.
        coords |= {
            name: held for name, held in noted.items() if set(held.dims) <= set(variable.dims[:-2])
        } | coords
    ds = xr.Dataset({note["name"]: variable} | small, coords, noted_attrs(note["global"]))
    ds.encoding[NOTE] = note
    return ds


def _alpha(file: "DatasetReader") -> int | None:
    kinds = [kind.name for kind in file.colorinterp] if file.count > 1 else []
    return kinds.index("alpha") + 1 if "alpha" in kinds else None


def _dated(ds: xr.Dataset, tags: dict[str, str]) -> xr.Dataset:
    if "time" not in ds.indexes or ds["time"].dtype.kind != "M":
        return ds
    time = time_coordinate(ds.indexes["time"])
    time.attrs |= {key: tags[key] for key in ("frequency",) if key in tags}
    return ds.assign_coords(time=time)


def _exported(descriptions: tuple[str | None, ...]) -> tuple[str, dict[str, xr.Variable]] | None:
    """The layer and its axes, if bands such as ``aod550 quantile=0.9 time=2020-01-31`` fill a whole array."""
    rows = [re.split(r" (\w+)=", description or "") for description in descriptions]
    name, dims = rows[0][0], rows[0][1::2]
    if not name or any(row[0] != name or row[1::2] != dims for row in rows):
        return None
    places = [tuple(row[2::2]) for row in rows]
    labels = [list(dict.fromkeys(column)) for column in zip(*places, strict=True)]
    if math.prod(map(len, labels)) != len(places) or list(itertools.product(*labels)) != places:
        return None
    return name, {dim: xr.Variable(dim, _parsed(texts)) for dim, texts in zip(dims, labels, strict=True)}


def _parsed(texts: list[str]) -> np.ndarray:
    with suppress(ValueError):
        return pd.to_numeric(texts)
    with suppress(ValueError):
        return pd.to_datetime(texts, format="ISO8601").as_unit("ns").to_numpy()
    return np.array(texts)


def _coords(file: "DatasetReader", path: str) -> dict[str, xr.Variable]:
    grid = file.transform
    if file.crs is None or grid.b or grid.d:
        raise AodgridError(
            f"{path} has no CRS or a rotated grid. Warp it to a north-up grid, as gdalwarp does."
        )
    rows, columns = ("lat", "lon") if file.crs.is_geographic else ("y", "x")
    # Earth Engine labels the MODIS sinusoidal grid with the WGS 84 ellipsoid, but it lies on a sphere.
    crs = SINUSOIDAL if "MODIS Sinusoidal" in file.crs.wkt else file.crs.wkt
    return {
        rows: axis(rows, _centres(file, rows, grid.f, grid.e, file.height), abs(grid.e)),
        columns: axis(columns, _centres(file, columns, grid.c, grid.a, file.width), abs(grid.a)),
        "spatial_ref": crs_variable(crs),
    }


def _centres(file: "DatasetReader", dim: str, edge: float, step: float, size: int) -> np.ndarray:
    """The centres along an axis: the exact ones that `export` noted, unless the grid has changed since."""
    centres = np.round(edge + (np.arange(size) + 0.5) * step, 10)
    noted = np.array(json.loads(file.tags(ns="aodgrid").get(dim, "[]")), float)
    return noted if noted.size == size and np.allclose(noted, centres, 0, abs(step) / 100) else centres


def _band(description: str | None, band: int, count: int, path: str) -> tuple[str, pd.Timestamp | None]:
    """A band's layer, and its date if its name holds one."""
    for form in _DATED_BANDS:
        if match := form.fullmatch(description or ""):
            date = pd.to_datetime(match["date"].replace("_", "-"), errors="coerce")
            if date is not pd.NaT:
                return match["name"] or _layer_in(path), date
    return description or (_layer_in(path) if count == 1 else f"band_{band}"), None


def _layer_in(path: str) -> str:
    """The layer that a file's name shows. LAADS ends it with ``.<dataset>_<band>-<dataset>``."""
    stem = Path(path).stem
    for part in re.split(r"[-. ]", stem):
        words = part.split("_")
        spans = [(first, last) for first in range(len(words)) for last in range(len(words), first, -1)]
        for name in ("_".join(words[first:last]) for first, last in spans):
            if recognise(name) and not _other_meanings(part.replace(name, "")):
                return name
    if match := re.search(r"(?<![a-z])(ao[dt]|aer_od)(?![a-z])", stem, re.IGNORECASE):
        if words := _other_meanings(stem):
            return "_".join((match[0], *words))
        other = re.search(r"ao[dt][-_]?(0[48]\d|[3-9]\d\d)(?!\d)", stem, re.IGNORECASE)
        return other[0] if other else AOD
    return UNNAMED


def _other_meanings(text: str) -> list[str]:
    """The words that make a layer a flag, a count, a difference or a spread of the AOD that it names."""
    kinds = (Quantity.FLAG, Quantity.COUNT, Quantity.SIGNED)
    return [
        word
        for word in re.findall(r"[A-Za-z]{2,}", text)
        if word.lower() in _SPREADS or (word.lower() not in _HARMLESS and quantity_named(word, {}) in kinds)
    ]


def _variable(
    file: "DatasetReader", path: str, dims: tuple[str, ...], bands: np.ndarray, opening: str | None = None
) -> xr.Variable:
    first = int(bands.flat[0]) - 1
    dtype, tags = np.dtype(file.dtypes[first]), file.tags() | file.tags(first + 1)
    attrs = {key: tags[key] for key in _KEPT_TAGS if key in tags}
    attrs |= packing_tags(tags)
    scales = np.column_stack([file.scales, file.offsets])[bands.ravel() - 1]
    if (scales != scales[0]).any():
        raise AodgridError(
            f"The bands of one layer of {path} differ in scale. Save each date to its own file."
        )
    if tuple(scales[0]) != (1, 0):
        attrs["scale_factor"], attrs["add_offset"] = scales[0]
    fills = [*Packing.stated(attrs, dtype).fills, *([] if file.nodata is None else [file.nodata])]
    hidden, alpha = None, _alpha(file)
    if alpha or [flag.name for flag in file.mask_flag_enums[first]] == ["per_dataset"]:
        # A wider type has room for a fill that no value can equal.
        dtype = dtype if dtype.kind == "f" else np.result_type(dtype, np.int32)
        hidden = (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).min
        fills.append(hidden)
    if fills:
        attrs["_FillValue"] = fills
    array = _Bands(path, bands, (*bands.shape, file.height, file.width), dtype, hidden, alpha, opening)
    return xr.Variable(dims, array.lazily(), attrs)
