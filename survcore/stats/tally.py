"""Weights put into numbered slots, with the total above any slot always at hand.

It is a tree with eight children to a node. Each child's cell holds the weight in its later siblings, so adding a weight
is one vector operation a level, and nothing branches.
"""

from typing import NamedTuple

import numpy as np

from survcore.runtime.compile import kernel_array, lean_kernel, lean_subkernel
from survcore.runtime.lanes import LANES, lane_zeros, load, spread, store

ROUNDING = 1e-11  # equal rows can leave a matrix product with risks that differ in the last digits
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


class ByRisk(NamedTuple):
    """Each risk is a whole number whose lowest bits name its row, since sorting is several times as fast as argsort."""

    keys: np.ndarray  # samples by places
    row_bits: int  # a mask
    tied: np.ndarray  # by sample: neighbours whose keys differ by no more have the same risk

    @classmethod
    def of(cls, risks: np.ndarray, counts: np.ndarray) -> "ByRisk":
        """From finite risks, which keep 13 digits of their range among 100,000 patients. Both are samples by patients.

        It leaves out patients with no count, except as padding at the end of a sample.
        """
        bits, lowest = risks.shape[1].bit_length(), risks.min(axis=1)
        scale, keys = 2.0 ** (61 - bits) / (risks.max(axis=1) - lowest + 1), np.empty(risks.shape, np.int64)
        keys = kernel_array(keys[:, : _fill_keys(kernel_array(risks), lowest, scale, counts, bits, keys)], np.int64)
        keys.sort()
        steps = (ROUNDING * scale + 2).astype(np.int64)  # rounding and the row can each add one
        return cls(keys, (1 << bits) - 1, steps << bits)


@lean_kernel
def _fill_keys(
    risks: np.ndarray, lowest: np.ndarray, scale: np.ndarray, counts: np.ndarray, bits: int, keys: np.ndarray
) -> int:
    """Return the most patients drawn in a sample."""
    most = 0
    for sample in range(len(risks)):
        risk, count, key, low, factor = risks[sample], counts[sample], keys[sample], lowest[sample], scale[sample]
        drawn = absent = 0
        for row in range(len(risk)):
            key[np.uint64(drawn)] = np.int64((risk[row] - low) * factor) << bits | row
            drawn += count[row] != 0
        while drawn < len(risk) and count[absent]:
            absent += 1
        for place in range(drawn, len(risk)):
            key[np.uint64(place)] = 1 << 62 | absent
        most = drawn if drawn > most else most
    return most
