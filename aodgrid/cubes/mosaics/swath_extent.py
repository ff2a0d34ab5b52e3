"""Where swaths lie against a region."""

import random
from collections.abc import Sequence
from contextlib import closing
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from aodgrid.core.errors import AodgridError
from aodgrid.core.grid import Box, Grid
from aodgrid.core.remote.address import Recalled, is_remote
from aodgrid.core.remote.errors import FileUnavailable
from aodgrid.cubes.mosaics.extent import CHECK_ORDER, Extent, Request
from aodgrid.cubes.mosaics.target_grid import TargetGrid
from aodgrid.products.decoding import header_of
from aodgrid.products.files import GranuleError, GranuleFile
from aodgrid.products.geometries.swaths import Swath, read_centres
from aodgrid.products.nasa import stated_bounds
from aodgrid.products.record import Granule, Product
from aodgrid.regions.naming import bounds

_MEASURED = 10
# Each remote header takes a second or so. Past this many, the region is taken on trust.
_MOST_FETCHED = 10
# A swath with more pixels than this is an orbit, which reaches every latitude.
_ORBIT_PIXELS = 500_000


def lay_out(request: Request) -> Extent:
    """A grid in degrees, by default of the pixels' nominal size."""
    product, granules, _, region, resolution = request
    swath, box = product.geometry, None if region is None else bounds(region)
    assert isinstance(swath, Swath)
    grid = Grid.covering(box, swath.nominal if resolution is None else resolution)
    if box is not None:
        _require_overlap(product, swath, granules, grid.box)
    return Extent(TargetGrid.geographic(grid), granules)


def _require_overlap(product: Product, swath: Swath, granules: Sequence[Granule], box: Box) -> None:
    """Refuse a box that every swath misses. Taken in a shuffled order, few headers settle it."""
    shuffled = random.Random(0).sample(granules, len(granules))
    # A tool that edits a granule may leave its metadata stale, so a few are measured before refusing.
    tries, fetched = chain(zip(shuffled, repeat(True)), zip(shuffled[:_MEASURED], repeat(False))), set()
    for granule, trusted in tries:
        if is_remote(granule.path):
            fetched.add(granule.path)
            if isinstance(granule.path, Recalled) or len(fetched) > _MOST_FETCHED:
                return
        try:
            with closing(product.open(granule.path)) as file:
                west, south, east, north = (stated_bounds(file) if trusted else None) or _measured_bounds(
                    file, swath
                )
        except (GranuleError, FileUnavailable):
            return  # It may lie anywhere, and computing will name it.
        width = east - west + 360 * (east < west)
        # The bounds are those of centres, and a pixel at the swath's edge is five times its nominal size.
        margin = 3 * swath.nominal / np.cos(np.radians(min(max(-south, north), 85)))
        across = (box[0] - west) % 360 <= width + margin or (west - box[0]) % 360 <= box[2] - box[0] + margin
        if across and south - margin <= box[3] and north + margin >= box[1]:
            return
    raise AodgridError(
        f"The region {tuple(round(side, 6) for side in box)} misses the data: none of the {len(granules):,} "
        f"granules overlaps it. {Path(granule.path).name} covers ({west:.1f}, {south:.1f}, {east:.1f}, "
        f"{north:.1f}). {CHECK_ORDER}"
    )


def _measured_bounds(file: GranuleFile, swath: Swath) -> Box:
    if np.prod(header_of(file, swath.lat).shape) <= _ORBIT_PIXELS:
        lon, lat = read_centres(file, swath)
        lon, lat = lon[lat == lat], lat[lat == lat]
        if lat.size and np.abs(lat).max() < 85:
            lon = min(lon, lon % 360, key=np.ptp)
            return float(lon.min()), float(lat.min()), float(lon.max()), float(lat.max())
    return -180, -90, 180, 90
