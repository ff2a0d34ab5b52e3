"""MODIS aerosol swaths at 10 km in Collection 7, which is netCDF with a group for each algorithm.

Dark Target and Deep Blue are laid out as for VIIRS, and Deep Blue now covers the ocean. The combined layer's
quality is 0 where there is no retrieval.
"""

from functools import partial

from aodgrid.core.aliases import COMBINED, alias
from aodgrid.products.algorithms import dark_target_layers, deep_blue_layers, graded_aod, usable
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.nasa import MODIS_PLATFORMS, name_pattern, parse_name, scan_times
from aodgrid.products.netcdf import NetcdfFile
from aodgrid.products.record import Product, Screen, cf_rule

_COMBINED_FLAGS = (f"{COMBINED}_QA_Flag_Land_Ocean",)
_GROUPS = {
    "Dark_Target_Deep_Blue_Combined": {
        alias(COMBINED): graded_aod(f"{COMBINED}_Land_Ocean", Screen(_COMBINED_FLAGS, usable, True))
    },
    "Deep_Blue": deep_blue_layers(),
    "Dark_Target": dark_target_layers("Land_Sea_Flag"),
}
# Each layer and its flags come from the group of its algorithm, whatever other groups use the same names.
_OWNERS = {
    "Longitude": "/geolocation_data",
    "Latitude": "/geolocation_data",
    "Scan_Start_Time": "/geophysical_data_Deep_Blue",
    **{
        name: f"/geophysical_data_{group}"
        for group, layers in _GROUPS.items()
        for layer in layers.values()
        for source in layer.sources.values()
        for name in (source.dataset, *(source.screen.flags if source.screen else ()))
    },
}

PRODUCTS = (
    Product(
        name="MxD04_L2.007",
        pattern=name_pattern("(?P<platform>M[OY]D)04_L2", "swath", "nc4?", collection="007"),
        parse=parse_name,
        open=partial(NetcdfFile, owners=_OWNERS),
        geometry=Swath("Longitude", "Latitude", 0.1, times=scan_times),
        layers={key: layer for layers in _GROUPS.values() for key, layer in layers.items()},
        platforms=MODIS_PLATFORMS,
        unpacking=cf_rule,
    ),
)
