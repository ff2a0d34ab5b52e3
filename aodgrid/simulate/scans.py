"""Simulated GOES ABI scans."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.files import StrPath

_ANGLE = 5.6e-5
_PACKING = {"scale_factor": np.float32(7.706e-5), "add_offset": np.float32(-0.05)}


def write_scan(
    folder: StrPath,
    time: str | pd.Timestamp,
    aod: np.ndarray,
    quality: np.ndarray | int = 0,
    *,
    corner: tuple[int, int] = (1700, -400),
    satellite: int = 16,
    longitude: float = -75.0,
) -> Path:
    """Write a small ABI-L2-AODC file with this map of AOD, which has NaN in its gaps, and this ``DQF``.

    The map's north-west ``corner`` lies that many pixels north and east of the nadir at ``longitude``.
    """
    start, unsigned = pd.Timestamp(time), {"_Unsigned": "true"}
    stamps = [f"{start + pd.Timedelta(minutes=later):%Y%j%H%M%S}0" for later in (0, 2, 4)]
    name = "OR_ABI-L2-AODC-M6_G{}_s{}_e{}_c{}.nc".format(satellite, *stamps)
    stored = np.where(
        np.isnan(aod), 65535, np.rint((aod - _PACKING["add_offset"]) / _PACKING["scale_factor"])
    )
    about = {"_FillValue": np.int16(-1), "valid_range": np.array([0, -6], "i2"), **_PACKING, **unsigned}
    flags = {"_FillValue": np.int8(-1), "standard_name": "status_flag", **unsigned}
    view = {
        "grid_mapping_name": "geostationary",
        "perspective_point_height": 35786023.0,
        "semi_major_axis": 6378137.0,
        "semi_minor_axis": 6356752.31414,
        "longitude_of_projection_origin": longitude,
        "sweep_angle_axis": "x",
    }
    variables = {
        "AOD": (("y", "x"), stored.astype("u2").view("i2"), about),
        "DQF": (("y", "x"), np.where(np.isnan(aod), 3, quality).astype("i1"), flags),
        "goes_imager_projection": ((), np.int32(0), view),
    }
    axes = {
        dim: (
            dim,
            np.arange(size, dtype="i2"),
            {"scale_factor": np.float32(way * _ANGLE), "add_offset": np.float32((edge + way / 2) * _ANGLE)},
        )
        for dim, size, edge, way in zip("yx", aod.shape, corner, (-1, 1), strict=True)
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder) / name
    xr.Dataset(variables, axes, {"dataset_name": name}).to_netcdf(path, encoding={"AOD": {"zlib": True}})
    return path
