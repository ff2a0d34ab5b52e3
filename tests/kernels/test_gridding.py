import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from aodgrid.kernels.corners import swath_corners
from aodgrid.kernels.footprints import sum_footprints
from aodgrid.kernels.gridding import sum_centres


def on_window(result, window):
    row, column, sums = result
    full = np.zeros((window[2] - window[0], window[3] - window[1], 3))
    full[row - window[0] :, column - window[1] :][: len(sums), : sums.shape[1]] = sums
    return full


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.25, 0.7, 1.0]), st.floats(0.05, 6), st.booleans())
def test_shared_areas_are_exact_for_any_quadrilateral(seed, resolution, size, clockwise):
    """Concave ones too, over the date line, and partly off the window."""
    rng = np.random.default_rng(seed)
    angle = (np.arange(4) + rng.uniform(0, 0.9, 4)) * np.pi / 2 * (-1 if clockwise else 1)
    radius = size * resolution * rng.uniform(0.1, 1, 4)
    lon, lat = (
        np.array([[180], [40]])
        + resolution * rng.uniform(-4, 4, (2, 1))
        + radius * [np.cos(angle), np.sin(angle)]
    )
    row, column = round(130 / resolution), round(360 / resolution)
    window = row - 3, column - 3, row + 3, column + 3
    x, y = np.meshgrid(
        np.arange(column - 3, column + 3) * resolution - 180, np.arange(row - 3, row + 3) * resolution - 90
    )
    shared = shapely.area(
        shapely.box(x, y, x + resolution, y + resolution) & shapely.Polygon(np.c_[lon, lat])
    )

    result = sum_footprints(
        (lon[None] + 180) % 360 - 180, lat[None].copy(), np.array([[2.0, 1, 1]]), resolution, window
    )
    sums = on_window(result, window)
    np.testing.assert_allclose(sums[..., 1] * resolution**2, shared, atol=2e-5 * resolution)
    np.testing.assert_array_equal(sums[..., 0], 2 * sums[..., 1])
    np.testing.assert_array_equal(sums[..., 2], sums[..., 1] > 0)


def test_centres_on_edges_go_north_and_east_and_stay_on_the_globe():
    lon, lat = np.array([180.0, -180, 0.3]), np.array([90.0, -90, 0.3])
    window = (0, 0, 1800, 3600)
    counts = on_window(sum_centres(lon, lat, np.ones((3, 3)), 0.1, window), window)[..., 2]
    assert np.argwhere(counts).tolist() == [[0, 0], [903, 1803], [1799, 0]]


@given(st.lists(st.booleans(), min_size=12, max_size=12))
def test_every_located_pixel_gets_a_footprint_around_its_centre(missing):
    lon, lat = np.meshgrid(np.arange(4, dtype="f4") / 8, np.arange(3, dtype="f4") / 8)
    lat[np.reshape(missing, (3, 4))] = np.nan
    pixels = np.flatnonzero(lat == lat)
    outlines = shapely.polygons(np.stack(swath_corners(lon, lat, pixels, 1 / 8), axis=-1))
    assert shapely.contains_xy(outlines, lon.ravel()[pixels], lat.ravel()[pixels]).all()
    assert shapely.area(outlines) == pytest.approx(1 / 64, rel=1e-3)


@pytest.mark.parametrize("window", [(0, 0, 180, 360), (100, 350, 180, 380), (170, 20, 178, 24)])
def test_footprints_side_by_side_add_up_as_they_do_alone(window):
    """Large and small, on the date line and around a pole, in more batches than one."""
    rng = np.random.default_rng(0)
    size = np.exp(rng.uniform(-3, 3, (2, 200, 1)))
    lon = rng.choice([-160, 180], (200, 1)) + size[0] * rng.normal([-1, 1, 1, -1], 0.2, (200, 4))
    lat = rng.uniform(50, 88, (200, 1)) + size[1] * rng.normal([-1, -1, 1, 1], 0.2, (200, 4))
    lon[::50], lat[::50] = [-170, -80, 10, 100], rng.uniform(84, 89, (4, 4))
    lon, terms = (lon + 180) % 360 - 180, rng.random((200, 3))

    def summed(chosen):
        return on_window(sum_footprints(lon[chosen], lat[chosen], terms[chosen], 1.0, window), window)

    alone = sum(summed([index]) for index in range(200))
    assert alone.any()
    np.testing.assert_allclose(summed(np.tile(np.arange(200), 25)), 25 * alone, rtol=1e-11, atol=1e-12)
