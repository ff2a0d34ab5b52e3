"""What following the motion is worth, in forecasts and in filling gaps: ``python -m benchmarks.motion``."""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.analysis.gaps import METHODS
from aodgrid.models import Auto
from aodgrid.simulate.plumes import drifting_plumes
from benchmarks.leaderboard.works import CAMS, cams
from benchmarks.timing import cpu_seconds, print_table

SIMULATED = {
    "No motion": {"drift": (0, 0)},
    "A steady 5 cells a day": {"drift": (2, 5)},
    "... under 60% cloud": {"drift": (2, 5), "cloud": 0.6},
    "A wind that changes by 4 cells a day, 30% cloud": {"drift": (0, 3), "gusts": 4, "cloud": 0.3},
    "Plumes that leave the map within a day": {"drift": (20, 70), "gusts": 20},
    "No pattern from cell to cell": {"drift": (0, 0), "size": 0.1},
}


def rmse(data: xr.Dataset, *, moving: bool = True, **protocol: object) -> float:
    with patch.object(Auto, "follows_motion", moving):
        past = data.aod.backtest(models="auto", **protocol)
    return past.aod.score(weighted=False, per_lead=False)["rmse"].sel(model="auto").item()


def forecasts() -> Iterator[list[str]]:
    for name, work in CAMS.items():
        still, moving = (rmse(work.load(), moving=moving, **work.protocol) for moving in (False, True))
        yield [f"CAMS, {name}", f"{still:.4f}", f"{moving / still - 1:+.1%}", ""]
    time = pd.date_range("2020", periods=260)
    for name, options in SIMULATED.items():
        maps = drifting_plumes(np.arange(40.0), np.arange(60.0), time, **options)
        error = partial(rmse, maps[["aod550"]].where(~maps["cloud"]), horizon=3, start=time[200])
        still, changes = error(moving=False), (error(), error(future_covariates=maps[["u", "v"]]))
        yield [name, f"{still:.4f}", *(f"{found / still - 1:+.1%}" for found in changes)]


def fills() -> Iterator[list[str]]:
    """The error on the cells under cloud in the test period that every method fills."""
    pairs = [(cams(name, False)["aod550"], cams(name, True)["aod550"]) for name in ("dust_belt", "east_asia")]
    errors = []
    for truth, cloudy in pairs:
        filled = xr.concat(
            [cloudy.aod.fill_gaps(m, ends=True).drop_vars("filled") for m in METHODS], "method"
        )
        error = (filled - truth).where(cloudy.isnull() & filled.notnull().all("method"))
        errors.append(np.sqrt((error[:, 100:] ** 2).mean(truth.dims)).to_numpy())
    for method, *row in zip(METHODS, *errors, strict=True):
        seconds = cpu_seconds(partial(pairs[0][1].aod.fill_gaps, method), 2)
        yield [f"`{method}`", *(f"{error:.4f}" for error in row), f"{1000 * seconds:,.0f} ms"]


def main() -> None:
    print_table(("Record", "RMSE without motion", "With motion", "With the wind too"), forecasts())
    print()
    print_table(("Method", "Dust belt", "East Asia", "CPU, dust belt"), fills())


if __name__ == "__main__":
    main()
