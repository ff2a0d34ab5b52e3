"""Decompositions against xeofs, R's NMF and scikit-learn, and the paper-sized forecast, on simulated cubes.

Run ``python -m benchmarks.modes``, or name some of its parts: ``eof``, ``ica``, ``nsnmf``, ``gaps``,
``memory``.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

import aodgrid  # noqa: F401  (registers the accessor)
from benchmarks.timing import cpu_seconds, print_table

PAPER = (60, 151, 351)
GLOBE = (288, 180, 360)
R_ITERATIONS = 300

R_NSNMF = """
suppressMessages(library(NMF))
given <- commandArgs(TRUE)
x <- t(matrix(readBin(given[1], "double", file.size(given[1]) / 8), ncol = as.integer(given[2])))
spent <- system.time(
  fit <- nmf(x, 6, "nsNMF", seed = 1, theta = 0.5, maxIter = as.integer(given[3]), .stop =
  as.integer(given[3]))
)
y <- fitted(fit)
cat(spent[[1]] + spent[[2]], sum(x * log(x / y) - x + y))
"""


def simulated_cube(shape: tuple[int, int, int], gaps: float = 0) -> xr.DataArray:
    """Twelve plumes with their own seasons over a clean background, with 20% noise."""
    n_times, n_lat, n_lon = shape
    random = np.random.default_rng(0)
    y, x = np.meshgrid(np.linspace(0, 1, n_lat), np.linspace(0, 1, n_lon), indexing="ij")
    plumes = [
        np.exp(-((y - a) ** 2 + (x - b) ** 2) / (0.01 + 0.03 * c)) for a, b, c in random.random((12, 3))
    ]
    season = np.cos(2 * np.pi * (np.arange(n_times)[:, None] / 12 + random.random(12)))
    strength = np.exp(0.6 * season + 0.3 * random.normal(size=season.shape)) * np.geomspace(0.5, 0.1, 12)
    values = (0.08 + np.tensordot(strength, plumes, 1)) * random.lognormal(0, 0.2, shape)
    values[random.random(shape) < gaps] = np.nan
    coords = {
        "time": xr.date_range("2000-01", periods=n_times, freq="MS"),
        "lat": np.linspace(30, 45, n_lat),
        "lon": np.linspace(110, 145, n_lon),
    }
    return xr.DataArray(values.astype(np.float32), coords, name="aod550")


def row(job: str, peer: str, theirs: float, ours: float) -> list[str]:
    return [job, peer, f"{theirs:.3g} s", f"{ours:.3g} s", f"{theirs / ours:.1f}x"]


def in_turns(peer: Callable[[], object], own: Callable[[], object]) -> tuple[float, float]:
    """The least CPU time of each. The peer gets one BLAS thread, so that idle threads do not count."""
    theirs, ours = [], []
    for _ in range(4):
        with threadpool_limits(1, "blas"):
            theirs.append(cpu_seconds(peer, 2))
        ours.append(cpu_seconds(own, 2))
    return min(theirs), min(ours)


def eof(shape: tuple[int, int, int]) -> list[str]:
    import xeofs

    cube = simulated_cube(shape)
    theirs, ours = in_turns(
        lambda: xeofs.single.EOF(n_modes=6, use_coslat=True).fit(cube, "time"),
        lambda: cube.aod.decompose("eof", n_modes=6),
    )
    return row(f"6 EOFs, {shape[0]} x {shape[1] * shape[2]:,}", f"xeofs {xeofs.__version__}", theirs, ours)


def ica() -> list[str]:
    from sklearn.decomposition import FastICA

    cube = simulated_cube(PAPER)
    matrix = (cube - cube.mean("time")).to_numpy().reshape(len(cube), -1).T
    theirs, ours = in_turns(
        lambda: FastICA(6, random_state=0).fit_transform(matrix), lambda: cube.aod.decompose("ica", n_modes=6)
    )
    return row("6 independent maps, 60 x 53,001", "scikit-learn's FastICA", theirs, ours)


def nsnmf() -> list[list[str]]:
    """R runs a fixed number of iterations. We run until our divergence is no greater, and then to the end."""
    if not shutil.which("Rscript"):
        print("Rscript is not installed, so nsNMF is left out.", file=sys.stderr)
        return []
    cube = simulated_cube(PAPER)
    with tempfile.TemporaryDirectory() as folder:
        values, script = Path(folder) / "values", Path(folder) / "nsnmf.R"
        cube.to_numpy().astype(float).tofile(values)
        script.write_text(R_NSNMF)
        command = ["Rscript", str(script), str(values), str(len(cube)), str(R_ITERATIONS)]
        theirs, target = map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())

    def fit(iterations: int) -> xr.Dataset:
        return cube.aod.decompose("nsnmf", n_modes=6, weighted=False, max_iterations=iterations)

    enough = next(count for count in (*range(10, 100, 10), 200, 2000) if fit(count).divergence <= target)
    peer = f"R's NMF, {R_ITERATIONS} iterations"
    whole = f"... to convergence, {1 - fit(2000).divergence / target:.1%} below R's divergence"
    return [
        row(
            "nsNMF, 6 modes of 60 x 53,001, to R's divergence", peer, theirs, cpu_seconds(lambda: fit(enough))
        ),
        row(whole, peer, theirs, cpu_seconds(lambda: fit(2000), 1)),
    ]


def fill(shape: tuple[int, int, int]) -> list[str]:
    cube = simulated_cube(shape, gaps=0.2)
    theirs = cpu_seconds(lambda: cube.interpolate_na("time"), 1)
    ours = cpu_seconds(lambda: cube.aod.fill_gaps("linear"))
    return row(f"Linear gap filling, {shape[0]} x {shape[1] * shape[2]:,}", "`interpolate_na`", theirs, ours)


def with_peak_memory(job: str, work: Callable[[], object]) -> list[str]:
    seconds = cpu_seconds(work, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [job, f"{seconds:.2g} s", f"{peak / 1e6:.0f} MB"]


def forecast(model: str) -> list[str]:
    cube = simulated_cube(PAPER, gaps=0.2)
    cube[:, :4, :4].aod.forecast(3, model)
    job = f"`{model}`, 60 x 53,001, 3 months with a 90% band"
    return with_peak_memory(job, lambda: cube.aod.forecast(3, model, quantiles=[0.05, 0.95]))


def out_of_core() -> list[str]:
    """The paper-sized cube, with new gains and gaps, ten times side by side and 16 times end to end."""
    tile = simulated_cube(PAPER).to_numpy()

    def chunk(block_id: tuple[int, ...]) -> np.ndarray:
        random = np.random.default_rng(block_id)
        values = tile * random.uniform(0.8, 1.2, (60, 1, 1)).astype(np.float32)
        return np.where(random.random(PAPER, np.float32) < 0.2, np.nan, values)

    values = da.map_blocks(chunk, chunks=((60,) * 16, (151,) * 10, (351,)), meta=tile[:0, :0, :0])
    months = xr.date_range("1940-01", periods=960, freq="MS")
    coords = {"time": months, "lat": np.linspace(-60, 60, 1510), "lon": np.linspace(110, 145, 351)}
    cube = xr.DataArray(values, coords, name="aod550")
    job = f"6 EOFs of a Dask cube of {cube.nbytes / 1e9:.1f} GB, 960 x 530,010"
    return with_peak_memory(job, lambda: cube.aod.decompose("eof", n_modes=6))


def main(parts: list[str]) -> None:
    warnings.simplefilter("ignore")
    # Each in a new process, and first, since a process starts with the peak memory of the one that started
    # it.
    if "memory" in parts:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            rows = [
                *pool.map(forecast, ["eof-arima", "ica-arima", "nsnmf-arima"]),
                pool.submit(out_of_core).result(),
            ]
        print_table(["Job, with 20% gaps", "CPU", "Peak memory of the process"], rows)
        print()
    rows = [eof(shape) for shape in (PAPER, GLOBE)] if "eof" in parts else []
    rows += [ica()] if "ica" in parts else []
    rows += nsnmf() if "nsnmf" in parts else []
    rows += [fill(PAPER)] if "gaps" in parts else []
    if rows:
        print_table(["Job", "Peer", "Peer's CPU", "aodgrid's CPU", "Speed-up"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["eof", "ica", "nsnmf", "gaps", "memory"])
