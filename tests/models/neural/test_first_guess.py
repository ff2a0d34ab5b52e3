from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

from aodgrid.models.base import Panel
from aodgrid.models.neural.first_guess import REACH, fit_guess, guess
from aodgrid.models.neural.raster import Raster

TRAINED, ORIGINS = 59, np.arange(59, 78)


def panel_of(maps, freq="D"):
    time = pd.date_range("2020", periods=len(maps), freq=freq)
    return Panel(maps.reshape(len(maps), -1).T, time, cells=np.indices(maps.shape[1:]).reshape(2, -1).T)


def plumes(speed, rows=20, columns=40):
    """Smooth maps that move east by so many cells a step, with a deviation of 0.1."""
    field = gaussian_filter(np.random.default_rng(0).normal(size=(rows, 800)), 1.5)
    return 0.5 + np.array([np.roll(field, speed * n, 1)[:, :columns] for n in range(80)]) / field.std() / 10


def forecast(panel, origins=ORIGINS):
    """Two leads, by weights from the first steps."""
    return guess(Raster(panel, 4), fit_guess(Raster(panel, 4), 2, (TRAINED,))[0], origins)


def rmse(maps, lead, hidden=False, freq="D"):
    found = forecast(panel_of(np.where(hidden, np.nan, maps), freq))[:, lead - 1]
    return np.sqrt(np.mean((found - maps[ORIGINS + lead].reshape(len(ORIGINS), -1)) ** 2))


def test_it_follows_plumes_that_move_several_cells_a_step_also_under_clouds():
    maps = plumes(3)
    assert rmse(maps, 1) < 0.05
    assert rmse(maps, 1, np.random.default_rng(1).random(maps.shape) < 0.4) < 0.06


def test_it_learns_where_the_wind_blows_which_way():
    # One set of weights for both halves could at best average the two, and leave 0.1 / √2.
    assert rmse(np.concatenate([plumes(3), plumes(-3)], axis=1), 1) < 0.06


def test_it_learns_each_cells_daily_cycle():
    random = np.random.default_rng(0)
    day = random.normal(0.5, 0.1, (6, 8, 8))
    maps = day[np.arange(80) % 6] + random.normal(0, 0.01, (80, 8, 8))
    assert rmse(maps, 1, freq="4h") < 0.3 * day.std() < rmse(maps, 1, freq="D")


def test_it_follows_a_change_of_units_and_never_sees_later_steps():
    panel = panel_of(plumes(1))
    changed = 1e-5 * panel.values + 1e-4
    changed[:, 66:] = 9
    found = forecast(replace(panel, values=changed))[:7]
    np.testing.assert_allclose((found - 1e-4) * 1e5, forecast(panel)[:7], atol=1e-8)


def test_origins_may_come_in_any_order():
    panel = panel_of(plumes(1))
    np.testing.assert_array_equal(forecast(panel, ORIGINS[::-1])[::-1], forecast(panel))


def test_a_cell_sees_exactly_as_far_as_the_halo():
    maps = plumes(1)
    maps[np.random.default_rng(1).random(maps.shape) < 0.4] = np.nan
    weights = fit_guess(Raster(panel_of(maps), 4), 2, (TRAINED,))[0]

    def first_column(columns):
        return guess(Raster(panel_of(maps[..., :columns]), 4), weights, ORIGINS)[..., ::columns]

    np.testing.assert_allclose(first_column(REACH + 1), first_column(40), atol=1e-12)
    assert not np.allclose(first_column(REACH), first_column(40), atol=1e-12, rtol=0)


@pytest.mark.parametrize("level", [0.0, 0.3])
def test_a_constant_stays_and_a_cell_without_values_is_nan(level):
    maps = np.full((80, 3, 3), level)
    maps[:, 0, 0] = np.nan
    found = forecast(panel_of(maps))
    np.testing.assert_allclose(found, np.broadcast_to(maps[0].ravel(), found.shape))
