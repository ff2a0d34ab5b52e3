"""A server that misbehaves leads to the right values or to a named error, and never to a skipped granule."""

import queue
import signal
import threading
import time
from contextlib import closing
from email.utils import formatdate

import pytest
import xarray as xr

import aodgrid as ag
from aodgrid.core.remote import retry
from aodgrid.core.remote.errors import FileChanged, FileUnavailable, NotFound, Refused, Unreachable
from aodgrid.cubes.ingest import DamagedGranulesError
from aodgrid.products.files import GranuleError
from aodgrid.products.netcdf import NetcdfFile

ALWAYS = range(1, 10**6)


@pytest.fixture
def read(server, granule):
    """Compute the remote granule's cube, which must equal the local one."""
    (url,) = server.add([granule])

    def read(**options):
        remote = ag.open_cube(url, resolution=1, **options).compute()
        xr.testing.assert_identical(remote, ag.open_cube(granule, resolution=1))

    return read


def flipped(request):
    status, body, headers = request.usual()
    return status, bytes(byte ^ 0x55 for byte in body), headers


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(server, read, waits, status):
    server.fail([2, 3, 4, 5, 6, 7], lambda request: (status, b"", {"Retry-After": "7"}))
    read()
    assert waits == [7] * 6


def test_retry_after_may_be_a_date(server, read, waits):
    server.fail([2], lambda request: (503, b"", {"Retry-After": formatdate(time.time() + 200, usegmt=True)}))
    read()
    assert len(waits) == 1 and 100 < waits[0] <= 200


def test_a_wait_that_is_too_long_is_an_error(server, read, waits):
    server.fail(ALWAYS, lambda request: (429, b"", {"Retry-After": "3600"}))
    with pytest.raises(Unreachable, match="answered 429 and asks for a wait of 3,600 s"):
        read()
    assert (waits, len(server.log)) == ([], 1)


@pytest.mark.parametrize("header", [None, "soon"])
def test_without_retry_after_the_pauses_grow(server, read, waits, header):
    server.fail(ALWAYS, lambda request: (503, b"", {"Retry-After": header}))
    with pytest.raises(Unreachable, match=f"Could not read {server.url}/data/.*answered 503"):
        read()
    assert waits == pytest.approx([1, 2, 4, 8], rel=0.34)


@pytest.mark.parametrize("stated", [True, False])
def test_a_cut_connection(server, read, stated):
    server.fail([1, 3, 4], lambda request: request.cut(stated))
    read()
    server.fail(range(2, 10**6), lambda request: request.cut(stated))
    with pytest.raises(Unreachable):
        read()


def test_a_server_that_ignores_ranges_is_asked_once(server, read):
    server.ranges = False
    read()
    assert len(server.log) == 1
    server.fail([1], lambda request: request.cut())
    read()
    server.fail(ALWAYS, lambda request: request.cut(stated=False))
    with pytest.raises(FileUnavailable, match="whether all of it arrived"):
        read()


def test_a_server_that_sends_less_of_a_range_or_another(server, read):
    def asked(request, text):
        request.headers.replace_header("Range", text)
        return request.usual()

    def less(request):
        first, last = map(int, request.headers["Range"][6:].split("-"))
        return asked(request, f"bytes={first}-{min(last, first + 20_000)}")

    server.rule = less
    read()
    server.fail(range(2, 10**6), lambda request: asked(request, "bytes=0-99"))
    with pytest.raises(Unreachable, match="another range"):
        read()


@pytest.mark.parametrize("longer", [b"", b"\0"])
def test_a_file_that_changes_between_requests(server, read, longer):
    (name,) = server.files
    server.etags = not longer
    server.fail([3], lambda request: server.files.update({name: server.files[name][:-1] + b"?" + longer}))
    with pytest.raises(FileChanged, match=f"{name} changed while"):
        read()


def test_a_file_that_is_replaced_is_read_anew(server, swaths, grid):
    (url,) = server.add(swaths[:1])
    cube = ag.open_cube(url, **grid)
    cube.compute()
    server.files[f"data/{swaths[0].name}"] = swaths[1].read_bytes()
    assert cube.aod550.compute().data.tobytes() == ag.open_cube(swaths[1], **grid).aod550.values.tobytes()


def test_bytes_that_are_spoilt_on_the_way_are_not_damage(server, read):
    read()
    server.fail([len(server.log)], flipped)
    with pytest.raises(FileChanged):
        read()


