"""``s3://`` against moto's server on loopback."""

import logging
import os
from contextlib import closing

import fsspec
import pytest
import xarray as xr

import aodgrid as ag
from aodgrid.core.cluster import local_client
from aodgrid.core.remote.address import Address
from aodgrid.core.remote.errors import FileChanged, NotFound, Refused, Unreachable
from aodgrid.core.remote.files import open_remote

KEYS = {"key": "made-up-key", "secret": "S3CRET"}


@pytest.fixture(scope="module", autouse=True)
def no_other_keys(tmp_path_factory):
    """botocore finds no keys, and never asks the cloud's metadata service. Workers inherit this."""
    pytest.importorskip("s3fs")
    absent = str(tmp_path_factory.mktemp("aws") / "absent")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, absent)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="module")
def options(no_other_keys, swaths, viirs):
    """The ``storage_options`` of a server with the buckets ``private`` and ``public``."""
    moto = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    options = KEYS | {"endpoint_url": f"http://127.0.0.1:{moto.get_host_and_port()[1]}"}
    system = fsspec.filesystem("s3", **options)
    for bucket, acl in {"private": "private", "public": "public-read"}.items():
        system.mkdir(bucket, acl=acl)
        for folder, paths in {"modis": swaths, "viirs": viirs}.items():
            for day, path in enumerate(paths):
                system.pipe_file(f"{bucket}/{folder}/{day}/{path.name}", path.read_bytes(), ACL=acl)
    yield options
    moto.stop()


def test_globs_and_folders_of_both_containers(options, swaths, viirs, grid):
    for source, paths in {"modis/[12]/*.hdf": swaths[1:3], "viirs": viirs}.items():
        cube = ag.open_cube(f"s3://private/{source}", storage_options=options, **grid)
        xr.testing.assert_identical(cube, ag.open_cube(paths, **grid))
    found = ag.inventory("s3://private/**/MOD04*", storage_options=options).files["path"].tolist()
    assert found == [f"s3://private/modis/{day}/{path.name}" for day, path in enumerate(swaths)]


def test_dask_workers(options, swaths, viirs, grid, tmp_path):
    with local_client(2, host="127.0.0.1", silence_logs=logging.CRITICAL) as client:
        ag.ingest("s3://private/modis", tmp_path / "cube.zarr", storage_options=options, **grid)
        cube = ag.open_cube("s3://private/viirs", storage_options=options, **grid).compute()
        with pytest.raises(NotFound, match="s3://private/MOD04_L2"):
            ag.ingest(f"s3://private/{swaths[0].name}", tmp_path / "none.zarr", storage_options=options)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 2
    xr.testing.assert_identical(cube, ag.open_cube(viirs, **grid))
    xr.testing.assert_equal(ag.open_cube(tmp_path / "cube.zarr").aod550, ag.open_cube(swaths, **grid).aod550)
    assert not any(b"S3CRET" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_public_bucket_needs_no_keys_and_a_private_one_says_so(options, swaths, grid):
    keyless = {"endpoint_url": options["endpoint_url"]}
    cube = ag.open_cube("s3://public/modis", storage_options=keyless, **grid)
    xr.testing.assert_identical(cube, ag.open_cube(swaths, **grid))
    with pytest.raises(Refused, match='storage_options={"anon": True}'):
        ag.open_cube(f"s3://private/modis/0/{swaths[0].name}", storage_options=keyless).compute()


def test_an_object_that_changes_between_requests(options, caplog):
    system = fsspec.filesystem("s3", **options)
    system.pipe_file("private/changing.hdf", b"one version")
    caplog.set_level("DEBUG")
    with closing(open_remote(Address("s3://private/changing.hdf", options))) as file:
        assert file.fetch(4, 99) == b"version"
        system.pipe_file("private/changing.hdf", b"new version")
        with pytest.raises(FileChanged):
            file.fetch(0, 3)
    assert "S3CRET" not in caplog.text


def test_a_busy_service_is_waited_for_as_it_asks(server, swaths, waits):
    """The plain web server stands in for S3 here, as moto's is never busy."""
    options = KEYS | {"endpoint_url": server.url}
    server.rule = lambda request: (503, b"<Error><Code>SlowDown</Code></Error>", {"Retry-After": 200})
    with pytest.raises(Unreachable, match="Could not list s3://bucket: the server answered 503"):
        ag.inventory("s3://bucket", storage_options=options)
    assert (waits, len(server.log)) == ([200], 2)


def test_a_store_in_a_bucket_takes_the_options(options, swaths, grid, tmp_path):
    ag.ingest(swaths, tmp_path / "cube.zarr", **grid)
    fsspec.filesystem("s3", **options).put(str(tmp_path / "cube.zarr"), "private/cube.zarr", recursive=True)
    remote = ag.open_cube("s3://private/cube.zarr", storage_options=options)
    xr.testing.assert_identical(remote, ag.open_cube(tmp_path / "cube.zarr"))


def test_an_option_that_the_driver_lacks_is_named_without_its_value(options):
    with pytest.raises(ag.AodgridError, match="storage_options.*secrett") as error:
        ag.inventory("s3://private", storage_options=options | {"secrett": "S3CRET"})
    assert "S3CRET" not in str(error.value)
