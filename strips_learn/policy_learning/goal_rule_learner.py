"""Learning GoalRules by running the planner on training problems. No state space is expanded.

Macro rules are regressed from the plans that the planner's searches find for single goals. Orderings and
eager rules are selected by local search, scored on the largest problems. A problem on which the rules fail is
a counterexample: it joins the evaluation set for the next round. Effort is counted in query steps, so a run
without a time limit is repeatable.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product, takewhile
from statistics import fmean
from typing import NamedTuple

from strips_learn.errors import OutOfTime
from strips_learn.model import Domain, Problem
from strips_learn.model.action_costs import ActionCosts
from strips_learn.model.goal_rules import EagerRule, GoalOrdering, GoalRules, MacroRule
from strips_learn.policy_learning.goal_rule_candidates import CandidateGenerator
from strips_learn.policy_learning.macro_examples import MacroExamples
from strips_learn.search.goal_serialization import MAX_RULE_LENGTH, GoalSerialization, SerializationLimits
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline

EVALUATION_SIZE = 10
COUNTEREXAMPLES_PER_ROUND = 4
MAX_ROUNDS = 4
MAX_ADDITIONS = 12
MAX_COMBINATIONS = 24
MAX_STEPS_PER_GOAL = 30_000
MAX_EXAMPLE_STEPS = 3_000_000
"""Query steps for one pass that collects example plans."""
LENGTH_BOUNDS = (MAX_RULE_LENGTH, 12, 8, 6, 4, 2, 0)
EFFORT_WEIGHT = 0.04
"""The weight of log(query steps) against log(plan cost)."""
MIN_IMPROVEMENT = 0.025
"""The decrease in mean log cost that a further rule must bring."""

_EVALUATION_LIMITS = SerializationLimits(
    restart_count=0, means_ends_goal_count=2, subproblem_goal_count=0, may_undo_goals=False
)
_EXAMPLE_LIMITS = replace(_EVALUATION_LIMITS, subproblem_goal_count=1, subproblem_steps=400_000)


class Score(NamedTuple):
    """`failure` adds 1 and the fraction of unsecured goals for each unsolved problem. Lower is better."""

    failure: float
    cost: float

    def is_better(self, other: Score, margin: float) -> bool:
        if not math.isclose(self.failure, other.failure):
            return self.failure < other.failure
        return self.cost < other.cost - margin


class _Run(NamedTuple):
    score: Score
    step_count: int
    used_rules: Iterable[int]
    """Indices of macro rules."""


def _average_scores(runs: Sequence[_Run]) -> Score:
    return Score(fmean(run.score.failure for run in runs), fmean(run.score.cost for run in runs))


def _is_behind(runs: list[_Run], reference: list[_Run]) -> bool:
    """Return whether `runs` are so far behind those of `reference` that the rest can be skipped."""
    score, other = _average_scores(runs), _average_scores(reference[: len(runs)])
    if other.failure:
        return len(runs) >= 3 and score.failure > other.failure
    if score.failure:
        return score.failure * len(runs) > _average_scores(reference).failure * len(reference)
    return (
        len(runs) >= 3
        and score.cost > other.cost + MIN_IMPROVEMENT
        and not _average_scores(reference).failure
    )


class GoalRuleLearner:
    """`rules` are the best rules found so far, so they are usable after an interruption."""

    def __init__(
        self, domain: Domain, problems: Sequence[Problem], deadline: Deadline, progress: Callable[[str], None]
    ):
        self._domain, self._deadline, self._progress = domain, deadline, progress
        self._problems = sorted(problems, key=get_problem_size)
        self._tasks: list[LiftedTask] = []
        self._evaluation_tasks: list[LiftedTask] = []
        self._runs: dict[GoalRules, list[_Run]] = {}
        self._required_orderings: tuple[GoalOrdering, ...] = ()
        self.rules = GoalRules()

    def learn(self) -> GoalRules:
        with suppress(OutOfTime):
            for problem in self._problems:
                self._deadline.check("learning rules")
                self._tasks.append(LiftedTask(self._domain, problem))
            # Every third of the largest problems, since neighbors in size tend to be alike.
            stride = min(3, max(1, len(self._tasks) // EVALUATION_SIZE))
            self._evaluation_tasks = self._tasks[::-stride][:EVALUATION_SIZE][::-1]
            generator = CandidateGenerator(self._domain, self._problems)
            orderings = list(dict.fromkeys(generator.generate_orderings()))
            eager_rules = list(dict.fromkeys(generator.generate_eager_rules()))
            # Macro rules can hide a missing ordering on small problems, so coverage is first sought without.
            self._search_locally(orderings, eager_rules, is_coverage_only=True)
            self._required_orderings = self.rules.orderings
            for round_number in range(1, MAX_ROUNDS + 1):
                # Macro rules need no search on large problems, so they stay unless they lengthen plans.
                self._learn_macro_rules(self.rules, -MIN_IMPROVEMENT / 2)
                if round_number == 1 and self.rules.eager_rules:
                    # Eager rules that were selected for coverage may only have compensated for a weak search.
                    self._learn_macro_rules(replace(self.rules, eager_rules=()), -math.inf)
                previous = self.rules
                self._search_locally(orderings, eager_rules)
                if self.rules == previous and (round_number == MAX_ROUNDS or not self._add_counterexamples()):
                    break
        return self.rules

    def _run(self, task: LiftedTask, rules: GoalRules, max_steps: float = math.inf) -> _Run:
        start, goal_count = task.state.step_count, len(task.problem.goal)
        limits = replace(_EVALUATION_LIMITS, step_count=min(max_steps, MAX_STEPS_PER_GOAL * goal_count))
        planner = GoalSerialization(task, rules, self._deadline, limits)
        plan, step_count = planner.find_plan(), task.state.step_count - start
        if plan is None:
            score = Score(1 + planner.unsecured_count / goal_count, 0.0)
        else:
            cost = ActionCosts(task.domain, task.problem).compute_plan_cost(plan)
            score = Score(0.0, math.log1p(max(0, cost)) + EFFORT_WEIGHT * math.log1p(step_count))
        return _Run(score, step_count, planner.macros.usage)

    def _evaluate(self, rules: GoalRules) -> Score:
        """Return the mean score on the evaluation set. It is infinite for rules far behind `self.rules`."""
        reference = self._runs[self.rules] if rules != self.rules else None
        runs = self._runs.setdefault(rules, [])
        for index, task in enumerate(self._evaluation_tasks):
            if index == len(runs):
                is_bounded = reference and not reference[index].score.failure
                max_steps = 4 * reference[index].step_count + 20_000 if reference and is_bounded else math.inf
                runs.append(self._run(task, rules, max_steps))
            if reference and _is_behind(runs[: index + 1], reference):
                return Score(math.inf, math.inf)
        return _average_scores(runs)

    def _select_best(self, candidates: Iterable[GoalRules], margin: float) -> bool:
        """Adopt the best of `candidates` if it beats `rules` by `margin`. Near ties go to the earlier one."""
        initial = self.rules
        for candidate in candidates:
            incumbent = self._evaluate(self.rules)
            required = margin if self.rules is initial else MIN_IMPROVEMENT / 5
            if self._evaluate(candidate).is_better(incumbent, required):
                self.rules = candidate
        if self.rules is not initial:
            counts = len(self.rules.orderings), len(self.rules.eager_rules), len(self.rules.macro_rules)
            self._progress("goal rules: {} orderings, {} eager, {} macro".format(*counts))
        return self.rules is not initial

    def _search_locally(
        self, orderings: list[GoalOrdering], eager_rules: list[EagerRule], is_coverage_only: bool = False
    ) -> None:
        """Add the best rule and remove useless ones, until no addition improves the score."""
        time_share = Deadline(self._deadline.remaining / 3)
        for _ in range(MAX_ADDITIONS):
            if is_coverage_only and not self._evaluate(self.rules).failure:
                return
            additions = _generate_additions(self._domain, self.rules, orderings, eager_rules)
            timely = takewhile(lambda _: not time_share.expired, additions)
            is_improved = self._select_best(timely, math.inf if is_coverage_only else MIN_IMPROVEMENT)
            while self._select_best(
                _generate_removals(self.rules, self._required_orderings), -MIN_IMPROVEMENT / 4
            ):
                pass
            if not is_improved:
                return

    def _learn_macro_rules(self, base: GoalRules, margin: float) -> None:
        """Learn macro rules to go with the other rules of `base`, and select a bound on their length."""
        examples = MacroExamples(self._deadline)
        self._collect_examples(examples, replace(base, macro_rules=()))
        # The second pass reaches the states that macro rules lead to, and larger problems.
        self._collect_examples(examples, replace(base, macro_rules=examples.rank_rules()))
        used = self._find_used(replace(base, macro_rules=examples.rank_rules()))
        bounded = [tuple(rule for rule in used if len(rule.actions) <= bound) for bound in LENGTH_BOUNDS]
        candidates = [replace(base, macro_rules=rules) for rules in dict.fromkeys(bounded)]
        self._select_best(candidates, margin)

    def _collect_examples(self, examples: MacroExamples, rules: GoalRules) -> None:
        step_count, time_share = 0, Deadline(self._deadline.remaining / 5)
        for index, task in enumerate(self._tasks):
            self._progress(f"goal rules: example plans of problem {index + 1} of {len(self._tasks)}")
            start, record = task.state.step_count, partial(examples.record, task)
            GoalSerialization(task, rules, self._deadline, _EXAMPLE_LIMITS, on_success=record).find_plan()
            if (
                step_count := step_count + task.state.step_count - start
            ) > MAX_EXAMPLE_STEPS or time_share.expired:
                return

    def _find_used(self, rules: GoalRules) -> list[MacroRule]:
        """Return the macro rules that apply in some run. Most others are subsumed by an earlier rule."""
        used = {index for task in self._tasks for index in self._run(task, rules).used_rules}
        return [rule for index, rule in enumerate(rules.macro_rules) if index in used]

    def _add_counterexamples(self) -> bool:
        failed = [
            task
            for task in self._tasks
            if task not in self._evaluation_tasks and self._run(task, self.rules).score.failure
        ]
        self._evaluation_tasks[:0] = failed[:COUNTEREXAMPLES_PER_ROUND]
        self._runs.clear()
        return bool(failed)


def get_problem_size(problem: Problem) -> int:
    return len(problem.objects) + len(problem.goal)


def _generate_additions(
    domain: Domain, rules: GoalRules, orderings: list[GoalOrdering], eager_rules: list[EagerRule]
) -> Iterator[GoalRules]:
    """Yield `rules` with one more ordering, one more eager rule, or the eager rules of a causal chain."""
    for ordering in orderings:
        if ordering not in rules.orderings:
            yield replace(rules, orderings=(*rules.orderings, ordering))
    additions = [{rule} for rule in eager_rules]
    # An eager action may pay off only together with those that supply its preconditions.
    unconditional = {rule.action[0]: rule for rule in eager_rules if rule.goal is None}
    for schema in domain.schemas:
        required = {atom[0] for atom, positive in schema.preconditions if positive}
        suppliers = [
            other
            for other in domain.schemas
            if required
            & {atom[0] for atom, positive in other.effects if positive}
            - {atom[0] for atom, positive in other.effects if not positive}
        ]
        additions.append({unconditional[x.name] for x in (schema, *suppliers) if x.name in unconditional})
    extended = [
        replace(rules, eager_rules=tuple(x for x in eager_rules if x in addition or x in rules.eager_rules))
        for addition in dict.fromkeys(map(frozenset, additions))
        if not addition.issubset(rules.eager_rules)
    ]
    yield from extended
    # A chain commits resources early, which an ordering may have to reserve for certain goals.
    chains = [item for item in extended if len(item.eager_rules) > len(rules.eager_rules) + 1]
    for ordering, chain in islice(product(orderings, chains), MAX_COMBINATIONS):
        if ordering not in rules.orderings:
            yield replace(chain, orderings=(*rules.orderings, ordering))


def _generate_removals(rules: GoalRules, required: tuple[GoalOrdering, ...]) -> Iterator[GoalRules]:
    for eager_rule in rules.eager_rules:
        yield replace(rules, eager_rules=tuple(x for x in rules.eager_rules if x != eager_rule))
    for ordering in rules.orderings:
        if ordering not in required:
            yield replace(rules, orderings=tuple(x for x in rules.orderings if x != ordering))
