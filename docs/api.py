"""Write api.md from the signatures and docstrings: python docs/api.py"""

import inspect
from pathlib import Path

import xarray as xr

import aodgrid
import aodgrid.models

INTRODUCTION = """# API reference

`help(ag.open_cube)`, or `ds.aod.forecast?` in Jupyter, gives the parameters, the result and an example.

Methods that select, average, summarise or export act on every variable. The others work on `var=` if it is
given, else `aod550`, else a variable called `aod` in any letter case, else the only one. They accept
anyone's xarray data: `latitude` and `longitude`, descending latitude, longitudes from 0 to 360, mid-month
stamps, absent rows, any order of dimensions, NumPy or Dask. Errors that you can fix are
`aodgrid.AodgridError`.

## Type checking and completion

mypy, Pyright and editors know every name on this page, with its arguments and its result. xarray cannot tell
them what `ds.aod` is, so write `ag.AodAccessor(ds)` for the same object where you want its calls checked:

```python
import xarray as xr

import aodgrid as ag


def outlook(cube: xr.Dataset) -> xr.Dataset:
    series = ag.AodAccessor(cube).region_mean("Ghana")
    model: ag.FittedModel = ag.AodAccessor(series).fit(3, ag.models.Arima(order=(1, 0, 1)))
    return model.forecast(series)
```

Keywords that go to `**options` are checked only when the call runs. To have a model's options checked sooner,
pass an object from `ag.models` as above.
"""


def row(name, item):
    signature = inspect.signature(item)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    call = name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    summary = " ".join(inspect.getdoc(item).split("\n\n")[0].split()).replace("``", "`")
    return f"| `{call}` | {summary} |"


def section(title, owner, names):
    members = {name: getattr(owner, name) for name in names if not name.startswith("_")}
    rows = [
        row(name, item)
        for name, item in members.items()
        if callable(item) and name not in ("AodgridError", "Calibration", "FittedModel", "Status")
    ]
    return "\n".join([f"## {title}", "", "| Call | Does |", "|---|---|", *rows, ""])


def reference():
    accessor = xr.Dataset().aod
    sections = (
        section("Functions", aodgrid, aodgrid.__all__),
        section("The accessor `.aod`", accessor, vars(type(accessor))),
        section("Figures, under `.aod.plot`", accessor.plot, vars(type(accessor.plot))),
        section("A fitted model", aodgrid.FittedModel, vars(aodgrid.FittedModel)),
        section("A calibration", aodgrid.Calibration, vars(aodgrid.Calibration)),
        section("Models, in `aodgrid.models`", aodgrid.models, dir(aodgrid.models)),
    )
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