def test_damage_on_the_server_fails_its_checksum(server, read):
    read()
    (name,) = server.files
    first, last = map(int, server.log[-1].headers["Range"][6:].split("-"))
    content = bytearray(server.files[name])
    content[first : last + 1 : 50] = bytes(byte ^ 0x55 for byte in content[first : last + 1 : 50])
    server.files[name] = bytes(content)
    with pytest.raises(GranuleError, match=f"{name} is .*damaged"):
        read()


def test_a_server_that_is_down_or_lacks_the_file(server, read, waits):
    server.files.clear()
    with pytest.raises(NotFound, match="does not exist"):
        read()
    server.rule = lambda request: setattr(request, "close_connection", True) or (99, b"", {})
    with pytest.raises(Unreachable, match="the connection failed"):
        read()


FAULTS = {
    "busy": (lambda request: (503,), Unreachable),
    "cut": (lambda request: request.cut(), Unreachable),
    "refused": (lambda request: (403,), Refused),
    "login page": (lambda request: (200, b"<!DOCTYPE html><title>Log in</title>"), Refused),
    "absent": (lambda request: (404,), NotFound),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_ingest_skips_nothing_that_did_not_arrive_and_resumes(server, swaths, tmp_path, fault):
    urls, store, (answer, error) = server.add(swaths), tmp_path / "cube.zarr", FAULTS[fault]
    ag.ingest(urls[0], store, resolution=1)
    server.rule = lambda request: answer(request) if swaths[2].name in request.path else None
    with pytest.raises(error, match=swaths[2].name):
        ag.ingest(urls, store, resolution=1, skip_damaged=True)
    with pytest.warns(UserWarning, match="unfinished"):
        complete = ag.open_cube(store).complete.values.tolist()
    assert complete[0] and not complete[2]
    assert error is not NotFound or complete == [True, True, False, True]
    server.rule, server.log = lambda request: None, []
    result = ag.ingest(urls, store, resolution=1, skip_damaged=True)
    assert (result.written, result.skipped) == (complete.count(False), {})
    assert not any(swaths[0].name in request.path for request in server.log)
    xr.testing.assert_equal(ag.open_cube(store).aod550, ag.open_cube(swaths, resolution=1).aod550)


def test_a_granule_that_the_archive_withdrew_is_let_go(server, swaths, tmp_path):
    urls, store = server.add(swaths), tmp_path / "cube.zarr"
    del server.files[f"data/{swaths[2].name}"]
    with pytest.raises(NotFound, match="leave 1 period of"):
        ag.ingest(urls, store, resolution=1)
    ag.ingest(f"{server.url}/data", store, resolution=1)
    assert "unfinished_periods" not in xr.open_zarr(store).attrs


def test_a_damaged_granule_is_skipped_until_the_server_replaces_it(server, swaths, tmp_path):
    urls, store, name = server.add(swaths), tmp_path / "cube.zarr", f"data/{swaths[1].name}"
    server.files[name] = server.files[name][:50_000]
    with pytest.raises(DamagedGranulesError, match="truncated"):
        ag.ingest(urls, store, resolution=1)
    with pytest.warns(UserWarning, match="written without"):
        assert list(ag.ingest(urls, store, resolution=1, skip_damaged=True).skipped) == [urls[1]]
    assert ag.ingest(urls, store, resolution=1).written == 0
    server.add(swaths)
    assert ag.ingest(urls, store, resolution=1).written == 1
    xr.testing.assert_equal(ag.open_cube(store).aod550, ag.open_cube(swaths, resolution=1).aod550)


def test_an_outage_at_any_request_for_a_real_netcdf_file(data, server):
    (url,) = server.add(list(data.glob("granules/S5P/*CH4*")))

    def read():
        with closing(NetcdfFile(url)) as file:
            return file.attributes(), [file.header(name) for name in file.names], file.read("qa_value")

    read()
    for first in range(1, len(server.log) + 1):
        server.fail(range(first, 10**6), lambda request: (503,))
        with pytest.raises(Unreachable):
            read()


def test_ctrl_c_ends_the_waits_of_granules_that_were_being_fetched(server, swaths, monkeypatch, ctrl_c):
    ended, first = queue.Queue(), threading.Lock()

    def wait(seconds):
        if first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        ended.put(retry.STOP.get().wait(seconds))

    monkeypatch.setattr(retry, "_wait", wait)
    server.rule = lambda request: (429, b"", {"Retry-After": 200})
    cube = ag.open_cube(server.add(swaths), resolution=1)
    with pytest.raises(KeyboardInterrupt):
        cube.compute(scheduler="synchronous")
    assert ended.get(timeout=100)
