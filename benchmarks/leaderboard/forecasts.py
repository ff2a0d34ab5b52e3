"""One model's backtest on one work, with its CPU time, kept in a folder between runs."""

import time
from pathlib import Path

import xarray as xr

from aodgrid.forecasting.labels import BASELINES
from aodgrid.models import Chronos2
from benchmarks.leaderboard.works import WORKS, Work, sample

QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]

# Quicker runs are timed again, since the first may hold imports and compiling.
_QUICK_SECONDS = 10


def cached(work: str, label: str, folder: Path | None, refresh: bool = False) -> xr.Dataset:
    path = folder and folder / f"{work} {label}.nc"
    if path and path.exists() and not refresh:
        return xr.load_dataset(path, engine="netcdf4")
    result = run(WORKS[work], label)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        result.to_netcdf(path, engine="netcdf4")
    return result


def run(work: Work, label: str) -> xr.Dataset:
    """The backtest on the scored cells. ``cpu_ms(model)`` is for one series from one origin, fit included."""
    entry = work.entries[label]
    data = sample(work.load()) if entry.alone else work.load()
    if isinstance(entry.model, Chronos2):
        import torch

        # Threads that wait for each other would add to the CPU time.
        torch.set_num_threads(1)
        entry.model.load()

    def timed(models: object, **options: object) -> tuple[xr.Dataset, float]:
        start = time.process_time()
        past = data.aod.backtest(models=models, var=work.var, quantiles=QUANTILES, **work.protocol, **options)
        return past, time.process_time() - start

    result, seconds = timed({label: entry.model}, **entry.options)
    if seconds < _QUICK_SECONDS:
        seconds = min(seconds, timed({label: entry.model}, **entry.options)[1])
    if label not in BASELINES:
        # Every backtest runs the two baselines as well.
        seconds -= min(timed(list(BASELINES))[1] for _ in range(2))
    result = result.sel(model=[label])
    return (result if work.whole else sample(result)).assign(
        cpu_ms=("model", [1000 * max(seconds, 0) / result["status"].size])
    )
