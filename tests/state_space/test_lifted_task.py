from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tasks import compute_successors, generate_tasks, satisfies

from strips_learn.errors import TooManyStates
from strips_learn.model import Literal
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.state_space import lifted_successors
from strips_learn.state_space.conjunctive_query import ConjunctiveQuery, collect_variables
from strips_learn.state_space.indexed_state import IndexedState
from strips_learn.state_space.lifted_successors import LiftedSuccessorGenerator
from strips_learn.state_space.lifted_task import LiftedTask
from strips_learn.utils.deadline import Deadline

OBJECTS = ["a", "b", "c"]
ARITIES = {"p": 0, "q": 1, "r": 2, "s": 3}
ATOMS = [(name, *terms) for name, arity in ARITIES.items() for terms in product(OBJECTS, repeat=arity)]


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_query_answers_match_brute_force_after_each_update(rng):
    state = IndexedState(OBJECTS, [*rng.sample(ATOMS, 22), *(("=", name, name) for name in OBJECTS)])
    literals = [
        Literal(
            (name, *rng.choices(["?w", "?x", "?y", "?z", "a"], k=ARITIES.get(name, 2))), rng.random() < 0.7
        )
        for name in rng.choices([*ARITIES, "="], k=rng.randint(1, 4))
    ]
    variables = collect_variables(atom for atom, _ in literals)
    binding = {name: rng.choice(OBJECTS) for name in variables if rng.random() < 0.2}
    query = ConjunctiveQuery(state, literals, binding, variables)
    for atom in rng.choices(ATOMS, k=6):
        (state.remove if atom in state.atoms else state.add)(atom)
        expected = [
            values
            for values in product(*([binding[name]] if name in binding else OBJECTS for name in variables))
            if satisfies(state.atoms, literals, dict(zip(variables, values, strict=True)))
        ]
        assert sorted(row[: len(variables)] for row in query.find_rows(binding)) == expected
        for index, name in enumerate(variables):
            if name not in binding:
                found = set(state.iterate_objects(query.find_values(binding, name)))
                assert found == {values[index] for values in expected}


@settings(max_examples=200)
@given(generate_tasks(), st.randoms(use_true_random=True))
def test_lifted_successors_match_the_reference_in_any_order_of_states(task, rng):
    domain, problem = task
    generator = LiftedSuccessorGenerator(LiftedTask(domain, problem), Deadline())
    visited = {generator.initial: problem.init}
    for _ in range(8):
        state, atoms = rng.choice(list(visited.items()))
        actions, expected = (
            generator.list_applicable_actions(state),
            compute_successors(domain, problem, atoms),
        )
        assert sorted(map(generator.decode_action, actions)) == sorted(expected)
        assert generator.is_goal(state) == satisfies(atoms, problem.goal)
        for action in actions:
            successor = expected[generator.decode_action(action)]
            assert visited.setdefault(generator.apply_action(state, action), successor) == successor
    assert len(set(visited.values())) == len(visited)


@given(generate_tasks(), st.randoms(use_true_random=True))
def test_rolling_back_restores_the_state(task, rng):
    lifted = LiftedTask(*task)
    initial = set(lifted.state.atoms), lifted.state.fingerprint, list(lifted.iterate_applicable_actions())
    for _ in range(6):
        if actions := list(lifted.iterate_applicable_actions()):
            lifted.apply(rng.choice(actions))
    lifted.roll_back(0)
    assert (
        lifted.state.atoms,
        lifted.state.fingerprint,
        list(lifted.iterate_applicable_actions()),
    ) == initial


def test_state_with_too_many_successors_is_refused(monkeypatch):
    monkeypatch.setattr(lifted_successors, "MAX_APPLICABLE_ACTIONS", 1000)
    task = LiftedTask(load_builtin_domain("gripper"), generate_builtin_problem("gripper", 600))
    generator = LiftedSuccessorGenerator(task, Deadline())
    with pytest.raises(TooManyStates, match="limit of 1,000 successors"):
        generator.list_applicable_actions(generator.initial)
