"""``load_model``: whatever ``save`` wrote."""

from typing import TypeVar, overload

from aodgrid.calibration.calibration import Calibration
from aodgrid.core.errors import AodgridError
from aodgrid.core.files import StrPath
from aodgrid.forecasting.archive import read_archive
from aodgrid.forecasting.fitted import FittedModel
from aodgrid.models.base import Fitted, Forecaster

T = TypeVar("T", FittedModel, Calibration)


@overload
def load_model(path: StrPath) -> FittedModel: ...
@overload
def load_model(path: StrPath, kind: type[T]) -> T: ...
def load_model(path: StrPath, kind: type | None = None) -> FittedModel | Calibration:
    """Read a model or a calibration that ``save(path)`` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or Path
        A saved model, from this version of aodgrid or an earlier one.
    kind : FittedModel or Calibration, optional
        What the file must hold. Without it either is read, but type checkers expect a fitted model.

    Examples
    --------
    >>> import aodgrid as ag, numpy as np, tempfile, xarray as xr
    >>> aod = xr.DataArray([0.3, 0.2, 0.4], {"time": xr.date_range("2020", periods=3)}, name="aod550")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     aod.aod.fit(horizon=2, model="persistence").save(f"{folder}/last.aodgrid")
    ...     fitted = ag.load_model(f"{folder}/last.aodgrid")
    >>> fitted.forecast(aod).aod550.values
    array([0.4, 0.4])
    """
    found = read_archive(path, _checked)
    if kind is not None and not isinstance(found, kind):
        raise AodgridError(f"{path} holds a {type(found).__name__}, not a {kind.__name__}. Give another one.")
    return found


def _checked(model: object) -> FittedModel | Calibration:
    if isinstance(model, Calibration):
        repr(model)
        return model
    if not (
        isinstance(model, FittedModel)
        and isinstance(model.settings, Forecaster)
        and model.fits
        and all(isinstance(fit, Fitted) for fit in model.fits)
    ):
        raise ValueError("it holds no fitted model")
    model.describe()
    return model
