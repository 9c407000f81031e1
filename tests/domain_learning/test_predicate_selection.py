from strips_learn.domain_learning.predicate_selection import select_candidates
from strips_learn.utils.deadline import Deadline

COSTS = {"a": 1, "b": 2, "c": 4, "d": 8}


def select_hitting_set(constraints, **options):
    def generate_violated(selection):
        return [constraint for constraint in constraints if set(constraint).isdisjoint(selection)][:1]

    return set(select_candidates(lambda name: [COSTS[name]], [generate_violated], Deadline(), **options))


def test_selection_has_minimum_cost():
    assert select_hitting_set(["ac", "bc"]) == {"a", "b"}


def test_dependencies_count_towards_the_cost():
    assert select_hitting_set(["ac", "bc"], get_dependencies=lambda name: "d" * (name == "a")) == {"c"}


def test_conflicting_candidates_are_not_selected_together():
    def find_conflicts(selection):
        return ["ab"] if {"a", "b"} <= set(selection) else []

    assert select_hitting_set(["ac", "bc"], find_conflicts=find_conflicts) == {"c"}
