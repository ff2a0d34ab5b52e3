"""MODIS aerosol swaths at 10 km and 3 km to Collection 6.1: MOD04 from Terra and MYD04 from Aqua.

The combined layer follows the screening of Dark Target and of Deep Blue, each where it uses it.
"""

import numpy as np

from aodgrid.core.aliases import COMBINED, DEEP_BLUE, alias
from aodgrid.products.algorithms import dark_target_layers, graded_aod, usable
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.hdf4.file import Hdf4File
from aodgrid.products.nasa import MODIS_PLATFORMS, name_pattern, parse_name, scan_times
from aodgrid.products.record import Product, Screen


def _good(quality: np.ndarray) -> np.ndarray:
    return quality >= 2


_DARK_TARGET_LAYERS, _DEEP_BLUE_FLAGS = dark_target_layers("Land_sea_Flag"), (f"{DEEP_BLUE}_QA_Flag",)
_LAYERS = {
    alias(COMBINED): graded_aod(COMBINED, Screen((f"{COMBINED}_QA_Flag",), usable, True)),
    alias(DEEP_BLUE): graded_aod(
        f"{DEEP_BLUE}_Best_Estimate", Screen(_DEEP_BLUE_FLAGS, _good, True), DEEP_BLUE
    ),
    **_DARK_TARGET_LAYERS,
    DEEP_BLUE: graded_aod(DEEP_BLUE, Screen(_DEEP_BLUE_FLAGS, _good)),
}

PRODUCTS = tuple(
    Product(
        name=f"MxD04_{size}",
        pattern=name_pattern(f"(?P<platform>M[OY]D)04_{size}", "swath"),
        parse=parse_name,
        open=Hdf4File,
        geometry=Swath("Longitude", "Latitude", nominal, times=scan_times),
        layers=layers,
        platforms=MODIS_PLATFORMS,
    )
    for size, nominal, layers in (("L2", 0.1, _LAYERS), ("3K", 0.03, _DARK_TARGET_LAYERS))
)
