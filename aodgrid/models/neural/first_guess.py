"""A linear forecast of maps from each cell's surroundings, which the ConvLSTM on maps then corrects.

``guess(t + k) = mean(t) + w(k)·x(t)``, with one set of weights w for all cells. Every predictor in x is in
the data's units, and unchanged by adding a constant, so the weights serve a region at any level.
"""

from collections import deque
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.ndimage import uniform_filter

from aodgrid.core.blas import one_blas_thread
from aodgrid.core.step import DAY, Step
from aodgrid.models.neural.raster import Raster
from aodgrid.models.scaling import past_moments

# Sides of squares, in cells. The anomaly is averaged over each, and read in the eight squares around too.
_NEAR, _FAR = 3, 7
_FILL = 5
#: How many cells away a guess looks.
REACH = _FAR + _FAR // 2 + _FILL // 2

# The share of an anomaly that is kept at each step in a gap, and in the mean of the recent steps.
_CARRIED, _RECENT = 0.7, 0.9
_EARLIER_STEPS = 3
_PENALTY = 0.01
_TRAINING_CASES = 1_000_000


@one_blas_thread
def fit_guess(raster: Raster, leads: int, ends: tuple[int, ...]) -> np.ndarray:
    """Ridge weights ``(end, lead, predictor)``, each from the targets up to one of the steps ``ends``."""
    panel = raster.panel
    starts = np.arange(raster.lags - 1, panel.n_times - 1)
    count = min(max(_TRAINING_CASES // panel.n_series, 1), len(starts))
    origins = np.sort(np.random.default_rng(0).choice(starts, count, replace=False))
    # Errors count in the data's units, except that the few most variable cells must not decide alone.
    spread = np.nan_to_num(past_moments(panel.values, np.array([min(ends)]))[1][0, 0])
    emphasis = np.sqrt(1 / (1 + spread / (spread.mean() or 1)))
    products = None
    for index, series, mean, shared, cycles in _walk(raster, origins, leads):
        # Each row is a cell's predictors, and then its target.
        cases = np.vstack([shared, cycles[0], mean]).T * emphasis[series, None]
        cases = np.ascontiguousarray(cases)
        if products is None:
            products = np.zeros((len(ends), leads, cases.shape[1], cases.shape[1]))
        for lead, target in enumerate(range(origins[index] + 1, panel.n_times)[:leads]):
            own = np.vstack([cycles[lead], panel.values[series, target] - mean]) * emphasis[series]
            cases[:, len(shared) :] = own.T
            seen = cases[np.isfinite(own[-1])]
            products[target <= np.array(ends), lead] += seen.T @ seen
    assert products is not None
    size = np.sqrt(np.einsum("...ii->...i", products)[..., :-1, None])
    # A predictor that holds only rounding errors is left out.
    size = np.where(size > 1e-9 * size.max(axis=-2, keepdims=True), size, np.inf)
    gram = products[..., :-1, :-1] / size / size.mT + _PENALTY * np.eye(size.shape[-2])
    return (np.linalg.solve(gram, products[..., :-1, -1:] / size) / size)[..., 0]


@one_blas_thread
def guess(raster: Raster, weights: np.ndarray, origins: np.ndarray, dtype: type = float) -> np.ndarray:
    """``(origin, lead, series)`` for ``weights(lead, predictor)``; NaN before a cell's first value."""
    found: np.ndarray = np.empty((len(origins), len(weights), raster.panel.n_series), dtype)
    for index, series, mean, shared, cycles in _walk(raster, origins, len(weights)):
        on_shared, on_cycles = np.hsplit(weights, [len(shared)])
        found[index][:, series] = mean + on_shared @ shared + np.einsum("lk,lkn->ln", on_cycles, cycles)
    return found


def _walk(
    raster: Raster, origins: np.ndarray, leads: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """For each tile and origin: the origin's index, the tile's series, their means and their predictors."""
    panel = raster.panel
    per_day = max(DAY // Step.of(panel.time).length, 1)
    for tile in raster.tiles(REACH):
        past = _Past(tile.series.shape, per_day)
        for index in np.argsort(origins):
            while past.steps <= origins[index]:
                past.add(np.where(tile.series < 0, np.nan, panel.values[tile.series, past.steps]))
            yield index, tile.own, past.mean[tile.places], *past.predictors(tile.places, leads)


class _Past:
    """What the maps so far say about each cell of a tile. A cell that has had no value yet is NaN."""

    def __init__(self, shape: tuple[int, ...], per_day: int) -> None:
        self.steps = 0
        self.mean = np.full(shape, np.nan)
        self.count, self.squares, self.last, self.recent, self.energy = np.zeros((5, *shape))
        self.hour_sums, self.hour_counts = np.zeros((2, per_day, *shape))
        self.anomalies = deque([np.zeros(shape)] * (1 + _EARLIER_STEPS), maxlen=1 + _EARLIER_STEPS)
        # The smoothed anomaly in and around each cell, and its products with the cell's own one step later.
        self.around, self.products = np.zeros((2, 9, *shape))

    def add(self, values: np.ndarray) -> None:
        """Take in the next map."""
        seen, hour = np.isfinite(values), self.steps % len(self.hour_sums)
        self.steps += 1
        self.count += seen
        self.mean = np.where(np.isnan(self.mean), values, self.mean)
        change = np.where(seen, values - self.mean, 0)
        self.mean += change / np.maximum(self.count, 1)
        anomaly = np.where(seen, values - self.mean, 0)
        self.squares += change * anomaly
        self.hour_sums[hour] += anomaly
        self.hour_counts[hour] += seen

        # A gap keeps part of its last anomaly, and changes as the observed cells around it did.
        surprise = _box(np.where(seen, anomaly - _CARRIED * self.last, 0), _FILL) / (_box(seen, _FILL) + 0.05)
        filled = np.where(seen, anomaly, _CARRIED * self.anomalies[0] + surprise)
        self.last = np.where(seen, anomaly, _CARRIED * self.last)
        self.anomalies.appendleft(filled)
        self.recent += (1 - _RECENT) * (filled - self.recent)

        near = self._smoothed(filled, _NEAR)
        self.products += _or_zero(near * self.around)
        self.energy += _or_zero(near**2)
        self.around = _around(near, _NEAR)

    def predictors(self, places: tuple[np.ndarray, ...], leads: int) -> tuple[np.ndarray, np.ndarray]:
        """Those of all leads, ``(predictor, place)``, and each lead's own, ``(lead, predictor, place)``.

        One that a cell lacks, as at the grid's edge, is zero.
        """
        anomaly, smoothed = self._smoothed(self.anomalies[0], 1), self._smoothed
        spread = np.sqrt(self.squares / np.maximum(self.count, 1))
        maps = [
            *_contrasts(_around(anomaly, 1)),
            *_contrasts(self.around),
            *_contrasts(_around(smoothed(anomaly, _FAR), _FAR)),
            *self._correlations() * self.around,
            *(smoothed(x, side) for x in (*list(self.anomalies)[1:], self.recent) for side in (1, _FAR)),
            # The mean of a short record holds single plumes, which the means around it do not.
            *(smoothed(self.mean, side) - self.mean for side in (5, 13)),
            *(smoothed(spread, side) for side in (1, 9)),
            *self._daily_cycle(0),
        ]
        cycles = [[x[places] for x in self._daily_cycle(lead)] for lead in range(1, leads + 1)]
        shared = np.array([x[places] for x in maps])
        return _or_zero(shared), _or_zero(np.reshape(cycles, (leads, len(cycles[0]), shared.shape[1])))

    def _correlations(self) -> np.ndarray:
        """How each cell has followed itself and the squares around it: its persistence and its usual wind."""
        energy = _box(self.energy, _FAR)
        total = energy + _around(energy, _NEAR)
        return (2 * _box(self.products, _FAR) / np.where(total > 0, total, np.inf)).clip(-1, 1)

    def _daily_cycle(self, lead: int) -> list[np.ndarray]:
        """The usual anomaly at a lead's time of day, drawn towards zero. Longer steps have none."""
        if len(self.hour_sums) == 1:
            return []
        hour = (self.steps - 1 + lead) % len(self.hour_sums)
        usual = self.hour_sums[hour] / (self.hour_counts[hour] + 2) - self.hour_sums.sum(0) / (self.count + 2)
        return [usual, self._smoothed(usual, _FILL)]

    def _smoothed(self, values: np.ndarray, side: int) -> np.ndarray:
        """The mean over those cells of a square that have had a value."""
        known = self.count > 0
        return _box(np.where(known, values, 0), side) / np.where(known, _box(known, side), np.nan)


def _box(maps: np.ndarray, side: int) -> np.ndarray:
    return uniform_filter(maps, side, float, mode="constant", axes=(-2, -1))


def _around(values: np.ndarray, distance: int) -> np.ndarray:
    """``(9, row, column)``: the map itself, and its values at this distance in the eight directions."""
    rows, columns = values.shape
    padded = np.full((rows + 2 * distance, columns + 2 * distance), np.nan)
    padded[distance:-distance, distance:-distance] = values
    corners = product((distance, 0, 2 * distance), repeat=2)
    return np.array([padded[row : row + rows, column : column + columns] for row, column in corners])


def _contrasts(around: np.ndarray) -> list[np.ndarray]:
    """A cell's own value, and how those around differ from it. A missing one thus counts as the cell's."""
    return [around[0], *around[1:] - around[0]]


def _or_zero(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), 0, values)
