"""MODIS aerosol swaths at 10 km and 3 km: MOD04 from Terra and MYD04 from Aqua.

Quality runs from 0 (bad) to 3 (very good). The producers advise 3 over land and 1 or more over ocean for Dark
Target, and 2 or more for Deep Blue. The combined layer follows each where it uses it.
"""

import numpy as np

from aodgrid.core.aliases import AOD, COMBINED, DARK_TARGET, DARK_TARGET_LAND, DEEP_BLUE, alias
from aodgrid.core.attributes import AOD_ATTRS
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.hdf4.file import Hdf4File
from aodgrid.products.nasa import MODIS_PLATFORMS, name_pattern, parse_name, scan_times
from aodgrid.products.record import Layer, Product, Screen, Source

_QUALITY = "Land_Ocean_Quality_Flag"
_LAND = 1
# Collection 7 is netCDF under the same names. It is recognised so that it can be refused by name.
_SUFFIX = r"hdf|(?<=\.007\.\d{13}\.)nc"


def _usable(quality: np.ndarray) -> np.ndarray:
    return quality >= 1


def _good(quality: np.ndarray) -> np.ndarray:
    return quality >= 2


def _very_good(quality: np.ndarray) -> np.ndarray:
    return quality == 3


def _advised(quality: np.ndarray, surface: np.ndarray) -> np.ndarray:
    return _very_good(quality) | (_usable(quality) & (surface != _LAND))


def _aod(dataset: str, advice: Screen, unscreened: str | None = None, band: int | None = None) -> Layer:
    sources = {
        "recommended": Source(dataset, advice, band, packed=True),
        "best": Source(dataset, Screen(advice.flags[:1], _very_good), band, packed=True),
        "all": Source(unscreened or dataset, None, band, packed=True),
    }
    return Layer(AOD, AOD_ATTRS, sources)


_DARK_TARGET_FLAGS, _DEEP_BLUE_FLAGS = (_QUALITY, "Land_sea_Flag"), (f"{DEEP_BLUE}_QA_Flag",)
_DARK_TARGET_LAYERS = {
    alias(DARK_TARGET): _aod(DARK_TARGET, Screen(_DARK_TARGET_FLAGS, _advised, True), f"Image_{DARK_TARGET}"),
    f"Image_{DARK_TARGET}": _aod(f"Image_{DARK_TARGET}", Screen(_DARK_TARGET_FLAGS, _advised)),
    DARK_TARGET_LAND: _aod(DARK_TARGET_LAND, Screen((_QUALITY,), _very_good), band=1),
    "Effective_Optical_Depth_Average_Ocean": _aod(
        "Effective_Optical_Depth_Average_Ocean", Screen((_QUALITY,), _usable), band=1
    ),
}
_LAYERS = {
    alias(COMBINED): _aod(COMBINED, Screen((f"{COMBINED}_QA_Flag",), _usable, True)),
    alias(DEEP_BLUE): _aod(f"{DEEP_BLUE}_Best_Estimate", Screen(_DEEP_BLUE_FLAGS, _good, True), DEEP_BLUE),
    **_DARK_TARGET_LAYERS,
    DEEP_BLUE: _aod(DEEP_BLUE, Screen(_DEEP_BLUE_FLAGS, _good)),
}

PRODUCTS = tuple(
    Product(
        name=f"MxD04_{size}",
        pattern=name_pattern(f"(?P<platform>M[OY]D)04_{size}", "swath", _SUFFIX),
        parse=parse_name,
        open=Hdf4File,
        geometry=Swath("Longitude", "Latitude", nominal, times=scan_times),
        layers=layers,
        platforms=MODIS_PLATFORMS,
    )
    for size, nominal, layers in (("L2", 0.1, _LAYERS), ("3K", 0.03, _DARK_TARGET_LAYERS))
)
