import json

import pytest

from strips_learn import InputError, plan
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.model.action_costs import ActionCosts

DOMAIN = """(define (domain roads) (:predicates (at ?x) (road ?x ?y) (paid))
  (:action drive :parameters (?x ?y) :precondition (and (at ?x) (road ?x ?y))
    :effect (and (at ?y) (not (at ?x)) (increase (total-cost) (toll ?x ?y))))
  (:action pay :effect (and (paid) (increase (total-cost) 2))))"""
METRIC = "(:metric minimize (total-cost))"


def format_problem(tolls, metric=METRIC):
    roads = " ".join(f"(road {x} {y}) (= (toll {x} {y}) {toll})" for (x, y), toll in tolls.items())
    return f"""(define (problem trip) (:objects a b c d) (:init (at a) {roads})
      (:goal (and (at c) (paid))) {metric})"""


def solve_text(problem_text, domain_text=DOMAIN, **options):
    domain = parse_domain(domain_text)
    return plan(domain, parse_problem(problem_text, domain), **options)


@pytest.mark.parametrize("width", [None, 2])
@pytest.mark.parametrize(("metric", "expected"), [(METRIC, 9.5), ("", 3)])
def test_cost_is_the_metric_or_else_the_length(metric, expected, width):
    assert solve_text(format_problem({"ab": 3, "bc": 4.5}, metric), width=width).cost == expected


@pytest.mark.parametrize(
    ("amount", "expected"),
    [("(+ 1 (toll a c))", 7), ("(* 2 (- (toll a c) 1))", 10), ("(/ (toll a c) 4)", 1.5), ("(- -3)", 3)],
)
def test_cost_arithmetic_is_evaluated(amount, expected):
    text = DOMAIN.replace("(total-cost) 2", f"(total-cost) {amount}")
    domain = parse_domain(text.replace("(:predicates", "(:constants a c) (:predicates"))
    costs = ActionCosts(domain, parse_problem(format_problem({"ac": 6}), domain))
    assert costs.compute_action_cost(("pay",)) == expected


@pytest.mark.parametrize(
    ("amount", "toll", "message"),
    [
        ("2", "cheap", "expected a number"),
        ("2", "1e999", "expected a number"),
        ("nan", "1", "expected a number"),
        ("1 2", "1", "takes one amount"),
        ("(total-cost)", "1", "outside STRIPS"),
        ("(/ 1 0)", "1", "divides by zero"),
    ],
)
def test_invalid_cost_is_an_input_error(amount, toll, message):
    with pytest.raises(InputError, match=message):
        solve_text(format_problem({"ac": toll}), DOMAIN.replace("(total-cost) 2", f"(total-cost) {amount}"))


@pytest.mark.parametrize(("direct_toll", "expected"), [(100, (4, 5)), (2, (2, 4))])
def test_plan_takes_the_cheapest_route(direct_toll, expected):
    solution = solve_text(format_problem({"ac": direct_toll, "ab": 1, "bd": 1, "dc": 1}))
    assert (len(solution.plan), solution.cost) == expected


def test_negative_goal_does_not_prevent_the_cheapest_route():
    text = format_problem({"ac": 100, "ab": 1, "bc": 1, "cd": 1})
    assert solve_text(text.replace("(paid))", "(paid) (not (at d)))")).cost == 4


def test_plan_cost_has_no_binary_rounding_error():
    assert solve_text(format_problem({"ab": 0.1, "bc": 0.2}).replace(" (paid)", "")).cost == 0.3


def test_overflowing_plan_cost_is_an_input_error():
    with pytest.raises(InputError, match="overflows"):
        solve_text(format_problem({"ab": 1e308, "bc": 1e308}))


def test_function_without_arguments_needs_no_parentheses():
    domain_text = DOMAIN.replace("(total-cost) 2", "(total-cost) fee")
    domain_text = domain_text.replace("(:action drive", "(:functions (fee)) (:action drive")
    text = format_problem({"ac": 1}, "(:metric minimize total-cost)").replace("(:init", "(:init (= (fee) 7)")
    assert solve_text(text, domain_text).cost == 8


def test_command_reports_the_cost(cli, tmp_path):
    (tmp_path / "domain.pddl").write_text(DOMAIN)
    (tmp_path / "trip.pddl").write_text(format_problem({"ac": 5}))
    arguments = "plan", "domain.pddl", "trip.pddl", "--out", "plan.txt"
    assert "length 2 and cost 7 " in cli(*arguments).stdout
    assert json.loads(cli(*arguments, "--json").stdout)["cost"] == 7
