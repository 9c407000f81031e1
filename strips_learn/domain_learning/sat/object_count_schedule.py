"""Sharing effort among object counts.

A skeleton is easiest to solve with exactly the objects that it needs, and with fewer it is usually refuted
quickly. So a larger object count is penalised while a skeleton that is no larger is undecided at a smaller
one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from strips_learn.domain_learning.sat.skeleton_enumeration import AttemptMode, SkeletonEnumerator


class ScheduledStep(NamedTuple):
    priority: float
    enumerator: SkeletonEnumerator
    mode: AttemptMode
    max_skeleton_size: float
    """The size of the largest skeleton that would improve on the best model."""


@dataclass(eq=False)
class ObjectCountSchedule:
    """Enumerators whose object counts increase by `stride`. The last one has not been started."""

    enumerators: list[SkeletonEnumerator]
    priority_weight: float
    object_penalty: float
    stride: int
    max_object_count: int
    best_description_lengths: Mapping[int, int]
    """For each graph index, the lowest skeleton size plus object count of any solution."""

    @cached_property
    def is_follow_up(self) -> bool:
        return bool(self.enumerators[0].partial_solution.skeleton)

    def select_next_step(self, cost_upper_bound: float) -> ScheduledStep | None:
        """Return the most urgent step whose skeleton size plus object count is below `cost_upper_bound`."""
        if self.enumerators[-1].efforts:
            self.enumerators.append(self.enumerators[-1].copy_with_more_objects(self.stride))
        best, undecided_sizes = None, list[float]()
        for enumerator in self.enumerators:
            if enumerator.object_count > self.max_object_count:
                break
            object_counts = (*enumerator.object_counts, *enumerator.partial_solution.object_counts)
            max_size = cost_upper_bound - 1 - max(count for _, count in object_counts)
            for mode, size in enumerator.list_pending_attempts(max_size):
                undecided_count = sum(undecided <= size for undecided in undecided_sizes) * self.stride
                priority = self._compute_priority(enumerator, mode, size, undecided_count)
                if best is None or priority < best.priority:
                    best = ScheduledStep(priority, enumerator, mode, max_size)
            undecided_sizes.append(min((a.size for a in enumerator.undecided_attempts), default=math.inf))
        return best

    def _compute_priority(
        self, enumerator: SkeletonEnumerator, mode: AttemptMode, size: int, undecided_count: int
    ) -> float:
        """Return the effort spent in `mode`, multiplied by all penalties. The lowest value runs first."""
        config, object_count = enumerator.config, enumerator.object_count
        baseline = self.enumerators[0].object_count if self.is_follow_up else config.baseline_object_count
        priority = enumerator.startup_effort + enumerator.efforts[mode]
        priority *= config.free_skeleton_penalty if mode is AttemptMode.FREE else 1.0
        priority *= config.size_penalty**size
        object_penalty = self.object_penalty ** (object_count - baseline)
        priority *= self.priority_weight * object_penalty * config.undecided_penalty**undecided_count
        if len(enumerator.object_counts) == 1:
            best_length = self.best_description_lengths.get(enumerator.object_counts[0][0], math.inf)
            priority *= config.description_length_penalty ** max(0, size + object_count - best_length)
        return priority
