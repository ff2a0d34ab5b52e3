"""A user's scikit-learn regressor as a mapping. Linear ones and trees become arrays, which can be saved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aodgrid.calibration.mappings import Forest, Mapping, with_season

_COMPARED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Estimator:
    """A fitted regressor of any kind, on the rows `with_season`."""

    fitted: Any
    is_seasonal: bool

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.ravel(self.fitted.predict(with_season(rows, self.is_seasonal).astype(float)))


@dataclass(frozen=True, eq=False)
class Plane:
    """``weights · row + intercept``, on the rows `with_season`."""

    weights: np.ndarray
    intercept: float
    is_seasonal: bool

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return with_season(rows, self.is_seasonal).astype(float) @ self.weights + self.intercept


def learn_with(regressor: Any, rows: np.ndarray, target: np.ndarray, *, is_seasonal: bool) -> Mapping:
    """Fit a copy of the regressor. Its arrays stand in for it if they give the same estimates."""
    from sklearn.base import clone

    inputs = with_season(rows, is_seasonal).astype(float)
    whole = Estimator(clone(regressor, safe=False).fit(inputs, target), is_seasonal)
    some = rows[:: max(len(rows) // _COMPARED_ROWS, 1)]
    plain = _as_arrays(whole.fitted, is_seasonal, inputs)
    same = plain is not None and np.allclose(plain(some), whole(some), 1e-6, 1e-9 * np.abs(target).mean())
    return plain if plain is not None and same else whole


def _as_arrays(fitted: Any, is_seasonal: bool, inputs: np.ndarray) -> Mapping | None:
    from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
    from sklearn.tree import DecisionTreeRegressor

    if isinstance(fitted, DecisionTreeRegressor):
        return Forest.of([fitted], 1.0, 0.0, is_seasonal)
    if isinstance(fitted, RandomForestRegressor | ExtraTreesRegressor):
        return Forest.of(fitted.estimators_, 1 / len(fitted.estimators_), 0.0, is_seasonal)
    if isinstance(fitted, GradientBoostingRegressor):
        start = 0.0 if fitted.init_ == "zero" else float(np.ravel(fitted.init_.predict(inputs[:1]))[0])
        return Forest.of(fitted.estimators_[:, 0], fitted.learning_rate, start, is_seasonal)
    weights = np.ravel(getattr(fitted, "coef_", ()))
    if weights.size == inputs.shape[1] and np.size(getattr(fitted, "intercept_", ())) == 1:
        return Plane(weights, float(np.ravel(fitted.intercept_)[0]), is_seasonal)
    return None
