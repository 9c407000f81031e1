import time
from dataclasses import replace
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st
from known_models import assert_exact, build_known_model

from strips_learn.model import Literal
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.goal_inference import add_goals, get_goal_status, infer_goal

DELIVERY = build_known_model("delivery(1,3,2)")
BLOCKS = build_known_model("blocks(3)")


def mark_goals(model, goals):
    (instance,) = model.instances
    graph = replace(instance.graph, goals=goals if goals is None else frozenset(goals))
    return replace(model, instances=(replace(instance, graph=graph),))


def find_satisfying_nodes(model, literals):
    states = enumerate(model.instances[0].states)
    return {node for node, state in states if all((atom in state) == positive for atom, positive in literals)}


def test_goal_holds_in_exactly_the_marked_nodes():
    model = add_goals(DELIVERY)
    (instance,) = model.instances
    assert [atom[0] for atom, _ in instance.problem.goal] == ["at", "at"]
    assert find_satisfying_nodes(model, instance.problem.goal) == instance.graph.goals
    assert_exact(model)


def test_negative_literal_is_used_only_if_atoms_are_insufficient():
    model = mark_goals(DELIVERY, find_satisfying_nodes(DELIVERY, [Literal(("hand-empty",), False)]))
    assert infer_goal(model.instances[0], model.domain) == (Literal(("hand-empty",), False),)


def test_status_says_why_there_is_no_goal():
    cases = {"unmarked": None, "unseen": [], "inexpressible": range(1, 45), "found": range(45)}
    for status, goals in cases.items():
        (instance,) = add_goals(mark_goals(DELIVERY, goals)).instances
        assert (get_goal_status(instance), instance.problem.goal) == (status, ())


@settings(max_examples=100)
@given(st.sets(st.integers(0, 12), min_size=1, max_size=4))
def test_goal_is_as_small_as_exhaustive_search_finds(goals):
    (instance,) = mark_goals(BLOCKS, goals).instances
    atoms = sorted(frozenset().union(*instance.states))
    literals = [Literal(atom, sign) for sign in (True, False) for atom in atoms]
    literals = [literal for literal in literals if goals <= find_satisfying_nodes(BLOCKS, [literal])]
    found = infer_goal(instance, BLOCKS.domain)
    for candidates in ([literal for literal in literals if literal.positive], literals):
        if find_satisfying_nodes(BLOCKS, candidates) == goals:
            subsets = (
                subset for size in range(len(candidates) + 1) for subset in combinations(candidates, size)
            )
            assert len(found) == len(
                next(subset for subset in subsets if find_satisfying_nodes(BLOCKS, subset) == goals)
            )
            assert set(found) <= set(candidates)
            assert find_satisfying_nodes(BLOCKS, found) == goals
            return
    assert found is None


def test_goal_is_exact_if_the_time_limit_interrupts_minimization(monkeypatch):
    monkeypatch.setattr("strips_learn.utils.deadline.GRACE_SECONDS", 0)
    monkeypatch.setattr(
        "strips_learn.verification.goal_inference.find_minimum_cover", lambda *_: time.sleep(600)
    )
    (instance,) = mark_goals(BLOCKS, [0]).instances
    goal = infer_goal(instance, BLOCKS.domain, Deadline(0))
    assert find_satisfying_nodes(BLOCKS, goal) == {0}
    assert all(find_satisfying_nodes(BLOCKS, subset) != {0} for subset in combinations(goal, len(goal) - 1))
