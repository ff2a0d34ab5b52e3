"""The datasets of a netCDF-4 granule. HDF5 verifies the checksum of every block that it inflates."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from aodgrid.core.internals import NETCDF4_PYTHON_LOCK
from aodgrid.core.interrupts import uninterrupted
from aodgrid.core.remote.address import is_remote
from aodgrid.products.fetched import Fetched
from aodgrid.products.files import MAX_DATASET_BYTES, GranuleError, Header, Part, unreadable, wrong_container
from aodgrid.products.hdf5 import Index, Place, RemoteHdf5

if TYPE_CHECKING:
    import netCDF4

_HDF5, _CLASSIC = b"\x89HDF\r\n\x1a\n", b"CDF"
_NOT_DATA = "METADATA"


class Container(Protocol):
    """A library's view of a netCDF file."""

    def variables(self) -> list[Place]:
        """The numeric variables, outside the groups of metadata."""

    def attributes(self, prefixes: tuple[str, ...]) -> dict[str, Any]: ...

    def header(self, variable: Place) -> Header: ...

    def read(self, variable: Place, index: Index) -> np.ndarray: ...

    def close(self) -> None: ...


class NetcdfFile:
    """A `GranuleFile` in netCDF. A leading ``time`` of one step is dropped.

    Groups are flattened. Datasets that share a name are each called ``<group>_<name>``, except in the root
    and in the group that ``owners`` gives for that name.
    """

    def __init__(self, path: str, owners: Mapping[str, str] | None = None) -> None:
        self.path = path
        with ExitStack() as stack:
            self._fetched = stack.enter_context(closing(Fetched(path))) if is_remote(path) else None
            self._container = stack.enter_context(closing(self._open()))
            places = self._container.variables()
            self._places = dict(zip(flat_names(places, owners), places, strict=True))
            self._close = stack.pop_all().close

    def _open(self) -> Container:
        fetched = self._fetched
        self.size, start = (
            _size_and_start(self.path) if fetched is None else (fetched.size, fetched.read(0, 512))
        )
        if not start.startswith((_HDF5, _CLASSIC)):
            if fetched is not None:
                fetched.confirm()
            raise wrong_container(self.path, start, "HDF5 or netCDF")
        locked = partial(_locked, self.path, fetched)
        if fetched is None:
            return _Library(self.path, None, locked)
        if start.startswith(_HDF5):
            return RemoteHdf5(fetched, locked, _NOT_DATA)
        fetched.fetch([(0, fetched.size)])
        return _Library("in memory", fetched.read(0, fetched.size), locked)

    @property
    def names(self) -> Collection[str]:
        return self._places.keys()

    def attributes(self, *prefixes: str) -> dict[str, Any]:
        return self._container.attributes(prefixes)

    def header(self, name: str) -> Header:
        from netCDF4 import default_fillvals

        stored = self._container.header(self._places[name])
        dims, shape, dtype, attrs = stored.dims, stored.shape, stored.dtype, dict(stored.attrs)
        if math.prod(shape) * dtype.itemsize > MAX_DATASET_BYTES:
            raise GranuleError(self.path, f"is damaged or too large: {name} has the shape {shape}")
        if dtype.itemsize > 1:
            attrs.setdefault("_FillValue", dtype.type(default_fillvals[dtype.str[1:]]))
        first = int(dims[:1] == ("time",) and shape[0] == 1)
        return Header(dims[first:], shape[first:], dtype, attrs)

    def shape(self, name: str) -> tuple[int, ...]:
        return self.header(name).shape

    def read(self, name: str, part: Part = ()) -> np.ndarray:
        return self._container.read(*self._located(name, part))

    def fetch(self, parts: Mapping[str, Part]) -> None:
        if isinstance(self._container, RemoteHdf5):
            self._container.fetch([self._located(name, part) for name, part in parts.items()])

    def _located(self, name: str, part: Part) -> tuple[Place, Index]:
        place, rank = self._places[name], len(self.shape(name))
        return place, (0,) * (len(self._container.header(place).shape) - rank) + part

    def close(self) -> None:
        self._close()


class _Library:
    """A `Container` that the netCDF library reads, from a disk or from ``memory``."""

    def __init__(
        self, path: str, memory: bytes | None, locked: Callable[[], AbstractContextManager[None]]
    ) -> None:
        import netCDF4

        self._locked = locked
        self._variables: dict[Place, netCDF4.Variable] = {}
        self._headers: dict[Place, Header] = {}
        with locked():
            self._file = netCDF4.Dataset(path) if memory is None else netCDF4.Dataset(path, memory=memory)
            self._file.set_auto_maskandscale(False)

    def variables(self) -> list[Place]:
        with self._locked():
            groups = [self._file]
            for group in groups:
                groups += [child for name, child in group.groups.items() if name != _NOT_DATA]
                held = group.variables.items()
                self._variables |= {(group.path, name): item for name, item in held if _is_numeric(item)}
        return list(self._variables)

    def attributes(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        with self._locked():
            names = [name for name in self._file.ncattrs() if name.startswith(prefixes or "")]
            return {name: self._file.getncattr(name) for name in names}

    def header(self, variable: Place) -> Header:
        if variable not in self._headers:
            item = self._variables[variable]
            with self._locked():
                self._headers[variable] = Header(item.dimensions, item.shape, item.dtype, item.__dict__)
        return self._headers[variable]

    def read(self, variable: Place, index: Index) -> np.ndarray:
        with self._locked():
            return np.asarray(self._variables[variable][(*index, ...)])

    def close(self) -> None:
        with self._locked():
            self._file.close()


@contextmanager
def _locked(path: str, fetched: Fetched | None) -> Iterator[None]:
    # HDF5 is not safe in threads, and xarray may be using it too.
    try:
        with uninterrupted(), NETCDF4_PYTHON_LOCK:
            yield
    except (OSError, RuntimeError, AttributeError, UnicodeError) as error:
        if fetched is not None:
            fetched.confirm()
        reason = getattr(error, "strerror", None) or error
        raise GranuleError(path, f"is truncated or damaged ({reason})") from None


def _size_and_start(path: str) -> tuple[int, bytes]:
    try:
        with Path(path).open("rb") as file:
            return os.fstat(file.fileno()).st_size, file.read(512)
    except OSError as error:
        raise unreadable(path, error) from None


def flat_names(places: list[Place], owners: Mapping[str, str] | None = None) -> list[str]:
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
