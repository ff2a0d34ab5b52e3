"""`search`, and what `download` shares with it, against a mock of NASA's search and archive."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
import xarray as xr

import aodgrid as ag
from aodgrid.cli import main
from aodgrid.core.remote.errors import LicenceNeeded, LoginRefused, Unreachable


@pytest.fixture
def cmr(nasa, swaths, monkeypatch):
    """A search that lists the swaths three to a page. ``fault`` may alter a reply, or answer for a file."""
    monkeypatch.setattr("aodgrid.cubes.search._PAGE_SIZE", 3)
    nasa.urls, nasa.fault = nasa.add(swaths), lambda request, answer: answer
    links = [[{"Type": "GET DATA", "URL": url}] for url in reversed(nasa.urls)]

    def rule(request):
        if not request.path.startswith("/search/granules.umm_json"):
            return nasa.fault(request, None)
        size = int(parse_qs(urlsplit(request.path).query)["page_size"][0])
        first = int(request.headers["CMR-Search-After"] or 0)
        items = [{"umm": {"RelatedUrls": each}} for each in links[first : first + size]]
        headers = {"CMR-Hits": len(links), "CMR-Search-After": first + size}
        return nasa.fault(request, (200, json.dumps({"items": items}).encode(), headers))

    nasa.rule = rule
    return nasa


def search():
    return ag.search("MOD04_L2", period="2020-06")


def test_the_result_is_a_source(cmr, swaths, grid, tmp_path):
    found = search()
    assert list(found) == cmr.urls and list(found[1:3]) == cmr.urls[1:3] and len(cmr.log) == 2
    assert repr(found).startswith(f"4 granules of MOD04_L2, version 6.1\n  {swaths[0].name}")
    assert ag.inventory(found).files["path"].tolist() == cmr.urls and len(cmr.log) == 2
    xr.testing.assert_identical(ag.open_cube(found, **grid), ag.open_cube(swaths, **grid))
    assert ag.ingest(found, tmp_path / "cube.zarr", **grid).written == 4


def test_the_command_prints_addresses_and_needs_no_login(cmr, capsys, monkeypatch):
    monkeypatch.delenv("EARTHDATA_TOKEN")
    assert main(["search", "MOD04_L2", "--period", "2020-06", "--region=-10,0,10,20"]) == 0
    assert capsys.readouterr().out.split() == cmr.urls
    assert parse_qs(urlsplit(cmr.log[0].path).query)["bounding_box"] == ["-10.0,0.0,10.0,20.0"]


def test_a_query_is_given_its_170_seconds(cmr, monkeypatch):
    limits, send = [], requests.adapters.HTTPAdapter.send

    def timed(*args, **options):
        limits.append(options["timeout"])
        return send(*args, **options)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", timed)
    search()
    assert min(limits) > 170


def test_search_and_download_obey_retry_after(cmr, swaths, waits, tmp_path):
    busy = {"/search": (429, b"", {"retry-after": 3}), swaths[0].name: (503, b"", {"Retry-After": 5})}
    cmr.fault = lambda request, answer: busy.pop(
        next((key for key in busy if key in request.path), ""), answer
    )
    paths = ag.download("MOD04_L2", period="2020-06", folder=tmp_path / "out")
    assert [path.read_bytes() for path in paths] == [path.read_bytes() for path in swaths]
    assert waits == [3, 5]


SHORT = {
    "sent 4 of the 9 records": lambda status, body, headers: (status, body, headers | {"CMR-Hits": 9}),
    "sent 3 of the 4": lambda status, body, headers: (status, body, headers | {"CMR-Search-After": None}),
    "ran out of time": lambda status, body, headers: (status, body, headers | {"CMR-Time-Out": "true"}),
    "sent 0 of the 4": lambda status, body, headers: (status, b'{"items": []}', headers),
    "not a list of granules": lambda status, body, headers: (status, body[:-5], headers),
}


@pytest.mark.parametrize("reason", SHORT)
def test_a_reply_that_lacks_records_is_asked_for_again_and_then_refused(cmr, reason):
    cmr.fault = lambda request, answer: SHORT[reason](*answer) if len(cmr.log) == 1 else answer
    assert list(search()) == cmr.urls
    cmr.fault = lambda request, answer: SHORT[reason](*answer)
    with pytest.raises(Unreachable, match=f"search failed: .*{reason}"):
        search()


@pytest.mark.parametrize(
    ("refusal", "error"),
    [((403, b"EULA Acceptance Failure"), LicenceNeeded), ((401, b"expired"), LoginRefused)],
)
def test_download_tells_a_licence_from_a_token(cmr, tmp_path, refusal, error):
    cmr.fault = lambda request, answer: answer or refusal
    with pytest.raises(error):
        ag.download("MOD04_L2", period="2020-06", folder=tmp_path / "out")


@pytest.mark.parametrize("verb", [ag.search, ag.download])
def test_products_in_buckets_show_their_address(cmr, verb):
    with pytest.raises(ag.AodgridError, match=r"not at NASA.*s3://noaa-goes.*/ABI-L2-AODC/"):
        verb("ABI-L2-AODC", period="2020")
    assert not cmr.log


def test_forecasts_are_not_searched(cmr):
    with pytest.raises(ag.AodgridError, match="CAMS holds forecasts.*download"):
        ag.search("CAMS", period="2020")
