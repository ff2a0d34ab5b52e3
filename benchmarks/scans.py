"""Real GOES ABI scans to a map each in degrees, beside pyresample and satpy: ``python -m benchmarks.scans``.

It needs ``pip install pyresample satpy``. Every tool works out its geometry before the clock starts.
"""

import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import dask
import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
from pyresample import create_area_def, kd_tree
from pyresample.bucket import BucketResampler
from satpy import Scene

import aodgrid as ag
from aodgrid.core.grid import Box
from benchmarks.timing import cpu_seconds, data_folder, print_table

COUNT = 12
CASES = {"United States, 0.05°": ((-125, 24, -66, 50), 0.05), "Texas, 0.02°": ((-107, 25, -93, 37), 0.02)}


def redated(folder: Path) -> list[str]:
    real = [
        path for path in sorted((data_folder() / "granules/ABI").glob("*.nc")) if path.stat().st_size > 1e6
    ]
    times = pd.date_range("2019-04-15 17:01", periods=COUNT, freq="5min").strftime("%Y%j%H%M%S0")
    names = [f"OR_ABI-L2-AODC-M6_G16_s{time}_e{time}_c{time}.nc" for time in times]
    return [str(shutil.copy(path, folder / name)) for name, path in zip(names, cycle(real), strict=False)]


def screened(path: str) -> np.ndarray:
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        return np.where(file["DQF"][:] == 0, file["AOD"][:], np.nan)


def loaded(path: str) -> Scene:
    scene = Scene([path], reader="abi_l2_nc", reader_kwargs={"filters": ["good_quality_qf"]})
    scene.load(["AOD"])
    return scene


def tools(paths: list[str], box: Box, resolution: float, cache: str) -> dict[str, Callable[[], object]]:
    source = loaded(paths[0])["AOD"].attrs["area"]
    target = create_area_def("grid", "EPSG:4326", area_extent=box, resolution=resolution)
    neighbours = kd_tree.get_neighbour_info(source, target, 5000, neighbours=1)[:3]
    bucket = BucketResampler(target, *source.get_lonlats(chunks=-1))
    bucket.idxs = bucket.idxs.persist()
    nearest = partial(kd_tree.get_sample_from_neighbour_info, "nn", target.shape)
    lazily = partial(da.from_delayed, shape=source.shape, dtype="f4")
    resampled = {"resampler": "nearest", "radius_of_influence": 5000, "cache_dir": cache}
    return {
        "aodgrid": lambda: ag.open_cube(paths, region=box, resolution=resolution, freq="5min").compute(),
        "pyresample nearest": lambda: [
            nearest(screened(path), *neighbours, fill_value=np.nan) for path in paths
        ],
        "pyresample bucket": lambda: dask.compute(
            [bucket.get_average(lazily(dask.delayed(screened)(path))) for path in paths]
        ),
        "satpy nearest": lambda: dask.compute(
            [loaded(path).resample(target, **resampled)["AOD"] for path in paths]
        ),
    }


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        dask.config.set(scheduler="synchronous")
        paths = redated(Path(folder))
        for case, grid in CASES.items():
            works = tools(paths, *grid, folder)
            ours, *others = times = [cpu_seconds(work) / COUNT for work in works.values()]
            rows.append([case, *(f"{1000 * each:.0f} ms" for each in times), f"{ours / min(others):.2f}x"])
    print_table(["Grid", *works, "Against the fastest"], rows)


if __name__ == "__main__":
    main()
