"""A scene as each aerosol algorithm stores it in netCDF."""

import numpy as np

from aodgrid.core.aliases import COMBINED, DARK_TARGET, DARK_TARGET_LAND, DARK_TARGET_OCEAN, VIIRS_DEEP_BLUE
from aodgrid.core.types import Attrs
from aodgrid.simulate.hdf4 import pack
from aodgrid.simulate.orbit import tai93
from aodgrid.simulate.scenes import Scene

# Dimensions, stored values and attributes, by a dataset's name, and those by the path of their group.
Datasets = dict[str, tuple]
Groups = dict[str, Datasets]
Dims = tuple[str, ...]

_LAND_MICRONS = 0.48, 0.55, 0.67, 2.25
_OCEAN_MICRONS = 0.48, 0.55, 0.67, 0.86, 1.24, 1.6, 2.25
# Of each scan's 16 rows, VIIRS deletes on board the outer two and the next two this far in from each edge.
_DELETED_COLUMNS = 1008, 640


def stored(dims: Dims, values: np.ndarray, fill: float, keep: np.ndarray | bool = True) -> tuple:
    """A dataset that holds ``fill`` wherever ``keep`` is False."""
    typed = values.dtype.type(fill)
    return dims, np.where(keep, values, typed), {"_FillValue": typed}


def deep_blue(scene: Scene, collection: str) -> Groups:
    """VIIRS Deep Blue. From version 2.1, the flags' fill is no longer 0."""
    dims = "Idx_Atrack", "Idx_Xtrack"
    retrievals = _deep_blue(scene, dims, 0 if collection < "021" else -999)
    return {"/": _places(scene, dims, "Longitude", "Latitude") | retrievals}


def dark_target(scene: Scene, collection: str) -> Groups:
    """VIIRS Dark Target. Its cloud mask has the instrument's own pixels, 8 by 8 to a retrieval."""
    dims = "number_of_lines_8x8", "number_of_pixels_8x8"
    clear = (scene.quality > 0).astype("i2").repeat(8, axis=0).repeat(8, axis=1)
    mask = {
        "Aerosol_Cldmask_Land_Ocean": stored(("number_of_lines_1x1", "number_of_pixels_1x1"), clear, -9999)
    }
    return {
        "/geolocation_data": _places(scene, dims, "longitude", "latitude"),
        "/geophysical_data": _dark_target(scene, dims) | mask,
    }


def collection_7(scene: Scene, collection: str) -> Groups:
    """MODIS Collection 7, with a group for each algorithm."""
    dims, good = ("number_of_lines_10x10", "number_of_pixels_10x10"), scene.quality >= 2
    combined = {
        f"{COMBINED}_Land_Ocean": stored(dims, scene.aod, -999, good),
        f"{COMBINED}_QA_Flag_Land_Ocean": stored(dims, (scene.quality * good).astype("i2"), -999),
    }
    return {
        "/geolocation_data": _places(scene, dims, "Longitude", "Latitude"),
        "/geophysical_data_Dark_Target": _dark_target(scene, dims),
        "/geophysical_data_Deep_Blue": _deep_blue(scene, dims, -999),
        "/geophysical_data_Dark_Target_Deep_Blue_Combined": combined,
    }


def noaa(scene: Scene, collection: str) -> Groups:
    """NOAA's VIIRS swaths, whose quality counts down from 3, no retrieval, to 0, high."""
    dims, (n_rows, n_columns) = ("Rows", "Columns"), scene.aod.shape
    row, column = np.ogrid[:n_rows, :n_columns]
    deleted = np.pad(_DELETED_COLUMNS, (0, 6))[np.minimum(row % 16, 15 - row % 16)]
    quality = scene.quality * (np.minimum(column, n_columns - 1 - column) >= deleted)
    *aod, attrs = stored(dims, scene.aod, -999.999, quality > 0)
    datasets = {
        "AOD550": (*aod, attrs | {"units": "1", "valid_range": np.array([-0.05, 5], "f4")}),
        "QCAll": stored(dims, (3 - quality).astype("i1"), -128),
    }
    return {"/": _places(scene, dims, "Longitude", "Latitude") | datasets}


def coverage(scene: Scene) -> Attrs:
    """The global attributes that date a granule."""
    ends = {"start": scene.start, "end": scene.end}
    return {f"time_coverage_{name}": f"{time:%Y-%m-%dT%H:%M:%SZ}" for name, time in ends.items()}


def _places(scene: Scene, dims: Dims, lon: str, lat: str) -> Datasets:
    return {lon: stored(dims, scene.lon, -999), lat: stored(dims, scene.lat, -999)}


def _deep_blue(scene: Scene, dims: Dims, flag_fill: int) -> Datasets:
    aod, quality = (0.9 * scene.aod).clip(0), scene.quality.astype("i4")
    clock = tai93(scene.start, (scene.end - scene.start).seconds, aod.shape)
    flags = {
        f"Aerosol_Optical_Thickness_QA_Flag_{name}": stored(dims, quality, flag_fill, own & (quality > 0))
        for name, own in (("Land", scene.land), ("Ocean", ~scene.land))
    }
    return {
        "Scan_Start_Time": stored(dims, clock, -999),
        VIIRS_DEEP_BLUE: stored(dims, aod, -999, quality >= 1),
        f"{VIIRS_DEEP_BLUE}_Best_Estimate": stored(dims, aod, -999, quality >= 2),
        **flags,
    }


def _dark_target(scene: Scene, dims: Dims) -> Datasets:
    seen = scene.quality > 0
    packing = {"_FillValue": np.int16(-9999), "scale_factor": np.float32(0.001), "units": "None"}
    attrs = packing | {"valid_range": np.array([-100, 5000], "i2")}

    def spectral(dim: str, microns: tuple[float, ...], keep: np.ndarray) -> tuple:
        values = scene.aod[..., None] * (0.55 / np.array(microns)).astype("f4")
        return (*dims, dim), pack(values, keep[..., None], -9999), attrs

    return {
        DARK_TARGET: (dims, pack(scene.aod, scene.quality >= np.where(scene.land, 3, 1), -9999), attrs),
        f"Image_{DARK_TARGET}": (dims, pack(scene.aod, seen, -9999), attrs),
        DARK_TARGET_LAND: spectral("Wavelength_Used_Land_2", _LAND_MICRONS, seen & scene.land),
        DARK_TARGET_OCEAN: spectral("Wavelength_Used_ALL", _OCEAN_MICRONS, seen & ~scene.land),
        "Land_Ocean_Quality_Flag": stored(dims, scene.quality.astype("i2"), -9999, seen),
        "Land_Sea_Flag": stored(dims, scene.land.astype("i2"), -9999),
    }
