"""Recursive filters for gappy series. Each is updated step by step, so none of them sees the future.

Arrays are ``(series, time)``, in C order. A weight is the precision of a value, and 0 in a gap.
``slots(time)`` gives the place of each forecast origin in the outputs, and -1 at other steps. The filters
follow several series at once, in the lanes of `aodgrid.kernels.simd`.
"""

import numpy as np

from aodgrid.kernels.jit import lean
from aodgrid.kernels.simd import (
    Register,
    anywhere,
    exp,
    maximum,
    minimum,
    quick_log,
    sqrt,
    store,
    where,
)

WIDTH = 4
spread, zeros, load = Register.of(WIDTH)

# The standard deviation of normal errors, over their mean size.
_DEVIATION = float(np.sqrt(np.pi / 2))
_MEMBERS = 3


@lean(vectorize=False)
def track_scale(
    values: np.ndarray,
    multiples: tuple[float, float],
    least: float,
    centres: np.ndarray,
    widths: np.ndarray,
    units: np.ndarray,
) -> None:
    """The means so far, c of y and w of ``least + multiples · (|y|, max(-y, 0))``, and ``√(c² + w²)``."""
    for s in range(0, values.shape[0], WIDTH):
        count = total = sizes = spread(0.0)
        for t in range(values.shape[1]):
            value = load(values, (s, t))
            seen = abs(value) < np.inf
            value = where(seen, value, 0.0)
            count += where(seen, 1.0, 0.0)
            total += value
            sizes += multiples[0] * abs(value) - multiples[1] * minimum(value, 0.0)
            share = 1.0 / maximum(count, 1.0)
            centre, width = total * share, sizes * share + least
            store(centres, (s, t), centre)
            store(widths, (s, t), width)
            store(units, (s, t), sqrt(centre * centre + width * width))


@lean(vectorize=False)
def asinh_about(
    values: np.ndarray, centres: np.ndarray, widths: np.ndarray, units: np.ndarray, transformed: np.ndarray
) -> None:
    """``c + u (asinh(y / w) - asinh(c / w))`` for the unit ``u = √(c² + w²)``, on flat arrays.

    It takes one logarithm, as ``w exp(asinh(y / w))`` is ``|y| + √(y² + w²)``, or w² over that if y < 0.
    """
    for i in range(0, values.size, WIDTH):
        value, centre = load(values, (i,)), load(centres, (i,))
        width, unit = load(widths, (i,)), load(units, (i,))
        square = width * width
        above, below = abs(value) + sqrt(value * value + square), abs(centre) + unit
        ratio = where(value < 0.0, square / above, above) / where(centre < 0.0, square / below, below)
        store(transformed, (i,), centre + unit * quick_log(ratio))


