"""Simulated MAIAC tiles to a regional series, against a bare pyhdf read and rioxarray.

Run as ``python -m benchmarks.tiles``.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from pyhdf.SD import SD
from rioxarray.merge import merge_arrays

import aodgrid as ag
from aodgrid.core.grid import GEOGRAPHIC, SINUSOIDAL
from aodgrid.products.geometries.tiles import PIXELS, tile_axes, tile_window
from aodgrid.products.registry import identify
from aodgrid.simulate.tiles import MAIAC_FILL, write_maiac
from benchmarks.timing import cpu_seconds, print_table

DAYS = 25
# The peer takes longer, so it is timed on the first few days.
PEER_DAYS = 2
# The box enters the four tiles h21v06, h22v06, h21v07 and h22v07, and the region takes most of each.
SIMULATED_BOX = (40, 15, 46, 25)
REGION = shapely.segmentize(shapely.Polygon([(32, 11), (50, 11), (56.5, 29), (35.5, 29)]), 0.5)


def redated(originals: list[Path], folder: Path, n_days: int) -> list[list[str]]:
    """Each day's files: links to one day's tiles under new dates."""
    days = []
    for day in pd.date_range("2019", periods=n_days):
        links = [folder / path.name.replace(path.name.split(".")[1], f"A{day:%Y%j}") for path in originals]
        for original, link in zip(originals, links, strict=True):
            os.link(original, link)
        days.append(list(map(str, links)))
    return days


def bare_read(path: str) -> list[np.ndarray]:
    file = SD(path)
    arrays = [file.select(name)[:] for name in ("Optical_Depth_055", "AOD_QA")]
    file.end()
    return arrays


def with_rioxarray(paths: list[str]) -> float:
    """One day's mean: read, screen and average each tile, then merge, clip and average."""
    maps = []
    for path in paths:
        stored, qa = bare_read(path)
        keep = (stored != MAIAC_FILL) & (qa & 0x0FE7 == 1)
        with np.errstate(invalid="ignore"):
            mean = (stored * keep).sum(axis=0, dtype="f4") / keep.sum(axis=0, dtype="f4") / 1000
        axes = tile_axes(tile_window(identify(path).tile or (0, 0), PIXELS), PIXELS)
        maps.append(xr.DataArray(mean, axes, ("y", "x")).rio.write_crs(SINUSOIDAL).rio.write_nodata(np.nan))
    return float(merge_arrays(maps).rio.clip([REGION], GEOGRAPHIC).mean())


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        originals = write_maiac(name, region=SIMULATED_BOX, days=["2018-06-01"])
        days = redated(originals, Path(name), DAYS)
        paths = [path for day in days for path in day]

        def series(**options: object) -> xr.Dataset:
            return ag.open_cube(paths, qa="best").aod.region_mean(REGION, **options).compute()

        np.testing.assert_allclose(series().aod550[0], with_rioxarray(days[0]), rtol=1e-3)
        bare = cpu_seconds(lambda: [bare_read(path) is None for path in paths], 1) / len(paths)
        peer = cpu_seconds(lambda: [with_rioxarray(day) for day in days[:PEER_DAYS]]) / (
            PEER_DAYS * len(originals)
        )
        jobs = {"Mean": series, "Mean, standard deviation, minimum, maximum": lambda: series(stats=True)}
        times = {label: cpu_seconds(work, 2) / len(paths) for label, work in jobs.items()}
    print_table(
        ["Regional series", "aodgrid", "Bare pyhdf", "Against pyhdf", "rioxarray", "Against rioxarray"],
        (
            [
                label,
                f"{1e3 * time:.0f} ms",
                f"{1e3 * bare:.0f} ms",
                f"{time / bare:.2f}x",
                f"{1e3 * peer:.0f} ms",
                f"{time / peer:.2f}x",
            ]
            for label, time in times.items()
        ),
    )


if __name__ == "__main__":
    main()
