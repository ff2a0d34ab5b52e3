"""Exact innovations of a complete stationary series, at a cost linear in the size of the state.

Without gaps the Kalman covariance changes by a matrix of rank one at each step, so it is enough to carry that
one vector (Morf, Sidhu and Kailath 1974).
"""

from aodgrid.kernels.arima.lanes import WIDTH, Buffer, Lanes, spread, zeros
from aodgrid.kernels.arima.polynomials import autocovariances
from aodgrid.kernels.jit import inner
from aodgrid.kernels.simd import lane, log, maximum, minimum, sqrt

# Variances are multiplied over this many steps before one logarithm is taken.
STRIDE = 32


@inner()
def whiten_complete(series: Buffer, n: int, ar: Buffer, p: int, ma: Buffer, q: int) -> Lanes:
    """Replace the series by its standardized innovations, and return the sum of their log variances.

    ``ar`` is padded with zeros to the degree of ``ma``.
    """
    size = maximum(p, q)
    covariance, state, gain, change = zeros(size + 1), zeros(size + 1), zeros(size + 1), zeros(size + 1)
    autocovariances(ar, p, ma, q, size + 1, covariance)
    variance = covariance[0]
    for i in range(size):
        total = spread(0.0)
        for j in range(minimum(i, p) + 1):
            total += ar[j] * covariance[i + 1 - j]
        change[i], gain[i] = total, total + ar[i + 1] * variance
    log_determinant, product, settled = spread(0.0), spread(1.0), size == 0
    for start in range(0, n, STRIDE):
        if settled:
            for i in range(size):
                gain[i] = ma[i + 1]
            for t in range(start, n):
                value = series[t]
                series[t] = error = value - state[0]
                for i in range(size):
                    state[i] = state[i + 1] - ar[i + 1] * value + gain[i] * error
            break
        for t in range(start, minimum(start + STRIDE, n)):
            value, head, precision = series[t], change[0], 1.0 / variance
            error = value - state[0]
            series[t] = error * sqrt(precision)
            product *= variance
            step, reflection = error * precision, head * precision
            variance -= reflection * head
            for i in range(size):
                old, shifted = gain[i], change[i + 1]
                state[i] = state[i + 1] - ar[i + 1] * value + old * step
                gain[i], change[i] = old - reflection * shifted, shifted - reflection * old
        if not lane(product, 0) < 1e100:
            log_determinant += log(product)
            product = spread(1.0)
        unsettled = spread(0.0)
        for i in range(size):
            unsettled += change[i] * change[i]
        settled = True
        for i in range(WIDTH):
            settled &= lane(unsettled, i) < 1e-16
    return log_determinant + log(product)
