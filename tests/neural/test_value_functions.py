import io
import json
import random
import subprocess
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_tasks import compute_depths, generate_tasks, satisfies
lazy import torch

import strips_learn as sl
from strips_learn.model import Literal, Problem
from strips_learn.model.strips import bind_atom
from strips_learn.neural import distances, encoding
from strips_learn.neural.distances import propagate_roles
from strips_learn.neural.encoding import StateEncoder
from strips_learn.neural.examples import collect_examples
from strips_learn.neural.pruned_task import SymmetryPrunedTask
from strips_learn.neural.signature import Signature
from strips_learn.state_space.plan_validation import find_plan_violation
from strips_learn.utils.deadline import Deadline
lazy from strips_learn.neural import training
lazy from strips_learn.neural.network import ValueFunction
lazy from strips_learn.neural.planning import solve_with_value_function

DOMAIN = """
(define (domain courier) (:requirements :typing) (:types site parcel)
 (:predicates (road ?a ?b - site) (courier-at ?a - site) (at ?p - parcel ?a - site) (held ?p - parcel) (free))
 (:action walk :parameters (?a ?b - site) :precondition (and (courier-at ?a) (road ?a ?b))
  :effect (and (courier-at ?b) (not (courier-at ?a))))
 (:action take :parameters (?p - parcel ?a - site) :precondition (and (courier-at ?a) (at ?p ?a) (free))
  :effect (and (held ?p) (not (at ?p ?a)) (not (free))))
 (:action leave :parameters (?p - parcel ?a - site) :precondition (and (courier-at ?a) (held ?p))
  :effect (and (at ?p ?a) (free) (not (held ?p)))))
"""
GRIPPER_PROBLEMS = sorted((Path(__file__).parents[2] / "domains/gripper/train").glob("*.pddl"))
GRIPPER = Path(__file__).parents[2] / "domains/gripper/domain.pddl"


def create_problem(site_count, parcel_count, seed=0):
    """Return a problem on a line of sites."""
    rng, sites = random.Random(seed), [f"s{index}" for index in range(site_count)]
    trips = {f"p{index}": rng.sample(sites, 2) for index in range(parcel_count)}
    init = {("free",), ("courier-at", rng.choice(sites)), *(("at", name, trips[name][0]) for name in trips)}
    init |= {
        ("road", *sites[index : index + 2][::sign]) for index in range(site_count - 1) for sign in (1, -1)
    }
    goal = tuple(Literal(("at", name, trips[name][1])) for name in trips)
    objects = dict.fromkeys(sites, "site") | dict.fromkeys(trips, "parcel")
    return Problem("line", objects, frozenset(init), goal)


TRAINING_PROBLEMS = [create_problem(*sizes) for sizes in [(3, 1), (3, 2), (4, 1), (4, 2), (5, 2), (7, 3)]]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    (path := tmp_path_factory.mktemp("courier")).joinpath("domain.pddl").write_text(DOMAIN)
    return path


@pytest.fixture(scope="module")
def domain(directory):
    return sl.read_domain(directory / "domain.pddl")


@pytest.fixture(scope="module")
def learned(directory, domain):
    return sl.learn_value_function(domain, TRAINING_PROBLEMS, out=directory / "weights", max_steps=200)


@pytest.fixture
def weights_path(directory, learned):
    return directory / "weights"


def create_random_network(domain, feature_keys=()):
    torch.manual_seed(0)
    network = ValueFunction(Signature(domain), np.unique(np.array(feature_keys, np.int64)))
    torch.nn.init.normal_(network.feature_shift)
    return network


def encode_initial_state(domain, problem):
    task = SymmetryPrunedTask(domain, problem)
    actions = task.list_applicable_actions(task.initial, kept_objects=problem.objects)
    return actions, StateEncoder(Signature(domain), task).encode(task.initial, actions)


def test_greedy_policy_generalizes_to_paths_longer_than_the_receptive_field(domain, learned, weights_path):
    assert (learned.solved, learned.checked, learned.problem_count, learned.step_count) == (1, 1, 5, 200)
    problem = create_problem(40, 6)
    solution = sl.plan(domain, problem, width=0, value_function=weights_path)
    assert (solution.search, solution.cost) == ("value function, greedy", len(solution.plan))
    assert find_plan_violation(domain, problem, solution.plan) is None
    assert sl.plan(domain, problem, width=0, value_function=learned).plan == solution.plan


