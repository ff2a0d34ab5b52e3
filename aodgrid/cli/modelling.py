"""Commands that decompose, forecast and score."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import aodgrid
from aodgrid.cli import values
from aodgrid.cli.inputs import Opening, names_or_records
from aodgrid.cli.options import Computing, Mean, Output, Source, Variable, Words, as_text
from aodgrid.core.errors import AodgridError
from aodgrid.core.files import Kind, check_target
from aodgrid.core.marks import upper_bound_note

Horizon = Annotated[int, Parameter(help="How many steps ahead to forecast.")]
Quantiles = Annotated[Words, Parameter(help="Quantiles to forecast too, such as 0.05,0.95.")]
Thresholds = Annotated[
    Words,
    Parameter(help="Values or percentiles whose chance of being exceeded is wanted, such as 0.5,1,p90."),
]
Covariates = Annotated[Words, Parameter(help="Variables whose past the model may use.")]
FutureCovariates = Annotated[
    list[str] | None,
    Parameter(
        help="What is known of the coming steps: a file, folder or pattern of model runs or of a record, or "
        "variables of the source. It can be repeated."
    ),
]
ModelOption = Annotated[str, Parameter(help="Any option of the model, such as --n-modes 6 or --order 1,1,1.")]


def decompose(
    source: Source,
    /,
    *,
    method: str = "eof",
    n_modes: str | None = None,
    var: Variable = None,
    opening: Opening = Opening(),
    output: Output = Output(),
    computing: Computing = Computing(),
    **options: Annotated[str, Parameter(help="Any option of the method, such as --theta 0.3.")],
) -> None:
    """Split a cube into modes, and print the share of variance that each explains.

    For example:

    ```
    aodgrid decompose cube.zarr -o modes.nc --method nsnmf --n-modes 6
    ```

    Parameters
    ----------
    method
        eof, rotated-eof, nmf, nsnmf or ica.
    n_modes
        How many modes, or auto to choose by cross-validation.
    """
    output.check()
    options |= values.given(n_modes=n_modes)
    with computing.running("decompose"):
        modes = opening.open(source).aod.decompose(method, var=var, **values.keywords(options))
        print(as_text(modes[["explained_variance_ratio"]]))
        if output.output is not None:
            output.write(modes)


def _model(name: str) -> "str | aodgrid.FittedModel":
    if not (Path(name).suffix and Path(name).is_file()):
        return name
    if not isinstance(saved := aodgrid.load_model(name), aodgrid.FittedModel):
        raise AodgridError(f"{name} holds a calibration, not a forecast model. Give it to aodgrid calibrate.")
    return saved


def fit(
    source: Source,
    /,
    *,
    horizon: Horizon,
    output: Annotated[Path, Parameter(alias="-o")],
    model: str = "auto",
    covariates: Covariates = None,
    future_covariates: FutureCovariates = None,
    var: Variable = None,
    mean: Mean = False,
    overwrite: bool = False,
    opening: Opening = Opening(),
    computing: Computing = Computing(),
    **model_options: ModelOption,
) -> None:
    """Fit a model once and save it, for the --model of forecast and backtest.

    For example:

    ```
    aodgrid fit cube.zarr -o week.aodgrid --horizon 7
    aodgrid forecast later.zarr --model week.aodgrid -o forecast.nc
    ```

    Parameters
    ----------
    output
        The file for the model.
    model
        A model name, such as auto, arima or eof-arima, or the file of a saved model to start from.
    overwrite
        Replace the output if it is a saved model.
    """
    check_target(output, Kind.MODEL, overwrite=overwrite)
    options = values.given(covariates=values.words(covariates), var=var)
    with computing.running("fit"):
        data = opening.open(source, mean=mean)
        options |= values.given(future_covariates=names_or_records(future_covariates, data))
        fitted = data.aod.fit(horizon, _model(model), **options, **values.keywords(model_options))
        fitted.save(output, overwrite=overwrite)
    print(f"{fitted}\nWrote {output}")


def forecast(
    source: Source,
    /,
    *,
    horizon: int | None = None,
    until: str | None = None,
    model: str = "auto",
    quantiles: Quantiles = None,
    thresholds: Thresholds = None,
    covariates: Covariates = None,
    future_covariates: FutureCovariates = None,
    var: Variable = None,
    mean: Mean = False,
    opening: Opening = Opening(),
    output: Output = Output(),
    computing: Computing = Computing(),
    **model_options: ModelOption,
) -> None:
    """Forecast maps or series.

    For example:

    ```
    aodgrid forecast cube.zarr -o forecast.nc --horizon 3 --model eof-arima --quantiles 0.05,0.95
    aodgrid forecast cube.zarr --horizon 6 --region Nigeria --mean
    ```

    Parameters
    ----------
    horizon
        How many steps ahead to forecast. Give this or --until.
    until
        The last year, month or day to forecast, such as 2027-02.
    model
        A model name, such as auto, arima, eof-arima or climatology, or the file of a saved model.
    """
    output.check()
    options = values.given(
        quantiles=values.numbers("--quantiles", quantiles),
        thresholds=values.words(thresholds),
        until=until,
        covariates=values.words(covariates),
        var=var,
    )
    with computing.running("forecast"):
        data = opening.open(source, mean=mean)
        options |= values.given(future_covariates=names_or_records(future_covariates, data))
        output.write(data.aod.forecast(horizon, _model(model), **options, **values.keywords(model_options)))


def backtest(
    source: Source,
    /,
    *,
    horizon: Horizon,
    start: str | None = None,
    models: Annotated[Words, Parameter(alias="--model")] = None,
    step: int = 1,
    refit: str | None = None,
    in_sample: bool = False,
    quantiles: Quantiles = None,
    thresholds: Thresholds = None,
    covariates: Covariates = None,
    future_covariates: FutureCovariates = None,
    var: Variable = None,
    mean: Mean = False,
    opening: Opening = Opening(),
    output: Output = Output(),
    computing: Computing = Computing(),
    **model_options: ModelOption,
) -> None:
    """Forecast the past from rolling origins, and print each model's skill by lead.

    With -o, the forecasts and the observations are saved as well.

    For example:

    ```
    aodgrid backtest cube.nc --region Nigeria --mean --horizon 3 --models arima,auto --start 2017-01
    ```

    Parameters
    ----------
    start
        The first time that lead 1 predicts.
    models
        Model names; auto by default. Persistence and climatology are always added.
    step
        Steps between origins.
    refit
        true to refit at every origin, or false to fit once before --start.
    in_sample
        Score a saved model on times that it was trained on, which overstates its skill.
    """
    output.check()
    options = values.given(
        start=start,
        in_sample=in_sample,
        refit=refit and values.literal(refit),
        quantiles=values.numbers("--quantiles", quantiles),
        thresholds=values.words(thresholds),
        covariates=values.words(covariates),
        var=var,
    )
    with computing.running("backtest"):
        data = opening.open(source, mean=mean)
        options |= values.given(future_covariates=names_or_records(future_covariates, data))
        names = [_model(name) for name in values.words(models) or ["auto"]]
        past = data.aod.backtest(
            horizon, names, step=step, **options, **values.keywords(model_options)
        ).persist()
        scores = past.aod.score()
        shown = ("rmse", "mae", "bias", "r", "skill_persistence", "skill_climatology", "coverage")
        chances = ("crps", "brier_skill")
        print(as_text(scores[[name for name in (*shown, *chances) if name in scores]]))
        if note := upper_bound_note(scores):
            print(note)
        if output.output is not None:
            output.write(past)
