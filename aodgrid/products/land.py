"""MODIS land tiles: daily surface temperature (MOD11A1, MYD11A1) and reflectance (MOD09GA, MYD09GA).

Bits 0-1 of a temperature's quality byte are 0 for good quality, 1 for other quality, and 2 or 3 where none
was produced.
"""

import numpy as np

from aodgrid.core.types import Attrs
from aodgrid.products.geometries.tiles import Tiles
from aodgrid.products.hdf4.file import Hdf4File
from aodgrid.products.nasa import MODIS_PLATFORMS, name_pattern, parse_name
from aodgrid.products.record import Layer, Product, Screen, cf_rule, modis_rule, screened


def _produced(quality: np.ndarray) -> np.ndarray:
    return quality & 3 <= 1


def _good(quality: np.ndarray) -> np.ndarray:
    return quality & 3 == 0


def _temperature(time: str) -> Layer:
    name, flags = f"LST_{time}_1km", (f"QC_{time}",)
    screens = {"recommended": Screen(flags, _produced, True), "best": Screen(flags, _good), "all": None}
    attrs = {
        "standard_name": "surface_temperature",
        "long_name": f"land surface temperature by {time.lower()}",
    }
    return Layer(name, attrs | {"units": "K"}, screened(name, screens, packed=True))


def _reflectance_rule(scale: float, offset: float, attrs: Attrs) -> tuple[float, float]:
    """A reflectance's ``scale_factor``, 10000, is a divisor. The other layers' are factors."""
    return modis_rule(
        1 / scale if attrs.get("units") == "reflectance" and scale > 1 else scale, offset, attrs
    )


PRODUCTS = (
    Product(
        name="MxD11A1",
        pattern=name_pattern("(?P<platform>M[OY]D)11A1", "tile"),
        parse=parse_name,
        open=Hdf4File,
        geometry=Tiles(),
        layers={layer.variable: layer for layer in map(_temperature, ("Day", "Night"))},
        platforms=MODIS_PLATFORMS,
        unpacking=cf_rule,
    ),
    # It has no screened layers, so it opens singly and is not mosaicked.
    Product(
        name="MxD09GA",
        pattern=name_pattern("(?P<platform>M[OY]D)09GA", "tile"),
        parse=parse_name,
        open=Hdf4File,
        geometry=Tiles(),
        layers={},
        platforms=MODIS_PLATFORMS,
        unpacking=_reflectance_rule,
    ),
)
