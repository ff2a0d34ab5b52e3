"""The RMSE of convlstm-maps on CAMS analyses, with and without each of its two parts.

    python -m benchmarks.network_maps [--early]

It is fitted on the first 100 of 149 steps and tested on the rest, or with --early on 70 and the next 30.
"""

import argparse
from dataclasses import replace

import numpy as np
import xarray as xr

import aodgrid as ag
from benchmarks.timing import data_folder, print_table

HORIZON = 4
MODELS = ("persistence", "climatology", "network alone", "first guess alone", "convlstm-maps")


def rmse(cube: xr.DataArray, start: int) -> list[str]:
    past = cube[:start]
    both = past.aod.fit(HORIZON, "convlstm-maps")
    models = {
        "network alone": past.aod.fit(HORIZON, ag.models.convlstm_maps(first_guess=False)),
        "first guess alone": replace(both, fits=tuple(replace(fit, trust=0.0) for fit in both.fits)),
        "convlstm-maps": both,
    }
    tested = cube.aod.backtest(HORIZON, models, start=cube.time.values[start])
    squares = (tested.aod550 - tested.aod550_observed) ** 2
    return [f"{np.sqrt(squares.sel(model=name).mean().item()):.4f}" for name in MODELS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--early", action="store_true", help="use only the first 100 steps")
    start, stop = (70, 100) if parser.parse_args().early else (100, None)

    def rows():
        for region in ("Dust belt", "East Asia"):
            record = xr.load_dataset(data_folder() / f"records/cams_{region.lower().replace(' ', '_')}.nc")
            cube = record.aod550[:stop]
            yield region, *rmse(cube, start)
            yield f"{region}, simulated clouds", *rmse(cube.where(~record.cloud[:stop]), start)

    print_table(["Record", *MODELS], rows())


if __name__ == "__main__":
    main()
