"""The part of a map's motion that follows from the wind."""

import re
from collections.abc import Iterable

import numpy as np

# The names of eastward winds, as ERA5, CAMS, GEOS, NCEP, GFS, CMIP, Earth Engine and the CF conventions spell
# them. A height or a level may come before or after.
_EASTWARD = re.compile(
    r"(\d+m?_?|wind_)?(?P<part>u|eastward)(as?|grd|wnd|_?wind|_component_of_wind)?(_?\d+(m|hpa)?\w*)?",
    re.IGNORECASE,
)
_NORTHWARD = {"u": "v", "U": "V", "eastward": "northward"}

# The gains before any maps are seen, and the precision of that.
_PRIOR, _PRIOR_STRENGTH = np.array([0.5, 0.0, 0.5, 0.0]), 0.3
# The weights that the past keeps in each step, in the gains and in the mean wind.
_GAIN_MEMORY, _MEAN_MEMORY = 0.95, 0.5 ** (1 / 20)
# The share of the last known wind's departure from the mean that lasts a step.
_PERSISTENCE = 0.6


def wind_names(names: Iterable[str]) -> tuple[str, str] | None:
    """The first pair of an eastward and a northward wind among the names, with ``u`` and ``v`` before all."""
    given = sorted(names, key=lambda name: name != "u")
    for name in given:
        if found := _EASTWARD.fullmatch(name):
            start, end = found.span("part")
            other = name[:start] + _NORTHWARD.get(found["part"], "?") + name[end:]
            if other in given:
                return name, other
    return None


class Steering:
    """Motion as ``g₁ w(t) + g₂ w⊥(t) + g₃ w(t - 1) + g₄ w⊥(t - 1)``, where w⊥ is the wind w turned left.

    Aerosol travels faster than the wind near the ground, and at an angle to it. So the gains g are regressed,
    as the maps arrive, on how the motion varies with the wind. Winds are ``(2, row, column)`` on the nodes,
    eastward and northward, with NaN where unknown. ``cells`` turns them into rows and columns a step.
    """

    def __init__(self, cells: np.ndarray) -> None:
        self._cells, self._gains = cells, _PRIOR.astype(np.float32)
        self._mean = self._now = self._before = np.zeros(cells.shape[1:], np.float32)
        self._counts = np.zeros_like(self._mean)
        self._gram, self._moments = np.zeros((4, 4)), np.zeros(4)

    def advance(self, wind: np.ndarray | None) -> np.ndarray:
        """Take in the wind of the next step, and return the motion that it brings."""
        self._before, self._now = self._now, self._bridged(wind, self._now)
        known = np.isfinite(wind) if wind is not None else False
        self._counts = _MEAN_MEMORY * self._counts + known
        self._mean = self._mean + known * (self._now - self._mean) / np.maximum(self._counts, 1)
        return self._motion(self._now, self._before)

    def ahead(self, winds: np.ndarray | None, leads: int) -> np.ndarray:
        """The motion that the ``winds(lead, ...)`` bring in each of the next steps."""
        found, now = [], self._now
        for lead in range(leads):
            before, now = now, self._bridged(None if winds is None else winds[lead], now)
            found.append(self._motion(now, before))
        return np.array(found)

    def learn(self, normal: np.ndarray, steady: np.ndarray) -> np.ndarray:
        """Update the gains from this step's ``normal`` equations ``A v = b``, and return the wind's motion.

        That motion is also taken out of b, in place.
        """
        matrix = normal[[[0, 1], [1, 2]]]
        terms = self._terms(self._now - self._mean, self._before - self._mean)
        left = normal[3:] - np.einsum("abij,bij->aij", matrix, steady + self._motion(self._mean, self._mean))
        weighted = np.einsum("abij,kbij->kaij", matrix, terms) / steady[0].size
        self._gram = _GAIN_MEMORY * self._gram + np.einsum("kaij,laij->kl", weighted, terms)
        self._moments = _GAIN_MEMORY * self._moments + np.einsum("kaij,aij->k", terms, left) / steady[0].size
        gains = np.linalg.solve(
            self._gram + _PRIOR_STRENGTH * np.eye(4), self._moments + _PRIOR_STRENGTH * _PRIOR
        )
        self._gains = gains.astype(np.float32)
        motion = self._motion(self._now, self._before)
        normal[3:] -= np.einsum("abij,bij->aij", matrix, motion)
        return motion

    def _bridged(self, wind: np.ndarray | None, before: np.ndarray) -> np.ndarray:
        faded = self._mean + _PERSISTENCE * (before - self._mean)
        return faded if wind is None else np.where(np.isfinite(wind), wind, faded)

    def _terms(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        winds = np.array([now, [-now[1], now[0]], before, [-before[1], before[0]]])
        return np.einsum("abij,kbij->kaij", self._cells, winds)

    def _motion(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        return np.einsum("k,kaij->aij", self._gains, self._terms(now, before))
