"""Modes as a Dataset, and the verbs that take one: ``project`` and ``reconstruct``."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.attributes import derived_quantity, record, same_quantity
from aodgrid.core.blas import one_blas_thread
from aodgrid.core.errors import AodgridError
from aodgrid.core.marks import SEEN_FUTURE, inherited, observed
from aodgrid.core.matrix import Layout
from aodgrid.core.standard import standardize
from aodgrid.core.time import stamps
from aodgrid.core.types import Attrs
from aodgrid.core.variables import pick
from aodgrid.decomposition.base import Modes
from aodgrid.decomposition.methods import resolve
from aodgrid.timeseries import scratch

# ``offset`` keeps what describes the decomposed variable, under this prefix, for `reconstruct` to put back.
_SOURCE = "source_"
_FITTED_TO_ALL = {SEEN_FUTURE: "its modes were fitted to the whole period"}


def field_of(data: xr.Dataset | xr.DataArray, var: str | None, verb: str) -> xr.DataArray:
    """The observed values of the variable to decompose, in standard form."""
    array = observed(standardize(pick(data, var)))
    stamps(array)
    if array.ndim == 1 or array.size == 0:
        raise AodgridError(
            f"{verb} needs a cube or several series, but {array.name!r} has the sizes {dict(array.sizes)}. "
            "For the parts of one series, use .aod.seasonal_components()."
        )
    return array


def _about(long_name: str, units: str | None = "1") -> dict[str, str]:
    return {"long_name": long_name} | ({"units": units} if units else {})


def as_modes_dataset(modes: Modes, array: xr.DataArray, layout: Layout, method: str) -> xr.Dataset:
    """Label the modes of ``array``."""
    units = array.attrs.get("units")
    squared = units if units in (None, "1") else f"({units})^2"
    source = {_SOURCE + key: value for key, value in ({"name": array.name} | same_quantity(array)).items()}
    missing = 1 - modes.count / array.sizes["time"]
    flags = {"flag_values": np.array([0, 1], np.int8), "flag_meanings": "fitted left_out"}

    def on_cells(values: np.ndarray, attrs: Attrs, *leading: str) -> xr.Variable:
        return xr.Variable((*leading, *layout.dims), values.reshape(*values.shape[:-1], *layout.shape), attrs)

    variables: dict[str, Any] = {
        "components": on_cells(modes.components, _about("pattern of the mode"), "mode"),
        "scores": (
            ("time", "mode"),
            modes.scores,
            derived_quantity(array, "score of a mode") | _FITTED_TO_ALL,
        ),
        "offset": on_cells(modes.offset, derived_quantity(array, "constant part") | source),
        "explained_variance": ("mode", modes.variance(), _about("variance of the mode", squared)),
        "explained_variance_ratio": ("mode", modes.variance_ratio(), _about("share of the variance")),
        "residual_variance": on_cells(
            modes.residual, _about("mean square that the modes leave out", squared)
        ),
        "missing_fraction": on_cells(missing, _about("share of time steps without a fitted value")),
        "left_out": on_cells((~modes.kept).astype(np.int8), {"long_name": "too few values to fit"} | flags),
        "weights": on_cells(modes.weights, _about("relative weight in the fit")),
    }
    coords = {
        "time": array["time"].variable,
        "mode": ("mode", np.arange(1, modes.n_modes + 1), _about("mode")),
    }
    if modes.validation is not None:
        variables["validation_rmse"] = ("n_modes", modes.validation, _about("RMSE on withheld values", units))
        coords["n_modes"] = (
            "n_modes",
            np.arange(1, len(modes.validation) + 1),
            _about("number of modes tried"),
        )
    if method == "eof":
        # North et al. (1982), equation 24, with each time step taken for an independent sample.
        factor = np.sqrt(2 / len(modes.known_scores))
        for name in ("explained_variance", "explained_variance_ratio"):
            _, values, attrs = variables[name]
            about = _about(f"sampling error of the {attrs['long_name']}", attrs.get("units"))
            variables[f"{name}_error"] = ("mode", factor * values, about)
    attrs = {
        "method": method,
        "fitted_until": stamps(array)[-1].isoformat(),
        "missing_fraction": float(missing.mean()),
        "n_left_out": int((~modes.kept).sum()),
        "regularization": modes.noise,
    }
    return xr.Dataset(variables, {**layout.coords.variables, **coords}, attrs | modes.notes)


def _checked(modes: object, verb: str, names: tuple[str, ...]) -> xr.Dataset:
    if not isinstance(modes, xr.Dataset) or not set(names) <= set(modes.data_vars):
        held = list(map(str, modes.data_vars)) if isinstance(modes, xr.Dataset) else type(modes).__name__
        raise AodgridError(
            f"{verb} needs the result of .aod.decompose(), with {', '.join(names)}, but got {held}."
        )
    if "mode" in modes.dims:
        return modes
    return modes.assign({name: modes[name].expand_dims("mode") for name in ("components", "scores")})


def _on_cells_of(array: xr.DataArray, offset: xr.DataArray) -> xr.DataArray:
    """``array`` on the cells of the modes. Cells that it lacks are gaps."""
    if set(array.dims) != {"time", *offset.dims}:
        raise AodgridError(f"The modes lie on {offset.dims}, the data on {array.dims}. Use the same grid.")
    for dim in offset.dims:
        have, want = array[dim].to_numpy(), offset[dim].to_numpy()
        if np.array_equal(have, want):
            continue
        near: dict[str, Any] = {"method": "nearest", "tolerance": 1e-4} if want.dtype.kind == "f" else {}
        steps: list[Any] = [side[dim].attrs.get("resolution") for side in (array, offset)]
        same_step = None in steps or np.isclose(steps[0], steps[1], rtol=1e-3)
        if (
            dim not in array.indexes
            or not same_step
            or (array.get_index(dim).get_indexer(want, **near) < 0).all()
        ):
            raise AodgridError(
                f"The data's {dim} ({len(have)} from {have[0]} to {have[-1]}) does not match the modes' "
                f"({len(want)} from {want[0]} to {want[-1]}). Put the data on the grid that was decomposed."
            )
        array = array.reindex({dim: want}, **near)
    return array.transpose("time", *offset.dims)


def project(data: xr.Dataset | xr.DataArray, modes: xr.Dataset, *, var: str | None = None) -> xr.Dataset:
    """Find the scores of existing modes in other data, such as later months.

    Each time step is fitted from its own observed values, in the way that the modes were. A step without data
    gets NaN. Scores of times after those that the modes were fitted to can be backtested; others cannot.

    Parameters
    ----------
    modes : Dataset
        The result of `decompose` on the same grid, or a selection of its modes.
    var : str, optional
        The variable to project.

    Returns
    -------
    Dataset
        ``modes`` with the new ``scores(time, mode)``, ready for `reconstruct`. All else describes the first
        fit.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xarray as xr, aodgrid
    >>> time = pd.date_range("2020-01", periods=24, freq="MS")
    >>> values = 0.3 + np.sin(np.arange(24))[:, None, None] * np.array([[0.1, 0.2], [0.0, 0.1]])
    >>> cube = xr.DataArray(values, {"time": time, "lat": [10, 11], "lon": [0, 1]}, name="aod550")
    >>> modes = cube[:18].aod.decompose("eof", n_modes=1)
    >>> cube[18:].aod.project(modes).scores.shape
    (6, 1)
    """
    modes = _checked(modes, "project", ("components", "scores", "offset", "weights"))
    offset = modes["offset"]
    array = _on_cells_of(field_of(data, var, "project"), offset)
    components = modes["components"].transpose("mode", *offset.dims).to_numpy()
    unknown = np.empty(0)
    fitted = resolve(modes.attrs.get("method", "eof")).result(
        components.reshape(len(components), -1),
        modes["scores"].transpose(..., "mode").to_numpy().reshape(-1, len(components)),
        offset.to_numpy().ravel(),
        modes["weights"].transpose(*offset.dims).to_numpy().ravel(),
        count=unknown,
        residual=unknown,
        explained=np.nan,
        noise=modes.attrs.get("regularization", 0.0),
    )
    with scratch.matrix_of(array) as values:
        scores = xr.Variable(("time", "mode"), fitted.project(values), modes["scores"].attrs)
    if stamps(array)[0] > pd.Timestamp(modes.attrs.get("fitted_until", pd.Timestamp.max)):
        scores.attrs.pop(SEEN_FUTURE, None)
    else:
        scores.attrs |= _FITTED_TO_ALL
    scores.attrs |= inherited(array)
    timeless = modes.drop_vars(["scores", "time"], errors="ignore")
    result = timeless.drop_dims("time", errors="ignore").assign_coords(time=array["time"].variable)
    return record(result.assign(scores=scores), modes, "project", var=var)


def reconstruct(modes: xr.Dataset) -> xr.Dataset:
    """Turn modes back into the field that they describe: ``offset + scores · components``.

    Select modes first, as in ``modes.sel(mode=[1, 2])``, to see their part alone. Cells that were left out
    and steps without data are NaN. A result of more than 128 MB is lazy.

    Returns
    -------
    Dataset
        The decomposed variable, under its own name and in its own units.

    Examples
    --------
    >>> import numpy as np, pandas as pd, xarray as xr, aodgrid
    >>> time = pd.date_range("2020-01", periods=24, freq="MS")
    >>> values = 0.3 + np.sin(np.arange(24))[:, None, None] * np.array([[0.1, 0.2], [0.0, 0.1]])
    >>> cube = xr.DataArray(values, {"time": time, "lat": [10, 11], "lon": [0, 1]}, name="aod550")
    >>> field = cube.aod.decompose("eof", n_modes=1).aod.reconstruct()
    >>> bool(np.allclose(field["aod550"], cube))
    True
    """
    modes = _checked(modes, "reconstruct", ("components", "scores", "offset"))
    scores, components, offset = modes["scores"], modes["components"], modes["offset"]
    steps = max(scratch.MEMORY_BYTES // (8 * offset.size), 1)
    if scores.sizes.get("time", 1) > steps:
        scores = scores.chunk(time=steps)
    with one_blas_thread:
        field = xr.dot(scores, components, dim="mode", optimize=True)
    # In place, since the first touch of a second array of this size can cost more than the product.
    field += offset if field.chunks else offset.compute()
    source = {
        key.removeprefix(_SOURCE): value for key, value in offset.attrs.items() if key.startswith(_SOURCE)
    }
    name = source.pop("name", "value")
    field.attrs = source | {SEEN_FUTURE: "rebuilt from modes that were fitted to the whole period"}
    return record(field.to_dataset(name=name), modes, "reconstruct")
