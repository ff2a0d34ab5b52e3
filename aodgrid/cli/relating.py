"""Commands that relate one record to another: validation, calibration and joining sensors."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import xarray as xr
from cyclopts import Parameter

import aodgrid
from aodgrid.cli import values
from aodgrid.cli.inputs import Opening, Tables, names_or_records
from aodgrid.cli.options import Computing, Mean, Output, Source, Variable, Words, as_text
from aodgrid.core.errors import AodgridError
from aodgrid.core.files import Kind, check_target
from aodgrid.core.variables import pick


@Parameter(name="*", group="Matching")
@dataclass(frozen=True, kw_only=True)
class Matching:
    """How the other record is read, and matched with the source.

    Parameters
    ----------
    radius
        Kilometres around a station over which a cube is averaged.
    window
        How far from the overpass a reading may be, such as 15min.
    reference_table
        Any option of open_series for the ground or reference table, as NAME=VALUE. It can be repeated.
    """

    radius: float | None = None
    window: str | None = None
    reference_table: list[str] | None = None

    def open(self, paths: list[str], opening: Opening, *, mean: bool = False) -> xr.Dataset:
        """A table is read whole. Maps are read at the source's places and times."""
        own = Opening(tables=Tables(table=self.reference_table))
        if own.is_table(paths):
            return own.open(paths)
        shared = ("region", "point", "period", "resolution", "storage_options")
        return replace(own, **{name: getattr(opening, name) for name in shared}).open(paths, mean=mean)


def validate(
    source: Source,
    /,
    *,
    ground: Annotated[list[str], Parameter(alias="--reference")],
    target: str | None = None,
    overpass: Words = None,
    min_ground: int | None = None,
    min_days: int | None = None,
    envelope: Words = None,
    var: Variable = None,
    mean: Mean = False,
    matching: Matching = Matching(),
    opening: Opening = Opening(),
    output: Output = Output(),
    computing: Computing = Computing(),
) -> None:
    """Match a satellite with ground stations, and print their agreement, overall and by site.

    With -o, the matches are saved as well. --freq compares means over the days that both sides have.

    For example:

    ```
    aodgrid validate cube.zarr --ground aeronet/ --radius 25 -o matches.nc
    ```

    Parameters
    ----------
    ground
        The stations' file, folder or pattern, such as AERONET's. It can be repeated.
    target
        The variable of the ground data, where several could be meant.
    overpass
        Local solar hours of the overpasses, such as 10.5, in place of the platforms' own.
    min_ground
        The fewest readings that a match needs.
    min_days
        The fewest days behind a mean over a longer step.
    envelope
        A,B for an expected error of A + B times the ground's AOD. By default, the product's.
    """
    output.check()
    options = values.given(
        radius=matching.radius,
        window=matching.window,
        overpass=values.numbers("--overpass", overpass),
        min_ground=min_ground,
        freq=opening.freq,
        min_days=min_days,
        envelope=values.numbers("--envelope", envelope),
        var=var,
    )
    with computing.running("validate"):
        data = replace(opening, freq=None).open(source, mean=mean)
        below = matching.open(ground, opening, mean=mean)
        result = data.aod.validate(below if target is None else pick(below, target), **options)
        print(as_text(_along(result, ())))
        if result.sizes.get("station", 0) > 1:
            print(f"\n{as_text(_along(result, ('station',)))}")
        if output.output is not None:
            output.write(result)


