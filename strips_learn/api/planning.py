"""From a PDDL problem to a plan, or to its state graph."""

from dataclasses import replace

from strips_learn.api import inputs
from strips_learn.api.inputs import DomainLike, ProblemLike
from strips_learn.api.rules import RulesLike, coerce_any_rules
from strips_learn.api.value_functions import ValueFunctionLike, coerce_value_function
from strips_learn.errors import InputError
from strips_learn.formats.files import PathLike
from strips_learn.formats.output import OutputFile
from strips_learn.formats.plans import format_plan
from strips_learn.model import StateGraph
from strips_learn.model.action_costs import ActionCosts
from strips_learn.search.planner import solve_problem
from strips_learn.search.policy import ProgressCallback
from strips_learn.search.solution import Solution
from strips_learn.utils.deadline import Deadline
from strips_learn.utils.garbage_collection import pause_garbage_collection
lazy from strips_learn.formats.graphs import check_graph_path, write_graph
lazy from strips_learn.neural.planning import solve_with_value_function
lazy from strips_learn.state_space import expansion


def check_search_options(rules: object, width: int | None, serialize: bool) -> None:
    if width is not None and width < 0:
        raise InputError(f"width must not be negative, but is {width}")
    if rules is not None and not serialize:
        raise InputError("rules split the problem into subproblems, so they cannot be used with plain IW")


@pause_garbage_collection()
def plan(
    domain: DomainLike,
    problem: ProblemLike,
    rules: RulesLike | None = None,
    width: int | None = None,
    out: PathLike | None = None,
    time_limit: float | None = None,
    *,
    value_function: ValueFunctionLike | None = None,
    serialize: bool = True,
    progress: ProgressCallback | None = None,
) -> Solution:
    """Find a plan, validate it, and write it to `out`.

    `rules` are goal rules or a sketch: a file, or the result of a learner. With no `width`, the planner
    selects its methods and ends with a complete search. A `width` restricts it to SIW_R, or to SIW if there
    are no rules, and does not apply to goal rules. Without `serialize` it runs one IW search for the goal.

    A `value_function`, as a file or the learner's result, replaces all these methods. It is followed
    greedily. Where that fails, it guides a lookahead of at most `width` or, with no `width`, sampled rollouts
    and then best-first search.

    Raises Stuck, which names the subproblem; Refuted if no plan exists; OutOfTime; or TooManyStates.
    A problem without a goal is an InputError.
    """
    deadline = Deadline(time_limit)
    check_search_options(rules, width, serialize)
    if value_function is not None and (rules is not None or not serialize):
        raise InputError("a value function cannot be combined with rules or plain IW")
    output = OutputFile(out, [domain, problem, rules, value_function])
    with deadline.enforce("reading the problem"):
        domain = inputs.coerce_domain(domain)
        problem = inputs.coerce_problem_with_goal(problem, domain)
    if value_function is None:
        rules = None if rules is None else coerce_any_rules(rules, domain)
        solution = solve_problem(domain, problem, deadline, rules, width, serialize, progress)
    else:
        network = coerce_value_function(value_function, domain)
        solution = solve_with_value_function(network, problem, deadline, width, progress)
        solution = replace(solution, cost=ActionCosts(domain, problem).compute_plan_cost(solution.plan))
    output.write(format_plan(solution.plan))
    return solution


@pause_garbage_collection()
def state_graph(
    domain: DomainLike,
    problem: ProblemLike,
    *,
    out: PathLike | None = None,
    arguments: bool = False,
    scenes: bool = False,
    shuffle: int | None = None,
    max_states: int = expansion.MAX_STATES,
    time_limit: float | None = None,
) -> StateGraph:
    """Return the graph of the reachable states, written to `out` in the format that its suffix names.

    With `arguments` labels are ground actions, with `scenes` each node carries its atoms, and `shuffle` is
    a seed from which nodes are numbered at random. Raises TooManyStates beyond `max_states`.
    """
    deadline = Deadline(time_limit)
    if out is not None:
        check_graph_path(out, [domain, problem])
    with deadline.enforce("reading the problem"):
        domain = inputs.coerce_domain(domain)
        problem = inputs.coerce_problem(problem, domain)
    graph = expansion.build_state_graph(
        domain,
        problem,
        max_states=max_states,
        arguments=arguments,
        scenes=scenes,
        shuffle=shuffle,
        deadline=deadline,
    )
    if out is not None:
        write_graph(graph, out)
    return graph
