"""The Kalman filter, for series with gaps and for forecasts.

The state holds the series' next values as the innovations so far determine them (Jones 1980), with the
differences multiplied into the autoregression, so that a gap costs one observation and not each difference
that it touches. The unknown starting level is exactly diffuse (Durbin and Koopman 2012, section 5.2).
Covariances are lower triangles, packed by rows.
"""

import math

from aodgrid.kernels.arima.lanes import WIDTH, Buffer, Lanes, skip, spread, zeros
from aodgrid.kernels.arima.polynomials import autocovariances
from aodgrid.kernels.jit import inner, whole
from aodgrid.kernels.simd import lane, log, maximum, minimum, sqrt

#: The largest state. Its covariance takes 0.5 MB of the stack.
MAX_STATE = 128

#: The differencing polynomial, its degree, and the `diffuse_steps` of a series.
Differencing = tuple[Buffer, int, Buffer]

#: A row of `diffuse_steps`: the time, then the gain.
DIFFUSE_ROW = MAX_STATE + 2

#: The state's size and mean, its covariance, the impulse response, and the lags and weights that extend it.
Filter = tuple[int, Buffer, Buffer, Buffer, int, Buffer, Buffer]


@inner()
def differences(d: int, seasonal_d: int, period: int, out: Buffer) -> int:
    """Write the polynomial of the differences as floats, and return its degree."""
    degree = d + seasonal_d * period
    for j in range(degree + 1):
        out[j] = 1.0 if j == 0 else 0.0
    for k in range(d + seasonal_d):
        lag = 1 if k < d else period
        for j in range(degree, lag - 1, -1):
            out[j] -= out[j - lag]
    return degree


@inner()
def _continue(sequence: Buffer, length: int, delta: Buffer, degree: int) -> None:
    """Extend the first ``degree`` values so that their differences are zero."""
    for j in range(degree, length):
        sequence[j] = 0.0
        for lag in range(1, degree + 1):
            sequence[j] -= delta[lag] * sequence[j - lag]


@inner()
def diffuse_steps(values: Buffer, n: int, delta: Buffer, degree: int, out: Buffer) -> int:
    """Find the observations that fix the starting level, which do not depend on the parameters.

    Each row of ``out`` starts as a sequence that the differences remove. An observation uses one up, which
    becomes its gain. Returns the time of the last such observation, or ``n`` if the level stays unknown.
    """
    for i in range(degree):
        out[i * DIFFUSE_ROW] = n
        for j in range(degree):
            out[i * DIFFUSE_ROW + 1 + j] = 1.0 if i == j else 0.0
    found = whole(0)
    for t in range(n):
        if found == degree:
            return t - 1
        gain, pivot = skip(out, found * DIFFUSE_ROW + 1), skip(out, found * DIFFUSE_ROW + 1)
        for i in range(found, degree):
            if abs(out[i * DIFFUSE_ROW + 1]) > abs(pivot[0]):
                pivot = skip(out, i * DIFFUSE_ROW + 1)
        fixes = abs(pivot[0]) > 1e-9 and not math.isnan(values[t])
        if fixes:
            scale = 1 / pivot[0]
            for j in range(degree):
                pivot[j], gain[j] = gain[j], pivot[j] * scale
            gain[-1] = t
            found += 1
            _continue(gain, whole(MAX_STATE + 1), delta, degree)
        for i in range(found, degree):
            row = skip(out, i * DIFFUSE_ROW + 1)
            if fixes:
                share = row[0]
                for j in range(degree):
                    row[j] -= share * gain[j]
            _continue(row, degree + 1, delta, degree)
            for j in range(degree):
                row[j] = row[j + 1]
    return n - 1 if found == degree else n


@inner()
def room(size: int) -> int:
    """How many lanes a filter with this state takes."""
    return (size + 1) * (size + 12) // 2


