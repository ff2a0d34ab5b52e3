"""Non-negative matrix factorisation, plain and non-smooth: maps and scores that only add."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np

from aodgrid.core.blas import one_blas_thread
from aodgrid.core.errors import AodgridError, whole_number
from aodgrid.decomposition.base import Decomposition, Modes, fit_statistics
from aodgrid.decomposition.divergence import KlProblem
from aodgrid.decomposition.eof import MAX_MODES_WITH_GAPS, fit_eofs
from aodgrid.decomposition.field import SeriesStats, Sums, WeightedSeries, anomalies
from aodgrid.decomposition.scores import unpack_pairs
from aodgrid.kernels.ridge import pair_products
from aodgrid.timeseries.scratch import Matrix

# Hundreds of passes need the field in memory: 4 bytes a value, or 8 with gaps, so 2 GB at most.
MAX_VALUES = 250_000_000

# Noise takes retrievals over clean air a little below zero. Beyond this share of the total, it is not noise.
_MOST_NEGATIVE = 0.2

_PROJECTION_ROUNDS = 4

# On a large grid the scores are first fitted to a sample of cells, then held fixed for this many iterations.
_SAMPLE_SERIES = 4000
_HOLD = 10


@dataclass(frozen=True, eq=False)
class Factors(Modes):
    """Non-negative modes. ``noise`` is the weight with which a gap counts as the mean field."""

    @one_blas_thread
    def project(self, values: Matrix) -> np.ndarray:
        """Non-negative scores of least divergence, by a fixed number of reweighted least-squares fits."""
        data, maps, usual = WeightedSeries(values, self.weights), self.maps, self.known_scores.mean(axis=0)
        mean_field = usual @ maps
        # Keeps a cell whose fit is near zero from taking all the weight.
        least = 0.01 * (mean_field @ self.shares) or 1.0

        def gather(scores: np.ndarray, series: slice, block: np.ndarray) -> Sums:
            part = maps[:, series]
            observed, seen = anomalies(block, self.offset[series])
            np.maximum(observed, 0, out=observed)
            value_weights = scores @ part
            value_weights += least
            np.divide(self.weights[series], value_weights, out=value_weights)
            if not seen.all():
                value_weights *= np.maximum(seen, self.noise)
                observed += ~seen * mean_field[series]
            observed *= value_weights
            return (
                value_weights @ pair_products(np.ascontiguousarray(part)).T,
                observed @ part.T,
                seen.any(axis=1),
            )

        scores = np.tile(usual, (data.n_times, 1))
        for _ in range(_PROJECTION_ROUNDS):
            normal, right, steps = data.total(partial(gather, scores))
            scores = _non_negative(unpack_pairs(normal, self.n_modes), right)
        return np.where(steps[:, None], scores, np.nan)


def _non_negative(normal: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The non-negative least-squares solution of each step's normal equations."""
    from scipy.optimize import nnls

    size = right.shape[1]
    jitter = 1e-12 * np.trace(normal, axis1=1, axis2=2)[:, None, None] + 1e-200
    lower = np.linalg.cholesky(normal + jitter * np.eye(size))
    targets = np.linalg.solve(lower, right[..., None])[..., 0]
    return np.array(
        [nnls(root.T, target, maxiter=100 * size)[0] for root, target in zip(lower, targets, strict=True)]
    )


