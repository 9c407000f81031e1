"""Heuristic search for one goal literal, on the ground task over the objects that are relevant to it.

Actions on a subset of the objects are actions of the whole problem, so a plan for the subproblem is valid.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush

from strips_learn.errors import InputTooLarge, TooManyStates
from strips_learn.grounding.task import Task, ground_task
from strips_learn.model import Action, Atom, Literal, Problem
from strips_learn.search.greedy_best_first import GreedyBestFirstSearch
from strips_learn.search.plan_shortening import shorten_plan
from strips_learn.search.relaxed_plan_heuristic import RelaxedPlanHeuristic, estimate_expansion_steps
from strips_learn.search.transition_graphs import get_analysis
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline

MAX_GROUND_ACTIONS = 10_000
MAX_OBJECTS = 400
NODE_GROWTH_FACTOR = 4

_AtomGroups = defaultdict[str, defaultdict[tuple[str, int], list[Atom]]]
"""For each object, the atoms that mention it, by predicate and position."""


def solve_subproblem(
    task: LiftedTask, goal: Literal, secured: Collection[Literal], max_steps: int, deadline: Deadline
) -> bool:
    """Extend the trail so that `goal` and all of `secured` hold. A failure leaves `task` unchanged.

    `max_steps` bounds each search, in steps of a conjunctive query.
    """
    atoms = _list_atoms(task)
    task.state.step_count += 3 * len(atoms)
    for problem, subtask in _generate_subtasks(task, atoms, (goal, *secured), deadline):
        search = GreedyBestFirstSearch(subtask, RelaxedPlanHeuristic(subtask).evaluate, deadline)
        try:
            actions = search.find_plan(max_steps // estimate_expansion_steps(subtask))
        except TooManyStates:
            return False
        finally:
            task.state.step_count += (search.expanded_count + 30) * estimate_expansion_steps(subtask)
        if actions is not None:
            plan = list(map(task.instantiate, actions))
            for action in shorten_plan(plan, problem.init, {atom for atom, _ in problem.goal}, deadline):
                task.apply(action)
            return True
    return False


def find_shorter_plan(
    task: LiftedTask, plan: Sequence[Action], goal: Literal, max_states: int, deadline: Deadline
) -> list[Action] | None:
    """Search breadth-first, on the objects of `plan`, for a shorter plan that achieves `goal`.

    Goals of the problem that are true now remain true. Return None if `max_states` states yield no such plan.
    """
    objects = {*task.domain.constants, *(name for action in plan for name in action[1:])}
    goals = (goal, *filter(task.holds, task.problem.goal))
    problem = _restrict_problem(task, _list_atoms(task), objects, goals)
    if (subtask := _ground_subproblem(task, problem, deadline)) is None:
        return None
    paths: dict[int, tuple[int, ...]] = {subtask.initial: ()}
    queue = [subtask.initial]
    for state in queue:
        if len(paths[state]) + 1 >= len(plan) or len(paths) > max_states:
            break
        deadline.check("searching")
        for action in subtask.list_applicable_actions(state):
            task.state.step_count += 1
            if (successor := subtask.apply_action(state, action)) not in paths:
                paths[successor] = (*paths[state], action)
                if subtask.is_goal(successor):
                    return list(map(subtask.decode_action, paths[successor]))
                queue.append(successor)
    return None


def _ground_subproblem(task: LiftedTask, problem: Problem, deadline: Deadline) -> Task | None:
    try:
        return ground_task(task.domain, problem, deadline, MAX_GROUND_ACTIONS)
    except InputTooLarge:
        task.state.step_count += MAX_GROUND_ACTIONS
        return None


def _list_atoms(task: LiftedTask) -> list[Atom]:
    return [atom for name in task.domain.predicates for atom in task.state.relations[name]]


def _restrict_problem(
    task: LiftedTask, atoms: list[Atom], objects: set[str], goals: Sequence[Literal]
) -> Problem:
    """Return the problem with those of `atoms` and `goals` that mention only `objects`."""
    return replace(
        task.problem,
        objects={name: type_name for name, type_name in task.problem.objects.items() if name in objects},
        init=frozenset(atom for atom in atoms if objects.issuperset(atom[1:])),
        goal=tuple(literal for literal in goals if objects.issuperset(literal.atom[1:])),
    )


def _generate_subtasks(
    task: LiftedTask, atoms: list[Atom], goals: Sequence[Literal], deadline: Deadline
) -> Iterator[tuple[Problem, Task]]:
    """Yield ground tasks on more and more of the objects near the first of `goals`.

    Nodes of transition graphs are added first, since one path can need many. If a task with more of the
    other objects is too large, it gets fewer nodes again.
    """
    selector = _ObjectSelector(task, atoms, goals[0])
    tried: list[set[str]] = []
    node_quota, quota, is_adding_nodes = 1, 1, True
    while node_quota and quota < 2 * len(task.state.objects):
        objects = selector.select_objects(node_quota, quota)
        if len(objects) <= MAX_OBJECTS and objects not in tried:
            problem = _restrict_problem(task, atoms, objects, goals)
            if subtask := _ground_subproblem(task, problem, deadline):
                tried.append(objects)
                yield problem, subtask
        if objects not in tried:
            node_quota, is_adding_nodes = node_quota // NODE_GROWTH_FACTOR, False
        elif is_adding_nodes and node_quota < selector.node_count:
            node_quota *= NODE_GROWTH_FACTOR
        else:
            quota *= 2


class _ObjectSelector:
    """Ranks the objects of each class by their distance from `goal`.

    Objects are in one class if they have the same type and unary predicates. An atom is an attribute of an
    object if no other atom of its predicate has the object at that position.
    """

    def __init__(self, task: LiftedTask, atoms: list[Atom], goal: Literal):
        self._required = [*goal.atom[1:], *task.domain.constants]
        self._groups = groups = _AtomGroups(lambda: defaultdict(list))
        for atom in atoms:
            for position in range(1, len(atom)):
                groups[atom[position]][atom[0], position].append(atom)
        distances = _compute_distances(groups, goal.atom[1:])
        class_sizes: Counter[object] = Counter()
        self._ranks: dict[str, int] = {}
        for name in sorted(task.problem.objects, key=lambda name: distances.get(name, math.inf)):
            unary = frozenset(key for key, group in groups[name].items() if len(group[0]) == 2)
            self._ranks[name] = class_sizes[task.problem.objects[name], unary]
            class_sizes[task.problem.objects[name], unary] += 1
        self._nodes = set(task.state.iterate_objects(get_analysis(task).get_node_mask()))
        self.node_count = len(self._nodes)

    def select_objects(self, node_quota: int, quota: int) -> set[str]:
        """Return the nearest objects of each class, up to its quota, with their attribute values."""
        queue = self._required + [
            name
            for name, rank in self._ranks.items()
            if rank < (node_quota if name in self._nodes else quota)
        ]
        objects = set(queue)
        for name in queue:
            for group in self._groups[name].values():
                if len(group) == 1:
                    queue += set(group[0][1:]) - objects
                    objects.update(group[0][1:])
        return objects


def _compute_distances(groups: _AtomGroups, sources: tuple[str, ...]) -> dict[str, float]:
    """Run Dijkstra's algorithm on objects that share an atom. Edges in large `groups` are longer."""
    distances: dict[str, float] = {}
    queue = sorted((0.0, name) for name in sources)
    while queue:
        distance, name = heappop(queue)
        if name not in distances:
            distances[name] = distance
            for group in groups[name].values():
                length = math.log2(1 + len(group))
                for neighbor in {term for atom in group for term in atom[1:] if term not in distances}:
                    heappush(queue, (distance + length, neighbor))
    return distances
