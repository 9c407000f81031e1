"""Checking given rules on problems, with a readable counterexample for each violation."""

from collections.abc import Callable, Mapping
from itertools import chain, pairwise

from strips_learn.errors import Refuted, TooManyStates
from strips_learn.features.problem_context import ProblemContext, Vocabulary
from strips_learn.features.syntax import INFINITY
from strips_learn.formats.plans import format_action
from strips_learn.grounding.task import Task, ground_task
from strips_learn.model import Domain, Problem
from strips_learn.model.rules import Rules
from strips_learn.policy_learning.results import CheckResult, ProblemOutcome, ProblemStatus
from strips_learn.policy_learning.rule_simulation import RuleSimulation, Violation
from strips_learn.policy_learning.sieve_termination import find_unproven_rules
from strips_learn.policy_learning.training_data import ExpandedProblem
from strips_learn.policy_learning.tuple_graphs import TupleGraphs
from strips_learn.state_space.expansion import expand_state_space
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.graph_traversal import find_shortest_path
lazy from strips_learn.search.serialized_width import solve_task
lazy from strips_learn.search.solution import Stuck


def check_rules(
    domain: Domain,
    name_to_problem: Mapping[str, Problem],
    rules: Rules,
    width: int,
    all_states: bool,
    max_states: int,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> CheckResult:
    """Check each problem exhaustively, or with one planner run above `max_states`, and run Sieve."""
    vocabulary = Vocabulary(domain)
    outcomes = []
    for name, problem in name_to_problem.items():
        progress(name)
        task = ground_task(domain, problem, deadline)
        context = ProblemContext.from_problem(vocabulary, problem, task.atoms)
        try:
            expanded = ExpandedProblem(name, context, expand_state_space(task, max_states, deadline))
        except TooManyStates:
            outcomes.append(_check_with_planner(name, task, rules, width, deadline))
        else:
            outcomes.append(_check_expanded_problem(expanded, rules, width, all_states, deadline))
    unproven_rules = [index + 1 for index in find_unproven_rules(rules.rules, deadline)]
    return CheckResult(rules, domain, unproven_rules, outcomes)


def _check_with_planner(
    name: str, task: Task, rules: Rules, width: int, deadline: Deadline
) -> ProblemOutcome:
    try:
        return ProblemOutcome(name, ProblemStatus.SOLVED, solve_task(task, deadline, rules, width).width)
    except Stuck as error:
        return ProblemOutcome(name, ProblemStatus.STUCK, counterexample=str(error).splitlines())
    except Refuted:
        return ProblemOutcome(name, ProblemStatus.UNSOLVABLE)


def _check_expanded_problem(
    problem: ExpandedProblem, rules: Rules, width: int, all_states: bool, deadline: Deadline
) -> ProblemOutcome:
    """Simulate `rules` from the initial state, or with `all_states` from every alive state."""
    if problem.goal_distances[0] is None:
        return ProblemOutcome(problem.name, ProblemStatus.UNSOLVABLE, states=len(problem.states))
    tuple_graphs = [TupleGraphs(problem, graph_width) for graph_width in range(1, width + 1)]
    simulation = RuleSimulation(problem, rules, tuple_graphs, goals_are_subgoals=width > 0)
    roots = problem.alive_nodes if all_states else [0] if problem.goal_distances[0] else []
    violation = next(chain(simulation.find_violations(roots, deadline), simulation.find_cycles()), None)
    if violation is None:
        return ProblemOutcome(problem.name, ProblemStatus.SOLVED, simulation.width, len(problem.states))
    counterexample = _describe_violation(simulation, violation, width)
    return ProblemOutcome(problem.name, violation.status, None, len(problem.states), counterexample)


def _describe_violation(simulation: RuleSimulation, violation: Violation, width: int) -> list[str]:
    problem, rules = simulation.problem, simulation.rules
    values = problem.evaluate_features(rules.features)

    def format_valuation(node: int) -> str:
        named_values = zip(rules.names, values[node], strict=True)
        return ", ".join(f"{name}={'∞' if value == INFINITY else value}" for name, value in named_values)

    def format_path(source: int, target: int) -> str:
        steps = pairwise(find_shortest_path(problem.successors, source, target))
        return " ".join(format_action(problem.find_action(*step)) for step in steps)

    lines = [f"after {format_path(0, violation.root)}" if violation.root else "at the start"]
    lines.append(f"state {problem.describe_state(violation.root)}")
    lines.append(f"features {format_valuation(violation.root)}")
    for source, target in violation.steps:
        before, after = values[source], values[target]
        rule_numbers = (number for number, rule in enumerate(rules.rules, 1) if rule.accepts(before, after))
        path = format_path(source, target)
        lines.append(f"rule {next(rule_numbers)} allows {path}, giving {format_valuation(target)}")
    conclusions = {
        ProblemStatus.STUCK: "no successor satisfies a rule",
        ProblemStatus.TOO_WIDE: f"the nearest subgoals, or the goal, need a width above {width}",
        ProblemStatus.DEAD_END: "from there the goal cannot be reached",
        ProblemStatus.CYCLE: "that is the same state again",
    }
    return [*lines, conclusions[violation.status]]
