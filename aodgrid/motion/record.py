"""What is known of a map's motion at some forecast origins, and what that says of each cell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from aodgrid.motion.geometry import WorkingGrid
from aodgrid.motion.pyramid import NODES
from aodgrid.motion.tracker import FADE
from aodgrid.motion.windows import Window, clock_terms, in_windows, winds_on_nodes
from aodgrid.timeseries.blocks import defer

#: The levels on which the usual map is kept.
USUAL_LEVELS = 3
# A model learns from the motion at the latest origins that hold this many working cells, within limits.
_TRAINING_CELLS, _TRAINING_ORIGINS = 2_000_000, (96, 256)


def first_for_training(grid: WorkingGrid, end: int) -> int:
    """The first origin whose motion a model learns from, if its record ends with the step ``end``."""
    count = np.clip(_TRAINING_CELLS // math.prod(grid.pyramid.shape), *_TRAINING_ORIGINS)
    return max(end + 1 - int(count), 0)


class Sampled(NamedTuple):
    """Maps at some cells, from fine to coarse, as ``(lead, origin, level, cell)`` in the data's units.

    Attributes
    ----------
    here : the anomaly at the origin, for one lead that stands for all
    upwind : the anomaly at the origin in the place that the air will come from
    usual : the usual value at the time that is forecast
    skill : `Tracker.skill`, for one lead and one level
    """

    here: np.ndarray
    upwind: np.ndarray
    usual: np.ndarray
    skill: np.ndarray


@dataclass(frozen=True, eq=False)
class Motion:
    """The state of a `Tracker` at the ascending steps ``origins``, which are the first axis of each array.

    Attributes
    ----------
    anomalies : for each level, ``(origin, 1, row, column)``
    usual : for the first `USUAL_LEVELS`, ``(origin, term, row, column)``
    skill : (origin, 1, row, column) on the nodes
    paths : (origin, lead, 2, row, column), how far the air that reaches each node will have come
    """

    grid: WorkingGrid
    origins: np.ndarray
    anomalies: tuple[np.ndarray, ...]
    usual: tuple[np.ndarray, ...]
    skill: np.ndarray
    paths: np.ndarray

    @property
    def leads(self) -> int:
        """The longest lead for which the motion is forecast."""
        return int(self.paths.shape[1])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The records of consecutive stretches of time, as one."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            parts[0].grid,
            np.concatenate([part.origins for part in parts]),
            tuple(map(np.concatenate, zip(*(part.anomalies for part in parts), strict=True))),
            tuple(map(np.concatenate, zip(*(part.usual for part in parts), strict=True))),
            np.concatenate([part.skill for part in parts]),
            np.concatenate([part.paths for part in parts]),
        )

    def between(self, first: int, last: int) -> Self:
        """The origins from ``first`` to ``last``, both included."""
        kept = slice(*np.searchsorted(self.origins, [first, last + 1]))
        anomalies, usual = (tuple(maps[kept] for maps in part) for part in (self.anomalies, self.usual))
        return type(self)(self.grid, self.origins[kept], anomalies, usual, self.skill[kept], self.paths[kept])

    def at(
        self, cells: np.ndarray, origins: np.ndarray, leads: np.ndarray, time: pd.DatetimeIndex
    ) -> Sampled:
        """The maps at ``cells(cell, 2)``, for some of the origins. ``time`` reaches to the last lead."""
        pyramid, states = self.grid.pyramid, np.searchsorted(self.origins, origins)
        here = np.tile(self.grid.places(cells), (len(origins), 1, 1))
        paths = self.paths.reshape(-1, *self.paths.shape[2:])
        starts = [here - pyramid.at(paths, states * self.leads + lead - 1, here) for lead in leads]
        anomalies = np.array(
            [
                np.concatenate([pyramid.at(maps, states, places, FADE) for maps in self.anomalies], axis=1)
                for places in (here, *starts)
            ]
        )
        usual = np.array([pyramid.at(maps, states, here) for maps in self.usual])
        clock = clock_terms(time)[origins + leads[:, None]]
        skill = pyramid.at(self.skill, states, here)[None]
        return Sampled(anomalies[:1], anomalies[1:], np.einsum("vokc,lok->lovc", usual, clock), skill)


def follow(
    grid: WorkingGrid,
    array: xr.DataArray,
    time: pd.DatetimeIndex,
    origins: np.ndarray,
    leads: int,
    future: Mapping[str, xr.DataArray],
) -> Motion:
    """The motion of ``array(time, row, column)`` at the origins, as a Dask task if the input is lazy.

    ``future`` holds the future covariates, of which any wind is used.
    """
    winds = winds_on_nodes(grid, array, future, leads)
    parts = in_windows(partial(_recorded, leads), grid, array, time, origins, winds)
    return defer(Motion.joined, lazy=not isinstance(parts[0], Motion))(parts)


def _recorded(leads: int, window: Window) -> Motion:
    pyramid, count, terms = window.grid.pyramid, len(window.wanted), window.clock.shape[1]
    anomalies = tuple(np.empty((count, 1, *shape), np.float32) for shape in pyramid.shapes)
    usual = tuple(np.empty((count, terms, *shape), np.float32) for shape in pyramid.shapes[:USUAL_LEVELS])
    skill = np.empty((count, 1, *pyramid.shapes[NODES]), np.float32)
    paths = np.empty((count, leads, 2, *pyramid.shapes[NODES]), np.float32)
    for n, (tracker, winds) in enumerate(window.states()):
        for kept, maps in zip(anomalies, tracker.levels, strict=True):
            np.multiply(maps[0], tracker.scale, out=kept[n, 0])
        for kept, maps in zip(usual, pyramid.levels(tracker.usual, USUAL_LEVELS), strict=True):
            np.multiply(maps, tracker.scale, out=kept[n])
        skill[n] = tracker.skill()
        # The path of h steps is the last step, and before it the path of h - 1 from where that step began.
        for lead, motion in enumerate(tracker.expected(leads, winds)):
            paths[n, lead] = motion + pyramid.carry(paths[n, lead - 1], NODES, motion) if lead else motion
    return Motion(window.grid, window.wanted, anomalies, usual, skill, paths)
