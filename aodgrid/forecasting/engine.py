"""Running models over the blocks of a history, the same way for a forecast and for a backtest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.core.errors import AodgridError
from aodgrid.core.parallel import track
from aodgrid.core.quantity import Quantity, quantity_of
from aodgrid.core.step import Step
from aodgrid.forecasting.events import Thresholds, at_levels, probabilities
from aodgrid.forecasting.future.copies import refuse_copy
from aodgrid.forecasting.inputs import History
from aodgrid.forecasting.motion import motion_for
from aodgrid.forecasting.record import FitRecord, Model, among_training_series
from aodgrid.forecasting.sampling import sample
from aodgrid.forecasting.staleness import ages
from aodgrid.models.base import Detail, Fitted, Forecaster, Panel, Prediction, Status, windows
from aodgrid.models.future import ends_early
from aodgrid.models.rolling import join, predict, refit_groups, rolling_fits, targets
from aodgrid.motion.record import Motion
from aodgrid.timeseries.blocks import Block, Blocks, Output, Results, Tiling, computed, defer

_BLOCK_SERIES = 4096
_BATCH_QUANTILES = 8_000_000

# Up to this many sites or regions always stay together, so that a model may draw on all of them at once.
_SITES_TOGETHER = 64

#: The forecasts of all series, over ``(init, lead, ...)``: ``mean``, ``status``, any ``quantiles``, any
#: ``exceedance`` with the value of each ``threshold``, the ``age`` of the last observation at the last
#: origin, and any of a model's details as ``detail <name>``.
Forecasts = dict[str, xr.Variable]


class Engine:
    """Fits and applies models to one history, which it cuts into blocks once for all of them."""

    def __init__(
        self,
        history: History,
        origins: np.ndarray,
        horizon: int,
        quantiles: tuple[float, ...] = (),
        thresholds: Thresholds | None = None,
    ) -> None:
        self.history = history
        self.job = _Job(
            origins,
            horizon,
            quantiles,
            thresholds or Thresholds(),
            history.time,
            tuple(history.covariates),
            tuple(history.future),
            tuple(name for name, column in history.future.items() if "lead" not in column.dims),
            history.layout.is_grid,
            history.dtype,
            quantity_of(history.array),
        )
        self._cut: dict[tuple[Tiling, bool], Blocks] = {}

    def run(self, model: Model, *, refit: int = 0, details: bool = False) -> Forecasts:
        """Forecast from all origins. A model not yet fitted is, at the first and at every ``refit``-th."""
        if isinstance(model, FitRecord):
            return self._run_fitted(model)
        job, blocks = self.job, self._blocks_for(model)
        ends = [int(group[0]) for group in refit_groups(job.origins, refit)]
        motion = motion_for(model, self.history, job.horizon, job.origins, ends)
        if model.scope == "pooled":
            panel = sample(blocks, job.panel, int(job.origins[0]), model.halo)
            fit = defer(partial(job.fit_until, model), lazy=blocks.is_lazy)
            fits = [fit(panel, end, motion) for end in track(ends, "Fitting")]
            return self._apply(blocks, fits, refit, motion)
        if not details or model.scope == "map":
            rolled = blocks.map(partial(job.roll, model, refit), "Forecasting", _for_each(blocks, motion))
            return self._gather(blocks, rolled, {})
        parts = blocks.map(partial(job.explain, model), "Forecasting")
        return self._gather(blocks, parts, job.details_of(model) if blocks.is_lazy else parts[0]["details"])

    def fit(self, model: Forecaster, earlier: Fitted | None) -> tuple[tuple[int, ...], tuple[Fitted, ...]]:
        """Fit on the whole history, now. It returns the ``edges`` and the ``fits`` of a `FitRecord`."""
        job = self.job
        motion = motion_for(model, self.history, job.horizon, job.origins[:0], [len(job.time) - 1])
        if model.scope != "pooled":
            blocks = self._blocks_for(model) if model.scope == "map" else self._blocks(self._tiling())
            return blocks.tiling.edges, computed(
                blocks.map(partial(job.fit, model), "Fitting", _for_each(blocks, motion))
            )
        blocks = self._blocks_for(model)
        panel = sample(blocks, job.panel, len(job.time) - 1, model.halo)
        panel = defer(replace, lazy=blocks.is_lazy)(panel, motion=motion)
        learn = model.fit if earlier is None else partial(model.fit_further, earlier)
        fitted = defer(partial(learn, horizon=job.horizon), lazy=blocks.is_lazy)(panel)
        return (0, self.history.layout.size), computed([fitted])

    def observed(self) -> xr.Variable:
        """What was observed at each ``(init, lead, ...)``."""
        job, blocks = self.job, self._blocks(self._tiling())
        output = {"init": len(job.origins), "lead": job.horizon}, job.dtype
        return blocks.gather(blocks.map(job.observed, "Observations"), {"observed": output})["observed"]

    def _run_fitted(self, model: FitRecord) -> Forecasts:
        job, layout = self.job, self.history.layout
        if model.settings.scope == "pooled" or model.edges[-1] == layout.size == 1:
            motion = motion_for(model.settings, self.history, job.horizon, job.origins)
            return self._apply(self._blocks_for(model.settings), model.fits, motion=motion)
        if model.edges[-1] == 1:
            return self._apply(self._blocks(self._tiling()), [_OneByOne(model.fits[0])])
        history, places = among_training_series(model, self.history)
        engine = Engine(history, job.origins, job.horizon, job.quantiles, job.thresholds)
        blocks = engine._blocks(Tiling.at(history.layout.dims, history.layout.shape, model.edges))
        motions = _for_each(blocks, motion_for(model.settings, history, job.horizon, job.origins))
        parts = blocks.map(
            partial(engine.job.apply, 0), "Forecasting", [[fit] for fit in model.fits], motions
        )
        forecasts = engine._gather(blocks, parts, {})
        return {name: array.isel(places).transpose(..., *layout.dims) for name, array in forecasts.items()}

    def _tiling(self, halo: int = 0) -> Tiling:
        job, layout = self.job, self.history.layout
        inputs = len(job.time) * (1 + len(job.covariate_names))
        inputs += sum(
            column.sizes["time"] * column.sizes.get("lead", 1) for column in self.history.future.values()
        )
        outputs = len(job.origins) * job.horizon * (1 + len(job.levels) + len(job.thresholds))
        halo, least = (halo, 1) if job.is_grid else (0, _SITES_TOGETHER + 1)
        return Tiling.of(
            layout.dims, layout.shape, inputs + outputs, halo=halo, least=least, most=_BLOCK_SERIES
        )

    def _blocks(self, tiling: Tiling, *, read_twice: bool = False) -> Blocks:
        if (tiling, read_twice) not in self._cut:
            history = self.history
            labelled = {"values": history.array, "support": history.support}
            labelled |= {f"covariate {name}": array for name, array in history.covariates.items()}
            arrays = {name: array.variable for name, array in labelled.items() if array is not None}
            arrays["area"] = xr.Variable(history.layout.dims, history.area.reshape(history.layout.shape))
            arrays |= {
                f"future {name}": _flattened(column.variable) for name, column in history.future.items()
            }
            if not history.is_lazy:
                arrays = {name: array.compute() for name, array in arrays.items()}
            alike = [f"future {name}" for name in history.future if arrays[f"future {name}"].ndim == 1]
            shared = {name: arrays.pop(name) for name in alike}
            self._cut[tiling, read_twice] = Blocks(arrays, tiling, read_twice=read_twice, shared=shared)
        return self._cut[tiling, read_twice]

    def _blocks_for(self, model: Forecaster) -> Blocks:
        layout = self.history.layout
        if model.scope == "map":
            return self._blocks(Tiling.at(layout.dims, layout.shape, (0, layout.size)))
        return self._blocks(self._tiling(model.halo), read_twice=model.scope == "pooled")

    def _apply(
        self, blocks: Blocks, fits: Sequence[Fitted], refit: int = 0, motion: Motion | None = None
    ) -> Forecasts:
        """Forecast every block with the same fits, one for each group of origins."""
        arguments = _for_each(blocks, fits), _for_each(blocks, motion)
        return self._gather(blocks, blocks.map(partial(self.job.apply, refit), "Forecasting", *arguments), {})

    def _gather(self, blocks: Blocks, parts: list[Results], details: Mapping[str, Detail]) -> Forecasts:
        job, init = self.job, {"init": len(self.job.origins)}
        leads = init | {"lead": job.horizon}
        outputs: dict[str, Output] = {"mean": (leads, job.dtype), "status": (init, "i1"), "age": ({}, "i4")}
        if job.quantiles:
            outputs["quantiles"] = {"quantile": len(job.quantiles)} | leads, job.dtype
        if job.thresholds:
            events = {"threshold": len(job.thresholds)}
            outputs |= {"exceedance": (events | leads, job.dtype), "threshold": (events | init, job.dtype)}
        outputs |= {f"detail {name}": ({}, detail.values.dtype) for name, detail in details.items()}
        forecasts = blocks.gather(parts, outputs)
        for name, detail in details.items():
            forecasts[f"detail {name}"].attrs = detail.attrs
        return forecasts


@dataclass(frozen=True, eq=False)
class _Job:
    """Which forecasts to make, and the work on one block. It goes to the workers, so it holds no values."""

    origins: np.ndarray
    horizon: int
    quantiles: tuple[float, ...]
    thresholds: Thresholds
    time: pd.DatetimeIndex
    covariate_names: tuple[str, ...]
    future_names: tuple[str, ...]
    perfect: tuple[str, ...]
    is_grid: bool
    dtype: np.dtype
    quantity: Quantity

    @property
    def levels(self) -> tuple[float, ...]:
        """The levels of the quantiles that models are asked for."""
        return self.thresholds.levels(self.quantiles)

    def panel(self, block: Block) -> Panel:
        arrays, names = block.arrays, self.covariate_names
        values = _finite(arrays["values"])
        return Panel(
            values,
            self.time,
            _finite(np.stack([arrays[f"covariate {name}"] for name in names], axis=-1)) if names else None,
            names,
            np.nan_to_num(_finite(arrays["support"]), copy=False) if "support" in arrays else None,
            arrays["area"],
            block.cells if self.is_grid else None,
            {
                name: self._future(name, _finite(arrays[f"future {name}"]), values)
                for name in self.future_names
            },
            self.perfect,
        )

    def _future(self, name: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """``(series, time, lead)`` as a view of a row for each series, or of one for all."""
        if name not in self.perfect:
            known = rows.reshape(len(rows), len(self.time), -1)
        else:
            refuse_copy(name, np.broadcast_to(rows[:, : len(self.time)], values.shape), values)
            known = windows(rows, len(self.time))
        return np.broadcast_to(known, (len(values), *known.shape[1:]))

    def observed(self, block: Block) -> Results:
        found = targets(np.asarray(block.arrays["values"], self.dtype), self.origins, self.horizon)
        return {"observed": np.where(np.isinf(found), np.nan, found)}

    def fit(self, model: Forecaster, block: Block, motion: Motion | None) -> Fitted:
        return model.fit(replace(self.panel(block), motion=motion), self.horizon)

    def fit_until(self, model: Forecaster, panel: Panel, origin: int, motion: Motion | None = None) -> Fitted:
        return model.fit(replace(panel, motion=motion).until(origin), self.horizon)

    def roll(self, model: Forecaster, refit: int, block: Block, motion: Motion | None) -> Results:
        panel = replace(self.panel(block), motion=motion)
        fits = rolling_fits(model, panel, self.origins, self.horizon, refit)
        return self._forecast(panel, block, refit, fits)

    def explain(self, model: Forecaster, block: Block) -> dict[str, Any]:
        """The results of a single fit, with its details both as arrays and, under ``details``, whole."""
        panel = self.panel(block)
        fitted = self.fit_until(model, panel, self.origins[0])
        found = self._finish(panel, block, predict(fitted, panel, self.origins, self.horizon, self.levels))
        details = fitted.details()
        return found | {f"detail {n}": details[n].values[block.own] for n in details} | {"details": details}

    def details_of(self, model: Forecaster) -> dict[str, Detail]:
        """The names and types of a model's details, which a lazy result must know, from one empty series."""
        names = self.covariate_names
        empty = np.full((1, len(self.time), len(names) + 1), np.nan)
        panel = Panel(empty[..., 0], self.time, empty[..., 1:] if names else None, names)
        unknown = np.broadcast_to(np.nan, (1, len(self.time), self.horizon + 2))
        panel = replace(panel, future=dict.fromkeys(self.future_names, unknown), perfect=self.perfect)
        return model.fit(panel, self.horizon).details()

    def apply(
        self, refit: int, block: Block, fits: Iterable[Fitted], motion: Motion | None = None
    ) -> Results:
        return self._forecast(replace(self.panel(block), motion=motion), block, refit, fits)

    def _forecast(self, panel: Panel, block: Block, refit: int, fits: Iterable[Fitted]) -> Results:
        """The results from one fit for each group of origins.

        A model of whole maps has a single block, which may be too large for the quantiles behind all of its
        probabilities. Those are then reduced a batch of origins at a time.
        """
        size = len(self.origins)
        if self.thresholds:
            size = max(_BATCH_QUANTILES // (panel.n_series * self.horizon * len(self.levels)), 1)
        done, parts, first, end = [], [], 0, 0
        for fitted, group in zip(fits, refit_groups(self.origins, refit), strict=True):
            for origins in np.split(group, range(size, len(group), size)):
                parts.append(predict(fitted, panel, origins, self.horizon, self.levels))
                end += len(origins)
                if end - first >= size or end == len(self.origins):
                    done.append(
                        replace(self, origins=self.origins[first:end])._finish(panel, block, join(parts))
                    )
                    parts, first = [], end
        if len(done) == 1:
            return done[0]
        axes = {"mean": 0, "status": 0, "quantiles": 1, "exceedance": 1, "threshold": 1}
        return done[-1] | {
            key: np.concatenate([part[key] for part in done], axes[key]) for key in axes if key in done[-1]
        }

    def _finish(self, panel: Panel, block: Block, prediction: Prediction) -> Results:
        """A block's own forecasts, no lower than the quantity can be and with quantiles that never cross."""
        own, origins = block.own, self.origins
        values = panel.values[own]
        # The floor at each origin follows from the lowest value up to that origin.
        stretches = np.fmin.reduceat(values[:, : origins[-1] + 1], [0, *(origins[:-1] + 1)], axis=1)
        floor = self.quantity.floor(np.fmin.accumulate(stretches, axis=1).T[:, None])
        mean = np.maximum(prediction.mean[..., own], floor).astype(self.dtype, copy=False)
        status = np.where(np.isnan(mean).all(axis=1), Status.TOO_FEW_DATA, prediction.status[..., own])
        if panel.future:
            early = ends_early(panel, origins, self.horizon)[:, own]
            status = np.where(early & (status == Status.FITTED), Status.FELL_BACK, status)
        age, stale = ages(values, origins, Step.of(self.time))
        status = np.where(stale & (status != Status.TOO_FEW_DATA), Status.STALE, status)
        results = {"mean": mean, "status": status.astype(np.int8), "age": age[-1].astype(np.int32)}
        if not self.levels:
            return results
        if prediction.quantiles is None:
            raise AodgridError("The model gave no quantiles, which quantiles= and thresholds= both need.")
        ordered = np.maximum(np.sort(prediction.quantiles[..., own], axis=0), floor)
        if self.quantiles:
            results["quantiles"] = at_levels(ordered, self.levels, self.quantiles).astype(
                self.dtype, copy=False
            )
        if self.thresholds:
            # In the data's own precision, a value that equals its threshold does not exceed it.
            limits = results["threshold"] = self.thresholds.values(values, origins).astype(self.dtype)
            results["exceedance"] = probabilities(ordered, self.levels, limits).astype(self.dtype)
        return results


def _for_each(blocks: Blocks, argument: object) -> list[object]:
    return [argument] * len(blocks.tiling.blocks)


def _flattened(column: xr.Variable) -> xr.Variable:
    """A future covariate with its times and any leads along one dimension, as blocks need it."""
    if "lead" not in column.dims:
        return column
    column = column.transpose("time", "lead", ...)
    return xr.Variable(("time", *column.dims[2:]), column.data.reshape(-1, *column.shape[2:]))


def _finite(values: np.ndarray) -> np.ndarray:
    copy = np.array(values, dtype=float, order="C")
    copy[np.isinf(copy)] = np.nan
    return copy


@dataclass(frozen=True, eq=False)
class _OneByOne(Fitted):
    """Applies what was fitted on a single series to each of many."""

    fitted: Fitted

    def predict(
        self, panel: Panel, origins: np.ndarray, horizon: int, quantiles: tuple[float, ...] = ()
    ) -> Prediction:
        alone = replace(panel, cells=None)
        parts = [
            self.fitted.predict(alone.take(slice(i, i + 1)), origins, horizon, quantiles)
            for i in range(panel.n_series)
        ]
        return join(parts, by_series=True)
