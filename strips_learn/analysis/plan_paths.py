"""Conversion between plans and paths in an instance's graph."""

from collections.abc import Iterator

from strips_learn.errors import Undecided
from strips_learn.grounding.task import ground_task
from strips_learn.model import Domain, Instance, Plan, StateGraph
from strips_learn.utils.graph_traversal import traverse_breadth_first


def find_plan_edges(domain: Domain, instance: Instance, plan: Plan) -> list[int] | None:
    """Return the edge index of each step of the valid `plan`, or None if a step has no edge."""
    graph, task = instance.graph, ground_task(domain, instance.problem)
    action_to_index = {action: index for index, action in enumerate(task.actions)}
    node, state, path = graph.initial, task.initial, []
    for action in plan:
        state = task.apply_action(state, action_to_index[action])
        atoms = task.decode_state(state)
        edges = [edge for edge in graph.outgoing[node] if instance.states[graph.edges[edge].target] == atoms]
        if not edges or node in graph.terminal:
            return None
        path.append(max(edges, key=lambda edge: instance.actions[edge] == action))
        node = graph.edges[path[-1]].target
    return path


def find_shortest_path_to_goal(graph: StateGraph) -> list[int]:
    """Return the edge indices of a shortest path to a goal node that passes no terminal node."""
    parent_edges: dict[int, int | None] = {graph.initial: None}

    def expand_node(node: int) -> Iterator[int]:
        for edge in () if node in graph.terminal else graph.outgoing[node]:
            parent_edges.setdefault(target := graph.edges[edge].target, edge)
            yield target

    for node in traverse_breadth_first([graph.initial], expand_node):
        if node in (graph.goals or ()):
            break
    else:
        raise Undecided(f"no path in {graph.name} leads from the initial node to a goal node")
    path = []
    while (parent_edge := parent_edges[node]) is not None:
        path.append(parent_edge)
        node = graph.edges[parent_edge].source
    return path[::-1]
