import errno
import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid.cli import main
from aodgrid.cubes.ingest import DamagedGranulesError
from aodgrid.cubes.store import chunks
from aodgrid.simulate.swaths import write_swaths
from aodgrid.simulate.tiles import write_maiac_tile

BOX = (45, 22, 49, 26)
OPTIONS = {"region": BOX, "resolution": 0.25}
DAYS = pd.to_datetime(["2020-01-29", "2020-01-30", "2020-01-31", "2020-02-02", "2020-02-03"])


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swaths")
    for product in ("MOD04_L2", "MYD04_L2"):
        write_swaths(folder, region=BOX, times=DAYS, product=product)
    return folder


@pytest.fixture
def swaths(originals, tmp_path):
    """Terra on each of the days, then Aqua."""
    return sorted(shutil.copytree(originals, tmp_path / "swaths").iterdir())


@pytest.fixture
def store(tmp_path):
    return tmp_path / "cube.zarr"


def stored(store):
    return xr.open_zarr(store, chunks=None).load()


def assert_holds(store, paths, **options):
    xr.testing.assert_equal(stored(store).set_coords("spatial_ref"), ag.open_cube(paths, **OPTIONS | options))


def contents(store):
    return {path.relative_to(store): path.read_bytes() for path in store.rglob("*") if path.is_file()}


