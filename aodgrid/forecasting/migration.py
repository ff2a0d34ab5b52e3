"""Reading format 1, which aodgrid 0.1.0 wrote. It named each record by a title, ``module:Class``.

Records are converted from the inside out, so the fields that a conversion gets hold today's objects.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from aodgrid.models.distribution import SCORES, interpolate

#: The values of a record by name. They are whatever its class holds, so their types differ.
Fields = dict[str, Any]

#: The tag of each title. A record whose class is gone has None, and reaches its parent as a dict of fields.
TITLES: dict[str, str | None] = {
    "forecasting.fitted:FittedModel": "fitted-model",
    # Baselines
    "models.baselines:Persistence": "persistence",
    "models.baselines:SeasonalNaive": "seasonal-naive",
    "models.baselines:FittedNaive": "naive/fit",
    "models.baselines:Climatology": "climatology",
    "models.baselines:FittedClimatology": "climatology/fit",
    # The default model
    "models.auto.model:Auto": "auto",
    "models.auto.model:FittedAuto": "auto/fit",
    "models.auto.lessons:Lessons": None,
    # ARIMA
    "models.arima:Arima": "arima",
    "models.arima:FittedArima": "arima/fit",
    "kernels.arima.engine:Estimates": "arima/estimates",
    "models.arima_regressors:Cycles": "arima/cycles",
    "models.arima_regressors:Covariates": "arima/covariates",
    # Regressions on lags
    "models.lagged:FittedLags": "lags/fit",
    "models.preparation:Preparation": "lags/preparation",
    "models.scaling:Scale": "scale",
    "models.intervals:ErrorBands": "error-bands",
    "models.regression:BayesianRidge": "bayesian-ridge",
    "models.regression:Linear": "bayesian-ridge/weights",
    "models.regression:SVR": "svr",
    "models.regression:Radial": "svr/vectors",
    "models.regression:XGBoost": "xgboost",
    "models.regression:Trees": "xgboost/trees",
    # Neural networks
    "models.neural.network:Network": "network",
    "models.neural.architectures:Design": "network/design",
    "models.neural.trained:Trained": "network/weights",
    "models.neural.maps:ConvLSTMMaps": "convlstm-maps",
    "models.neural.maps:FittedMaps": "convlstm-maps/fit",
    # Ensembles
    "models.ensembles:WeightedAverage": "weighted-average",
    "models.ensembles:Stacking": "stacking",
    "models.ensembles:Network": "stacking/network",
    "models.ensembles:FittedEnsemble": "ensemble/fit",
    "models.ensembles:Blend": "ensemble/blend",
    # Seasonal adjustment
    "models.seasonal:Deseasonalized": "deseasonalized",
    "models.seasonal:FittedDeseasonalized": "deseasonalized/fit",
    "models.seasonal:Seasons": "seasons",
    "analysis.adjustment.cycles:Cycle": "seasons/cycle",
    "analysis.adjustment.effects:Waves": "seasons/waves",
    "analysis.adjustment.effects:HolidayEffect": "seasons/holidays",
    "analysis.adjustment.effects:Pattern": "seasons/pattern",
    "analysis.adjustment.methods:Harmonics": "harmonics",
    "analysis.adjustment.methods:Stl": "stl",
    "analysis.adjustment.methods:Mstl": "mstl",
    "analysis.adjustment.dsa:Dsa": "dsa",
    # Modes
    "models.modes:OnModes": "on-modes",
    "models.modes:FittedOnModes": "on-modes/fit",
    "decomposition.base:Modes": "modes",
    "decomposition.nmf:Factors": "nmf/factors",
    "decomposition.eof:Eof": "eof",
    "decomposition.rotations:RotatedEof": "rotated-eof",
    "decomposition.rotations:Ica": "ica",
    "decomposition.nmf:Nmf": "nmf",
    "decomposition.nmf:NsNmf": "nsnmf",
}


def _auto(fields: Fields) -> Fields:
    """0.1.0 fitted a regression on z and another on the values, and averaged them with four rules.

    All six are linear in the running means, so their average is one regression. Blocks of features that the
    model no longer has are left out.
    """
    old = fields["lessons"]
    blocks = {
        name: np.einsum("lck,lc->lk", x, old["weights"][:, :2]) for name, x in old["regressions"].items()
    }
    # Each rule kept the anomalies down to its own half-life, where the regressions start from a prior decay.
    # The number of half-lives tells the step, and leads under a day count in days.
    count = blocks["own anomalies"].shape[1]
    half_lives, days = 3.0 ** np.arange(count - 2, -2, -1), min(3.0 ** (8 - count), 1)
    prior = half_lives / (half_lives + 3 * days * old["leads"][:, None])
    rules = np.arange(count) < np.array([[0], [count - 2], [count], [count]])
    blocks["own anomalies"] += (
        old["weights"][:, 2:] @ rules - old["weights"][:, 2:].sum(axis=1)[:, None] * prior
    )
    kept = ("own anomalies", "adjacent cells", "nearby cells", "other sites", "covariate ", "bias")
    # Its bands lay around the mean, and today's lie around the median.
    middle = old["shapes"].shape[1] // 2
    cycle = blocks.get("day", blocks.get("year", np.zeros((len(prior), 1))))
    return {
        "leads": old["leads"],
        "coefficients": {name: blocks[name] for name in blocks if name.startswith(kept)}
        | {"season": np.pad(cycle, ((0, 0), (0, 1)))},
        "deviation": old["deviation"],
        "scale": np.hstack([np.delete(old["spread"], 2, axis=1), np.tile([0.25, 1.0], (len(prior), 1))]),
        "shape": old["shapes"] - old["shapes"][:, [middle]],
        "weights": np.eye(3)[[0] * len(prior)],
        "errors": old["errors"][:, [0, 3, 5]] / np.maximum(old["errors"][:, [2]], 1e-12),
    }


def _error_shapes(fields: Fields) -> Fields:
    """Quantiles of errors were kept as ``table(level, lead)``, at levels evenly spaced in log odds."""
    scores = ndtri(expit(np.linspace(-7, 7, 141)))
    shapes = interpolate(SCORES, scores, fields.pop("table")).T
    return fields | {"shapes": shapes}


def _interleaved_harmonics(fields: Fields) -> Fields:
    """After the constant came all cosines and then all sines. The 12 terms of months are as before."""
    pairs, coefficients = fields["harmonics"], fields["coefficients"]
    if coefficients.shape[1] != 12:
        cosines, sines = np.split(coefficients[:, 1 : 1 + 2 * pairs].copy(), 2, axis=1)
        coefficients[:, 1 : 1 + 2 * pairs : 2], coefficients[:, 2 : 1 + 2 * pairs : 2] = sines, cosines
    return fields


#: For each title whose fields have changed since, the function that gives today's fields from those stored.
CONVERSIONS: dict[str, Callable[[Fields], Fields]] = {
    "models.intervals:ErrorBands": _error_shapes,
    "models.baselines:FittedClimatology": _interleaved_harmonics,
    "models.auto.model:FittedAuto": _auto,
    "models.neural.maps:ConvLSTMMaps": lambda fields: fields | {"first_guess": False},
}


def upgrade(title: str, fields: Fields) -> tuple[str | None, Fields]:
    """The tag and the fields that a record of format 1 has today."""
    if title not in TITLES:
        raise ValueError(f"it names {title!r}, which is not a part of any model")
    return TITLES[title], CONVERSIONS[title](fields) if title in CONVERSIONS else fields
