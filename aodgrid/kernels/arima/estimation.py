"""Maximum likelihood for one model.

Scaled by the geometric mean of their standard deviations, the innovations have a sum of squares whose minimum
is the exact likelihood's maximum (Ansley 1979), so Levenberg-Marquardt steps find it.
"""

import math

from aodgrid.kernels.arima.chandrasekhar import whiten_complete
from aodgrid.kernels.arima.kalman import Differencing, whiten_gappy
from aodgrid.kernels.arima.lanes import WIDTH, Buffer, floats, skip, spread, zeros
from aodgrid.kernels.arima.polynomials import Model, expand, roots_beyond
from aodgrid.kernels.jit import inner
from aodgrid.kernels.simd import exp, lane, maximum, minimum

#: The series followed by its regressors, their length, the number of innovations, whether there are gaps,
#: the differences (already taken if there are none), and that many lanes for each eight parameters.
Problem = tuple[Buffer, int, int, bool, Differencing, Buffer]

_NUDGE = 1e-7
_BOUND = 0.99999
_MAX_STEPS = 300


@inner()
def _linearize(problem: Problem, model: Model, x: Buffer, k: int, gram: Buffer) -> float:
    """Fill ``gram`` with the products of the scaled innovations and their ``k`` derivatives.

    Returns the variance of the innovations.
    """
    data, n, count, gappy, differencing, work = problem
    n_arma = model[0] + model[1] + model[2] + model[3]
    p, q = model[0] + model[2] * model[4], model[1] + model[3] * model[4]
    blocks, size = k // WIDTH + 1, maximum(p, q) + 1
    parameters, ar, ma = zeros(k), zeros(size), zeros(size)
    scale = 1.0
    for block in range(blocks):
        for i in range(k):
            parameters[i] = spread(x[i])
            if (i + 1) // WIDTH == block:
                floats(parameters)[i * WIDTH + (i + 1) % WIDTH] += _NUDGE
        for i in range(size):
            ar[i] = ma[i] = spread(0.0)
        expand(parameters, model, ar, ma)
        series = skip(work, block * n)
        for t in range(n):
            value = spread(data[t])
            for i in range(n_arma, k):
                value -= parameters[i] * data[(i - n_arma + 1) * n + t]
            series[t] = value
        if gappy:
            log_determinant = whiten_gappy(series, n, ar, p, ma, q, differencing)
        else:
            log_determinant = whiten_complete(series, n, ar, p, ma, q)
        scales = exp(log_determinant * (0.5 / count))
        if block == 0:
            scale = lane(scales, 0)
        for t in range(count):
            scaled = series[t] * scales
            base = floats(work)[t * WIDTH] if block else lane(scaled, 0)
            series[t] = (scaled - base) * (1 / _NUDGE)
            floats(work)[t * WIDTH] = base
    for row in range(0, k + 1, 4):
        left = skip(floats(work), row // WIDTH * n * WIDTH + row % WIDTH)
        for block in range(row // WIDTH + 1):
            a = b = c = d = spread(0.0)
            for t in range(count):
                right, at = work[block * n + t], t * WIDTH
                a, b = a + left[at] * right, b + left[at + 1] * right
                c, d = c + left[at + 2] * right, d + left[at + 3] * right
            out = skip(gram, row * blocks + block)
            out[0], out[blocks], out[2 * blocks], out[3 * blocks] = a, b, c, d
    return floats(gram)[0] / (count * scale * scale)


@inner()
def _step(gram: Buffer, k: int, n_arma: int, damping: float, x: Buffer, out: Buffer) -> float:
    """Write the damped Gauss-Newton step from ``x``, and return the share of the squares it should remove."""
    stride = (k // WIDTH + 1) * WIDTH
    factor = floats(zeros(k * k // WIDTH + 1))
    fall = 0.0
    for i in range(k):
        row, lower = skip(gram, (i + 1) * stride), skip(factor, i * k)
        diagonal, right = row[i + 1] * (1 + 1e-10) + 1e-12 * gram[0], -row[0]
        if i < n_arma:
            pinned = abs(x[i]) >= _BOUND and right * x[i] > 0
            diagonal += gram[0] * (1e30 if pinned else damping)
        for j in range(i):
            total = row[j + 1]
            for m in range(j):
                total -= lower[m] * factor[j * k + m]
            lower[j] = total * factor[j * k + j]
            diagonal -= lower[j] * lower[j]
            right -= lower[j] * out[j]
        lower[i] = 1 / math.sqrt(diagonal) if diagonal > 0 else 0.0
        out[i] = right * lower[i]
        fall += out[i] * out[i]
    for i in range(k - 1, -1, -1):
        for j in range(i + 1, k):
            out[i] -= factor[j * k + i] * out[j]
        out[i] *= factor[i * k + i]
    for i in range(k):
        if i < n_arma:
            fall += damping * gram[0] * out[i] * out[i]
            # Most of the way to the boundary at most, where the likelihood is far from quadratic.
            low, high = maximum(0.1 * x[i] - 0.9, -_BOUND), minimum(0.1 * x[i] + 0.9, _BOUND)
            out[i] = minimum(maximum(x[i] + out[i], low), high)
        else:
            out[i] += x[i]
    return fall / gram[0]


@inner()
def maximize(
    problem: Problem, model: Model, x: Buffer, k: int, tolerance: float, rival: float, invertible: bool
) -> tuple[float, float]:
    """Move the ``k`` parameters in ``x`` to a maximum. Returns -2 log likelihood and the variance.

    It stops when a step promises less than ``tolerance``. Given the finite deviance of a ``rival``, it also
    gives up once it is plainly not going to get there, or has reached a unit root. Those of moving averages
    count only if the model must be ``invertible``.
    """
    count = problem[2]
    n_arma = model[0] + model[1] + model[2] + model[3]
    lanes = (k // 4 + 1) * 4 * (k // WIDTH + 1)
    gram, trial_gram, trial = zeros(lanes), zeros(lanes), floats(zeros(k // WIDTH + 1))
    for i in range(k):
        trial[i] = x[i]
    deviance, variance, promise, damping = math.inf, math.nan, 0.0, 0.02
    for iteration in range(_MAX_STEPS):
        trial_variance = _linearize(problem, model, trial, k, trial_gram)
        squares = maximum(floats(trial_gram)[0] / count, 1e-24)
        trial_deviance = count * (math.log(2 * math.pi * squares) + 1)
        gain = deviance - trial_deviance
        if gain > 0 and trial_variance >= 0:
            deviance, variance, gram, trial_gram = trial_deviance, trial_variance, trial_gram, gram
            for i in range(k):
                x[i] = trial[i]
            if iteration:
                damping = (
                    damping * 0.3
                    if gain > 0.7 * promise
                    else damping
                    if gain > 0.3 * promise
                    else (2 * damping + 0.02)
                )
            if squares == 1e-24 or (
                rival < math.inf and iteration > 1 and not roots_beyond(x, model, 1.001, invertible)
            ):
                break
        elif iteration == 0:
            break
        else:
            damping = 4 * damping + 0.1
        promise = count * _step(floats(gram), k, n_arma, damping, x, trial)
        if not promise > tolerance or (iteration > 1 and deviance - 20 * promise > rival):
            break
    return deviance, variance
