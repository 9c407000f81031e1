"""Trajectories whose state never changes: plans without recorded states, and logs of failed actions."""

import pytest
from random_trajectories import get_literals, write_steps

from strips_learn import InputError, learn_domain

ROAD = " ".join(f"(next c{index} c{index + 1})" for index in range(9))


def write_frozen(path, state, actions):
    return write_steps(path, state, *(item for action in actions for item in (action, state)))


def list_drives(has_arguments, car):
    return [f"drive {car} c{index} c{index + 1}" if has_arguments else "drive" for index in range(8)]


@pytest.fixture(params=[False, True])
def has_arguments(request):
    return request.param


@pytest.fixture
def paths(tmp_path, has_arguments):
    """A recorded step of a red car, and a plan of a red car."""
    start, end = (f"(at a {cell}) (red a) {ROAD}" for cell in ("c0", "c1"))
    drives = list_drives(has_arguments, "a")
    return [
        write_steps(tmp_path / "run", start, drives[0], end),
        write_frozen(tmp_path / "plan", start, drives),
    ]


def test_plan_without_states_is_listed_in_the_proof(paths):
    with pytest.warns(UserWarning, match="plans without states: .*plan:3$"):
        model = learn_domain(paths)
    assert model.proof.assumptions[-1].endswith("plan:3")
    assert "(red ?x1)" in get_literals(model, "drive")[0]


def test_plan_refutes_a_precondition_that_held_by_accident(tmp_path, paths, has_arguments):
    outside, inside = f"(at a c1) (red a) {ROAD}", f"(in a c1) (red a) {ROAD}"
    suffix = " a c1" * has_arguments
    garage = write_steps(tmp_path / "garage", outside, f"enter{suffix}", inside, f"leave{suffix}", outside)
    suffix = " b c8" * has_arguments
    actions = [*list_drives(has_arguments, "b"), f"enter{suffix}", f"leave{suffix}"]
    other = write_frozen(tmp_path / "other", f"(at b c0) {ROAD}", actions)
    with pytest.warns(UserWarning, match="other:3"):
        model = learn_domain([*paths, garage, other])
    assert get_literals(model, "drive")[0] == {"(at ?x1 ?x2)", "(next ?x2 ?x3)"}


def test_log_of_failed_actions_is_kept_beside_a_plan(tmp_path, paths, has_arguments):
    state = f"(at a c0) (red a) (broken a) {ROAD}"
    failures = write_frozen(tmp_path / "failures", state, list_drives(has_arguments, "a")[:1] * 8)
    with pytest.warns(UserWarning, match="plan:3$"):
        model = learn_domain([failures, *paths])
    assert "(not (broken ?x1))" in get_literals(model, "drive")[0]


def test_contradictory_failures_that_are_no_plan_are_refused(tmp_path, has_arguments):
    action = "press a" if has_arguments else "press"
    run = write_steps(tmp_path / "run", "(off a)", action, "(lit a)")
    with pytest.raises(InputError, match=r"run:3: .* contradicts .*failures:3"):
        learn_domain([run, write_frozen(tmp_path / "failures", "(off a)", [action] * 8)])
