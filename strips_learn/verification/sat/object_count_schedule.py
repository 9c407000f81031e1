"""The search over the number of objects of each sort, under a fixed set of assumptions."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import le

from strips_learn.model import Instance
from strips_learn.solvers.sat_formula import EFFORT_PER_SECOND, FALSE
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.sat.instance_encoding import InstanceEncoding

type ObjectCounts = tuple[int, ...]
"""A number of objects for each sort."""

_CONFLICTS_PER_STEP = 500
_INITIAL_EFFORT = EFFORT_PER_SECOND // 3
_OBJECT_PENALTY = 1.6
_EFFORT_PER_EDGE = 30
_MAX_CLAUSES = 10_000_000


@dataclass
class _ObjectCountRun:
    used_object_counts: ObjectCounts
    """The object counts used by the latest solution of this run, or of the run that scheduled it."""
    encoding: InstanceEncoding | None = None
    effort: int = 0


class ObjectCountSchedule:
    """Interleaves the unrefuted object counts, giving more effort to smaller ones.

    With few objects, a solution for some nodes generalizes to the others. Refuting too small a count is a
    pigeonhole problem, however, so larger counts start before it is refuted.
    """

    def __init__(
        self, encode: Callable[[Sequence[int]], InstanceEncoding], sort_count: int, max_objects: float
    ):
        self.max_object_count = max_objects
        """The upper bound on the total over all sorts."""
        self.requires_goal = False
        self.effort = 0
        self.unsat_core_indices: set[int] = set()
        """The indices into `InstanceEncoding.assumptions` that occurred in an unsatisfiable core."""
        self.is_unsatisfiable = False
        """Whether a refutation holds for any number of objects."""
        self.is_exhaustive = True
        """Whether no run was abandoned for exceeding _MAX_CLAUSES."""
        self.max_tried_object_count = 0
        self._encode = encode
        self._latest_encoding: InstanceEncoding | None = None
        self._open_runs: dict[ObjectCounts, _ObjectCountRun] = {
            (0,) * sort_count: _ObjectCountRun((0,) * sort_count)
        }
        self._seen_counts = set(self._open_runs)
        self._refuted_counts: list[dict[int, int]] = []
        self._last_satisfiable_counts: ObjectCounts | None = None

    @property
    def is_finished(self) -> bool:
        return self.is_unsatisfiable or all(sum(counts) > self.max_object_count for counts in self._open_runs)

    def run_step(self) -> Instance | None:
        """Run one CEGAR step on the counts with the lowest priority value, and return any instance found."""
        counts = min(
            (counts for counts in self._open_runs if sum(counts) <= self.max_object_count),
            key=self._compute_priority,
        )
        run = self._open_runs[counts]
        for refuted in self._refuted_counts:
            if all(counts[sort] <= count for sort, count in refuted.items()):
                self._close_run(counts, refuted)
                return None
        self.max_tried_object_count = max(self.max_tried_object_count, sum(counts))
        encoding = run.encoding = run.encoding or self._get_encoding(counts)
        if encoding is None:
            return None
        if encoding.formula.loaded_clause_count + len(encoding.formula.clauses) > _MAX_CLAUSES:
            self._close_run(counts, ())
            self._latest_encoding, self.is_exhaustive = None, False
            return None
        previous_effort = encoding.formula.effort
        instance = self._advance_run(counts, run, encoding)
        self.effort += encoding.formula.effort - previous_effort
        if run.effort > self._get_effort_limit():
            self._schedule_next_counts(counts, range(len(counts)))
        return instance

    def _advance_run(
        self, counts: ObjectCounts, run: _ObjectCountRun, encoding: InstanceEncoding
    ) -> Instance | None:
        """Solve and refine once. `run` is charged in full only for a timeout, and not for clause loading."""
        formula = encoding.formula
        formula.solve([FALSE], 1)
        previous_effort, instance = formula.effort, None
        limits = [-exists[count] for exists, count in zip(encoding.existence_literals, counts, strict=True)]
        answer = self._solve(encoding, limits)
        self._last_satisfiable_counts = counts if answer else None
        if answer:
            goal = encoding.goal_literal if self.requires_goal else None
            assignment = formula.get_assignment()
            run.used_object_counts = encoding.count_used_objects(assignment)
            instance = encoding.refine(encoding.domain, encoding.labels, assignment, goal, Deadline())
        elif answer is False:
            core = set(formula.get_unsat_core())
            self._refuted_counts.append(
                {sort: counts[sort] for sort, limit in enumerate(limits) if limit in core}
            )
            self._record_unsat_core(encoding, is_unconditional=core.isdisjoint(limits))
        effort = formula.effort - previous_effort
        run.effort += effort if answer is None else effort // 8
        return instance

    def _compute_priority(self, counts: ObjectCounts) -> float:
        """Lowest runs first. The last satisfiable counts get a bonus, as the solver's phases still fit."""
        effort = math.log(self._open_runs[counts].effort + _INITIAL_EFFORT, _OBJECT_PENALTY)
        return effort + self._compute_size_penalty(counts) - (counts == self._last_satisfiable_counts)

    def _compute_size_penalty(self, counts: ObjectCounts) -> float:
        return sum(counts)

    def _get_effort_limit(self) -> int:
        """Return the effort on an undecided run after which larger counts are scheduled too."""
        return _INITIAL_EFFORT // 2

    def _get_next_counts(self, counts: ObjectCounts, sorts: Collection[int]) -> list[ObjectCounts]:
        """Return the successors of `counts`, given that one of `sorts` has too few objects."""
        return [_adjust_count(counts, sort, 1) for sort in sorts]

    def _solve(self, encoding: InstanceEncoding, limits: list[int]) -> bool | None:
        goal = [encoding.goal_literal] if self.requires_goal else []
        return encoding.formula.solve([*limits, *encoding.assumptions, *goal], _CONFLICTS_PER_STEP)

    def _record_unsat_core(self, encoding: InstanceEncoding, *, is_unconditional: bool) -> None:
        core = set(encoding.formula.get_unsat_core())
        used = {index for index, assumption in enumerate(encoding.assumptions) if assumption in core}
        self.unsat_core_indices = used if is_unconditional else self.unsat_core_indices | used
        self.is_unsatisfiable |= is_unconditional

    def _close_run(self, counts: ObjectCounts, sorts: Collection[int]) -> None:
        self._schedule_next_counts(counts, sorts)
        del self._open_runs[counts]

    def _schedule_next_counts(self, counts: ObjectCounts, sorts: Collection[int]) -> None:
        for next_counts in self._get_next_counts(counts, sorts):
            if next_counts not in self._seen_counts:
                self._seen_counts.add(next_counts)
                self._open_runs[next_counts] = _ObjectCountRun(self._open_runs[counts].used_object_counts)

    def _get_encoding(self, counts: ObjectCounts) -> InstanceEncoding | None:
        """Return an encoding with capacity for `counts`, or None if no capacity is satisfiable."""
        latest = self._latest_encoding
        sizes = latest.object_counts if latest else (3,) * len(counts)
        if latest and all(count <= size for count, size in zip(counts, sizes, strict=True)):
            return latest
        if latest and self._solve(latest, []) is False:
            self._record_unsat_core(latest, is_unconditional=True)
            return None
        pairs = zip(counts, sizes, strict=True)
        self._latest_encoding = self._encode(
            [size if count <= size else self._compute_capacity(count) for count, size in pairs]
        )
        self.effort += _EFFORT_PER_EDGE * len(self._latest_encoding.edges)
        return self._latest_encoding

    def _compute_capacity(self, count: int) -> int:
        return count + 1 + count // 10