def damage(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return whole


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"freq": "MS", "platform": "aqua", "layer": ["combined", "deep-blue"]},
        {"freq": "6h", "period": ("2020-01-30", "2020-01-31"), "gridding": "center"},
        {"region": shapely.Polygon([(45, 22), (49, 22), (45, 26)])},
    ],
)
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_plain_xarray_opens_what_open_cube_gives(swaths, store, options, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_SIDE", 7)
    monkeypatch.setattr(chunks, "_BAND_CELLS", 200)
    ag.ingest(swaths, store, **OPTIONS | options)
    assert_holds(store, swaths, **options)
    xr.testing.assert_identical(xr.open_zarr(store, consolidated=False), stored(store))
    xr.testing.assert_equal(ag.open_cube(store), ag.open_cube(swaths, **OPTIONS | options))


def test_real_swaths(data, store):
    paths, options = sorted(data.glob("granules/MOD04_L2/*A2017*")), {"region": (-140, 35, -100, 60)}
    ag.ingest(paths, store, **OPTIONS | options)
    assert_holds(store, paths, **options)


def test_a_rerun_does_only_what_is_new_and_equals_a_fresh_run(swaths, store, tmp_path, monkeypatch):
    read, mosaic = [], chunks.mosaic_period
    monkeypatch.setattr(chunks, "mosaic_period", lambda *args: read.extend(args[1]) or mosaic(*args))

    def rerun(paths):
        read.clear()
        ag.ingest(paths, store, **OPTIONS)
        return sorted(Path(granule.path) for granule in read)

    assert rerun(swaths[1:3]) == swaths[1:3]
    assert rerun(swaths[1:3]) == []
    assert rerun(swaths[1:5]) == swaths[3:5], "later days"
    assert rerun(swaths[0]) == swaths[:1], "an earlier day"
    assert rerun(swaths[7]) == [swaths[2], swaths[7]], "a late granule"
    newer = swaths[1].with_name(swaths[1].name[:-17] + "2026001000000.hdf")
    shutil.copy(swaths[9], newer)
    assert rerun(newer) == [newer], "a reprocessed granule"
    everything = [*swaths[:5], swaths[7], newer]
    assert rerun(everything) == []
    ag.ingest(everything, tmp_path / "fresh.zarr", **OPTIONS)
    assert contents(store) == contents(tmp_path / "fresh.zarr")
    assert_holds(store, everything)


@settings(max_examples=8)
@given(st.permutations(range(10)), st.sets(st.integers(1, 9), max_size=3), st.sampled_from(["D", "2D", "MS"]))
def test_any_order_of_arrival_gives_the_same_cube(originals, tmp_path_factory, order, cuts, freq):
    paths, store = np.array(sorted(originals.iterdir())), tmp_path_factory.mktemp("order") / "cube.zarr"
    for batch in np.split(paths[order], sorted(cuts)):
        ag.ingest(list(batch), store, **OPTIONS, freq=freq)
    assert_holds(store, originals, freq=freq)


def test_period_may_differ_between_runs(swaths, store):
    for period in (("2020-01-30", "2020-01-30"), ("2020-01-31", None)):
        ag.ingest(swaths, store, **OPTIONS, freq="MS", period=period)
    assert_holds(store, swaths, freq="MS", period=("2020-01-30", None))


def tile(folder, day, h):
    values = np.full((1, 1200, 1200), 250, np.int16)
    stamp = f"{pd.Timestamp(day):%Y%j}0730T"
    return write_maiac_tile(folder, day, (h, 6), values, np.ones(values.shape, np.uint16), [stamp])


def test_appended_tiles_are_not_packed_twice_and_a_new_tile_widens_the_grid(tmp_path, store):
    paths = [tile(tmp_path, "2020-01-01", 22), tile(tmp_path, "2020-01-02", 22)]
    for path in paths:
        ag.ingest(path, store)
    assert np.unique(stored(store).aod550) == pytest.approx([0.25])
    paths.append(tile(tmp_path, "2020-01-02", 21))
    paths[0].rename(tmp_path / "away")
    with pytest.raises(ag.AodgridError, match="written again.*is gone"):
        ag.ingest(paths[2], store)
    (tmp_path / "away").rename(paths[0])
    ag.ingest(paths[2], store)
    assert_holds(store, paths, region=None, resolution=None)


def test_the_store_records_its_format_settings_and_sources(swaths, store):
    ag.ingest(swaths, store, **OPTIONS)
    attrs = stored(store).attrs
    assert (attrs["ingest_format"], json.loads(attrs["ingest_settings"])["resolution"]) == (1, 0.25)
    entries = [json.loads(path.read_text()) for path in store.glob("sources/*.json")]
    assert sorted(Path(path) for entry in entries for path in entry["sources"]) == swaths
    respelled = {"region": shapely.box(*BOX), "freq": "daily", "layer": "combined", "qa": "Recommended"}
    assert ag.ingest(swaths, store, **OPTIONS | respelled).written == 0

    before = contents(store)
    changes = {"resolution": 0.5, "region": (45, 22, 48, 26), "freq": "MS", "layer": "deep-blue", "qa": "all"}
    for name, value in (changes | {"platform": "aqua", "gridding": "center"}).items():
        with pytest.raises(ag.AodgridError, match=f"was made with.*{name}=.*this run has"):
            ag.ingest(swaths, store, **OPTIONS | {name: value})
    assert contents(store) == before
    (store / "sources/.zattrs").write_text('{"format": 2}')
    with pytest.raises(ag.AodgridError, match="has format 2"):
        ag.ingest(swaths, store, **OPTIONS)


def test_what_ingest_did_not_write_is_kept(swaths, store, tmp_path):
    ag.ingest(swaths[1], store, **OPTIONS)
    stored(store).aod.export(tmp_path / "copy.zarr")
    for target in (tmp_path / "copy.zarr", swaths[0].parent, swaths[0]):
        with pytest.raises(ag.AodgridError, match="not made by ingest"):
            ag.ingest(swaths, target, **OPTIONS)
    (store / "notes.txt").touch()
    with pytest.raises(ag.AodgridError, match="also holds notes.txt"):
        ag.ingest(swaths, store, **OPTIONS)
    with pytest.raises(ag.AodgridError, match="local or shared folder"):
        ag.ingest(swaths, "memory://cube.zarr", **OPTIONS)


def test_a_damaged_granule_is_named_and_holds_up_only_its_day(swaths, store):
    whole = damage(swaths[1])
    for paths in (swaths, swaths[4]):
        with pytest.raises(DamagedGranulesError, match=f"{swaths[1].name} is ") as raised:
            ag.ingest(paths, store, **OPTIONS)
        assert list(raised.value.damaged) == [str(swaths[1])]
        assert stored(store).unfinished_periods == "2020-01-30"
        assert_holds(store, [path for path in swaths if ".A2020030." not in path.name])
    swaths[1].write_bytes(whole)
    assert ag.ingest(swaths[1], store, **OPTIONS).written == 1
    assert "unfinished_periods" not in stored(store).attrs
    assert_holds(store, swaths)


def test_the_command_fails_on_a_damaged_granule_until_told_to_skip_it(swaths, store, capsys):
    damage(swaths[1])
    command = ["ingest", str(swaths[0].parent), "-o", str(store), "--region=45,22,49,26"]
    assert main(command) != 0
    assert swaths[1].name in capsys.readouterr().err
    assert main([*command, "--skip-damaged"]) == 0
    assert "written: 1, unchanged: 5, damaged granules skipped: 1" in capsys.readouterr().out


def test_a_day_accepted_without_a_granule_takes_it_once_it_is_repaired(swaths, store):
    whole = damage(swaths[1])
    with pytest.warns(UserWarning, match=swaths[1].name):
        ag.ingest(swaths, store, **OPTIONS, skip_damaged=True)
    assert stored(store).skipped_granules == swaths[1].name
    assert_holds(store, [swaths[0], *swaths[2:]])
    again = ag.ingest(swaths, store, **OPTIONS)
    assert (again.written, list(again.skipped)) == (0, [str(swaths[1])])
    swaths[1].write_bytes(whole)
    assert ag.ingest(swaths, store, **OPTIONS).skipped == {}
    assert_holds(store, swaths)


def test_a_damaged_granule_can_be_left_out_of_the_source(swaths, store):
    damage(swaths[0])
    with pytest.raises(DamagedGranulesError):
        ag.ingest([swaths[0], swaths[5]], store, **OPTIONS)
    ag.ingest(swaths[5], store, **OPTIONS)
    assert_holds(store, swaths[5])


def test_deleting_a_damaged_first_granule_shortens_the_axis(swaths, store):
    damage(swaths[0])
    with pytest.raises(DamagedGranulesError):
        ag.ingest(swaths[:5], store, **OPTIONS)
    swaths[0].unlink()
    assert ag.ingest(swaths[1:5], store, **OPTIONS).written == 0
    assert_holds(store, swaths[1:5])


def test_stored_values_outlive_their_granules(swaths, originals, store):
    ag.ingest(swaths[:2], store, **OPTIONS)
    swaths[0].unlink()
    ag.ingest(swaths[2], store, **OPTIONS)
    with pytest.raises(DamagedGranulesError, match="losing its values"):
        ag.ingest(swaths[5], store, **OPTIONS, skip_damaged=True)
    assert_holds(store, sorted(originals.iterdir())[:3])


def assert_nothing_wrong(store, *cubes):
    """Each day of an interrupted store is NaN, never zero, or that day of one of the cubes."""
    found = stored(store).aod550
    for day in found:
        choices = [cube.aod550.reindex(time=found.time).sel(time=day.time) for cube in cubes]
        assert day.isnull().all() or any(np.array_equal(day, each, equal_nan=True) for each in choices)


@pytest.mark.parametrize("batch", [[0, 6], [3, 6]], ids=["earlier", "later"])
def test_a_rerun_finishes_after_the_disk_fills_at_any_write(swaths, tmp_path, monkeypatch, batch):
    start, paths = tmp_path / "start.zarr", [swaths[1], *(swaths[index] for index in batch)]
    ag.ingest(swaths[1], start, **OPTIONS)
    ag.ingest(paths, tmp_path / "fresh.zarr", **OPTIONS)
    cubes = stored(start), stored(tmp_path / "fresh.zarr")
    for room in count(0, 3):
        store, writes = shutil.copytree(start, tmp_path / f"{room}.zarr"), count()

        def filling(call, writes=writes, room=room):
            def limited(*args):
                if next(writes) >= room:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return call(*args)

            return limited

        with monkeypatch.context() as patch:
            for owner, name in ((os, "fsync"), (Path, "rename")):
                patch.setattr(owner, name, filling(getattr(owner, name)))
            try:
                ag.ingest(paths, store, **OPTIONS)
                break
            except ag.AodgridError as error:
                assert "No space left" in str(error)
        if store.exists():
            assert_nothing_wrong(store, *cubes)
        ag.ingest(paths, store, **OPTIONS)
        assert contents(store) == contents(tmp_path / "fresh.zarr")
    assert room > 10


# Imports once, then runs each ingest in a forked child that gets SIGKILL at its nth call to the file system.
KILLER = """
import itertools, json, os, signal, sys
import aodgrid.cubes.ingest, aodgrid.kernels.gridding
for line in sys.stdin:
    paths, store, options, last = json.loads(line)
    if (child := os.fork()) == 0:
        calls = itertools.count()
        def watch(event, args):
            writes = "w" in str(args[1]) if event == "open" else event in ("os.rename", "os.link", "os.mkdir")
            if writes and os.path.dirname(store) in str(args[0]) and next(calls) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(watch)
        aodgrid.ingest(paths, store, **options)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_rerun_finishes_after_kill_9_at_random_moments(swaths, tmp_path):
    ag.ingest(swaths, tmp_path / "fresh.zarr", **OPTIONS)
    ag.ingest(swaths[1:3], tmp_path / "start.zarr", **OPTIONS)
    cubes = stored(tmp_path / "start.zarr"), stored(tmp_path / "fresh.zarr")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:
        for trial, last in enumerate(np.random.default_rng(0).choice(90, 8, replace=False)):
            store = tmp_path / f"{trial}.zarr"
            if trial % 4:
                shutil.copytree(tmp_path / "start.zarr", store)
            print(
                json.dumps([list(map(str, swaths)), str(store), OPTIONS, int(last)]),
                file=killer.stdin,
                flush=True,
            )
            assert killer.stdout.readline() == "-9\n"
            if store.exists():
                assert_nothing_wrong(store, *cubes)
            ag.ingest(swaths, store, **OPTIONS)
            assert contents(store) == contents(tmp_path / "fresh.zarr")
    assert not list(tmp_path.glob(".aodgrid-*"))


def test_a_store_that_was_stopped_while_changing_places_comes_back(swaths, store, monkeypatch):
    ag.ingest(swaths[1], store, **OPTIONS)
    rename = Path.rename

    def only_away(path, target):
        if target == store:
            raise OSError("stopped")
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(ag.AodgridError):
        patch.setattr(Path, "rename", only_away)
        ag.ingest(swaths[0], store, **OPTIONS)
    assert not store.exists()
    assert ag.ingest(swaths[0], store, **OPTIONS).unchanged == 1
    assert_holds(store, swaths[:2])


def test_a_second_writer_is_refused(swaths, store, monkeypatch):
    mosaic, refusals = chunks.mosaic_period, []
    (link := store.with_name("link.zarr")).symlink_to(store)

    def meanwhile(*args):
        with pytest.raises(ag.AodgridError, match="Another ingest is writing") as raised:
            ag.ingest(swaths, link, **OPTIONS)
        refusals.append(raised)
        assert stored(store).aod550.isnull().all()
        return mosaic(*args)

    monkeypatch.setattr(chunks, "mosaic_period", meanwhile)
    ag.ingest(swaths[0], store, **OPTIONS)
    assert len(refusals) == 1
    assert_holds(store, swaths[0])


def test_a_named_layer_is_extended_after_the_ingested_granules_are_deleted(swaths, store, monkeypatch):
    monkeypatch.setattr("aodgrid.cubes.mosaics.extent._SAMPLE_TRIES", 2)
    options = OPTIONS | {"layer": "Image_Optical_Depth_Land_And_Ocean"}
    expected = ag.open_cube(swaths[:5], **options).load()
    ag.ingest(swaths[:3], store, **options)
    for path in swaths[:3]:
        path.unlink()
    ag.ingest(swaths[3:5], store, **options)
    xr.testing.assert_equal(stored(store).set_coords("spatial_ref"), expected)
