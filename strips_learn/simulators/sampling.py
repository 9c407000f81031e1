"""Partial, noisy and shuffled versions of a known graph, as in the experiments of KR 2021."""

from random import Random

from strips_learn.errors import InputError
from strips_learn.model import Edge, StateGraph
from strips_learn.simulators.explorer import Explorer
from strips_learn.simulators.model_simulators import copy_node_data, create_graph_simulator
from strips_learn.simulators.strategies import advance_exploration, explore_random_walk
from strips_learn.utils.graph_traversal import build_successor_lists, collect_reachable_nodes
from strips_learn.utils.grouping import group_pairs


def sample_partial_graph(graph: StateGraph, share: float, seed: int = 0) -> StateGraph:
    """Return the subgraph that a random walk has explored after following `share` of the edges."""
    check_fraction("share", share)
    explorer = Explorer(create_graph_simulator(graph), graph.name, len(graph.nodes))
    explorer.start()
    budget = round(share * len(graph.edges))
    advance_exploration(explorer, explore_random_walk(explorer, Random(seed)), budget, lambda: None)
    return explorer.build_graph()


def add_noise(graph: StateGraph, share: float, seed: int = 0) -> StateGraph:
    """Redirect `share` of the edges to new ambiguous copies of their targets, and shuffle the result."""
    check_fraction("noise", share)
    edges, originals = list(graph.edges), list(range(len(graph.nodes)))
    for index in Random(seed).sample(range(len(edges)), round(share * len(edges))):
        target, copy = graph.edges[index].target, len(originals)
        originals.append(target)
        edges[index] = edges[index]._replace(target=copy)
        edges += (graph.edges[out_edge]._replace(source=copy) for out_edge in graph.outgoing[target])
    labels = group_pairs(graph.unfollowed)
    unfollowed = tuple((node, label) for node, old in enumerate(originals) for label in labels.get(old, ()))
    noisy_graph = StateGraph(
        graph.name,
        tuple(map(str, range(len(originals)))),
        tuple(edges),
        graph.initial,
        unfollowed=unfollowed,
        ambiguous=frozenset(range(len(graph.nodes), len(originals))),
    )
    return shuffle_graph(copy_node_data(noisy_graph, graph, originals), seed)


def shuffle_graph(graph: StateGraph, seed: int = 0) -> StateGraph:
    """Return the reachable subgraph with nodes renumbered at random, and the initial node as 0."""
    successors = build_successor_lists(len(graph.nodes), graph.edges)
    reached = collect_reachable_nodes(successors, graph.initial, set())
    order = [graph.initial, *Random(seed).sample(sorted(reached - {graph.initial}), len(reached) - 1)]
    new = {old: node for node, old in enumerate(order)}
    edges = (edge for edge in graph.edges if edge.source in new)
    result = StateGraph(
        graph.name,
        tuple(map(str, range(len(order)))),
        tuple(sorted(Edge(new[source], label, new[target]) for source, label, target in edges)),
        unfollowed=tuple(sorted((new[node], label) for node, label in graph.unfollowed if node in new)),
    )
    return copy_node_data(result, graph, order)


def check_fraction(name: str, share: float) -> None:
    if not 0 <= share <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {share}")
