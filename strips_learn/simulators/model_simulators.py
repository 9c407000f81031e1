"""Simulators of a PDDL problem and of a state graph."""

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from strips_learn.errors import InputError
from strips_learn.formats.plans import format_action
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.grounding.task import ground_task
from strips_learn.model import Domain, Problem, StateGraph
from strips_learn.state_space.expansion import select_state_key_function
from strips_learn.utils.graph_traversal import build_successor_lists, collect_reachable_nodes
from strips_learn.utils.grouping import group_pairs


class PddlSimulator:
    """Labels edges with schema names, or with ground actions if `arguments` is true."""

    deterministic = True

    def __init__(self, domain: Domain, problem: Problem, arguments: bool = False):
        self.task, self.arguments = ground_task(domain, problem), arguments
        self.key = select_state_key_function(self.task)
        self._labels = {schema.name: get_schema_label(schema.name) for schema in domain.schemas}
        if problem.goal:
            self.is_goal = self.task.is_goal

    def initial(self) -> int:
        return self.task.initial

    def successors(self, state: int) -> list[tuple[str, int]]:
        labels, steps = self._labels, self.task.get_successors(state)
        if self.arguments:
            return [(format_action((labels[name], *objects)), target) for (name, *objects), target in steps]
        return [(labels[action[0]], target) for action, target in steps]


def create_graph_simulator(graph: StateGraph) -> Any:
    """Return a simulator whose states are the nodes of `graph`. Unexpanded nodes must have no edges."""
    if graph.unfollowed or graph.ambiguous or any(graph.outgoing[node] for node in graph.unexpanded):
        raise InputError("a partial or noisy graph cannot be explored", graph.name)
    successors = build_successor_lists(len(graph.nodes), graph.edges)
    reachable = collect_reachable_nodes(successors, graph.initial, set())
    if unreachable := [name for node, name in enumerate(graph.nodes) if node not in reachable]:
        raise InputError(f"the initial node does not reach node {unreachable[0]}", graph.name)
    node_to_self_loops = group_pairs((node, (label, node)) for node, label in sorted(graph.self_loops))
    simulator = SimpleNamespace(
        source_graph=graph,
        deterministic=True,
        initial=lambda: graph.initial,
        successors=lambda node: [
            *(graph.edges[index][1:] for index in graph.outgoing[node]),
            *node_to_self_loops.get(node, ()),
        ],
        name=graph.nodes.__getitem__,
    )
    if graph.goals is not None:
        simulator.is_goal = graph.goals.__contains__
    return simulator


def copy_node_data(result: StateGraph, source: StateGraph, originals: Sequence[Any]) -> StateGraph:
    """Give each node of `result` the marks, self-loops and scene of `originals[node]` in `source`."""

    def map_nodes(marked: frozenset[int]) -> frozenset[int]:
        return frozenset(node for node, original in enumerate(originals) if original in marked)

    node_to_labels = group_pairs(source.self_loops)
    self_loops = {
        (node, label) for node, original in enumerate(originals) for label in node_to_labels.get(original, ())
    }
    # At a node that lost edges, a self-loop would deny the lost edges of the same label.
    inconclusive = self_loops & {
        (node, source.edges[index].label)
        for node in result.unexpanded
        for index in source.outgoing[originals[node]]
    }
    has_all_nodes = len(set(originals)) == len(source.nodes)
    scenes = source.scenes
    return replace(
        result,
        goals=None if source.goals is None else map_nodes(source.goals),
        unexpanded=result.unexpanded | map_nodes(source.unexpanded),
        ambiguous=result.ambiguous | map_nodes(source.ambiguous),
        terminal=map_nodes(source.terminal),
        self_loops=frozenset(self_loops - inconclusive),
        dropped_self_loops=len(inconclusive) + (source.dropped_self_loops if has_all_nodes else 0),
        scenes=scenes and replace(scenes, at_node=tuple(scenes.at_node[node] for node in originals)),
    )
