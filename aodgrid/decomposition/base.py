"""The interface of a decomposition, on arrays, and the modes that it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from aodgrid.core.blas import one_blas_thread
from aodgrid.core.errors import AodgridError, whole_number
from aodgrid.decomposition.field import SeriesStats, Sums, WeightedSeries, anomalies
from aodgrid.decomposition.scores import hidden_overlap, solve_scores
from aodgrid.decomposition.selection import cross_validate
from aodgrid.timeseries.scratch import Matrix

# The East Asia paper's choice.
DEFAULT_MODES = 6

ModeCount = int | Literal["auto"] | None


@dataclass(frozen=True, eq=False)
class Modes:
    """A field as ``offset + scores @ components``.

    Attributes
    ----------
    components : (mode, series)
        NaN for a series that was left out, as are ``offset`` and ``residual``.
    scores : (time, mode)
        NaN at a step without data.
    offset, weights, count : (series,)
        ``count`` is the number of values that were fitted.
    residual : (series,)
        The mean square of what the modes leave out of those values.
    explained : float
        The share of the weighted variance that all the modes explain.
    noise : float
        How strongly `project` regularises a step with gaps.
    notes : dict
        Numbers that describe the fit, such as its iterations.
    validation : (candidate,), optional
        The RMSE on withheld values with 1, 2, ... modes, if their number was chosen that way.
    """

    components: np.ndarray
    scores: np.ndarray
    offset: np.ndarray
    weights: np.ndarray
    count: np.ndarray
    residual: np.ndarray
    explained: float
    noise: float = 0.0
    notes: dict[str, float] = field(default_factory=dict)
    validation: np.ndarray | None = None

    @property
    def n_modes(self) -> int:
        return len(self.components)

    @property
    def kept(self) -> np.ndarray:
        """Which series were fitted."""
        return np.isfinite(self.offset)

    @property
    def known_scores(self) -> np.ndarray:
        """The scores of the steps that had data."""
        return self.scores[np.isfinite(self.scores).all(axis=1)]

    @property
    def maps(self) -> np.ndarray:
        """The components, with zeros for the series that were left out."""
        return self.components if self.kept.all() else np.where(self.kept, self.components, 0)

    @property
    def shares(self) -> np.ndarray:
        """Each series' share of the weight of those that were fitted."""
        weights = self.weights * self.kept
        return weights / weights.sum()

    def variance(self) -> np.ndarray:
        """The variance in time of each mode's score."""
        return self.known_scores.var(axis=0, ddof=1)

    def variance_ratio(self) -> np.ndarray:
        """``explained``, divided among the modes in proportion to their variances."""
        variance = self.variance()
        return self.explained * variance / (variance.sum() or 1)

    @one_blas_thread
    def reconstruct(self, scores: np.ndarray) -> np.ndarray:
        """The field for scores whose last axis is the mode. The result's last axis is the series."""
        return self.offset + scores @ self.components

    @one_blas_thread
    def project(self, values: Matrix) -> np.ndarray:
        """The ``(time, mode)`` scores of other ``(series, time)`` values, each step by itself."""
        maps = self.maps
        weighted = maps * self.weights

        def gather(series: slice, block: np.ndarray) -> Sums:
            departures, seen = anomalies(block, self.offset[series])
            hidden = hidden_overlap(seen, maps[:, series], self.weights[series])
            return hidden, departures @ weighted[:, series].T, seen.any(axis=1)

        hidden, right, steps = WeightedSeries(values, self.weights).total(gather)
        scores = solve_scores(weighted @ maps.T, hidden, right, self.known_scores, self.noise)
        return np.where(steps[:, None], scores, np.nan)

    def rotated(self, turn: np.ndarray) -> Self:
        """The same field, on the maps ``turn @ components``."""
        return replace(self, components=turn @ self.components, scores=self.scores @ np.linalg.inv(turn))

    def normalized(self) -> Self:
        """The same field, on maps with a weighted mean square of 1 and a fixed sign, by falling variance.

        A mode beyond the rank of the data holds only rounding errors, and becomes zero.
        """
        maps = self.maps
        squares = maps * maps
        sizes = np.sqrt(squares @ self.shares)
        strength = np.linalg.norm(self.known_scores, axis=0) * sizes
        factors = _signs(maps, squares) * sizes * (strength > 1e-6 * strength.max())
        order = np.argsort(-self.variance() * factors**2, kind="stable")
        components = self.components[order]
        components /= np.where(factors == 0, np.inf, factors)[order, None]
        return replace(self, components=components, scores=(self.scores * factors)[:, order])


