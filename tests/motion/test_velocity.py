import numpy as np
import pytest

from aodgrid.core.grid import EARTH_RADIUS, SINUSOIDAL, with_crs
from aodgrid.core.standard import standardize
from aodgrid.core.time import regular_index
from aodgrid.motion.velocity import velocities
from aodgrid.motion.wind import wind_names

DEGREE_A_DAY = np.radians(EARTH_RADIUS) / 86400


def measured(array, steps=range(80, 120), **winds):
    array = standardize(array)
    return velocities(array, regular_index(array), np.array(steps), winds)


@pytest.mark.parametrize("cloud", [0, 0.5])
@pytest.mark.parametrize("drift", [(0, 0), (1, -2), (-2, 4)])
def test_the_motion_is_the_simulated_wind(plumes, drift, cloud):
    found = measured(plumes(lat=np.arange(30.0, 54), drift=drift, cloud=cloud).aod550).mean("time")
    east, north = found[0] / np.cos(np.radians(found.north)) / DEGREE_A_DAY, found[1] / DEGREE_A_DAY
    np.testing.assert_allclose([north.median(), east.median()], drift, rtol=0.15, atol=0.15)


def test_merged_cells_give_the_same_speed(plumes):
    fine = plumes(lat=np.arange(96) / 10, lon=np.arange(128) / 10, drift=(0, 8), size=8)
    found = measured(fine.aod550)
    assert found.shape[2:] == (12, 16)
    assert found[:, 0].median() == pytest.approx(0.8 * DEGREE_A_DAY, rel=0.15)


def test_a_global_map_has_no_edge_at_the_date_line(plumes):
    globe = plumes(lat=np.arange(-44.0, 45, 5), lon=np.arange(-177.5, 180, 5), drift=(0, 3)).aod550
    turned = globe.copy(data=np.roll(globe.values, 16, axis=2))
    found = measured(globe)
    # The coarsest level does not divide 72 columns evenly, so the two are close and not equal.
    assert abs(np.roll(found.values, 4, axis=3) - measured(turned).values).mean() < 0.02 * found[:, 0].mean()
    assert found[:, 0, :, [0, -1]].mean() == pytest.approx(15 * DEGREE_A_DAY * 0.9, rel=0.15)


def test_north_on_a_sinusoidal_grid_is_not_along_its_columns(plumes):
    # x = R λ cos φ, so along a column the air goes east by λ sin φ for each metre north.
    array = plumes(drift=(2, 0)).aod550.rename(lat="y", lon="x")
    array = with_crs(array.assign_coords(y=4e6 + 5e4 * array.y, x=6e6 + 5e4 * array.x), SINUSOIDAL)
    found = measured(array).mean("time")
    shear = np.radians(found.east) * np.sin(np.radians(found.north))
    assert found[1].median() == pytest.approx(1e5 / 86400, rel=0.15)
    assert (found[0] / found[1] / shear).median() == pytest.approx(1, abs=0.15)


def test_the_coming_motion_follows_the_coming_wind(plumes):
    ds = plumes(126, drift=(0, 1), gusts=2)
    found = measured(ds.aod550[:120], range(120, 126), u=ds.u, v=ds.v).mean(["row", "column"])
    for direction, wind in enumerate((ds.u, ds.v)):
        np.testing.assert_allclose(found[:, direction], wind[120:].mean(["lat", "lon"]), rtol=0.2, atol=0.5)


@pytest.mark.parametrize(
    ("names", "pair"),
    [
        (["t2m", "v10", "u10"], ("u10", "v10")),
        (["u10", "v10", "v", "u"], ("u", "v")),
        (["U850", "V850"], ("U850", "V850")),
        (["uwnd", "vwnd"], ("uwnd", "vwnd")),
        (["northward_wind", "eastward_wind"], ("eastward_wind", "northward_wind")),
        (["ua", "va"], ("ua", "va")),
        (["ugrd10m", "vgrd10m"], ("ugrd10m", "vgrd10m")),
        (
            ["10m_u_component_of_wind", "10m_v_component_of_wind"],
            ("10m_u_component_of_wind", "10m_v_component_of_wind"),
        ),
        (
            ["u_component_of_wind_10m", "v_component_of_wind_10m"],
            ("u_component_of_wind_10m", "v_component_of_wind_10m"),
        ),
        (["u10", "v100"], None),
        (["uvb", "vvb", "u"], None),
    ],
)
def test_the_wind_is_known_by_its_names(names, pair):
    assert wind_names(names) == pair
