"""Heuristic completion of graphs: inverse labels, reverse edges and merged ambiguous nodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.model_validation import count_out_degrees

_MAX_COMPARISONS = 5_000_000


def find_inverse_labels(graphs: Sequence[StateGraph]) -> dict[str, str]:
    """Map each label to its inverse, if every edge of either has a reverse edge of the other."""
    labels = sorted({label for graph in graphs for label in graph.labels})
    reverse_counts = Counter[tuple[str, str]]()
    candidates = {label: set(labels) for label in labels}
    for graph in graphs:
        pair_to_labels: dict[tuple[int, int], set[str]] = {}
        unknown_labels = {
            node: {label for label in labels if not graph.is_exhaustive(node, label)}
            for node in graph.unexpanded
        }
        for source, label, target in graph.edges:
            pair_to_labels.setdefault((source, target), set()).add(label)
            if target in graph.ambiguous:
                unknown_labels.setdefault(source, set()).add(label)
        for node, label in graph.unfollowed:
            unknown_labels.setdefault(node, set()).add(label)
        for source, label, target in graph.edges:
            reverse = pair_to_labels.get((target, source), set())
            for reverse_label in reverse:
                reverse_counts[label, reverse_label] += 1
            if source not in graph.ambiguous:
                candidates[label] &= reverse | unknown_labels.get(target, set())
    pairs = [
        (first, second)
        for first, second in combinations_with_replacement(labels, 2)
        if (first, second) in reverse_counts and second in candidates[first] and first in candidates[second]
    ]
    inverse: dict[str, str] = {}
    for first, second in sorted(pairs, key=lambda pair: -reverse_counts[pair]):
        if first not in inverse and second not in inverse:
            inverse |= {first: second, second: first}
    return inverse


def add_reverse_edges(graph: StateGraph, inverse: Mapping[str, str]) -> StateGraph:
    """Replace unfollowed edges by the reverses of followed ones, where `inverse` allows it."""
    if not graph.unfollowed:
        return graph
    unfollowed, edges = Counter(graph.unfollowed), dict.fromkeys(graph.edges)
    for source, label, target in graph.edges:
        if label in inverse and graph.ambiguous.isdisjoint((source, target)):
            reverse = Edge(target, inverse[label], source)
            if reverse not in edges and unfollowed[reverse[:2]] > 0:
                unfollowed[reverse[:2]] -= 1
                edges[reverse] = None
    return replace(graph, edges=tuple(edges), unfollowed=tuple(unfollowed.elements()), edge_lines=())


def merge_ambiguous_nodes(graph: StateGraph) -> tuple[StateGraph, list[int]]:
    """Merge each ambiguous node into an unambiguous one with the same out-edges, and return the new indices.

    If the merges are inconsistent, `graph` is returned unchanged.
    """
    unchanged = graph, list(range(len(graph.nodes)))
    if not graph.ambiguous or len(graph.ambiguous) * len(graph.nodes) > _MAX_COMPARISONS:
        return unchanged
    successors = [[graph.edges[edge][1:] for edge in edges] for edges in graph.outgoing]
    candidates = _find_merge_candidates(graph, successors)
    representatives = {node: node for node, nodes in enumerate(candidates) if node in nodes or not nodes}
    for node in sorted(graph.ambiguous - representatives.keys(), key=lambda node: len(candidates[node])):
        in_edges = [(label, row) for row in successors for label, target in row if target == node]
        siblings = [edge[1] for label, row in in_edges for edge in row if edge[0] == label]
        excluded = set(map(representatives.get, siblings))
        representatives[node] = min(candidates[node] - excluded, default=node)
    kept = {node: index for index, node in enumerate(sorted(set(representatives.values())))}
    indices = [kept[representatives[node]] for node in range(len(graph.nodes))]
    merged_edges = [{(label, indices[target]) for label, target in row} for row in successors]
    for node, row in enumerate(merged_edges):
        has_self_loop = any(target == indices[node] for _, target in row)
        if row != merged_edges[representatives[node]] or len(row) < len(successors[node]) or has_self_loop:
            return unchanged

    def map_nodes(nodes: frozenset[int]) -> frozenset[int]:
        return frozenset(kept[node] for node in nodes if node in kept)

    edges = tuple(Edge(index, *move) for node, index in kept.items() for move in sorted(merged_edges[node]))
    self_loops = [(node, label) for node, labels in graph.ineffective_labels.items() for label in labels]
    return replace(
        graph,
        nodes=tuple(graph.nodes[node] for node in kept),
        edges=edges,
        initial=indices[graph.initial],
        goals=graph.goals and map_nodes(graph.goals),
        unfollowed=tuple((kept[node], label) for node, label in graph.unfollowed if node in kept),
        unexpanded=map_nodes(graph.unexpanded),
        ambiguous=map_nodes(graph.ambiguous),
        self_loops=frozenset((indices[node], label) for node, label in self_loops),
        terminal=map_nodes(graph.terminal),
        edge_lines=(),
    ), indices


def _find_merge_candidates(graph: StateGraph, successors: list[list[tuple[str, int]]]) -> list[set[int]]:
    """Return the unambiguous nodes that each node may equal, as the greatest fixpoint of a simulation."""
    node_sets = graph.goals or frozenset(), graph.unexpanded, graph.terminal
    signatures = [
        (frozenset(degrees.items()), *(node in nodes for nodes in node_sets))
        for node, degrees in enumerate(count_out_degrees(graph))
    ]
    signature_to_nodes: dict[object, set[int]] = {}
    for node in set(range(len(graph.nodes))) - graph.ambiguous:
        signature_to_nodes.setdefault(signatures[node], set()).add(node)
    candidates = [
        signature_to_nodes.get(signature, set()) if node in graph.ambiguous else {node}
        for node, signature in enumerate(signatures)
    ]

    def is_simulated_by(copy: int, node: int) -> bool:
        return all(
            any(
                other_label == label
                and (target == other_target or candidates[target] & candidates[other_target])
                for other_label, other_target in successors[node]
            )
            for label, target in successors[copy]
        )

    changed = True
    while changed:
        changed = False
        for copy in graph.ambiguous:
            remaining = {node for node in candidates[copy] if is_simulated_by(copy, node)}
            changed |= remaining != candidates[copy]
            candidates[copy] = remaining
    return candidates
