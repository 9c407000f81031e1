"""Problems without a goal, of another domain, or with undefined costs."""

from dataclasses import replace

import pytest

from strips_learn import InputError, Refuted, Stuck, check, learn_policy, learn_sketch, plan, state_graph
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.formats.rules import parse_rules
from strips_learn.simulators.domains import generate_builtin_problem
from strips_learn.state_space.plan_validation import find_plan_violation

DOMAIN_TEXT = """(define (domain ferry) (:predicates (at ?x)) (:functions (total-cost) (fare ?x ?y))
  (:action sail :parameters (?x ?y) :precondition (at ?x)
    :effect (and (not (at ?x)) (at ?y) (increase (total-cost) (fare ?x ?y)))))"""
PROBLEM_TEXT = """(define (problem trip) (:domain ferry) (:objects a b c)
  (:init (at a) (= (fare a b) 1) (= (fare b c) 1)) (:goal (at c)))"""
DOMAIN = parse_domain(DOMAIN_TEXT)
PROBLEM = parse_problem(PROBLEM_TEXT, DOMAIN)
ANY_STEP = parse_rules("(:policy (:rule (:conditions) (:effects)))")
CALLS = [
    lambda problem: plan(DOMAIN, problem),
    lambda problem: check(DOMAIN, [PROBLEM, problem], ANY_STEP),
    lambda problem: learn_policy(DOMAIN, [PROBLEM, problem]),
    lambda problem: learn_sketch(DOMAIN, [problem], 1),
]


@pytest.mark.parametrize("call", CALLS)
def test_problem_without_a_goal_or_of_another_domain_is_refused(call):
    with pytest.raises(InputError, match="problem trip has no goal"):
        call(replace(PROBLEM, goal=()))
    with pytest.raises(InputError, match="domain ferry has no"):
        call(generate_builtin_problem("delivery", 2, 2, 1))


@pytest.mark.parametrize("goal", ["", "(:goal (and))"])
def test_command_names_the_file_without_a_goal(goal, cli, tmp_path):
    (tmp_path / "d.pddl").write_text(DOMAIN_TEXT)
    (tmp_path / "p.pddl").write_text(PROBLEM_TEXT.replace("(:goal (at c))", goal))
    assert (
        "p.pddl: problem trip has no goal" in cli("plan", "d.pddl", "p.pddl", "--out", "x", status=2).stderr
    )
    assert not (tmp_path / "x").exists()


def test_check_passes_only_if_it_tested_the_rules():
    with pytest.raises(InputError, match="at least one problem"):
        check(DOMAIN, [], ANY_STEP)
    unsolvable = replace(PROBLEM, defined_costs={})
    assert not check(DOMAIN, [unsolvable], ANY_STEP).passed
    assert check(DOMAIN, [unsolvable, PROBLEM], ANY_STEP).passed


def test_action_whose_cost_is_undefined_is_inapplicable():
    assert plan(DOMAIN, PROBLEM).plan == (("sail", "a", "b"), ("sail", "b", "c"))
    assert len(state_graph(DOMAIN, PROBLEM).edges) == 2
    assert "(fare a c) is undefined" in find_plan_violation(DOMAIN, PROBLEM, (("sail", "a", "c"),))


def test_problem_without_function_values_or_metric_ignores_costs():
    problem = parse_problem(PROBLEM_TEXT.replace("(= (fare a b) 1) (= (fare b c) 1)", ""), DOMAIN)
    assert plan(DOMAIN, problem).plan == (("sail", "a", "c"),)


def test_stuck_is_not_a_refutation():
    with pytest.raises(Stuck) as caught:
        plan(DOMAIN, PROBLEM, width=0)
    assert not isinstance(caught.value, Refuted)
