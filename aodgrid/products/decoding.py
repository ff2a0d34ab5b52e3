"""From stored numbers to screened physical values: the one path that every product takes."""

import math
from dataclasses import replace

import numpy as np

from aodgrid.core.errors import suggestion
from aodgrid.core.packing import Packing
from aodgrid.core.quantity import is_flag
from aodgrid.products.files import GranuleError, GranuleFile, Header, Part
from aodgrid.products.record import Product, Source, Unpacking

# No range is wider than float32's, which keeps infinities out.
_HUGE = 3e38


def holds_codes(name: str, header: Header) -> bool:
    """Whether a dataset holds codes or bits. Their declared ranges are often wrong, so none is applied."""
    return (
        header.dtype.kind in "iu" and header.attrs.get("scale_factor", 1) == 1 and is_flag(name, header.attrs)
    )


def packing_of(file: GranuleFile, source: Source, unpacking: Unpacking) -> Packing:
    """How a dataset is packed, by its attributes under the product's rule."""
    header = header_of(file, source.dataset)
    stated = Packing.stated(header.attrs, header.dtype)
    scale, low, high = stated.scale, stated.low, stated.high
    if holds_codes(source.dataset, header):
        low, high = -np.inf, np.inf
    has_scale = header.dtype.kind == "f" or np.ravel(header.attrs.get("scale_factor", "")).dtype.kind in "fiu"
    # Attributes have no checksum, but the scale of every known layer is a round number.
    plausible = not source.packed or (has_scale and math.isclose(scale, float(f"{scale:.1e}"), rel_tol=1e-6))
    if not (plausible and 1e-20 < abs(scale) < 1e20 and abs(stated.offset) < 1e20):
        raise GranuleError(
            file.path, f"is damaged: {source.dataset} has no usable scale_factor or add_offset"
        )
    if source.packed and not stated.fills and np.isinf(low):
        raise GranuleError(file.path, f"is damaged: {source.dataset} does not say which values are missing")
    scale, offset = unpacking(scale, stated.offset, header.attrs)
    return replace(
        stated, scale=scale, offset=offset, low=max(low, source.least, -_HUGE), high=min(high, _HUGE)
    )


def native(stored: np.ndarray) -> np.ndarray:
    """The values, contiguous and in this machine's byte order."""
    return np.asarray(stored, stored.dtype.newbyteorder("="), order="C")


def header_of(file: GranuleFile, name: str) -> Header:
    """A dataset's header, or an error that offers the nearest names."""
    return file.header(_held(file, name))


def shape_of(file: GranuleFile, name: str) -> tuple[int, ...]:
    """A dataset's shape, or an error that offers the nearest names."""
    return file.shape(_held(file, name))


def _held(file: GranuleFile, name: str) -> str:
    if name not in file.names:
        if not file.names:
            raise GranuleError(file.path, "holds no datasets")
        fix = f"{suggestion(name, file.names)} Choose another layer= or qa=, or download the whole granule."
        raise GranuleError(file.path, f"has no dataset {name!r}", fix.strip())
    return name


def band_axis(file: GranuleFile, source: Source, product: Product) -> int | None:
    """The axis from which a source takes its band, if it takes one."""
    if source.band is None:
        return None
    shape = shape_of(file, source.dataset)
    if len(shape) == 3 and source.band < shape[axis := product.geometry.band_axis(file, source.dataset)]:
        return axis
    fix = "Choose a band that it has, counted from 0."
    raise GranuleError(file.path, f"has no band {source.band} in {source.dataset} {shape}", fix)


def map_shape(file: GranuleFile, source: Source, product: Product) -> tuple[int, ...]:
    """The shape of a source's values."""
    bands = band_axis(file, source, product)
    return tuple(size for axis, size in enumerate(shape_of(file, source.dataset)) if axis != bands)


def stored_part(file: GranuleFile, source: Source, product: Product, part: Part) -> Part:
    """The part of a dataset that holds a ``part`` of a source's rows and columns."""
    if source.band is None or (axis := band_axis(file, source, product)) is None:
        return part
    spans = [*part, slice(None), slice(None)][:2]
    spans.insert(axis, slice(source.band, source.band + 1))
    return tuple(spans)


def read_stored(file: GranuleFile, source: Source, product: Product, part: Part = ()) -> np.ndarray:
    """A source's stored values, or those in a ``part`` of its rows and columns."""
    stored = file.read(_held(file, source.dataset), stored_part(file, source, product, part))
    return stored if source.band is None else stored.squeeze(band_axis(file, source, product))


def read_flags(
    file: GranuleFile, source: Source, shape: tuple[int, ...], part: Part = ()
) -> list[np.ndarray]:
    """The flags that screen a source of this shape: none, if it needs no screening."""
    screen = source.screen
    if screen is None or (screen.applied and not all(name in file.names for name in screen.flags)):
        return []
    for name in screen.flags:
        require_shape(file, name, shape_of(file, name), shape[: max(len(file.shape(name)), 2)])
    return [file.read(name, part) for name in screen.flags]


def read_values(file: GranuleFile, source: Source, product: Product, part: Part = ()) -> np.ndarray:
    """A source's physical values, NaN where they are missing or fail its screen."""
    return packing_of(file, source, product.unpacking).unpack(*_read_screened(file, source, product, part))


def read_pixels(
    file: GranuleFile, source: Source, product: Product, part: Part
) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices in ``part`` of a map's screened values, and those values. No others are unpacked."""
    packing = packing_of(file, source, product.unpacking)
    stored, keep = _read_screened(file, source, product, part)
    pixels = np.flatnonzero(packing.present(stored) if keep is None else keep)
    values = packing.unpack(stored.take(pixels))
    return pixels[values == values], values[values == values]


def _read_screened(
    file: GranuleFile, source: Source, product: Product, part: Part
) -> tuple[np.ndarray, np.ndarray | None]:
    """A source's stored values, and which of them pass its screen, if it has one."""
    stored = native(read_stored(file, source, product, part))
    flags = read_flags(file, source, map_shape(file, source, product)[:2] if part else stored.shape, part)
    if not flags or source.screen is None:
        return stored, None
    keep = source.screen.keep(*map(native, flags))
    return stored, keep.reshape(keep.shape + (1,) * (stored.ndim - keep.ndim))


def require_shape(file: GranuleFile, name: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    """Refuse a dataset that does not lie on the granule's pixels."""
    if shape != expected:
        fix = "Choose a layer with one value for each pixel, or download the file again."
        raise GranuleError(file.path, f"has {name} in the shape {shape}, not {expected}", fix)
