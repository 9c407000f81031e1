from dataclasses import replace
from random import Random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from random_domains import generate_random_task
from random_trajectories import (
    DOMAINS,
    format_state,
    get_literals,
    read_task_files,
    sample_episodes,
    strip_arguments,
    write_rows,
    write_steps,
    write_trajectories,
)

from strips_learn import InputError, learn_domain, plan, read_domain, read_model, report, score
from strips_learn.domain_learning.lifting import step_table
from strips_learn.domain_learning.lifting.templates import generalize_template, match_template
from strips_learn.domain_learning.trajectories import instances
from strips_learn.domain_learning.trajectories.config import TrajectoryConfig
from strips_learn.domain_learning.trajectories.learner import learn_from_trajectories
from strips_learn.formats.plans import format_literal
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.formats.trajectories import read_trajectories
from strips_learn.grounding.task import ground_task
from strips_learn.model import Problem
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.object_names import find_violation

NAMES = ["blocks", "blocks-arm", "gripper", "keys", "logistics", "sokoban"]
LAMPS = """(define (domain lamps) (:requirements :typing :action-costs) (:types lamp socket)
  (:constants mains - socket)
  (:predicates (off ?l - lamp) (lit ?l - lamp) (broken ?l - lamp) (near ?thing - object ?l - lamp))
  (:functions (total-cost) - number (watts ?l - lamp) - number)
  (:action press :parameters (?target - lamp))
  (:action repair :parameters (?target - lamp)))"""


def assert_same_transitions(model, domain, problems):
    transitions = score(model, domain, problems, walks=2, plan_time_limit=0).transitions
    assert (transitions.precision, transitions.recall) == (1, 1)
    assert not any(find_violation(model.domain, model.labels, instance) for instance in model.instances)


@pytest.fixture
def lamps_signature(tmp_path):
    (path := tmp_path / "lamps.pddl").write_text(LAMPS)
    return path


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("failure_rate", [0, 0.5])
def test_arguments_give_the_true_transitions_of_larger_problems(tmp_path, name, failure_rate):
    domain, train, test = read_task_files(name)
    paths = write_trajectories(tmp_path, sample_episodes(domain, train, 100, failure_rate=failure_rate))
    assert_same_transitions(learn_domain(paths, signature=domain), domain, test)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("has_headers", [False, True])
def test_bare_names_give_the_true_transitions_of_larger_problems(tmp_path, name, has_headers):
    domain, train, test = read_task_files(name)
    episodes = sample_episodes(domain, train, 100)
    if has_headers:
        model = learn_domain(write_trajectories(tmp_path, strip_arguments(episodes)), signature=domain)
    else:
        object_types = {name: type_name for problem in train for name, type_name in problem.objects.items()}
        model = learn_domain(
            write_trajectories(tmp_path, episodes, object_types), signature=domain, names_only=True
        )
    assert_same_transitions(model, domain, test)
    if has_headers:
        assert [s.parameters for s in model.domain.schemas] == [s.parameters for s in domain.schemas]


@pytest.mark.parametrize("has_arguments", [False, True])
@given(seed=st.integers(0, 10_000))
def test_model_reproduces_every_step_of_a_random_domain(tmp_path_factory, has_arguments, seed):
    domain, problem = generate_random_task(Random(seed))
    episodes = list(filter(None, sample_episodes(domain, [problem], 20, 3, failure_rate=0.3 * has_arguments)))
    assume(any(source != target for steps in episodes for source, _, target in steps))
    episodes = episodes if has_arguments else strip_arguments(episodes)
    paths = write_trajectories(tmp_path_factory.mktemp("steps"), episodes)
    learned = learn_domain(paths, signature=replace(domain, schemas=domain.schemas * has_arguments)).domain
    for source, action, target in (step for steps in episodes for step in steps):
        task = ground_task(learned, Problem("step", problem.objects, source))
        outcomes = {
            task.decode_state(successor) | task.static
            for ground_action, successor in task.get_successors(task.initial)
            if (get_schema_label(ground_action[0]), *ground_action[1:])[: len(action)] == action
        }
        assert (outcomes or {source}) == {target} if has_arguments else target in outcomes | {source}


def test_counterexamples_correct_a_small_sample_with_sparse_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(step_table, "MAX_DENSE_KEYS", 0)
    monkeypatch.setattr(instances, "MAX_INSTANCE_STEPS", 150)
    domain, train, test = read_task_files("blocks-arm")
    paths = write_trajectories(tmp_path, strip_arguments(sample_episodes(domain, train, 100)))
    trajectories = [trajectory for path in paths for trajectory in read_trajectories(path)]
    model = learn_from_trajectories(trajectories, None, Deadline(), TrajectoryConfig(sample_steps=1))
    assert_same_transitions(model, domain, test)
    assert len(model.instances) == 2


