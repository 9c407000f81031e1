from pathlib import Path

import pddl
import pytest
from pddl.parser.domain import DomainParser
from unified_planning import shortcuts as up
from unified_planning.engines import PlanGenerationResultStatus as Status
from unified_planning.engines import SequentialPlanValidator
from unified_planning.io import PDDLReader

from strips_learn.api.engine import WidthPlanner, register
from strips_learn.api.inputs import coerce_domain
from strips_learn.api.planning import plan, state_graph
from strips_learn.errors import InputError
from strips_learn.formats.pddl import parse_domain
from strips_learn.state_space.isomorphism import find_isomorphism

DOMAINS = Path(__file__).parents[2] / "domains"


def get_task_paths(name):
    return DOMAINS / name / "domain.pddl", min((DOMAINS / name / "train").glob("*.pddl"))


def is_valid(problem, steps):
    validator = SequentialPlanValidator()
    validator.skip_checks = True  # it does not declare support for undefined numbers
    return bool(validator.validate(problem, steps))


def solve(problem, timeout=None, **parameters):
    register()
    up.get_environment().credits_stream = None
    with up.OneshotPlanner(name="strips-learn", params=parameters) as planner:
        return planner.solve(problem, timeout=timeout)


def build_corridor():
    """Names that PDDL cannot hold, a default of true, a constant, negation and equality."""
    room = up.UserType("Big Room")
    inside, dark = up.Fluent("In", up.BoolType(), r=room), up.Fluent("in", up.BoolType(), r=room)
    hall, first, second = (up.Object(name, room) for name in ("the hall", "A", "a"))
    walk, light = up.InstantaneousAction("Walk!", x=room, y=room), up.InstantaneousAction("and", x=room)
    walk.add_precondition(up.And(inside(walk.x), up.Not(dark(walk.y)), up.Not(up.Equals(walk.x, walk.y))))
    walk.add_effect(inside(walk.x), False)
    walk.add_effect(inside(walk.y), True)
    light.add_precondition(inside(hall))
    light.add_effect(dark(light.x), False)
    problem = up.Problem("my corridor")
    problem.add_fluent(inside, default_initial_value=False)
    problem.add_fluent(dark, default_initial_value=True)
    problem.add_actions([walk, light])
    problem.add_objects([hall, first, second])
    problem.set_initial_value(inside(first), True)
    problem.set_initial_value(dark(hall), False)
    problem.add_goal(inside(second))
    return problem


@pytest.mark.parametrize("name", ["delivery", "hanoi", "lights", "logistics"])
def test_unified_planning_accepts_written_plans_and_those_of_the_engine(name, tmp_path):
    plan(*get_task_paths(name), out=tmp_path / "plan")
    problem = PDDLReader().parse_problem(*map(str, get_task_paths(name)))
    assert is_valid(problem, PDDLReader().parse_plan(problem, str(tmp_path / "plan")))
    assert is_valid(problem, solve(problem).plan)
    assert find_isomorphism(state_graph(problem, problem), state_graph(*get_task_paths(name)))


@pytest.mark.parametrize("name", ["gripper", "hanoi", "lights"])
def test_objects_of_the_pddl_package_give_the_same_graph(name):
    domain, problem = get_task_paths(name)
    graph = state_graph(pddl.parse_domain(domain), pddl.parse_problem(problem))
    assert find_isomorphism(graph, state_graph(domain, problem))


def test_engine_answers_in_the_names_of_the_problem():
    result = solve(problem := build_corridor())
    assert result.status == Status.SOLVED_SATISFICING
    assert [step.action.name for step in result.plan.actions] == ["Walk!", "and", "Walk!"]
    assert is_valid(problem, result.plan)


def test_engine_follows_rules(tmp_path):
    (tmp_path / "rules").write_text("""(:policy (:numericals (lying "n_count(c_primitive(at,0))"))
        (:rule (:conditions) (:effects (:e_n_dec lying))))""")
    problem = PDDLReader().parse_problem(*map(str, get_task_paths("delivery")))
    assert solve(problem, rules=tmp_path / "rules", width=3).metrics["search"] == "SIW_R"


def test_engine_distinguishes_stuck_unsolvable_and_timeout():
    problem = build_corridor()
    assert solve(problem, width=0).status == Status.UNSOLVABLE_INCOMPLETELY
    assert solve(problem, timeout=1e-9).status == Status.TIMEOUT
    problem.add_goal(problem.fluent("In")(problem.object("A")))
    assert solve(problem).status == Status.UNSOLVABLE_PROVEN


