"""Selecting and combining the planning methods for a problem.

With a width, or without serialization, only width-based search runs. Otherwise each method takes over when
the one before it fails: width-based search, if there is a sketch or the problem is small and has no rules;
goal serialization on the lifted task; and complete best-first search.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from strips_learn.errors import InputTooLarge, OutOfTime, Refuted, TooManyStates
from strips_learn.model import Domain, Problem
from strips_learn.model.action_costs import ActionCosts
from strips_learn.model.goal_rules import GoalRules
from strips_learn.search.plan_rescheduling import improve_plan
from strips_learn.search.policy import ProgressCallback, require_valid_plan
from strips_learn.search.solution import Solution, Stuck, require_reachable_goals
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.grounding.task import Task, ground_task
lazy from strips_learn.model.rules import Rules
lazy from strips_learn.search.goal_serialization import GoalSerialization, SerializationLimits
lazy from strips_learn.search.greedy_best_first import GreedyBestFirstSearch
lazy from strips_learn.search.lifted_sketch import solve_lifted_task
lazy from strips_learn.search.relaxed_plan_heuristic import RelaxedPlanHeuristic, estimate_expansion_steps
lazy from strips_learn.search.serialized_width import DEFAULT_WIDTH, solve_task
lazy from strips_learn.state_space.lifted_successors import LiftedSuccessorGenerator

MAX_SMALL_ACTIONS = 5_000
"""A problem with at most this many ground actions is small."""
MAX_SKETCH_ACTIONS = 2_000_000
MAX_HEURISTIC_ACTIONS = 300_000
"""Beyond this many ground actions, the complete search is lifted and counts open goals."""
MAX_SIW_STATES = 30_000
MAX_SKETCH_STATES = 3_000_000
SKETCH_TIME_FRACTION = 0.7
MAX_INTERLEAVED_ACTIONS = 30_000
FIRST_INTERLEAVING_STEPS = 300_000
"""Query steps in failed searches, after which goal serialization first yields to best-first search."""
MAX_STATES = 10_000_000


def solve_problem(
    domain: Domain,
    problem: Problem,
    deadline: Deadline,
    rules: Rules | GoalRules | None = None,
    width: int | None = None,
    serialize: bool = True,
    progress: ProgressCallback | None = None,
) -> Solution:
    """Return a validated plan. `width` does not apply to GoalRules."""
    planner = _Planner(domain, problem, deadline, progress)
    if not isinstance(rules, GoalRules) and (width is not None or not serialize):
        solution = planner.search_only_by_width(rules, width, serialize)
    else:
        found = None if isinstance(rules, GoalRules) else planner.search_by_width(rules)
        found = found or planner.serialize_goals(rules if isinstance(rules, GoalRules) else None)
        solution = found or planner.search_completely()
        solution = replace(solution, sketch_failure=planner.sketch_failure)
        require_valid_plan(domain, problem, solution.plan)
    return replace(solution, cost=ActionCosts(domain, problem).compute_plan_cost(solution.plan))


class _Planner:
    def __init__(
        self, domain: Domain, problem: Problem, deadline: Deadline, progress: ProgressCallback | None
    ):
        self._domain, self._problem, self._deadline, self._progress = domain, problem, deadline, progress
        self._ground_task: Task | None = None
        self._exceeded_action_count = 0
        self._failed_steps, self._interleaving_steps = 0, FIRST_INTERLEAVING_STEPS
        self.sketch_failure: str | None = None
        self._interleaved_solution: Solution | None = None

    @cached_property
    def _lifted_task(self) -> LiftedTask:
        with self._deadline.enforce("indexing the problem"):
            return LiftedTask(self._domain, self._problem)

    def _ground(self, max_actions: int, deadline: Deadline) -> Task | None:
        """Return None beyond `max_actions`. Raise Refuted if a goal is unreachable in the relaxation."""
        if self._ground_task is None and max_actions > self._exceeded_action_count:
            try:
                self._ground_task = ground_task(self._domain, self._problem, deadline, max_actions)
            except InputTooLarge:
                self._exceeded_action_count = max_actions
            else:
                require_reachable_goals(self._ground_task)
        return (
            self._ground_task if self._ground_task and len(self._ground_task.actions) <= max_actions else None
        )

    def search_only_by_width(self, sketch: Rules | None, width: int | None, serialize: bool) -> Solution:
        try:
            task = ground_task(self._domain, self._problem, self._deadline)
        except InputTooLarge:
            if sketch is None or width is None:
                raise
        else:
            return solve_task(task, self._deadline, sketch, width, serialize, self._progress)
        return solve_lifted_task(self._lifted_task, sketch, width, self._deadline, self._progress)

    def search_by_width(self, sketch: Rules | None) -> Solution | None:
        deadline = Deadline(SKETCH_TIME_FRACTION * self._deadline.remaining)
        try:
            if task := self._ground(MAX_SMALL_ACTIONS if sketch is None else MAX_SKETCH_ACTIONS, deadline):
                max_states = MAX_SIW_STATES if sketch is None else MAX_SKETCH_STATES
                solution = solve_task(task, deadline, sketch, progress=self._progress, max_states=max_states)
            elif sketch is None:
                return None
            else:
                solution = solve_lifted_task(
                    self._lifted_task, sketch, DEFAULT_WIDTH, deadline, self._progress
                )
        except (Stuck, TooManyStates, OutOfTime) as error:
            self.sketch_failure = None if sketch is None else str(error)
            return None
        return self._improve(solution)

    def serialize_goals(self, rules: GoalRules | None) -> Solution | None:
        serialization = GoalSerialization(
            self._lifted_task,
            rules or GoalRules(),
            self._deadline,
            SerializationLimits(),
            self._progress,
            on_failure=self._interleave_search,
        )
        if (plan := serialization.find_plan()) is None:
            return self._interleaved_solution and self._improve(self._interleaved_solution)
        counts = serialization.method_counts
        name = "goal serialization" if rules is None else "goal rules"
        return Solution(
            plan, name, counts.total(), None, 0, {str(key): n for key, n in sorted(counts.items())}
        )

    def _interleave_search(self, failed_steps: int) -> bool:
        """Give best-first search about the effort that serialization has wasted. Return whether it succeeded.

        Some problems have goals that cannot be serialized, and this bounds the time that is lost on them.
        """
        self._failed_steps += failed_steps
        if self._failed_steps >= self._interleaving_steps:
            self._interleaving_steps = 3 * self._failed_steps
            if task := self._ground(MAX_INTERLEAVED_ACTIONS, self._deadline):
                with suppress(TooManyStates):
                    max_states = self._failed_steps // estimate_expansion_steps(task)
                    self._interleaved_solution = self._search_ground(task, max_states)
        return self._interleaved_solution is not None

    def search_completely(self) -> Solution:
        if task := self._ground(MAX_HEURISTIC_ACTIONS, self._deadline):
            return self._improve(self._search_ground(task, MAX_STATES))
        generator = LiftedSuccessorGenerator(LiftedTask(self._domain, self._problem), self._deadline)
        search = GreedyBestFirstSearch(
            generator,
            lambda state: (generator.count_open_goals(state), ()),
            self._deadline,
            action_bytes=1_000,
        )
        return self._improve(self._run_search(search, MAX_STATES))

    def _search_ground(self, task: Task, max_states: int) -> Solution:
        search = GreedyBestFirstSearch(task, RelaxedPlanHeuristic(task).evaluate, self._deadline)
        return self._run_search(search, max_states)

    def _run_search[ActionT](self, search: GreedyBestFirstSearch[ActionT], max_states: int) -> Solution:
        if (plan := search.find_plan(max_states)) is None:
            raise Refuted(f"problem {self._problem.name} has no plan: none of its reachable states is a goal")
        return Solution(plan, "best-first", 1, None, search.expanded_count)

    def _improve(self, solution: Solution) -> Solution:
        task = self._lifted_task
        return replace(
            solution, plan=improve_plan(task, list(map(task.instantiate, solution.plan)), self._deadline)
        )
