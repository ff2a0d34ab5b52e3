"""What each part of `auto` is worth, on years before the test periods: python -m benchmarks.ablation"""

from collections.abc import Iterator
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import aodgrid as ag
from aodgrid.models import Auto
from aodgrid.models.auto import constants
from benchmarks.leaderboard import works
from benchmarks.leaderboard.forecasts import QUANTILES
from benchmarks.timing import data_folder, print_table

Record = tuple[str, xr.Dataset | xr.DataArray, dict]


def without_block(name: str) -> dict:
    return {"PRIOR_SCALE": constants.PRIOR_SCALE | {name: 0.0}}


def without_band_inputs(*names: str) -> dict:
    return {"SCALE_PRIOR": constants.SCALE_PRIOR | dict.fromkeys(names, (0.0, 1e12))}


# The values of the constants that switch each part off.
PARTS = {
    "The transform": {"WIDTH": (30.0, 10.0)},
    "Drift of the cycles": {"DRIFT": (constants.DRIFT[0], 0.0)},
    "Seasonal noise": {"SEASONAL_NOISE": (0.0, 1.0, 1.0)},
    "Weights by support": {"SAMPLING_SHARE": 0.0},
    "Cutting back extreme values": {"EXTREME": 1e9},
    "The trend": {"TREND_RATIO": (1e30, 2e30)},
    "Calendar months": {"MONTH_THRESHOLD": 1e9},
    "The regression": {"PENALTIES": constants.PENALTIES * 1e12},
    "Averaging over penalties": {"PENALTIES": np.array([100.0]), "PENALTY_ODDS": np.zeros(1)},
    "Huber's weights": {"HUBER": 1e9},
    "Calibrating the mean": {"LIFT_UNCERTAINTY": 1e-9},
    "Block: season": without_block("season"),
    "Block: neighbours": without_block("neighbours"),
    "Block: covariates": without_block("covariate"),
    "Block: bias": without_block("bias"),
    "The adaptive rule": {"PRIOR_WEIGHT": 0.0},
    "... its evidence from neighbours": {"NEIGHBOUR_EVIDENCE": 0.0},
    "Band: gap": without_band_inputs("gap"),
    "Band: recent errors": without_band_inputs("latest errors", "recent errors", "earlier errors"),
    "Band: extreme value": without_band_inputs("extreme value"),
}


def real() -> Iterator[Record]:
    africa, cairo = works.west_africa().sel(time=slice("2016")), works.cairo().sel(time=slice("2020"))
    yield "West Africa, 1 month", africa, {"horizon": 1, "start": "2012"}
    yield "West Africa, 12 months", africa, {"horizon": 12, "start": "2012", "step": 3}
    yield "Cairo, 1 month", cairo, {"horizon": 1, "start": "2012"}
    yield "Cairo, 12 months", cairo, {"horizon": 12, "start": "2012"}
    cities = works.cities()["AOD"].sel(time=slice("2017"))
    yield "cities, 7 days", cities.sel(time=slice("2013")), {"horizon": 7, "start": "2009", "step": 2}
    yield "cities, 3 months", cities.aod.composite("MS"), {"horizon": 3, "start": "2011"}
    wuhan = ag.open_series(data_folder() / "series" / "giovanni" / "g4*")
    yield "Wuhan, 3 days", wuhan, {"horizon": 3, "start": "2012"}
    hours = works.beijing().sel(time=slice("2014")).isel(site=slice(None, None, 2))
    protocol = {"var": "PM2.5", "start": "2014-04", "step": 11}
    yield "Beijing, 24 hours", hours, protocol | {"horizon": 24}
    yield "Beijing with covariates, 2 hours", hours, protocol | {"horizon": 2, "covariates": works.WEATHER}
    for name in ("dust_belt", "east_asia"):
        maps = xr.load_dataset(data_folder() / "records" / f"cams_{name}.nc")
        maps = (
            maps["aod550"].where(maps["cloud"] == 0).isel(time=slice(100), lat=slice(40), lon=slice(20, 60))
        )
        title = f"CAMS {name.replace('_', ' ').replace('east a', 'East A')}, 2 days"
        yield title, maps, {"horizon": 4, "start": maps["time"].values[68], "step": 2}


