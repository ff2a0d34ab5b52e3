"""The filter: each series' cycles, noise and trend, followed through time. Nothing here looks ahead."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from aodgrid.core.step import Step
from aodgrid.kernels.tracking import track_cycles, track_line, track_means
from aodgrid.models.auto import constants
from aodgrid.models.auto.transform import Asinh, plain
from aodgrid.models.base import Panel
from aodgrid.timeseries.seasons.basis import fourier_terms, phase, steps_in

_WHOLE_RECORD = np.array([np.inf])


@dataclass(frozen=True, eq=False)
class TimeScales:
    """The cycles and time scales that a time axis can show, and what is assumed of them before any data.

    Attributes
    ----------
    basis : (time, term), a level and then harmonics
    prior, drift : (term,)
        The variance of each coefficient at first, and its growth in each step, over that of the noise.
    """

    step: Step
    basis: np.ndarray
    prior: np.ndarray
    drift: np.ndarray

    @classmethod
    def along(cls, time: pd.DatetimeIndex) -> Self:
        step = Step.of(time)
        relative = min(12 / step.per_year, 1.0) ** constants.STEP_EXPONENT
        # The level's prior is vague.
        rows, prior = [np.ones((1, len(time)))], [100.0]
        for cycle, (most, variance, smoothness) in constants.CYCLES.items():
            if pairs := min(most, int(steps_in(cycle, time) / 2 + 0.01)):
                rows.append(fourier_terms(phase(time, cycle), pairs))
                prior += list(relative * variance / np.arange(1, pairs + 1).repeat(2) ** smoothness)
        drift = np.array([constants.DRIFT[0] * relative, *(constants.DRIFT[1] * np.array(prior[1:]))])
        return cls(step, np.ascontiguousarray(np.vstack(rows).T), np.array(prior), drift / step.per_year)

    @property
    def half_lives(self) -> np.ndarray:
        """Of the running means, in steps: the whole record, then by thirds from a few years to 1/3."""
        longest = max(int(np.log(3 * self.step.per_year) / np.log(3)), 2)
        return np.array([np.inf, *3.0 ** np.arange(longest, -2, -1)])

    @property
    def enough(self) -> int:
        """The number of values from which a series' own past says more than the priors."""
        return int(np.clip(round(2 * self.step.per_year), 8, 48))


@dataclass(frozen=True, eq=False)
class Filtered:
    """Series after the transform and the Kalman filter. Arrays are ``(series, time)``.

    Attributes
    ----------
    transform : the transform at each origin
    transformed : z, with NaN in a gap
    unit : `Asinh.unit`
    adjusted, excess : z less its cycles, with extreme values cut back, and the part that was cut
    weights : the precision of each value, and 0 in a gap
    size : the typical size of an anomaly, which is never zero
    usable : whether a series has varied by more than rounding, without which it has nothing to teach
    count : (series, origin), the number of values so far
    states : (2, series, origin, term), the coefficients of the cycles of z and of its noise
    """

    scales: TimeScales
    transform: Asinh
    transformed: np.ndarray
    unit: np.ndarray
    adjusted: np.ndarray
    excess: np.ndarray
    weights: np.ndarray
    size: np.ndarray
    usable: np.ndarray
    count: np.ndarray
    states: np.ndarray

    @classmethod
    def of(cls, panel: Panel, scales: TimeScales, origins: np.ndarray) -> Self:
        transform = Asinh.running(panel.values)
        values, unit = transform.forward(panel.values), transform.unit
        transform = transform.picked(lambda array: array.take(origins, axis=1))
        return cls._run(scales, transform, values, unit, _precision(panel), origins)

    def without(self, part: np.ndarray, panel: Panel, origins: np.ndarray) -> Self:
        """The same series filtered again, less a known ``part`` of z. Sizes stay those of the whole."""
        values = plain(self.transformed - part)
        again = self._run(self.scales, self.transform, values, self.unit, _precision(panel), origins)
        return replace(again, size=self.size, usable=self.usable)

    @classmethod
    def _run(
        cls,
        scales: TimeScales,
        transform: Asinh,
        values: np.ndarray,
        unit: np.ndarray,
        weights: np.ndarray,
        origins: np.ndarray,
    ) -> Self:
        adjusted, excess, size = (np.empty(values.shape) for _ in range(3))
        usable, count = np.empty(values.shape, bool), np.empty((len(values), len(origins)), np.int64)
        states = np.empty((2, *count.shape, len(scales.prior)))
        track_cycles(
            values,
            weights,
            unit,
            scales.basis,
            scales.prior,
            scales.drift,
            constants.PRIOR_NOISE,
            constants.SEASONAL_NOISE,
            constants.EXTREME,
            scales.enough // 2,
            slots_of(origins, values.shape[1]),
            adjusted,
            excess,
            size,
            usable,
            count,
            states[0],
            states[1],
        )
        return cls(scales, transform, values, unit, adjusted, excess, weights, size, usable, count, states)

    @cached_property
    def anomalies(self) -> np.ndarray:
        """The adjusted values less their mean so far."""
        mean = mean_so_far(self.adjusted, self.weights)
        return np.subtract(self.adjusted, mean, out=mean)

    @cached_property
    def trend(self) -> tuple[np.ndarray, np.ndarray]:
        """How far a line through the last few years counts, from 0 to 1, and its slope."""
        year = max(self.scales.step.per_year, 2)
        lives = (self.scales.half_lives[1], *(year * life for life in constants.TREND_MEMORY))
        first, second, third = (0.5 ** (1 / life) for life in lives)
        ramps = (*constants.TREND_RATIO, year * constants.TREND_YEARS[0], year * constants.TREND_YEARS[1])
        trusts, slopes = np.empty(self.adjusted.shape), np.empty(self.adjusted.shape)
        track_line(self.adjusted, self.weights, (first, second, third), ramps, trusts, slopes)
        return trusts, slopes


def slots_of(origins: np.ndarray, n_times: int) -> np.ndarray:
    """For each step, its place among the origins, or -1."""
    slots = np.full(n_times, -1)
    slots[origins] = np.arange(len(origins))
    return slots


def running_means(
    values: np.ndarray,
    weights: np.ndarray,
    half_lives: np.ndarray,
    origins: np.ndarray | None = None,
    shrinkage: float | None = None,
) -> np.ndarray:
    """`track_means` of ``(series, time)`` values at the origins, by default every step."""
    origins = np.arange(values.shape[1]) if origins is None else origins
    means = np.empty((len(values), len(origins), len(half_lives)))
    track_means(
        plain(values),
        plain(weights),
        0.5 ** (1 / half_lives),
        float(shrinkage or constants.SHRINKAGE),
        slots_of(origins, values.shape[1]),
        means,
    )
    return means


def mean_so_far(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return running_means(values, weights, _WHOLE_RECORD)[..., 0]


def _precision(panel: Panel) -> np.ndarray:
    """The weight of each value: 1 with the support that the series has had so far, and less with less."""
    seen = np.ascontiguousarray(np.isfinite(panel.values), float)
    if panel.support is None:
        return seen
    support = np.where(panel.support > 0, panel.support, np.nan)
    shortfall = np.nan_to_num(mean_so_far(support, seen) / support, nan=1)
    return seen / (1 + constants.SAMPLING_SHARE * (shortfall - 1))
