"""Enumerating the skeletons of a space by increasing size, and solving each within a conflict budget.

A skeleton fixes the parameters and effects of the schemas. A solver that is free to choose one can spend
minutes refuting a wrong one, while the right one is solved in a few hundred conflicts. So skeletons are
proposed one at a time, and undecided ones are retried with a larger budget.
"""

import heapq
import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.domain_learning.ranking import count_objects_per_type
from strips_learn.domain_learning.sat.cegar import UNLIMITED_CONFLICTS, CegarSolver, ObjectCounts
from strips_learn.domain_learning.sat.schema_encoding import SchemaEncoding, SchemaVariables
from strips_learn.domain_learning.sat.state_count_bounds import Fluent, decode_fluents
from strips_learn.domain_learning.sat.symmetry_breaking import compute_canonical_form
from strips_learn.domain_learning.sat.training_graphs import TrainingGraphs
from strips_learn.domain_learning.search_config import SearchConfig
from strips_learn.model import Model
from strips_learn.solvers.sat_formula import EFFORT_PER_SECOND, TRUE, Assignment, Formula

type Skeleton = tuple[int, ...]
"""A literal for each parameter variable and each effect variable."""


class AttemptMode(IntEnum):
    NEW = auto()
    RETRY = auto()
    FREE = auto()
    """The solver chooses the skeleton, which finds large ones and refutes small spaces."""


class SkeletonAttempt(NamedTuple):
    priority: float
    size: int
    skeleton: Skeleton
    """Empty for the whole space at once."""
    conflict_budget: int


class PartialSolution(NamedTuple):
    """A skeleton for the schemas of `labels`, which has solved each graph of `object_counts` separately."""

    skeleton: Skeleton = ()
    skeleton_size: int = 0
    object_counts: ObjectCounts = ()
    labels: frozenset[str] = frozenset()
    types: tuple[int, ...] = ()
    """The literals of the parameter types. Assuming them makes the next graph several times easier."""
    preconditions: tuple[int, ...] = ()
    """The literals of preconditions and projections. With them, only an instance remains to be found."""
    fluents: tuple[Fluent, ...] = ()
    min_object_counts: ObjectCounts = ()
    """For each graph, the object count that its subgraphs needed."""
    largest_model: Model | None = None
    """The model of the largest graph of `object_counts`."""


