"""A netCDF-4 file at an address, read by h5py from bytes that were fetched before it took HDF5's lock."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np

from aodgrid.core.errors import require
from aodgrid.core.remote.errors import RemoteError
from aodgrid.products.fetched import Fetched, Span
from aodgrid.products.files import Header
from aodgrid.products.scout import Cursor, Scout

if TYPE_CHECKING:
    import h5py

# A group's path and a variable's name.
Place = tuple[str, str]
Index = tuple[int | slice, ...]

# The attributes by which netCDF-4 is laid on HDF5. The netCDF library shows none of them.
_HIDDEN = {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_NCProperties", "_nc3_strict"}
_HIDDEN |= {"_Netcdf4Dimid", "_Netcdf4Coordinates"}
_ONLY_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
# The prefix of a variable that has a dimension's name, but is not its coordinate.
_NOT_COORDINATE = "_nc4_non_coord_"
_FAILURES = (OSError, RuntimeError, LookupError, ValueError, TypeError, OverflowError, SystemError)


class RemoteHdf5:
    """A netCDF `Container`. ``locked`` holds HDF5's lock, and turns OSError into the error for damage."""

    def __init__(
        self, content: Fetched, locked: Callable[[], AbstractContextManager[None]], skipped: str
    ) -> None:
        h5py = require("h5py", "remote")
        self._content, self._locked, self._skipped = content, locked, skipped
        self._scout, self._view = Scout(content, skipped), _View(content)
        self._paths: dict[Place, str] = {}
        self._headers: dict[Place, Header] = {}
        with self._checked():
            self._file = h5py.File(self._view, "r")

    @contextmanager
    def _checked(self) -> Iterator[None]:
        with self._locked():
            try:
                yield
            except _FAILURES as error:
                raise self._view.failure or OSError(str(error)) from None
            # h5py can take a read that failed for an item that is absent.
            if self._view.failure is not None:
                raise self._view.failure

    def variables(self) -> list[Place]:
        with self._checked():
            self._paths = _variables(self._file, self._skipped)
        return list(self._paths)

    def attributes(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        self._scout.attributes("/")
        with self._checked():
            return _attributes(self._file, prefixes)

    def header(self, variable: Place) -> Header:
        if variable not in self._headers:
            self._scout.attributes(self._paths[variable])
            with self._checked():
                self._headers[variable] = _header(self._file, self._paths[variable])
        return self._headers[variable]

    def fetch(self, wanted: Sequence[tuple[Place, Index]]) -> None:
        self._scout.chunks(self._paths[place] for place, _ in wanted)
        with self._checked():
            spans = [
                span for place, index in wanted for span in _spans(self._file, self._paths[place], index)
            ]
        self._content.fetch(spans)

    def read(self, variable: Place, index: Index) -> np.ndarray:
        self.fetch([(variable, index)])
        with self._checked():
            return np.asarray(self._file[self._paths[variable]][(*index, ...)])

    def close(self) -> None:
        with self._locked():
            self._file.close()


class _View(Cursor):
    """The file as h5py sees it. It keeps a request's ``failure``, which h5py would take for damage."""

    failure: RemoteError | None = None

    def readinto(self, buffer: Any) -> int:
        try:
            data = self.read(len(buffer)) if self.failure is None else b""
        except RemoteError as error:
            self.failure, data = error, b""
        memoryview(buffer).cast("B")[:] = data.ljust(len(buffer), b"\0")
        return len(buffer)


def _variables(file: "h5py.File", skipped: str) -> dict[Place, str]:
    """The path of each numeric variable. A link to another place or file is never followed."""
    import h5py

    paths, groups = {}, [file["/"]]
    for group in groups:
        for name in group:
            if name != skipped and isinstance(group.get(name, getlink=True), h5py.HardLink):
                item = group[name]
                if isinstance(item, h5py.Group) and item not in groups:
                    groups.append(item)
                elif isinstance(item, h5py.Dataset) and _is_variable(item):
                    paths[group.name, name.removeprefix(_NOT_COORDINATE)] = item.name
    return paths


def _is_variable(item: "h5py.Dataset") -> bool:
    """Whether a dataset is numeric, has its values in this file, and is more than a dimension."""
    if item.dtype.kind not in "fiu" or item.dtype.metadata or item.external or item.is_virtual:
        return False
    return not (item.ndim == 1 and str(_as_netcdf(item.attrs.get("NAME", ""))).startswith(_ONLY_DIMENSION))


def _header(file: "h5py.File", place: str) -> Header:
    item = file[place]
    if "DIMENSION_LIST" in item.attrs:
        scales = [file[refs[0]].name if len(refs) else None for refs in item.attrs["DIMENSION_LIST"]]
    elif item.ndim > 1 and "_Netcdf4Coordinates" in item.attrs:
        # A variable with the name of its first dimension is that dimension's scale, and can have none itself.
        groups = [file[str(above)] for above in PurePosixPath(place).parents]
        held = [each for group in groups for each in group.values() if "_Netcdf4Dimid" in each.attrs]
        known = {int(each.attrs["_Netcdf4Dimid"]): each.name for each in held if each.is_scale}
        scales = [known.get(int(number)) for number in item.attrs["_Netcdf4Coordinates"]]
    else:
        scales = [place if item.ndim == 1 and item.is_scale else None] * item.ndim
    dims = [
        scale.rpartition("/")[2] if scale else f"phony_dim_{axis}_{size}"
        for axis, (scale, size) in enumerate(zip(scales, item.shape, strict=True))
    ]
    return Header(tuple(dims), item.shape, item.dtype, _attributes(item, ()))


def _attributes(item: "h5py.HLObject", prefixes: tuple[str, ...]) -> dict[str, Any]:
    names = [name for name in item.attrs if name.startswith(prefixes or "") and name not in _HIDDEN]
    return {name: _as_netcdf(item.attrs[name]) for name in names}


def _as_netcdf(value: Any) -> Any:
    """An attribute as the netCDF library gives it: text as ``str``, and one number as a scalar."""
    import h5py

    values = np.empty(0, value.dtype) if isinstance(value, h5py.Empty) else np.ravel(value)
    if values.dtype.kind in "SUO":
        texts = [each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in values]
        return texts if len(texts) > 1 else "".join(texts).replace("\0", "")
    return values[0] if values.size == 1 else values.astype(values.dtype.newbyteorder("="))


def _spans(file: "h5py.File", place: str, index: Index) -> list[Span]:
    """Where the stored values of a part of a dataset lie."""
    item = file[place]
    picked = [range(size)[each] for size, each in zip(item.shape, index, strict=False)]
    ends = [(each, each) if isinstance(each, int) else sorted((*each[:1], *each[-1:])) for each in picked]
    if not (item.size and all(ends)):
        return []
    if item.chunks is None:
        if (start := item.id.get_offset()) is None:
            return []
        first, last, row = (*ends[0], item.nbytes // len(item)) if ends else (0, 0, item.nbytes)
        return [(start + first * row, start + (last + 1) * row)]
    chunks: list[Any] = []
    item.id.chunk_iter(chunks.append)
    sides = item.chunks
    return [
        (chunk.byte_offset, chunk.byte_offset + chunk.size)
        for chunk in chunks
        if all(
            first - side < at <= last
            for (first, last), side, at in zip(ends, sides, chunk.chunk_offset, strict=False)
        )
    ]
