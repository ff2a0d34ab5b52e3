"""Aerosol products that aodgrid knows by their file names but does not read."""

import re
from pathlib import PurePath

from aodgrid.core.errors import AodgridError

_REGRID = "Screen it by its quality flag and regrid it, as Satpy can, then open the grid."
_MAIAC = "Use the MODIS MAIAC tiles, MCD19A2."
_DEEP_BLUE = "Use the VIIRS Deep Blue swaths, AERDB_L2_VIIRS."

# How a file's name starts, the product, and what to do.
_UNREAD = (
    (r"M[OY]D0[48]_\w+\.A\d{7}(\.\d{4})?\.007\.", "MODIS Collection 7", "Use Collection 6.1 (061)."),
    (r"[A-Z]{2}_ABI-L2-", "GOES ABI Level 2 other than AODC and AODF", _REGRID),
    (r"AERDT_L2_VIIRS", "VIIRS Dark Target (AERDT_L2)", _DEEP_BLUE),
    (r"AERD[BT]_[DM]3_|AER_DBDT_", "VIIRS Deep Blue or Dark Target Level 3, in this layout", _DEEP_BLUE),
    (r"XAERDT_L2_", "the multi-sensor Dark Target record (XAERDT_L2)", "Use MOD04_L2 or MYD04_L2."),
    (r"JRR-AOD_", "NOAA's VIIRS swaths (JRR-AOD)", _DEEP_BLUE),
    (r"MCD19A2CMG\.", "MAIAC on the 0.05 degree grid (MCD19A2CMG)", _MAIAC),
    (r"(VNP|VJ[12])19A2\.", "VIIRS MAIAC (VNP19A2, VJ119A2)", _MAIAC),
    (r"M[OY]D08_E3\.", "MODIS's 8-day Level 3 (MOD08_E3)", "Use MOD08_D3 with freq='8D-JAN'."),
    (r"(NC_)?H0[89]_\d{8}_\d{4}_\w\wARP", "JAXA's Himawari aerosol product, in this layout", _REGRID),
    (r"GK2_GEMS_L2_", "GEMS Level 2", _REGRID),
    (r"PACE_(OCI|HARP2|SPEXONE)\.", "PACE, in this layout", _REGRID),
    (r"MISR_AM1_AS_AEROSOL", "MISR Level 2", "Use MISR's Level 3 maps in NetCDF."),
    (r"OMI-Aura_L[23]", "OMI in HDF-EOS5", "Get it as NetCDF from the subsetter of GES DISC."),
    (r"CAL_LID_L[23]", "CALIPSO's lidar profiles", "Export its column AOD as a table, for open_series."),
)


def refuse_unread(path: str) -> None:
    """Raise, if the file is named like a product that aodgrid does not read."""
    for pattern, product, fix in _UNREAD:
        if re.match(pattern, PurePath(path).name):
            raise AodgridError(f"{path} is of a product that aodgrid does not read: {product}. {fix}")
