"""Simulated global maps, in the layouts of MODIS Level 3, MAIAC's grid and VIIRS Deep Blue Level 3."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from aodgrid.core.aliases import VIIRS_DEEP_BLUE
from aodgrid.core.errors import choose
from aodgrid.core.files import StrPath
from aodgrid.core.types import TimeLike
from aodgrid.simulate.field import SimulatedField, cloudiness, retrieved
from aodgrid.simulate.hdf4 import StoredDataset, modis_name, odl, pack, write_hdf4
from aodgrid.simulate.layouts import stored
from aodgrid.simulate.netcdf import write_netcdf

_FILL, _MAIAC_FILL = -9999, -28672
_LON, _LAT = np.arange(-179.5, 180, dtype="f4"), np.arange(89.5, -90, -1, dtype="f4")
_DIMS = ("YDim:mod08", "XDim:mod08")
_LAND_BANDS = ("Corrected_Optical_Depth_Land_Micron_Levels:mod08", (0.47, 0.55, 0.66))
_OCEAN_BANDS = (
    "Effective_Optical_Depth_Average_Ocean_Micron_Levels:mod08",
    (0.47, 0.55, 0.66, 0.86, 1.24, 1.63, 2.13),
)


def write_level3(
    folder: StrPath, *, times: Iterable[TimeLike], seed: int = 0, product: str = "MOD08_M3"
) -> list[Path]:
    """Write a simulated global map for each of ``times``.

    ``product`` is MOD08 or MYD08 with _D3 or _M3, MCD19A2CMG, or a name such as AERDB_D3_VIIRS_NOAA20.
    """
    product = choose("product", product, _WRITERS)
    monthly = "_M3" in product
    field, rng = (
        SimulatedField((-180, -90, 180, 90), seed),
        np.random.default_rng([seed, product.startswith("MOD")]),
    )
    lon, lat = np.meshgrid(_LON, _LAT)
    paths = []
    for time in map(pd.Timestamp, times):
        start = time.normalize().replace(day=1) if monthly else time.normalize()
        seen = (cloudiness(rng, lat.shape, 8) < (2 if monthly else 0.3)) & (np.abs(lat) < 70)
        aod = retrieved(rng, field(lon, lat, start)).clip(0)
        paths.append(_WRITERS[product](Path(folder), product, start, aod, seen))
    return paths


def _modis(folder: Path, product: str, start: pd.Timestamp, aod: np.ndarray, seen: np.ndarray) -> Path:
    axes = [StoredDataset("XDim", _LON, _DIMS[1:]), StoredDataset("YDim", _LAT, _DIMS[:1])]
    layers = _statistics(aod, seen, "_Mean" * (1 + product.endswith("M3")))
    metadata = odl(SHORTNAME=f'"{product}"', RANGEBEGINNINGDATE=f'"{start:%Y-%m-%d}"')
    return write_hdf4(folder / modis_name(product, start), axes + layers, {"CoreMetadata.0": metadata})


def _maiac(folder: Path, product: str, start: pd.Timestamp, aod: np.ndarray, seen: np.ndarray) -> Path:
    """Each degree becomes 20 by 20 cells, whose stored values rise by one to the east and to the south."""
    ramp = np.add.outer(*2 * [np.arange(20, dtype="i2")])[:, None] * seen[:, None, :, None]
    fine = (pack(aod, seen, _MAIAC_FILL)[:, None, :, None] + ramp).reshape(3600, 7200)
    layer = StoredDataset("AOD_055", fine, ("YDim:CMGgrid", "XDim:CMGgrid"), _MAIAC_FILL, (0, 6000), 0.001)
    return write_hdf4(folder / modis_name(product, start), [layer], {})


def _viirs(folder: Path, product: str, start: pd.Timestamp, aod: np.ndarray, seen: np.ndarray) -> Path:
    dims, aod, seen = ("Latitude_1D", "Longitude_1D"), aod[::-1].astype("f4"), seen[::-1]
    datasets = {
        dims[0]: (dims[0], _LAT[::-1], {"units": "degrees_north"}),
        dims[1]: (dims[1], _LON, {"units": "degrees_east"}),
        f"{VIIRS_DEEP_BLUE}_Mean": stored(dims, aod, -999, seen),
        "Aerosol_Optical_Thickness_550_Land_Mean": stored(dims, 0.9 * aod, -999, seen),
    }
    name = modis_name(product, start, "", "021" if product.endswith("21") else "002", "nc")
    return write_netcdf(folder / name, {"/": datasets}, {"product_name": name})


def _statistics(aod: np.ndarray, seen: np.ndarray, suffix: str) -> list[StoredDataset]:
    def layer(stem: str, values: np.ndarray, dims: tuple[str, ...] = _DIMS) -> StoredDataset:
        return StoredDataset(
            stem + suffix, pack(values, seen, _FILL), dims, _FILL, (-100, 5000), 0.001, {"units": "none"}
        )

    def spectral(stem: str, values: np.ndarray, dim: str, microns: tuple[float, ...]) -> StoredDataset:
        return layer(stem, values * 0.55 / np.reshape(microns, (-1, 1, 1)), (dim, *_DIMS))

    return [
        layer("AOD_550_Dark_Target_Deep_Blue_Combined", aod),
        layer("Aerosol_Optical_Depth_Land_Ocean", 1.1 * aod),
        layer("Deep_Blue_Aerosol_Optical_Depth_550_Land", 0.9 * aod),
        layer("Deep_Blue_Angstrom_Exponent_Land", 1.5 / (1 + aod)),
        layer("Cloud_Fraction", 0.8 / (1 + aod)),
        spectral("Aerosol_Optical_Depth_Land", 1.1 * aod, *_LAND_BANDS),
        spectral("Aerosol_Optical_Depth_Small_Ocean", 0.4 * aod, *_OCEAN_BANDS),
    ]


_WRITERS = {
    **{f"{name}08_{kind}": _modis for kind in ("D3", "M3") for name in ("MOD", "MYD")},
    **{
        f"AERDB_{kind}_VIIRS_{name}": _viirs for kind in ("D3", "M3") for name in ("SNPP", "NOAA20", "NOAA21")
    },
    "MCD19A2CMG": _maiac,
}
