"""Lookup tables for a graph, shared by all its encodings."""

from functools import cached_property
from random import Random
from weakref import WeakValueDictionary

from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.model_validation import count_out_degrees
from strips_learn.utils.graph_traversal import (
    build_successor_lists,
    collect_reachable_nodes,
    find_shortest_cycle,
)

_MAX_CACHED_TREE_NODES = 20_000
_LARGE_GRAPH_NODE_COUNT = 200
_MIN_LONG_CYCLE_LENGTH = 9


class GraphIndex:
    """Each unfollowed edge gets a target node of its own, indexed after the nodes of the graph."""

    def __init__(self, graph: StateGraph):
        self.graph, size = graph, len(graph.nodes)
        unfollowed = (Edge(node, label, size + index) for index, (node, label) in enumerate(graph.unfollowed))
        self.edges = [*graph.edges, *unfollowed]
        self.outgoing: list[list[int]] = [[] for _ in range(size + len(graph.unfollowed))]
        self.incoming: list[list[int]] = [[] for _ in self.outgoing]
        for index, (source, _, target) in enumerate(self.edges):
            self.outgoing[source].append(index)
            self.incoming[target].append(index)
        self.out_degrees = count_out_degrees(graph)
        self._trees: dict[int, dict[int, int | None]] = {}

    @cached_property
    def edge_to_index(self) -> dict[Edge, int]:
        return {edge: index for index, edge in enumerate(self.graph.edges)}

    def get_search_tree(self, seed: int) -> dict[int, int | None]:
        """Return the parent of each node, in breadth-first order from a root that `seed` selects."""
        root = Random(seed).choice(self._roots)
        if root not in self._trees:
            parents: dict[int, int | None] = {root: None}
            for edge in self.graph.iterate_edges_breadth_first(root):
                parents.setdefault(self.edges[edge].target, self.edges[edge].source)
            self._trees[root] = parents
        return self._trees[root]

    def find_long_cycle(self, root: int) -> list[int]:
        """Return the shortest cycle through `root`, ignoring directions, if it and the graph are large."""
        if len(self.graph.nodes) < _LARGE_GRAPH_NODE_COUNT:
            return []

        def list_neighbors(node: int) -> list[int]:
            targets = [self.edges[edge].target for edge in self.outgoing[node]]
            return targets + [self.edges[edge].source for edge in self.incoming[node]]

        cycle = find_shortest_cycle(list_neighbors, root, _LARGE_GRAPH_NODE_COUNT)
        return cycle if len(cycle) >= _MIN_LONG_CYCLE_LENGTH else []

    @cached_property
    def _roots(self) -> list[int]:
        """Nodes of minimum out-degree that reach all others. A high degree causes a pigeonhole problem."""
        graph, nodes = self.graph, find_nodes_reaching_initial(self.graph)
        keys = {node: (node in graph.unexpanded, len(self.outgoing[node])) for node in nodes}
        min_key, max_count = min(keys.values()), 1 + _MAX_CACHED_TREE_NODES // len(graph.nodes)
        return sorted(node for node in nodes if keys[node] == min_key)[:max_count]


_index_cache: WeakValueDictionary[int, GraphIndex] = WeakValueDictionary()


def get_graph_index(graph: StateGraph) -> GraphIndex:
    return _index_cache.get(id(graph)) or _index_cache.setdefault(id(graph), GraphIndex(graph))


def find_nodes_reaching_initial(graph: StateGraph) -> set[int]:
    """Return the nodes that reach the initial node, and so all others."""
    predecessors = build_successor_lists(len(graph.nodes), [edge[::-1] for edge in graph.edges])
    return collect_reachable_nodes(predecessors, graph.initial, set())
