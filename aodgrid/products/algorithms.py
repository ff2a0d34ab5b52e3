"""The layers and screening of the aerosol algorithms that several sensors share.

NASA's quality runs from 0 (bad) to 3 (very good). The producers advise 3 over land and 1 or more over ocean
for Dark Target, and 2 or more for Deep Blue. NOAA's runs the other way: 0 is high quality, 1 medium, 2 low
and 3 no retrieval.
"""

from functools import partial

import numpy as np

from aodgrid.core.aliases import AOD, DARK_TARGET, DARK_TARGET_LAND, DARK_TARGET_OCEAN, VIIRS_DEEP_BLUE, alias
from aodgrid.core.attributes import AOD_ATTRS
from aodgrid.products.record import Layer, Screen, Source

_DARK_TARGET_QUALITY = "Land_Ocean_Quality_Flag"
_LAND = 1


def usable(quality: np.ndarray) -> np.ndarray:
    return quality >= 1


def _very_good(quality: np.ndarray) -> np.ndarray:
    return quality == 3


def _advised(quality: np.ndarray, surface: np.ndarray) -> np.ndarray:
    return _very_good(quality) | (usable(quality) & (surface != _LAND))


def _very_good_on_either(land: np.ndarray, ocean: np.ndarray) -> np.ndarray:
    return _very_good(land) | _very_good(ocean)


def graded_aod(dataset: str, advice: Screen, unscreened: str | None = None, band: int | None = None) -> Layer:
    """AOD whose quality is the first of the flags of ``advice``."""
    sources = {
        "recommended": Source(dataset, advice, band, packed=True),
        "best": Source(dataset, Screen(advice.flags[:1], _very_good), band, packed=True),
        "all": Source(unscreened or dataset, None, band, packed=True),
    }
    return Layer(AOD, AOD_ATTRS, sources)


def dark_target_layers(surface: str) -> dict[str, Layer]:
    """Dark Target's AOD. ``surface`` is the flag that is 1 over land. Spectral layers have 550 nm second."""
    flags, image = (_DARK_TARGET_QUALITY, surface), f"Image_{DARK_TARGET}"
    return {
        alias(DARK_TARGET): graded_aod(DARK_TARGET, Screen(flags, _advised, True), image),
        image: graded_aod(image, Screen(flags, _advised)),
        DARK_TARGET_LAND: graded_aod(DARK_TARGET_LAND, Screen(flags[:1], _very_good), band=1),
        DARK_TARGET_OCEAN: graded_aod(DARK_TARGET_OCEAN, Screen(flags[:1], usable), band=1),
    }


def deep_blue_layers() -> dict[str, Layer]:
    """Deep Blue's AOD over land and ocean, each with its own flag.

    The best estimate holds the retrievals of quality 2 or more, with one value for a coastal pixel with both.
    """
    best = f"{VIIRS_DEEP_BLUE}_Best_Estimate"
    flags = "Aerosol_Optical_Thickness_QA_Flag_Land", "Aerosol_Optical_Thickness_QA_Flag_Ocean"
    sources = {
        "recommended": Source(best),
        "best": Source(best, Screen(flags, _very_good_on_either)),
        "all": Source(VIIRS_DEEP_BLUE),
    }
    return {alias(best): Layer(AOD, AOD_ATTRS, sources)}


def noaa_screens(flag: str) -> dict[str, Screen | None]:
    """The rules for NOAA's algorithm, whose quality is in the dataset ``flag``."""
    high, medium = (Screen((flag,), partial(_at_most, worst)) for worst in (0, 1))
    return {"recommended": high, "best": high, "medium": medium, "all": None}


def _at_most(worst: int, quality: np.ndarray) -> np.ndarray:
    # The flag's fill is negative in a signed byte.
    return (quality >= 0) & (quality <= worst)