@inner()
def start_filter(
    ar: Buffer, p: int, ma: Buffer, q: int, differencing: Differencing, memory: Buffer
) -> Filter:
    """The filter before its first observation, laid out in ``memory``, a buffer of zeros."""
    delta, degree, _ = differencing
    size = maximum(p + degree, q + 1)
    mean, response, lags = memory, skip(memory, 2 * (size + 1)), skip(memory, 3 * (size + 1))
    weights, covariance = skip(memory, 4 * (size + 1)), skip(memory, 5 * (size + 1))
    for j in range(degree + 1):
        for i in range(p + 1):
            weights[i + j] -= ar[i] * delta[j]
    n_lags = whole(0)
    for lag in range(1, p + degree + 1):
        weight, used = weights[lag], False
        for i in range(WIDTH):
            used |= lane(weight, i) != 0
        if used:
            lags[n_lags], weights[n_lags] = spread(lag), weight
            n_lags += 1
    # Undoing the differences sums the autocovariances, and turns a unit pulse into ``ones``.
    summed, ones = zeros(size + 1), zeros(size)
    autocovariances(ar, p, ma, q, size + 1, summed)
    variance, ones[0] = summed[0], spread(1.0)
    for i in range(size):
        total = ma[i] if i <= q else spread(0.0)
        for k in range(n_lags):
            if lane(lags[k], 0) <= i:
                total += weights[k] * response[i - whole(lane(lags[k], 0))]
        response[i] = total
        for lag in range(1, minimum(i, degree) + 1):
            summed[i] -= delta[lag] * summed[i - lag]
            ones[i] -= delta[lag] * ones[i - lag]
        row = skip(covariance, i * (i + 1) // 2)
        for j in range(i + 1):
            row[j] = summed[i] * ones[j] + ones[i] * (summed[j] - variance * ones[j])
            if j:
                row[j] += row[j - 1 - i] - response[i - 1] * response[j - 1]
    return size, mean, covariance, response, n_lags, lags, weights


@inner()
def advance(state: Filter, value: Lanes, diffuse: Buffer, fixes: bool) -> None:
    """Take in one value, which may be NaN, and move a step on. If it ``fixes`` the level, give its gain."""
    size, mean, covariance, response, n_lags, lags, weights = state
    column, last = skip(mean, size + 1), skip(covariance, size * (size + 1) // 2)
    for j in range(size + 1):
        last[j] = spread(0.0)
    ahead, corner = spread(0.0), spread(0.0)
    for k in range(n_lags):
        i, weight = size - whole(lane(lags[k], 0)), weights[k]
        ahead += weight * mean[i]
        row = skip(covariance, i * (i + 1) // 2)
        for j in range(i):
            last[j] += weight * row[j]
        row = skip(row, i)
        for j in range(i, size):
            last[j] += weight * row[0]
            row = skip(row, j + 1)
    for k in range(n_lags):
        corner += weights[k] * last[size - whole(lane(lags[k], 0))]
    mean[size], last[size] = ahead, corner
    for i in range(size + 1):
        column[i] = covariance[i * (i + 1) // 2]
    error, precision = value - mean[0], 1.0 / column[0]
    if math.isnan(lane(value, 0)):
        error = precision = spread(0.0)
    elif fixes:
        precision = spread(0.0)
        for i in range(1, size + 1):
            mean[i] += diffuse[i] * error
            row, rest = skip(covariance, i * (i + 1) // 2), diffuse[i] * column[0] - column[i]
            for j in range(i + 1):
                row[j] += rest * diffuse[j] - diffuse[i] * column[j]
    row = covariance
    for i in range(size):
        gain, shock = column[i + 1] * precision, response[i]
        mean[i] = mean[i + 1] + gain * error
        below = skip(row, i + 1)
        for j in range(i + 1):
            row[j] = below[j + 1] - gain * column[j + 1] + shock * response[j]
        row = below


@inner()
def whiten_gappy(
    series: Buffer, n: int, ar: Buffer, p: int, ma: Buffer, q: int, differencing: Differencing
) -> Lanes:
    """Move the standardized innovations to the series' front, and return the sum of their log variances.

    Gaps, and the observations that fix the starting level, have no innovation.
    """
    _, unknown, diffuse = differencing
    state = start_filter(ar, p, ma, q, differencing, zeros(room(maximum(p + unknown, q + 1))))
    mean, covariance = state[1], state[2]
    log_determinant, product, count = spread(0.0), spread(1.0), 0
    for t in range(n):
        value, fixes = series[t], unknown > 0 and diffuse[0] == t
        if not (fixes or math.isnan(lane(value, 0))):
            series[count] = (value - mean[0]) / sqrt(covariance[0])
            product *= covariance[0]
            count += 1
            if not lane(product, 0) < 1e100:
                log_determinant += log(product)
                product = spread(1.0)
        advance(state, value, skip(diffuse, 1), fixes)
        if fixes:
            unknown, diffuse = unknown - 1, skip(diffuse, DIFFUSE_ROW)
    return log_determinant + log(product)
