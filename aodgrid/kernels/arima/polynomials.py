"""From a model's parameters to its lag polynomials and autocovariances.

A model is ``(p, q, P, Q, period)``. Its parameters are the partial autocorrelations of those four factors in
turn, so any values between -1 and 1 give a stationary, invertible model (Monahan 1984). A polynomial
``1 + c[1] B + c[2] B² + ...`` is the buffer of its coefficients, with ``c[0] = 1``.
"""

from aodgrid.kernels.arima.lanes import Buffer, skip, spread, zeros
from aodgrid.kernels.jit import inner
from aodgrid.kernels.simd import lane, maximum, minimum

Model = tuple[int, int, int, int, int]


@inner()
def raise_order(polynomial: Buffer, order: int, partial: Buffer) -> None:
    """One Durbin-Levinson step, in place: from ``order - 1`` to ``order``."""
    k = partial[order - 1]
    for j in range(1, order // 2 + 1):
        low, high = polynomial[j], polynomial[order - j]
        polynomial[j], polynomial[order - j] = low - k * high, high - k * low
    polynomial[order] = 0.0 - k


@inner()
def _to_partials(polynomial: Buffer, degree: int, partial: Buffer) -> None:
    """Undo every `raise_order`. It overwrites the polynomial."""
    for order in range(degree, 0, -1):
        k = 0.0 - polynomial[order]
        partial[order - 1] = k
        scale = 1.0 / (1.0 - k * k)
        for j in range(1, order // 2 + 1):
            low, high = polynomial[j], polynomial[order - j]
            polynomial[j], polynomial[order - j] = (low + k * high) * scale, (high + k * low) * scale


@inner()
def expand(parameters: Buffer, model: Model, ar: Buffer, ma: Buffer) -> None:
    """Multiply out the autoregressive and moving-average polynomials, into buffers of zeros."""
    p, q, seasonal_p, seasonal_q, period = model
    seasonal = zeros(maximum(seasonal_p, seasonal_q) + 1)
    for side in range(2):
        out, order, first = (ma, q, p) if side else (ar, p, 0)
        seasons, seasonal_first = (seasonal_q, p + q + seasonal_p) if side else (seasonal_p, p + q)
        out[0] = spread(1.0)
        for k in range(1, order + 1):
            raise_order(out, k, skip(parameters, first))
        for k in range(1, seasons + 1):
            raise_order(seasonal, k, skip(parameters, seasonal_first))
        for j in range(order, -1, -1):
            for k in range(1, seasons + 1):
                out[j + k * period] += out[j] * seasonal[k]


@inner()
def autocovariances(ar: Buffer, p: int, ma: Buffer, q: int, count: int, out: Buffer) -> None:
    """Lags 0 to ``count - 1`` for innovations of variance 1, into a buffer of zeros.

    They are those of the autoregression alone, convolved with those of the moving average alone.
    """
    polynomial, partial, pure = zeros(p + 1), zeros(p + 1), zeros(count + q)
    for j in range(p + 1):
        polynomial[j] = ar[j]
    _to_partials(polynomial, p, partial)
    remaining = spread(1.0)
    for j in range(p):
        remaining *= 1.0 - partial[j] * partial[j]
    pure[0] = 1.0 / remaining
    for lag in range(1, count + q):
        if lag <= p:
            raise_order(polynomial, lag, partial)
        total = spread(0.0)
        for j in range(minimum(lag, p), 0, -1):
            total -= polynomial[j] * pure[lag - j]
        pure[lag] = total
    for shift in range(q + 1):
        weight = spread(0.0)
        for j in range(q + 1 - shift):
            weight += ma[j] * ma[j + shift]
        if shift == 0:
            weight *= 0.5
        for lag in range(count):
            out[lag] += weight * (pure[lag + shift] + pure[abs(lag - shift)])


@inner()
def roots_beyond(parameters: Buffer, model: Model, radius: float, with_ma: bool) -> bool:
    """Whether the autoregressive roots, and those of the moving averages if asked, lie outside ``radius``.

    That is so if each factor is still stationary with its lag operator stretched by ``radius``.
    ``parameters`` holds floats.
    """
    most = maximum(maximum(model[0], model[1]), maximum(model[2], model[3])) + 1
    polynomial, partial = zeros(most), zeros(most)
    for factor in range(4):
        order = model[factor]
        for k in range(1, order + 1):
            partial[k - 1] = spread(parameters[k - 1])
            raise_order(polynomial, k, partial)
        stretch = 1.0
        for k in range(1, order + 1):
            for _ in range(1 if factor < 2 else model[4]):
                stretch *= radius
            polynomial[k] *= stretch
        _to_partials(polynomial, order, partial)
        for k in range(order if with_ma or factor % 2 == 0 else 0):
            if not abs(lane(partial[k], 0)) < 1:
                return False
        parameters = skip(parameters, order)
    return True
