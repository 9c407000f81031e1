from collections import Counter

import pytest
from known_models import build_known_model

from strips_learn.grounding.invariants import find_invariants
from strips_learn.simulators.domains import GENERATORS


def describe_invariants(*calls):
    return {invariant.text for invariant in find_invariants(build_known_model(*calls))}


def test_delivery_has_its_three_invariants():
    assert describe_invariants("delivery(1,3,2)") == {
        "exactly one (agent-at _) holds",
        "exactly one of (hand-empty), (holding _) holds",
        "each package ?x has exactly one of (at ?x _), (holding ?x)",
    }


def test_functional_predicate_is_described_by_its_type():
    assert "each disc has exactly one on: (on ?x _)" in describe_invariants("hanoi(3,3)")


def test_invariant_must_hold_in_every_graph():
    assert (
        len(describe_invariants("sokoban(1,7,1)") - describe_invariants("sokoban(1,7,1)", "sokoban(1,7,2)"))
        == 1
    )


@pytest.mark.parametrize("name", GENERATORS)
def test_no_node_has_two_members_of_a_group(name):
    model = build_known_model(name)
    for invariant in find_invariants(model):
        parts = {part.predicate: part for part in invariant.parts if part.positive}
        for state in model.instances[0].states:
            counts = Counter(parts[atom[0]].get_key(atom) for atom in state if atom[0] in parts)
            assert set(counts.values()) <= {1}, invariant.text
