"""Means-ends analysis on a lifted task.

To achieve a literal, choose an action that has it as an effect and achieve that action's preconditions
recursively. Only objects that occur in this backward chain are examined. A chain through a domain transition
graph is found by breadth-first search instead of recursion. The search is incomplete: it does not backtrack
into a subgoal that succeeded, and it stops after a number of failures.
"""

import math
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from heapq import heappop, heappush
from itertools import combinations, count, islice
from typing import NamedTuple

from strips_learn.grounding.join import Projection, Row, build_selector
from strips_learn.model import Atom, Literal
from strips_learn.search.subgoal_cost import (
    LOOKAHEAD_DEPTH,
    AchieverIndex,
    Candidate,
    SubgoalCostEstimator,
    bind_pattern,
)
from strips_learn.search.transition_graphs import (
    WILDCARD,
    DistanceTable,
    Relaxation,
    TransitionGraph,
    replace_term,
)
from strips_learn.state_space.conjunctive_query import match_atom
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask, Operator
from strips_learn.utils.deadline import Deadline

MAX_FAILURES = 150
"""Failed subgoals for one top-level literal."""
MAX_DEPTH = 2_000
OPTION_COUNTS = (1, 2, 5)
"""Iterative broadening: the bindings tried for one subgoal, in each pass."""
MAX_ROWS = 40
"""Bindings ranked for one set of unsatisfied preconditions, per binding that is tried."""
MAX_SUBSETS = 35
"""Sets of unsatisfied preconditions of one size."""
MAX_QUERY_STEPS = 3_000
DETOUR_LAYERS = 4
"""How much farther from its target than the first node a path may lead."""


class _Precondition(NamedTuple):
    literal: Literal
    get_atom: Projection


type _Subgoal = tuple[_Precondition, Literal]
"""A precondition with its ground instance."""


class _Partition(NamedTuple):
    """A candidate's conditions: the `cost` of the ground ones, and the others by whether they must hold."""

    operator: Operator
    binding: dict[str, str]
    cost: float
    required: tuple[Literal, ...]
    optional: list[Literal]


class _Option(NamedTuple):
    """A complete binding `row` that extends `binding`, with its unsatisfied preconditions."""

    operator: Operator
    binding: dict[str, str]
    row: Row
    subgoals: list[_Subgoal]


class _FailureLimitError(Exception):
    """MAX_FAILURES or MAX_DEPTH was exceeded."""


