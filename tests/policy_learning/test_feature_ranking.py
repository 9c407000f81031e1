from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from strips_learn.policy_learning.feature_ranking import (
    ProgressMeasure,
    RankingBeamSearch,
    build_ranking_rules,
)
from strips_learn.policy_learning.pair_constraints import SubgoalChoice
from strips_learn.policy_learning.sieve_termination import find_unproven_rules
from strips_learn.utils.bitsets import build_bitset
from strips_learn.utils.deadline import Deadline


def find_ranking(costs, pairs, states):
    """Each of `pairs` lists how each feature changes: by 1, 0 or -1. A state lists (good, bad) choices."""

    def get_changes(pair):
        return tuple(
            build_bitset([feature for feature, delta in enumerate(pairs[pair]) if delta == direction])
            for direction in (1, -1)
        )

    choices = [
        [SubgoalChoice(build_bitset(list(good)), build_bitset(list(bad))) for good, bad in state]
        for state in states
    ]
    return RankingBeamSearch(costs, get_changes, choices, Deadline()).find_ranking()


def makes_progress(ranking, deltas):
    return [deltas[feature] * (1 if is_increasing else -1) for feature, is_increasing in ranking] > [0] * len(
        ranking
    )


def is_ranking(ranking, pairs, states):
    good = {pair for pair, deltas in enumerate(pairs) if makes_progress(ranking, deltas)}
    return all(any(required <= good and not bad & good for required, bad in state) for state in states)


def test_a_later_feature_may_be_undone_when_an_earlier_one_improves():
    ranking = find_ranking([1, 2, 9], [(-1, 1, 1), (1, 0, 1)], [[({0}, ())], [({1}, ())]])
    assert ranking == (ProgressMeasure(1, True), ProgressMeasure(0, True))


def test_steps_that_undo_each_other_have_no_ranking():
    assert find_ranking([1, 1], [(1, -1), (-1, 1)], [[({0}, ())], [({1}, ())]]) is None


def test_a_step_into_a_dead_end_is_no_progress():
    assert find_ranking([1, 5], [(1, 1), (1, 0)], [[({0}, {1})]]) == (ProgressMeasure(1, True),)


@st.composite
def state_choices(draw):
    """As in PairConstraints, later choices forbid more pairs, and never one that they require."""
    order = draw(st.permutations(range(6)))
    depths = sorted(draw(st.lists(st.integers(0, 2), min_size=1, max_size=3)))
    return [
        (draw(st.sets(st.sampled_from(order[d:]), min_size=1, max_size=2)), set(order[:d])) for d in depths
    ]


@given(
    st.lists(st.tuples(*[st.integers(-1, 1)] * 3), min_size=6, max_size=6),
    st.lists(state_choices(), max_size=4),
)
def test_a_ranking_found_gives_each_state_a_subgoal(pairs, states):
    ranking = find_ranking([1, 2, 3], pairs, states)
    if ranking is None:
        assert not any(is_ranking([measure], pairs, states) for measure in product(range(3), (True, False)))
    else:
        assert is_ranking(ranking, pairs, states)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=3))
def test_the_rules_of_a_ranking_accept_exactly_progress_and_pass_sieve(measure_flags):
    ranking = [
        ProgressMeasure(feature, is_increasing) for feature, (is_increasing, _) in enumerate(measure_flags)
    ]
    booleans = [boolean for _, boolean in measure_flags]
    rules = build_ranking_rules(ranking, booleans)
    assert not find_unproven_rules(rules)
    for before, after in product(product(*(range(3 - boolean) for boolean in booleans)), repeat=2):
        deltas = [new - old for old, new in zip(before, after, strict=True)]
        assert any(rule.accepts(before, after) for rule in rules) == makes_progress(ranking, deltas)
