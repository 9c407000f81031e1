"""Learning and checking general policies and sketches."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from strips_learn.api import inputs
from strips_learn.api.inputs import DomainLike, ProblemLike
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.output import OutputFile
from strips_learn.model import Domain, Problem
from strips_learn.model.goal_rules import GoalRules
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.features.problem_context import Vocabulary
lazy from strips_learn.formats.goal_rules import format_goal_rules, has_goal_rules_header, parse_goal_rules
lazy from strips_learn.formats.rules import format_rules, parse_rules, read_rules
lazy from strips_learn.model.rules import Rules
lazy from strips_learn.policy_learning.results import CheckResult, GoalRuleResult, SketchResult
lazy from strips_learn.policy_learning.rule_checking import check_rules
lazy from strips_learn.policy_learning.rule_selection import RuleSelection, check_goal_rules
lazy from strips_learn.policy_learning.sketch_learner import SketchLearner
lazy from strips_learn.policy_learning.training_data import build_training_data

MAX_WIDTH = 4
MAX_STATES = 20_000
MAX_COMPLEXITY = 16

type ProgressCallback = Callable[[str], None]
type RulesLike = PathLike | Rules | GoalRules | SketchResult | GoalRuleResult


def as_rules(rules: PathLike | Rules | SketchResult, domain: Domain | None = None) -> Rules:
    """Coerce a file of dlplan text, Rules or a learner's result, and check the features against `domain`."""
    if isinstance(rules, str | os.PathLike):
        return read_rules(rules, domain)
    if isinstance(rules, SketchResult):
        rules = rules.rules
    if not isinstance(rules, Rules):
        raise InputError(f"expected rules or their path, not a {type(rules).__name__}")
    if domain:
        Vocabulary(domain).check_features(rules.features)
    return rules


def coerce_any_rules(rules: RulesLike, domain: Domain) -> Rules | GoalRules:
    """Like `as_rules`, but also accept goal rules."""
    if isinstance(rules, str | os.PathLike):
        if has_goal_rules_header(text := read_text(rules)):
            return parse_goal_rules(text, domain, rules)
        return parse_rules(text, rules, domain)
    if isinstance(rules, GoalRuleResult):
        rules = rules.rules
    if isinstance(rules, GoalRules):
        # The parser checks the predicates and schemas against `domain`.
        return parse_goal_rules(format_goal_rules(rules), domain)
    return as_rules(rules, domain)


def format_any_rules(rules: Rules | GoalRules) -> str:
    return format_goal_rules(rules) if isinstance(rules, GoalRules) else format_rules(rules)


def learn_policy(
    domain: DomainLike,
    problems: Iterable[ProblemLike],
    *,
    out: PathLike | None = None,
    time_limit: float | None = None,
    max_states: int = MAX_STATES,
    max_complexity: int = MAX_COMPLEXITY,
    progress: ProgressCallback | None = None,
) -> SketchResult:
    """Learn the simplest rules all of whose transitions lead to the goal: a sketch of width 0."""
    result = learn_sketch(
        domain,
        problems,
        0,
        out=out,
        time_limit=time_limit,
        max_states=max_states,
        max_complexity=max_complexity,
        progress=progress,
    )
    assert isinstance(result, SketchResult)
    return result


def learn_sketch(
    domain: DomainLike,
    problems: Iterable[ProblemLike],
    width: int | None = None,
    *,
    out: PathLike | None = None,
    time_limit: float | None = None,
    max_states: int = MAX_STATES,
    max_complexity: int = MAX_COMPLEXITY,
    progress: ProgressCallback | None = None,
) -> SketchResult | GoalRuleResult:
    """Learn the simplest acyclic rules that avoid dead ends and whose subproblems have at most `width`.

    With no `width`, return the goal rules or the sketch that solves the most of the largest problems.
    Sketches skip problems with more than `max_states` states, and no feature exceeds `max_complexity`.
    Raises Refuted if the pool of features is too weak, OutOfTime, or TooManyStates if no problem fits.
    """
    deadline, progress = Deadline(time_limit), progress or (lambda text: None)
    check_width(width or 0)
    problems = inputs.coerce_list(problems)
    output = OutputFile(out, [domain, *problems])
    domain = inputs.coerce_domain(domain)
    name_to_problem = _load_named_problems(problems, domain, deadline)
    if width is None:
        result = RuleSelection(domain, name_to_problem, deadline, progress).learn(max_states, max_complexity)
    else:
        training_data = build_training_data(domain, name_to_problem, max_states, deadline, progress)
        result = SketchLearner(training_data, width, max_complexity, deadline, progress).learn()
    output.write(format_any_rules(result.rules))
    return result


def check(
    domain: DomainLike,
    problems: Iterable[ProblemLike],
    rules: RulesLike,
    width: int = 2,
    *,
    all_states: bool = False,
    time_limit: float | None = None,
    max_states: int = MAX_STATES,
    progress: ProgressCallback | None = None,
) -> CheckResult:
    """Run Sieve on `rules`, and simulate them exhaustively in each problem.

    They start from the initial state, or with `all_states` from each state that can reach the goal. At
    `width` 0 they are a policy. A problem of more than `max_states` states gets one run of the planner,
    as does each problem if `rules` are goal rules.
    """
    deadline = Deadline(time_limit)
    check_width(width)
    domain = inputs.coerce_domain(domain)
    rules = coerce_any_rules(rules, domain)
    if not (name_to_problem := _load_named_problems(inputs.coerce_list(problems), domain, deadline)):
        raise InputError("problems is empty: check needs at least one problem")
    progress = progress or (lambda text: None)
    if isinstance(rules, GoalRules):
        return check_goal_rules(domain, name_to_problem, rules, deadline, progress)
    return check_rules(domain, name_to_problem, rules, width, all_states, max_states, deadline, progress)


def check_width(width: int) -> None:
    if not 0 <= width <= MAX_WIDTH:
        raise InputError(f"width must be from 0 to {MAX_WIDTH}, but is {width}")


def _load_named_problems(
    problems: Iterable[ProblemLike], domain: Domain, deadline: Deadline
) -> dict[str, Problem]:
    """Key each problem by its file name or its own name, with a number appended to a duplicate name."""
    name_to_problem: dict[str, Problem] = {}
    for number, item in enumerate(problems, 1):
        deadline.check("reading problems")
        with deadline.enforce("reading problems"):
            problem = inputs.coerce_problem_with_goal(item, domain)
        name = Path(item).name if isinstance(item, str | os.PathLike) else problem.name
        name_to_problem[f"{name} (problem {number})" if name in name_to_problem else name] = problem
    return name_to_problem
