"""What all figures share: their size, colours, colour scales and labels."""

import math
import re
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypedDict

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure

from aodgrid.core.aliases import AOD
from aodgrid.core.errors import AodgridError, suggestion
from aodgrid.core.marks import OBSERVATION_AGE, upper_bound_note
from aodgrid.core.quantity import LOWEST_RETRIEVAL, is_aod, is_signed
from aodgrid.core.step import Step
from aodgrid.core.thresholds import threshold_text
from aodgrid.core.time import noted_step
from aodgrid.models.base import Status

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GAP = "0.8"
MAX_PANELS = 24
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Options = ParamSpec("Options")


class LineStyle(TypedDict):
    color: str
    linestyle: str


class ColourOptions(TypedDict, total=False):
    """What users may say of a colour scale."""

    vmin: float | None
    vmax: float | None
    cmap: str | Colormap | None
    center: bool | None


class ColourScale(TypedDict):
    cmap: Colormap
    vmin: float
    vmax: float


class _Figure(Figure):
    def _repr_html_(self) -> str | None:
        # Jupyter draws a returned figure, and would draw it again at the end of the cell if it stayed open.
        if "inline" in plt.get_backend():
            plt.close(self)
        return super()._repr_html_()  # type: ignore[misc]


def new_figure(width: float, height: float, layout: str = "constrained") -> Figure:
    """A new pyplot figure of this size in inches."""
    return plt.figure(figsize=(width, height), layout=layout, FigureClass=_Figure)


def noting_upper_bound(
    plot: Callable[Concatenate[xr.Dataset | xr.DataArray, Options], Figure],
) -> Callable[Concatenate[xr.Dataset | xr.DataArray, Options], Figure]:
    """Makes a figure say at its foot if its data come from a backtest that knew its covariates' future."""

    @wraps(plot)
    def noting(data: xr.Dataset | xr.DataArray, /, *args: Options.args, **options: Options.kwargs) -> Figure:
        figure = plot(data, *args, **options)
        note = textwrap.fill(literal(upper_bound_note(data)), int(14 * figure.get_figwidth()))
        if note not in (held := figure.get_supxlabel()):
            figure.supxlabel(f"{held}\n{note}".strip(), fontsize=8, color="0.3")
        return figure

    return noting


def one_panel(ax: Axes | None, width: float = 8, height: float = 3.6) -> tuple[Figure, Axes]:
    """The user's axes, or new ones."""
    ax = ax or new_figure(width, height).add_subplot()
    return ax.figure.figure, ax


def panel_grid(count: int, most_columns: int) -> tuple[int, int]:
    """Rows and columns for ``count`` panels, with as few empty places as can be."""
    if count > MAX_PANELS:
        raise AodgridError(
            f"That would be {count} panels; the limit is {MAX_PANELS}. Select fewer with .sel()."
        )
    rows = math.ceil(count / most_columns)
    return rows, math.ceil(count / rows)


def line_style(number: int) -> LineStyle:
    """A colour for the line of this number, and a dash once the colours run out."""
    turn, place = divmod(number, len(COLOURS))
    return {"color": COLOURS[place], "linestyle": ("-", "--", ":", "-.")[turn % 4]}


def quantity(array: xr.DataArray, width: int = 42) -> str:
    """An axis label: the quantity's name, and its units unless it has none."""
    name = str(array.attrs.get("long_name") or array.name)
    name = name.replace("aerosol optical depth", "AOD")
    if is_aod(array) and (name == AOD or len(name) > 60):
        name = "AOD at 550 nm" if array.name == AOD else "AOD"
    text = f"{name} ({units})" if (units := _units(array)) else name
    is_prose = " " in name or (name.isalpha() and "long_name" in array.attrs and name.islower())
    return textwrap.fill(literal(text[:1].upper() + text[1:] if is_prose else text), width)


def panel_label(series: str, array: xr.DataArray) -> str:
    """An axis label with the name of the series, if it has one, above the quantity."""
    return f"{series}\n{quantity(array, 22)}" if series else quantity(array)


def event_label(threshold: float | str, array: xr.DataArray | None = None) -> str:
    """``above 0.5``, with any units of ``array``, or ``above p90``."""
    text = threshold_text(threshold)
    units = "" if array is None or text.startswith("p") else _units(array)
    return literal(f"above {text} {units}".strip())


def _units(array: xr.DataArray) -> str:
    """CF's units as print sets them, with raised powers. Empty for a pure number."""
    units = str(array.attrs.get("units", "1"))
    if units.lower() in ("1", "none"):
        return ""
    power = r"(?<=[a-z])\^?(-?\d)(?![\w.])"
    return re.sub(power, lambda found: found[1].translate(_RAISED), units.replace("degC", "°C"))


