"""Shortening a plan by removing its moves, reordering the other actions, and inserting cheapest paths.

A *variable* is a set of atoms that differ in one argument, such as the locations of one vehicle. A *move*
changes the true atom of a variable and nothing else. The other actions, the *jobs*, keep the order of their
conflicts on all other atoms. List scheduling then runs every ready job that the variables' values allow, and
otherwise moves one variable to the nearest value that a ready job needs. Thus trips are shared.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from strips_learn.model import Atom, Plan
from strips_learn.model.action_costs import ActionCosts
from strips_learn.model.strips import bind_atom
from strips_learn.search.plan_shortening import shorten_plan
from strips_learn.search.transition_graphs import WILDCARD, TransitionAnalysis, get_analysis, replace_term
from strips_learn.state_space.conjunctive_query import match_atom
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask, Operator
from strips_learn.utils.deadline import Deadline

MAX_PARALLEL_MOVES = 8
"""Instances of one operator between two values whose costs are compared."""

type _Variable = Atom
"""An atom with WILDCARD for its value."""


class _Job(NamedTuple):
    """`action` needs `variable` to have a value in the mask `values`, which replaces `parameter` if given."""

    action: GroundAction
    variable: _Variable | None
    values: int = 0
    parameter: int | None = None


def improve_plan(task: LiftedTask, plan: Sequence[GroundAction], deadline: Deadline) -> Plan:
    """Return a plan that costs no more than `plan`. `task` starts and ends in its initial state."""
    costs, goal_atoms = ActionCosts(task.domain, task.problem), {atom for atom, _ in task.problem.goal}
    plans = [shorten_plan(plan, task.problem.init, goal_atoms, deadline)]
    if not deadline.expired and (variables := _PlanVariables(task, plans[0])).movable:
        if _Scheduler(task, variables, costs).execute_jobs(deadline):
            plans.append(task.trail.copy())
        task.roll_back(0)
    return min((tuple(item.action for item in actions) for actions in plans), key=costs.compute_plan_cost)


class _PlanVariables:
    """The `movable` variables of `plan`: those that only moves change, and of which no job needs two."""

    def __init__(self, task: LiftedTask, plan: Sequence[GroundAction]):
        self._task, self._plan, self._analysis = task, plan, get_analysis(task)
        initial = task.state.atoms
        self.changed_atoms = {atom for action in plan for atom in action.add_effects if atom not in initial}
        self.changed_atoms |= {atom for action in plan for atom in action.delete_effects if atom in initial}
        self._atom_to_variable = {
            atom: replace_term(atom, self._analysis.transitions[atom[0]][0].position, WILDCARD)
            for atom in self.changed_atoms
            if atom[0] in self._analysis.single_valued
        }
        self.movable = set(self._atom_to_variable.values())
        for action in plan:
            if self.movable and not self._find_moved_variable(action):
                atoms = action.add_effects + action.delete_effects + action.negative_preconditions
                self.movable.difference_update(map(self._atom_to_variable.get, atoms))
        for action in plan:
            if self.movable and len(conditions := self._list_conditions(action)) > 1:
                self.movable.difference_update(map(self._atom_to_variable.get, conditions))

    def _get_variable(self, atom: Atom) -> _Variable | None:
        transitions = self._analysis.transitions.get(atom[0])
        return replace_term(atom, transitions[0].position, WILDCARD) if transitions else None

    def _find_moved_variable(self, action: GroundAction) -> _Variable | None:
        """Return the variable of `action` if it is a move whose other conditions never change."""
        if len(action.add_effects) != 1 or len(action.delete_effects) != 1:
            return None
        if (source := action.delete_effects[0]) not in action.positive_preconditions:
            return None
        atoms = self.changed_atoms.intersection(action.positive_preconditions + action.negative_preconditions)
        variables = set(map(self._atom_to_variable.get, (*atoms, source, action.add_effects[0])))
        return variables.pop() if len(variables) == 1 else None

    def _list_conditions(self, action: GroundAction) -> list[Atom]:
        get_variable = self._atom_to_variable.get
        return [atom for atom in action.positive_preconditions if get_variable(atom) in self.movable]

    def list_jobs(self) -> list[_Job]:
        jobs = []
        for action in self._plan:
            if not (conditions := self._list_conditions(action)):
                jobs.append(_Job(action, None))
            elif not self._find_moved_variable(action):
                jobs.append(self._create_job(action, conditions[0]))
        return jobs

    def list_goal_values(self) -> list[tuple[_Variable, str]]:
        return [
            (variable, atom[variable.index(WILDCARD)])
            for atom, positive in self._task.problem.goal
            if positive and (variable := self._get_variable(atom)) and variable in self.movable
        ]

    def list_accessed_atoms(self, action: GroundAction) -> tuple[set[Atom], set[Atom]]:
        """Return the atoms on which jobs can conflict that `action` reads, and those that it writes."""
        read = self.changed_atoms.intersection(action.positive_preconditions + action.negative_preconditions)
        written = self.changed_atoms.intersection(action.add_effects + action.delete_effects)
        return read.difference(written, self._list_conditions(action)), written

    def _create_job(self, action: GroundAction, condition: Atom) -> _Job:
        """The value in `condition` is replaceable if only static conditions constrain it otherwise."""
        task, variable = self._task, self._atom_to_variable[condition]
        operator, position = task.operators[action.action[0]], variable.index(WILDCARD)
        binding = dict(zip(operator.schema.variables, action.action[1:], strict=True))
        fluents = self._analysis.fluents
        atoms = [atom for atom, _ in (*operator.conditions, *operator.schema.effects) if atom[0] in fluents]
        term = next(x[position] for x in atoms if x[0] == condition[0] and bind_atom(x, binding) == condition)
        if term not in binding or sum(atom.count(term) for atom in atoms) > 1:
            return _Job(action, variable, 1 << task.state.object_numbers[condition[position]])
        del binding[term]
        conditions = tuple(item for item in operator.conditions if item.atom[0] not in fluents)
        values = task.get_query(conditions, binding).find_values(binding, term)
        return _Job(action, variable, values, operator.layout.index(term))


class _Scheduler:
    def __init__(self, task: LiftedTask, variables: _PlanVariables, costs: ActionCosts):
        self._task, self._variables = task, variables
        self._paths = _PathFinder(task, get_analysis(task), costs)
        self._jobs = variables.list_jobs()
        self._successors: list[list[int]] = [[] for _ in self._jobs]
        self._blocker_counts: list[int] = []
        self._depths: list[int] = []
        """For each job, the length of the longest chain of jobs that precede it."""
        self._add_precedences()
        self._waiting: defaultdict[_Variable, dict[int, list[int]]] = defaultdict(dict)
        """The ready jobs that need another value, by variable and mask of values."""
        self._waiting_queue: list[tuple[int, int]] = []
        self._executed: set[int] = set()
        self._is_valid = True

    def _add_precedences(self) -> None:
        last_writers: dict[Atom, int] = {}
        readers: defaultdict[Atom, list[int]] = defaultdict(list)
        for index, job in enumerate(self._jobs):
            read, written = self._variables.list_accessed_atoms(job.action)
            blockers = {last_writers[atom] for atom in read | written if atom in last_writers}
            for atom in read:
                readers[atom].append(index)
            for atom in written:
                blockers.update(readers.pop(atom, ()))
                last_writers[atom] = index
            for blocker in blockers:
                self._successors[blocker].append(index)
            self._blocker_counts.append(len(blockers))
            self._depths.append(1 + max(map(self._depths.__getitem__, blockers), default=0))

    def execute_jobs(self, deadline: Deadline) -> bool:
        """Extend the trail to a plan. False if `deadline` expires or the new order fails."""
        self._execute_ready([index for index, count in enumerate(self._blocker_counts) if not count])
        while self._waiting_queue:
            if (index := self._waiting_queue[0][1]) in self._executed:
                heappop(self._waiting_queue)
                continue
            variable = self._jobs[index].variable
            assert variable is not None
            groups, targets = self._waiting[variable], 0
            for values in groups:
                targets |= values
            if deadline.expired or not (
                value := self._paths.move(variable, targets, self._jobs[index].values)
            ):
                return False
            self._execute_ready([x for values in list(groups) if values & value for x in groups.pop(values)])
        for variable, name in self._variables.list_goal_values():
            self._paths.move(variable, 1 << self._task.state.object_numbers[name], 0)
        return self._is_valid and all(map(self._task.holds, self._task.problem.goal))

    def _execute_ready(self, ready: list[int]) -> None:
        task = self._task
        for index in ready:
            action, variable, values, parameter = self._jobs[index]
            if variable is not None:
                if not (value := task.state.get_values(variable, variable.index(WILDCARD))) & values:
                    self._waiting[variable].setdefault(values, []).append(index)
                    heappush(self._waiting_queue, (self._depths[index], index))
                    continue
                if parameter is not None:
                    name = task.state.objects[value.bit_length() - 1]
                    action = task.instantiate(replace_term(action.action, parameter, name))
            # Conditions on values that the original plan never took are not among the precedences.
            self._is_valid &= task.is_applicable(action)
            task.apply(action)
            self._executed.add(index)
            for successor in self._successors[index]:
                self._blocker_counts[successor] -= 1
                if not self._blocker_counts[successor]:
                    ready.append(successor)


class _PathFinder:
    """Dijkstra's algorithm on the values of a variable. Edges of equal cost from one value form a mask."""

    def __init__(self, task: LiftedTask, analysis: TransitionAnalysis, costs: ActionCosts):
        self._task, self._analysis, self._costs = task, analysis, costs
        self._edges: dict[tuple[_Variable, str], dict[float, int]] = {}

    def move(self, variable: _Variable, targets: int, preferred: int) -> int:
        """Apply a cheapest path to one of `targets`. Return the mask of that value, or 0 on failure."""
        state = self._task.state
        queue = [(0.0, 0, state.get_values(variable, variable.index(WILDCARD)), "")]
        parents: dict[str, str] = {}
        visited = 0
        while queue:
            distance, _, mask, parent = heappop(queue)
            if reached := mask & targets:
                path = [next(state.iterate_objects(reached & preferred or reached))]
                while parent:
                    path.append(parent)
                    parent = parents[parent]
                is_applied = all(self._apply_move(variable, path.pop(), path[-1]) for _ in path[1:])
                return 1 << state.object_numbers[path[0]] if is_applied else 0
            for value in state.iterate_objects(mask & ~visited):
                parents[value] = parent
                for cost, successors in self._get_edges(variable, value).items():
                    heappush(queue, (distance + cost, not successors & preferred, successors, value))
            visited |= mask
        return 0

    def _get_edges(self, variable: _Variable, source: str) -> dict[float, int]:
        if (edges := self._edges.get((variable, source))) is None:
            edges = self._edges[variable, source] = defaultdict(int)
            for operator, target, binding in self._bind_moves(variable, source, WILDCARD):
                query = self._task.get_query(
                    self._analysis.rigid_conditions[operator], binding, operator.layout
                )
                if self._costs.is_unit_cost:
                    edges[1] |= query.find_values(binding, target)
                    continue
                for row in query.find_rows(binding):
                    cost = self._costs.compute_action_cost(row[: 1 + len(operator.schema.parameters)])
                    edges[max(cost, 0)] |= (
                        1 << self._task.state.object_numbers[row[query.layout.index(target)]]
                    )
        return edges

    def _apply_move(self, variable: _Variable, source: str, target: str) -> bool:
        task = self._task
        moves: list[GroundAction] = []
        for operator, _, binding in self._bind_moves(variable, source, target):
            rows = task.get_query(operator.conditions, binding, operator.layout).find_rows(binding)
            moves += map(operator.instantiate, islice(rows, MAX_PARALLEL_MOVES))
        if moves:
            task.apply(min(moves, key=lambda move: self._costs.compute_action_cost(move.action)))
        return bool(moves)

    def _bind_moves(
        self, variable: _Variable, source: str, target: str
    ) -> Iterator[tuple[Operator, str, dict[str, str]]]:
        """Yield the operators without side effects, each with its target parameter and a partial binding."""
        for operator, source_atom, target_atom, position in self._analysis.transitions[variable[0]]:
            binding = match_atom(source_atom, replace_term(variable, position, source))
            if binding is not None and len(operator.schema.effects) == 2:
                parameter = target_atom[position]
                yield operator, parameter, binding if target == WILDCARD else binding | {parameter: target}
