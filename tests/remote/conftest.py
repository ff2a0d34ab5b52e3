"""Web servers on loopback that serve files by ranges, and misbehave on request.

To these tests, NASA's domain is ``localhost``, and ``127.0.0.1`` is anyone else's host.
"""

import re
import ssl
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pandas as pd
import pytest

from aodgrid.core.remote import earthdata, retry
from aodgrid.simulate.swaths import write_swaths


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def reply(self, status, body=b"", headers=None):
        self.server.sent += len(body)
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.server.log.append(SimpleNamespace(path=self.path, headers=self.headers))
        if answer := self.server.rule(self) or self.usual():
            self.reply(*answer)

    do_POST = do_GET

    def usual(self):
        """The status, body and headers that a sound server would send."""
        path, files = urlsplit(self.path).path.lstrip("/"), self.server.files
        if path not in files:
            links = {re.match("[^/]*/?", name[len(path) :])[0] for name in files if name.startswith(path)}
            page = "".join(f'<a href="{link}">{link}</a>' for link in ("../", "?C=N;O=D", *links))
            return (200, page.encode(), {"Content-Type": "text/html"}) if links else (404,)
        body = files[path]
        headers = {"ETag": f'"{zlib.crc32(body)}"'} if self.server.etags else {}
        if not (
            self.server.ranges and (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""))
        ):
            return 200, body, headers
        first, last = int(asked[1]), min(int(asked[2] or len(body)), len(body) - 1)
        if first > last:
            return 416, b"", headers
        return 206, body[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(body)}"}

    def cut(self, stated=True):
        """Half of the usual answer, after which the connection ends."""
        status, body, headers = self.usual()
        self.close_connection = True
        return status, body[: len(body) // 2], headers | {"Content-Length": len(body) if stated else None}


class Server(ThreadingHTTPServer):
    """``rule`` sees each request first, and may return the status, body and headers of its answer."""

    request_queue_size = 128

    def __init__(self, host, context):
        super().__init__(("127.0.0.1", 0), Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"http{'s' * bool(context)}://{host}:{self.server_port}"
        self.files, self.log, self.sent, self.ranges, self.etags = {}, [], 0, True, True
        self.rule = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, paths, folder="data"):
        self.files |= {f"{folder}/{path.name}": path.read_bytes() for path in paths}
        return [f"{self.url}/{folder}/{path.name}" for path in paths]

    def fail(self, numbers, answer):
        """Give ``answer(request)`` to the requests with these numbers, counted from 1 and from now."""
        before = len(self.log)
        self.rule = lambda request: answer(request) if len(self.log) - before in numbers else None


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A server's TLS settings, and the file of the made-up authority that signed its certificate."""
    made_up, path = pytest.importorskip("trustme").CA(), tmp_path_factory.mktemp("tls") / "authority.pem"
    made_up.cert_pem.write_to_path(path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    made_up.issue_cert("localhost", "127.0.0.1").configure_cert(context)
    return context, str(path)


@pytest.fixture
def serve(request, monkeypatch):
    servers = []
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")

    def start(host="127.0.0.1", tls=False):
        context = None
        if tls:
            context, bundle = request.getfixturevalue("authority")
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
        servers.append(Server(host, context))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds of each wait before another try, none of which is spent."""
    asked = []
    monkeypatch.setattr(retry, "_wait", asked.append)
    return asked


@pytest.fixture
def nasa(serve, monkeypatch, tmp_path):
    """An archive, login and search service in one, whose ``token`` is in the environment."""
    earthaccess = pytest.importorskip("earthaccess")
    from earthaccess.system import System

    server, auth = serve("localhost", tls=True), earthaccess.Auth()
    server.token = "made-up-token"
    auth._set_earthdata_system(System(f"{server.url}/search/", server.url, server.url, server.url[8:]))
    monkeypatch.setattr(earthaccess, "_auth", auth)
    monkeypatch.setattr(earthdata, "_DOMAIN", "localhost")
    monkeypatch.setattr(earthdata, "_found", [])
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("EARTHDATA_TOKEN", server.token)
    for name in ("EARTHDATA_USERNAME", "EARTHDATA_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    return server


@pytest.fixture(scope="session")
def grid():
    return {"region": (45, 22, 49, 26), "resolution": 0.25}


@pytest.fixture(scope="session")
def swaths(tmp_path_factory, grid):
    """Simulated granules of four days."""
    days = pd.date_range("2020-06-01", periods=4)
    return write_swaths(tmp_path_factory.mktemp("swaths"), region=grid["region"], times=days)


@pytest.fixture(scope="session")
def viirs(tmp_path_factory, grid):
    """Simulated granules in netCDF-4."""
    from aodgrid.simulate.netcdf import write_viirs

    days = pd.date_range("2020-06-01", periods=2)
    return write_viirs(tmp_path_factory.mktemp("viirs"), region=grid["region"], times=days)


@pytest.fixture(params=["swaths", "viirs"])
def granule(request):
    """One granule in each container."""
    return request.getfixturevalue(request.param)[0]
