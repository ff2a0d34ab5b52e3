"""Outlines on the MODIS sinusoidal map, and the tiles that they enter."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from aodgrid.core.grid import Box
from aodgrid.products.geometries.tiles import Tile
from aodgrid.regions.geometry import from_box, wrapped


def within(box: Box) -> BaseGeometry:
    """The outline of a grid's box, whose last cells can run past the pole or a full turn."""
    west, south, east, north = box
    return from_box((west, south, min(east, west + 360), min(north, 90)))


def on_map(outline: BaseGeometry) -> BaseGeometry:
    """An outline on the sinusoidal map, in degrees of arc."""
    fine = shapely.segmentize(wrapped(outline), 0.05)
    flat = shapely.transform(fine, lambda lon, lat: (lon * np.cos(np.radians(lat)), lat), interleaved=False)
    return shapely.make_valid(flat)


def tile_shares(flat: BaseGeometry) -> dict[Tile, float]:
    """The share of an outline on the sinusoidal map that lies in each tile it enters."""
    h, v = (index.ravel() for index in np.meshgrid(np.arange(36), np.arange(18)))
    squares = shapely.box(10 * h - 180, 80 - 10 * v, 10 * h - 170, 90 - 10 * v)
    near = shapely.STRtree(squares).query(flat, "intersects")
    shares = shapely.area(shapely.intersection(squares[near], flat)) / flat.area
    return {(int(h[i]), int(v[i])): share for i, share in zip(near, shares, strict=True) if share > 1e-10}