def calibrate(
    source: Source,
    /,
    *,
    reference: list[str] | None = None,
    model: Path | None = None,
    save: Path | None = None,
    target: str | None = None,
    covariates: list[str] | None = None,
    method: str | None = None,
    min_days: int | None = None,
    quantiles: Words = None,
    var: Variable = None,
    mean: Mean = False,
    matching: Matching = Matching(),
    opening: Opening = Opening(),
    output: Output = Output(),
    computing: Computing = Computing(),
) -> None:
    """Learn how the source maps onto AERONET, another sensor or ground PM, and print the held-out scores.

    With -o, the calibration is applied to the source. With --model, a saved one is applied instead.

    For example:

    ```
    aodgrid calibrate cube.zarr --reference stations.csv --target pm25 --save pm25.aodgrid
    aodgrid calibrate later.zarr --model pm25.aodgrid --quantiles 0.05,0.95 -o pm25.nc
    ```

    Parameters
    ----------
    reference
        The file, folder or pattern to learn from. With --model, the stations whose residuals to spread.
    model
        The file of a saved calibration.
    save
        The file to save the new calibration in.
    target
        The variable of the reference, where there are several.
    covariates
        Variables of the source, or a file, folder or pattern of other records or maps. It can be repeated.
    method
        auto (the default), regression, linear, log-linear or trees.
    min_days
        The fewest days behind a mean over a longer step.
    quantiles
        Quantiles to estimate too, such as 0.05,0.95.
    """
    output.check()
    learning = values.given(
        target=target, method=method, min_days=min_days, radius=matching.radius, window=matching.window
    )
    if model is None and reference is None:
        raise AodgridError("Give --reference to learn a calibration, or --model to apply a saved one.")
    if model is not None and (unusable := [*learning, *values.given(save=save)]):
        raise AodgridError(f"--{unusable[0]} cannot apply: {model} is already learnt. Leave it out.")
    if quantiles and model is None and output.output is None:
        raise AodgridError("--quantiles belong to the calibrated data. Say where those go with -o.")
    if save is not None:
        check_target(save, Kind.MODEL, overwrite=output.overwrite)
    applying = values.given(quantiles=values.numbers("--quantiles", quantiles))
    with computing.running("calibrate"):
        data = opening.open(source, mean=mean)
        inputs = values.given(var=var, covariates=names_or_records(covariates, data))
        other = None if reference is None else matching.open(reference, opening, mean=mean)
        if model is not None:
            output.write(_saved(model).apply(data, **inputs, **applying, **values.given(reference=other)))
            return
        calibration = data.aod.calibrate(other, **inputs, **learning)
        print(calibration)
        if save is not None:
            calibration.save(save, overwrite=output.overwrite)
            print(f"Wrote {save}")
        if output.output is not None:
            output.write(calibration.apply(data, **inputs, **applying))


def _saved(path: Path) -> "aodgrid.Calibration":
    if not isinstance(saved := aodgrid.load_model(path), aodgrid.Calibration):
        raise AodgridError(f"{path} holds a forecast model, not a calibration. Give it to aodgrid forecast.")
    return saved


def harmonize(
    records: list[str],
    /,
    *,
    reference: str | None = None,
    combine: str | None = None,
    var: Variable = None,
    mean: Mean = False,
    opening: Opening = Opening(),
    output: Output = Output(),
    computing: Computing = Computing(),
) -> None:
    """Join several sensors into one record on the scale of one. For series, print each one's errors.

    For example:

    ```
    aodgrid harmonize terra=terra.zarr viirs=viirs.zarr --reference terra -o joined.nc
    ```

    Parameters
    ----------
    records
        NAME=SOURCE for each sensor, the most trusted first. Without NAME=, the file gives the name.
    reference
        The name of the sensor whose scale is kept. By default, the first.
    combine
        Where several sensors have a value: first (the default) or mean.
    """
    output.check()
    options = values.given(reference=reference, combine=combine, var=var)
    with computing.running("harmonize"):
        opened = {name: opening.open(paths, mean=mean) for name, paths in values.sources(records).items()}
        joined = aodgrid.harmonize(opened, **options)
        if {"lat", "y"} & set(joined.dims):
            output.write(joined)
            return
        joined = joined.compute()
        places = [str(dim) for dim in joined["sources"].dims if dim != "time"]
        print(as_text(_along(joined, ("sensor", *places))), end="\n\n")
        output.write(_along(joined, ("time", *places)) if output.output is None else joined)


def _along(ds: xr.Dataset, dims: tuple[str, ...]) -> xr.Dataset:
    """The variables that have just these dimensions, and so make one table."""
    return ds[[name for name in ds.data_vars if set(ds[name].dims) == set(dims)]]
