"""``decompose``: a cube's patterns in space, and their strength in time."""

import xarray as xr

from aodgrid.core.attributes import record
from aodgrid.core.matrix import Layout
from aodgrid.decomposition.base import Decomposition, ModeCount, check_mode_count
from aodgrid.decomposition.methods import resolve
from aodgrid.decomposition.modes import as_modes_dataset, field_of
from aodgrid.timeseries.scratch import matrix_of


def decompose(
    data: xr.Dataset | xr.DataArray,
    method: str | Decomposition = "eof",
    n_modes: ModeCount = None,
    *,
    var: str | None = None,
    **options: object,
) -> xr.Dataset:
    """Split a cube, or a set of series, into a few maps and the time series that scale them.

    Only observed values are fitted, so gaps may lie anywhere. Maps have an area-weighted mean square of 1 and
    their stronger lobe positive. Scores are in the data's units, and modes come by falling variance.

    Parameters
    ----------
    method : {"eof", "rotated-eof", "nmf", "nsnmf", "ica"}
        Orthogonal maps, their varimax rotation, non-negative maps, sparser non-negative maps, or independent
        maps.
    n_modes : int or "auto", optional
        By default 6, or as many as the data allow. ``"auto"`` chooses up to 20 by how well they predict
        withheld values.
    var : str, optional
        The variable to decompose.
    **options
        ``weighted=False`` gives every cell the same weight. ``min_count`` (1) leaves out cells with fewer
        values. ``"nsnmf"`` takes ``theta`` (0.5). It and ``"nmf"`` take ``max_iterations`` and ``tolerance``,
        and read a negative value as zero. ``"ica"`` takes a ``seed``.

    Returns
    -------
    Dataset
        ``components(mode, ...)``, ``scores(time, mode)`` and ``offset``, such that ``offset + scores ·
        components`` is the field; ``explained_variance`` and ``explained_variance_ratio``, for EOFs with
        their sampling errors (North et al. 1982); and for each cell ``missing_fraction``, ``left_out`` and
        ``residual_variance``.

    Notes
    -----
    Every method fits ``y(t, s) ≈ offset(s) + Σ_k scores(t, k) components(k, s)``. ``offset`` and ``scores``
    are in the data's units, and the components have none. `Eof`, `RotatedEof`, `Ica`, `Nmf` and `NsNmf` give
    what each method optimises. The sampling error of a variance λ from n time steps is ``λ sqrt(2 / n)``.

    References
    ----------
    Hannachi, A., Jolliffe, I. T. and Stephenson, D. B. (2007). Empirical orthogonal functions and related
    techniques in atmospheric science: a review. International Journal of Climatology, 27, 1119-1152.

    North, G. R., Bell, T. L., Cahalan, R. F. and Moeng, F. J. (1982). Sampling errors in the estimation of
    empirical orthogonal functions. Monthly Weather Review, 110, 699-706.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xarray as xr, aodgrid
    >>> time = pd.date_range("2020-01", periods=24, freq="MS")
    >>> values = 0.3 + np.sin(np.arange(24))[:, None, None] * np.array([[0.1, 0.2], [0.0, 0.1]])
    >>> values[3, 0, 1] = np.nan
    >>> cube = xr.DataArray(values, {"time": time, "lat": [10, 11], "lon": [0, 1]}, name="aod550")
    >>> modes = cube.aod.decompose("eof", n_modes=1)
    >>> round(modes.explained_variance_ratio.item(), 3)
    1.0
    """
    decomposition = resolve(method, **options)
    check_mode_count(n_modes)
    array = field_of(data, var, "decompose")
    layout = Layout.of(array)
    decomposition.check_size(layout.size, array.sizes["time"])
    with matrix_of(array) as values:
        modes = decomposition.fit(values, layout.area(), n_modes)
    result = as_modes_dataset(modes, array, layout, decomposition.name)
    return record(result, data, "decompose", method=decomposition.name, n_modes=n_modes, var=var, **options)
