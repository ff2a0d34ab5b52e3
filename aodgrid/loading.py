"""``load_model``: whatever ``save`` wrote."""

from typing import Any

from aodgrid.calibration.calibration import Calibration
from aodgrid.core.files import StrPath
from aodgrid.forecasting.archive import read_archive
from aodgrid.forecasting.fitted import FittedModel
from aodgrid.models.base import Fitted, Forecaster


# The file decides the type, and a union would make every caller's type checker ask which.
def load_model(path: StrPath) -> FittedModel | Any:
    """Read a model or a calibration that ``save(path)`` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or Path
        A saved model, from this version of aodgrid or an earlier one.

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
    return read_archive(path, _checked)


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
