"""Permuting the states of an instance by a graph automorphism, so that the marked nodes have a goal.

Part of a graph can often be mirrored independently, such as the grid of an agent whose other objects lie on
the axis of symmetry. The edges then do not determine which orientation is intended.
"""

from dataclasses import replace

from strips_learn.grounding.truth_table import TruthTable
from strips_learn.model import Domain, Instance
from strips_learn.state_space.isomorphism import find_isomorphism
from strips_learn.utils.bitsets import build_bitset, list_bits
from strips_learn.verification.goal_inference import add_goal, get_goal_status


def align_goal(instance: Instance, domain: Domain) -> Instance:
    """Return `instance` with its goal, permuting its states if that makes the goal expressible."""
    instance, graph = add_goal(instance, domain), instance.graph
    if get_goal_status(instance) != "inexpressible" or not graph.is_complete:
        return instance
    goals, nodes = graph.goals or frozenset(), range(len(graph.nodes))
    candidates = set(
        list_bits(_find_nearest_conjunction(TruthTable.from_instance(instance, domain), build_bitset(goals)))
    )
    image = find_isomorphism(
        graph, graph, ([node in goals for node in nodes], [node in candidates for node in nodes])
    )
    if image is None:
        return instance
    states = tuple(instance.states[node] for node in image)
    edge_to_action = dict(zip(graph.edges, instance.actions, strict=True))
    actions = tuple(
        edge_to_action[edge._replace(source=image[edge.source], target=image[edge.target])]
        for edge in graph.edges
    )
    init = instance.problem.init - instance.states[graph.initial] | states[graph.initial]
    return add_goal(Instance(graph, replace(instance.problem, init=init), states, actions), domain)


def _find_nearest_conjunction(table: TruthTable, goals: int) -> int:
    """Greedily conjoin the literals true at most `goals`, keeping at least as many nodes as goals."""
    columns = [nodes for column in table.columns.values() for nodes in (column, table.all_nodes ^ column)]
    remaining = table.all_nodes
    for nodes in sorted(columns, key=lambda nodes: -(nodes & goals).bit_count()):
        if (remaining & nodes).bit_count() >= goals.bit_count():
            remaining &= nodes
    return remaining
