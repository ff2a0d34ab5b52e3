"""A calibration at work on plain arrays, a batch of places and times at a time."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr

from aodgrid.calibration.bands import Band
from aodgrid.calibration.kriging import Kriging
from aodgrid.calibration.mappings import Mapping, Scaling
from aodgrid.core.parallel import in_threads

# A batch has at most this many values, in at most this many places.
_BATCH, _PLACES = 16_384, 1024


@dataclass(frozen=True, eq=False)
class Application:
    """The parts of a calibration, and what one call asks of them.

    Attributes
    ----------
    ranges, months : each input's least and greatest value in training, and its twelfths of the year
    phases : the time of year of each of the data's steps
    solved : `Kriging.at_times` for those steps, if there are residuals to spread
    """

    mapping: Mapping
    scaling: Scaling
    band: Band
    floor: float
    ranges: np.ndarray
    months: np.ndarray
    phases: np.ndarray
    kriging: Kriging | None
    solved: np.ndarray | None
    levels: tuple[float, ...]
    dtype: np.dtype

    def over(self, dims: tuple[str, ...], given: list[xr.Variable]) -> tuple[xr.Variable, ...]:
        """The estimate, the flag and the quantiles, on ``dims`` that start with time.

        ``given`` holds the longitudes, the latitudes, the inputs and, for a forecast, its median and its
        quantiles. Each lies on some of those dimensions.
        """
        steps = xr.Variable("time", np.arange(len(self.phases)))
        arrays = [each.set_dims(dims).data for each in (steps, *given)]
        if all(isinstance(each, np.ndarray) for each in arrays):
            mean, flag, band = self._block(*arrays)
        else:
            import dask.array

            mean, flag, band = dask.array.apply_gufunc(
                self._block,
                f"{','.join(['()'] * len(arrays))}->(),(),(level)",
                *arrays,
                output_sizes={"level": len(self.levels)},
                meta=tuple(np.empty((0,) * len(dims), each) for each in (self.dtype, np.int8, self.dtype)),
                allow_rechunk=True,
            )
        return xr.Variable(dims, mean), xr.Variable(dims, flag), xr.Variable((*dims, "quantile"), band)

    def _block(self, *arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shape = np.broadcast_shapes(*(each.shape for each in arrays))
        size = shape[0], math.prod(shape[1:])
        tables = [
            np.broadcast_to(np.broadcast_to(each, (len(each), *shape[1:])).reshape(len(each), size[1]), size)
            for each in arrays
        ]
        found = np.full(size, np.nan, self.dtype), np.zeros(size, np.int8)
        band = np.full((*size, len(self.levels)), np.nan, self.dtype)
        strips = [slice(first, first + _PLACES) for first in range(0, size[1] * bool(size[0]), _PLACES)]
        in_threads(partial(self._strip, tables, (*found, band)), strips, "Calibrating")
        return found[0].reshape(shape), found[1].reshape(shape), band.reshape(*shape, len(self.levels))

    def _strip(self, tables: list[np.ndarray], found: tuple[np.ndarray, ...], places: slice) -> None:
        steps, lon, lat, *inputs = (table[:, places] for table in tables)
        count, length = self.ranges.shape[1], max(_BATCH // steps.shape[1], 1)
        covariance = self.kriging.covariance(np.column_stack([lon[0], lat[0]])) if self.kriging else None
        for times in (slice(first, first + length) for first in range(0, len(steps), length)):
            known = np.all([np.isfinite(each[times]) for each in inputs[:count]], axis=0)
            if not known.any():
                continue
            columns = [each[times][known] for each in inputs]
            # Columns lie in one piece each, which is how the mappings read them.
            rows = np.array([*columns[:count], self.phases[steps[times][known]]], float).T
            mean, explained = self.mapping(rows), np.zeros(len(rows))
            if self.kriging and self.solved is not None and covariance is not None:
                spread = self.kriging.spread(self.solved[:, steps[times, 0]], covariance)[:, known]
                mean, explained = mean + self.kriging.correction(spread, self.scaling.held(rows)), spread[2]
            found[0][times, places][known] = mean = np.maximum(mean, self.floor)
            found[1][times, places][known] = self._is_outside(rows)
            if self.levels:
                band = self._quantiles(mean, explained, rows, columns[count:])
                found[2][times, places][known] = np.maximum(band, self.floor).T

    def _quantiles(
        self, mean: np.ndarray, explained: np.ndarray, rows: np.ndarray, forecast: list[np.ndarray]
    ) -> np.ndarray:
        """For a forecast, its quantiles' and the band's distances from their medians add in squares.

        That is exact where either has no errors, so a skewed forecast stays skewed.
        """
        if not forecast:
            return self.band.quantiles(mean, explained, self.levels)
        # A quantile that is absent leaves the band unknown, but a mapping takes no gaps.
        median, *mapped = (
            self.mapping(np.column_stack([np.nan_to_num(each), rows[:, 1:]])) + 0 * each for each in forecast
        )
        middle, *own = self.band.quantiles(mean, explained, (0.5, *self.levels))
        apart = np.hypot(np.array(mapped) - median, np.array(own) - middle)
        return median + (middle - mean) + np.sign(np.array(self.levels) - 0.5)[:, None] * apart

    def _is_outside(self, rows: np.ndarray) -> np.ndarray:
        # Averaging may have rounded the training values.
        low, high = self.ranges + np.array([[-1e-6], [1e-6]]) * np.abs(self.ranges).max(axis=0)
        is_known = np.isin(np.arange(12), self.months)[(12 * rows[:, -1]).astype(int)]
        return ((rows[:, :-1] < low) | (rows[:, :-1] > high)).any(axis=1) | ~is_known
