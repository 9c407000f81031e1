"""The simulation check that every model passes before it is returned.

On a complete graph the check is an isomorphism: each edge is an applicable action that yields its target,
each applicable action is an edge, and no two nodes are one state. On other graphs it asks the same of what
was observed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from strips_learn.formats.traces import build_label_function, has_arguments, parse_action
from strips_learn.grounding.task import PackedState, Task, ground_task
from strips_learn.model import Action, Domain, Instance, Problem, StateGraph

type LabeledSuccessors = dict[str, dict[PackedState, Action]]
"""For each label, the successor states, each with one action that produces it."""


def _collect_labels(graph: StateGraph, labels: Mapping[str, str]) -> tuple[str, ...]:
    """Return the labels of `graph`. If they are ground actions, include those that only self-loops have."""
    if (
        not graph.ineffective_labels
        or set(graph.labels) <= set(labels.values())
        or not has_arguments([graph])
    ):
        return graph.labels
    ineffective = frozenset[str]().union(*graph.ineffective_labels.values())
    return (*sorted(filter(parse_action, ineffective)), *graph.labels)


class Simulation:
    """The labelled transitions of a task, without self-loops."""

    def __init__(self, task: Task, labels: Mapping[str, str], graph: StateGraph | None = None):
        self.task, self.labels = task, labels
        self.get_label = build_label_function(labels, _collect_labels(graph, labels) if graph else ())
        """The label of a ground action: with its arguments if the labels of `graph` have them."""
        self._successor_cache: dict[int, LabeledSuccessors] = {}

    def get_successors(self, state: PackedState) -> LabeledSuccessors:
        successors = self._successor_cache.get(state)
        if successors is None:
            successors = self._successor_cache[state] = {}
            for action, successor in self.task.get_successors(state):
                if successor != state:
                    successors.setdefault(self.get_label(action), {}).setdefault(successor, action)
        return successors

    def build_instance(self, graph: StateGraph, states: Sequence[PackedState]) -> Instance:
        """Return the instance whose nodes are `states`, which must have no violations."""
        task = self.task
        atoms = tuple(map(task.decode_state, states))
        problem = Problem(graph.name, task.problem.objects, task.static | atoms[graph.initial])
        actions = [
            self.get_successors(states[source])[label][states[target]]
            for source, label, target in graph.edges
        ]
        return Instance(graph, problem, atoms, tuple(actions))


def count_out_degrees(graph: StateGraph) -> list[dict[str, int]]:
    """Return, for each node, the number of outgoing edges of each label, including unfollowed edges."""
    counts: list[dict[str, int]] = [{} for _ in graph.nodes]
    for (node, label), count in Counter([*(edge[:2] for edge in graph.edges), *graph.unfollowed]).items():
        counts[node][label] = count
    return counts


def matches_out_degrees(
    successors: LabeledSuccessors, out_degrees: Mapping[str, int], graph: StateGraph, node: int
) -> bool:
    """Return whether `successors` agrees with the `out_degrees` and exhaustive labels of `node`."""
    if node in graph.unexpanded:
        return all(len(successors.get(label, ())) >= count for label, count in out_degrees.items()) and all(
            len(successors.get(label, ())) == out_degrees.get(label, 0)
            for label in graph.exhaustive_labels.get(node, ())
        )
    return {label: len(targets) for label, targets in successors.items()} == out_degrees


def find_violations(
    graph: StateGraph, simulation: Simulation, states: Sequence[PackedState]
) -> Iterator[tuple[int, str]]:
    """Yield each node at which `graph` and `simulation` disagree, with the reason."""
    state_to_node: dict[int, int] = {}
    for node, (state, out_degrees) in enumerate(zip(states, count_out_degrees(graph), strict=True)):
        successors = simulation.get_successors(state)
        transitions = [
            (graph.edges[edge].label, states[graph.edges[edge].target]) for edge in graph.outgoing[node]
        ]
        if node not in graph.ambiguous and state_to_node.setdefault(state, node) != node:
            yield node, f"is the same state as node {graph.nodes[state_to_node[state]]}"
        elif not all(successor in successors.get(label, ()) for label, successor in transitions):
            yield node, "has an edge that no applicable action yields"
        elif len(set(transitions)) < len(transitions):
            yield node, "has two edges of one label to the same state"
        elif labels := graph.ineffective_labels.get(node, frozenset()).intersection(successors):
            yield node, f"has a self-loop for {min(labels)}, which changes its state in the model"
        elif not matches_out_degrees(successors, out_degrees, graph, node):
            yield node, "has other applicable actions than edges"


def find_instance_violation(domain: Domain, labels: Mapping[str, str], instance: Instance) -> str | None:
    """Return why `instance` does not generate its graph, or None. `labels` maps schemas to labels."""
    graph, task = instance.graph, ground_task(domain, instance.problem)
    states = [task.encode_state(atoms) for atoms in instance.states]
    for name, state, atoms in zip(graph.nodes, states, instance.states, strict=True):
        if state.bit_count() != len(atoms):
            return f"node {name} holds an atom that is static or unreachable"
    if states[graph.initial] != task.initial:
        return "the initial node is not the initial state"
    simulation = Simulation(task, labels, graph)
    for node, reason in find_violations(graph, simulation, states):
        return f"node {graph.nodes[node]} {reason}"
    action_to_index = {action: index for index, action in enumerate(task.actions)}
    for (source, label, target), action in zip(graph.edges, instance.actions, strict=True):
        index, state = action_to_index.get(action), states[source]
        if simulation.get_successors(state)[label][states[target]] == action:
            continue
        if (
            index is None
            or simulation.get_label(action) != label
            or not task.get_applicable_actions(state) >> index & 1
        ):
            return f"an action at node {graph.nodes[source]} is not an applicable one of its edge's label"
        if task.apply_action(state, index) != states[target]:
            return f"an action at node {graph.nodes[source]} does not lead to its edge's target"
    if instance.problem.goal and graph.goals is not None:
        for node, state in enumerate(states):
            if task.is_goal(state) != (node in graph.goals):
                return f"the goal and the mark of node {graph.nodes[node]} disagree"
    return None
