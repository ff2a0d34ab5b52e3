"""Empirical orthogonal functions, exact on complete data and by regularised least squares around gaps."""

from dataclasses import dataclass, replace

import numpy as np

from aodgrid.core.errors import AodgridError
from aodgrid.core.parallel import track
from aodgrid.decomposition.base import Decomposition, Modes, fit_statistics
from aodgrid.decomposition.field import WIDE_BLOCK_VALUES, SeriesStats, Sums, WeightedSeries, anomalies
from aodgrid.decomposition.scores import hidden_overlap, principal_axes, ridge_for, solve_scores
from aodgrid.decomposition.spectrum import leading_scores
from aodgrid.kernels.ridge import pair_products, solve_ridge

# Around gaps, each cell has its own system of equations, whose cost grows with the cube of their number.
MAX_MODES_WITH_GAPS = 100

_MOST_ROUNDS = 100

# Rounds end when one moves the field by less than this share of the sum of squares that is left over.
_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Eof(Decomposition):
    """Empirical orthogonal functions: the orthogonal maps that explain the most variance in time.

    Only observed values are fitted. Where a cell or a step has gaps, its coefficients are drawn towards zero
    by the share that is hidden times each mode's noise-to-signal ratio. Complete data are not regularised at
    all.

    The maps and scores minimise ``Σ w(s) (y(t, s) - offset(s) - Σ_k scores(t, k) components(k, s))²`` over
    the observed values, where w is the cell's area.

    References
    ----------
    Lorenz, E. N. (1956). Empirical orthogonal functions and statistical weather prediction. Statistical
    Forecasting Project, Scientific Report 1. Massachusetts Institute of Technology.
    """

    name = "eof"

    def _fit(self, data: WeightedSeries, stats: SeriesStats, n_modes: int) -> Modes:
        return fit_eofs(data, stats, n_modes)


def fit_eofs(data: WeightedSeries, stats: SeriesStats, n_modes: int) -> Modes:
    """The leading EOFs, in any sign and scale."""
    if stats.observed_share == 1:
        return _complete(data, stats, n_modes)
    if n_modes > MAX_MODES_WITH_GAPS:
        raise AodgridError(
            f"With gaps in the data, n_modes can be {MAX_MODES_WITH_GAPS} at most, not {n_modes}."
        )
    return _alternate(data, stats, n_modes)


def _complete(data: WeightedSeries, stats: SeriesStats, n_modes: int) -> Modes:
    scores, power, dtype = leading_scores(data, stats, n_modes, tolerance=1e-10)
    rows, maps = scores.T.astype(dtype), np.empty((n_modes, data.n_series))

    def regress(series: slice, block: np.ndarray) -> tuple[()]:
        maps[:, series] = rows @ stats.anomalies(series, block, dtype)
        return ()

    data.total(regress, WIDE_BLOCK_VALUES)
    residual_ss = (stats.squares - np.einsum("ms,ms->s", maps, maps)).clip(0)
    maps[:, ~stats.series] = np.nan
    scores[~stats.steps] = np.nan
    # The strongest pattern left out is no stronger than the weakest one kept, nor than all that is left.
    noise = min(float(power[-1]), float(data.weights @ residual_ss))
    return Modes(maps, scores, stats.mean, noise=noise, **fit_statistics(stats, data.weights, residual_ss))


@dataclass(frozen=True, eq=False)
class _Iteration:
    """The maps that best fit given scores, and the sums from which the next scores follow."""

    shift: np.ndarray
    maps: np.ndarray
    residual_ss: np.ndarray
    hidden: np.ndarray
    right: np.ndarray
    probe: np.ndarray


def _fit_maps(
    data: WeightedSeries, stats: SeriesStats, scores: np.ndarray, ridge: np.ndarray, probe: np.ndarray
) -> _Iteration:
    """One pass over the data. It also multiplies ``probe`` by the Gram matrix of the residuals."""
    level = stats.steps / np.sqrt(stats.steps.sum())
    design = np.vstack([level, scores.T]).copy(order="C")
    pairs, ridge = pair_products(design), np.append(1e-10, ridge)
    fitted, residual_ss = np.empty((len(design), data.n_series)), np.empty(data.n_series)

    def regress(series: slice, block: np.ndarray) -> Sums:
        values, seen = anomalies(block, stats.mean[series])
        mask, weights = seen.astype(float), data.weights[series]
        fitted[:, series] = solved = solve_ridge(pairs @ mask, design @ values, ridge)
        maps = solved[1:]
        weighted = (maps * weights).T
        right = values @ weighted - level[:, None] * (mask @ (weighted * solved[0, :, None]))
        mask *= design.T @ solved
        values -= mask
        residual_ss[series] = np.einsum("ts,ts->s", values, values)
        return hidden_overlap(seen, maps, weights), right, values @ (probe @ values * weights)

    sums = data.total(regress)
    return _Iteration(fitted[0] * level.max(), fitted[1:], residual_ss, *sums)


def _alternate(data: WeightedSeries, stats: SeriesStats, n_modes: int) -> Modes:
    """Fit maps to scores and scores to maps in turn, from the EOFs of the field with its gaps at the mean."""
    basis, power, _ = leading_scores(data, stats, n_modes, tolerance=1e-3)
    total, steps, share = data.weights @ stats.squares, stats.steps, stats.observed_share
    left = max(total - power.sum(), 0)
    # The sum of squares that noise alone gives one mode is residual sum of squares × series / freedom.
    freedom = stats.count.sum() - (n_modes + 1) * stats.series.sum() - n_modes * (steps.sum() - n_modes - 1)
    per_mode = stats.series.sum() / max(freedom, 0.1 * stats.count.sum())
    probe = np.random.default_rng(0).normal(size=data.n_times) / np.sqrt(data.n_times)
    for rounds in track(range(1, _MOST_ROUNDS + 1), "EOF"):
        fit = _fit_maps(data, stats, basis, ridge_for(left * per_mode, power, share), probe)
        left, strength = data.weights @ fit.residual_ss, np.linalg.norm(fit.probe)
        probe, noise = fit.probe / (strength or 1), strength / share
        overlap = (fit.maps * data.weights) @ fit.maps.T
        scores = solve_scores(overlap, fit.hidden, fit.right, basis, noise)[steps]
        mean = scores.mean(axis=0)
        scores -= mean
        turn_maps, turn_scores, power = principal_axes(overlap, scores)
        scores = scores @ turn_scores
        moved = np.sum((scores - basis[steps] @ (basis[steps].T @ scores)) ** 2)
        if converged := rounds > 2 and moved <= _TOLERANCE * left + 1e-15 * total:
            break
        basis = np.zeros_like(basis)
        basis[steps] = np.linalg.qr(np.column_stack([np.ones(len(scores)), scores]))[0][:, 1:]
    every = np.full(basis.shape, np.nan)
    every[steps] = scores
    maps = np.where(stats.series, turn_maps @ fit.maps, np.nan)
    modes = Modes(
        maps,
        every,
        stats.mean + fit.shift + mean @ fit.maps,
        **fit_statistics(stats, data.weights, fit.residual_ss),
    )
    return replace(modes, noise=float(noise), notes={"iterations": rounds, "converged": int(converged)})