def test_construct_outside_strips_is_named():
    problem = build_corridor()
    problem.add_goal(up.Or(*map(problem.fluent("In"), problem.all_objects)))
    with pytest.raises(InputError, match=r"the formula .* or .* is outside STRIPS"):
        plan(problem, problem)


def test_other_objects_are_refused():
    with pytest.raises(InputError, match="expected a domain or its path, not a dict"):
        plan({}, {})


def test_pddl_object_keeps_either_and_an_empty_precondition():
    text = """(define (domain d) (:requirements :typing) (:types a b) (:predicates (p))
        (:action go :parameters (?x - (either a b)) :precondition () :effect (p)))"""
    assert coerce_domain(DomainParser()(text)) == parse_domain(text)


def test_numbers_that_only_costs_use_are_ignored():
    problem, toll = build_corridor(), up.Fluent("toll", up.IntType())
    problem.add_fluent(toll)
    problem.set_initial_value(toll, 3)
    problem.add_quality_metric(up.MinimizeActionCosts(dict.fromkeys(problem.actions, toll)))
    assert len(solve(problem).plan.actions) == 3
    problem.action("and").add_increase_effect(toll, 1)
    with pytest.raises(InputError, match=r"the effect .* of action and is outside STRIPS"):
        plan(problem, problem)


def build_switches(precondition, goal):
    """Switches a, b and c, all off. `finish` has the `precondition`. Both are functions of the 4 atoms."""
    problem = up.Problem("switches")
    atoms = [problem.add_fluent(name, default_initial_value=False)() for name in ("a", "b", "c", "done")]
    for atom in atoms:
        action = up.InstantaneousAction("finish" if atom is atoms[-1] else f"set-{atom}")
        action.add_effect(atom, True)
        if atom is atoms[-1]:
            action.add_precondition(precondition(*atoms))
        problem.add_action(action)
    problem.add_goal(goal(*atoms))
    return problem


@pytest.mark.parametrize("is_goal", [False, True])
@pytest.mark.parametrize(
    ("formula", "is_satisfiable"),
    [
        (lambda a, b, c, _: up.Not(up.And(up.Not(a), up.Not(b))), True),
        (lambda a, b, c, _: up.And(a, up.Iff(a, b), up.Not(up.Iff(b, c))), True),
        (lambda a, b, c, _: up.And(c, up.Not(up.FALSE()), up.LE(1, 2)), True),
        (lambda a, b, c, _: up.And(a, b, up.Not(up.And(a, b))), False),
        (lambda a, b, c, _: up.FALSE(), False),
    ],
)
def test_engine_solves_the_formulas_that_it_supports(formula, is_satisfiable, is_goal):
    if is_goal:
        problem = build_switches(lambda *_: up.TRUE(), formula)
    else:
        problem = build_switches(formula, lambda *atoms: atoms[-1])
    assert WidthPlanner.supports(problem.kind)
    result = solve(problem)
    assert result.status == (Status.SOLVED_SATISFICING if is_satisfiable else Status.UNSOLVABLE_PROVEN)
    assert not is_satisfiable or is_valid(problem, result.plan)


def test_engine_does_not_use_an_action_whose_cost_is_undefined():
    problem = build_corridor()
    walk, light = problem.actions
    hall, first, second = problem.all_objects
    toll = up.Fluent("toll", up.IntType(), x=hall.type, y=hall.type)
    problem.add_fluent(toll)
    problem.set_initial_value(toll(first, hall), 1)
    problem.add_quality_metric(up.MinimizeActionCosts({walk: toll(walk.x, walk.y), light: 1}))
    assert solve(problem).status == Status.UNSOLVABLE_PROVEN
    problem.set_initial_value(toll(hall, second), 1)
    assert is_valid(problem, solve(problem).plan)
    problem.clear_quality_metrics()
    problem.add_quality_metric(up.MinimizeActionCosts({walk: 1}))
    assert solve(problem).status == Status.UNSOLVABLE_PROVEN


def test_engine_timeout_covers_translation():
    problem = build_corridor()
    room = problem.user_types[0]
    problem.add_objects(up.Object(f"room{index}", room) for index in range(100))
    problem.add_fluent("near", up.BoolType(), default_initial_value=True, x=room, y=room, z=room)
    result = solve(problem, timeout=0.01)
    assert result.status == Status.TIMEOUT and "translating" in result.log_messages[0].message