class GeometricSchedule(ObjectCountSchedule):
    """Increases several counts at once until an instance is found, then removes one object at a time.

    With several sorts the linear schedule has many runs, and some graphs cannot absorb surplus objects.
    """

    _is_descending = False

    def _advance_run(
        self, counts: ObjectCounts, run: _ObjectCountRun, encoding: InstanceEncoding
    ) -> Instance | None:
        """`run` is charged the full effort, because it does not share its formula."""
        offset = run.effort - encoding.formula.effort
        instance = super()._advance_run(counts, run, encoding)
        run.effort = offset + encoding.formula.effort
        if instance:
            fewer = [
                _adjust_count(run.used_object_counts, sort, -1)
                for sort, count in enumerate(run.used_object_counts)
                if count
            ]
            self._open_runs, self._is_descending = (
                {smaller: _ObjectCountRun(smaller, encoding) for smaller in fewer},
                True,
            )
        return instance

    def _compute_size_penalty(self, counts: ObjectCounts) -> float:
        return sum(counts) / 4

    def _get_effort_limit(self) -> int:
        return EFFORT_PER_SECOND // 2 << len(self._open_runs)

    def _get_next_counts(self, counts: ObjectCounts, sorts: Collection[int]) -> list[ObjectCounts]:
        """Increase the counts of the sorts with the highest usage in the latest solution."""
        if self._is_descending or not sorts:
            return []
        used = self._open_runs[counts].used_object_counts
        usage_ratios = {sort: (used[sort] + 1) / (counts[sort] + 1) for sort in sorts}
        saturated = [sort for sort in sorts if usage_ratios[sort] >= 0.9 * max(usage_ratios.values())]
        next_counts = tuple(
            count + (1 + count // 4) * (sort in saturated) for sort, count in enumerate(counts)
        )
        return [] if any(all(map(le, next_counts, other)) for other in self._open_runs) else [next_counts]

    def _compute_capacity(self, count: int) -> int:
        return count


def _adjust_count(counts: ObjectCounts, sort: int, change: int) -> ObjectCounts:
    return (*counts[:sort], counts[sort] + change, *counts[sort + 1 :])
