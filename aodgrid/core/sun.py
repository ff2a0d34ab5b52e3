"""Where the sun stands."""

import numpy as np

_DAY, _YEAR = 86400, 365.2422


def solar_zenith(seconds: float, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """The sun's angle from the zenith at a time since 1970 in UTC, in degrees, to within about one."""
    # The sun's mean longitude and anomaly, then its true longitude and right ascension.
    mean, anomaly = np.radians(np.array([280.2, 357.8]) + 360 * seconds / _DAY / _YEAR)
    longitude, tilt = mean + np.radians(1.915) * np.sin(anomaly), np.radians(23.44)
    ascension = np.arctan2(np.cos(tilt) * np.sin(longitude), np.cos(longitude))
    declination = np.arcsin(np.sin(tilt) * np.sin(longitude))
    hour = np.radians(lon + 360 * (seconds % _DAY) / _DAY - 180) + mean - ascension
    cosine = np.sin(np.radians(lat)) * np.sin(declination)
    cosine = cosine + np.cos(np.radians(lat)) * np.cos(declination) * np.cos(hour)
    return np.degrees(np.arccos(cosine.clip(-1, 1)))
