"""Remote granules against downloading them first: python -m benchmarks.remote [swaths|scans] [COUNT]

A server in another process stands in for NASA's search and archive. It adds 50 ms to each request, and all
its answers share one link of 100 Mbit/s. The granules are real ones under many dates. It needs the
``download`` and ``remote`` extras, and reaches nothing but loopback.
"""

import asyncio
import json
import multiprocessing
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import earthaccess
import pandas as pd
import xarray as xr
from earthaccess.system import System

import aodgrid as ag
from benchmarks.timing import data_folder, print_table

LATENCY, BYTES_PER_SECOND, PACKET = 0.05, 100e6 / 8, 65_536
OPTIONS = {
    "swaths": {"region": (-140, 35, -100, 60), "resolution": 0.1},
    "scans": {"region": (-124, 32, -114, 42), "resolution": 0.1, "freq": "h"},
}


def granules(kind: str, count: int) -> dict[str, Path]:
    """Real files by their new names: swaths four to a day, or scans every five minutes around noon."""
    if kind == "swaths":
        real = sorted(data_folder().glob("granules/MOD04_L2/*.A2017*"))
        days = pd.date_range("2017-06-01", periods=count).repeat(4)
        return {re.sub(r"A\d{7}", f"A{days[n]:%Y%j}", real[n % 4].name): real[n % 4] for n in range(count)}
    real = sorted(data_folder().glob("granules/ABI/*s2018319*"))
    times = pd.date_range("2018-11-15", periods=count * 12, freq="5min")
    times = times[(times.hour >= 17) & (times.hour < 22)]
    return {
        re.sub(r"_s\d{11}", f"_s{times[n]:%Y%j%H%M}", real[n % 2].name): real[n % 2] for n in range(count)
    }


def serve(files: dict[str, Path], port, requests, sent) -> None:
    contents, link = {path: path.read_bytes() for path in set(files.values())}, {"free": 0.0}

    def answer(request: str) -> tuple[int, str, bytes]:
        name = request.split()[1].rpartition("/")[2]
        if name.startswith("granules.umm_json"):
            links = ({"Type": "GET DATA", "URL": f"http://127.0.0.1:{port.value}/{each}"} for each in files)
            items = [{"umm": {"RelatedUrls": [each]}} for each in links]
            return 200, f"CMR-Hits: {len(items)}", json.dumps({"items": items}).encode()
        body = contents[files[name]]
        if not (asked := re.search(r"Range: bytes=(\d+)-(\d+)", request)):
            return 200, 'ETag: "1"', body
        first, last = int(asked[1]), min(int(asked[2]), len(body) - 1)
        return 206, f'ETag: "1"\r\nContent-Range: bytes {first}-{last}/{len(body)}', body[first : last + 1]

    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while True:
            try:
                request = await reader.readuntil(b"\r\n\r\n")
            except (asyncio.IncompleteReadError, ConnectionError):
                return
            status, headers, body = answer(request.decode())
            await asyncio.sleep(LATENCY)
            data = f"HTTP/1.1 {status} OK\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            requests.value, sent.value = requests.value + 1, sent.value + len(data)
            for start in range(0, len(data), PACKET):
                packet = data[start : start + PACKET]
                link["free"] = max(link["free"], time.monotonic()) + len(packet) / BYTES_PER_SECOND
                await asyncio.sleep(link["free"] - time.monotonic())
                writer.write(packet)

    async def run() -> None:
        server = await asyncio.start_server(connection, "127.0.0.1", 0)
        port.value = server.sockets[0].getsockname()[1]
        await server.serve_forever()

    asyncio.run(run())


def main(kind: str = "swaths", count: str = "200") -> None:
    files, options, context = granules(kind, int(count)), OPTIONS[kind], multiprocessing.get_context("spawn")
    port, requests, sent = (context.RawValue("q", 0) for _ in range(3))
    context.Process(target=serve, args=(files, port, requests, sent), daemon=True).start()
    while not port.value:
        time.sleep(0.05)
    root = f"http://127.0.0.1:{port.value}"
    # The mock lists its files whatever the product, and is not NASA, so it never sees this token.
    os.environ |= {"EARTHDATA_TOKEN": "unused", "no_proxy": "127.0.0.1"}
    earthaccess.__auth__.system = System(f"{root}/search/", root, root, "127.0.0.1")
    query = {"product": "MOD04_L2", "period": ("2017", "2019")}

    with tempfile.TemporaryDirectory() as folder:
        # Compile the kernels, and import what the first run would have to.
        ag.ingest(ag.search(**query)[:1], f"{folder}/warm.zarr", **options)
        jobs = {
            "`download`, then `ingest`": lambda: ag.ingest(
                ag.download(**query, folder=f"{folder}/files"), f"{folder}/local.zarr", **options
            ),
            "`ingest` of `search`": lambda: ag.ingest(ag.search(**query), f"{folder}/remote.zarr", **options),
            "`open_cube` of `search`, computed": lambda: ag.open_cube(
                ag.search(**query), **options
            ).compute(),
        }
        rows, results, times = [], [], []
        for name, job in jobs.items():
            requests.value, sent.value, start, cpu = 0, 0, time.perf_counter(), time.process_time()
            results.append(job())
            times.append(time.perf_counter() - start)
            spent = f"{times[-1]:.1f} s", f"{time.process_time() - cpu:.1f} s", f"{times[0] / times[-1]:.1f}x"
            rows.append((name, *spent, f"{requests.value:,}", f"{sent.value / 1e6:,.0f} MB"))
        local, remote = (ag.open_cube(result.store).aod550 for result in results[:2])
        xr.testing.assert_equal(remote, local)
        xr.testing.assert_equal(results[2].aod550, local)
        assert local.notnull().any()
    print_table([f"{len(files)} {kind}", "Wall time", "CPU time", "Speed-up", "Requests", "Received"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
