"""The reachable states of a task, and its state graph."""

import random
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from strips_learn.errors import TooManyStates
from strips_learn.formats.plans import format_action
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.grounding.task import ActionIndex, PackedState, Task, ground_task
from strips_learn.model import Domain, Edge, Problem, Scenes, StateGraph
from strips_learn.model.type_hierarchy import group_objects_by_type
from strips_learn.state_space.successor_generator import SuccessorGenerator
from strips_learn.utils.bitsets import pack_bits
from strips_learn.utils.deadline import Deadline

MAX_STATES = 1_000_000
MAX_TRANSITIONS = 20_000_000
MAX_STATE_BITS = 1 << 33


@dataclass(frozen=True)
class StateSpace:
    """The states in breadth-first order from the initial state. A node is an index into `states`."""

    task: Task
    states: list[PackedState]
    successors: list[list[int]]
    """For each node, the target of each applicable action, including self-loops and duplicates."""
    actions: list[Sequence[ActionIndex]]
    """For each node, the applicable actions."""

    @cached_property
    def goals(self) -> frozenset[int]:
        return frozenset(node for node, state in enumerate(self.states) if self.task.is_goal(state))

    @cached_property
    def goal_distances(self) -> list[int | None]:
        """The distance from each node to the nearest goal, or None for a dead end."""
        predecessors: list[list[int]] = [[] for _ in self.states]
        for source, targets in enumerate(self.successors):
            for target in targets:
                predecessors[target].append(source)
        distances = dict.fromkeys(self.goals, 0)
        queue = list(distances)
        for target in queue:
            for source in predecessors[target]:
                if source not in distances:
                    distances[source] = distances[target] + 1
                    queue.append(source)
        return [distances.get(node) for node in range(len(self.states))]


def compute_state_limit(task: Task, limit: int) -> int:
    """Return `limit`, reduced if that many states of `task` would exceed MAX_STATE_BITS."""
    return min(limit, MAX_STATE_BITS // (1 + len(task.atoms)))


def select_state_key_function(task: Task) -> Callable[[int], Hashable]:
    """Return the function from a state to its hash key. Short states are their own keys."""
    return pack_bits if len(task.atoms) > sys.hash_info.width else int


def expand_state_space(task: Task, limit: int = MAX_STATES, deadline: Deadline | None = None) -> StateSpace:
    """Return all reachable states. Raises TooManyStates if they exceed `limit` or MAX_STATE_BITS."""
    max_states, get_key = compute_state_limit(task, limit), select_state_key_function(task)
    return StateSpace(task, *enumerate_states(task, get_key, max_states, deadline))


def enumerate_states[StateT, ActionT](
    generator: SuccessorGenerator[StateT, ActionT],
    get_key: Callable[[StateT], Hashable],
    max_states: int,
    deadline: Deadline | None,
) -> tuple[list[StateT], list[list[int]], list[Sequence[ActionT]]]:
    """Return the `states`, `successors` and `actions` of a StateSpace, by breadth-first search."""
    states, state_to_node = [generator.initial], {get_key(generator.initial): 0}
    successors, actions, transition_count, apply = [], [], 0, generator.apply_action
    name = generator.problem.name
    for state in states:
        applicable, targets = generator.list_applicable_actions(state), []
        for action in applicable:
            successor = apply(state, action)
            node = state_to_node.setdefault(get_key(successor), len(states))
            if node == len(states):
                states.append(successor)
            targets.append(node)
        successors.append(targets)
        actions.append(applicable)
        transition_count += len(targets)
        if len(states) > max_states:
            raise TooManyStates(f"problem {name} has more than {max_states:,} states")
        if transition_count > MAX_TRANSITIONS:
            raise TooManyStates(f"problem {name} has more than {MAX_TRANSITIONS:,} transitions")
        if deadline:
            deadline.check("expanding states")
    return states, successors, actions


def build_state_graph(
    domain: Domain,
    problem: Problem,
    *,
    max_states: int = MAX_STATES,
    arguments: bool = False,
    scenes: bool = False,
    shuffle: int | None = None,
    deadline: Deadline | None = None,
) -> StateGraph:
    """Return the graph of the reachable states, with goal nodes marked if the problem has a goal.

    Nodes are named by their numbers: breadth-first from the initial node 0, or at random from the seed
    `shuffle`, which fixes node 0. With `arguments` a label is a whole ground action, as in
    "(stack a b)". With `scenes` each node carries its state, and the types of objects are static atoms.
    """
    space = expand_state_space(ground_task(domain, problem, deadline), max_states, deadline)
    if shuffle is not None:
        space = _shuffle_states(space, random.Random(shuffle))
    task = space.task
    schema_to_label = {schema.name: get_schema_label(schema.name) for schema in domain.schemas}
    labels = [schema_to_label[action[0]] for action in task.actions]
    if arguments:
        labels = [format_action((schema_to_label[action[0]], *action[1:])) for action in task.actions]
    edges: list[Edge] = []
    self_loop_count = 0
    for source, (targets, actions) in enumerate(zip(space.successors, space.actions, strict=True)):
        transitions = dict.fromkeys(zip(targets, map(labels.__getitem__, actions), strict=True))
        ordered = transitions if shuffle is None else sorted(transitions)
        outgoing = [Edge(source, label, target) for target, label in ordered if target != source]
        self_loop_count += len(transitions) - len(outgoing)
        edges += outgoing
        if deadline:
            deadline.check("building the graph")
    return StateGraph(
        problem.name,
        tuple(map(str, range(len(space.states)))),
        tuple(edges),
        goals=space.goals if problem.goal else None,
        scenes=_build_scenes(space) if scenes else None,
        dropped_self_loops=self_loop_count,
    )


def _shuffle_states(space: StateSpace, rng: random.Random) -> StateSpace:
    order = [0, *rng.sample(range(1, len(space.states)), len(space.states) - 1)]
    renumbered = {old: new for new, old in enumerate(order)}
    return replace(
        space,
        states=[space.states[old] for old in order],
        successors=[[renumbered[target] for target in space.successors[old]] for old in order],
        actions=[space.actions[old] for old in order],
    )


def _build_scenes(space: StateSpace) -> Scenes:
    task = space.task
    type_to_objects = group_objects_by_type(task.domain, task.problem)
    types = {
        (f"{type_name}-type" if type_name in task.domain.predicates else type_name, name)
        for type_name in task.domain.types
        for name in type_to_objects[type_name]
    }
    at_node = tuple(map(task.decode_state, space.states))
    return Scenes(
        tuple(type_to_objects["object"]), task.static | types, at_node, tuple(task.domain.constants)
    )
