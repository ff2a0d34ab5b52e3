"""Simulated MODIS aerosol swaths, with the names, geometry and HDF4 layout of the real ones."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from aodgrid.core.errors import choose
from aodgrid.core.files import StrPath
from aodgrid.core.grid import Box
from aodgrid.core.types import TimeLike
from aodgrid.simulate.field import SimulatedField, cloudiness, retrieved
from aodgrid.simulate.hdf4 import StoredDataset, modis_name, odl, pack, write_hdf4
from aodgrid.simulate.orbit import RADIUS_KM, ground_points, look_angles, overpasses, tai93

_DIMS = ("Cell_Along_Swath:mod04", "Cell_Across_Swath:mod04")
_FILL = -9999
_SCALE = float(np.float32(0.001))
_COMBINED = "AOD_550_Dark_Target_Deep_Blue_Combined"
_DEEP_BLUE = "Deep_Blue_Aerosol_Optical_Depth_550_Land"


def write_swaths(
    folder: StrPath,
    *,
    region: Box,
    times: Iterable[TimeLike],
    seed: int = 0,
    product: str = "MOD04_L2",
    clear: bool = False,
) -> list[Path]:
    """Write one simulated overpass of ``region`` for each of ``times``, and return the files.

    A region up to 15 degrees across takes one granule, and a larger one several. About a quarter of the
    pixels are cloudy, or a few in a hundred if ``clear``. ``product`` is MOD04_L2, MYD04_L2, MOD04_3K or
    MYD04_3K.
    """
    product = choose("product", product, ("MOD04_L2", "MYD04_L2", "MOD04_3K", "MYD04_3K"))
    terra, pixel_km = product.startswith("MOD"), 3 if product.endswith("3K") else 10
    field, rng = SimulatedField(region, seed), np.random.default_rng([seed, terra])
    arcs = _arcs(pixel_km)
    paths = []
    for start, centre in overpasses(region, times, 10.5 if terra else 13.5, 5, rng):
        lon, lat = ground_points(centre, 192 if terra else 348, *arcs)
        layers = _geolocation(lon, lat, start) + _aerosol(field(lon, lat, start), pixel_km, clear, rng)
        path = Path(folder) / modis_name(product, start, f"{start:%H%M}")
        paths.append(write_hdf4(path, layers, {"CoreMetadata.0": _metadata(product, start, lon, lat)}))
    return paths


def _arcs(pixel_km: int) -> tuple[np.ndarray, np.ndarray]:
    across, stretch = look_angles(1354 // pixel_km, 55, 705)
    # A scan sweeps ten 1 km lines, which fan out with range so that scans overlap: the bow-tie.
    scan, line = np.divmod(pixel_km * np.arange(2030 // pixel_km)[:, None] + pixel_km // 2, 10)
    return (10 * (scan - 101) + (line - 4.5) * stretch) / RADIUS_KM, across


def _geolocation(lon: np.ndarray, lat: np.ndarray, start: pd.Timestamp) -> list[StoredDataset]:
    clock = {"units": "Seconds since 1993-1-1 00:00:00.0 0"}
    return [
        StoredDataset("Longitude", lon, _DIMS, -999.0, (-180.0, 180.0), 1.0, {"units": "Degrees_east"}),
        StoredDataset("Latitude", lat, _DIMS, -999.0, (-90.0, 90.0), 1.0, {"units": "Degrees_north"}),
        StoredDataset("Scan_Start_Time", tai93(start, 300, lat.shape), _DIMS, -999.0, None, 1.0, clock),
    ]


def _aerosol(truth: np.ndarray, pixel_km: int, clear: bool, rng: np.random.Generator) -> list[StoredDataset]:
    cloud = cloudiness(rng, truth.shape, 120 / pixel_km) - 1.2 * clear
    quality = (3 - np.digitize(cloud, [0.7, 0.8, 0.9])).astype(np.int16)
    # Cloud edges brighten a retrieval, which is why low quality is screened out.
    aod = (retrieved(rng, truth) + 0.1 * (3 - quality)).clip(-0.05, 5)

    def depth(name: str, values: np.ndarray, least_quality: int) -> StoredDataset:
        stored = pack(values, quality >= least_quality, _FILL)
        return StoredDataset(name, stored, _DIMS, _FILL, (-100, 5000), _SCALE, {"units": "None"})

    layers = [
        StoredDataset("Land_sea_Flag", np.ones_like(quality), _DIMS, _FILL, (0, 1), 1.0),
        StoredDataset(
            "Land_Ocean_Quality_Flag", np.where(quality, quality, _FILL), _DIMS, _FILL, (0, 3), 1.0
        ),
        depth("Optical_Depth_Land_And_Ocean", aod, 3),
        depth("Image_Optical_Depth_Land_And_Ocean", aod, 1),
    ]
    if pixel_km == 3:
        return layers
    return [
        *layers,
        depth(_DEEP_BLUE, aod.clip(0), 1),
        depth(f"{_DEEP_BLUE}_Best_Estimate", aod.clip(0), 2),
        StoredDataset(f"{_DEEP_BLUE}_QA_Flag", quality, _DIMS, 0, (0, 3), 1.0),
        depth(_COMBINED, aod, 2),
        StoredDataset(f"{_COMBINED}_QA_Flag", quality * (quality >= 2), _DIMS, _FILL, (0, 3), 1.0),
    ]


def _metadata(product: str, start: pd.Timestamp, lon: np.ndarray, lat: np.ndarray) -> str:
    unwrapped = min(lon, lon % 360, key=np.ptp)
    west, east = ((edge + 180) % 360 - 180 for edge in (unwrapped.min(), unwrapped.max()))
    return odl(
        SHORTNAME=f'"{product}"',
        VERSIONID=61,
        RANGEBEGINNINGDATE=f'"{start:%Y-%m-%d}"',
        RANGEBEGINNINGTIME=f'"{start:%H:%M:%S.%f}"',
        WESTBOUNDINGCOORDINATE=west if np.ptp(unwrapped) < 180 else -180,
        EASTBOUNDINGCOORDINATE=east if np.ptp(unwrapped) < 180 else 180,
        SOUTHBOUNDINGCOORDINATE=lat.min(),
        NORTHBOUNDINGCOORDINATE=lat.max(),
    )
