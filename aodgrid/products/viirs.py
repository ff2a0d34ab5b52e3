"""NASA's VIIRS aerosol products, the successors to MODIS.

Deep Blue (AERDB_L2) and Dark Target (AERDT_L2) are swaths at 6 km. Deep Blue's daily and monthly maps at one
degree (AERDB_D3, AERDB_M3) average its best estimates, and carry no flags.
"""

from functools import partial

from aodgrid.core.aliases import AOD, VIIRS_DEEP_BLUE, alias
from aodgrid.core.attributes import AOD_ATTRS
from aodgrid.products.algorithms import dark_target_layers, deep_blue_layers
from aodgrid.products.coverage import RowTimes
from aodgrid.products.geometries.globes import Globe
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.nasa import name_pattern, parse_month, parse_name, scan_times
from aodgrid.products.netcdf import NetcdfFile
from aodgrid.products.record import PRESCREENED, Layer, Product, cf_rule, screened

VIIRS_PLATFORMS = ("snpp", "noaa20", "noaa21")

_PLATFORM = "(?P<platform>SNPP|NOAA2[01])"
_MEAN = f"{VIIRS_DEEP_BLUE}_Mean"
_product = partial(Product, open=NetcdfFile, platforms=VIIRS_PLATFORMS, unpacking=cf_rule)

PRODUCTS = (
    _product(
        name="AERDB_L2_VIIRS",
        pattern=name_pattern(f"AERDB_L2_VIIRS_{_PLATFORM}", "swath", "nc4?"),
        parse=parse_name,
        geometry=Swath("Longitude", "Latitude", 0.06, times=scan_times),
        layers=deep_blue_layers(),
    ),
    _product(
        name="AERDT_L2_VIIRS",
        pattern=name_pattern(f"AERDT_L2_VIIRS_{_PLATFORM}", "swath", "nc4?"),
        parse=parse_name,
        geometry=Swath("longitude", "latitude", 0.06, times=RowTimes("latitude")),
        layers=dark_target_layers("Land_Sea_Flag"),
    ),
    *(
        _product(
            name=f"AERDB_{kind}_VIIRS",
            # A subset is no longer a global map. It needs no screening, and so opens as any other grid.
            pattern=name_pattern(f"AERDB_{kind}_VIIRS_{_PLATFORM}", "globe", "nc", subsets=False),
            parse=parse,
            geometry=Globe(step, axes=("Latitude_1D", "Longitude_1D")),
            layers={alias(_MEAN): Layer(AOD, AOD_ATTRS, screened(_MEAN, PRESCREENED))},
        )
        for kind, step, parse in (("D3", "D", parse_name), ("M3", "MS", parse_month))
    ),
)
