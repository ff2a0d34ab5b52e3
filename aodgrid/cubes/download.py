"""Finding granules at NASA Earthdata, through earthaccess."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from aodgrid.core.catalog import catalog
from aodgrid.core.errors import AodgridError, choose, require
from aodgrid.core.files import StrPath
from aodgrid.core.grid import Box
from aodgrid.core.parallel import track
from aodgrid.core.periods import parse_period
from aodgrid.core.scratch import Scratch
from aodgrid.core.types import PeriodLike, Region
from aodgrid.cubes.transfer import LOGIN_HELP, TIMEOUT, LoginRefused, RemoteFile, fetch
from aodgrid.regions.naming import bounds

if TYPE_CHECKING:
    from earthaccess import Auth

# Earthdata's archives throttle users who open many connections.
_THREADS = 4


def download(
    product: str, *, region: Region | None = None, period: PeriodLike, folder: StrPath | None = None
) -> list[Path]:
    """Download the granules of a product from NASA Earthdata, or the forecasts of CAMS.

    The version is the one that the catalog pins, and night-time granules are left out. Each file is checked
    against the size and checksum that the archive lists before it gets its name. Running the call again
    fetches only what is missing or damaged, and continues a file that was cut off.

    It needs the ``download`` extra and an Earthdata login: ``EARTHDATA_TOKEN``, or ``EARTHDATA_USERNAME`` and
    ``EARTHDATA_PASSWORD``, or a ``.netrc`` file, or an earlier ``earthaccess.login()``. It never prompts.

    ``"CAMS"`` fetches the runs that start within the period from the Atmosphere Data Store, with AOD, dust,
    PM2.5 and surface weather. It needs that store's key in ``~/.cdsapirc`` or ``CDSAPI_KEY``.

    Parameters
    ----------
    product : str
        A name in ``catalog().products``, such as ``"MYD04_L2"``, ``"MCD19A2"`` or ``"CAMS"``.
    region : optional
        Any region. Granules that meet its bounding box are fetched. The default is the globe.
    period
        ``(start, end)`` with both ends included, or one year, month or day.
    folder : str or Path, optional
        Where the files go. The default is a folder named after the product.

    Returns
    -------
    list of Path
        Every granule of the search or file of runs, ready for `open_cube`.

    Examples
    --------
    >>> import aodgrid as ag
    >>> paths = ag.download("MYD04_L2", region="East Asia", period="2018-01")  # doctest: +SKIP
    """
    products = catalog().products
    name = choose("product", product, products)
    if period is None:
        raise AodgridError("download needs a period, such as period=('2018-01', '2018-03').")
    start, stop = parse_period(period)
    box = None if region is None else bounds(region)
    folder = Path(name if folder is None else folder).expanduser()
    if dataset := products[name].dataset:
        from aodgrid.cubes.cams import download_runs

        return download_runs(name, dataset, box, start, stop, folder)
    auth = _login()
    files = _search(auth, products[name].short_name or name, products[name].version, box, start, stop)
    if not files:
        raise AodgridError(
            f"Earthdata lists no daytime {name} granules of version {products[name].version} for "
            f"period={period!r} in that region. Check the dates against the mission's, or widen the region."
        )
    return _fetch_all(auth, files, folder)


def _login() -> "Auth":
    earthaccess = require("earthaccess", "download")
    errors = require("earthaccess.exceptions", "download")
    if earthaccess.__auth__.authenticated:
        return earthaccess.__auth__
    # earthaccess.login() would also probe the cloud metadata address, with the token in the request.
    auth = earthaccess.Auth()
    for strategy in ("environment", "netrc"):
        try:
            if auth.login(strategy=strategy, system=earthaccess.__auth__.system).authenticated:
                return auth
        except errors.LoginStrategyUnavailable:
            continue
        except errors.LoginAttemptFailure:
            raise AodgridError(f"Earthdata refused the login from your {strategy}. {LOGIN_HELP}") from None
        except OSError as error:
            raise AodgridError(
                f"Could not reach Earthdata Login ({type(error).__name__}). Check your connection."
            ) from None
    raise AodgridError(f"No Earthdata login was found. {LOGIN_HELP}")


def _search(
    auth: "Auth", name: str, version: str, box: Box | None, start: pd.Timestamp, stop: pd.Timestamp
) -> list[RemoteFile]:
    earthaccess = require("earthaccess", "download")
    # earthaccess 1.0 renamed the class, but needs Python 3.12.
    granule_query = getattr(earthaccess, "DataGranulesQuery", None) or earthaccess.DataGranules
    query = granule_query(auth).short_name(name).version(version)
    query.session.request = partial(query.session.request, timeout=TIMEOUT)
    query.temporal(*(f"{moment:%Y-%m-%dT%H:%M:%S}Z" for moment in (start, stop - pd.Timedelta(seconds=1))))
    if box is not None:
        west, south, east, north = box
        # The search service takes a west beyond the east as a box over the date line.
        query.bounding_box(west, south, east - 360 * (east > 180), north)
    try:
        # earthaccess warns of its own use of a method that it is retiring.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            granules = query.get_all()
    except (RuntimeError, OSError, ValueError, KeyError) as error:
        token = cast("dict[str, str]", auth.token)["access_token"]
        reason = " ".join(str(error).split()).replace(token, "...")[:200]
        raise AodgridError(
            f"The Earthdata search failed: {reason}. Check your connection and login."
        ) from None
    files = [RemoteFile.of(granule) for granule in granules if _is_wanted(granule["umm"], start, stop)]
    return sorted({file.name: file for file in files}.values(), key=lambda file: file.name)


def _is_wanted(record: dict[str, Any], start: pd.Timestamp, stop: pd.Timestamp) -> bool:
    # Searching for "day" would also lose the granules marked "Both", which cross the terminator.
    if str(record.get("DataGranule", {}).get("DayNightFlag")).lower() == "night":
        return False
    # The search includes both ends, so it returns the granule that ends as the period starts.
    span = record.get("TemporalExtent", {}).get("RangeDateTime", {})
    begin, end = (
        pd.to_datetime(span.get(key, "NaT"), utc=True).tz_localize(None)
        for key in ("BeginningDateTime", "EndingDateTime")
    )
    return not (begin >= stop or (end <= start and begin < start))


def _fetch_all(auth: "Auth", files: list[RemoteFile], folder: Path) -> list[Path]:
    """Fetch every file that can be fetched, and then name those that could not."""

    def attempt(file: RemoteFile) -> str | None:
        try:
            with auth.get_session() as session:
                fetch(session, file, folder, scratch, stop)
        except LoginRefused:
            raise
        except AodgridError as error:
            return str(error)
        return None

    stop, pool = Event(), ThreadPoolExecutor(_THREADS)
    try:
        with Scratch(beside=folder / files[0].name) as scratch:
            try:
                failures = list(filter(None, track(pool.map(attempt, files), "Downloading", len(files))))
            finally:
                # After Ctrl-C, the transfers that are under way would otherwise run to their ends.
                stop.set()
                pool.shutdown(cancel_futures=True)
    except OSError as error:
        raise AodgridError(
            f"Could not write to {folder}: {error}. Check its permissions and the free space."
        ) from error
    if failures:
        raise AodgridError(
            f"{len(failures)} of {len(files)} files failed, and the rest are in {folder}. "
            f"{' '.join(failures[:3])} Run the same call again to fetch what is missing."
        )
    return [folder / file.name for file in files]