@given(generate_tasks(), st.randoms())
def test_outputs_are_invariant_under_renaming_of_objects(task, rng):
    domain, problem = task
    names = dict(zip(problem.objects, rng.sample("uvwxyz", len(problem.objects)), strict=True))
    renamed = Problem(
        problem.name,
        dict(sorted((names[name], type_name) for name, type_name in problem.objects.items())),
        frozenset(bind_atom(atom, names) for atom in problem.init),
        tuple(Literal(bind_atom(atom, names), positive) for atom, positive in problem.goal),
    )
    actions, original = encode_initial_state(domain, problem)
    renamed_actions, renamed_encoding = encode_initial_state(domain, renamed)
    network = create_random_network(domain, original.features[:, 1])
    values, advantages = network.evaluate([original, renamed_encoding])
    assert values[0] == pytest.approx(values[1], abs=1e-4)
    expected = {bind_atom(action, names): advantages[index] for index, action in enumerate(actions)}
    assert dict(zip(renamed_actions, advantages[len(actions) :], strict=True)) == pytest.approx(
        expected, abs=1e-4
    )


@given(generate_tasks())
def test_search_with_untrained_weights_is_sound_and_complete(task):
    domain, problem = task
    if any(satisfies(state, problem.goal) for state in compute_depths(domain, problem)):
        solution = solve_with_value_function(create_random_network(domain), problem, Deadline())
        assert find_plan_violation(domain, problem, solution.plan) is None
    else:
        with pytest.raises(sl.Refuted):
            solve_with_value_function(create_random_network(domain), problem, Deadline())


def test_search_takes_over_where_the_greedy_policy_is_stuck(domain):
    network, problem = create_random_network(domain), create_problem(5, 1)
    with torch.no_grad():
        network.schema_shift[[schema.name for schema in network.signature.schemas].index("take")] = 1e3
        for parameter in network.advantage.parameters():
            parameter.copy_(-parameter.abs() if len(parameter) == 1 else parameter.abs())
    with pytest.raises(sl.Stuck, match="stuck at width 0"):
        solve_with_value_function(network, problem, Deadline(), 0)
    for width, method in (2, "lookahead"), (None, "best-first"):
        solution = solve_with_value_function(network, problem, Deadline(), width)
        assert solution.search == f"value function, {method}"
        assert find_plan_violation(domain, problem, solution.plan) is None


def test_actions_on_surplus_interchangeable_objects_are_omitted(domain):
    parcels = [f"p{index}" for index in range(9)]
    init = frozenset({("free",), ("courier-at", "a"), *(("at", name, "a") for name in parcels)})
    goal = tuple(Literal(("at", name, "c" if name == "p8" else "b")) for name in parcels)
    objects = dict.fromkeys("abc", "site") | dict.fromkeys(parcels, "parcel")
    task = SymmetryPrunedTask(domain, Problem("depot", objects, init, goal))
    actions = task.list_applicable_actions(task.initial)
    assert len(actions) == 3 and ("take", "p8", "a") in actions


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=14))
def test_roles_propagate_along_the_transitive_closure(edges):
    sources, targets = np.array(edges, int).reshape(-1, 2).T
    expected = np.zeros((10, 10), bool)
    expected[targets, sources] = True
    for _ in range(4):
        expected |= expected @ expected
    assert (propagate_roles(np.eye(10, dtype=bool), sources, targets) == expected).all()


def test_equal_seeds_give_equal_files(domain, tmp_path):
    for index, seed in enumerate([1, 1, 2]):
        sl.learn_value_function(
            domain, TRAINING_PROBLEMS[:2], out=tmp_path / str(index), max_steps=2, seed=seed
        )
    first, second, third = ((tmp_path / name).read_bytes() for name in "012")
    assert first == second != third


def test_interruption_keeps_the_checkpoint_with_the_best_coverage(domain, tmp_path, monkeypatch):
    coverages = iter([1, 0])
    monkeypatch.setattr(training, "count_solved", lambda *_: next(coverages))

    def interrupt(text):
        if text.startswith("step 12 "):
            raise KeyboardInterrupt

    path = tmp_path / "weights"
    result = sl.learn_value_function(
        domain, TRAINING_PROBLEMS[:2], out=path, max_steps=20, progress=interrupt
    )
    assert (result.stopped, result.checkpoint_step, result.step_count) == ("interrupted", 2, 12)
    assert sl.plan(domain, TRAINING_PROBLEMS[0], value_function=path).plan


@given(generate_tasks())
def test_each_alive_example_has_a_best_action_and_best_actions_are_safe(task):
    domain, problem = task
    groups = collect_examples(Signature(domain), [problem], random.Random(0), Deadline(), lambda text: None)
    is_goal = [satisfies(state, problem.goal) for state in compute_depths(domain, problem)]
    assert groups or is_goal[0] or not any(is_goal)
    for example in chain(*groups):
        assert example.is_best.any() != example.is_dead_end
        assert example.is_safe[example.is_best].all()


def test_large_problems_are_labelled_by_the_planner(domain):
    result = sl.learn_value_function(domain, [problem := create_problem(8, 4)], max_steps=1)
    assert result.example_count == len(sl.plan(domain, problem).plan) and not result.is_held_out


def test_problem_with_only_goal_states_gives_no_result(domain):
    problem = replace(create_problem(3, 1), goal=(Literal(("road", "s0", "s1")),))
    with pytest.raises(sl.Undecided, match="no problem to learn from"):
        sl.learn_value_function(domain, [problem], max_steps=1)


