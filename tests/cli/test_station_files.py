import numpy as np
import pandas as pd
import xarray as xr

import aodgrid as ag
from aodgrid.cli import main


def test_one_plain_file_of_stations_serves_as_both_records(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    axes = {"time": pd.date_range("2020", periods=400), "site": ["a", "b"]}
    truth = xr.DataArray(np.random.default_rng(0).uniform(0.1, 1, (400, 2)), axes)
    xr.Dataset({"terra": 2 * truth, "aqua": 3 * truth, "aeronet": truth}).to_netcdf("all.nc")
    both = ["all.nc", "--var", "terra", "--reference", "all.nc"]
    assert main(["validate", *both]) != 0
    assert "aqua, aeronet" in capsys.readouterr().err
    assert main(["validate", *both, "--target", "aeronet", "-o", "matches.nc"]) == 0
    np.testing.assert_allclose(xr.load_dataset("matches.nc").slope, 2)
    assert main(["calibrate", *both, "--target", "aeronet", "--method", "linear", "-o", "fixed.nc"]) == 0
    np.testing.assert_allclose(ag.open_series("fixed.nc").aeronet, truth, atol=0.01)
    assert main(["harmonize", "aeronet=all.nc", "aqua=all.nc", "-o", "joined.nc"]) == 0
