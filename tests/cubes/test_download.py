"""`download` and `open_sample` against a loopback server.

The server answers as earthaccess's own code expects: a token from ``find_or_create_token``, ``CMR-Hits`` and
UMM-JSON ``items`` from the search, and files behind a bearer token.
"""

import base64
import hashlib
import json
import signal
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest
import requests
import xarray as xr

import aodgrid as ag
from aodgrid import AodgridError
from aodgrid.core.remote import earthdata, retry

TOKEN = "made-up-token"


class Earthdata(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": length or len(body)}).items():
            self.send_header(key.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"user:right").decode():
            self.reply(200, json.dumps({"access_token": TOKEN, "expiration_date": "1/1/2100"}).encode())
        else:
            self.reply(401, b'{"error": "invalid_credentials"}')

    def do_GET(self):
        address = urlsplit(self.path)
        if address.path.endswith("granules.umm_json"):
            return self.search(parse_qs(address.query))
        name = address.path.rpartition("/")[2]
        self.server.fetched.append((name, self.headers["Range"]))
        if "protected" in address.path and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(401)
        body, faults = self.server.files[name], self.server.faults.get(name)
        fault = faults.pop(0) if faults else None
        if fault == "cut":
            return self.reply(200, body[: len(body) // 2], len(body))
        if fault == "ctrl-c":
            return self.trickle(body)
        if fault == "page":
            return self.reply(200, b"<!DOCTYPE html>" + b" " * 12_000)
        if fault == "flipped":
            return self.reply(200, body[:-1] + b"!")
        if fault == "busy":
            return self.reply(503)
        if self.headers["Range"] and fault != "no ranges":
            return self.reply(206, body[int(self.headers["Range"][6:-1]) :])
        return self.reply(200, body)

    def trickle(self, body):
        """Press Ctrl-C early in a transfer that would take half a minute."""
        self.reply(200, body, 600 * len(body))
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        with suppress(OSError):
            for _ in range(599):
                time.sleep(0.05)
                self.wfile.write(body)

    def search(self, query):
        self.server.query = query
        start, end = query["temporal[]"][0].split(",")
        items = [
            item
            for version, first, last, item in self.server.granules
            if version in query.get("version", [version]) and first <= end and last >= start
        ]
        self.reply(
            200, json.dumps({"items": items[: int(query["page_size"][0])]}).encode(), CMR_Hits=len(items)
        )


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Earthdata)
        self.host = f"127.0.0.1:{self.server_port}"
        self.granules, self.files, self.faults, self.fetched = [], {}, {}, []

    def add(self, name, first="2020-01-01T10:00", last="2020-01-01T10:05", version="6.1", flag="Day"):
        body = self.files[name] = b"\x0e\x03\x13\x01" + name.encode() * 60_000
        checksum = {"Algorithm": "MD5", "Value": hashlib.md5(body).hexdigest()}
        facts = {"Name": name, "SizeInBytes": len(body), "Checksum": checksum}
        first, last = f"{first}:00Z", f"{last}:00Z"
        links = [f"https://{self.host}/protected/{name}{end}" for end in (".xml", "")]
        record = {
            "GranuleUR": name,
            "TemporalExtent": {"RangeDateTime": {"BeginningDateTime": first, "EndingDateTime": last}},
            "DataGranule": {"DayNightFlag": flag, "ArchiveAndDistributionInformation": [facts]},
            "RelatedUrls": [{"Type": "GET DATA", "URL": link} for link in links],
        }
        self.granules.append((version, first, last, {"meta": {"concept-id": name}, "umm": record}))


@pytest.fixture
def server(monkeypatch):
    server, send = Server(), requests.adapters.HTTPAdapter.send
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def to_the_mock(adapter, request, **options):
        # earthaccess insists on HTTPS for the login, and the mock has no certificate.
        address = urlsplit(request.url)
        assert address.netloc in (server.host, "localhost")
        plain = request.copy()
        plain.url = address._replace(scheme="http", netloc=server.host).geturl()
        response = send(adapter, plain, **options | {"proxies": {}})
        response.url, response.request = request.url, request
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", to_the_mock)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def get(server, monkeypatch, tmp_path):
    earthaccess = pytest.importorskip("earthaccess")
    from earthaccess.system import System

    root = f"http://{server.host}"
    auth = earthaccess.Auth()
    auth._set_earthdata_system(System(f"{root}/search/", root, root, "localhost"))
    monkeypatch.setattr(earthaccess, "_auth", auth)
    monkeypatch.setattr(retry, "_PAUSES", (0, 0))
    monkeypatch.setattr(earthdata, "_DOMAIN", "127.0.0.1")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("EARTHDATA_TOKEN", TOKEN)
    for name in ("EARTHDATA_USERNAME", "EARTHDATA_PASSWORD"):
        monkeypatch.delenv(name, raising=False)

    def get(product="MOD04_L2", period="2020-01-01", **options):
        return ag.download(product, period=period, folder=tmp_path / "out", **options)

    return get


def test_one_version_by_day_in_the_region(server, get):
    server.add("a.hdf")
    server.add("old.hdf", version="6")
    server.add("night.hdf", flag="Night")
    server.add("dusk.hdf", flag="Both")
    paths = get(region=(170, 0, -170, 10))
    assert {path.name: path.read_bytes() for path in paths} == {
        n: server.files[n] for n in ("a.hdf", "dusk.hdf")
    }
    assert server.query["bounding_box"] == ["170.0,0.0,-170.0,10.0"]
    assert sorted(paths[0].parent.iterdir()) == paths


def test_a_later_version_is_searched_under_its_short_name(server, get):
    with pytest.raises(AodgridError, match="no daytime MOD04_L2.007 granules of version 7"):
        get("MOD04_L2.007")
    assert (server.query["short_name"], server.query["version"]) == (["MOD04_L2"], ["7"])


def test_the_month_that_ends_as_the_period_starts_is_left_out(server, get):
    starts = pd.date_range("2019-12", periods=7, freq="MS").strftime("%Y-%m-%dT%H:%M")
    for month in range(6):
        server.add(f"{starts[month][:7]}.hdf", starts[month], starts[month + 1])
    paths = get("MOD08_M3", ("2020-01", "2020-04"))
    assert [path.stem for path in paths] == ["2020-01", "2020-02", "2020-03", "2020-04"]


def test_a_rerun_fetches_only_what_is_missing_or_damaged(server, get):
    for name in ("a.hdf", "b.hdf", "c.hdf"):
        server.add(name)
    _, missing, damaged = get()
    missing.unlink()
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"!")
    server.fetched.clear()
    get()
    assert sorted(server.fetched) == [("b.hdf", None), ("c.hdf", None)]
    assert damaged.read_bytes() == server.files["c.hdf"]


@pytest.mark.parametrize("faults", [["cut"], ["cut", "no ranges"], ["busy", "flipped"]])
def test_passing_faults_are_overcome(server, get, faults):
    server.add("a.hdf")
    server.faults["a.hdf"] = list(faults)
    assert get()[0].read_bytes() == server.files["a.hdf"]
    assert bool(server.fetched[1][1]) == (faults[0] == "cut")


def test_the_next_run_continues_a_file_that_was_cut_off(server, get):
    server.add("a.hdf")
    server.faults["a.hdf"] = ["cut", "busy", "busy"]
    with pytest.raises(AodgridError, match="1 of 1 files failed"):
        get()
    (path,) = get()
    assert server.fetched[-1][1] is not None
    assert path.read_bytes() == server.files["a.hdf"]
    assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_stops_a_transfer_and_keeps_what_arrived(server, get, tmp_path, ctrl_c):
    server.add("a.hdf")
    server.faults["a.hdf"] = ["ctrl-c"]
    with pytest.raises(KeyboardInterrupt):
        get()
    (partial,) = (tmp_path / "out").iterdir()
    assert partial.name == ".a.hdf.part"
    assert 0 < partial.stat().st_size < 600 * len(server.files["a.hdf"])
    assert get()[0].read_bytes() == server.files["a.hdf"]


def test_a_bad_file_is_named_and_does_not_stop_the_rest(server, get, tmp_path):
    server.add("a.hdf")
    server.add("b.hdf")
    server.faults["a.hdf"] = ["flipped"] * 3
    with pytest.raises(AodgridError, match="1 of 2 files failed.*a.hdf: its checksum"):
        get()
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b.hdf"]


def test_a_web_page_is_refused_and_not_kept(server, get, tmp_path):
    server.add("a.hdf")
    server.faults["a.hdf"] = ["page"]
    with pytest.raises(AodgridError, match="web page.*login"):
        get()
    assert not list((tmp_path / "out").iterdir())


def test_logins(server, get, monkeypatch, caplog, tmp_path):
    server.add("a.hdf")
    caplog.set_level("DEBUG")
    monkeypatch.setenv("EARTHDATA_TOKEN", "expired-token")
    with pytest.raises(AodgridError, match="HTTP 401.*expired") as refusal:
        get()
    assert "expired-token" not in str(refusal.value) + caplog.text
    monkeypatch.delenv("EARTHDATA_TOKEN")
    with pytest.raises(AodgridError, match="No Earthdata login.*EARTHDATA_TOKEN"):
        get()
    monkeypatch.setenv("EARTHDATA_USERNAME", "user")
    monkeypatch.setenv("EARTHDATA_PASSWORD", "wrong")
    with pytest.raises(AodgridError, match="refused the login"):
        get()
    monkeypatch.delenv("EARTHDATA_PASSWORD")
    (tmp_path / "netrc").write_text("machine localhost login user password right")
    assert get()[0].exists() and TOKEN not in caplog.text


def test_bad_requests(get):
    with pytest.raises(AodgridError, match="Did you mean 'MCD19A2'"):
        get("MCD19A")
    with pytest.raises(AodgridError, match="no daytime MOD04_L2 granules"):
        get(period="1990")


@pytest.fixture
def own_sample(server, monkeypatch, tmp_path):
    axes = {"time": pd.date_range("2020", periods=3), "lat": [0.5, 1.5], "lon": [0.5, 1.5]}
    path = xr.DataArray(np.ones((3, 2, 2)), axes, name="aod550").aod.export(tmp_path / "mine.nc")
    body = server.files["mine.nc"] = path.read_bytes()
    source = {"sha256": hashlib.sha256(body).hexdigest(), "url": f"http://{server.host}/mine.nc"}
    entry = {"kind": "cube", "credit": "made up", "files": {"mine.nc": source}}
    (tmp_path / "own.yaml").write_text(json.dumps({"samples": {"mine": entry}}))
    monkeypatch.setenv("AODGRID_CATALOG", str(tmp_path / "own.yaml"))
    monkeypatch.setenv("AODGRID_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("AODGRID_DATA", raising=False)


def test_a_sample_is_fetched_once_and_checked(server, own_sample, tmp_path, capfd):
    server.faults["mine.nc"] = ["page"]
    with pytest.raises(AodgridError, match="mine.nc.*SHA-256"):
        ag.open_sample("mine")
    assert not list((tmp_path / "cache").iterdir())
    assert ag.open_sample("mine").credit == "made up"
    assert ag.open_sample("mine", period="2020-01-02").sizes["time"] == 1
    assert len(server.fetched) == 2 and capfd.readouterr().err == ""


def test_a_sample_is_cached_elsewhere_if_its_folder_cannot_be_made(server, own_sample, tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("in the way")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert [ag.open_sample("mine").aod550.sum() for _ in range(2)] == [12, 12]
    assert len(server.fetched) == 1


def test_a_local_sample_is_checked_and_never_fetched(server, own_sample, tmp_path, monkeypatch):
    monkeypatch.setenv("AODGRID_DATA", str(tmp_path))
    assert ag.open_sample("mine").aod550.sum() == 12
    (tmp_path / "mine.nc").write_text("changed")
    with pytest.raises(AodgridError, match="SHA-256"):
        ag.open_sample("mine")
    assert not server.fetched
