"""The anomalies around each series: in nearby cells of a map, or at the sites that move with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aodgrid.kernels.tracking import mean_of_rows
from aodgrid.models.auto import constants
from aodgrid.models.auto.filter import Filtered

HALO = max(max(offsets) for offsets in constants.RINGS.values())

#: More sites than this may reach a model in separate groups, so they are forecast each by itself.
MOST_SITES = 64


@dataclass(frozen=True, eq=False)
class Neighbours:
    """What lies around the series ``own`` of a panel. Without ``cells``, every other site does."""

    whole: Filtered
    cells: np.ndarray | None
    own: np.ndarray

    def anomalies(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each group of neighbours: its name, its mean anomaly, and the share of it that was observed."""
        return self._of_sites() if self.cells is None else self._of_rings()

    def shared_excess(self) -> np.ndarray:
        """``(own, time)``: the most that an adjacent cell or another site shares of each extreme value.

        It is in the neighbour's typical anomalies, and positive where both lie on the same side.
        """
        excess, size = self.whole.excess, self.whole.size
        shared = np.zeros((len(self.own), excess.shape[1]))
        rows, steps = np.divmod(np.flatnonzero((excess != 0)[self.own]), excess.shape[1])
        if self.cells is None:
            others = (self.own[rows, None] + np.arange(1, len(excess))) % len(excess)
        else:
            others = self._rings["adjacent cells"][rows]
        theirs = np.where(others < 0, 0, excess[others, steps[:, None]] / size[others, steps[:, None]])
        shared[rows, steps] = (np.sign(excess[self.own[rows], steps])[:, None] * theirs).max(
            axis=1, initial=0
        )
        return shared

    @cached_property
    def _rings(self) -> dict[str, np.ndarray]:
        """For each ring, the ``(own, neighbour)`` series that lie in it, or -1 where the panel has none."""
        assert self.cells is not None
        keys = (self.cells[:, 0].astype(np.int64) << 32) + self.cells[:, 1]
        order, rings = np.argsort(keys), {}
        for name, span in constants.RINGS.items():
            offsets = [(row << 32) + column for row in span for column in span if row or column]
            wanted = keys[self.own, None] + offsets
            found = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
            rings[name] = np.where(keys[found] == wanted, found, -1)
        return rings

    def _of_rings(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        anomalies = self.whole.anomalies
        for name, found in self._rings.items():
            means, shares = (np.empty((len(found), anomalies.shape[1])) for _ in range(2))
            mean_of_rows(anomalies.ravel(), found, means, shares)
            yield name, means, shares

    def _of_sites(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Each other site is scaled by its typical anomaly, and weighted by its correlation so far."""
        anomalies, size = self.whole.anomalies, self.whole.size
        power, unrelated = constants.SITE_WEIGHT
        seen = np.isfinite(anomalies)
        scaled = np.where(seen, anomalies / size, 0)
        norms = np.sqrt((scaled**2).cumsum(axis=1) + unrelated)
        means, shares = np.empty((2, len(self.own), anomalies.shape[1]))
        for row, site in enumerate(self.own):
            correlation = (scaled * scaled[site]).cumsum(axis=1) / (norms * norms[site])
            weights = np.maximum(correlation, 0) ** power
            weights[site] = 0
            total = (weights * seen).sum(axis=0)
            means[row] = size[site] * (weights * scaled).sum(axis=0) / (total + 1e-3)
            shares[row] = total / (weights.sum(axis=0) + 1e-3)
        yield "other sites", means, shares
