"""A graph's map as sparse matrices over the skills that have a mastery."""

import logging
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ktkit.artifacts.schemas.graph import ORDER
from ktkit.causality.graph import ENDS, describe_unknown, edges_of
from ktkit.ingest.columns import listed

log = logging.getLogger(__name__)


class Prerequisites(NamedTuple):
    needs: csr_array
    """Skills by skills: whether the row needs the column."""
    gates: csr_array
    """The same, but the skills of a cycle need all that leads into it, and not each other."""
    dependants: csr_array
    """The transpose of `gates`."""
    firm_needs: csr_array
    """This and the next are without the edges that a mined map drew from the order of practice alone."""
    firm_gates: csr_array
    left_out: int

    @classmethod
    def of(cls, skills: pd.Index, graph: pd.DataFrame | None) -> Self:
        """`graph` has been checked."""
        edges = pd.DataFrame(columns=ENDS) if graph is None else edges_of(graph)
        source, target = (skills.get_indexer(edges[end]) for end in ENDS)
        if not (known := (source >= 0) & (target >= 0)).all():
            unknown = [*edges["source"][source < 0], *edges["target"][target < 0]]
            log.warning(
                "%d of the graph's %d edges are left out. They name unknown skills: %s.",
                *((~known).sum(), len(edges), describe_unknown(unknown, skills)),
            )
        source, target, size = source[known], target[known], len(skills)
        is_firm = ~edges.filter(["evidence"]).isin([ORDER]).any(axis=1).to_numpy()[known]

        def matrix(row: np.ndarray, rows: int, kept: np.ndarray) -> csr_array:
            return csr_array((np.ones(kept.sum(), np.float32), (row[kept], source[kept])), (rows, size))

        needs, firm_needs = (matrix(target, size, kept) for kept in (np.ones_like(is_firm), is_firm))
        cycles, cycle = connected_components(needs, connection="strong")
        if circling := skills[np.bincount(cycle)[cycle] > 1].tolist():
            log.warning("The graph has a cycle, so these skills do not wait for each other: %s.", listed(circling))
        # Were its own edges to count, no skill of a cycle could ever be ready.
        enters = cycle[source] != cycle[target]
        gates, firm_gates = (matrix(cycle[target], cycles, kept)[cycle] for kept in (enters, enters & is_firm))
        return cls(needs, gates, gates.T.tocsr(), firm_needs, firm_gates, len(edges) - len(source))

    @property
    def is_firm(self) -> bool:
        return bool(self.firm_needs.nnz == self.needs.nnz)

    def wait_for(self, unmet: np.ndarray, is_begun: np.ndarray) -> np.ndarray:
        """For students by skills: whether an unmet prerequisite holds the skill back.

        That others took a skill first is no reason to leave one that is begun for one that was never tried.
        """
        waits = self.sum_over_needs(unmet) > 0
        if self.is_firm:
            return waits
        return waits & (~is_begun | (self.sum_over_needs(unmet & is_begun) + (self.firm_gates @ unmet.T).T > 0))

    def sum_over_needs(self, values: np.ndarray) -> np.ndarray:
        return (self.gates @ values.T).T

    def sum_over_dependants(self, values: np.ndarray) -> np.ndarray:
        return (self.dependants @ values.T).T
