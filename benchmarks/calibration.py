"""Calibrations beside scikit-learn's, in skill and speed: ``python -m benchmarks.calibration``."""

import resource
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

import aodgrid  # noqa: F401  (registers the accessor)
from benchmarks.timing import cpu_seconds, data_folder, print_table

WEATHER = ["temperature", "humidity", "boundary_layer_height", "pressure", "wind_speed"]
PLACE = ["temperature", "wind_speed", "altitude", "forest_cover"]

Split = tuple[xr.Dataset, xr.Dataset]


def load(name: str) -> xr.Dataset:
    return xr.load_dataset(data_folder() / "records" / f"{name}.nc")


def works() -> Iterator[tuple[str, list[Split], str, list[str]]]:
    """Each work's title, its training and test parts, its target, and its inputs."""
    kanpur, korea, atlanta = map(load, ("kanpur", "korea", "atlanta"))
    parts = kanpur.sel(time=slice("2016")), kanpur.sel(time=slice("2017", None))
    yield "Kanpur, Terra to AERONET, from 2017", [parts], "aeronet", ["terra"]
    for site in ("Seoul", "Gwangju"):
        own = korea.sel(site=site)
        yield (
            f"{site}, PM2.5 in 2023",
            [(own.sel(time="2022"), own.sel(time="2023"))],
            "pm25",
            ["aod550", *WEATHER],
        )
    folds = [atlanta["site"] % 5 == fold for fold in range(5)]
    splits = [(atlanta.sel(site=~left_out), atlanta.sel(site=left_out)) for left_out in folds]
    yield "Atlanta, PM2.5 at unseen sites", splits, "pm25", ["aod550", *PLACE]


def calibrated(splits: list[Split], target: str, inputs: list[str]) -> tuple[float, float, str]:
    """The RMSE, the share within the 90% band, and the methods that were chosen."""
    tables, methods = [], set()
    for train, test in splits:
        calibration = train[inputs].aod.calibrate(train[target], var=inputs[0], covariates=inputs[1:])
        found = calibration.apply(test[inputs], quantiles=[0.05, 0.95])
        low, high = found[f"{target}_quantiles"].drop_vars("quantile")
        truth = test[target].where(found[target].notnull())
        columns = found[target] - truth, ((low <= truth) & (truth <= high)).where(truth.notnull())
        tables.append(np.array([column.to_numpy().ravel() for column in columns], float))
        methods.add(calibration.method)
    errors, inside = np.hstack(tables)
    return float(np.sqrt(np.nanmean(errors**2))), float(np.nanmean(inside)), ", ".join(sorted(methods))


def table(part: xr.Dataset, target: str, inputs: list[str]) -> tuple[np.ndarray, np.ndarray]:
    rows = part[[target, *inputs]].to_dataframe().dropna().reset_index()
    angle = 2 * np.pi * rows["time"].dt.day_of_year / 365.25
    return np.column_stack([rows[inputs], np.cos(angle), np.sin(angle)]), rows[target].to_numpy()


def by_peer(regressor: LinearRegression, splits: list[Split], target: str, inputs: list[str]) -> float:
    errors = []
    for train, test in splits:
        rows, truth = table(test, target, inputs)
        errors.extend(regressor.fit(*table(train, target, inputs)).predict(rows) - truth)
    return float(np.sqrt(np.mean(np.square(errors))))


def skill() -> Iterator[list[str]]:
    for title, *work in works():
        error, coverage, methods = calibrated(*work)
        peers = (
            by_peer(peer, *work) for peer in (LinearRegression(), RandomForestRegressor(200, random_state=0))
        )
        yield [title, *(f"{each:#.4g}" for each in (*peers, error)), f"{coverage:.1%}", methods]


def speed() -> list[str]:
    """Atlanta's calibration, kriging and band included, on a simulated year of maps without gaps."""
    atlanta, inputs = load("atlanta"), ["aod550", *PLACE]
    calibration = atlanta[inputs].aod.calibrate(
        atlanta["pm25"], var="aod550", covariates=PLACE, method="trees"
    )
    axes = {
        "time": pd.date_range("2004", periods=365),
        "lat": np.linspace(30, 36, 151),
        "lon": np.linspace(-88, -81, 351),
    }
    random, cube = np.random.default_rng(0), xr.Dataset(coords=axes)
    for name in inputs:
        dims = [dim for dim in axes if dim != "time" or dim in atlanta[name].dims]
        values = atlanta[name].to_numpy().astype(np.float32)
        cube[name] = (
            dims,
            np.array(
                [
                    random.choice(values[values == values], [len(axes[d]) for d in dims[1:]])
                    for _ in axes[dims[0]]
                ]
            ),
        )
    ours = cpu_seconds(partial(calibration.apply, cube, quantiles=[0.05, 0.95]), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    forest = RandomForestRegressor(200, random_state=0).fit(*table(atlanta, "pm25", inputs))
    week = table(cube.isel(time=slice(7)).assign(pm25=0.0), "pm25", inputs)[0]
    theirs = cpu_seconds(partial(forest.predict, week), 1) * 365 / 7
    return [f"{ours:.0f} s", f"{peak:.2f} GB", f"{theirs:.0f} s", f"{theirs / ours:.0f}x"]


def main() -> None:
    print_table(("aodgrid, CPU", "Peak memory", "Forest, from one week", "Speed-up"), [speed()])
    print()
    print_table(("RMSE", "Linear", "Forest", "aodgrid", "90% coverage", "Method"), skill())


if __name__ == "__main__":
    main()
