"""What is known of each series at each origin, as a prior forecast and named blocks of features."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from aodgrid.core.step import DAY
from aodgrid.models.auto import constants
from aodgrid.models.auto.filter import Filtered, TimeScales, mean_so_far, running_means
from aodgrid.models.auto.levels import Levels
from aodgrid.models.auto.neighbours import MOST_SITES, Neighbours
from aodgrid.models.auto.regression import MOST_ROWS, Rows
from aodgrid.models.auto.response import Response
from aodgrid.models.auto.transform import Asinh
from aodgrid.models.base import Panel

#: Blocks of features by name, each ``(series, origin, column)`` or ``(lead, series, origin, column)``.
Blocks = dict[str, np.ndarray]

OWN = "own anomalies"


class Features:
    """The series ``own`` of a panel, by default all, as they stood at each of ``origins``.

    Arrays are ``(series, origin)``, after any axis of leads. Features are in the units of z.
    """

    def __init__(
        self, panel: Panel, origins: np.ndarray, horizon: int, own: np.ndarray | None = None
    ) -> None:
        self.scales = TimeScales.along(panel.extended_time(horizon))
        self.origins = origins
        self.panel = panel if own is None else panel.take(own)
        self.series = series = Filtered.of(self.panel, self.scales, origins)
        self.transform = series.transform
        self.size, self.count = series.size.take(origins, axis=1), series.count
        self._seasons: tuple[np.ndarray, np.ndarray] | None = None
        self._response: Response | None = None
        self._inflation = np.ones(())
        self._shared = np.zeros(series.excess.shape)
        self._blocks = self._covariates() | {"bias": constants.PRIOR_SCALE["bias"] * self.size[..., None]}
        if panel.n_series > 1 and (panel.cells is not None or panel.n_series <= MOST_SITES):
            whole = series if own is None else Filtered.of(panel, self.scales, origins[:0])
            neighbours = Neighbours(whole, panel.cells, np.arange(panel.n_series) if own is None else own)
            self._shared = neighbours.shared_excess()
            self._blocks |= self._around(neighbours)

    def take_out(self, response: Response, leads: Sequence[int]) -> None:
        """Follow the series less their response to the weather, and expect that response at the ``leads``."""
        ((past, self._inflation),) = response.at(self.panel, np.arange(self.panel.n_times), [0]).values()
        self.series = self.series.without(past * self.series.size, self.panel, self.origins)
        self._response, self._ahead = response, response.at(self.panel, self.origins, leads)
        self._blocks["response at the origin"] = (past[:, self.origins] * self.size)[..., None]

    def response(self, leads: np.ndarray) -> np.ndarray:
        """The response to the weather that is expected at the times that are forecast."""
        if self._response is None:
            return np.zeros(())
        return np.array([self._ahead[lead][0] for lead in leads]) * self.size

    def unknown_weather(self, leads: np.ndarray) -> np.ndarray:
        """The logarithm of the factor by which errors grow where the weather is not known."""
        if self._response is None:
            return np.zeros(1)
        return np.log([self._ahead[lead][1] for lead in leads])

    def levels(self, correction: np.ndarray | float) -> Levels:
        """The levels, for a one-step regression with these coefficients on `OWN`."""
        coefficients = self._prior_decay(np.ones(1))[0] + correction
        return Levels.of(self.series, self.origins, self._shared, coefficients, self._inflation)

    def course(self, levels: Levels, leads: np.ndarray) -> np.ndarray:
        """The seasons at the times that are forecast, and the rise of the trend until then."""
        season = self._season(leads)
        return season + self._months(season, leads) + levels.rise(leads) + self.response(leads)

    def prior(self, levels: Levels, leads: np.ndarray) -> np.ndarray:
        """The adjusted level that is expected before any training: the mean, and anomalies that fade."""
        return levels.means[..., 0] + weighted_sum(levels.anomalies, self._prior_decay(leads))

    def blocks(self, levels: Levels, leads: np.ndarray) -> Blocks:
        """What the regression may correct the prior forecast with."""
        now, ahead = self._season_now, self._season(leads)
        season = constants.PRIOR_SCALE["season"] * np.stack([ahead, ahead - now], axis=-1)
        blocks = {OWN: levels.anomalies, "season": season} | self._blocks
        if self._response is not None:
            blocks["response"] = constants.PRIOR_SCALE["response"] * self.response(leads)[..., None]
        return blocks

    def noise(self, leads: np.ndarray) -> np.ndarray:
        """How noisy the seasons that are forecast have been, as a multiple of ``size``."""
        return (1 + self._cycles(1, leads)).clip(*constants.SEASONAL_NOISE[1:])

    def rows(self, observed: np.ndarray, lead: int) -> Rows:
        """The cases to learn from, given what was ``observed(series, origin)`` at one lead."""
        # A record's first values are forecast from almost nothing, and would teach the wrong coefficients.
        settled = self.count >= min(self.scales.enough // 2, self.count.max() // 4)
        usable = settled & self.series.usable.take(self.origins, axis=1) & np.isfinite(observed)
        return Rows.where(usable, lead, MOST_ROWS)

    @cached_property
    def last_seen(self) -> np.ndarray:
        """The step of the latest value, and 0 before the first."""
        steps = np.isfinite(self.panel.values) * np.arange(self.panel.n_times, dtype=np.int32)
        return np.maximum.accumulate(steps, axis=1, out=steps).take(self.origins, axis=1)

    def _prior_decay(self, leads: np.ndarray) -> np.ndarray:
        """``(lead, half-life)``: the share of an anomaly that lasts. Within a day, leads count in days."""
        half_lives, unit = self.scales.half_lives[1:], min(self.scales.step.length / DAY, 1.0)
        return half_lives / (half_lives + constants.PRIOR_DECAY * unit * leads[:, None])

    @cached_property
    def _season_now(self) -> np.ndarray:
        return self._cycles(0, np.zeros(1, int))

    def _season(self, leads: np.ndarray) -> np.ndarray:
        """The cycles of z at the leads. The latest are kept, as both `course` and `blocks` need them."""
        if self._seasons is None or not np.array_equal(self._seasons[0], leads):
            self._seasons = leads, self._cycles(0, leads)
        return self._seasons[1]

    def _cycles(self, state: int, leads: np.ndarray) -> np.ndarray:
        basis = self.scales.basis.take(self.origins + leads[:, None], axis=0)[..., 1:]
        return np.einsum("sok,lok->lso", self.series.states[state, ..., 1:], basis)

    def _months(self, season: np.ndarray, leads: np.ndarray) -> np.ndarray | float:
        """How far the calendar months that are forecast clearly differ from the smooth ``season``.

        A burning season one month long is such a month. A departure d that n years show with the variance v
        counts as ``d · max(0, 1 - k² v / (n d²))``.
        """
        if self.scales.step.months not in (1, 2, 3):
            return 0.0
        period, (years, mean, variance) = 12 // self.scales.step.months, self._month_moments
        source = self.origins - (-leads % period)[:, None]
        overall = sum(mean[:, np.maximum(self.origins - back, 0)] for back in range(period)) / period
        years, mean, variance = (x[:, source.clip(0)].swapaxes(0, 1) for x in (years, mean, variance))
        departure, variance = mean - overall - season, np.maximum(variance, np.pi / 2 * self.size**2)
        signal = np.maximum(years - 1, 0) * (source >= 0)[:, None] * departure**2
        return departure * np.maximum(signal - constants.MONTH_THRESHOLD**2 * variance, 0) / (signal + 1e-300)

    @cached_property
    def _month_moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each step, the count, mean and variance of its month's departures from the level so far."""
        series, period = self.series, 12 // self.scales.step.months
        level = running_means(series.adjusted, series.weights, self.scales.half_lives[1:2])[..., 0]
        departures, n_times = series.transformed - level, level.shape[1]
        years = np.pad(departures, ((0, 0), (0, -n_times % period)), constant_values=np.nan)
        years = years.reshape(len(years), -1, period)
        known = np.nan_to_num(years)
        count, total, squares = (
            x.cumsum(axis=1).reshape(len(years), -1) for x in (np.isfinite(years), known, known**2)
        )
        mean = total / np.maximum(count, 1)
        return count, mean, (squares - total * mean) / np.maximum(count - 1, 1)

    def _around(self, neighbours: Neighbours) -> Blocks:
        """How the running anomalies around each series differ from its own."""
        half_lives, blocks = self.scales.half_lives, {}
        own = running_means(self.series.adjusted, self.series.weights, half_lives, self.origins)
        for name, mean, share in neighbours.anomalies():
            contrast = np.diff(running_means(mean, share, half_lives, self.origins) - own)
            blocks[name] = np.where(np.isnan(contrast), 0, constants.PRIOR_SCALE["neighbours"] * contrast)
        return blocks

    def _covariates(self) -> Blocks:
        """The running anomalies of each covariate, in standard deviations."""
        if self.panel.covariates is None:
            return {}
        blocks, every = {}, np.ones(self.panel.values.shape)
        columns = np.moveaxis(self.panel.covariates, -1, 0)
        for name, raw in zip(self.panel.covariate_names, columns, strict=True):
            values = Asinh.running(raw).forward(raw)
            spread = np.sqrt(mean_so_far((values - mean_so_far(values, every)) ** 2, every))[:, self.origins]
            means = running_means(values, every, constants.COVARIATE_HALF_LIVES, self.origins)
            # The slowest anomaly is mostly the covariate's own season, which the cycles already hold.
            anomalies = np.diff(means[..., 1:])
            varies = spread > 1e-9 * np.abs(means[..., 0])
            scaled = np.nan_to_num(anomalies / np.where(varies, spread, np.inf)[..., None]).clip(-4, 4)
            blocks[f"covariate {name}"] = constants.PRIOR_SCALE["covariate"] * scaled * self.size[..., None]
        return blocks


def weighted_sum(block: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """``(lead, series, origin)`` sums of a block's columns times ``coefficients(lead, column)``."""
    return np.einsum("sok,lk->lso" if block.ndim == 3 else "lsok,lk->lso", block, coefficients)
