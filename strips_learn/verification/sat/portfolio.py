"""The SAT verifier: a portfolio of encodings with all, some or none of the heuristic assumptions."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations, product
from typing import NamedTuple

from strips_learn.errors import Refuted, Undecided
from strips_learn.grounding.invariants import MutexGroup, find_group_members
from strips_learn.model import Domain, Instance, StateGraph
from strips_learn.model.renaming import Renaming
from strips_learn.solvers.portfolio import Portfolio
from strips_learn.solvers.sat_formula import EFFORT_PER_SECOND, Formula
from strips_learn.verification.goal_inference import GoalStatus, get_goal_status
from strips_learn.verification.sat.goal_alignment import align_goal
from strips_learn.verification.sat.graph_structure import find_largest_movement_component, find_parallel_edges
from strips_learn.verification.sat.heuristic_encoding import (
    HeuristicInstanceEncoding,
    find_likely_mutex_groups,
    is_agent_group,
)
from strips_learn.verification.sat.instance_encoding import InstanceEncoding, generate_object_names
from strips_learn.verification.sat.object_count_schedule import GeometricSchedule, ObjectCountSchedule
from strips_learn.verification.sat.sort_inference import infer_sorts, is_subtype

DEFAULT_TIMEOUT_SECONDS = 300
"""The approximate timeout of a search that has no time limit."""

_INITIAL_EFFORT = EFFORT_PER_SECOND // 5
_RELAXATION_PENALTY = 12
_MAX_SMALL_NODE_COUNT = 64
_EFFORT_BEFORE_GEOMETRIC_SCHEDULE = EFFORT_PER_SECOND

type MutexGroups = tuple[MutexGroup, ...]


class Fallback(NamedTuple):
    """An incomplete search that runs once, if `delay_seconds` of effort have not found an instance."""

    find_instance: Callable[[], Instance | None]
    delay_seconds: float


def search_instances(
    domain: Domain,
    labels: Mapping[str, str],
    graph: StateGraph,
    max_objects: int | None,
    seed: int,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    fallback: Fallback | None = None,
) -> Iterator[Instance]:
    """Yield successively better instances. Raises Refuted if none exists, and Undecided at the timeout."""
    limit = math.inf if max_objects is None else max_objects
    portfolio = _VerifierPortfolio(domain, labels, graph, limit, seed, timeout_seconds * EFFORT_PER_SECOND)
    exact, has_instance = portfolio.exact_schedule, False
    for schedule in portfolio.iterate_turns():
        if fallback and not has_instance and portfolio.effort >= fallback.delay_seconds * EFFORT_PER_SECOND:
            instance, fallback = fallback.find_instance(), None
            if instance:
                yield instance
                is_degenerate = _is_degenerate(instance, domain)
                if not is_degenerate and get_goal_status(instance) is not GoalStatus.INEXPRESSIBLE:
                    return
                has_instance = True
                portfolio.limit_remaining_effort((20 if is_degenerate else 3) * EFFORT_PER_SECOND)
        schedule.requires_goal, previous_effort = has_instance, schedule.effort
        instance = schedule.run_step()
        portfolio.record_effort(schedule.effort - previous_effort)
        if instance and len(instance.problem.objects) <= portfolio.max_object_count:
            yield (instance := align_goal(_renumber_objects(instance, domain), domain))
            has_instance = True
            if get_goal_status(instance) is GoalStatus.INEXPRESSIBLE:
                portfolio.limit_remaining_effort(portfolio.effort + 3 * EFFORT_PER_SECOND)
            else:
                extra_effort = min(portfolio.effort // 3, 10 * EFFORT_PER_SECOND) + EFFORT_PER_SECOND // 2
                portfolio.limit_remaining_effort(extra_effort)
                portfolio.restrict_to_schedule(schedule, len(instance.problem.objects) - 1)
        elif exact.is_finished and exact.is_exhaustive:
            if has_instance:
                return
            raise Refuted(_describe_refutation(domain, None if exact.is_unsatisfiable else max_objects))
    if not has_instance:
        object_count = max(schedule.max_tried_object_count for schedule in portfolio.runs)
        raise Undecided(f"the search gave up, after trying up to {object_count} objects")


class _VerifierPortfolio(Portfolio[ObjectCountSchedule]):
    """One schedule per set of assumed mutex groups. Dropping an unrefuted assumption lowers the priority."""

    def __init__(
        self,
        domain: Domain,
        labels: Mapping[str, str],
        graph: StateGraph,
        max_objects: float,
        seed: int,
        effort_limit: float = math.inf,
    ):
        super().__init__(effort_limit)
        self.domain, self.labels, self.graph, self.seed = domain, labels, graph, seed
        self.max_object_count = max_objects
        self._sort_count = len(infer_sorts(domain)[0])
        self.exact_schedule = ObjectCountSchedule(self._encode_exactly, self._sort_count, max_objects)
        """The only schedule without assumptions, and so the only one whose refutations are sound."""
        self._weights: dict[ObjectCountSchedule, int] = {}
        self._heuristic_schedules: dict[MutexGroups, ObjectCountSchedule] = {}
        self._geometric_schedules: dict[ObjectCountSchedule, ObjectCountSchedule] = {}
        self._retained_schedules: list[ObjectCountSchedule] = []
        self._movement_components: dict[frozenset[str], list[int]] = {}
        self._groups = tuple(find_likely_mutex_groups(domain))
        self._add_weighted_run(self.exact_schedule, _RELAXATION_PENALTY)
        self._add_heuristic_schedule(self._groups, 1)

    def compute_priority(self, run: ObjectCountSchedule) -> float:
        return (run.effort + _INITIAL_EFFORT) * self._weights[run]

    def get_eligible_runs(self) -> list[ObjectCountSchedule]:
        if not self._retained_schedules:
            for groups, schedule in list(self._heuristic_schedules.items()):
                self._add_relaxed_schedules(groups, schedule)
        return [schedule for schedule in self._retained_schedules or self.runs if not schedule.is_finished]

    def restrict_to_schedule(self, schedule: ObjectCountSchedule, max_objects: int) -> None:
        """Minimize objects under the assumptions of `schedule` only, as others would overfit."""
        linear = [linear for linear, geometric in self._geometric_schedules.items() if geometric is schedule]
        self._retained_schedules, self.max_object_count = [schedule, *linear], max_objects
        for retained in self._retained_schedules:
            retained.max_object_count = max_objects

    def _add_weighted_run(self, schedule: ObjectCountSchedule, weight: int) -> None:
        self.add_run(schedule)
        self._weights[schedule] = min(weight, self._weights.get(schedule, weight))

    def _add_relaxed_schedules(self, groups: MutexGroups, schedule: ObjectCountSchedule) -> None:
        weight = self._weights[schedule]
        relaxed_weight = weight * (1 if schedule.is_finished else _RELAXATION_PENALTY)
        for index in schedule.unsat_core_indices:
            self._add_heuristic_schedule(groups[:index] + groups[index + 1 :], relaxed_weight)
        is_slow = schedule.effort > _EFFORT_BEFORE_GEOMETRIC_SCHEDULE and not schedule.is_finished
        if is_slow and weight == 1 and self._sort_count > 1 and schedule not in self._geometric_schedules:
            encode = partial(self._encode_heuristically, groups, strict=True)
            self._geometric_schedules[schedule] = GeometricSchedule(encode, self._sort_count, math.inf)
            self._add_weighted_run(self._geometric_schedules[schedule], weight)

    def _add_heuristic_schedule(self, groups: MutexGroups, weight: int) -> None:
        if groups not in self._heuristic_schedules:
            encode = partial(self._encode_heuristically, groups)
            self._heuristic_schedules[groups] = ObjectCountSchedule(
                encode, self._sort_count, self.max_object_count
            )
        self._add_weighted_run(self._heuristic_schedules[groups], weight)

    def _encode_exactly(self, sizes: Sequence[int]) -> InstanceEncoding:
        encoding = InstanceEncoding(Formula(), self.domain, self.labels, self.graph, sizes, self.seed)
        encoding.expand_root()
        return encoding

    def _encode_heuristically(
        self, groups: MutexGroups, sizes: Sequence[int], *, strict: bool = False
    ) -> InstanceEncoding:
        parallel_edges = self._parallel_edges if strict else None
        encoding = HeuristicInstanceEncoding(
            Formula(), self.domain, self.labels, self.graph, sizes, self.seed, groups, parallel_edges
        )
        movement = self._find_movement_labels(groups)
        if movement not in self._movement_components:
            self._movement_components[movement] = find_largest_movement_component(self.graph, movement)
        encoding.expand_initial_nodes(self._movement_components[movement])
        return encoding

    @cached_property
    def _parallel_edges(self) -> dict[int, int]:
        return find_parallel_edges(self.graph, self._find_movement_labels(self._groups))

    def _find_movement_labels(self, groups: MutexGroups) -> frozenset[str]:
        """Return the labels whose effects change the position of an agent."""
        return frozenset(
            self.labels[schema.name]
            for schema in self.domain.schemas
            if any(find_group_members(group, schema.effects) for group in filter(is_agent_group, groups))
        )


def _is_degenerate(instance: Instance, domain: Domain) -> bool:
    """Whether `instance` has an object for each node, although a state of `domain` can combine several."""
    arity_sum = sum(len(domain.predicates[name]) for name in domain.fluents)
    return (
        arity_sum > 1 and len(instance.problem.objects) >= len(instance.graph.nodes) > _MAX_SMALL_NODE_COUNT
    )


def _renumber_objects(instance: Instance, domain: Domain) -> Instance:
    """Rename the objects consecutively, closing the gaps that unused objects leave."""
    names = dict(zip(instance.problem.objects, generate_object_names(domain), strict=False))
    return Renaming(objects=names).rename_instance(instance)


def _describe_refutation(domain: Domain, max_objects: int | None) -> str:
    if max_objects is None:
        return "no instance exists, with any number of objects"
    may_share = any(
        is_subtype(domain, first_type, second_type) or is_subtype(domain, second_type, first_type)
        for first, second in combinations(infer_sorts(domain)[0], 2)
        for first_type, second_type in product(first.types, second.types)
    )
    caveat = ", if one that fills unrelated argument positions counts once for each" if may_share else ""
    return f"no instance exists with at most {max_objects} object{'s' * (max_objects != 1)}{caveat}"
