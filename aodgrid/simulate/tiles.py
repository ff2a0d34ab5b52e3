"""Simulated sinusoidal tiles in the HDF4 layouts of MAIAC (MCD19A2) and surface temperature (MOD11A1)."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aodgrid.core.errors import choose
from aodgrid.core.files import StrPath
from aodgrid.core.grid import EARTH_RADIUS, Box
from aodgrid.core.types import TimeLike
from aodgrid.cubes.mosaics.sinusoidal import on_map, tile_shares
from aodgrid.products.geometries.tiles import PIXELS, TILE_METRES, Tile, tile_name
from aodgrid.regions.geometry import from_box
from aodgrid.simulate.field import SimulatedField, cloudiness, patchy
from aodgrid.simulate.hdf4 import StoredDataset, modis_name, pack, write_hdf4

MAIAC_FILL = -28672
# AOD_QA from clear sky to cloud: best, one cloudy neighbour, beside cloud, possibly cloudy, cloudy.
_QA_WORDS = np.array([1, 865, 1057, 2818, 1283], np.uint16)
_CLOUD_EDGES = (0.35, 0.42, 0.5, 0.55)
_DUST = 1 << 14


def write_maiac(
    folder: StrPath,
    *,
    region: Box,
    days: Iterable[TimeLike],
    seed: int = 0,
    collection: str = "061",
    overpasses: int = 4,
) -> list[Path]:
    """Write a simulated MAIAC tile for each of ``days`` and each tile that ``region`` enters.

    Each overpass has a retrieval in about 70% of the pixels, with noise from pixel to pixel.
    """
    collection = choose("collection", collection, ("006", "061"))
    field, rng = SimulatedField(region, seed), np.random.default_rng(seed)
    paths = []
    for day in map(pd.Timestamp, days):
        for tile in sorted(tile_shares(on_map(from_box(region)))):
            lon, lat = _centres(tile)
            truth = field(lon, lat, day)
            cloud = np.stack([cloudiness(rng, truth.shape, 100) for _ in range(overpasses)])
            aod = truth * (1 + 0.04 * rng.standard_normal(cloud.shape, np.float32))
            qa = _QA_WORDS[np.digitize(cloud, _CLOUD_EDGES)] | np.where(aod > 0.6, _DUST, 0).astype(np.uint16)
            qa[:, np.abs(lon) > 180] = 0
            hours = np.linspace(10, 14, overpasses)
            stamps = [
                f"{day + pd.Timedelta(hours=(hour - lon[600, 600] / 15) % 24).floor('5min'):%Y%j%H%M}"
                + "TA"[int(hour > 12)]
                for hour in hours
            ]
            stored = pack(aod, (cloud < _CLOUD_EDGES[-1]) & (qa > 0), MAIAC_FILL)
            paths.append(write_maiac_tile(folder, day, tile, stored, qa, stamps, collection))
    return paths


def write_maiac_tile(
    folder: StrPath,
    day: TimeLike,
    tile: Tile,
    stored: np.ndarray,
    qa: np.ndarray,
    stamps: Sequence[str],
    collection: str = "061",
) -> Path:
    """Write stored AOD and its QA words, by overpass, row and column. A stamp is like ``20180321725T``."""
    fine, coarse = (tuple(f"{dim}:grid{size}km" for dim in ("Orbits", "YDim", "XDim")) for size in (1, 5))
    valid, unit = (-100, 5000 if collection == "006" else 6000), {"unit": "none"}
    blue = np.where(stored == MAIAC_FILL, stored, stored + stored // 5)
    layers = [
        StoredDataset("Optical_Depth_047", blue, fine, MAIAC_FILL, valid, 0.001, unit),
        StoredDataset("Optical_Depth_055", stored, fine, MAIAC_FILL, valid, 0.001, unit),
        StoredDataset("AOD_QA", qa, fine, 0, (0, 255) if collection == "006" else (1, 65535), None, unit),
        StoredDataset(
            "cosSZA", np.full_like(stored[:, ::5, ::5], 8000), coarse, MAIAC_FILL, (0, 10000), 0.0001, unit
        ),
    ]
    attrs = {
        "StructMetadata.0": _structure(tile, stored.shape[-1]),
        "Orbit_amount": len(stamps),
        "Orbit_time_stamp": "".join(f"{stamp}  " for stamp in stamps),
    }
    name = modis_name("MCD19A2", pd.Timestamp(day), tile_name(tile), collection)
    return write_hdf4(Path(folder) / name, layers, attrs)


def write_temperature(folder: StrPath, *, region: Box, days: Iterable[TimeLike], seed: int = 0) -> list[Path]:
    """Write a simulated MOD11A1 tile for each of ``days`` and each tile that ``region`` enters."""
    rng, dims = (
        np.random.default_rng(seed),
        tuple(f"{dim}:MODIS_Grid_Daily_1km_LST" for dim in ("YDim", "XDim")),
    )
    paths = []
    for day in map(pd.Timestamp, days):
        for tile in sorted(tile_shares(on_map(from_box(region)))):
            lat, layers = _centres(tile)[1], []
            summer = np.cos(2 * np.pi * (day.day_of_year - 200) / 365) * lat / 4
            for time, tropical in (("Day", 315), ("Night", 298)):
                kelvin = tropical - np.abs(lat) / 2 + summer + 2 * patchy(rng, lat.shape, 30)
                quality = np.digitize(cloudiness(rng, lat.shape, 100), (0.3, 0.6)).astype(np.uint8)
                stored = pack(kelvin, quality < 2, 0, 0.02).astype(np.uint16)
                layers.append(
                    StoredDataset(f"LST_{time}_1km", stored, dims, 0, (7500, 65535), 0.02, {"units": "K"})
                )
                layers.append(StoredDataset(f"QC_{time}", quality, dims, None, (0, 255)))
            path = Path(folder) / modis_name("MOD11A1", day, tile_name(tile))
            paths.append(write_hdf4(path, layers, {"StructMetadata.0": _structure(tile, PIXELS)}))
    return paths


def _centres(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    offsets = 10 * (np.arange(PIXELS, dtype=np.float32) + 0.5) / PIXELS
    x, lat = np.meshgrid(10 * tile[0] - 180 + offsets, 90 - 10 * tile[1] - offsets)
    return x / np.cos(np.radians(lat)), lat


def _structure(tile: Tile, pixels: int) -> str:
    left, top = (tile[0] - 18) * TILE_METRES, (9 - tile[1]) * TILE_METRES
    return (
        f"GROUP=GridStructure\n\tGROUP=GRID_1\n\t\tXDim={pixels}\n\t\tYDim={pixels}\n"
        f"\t\tUpperLeftPointMtrs=({left:.6f},{top:.6f})\n"
        f"\t\tLowerRightMtrs=({left + TILE_METRES:.6f},{top - TILE_METRES:.6f})\n"
        f"\t\tProjection=GCTP_SNSOID\n\t\tProjParams=({EARTH_RADIUS:.6f}{',0' * 12})\n\t\tSphereCode=-1\n"
        "\t\tGridOrigin=HDFE_GD_UL\n\tEND_GROUP=GRID_1\nEND_GROUP=GridStructure\nEND\n"
    )
