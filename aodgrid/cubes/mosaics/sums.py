"""A mosaic is a sum, a weight and a count. Those are merged, never means."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aodgrid.kernels.footprints import sum_footprints
from aodgrid.kernels.gridding import Window, sum_centres

# Pixels are gridded this many at a time, so that their corners stay in the processor's cache.
_BATCH = 30_000
# A window with fewer cells than this for each pixel is summed whole.
_DENSE = 8


class Patch(NamedTuple):
    """Each cell's weighted sum, weight and count, ``(rows, columns, 3)``, from ``row`` and ``column`` on."""

    row: int
    column: int
    sums: np.ndarray

    @property
    def window(self) -> Window:
        return self.row, self.column, self.row + self.sums.shape[0], self.column + self.sums.shape[1]

    def place_in(self, window: Window) -> tuple[slice, slice]:
        """Where the patch lies in an array that covers ``window``."""
        bottom, left, top, right = self.window
        return slice(bottom - window[0], top - window[0]), slice(left - window[1], right - window[1])


@dataclass
class Total:
    """Patches added up in order. They are held apart until one block around them all would be smaller."""

    _patches: list[Patch] = field(default_factory=list)

    def add(self, patch: Patch) -> None:
        if not patch.sums.size:
            return
        if len(self._patches) == 1 and _around([*self._patches, patch]) == self._patches[0].window:
            self._patches[0].sums[patch.place_in(self._patches[0].window)] += patch.sums
            return
        self._patches.append(patch)
        bottom, left, top, right = _around(self._patches)
        if sum(patch.sums.size for patch in self._patches) > 3 * (top - bottom) * (right - left):
            self.merged()

    def merged(self) -> Patch:
        """The total so far."""
        if len(self._patches) != 1:
            window = bottom, left, top, right = _around(self._patches) if self._patches else (0, 0, 0, 0)
            total = Patch(bottom, left, np.zeros((top - bottom, right - left, 3)))
            for patch in self._patches:
                total.sums[patch.place_in(window)] += patch.sums
            self._patches = [total] * bool(self._patches)
            return total
        return self._patches[0]


def sum_pixels(
    pixels: np.ndarray,
    values: np.ndarray,
    locate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    resolution: float,
    window: Window,
) -> Patch:
    """The sums of the values at a map's flat indices ``pixels``, on a grid in degrees.

    ``locate`` takes such indices, and gives the longitudes and latitudes of their centres or four corners.
    """
    total, shape = Total(), (window[2] - window[0], window[3] - window[1])
    # Batches span curved strips, whose blocks overlap. Where they would fill the window, they share its sums.
    shared = np.zeros((*shape, 3)) if len(pixels) > max(_BATCH, shape[0] * shape[1] / _DENSE) else None
    for first in range(0, len(pixels), _BATCH):
        batch = pixels[first : first + _BATCH]
        terms = np.ones((len(batch), 3))
        terms[:, 0] = values[first : first + _BATCH]
        lon, lat = locate(batch)
        if lon.ndim == 1:
            total.add(Patch(*sum_centres(lon, lat, terms, resolution, window)))
        elif shared is None:
            total.add(Patch(*sum_footprints(lon, lat, terms, resolution, window)))
        else:
            total = Total([Patch(*sum_footprints(lon, lat, terms, resolution, window, shared))])
    return total.merged()


def _around(patches: list[Patch]) -> Window:
    bottoms, lefts, tops, rights = zip(*(patch.window for patch in patches), strict=True)
    return min(bottoms), min(lefts), max(tops), max(rights)
