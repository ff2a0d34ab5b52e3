"""The datasets of a netCDF-4 granule. HDF5 verifies the checksum of every block that it inflates."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aodgrid.core.internals import NETCDF4_PYTHON_LOCK
from aodgrid.core.interrupts import uninterrupted
from aodgrid.products.files import MAX_DATASET_BYTES, GranuleError, Header, Part, unreadable, wrong_container

if TYPE_CHECKING:
    import netCDF4

_MAGIC = (b"\x89HDF\r\n\x1a\n", b"CDF")
_NOT_DATA = "METADATA"


class NetcdfFile:
    """A `GranuleFile` in netCDF. A leading ``time`` of one step is dropped.

    Groups are flattened. Datasets that share a name are each called ``<group>_<name>``, except in the root
    and in the group that ``owners`` gives for that name.
    """

    def __init__(self, path: str, owners: Mapping[str, str] | None = None) -> None:
        import netCDF4

        self.path = path
        try:
            with Path(path).open("rb") as file:
                start = file.read(512)
        except OSError as error:
            raise unreadable(path, error) from None
        if not start.startswith(_MAGIC):
            raise wrong_container(path, start, "HDF5 or netCDF")
        with self._checked():
            self._file = netCDF4.Dataset(path)
            self._file.set_auto_maskandscale(False)
            groups = [self._file]
            for group in groups:
                groups += [child for name, child in group.groups.items() if name != _NOT_DATA]
            held = [(group.path, *pair) for group in groups for pair in group.variables.items()]
            numeric = [(group, name, item) for group, name, item in held if _is_numeric(item)]
            names = flat_names([(group, name) for group, name, _ in numeric], owners)
            self._variables: dict[str, netCDF4.Variable] = dict(
                zip(names, (item for *_, item in numeric), strict=True)
            )

    @contextmanager
    def _checked(self) -> Iterator[None]:
        # HDF5 is not safe in threads, and xarray may be using it too.
        try:
            with uninterrupted(), NETCDF4_PYTHON_LOCK:
                yield
        except (OSError, RuntimeError, AttributeError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise GranuleError(self.path, f"is truncated or damaged ({reason})") from None

    @property
    def names(self) -> Collection[str]:
        return self._variables.keys()

    def attributes(self, *prefixes: str) -> dict[str, Any]:
        with self._checked():
            names = [name for name in self._file.ncattrs() if name.startswith(prefixes or "")]
            return {name: self._file.getncattr(name) for name in names}

    def header(self, name: str) -> Header:
        from netCDF4 import default_fillvals

        variable = self._variables[name]
        with self._checked():
            dims, shape, dtype, attrs = variable.dimensions, variable.shape, variable.dtype, variable.__dict__
        if math.prod(shape) * dtype.itemsize > MAX_DATASET_BYTES:
            raise GranuleError(self.path, f"is damaged or too large: {name} has the shape {shape}")
        if dtype.itemsize > 1:
            attrs.setdefault("_FillValue", dtype.type(default_fillvals[dtype.str[1:]]))
        first = int(dims[:1] == ("time",) and shape[0] == 1)
        return Header(dims[first:], shape[first:], dtype, attrs)

    def shape(self, name: str) -> tuple[int, ...]:
        return self.header(name).shape

    def read(self, name: str, part: Part = ()) -> np.ndarray:
        variable, rank = self._variables[name], len(self.shape(name))
        with self._checked():
            return np.asarray(variable[(0,) * (variable.ndim - rank) + part + (...,)])

    def close(self) -> None:
        with self._checked():
            self._file.close()


def flat_names(places: list[tuple[str, str]], owners: Mapping[str, str] | None = None) -> list[str]:
    """A name for each group's path and variable's name: the variable's own, unless another has it too."""
    times, owners = Counter(name for _, name in places), owners or {}
    return [
        name
        if times[name] == 1 or owners.get(name) == group
        else f"{group}/{name}".strip("/").replace("/", "_")
        for group, name in places
    ]


def _is_numeric(variable: "netCDF4.Variable") -> bool:
    return isinstance(variable.datatype, np.dtype) and variable.dtype.kind in "fiu"
