"""The speed of `auto`, and of compiling, beside another checkout: ``python -m benchmarks.auto FOLDER [WORD]``

FOLDER is a checkout of release 0.1.0. With a WORD, only the jobs whose names hold it are run. Each job runs
in a new process for each checkout, on one thread, and its time is CPU time. The records are simulated, except
in the README's example.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.timing import cpu_seconds, data_folder, print_table

HERE = Path(__file__).resolve().parents[1]
BAND = [0.05, 0.95]
README = "The README's example, new install"


def record(freq: str, steps: int, gaps: float, **coordinates: np.ndarray) -> xr.DataArray:
    """Seasons, and log-normal anomalies that last a few steps."""
    random, times = np.random.default_rng(0), pd.date_range("2015", periods=steps, freq=freq)
    logs = random.normal(0, 0.3, (steps, *map(len, coordinates.values())))
    for step in range(1, steps):
        logs[step] += 0.8 * logs[step - 1]
    values = 0.3 * np.exp(logs.T + 0.5 * np.sin(2 * np.pi * times.day_of_year.to_numpy() / 365)).T
    values = np.where(random.random(values.shape) < gaps, np.nan, values).astype("f4", order="C")
    return xr.DataArray(values, {"time": times, **coordinates}, name="aod550")


def daily_maps() -> xr.DataArray:
    return record("D", 1826, 0.4, lat=np.arange(0, 30, 0.5), lon=np.arange(0, 40, 0.5))


def forecast(horizon: int, **options: object) -> Callable[[xr.DataArray], object]:
    return lambda data: data.aod.forecast(horizon, **options).compute()


def backtest(data: xr.DataArray) -> object:
    return data.aod.backtest(horizon=3, models="auto", start=data["time"].values[-60])


JOBS = {
    "Five years of daily maps, 60 x 80, 40% gaps": (daily_maps, forecast(7)),
    "The maps, 30 days ahead with a band": (daily_maps, forecast(30, quantiles=BAND)),
    "The maps, backtest from 60 origins": (daily_maps, backtest),
    "The maps, as Dask chunks of 100 days": (lambda: daily_maps().chunk(time=100), forecast(7)),
    "Two years of hours at 200 sites": (partial(record, "h", 17520, 0.05, site=np.arange(200)), forecast(24)),
    "One series of 20 years of days": (partial(record, "D", 7305, 0.4), forecast(7, quantiles=BAND)),
    "One series of 20 years of months": (partial(record, "MS", 240, 0.05), forecast(12, quantiles=BAND)),
}


def time_job(name: str) -> dict[str, float]:
    """Nanoseconds for each value, fit included, once the kernels are compiled."""
    make, work = JOBS[name]
    data = make()
    work(data.isel(time=slice(100)))
    return {name: cpu_seconds(partial(work, data), 2 if data.ndim > 1 else 10) / data.size * 1e9}


def time_readme() -> dict[str, float]:
    """Seconds for the whole process, and those of them that numba spends compiling."""
    from numba.core import event  # noqa: TID251 - its documented API, which 0.1.0 must run too

    class Compiling(event.Listener):
        seconds = 0.0

        def on_start(self, _: event.Event) -> None:
            # Kernels compile those that they call, and only the outermost counts.
            depth.append(time.thread_time())

        def on_end(self, _: event.Event) -> None:
            start = depth.pop()
            self.seconds += 0 if depth else time.thread_time() - start

    depth: list[float] = []
    example = re.findall(r"```python\n(.*?)```", (HERE / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    with event.install_listener("numba:compile", Compiling()) as compiling:
        exec(example[0], {})
    return {README: time.process_time(), "... of which compiling": compiling.seconds}


def measure(checkout: Path, name: str) -> dict[str, float]:
    """Run a job in an empty folder, with the package of ``checkout`` and this file's jobs."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "benchmarks").symlink_to(HERE / "benchmarks")
        settings = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "DASK_NUM_WORKERS"), "1")
        settings |= {"PYTHONPATH": str(checkout), "MPLBACKEND": "Agg"}
        if name == README:
            settings |= {"NUMBA_CACHE_DIR": f"{folder}/numba", "AODGRID_DATA": str(data_folder().resolve())}
        call = "time_readme()" if name == README else f"time_job({name!r})"
        code = f"import aodgrid, json, benchmarks.auto as jobs; print(json.dumps(jobs.{call}))"
        output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=os.environ | settings)
    return json.loads(output.splitlines()[-1])


def rows(other: Path, word: str) -> Iterator[tuple[str, ...]]:
    for job in (name for name in (*JOBS, README) if word in name):
        before, now = measure(other, job), measure(HERE, job)
        shown = "{:.1f} s" if job == README else "{:,.0f} ns a value"
        for name in now:
            yield (
                name,
                shown.format(before[name]),
                shown.format(now[name]),
                f"{before[name] / now[name]:.1f}x",
            )


def main() -> None:
    if len(sys.argv) < 2 or not Path(sys.argv[1], "aodgrid", "__init__.py").exists():
        raise SystemExit(__doc__)
    other = Path(sys.argv[1]).resolve()
    print_table(("Job", other.name, "This checkout", "Speed-up"), rows(other, "".join(sys.argv[2:3])))


if __name__ == "__main__":
    main()
