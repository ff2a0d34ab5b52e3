"""Each series' running means, and the adaptive rule that weighs the forecasts made from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from aodgrid.core.step import Step
from aodgrid.kernels.tracking import track_levels
from aodgrid.models.auto import constants
from aodgrid.models.auto.filter import Filtered, running_means, slots_of

MEMBERS = ("regression", "recent-level", "persistence")


@dataclass(frozen=True, eq=False)
class Levels:
    """Seasonally adjusted levels at each origin. Arrays are ``(series, origin, ...)``.

    Attributes
    ----------
    means : the running means, from the slowest to the quickest
    rivals : the level of each of `MEMBERS` but the regression
    shares : the weight of each of `MEMBERS`
    slope, age : the trend in each step, and the mean age of the values behind it
    errors : ``(series, time)``, the size of each one-step error over what was expected, or NaN
    inflation : the factor by which unknown weather raised each error, which says nothing of those to come
    """

    means: np.ndarray
    rivals: np.ndarray
    shares: np.ndarray
    slope: np.ndarray
    age: np.ndarray
    errors: np.ndarray
    inflation: np.ndarray
    origins: np.ndarray
    step: Step

    @classmethod
    def of(
        cls,
        series: Filtered,
        origins: np.ndarray,
        shared: np.ndarray,
        coefficients: np.ndarray,
        inflation: np.ndarray,
    ) -> Self:
        """Follow the series to each origin.

        ``coefficients`` are those of the one-step regression on the series' own anomalies, and ``shared`` is
        from `Neighbours.shared_excess`.
        """
        half_lives, (n_series, n_times) = series.scales.half_lives, series.adjusted.shape
        recent = int(np.abs(half_lives - constants.RECENT_LEVEL).argmin())
        levels = np.empty((n_series, len(origins), len(half_lives) + 2))
        shares = np.empty((n_series, len(origins), len(MEMBERS)))
        errors = np.empty((n_series, n_times))
        track_levels(
            series.adjusted,
            series.excess,
            series.weights,
            series.size,
            series.usable,
            shared,
            *series.trend,
            0.5 ** (1 / half_lives),
            constants.SHRINKAGE,
            coefficients,
            recent,
            series.scales.enough // 2,
            (
                constants.PRIOR_WEIGHT,
                constants.FORGETTING,
                constants.DEGREES_OF_FREEDOM,
                constants.NEIGHBOUR_EVIDENCE,
            ),
            slots_of(origins, n_times),
            levels,
            shares,
            errors,
        )
        trust, slope = (part.take(origins, axis=1) for part in series.trend)
        means, rivals, age = levels[..., :-2], levels.take([recent, -2], axis=-1), levels[..., -1].copy()
        return cls(means, rivals, shares, trust * slope, age, errors, inflation, origins, series.scales.step)

    @cached_property
    def anomalies(self) -> np.ndarray:
        """Each running mean less the next slower one."""
        return np.diff(self.means)

    @cached_property
    def recent_errors(self) -> np.ndarray:
        """``(half-life, series, origin)``: the logarithm of the errors' mean size over the whole record's."""
        # The slowest half-life is 18 months, 100 days or three weeks of hours.
        slowest = np.clip(constants.ERROR_MEMORY * np.sqrt(self.step.per_year / 12), 6, 500)
        half_lives = np.array([np.inf, slowest, max(slowest / 6, 2), 2])
        errors = self.errors / self.inflation
        errors.clip(1e-6, 25, out=errors)
        means = running_means(errors, np.ones(errors.shape), half_lives, self.origins, shrinkage=2)
        return np.log(np.nan_to_num([means[..., k] / means[..., 0] for k in (3, 2, 1)], nan=1))

    def rise(self, leads: np.ndarray) -> np.ndarray:
        """``(lead, series, origin)``: the damped trend, ``slope · T (1 - exp(-lead / T))``."""
        lasts = 1 + constants.TREND_DAMPING * self.age
        return self.slope * lasts * -np.expm1(-leads[:, None, None] / lasts)

    def weights(self, leads: np.ndarray) -> np.ndarray:
        """``(lead, series, origin, rival)``: the weights go on returning to the regression at each lead."""
        return self.shares[..., 1:] * (1 - constants.FORGETTING) ** leads[:, None, None, None]
