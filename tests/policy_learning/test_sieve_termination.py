from itertools import product

import networkx
from hypothesis import given, settings
from hypothesis import strategies as st

from strips_learn.model.rules import Effect, Rule
from strips_learn.policy_learning.sieve_termination import find_unproven_rules

ANY, SAME, UP, DOWN = Effect.ANY, Effect.SAME, Effect.UP, Effect.DOWN
CONDITIONS = st.tuples(*[st.sampled_from([None, True, False])] * 3)
EFFECTS = st.tuples(*[st.sampled_from([*Effect, SAME, SAME, DOWN, UP])] * 3)


def build_rule(*effects, conditions=(None, None)):
    return Rule(conditions, effects)


def test_nested_loops_terminate():
    assert not find_unproven_rules([build_rule(DOWN, ANY), build_rule(SAME, DOWN)])


def test_a_count_that_only_increases_terminates():
    assert not find_unproven_rules([build_rule(UP, ANY)])


def test_rules_that_undo_each_other_are_named():
    assert find_unproven_rules([build_rule(DOWN, ANY), build_rule(SAME, DOWN), build_rule(SAME, UP)]) == [
        1,
        2,
    ]


def test_disjoint_conditions_make_opposed_rules_terminate():
    assert not find_unproven_rules(
        [build_rule(SAME, UP, conditions=(True, None)), build_rule(SAME, DOWN, conditions=(False, None))]
    )


@given(st.lists(st.builds(Rule, CONDITIONS, EFFECTS), min_size=1, max_size=4))
@settings(max_examples=200)
def test_proved_rules_have_no_cycle_among_concrete_values(rules):
    if not find_unproven_rules(rules):
        pairs = product(product(range(3), repeat=3), repeat=2)
        graph = networkx.DiGraph([pair for pair in pairs if any(rule.accepts(*pair) for rule in rules)])
        assert networkx.is_directed_acyclic_graph(graph)
