"""A map at several resolutions, each half as fine as the one before, and the ways between them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from aodgrid.kernels import flow

LEVELS = 5
#: The level on which the motion is held.
NODES = 2


@dataclass(frozen=True)
class Pyramid:
    """The levels of a map with this ``shape``, whose last column lies beside the first if it ``wraps``.

    Maps are float32 arrays of ``(plane, row, column)``. Places and motions are in rows and columns of level
    0, whose first cell has its centre at (0.5, 0.5).
    """

    shape: tuple[int, int]
    wraps: bool

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        return [(-(-self.shape[0] // 2**k), -(-self.shape[1] // 2**k)) for k in range(LEVELS)]

    @cached_property
    def cells(self) -> list[tuple[float, float]]:
        """The height and width of each level's cells."""
        return [(self.shape[0] / rows, self.shape[1] / columns) for rows, columns in self.shapes]

    @cached_property
    def centres(self) -> list[np.ndarray]:
        """For each level, the ``(2, row, column)`` places of its cells."""
        return [
            ((np.indices(shape) + 0.5) * np.reshape(cell, (2, 1, 1))).astype(np.float32)
            for shape, cell in zip(self.shapes, self.cells, strict=True)
        ]

    def resample(self, maps: np.ndarray, old: int, new: int, blur: float = 0.0) -> np.ndarray:
        """Maps of one level on another: bilinear, or by a Gaussian whose σ is ``blur`` cells of level 0."""
        if old == new and not blur:
            return maps
        out = np.empty((len(maps), *self.shapes[new]), np.float32)
        rows, columns = _filter(self, old, new, blur)
        flow.resample(maps, *rows, *columns, np.empty(maps.shape[2], np.float32), out)
        return out

    def levels(self, maps: np.ndarray, count: int = LEVELS) -> list[np.ndarray]:
        """Maps of level 0 on each of the first ``count`` levels."""
        found = [maps]
        for level in range(1, count):
            found.append(self.resample(found[-1], level - 1, level))
        return found

    def at(self, maps: np.ndarray, which: np.ndarray, places: np.ndarray, fade: float = 0.0) -> np.ndarray:
        """`flow.interpolate`, for maps of any level."""
        out = np.empty((len(places), maps.shape[1], places.shape[2]), np.float32)
        flow.interpolate(maps, which, places, self.shape, self.wraps, fade, out)
        return out

    def carry(self, maps: np.ndarray, level: int, motion: np.ndarray, fade: float = 0.0) -> np.ndarray:
        """``maps(x - motion(x))``, with both on one level."""
        places = (self.centres[level] - motion).reshape(1, 2, -1)
        return self.at(maps[None], _FIRST, places, fade).reshape(maps.shape)

    def spread(self, levels: list[np.ndarray], shrinkage: float, damping: float) -> np.ndarray:
        """Values between scattered ones, by pull-push (Gortler et al. 1996).

        Each level holds weighted values and their weights. From the coarsest down,
        ``v = (Σ w x + shrinkage · damping · coarser v) / (Σ w + shrinkage)``.
        """
        values = np.zeros((1, *self.shapes[-1]), np.float32)
        for level in range(LEVELS - 1, 0, -1):
            sums = levels[level]
            values = (sums[0] + shrinkage * damping * values) / (sums[1] + shrinkage)
            values = self.resample(values, level, level - 1)
        return values[0]


_FIRST = np.zeros(1, np.int64)
_Taps = tuple[np.ndarray, np.ndarray]


@lru_cache(maxsize=256)
def _filter(pyramid: Pyramid, old: int, new: int, blur: float) -> tuple[_Taps, _Taps]:
    """The taps of `flow.resample` for rows and for columns."""
    sizes = zip(pyramid.shapes[old], pyramid.shapes[new], pyramid.cells[old], strict=True)
    rows, columns = ((before, after, blur / cell) for before, after, cell in sizes)
    return _taps(*rows, wraps=False), _taps(*columns, wraps=pyramid.wraps)


def _taps(before: int, after: int, blur: float, *, wraps: bool) -> _Taps:
    """``(tap, after)`` indices and weights: a Gaussian, or else a tent as wide as the coarser cells."""
    reach = max(2.5 * blur if blur else before / after, 1)
    centres = (np.arange(after) + 0.5) * before / after - 0.5
    indices = np.floor(centres - reach + 1) + np.arange(np.ceil(2 * reach))[:, None]
    distance = np.abs(indices - centres)
    weights = (
        np.exp(-0.5 * (distance / blur) ** 2) * (distance < reach) if blur else (1 - distance / reach).clip(0)
    )
    indices = indices % before if wraps else indices.clip(0, before - 1)
    return indices.astype(np.uint32), (weights / weights.sum(axis=0)).astype(np.float32)
