"""Seasonal Mann-Kendall tests and Sen slopes of the West Africa cube, beside pymannkendall, and intervals."""

import numpy as np
import pandas as pd
import pymannkendall
import xarray as xr
from scipy import signal

import aodgrid as ag
from benchmarks.timing import cpu_seconds, data_folder, print_table


def coverage(freq: str, years: int, by: str | None, rho: float, slope: float = 0.2) -> float:
    """The share of simulated series, with a unit variance about their trend, whose interval covers it."""
    time = pd.date_range("2003", f"{2002 + years}-12", freq=freq)
    shocks = np.random.default_rng(0).normal(size=(50 + len(time), 2000))
    noise = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks, axis=0)[50:]
    values = noise + slope * np.linspace(0, years, len(time), endpoint=False)[:, None]
    trend = xr.DataArray(values, {"time": time}, ("time", "site")).aod.trend(by=by)
    return float(((trend.slope_lower <= slope) & (slope <= trend.slope_upper)).mean())


def main() -> None:
    cube = ag.open_cube(data_folder() / "grids/West_Africa_aqua2.nc").load()
    series = cube["aod550"].to_numpy().reshape(cube.sizes["time"], -1).T.astype(float)
    sample = series[np.isfinite(series).all(axis=1)][::10]
    cube.aod.trend()
    ours = cpu_seconds(cube.aod.trend) / len(series)
    rows = []
    for test in (pymannkendall.correlated_seasonal_test, pymannkendall.seasonal_test):
        theirs = cpu_seconds(lambda test=test: [test(values) for values in sample], 2) / len(sample)
        rows.append(
            (f"`{test.__name__}`", f"{theirs * 1e3:.2f} ms", f"{ours * 1e3:.4f} ms", f"{theirs / ours:.0f}x")
        )
    print_table(("pymannkendall's test", "A cell", "aodgrid", "Speed-up"), rows)
    records = {
        "10 years of months": ("MS", 10, None),
        "20 years of months": ("MS", 20, None),
        "20 years of months, by season": ("MS", 20, "season"),
        "20 annual values": ("YS", 20, None),
        "40 annual values": ("YS", 40, None),
    }
    rhos = (0, 0.5, 0.8)
    print_table(
        ("Record", *map(str, rhos)),
        ((name, *(f"{coverage(*record, rho):.0%}" for rho in rhos)) for name, record in records.items()),
    )


if __name__ == "__main__":
    main()
