"""Sums of decision trees."""

import numpy as np

from aodgrid.kernels.jit import kernel

# Rows go down a tree side by side, so that none waits for its own last comparison.
_ROWS = 256


@kernel()
def add_trees(
    inputs: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to ``out`` the value of the leaf that each row of ``inputs`` reaches in each tree.

    The node n leads to ``children[2n + 1]`` if the row's entry in ``columns[n]`` is above ``thresholds[n]``,
    and else to ``children[2n]``. A leaf leads to itself. Indices are unsigned, and must be valid.
    """
    nodes, index = np.empty(_ROWS, np.uint32), np.uint32
    for first in range(0, len(inputs), _ROWS):
        rows, totals = inputs[first : first + _ROWS], out[first : first + _ROWS]
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(len(rows)):
                    node = nodes[row]
                    nodes[row] = children[index(2 * node + (rows[row, columns[node]] > thresholds[node]))]
            for row in range(len(rows)):
                totals[row] += values[nodes[row]]