class MeansEndsSearch:
    def __init__(self, task: LiftedTask, deadline: Deadline):
        self._task, self._deadline = task, deadline
        self._achievers = task.get_cached(AchieverIndex, lambda: AchieverIndex(task))
        self._analysis = analysis = self._achievers.analysis
        self._preconditions = {
            operator: [
                _Precondition(literal, build_selector(literal.atom, operator.layout)) for literal in literals
            ]
            for operator, literals in analysis.achievable_conditions.items()
        }
        self._irreversible_conditions = {
            operator: [
                build_selector(atom, operator.layout)
                for atom, positive in literals
                if positive and atom[0] in analysis.fluents
            ]
            for operator, literals in analysis.rigid_conditions.items()
        }
        """The preconditions that an action may delete, but none adds."""
        self._precedences: set[tuple[_Precondition, _Precondition]] = set()
        """Pairs of preconditions that succeeded in this order after they had failed in the other."""
        self._secured: Container[Literal] = ()
        self._max_relaxation = Relaxation.ACHIEVABLE
        self._protected: set[Literal] = set()
        self._ancestors: set[Literal] = set()
        self._failures: set[tuple[Literal, int]] = set()
        self._failure_count = self._option_count = 0
        self._has_untried_options = False

    def achieve_goal(self, goal: Literal, secured: Container[Literal], max_relaxation: Relaxation) -> bool:
        """Extend the trail so that `goal` holds and no literal of `secured` is falsified on the way.

        Paths may rely on achieving the conditions that `max_relaxation` ignores. A failure leaves the task
        unchanged.
        """
        self._secured, self._max_relaxation = secured, max_relaxation
        trail_length, recursion_limit = len(self._task.trail), sys.getrecursionlimit()
        sys.setrecursionlimit(recursion_limit + 16 * MAX_DEPTH)
        try:
            for option_count in (
                OPTION_COUNTS if max_relaxation is Relaxation.ACHIEVABLE else OPTION_COUNTS[:1]
            ):
                self._protected, self._ancestors, self._failures = set(), set(), set()
                self._option_count, self._failure_count, self._has_untried_options = option_count, 0, False
                with suppress(_FailureLimitError):
                    if self._achieve(goal):
                        return True
                self._task.roll_back(trail_length)
                if not self._has_untried_options:
                    break
            return False
        finally:
            sys.setrecursionlimit(recursion_limit)

    def sort_by_cost(self, literals: Iterable[Literal]) -> list[Literal]:
        estimator = SubgoalCostEstimator(self._achievers, lambda _: False, lambda _: False)
        return sorted(literals, key=estimator.estimate)

    def _achieve(self, literal: Literal) -> bool:
        task = self._task
        if task.holds(literal):
            return True
        if (key := (literal, task.state.fingerprint)) in self._failures:
            return False
        self._deadline.check("searching")
        if len(self._ancestors) > MAX_DEPTH:
            raise _FailureLimitError
        self._ancestors.add(literal)
        is_achieved = (
            self._achieve_by_path(literal) or self._achieve_by_action(literal) or self._enter_graph(literal)
        )
        self._ancestors.remove(literal)
        if not is_achieved:
            self._failures.add(key)
            self._count_failure()
        return is_achieved

    def _count_failure(self) -> None:
        self._failure_count += 1
        if self._failure_count > MAX_FAILURES:
            raise _FailureLimitError

    def _achieve_by_action(self, pattern: Literal) -> bool:
        task, trail_length = self._task, len(self._task.trail)
        if action := self._prepare(list(self._achievers.find_achievers(pattern)), frozenset()):
            task.apply(action)
            if pattern.positive or task.holds(pattern):  # An add effect can override the delete effect.
                return True
            task.roll_back(trail_length)
        return False

    def _enter_graph(self, literal: Literal) -> bool:
        """If no node in the transition graph of `literal` is true, achieve any node and then a path."""
        if not self._achievers.is_value(literal) or self._analysis.get_sources(literal.atom):
            return False
        atom, trail_length = literal.atom, len(self._task.trail)
        pattern = Literal(replace_term(atom, self._analysis.transitions[atom[0]][0].position, WILDCARD))
        if self._achieve_by_action(pattern) and (self._task.holds(literal) or self._achieve_by_path(literal)):
            return True
        self._task.roll_back(trail_length)
        return False

    def _prepare(self, candidates: list[Candidate], consumable: frozenset[Literal]) -> GroundAction | None:
        """Make an instance of one of `candidates` applicable, and return it without applying it.

        The action may falsify the protected literals in `consumable`, which are its own preconditions.
        Variables are bound as late as possible: after each subgoal the remaining ones are chosen again.
        """
        task, trail_length = self._task, len(self._task.trail)
        for rank, (operator, binding, row, subgoals) in enumerate(self._rank(candidates, consumable)):
            if rank == self._option_count:
                self._has_untried_options = True
                break
            if not subgoals:
                return operator.instantiate(row)
            irreversible = {Literal(get_atom(row)) for get_atom in self._irreversible_conditions[operator]}
            irreversible -= self._protected
            for index, (precondition, subgoal) in enumerate(subgoals):
                self._protected |= irreversible
                is_achieved = self._achieve(subgoal)
                self._protected -= irreversible
                if not is_achieved:
                    break
                extended = binding | (match_atom(precondition.literal.atom, subgoal.atom) or {})
                action = self._prepare_protecting(subgoal, [(operator, extended)], consumable)
                if action is not None:
                    for other, _ in subgoals[:index]:
                        self._precedences.discard((other, precondition))
                        self._precedences.add((precondition, other))
                    return action
                task.roll_back(trail_length)
                self._count_failure()
        return None

    def _prepare_protecting(
        self, literal: Literal, candidates: list[Candidate], consumable: frozenset[Literal]
    ) -> GroundAction | None:
        """Run `_prepare` while the true precondition `literal` is protected."""
        if literal in self._protected:
            return self._prepare(candidates, consumable)
        self._protected.add(literal)
        action = self._prepare(candidates, consumable | {literal})
        self._protected.remove(literal)
        return action

    def _order_subgoals(self, subgoals: list[_Subgoal], estimator: SubgoalCostEstimator) -> None:
        """Sort by descending cost, but positions last, since achieving other subgoals changes them."""
        subgoals.sort(key=lambda x: (self._achievers.get_position_rank(x[1]), -estimator.estimate(x[1])))
        if self._precedences:
            others = [precondition for precondition, _ in subgoals]
            subgoals.sort(key=lambda x: sum((other, x[0]) in self._precedences for other in others))

    def _rank(self, candidates: list[Candidate], consumable: frozenset[Literal]) -> Iterator[_Option]:
        """Yield instances of `candidates` by ascending estimated cost, with distinct first subgoals.

        Bindings with more unsatisfied preconditions are generated only when the cheaper ones have failed.
        """
        queue: list[tuple[float, int, int, _Option]] = []
        sequence, yielded, fingerprint = count(), set(), self._task.state.fingerprint
        estimator = SubgoalCostEstimator(
            self._achievers,
            lambda literal: literal in self._ancestors or (literal, fingerprint) in self._failures,
            lambda literal: literal in self._secured or literal in self._protected,
        )
        partitions = [self._partition(operator, binding, estimator) for operator, binding in candidates]
        partitions = [partition for partition in partitions if partition.cost < math.inf]
        for size in count():
            for operator, binding, _, required, optional in partitions:
                for unsatisfied in islice(combinations(optional, size), MAX_SUBSETS):
                    conditions = required + tuple(
                        Literal(item.atom, item.positive != (item in unsatisfied)) for item in optional
                    )
                    options = self._find_options(operator, binding, conditions, consumable, estimator)
                    for cost, option in islice(options, MAX_ROWS * self._option_count if size else 1):
                        heappush(queue, (cost, len(operator.schema.effects), next(sequence), option))
            partitions = [partition for partition in partitions if len(partition.optional) > size]
            lower_bound = min([partition.cost for partition in partitions], default=math.inf) + size + 1
            while queue and queue[0][0] <= lower_bound:
                option = heappop(queue)[-1]
                if (key := (option.operator, *[item for _, item in option.subgoals[:1]])) not in yielded:
                    yielded.add(key)
                    yield option
            if not partitions:
                return

    def _partition(
        self, operator: Operator, binding: dict[str, str], estimator: SubgoalCostEstimator
    ) -> _Partition:
        cost, required, optional = 0.0, self._analysis.rigid_conditions[operator], []
        for literal, _ in self._preconditions[operator]:
            pattern = Literal(bind_pattern(literal.atom, binding), literal.positive)
            if WILDCARD not in pattern.atom:
                cost += 0 if self._task.holds(pattern) else estimator.estimate(pattern)
            elif estimator.estimate(pattern, LOOKAHEAD_DEPTH - 1) == math.inf:
                required += (literal,)
            else:
                optional.append(literal)
        return _Partition(operator, binding, cost, required, optional)

    def _find_options(
        self,
        operator: Operator,
        binding: dict[str, str],
        conditions: tuple[Literal, ...],
        consumable: frozenset[Literal],
        estimator: SubgoalCostEstimator,
    ) -> Iterator[tuple[float, _Option]]:
        """Yield the answers to `conditions` that have a finite cost and falsify no protected literal."""
        atoms = self._task.state.atoms
        skipped: list[Atom] = []
        query = self._task.get_query(conditions, binding, operator.layout)
        for row in query.find_rows(binding, MAX_QUERY_STEPS, skipped):
            cost, subgoals = 0.0, []
            for precondition in self._preconditions[operator]:
                atom, positive = precondition.get_atom(row), precondition.literal.positive
                if (atom in atoms) != positive:
                    subgoals.append((precondition, subgoal := Literal(atom, positive)))
                    if (cost := cost + estimator.estimate(subgoal)) == math.inf:
                        skipped.append(precondition.literal.atom)
                        break
            else:
                if not self._violates_protection(operator.instantiate(row), consumable):
                    if subgoals:
                        self._order_subgoals(subgoals, estimator)
                        skipped.append(subgoals[0][0].literal.atom)
                    yield cost, _Option(operator, binding, row, subgoals)

    def _violates_protection(self, action: GroundAction, consumable: frozenset[Literal]) -> bool:
        return any(
            literal in self._secured or (literal in self._protected and literal not in consumable)
            for literal in get_falsified_literals(action)
        )

    def _achieve_by_path(self, literal: Literal) -> bool:
        """Follow transitions from a true node to `literal`, under the least relaxation that succeeds."""
        atom = literal.atom
        if not literal.positive or not (sources := self._analysis.get_sources(atom)):
            return False
        analysis, previous = self._analysis, None
        max_relaxation = self._max_relaxation if atom[0] in analysis.single_valued else Relaxation.NONE
        for relaxation in islice(Relaxation, max_relaxation + 1):
            conditions = [set(analysis.get_conditions(x, relaxation)) for x in analysis.transitions[atom[0]]]
            if conditions == previous:
                continue
            previous, graph = conditions, TransitionGraph(analysis, atom, relaxation)
            table = DistanceTable(graph, atom[graph.position])
            if (distance := table.find_distance(sources)) is not None:
                for _ in range(DETOUR_LAYERS if relaxation and distance > 1 else 0):
                    table.extend()
                source = next(graph.state.iterate_objects(table.layers[distance] & sources))
                if self._follow_path(table, source, distance):
                    return True
        return False

    def _follow_path(self, table: DistanceTable, source: str, distance: int) -> bool:
        """Depth-first search from `source` along `table`, achieving the preconditions of each transition."""
        task, graph = self._task, table.graph
        stack = [(source, len(task.trail), _iterate_successors(table, source, distance))]
        traversed: set[tuple[str, str]] = set()
        while stack:
            node, trail_length, successors = stack[-1]
            task.roll_back(trail_length)
            for successor, distance in successors:
                if (node, successor) in traversed:
                    continue
                # A condition that was ignored may be achievable only by leaving `node` and returning.
                if graph.relaxation is Relaxation.ACHIEVABLE:
                    action = self._prepare(graph.bind_edge(node, successor), frozenset())
                else:
                    current = Literal(replace_term(graph.atom, graph.position, node))
                    action = self._prepare_protecting(current, graph.bind_edge(node, successor), frozenset())
                if action is None:
                    self._count_failure()
                    continue
                task.apply(action)
                if not distance:
                    return True
                traversed.add((node, successor))
                stack.append((successor, len(task.trail), _iterate_successors(table, successor, distance)))
                break
            else:
                stack.pop()
        return False


def get_falsified_literals(action: GroundAction) -> list[Literal]:
    """Return the literals that are false after `action`."""
    return [Literal(atom) for atom in action.delete_effects] + [Literal(x, False) for x in action.add_effects]


def _iterate_successors(table: DistanceTable, node: str, distance: int) -> Iterator[tuple[str, int]]:
    """Yield the successors of `node` and their distances, nearest first, and applicable ones first."""
    graph = table.graph
    bit = 1 << graph.state.object_numbers[node]
    applicable = graph.find_neighbors(node, True, Relaxation.NONE)
    reachable = None
    for index in range(distance - 1, min(distance + DETOUR_LAYERS, len(table.layers))):
        for is_applicable in (True, False):
            if not is_applicable and reachable is None:
                reachable = graph.find_neighbors(node, True, Relaxation.ACHIEVABLE) & ~applicable
            for successor in graph.state.iterate_objects(
                table.layers[index] & (applicable if is_applicable else reachable or 0)
            ):
                if graph.predecessors.get(successor, 0) & bit:
                    yield successor, index