def test_types_are_inferred_without_a_signature(tmp_path):
    domain, train, test = read_task_files("spanner")
    model = learn_domain(
        write_trajectories(tmp_path, sample_episodes(domain, train, repeats=10)), name="Shed"
    )
    assert model.domain.name == "shed"
    assert len({type_name for _, type_name in model.domain.schemas[-2].parameters}) >= 3
    assert_same_transitions(model, domain, test)


def test_failed_action_adds_the_precondition_that_forbids_it(tmp_path, lamps_signature):
    start, end = "(off a) (off b) (broken b)", "(lit a) (off b) (broken b)"
    without = learn_domain(write_steps(tmp_path / "1", start, "press a", end), signature=lamps_signature)
    assert get_literals(without, "press")[0] == {"(off ?target)"}
    model = learn_domain(
        write_steps(tmp_path / "2", start, "press b", start, "press a", end), signature=lamps_signature
    )
    assert get_literals(model, "press")[0] == {"(off ?target)", "(not (broken ?target))"}


def test_outcomes_of_one_action_become_schemas_that_exclude_each_other(tmp_path):
    path = write_steps(tmp_path / "run", "(off a)", "toggle a", "(lit a)", "toggle a", "(off a)")
    model = learn_domain(path)
    assert {frozenset(get_literals(model, f"toggle--{n}")[0]) for n in (1, 2)} == {
        frozenset({"(off ?x1)"}),
        frozenset({"(lit ?x1)"}),
    }


def test_dead_end_forbids_actions_and_reward_gives_the_goal(tmp_path):
    roads = "(road a b) (road b a) (road a c) (road c a) (hole c)"
    rows = [
        (number, f"(at {source}) {roads}", f"go {source} {target}", f"(at {target}) {roads}", *ending)
        for number, source, target, *ending in [(1, "b", "a", 0, 0), (1, "a", "c", 0, 1), (2, "a", "b", 1, 1)]
    ]
    header = ("episode", "observation", "action", "next_observation", "reward", "terminated")
    model = learn_domain(write_rows(tmp_path / "log.csv", [header, *rows]))
    assert "(not (hole ?x1))" in get_literals(model, "go")[0]
    assert list(map(format_literal, model.instances[1].problem.goal)) == ["(at b)"]


@pytest.mark.parametrize("outcome", ["(off a)", "(broken a)"])
@pytest.mark.parametrize("has_signature", [False, True])
def test_contradiction_names_both_files_and_lines(tmp_path, lamps_signature, outcome, has_signature):
    first = write_steps(tmp_path / "first", "(off a)", "press a", "(lit a)")
    second = write_steps(tmp_path / "second", "(off b)", "repair b", "(off a)", "press a", outcome)
    if has_signature:
        second = write_steps(second, "(off a) (broken a)", "repair a", "(off a)", "press a", outcome)
    with pytest.raises(
        InputError, match=r"first:3: .* contradicts .*second:5: .* same action in the same state"
    ):
        learn_domain([first, second], signature=lamps_signature if has_signature else None)


def test_steps_that_one_header_cannot_explain_are_refused(tmp_path, lamps_signature):
    path = write_steps(tmp_path / "run", "(off a)", "press a", "(lit a)", "press a", "(off a)")
    with pytest.raises(InputError, match=r"run:3: .* contradicts .*run:5: .* one set of effects"):
        learn_domain(path, signature=lamps_signature)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (("(off a)", "press a", "(on a)"), r"run:3: \(on a\): the signature has no predicate on"),
        (("(off a)", "press a a", "(lit a)"), "run:3: .* press has 1 arguments"),
        (("(off mains)", "press mains", "(lit mains)"), "run:3: .* mains has type socket"),
        (("(off a)", "press a", "(lit b)"), "run:3: the step changes an object that is neither"),
        (("(off a)", "press a", "(off a)"), "no step changes the state"),
    ],
)
def test_steps_that_do_not_fit_the_signature_are_refused(tmp_path, lamps_signature, items, message):
    with pytest.raises(InputError, match=message):
        learn_domain(write_steps(tmp_path / "run", *items), signature=lamps_signature)


def test_result_keeps_the_signature_and_names_rare_actions(tmp_path, lamps_signature):
    run = write_steps(tmp_path / "run", "(off a)", "press a", "(lit a)")
    model = learn_domain(run, signature=lamps_signature, out=tmp_path / "out")
    assert (model.proof.rare_actions, model.proof.step_counts) == (
        ("press", "repair"),
        {"press": 1, "repair": 0},
    )
    stored = read_model(tmp_path / "out")
    assert (stored.proof, stored.domain) == (model.proof, model.domain)
    assert stored.domain.functions == {"total-cost": (), "watts": ("lamp",)}
    assert "press" in report(tmp_path / "out", out=tmp_path / "report.html")
    written = read_domain(tmp_path / "out/domain.pddl")
    headers = tuple(replace(schema, preconditions=(), effects=(), cost=0) for schema in written.schemas)
    assert replace(written, schemas=headers) == read_domain(lamps_signature)
    (problem := tmp_path / "problem.pddl").write_text(
        "(define (problem p) (:domain lamps) (:objects x - lamp cat)"
        "(:init (off x) (near cat x) (= (total-cost) 0) (= (watts x) 5))"
        "(:goal (lit x)) (:metric minimize (total-cost)))"
    )
    assert plan(written, problem).plan == (("press", "x"),)
    reader = pytest.importorskip("unified_planning.io").PDDLReader()
    assert len(reader.parse_problem(tmp_path / "out/domain.pddl", problem).actions) == 2


