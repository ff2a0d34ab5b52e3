"""A part of an HDF5 dataset whose chunks are deflated. libdeflate is faster than HDF5, and needs no lock."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import deflate
import numpy as np

from aodgrid.products.files import MAX_DATASET_BYTES

if TYPE_CHECKING:
    import h5py

Index = tuple[int | slice, ...]

# HDF5's numbers for its filters.
_DEFLATE, _SHUFFLE = 1, 2


def spans_of(shape: tuple[int, ...], index: Index) -> list[range]:
    """The indices along each axis that ``index`` picks."""
    picked = [
        range(size)[each] for size, each in zip(shape, (*index, *[slice(None)] * len(shape)), strict=False)
    ]
    return [range(each, each + 1) if isinstance(each, int) else each for each in picked]


def chunks_within(item: "h5py.Dataset", spans: list[range]) -> list[Any]:
    """h5py's records of the stored chunks that hold some of these indices, of which there must be some."""
    chunks: list[Any] = []
    item.id.chunk_iter(chunks.append)
    ends = [
        (min(span[0], span[-1]) - side, max(span[0], span[-1]))
        for span, side in zip(spans, item.chunks, strict=True)
    ]
    return [
        chunk
        for chunk in chunks
        if all(before < at <= last for (before, last), at in zip(ends, chunk.chunk_offset, strict=True))
    ]


@dataclass(frozen=True, eq=False)
class Deflated:
    """The compressed ``streams`` of some chunks by their first indices, and the ``spans`` that are wanted."""

    streams: dict[tuple[int, ...], bytes]
    spans: list[range]
    chunk: tuple[int, ...]
    fill: np.ndarray
    is_shuffled: bool

    @classmethod
    def of(cls, item: "h5py.Dataset", index: Index) -> Self | None:
        """Read the streams, unless the dataset is stored in another way or the part has strides."""
        settings, spans = item.id.get_create_plist(), spans_of(item.shape, index)
        filters = [settings.get_filter(n)[0] for n in range(settings.get_nfilters())]
        if filters not in ([_DEFLATE], [_SHUFFLE, _DEFLATE]) or not all(s and s.step == 1 for s in spans):
            return None
        chunks = chunks_within(item, spans)
        if math.prod(item.chunks) * item.dtype.itemsize > MAX_DATASET_BYTES or any(
            chunk.size > MAX_DATASET_BYTES for chunk in chunks
        ):
            raise OSError("a chunk is too large")
        # A chunk may have skipped a filter.
        if any(chunk.filter_mask for chunk in chunks):
            return None
        streams = {chunk.chunk_offset: item.id.read_direct_chunk(chunk.chunk_offset)[1] for chunk in chunks}
        return cls(streams, spans, item.chunks, np.array(item.fillvalue, item.dtype), len(filters) > 1)

    def inflated(self) -> np.ndarray:
        """The values, with an axis for each span. It raises OSError for a chunk that fails its checksum."""
        dtype, pairs = self.fill.dtype, list(zip(self.spans, self.chunk, strict=True))
        values, size = np.empty(tuple(map(len, self.spans)), dtype), math.prod(self.chunk) * dtype.itemsize
        if len(self.streams) < math.prod(span[-1] // side - span[0] // side + 1 for span, side in pairs):
            values[...] = self.fill
        for first, stream in self.streams.items():
            try:
                data = np.frombuffer(deflate.zlib_decompress(stream, size), np.uint8)
            except deflate.DeflateError:
                raise OSError("a compressed block is corrupt or fails its checksum") from None
            if data.size != size:
                raise OSError("a compressed block is too short")
            if self.is_shuffled and dtype.itemsize > 1:
                data = np.stack([*data.reshape(dtype.itemsize, -1)], axis=1)
            inside, place = [], []
            for (span, side), at in zip(pairs, first, strict=True):
                start, stop = max(span.start, at), min(span.stop, at + side)
                inside.append(slice(start - at, stop - at))
                place.append(slice(start - span.start, stop - span.start))
            values[*place] = data.view(dtype).reshape(self.chunk)[*inside]
        return values
