"""Forecasts and their variances from many origins, in one pass of the Kalman filter."""

import math

import numpy as np

from aodgrid.kernels.arima.kalman import (
    DIFFUSE_ROW,
    Differencing,
    advance,
    differences,
    diffuse_steps,
    room,
    start_filter,
)
from aodgrid.kernels.arima.lanes import WIDTH, Buffer, floats, skip, spread, zeros
from aodgrid.kernels.arima.polynomials import Model, expand
from aodgrid.kernels.jit import inner, lean, truth
from aodgrid.kernels.simd import lane, maximum, minimum


@inner()
def _forecast_series(
    values: Buffer,
    model: Model,
    x: Buffer,
    differencing: Differencing,
    origins: np.ndarray,
    span: tuple[int, int],
    out: np.ndarray,
) -> None:
    """``span`` holds the first observation's time and the first origin at which the level is known."""
    _, unknown, diffuse = differencing
    n_arma = model[0] + model[1] + model[2] + model[3]
    p, q = model[0] + model[2] * model[4], model[1] + model[3] * model[4]
    size = maximum(p + unknown, q + 1)
    parameters, ar, ma = zeros(n_arma), zeros(p + 1), zeros(q + 1)
    for i in range(n_arma):
        parameters[i] = spread(x[i])
    expand(parameters, model, ar, ma)
    lanes = room(size)
    memory, saved = zeros(lanes), floats(zeros(lanes // WIDTH + 1))
    state = start_filter(ar, p, ma, q, differencing, memory)
    mean, covariance, response = state[1], state[2], state[3]
    t, horizon = span[0], out.shape[2]
    for o in range(len(origins)):
        if origins[o] < span[1]:
            continue
        while t <= origins[o]:
            fixes = unknown > 0 and diffuse[0] == t - span[0]
            advance(state, spread(values[t]), skip(diffuse, 1), fixes)
            if fixes:
                unknown, diffuse = unknown - 1, skip(diffuse, DIFFUSE_ROW)
            t += 1
        # The state holds the first leads. For the others it runs on without data, and is then put back.
        for i in range(lanes if horizon > size else 0):
            saved[i] = lane(memory[i], 0)
        later_shocks = 0.0
        for lead in range(horizon):
            i = minimum(lead, size - 1)
            if lead >= size:
                advance(state, spread(math.nan), diffuse, truth(False))
            out[0, o, lead] = lane(mean[i], 0)
            out[1, o, lead] = lane(covariance[i * (i + 3) // 2], 0) + later_shocks
            if lead < size - 1:
                later_shocks += lane(response[i] * response[i], 0)
        for i in range(lanes if horizon > size else 0):
            memory[i] = spread(saved[i])


@lean(vectorize=False)
def project(
    values: np.ndarray,
    orders: np.ndarray,
    period: int,
    parameters: np.ndarray,
    origins: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Write means and unit variances to ``out``, ``(series, 2, origin, lead)``, wherever they are known.

    ``values`` have their regression removed, and ``orders`` are ``(p, d, q, P, D, Q)``.
    """
    delta, diffuse = floats(scratch[0]), floats(scratch[1])
    n = values.shape[1]
    for s in range(len(values)):
        first = 0
        while first < n and math.isnan(values[s, first]):
            first += 1
        series = floats(values[s])
        degree = differences(orders[s, 1], orders[s, 4], period, delta)
        known = first + maximum(diffuse_steps(skip(series, first), n - first, delta, degree, diffuse), 0)
        model = (orders[s, 0], orders[s, 2], orders[s, 3], orders[s, 5], period)
        differencing = (delta, degree, diffuse)
        _forecast_series(series, model, floats(parameters[s]), differencing, origins, (first, known), out[s])
