"""VIIRS Deep Blue aerosol swaths (AERDB_L2) at 6 km, the successor to MODIS.

Quality is 1 (poor), 2 (moderate) or 3 (good), in one flag for land and one for ocean. The best estimate holds
the retrievals of quality 2 or more, with one value for a coastal pixel that has both.
"""

import numpy as np

from aodgrid.core.aliases import AOD, VIIRS_DEEP_BLUE, alias
from aodgrid.core.attributes import AOD_ATTRS
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.nasa import name_pattern, parse_name, scan_times
from aodgrid.products.netcdf import NetcdfFile
from aodgrid.products.record import Layer, Product, Screen, Source, cf_rule

_BEST = f"{VIIRS_DEEP_BLUE}_Best_Estimate"
_FLAGS = ("Aerosol_Optical_Thickness_QA_Flag_Land", "Aerosol_Optical_Thickness_QA_Flag_Ocean")


def _good(land: np.ndarray, ocean: np.ndarray) -> np.ndarray:
    return (land == 3) | (ocean == 3)


_SOURCES = {
    "recommended": Source(_BEST),
    "best": Source(_BEST, Screen(_FLAGS, _good)),
    "all": Source(VIIRS_DEEP_BLUE),
}

PRODUCTS = (
    Product(
        name="AERDB_L2_VIIRS",
        pattern=name_pattern("AERDB_L2_VIIRS_(?P<platform>SNPP|NOAA2[01])", "swath", "nc4?"),
        parse=parse_name,
        open=NetcdfFile,
        geometry=Swath("Longitude", "Latitude", 0.06, times=scan_times),
        layers={alias(_BEST): Layer(AOD, AOD_ATTRS, _SOURCES)},
        platforms=("snpp", "noaa20", "noaa21"),
        unpacking=cf_rule,
    ),
)
