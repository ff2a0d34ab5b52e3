"""Swaths to a daily 0.1 degree cube, against a bare pyhdf read, pyresample and satpy.

Run as ``python -m benchmarks.swaths``, or name some of its cases: ``real``, ``clear``, ``3km``. The peers'
columns need ``pip install pyresample satpy``. Every tool gets the same files, and computes all their daily
maps in one Dask graph.
"""

import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from pyhdf.SD import SD

import aodgrid as ag
from aodgrid.core.grid import Box
from aodgrid.simulate.swaths import write_swaths
from benchmarks.timing import cpu_seconds, data_folder, print_table

GRANULES = 100
GLOBE = (-180, -90, 180, 90)
COMBINED = "AOD_550_Dark_Target_Deep_Blue_Combined"
# The HDF4 library is not safe in threads.
LIBRARY = threading.Lock()


class Case(NamedTuple):
    title: str
    originals: Callable[[Path], list[Path]]
    dataset: str
    shape: tuple[int, int]
    box: Box


def real(pattern: str, _: Path) -> list[Path]:
    return sorted((data_folder() / "granules").glob(pattern))


def nearly_clear(folder: Path) -> list[Path]:
    return write_swaths(
        folder, region=(40, 18, 52, 28), times=pd.date_range("2020-03", periods=4), clear=True
    )


CASES = {
    "real": Case("10 km", partial(real, "MOD04_L2/*.A2017*"), COMBINED, (203, 135), (-140, 35, -100, 60)),
    "clear": Case("10 km, clear", nearly_clear, COMBINED, (203, 135), (30, 10, 62, 36)),
    "3km": Case(
        "3 km",
        partial(real, "MOD04_3K/*.A2010*"),
        "Optical_Depth_Land_And_Ocean",
        (676, 451),
        (-75, -35, -35, -10),
    ),
}


def redated(originals: list[Path], folder: Path, per_day: int) -> list[list[str]]:
    """Copies of granules under new dates, day by day."""
    folder.mkdir()
    copies = []
    for index, original in zip(range(GRANULES), cycle(originals)):
        time = pd.Timestamp("2018") + pd.Timedelta(days=index // per_day, minutes=5 * (index % per_day))
        product, _, _, *rest = original.name.split(".")
        name = ".".join([product, f"{time:A%Y%j.%H%M}", *rest])
        copies.append(str(shutil.copyfile(original, folder / name)))
    return [copies[first : first + per_day] for first in range(0, GRANULES, per_day)]


def bare_read(path: str, dataset: str) -> list[np.ndarray]:
    file = SD(path)
    arrays = [file.select(name)[:] for name in ("Longitude", "Latitude", dataset)]
    file.end()
    return arrays


def lazy_swath(path: str, case: Case) -> list[da.Array]:
    """Longitude, latitude and AOD, read in a task. A granule that has an extra scan loses it."""

    def read() -> list[np.ndarray]:
        with LIBRARY:
            lon, lat, stored = (array[: case.shape[0]] for array in bare_read(path, case.dataset))
        return [lon, lat, np.where(stored == -9999, np.nan, stored * np.float32(0.001))]

    return [da.from_delayed(array, case.shape, np.float32) for array in dask.delayed(read, nout=3)()]


def aodgrid_maps(days: list[list[str]], case: Case, box: Box) -> list[da.Array]:
    cube = ag.open_cube(
        [path for day in days for path in day], region=None if box == GLOBE else box, resolution=0.1
    )
    return [cube["aod550"].data, cube["n_obs"].data]


def bucket_maps(days: list[list[str]], case: Case, box: Box) -> list[da.Array]:
    """A day's pixels are binned together, as one chunk, so that the grid is filled once."""
    from pyresample import create_area_def
    from pyresample.bucket import BucketResampler

    area, maps = create_area_def("grid", "EPSG:4326", area_extent=box, resolution=0.1), []
    for day in days:
        swaths = [lazy_swath(path, case) for path in day]
        lon, lat, values = (da.concatenate(arrays).rechunk(-1) for arrays in zip(*swaths, strict=True))
        maps.append(BucketResampler(area, lon, lat).get_average(values))
    return maps


def ewa_maps(days: list[list[str]], case: Case, box: Box) -> list[da.Array]:
    """A day's granules are joined into one swath, with a chunk and a scan for each."""
    from pyresample import SwathDefinition, create_area_def
    from satpy import Scene

    area, maps = create_area_def("grid", "EPSG:4326", area_extent=box, resolution=0.1), []
    for day in days:
        swaths = [lazy_swath(path, case) for path in day]
        lon, lat, values = (
            xr.DataArray(da.concatenate(arrays), dims=("y", "x")) for arrays in zip(*swaths, strict=True)
        )
        scene = Scene()
        scene["aod"] = values.assign_attrs(area=SwathDefinition(lon, lat))
        maps.append(
            scene.resample(area, resampler="ewa", rows_per_scan=case.shape[0], reduce_data=False)["aod"].data
        )
    return maps


def make_and_drop(tool: Callable[..., list[da.Array]], days: list[list[str]], case: Case, box: Box) -> None:
    """Each block is made and dropped, as it is when a cube is written or reduced."""
    maps = tool(days, case, box)
    dask.compute(*(array.map_blocks(first_value, chunks=(1,) * array.ndim, meta=array) for array in maps))


def first_value(block: np.ndarray) -> np.ndarray:
    return block[(slice(1),) * block.ndim].copy()


def row(days: list[list[str]], case: Case, box: Box) -> list[str]:
    def read_all() -> None:
        for day in days:
            for path in day:
                bare_read(path, case.dataset)

    # In turns, so that both meet the same load on the machine.
    works = read_all, partial(make_and_drop, aodgrid_maps, days, case, box)
    bare, ours = np.min([[cpu_seconds(work, 1) for work in works] for _ in range(4)], axis=0)
    peers = ["-"] * 3
    if find_spec("satpy"):
        times = []
        for tool in (bucket_maps, ewa_maps):
            make_and_drop(tool, [days[0][:1]], case, box)
            times.append(cpu_seconds(partial(make_and_drop, tool, days, case, box), 1))
        peers = [*(f"{1000 * time / GRANULES:.0f} ms" for time in times), f"{ours / min(times):.2f}x"]
    grid = f"{'global' if box == GLOBE else 'regional'}, {len(days[0])}"
    return [
        case.title,
        grid,
        *(f"{1000 * time / GRANULES:.1f} ms" for time in (ours, bare)),
        f"{ours / bare:.2f}x",
        *peers,
    ]


def rows(case: Case) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        originals = case.originals(Path(folder))
        archives = [redated(originals, Path(folder) / str(per_day), per_day) for per_day in (1, 50)]
        return [row(days, case, box) for box in (case.box, GLOBE) for days in archives]


def main(names: Sequence[str]) -> None:
    warnings.simplefilter("ignore")
    header = ["Swath", "Grid, granules a day", "aodgrid", "Bare pyhdf", "Against pyhdf"]
    table = (each for name in names for each in rows(CASES[name]))
    print_table([*header, "pyresample bucket", "satpy EWA", "Against the faster"], table)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
