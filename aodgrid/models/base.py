"""The forecaster interface: arrays in, arrays out, for one series, many regions or a whole map."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from aodgrid.core.step import Step

if TYPE_CHECKING:
    from aodgrid.motion.record import Motion

# Each array of a Panel has the series as its first axis. This marks those whose second axis is its time.
_IN_TIME = {"in_time": True}


class Status(IntEnum):
    """How the forecast of one series came about."""

    FITTED = 0
    FELL_BACK = 1
    TOO_FEW_DATA = 2
    STALE = 3


@dataclass(frozen=True, eq=False)
class Panel:
    """Series on one regular time axis, with NaN where nothing was observed.

    Attributes
    ----------
    values : (series, time) float64
    time : regular DatetimeIndex, whose step ``Step.of`` gives
    covariates : (series, time, covariate) float64, optional
        Known up to the origin only. A categorical covariate arrives as one 0/1 column for each category.
    covariate_names : tuple of str
        The name of each column of ``covariates``.
    support : (series, time), optional
        How much stands behind each value: ``n_obs`` or ``coverage``. Only ratios have meaning.
    area : (series,), optional
        Relative weight of each series.
    cells : (series, 2) int, optional
        Row and column of each series on its grid. A panel may hold only some of a grid's cells.
    future : (series, time, lead) for each future covariate
        Entry ``[s, t, k]`` is the value of the step ``t + k`` as it was known at the origin ``t``, or NaN.
        The leads run from 0 to one past the horizon. The arrays may be read-only views.
    perfect : the future covariates that are observations, and not forecasts
    motion : optional
        The whole map's motion at some origins, for a model that follows it.
    """

    values: np.ndarray = field(metadata=_IN_TIME)
    time: pd.DatetimeIndex
    covariates: np.ndarray | None = field(default=None, metadata=_IN_TIME)
    covariate_names: tuple[str, ...] = ()
    support: np.ndarray | None = field(default=None, metadata=_IN_TIME)
    area: np.ndarray | None = None
    cells: np.ndarray | None = None
    future: Mapping[str, np.ndarray] = field(default_factory=dict)
    perfect: tuple[str, ...] = ()
    motion: "Motion | None" = None

    @property
    def n_series(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_times(self) -> int:
        return int(self.values.shape[1])

    def until(self, origin: int) -> Self:
        """What was known at the step ``origin``, that step included."""
        known = slice(0, int(origin) + 1)
        cut = {name: getattr(self, name)[:, known] for name in self._arrays(in_time=True)}
        future = {name: array[:, known] for name, array in self.future.items()}
        motion = self.motion and self.motion.between(0, origin)
        return replace(self, time=self.time[known], future=future, motion=motion, **cut)

    def take(self, series: slice | np.ndarray) -> Self:
        """Some of the series."""
        future = {name: _Compact.of(array).take(series).view() for name, array in self.future.items()}
        return replace(self, future=future, **{name: getattr(self, name)[series] for name in self._arrays()})

    def followed_by(self, others: Sequence[Self]) -> Self:
        """These series, and then those of other panels on the same time axis."""
        parts = {name: [getattr(panel, name) for panel in (self, *others)] for name in self._arrays()}
        future = {
            name: _Compact.joined([p.future[name] for p in (self, *others)]).view() for name in self.future
        }
        joined = {name: np.concatenate(arrays) for name, arrays in parts.items()}
        return replace(self, future=future, **joined)  # type: ignore[arg-type]

    def extended_time(self, horizon: int) -> pd.DatetimeIndex:
        """The time axis, followed by ``horizon`` more steps."""
        return time_steps(self.time[0], self.n_times + horizon, Step.of(self.time))

    def __getstate__(self) -> dict[str, object]:
        """Pickle would spell out the views, on the way between workers."""
        return vars(self) | {"future": {name: _Compact.of(array) for name, array in self.future.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, future={name: held.view() for name, held in state["future"].items()})

    def _arrays(self, *, in_time: bool = False) -> list[str]:
        names = (one.name for one in fields(self) if one.metadata or not in_time)
        return [name for name in names if isinstance(getattr(self, name), np.ndarray)]


def windows(record: np.ndarray, n_times: int) -> np.ndarray:
    """``record(series, step)``, which goes on past ``n_times``, as the view that ``Panel.future`` holds."""
    return sliding_window_view(record, record.shape[1] - n_times + 1, axis=1)


class _Compact(NamedTuple):
    """An array of ``Panel.future`` without its repeats: a record has no leads, and equal series one row."""

    rows: np.ndarray
    shape: tuple[int, ...]

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        rows = array if array.strides[0] else array[:1]
        if array.strides[1] == array.strides[2] and array.size:
            rows = as_strided(rows, (len(rows), sum(array.shape[1:]) - 1), rows.strides[:2], writeable=False)
        return cls(rows, array.shape)

    @classmethod
    def joined(cls, arrays: Sequence[np.ndarray]) -> Self:
        parts = [cls.of(array) for array in arrays if len(array)] or [cls.of(arrays[0])]
        first, shape = parts[0].rows, (sum(map(len, arrays)), *arrays[0].shape[1:])
        if len(first) == 1 and all(np.array_equal(p.rows, first, equal_nan=True) for p in parts):
            return cls(first, shape)
        if len({part.rows.ndim for part in parts}) > 1:
            return cls(np.concatenate(arrays), shape)
        return cls(
            np.concatenate([np.broadcast_to(p.rows, (p.shape[0], *first.shape[1:])) for p in parts]), shape
        )

    def take(self, series: slice | np.ndarray) -> Self:
        rows = self.rows[series] if len(self.rows) == self.shape[0] else self.rows
        return self._replace(rows=rows, shape=(len(np.arange(self.shape[0])[series]), *self.shape[1:]))

    def view(self) -> np.ndarray:
        return np.broadcast_to(
            windows(self.rows, self.shape[1]) if self.rows.ndim == 2 else self.rows, self.shape
        )


# pandas builds a range of months one by one, and every block of a map asks for the same range.
@lru_cache(maxsize=64)
def time_steps(start: pd.Timestamp, count: int, step: Step) -> pd.DatetimeIndex:
    """``count`` steps from ``start``."""
    return step.range(start, count)


@dataclass(frozen=True, eq=False)
class Prediction:
    """Forecasts from several origins, in the data's own units.

    Attributes
    ----------
    mean : (origin, lead, series)
    status : (origin, series) int8, of `Status`
    quantiles : (quantile, origin, lead, series), or None if none were asked for
    """

    mean: np.ndarray
    status: np.ndarray
    quantiles: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Detail:
    """Something that a model chose for each series, such as an order. Forecasts return it as a variable."""

    values: np.ndarray
    attrs: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """What a forecaster learnt.

    So that it can be saved without pickle and sent to workers, its fields hold only numbers, strings, None,
    NumPy arrays, other aodgrid dataclasses, and tuples, lists and string-keyed dicts of those.
    """

    #: Whether it can forecast further ahead than the horizon that it was fitted for.
    any_horizon: ClassVar[bool] = False

    @abstractmethod
    def predict(
        self, panel: Panel, origins: np.ndarray, horizon: int, quantiles: tuple[float, ...] = ()
    ) -> Prediction:
        """Forecast leads 1 to ``horizon`` from each origin, an ascending index into ``panel.time``.

        The forecast from origin ``i`` depends on ``panel.until(i)`` alone. The panel has the training data's
        step, but may start and end elsewhere. A series without usable history is NaN and ``TOO_FEW_DATA``.
        """

    def details(self) -> dict[str, Detail]:
        """What was chosen for each training series."""
        return {}

    def describe(self) -> dict[str, object]:
        """What was learnt as a whole, for display: members and weights, a loss history, a parameter count."""
        return {}


@dataclass(frozen=True)
class Forecaster(ABC):
    """The settings of a model. Its fields are the model's options, and fitting returns a new object."""

    #: Whether a backtest of monthly data refits at every origin unless told otherwise.
    refits: ClassVar[bool] = False

    #: Whether the model can use ``Panel.covariates``. Giving them to another is an error.
    takes_covariates: ClassVar[bool] = False

    #: Whether the model can use ``Panel.future``. Giving future covariates to another is an error.
    takes_future: ClassVar[bool] = False

    #: Whether the model can use ``Panel.motion``, which it then gets on maps with steps of a day or less.
    follows_motion: ClassVar[bool] = False

    #: Whether `fit_further` goes on from what was learnt.
    trains_further: ClassVar[bool] = False

    @property
    def scope(self) -> Literal["series", "pooled", "map"]:
        """How the model may be spread over blocks of series.

        ``"series"``: each series is fitted alone, so any block can be fitted by itself. ``"pooled"``: one
        fit, on a sample of the series, then serves any series. ``"map"``: fitting and predicting need every
        series.
        """
        return "series"

    @property
    def halo(self) -> int:
        """How many cells away a pooled model looks for neighbours."""
        return 0

    def min_length(self, time: pd.DatetimeIndex, horizon: int) -> int:
        """The fewest steps of this kind from which the model can be fitted."""
        return 1

    @abstractmethod
    def fit(self, panel: Panel, horizon: int) -> Fitted:
        """Learn from the whole panel, for forecasts of up to ``horizon`` steps."""

    def fit_further(self, fitted: Fitted, panel: Panel, horizon: int) -> Fitted:
        """Go on learning from other data, starting where ``fitted``, of this kind and horizon, left off.

        Only a pooled model that sets ``trains_further`` is asked to. ``fitted`` itself must not change.
        """
        raise NotImplementedError