def _fraction(what: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise AodgridError(f"{what} must be a number from 0 up to, but not including, 1, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Nmf(Decomposition):
    """Non-negative maps and scores of least Kullback-Leibler divergence from the observed values.

    A negative value counts as zero. The start comes from the EOFs, so reruns agree.

    With ``f = scores @ components``, it minimises ``Σ w(s) (y log(y / f) - y + f)`` over the values y, where
    w is the cell's area and no score or component is negative.

    Parameters
    ----------
    max_iterations : int
    tolerance : float
        The fit ends when ten iterations change the divergence by less than this share of it.

    References
    ----------
    Lee, D. D. and Seung, H. S. (1999). Learning the parts of objects by non-negative matrix factorization.
    Nature, 401, 788-791.
    """

    max_iterations: int = 2000
    tolerance: float = 1e-4

    name = "nmf"
    result = Factors

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("max_iterations", self.max_iterations)
        _fraction("tolerance", self.tolerance)
        _fraction("theta", self._smoothing)

    @property
    def _smoothing(self) -> float:
        return 0.0

    def check_size(self, n_series: int, n_times: int) -> None:
        if n_series * n_times > MAX_VALUES:
            raise AodgridError(
                f"{self.name!r} holds the field in memory, and {n_series:,} cells by {n_times:,} steps pass "
                f"its limit of {MAX_VALUES:,} values. Use .aod.clip(), .aod.composite() or .coarsen() first, "
                "or 'eof', 'rotated-eof' or 'ica', which work on cubes larger than memory."
            )

    def _fit(self, data: WeightedSeries, stats: SeriesStats, n_modes: int) -> Modes:
        whole_number(f"n_modes of {self.name!r}", n_modes, most=MAX_MODES_WITH_GAPS)
        eofs = fit_eofs(data, stats, n_modes).normalized()
        # The noise-to-signal ratio of one mode's coefficient in one cell.
        noise = (1 - eofs.explained) / max(eofs.explained, 1e-9) * n_modes / stats.steps.sum()
        gap_weight = float(np.clip(noise, 1e-6, 1))
        problem = KlProblem.of(data, stats, n_modes, gap_weight)
        self._check_sign(problem, stats)
        smooth = (1 - self._smoothing) * np.eye(n_modes) + self._smoothing / n_modes
        settings, start, hold = (smooth, self.max_iterations, self.tolerance), _start(eofs), 0
        if stats.series.sum() > 3 * _SAMPLE_SERIES:
            sample = data.sample(stats.series, _SAMPLE_SERIES)
            seen = replace(SeriesStats.of(sample), step_count=stats.step_count)
            start, hold = KlProblem.of(sample, seen, n_modes, gap_weight).solve(start, *settings)[0], _HOLD
        series, maps, notes = problem.solve(start, *settings, hold)
        components = np.full((n_modes, data.n_series), np.nan)
        components[:, stats.series] = maps
        offset = np.where(stats.series, 0.0, np.nan)
        notes |= {"n_negative": problem.n_negative}
        factors = Factors(
            components, series @ smooth, offset, data.weights, stats.count, offset, 0, gap_weight, notes
        )
        factors = replace(factors, scores=factors.project(data.values))
        return replace(factors, **fit_statistics(stats, data.weights, _residual_ss(factors, data)))

    def _check_sign(self, problem: KlProblem, stats: SeriesStats) -> None:
        if problem.negative_share > _MOST_NEGATIVE:
            raise AodgridError(
                f"{self.name!r} needs a quantity that is not negative, but {problem.n_negative:,} of "
                f"{stats.count.sum():,} values are, {problem.negative_share:.0%} of the total by size. "
                "Mask any fill values, and decompose anomalies with 'eof' or 'ica'."
            )


@dataclass(frozen=True, kw_only=True)
class NsNmf(Nmf):
    """Non-smooth NMF (Pascual-Montano et al. 2006): mixing the modes while fitting makes maps sparse.

    It is `Nmf` with ``f = W S H``, for the k maps H and the smoothing ``S = (1 - theta) I + theta / k``.

    Parameters
    ----------
    theta : float
        The share of each mode that is spread over all of them. At 0 this is `Nmf`.

    References
    ----------
    Pascual-Montano, A., Carazo, J. M., Kochi, K., Lehmann, D. and Pascual-Marqui, R. D. (2006). Nonsmooth
    nonnegative matrix factorization (nsNMF). IEEE Transactions on Pattern Analysis and Machine Intelligence,
    28, 403-415.
    """

    theta: float = 0.5

    name = "nsnmf"

    @property
    def _smoothing(self) -> float:
        return self.theta


def _start(eofs: Modes) -> np.ndarray:
    """Positive series to start from: one for the mean, and the positive parts of the EOFs' scores."""
    scores = eofs.known_scores[:, :-1]
    lobes = (scores / scores.std(axis=0).clip(np.finfo(float).tiny)).clip(0)
    # Series that start alike would stay alike.
    uneven = np.random.default_rng(0).uniform(0.1, 0.2, (len(scores), eofs.n_modes))
    return np.column_stack([np.ones(len(scores)), lobes]) + uneven


def _residual_ss(modes: Modes, data: WeightedSeries) -> np.ndarray:
    """Each series' sum of squared residuals."""
    residual_ss = np.empty(data.n_series)

    def measure(series: slice, block: np.ndarray) -> tuple[()]:
        residuals, _ = anomalies(block, modes.scores @ modes.components[:, series])
        residual_ss[series] = np.einsum("ts,ts->s", residuals, residuals)
        return ()

    data.total(measure)
    return residual_ss
