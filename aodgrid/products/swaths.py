"""Where a swath's pixels lie. Every product's fill is outside the range of real positions."""

import numpy as np

from aodgrid.products.decoding import require_shape, shape_of
from aodgrid.products.files import GranuleFile
from aodgrid.products.record import Swath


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
