"""The distribution of a calibration's errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aodgrid.models.distribution import SCORES, Distribution, error_quantiles

_POWERS = np.linspace(0, 1, 11)
_GAINS = np.linspace(0, 3, 31)
# Errors stop shrinking with the estimate below this share of its mean size.
_LEAST_LEVEL = 0.2


@dataclass(frozen=True, eq=False)
class Band:
    """``error = (estimate / level) ** power · (1 - explained) ** gain · e``.

    e has the quantiles ``shape``, and ``explained`` is the share of variance that the stations account for.
    """

    level: float
    power: float
    gain: float
    shape: np.ndarray

    @classmethod
    def learn(
        cls, estimates: np.ndarray, errors: np.ndarray, explained: np.ndarray, independent: float
    ) -> Self:
        """From held-out errors, which are worth so many ``independent`` ones, by Laplace's likelihood."""

        def misfit(power: float, gain: float) -> float:
            scale = cls(level, power, gain, SCORES)._scale(estimates, explained)
            return float(np.log(np.mean(np.abs(errors) / scale) + 1e-300) + np.log(scale).mean())

        level = float(np.abs(estimates).mean()) or 1.0
        gain = float(min(_GAINS, key=lambda gain: misfit(0.5, gain))) if explained.any() else 0.0
        power = float(min(_POWERS, key=lambda power: misfit(power, gain)))
        scaled = errors / cls(level, power, gain, SCORES)._scale(estimates, explained)
        return cls(level, power, gain, error_quantiles(scaled, independent, SCORES))

    def quantiles(
        self, estimates: np.ndarray, explained: np.ndarray, levels: tuple[float, ...]
    ) -> np.ndarray:
        """``(level, row)``."""
        return Distribution(estimates, self._scale(estimates, explained), self.shape).quantiles(levels)

    def _scale(self, estimates: np.ndarray, explained: np.ndarray | float) -> np.ndarray:
        size = np.maximum(np.abs(estimates) / self.level, _LEAST_LEVEL) ** self.power
        return size * (1 - explained) ** self.gain
