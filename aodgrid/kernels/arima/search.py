"""The stepwise search of Hyndman and Khandakar (2008) over the orders and the constant.

Unless ``classic``, it differs in two ways that lower the error on real AOD. Where it would stop, it tries a
few longer autoregressions, which can hold a cycle. And a moving average may have a root at or near 1. That is
a level or a season that hardly changes, which the exact filter forecasts without trouble.
"""

import math

import numpy as np

from aodgrid.kernels.arima.estimation import Problem, maximize
from aodgrid.kernels.arima.kalman import differences, diffuse_steps
from aodgrid.kernels.arima.lanes import WIDTH, Buffer, as_lanes, floats, skip, zeros
from aodgrid.kernels.arima.polynomials import roots_beyond
from aodgrid.kernels.jit import inner, lean, whole
from aodgrid.kernels.simd import maximum, minimum

MAX_MODELS = 94
#: Integers that a search keeps: its candidate, and the name of each that it has tried.
NOTES = 5 + MAX_MODELS + 1
MIN_ROOT = 1.01

#: The period, whether the criterion is BIC and not AICc, and whether the search is the classic one.
Rules = tuple[int, bool, bool]

# A candidate is (p, q, P, Q, constant). These are tried first, cut to the limits.
_FIRST = np.array([(0, 0, 0, 0, 1), (1, 0, 1, 0, 1), (0, 1, 0, 1, 1), (2, 2, 1, 1, 1), (0, 0, 0, 0, 0)])
_PAIRS = [(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]
_MOVES = np.array(
    [(0, 0, *pair, 0) for pair in _PAIRS]
    + [(*pair, 0, 0, 0) for pair in _PAIRS]
    + [(0, 0, 0, 0, -1), (0, 0, 0, 0, 1)]
)

# Leaps set p and q and keep the rest. One must lower the criterion by a margin that chance seldom gives.
_LEAPS = np.array([(3, 1), (4, 1), (3, 0), (2, 1)])
_LEAP_MARGIN = 4.0

# In units of -2 log likelihood: enough to rank candidates, and to fix the winner's coefficients.
_ROUGH, _FINE = 1e-2, 1e-8


@inner()
def _inherit(parent: np.ndarray, source: Buffer, child: np.ndarray, target: Buffer, n_linear: int) -> None:
    """Start a candidate from another's parameters. Partial autocorrelations that are new start at zero."""
    for factor in range(4):
        for i in range(child[factor]):
            target[i] = source[i] if i < parent[factor] else 0.0
        source, target = skip(source, parent[factor]), skip(target, child[factor])
    for i in range(n_linear):
        target[i] = source[i]


@inner()
def _propose(move: int, last: int, best: np.ndarray, limits: np.ndarray, candidate: np.ndarray) -> int:
    """Write the candidate of a move, and return a number that names it, or -1 if it is out of bounds.

    Moves below zero are the first candidates. Then come steps from the best, leaps, and at ``last`` the best.
    """
    code = whole(0)
    for i in range(5):
        if move < 0:
            candidate[i] = minimum(maximum(_FIRST[move, i], limits[0, i]), limits[1, i])
        elif move < len(_MOVES):
            candidate[i] = best[i] + _MOVES[move, i]
        else:
            candidate[i] = _LEAPS[move - len(_MOVES), i] if move < last and i < 2 else best[i]
        if not limits[0, i] <= candidate[i] <= limits[1, i]:
            return -1
        code = 256 * code + candidate[i]
    return code


@inner()
def _stepwise(
    problem: Problem,
    rules: Rules,
    limits: np.ndarray,
    n_regressors: int,
    best: np.ndarray,
    x: Buffer,
    notes: np.ndarray,
) -> tuple[float, float, float]:
    """Leave the best candidate and its parameters in ``best`` and ``x``, which come in as the start.

    Returns its criterion, which is infinite if nothing fitted, its deviance and its variance. ``notes``
    is scratch of the length `NOTES`.
    """
    period, bic, classic = rules
    count, searching, most = problem[2], False, n_regressors + 1
    for i in range(4):
        searching |= limits[0, i] < limits[1, i]
        most += limits[1, i]
    trial = floats(zeros(most // WIDTH + 1))
    candidate, seen, n_seen = notes, notes[5:], 0
    score, deviance, variance = math.inf, math.inf, math.nan
    move, last = -len(_FIRST), len(_MOVES) + (0 if classic else len(_LEAPS))
    while move <= last:
        code, final = _propose(move, last, best, limits, candidate), move == last
        margin = _LEAP_MARGIN if len(_MOVES) <= move < last else 0.0
        move += 1
        new = code >= 0 and n_seen < MAX_MODELS
        for i in range(n_seen):
            new &= seen[i] != code
        p, q, seasonal_p, seasonal_q = candidate[0], candidate[1], candidate[2], candidate[3]
        k = p + q + seasonal_p + seasonal_q + n_regressors + candidate[4]
        if not (new or (final and code >= 0)) or count < k + 3:
            continue
        seen[n_seen] = code
        n_seen += 1
        model = (p, q, seasonal_p, seasonal_q, period)
        cost = (k + 1) * (math.log(count) if bic else 2 * count / (count - k - 2))
        _inherit(best, x, candidate, trial, n_regressors + 1)
        rival = minimum(score - cost - margin, 1e300) if searching and not final else math.inf
        fit, noise = maximize(problem, model, trial, k, _FINE if final else _ROUGH, rival, classic)
        if fit + cost + margin < score and (not searching or roots_beyond(trial, model, MIN_ROOT, classic)):
            score, deviance, variance = fit + cost, fit, noise
            _inherit(candidate, trial, candidate, x, n_regressors + 1)
            for i in range(5):
                best[i] = candidate[i]
            if not final:
                move = minimum(move, 0)
    return score, deviance, variance


@inner()
def _lay_out(
    values: np.ndarray,
    regressors: np.ndarray,
    first: int,
    length: int,
    delta: Buffer,
    degree: int,
    out: Buffer,
) -> None:
    """Write the differences of the series, of each regressor and of time, one after another."""
    for row in range(len(regressors) + 2):
        for t in range(length):
            total = 0.0
            for lag in range(degree + 1):
                at = first + t + degree - lag
                if row == 0:
                    total += delta[lag] * values[at]
                else:
                    total += delta[lag] * (regressors[row - 1, at] if row <= len(regressors) else at)
            out[row * length + t] = total


@lean(vectorize=False)
def search(
    values: np.ndarray,
    regressors: np.ndarray,
    differenced: np.ndarray,
    rules: Rules,
    limits: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    chosen: np.ndarray,
    parameters: np.ndarray,
    statistics: np.ndarray,
) -> None:
    """Fit each row of ``values``. `engine.fit` describes the arrays and makes the scratch space."""
    data, delta, diffuse = floats(scratch[0]), floats(scratch[1]), floats(scratch[2])
    n_regressors = regressors.shape[1]
    for s in range(len(values)):
        first = stop = observed = whole(0)
        for t in range(values.shape[1]):
            if not math.isnan(values[s, t]):
                first, stop, observed = first if observed else t, t + 1, observed + 1
        n, degree = stop - first, differences(differenced[s, 0], differenced[s, 1], rules[0], delta)
        gappy = observed < n
        if observed <= degree:
            continue
        taken = whole(0) if gappy else degree
        length = n - taken
        _lay_out(values[s], regressors[s if len(regressors) > 1 else 0], first, length, delta, taken, data)
        # The constant's regressor is time where it is a drift, and 1 where it is a mean.
        for t in range(0 if degree else length):
            data[(n_regressors + 1) * length + t] = 1.0
        if gappy and diffuse_steps(data, n, delta, degree, diffuse) == n:
            continue
        work = as_lanes(floats(scratch[3]))
        problem = (data, length, observed - degree, gappy, (delta, degree, diffuse), work)
        found = _stepwise(
            problem, rules, limits[s], n_regressors, chosen[s], floats(parameters[s]), scratch[4]
        )
        statistics[s, 0], statistics[s, 1], statistics[s, 2] = found
