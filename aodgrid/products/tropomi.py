"""Sentinel-5P TROPOMI Level 2: trace gases and the aerosol index, with each pixel's own corners.

``qa_value`` is a percentage stored in a byte, and is compared as that byte: 80 times its float32 scale is
less than 0.8.
"""

import re
from functools import partial

import numpy as np

from aodgrid.core.aliases import TROPOMI_NO2
from aodgrid.products.decoding import header_of, packing_of
from aodgrid.products.files import GranuleError, GranuleFile
from aodgrid.products.geometries.swaths import Swath
from aodgrid.products.nasa import stamp_seconds
from aodgrid.products.netcdf import NetcdfFile
from aodgrid.products.record import DAY_SECONDS, Granule, Layer, Product, Screen, Source, cf_rule

# From worst to best. PAL is a reprocessing that stood in until the official one, RPRO.
_STREAMS = ("NRTI", "OFFL", "PAL_", "RPRO")
_YEAR_2010 = 1262304000
# Noise makes many columns negative, and they belong in a mean. Those below this, in mol m-2, are outliers.
_LEAST_COLUMN = -0.001


def _parse_name(product: str, match: re.Match[str], path: str) -> Granule:
    start, end = stamp_seconds(match["start"]), stamp_seconds(match["end"])
    if not _YEAR_2010 < start <= end <= start + DAY_SECONDS:
        raise ValueError("it does not span an orbit")
    stream, collection = match["stream"], match["collection"]
    if (stream, match["processor"]) == ("PAL_", "020301"):
        # This one record is named 01 until mid-2021 and 02 after, and its processor is collection 02's.
        collection = "02"
    # Reprocessing makes a new collection, so the orbit alone says which files hold the same observations.
    version = _STREAMS.index(stream), collection, match["processor"], match["made"]
    rank = *version, not match["extra"], path
    return Granule(
        start, end, product, "s5p", collection, None, (match["orbit"],), rank, path, stream == "NRTI"
    )


def _scan_times(file: GranuleFile) -> np.ndarray:
    """``delta_time`` counts milliseconds from a midnight, for each row or for each pixel."""
    midnight = file.attributes("time_reference").get("time_reference_seconds_since_1970")
    if "time" in file.names:
        midnight = _YEAR_2010 + int(file.read("time").ravel()[0])
    if midnight is None:
        raise GranuleError(file.path, "does not say on which day its scans start")
    header_of(file, "delta_time")
    delta = packing_of(file, Source("delta_time"), cf_rule).unpack(file.read("delta_time"))
    return np.asarray(midnight + np.fmax.reduce(delta.reshape(len(delta), -1), axis=1).astype(float) / 1000)


def _at_least(percent: int, quality: np.ndarray) -> np.ndarray:
    # Tools that rewrite a granule can leave the quality unpacked.
    quality = np.rint(100 * quality) if quality.dtype.kind == "f" else quality
    return (quality >= percent) & (quality <= 100)


def _product(field: str, variable: str, dataset: str, percent: int, long_name: str, units: str) -> Product:
    screens = {
        "recommended": Screen(("qa_value",), partial(_at_least, percent)),
        "best": Screen(("qa_value",), partial(_at_least, 100)),
    }
    least = _LEAST_COLUMN if units == "mol m-2" else -np.inf
    sources = {rule: Source(dataset, screen, least=least) for rule, screen in screens.items()}
    attrs = {"long_name": long_name, "units": units}
    return Product(
        name=f"S5P_L2__{field}",
        pattern=re.compile(
            rf"S5P_(?P<stream>{'|'.join(_STREAMS)})_L2__{field:_<6}_(?P<start>\d{{8}}T\d{{6}})_"
            r"(?P<end>\d{8}T\d{6})_(?P<orbit>\d{5})_(?P<collection>\d\d)_(?P<processor>\d{6})_"
            r"(?P<made>\d{8}T\d{6})(?P<extra>[._ ].*)?\.nc4?"
        ),
        parse=_parse_name,
        open=NetcdfFile,
        geometry=Swath("longitude", "latitude", 0.05, ("longitude_bounds", "latitude_bounds"), _scan_times),
        layers={variable: Layer(variable, attrs, sources | {"all": Source(dataset)})},
        platforms=("s5p",),
        unpacking=cf_rule,
        screens=screens,
    )


PRODUCTS = (
    _product("NO2", "no2", TROPOMI_NO2, 76, "tropospheric NO2 column", "mol m-2"),
    _product("SO2", "so2", "sulfurdioxide_total_vertical_column", 51, "total SO2 column", "mol m-2"),
    _product("CO", "co", "carbonmonoxide_total_column", 51, "total CO column", "mol m-2"),
    _product("O3", "o3", "ozone_total_vertical_column", 51, "total O3 column", "mol m-2"),
    _product(
        "HCHO", "hcho", "formaldehyde_tropospheric_vertical_column", 51, "tropospheric HCHO column", "mol m-2"
    ),
    _product("CH4", "ch4", "methane_mixing_ratio_bias_corrected", 51, "column-mean CH4 mixing ratio", "1e-9"),
    _product(
        "AER_AI", "aerosol_index", "aerosol_index_354_388", 80, "aerosol index from 354 and 388 nm", "1"
    ),
)
