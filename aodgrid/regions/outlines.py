"""What a region's mean remembers of where it lies, so that other data can be averaged over the same place."""

import base64
import json
from collections.abc import Mapping

import numpy as np
import shapely
import xarray as xr
from shapely.geometry.base import BaseGeometry

from aodgrid.core.attributes import REGION_BOUNDS, REGION_OUTLINES, REGION_SHAPES
from aodgrid.core.errors import AodgridError
from aodgrid.regions.geometry import polygons

# Outlines are simplified by these shares of their size until they fit an attribute. Else the boxes serve.
_TOLERANCES = (0.001, 0.01)
_MOST_POINTS = 3000


def to_remember(outlines: Mapping[str, BaseGeometry]) -> dict[str, str]:
    """The attributes for the means over these regions."""
    shapes = np.array(list(outlines.values()))
    boxes = shapely.bounds(shapes)
    attrs = {REGION_BOUNDS: json.dumps(dict(zip(outlines, boxes.round(3).tolist(), strict=True)))}
    sizes = boxes[:, 2:] - boxes[:, :2]
    shaped = np.flatnonzero(shapely.area(shapes) < sizes.prod(axis=1) * (1 - 1e-9))
    for tolerance in _TOLERANCES if 0 < shaped.size <= _MOST_POINTS // 20 else ():
        simple = shapely.simplify(
            shapes[shaped], tolerance * sizes[shaped].min(axis=1), preserve_topology=False
        )
        if shapely.get_num_coordinates(simple).sum() <= _MOST_POINTS:
            names = np.array(list(outlines))[shaped].tolist()
            return attrs | {
                REGION_OUTLINES: json.dumps(dict(zip(names, shapely.to_wkt(simple, 4), strict=True)))
            }
    return attrs


def in_full(outlines: Mapping[str, BaseGeometry]) -> dict[str, str]:
    """The attribute that holds the true outlines."""
    # Base 64 needs no escaping, and json would spend most of the time looking for some.
    pieces: list[str] = []
    for name, shape in zip(outlines, shapely.to_wkb(list(outlines.values())), strict=True):
        pieces += [", " if pieces else "{", json.dumps(name), ': "', base64.b64encode(shape).decode(), '"']
    return {REGION_SHAPES: "".join([*pieces, "}"])}


def true_outlines(ds: xr.Dataset, verb: str) -> np.ndarray:
    """The outline of each of the data's regions in their order, or of their lone region."""
    holders = [ds.variables["region"]] if "region" in ds.coords else list(ds.data_vars.variables.values())
    texts = json.loads(
        next((held.attrs[REGION_SHAPES] for held in holders if REGION_SHAPES in held.attrs), "{}")
    )
    if not texts:
        raise AodgridError(
            f"{verb} needs results by region, but these data hold no outlines. Take a region_mean, and keep "
            "its results as .nc or .zarr, since a CSV loses them."
        )
    names = [str(name) for name in ds["region"].to_numpy().ravel()] if "region" in ds.coords else [""]
    if unknown := [name for name in names if name not in texts]:
        raise AodgridError(
            f"{len(unknown):,} of {len(names):,} regions have no outline, such as {unknown[0]!r}, since "
            "they were renamed or joined on later. Name them all in one call of region_mean."
        )
    return np.asarray(shapely.from_wkb([base64.b64decode(texts[name]) for name in names]))


def remembered(array: xr.DataArray) -> dict[str, BaseGeometry]:
    """The outline of each region, or else its box. A lone region has an empty name."""
    boxes, texts = (json.loads(array.attrs.get(key, "{}")) for key in (REGION_BOUNDS, REGION_OUTLINES))
    shapes = {
        name: list(polygons(shapely.make_valid(shapely.from_wkt(text)))) for name, text in texts.items()
    }
    return {
        name: shapely.MultiPolygon(shapes[name]) if shapes.get(name) else shapely.box(*box)
        for name, box in boxes.items()
    }
