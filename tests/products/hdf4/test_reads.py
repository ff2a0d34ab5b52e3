"""How much of a granule is read, and in how many pieces."""

import io
import os
import shutil
from itertools import pairwise
from pathlib import Path

import dask
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid.products.ranges import ByteRanges

CONTENT = np.random.default_rng(0).bytes(60_000)


class Logged(io.BytesIO):
    """Bytes that note the start and end of each read."""

    def __init__(self, content, log):
        super().__init__(content)
        self.log = log

    def read(self, length):
        start, data = self.tell(), super().read(length)
        self.log.append((start, start + len(data)))
        return data


def overlap(reads):
    return any(one[1] > other[0] for one, other in pairwise(sorted(reads)))


@pytest.fixture
def reads(monkeypatch):
    """The reads of each HDF4 file that is opened, while tasks run one after another."""
    logs = []

    def logged(file, size):
        logs.append([])
        return ByteRanges(Logged(Path(file.name).read_bytes(), logs[-1]), size)

    monkeypatch.setattr("aodgrid.products.hdf4.file.ByteRanges", logged)
    with dask.config.set(scheduler="synchronous"):
        yield logs


SIZES = st.integers(0, 30) | st.integers(0, 20_000)


@given(st.lists(st.tuples(st.integers(0, 61_000), SIZES, SIZES), max_size=30))
def test_any_requests_get_the_files_bytes_and_read_none_twice(requests):
    log = []
    ranges = ByteRanges(Logged(CONTENT, log), len(CONTENT))
    for offset, length, ahead in requests:
        assert ranges.read(offset, length, ahead) == CONTENT[offset : offset + length]
    assert not overlap(log)


def test_a_file_that_shrinks_gives_too_few_bytes():
    assert len(ByteRanges(Logged(CONTENT[:5000], []), len(CONTENT)).read(4000, 3000)) < 3000


# The three arrays and the records are 11-13% of a large 10 km file, and 55-60% of a 3 km one.
@pytest.mark.parametrize(("pattern", "share"), [("MOD04_L2/*.A2017*", 0.18), ("MOD04_3K/*", 0.6)])
def test_a_swath_takes_few_reads_of_little_more_than_it_needs(data, reads, pattern, share):
    paths = sorted((data / "granules").glob(pattern))
    assert len(paths) >= 3
    for path in paths:
        reads.clear()
        ag.open_cube(path, resolution=1).compute()
        (log,) = reads
        assert len(log) <= 22
        assert not overlap(log)
        assert sum(end - start for start, end in log) < share * path.stat().st_size


def test_the_blocks_that_a_swath_misses_do_not_open_it_again(data, reads, tmp_path, monkeypatch):
    """A swath over South America, on a globe of nine bands of which it reaches two."""
    path = shutil.copy(next(data.glob("granules/MOD04_3K/*A2010012*")), tmp_path)
    whole = ag.open_cube(path, resolution=1).compute()
    monkeypatch.setattr("aodgrid.cubes.mosaics.target_grid._BLOCK_CELLS", 20 * 360)
    cube = ag.open_cube(path, resolution=1)
    assert cube.aod550.data.numblocks == (1, 9, 1)
    reads.clear()
    np.testing.assert_allclose(cube.compute().aod550, whole.aod550, rtol=1e-6)
    assert len(reads) <= 3


def test_a_replaced_swath_is_read_anew(data, tmp_path, monkeypatch):
    monkeypatch.setattr("aodgrid.cubes.mosaics.target_grid._BLOCK_CELLS", 20 * 360)
    south, north = (next(data.glob(f"granules/MOD04_3K/*{day}*")) for day in ("A2010012", "A2015001"))
    path = shutil.copyfile(south, tmp_path / south.name)
    before, stamp = ag.open_cube(path, resolution=1).n_obs.to_numpy(), path.stat().st_mtime_ns
    os.utime(shutil.copyfile(north, path), ns=(stamp, stamp))
    after = ag.open_cube(path, resolution=1).n_obs.to_numpy()
    assert not (before.any(axis=2) & after.any(axis=2)).any()
    np.testing.assert_array_equal(after, ag.open_cube(north, resolution=1).n_obs)
