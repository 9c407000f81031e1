"""Subgraphs with increasing label sets, which let the search learn one schema at a time.

The subgraph that some labels reach from a node is a state graph of the same domain. Its solution fixes the
skeletons of those labels and a lower bound on the object count.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from strips_learn.model import Edge, StateGraph
from strips_learn.utils.graph_traversal import traverse_breadth_first

_MAX_NODES = 500
_MAX_EDGES_PER_NODE = 20

type LabelGroup = tuple[str, ...]


def order_label_groups(graphs: Sequence[StateGraph], inverse: Mapping[str, str]) -> list[LabelGroup]:
    """Group each label with its inverse, and sort the groups by how many others enable them."""
    groups = {label: tuple(sorted({label, inverse.get(label, label)})) for g in graphs for label in g.labels}
    enablers: dict[LabelGroup, set[LabelGroup]] = {group: {group} for group in groups.values()}
    node_counts = Counter[LabelGroup]()

    def count_out_edges(graph: StateGraph, node: int) -> Counter[LabelGroup]:
        return Counter(groups[graph.edges[edge].label] for edge in graph.outgoing[node])

    for graph in graphs:
        for source, edges in enumerate(graph.outgoing[:_MAX_NODES]):
            node_counts.update((source_counts := count_out_edges(graph, source)).keys())
            for _, label, target in map(graph.edges.__getitem__, edges[:_MAX_EDGES_PER_NODE]):
                for group in count_out_edges(graph, target) - source_counts:
                    enablers[group].add(groups[label])
    initial_groups = {groups[label] for graph in graphs for label in _find_initial_labels(graph)}
    return sorted(enablers, key=lambda g: (len(enablers[g]), g not in initial_groups, -node_counts[g]))


def _find_initial_labels(graph: StateGraph) -> set[str]:
    """Return the labels of the edges within two steps of the initial node."""
    sources = [graph.initial, *(graph.edges[edge].target for edge in graph.outgoing[graph.initial])]
    return {graph.edges[edge].label for source in sources for edge in graph.outgoing[source]}


def find_largest_subgraph(graph: StateGraph, labels: Collection[str]) -> StateGraph:
    """Return the largest subgraph that `labels` reach from one node.

    The result has no edges if it would exceed `_MAX_NODES` or if `graph` is incomplete.
    """
    root, nodes, covered = 0, {0}, set[int]()
    for node in range(min(len(graph.nodes), _MAX_NODES) if graph.is_complete else 0):
        if node not in covered:
            covered.update(reached := _find_reachable_nodes(graph, node, labels))
            if len(reached) > _MAX_NODES:
                return StateGraph(graph.name, graph.nodes[:1], ())
            if len(reached) > len(nodes):
                root, nodes = node, reached
    edges = (graph.edges[edge] for node in sorted(nodes) for edge in graph.outgoing[node] if len(nodes) > 1)
    indices = {node: index for index, node in enumerate(sorted(nodes))}
    induced = [Edge(indices[e.source], e.label, indices[e.target]) for e in edges if e.label in labels]
    return StateGraph(graph.name, tuple(graph.nodes[node] for node in indices), tuple(induced), indices[root])


def _find_reachable_nodes(graph: StateGraph, start: int, labels: Collection[str]) -> set[int]:
    def get_successors(node: int) -> list[int]:
        edges = map(graph.edges.__getitem__, graph.outgoing[node])
        return [edge.target for edge in edges if edge.label in labels]

    return set(islice(traverse_breadth_first([start], get_successors), _MAX_NODES + 1))