@lean(vectorize=False)
def track_cycles(
    values: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    basis: np.ndarray,
    prior: np.ndarray,
    drift: np.ndarray,
    prior_noise: float,
    seasonal_noise: tuple[float, float, float],
    extreme: float,
    warm_up: int,
    slots: np.ndarray,
    adjusted: np.ndarray,
    excess: np.ndarray,
    sizes: np.ndarray,
    varied: np.ndarray,
    counts: np.ndarray,
    states: np.ndarray,
    noise_states: np.ndarray,
) -> None:
    """Kalman filter for a level and harmonics whose coefficients wander, and for the cycle of the noise.

    The model is ``values[t] = basis[t] · state[t] + noise``, where each coefficient starts with the variance
    ``prior`` and gains ``drift`` in a step. The first term is the level, and the others come in pairs.
    ``weights`` are lowered in place in the noisy seasons.

    ``adjusted`` receives each value less its cycles as they were known a step earlier. After ``warm_up``
    values it is cut back to ``extreme`` sizes beyond the level or the value before it, and ``excess``
    receives the part that was cut. ``sizes`` receives the mean absolute innovation so far, drawn towards
    ``prior_noise · units``, and ``varied`` whether the innovations were more than rounding.

    ``counts(series, origin)`` receives the number of values so far. ``states`` and ``noise_states`` are
    ``(series, origin, term)``, and receive the coefficients of the values and of their noise.
    """
    terms, (recurring, quietest, noisiest) = prior.size, seasonal_noise
    # The covariance P is symmetric. Its lower triangle is kept, row by row.
    entries = terms * (terms + 1) // 2
    covariance, state, noise_state = zeros(entries), zeros(terms), zeros(terms)
    gain, earlier = zeros(terms), zeros(terms)
    for s in range(0, values.shape[0], WIDTH):
        count = size = previous = precision = waited = zero = spread(0.0)
        belief = spread(4.0)
        for k in range(entries):
            covariance[k] = zero
        for i in range(terms):
            covariance[i * (i + 3) // 2] = spread(prior[i])
            state[i] = noise_state[i] = gain[i] = zero
        noise_state[0] = spread(1.0)
        for t in range(slots.size):
            weight, value = load(weights, (s, t)), load(values, (s, t))
            seen, started = weight > 0.0, count > 0.0
            waited += where(started, 1.0, 0.0)
            level = innovation = kept = zero
            if anywhere(seen):
                level = where(started, state[0], where(seen, value, 0.0))
                steps, waited = where(seen, waited, 0.0), where(seen, 0.0, waited)
                # One pass over P does P ← P - precision g gᵀ for the gain g of the value before, adds the
                # drift since then, and finds the new g = P x. It takes the rows of a harmonic together.
                gain, earlier = earlier, gain
                corner = covariance[0] - precision * earlier[0] * earlier[0] + steps * drift[0]
                covariance[0] = gain[0] = corner
                noise, expected = noise_state[0], level
                for i in range(1, terms, 2):
                    upper = i * (i + 1) // 2
                    lower = upper + i + 1
                    x, y = spread(basis[t, i]), spread(basis[t, i + 1])
                    first, second = precision * earlier[i], precision * earlier[i + 1]
                    along = across = zero
                    for j in range(i):
                        old, term = earlier[j], spread(basis[t, j])
                        a, b = covariance[upper + j] - first * old, covariance[lower + j] - second * old
                        covariance[upper + j], covariance[lower + j] = a, b
                        along, across = along + a * term, across + b * term
                        gain[j] = gain[j] + a * x + b * y
                    a = covariance[upper + i] - first * earlier[i] + steps * drift[i]
                    b = covariance[lower + i] - second * earlier[i]
                    c = covariance[lower + i + 1] - second * earlier[i + 1] + steps * drift[i + 1]
                    covariance[upper + i], covariance[lower + i], covariance[lower + i + 1] = a, b, c
                    gain[i], gain[i + 1] = along + a * x + b * y, across + b * x + c * y
                    noise += noise_state[i] * x + noise_state[i + 1] * y
                    expected += state[i] * x + state[i + 1] * y
                variance = gain[0]
                for i in range(1, terms, 2):
                    variance += gain[i] * basis[t, i] + gain[i + 1] * basis[t, i + 1]
                factor = minimum(maximum(noise, quietest), noisiest)
                weight /= factor
                growth = 1.0 + weight * variance
                precision, inflation = weight / growth, sqrt(growth)
                innovation = where(seen, value - expected, 0.0)
                reach = where(count >= warm_up, extreme * size * factor * inflation, np.inf)
                lowest, highest = minimum(previous, 0.0) - reach, maximum(previous, 0.0) + reach
                kept = minimum(maximum(innovation, lowest), highest)
                previous = where(seen, innovation, previous)
                # Later innovations count for more: the k-th has the weight k.
                miss, later = abs(innovation) / inflation, seen & started
                size += where(later, (miss - size) * (2.0 / (count + 1.0)), 0.0)
                ratio = where(size > 0.0, minimum(miss / size, extreme), 1.0)
                move = kept * precision
                noise_move = where(later, (1.0 + recurring * (ratio - 1.0) - noise) * precision, 0.0)
                state[0] = level + move * gain[0]
                for i in range(1, terms):
                    state[i] += move * gain[i]
                    noise_state[i] += noise_move * gain[i]
                count += where(seen, 1.0, 0.0)
                # The prior's weight halves with each value, since for temperatures in kelvin it is far too
                # large. It never reaches zero, and so neither does a size.
                belief *= where(seen & (count < 38.0), 0.5 * maximum(count - 1.0, 1.0) / count, 1.0)
            unit = load(units, (s, t))
            store(weights, (s, t), weight)
            store(adjusted, (s, t), where(seen, level + kept, np.nan))
            store(excess, (s, t), innovation - kept)
            store(sizes, (s, t), (size + belief * prior_noise * unit) / (1.0 + belief))
            store(varied, (s, t), size > 1e-9 * unit)
            slot = slots[t]
            if slot >= 0:
                store(counts, (s, slot), count)
                for i in range(terms):
                    store(states, (s, slot, i), state[i])
                    store(noise_states, (s, slot, i), noise_state[i])


@lean(vectorize=False)
def track_means(
    values: np.ndarray,
    weights: np.ndarray,
    decays: np.ndarray,
    shrinkage: float,
    slots: np.ndarray,
    means: np.ndarray,
) -> None:
    """Exponential ``means(series, origin, decay)``, from the slowest to the quickest.

    Each is ``(Σ w x + shrinkage · slower) / (Σ w + shrinkage)``, so in a gap the quick means fade into the
    slow ones. They are NaN until the first value.
    """
    totals, sums = zeros(decays.size), zeros(decays.size)
    for s in range(0, values.shape[0], WIDTH):
        for k in range(decays.size):
            totals[k] = sums[k] = spread(0.0)
        for t in range(slots.size):
            value, weight = load(values, (s, t)), load(weights, (s, t))
            seen = (weight > 0.0) & (value == value)
            weight, weighted = where(seen, weight, 0.0), where(seen, weight * value, 0.0)
            for k in range(decays.size):
                totals[k] = totals[k] * decays[k] + weight
                sums[k] = sums[k] * decays[k] + weighted
            slot = slots[t]
            if slot >= 0:
                mean, pull = spread(0.0), 0.0
                for k in range(decays.size):
                    mean, pull = (sums[k] + pull * mean) / (totals[k] + pull), shrinkage
                    store(means, (s, slot, k), mean)


@lean(vectorize=False)
def mean_of_rows(values: np.ndarray, groups: np.ndarray, means: np.ndarray, shares: np.ndarray) -> None:
    """At each step, the mean of the series in each of ``groups(group, member)``, and the share with a value.

    ``values`` is flattened. A member of -1 is absent. Where none has a value, the mean is 0.
    """
    n_times = means.shape[1]
    for g in range(groups.shape[0]):
        mean, share = means[g], shares[g]
        # Nothing is recursive here, so the lanes hold steps.
        for t in range(0, n_times, WIDTH):
            total = count = spread(0.0)
            for m in range(groups.shape[1]):
                if groups[g, m] >= 0:
                    value = load(values, (groups[g, m] * n_times + t,))
                    total += where(value == value, value, 0.0)
                    count += where(value == value, 1.0, 0.0)
            store(mean, (t,), total / maximum(count, 1.0))
            store(share, (t,), count / groups.shape[1])


@lean(vectorize=False)
def track_line(
    values: np.ndarray,
    weights: np.ndarray,
    decays: tuple[float, float, float],
    ramps: tuple[float, float, float, float],
    trusts: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """``slopes`` of exponentially weighted least-squares lines, and how far each counts, from 0 to 1.

    The one-step errors of the line and of its mean are smoothed, which leaves the errors that last.
    ``decays`` are those of the values in the fit, of the errors as they are smoothed, and of their squares.
    ``trusts`` receives the product of two ramps, whose starts and ends are ``ramps``. One rises with the mean
    square of the mean's errors over that of the line's, and the other with the steps since the first value.
    """
    (fit_decay, quick_decay, slow_decay), (least_ratio, full_ratio, least_age, full_age) = decays, ramps
    for s in range(0, values.shape[0], WIDTH):
        total = mean_time = mean = time_variance = covariance = slope = spread(0.0)
        quick = slow = level_error = line_error = level_square = line_square = spread(0.0)
        start = spread(np.inf)
        for t in range(values.shape[1]):
            weight = load(weights, (s, t))
            seen = weight > 0.0
            start = where(seen, minimum(start, t), start)
            total, time_variance = total * fit_decay, time_variance * fit_decay
            ahead, error = t - mean_time, where(seen, load(values, (s, t)) - mean, 0.0)
            # An error counts by the precision of its forecast, or the wild first ones would rule.
            judged = seen & (time_variance > 0.0)
            precision = weight / (1.0 + weight * (1.0 / total + ahead * ahead / time_variance))
            precision = where(judged, precision, 0.0)
            quick, slow = quick * quick_decay + precision, slow * slow_decay + precision
            quickly, slowly = where(judged, precision / quick, 0.0), where(judged, precision / slow, 0.0)
            level_error += (error - level_error) * quickly
            line_error += (error - ahead * slope - line_error) * quickly
            level_square += (level_error * level_error - level_square) * slowly
            line_square += (line_error * line_error - line_square) * slowly
            kept = where(seen, total / (total + weight), 1.0)
            total += weight
            mean_time += ahead * (1.0 - kept)
            mean += error * (1.0 - kept)
            time_variance += weight * kept * ahead * ahead
            covariance = covariance * fit_decay + weight * kept * ahead * error
            slope = where(time_variance > 0.0, covariance / time_variance, 0.0)
            ratio = level_square / (line_square + 1e-12 * level_square)
            better = minimum(maximum((ratio - least_ratio) * (1 / (full_ratio - least_ratio)), 0.0), 1.0)
            older = minimum(maximum((t - start - least_age) * (1 / (full_age - least_age)), 0.0), 1.0)
            known = (time_variance > 0.0) & (level_square > 0.0)
            store(trusts, (s, t), where(known, better * older, 0.0))
            store(slopes, (s, t), where(known, slope, 0.0))


@lean(vectorize=False)
def track_levels(
    adjusted: np.ndarray,
    excess: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    varied: np.ndarray,
    shared: np.ndarray,
    trusts: np.ndarray,
    slopes: np.ndarray,
    decays: np.ndarray,
    shrinkage: float,
    coefficients: np.ndarray,
    recent: int,
    warm_up: int,
    rule: tuple[float, float, int, float],
    slots: np.ndarray,
    levels: np.ndarray,
    shares: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Running means that follow a trend, and fixed-share weights for the forecasts that are made from them.

    The means are those of `track_means`, each moved along the line of `track_line` from its mean age to the
    present. ``levels(series, origin, :)`` receives the means, then the last value with its ``excess``, then
    the mean age of the values in the line.

    The members are the regression on differences of the means, the mean ``recent``, and the last value.
    ``rule`` holds a prior weight, a rate of forgetting, degrees of freedom and the worth of a neighbour's
    evidence. In each step ``w ← w + rate (prior - w)``. Once a series has ``varied`` and has ``warm_up``
    values, a value then multiplies each weight by the density of that member's error, as Student's t whose
    width follows from ``sizes`` and ``weights``. The last member gains if a neighbour ``shared`` the excess.
    ``shares(series, origin, member)`` receives the weights, and ``errors`` the size of the weighted
    forecast's error over the width, or NaN.
    """
    (prior, forgetting, freedom, worth), size = rule, decays.size
    totals, sums, ages, means = zeros(size), zeros(size), zeros(size), zeros(size)
    members, current, priors = zeros(_MEMBERS), zeros(_MEMBERS), zeros(_MEMBERS)
    for s in range(0, adjusted.shape[0], WIDTH):
        count = deviation = zero = spread(0.0)
        last = spread(np.nan)
        for k in range(size):
            totals[k] = sums[k] = ages[k] = zero
        for m in range(_MEMBERS):
            members[m] = zero
            current[m] = priors[m] = spread(prior if m else 1 - (_MEMBERS - 1) * prior)
        for t in range(slots.size):
            weight, cut = load(weights, (s, t)), load(excess, (s, t))
            seen = weight > 0.0
            value = where(seen, load(adjusted, (s, t)), 0.0)
            last = where(seen, value + cut, last)
            judged, sharpness = seen & (deviation > 0.0), sqrt(weight + 1e-12) / deviation
            count += where(seen, 1.0, 0.0)
            typical = _DEVIATION * load(sizes, (s, t))
            deviation = where(count >= warm_up, typical * load(varied, (s, t)), 0.0)
            combined = total = zero
            for m in range(_MEMBERS):
                share = current[m] + forgetting * (priors[m] - current[m])
                error = where(judged, minimum(maximum((last - members[m]) * sharpness, -1e3), 1e3), 0.0)
                combined += share * error
                base, power = 1.0 + error * error * (1 / freedom), spread(1.0)
                for _ in range((freedom + 1) // 2):
                    power *= base
                current[m] = share / power
            if anywhere(abs(cut) > 0.0):
                # The log likelihood ratio of the neighbour's excess, between this series' excess and none.
                own = abs(cut) / typical
                evidence = where(judged, worth * own * (load(shared, (s, t)) / _DEVIATION - own / 2.0), 0.0)
                current[_MEMBERS - 1] *= exp(minimum(maximum(evidence, 0.0), 100.0))
            for m in range(_MEMBERS):
                total += current[m]
            total = 1.0 / total
            for m in range(_MEMBERS):
                current[m] *= total
            store(errors, (s, t), where(judged, abs(combined), np.nan))
            trust = load(trusts, (s, t))
            slope, mean, pull = trust * load(slopes, (s, t)), zero, 0.0
            for k in range(size):
                age = ages[k] = (ages[k] + totals[k]) * decays[k]
                mass = totals[k] = totals[k] * decays[k] + weight
                amount = sums[k] = sums[k] * decays[k] + weight * value
                mean = means[k] = (amount + slope * age + pull * mean) * (1.0 / (mass + pull))
                pull = shrinkage
            # The line says nothing of older values, so its own level stands in for their mean.
            means[0] += trust * (means[1] - means[0])
            regression = means[0] + slope
            for k in range(1, size):
                regression += coefficients[k - 1] * (means[k] - means[k - 1])
            members[0], members[1], members[2] = regression, means[recent] + slope, last + slope
            slot = slots[t]
            if slot >= 0:
                for k in range(size):
                    store(levels, (s, slot, k), means[k])
                store(levels, (s, slot, size), last)
                store(levels, (s, slot, size + 1), ages[1] / (totals[1] + shrinkage))
                for m in range(_MEMBERS):
                    store(shares, (s, slot, m), current[m])