def short_label(array: xr.DataArray) -> str:
    """The name of the variable above its units, for a small panel."""
    units = _units(array)
    return literal(textwrap.fill(str(array.name), 18) + f"\n({units})" * bool(units))


def literal(text: object) -> str:
    """Users' text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def date_label(stamp: np.datetime64 | pd.Timestamp, own: Step | None) -> str:
    """A period's start, written no finer than the step."""
    stamp = pd.Timestamp(stamp)
    step = own or Step.named("D" if stamp == stamp.normalize() else "h")
    if step.months >= 12 and stamp.month == 1:
        return f"{stamp:%Y}"
    if step.months == 3:
        return f"{stamp:%b}–{stamp + pd.DateOffset(months=2):%b %Y}"
    return (
        f"{stamp:%b %Y}"
        if step.by_month
        else f"{stamp:%Y-%m-%d}"
        if not step.subdaily
        else f"{stamp:%Y-%m-%d %H:%M}"
    )


def last_observation(forecast: xr.Dataset, array: xr.DataArray) -> str:
    """When the newest observation behind a forecast was made, and how many of its series are stale."""
    step = noted_step(array["time"]) if "time" in array.coords else None
    if step is None or not {OBSERVATION_AGE, "init"} <= set(forecast.variables):
        return ""
    ages = forecast[OBSERVATION_AGE].to_numpy()
    if not (ages := ages[ages >= 0]).size:
        return ""
    last = step.shift(pd.DatetimeIndex(forecast["init"].to_numpy().ravel()), -int(ages.min()))[0]
    stale = int((forecast["status"] == Status.STALE).sum()) if "status" in forecast else 0
    warning = " (stale)" if stale == ages.size else f" ({stale:,} of {ages.size:,} series are stale)"
    return f"Last observation: {date_label(last, step)}{warning if stale else ''}"


def colour_scale(
    array: xr.DataArray,
    vmin: float | None = None,
    vmax: float | None = None,
    cmap: str | Colormap | None = None,
    center: bool | None = None,
) -> tuple[ColourScale, str]:
    """Colour options for a mesh, and which ends of the colour bar to extend.

    The scale spans the 1st to the 99th percentile. Quantities that take both signs are centred on zero.
    """
    values = array.to_numpy().astype(float)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [1, 99]) if values.size else (0.0, 1.0)
    if is_chance := str(array.name).endswith(("_exceedance", "_share_above")):
        low, high = 0.0, 1.0
    if center is None:
        difference = is_signed(array) or str(array.name).startswith(("bias", "slope", "skill", "brier_skill"))
        # Retrievals in clean air go a little below zero.
        least = min(-0.25 * abs(high), LOWEST_RETRIEVAL if is_aod(array) else 0)
        center = not is_chance and (low < least or (difference and (low < 0 or high < 20)))
    if center:
        given = [abs(end) for end in (vmin, vmax) if end is not None]
        high = max(given or (abs(low), abs(high))) or 1.0
        low = -high
    elif is_aod(array) and high > 0:
        low = 0.0
    low, high = (low if vmin is None else vmin), (high if vmax is None else vmax)
    if low >= high and (vmin, vmax) != (None, None):
        raise AodgridError(f"The colours would run from {low:.3g} to {high:.3g}. Give a vmin below vmax.")
    if isinstance(cmap, str) and cmap not in plt.colormaps:
        raise AodgridError(f"Unknown cmap {cmap!r}. {suggestion(cmap, plt.colormaps) or 'Try viridis.'}")
    below, above = (values < low).any(), (values > high).any()
    colours = plt.get_cmap(
        cmap or ("RdBu_r" if center else "PuRd" if is_chance else "YlOrBr" if is_aod(array) else "viridis")
    )
    extend = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
    return {"cmap": colours, "vmin": low, "vmax": high}, extend


def stacked(count: int, ax: Axes | None = None, height: float = 1.9) -> tuple[Figure, list[Axes]]:
    """Panels above one another that share a time axis. The user's axes can stand in for a single one."""
    if count == 1:
        figure, ax = one_panel(ax)
        return figure, [ax]
    if ax is not None:
        raise AodgridError(
            f"ax= holds one panel, but this figure has {count}. Select one series with .sel()."
        )
    panel_grid(count, 1)
    figure = new_figure(8, 0.6 + height * count)
    return figure, list(figure.subplots(count, sharex=True))


def finish(ax: Axes, xlabel: str = "", ylabel: str = "", *, legend: bool = True) -> None:
    """Label a chart, and put its legend above it, where it hides no data."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    labels = ax.get_legend_handles_labels()[1]
    if legend and len(labels) > 1:
        room = 11 * ax.figure.figure.get_figwidth() * ax.get_position().width / 0.775
        columns = max(int(room // (max(map(len, labels)) + 6)), 1)
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            frameon=False,
            fontsize=9,
            borderaxespad=0.2,
        )
