"""Inputs that span paths of any length, which a fixed number of message-passing layers cannot."""

from collections.abc import Iterable

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import dijkstra

from strips_learn.neural.signature import Move
from strips_learn.state_space.lifted_task import LiftedTask

MAX_CACHED_DISTANCES = 1 << 25
MIN_LARGE_GRAPH_SIZE, LOCAL_RADIUS = 1_000, 8
"""In a large graph, the nearest members are first sought within this radius."""


def propagate_roles(roles: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return for each object the union of the `roles` of the objects that have a non-empty path to it."""
    own = np.packbits(roles, axis=1)
    reached = np.zeros_like(own)
    while len(sources):
        incoming = own[sources] | reached[sources]
        is_new = (incoming & ~reached[targets]).any(axis=1)
        if not is_new.any():
            break
        np.bitwise_or.at(reached, targets[is_new], incoming[is_new])
    return np.unpackbits(reached, axis=1, count=roles.shape[1]).view(bool)


class MoveGraph:
    """The static graph over objects along which `moves` lead. Distances are computed on demand."""

    def __init__(self, task: LiftedTask, moves: Iterable[Move]):
        numbers = task.state.object_numbers
        edges = {
            (numbers[row[0]], numbers[row[1]])
            for move in moves
            for row in task.get_query(move.conditions, (), (move.source, move.target)).find_rows({})
        }
        sources, targets = np.array(list(edges), np.int32).reshape(-1, 2).T
        size = len(numbers) + 1
        self._adjacency = csr_array((np.ones(len(edges)), (sources, targets)), shape=(size, size))
        self.is_node = np.zeros(size, bool)
        self.is_node[sources] = self.is_node[targets] = True
        self._is_large = self.is_node.sum() >= MIN_LARGE_GRAPH_SIZE
        self._node_to_distances: dict[int, np.ndarray] = {}

    def find_approaches(
        self, edges: np.ndarray, set_keys: np.ndarray, members: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pairs of an index into `edges` and the key of a set to which that edge leads closer.

        `edges` has one row of source and target for each edge. `members[i]` is in the set `set_keys[i]`.
        """
        is_node = self.is_node[members]
        set_keys, members = set_keys[is_node], members[is_node]
        order = set_keys.argsort(kind="stable")
        set_keys, members = set_keys[order], members[order]
        starts = np.flatnonzero(np.diff(set_keys, prepend=-1))
        nodes, indices = np.unique(edges, return_inverse=True)
        distances = None
        if self._is_large:
            local_distances = dijkstra(self._adjacency, indices=nodes, limit=LOCAL_RADIUS)
            distances = np.minimum.reduceat(local_distances.take(members, axis=1), starts, axis=1)
        if distances is None or np.isinf(distances[indices[:, 0]]).any():
            distances = np.minimum.reduceat(
                self._get_distances(nodes.tolist()).take(members, axis=1), starts, axis=1
            )
        edge_indices, set_indices = (distances[indices[:, 1]] < distances[indices[:, 0]]).nonzero()
        return edge_indices, set_keys[starts[set_indices]]

    def _get_distances(self, nodes: list[int]) -> np.ndarray:
        cache = self._node_to_distances
        if len(cache) * len(self.is_node) > MAX_CACHED_DISTANCES:
            cache.clear()
        if missing := [node for node in nodes if node not in cache]:
            rows = dijkstra(self._adjacency, indices=missing).astype(np.float32)
            cache.update(zip(missing, rows, strict=True))
        return np.array([cache[node] for node in nodes])
