"""The seasonal Mann-Kendall statistic, and Sen's slope with its interval."""

import numpy as np

from aodgrid.kernels.jit import kernel, whole


@kernel()
def seasonal_kendall(
    values: np.ndarray, together: bool, inflation: np.ndarray, critical: np.ndarray
) -> np.ndarray:
    """Statistics of each series in ``values(series, year, season)``, skipping NaN.

    The columns are Sen's slope a year, its lower and upper bounds, Kendall's tau, and the test's normal
    score. Seasons are taken ``together``, with their covariance (Hirsch and Slack, 1984), or else as
    independent, with a correction for continuity. The variance of S is multiplied by ``inflation``.
    ``critical`` holds for each series the quantile of the test and that of the interval.

    The bounds are the slopes of the pairs that lie ``critical · sd(S) / 2`` places either side of the median
    (Sen, 1968). A trend is itself a covariance between seasons, so for them it is removed first. A bound that
    then disagrees with the test about zero takes the test's own place.
    """
    n_series, n_years, n_seasons = values.shape
    result = np.full((n_series, 5), np.nan)
    slopes = np.empty(n_seasons * n_years * (n_years - 1) // 2 + 1)
    ranks, level = np.empty((n_years, n_seasons)), np.empty((n_years, n_seasons))
    for series in range(n_series):
        pairs = _slopes(values[series], slopes)
        if not pairs:
            continue
        middle = pairs // 2
        slope = _select(slopes, whole(0), pairs, middle)
        if not pairs % 2:
            slope = (slope + slopes[:middle].max()) / 2
        score, variance = _score(values[series], together, ranks)
        spread = np.sqrt(max(variance * inflation[series], 1e-12))
        continuity = 0.0 if together else 1.0
        reach = tested = critical[series, 0] * spread + continuity
        if together:
            for year in range(n_years):
                for season in range(n_seasons):
                    level[year, season] = values[series, year, season] - slope * year
            reach = critical[series, 1] * np.sqrt(_score(level, together, ranks)[1] * inflation[series])
        # The score's sign says which bound is the nearer to zero.
        near = tested if (abs(score) > reach) != (abs(score) > tested) else reach
        below = _outside(pairs, near if score > 0 else reach)
        above = _outside(pairs, near if score < 0 else reach)
        result[series, 0] = slope
        result[series, 1] = _bound(slopes, whole(0), middle, below, slope) if below >= 0 else -np.inf
        result[series, 2] = (
            _bound(slopes, pairs - middle, pairs, pairs - 1 - above, slope) if above >= 0 else np.inf
        )
        result[series, 3], result[series, 4] = score / pairs, max(abs(score) - continuity, 0) / spread
    return result


@kernel()
def _outside(pairs: int, reach: float) -> int:
    """How many slopes lie beyond a bound at which ``|S|`` is ``reach``. It is negative if S cannot be."""
    return int(np.ceil((pairs - reach) / 2)) - 1


@kernel()
def _bound(slopes: np.ndarray, low: int, high: int, place: int, median: float) -> float:
    """The slope at ``place``, which is in the half from ``low`` to ``high`` or else is the median."""
    return _select(slopes, low, high, place) if low <= place < high else median


@kernel()
def _slopes(values: np.ndarray, slopes: np.ndarray) -> int:
    """Fill ``slopes`` with the change a year of each pair of years within a season, and count them."""
    pairs = 0
    for i in range(values.shape[0]):
        for j in range(i + 1, values.shape[0]):
            per_year = 1 / (j - i)
            for season in range(values.shape[1]):
                change = values[j, season] - values[i, season]
                slopes[pairs] = change * per_year
                pairs += change == change
    return pairs


@kernel()
def _score(values: np.ndarray, together: bool, ranks: np.ndarray) -> tuple[float, float]:
    """The score S of ``values(year, season)``, and its variance.

    With s(i, j) the sign of the change from year i to year j, the variance is
    (sum over i < j of s(i, j)^2 + sum over i of (sum over j of s(i, j))^2) / 3. That is added up over the
    seasons or, if they are taken ``together``, their signs are added up first. Ties and gaps need no term.
    """
    n_years, n_seasons = values.shape
    ranks[:] = 0
    score, squares = 0, 0.0
    for i in range(n_years):
        for j in range(i + 1, n_years):
            signs = 0
            if together:
                for season in range(n_seasons):
                    signs += int(values[j, season] > values[i, season]) - int(
                        values[j, season] < values[i, season]
                    )
                squares += signs * signs
                ranks[j, 0] += signs
                ranks[i, 0] -= signs
            else:
                for season in range(n_seasons):
                    sign = int(values[j, season] > values[i, season]) - int(
                        values[j, season] < values[i, season]
                    )
                    signs += sign
                    squares += sign * sign
                    ranks[j, season] += sign
                    ranks[i, season] -= sign
            score += signs
    for i in range(n_years):
        for season in range(n_seasons):
            squares += ranks[i, season] ** 2
    return float(score), squares / 3


@kernel()
def _select(values: np.ndarray, low: int, high: int, place: int) -> float:
    """The value that sorting ``values[low:high]`` would put at ``place``, about which it partitions them."""
    while high - low > 1:
        a, b, c = values[low], values[(low + high) // 2], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        less = _partition(values, low, high, pivot)
        if place < less:
            high = less
        elif less > low:
            low = less
        else:
            low = _partition(values, low, high, np.nextafter(pivot, np.inf))
            if place < low:
                break
    return values[place]


@kernel()
def _partition(values: np.ndarray, low: int, high: int, pivot: float) -> int:
    """Move the values below ``pivot`` to the front, with no branch to mispredict, and find their end."""
    for index in range(low, high):
        value = values[index]
        values[index] = values[low]
        values[low] = value
        low += value < pivot
    return low
