"""Planning by securing one goal literal after another, without grounding the problem.

Each iteration tries the macro rules, then a portfolio of searches, and last the searches without preserving
secured goals. At a dead end the planner restarts, with the goals that it could not achieve first and the
others shuffled.

Termination: an iteration secures a goal and keeps all secured goals, except for at most one iteration per
goal and restart. Eager rules, the searches and the number of restarts are bounded.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from random import Random

from strips_learn.model import Literal, Plan
from strips_learn.model.goal_rules import GoalRules
from strips_learn.search.goal_agenda import GoalAgenda
from strips_learn.search.goal_searches import GoalSearches, Method
from strips_learn.search.plan_rescheduling import improve_plan
from strips_learn.search.rule_execution import EagerExecutor, MacroExecutor
from strips_learn.search.transition_graphs import get_analysis
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.search.goal_regression import regress_goal

MAX_RULE_LENGTH = 32
PRIORITY_GOAL_COUNT = 3
MIN_CACHED_STEPS = 40_000
"""Query steps in one iteration, from which its plan is kept as a macro rule."""


@dataclass(frozen=True)
class SerializationLimits:
    restart_count: int = 30
    subproblem_steps: int = 150_000
    """The initial bound for `solve_subproblem`. It grows with restarts and with the effort so far."""
    means_ends_goal_count: int = 16
    """Open goals that each variant of means-ends analysis tries in one iteration."""
    subproblem_goal_count: int = 2
    may_undo_goals: bool = True
    step_count: float = math.inf
    """Query steps after which no further iteration starts."""


@dataclass
class _Strategy:
    """A search that tries up to `goal_count` goals in an iteration."""

    method: Method
    search: Callable[[Literal], bool]
    goal_count: int
    penalty_steps: int
    """Keeps the searches that tend to find shorter plans first, unless they waste this much more."""
    wasted_steps: int = 0
    success_count: int = 0

    @property
    def priority(self) -> float:
        return self.penalty_steps + self.wasted_steps / (self.success_count + 1)


class _CancelledError(Exception):
    """`on_failure` returned true."""


class GoalSerialization:
    """One run on `task`.

    `progress` gets the numbers of iterations and actions so far. `on_success` gets each goal that a
    search achieved, and the length of the trail before that search; it may replace the actions that
    followed by equivalent ones. `on_failure` gets the query steps of each
    failed search, and cancels the run by returning true.
    """

    def __init__(
        self,
        task: LiftedTask,
        rules: GoalRules,
        deadline: Deadline,
        limits: SerializationLimits,
        progress: Callable[[int, int], None] | None = None,
        on_success: Callable[[Literal, int], None] = lambda goal, trail_length: None,
        on_failure: Callable[[int], bool] = lambda step_count: False,
    ):
        task.roll_back(0)
        self._task, self._rules, self._deadline, self._limits = task, rules, deadline, limits
        self._progress, self._on_success, self._on_failure = progress, on_success, on_failure
        self._max_step_count = task.state.step_count + limits.step_count
        self.agenda = GoalAgenda(task, rules.orderings)
        self.macros = MacroExecutor(task, self.agenda, rules.macro_rules)
        self._searches = GoalSearches(task, self.agenda, deadline, limits.subproblem_steps)
        self.method_counts: Counter[Method] = Counter()
        self.unsecured_count = len(self.agenda.goals)
        self._forced_goals: set[Literal] = set()
        self._iteration_start = 0
        searches, goal_count = self._searches, limits.means_ends_goal_count
        subproblem_count = limits.subproblem_goal_count
        self._strategies = [
            _Strategy(Method.MEANS_ENDS, searches.search_directly, goal_count, 0),
            _Strategy(Method.MEANS_ENDS, searches.search_thoroughly, goal_count, 40_000),
            _Strategy(Method.MEANS_ENDS, searches.search_and_repair, 2 * limits.may_undo_goals, 60_000),
            _Strategy(Method.SUBPROBLEM, searches.search_subproblem, subproblem_count, 100_000),
            _Strategy(Method.SUBPROBLEM, searches.search_each_step, subproblem_count // 2, 150_000),
        ]

    def find_plan(self) -> Plan | None:
        """Return a shortened plan, or None at the limits. The task is left in its initial state."""
        task, agenda, rng = self._task, self.agenda, Random(0)
        priority_goals: dict[Literal, None] = {}
        try:
            for attempt in range(min(self._limits.restart_count + 1, len(agenda.goals) ** 2 or 1)):
                self._searches.subproblem_steps += attempt and self._limits.subproblem_steps // 2
                search = (
                    self._searches.search_thoroughly if attempt % 3 == 2 else self._searches.search_directly
                )
                if self._run_attempt(list(priority_goals), search):
                    plan = task.trail.copy()
                    task.roll_back(0)
                    return improve_plan(task, plan, self._deadline)
                priority_goals = agenda.open_goals | priority_goals
                agenda.goals = dict.fromkeys(rng.sample(list(agenda.goals), len(agenda.goals)))
            return None
        except _CancelledError:
            return None
        finally:
            self.unsecured_count = len(self.agenda.goals) - len(self.agenda.secured)
            self.agenda.clear()
            task.roll_back(0)

    def _run_attempt(self, pending: list[Literal], priority_search: Callable[[Literal], bool]) -> bool:
        task, agenda = self._task, self.agenda
        task.roll_back(0)
        agenda.recompute()
        get_analysis(task).clear_distances()
        self.method_counts.clear()
        self._forced_goals.clear()
        eager = EagerExecutor(task, agenda, self._rules.eager_rules, self._deadline)
        trail_length, attempt_start = 0, task.state.step_count
        while True:
            eager.interleave(trail_length)
            agenda.update(task.trail[trail_length:])
            if agenda.is_complete:
                return True
            if task.state.step_count > self._max_step_count:
                return False
            self._deadline.check("planning")
            trail_length, self._iteration_start = len(task.trail), task.state.step_count
            # The more work a restart would discard, the longer a subproblem search may try to avoid it.
            self._searches.raise_subproblem_steps((self._iteration_start - attempt_start) // 4)
            method = self._achieve_priority_goal(pending, priority_search) or self._achieve_open_goal()
            if method is None:
                if (method := self._force_open_goal()) is None:
                    return False
                agenda.recompute()
                trail_length = len(task.trail)
            self.method_counts[method] += 1
            if self._progress:
                self._progress(self.method_counts.total(), len(task.trail))

    def _achieve_priority_goal(
        self, pending: list[Literal], search: Callable[[Literal], bool]
    ) -> Method | None:
        """Try the first open goals of `pending`. Those that fail move to its end."""
        for goal in list(islice(filter(self.agenda.open_goals.__contains__, pending), PRIORITY_GOAL_COUNT)):
            pending.remove(goal)
            if self._run_search(goal, search):
                return Method.MEANS_ENDS
            pending.append(goal)
        return None

    def _achieve_open_goal(self) -> Method | None:
        """Unless a macro rule applies, run the strategy that has wasted the fewest steps per success."""
        if self.macros.apply_first():
            return Method.RULE
        state = self._task.state
        runs = [(item, list(islice(self.agenda.open_goals, item.goal_count))) for item in self._strategies]
        while runs := [(strategy, goals) for strategy, goals in runs if goals]:
            strategy, goals = min(runs, key=lambda run: run[0].priority)
            start, goal = state.step_count, goals.pop(0)
            if self._run_search(goal, strategy.search):
                strategy.success_count += 1
                return strategy.method
            strategy.wasted_steps += state.step_count - start
            self.agenda.postpone(goal)
        return None

    def _force_open_goal(self) -> Method | None:
        """Achieve a goal at the expense of secured goals."""
        if not self.agenda.secured or not self._limits.may_undo_goals:
            return None
        protected = self.agenda.protected - self.agenda.secured
        candidates = (goal for goal in self.agenda.open_goals if goal not in self._forced_goals)
        for goal in list(islice(candidates, self._limits.subproblem_goal_count)):
            self._forced_goals.add(goal)
            if self._run_search(goal, partial(self._searches.search_thoroughly, protected=protected)):
                return Method.MEANS_ENDS
            if self._run_search(goal, partial(self._searches.search_subproblem, protected=protected)):
                return Method.SUBPROBLEM
        return None

    def _run_search(self, goal: Literal, search: Callable[[Literal], bool]) -> bool:
        """Run `search`. An expensive plan becomes a macro rule, so that similar goals need no search."""
        task, trail_length, start = self._task, len(self._task.trail), self._task.state.step_count
        if not search(goal):
            if self._on_failure(task.state.step_count - start):
                raise _CancelledError
            return False
        is_expensive = task.state.step_count - self._iteration_start >= MIN_CACHED_STEPS
        self._on_success(goal, trail_length)
        if is_expensive and len(subplan := task.trail[trail_length:]) <= MAX_RULE_LENGTH:
            rule = regress_goal(task.domain, goal, [item.action for item in subplan])
            if rule not in self.macros.rules:
                self.macros.append(rule)
        return True
