"""The execution loop, on a successor generator and a policy that do not use grounding."""

import pytest

from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.search.policy import execute_policy
from strips_learn.state_space.expansion import enumerate_states


class ChainGenerator:
    """A state is the index of the current cell, and an action is the index of the target cell."""

    domain = parse_domain("""(define (domain chain) (:predicates (at ?x) (next ?x ?y))
        (:action move :parameters (?x ?y) :precondition (and (at ?x) (next ?x ?y))
          :effect (and (not (at ?x)) (at ?y))))""")
    problem = parse_problem(
        "(define (problem p) (:objects c0 c1 c2) (:init (at c0) (next c0 c1) (next c1 c2)) (:goal (at c2)))",
        domain,
    )
    initial = 0

    def list_applicable_actions(self, state):
        return [] if self.is_goal(state) else [state + 1]

    def apply_action(self, state, action):
        return action

    def is_goal(self, state):
        return state == 2

    def decode_action(self, action):
        return "move", f"c{action - 1}", f"c{action}"


class ScriptedPolicy:
    def __init__(self, *decisions):
        self.decisions = decisions

    def reset(self):
        self.remaining = iter(self.decisions)

    def select_actions(self, state):
        return next(self.remaining)


@pytest.mark.parametrize(("decisions", "expected"), [([[1], [2]], [(1, 1), (2, 2)]), ([[1, 2]], [(1, 2)])])
def test_each_execution_resets_the_policy_and_reports_its_decisions(decisions, expected):
    policy, reports = ScriptedPolicy(*decisions), []
    for _ in range(2):
        plan = execute_policy(ChainGenerator(), policy, lambda *counts: reports.append(counts))
        assert plan == (("move", "c0", "c1"), ("move", "c1", "c2"))
    assert reports == expected * 2


def test_invalid_plan_is_not_returned():
    with pytest.raises(AssertionError, match=r"step 1, \(move c1 c2\), needs \(at c1\)"):
        execute_policy(ChainGenerator(), ScriptedPolicy([2]))


def test_states_of_any_generator_are_enumerated():
    assert enumerate_states(ChainGenerator(), int, 3, None) == ([0, 1, 2], [[1], [2], []], [[1], [2], []])
