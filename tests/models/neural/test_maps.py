from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
import xarray as xr

import aodgrid as ag
from aodgrid.models.neural import maps, raster

pytestmark = pytest.mark.skipif(find_spec("keras") is None, reason="needs the deep extra")


def drifting(rows, columns, length=80):
    """Noise that moves one cell east each day, so only the western neighbour foretells a cell."""
    random = np.random.default_rng(0)
    field = random.uniform(0.1, 0.9, (rows, columns + length))
    values = np.array([field[:, length - day : length - day + columns] for day in range(length)])
    values[random.random(values.shape) < 0.1] = np.nan
    values[:, 0, 0] = np.nan
    coords = {"time": xr.date_range("2020", periods=length), "lat": np.arange(rows) / 2}
    return xr.DataArray(values, coords | {"lon": np.arange(columns) / 2}, name="aod550")


@cache
def fitted(first_guess=True):
    options = {"lags": 2, "units": 4, "epochs": 6, "learning_rate": 0.03, "first_guess": first_guess}
    return drifting(10, 12)[:70].aod.fit(2, "convlstm-maps", **options)


@pytest.mark.parametrize("first_guess", [True, False])
def test_it_learns_from_neighbours_through_gaps(first_guess):
    past = drifting(10, 12).aod.backtest(2, [fitted(first_guess)], start="2020-03-11")
    assert past.aod.score().r2.sel(model="convlstm-maps", lead=1).item() > 0.6
    assert past.status.sel(model="convlstm-maps")[:, 0, 0].values.tolist() == [2] * past.sizes["init"]


def test_tiles_and_bands_leave_no_seams(monkeypatch):
    cube = drifting(70, 13)
    whole = fitted().forecast(cube, 40, quantiles=[0.1, 0.9])
    assert whole.aod550[:, 1:].notnull().all()
    monkeypatch.setattr(raster, "_TILE", 5)
    monkeypatch.setattr("aodgrid.forecasting.engine._BLOCK_SERIES", 13)
    pieces = fitted().forecast(cube.chunk(lat=7), 40, quantiles=[0.1, 0.9]).compute()
    xr.testing.assert_allclose(pieces, whole, atol=1e-5)


def test_training_sees_patches_however_large_the_grid(monkeypatch):
    shapes = set()

    def note(model, step, batches):
        shapes.update(batch.inputs.shape for batch in batches)
        return 1.0

    monkeypatch.setattr("aodgrid.models.neural.training._run_epoch", note)
    drifting(100, 100, 16).aod.fit(1, "convlstm-maps", lags=2, units=2, epochs=1)
    assert shapes == {(8, 2, 16, 16, 2)}


def test_a_correction_is_trusted_as_far_as_it_lowers_the_error():
    correction = np.array([1.0, -2.0, 3.0, np.nan])
    shares = [maps._best_share(correction, slope * np.array([1, -2, np.nan, 5])) for slope in (-1, 0.25, 2)]
    assert shares == [0, 0.25, 1]


@pytest.mark.parametrize("first_guess", [True, False])
def test_further_training_keeps_the_first_guess(first_guess):
    first = fitted(first_guess)
    further = (3 * drifting(10, 12)).aod.fit(2, first, epochs=1, learning_rate=1e-4)
    np.testing.assert_array_equal(further.fits[0].guess_weights, first.fits[0].guess_weights)
    assert further.describe()["loss"][0] < 1.2 * first.describe()["loss"][-1]


def test_a_series_is_refused():
    with pytest.raises(ag.AodgridError, match="needs maps"):
        drifting(2, 2)[:, 1, 1].aod.forecast(1, "convlstm-maps")
