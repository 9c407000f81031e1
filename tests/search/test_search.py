from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_tasks import compute_depths, generate_tasks, satisfies

from strips_learn.api.planning import plan
from strips_learn.errors import Refuted, TooManyStates
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.formats.rules import parse_rules
from strips_learn.grounding.task import ground_task
from strips_learn.model import Literal
from strips_learn.search import iterated_width
from strips_learn.search.planner import solve_problem
from strips_learn.search.serialized_width import solve_task
from strips_learn.search.solution import Stuck
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.utils.bitsets import list_bits
from strips_learn.utils.deadline import Deadline


def load_task(name, *arguments, **options):
    return load_builtin_domain(name), generate_builtin_problem(name, *arguments, **options)


def compute_optimal_length(domain, problem):
    lengths = [
        depth for state, depth in compute_depths(domain, problem).items() if satisfies(state, problem.goal)
    ]
    return min(lengths, default=None)


def assert_visits_exactly_the_novel_states(task, width):
    search, visited = iterated_width.WidthSearch(task, Deadline()), []
    assert search.run_fixed_width(task.initial, width, lambda state, actions: visited.append(state)) is None

    def collect_tuples(state):
        true = list_bits(search.literals.encode_state(state))
        return {group for size in range(1, width + 1) for group in combinations(true, size)}

    expected, seen = [task.initial], collect_tuples(task.initial)
    for state in expected:
        for _, successor in task.get_successors(state):
            if not collect_tuples(successor) <= seen:
                seen |= collect_tuples(successor)
                expected.append(successor)
    assert visited == expected


@settings(max_examples=200)
@given(generate_tasks(), st.integers(0, 4))
def test_iw_keeps_exactly_the_novel_states_of_random_tasks(lifted, width):
    assert_visits_exactly_the_novel_states(ground_task(*lifted), width)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["blocks-arm", "delivery", "hanoi", "lights"])
def test_iw_keeps_exactly_the_novel_states(name, width):
    assert_visits_exactly_the_novel_states(ground_task(*load_task(name)), width)


@settings(max_examples=200)
@given(generate_tasks())
def test_default_search_finds_a_plan_exactly_if_there_is_one(lifted):
    if (length := compute_optimal_length(*lifted)) is None:
        with pytest.raises(Refuted, match="has no plan"):
            solve_problem(*lifted, Deadline())
    else:
        assert len(solve_problem(*lifted, Deadline()).plan) >= length


@settings(max_examples=100)
@given(generate_tasks())
def test_iw_of_unbounded_width_is_complete(lifted):
    try:
        is_solved = solve_task(ground_task(*lifted), Deadline(), width=1000, serialize=False) is not None
    except Refuted, Stuck:
        is_solved = False
    assert is_solved == (compute_optimal_length(*lifted) is not None)


def test_one_package_has_width_two():
    delivery = load_task("delivery", 3, 3, 1, seed=1)
    with pytest.raises(Stuck, match=r"width 1.* subproblem 1, from the initial state.* \(at p1 "):
        plan(*delivery, width=1)
    solution = plan(*delivery, width=2)
    assert (solution.search, solution.width, len(solution.plan)) == (
        "IW",
        2,
        compute_optimal_length(*delivery),
    )


def test_siw_solves_what_plain_iw_cannot():
    gripper = load_task("gripper", 6)
    with pytest.raises(Stuck):
        plan(*gripper, width=2, serialize=False)
    solution = plan(*gripper, width=2)
    assert (solution.search, solution.subproblems) == ("SIW", 6)


@pytest.mark.parametrize("seed", range(5))
def test_siw_builds_a_tower_from_the_bottom(seed):
    assert plan(*load_task("blocks-arm", 6, "tower", seed=seed), width=2).search == "SIW"


def test_deleting_a_forbidden_atom_is_novel():
    domain = parse_domain("""(define (domain d) (:predicates (locked) (shut) (out))
        (:action unlock :effect (not (locked)))
        (:action open :precondition (not (locked)) :effect (not (shut)))
        (:action leave :precondition (not (shut)) :effect (out)))""")
    problem = parse_problem("(define (problem p) (:init (locked) (shut)) (:goal (out)))", domain)
    assert plan(domain, problem, width=1).plan == (("unlock",), ("open",), ("leave",))


def test_siw_has_a_fallback_only_without_a_width():
    hanoi = load_task("hanoi", 3, 6)
    with pytest.raises(Stuck):
        plan(*hanoi, width=2)
    assert plan(*hanoi).search in ("goal serialization", "best-first")


def test_solved_problem_has_the_empty_plan():
    domain, problem = load_task("gripper")
    assert plan(domain, replace(problem, goal=(Literal(min(problem.init)),))).plan == ()


def test_large_width_two_subproblems_take_the_shortcut(monkeypatch):
    delivery = load_task("delivery", 5, 5, 4)
    exact = plan(*delivery, width=2)
    monkeypatch.setattr(iterated_width, "STATES_BEFORE_SHORTCUT", 10)
    assert plan(*delivery, width=2).expanded < exact.expanded


def test_state_limit_error_names_the_subproblem(monkeypatch):
    monkeypatch.setattr(iterated_width, "MAX_SEARCH_STATES", 5)
    with pytest.raises(TooManyStates, match="limit of 5 states, in subproblem 1"):
        plan(*load_task("gripper", 6), width=2)


def test_dead_end_after_a_shortcut_is_searched_again_without(monkeypatch):
    """Only full IW(2) finds the closest subgoal, by `turn`. The shortcut uses `burst`, a dead end."""
    domain = parse_domain("""(define (domain d)
        (:predicates (red) (blue) (hit) (bent) (steady) (open) (whole) (done))
        (:action red :effect (red))
        (:action blue :effect (blue))
        (:action turn :precondition (and (red) (blue)) :effect (open))
        (:action hit :precondition (whole) :effect (and (hit) (not (whole))))
        (:action steady :effect (and (steady) (not (hit)) (not (bent))))
        (:action bend :precondition (hit) :effect (bent))
        (:action burst :precondition (and (bent) (steady)) :effect (open))
        (:action finish :precondition (and (open) (whole)) :effect (done))
        (:action relax :precondition (and (steady) (done)) :effect (done)))""")
    problem = parse_problem("(define (problem p) (:init (whole)) (:goal (done)))", domain)
    rules = parse_rules("""(:policy (:booleans (open "b_nullary(open)"))
        (:rule (:conditions (:c_b_neg open)) (:effects (:e_b_pos open))))""")
    monkeypatch.setattr(iterated_width, "STATES_BEFORE_SHORTCUT", 1)
    subproblems = []
    solution = plan(domain, problem, rules, progress=lambda solved, steps: subproblems.append(solved))
    assert solution.plan == (("red",), ("blue",), ("turn",), ("finish",))
    assert subproblems == [1, 1, 2]
