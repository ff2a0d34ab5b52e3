import numpy as np
import pandas as pd
import pytest

from aodgrid.simulate.plumes import drifting_plumes


@pytest.fixture(scope="session")
def plumes():
    """Simulated daily maps. ``aod550`` has gaps under the clouds, and ``truth`` has none."""

    def make(days=120, lat=None, lon=None, **options):
        lat, lon = np.arange(24.0) if lat is None else lat, np.arange(36.0) if lon is None else lon
        ds = drifting_plumes(lat, lon, pd.date_range("2020", periods=days), **options)
        return ds.assign(aod550=ds.aod550.where(~ds.cloud), truth=ds.aod550)

    return make
