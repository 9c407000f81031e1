"""Labelled graphs as arrays, and their quotients by edge contraction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from strips_learn.model import StateGraph

MAX_EDGE_COUNT = 500_000
_MAX_TABLE_RATIO = 8
"""Keys are ranked by a table instead of sorting if it has at most this many entries for each."""

type Partition = np.ndarray
"""The block index of each element. Block indices are consecutive and start at 0."""


def is_factorable(graph: StateGraph) -> bool:
    """Whether `graph` is within the size limit, and complete but for unexpanded nodes without edges."""
    return (
        0 < len(graph.edges) <= MAX_EDGE_COUNT
        and not (graph.unfollowed or graph.ambiguous)
        and not any(graph.outgoing[node] for node in graph.unexpanded)
    )


def count_blocks(partition: Partition) -> int:
    return int(partition.max(initial=-1)) + 1


def build_relation(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Return the Boolean matrix that is true at each `(rows[i], columns[i])`."""
    return coo_array((np.ones(len(rows), bool), (rows, columns)), shape=shape).tocsr()


def find_components(size: int, first: np.ndarray, second: np.ndarray) -> Partition:
    """Return the finest partition of `range(size)` in which `first[i]` and `second[i]` share a block."""
    return connected_components(build_relation(first, second, (size, size)), directed=False)[1].astype(
        np.int64
    )


def group_rows(*columns: np.ndarray) -> Partition:
    """Partition row indices by the values of the non-negative `columns`, in lexicographic order."""
    keys, key_count = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        radix = count_blocks(column)
        if key_count * radix >= 1 << 62:
            keys = np.unique(keys, return_inverse=True)[1]
            key_count = count_blocks(keys)
        keys, key_count = keys * radix + column, key_count * radix
    if key_count <= _MAX_TABLE_RATIO * len(keys):
        return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    return np.unique(keys, return_inverse=True)[1]


def find_representatives(partition: Partition) -> np.ndarray:
    """Return the least element of each block."""
    representatives = np.zeros(count_blocks(partition), np.int64)
    representatives[partition[::-1]] = np.arange(len(partition))[::-1]
    return representatives


def merge_edge_classes(edge_map: np.ndarray, classes: Partition) -> Partition:
    """Return the classes of the edges of a quotient, given `edge_map` and the `classes` of the originals."""
    images, classes = edge_map[edge_map >= 0], group_rows(classes[edge_map >= 0])
    return find_components(count_blocks(images), images, images[find_representatives(classes)][classes])


def split_by_block(values: np.ndarray, partition: Partition) -> list[np.ndarray]:
    """Return the `values` of the elements of each block."""
    return np.split(values[np.argsort(partition, kind="stable")], np.cumsum(np.bincount(partition))[:-1])


def join_on_keys(left_keys: np.ndarray, right_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all index pairs `(i, j)` with `left_keys[i] == right_keys[j]`, as two arrays."""
    order = np.argsort(right_keys, kind="stable")
    starts = np.searchsorted(right_keys[order], left_keys, "left")
    counts = np.searchsorted(right_keys[order], left_keys, "right") - starts
    left = np.repeat(np.arange(len(left_keys)), counts)
    offsets = np.arange(len(left)) - np.repeat(np.cumsum(counts) - counts, counts)
    return left, order[starts[left] + offsets]


@dataclass(frozen=True, eq=False)
class ArrayGraph:
    """Edge `i` leads from `sources[i]` to `targets[i]` and has the label index `labels[i]`."""

    node_count: int
    sources: np.ndarray
    labels: np.ndarray
    targets: np.ndarray
    initial: int = 0
    goals: Collection[int] = ()

    @classmethod
    def from_state_graph(cls, graph: StateGraph, labels: Sequence[str]) -> Self:
        """Label indices refer to `labels`, which must include all labels of `graph`."""
        label_to_index = {label: index for index, label in enumerate(labels)}
        rows = [(source, label_to_index[label], target) for source, label, target in graph.edges]
        sources, label_indices, targets = np.array(rows, np.int64).reshape(-1, 3).T.copy()
        return cls(len(graph.nodes), sources, label_indices, targets, graph.initial, graph.goals or ())

    def has_labels(self, labels: Collection[int]) -> np.ndarray:
        """Return the mask of the edges whose label is in `labels`."""
        return np.isin(self.labels, list(labels))

    def is_symmetric(self, label: int) -> bool:
        """Whether the reverse of each edge with `label` is one too."""
        edges = self.select_edges(self.labels == label)
        forward, backward = (
            edges.sources * self.node_count + edges.targets,
            edges.targets * self.node_count + edges.sources,
        )
        return bool(np.isin(forward, backward).all())

    def is_reversible(self, labels: Collection[int]) -> bool:
        """Whether each edge with one of `labels` lies on a cycle of such edges."""
        edges = self.select_edges(self.has_labels(labels))
        adjacency = build_relation(edges.sources, edges.targets, (self.node_count, self.node_count))
        return not edges.find_crossing_edges(connected_components(adjacency, connection="strong")[1]).any()

    def select_edges(self, selection: np.ndarray) -> Self:
        return type(self)(
            self.node_count, self.sources[selection], self.labels[selection], self.targets[selection]
        )

    def contract_edges(self, mask: np.ndarray) -> Partition:
        """Return the weakly connected components of the edges in `mask`."""
        return find_components(self.node_count, self.sources[mask], self.targets[mask])

    def find_crossing_edges(self, partition: Partition) -> np.ndarray:
        """Return the mask of the edges whose ends are in different blocks."""
        return partition[self.sources] != partition[self.targets]

    def build_quotient(self, partition: Partition) -> tuple[Self, np.ndarray]:
        """Return the graph of the blocks, and the index in it of each edge: -1 for an edge inside a block."""
        crossing = self.find_crossing_edges(partition)
        columns = partition[self.sources[crossing]], self.labels[crossing], partition[self.targets[crossing]]
        edge_map = np.full(len(self.sources), -1)
        edge_map[crossing] = groups = group_rows(*columns)
        representatives = find_representatives(groups)
        return type(self)(count_blocks(partition), *(column[representatives] for column in columns)), edge_map