def test_graphs_and_trajectories_cannot_be_mixed(tmp_path, lamps_signature):
    run, graph = (
        write_steps(tmp_path / "run", "(off a)", "press a", "(lit a)"),
        DOMAINS / "grid/graphs/grid-3x4.csv",
    )
    with pytest.raises(InputError, match="other inputs are trajectories"):
        learn_domain([run, graph])


def test_method_reads_one_word_observations_as_atoms(tmp_path):
    rows = [("state", "action", "next_state"), ("off", "press", "lit"), ("lit", "release", "off")]
    model = learn_domain(write_rows(tmp_path / "log.csv", rows), method="trajectories")
    assert get_literals(model, "press") == ({"(off)"}, {"(lit)", "(not (off))"})
    with pytest.raises(InputError, match="the method needs trajectories"):
        learn_domain(DOMAINS / "grid/domain.pddl", method="trajectories")


def test_generalization_splits_a_parameter_that_coincided():
    template = (("at", False, (0, 1)), ("load", False, (1,)), ("load", True, (2,)))
    changes = (("at", False, (0, 1)), ("load", False, (2,)), ("load", True, (1,)))
    assert not match_template(template, changes)
    general = generalize_template(template, changes)
    assert general == (("at", False, (0, 1)), ("load", False, (2,)), ("load", True, (3,)))


def test_command_learns_from_a_step_log_and_prints_rare_actions(tmp_path, cli):
    domain, train, _ = read_task_files("gripper")
    steps = sample_episodes(domain, train[:1], 3, 1)[0]
    rows = [
        (format_state(source), " ".join(action), format_state(target)) for source, action, target in steps
    ]
    write_rows(tmp_path / "log.csv", [("observation", "action", "next_observation"), *rows])
    output = cli(
        "learn-domain", "log.csv", "--signature", DOMAINS / "gripper/domain.pddl", "--out", "out"
    ).stdout
    assert all(schema.name in output.partition("Seen too rarely to trust")[2] for schema in domain.schemas)
    assert read_domain(tmp_path / "out/domain.pddl").name == domain.name


def test_commands_print_what_the_manual_shows(tmp_path, cli):
    for name in ("docs", "domains"):
        (tmp_path / name).symlink_to(DOMAINS.parent / name)
    transcript = (
        (tmp_path / "docs/trajectories.md").read_text().partition("```console\n")[2].partition("```")[0]
    )
    entries = transcript.split("$ strips-learn ")[1:]
    assert len(entries) == 2
    for entry in entries:
        command, _, expected = entry.partition("\n")
        output = cli(
            *(path for word in command.split() for path in sorted(tmp_path.glob(word)) or [word])
        ).stdout
        assert all(excerpt in output for excerpt in expected.split("...\n"))


def test_failure_of_a_bare_name_with_one_outcome_is_never_ignored(tmp_path):
    cells = "(next a b) (next b c) (next c d)"
    walk = write_steps(
        tmp_path / "walk", f"(at a) {cells}", "east", f"(at b) {cells}", "east", f"(at b) {cells}"
    )
    rest = write_steps(tmp_path / "rest", f"(at c) {cells}", "east", f"(at d) {cells}")
    with pytest.raises(InputError, match=r"walk:3: .* contradicts .*walk:5"):
        learn_domain([walk, rest])


def test_exchange_requires_the_added_atom_to_be_false(tmp_path):
    cells = "(next a b) (next b c) (next c d)"
    states = [f"(full {first}) (full {second}) {cells}" for first, second in ("ab", "ac", "ad")]
    model = learn_domain(write_steps(tmp_path / "run", states[0], "push", states[1], "push", states[2]))
    assert "(not (full ?x2))" in get_literals(model, "push")[0]


def test_rare_action_does_not_require_the_resource_of_another(tmp_path):
    states = "(at a) (coin a)", "(at a) (coin a) (seen a)", "(at a) (seen a)"
    model = learn_domain(write_steps(tmp_path / "run", states[0], "look", states[1], "take", states[2]))
    assert get_literals(model, "look")[0] == {"(at ?x1)"}


def test_parameter_that_the_log_omits_is_inferred(tmp_path):
    domain, train, test = read_task_files("ferry")
    episodes = [
        [
            (source, (action[0], action[-1] if action[0] == "sail" else action[1]), target)
            for source, action, target in steps
        ]
        for steps in sample_episodes(domain, train)
    ]
    model = learn_domain(write_trajectories(tmp_path, episodes), signature=replace(domain, schemas=()))
    assert [len(schema.parameters) for schema in model.domain.schemas] == [2, 2, 2]
    assert_same_transitions(model, domain, test)