@dataclass(eq=False)
class SkeletonEnumerator:
    """Enumerates the extensions of `partial_solution` that solve the graphs of `object_counts`."""

    training_graphs: TrainingGraphs
    config: SearchConfig
    space: HypothesisSpace
    object_counts: ObjectCounts
    partial_solution: PartialSolution
    reference: Model | None = None
    """The edges of its graph keep their ground actions."""
    solved_skeletons: dict[Skeleton, int] = field(default_factory=dict)
    """The object count at which each skeleton was solved."""
    canonical_skeletons: dict[Hashable, Skeleton] = field(default_factory=dict)
    """The representative of each canonical form."""

    def __post_init__(self) -> None:
        solution, config, inverse = self.partial_solution, self.config, self.training_graphs.inverse_labels
        graphs = [self.training_graphs.get_graph(index, self.space) for index, _ in self.object_counts]
        self.labels = solution.labels.union(*(graph.labels for graph in graphs))
        self.object_count = max(count for _, count in self.object_counts)
        new_labels = [label for label in self.labels - solution.labels if label <= inverse.get(label, label)]
        self.skeleton_size = solution.skeleton_size + len(new_labels)
        """The size of the next new skeleton."""
        self.is_exhausted = False
        self.undecided_attempts: list[SkeletonAttempt] = []
        self.efforts = Counter[AttemptMode]()
        slots = self.space.predicates
        atom_count = sum(count**slot.arity for _, count in self.object_counts for slot in slots)
        seconds = config.startup_seconds + config.startup_seconds_per_atom * atom_count
        seconds += config.startup_seconds_per_object_triple * self.object_count**3
        self.startup_effort = EFFORT_PER_SECOND * seconds * self.space.max_schemas_per_label
        self._state_count = max(len(graph.nodes) - len(graph.ambiguous) for graph in graphs)
        self.fixed_literals = (*solution.skeleton, *solution.types, *solution.preconditions)
        self.is_domain_fixed = bool(solution.preconditions)
        self._free_conflict_budget = config.initial_conflict_budget
        if self.is_domain_fixed:
            self._budget_growth = config.restart_budget_growth
            self._fixed_skeleton_budget = config.restart_conflict_budget
        else:
            self._budget_growth = config.conflict_budget_growth
            self._fixed_skeleton_budget = config.initial_conflict_budget * config.conflict_budget_growth

    @cached_property
    def schemas(self) -> SchemaEncoding:
        return self.training_graphs.get_schema_encoding(self.space)

    def copy_with_more_objects(self, increment: int) -> SkeletonEnumerator:
        """Return a new enumerator that shares `solved_skeletons` and `canonical_skeletons` with this one."""
        object_counts = tuple((index, count + increment) for index, count in self.object_counts)
        return replace(self, object_counts=object_counts)

    def list_pending_attempts(self, max_size: float) -> list[tuple[AttemptMode, int]]:
        """Return the mode and skeleton size of each possible next attempt of at most `max_size`."""
        if self.solved_skeletons.get((), math.inf) <= self.object_count:
            return []
        if any(attempt.size > max_size for attempt in self.undecided_attempts):
            self.undecided_attempts = sorted(a for a in self.undecided_attempts if a.size <= max_size)
        pending = [(AttemptMode.RETRY, attempt.size) for attempt in self.undecided_attempts[:1]]
        if not self.is_exhausted and self.skeleton_size <= max_size:
            pending += [(AttemptMode.NEW, self.skeleton_size), (AttemptMode.FREE, self.skeleton_size)]
        return pending

    def run_step(
        self, mode: AttemptMode, solver: CegarSolver, max_size: float
    ) -> tuple[PartialSolution, Model] | None:
        """Make one attempt, and return its solution if it finds one."""
        previous_effort = solver.formula.effort + self._skeleton_formula.effort
        attempt = self._select_attempt(mode, max_size)
        model = self._run_attempt(attempt, solver, max_size) if attempt else None
        self.efforts[mode] += 1 + solver.formula.effort + self._skeleton_formula.effort - previous_effort
        return (self._record_solution(model, solver.assignment), model) if model else None

    def _select_attempt(self, mode: AttemptMode, max_size: float) -> SkeletonAttempt | None:
        if mode is AttemptMode.NEW:
            return self._propose_skeleton(max_size)
        if mode is AttemptMode.RETRY:
            return heapq.heappop(self.undecided_attempts)
        budget = self.config.free_skeleton_conflict_budget_growth * self._free_conflict_budget
        self._free_conflict_budget = min(budget, self.config.max_conflict_budget)
        return SkeletonAttempt(0, self.skeleton_size, (), self._free_conflict_budget)

    def _run_attempt(self, attempt: SkeletonAttempt, solver: CegarSolver, max_size: float) -> Model | None:
        config, (priority, size, skeleton, budget) = self.config, attempt
        if self.solved_skeletons.get(skeleton, math.inf) <= self.object_count:
            return None
        if max_size < math.inf:
            budget = min(budget, config.max_bounded_conflict_budget)
        if is_free := bool(self._skeleton_variables) and not skeleton:
            result = self._solve_free_skeleton(solver, budget, max_size - self.partial_solution.skeleton_size)
        else:
            result = solver.solve([*self.fixed_literals, *skeleton], budget)
        if isinstance(result, Model):
            return result
        if result is None:
            if not is_free:
                growth = self._budget_growth
                budget = min(int(growth * budget), config.max_conflict_budget)
                retry = SkeletonAttempt(growth * priority, size, skeleton, budget)
                heapq.heappush(self.undecided_attempts, retry)
        elif core := set(solver.formula.get_unsat_core()).intersection(skeleton):
            self._skeleton_formula.add_clause(*sorted(-literal for literal in core))
        else:
            self.is_exhausted, self.undecided_attempts = True, []
        return None

    def _solve_free_skeleton(self, solver: CegarSolver, budget: int, limit: float) -> Model | bool | None:
        """Minimise the size of the open schemas by linear search: the solver's first choice is redundant."""
        best: Model | None = None
        while True:
            bound = [solver.encode_at_most(self._size_literals, int(limit))] if limit < math.inf else []
            result = solver.solve([*self.fixed_literals, *bound], budget)
            if not isinstance(result, Model):
                return best or result
            best, limit = result, sum(map(solver.assignment, self._size_literals)) - 1
            budget = max(budget, self.config.shrinking_conflict_budget)

    def _record_solution(self, model: Model, assignment: Assignment) -> PartialSolution:
        previous, skeleton = self.partial_solution, _decode_literals(self._skeleton_variables, assignment)
        self.solved_skeletons[skeleton] = self.object_count
        counts = dict(previous.object_counts)
        for (index, _), instance in zip(self.object_counts, model.instances, strict=True):
            counts[index] = count_objects_per_type(instance)
        schemas = self.schemas.get_free_schemas(self.labels)
        type_literals = (literal for schema in schemas for one_hot in schema.types for literal in one_hot)
        conditions = self.schemas.get_precondition_variables(self.labels)
        if previous.largest_model and _count_edges(previous.largest_model) > _count_edges(model):
            model = previous.largest_model
        return previous._replace(
            skeleton=previous.skeleton + skeleton,
            skeleton_size=previous.skeleton_size + sum(map(assignment, self._size_literals)),
            object_counts=tuple(sorted(counts.items())),
            labels=self.labels,
            types=tuple(filter(assignment, type_literals)),
            preconditions=_decode_literals(
                [*conditions, *self.schemas.exact_projections.values()], assignment
            ),
            fluents=tuple(decode_fluents(self.schemas, assignment)),
            largest_model=model,
        )

    @cached_property
    def _open_schemas(self) -> list[SchemaVariables]:
        fixed = self.schemas.get_free_schemas(self.partial_solution.labels)
        return [schema for schema in self.schemas.get_free_schemas(self.labels) if schema not in fixed]

    @cached_property
    def _skeleton_variables(self) -> list[int]:
        return self.schemas.get_skeleton_variables(self._open_schemas)

    @cached_property
    def _size_literals(self) -> tuple[int, ...]:
        return tuple(self.schemas.get_size_literals(self._open_schemas))

    @cached_property
    def _skeleton_formula(self) -> Formula:
        """The formula that proposes skeletons. It encodes the space, unsat cores and the state count."""
        if not self._skeleton_variables:
            return Formula()
        formula = Formula(self.schemas.formula)
        formula.clauses += [(literal,) for literal in self.fixed_literals]
        log_counts = {
            is_used: Fluent(slot).compute_log_valuation_count(self.object_count)
            for is_used, slot in zip(self.schemas.used_predicates, self.schemas.predicates, strict=True)
            if slot.projection_source is None
        }
        for count in range(min(len(log_counts), 3) + 1):
            for subset in combinations(log_counts, count):
                if sum(log_counts[literal] for literal in subset) < math.log(self._state_count) - 1e-9:
                    formula.add_clause(*(literal for literal in log_counts if literal not in subset))
        max_size = min(len(self._size_literals), self.config.max_size_per_schema * len(self._open_schemas))
        self._size_bound_literals = formula.encode_at_most(self._size_literals, max_size)
        return formula

    def _propose_skeleton(self, max_size: float) -> SkeletonAttempt | None:
        formula, config, budget = self._skeleton_formula, self.config, self.config.initial_conflict_budget
        if not self._skeleton_variables:
            self.is_exhausted, size = True, self.skeleton_size
            return SkeletonAttempt(config.size_penalty**size, size, (), self._fixed_skeleton_budget)
        while (size := self.skeleton_size) <= max_size:
            limit = size - self.partial_solution.skeleton_size
            is_bounded = limit < len(self._size_bound_literals)
            if formula.solve([self._size_bound_literals[limit] if is_bounded else TRUE], UNLIMITED_CONFLICTS):
                skeleton = _decode_literals(self._skeleton_variables, formula.get_assignment())
                formula.add_clause(*(-literal for literal in skeleton))
                form = compute_canonical_form(self.schemas, {*self.partial_solution.skeleton, *skeleton})
                if self.canonical_skeletons.setdefault(form, skeleton) == skeleton:
                    return SkeletonAttempt(config.size_penalty**size, size, skeleton, budget)
            elif formula.get_unsat_core() and is_bounded:
                self.skeleton_size += 1
            else:
                self.is_exhausted = True
                break
        return None


def _decode_literals(variables: Iterable[int], assignment: Assignment) -> tuple[int, ...]:
    return tuple(variable if assignment(variable) else -variable for variable in variables)


def _count_edges(model: Model) -> int:
    return sum(len(instance.actions) for instance in model.instances)