def simulated() -> Iterator[Record]:
    random = np.random.default_rng(0)

    def sites(count: int, freq: str, steps: int, noise: float, memory: float = 0.0) -> xr.DataArray:
        time = pd.date_range("2003", periods=steps, freq=freq)
        logs = lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(0, noise, (count, steps)))
        values = 0.3 * np.exp(0.6 * np.sin(2 * np.pi * time.day_of_year.to_numpy() / 365) + logs)
        return xr.DataArray(values, {"site": range(count), "time": time}, name="aod550")

    def from_step(array: xr.DataArray, step: int, horizon: int = 1) -> dict:
        return {"horizon": horizon, "start": array["time"].values[step]}

    plume = sites(8, "D", 1921, 0.3, 0.5)
    plume[:, 1900:] += 4 * np.exp(-np.arange(21) / 15)
    yield "a lasting plume", plume, from_step(plume, 1901)
    spike = sites(70, "D", 1508, 0.3, 0.6)
    spike[:, 1500] *= 10
    yield "a lone spike", spike, from_step(spike, 1501, 7)
    # Two in five of these extreme values last, and no neighbour tells which.
    onset = sites(70, "D", 1502, 0.3, 0.6)
    onset[:, 1500] *= 10
    onset[:28, 1501] *= 10
    yield "a spike that may last", onset, from_step(onset, 1501)
    jump = sites(70, "MS", 200, 0.12)
    jump[:, 160:] *= np.resize([1.7, 0.55], (70, 1))
    yield "a jump in level", jump, from_step(jump, 150)
    decline = sites(20, "MS", 240, 0.12) * np.exp(-0.006 * np.maximum(np.arange(240) - 100, 0))
    yield "a steady decline", decline, from_step(decline, 180, 12)
    later = sites(20, "MS", 220, 0.1) * np.exp(-0.01 * np.maximum(np.arange(220) - 100, 0))
    yield "a decline after the fit", later, from_step(later, 100, 24) | {"step": 4}
    burning = sites(100, "MS", 180, 0.15)
    burning[:5, 8::12] *= 5
    yield "a burning month", burning, from_step(burning, 144)
    outages = sites(70, "D", 1500, 0.4, 0.95)
    outages = outages.where(lfilter(np.ones(20), 1, random.random(outages.shape) < 0.03) == 0)
    yield "long gaps", outages, from_step(outages, 1200)
    few = sites(70, "D", 1500, 0.3, 0.9)
    pixels = np.ceil(random.lognormal(1.5, 1.5, few.shape))
    few = (few * random.lognormal(0, 0.6 / np.sqrt(pixels))).assign_coords(n_obs=(few.dims, pixels))
    yield "few pixels", few, from_step(few, 1200)


def scores(records: list[Record]) -> pd.DataFrame:
    rows = {}
    for name, data, protocol in records:
        past = data.aod.backtest(models="auto", quantiles=QUANTILES, **protocol).sel(model=["auto"])
        found = past.aod.score(per_lead=False, weighted=False)
        rows[name] = {key: found[key].item() for key in ("rmse", "pinball")}
    return pd.DataFrame(rows).T


@patch.object(Auto, "follows_motion", False)
def main() -> None:
    groups = list(real()), list(simulated())
    whole = [scores(records) for records in groups]
    rows = []
    for part, values in PARTS.items():
        with ExitStack() as stack:
            for name, value in values.items():
                stack.enter_context(patch.object(constants, name, value))
            changes = [np.log(scores(records) / usual) for records, usual in zip(groups, whole, strict=True)]
        metric = "pinball" if part.startswith("Band") else "rmse"
        means = (f"{np.expm1(changes[0][key].mean()):+.1%}" for key in ("rmse", "pinball"))
        worst = (f"{np.expm1(each[metric].max()):+.1%}, {each[metric].idxmax()}" for each in changes)
        rows.append([part, *means, *(text if not text.startswith(("+0.0%", "-")) else "" for text in worst)])
    print_table(["Without", "RMSE", "Pinball", "Worst real record", "Worst simulated record"], rows)


if __name__ == "__main__":
    main()
