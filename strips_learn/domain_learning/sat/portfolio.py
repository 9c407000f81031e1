"""One worker's search: a portfolio of object count schedules over hypothesis spaces and graphs."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

from strips_learn.domain_learning.hypothesis_space import HypothesisSpace
from strips_learn.domain_learning.interface import LearnerOptions
from strips_learn.domain_learning.messages import ModelFound, SearchFinished, SearchMessage, StatusUpdate
from strips_learn.domain_learning.sat.cegar import CegarSolver, ObjectCounts
from strips_learn.domain_learning.sat.curriculum import Curriculum
from strips_learn.domain_learning.sat.minimization import ModelMinimizer
from strips_learn.domain_learning.sat.object_count_schedule import ObjectCountSchedule, ScheduledStep
from strips_learn.domain_learning.sat.skeleton_enumeration import SkeletonEnumerator
from strips_learn.domain_learning.sat.training_graphs import TrainingGraphs
from strips_learn.domain_learning.search_config import SearchConfig
from strips_learn.model import StateGraph
from strips_learn.solvers.portfolio import Portfolio
from strips_learn.solvers.sat_formula import EFFORT_PER_SECOND

_STATUS_INTERVAL_EFFORT = EFFORT_PER_SECOND / 5


class SatPortfolio(Portfolio[ObjectCountSchedule]):
    def __init__(
        self, graphs: Sequence[StateGraph], options: LearnerOptions, timeout: float, bound: float, worker: int
    ):
        """Without a model, the search ends after the effort of about `timeout` seconds.

        `bound` is the initial exclusive bound on skeleton size plus object count.
        """
        super().__init__(timeout * EFFORT_PER_SECOND)
        self.training_graphs, self.config = TrainingGraphs(graphs), SearchConfig()
        self._solvers: dict[tuple[HypothesisSpace, ObjectCounts, int], CegarSolver] = {}
        self._priorities: dict[ObjectCountSchedule, float] = {}
        self._seeds = count(options.seed)
        self._follow_up_effort, self._cost_upper_bound = 0, bound
        self._minimizer = ModelMinimizer(self.training_graphs, self.config, options.seed, options.prove)
        self._curriculum = Curriculum(self.training_graphs, options.bounds, self.config)
        for schedule in self._curriculum.create_initial_runs(worker, options.jobs):
            self._enqueue_schedule(schedule)

    def compute_priority(self, run: ObjectCountSchedule) -> float:
        """Return the cached priority. It can only be too low, which is checked when the turn comes."""
        return self._priorities[run]

    def get_eligible_runs(self) -> Iterable[ObjectCountSchedule]:
        initial_effort = self.effort - self._follow_up_effort
        if self._follow_up_effort < self.config.max_follow_up_effort_ratio * initial_effort:
            return self.runs
        return [schedule for schedule in self.runs if not schedule.is_follow_up] or self.runs

    def run(self, get_shared_bound: Callable[[], float]) -> Iterator[SearchMessage]:
        """Search for models. `get_shared_bound` returns the lowest cost upper bound of all workers."""
        next_status_effort = 0.0
        for schedule in self.iterate_turns():
            self._update_upper_bound(get_shared_bound())
            self.remove_run(schedule)
            cached_priority = self._priorities.pop(schedule)
            step = schedule.select_next_step(self._cost_upper_bound)
            if step and step.priority <= cached_priority:
                if self.effort >= next_status_effort:
                    next_status_effort, enumerator = self.effort + _STATUS_INTERVAL_EFFORT, step.enumerator
                    name = self.training_graphs.subgraphs[enumerator.object_counts[-1][0]].name
                    yield StatusUpdate(
                        f"{name}: objects of a type {enumerator.object_count}, "
                        f"skeleton size {enumerator.skeleton_size}"
                    )
                yield from self._run_step(schedule, step)
            self._enqueue_schedule(schedule)
        yield SearchFinished(not self.runs and self._cost_upper_bound == math.inf)

    def _update_upper_bound(self, cost_upper_bound: float) -> None:
        """After a better model, limit the remaining effort to a fraction of the effort so far."""
        if cost_upper_bound < self._cost_upper_bound:
            self._cost_upper_bound, config = cost_upper_bound, self.config
            ratio = config.irreversible_improvement_ratio
            if self.training_graphs.is_reversible:
                ratio = config.reversible_improvement_ratio
            min_effort = EFFORT_PER_SECOND * config.min_improvement_seconds
            self.limit_remaining_effort(ratio * self.effort + min_effort)

    def _enqueue_schedule(self, schedule: ObjectCountSchedule) -> None:
        if step := schedule.select_next_step(self._cost_upper_bound):
            self._priorities[schedule] = step.priority
            self.add_run(schedule)
            next(self._seeds)  # A solver's seed depends on the whole history of the search.

    def _get_solver(self, enumerator: SkeletonEnumerator) -> CegarSolver:
        """Return a solver from an LRU cache that is bounded by its total clause count."""
        space, counts, reference = enumerator.space, enumerator.object_counts, enumerator.reference
        solvers, key = self._solvers, (space, counts, id(reference))
        solver = None if enumerator.is_domain_fixed else solvers.pop(key, None)
        solver = solver or CegarSolver(self.training_graphs, space, counts, next(self._seeds), reference)
        if enumerator.is_domain_fixed:
            # These run times are heavy-tailed, so each attempt restarts. Unit clauses simplify the formula.
            solver.formula.clauses[:0] = [(literal,) for literal in enumerator.fixed_literals]
            return solver
        max_clauses = self.config.max_loaded_clauses
        while sum(cached.formula.loaded_clause_count for cached in solvers.values()) > max_clauses:
            del solvers[next(iter(solvers))]
        solvers[key] = solver
        return solver

    def _run_step(self, schedule: ObjectCountSchedule, step: ScheduledStep) -> Iterator[ModelFound]:
        enumerator, previous_effort = step.enumerator, step.enumerator.efforts.total()
        solver = self._get_solver(enumerator)
        result = enumerator.run_step(step.mode, solver, step.max_skeleton_size)
        self.record_effort(effort := enumerator.efforts.total() - previous_effort)
        self._follow_up_effort += effort * schedule.is_follow_up
        if not result:
            return
        solution, model = result
        if [*dict(enumerator.object_counts)] == [*range(len(self.training_graphs.graphs))]:
            for message in self._minimizer.minimize(solver, solution.skeleton, model, self._cost_upper_bound):
                self._update_upper_bound(message.cost_upper_bound)
                yield message
        else:
            for follow_up in self._curriculum.create_follow_up_runs(schedule, solution, model):
                self._enqueue_schedule(follow_up)