def _signs(maps: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The sign of each map's stronger lobe or, where they balance, of the first. Weights play no part."""
    sizes = np.abs(maps)
    skew = np.vecdot(squares, maps)
    first = (sizes >= 0.5 * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    balanced = np.abs(skew) <= 0.05 * np.vecdot(squares, sizes)
    return np.where(np.where(balanced, maps[np.arange(len(maps)), first], skew) < 0, -1.0, 1.0)


def fit_statistics(stats: SeriesStats, weights: np.ndarray, residual_ss: np.ndarray) -> dict[str, Any]:
    """The fields of `Modes` that follow from each series' sum of squared residuals."""
    total = weights @ stats.squares
    return {
        "weights": weights,
        "count": stats.count,
        "residual": residual_ss / np.where(stats.series, stats.count, np.nan),
        "explained": max(1 - float(weights @ residual_ss / total), 0.0) if total > 0 else 0.0,
    }


def check_mode_count(n_modes: object) -> None:
    """Refuse an ``n_modes`` that is not a count, ``"auto"`` or None."""
    if isinstance(n_modes, str):
        if n_modes != "auto":
            raise AodgridError(f"n_modes must be a whole number of 1 or more, or 'auto', not {n_modes!r}.")
    elif n_modes is not None:
        whole_number("n_modes", n_modes)


@dataclass(frozen=True, kw_only=True)
class Decomposition(ABC):
    """The settings of a decomposition. Fitting returns `Modes`.

    Parameters
    ----------
    weighted : bool
        Whether each cell counts by its area.
    min_count : int
        A series with fewer values than this is left out.
    """

    weighted: bool = True
    min_count: int = 1

    #: The method's name, as `decompose` takes it.
    name: ClassVar[str]

    #: The kind of modes that it returns, which knows how to project.
    result: ClassVar[type[Modes]] = Modes

    def __post_init__(self) -> None:
        whole_number("min_count", self.min_count)
        if not isinstance(self.weighted, bool | np.bool_):
            raise AodgridError(f"weighted must be True or False, not {self.weighted!r}.")

    def check_size(self, n_series: int, n_times: int) -> None:  # noqa: B027
        """Refuse, before any value is read, a field that the method cannot hold. Most can hold any."""

    @one_blas_thread
    def fit(self, values: Matrix, area: np.ndarray | None = None, n_modes: ModeCount = None) -> Modes:
        """Decompose ``(series, time)`` values with NaN in their gaps.

        ``n_modes`` of None means 6, or as many as the data allow.
        """
        check_mode_count(n_modes)
        self.check_size(*values.shape)
        data = WeightedSeries(
            values, area if self.weighted and area is not None else np.ones(values.shape[0])
        )
        stats = SeriesStats.of(data, self.min_count)
        most = self._most_modes(stats, n_modes)
        validation = None
        if n_modes == "auto":
            n_modes, validation = cross_validate(self._predict_gaps, data, stats, most)
        modes = self._fit(data, stats, int(n_modes or min(DEFAULT_MODES, most)))
        return replace(modes.normalized(), validation=validation)

    def _most_modes(self, stats: SeriesStats, n_modes: ModeCount) -> int:
        n_series, n_times = int(stats.series.sum()), int(stats.steps.sum())
        most = min(n_series, n_times - 1)
        held = f"{n_series:,} cells or series and {n_times:,} time steps hold data"
        if most < 1:
            raise AodgridError(
                f"Modes need at least 2 time steps with data, but {held} (min_count={self.min_count}). "
                "Use a longer period, another region or a lower min_count."
            )
        if not isinstance(n_modes, str | None) and n_modes > most:
            raise AodgridError(f"n_modes={n_modes} is too many: {held}. Use n_modes={most} or fewer.")
        return most

    def _predict_gaps(self, data: WeightedSeries, stats: SeriesStats, n_modes: int) -> np.ndarray:
        modes = self._fit(data, stats, n_modes)
        return modes.reconstruct(modes.scores).T

    @abstractmethod
    def _fit(self, data: WeightedSeries, stats: SeriesStats, n_modes: int) -> Modes:
        """The modes, in any order, sign and scale."""
