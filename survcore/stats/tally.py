"""Weights put into numbered slots, with the total above any slot always at hand.

It is a tree with eight children to a node. Each child's cell holds the weight in its later siblings, so adding a weight
is one vector operation a level, and nothing branches.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import lean_subkernel
from survcore.runtime.lanes import LANES, lane_zeros, load, spread, store

_EARLIER = np.tri(LANES, k=-1)  # row k marks the children before the k-th


class Tally(NamedTuple):
    nodes: np.ndarray  # the cell numbered k, counting along the rows, has its children in row k + 1
    first_leaf: int
    by_slot: np.ndarray  # a view of the leaves

    @classmethod
    def empty(cls, top_slot: int) -> "Tally":
        levels = len(np.base_repr(top_slot, LANES))
        first_leaf = sum(LANES**level for level in range(1, levels))
        nodes = lane_zeros((first_leaf + top_slot) // LANES + 1)
        return cls(nodes, first_leaf, nodes.ravel()[first_leaf:])


@lean_subkernel
def clear(tally: Tally) -> None:
    for node in range(len(tally.nodes)):
        store(spread(0.0), tally.nodes, node)


@lean_subkernel
def add(tally: Tally, slot: int, weight: float) -> float:
    """Add `weight` at `slot`, and return the weight in higher slots."""
    cell, above = tally.first_leaf + int(slot), 0.0
    while cell >= 0:
        node, child = np.uint64(cell // LANES), np.uint64(cell % LANES)
        above += tally.nodes[node, child]
        store(load(tally.nodes, node) + weight * load(_EARLIER, child), tally.nodes, node)
        cell = cell // LANES - 1
    return above


@lean_subkernel
def settle(tally: Tally) -> None:
    """Leave in `by_slot` the weight above each slot. After this the tally must be cleared."""
    for node in range(1, len(tally.nodes)):
        store(load(tally.nodes, node) + tally.nodes[(node - 1) // LANES, (node - 1) % LANES], tally.nodes, node)
