"""The band: a regression for the scale of each error, and the shape of held-out errors over that scale."""

import numpy as np

from aodgrid.models.auto import constants
from aodgrid.models.auto.features import Features
from aodgrid.models.auto.levels import Levels
from aodgrid.models.auto.regression import Rows
from aodgrid.models.distribution import learn_shape, student_shape


def prior_band() -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of the scale before any errors, and a shape whose mean size is 1."""
    shape = student_shape(constants.DEGREES_OF_FREEDOM) / 0.8984
    return np.array([mean for mean, _ in constants.SCALE_PRIOR.values()]), shape


def scale_inputs(features: Features, levels: Levels, leads: np.ndarray) -> list[np.ndarray]:
    """``(lead, series, origin)`` arrays of what errors grow with, as in ``SCALE_PRIOR``."""
    last = features.last_seen
    age = features.origins - last
    excess = np.abs(np.take_along_axis(features.series.excess, last, axis=1)) / features.size
    columns = [
        np.ones(1),
        np.log(features.noise(leads)),
        np.log1p(age / leads[:, None, None]).clip(max=3),
        *levels.recent_errors,
        np.log1p(excess.clip(max=30) / (age + leads[:, None, None])),
        features.unknown_weather(leads),
    ]
    return list(np.broadcast_arrays(*columns))


def error_scale(inputs: list[np.ndarray], coefficients: np.ndarray) -> np.ndarray:
    """The expected size of errors in typical anomalies, ``exp(γ · x)``, for ``coefficients(lead, input)``."""
    terms = (x * factors[:, None, None] for x, factors in zip(inputs, coefficients.T, strict=True))
    return np.exp(np.clip(sum(terms), -16, 4))


def learn_band(
    inputs: np.ndarray, errors: np.ndarray, rows: Rows, start: np.ndarray, shape: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients for `error_scale` and the shape, from the held-out ``errors`` of ``rows``.

    Both are drawn towards ``start`` and ``shape``, which stand alone where the record is too short to test
    a lead.
    """
    if len(rows) < 2:
        return start, shape
    sizes = np.abs(errors) + 1e-6
    coefficients = start.copy()
    coefficients[0] += np.log(np.mean(sizes / np.exp(inputs @ start)))
    effects = rows.design_effect(inputs * (sizes / np.exp(inputs @ coefficients) - 1)[:, None])
    penalty = np.array([strength for _, strength in constants.SCALE_PRIOR.values()]) * effects
    # Fisher scoring for a gamma regression with a log link, whose curvature does not change.
    curvature = np.linalg.inv(inputs.T @ inputs + np.diag(penalty))
    for _ in range(5):
        excess = np.minimum(sizes / np.exp(inputs @ coefficients), 8) - 1
        coefficients += curvature @ (excess @ inputs - penalty * (coefficients - start))
    independent = len(rows) / effects[0]
    # New errors are larger than those that the coefficients were fitted to.
    scaled = errors / np.exp(inputs @ coefficients) * (1 + 2 / (independent + 8))
    return coefficients, learn_shape(scaled, independent, shape)
