"""When each satellite passes over, and how closely each product is expected to agree with the ground."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# The local solar hour of the daytime equator crossing, on dates between which it is interpolated. Terra and
# Aqua have drifted since their orbits stopped being kept. The hours from 2025 on are NASA's projections, and
# the last of each carries the drift on to the projected end of the mission.
_CROSSINGS = {
    "terra": {"2021-01": 10.5, "2022-10": 10.25, "2025-12": 9.0, "2026-11": 8.5, "2027-03": 8.3},
    "aqua": {"2021-07": 13.5, "2023-02": 13.75, "2026-08": 15.83, "2027-10": 16.5},
    **{platform: {"2000-01": 13.5} for platform in ("snpp", "noaa20", "noaa21", "s5p")},
}


def platforms_in(text: str) -> list[str]:
    """The polar orbiters that an attribute such as ``"terra, aqua"`` or ``"Suomi-NPP"`` names."""
    plain = "".join(filter(str.isalnum, text.lower())).replace("suomi", "s")
    return [platform for platform in _CROSSINGS if platform in plain]


def overpass_hours(platform: str, dates: pd.DatetimeIndex) -> np.ndarray:
    """The local solar hour at which a platform crosses the equator by day, on each date."""
    known = _CROSSINGS[platform]
    days, known_days = (np.array(when, "datetime64[D]").astype(float) for when in (dates, list(known)))
    return np.interp(days, known_days, list(known.values()))


@dataclass(frozen=True)
class Protocol:
    """How a product is validated: the radius in km, and (a, b) of its error ±(a + b AOD) over land."""

    radius: float
    envelope: tuple[float, float]


_DARK_TARGET = Protocol(25.0, (0.05, 0.15))
_PROTOCOLS = {
    "04_3k": Protocol(7.5, (0.05, 0.20)),
    "mcd19a2": Protocol(7.5, (0.05, 0.10)),
    **dict.fromkeys(("aerdb", "deep-blue"), Protocol(25.0, (0.05, 0.20))),
}


def protocol_of(product: str) -> Protocol:
    """The protocol for the text that names a product and its layer.

    Any other gets Dark Target's: that algorithm on VIIRS, NOAA's products, and those that are unknown.
    """
    return next((rule for key, rule in _PROTOCOLS.items() if key in product.lower()), _DARK_TARGET)
