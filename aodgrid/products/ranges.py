"""A file's bytes, fetched in few, large reads that never overlap."""

from bisect import bisect_right
from typing import Protocol

# A record is shorter than this, and others that are wanted often follow it.
_RECORD_BYTES = 2048
# HDF4 writes the records of all datasets in one run, 180 KB in a MODIS swath. Along a run, each read is this
# many times as long as the last, up to a limit.
_GROWTH, _MOST_AHEAD = 10, 256_000


class Seekable(Protocol):
    def seek(self, offset: int, /) -> object: ...

    def read(self, length: int, /) -> bytes: ...


class ByteRanges:
    """The parts of an open file that were read so far. No byte is read twice."""

    def __init__(self, file: Seekable, size: int) -> None:
        self._file, self.size = file, size
        # Parts in the file's order, between two empty ones that spare the tests for the first and the last.
        self._starts, self._parts = [0, size], [b"", b""]

    def read(self, offset: int, length: int, ahead: int = 0) -> bytes:
        """The bytes from ``offset`` on, fewer where the file ends. ``ahead`` more are wanted soon."""
        place = bisect_right(self._starts, offset) - 1
        start = offset - self._starts[place]
        data = self._parts[place][start : start + length]
        if len(data) == length or offset >= self.size:
            return data
        pieces, end = [data], min(offset + length, self.size)
        offset += len(data)
        while offset < end:
            place += 1
            if offset < self._starts[place] and not self._fetch(place, offset, end, ahead):
                break
            start = offset - self._starts[place]
            pieces.append(self._parts[place][start : start + end - offset])
            offset += len(pieces[-1])
        return b"".join(filter(None, pieces))

    def _fetch(self, place: int, offset: int, end: int, ahead: int) -> bool:
        """Read into the gap before the part at ``place``. Return whether the file still has those bytes."""
        held, following = self._starts[place - 1] + len(self._parts[place - 1]), self._starts[place]
        start = held if offset - held < _RECORD_BYTES else offset
        if end + ahead - offset < _RECORD_BYTES:
            run = _GROWTH * len(self._parts[place - 1]) if start == held and not ahead else 0
            end = offset + min(max(run, _RECORD_BYTES), _MOST_AHEAD)
        length = min(end + ahead, following) - start
        self._file.seek(start)
        if len(part := self._file.read(length)) < length:
            return False
        self._insert(place, start, part)
        return True

    def _insert(self, place: int, start: int, part: bytes) -> None:
        self._starts.insert(place, start)
        self._parts.insert(place, part)
