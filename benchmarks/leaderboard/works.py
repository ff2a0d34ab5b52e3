"""The records, their test periods, and the model that stands for each family on them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import xarray as xr

import aodgrid as ag
from aodgrid.models import Chronos2
from benchmarks.timing import data_folder

WEATHER = ["PM10", "SO2", "NO2", "CO", "O3", "TEMP", "PRES", "DEWP", "RAIN", "wd", "WSPM"]


@dataclass(frozen=True)
class Entry:
    """A model with its options for ``backtest``. One that takes each cell alone gets only the sample."""

    model: object
    options: dict = field(default_factory=dict)
    alone: bool = False


@dataclass(frozen=True)
class Work:
    """``tables`` maps each table's title to its leads, and RMSEs are averaged over ``split``.

    A map is scored on a sample of its cells, unless it is scored ``whole``.
    """

    load: Callable[[], xr.Dataset]
    var: str
    protocol: dict
    entries: dict[str, Entry]
    tables: dict[str, list[int]]
    split: str | None = None
    whole: bool = False


def sample(data: xr.Dataset) -> xr.Dataset:
    """Every 13th cell of a map, as sites. Other data stay as they are."""
    if "lat" not in data.dims:
        return data
    cells = data.stack(site=["lat", "lon"], create_index=False).isel(site=slice(None, None, 13))
    return cells.drop_vars(["lat", "lon", "spatial_ref"], errors="ignore").assign_coords(
        site=range(cells.sizes["site"])
    )


@cache
def west_africa() -> xr.Dataset:
    return ag.open_cube(data_folder() / "grids" / "West_Africa_aqua2.nc").load()


@cache
def cairo() -> xr.Dataset:
    return ag.open_series(data_folder() / "series" / "giovanni" / "cairo*")


@cache
def cities() -> xr.Dataset:
    return ag.open_series(data_folder() / "series" / "maiac_cities", freq="D").sel(time=slice("2003", "2019"))


@cache
def beijing() -> xr.Dataset:
    return ag.open_series(data_folder() / "series" / "uci_beijing")


@cache
def cams(region: str, cloudy: bool) -> xr.Dataset:
    """A model's analyses, and not a satellite's maps. The clouds are simulated."""
    record = xr.load_dataset(data_folder() / "records" / f"cams_{region}.nc")
    return record[["aod550"]].where(~record["cloud"]) if cloudy else record[["aod550"]]


def named(*names: str, **options: object) -> dict[str, Entry]:
    return {name: Entry(name, options) for name in names}


COMMON = {
    "auto": Entry("auto"),
    "Chronos-2": Entry(Chronos2(), alone=True),
    **{
        name: Entry(name, alone=True)
        for name in ("persistence", "climatology", "recent-climatology", "seasonal-naive", "arima")
    },
    **named("bayesian-ridge"),
    **named("weighted-average", members=["bayesian-ridge", "mlp"]),
}

# The Beijing paper's network reads one hour of every measured quantity.
WITH_WEATHER = {
    "auto with covariates": Entry("auto", {"covariates": WEATHER}),
    "mlp-lstm with covariates": Entry("mlp-lstm", {"covariates": WEATHER, "lags": 1}),
}

# The last 15% of the hours. Origins 53 hours apart pass through every hour of the day.
BEIJING = {"horizon": 24, "start": "2016-07-24T20:00", "step": 53}

# The test period starts with step 100.
CAMS = {
    region.replace("_", "-") + "-cloudy" * cloudy: Work(
        partial(cams, region, cloudy),
        "aod550",
        {"horizon": 4, "start": "2026-07-29"},
        named("auto", "persistence", "climatology", "bayesian-ridge", "eof-arima", "convlstm-maps"),
        {f"CAMS, {title}{', under simulated clouds' * cloudy}, 12 to 48 hours ahead": [1, 2, 3, 4]},
        whole=True,
    )
    for region, title in (("dust_belt", "the dust belt"), ("east_asia", "East Asia"))
    for cloudy in (False, True)
}

WORKS = {
    "west-africa": Work(
        west_africa,
        "aod550",
        {"horizon": 1, "start": "2017-01"},
        COMMON | named("eof-arima", "mlp", "convlstm-maps"),
        {"West Africa maps, one month ahead": [1]},
    ),
    "cairo": Work(
        cairo,
        "aod550",
        {"horizon": 1, "start": "2021-01"},
        COMMON | named("seasonal-lstm"),
        {"Cairo, one month ahead": [1]},
    ),
    "cities": Work(
        cities,
        "AOD",
        {"horizon": 7, "start": "2018-01-01", "step": 5},
        COMMON | named("convlstm"),
        {"Seven MAIAC cities, days 1 to 7": list(range(1, 8))},
        split="site",
    ),
    "beijing": Work(
        beijing,
        "PM2.5",
        BEIJING,
        COMMON | WITH_WEATHER,
        {"Beijing PM2.5, 1 hour ahead": [1], "Beijing PM2.5, 24 hours ahead": [24]},
    ),
    "beijing-hourly": Work(
        beijing,
        "PM2.5",
        BEIJING | {"step": 1},
        {name: COMMON[name] for name in ("auto", "persistence", "climatology")} | WITH_WEATHER,
        {
            "Beijing PM2.5 from every hour, 1 hour ahead": [1],
            "Beijing PM2.5 from every hour, 24 hours ahead": [24],
        },
    ),
    **CAMS,
}
