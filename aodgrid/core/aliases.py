"""Layers that producers publish, as their names appear in granules, grids and tables."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

AOD = "aod550"

# Datasets that the product records read from granules, and that grids and tables carry under the same names.
COMBINED = "AOD_550_Dark_Target_Deep_Blue_Combined"
DARK_TARGET = "Optical_Depth_Land_And_Ocean"
DARK_TARGET_LAND = "Corrected_Optical_Depth_Land"
DARK_TARGET_OCEAN = "Effective_Optical_Depth_Average_Ocean"
DEEP_BLUE = "Deep_Blue_Aerosol_Optical_Depth_550_Land"
LEVEL_3_DARK_TARGET = "Aerosol_Optical_Depth_Land_Ocean"
LEVEL_3_LAND = "Aerosol_Optical_Depth_Land"
MAIAC_550, MAIAC_470 = "Optical_Depth_055", "Optical_Depth_047"
MAIAC_UNCERTAINTY, MAIAC_VAPOUR = "AOD_Uncertainty", "Column_WV"
VIIRS_DEEP_BLUE = "Aerosol_Optical_Thickness_550_Land_Ocean"
TROPOMI_NO2 = "nitrogendioxide_tropospheric_column"

_MEAN = r"(_QA)?(_Mean){0,2}"
# Earth Engine adds its reducer's name to a band's, and MOD08 a statistic's. All keep the stored scale.
_TYPICAL = "mean|median|first|mode|p50"
_EXTREME = r"min(imum)?|max(imum)?|last|p\d{1,3}"
_SPREAD = "std_?dev|std|std_deviation|standard_deviation"
_REDUCED = re.compile(rf"(?P<layer>.+)_({_TYPICAL}|(?P<extreme>{_EXTREME})|(?P<spread>{_SPREAD}))", re.I)


@dataclass(frozen=True)
class LayerAlias:
    """A producer's layer. ``scale`` and ``valid``, the range of stored values, serve files that lost them."""

    pattern: str
    name: str | None = field(default=None, compare=False)
    alias: str | None = field(default=None, compare=False)
    scale: float | None = None
    valid: tuple[int, int] = (-100, 5000)
    spread: bool = field(default=False, compare=False)

    @property
    def is_aod(self) -> bool:
        return not self.spread and bool(
            re.search("Optical_(Depth|Thickness)|AOD_550|TOTEXTTAU", self.pattern)
        )


# In order of preference. Giovanni puts the product and its version before each name.
LAYER_ALIASES = (
    LayerAlias(f"{COMBINED}{_MEAN}", AOD, "combined", 0.001),
    LayerAlias(f"({LEVEL_3_DARK_TARGET}|{DARK_TARGET}){_MEAN}", AOD, "dark-target", 0.001),
    LayerAlias(f"{DEEP_BLUE}(_Best_Estimate)?{_MEAN}", AOD, "deep-blue", 0.001),
    LayerAlias(f"{LEVEL_3_LAND}{_MEAN}_550", AOD, "dark-target", 0.001),
    LayerAlias(rf"({LEVEL_3_LAND}|Aerosol_Optical_Depth_Average_Ocean){_MEAN}(_\d{{3,4}})?", scale=0.001),
    LayerAlias(f"Image_{DARK_TARGET}", scale=0.001),
    # LAADS numbers the bands of 0.47, 0.55 and 0.66 um from 1.
    LayerAlias(f"{DARK_TARGET_LAND}_2", AOD, "dark-target", 0.001),
    LayerAlias(f"{DARK_TARGET_LAND}(_[13])?", scale=0.001),
    LayerAlias(MAIAC_550, AOD, scale=0.001, valid=(-100, 8000)),
    LayerAlias(MAIAC_470, scale=0.001, valid=(-100, 8000)),
    LayerAlias(MAIAC_UNCERTAINTY, scale=0.0001, valid=(0, 30000)),
    LayerAlias(MAIAC_VAPOUR, scale=0.001, valid=(0, 30000)),
    LayerAlias(r"LST_(Day|Night)_1km", scale=0.02, valid=(7500, 65535)),
    LayerAlias(f"{VIIRS_DEEP_BLUE}(_Best_Estimate|_Mean)", AOD, "deep-blue"),
    # MERRA-2 and its assimilation, CMIP, and CAMS or anyone else.
    LayerAlias(r"TOTEXTTAU|AODANA|od550aer|^ao[dt]_?550(_?nm)?", AOD),
    LayerAlias(f"tropospheric_NO2_column_number_density|{TROPOMI_NO2}", "no2"),
    LayerAlias(r"^SO2_column_number_density", "so2"),
    LayerAlias(r"^CO_column_number_density", "co"),
    LayerAlias(r"^O3_column_number_density", "o3"),
    LayerAlias(r"tropospheric_HCHO_column_number_density", "hcho"),
    LayerAlias(r"CH4_column_volume_mixing_ratio_dry_air", "ch4"),
)
_PATTERNS = [
    (re.compile(rf"(^|(?<=\d_))({layer.pattern})$", re.IGNORECASE), layer) for layer in LAYER_ALIASES
]


def alias(dataset: str) -> str:
    """The word by which ``layer=`` asks for a dataset: its algorithm's, or else its own name."""
    return layer.alias if (layer := recognise(dataset)) and layer.alias else dataset


@lru_cache(maxsize=1024)
def recognise(name: str) -> LayerAlias | None:
    """The producer's layer of this name, if it is one. Only its typical values keep the standard name."""
    if layer := next((layer for pattern, layer in _PATTERNS if pattern.search(name)), None):
        return layer
    if (match := _REDUCED.fullmatch(name)) and (layer := recognise(match["layer"])) and layer.scale:
        if match["extreme"] or match["spread"]:
            return replace(layer, name=None, alias=None, spread=layer.spread or bool(match["spread"]))
        return layer
    return None
