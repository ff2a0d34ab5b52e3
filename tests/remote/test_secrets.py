"""Each secret reaches only the host that it is for, and is never written down."""

import base64
import json
import pickle
import traceback

import cloudpickle
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import aodgrid as ag
from aodgrid.core.remote.address import Address
from aodgrid.core.remote.earthdata import is_nasa
from aodgrid.core.remote.errors import LicenceNeeded, LoginRefused, Refused, RemoteError


def require_token(server):
    def rule(request):
        return None if request.headers["Authorization"] == f"Bearer {server.token}" else (401,)

    server.rule = rule
    return rule


def written(store):
    return b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file()).decode("latin-1")


def told(error):
    """An error as a traceback shows it, and as a worker sends it with all its causes."""
    chain = [error]
    for each in chain:
        chain += filter(None, {each.__cause__, each.__context__})
    return "".join(traceback.format_exception(error)) + repr(chain)


def test_which_hosts_are_nasas():
    assert all(map(is_nasa, ["https://nasa.gov/a", "https://Data.Earthdata.NASA.gov:443/a?b=c"]))
    others = [
        "http://nasa.gov",
        "https://notnasa.gov",
        "https://nasa.gov.example",
        "https://a.example/nasa.gov",
    ]
    others += ["https://nasa.gov@a.example", "https://a.example\\@nasa.gov", "https://a.example#.nasa.gov"]
    assert not any(map(is_nasa, [*others, "s3://nasa.gov/a"]))


WORDS = st.text("ABCXYZ%+", min_size=1, max_size=8)


@given(st.sampled_from(["https", "s3", "ftp"]), WORDS, WORDS, st.sampled_from(["a/b.hdf", "a/M?D*", "a"]))
def test_the_text_of_an_address_has_no_password_or_query(protocol, password, signature, path):
    url = f"{protocol}://me:{password}@host:1/{path}?sig={signature}"
    address = pickle.loads(pickle.dumps(Address(url, {"key": password})))
    assert (address, address.url, address.options) == (f"{protocol}://host:1/{path}", url, {"key": password})
    assert address.at(f"{address.origin}/other").url == url.replace(f"/{path}?", "/other?")


def test_the_token_is_in_no_store_log_or_graph(nasa, swaths, grid, tmp_path, caplog):
    urls = nasa.add(swaths)
    require_token(nasa)
    caplog.set_level("DEBUG")
    cube = ag.open_cube(urls, **grid)
    saved = cloudpickle.dumps(cube)
    xr.testing.assert_identical(pickle.loads(saved), ag.open_cube(swaths, **grid))
    ag.ingest(urls, tmp_path / "cube.zarr", **grid)
    assert urls[0].encode() in saved and urls[0] in written(tmp_path / "cube.zarr") and "GET" in caplog.text
    assert nasa.token not in saved.decode("latin-1") + written(tmp_path / "cube.zarr") + caplog.text


@pytest.mark.parametrize(("host", "tls"), [("127.0.0.1", True), ("127.0.0.1", False), ("localhost", False)])
def test_the_token_follows_no_redirect_to_another_host_or_out_of_tls(
    nasa, serve, swaths, tmp_path, host, tls
):
    other, check = serve(host, tls), require_token(nasa)
    other.add(swaths)
    (tmp_path / "netrc").write_text("default login user password for-earthdata")
    nasa.rule = lambda request: check(request) or (307, b"", {"Location": other.url + request.path})
    for source in (nasa.add(swaths)[0], other.add(swaths)[0]):
        cube = ag.open_cube(source, resolution=1).compute()
        xr.testing.assert_identical(cube, ag.open_cube(swaths[0], resolution=1))
    assert len(nasa.log) == 1
    assert {request.headers["Authorization"] for request in other.log} == {None}


def test_the_users_headers_and_password_follow_no_redirect(serve, swaths):
    first, second = serve(), serve()
    second.add(swaths)
    first.rule = lambda request: (302, b"", {"Location": second.url + request.path})
    url = first.add(swaths)[0].replace("://", "://me:mine@")
    ag.open_cube(url, resolution=1, storage_options={"headers": {"Key": "open"}}).compute()
    sent = [{(each.headers["Key"], each.headers["Authorization"]) for each in s.log} for s in (first, second)]
    assert sent == [{("open", "Basic " + base64.b64encode(b"me:mine").decode())}, {(None, None)}]


def test_a_signed_redirect_that_lapses_is_asked_for_again(nasa, server, swaths, caplog):
    server.add(swaths)
    nasa.rule = lambda request: (
        307,
        b"",
        {"Location": f"{server.url}{request.path}?sig=S3CRET{len(nasa.log)}"},
    )
    server.rule = lambda request: (403,) if request.path.endswith("T1") and len(server.log) > 2 else None
    caplog.set_level("DEBUG")
    xr.testing.assert_identical(
        ag.open_cube(nasa.add(swaths)[0], resolution=1).compute(), ag.open_cube(swaths[0], resolution=1)
    )
    assert len(nasa.log) == 2 and "S3CRET" not in caplog.text


