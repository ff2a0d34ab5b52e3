"""Aerosol products that aodgrid knows by their file names but does not read."""

import re
from pathlib import PurePath

from aodgrid.core.errors import AodgridError

_REGRID = "Screen it by its quality flag and regrid it, as Satpy can, then open the grid."
_RENAME = "Screen it by its quality flag, and save it as a regular grid under another name for open_cube."
_DEEP_BLUE = "Use the VIIRS Deep Blue swaths or maps, AERDB_L2_VIIRS or AERDB_D3_VIIRS."

# How a file's name starts, the product, and what to do. These hold retrievals of every quality, so they are
# refused even where they would open as a plain grid.
_UNSCREENED = (
    (r"(VNP|VJ[12])19A2\w*\.", "VIIRS MAIAC (VNP19A2, VJ119A2)", "Use the MODIS MAIAC tiles, MCD19A2."),
    (r"(NC_)?H0[89]_\d{8}_\d{4}_\w\wARP", "JAXA's Himawari aerosol product", _RENAME),
    (r"GK2B?_GEMS_L[23]_", "GEMS", _RENAME),
    (r"PACE_(OCI|HARP2|SPEXONE)\.", "PACE", _RENAME),
    (r"JRR-AOD_v1r", "version 1 of NOAA's VIIRS swaths (JRR-AOD)", "Use version 2 or later."),
)
_UNREAD = (
    *_UNSCREENED,
    (
        r"M[OY]D0(4_3K|8_\w+|4_L2(?=.*\.hdf$))\.A\d{7}(\.\d{4})?\.007\.",
        "MODIS Collection 7, other than the 10 km swaths in netCDF",
        "Use those, or Collection 6.1 (061).",
    ),
    (r"[A-Z]{2}_ABI-L2-", "GOES ABI Level 2 other than AODC and AODF", _REGRID),
    (r"AERDT_[DM]3_|AER_DBDT_", "VIIRS Dark Target or merged Level 3, in this layout", _DEEP_BLUE),
    (r"XAERDT_L2_", "the multi-sensor Dark Target record (XAERDT_L2)", "Use MOD04_L2 or AERDT_L2_VIIRS."),
    (r"M[OY]D08_E3\.", "MODIS's 8-day Level 3 (MOD08_E3)", "Use MOD08_D3 with freq='8D-JAN'."),
    (r"MISR_AM1_AS_AEROSOL", "MISR Level 2", "Use MISR's Level 3 maps in NetCDF."),
    (r"OMI-Aura_L[23]", "OMI in HDF-EOS5", "Get it as NetCDF from the subsetter of GES DISC."),
    (r"CAL_LID_L[23]", "CALIPSO's lidar profiles", "Export its column AOD as a table, for open_series."),
)
# Any other kind of file, such as a GeoTIFF, is someone's conversion.
_PRODUCERS_SUFFIXES = (".nc", ".nc4", ".h5", ".he5", ".hdf")


def refuse_unread(path: str) -> None:
    """Raise, if the file is named like a product that aodgrid does not read."""
    _refuse(path, _UNREAD)


def refuse_unscreened(path: str) -> None:
    """Raise, if the file is named like a product that would give wrong values as a plain grid or series."""
    if path.lower().endswith(_PRODUCERS_SUFFIXES):
        _refuse(path, _UNSCREENED)


def _refuse(path: str, products: tuple[tuple[str, str, str], ...]) -> None:
    for pattern, product, fix in products:
        if re.match(pattern, PurePath(path).name):
            raise AodgridError(f"{path} is of a product that aodgrid does not read: {product}. {fix}")
