"""Writing HDF4 files the way NASA's MODIS software does."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from pyhdf.SD import SD, SDC

from aodgrid.core.types import Attrs

NOTICE = "Simulated by aodgrid. These are not measurements."


@dataclass(frozen=True, eq=False)
class StoredDataset:
    """A dataset as it is stored. Its fill and valid range take the type of its values."""

    name: str
    stored: np.ndarray
    dims: tuple[str, ...]
    fill: float | None = None
    valid: tuple[float, float] | None = None
    scale: float | None = None
    attrs: Attrs = field(default_factory=dict)


def pack(values: np.ndarray, keep: np.ndarray, fill: int, scale: float = 0.001) -> np.ndarray:
    """Physical values as 16-bit integers, with ``fill`` wherever ``keep`` is False."""
    return np.where(keep, np.rint(values / scale), fill).astype(np.int16)


def modis_name(
    product: str,
    time: pd.Timestamp,
    place: str = "",
    collection: str = "061",
    suffix: str = "hdf",
    near_real_time: bool = False,
) -> str:
    """A granule's file name at NASA. ``place`` is a swath's time of day or a tile."""
    produced = "nrt" if near_real_time else f"{time + pd.Timedelta(days=1):%Y%j%H%M%S}"
    return ".".join(filter(None, (product, f"A{time:%Y%j}", place, collection, produced, suffix)))


def odl(**objects: object) -> str:
    """Inventory metadata in the Object Description Language."""
    body = "".join(
        f"  OBJECT = {name}\n    NUM_VAL = 1\n    VALUE = {value}\n  END_OBJECT = {name}\n"
        for name, value in objects.items()
    )
    return f"GROUP = INVENTORYMETADATA\n{body}END_GROUP = INVENTORYMETADATA\nEND\n"


def write_hdf4(path: Path, layers: Iterable[StoredDataset], attrs: Attrs, *, level: int = 1) -> Path:
    """Write the layers, deflated at ``level`` unless it is 0, and mark the file as simulated."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = SD(str(path), SDC.WRITE | SDC.CREATE | SDC.TRUNC)
    try:
        for layer in layers:
            _write_layer(file, layer, level)
        for name, value in {**attrs, "simulated": NOTICE}.items():
            setattr(file, name, value)
    finally:
        file.end()
    return path


def _write_layer(file: SD, layer: StoredDataset, level: int) -> None:
    dataset = file.create(layer.name, getattr(SDC, layer.stored.dtype.name.upper()), layer.stored.shape)
    for axis, name in enumerate(layer.dims):
        dataset.dim(axis).setname(name)
    if layer.valid is not None:
        dataset.setrange(*layer.valid)
    if layer.fill is not None:
        dataset.setfillvalue(layer.fill)
    scaling = {} if layer.scale is None else {"scale_factor": layer.scale, "add_offset": 0.0}
    for name, value in {**scaling, **layer.attrs}.items():
        setattr(dataset, name, value)
    if level:
        dataset.setcompress(SDC.COMP_DEFLATE, level)
    dataset[:] = layer.stored
    dataset.endaccess()
