"""Exact inference in a Bayesian network, for many sets of evidence at once, on a tree of elimination buckets."""

import math
from collections.abc import Sequence

import numpy as np

from ktkit.errors import InputError

MAX_CELLS = 250_000

Scope = tuple[int, ...]


class BucketTree:
    """Every table has the sets of evidence on its last axis, after one axis for each node of its scope."""

    def __init__(self, sizes: Sequence[int], families: Sequence[Scope]) -> None:
        """`families` holds each node followed by its parents."""
        self.sizes, self.families = sizes, families
        self.buckets = _eliminate(sizes, families)
        self.cells = sum(math.prod(sizes[node] for node in bucket) for bucket in self.buckets)
        turn = {bucket[0]: number for number, bucket in enumerate(self.buckets)}
        self.homes = [min(turn[node] for node in family) for family in families]
        self.parents = [min((turn[node] for node in bucket[1:]), default=None) for bucket in self.buckets]

    def posteriors(self, factors: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From a positive factor on each family, the posterior of each family."""
        rows = max(factor.shape[-1] for factor in factors)
        beliefs = [np.ones((*(self.sizes[node] for node in bucket), rows)) for bucket in self.buckets]

        def absorb(number: int, table: np.ndarray, scope: Scope) -> None:
            bucket = self.buckets[number]
            shared = tuple(node for node in bucket if node in scope)
            beliefs[number] *= _project(table, scope, shared).reshape(
                *(self.sizes[n] if n in scope else 1 for n in bucket), -1
            )
            beliefs[number] /= beliefs[number].reshape(-1, rows).sum(axis=0)

        for factor, family, home in zip(factors, self.families, self.homes, strict=True):
            absorb(home, factor, family)
        messages = {}
        for number, parent in enumerate(self.parents):
            if parent is not None:
                messages[number] = beliefs[number].sum(axis=0)
                absorb(parent, messages[number], self.buckets[number][1:])
        for number, parent in reversed(list(enumerate(self.parents))):
            if parent is not None:
                shared = _project(beliefs[parent], self.buckets[parent], self.buckets[number][1:])
                beliefs[number] = beliefs[number] / np.maximum(messages[number], np.finfo(float).tiny) * shared
        homes = zip(self.families, self.homes, strict=True)
        return [_project(beliefs[home], self.buckets[home], family) for family, home in homes]


def _project(table: np.ndarray, scope: Scope, kept: Scope) -> np.ndarray:
    """Summed over the nodes that are not kept, with the others in the order of `kept`."""
    return np.einsum(table, [*range(len(scope)), ...], [*map(scope.index, kept), ...])


def _eliminate(sizes: Sequence[int], families: Sequence[Scope]) -> list[Scope]:
    """Each node with its neighbours when it goes. The one that makes the smallest table goes first."""
    linked = {node: {node} for node in range(len(sizes))}
    for family in families:
        for node in family:
            linked[node].update(family)
    cells = {node: math.prod(sizes[other] for other in others) for node, others in linked.items()}
    buckets, total = [], 0
    while cells:
        node = min(cells, key=cells.__getitem__)
        if (total := total + cells.pop(node)) > MAX_CELLS:
            raise InputError(
                f"The network is too large for exact inference: its tables would pass {MAX_CELLS:,} cells. "
                "Give its nodes fewer parents, or give --expert a table of its predictions."
            )
        others = linked.pop(node) - {node}
        buckets.append((node, *sorted(others)))
        for other in others:
            linked[other] = (linked[other] | others) - {node}
            cells[other] = math.prod(sizes[each] for each in linked[other])
    return buckets