def test_learned_domain_is_accepted():
    model = sl.learn_domain([sl.explore(name).graph for name in ("gripper(2)", "gripper(3)")], jobs=1)
    problems = [instance.problem for instance in model.instances]
    result = sl.learn_value_function(model.domain, problems, max_steps=40)
    assert sl.plan(model.domain, problems[1], width=0, value_function=result).plan


def test_other_domain_is_refused_but_a_reordered_one_is_not(domain, learned, weights_path):
    problem = create_problem(5, 2)
    for value_function in weights_path, learned:
        with pytest.raises(sl.InputError, match="trained for domain courier, not post"):
            sl.plan(replace(domain, name="post"), problem, value_function=value_function)
        with pytest.raises(sl.InputError, match="a domain courier with other actions"):
            sl.plan(replace(domain, schemas=domain.schemas[1:]), problem, value_function=value_function)
    reordered = replace(
        domain, schemas=domain.schemas[::-1], predicates=dict(reversed(domain.predicates.items()))
    )
    first, second = (
        sl.plan(item, problem, width=0, value_function=weights_path) for item in (domain, reordered)
    )
    assert first.plan == second.plan


def replace_array(content, name, transform):
    arrays = dict(np.load(io.BytesIO(content)))
    np.savez(buffer := io.BytesIO(), **arrays | {name: transform(arrays[name])})
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda content: b"", "not a value function"),
        (lambda content: content[:5000], "damaged"),
        (lambda content: content[:5000] + bytes(9) + content[5009:], "damaged"),
        (lambda content: replace_array(content, "header", lambda _: np.array([print], object)), "damaged"),
        (lambda content: replace_array(content, "input.weight", lambda array: array[1:]), "damaged"),
        (lambda content: replace_array(content, "input.bias", lambda array: array * np.nan), "not a finite"),
        (
            lambda content: replace_array(
                content, "header", lambda text: json.dumps(json.loads(text.item()) | {"format_version": 99})
            ),
            "format_version is 99",
        ),
    ],
)
def test_corrupt_file_is_refused(domain, weights_path, tmp_path, corrupt, message):
    (path := tmp_path / "corrupt").write_bytes(corrupt(weights_path.read_bytes()))
    with pytest.raises(sl.InputError, match=f"corrupt: .*{message}"):
        sl.plan(domain, create_problem(3, 1), value_function=path)


def test_commands_train_and_plan(cli, tmp_path):
    output = cli("learn-value-function", GRIPPER, *GRIPPER_PROBLEMS, "--out", "weights", "--max-steps", 5)
    assert "of 1 held-out problems" in output.stdout and not output.stderr
    arguments = "plan", GRIPPER, GRIPPER_PROBLEMS[0], "--value-function", "weights", "--out"
    assert json.loads(cli(*arguments, "plan.txt", "--json").stdout)["search"].startswith("value function")
    assert "would replace an input" in cli(*arguments, "weights", status=2).stderr
    assert "cannot be combined" in cli(*arguments, "plan.txt", "--iw", status=2).stderr


SCRIPT_WITHOUT_TORCH = """
import inspect, sys
import strips_learn as sl
from strips_learn.cli import main

domain, problem = sys.argv[1:]
inspect.signature(sl.plan), inspect.signature(sl.learn_value_function)
main(["--help"], standalone_mode=False)
sl.plan(domain, problem, sl.learn_sketch(domain, [problem], 1))
assert "torch" not in sys.modules
sys.modules["torch"] = None
for options in ["learn-value-function"], ["plan", "--value-function", "weights"]:
    assert main([*options, domain, problem, "--out", "output"], standalone_mode=False) == 2
"""


def test_only_value_functions_import_torch_and_they_name_the_extra(tmp_path):
    command = [sys.executable, "-c", SCRIPT_WITHOUT_TORCH, GRIPPER, GRIPPER_PROBLEMS[0]]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("pip install '.[neural]'") == 2
    assert not list(tmp_path.iterdir())


def test_local_distances_and_merged_nodes_do_not_change_the_outputs(domain, learned, monkeypatch):
    problems = [create_problem(30, 3, seed) for seed in range(6)]
    encodings = [encode_initial_state(domain, problem)[1] for problem in problems]
    monkeypatch.setattr(distances, "MIN_LARGE_GRAPH_SIZE", 0)
    monkeypatch.setattr(
        encoding,
        "_merge_isolated_objects",
        lambda inputs, _: (*[np.arange(len(inputs))] * 2, np.ones(len(inputs), int)),
    )
    references = [encode_initial_state(domain, problem)[1] for problem in problems]
    assert len(encodings[0].inputs) < len(references[0].inputs)
    for actual, expected in zip(*map(learned.network.evaluate, (encodings, references)), strict=True):
        assert actual == pytest.approx(expected, abs=1e-3)
