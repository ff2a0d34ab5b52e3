"""One granule as a lazy Dataset in its own geometry."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from aodgrid.core.errors import AodgridError
from aodgrid.core.lazy import Unread
from aodgrid.core.packing import Packing
from aodgrid.core.remote.address import Address, StorageOptions, checked_options, is_remote
from aodgrid.core.types import Attrs
from aodgrid.products.decoding import band_axis, header_of, holds_codes, native, read_stored, read_values
from aodgrid.products.files import GranuleError, GranuleFile
from aodgrid.products.geometries.placing import CLOCKS, sizes_of
from aodgrid.products.hdf4.file import Hdf4File
from aodgrid.products.layers import choose_variables, describe
from aodgrid.products.nasa import short_names
from aodgrid.products.netcdf import NetcdfFile
from aodgrid.products.record import Granule, Product, Source
from aodgrid.products.registry import PRODUCTS, identify, is_granule
from aodgrid.products.unread import refuse_unscreened

_OWN_NAME = re.compile(r'LOCALGRANULEID\s[^"]{0,200}"([^"]+)"')


def open_granule(
    source: object, layer: str | Iterable[str] | None, qa: str, storage_options: StorageOptions | None = None
) -> xr.Dataset:
    """The Dataset that the xarray engine returns."""
    if not isinstance(source, str | os.PathLike):
        raise AodgridError(f"The aodgrid engine needs the path of a granule, not a {type(source).__name__}.")
    path = os.fspath(source)
    granule = _identify(
        Address.of(path).given(checked_options(storage_options))
        if is_remote(path)
        else str(Path(path).expanduser().absolute())
    )
    product = PRODUCTS[granule.product]
    with closing(product.open(granule.path)) as file:
        if not file.names:
            raise GranuleError(file.path, "holds no datasets")
        variables = {
            name: _variable(file, product, Source(name)) for name in file.names if name not in CLOCKS
        }
        if product.layers:
            for chosen in choose_variables(product, layer, qa, lambda: nullcontext(file)):
                # A subset may lack the main layer, and still opens.
                if layer is not None or chosen.source.dataset in file.names:
                    variables[chosen.name] = _variable(file, product, chosen.source, chosen.attrs)
        ds = _dataset(file, *product.geometry.place(variables, file, granule, partial(_lazy, file, product)))
    platforms = granule.platform.split("+")
    name = short_names(product.name, platforms)[0]
    attrs = {"product": name, "collection": granule.collection, "platform": ", ".join(platforms), "qa": qa}
    return ds.assign_attrs(
        attrs | ({"near_real_time": "the whole granule"} if granule.near_real_time else {})
    )


def _identify(path: str) -> Granule:
    """The granule by its name or, if it was renamed, by the name in its metadata."""
    if is_granule(path):
        return identify(path)
    refuse_unscreened(path)
    with closing(Hdf4File(path) if path.lower().endswith(".hdf") else NetcdfFile(path)) as file:
        attrs = file.attributes("CoreMetadata", "id", "product_name", "dataset_name")
    names = [
        f"{attrs.get('id')}.nc",
        *(str(attrs.get(key)) for key in ("product_name", "dataset_name")),
        *_OWN_NAME.findall(str(attrs.get("CoreMetadata.0"))),
    ]
    return identify(next(filter(is_granule, names), path))._replace(path=path)


class _LastFile:
    """The netCDF granule that was read last, kept open: opening one takes longer than reading a dataset."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held: dict[tuple[str, int, int], GranuleFile] = {}

    @contextmanager
    def opened(self, path: str, product: Product) -> Iterator[GranuleFile]:
        if product.open is Hdf4File or not Path(path).is_file():
            with closing(product.open(path)) as file:
                yield file
            return
        key = path, Path(path).stat().st_mtime_ns, os.getpid()
        with self._lock:
            if key not in self._held:
                self.close()
                self._held[key] = product.open(path)
            yield self._held[key]

    def close(self) -> None:
        with self._lock:
            while self._held:
                self._held.popitem()[1].close()


_LAST = _LastFile()


def release() -> None:
    """Close the file that reading left open."""
    _LAST.close()


@dataclass(eq=False)
class _Dataset(Unread):
    """An array that opens its granule when it is indexed."""

    path: str
    product: str
    whole: Callable[[GranuleFile], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self, spans: tuple[slice, ...]) -> np.ndarray:
        with _LAST.opened(self.path, PRODUCTS[self.product]) as file:
            return np.array(self.whole(file).reshape(self.shape)[spans])


def _lazy(
    file: GranuleFile,
    product: Product,
    read: Callable[..., np.ndarray],
    sizes: list[tuple[str, int]],
    dtype: DTypeLike,
    attrs: Attrs,
) -> xr.Variable:
    dims, shape = tuple(dim for dim, _ in sizes), tuple(size for _, size in sizes)
    array = _Dataset(file.path, product.name, read, shape, np.dtype(dtype)).lazily()
    return xr.Variable(dims, array, dict(attrs), {"preferred_chunks": dict(sizes)})


def _variable(file: GranuleFile, product: Product, source: Source, attrs: Attrs | None = None) -> xr.Variable:
    header, sizes = header_of(file, source.dataset), sizes_of(file, source.dataset)
    if (axis := band_axis(file, source, product)) is not None:
        del sizes[axis]
    if holds_codes(source.dataset, header):
        read: Callable[..., np.ndarray] = partial(_read_flag, source=source, product=product)
        return _lazy(file, product, read, sizes, header.dtype.newbyteorder("="), describe(header))
    read = partial(read_values, source=source, product=product)
    return _lazy(file, product, read, sizes, Packing.dtype(header.dtype), attrs or describe(header))


def _read_flag(file: GranuleFile, source: Source, product: Product) -> np.ndarray:
    return native(read_stored(file, source, product))


def _dataset(
    file: GranuleFile, variables: Mapping[str, xr.Variable], coords: Mapping[str, object]
) -> xr.Dataset:
    """The variables together. Those that number a dimension are plain indices, so they are left out."""
    dims = {dim for variable in variables.values() for dim in variable.dims}
    try:
        return xr.Dataset({name: item for name, item in variables.items() if name not in dims}, coords)
    except ValueError as error:
        raise GranuleError(file.path, f"is damaged: its datasets do not fit together ({error})") from None
