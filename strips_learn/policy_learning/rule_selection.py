"""Learning rules of every kind, and keeping those that solve the most of the largest training problems.

Goal rules win ties, since they need no grounding. Sketches are therefore learned only if goal rules fail.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress

from strips_learn.errors import InputError, NoResult, OutOfTime, Undecided
from strips_learn.grounding.task import ground_task
from strips_learn.model import Domain, Problem
from strips_learn.model.goal_rules import GoalRules
from strips_learn.policy_learning.goal_rule_learner import GoalRuleLearner, get_problem_size
from strips_learn.policy_learning.results import (
    CheckResult,
    GoalRuleResult,
    ProblemOutcome,
    ProblemStatus,
    SketchResult,
)
from strips_learn.search.goal_serialization import GoalSerialization, SerializationLimits
from strips_learn.search.policy import require_valid_plan
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.policy_learning.sketch_learner import SketchLearner
lazy from strips_learn.policy_learning.training_data import build_training_data
lazy from strips_learn.search.serialized_width import solve_task

COMPARISON_SIZE = 10
SKETCH_WIDTHS = (1, 2, 0)
GOAL_RULE_TIME_FRACTION = 0.6
MAX_SKETCH_SECONDS = 40
"""For expanding the state spaces, and for each width."""
MAX_RUN_SECONDS = 10


def check_goal_rules(
    domain: Domain,
    problems: Mapping[str, Problem],
    rules: GoalRules,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> CheckResult:
    """Run goal serialization once on each of `problems`, without the complete search behind it."""
    outcomes = []
    for name, problem in problems.items():
        progress(name)
        plan = GoalSerialization(
            LiftedTask(domain, problem), rules, deadline, SerializationLimits()
        ).find_plan()
        if plan is not None:
            require_valid_plan(domain, problem, plan)
        outcomes.append(ProblemOutcome(name, ProblemStatus.STUCK if plan is None else ProblemStatus.SOLVED))
    return CheckResult(rules, domain, [], outcomes)


class RuleSelection:
    def __init__(
        self,
        domain: Domain,
        problems: Mapping[str, Problem],
        deadline: Deadline,
        progress: Callable[[str], None],
    ):
        if not problems:
            raise InputError("no problem to learn from (none given)")
        self._domain, self._problems, self._deadline, self._progress = domain, problems, deadline, progress
        self._largest = sorted(problems, key=lambda name: get_problem_size(problems[name]))[-COMPARISON_SIZE:]

    def learn(self, max_states: int, max_complexity: int) -> GoalRuleResult | SketchResult:
        """`max_states` and `max_complexity` bound the sketch learner. Ctrl-C returns the goal rules."""
        deadline = Deadline(GOAL_RULE_TIME_FRACTION * self._deadline.remaining)
        learner = GoalRuleLearner(self._domain, list(self._problems.values()), deadline, self._progress)
        solved: list[str] = []
        best_sketch, best_count = None, 0
        try:
            learner.learn()
            for name in self._largest:
                if self._is_solved_by_goal_rules(name, learner.rules):
                    solved.append(name)
            if len(solved) < len(self._largest):
                best_sketch, best_count = self._learn_best_sketch(max_states, max_complexity)
        except KeyboardInterrupt:
            if not learner.rules:
                raise
        if best_sketch is not None and best_count > len(solved):
            return best_sketch
        if not solved and not learner.rules:
            self._deadline.check("learning rules")
            raise Undecided(f"found no rules that solve any of the {len(self._largest)} largest problems")
        return GoalRuleResult(learner.rules, self._domain, self._largest, solved)

    def _create_deadline(self, max_seconds: float, divisor: int) -> Deadline:
        return Deadline(min(max_seconds, self._deadline.remaining / divisor))

    def _is_solved_by_goal_rules(self, name: str, rules: GoalRules) -> bool:
        problems, deadline = {name: self._problems[name]}, self._create_deadline(MAX_RUN_SECONDS, 4)
        with suppress(OutOfTime):
            return check_goal_rules(self._domain, problems, rules, deadline, self._progress).passed
        return False

    def _learn_best_sketch(self, max_states: int, max_complexity: int) -> tuple[SketchResult | None, int]:
        """Return the sketch that solves the most of the largest problems, and their number."""
        best_sketch, best_count = None, 0
        with suppress(NoResult, InputError):
            deadline = self._create_deadline(MAX_SKETCH_SECONDS, 3)
            data = build_training_data(self._domain, self._problems, max_states, deadline, self._progress)
            for width in SKETCH_WIDTHS:
                with suppress(NoResult):
                    deadline = self._create_deadline(MAX_SKETCH_SECONDS, 3)
                    sketch = SketchLearner(data, width, max_complexity, deadline, self._progress).learn()
                    if (
                        count := sum(self._is_solved_by_sketch(name, sketch) for name in self._largest)
                    ) > best_count:
                        best_sketch, best_count = sketch, count
                if best_count == len(self._largest):
                    break
        return best_sketch, best_count

    def _is_solved_by_sketch(self, name: str, sketch: SketchResult) -> bool:
        self._progress(f"testing the sketch of width {sketch.width} on {name}")
        deadline = self._create_deadline(MAX_RUN_SECONDS, 4)
        with suppress(NoResult, InputError):
            solve_task(ground_task(self._domain, self._problems[name], deadline), deadline, sketch.rules)
            return True
        return False
