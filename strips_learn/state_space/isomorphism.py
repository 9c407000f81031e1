"""Label-preserving isomorphism of state graphs, by BLISS. The initial node need not be preserved."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

lazy import igraph

from strips_learn.model import StateGraph

type Colors = Sequence[Hashable]


def find_isomorphism(
    first: StateGraph, second: StateGraph, colors: tuple[Colors, Colors] | None = None
) -> list[int] | None:
    """Return the node of `second` for each node of `first`, or None if the graphs are not isomorphic.

    `colors` assigns each node of either graph a value that the mapping must preserve.
    """
    if len(first.nodes) != len(second.nodes) or len(first.edges) != len(second.edges):
        return None
    color_to_index: dict[Hashable, int] = {}
    first_graph, first_colors = _build_colored_graph(first, colors and colors[0], color_to_index)
    second_graph, second_colors = _build_colored_graph(second, colors and colors[1], color_to_index)
    if sorted(first_colors) != sorted(second_colors):
        return None
    is_isomorphic, mapping, _ = first_graph.isomorphic_bliss(
        second_graph, return_mapping_12=True, color1=first_colors, color2=second_colors
    )
    return list(mapping[: len(first.nodes)]) if is_isomorphic else None


def _build_colored_graph(
    graph: StateGraph, colors: Colors | None, color_to_index: dict[Hashable, int]
) -> tuple[igraph.Graph, list[int]]:
    """Return a digraph with an extra vertex for each adjacent node pair, colored by its set of labels."""
    pair_to_labels: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for source, label, target in graph.edges:
        pair_to_labels[source, target].append(label)
    values: list[Hashable] = [("node", color) for color in colors or [None] * len(graph.nodes)]
    arcs = []
    for (source, target), labels in pair_to_labels.items():
        arcs += [(source, len(values)), (len(values), target)]
        values.append(frozenset(labels))
    vertex_colors = [color_to_index.setdefault(value, len(color_to_index)) for value in values]
    return igraph.Graph(len(values), arcs, directed=True), vertex_colors