def test_signatures_and_options_are_in_no_store_log_or_error(server, swaths, grid, tmp_path, caplog):
    urls = [url.replace("://", "://me:S3CRET@") + "?sig=S3CRET" for url in server.add(swaths)]
    options = grid | {"storage_options": {"headers": {"Key": "S3CRET"}}}
    server.rule = lambda request: None if request.path.endswith("?sig=S3CRET") else (403,)
    server.files[f"data/{swaths[1].name}"] = b"not a granule"
    caplog.set_level("DEBUG")
    with pytest.warns(UserWarning, match="not an HDF4 file") as warned:
        result = ag.ingest(urls, tmp_path / "cube.zarr", skip_damaged=True, **options)
    seen = [written(tmp_path / "cube.zarr"), repr(result), str(warned[0].message)]
    seen += [repr(ag.open_cube(urls, **options).attrs), ag.inventory(urls).files.to_csv()]
    endless = lambda request: (302, b"", {"Location": request.path})  # noqa: E731
    for answer in (lambda request: (403,), lambda request: (404,), lambda request: request.cut(), endless):
        server.rule = answer
        with pytest.raises(RemoteError, match="MOD04_L2") as failure:
            ag.open_cube(urls, **options).compute()
        seen.append(told(failure.value))
    assert "S3CRET" not in "".join(seen) + caplog.text


def test_an_expired_token_is_named_and_ingest_resumes_with_another(nasa, swaths, tmp_path, monkeypatch):
    urls, store, expired = nasa.add(swaths), tmp_path / "cube.zarr", nasa.token
    require_token(nasa)
    ag.ingest(urls[:2], store, resolution=1)
    nasa.token = "the-next-token"
    with pytest.raises(LoginRefused, match="HTTP 401.*expired.*EARTHDATA_TOKEN") as failure:
        ag.ingest(urls, store, resolution=1, skip_damaged=True)
    assert expired not in told(failure.value)
    monkeypatch.setenv("EARTHDATA_TOKEN", nasa.token)
    assert ag.ingest(urls, store, resolution=1).written == 2
    xr.testing.assert_equal(ag.open_cube(store).aod550, ag.open_cube(swaths, resolution=1).aod550)


def test_a_password_renews_a_token_that_expires_during_a_read(nasa, swaths, monkeypatch):
    monkeypatch.delenv("EARTHDATA_TOKEN")
    monkeypatch.setenv("EARTHDATA_USERNAME", "user")
    monkeypatch.setenv("EARTHDATA_PASSWORD", "right")
    check = require_token(nasa)

    def rule(request):
        if request.command == "POST":
            return 200, json.dumps({"access_token": nasa.token, "expiration_date": "1/1/2100"}).encode()
        if len(nasa.log) == 4:
            nasa.token = "the-next-token"
        return check(request)

    nasa.rule = rule
    cube = ag.open_cube(nasa.add(swaths)[0], resolution=1).compute()
    xr.testing.assert_identical(cube, ag.open_cube(swaths[0], resolution=1))
    assert sum("token" in request.path for request in nasa.log) == 2


def test_no_login_is_named_only_when_one_is_needed(nasa, swaths, monkeypatch):
    monkeypatch.delenv("EARTHDATA_TOKEN")
    cube = ag.open_cube(nasa.add(swaths)[0], resolution=1)
    assert cube.n_obs.sum() > 0
    require_token(nasa)
    with pytest.raises(LoginRefused, match="has no Earthdata login.*EARTHDATA_TOKEN"):
        cube.compute()


def test_a_licence_is_told_from_a_token(nasa, server, swaths):
    link = f"{nasa.url}/approve_app?client_id=a_1"
    body = json.dumps({"error_description": "EULA Acceptance Failure", "resolution_url": link}).encode()
    nasa.rule = server.rule = lambda request: (403, body)
    with pytest.raises(
        LicenceNeeded, match="licence.*accept first, at https://localhost.*client_id=a_1"
    ) as error:
        ag.open_cube(nasa.add(swaths)).compute()
    assert "token" not in str(error.value)
    with pytest.raises(Refused, match="storage_options"):
        ag.open_cube(server.add(swaths)).compute()


def test_a_store_grows_after_its_signed_addresses_have_lapsed(server, swaths, grid, tmp_path):
    urls, store = server.add(swaths), tmp_path / "cube.zarr"
    options = grid | {"layer": "Deep_Blue_Aerosol_Optical_Depth_550_Land"}
    server.files[f"data/{swaths[1].name}"] = b"not a granule"
    server.rule = lambda request: None if request.path.endswith("?sig=good") else (403,)
    with pytest.warns(UserWarning, match="written without"):
        ag.ingest([f"{url}?sig=good" for url in urls[:3]], store, skip_damaged=True, **options)
    assert ag.ingest(f"{urls[3]}?sig=good", store, **options).written == 1
    assert ag.open_cube(store).n_obs.any(["lat", "lon"]).values.tolist() == [True, False, True, True]


def test_a_token_that_was_pasted_over_two_lines_is_not_shown(nasa, swaths, monkeypatch):
    monkeypatch.setenv("EARTHDATA_TOKEN", "S3CRET\nS3CRET")
    with pytest.raises(RemoteError, match="InvalidHeader") as failure:
        ag.open_cube(nasa.add(swaths)).compute()
    assert "S3CRET" not in told(failure.value)
