import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

pytestmark = pytest.mark.filterwarnings("ignore:Maps have no coasts")


def means(west):
    """AOD is 0.2 in the western half and 0.8 in the eastern, but for a corner without data."""
    axes = {
        "time": pd.date_range("2015", periods=60, freq="MS"),
        "lat": np.arange(10) + 0.5,
        "lon": west + np.arange(20) + 0.5,
    }
    cube = xr.DataArray(np.tile(np.repeat([0.2, 0.8], 10), (60, 10, 1)), axes, name="aod550")
    cube[:, 8:, 18:] = np.nan
    holed = shapely.box(west, 0, west + 10, 10) - shapely.box(west + 4, 4, west + 6, 6)
    return cube.aod.region_mean(
        {"gap": (west + 18, 8, west + 20, 10), "holed": holed, "east": (west + 10, 0, west + 20, 10)}
    )


@pytest.mark.parametrize(("west", "shift"), [(0, 0), (170, 180)])
def test_each_region_has_the_colour_of_its_value(west, shift):
    figure = means(west).aod.plot.map(vmin=0.2, vmax=0.8, cmap="bwr", download=False)
    figure.canvas.draw()
    ax, image = figure.axes[0], np.asarray(figure.canvas.buffer_rgba())[::-1]
    expected = {
        (2, 2): (0, 0, 255),
        (5, 5.3): (255, 255, 255),
        (15, 8): (255, 0, 0),
        (19, 9): (204, 204, 204),
    }
    for (lon, lat), colour in expected.items():
        x, y = ax.transData.transform((west + lon - shift, lat)).astype(int)
        assert tuple(np.median(image[y - 3 : y + 4, x - 3 : x + 4, :3], axis=(0, 1))) == colour
    assert np.ptp(ax.get_xlim()) < 25
    assert ax.get_title() == "Mean, Jan 2015 to Dec 2019"


def test_panels_and_trends_by_region():
    series = means(0)
    assert len(series.aod.plot.map(col="season", download=False).axes) == 5
    noise = np.random.default_rng(0).normal(0, 0.01, 60)
    rising = series.aod550 + noise[:, None] + np.arange(60)[:, None] * [0, 0, 0.01]
    dots = rising.aod.trend().aod.plot.map(download=False).axes[0].collections[-1]
    np.testing.assert_allclose(dots.get_offsets(), [[15, 5]])
    one = series.sel(region="east").aod.plot.map(download=False).axes[0].collections[0]
    np.testing.assert_allclose(one.get_array(), [0.8])
