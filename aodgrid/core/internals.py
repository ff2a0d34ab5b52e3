"""All that aodgrid uses of other libraries beyond their documented interfaces.

A new release of a library may move any of it. The imports stand in ``internals.pyi``, so each waits for its
first use, and ruff refuses them in any other file. ``kernels/compiler.py`` subclasses two of numba's.
"""

from collections.abc import Hashable, Mapping

import xarray as xr

from aodgrid.core.imports import attach_stub

__getattr__ = attach_stub(__name__, __file__)[0]


def is_loaded(variable: xr.Variable) -> bool:
    """Whether the values are in memory, so that using them reads no file."""
    return variable._in_memory


def with_variables(ds: xr.Dataset, changed: Mapping[Hashable, xr.Variable]) -> xr.Dataset:
    """``ds.assign`` for variables that keep their shapes, without its slow alignment."""
    return ds._replace(variables={**ds.variables, **changed})
