"""Where a swath's pixels lie. Every product's fill is outside the range of real positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from aodgrid.core.grid import AXIS_ATTRS
from aodgrid.products.coverage import RowTimes
from aodgrid.products.decoding import header_of, require_shape, shape_of
from aodgrid.products.files import GranuleFile
from aodgrid.products.geometries.placing import CLOCKS, sizes_of
from aodgrid.products.record import Geometry, Granule, Lazy, Placed


@dataclass(frozen=True)
class Swath(Geometry):
    """Pixels in scan order. ``nominal`` is their size at nadir, in degrees."""

    lon: str
    lat: str
    nominal: float
    corners: tuple[str, str] | None = None
    # The time of each row, in seconds since 1970 in UTC.
    times: Callable[[GranuleFile], np.ndarray] | None = None
    # The rows of one scan, where scans overlap so far that a pixel's neighbours must be those of its own.
    scan_rows: int | None = None

    def band_axis(self, file: GranuleFile, name: str) -> int:
        return 2 * (header_of(file, name).dims[:2] == header_of(file, self.lat).dims)

    def place(
        self, variables: dict[str, xr.Variable], file: GranuleFile, granule: Granule, lazy: Lazy
    ) -> Placed:
        sizes, coords = sizes_of(file, self.lat), {}
        for axis, name in enumerate(("lon", "lat")):
            attrs = {key: value for key, value in AXIS_ATTRS[name].items() if key != "axis"}
            coords[name] = lazy(partial(_read_position, swath=self, axis=axis), sizes, "f4", attrs)
        # A subset may have lost its clock, and still opens.
        dated = (
            self.times.are_stated(file) if isinstance(self.times, RowTimes) else set(CLOCKS) & set(file.names)
        )
        if self.times is not None and dated:
            attrs = {"standard_name": "time", "long_name": "start of the scan, in UTC"}
            coords["time"] = lazy(partial(_read_times, times=self.times), sizes[:1], "M8[ns]", attrs)
        return variables, coords


def read_latitudes(file: GranuleFile, name: str, rank: int = 2) -> np.ndarray:
    """Latitudes in float32 by row and column, and at rank 3 by corner. Missing ones are NaN."""
    shape = shape_of(file, name)
    require_shape(file, name, shape, (*(*shape, 1, 1)[:2], 4)[:rank])
    lat = _degrees(file, name)
    np.copyto(lat, np.nan, where=np.abs(lat) > 90)
    return lat


def read_longitudes(file: GranuleFile, name: str, lat: np.ndarray) -> np.ndarray:
    """The longitudes that go with ``lat``. Where one is missing, ``lat`` is set to NaN."""
    require_shape(file, name, shape_of(file, name), lat.shape)
    lon = _degrees(file, name)
    np.copyto(lat, np.nan, where=~(np.abs(lon) <= 360))
    return lon


def read_centres(file: GranuleFile, swath: Swath) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes of the pixels' centres. The latitude is NaN where either is missing."""
    lat = read_latitudes(file, swath.lat)
    return read_longitudes(file, swath.lon, lat), lat


def _degrees(file: GranuleFile, name: str) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return file.read(name).astype(np.float32)


def _read_position(file: GranuleFile, swath: Swath, axis: int) -> np.ndarray:
    centres = read_centres(file, swath)
    return np.where(np.isnan(centres[1]), np.nan, centres[axis])


def _read_times(file: GranuleFile, times: Callable[[GranuleFile], np.ndarray]) -> np.ndarray:
    return np.rint(times(file) * 1000).astype("datetime64[ms]").astype("datetime64[ns]")
