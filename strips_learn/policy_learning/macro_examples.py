"""Collecting macro rules from the plans that the planner's searches find for single goals."""

from collections import Counter

from strips_learn.model import Literal
from strips_learn.model.goal_rules import MacroRule
from strips_learn.search.goal_regression import regress_goal
from strips_learn.search.goal_serialization import MAX_RULE_LENGTH
from strips_learn.search.plan_shortening import shorten_plan
from strips_learn.search.subproblem_search import find_shorter_plan
from strips_learn.state_space.lifted_task import GroundAction, LiftedTask
from strips_learn.utils.deadline import Deadline

MAX_MACRO_RULES = 300
MIN_OPTIMIZED_LENGTH = 6
MAX_OPTIMIZATION_STATES = 60_000
INITIAL_OPTIMIZATION_CREDIT = 6
"""Each breadth-first search that finds no shorter plan costs one credit, and each other one earns two."""


class MacroExamples:
    """Counts the examples that support each rule."""

    def __init__(self, deadline: Deadline):
        self._deadline = deadline
        self._support: Counter[MacroRule] = Counter()
        self._optimization_credit = INITIAL_OPTIMIZATION_CREDIT

    def record(self, task: LiftedTask, goal: Literal, trail_length: int) -> None:
        """Replace the actions beyond `trail_length`, which achieved `goal`, by a plan that is no longer.

        Each suffix of that plan supports one rule.
        """
        plan = task.trail[trail_length:]
        task.roll_back(trail_length)
        plan = shorten_plan(plan, task.state.atoms, {atom for atom, _ in task.problem.goal}, self._deadline)
        plan = self._optimize(task, plan, goal)
        for action in plan:
            task.apply(action)
        achiever = max(
            index
            for index, action in enumerate(plan)
            if goal.atom in (action.add_effects if goal.positive else action.delete_effects)
        )
        for start in range(max(0, len(plan) - MAX_RULE_LENGTH), achiever + 1):
            self._support[regress_goal(task.domain, goal, [item.action for item in plan[start:]])] += 1

    def _optimize(self, task: LiftedTask, plan: list[GroundAction], goal: Literal) -> list[GroundAction]:
        actions = [item.action for item in plan]
        if (
            not self._optimization_credit
            or not MIN_OPTIMIZED_LENGTH <= len(plan) <= 2 * MAX_RULE_LENGTH
            or regress_goal(task.domain, goal, actions) in self._support
        ):
            return plan
        shorter = find_shorter_plan(task, actions, goal, MAX_OPTIMIZATION_STATES, self._deadline)
        self._optimization_credit += -1 if shorter is None else 2
        return plan if shorter is None else list(map(task.instantiate, shorter))

    def rank_rules(self) -> tuple[MacroRule, ...]:
        """Return the best-supported rules, the shortest first."""
        frequent = [rule for rule, _ in self._support.most_common(MAX_MACRO_RULES)]
        return tuple(sorted(frequent, key=lambda rule: len(rule.actions)))
