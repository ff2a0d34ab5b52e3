"""What a released version stored opens whole. Each folder holds files that it wrote from simulated data."""

import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import aodgrid as ag
from aodgrid.forecasting.migration import TITLES
from aodgrid.forecasting.tags import TAGS
from tests.released.write import QUANTILES, calibrations, forecast

FIRST = Path(__file__).with_name("0.1.0")
MODELS = sorted(Path(__file__).parent.glob("*/models/*.aodgrid"))
CALIBRATIONS = sorted(Path(__file__).parent.glob("*/calibrations/*.aodgrid"))


def relative_difference(found, stored):
    return float(np.sqrt(((found - stored) ** 2).mean()) / stored.mean())


def test_the_models_are_all_there():
    assert len([path for path in MODELS if FIRST in path.parents]) == 46


def test_format_2_has_a_file_with_each_tag():
    documents = [
        zipfile.ZipFile(path).read("model.json").decode()
        for path in MODELS + CALIBRATIONS
        if FIRST not in path.parents
    ]
    # The pretrained model has no weights of its own to save, and is tested with the real ones.
    assert [
        tag for tag in TAGS if "chronos" not in tag and not any(f'"{tag}"' in text for text in documents)
    ] == []


def test_the_first_release_left_a_file_with_each_record_that_it_could_save():
    documents = (zipfile.ZipFile(path).read("model.json") for path in MODELS if FIRST in path.parents)
    assert set(re.findall('"class": "(.*?)"', b"".join(documents).decode())) == set(TITLES)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")
def test_a_saved_model_forecasts_as_it_did(path):
    model, stored = path.stem.split(".")[1], xr.load_dataset(path.with_suffix(".nc"))
    found = forecast(ag.load_model(path), path.stem)
    np.testing.assert_array_equal(found.time, stored.time)
    np.testing.assert_array_equal(found.aod550.isnull(), stored.aod550.isnull())
    # The filter of auto, and the method behind any model's quantiles, may improve between releases.
    assert relative_difference(found.aod550, stored.aod550) < (0.03 if model.startswith("auto") else 0.001)
    assert relative_difference(found.aod550_quantiles, stored.aod550_quantiles) < 0.1


@pytest.mark.parametrize("path", CALIBRATIONS, ids=lambda path: f"{path.parents[1].name}/{path.stem}")
def test_a_saved_calibration_estimates_as_it_did(path):
    found = ag.load_model(path).apply(calibrations()[0], quantiles=QUANTILES)
    xr.testing.assert_allclose(found, xr.load_dataset(path.with_suffix(".nc")), rtol=1e-4)


def test_a_store_opens_and_grows(tmp_path):
    grown = xr.load_dataset(FIRST / "store_after_third_swath.nc")[["aod550", "n_obs"]]
    store = shutil.copytree(FIRST / "store.zarr", tmp_path / "store.zarr")
    xr.testing.assert_equal(ag.open_cube(store).compute(), grown.isel(time=slice(2)))
    assert ag.ingest(FIRST / "swaths", store, region=(45, 22, 49, 26), resolution=0.25).written == 1
    xr.testing.assert_equal(ag.open_cube(store).compute(), grown)


@pytest.mark.parametrize("name", ["forecast.nc", "forecast.zarr", "forecast.*tif"])
def test_exported_maps_open(name):
    stored, found = xr.load_dataset(FIRST / "exports/forecast.nc"), ag.open_cube(FIRST / "exports" / name)
    for key in ("aod550", "aod550_quantiles", "status", "time", "lat", "lon", "quantile"):
        np.testing.assert_array_equal(found[key], stored[key])


def test_an_exported_series_opens():
    rows, found = pd.read_csv(FIRST / "exports/forecast.csv"), ag.open_series(FIRST / "exports/forecast.csv")
    np.testing.assert_array_equal(found.time, pd.to_datetime(rows.time))
    np.testing.assert_allclose(found.aod550, rows.aod550)
    np.testing.assert_allclose(found.aod550_quantiles.T, rows.filter(like="quantiles"))
    assert (found.init, list(found.lead), found.status) == (np.datetime64(rows.init[0]), list(rows.lead), 0)
