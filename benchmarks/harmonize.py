"""Changes of sensor at Kanpur and in simulated records with a known distortion, and the time taken."""

from itertools import permutations

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal

import aodgrid as ag
from benchmarks.timing import cpu_seconds, data_folder, print_table

SENSORS = ("terra", "aqua", "maiac", "merra2")


def slope(series: xr.DataArray) -> xr.DataArray:
    return series.aod.trend().slope


def handover(kanpur: xr.Dataset, old: str, new: str) -> dict[str, tuple[float, float, float]]:
    """``old`` is cut off after 2014 and ``new`` starts in 2011. The truth is what ``old`` went on to see.

    For each way of joining them: the step, the ratio of standard deviations and the false trend a decade.
    Only the days that both sensors saw are used, so that the weather is the same.
    """
    both = kanpur[[old, new]].where(kanpur[old].notnull() & kanpur[new].notnull()).sel(time=slice("2021"))
    truth, first, second = (
        both[old],
        both[old].sel(time=slice("2014")),
        both[new].sel(time=slice("2011", None)),
    )
    x, y = xr.align(second.dropna("time"), first.dropna("time"))
    joined = {
        "as they are": first.combine_first(second),
        "least squares": first.combine_first(second.copy(data=np.polyval(np.polyfit(x, y, 1), second))),
        "`harmonize`": ag.harmonize({old: first, new: second})[old],
    }
    later = {"time": slice("2015", None)}
    return {
        way: (
            float((record - truth).sel(later).mean()),
            float(record.sel(later).std() / truth.sel(later).std()),
            10 * float(slope(record) - slope(truth)),
        )
        for way, record in joined.items()
    }


def simulated(
    sites: int, overlap: int = 48, seed: int = 0
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
    """240 simulated months without a trend: all that one sensor would see, its first 140, and another.

    The second is as noisy, with a gain that differs by site and an offset by site and season.
    """
    rng = np.random.default_rng(seed)
    time = pd.date_range("2003", periods=240, freq="MS")
    angle = 2 * np.pi * time.month.to_numpy()[:, None] / 12
    weather = signal.lfilter([0.25], [1, -0.4], rng.normal(size=(240, sites)), axis=0)
    aod = rng.uniform(0.2, 0.6, sites) * np.exp(0.3 * np.sin(angle) + weather)
    first, second = aod + rng.normal(0, 0.03, (2, 240, sites))
    second = rng.normal(1.25, 0.1, sites) * second + rng.normal(0.05, 0.03, sites) + 0.04 * np.cos(angle)
    truth, other = (
        xr.DataArray(values.astype(np.float32), {"time": time}, ("time", "site"), name="aod550")
        for values in (first, second)
    )
    return truth, truth[:140], other[140 - overlap :]


def main() -> None:
    kanpur = xr.load_dataset(data_folder() / "records/kanpur.nc")
    pairs = {pair: handover(kanpur, *pair) for pair in permutations(SENSORS, 2)}
    header = ("Joined", "Step", "Ratio of standard deviations", "False trend a decade")
    rows = []
    for way in pairs["terra", "aqua"]:
        step, spread, drift = np.abs([found[way] for found in pairs.values()]).T
        cells = (f"{part.mean():.3f} (at most {part.max():.3f})" for part in (step, drift))
        rows.append((way, next(cells), f"{spread.min():.2f} to {spread.max():.2f}", next(cells)))
    print_table(header, rows)
    print_table(
        ("Old, new", *header[1:]),
        (
            (
                ", ".join(pair),
                *(
                    f"{a:.3f} → {b:.3f}"
                    for a, b in zip(found["as they are"], found["`harmonize`"], strict=True)
                ),
            )
            for pair, found in pairs.items()
        ),
    )

    rows = []
    for overlap in (12, 24, 48, 96):
        truth, first, second = simulated(2000, overlap)
        result = ag.harmonize({"first": first, "second": second})
        for way, record in (("as they are", first.combine_first(second)), ("`harmonize`", result.aod550)):
            if overlap > 12 and way == "as they are":
                continue
            reported = result["unadjusted_rmse" if way == "as they are" else "held_out_rmse"]
            error, trend = (record - truth)[140:], record.aod.trend()
            rows.append(
                (
                    f"{way}, {overlap} months",
                    f"{error.mean():+.4f}",
                    f"{(record[140:].std('time') / truth[140:].std('time')).mean():.3f}",
                    f"{10 * trend.slope.mean():+.4f}",
                    f"{(trend.p_value < 0.05).mean():.1%}",
                    f"{np.sqrt((error**2).mean()):.4f}",
                    f"{np.sqrt((reported**2).mean()):.4f}",
                )
            )
    print_table((*header, "Sites with p < 0.05", "RMSE after the overlap", "RMSE as reported"), rows)

    _, first, second = simulated(53_001)
    jobs = {
        "Kanpur: 5 sensors, 7,425 days": dict(kanpur.items()),
        "53,001 series, 240 months": {"a": first, "b": second},
    }
    print_table(
        ("Input", "CPU time"),
        ((name, f"{cpu_seconds(lambda job=job: ag.harmonize(job), 2):.2f} s") for name, job in jobs.items()),
    )


if __name__ == "__main__":
    main()
