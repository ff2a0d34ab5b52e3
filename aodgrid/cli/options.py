"""The options that several commands share, such as where to compute and where to write."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import xarray as xr
from cyclopts import Parameter

from aodgrid.core.companions import TOTAL_WEIGHT, role
from aodgrid.core.errors import AodgridError, whole_number
from aodgrid.core.parallel import dask_progress
from aodgrid.core.thresholds import THRESHOLD, threshold_text

Source = Annotated[list[str], Parameter(help="Files, folders, addresses or quoted patterns.")]
Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Variable = Annotated[str | None, Parameter(help="The variable to use, where there are several.")]
Mean = Annotated[bool, Parameter(help="Use the mean over --region, and not each of its cells.")]


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where a result goes.

    Parameters
    ----------
    output
        A .zarr, .nc, .tif, .csv or .gpkg path. Without it, the result is printed.
    overwrite
        Replace the output if it exists.
    """

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    overwrite: bool = False

    def check(self) -> None:
        """Refuse an output that cannot be written before the work is done, not after."""
        if self.output is not None:
            from aodgrid.cubes.export import check_output

            check_output(self.output, overwrite=self.overwrite)

    def write(self, ds: xr.Dataset) -> None:
        if self.output is None:
            print(as_text(ds))
        else:
            ds.aod.export(self.output, overwrite=self.overwrite)
            print(f"Wrote {self.output}")


def as_text(ds: xr.Dataset) -> str:
    """A series or a score as a table, and a cube as its summary."""
    if {"lat", "y"} & set(ds.dims):
        return f"{ds}\n\nGive -o to save it."
    ds = ds.reset_coords([TOTAL_WEIGHT] if TOTAL_WEIGHT in ds.coords else []).reset_coords(drop=True)
    for name in [name for name in ds.data_vars if "quantile" in ds[name].dims]:
        levels = ds[name].to_dataset("quantile")
        ds = ds.drop_vars([name]).assign({f"q{level:g}": levels[level] for level in levels})
    for name in [name for name in ds.data_vars if THRESHOLD in ds[name].dims]:
        kind = role(name, ds.variables) or name
        columns = {
            f"{kind}_{threshold_text(one[THRESHOLD].item())}": one.variable
            for one in ds[name].transpose(THRESHOLD, ...)
        }
        ds = ds.drop_vars([name]).assign(columns)
    ds = ds.drop_dims(["quantile", THRESHOLD], errors="ignore")
    frame = (ds if ds.dims else ds.expand_dims("row")).to_dataframe()
    formats = {TOTAL_WEIGHT: "{:,.0f}".format} if TOTAL_WEIGHT in ds and ds[TOTAL_WEIGHT].max() > 9999 else {}
    return frame.to_string(float_format="{:.4g}".format, formatters=formats, index=bool(ds.dims))


@Parameter(name="*", group="Computing")
@dataclass(frozen=True, kw_only=True)
class Computing:
    """Where the work runs.

    Parameters
    ----------
    scheduler
        The address of a running Dask scheduler.
    workers
        Start this many local worker processes. By default the work runs on threads.
    """

    scheduler: str | None = None
    workers: int | None = None

    @contextmanager
    def running(self, label: str | None) -> Iterator[None]:
        """Compute there, under a progress bar with this label. Work that draws its own bar gives None."""
        if self.scheduler is not None and self.workers is not None:
            raise AodgridError("Give --scheduler or --workers, not both: a scheduler brings its own workers.")
        if self.scheduler is None and self.workers is None:
            with dask_progress(label) if label else nullcontext():
                yield
            return
        from aodgrid.core.cluster import connected

        workers = None if self.workers is None else whole_number("--workers", self.workers, most=1024)
        with connected(self.scheduler, workers):
            yield
