"""NOAA's VIIRS aerosol swaths (JRR-AOD) at 750 m, in granules of 85 seconds that can cross midnight.

Pixels are the instrument's own, in scans of 16 rows that overlap towards the swath's edges. There, up to four
rows of each scan are deleted on board, and hold no retrieval.
"""

import re

from aodgrid.core.aliases import AOD
from aodgrid.core.attributes import AOD_ATTRS
from aodgrid.products.algorithms import noaa_screens
from aodgrid.products.coverage import RowTimes
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.nasa import stamp_seconds
from aodgrid.products.netcdf import NetcdfFile
from aodgrid.products.record import DAY_SECONDS, Granule, Layer, Product, cf_rule, screened
from aodgrid.products.viirs import VIIRS_PLATFORMS

_PLATFORMS = {"npp": "snpp", "j01": "noaa20", "n20": "noaa20", "j02": "noaa21", "n21": "noaa21"}
_SCREENS = noaa_screens("QCAll")


def _parse_name(product: str, match: re.Match[str], path: str) -> Granule:
    start, end = (stamp_seconds(f"{match[key][:8]}T{match[key][8:]}") for key in ("start", "end"))
    if not start <= end < start + DAY_SECONDS:
        raise ValueError("it does not span a granule")
    platform, version = _PLATFORMS[match["platform"]], match["version"]
    rank = match["made"], not match["extra"], path
    return Granule(start, end, product, platform, version, None, (start, platform, version), rank, path)


PRODUCTS = (
    Product(
        name="JRR-AOD",
        # Each stamp ends in tenths of a second. The meaning of version 1's flags is not confirmed.
        pattern=re.compile(
            rf"JRR-AOD_(?P<version>v[2-9]r\d+)_(?P<platform>{'|'.join(_PLATFORMS)})_s(?P<start>\d{{14}})\d_"
            r"e(?P<end>\d{14})\d_c(?P<made>\d{15})(?P<extra>[._ ].*)?\.nc4?"
        ),
        parse=_parse_name,
        open=NetcdfFile,
        geometry=Swath("Longitude", "Latitude", 0.01, times=RowTimes("Latitude"), scan_rows=16),
        layers={"AOD550": Layer(AOD, AOD_ATTRS, screened("AOD550", _SCREENS))},
        platforms=VIIRS_PLATFORMS,
        unpacking=cf_rule,
        screens=_SCREENS,
    ),
)
