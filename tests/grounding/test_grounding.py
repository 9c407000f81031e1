import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tasks import compute_depths, compute_successors, generate_tasks, satisfies

from strips_learn.errors import InputError, OutOfTime
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.grounding.task import ground_task
from strips_learn.model import Problem
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.state_space.plan_validation import find_plan_violation
from strips_learn.utils.bitsets import build_bitset, find_lowest_bit, list_bits, pack_bits
from strips_learn.utils.deadline import Deadline


@given(st.sets(st.integers(0, 3000), min_size=1) | st.just(set(range(5, 3000, 7))))
def test_bit_sets_hold_their_members(positions):
    bits = build_bitset(positions)
    assert (list_bits(bits), find_lowest_bit(bits)) == (sorted(positions), min(positions))
    assert int.from_bytes(pack_bits(bits), "little") == bits


@settings(max_examples=200)
@given(generate_tasks())
def test_ground_task_has_the_transitions_and_goals_of_the_lifted_one(lifted):
    task = ground_task(*lifted)
    for state in compute_depths(*lifted):
        actual = {
            action: task.decode_state(new) | task.static
            for action, new in task.get_successors(task.encode_state(state))
        }
        assert actual == compute_successors(*lifted, state)
        assert task.is_goal(task.encode_state(state)) == satisfies(state, task.problem.goal)


def test_atom_both_added_and_deleted_stays_true():
    domain = parse_domain(
        "(define (domain d) (:predicates (lit)) (:action a :effect (and (lit) (not (lit)))))"
    )
    task = ground_task(domain, parse_problem("(define (problem p) (:init (lit)))", domain))
    assert task.get_successors(task.initial) == [(("a",), task.initial)]


def test_problem_with_too_many_ground_actions_is_refused():
    text = "(define (domain d) (:predicates (p)) (:action a :parameters (?x ?y) :effect (p)))"
    problem = Problem("huge", {f"o{number}": "object" for number in range(3000)}, frozenset())
    with pytest.raises(InputError, match="action a passes the limit of 5,000,000 ground actions"):
        ground_task(parse_domain(text), problem)


def test_grounding_stops_at_the_deadline():
    with pytest.raises(OutOfTime, match="grounding"):
        ground_task(load_builtin_domain("gripper"), generate_builtin_problem("gripper"), Deadline(0))


@given(generate_tasks(), st.randoms(use_true_random=True))
def test_walk_is_a_valid_plan_exactly_if_it_ends_in_a_goal(lifted, random):
    state, plan = lifted[1].init, []
    while len(plan) < 4 and (options := compute_successors(*lifted, state)):
        plan.append(random.choice(sorted(options)))
        state = options[plan[-1]]
    assert (find_plan_violation(*lifted, tuple(plan)) is None) == satisfies(state, lifted[1].goal)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (("fly", "c1-1"), "step 1, (fly c1-1), is not an action"),
        (("move", "c1-1"), "is not an action"),
        (("move", "p1", "c1-1"), "p1 is not of type cell"),
        (("drop", "p1", "c1-1"), "needs (holding p1)"),
    ],
)
def test_invalid_step_is_named_with_its_cause(step, message):
    domain = load_builtin_domain("delivery")
    problem = Problem("p", {"p1": "package", "c1-1": "cell"}, frozenset({("agent-at", "c1-1")}))
    assert message in find_plan_violation(domain, problem, (step,))
