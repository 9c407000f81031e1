"""Structural patterns in a graph that suggest heuristic assumptions about its instance."""

from collections.abc import Collection

from strips_learn.model import StateGraph
from strips_learn.utils.graph_traversal import traverse_breadth_first
from strips_learn.utils.union_find import UnionFind

_MAX_COMPONENT_SIZE = 64
_MAX_PATHS = 2_000_000


def find_largest_movement_component(graph: StateGraph, movement_labels: Collection[str]) -> list[int]:
    """Return the largest component, up to _MAX_COMPONENT_SIZE, of the reversible edges of one label."""
    best: list[int] = []
    for label in sorted(movement_labels):
        pairs = dict.fromkeys((source, target) for source, other, target in graph.edges if other == label)
        neighbours: dict[int, list[int]] = {}
        for source, target in pairs:
            if (target, source) in pairs and graph.ambiguous.isdisjoint((source, target)):
                neighbours.setdefault(source, []).append(target)
        visited: set[int] = set()
        for start in sorted(neighbours, key=lambda node: len(graph.outgoing[node])):
            if start not in visited:
                nodes = list(traverse_breadth_first([start], neighbours.__getitem__, visited))
                if len(best) < len(nodes) <= _MAX_COMPONENT_SIZE:
                    best = nodes
    return best


def find_parallel_edges(graph: StateGraph, movement_labels: Collection[str]) -> dict[int, int]:
    """Map each edge to a representative of the edges that are probably the same ground action.

    Two commuting actions span a square whose opposite sides are the same action. Squares with a diagonal or a
    third path are excluded, as are those of two `movement_labels`, which are cycles on a grid.
    """
    classes = UnionFind[int]()
    edges, outgoing, path_count = graph.edges, graph.outgoing, 0
    targets = [{edges[edge].target for edge in row} for row in outgoing]
    for node, row in enumerate(outgoing):
        paths_by_end: dict[int, list[tuple[int, int]]] = {}
        for first in row:
            for second in outgoing[edges[first].target]:
                paths_by_end.setdefault(edges[second].target, []).append((first, second))
                path_count += 1
        for end, pairs in paths_by_end.items():
            if len(pairs) == 2 and end != node and end not in targets[node]:
                (first, second), (other_first, other_second) = pairs
                (_, label, left), (_, other, right) = edges[first], edges[other_first]
                if (
                    (edges[other_second].label, edges[second].label) == (label, other)
                    and not (label in movement_labels and other in movement_labels)
                    and left != right
                    and left not in targets[right]
                    and right not in targets[left]
                ):
                    classes.union(other_second, first)
                    classes.union(other_first, second)
        if path_count > _MAX_PATHS:
            break
    return {edge: classes[edge] for edge in range(len(edges))}
