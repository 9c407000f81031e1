import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from operator import eq
from random import Random

import networkx
import psutil
import pytest
from known_models import build_known_model, build_model, flip_predicate, remove_types
from random_domains import generate_random_graph, generate_random_task

from strips_learn import InputError, explore, generate, verify
from strips_learn.errors import TooManyStates, Undecided
from strips_learn.formats.graphs import write_graph
from strips_learn.model import Domain, Edge, Literal, Problem, Schema, StateGraph
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.state_space.isomorphism import find_isomorphism
from strips_learn.verification.goal_inference import get_goal_status
from strips_learn.verification.sat import portfolio
from strips_learn.verification.sat.goal_alignment import align_goal
from strips_learn.verification.sat.graph_structure import find_largest_movement_component, find_parallel_edges
from strips_learn.verification.sat.heuristic_encoding import find_likely_mutex_groups, is_agent_group
from strips_learn.verification.sat.object_count_schedule import GeometricSchedule, ObjectCountSchedule
from strips_learn.verification.sat.sort_inference import infer_sorts


def build_case(call):
    domain, problem = generate(call)
    return domain, build_state_graph(domain, problem, shuffle=1)


def verify_graph(domain, graph, **options):
    (verdict,) = verify(domain, graph, jobs=1, **options)
    return verdict


def assert_accounts_for(domain, problem, graph):
    """The problem's own graph is the given one, with the same goal nodes if it has a goal."""
    regenerated = build_state_graph(domain, problem)
    marks = [[node in (item.goals or ()) for node in range(len(item.nodes))] for item in (graph, regenerated)]
    assert find_isomorphism(graph, regenerated, tuple(marks) if problem.goal else None) is not None


def build_graph(*edges):
    return StateGraph(
        "g", tuple(map(str, range(1 + max(e[2] for e in edges)))), tuple(Edge(*e) for e in edges)
    )


def build_schema(name, variables, preconditions, effects):
    def parse_literals(text):
        return tuple(Literal(tuple(part.lstrip("-").split()), part[0] != "-") for part in text.split(", "))

    parameters = tuple((variable, "object") for variable in variables.split())
    return Schema(name, parameters, parse_literals(preconditions), parse_literals(effects))


def build_domain(*schemas):
    atoms = [atom for item in schemas for atom, _ in (*item.preconditions, *item.effects) if atom[0] != "="]
    return Domain("small", {atom[0]: ("object",) * (len(atom) - 1) for atom in atoms}, schemas)


def run_schedule(schedule):
    """Return the last instance that `schedule` finds."""
    best = None
    while not schedule.is_finished:
        if instance := schedule.run_step():
            best, schedule.max_object_count = instance, len(instance.problem.objects) - 1
    return best


@pytest.mark.parametrize(
    "call",
    [
        "delivery(2,3,2)",
        "blocks(4)",
        "blocks-arm(3)",
        "gripper(3)",
        "hanoi(3,3)",
        "grid(3,4)",
        "logistics(2,2,1)",
        "sokoban(2,4,1)",
        "keys(1,4,1)",
        "spanner(3,2,2)",
        "visit-all(2,3)",
        "tiles(2,3)",
    ],
)
def test_domain_accounts_for_its_own_graph_with_no_more_objects(call):
    domain, graph = build_case(call)
    verdict = verify_graph(domain, graph)
    assert verdict.answer == "yes"
    assert len(verdict.instance.problem.objects) <= len(generate(call)[1].objects)
    assert get_goal_status(verdict.instance) == "found"
    assert_accounts_for(domain, verdict.instance.problem, graph)


@pytest.mark.parametrize("seed", range(25))
def test_random_domain_accounts_for_its_own_graph(seed):
    domain, graph = generate_random_graph(seed, shuffle=seed)
    labels = {item.name: item.name for item in domain.schemas}
    instance = next(portfolio.search_instances(domain, labels, graph, None, seed))
    assert_accounts_for(domain, instance.problem, graph)


@pytest.mark.parametrize("seed", range(100, 115))
def test_exact_encoding_refutes_no_graph_that_has_an_instance(seed):
    domain, graph = generate_random_graph(seed, shuffle=seed)
    labels = {item.name: item.name for item in domain.schemas}
    exact = portfolio._VerifierPortfolio(
        domain, labels, graph, 3 * len(infer_sorts(domain)[0]), seed
    ).exact_schedule
    while not (instance := exact.run_step()):
        assert not exact.is_finished
    assert_accounts_for(domain, instance.problem, graph)


@pytest.mark.parametrize("transform", [remove_types, lambda model: flip_predicate(model, "hand-empty")])
def test_types_and_polarity_do_not_matter(transform):
    model = transform(build_known_model("delivery(2,2,2)"))
    graph = model.instances[0].graph
    assert_accounts_for(model.domain, verify_graph(model.domain, graph).instance.problem, graph)


def test_false_single_agent_assumption_is_relaxed():
    domain = build_domain(build_schema("go", "?a ?b", "at ?a, -at ?b", "at ?b, -at ?a"))
    assert [is_agent_group(group) for group in find_likely_mutex_groups(domain)] == [True]
    graph = build_state_graph(
        domain, Problem("two", dict.fromkeys("abcd", "object"), frozenset({("at", "a"), ("at", "b")}))
    )
    problem = verify_graph(domain, graph).instance.problem
    assert len(problem.objects) == 4
    assert_accounts_for(domain, problem, graph)


def test_two_ground_actions_may_be_one_edge():
    domain = build_domain(build_schema("pair", "?a ?b", "free ?a, free ?b, -= ?a ?b", "-free ?a, -free ?b"))
    graph = build_state_graph(
        domain, Problem("p", dict.fromkeys("abcd", "object"), frozenset(("free", x) for x in "abcd"))
    )
    assert_accounts_for(domain, verify_graph(domain, graph).instance.problem, graph)


def test_label_may_have_several_schemas():
    domain = build_domain(
        build_schema("flip--1", "?a", "on ?a", "-on ?a"), build_schema("flip--2", "?a", "-on ?a", "on ?a")
    )
    graph = build_state_graph(domain, Problem("p", dict.fromkeys("abc", "object"), frozenset()))
    assert graph.labels == ("flip",)
    assert len(verify_graph(domain, graph).instance.problem.objects) == 3


def test_impossible_graph_is_refuted_for_any_number_of_objects():
    domain = build_domain(build_schema("use", "?a", "fresh ?a", "-fresh ?a"))
    verdict = verify_graph(domain, build_graph((0, "use", 1), (1, "use", 2)))
    assert (verdict.answer, verdict.reason) == ("no", "no instance exists, with any number of objects")


def test_refutation_under_a_bound_names_it():
    domain, graph = build_case("blocks(3)")
    verdict = verify_graph(domain, graph, max_objects=2)
    assert (verdict.answer, verdict.reason) == ("no", "no instance exists with at most 2 objects")
    assert verify_graph(domain, graph, max_objects=3).answer == "yes"


@pytest.mark.parametrize("seed", range(3))
def test_graph_with_an_edge_missing_is_refuted(seed):
    domain, graph = build_case("blocks(3)")
    edges = list(graph.edges)
    edges.remove(Random(seed).choice([edge for edge in edges if len(graph.outgoing[edge.source]) == 6]))
    assert verify_graph(domain, replace(graph, edges=tuple(edges)), max_objects=4).answer == "no"


def test_label_without_a_schema_is_named():
    verdict = verify_graph(generate("blocks(3)")[0], build_graph((0, "fly", 1)))
    assert verdict.answer == "no" and "fly" in verdict.reason


def test_running_out_of_time_is_undecided(tmp_path):
    verdict = verify_graph(*build_case("sokoban(4,4,2)"), time_limit=0.001, out=tmp_path)
    assert (verdict.answer, verdict.reason, verdict.file) == ("undecided", "out of time", None)


def test_effort_limit_raises_undecided():
    domain, graph = build_case("sokoban(4,4,2)")
    with pytest.raises(Undecided, match="gave up, after trying up to"):
        next(
            portfolio.search_instances(
                domain, {"move": "move", "push": "push"}, graph, None, 0, timeout_seconds=0.01
            )
        )


@pytest.mark.parametrize("options", [{"share": 0.6}, {"noise": 0.4}, {"budget": 40}])
@pytest.mark.parametrize("call", ["delivery(2,2,2)", "hanoi(3,3)"])
def test_partial_and_noisy_graphs_are_accounted_for(call, options):
    domain, problem = generate(call)
    graph = explore(call, seed=1, **options).graph
    assert not graph.is_complete
    verdict = verify_graph(domain, graph)
    assert verdict.answer == "yes"
    assert len(verdict.instance.problem.objects) <= len(problem.objects)


def test_missing_edges_refute_unless_the_graph_is_a_log(tmp_path):
    domain = build_domain(build_schema("use", "?a", "fresh ?a", "-fresh ?a"))
    path = tmp_path / "log.csv"
    path.write_text("source,label,target\na,use,b\nb,use,c\n")
    assert verify_graph(domain, path).answer == "no"
    assert len(verify_graph(domain, path, episodes=True).instance.problem.objects) == 2


def test_goal_that_no_conjunction_expresses_is_left_out():
    domain = build_domain(build_schema("use", "?a", "fresh ?a", "-fresh ?a"))
    square = build_graph((0, "use", 1), (0, "use", 2), (1, "use", 3), (2, "use", 3))
    instance = verify_graph(domain, replace(square, goals=frozenset({1, 2}))).instance
    assert get_goal_status(instance) == "inexpressible" and not instance.problem.goal


def test_goal_may_be_negative():
    domain = build_domain(build_schema("go", "?a ?b", "at ?a, road ?a ?b, -at ?b", "at ?b, -at ?a"))
    square = [(node, "go", (node + offset) % 4) for node in range(4) for offset in (1, 3)]
    graph = replace(build_graph(*square), goals=frozenset({0, 2}))
    instance = verify_graph(domain, graph).instance
    assert get_goal_status(instance) == "found"
    assert_accounts_for(domain, instance.problem, graph)


@pytest.mark.parametrize("seed", [*range(60, 70), 124, 158])
def test_goal_of_a_random_problem_is_found(seed):
    """For some seeds the first instance cannot express it."""
    random = Random(seed)
    while True:
        domain, problem = generate_random_task(random)
        with suppress(TooManyStates):
            if len(build_state_graph(domain, problem, max_states=40).nodes) >= 4:
                break
    model = build_model(domain, problem)
    graph, states = model.instances[0].graph, model.instances[0].states
    atoms = frozenset(random.sample(sorted(frozenset().union(*states)), 2))
    goal_atoms = random.choice(states) & atoms
    graph = replace(
        graph, goals=frozenset(node for node, state in enumerate(states) if state & atoms == goal_atoms)
    )
    found = list(portfolio.search_instances(domain, model.labels, graph, None, seed))
    assert get_goal_status(found[-1]) == "found"
    assert_accounts_for(domain, found[-1].problem, graph)


def test_goal_is_found_when_a_part_of_the_graph_is_mirrored():
    model = build_known_model("delivery(1,3,1)")
    (instance,), domain = model.instances, model.domain
    agent_atom = min(atom for state in instance.states for atom in state if atom[0] == "agent-at")
    goals = {node for node, state in enumerate(instance.states) if agent_atom in state}
    digraph = networkx.DiGraph((s, t, {"label": label}) for s, label, t in instance.graph.edges)
    automorphisms = networkx.isomorphism.DiGraphMatcher(digraph, digraph, edge_match=eq).isomorphisms_iter()
    mirror = min(automorphisms, key=lambda image: sum(a != b for a, b in image.items()) or len(image) + 1)
    graph = replace(instance.graph, goals=frozenset(mirror[node] for node in goals))
    assert graph.goals != goals
    aligned = align_goal(replace(instance, graph=graph), domain)
    assert get_goal_status(aligned) == "found"
    assert_accounts_for(domain, aligned.problem, graph)


def test_an_instance_with_an_object_per_node_is_replaced_by_a_small_one():
    domain, graph = build_case("tiles(2,3)")
    (verdict,) = verify(domain, graph, jobs=1)
    assert len(verdict.instance.problem.objects) <= 12


def test_largest_movement_component_is_the_grid():
    _, graph = build_case("delivery(2,3,1)")
    assert len(find_largest_movement_component(graph, {"move"})) == 6
    assert find_largest_movement_component(graph, {"pick"}) == []


def test_parallel_edges_are_one_ground_action():
    (instance,) = build_known_model("logistics(2,3,1)").instances
    representatives = find_parallel_edges(instance.graph, ())
    assert all(
        instance.actions[edge] == instance.actions[representative]
        for edge, representative in representatives.items()
    )
    assert len(set(representatives.values())) < len(representatives) / 4


@pytest.mark.parametrize("schedule_class", [ObjectCountSchedule, GeometricSchedule])
def test_each_schedule_minimizes_the_object_count(schedule_class):
    domain, graph = build_case("logistics(2,2,1)")
    verifier = portfolio._VerifierPortfolio(
        domain, {item.name: item.name for item in domain.schemas}, graph, 20, 0
    )
    groups = tuple(find_likely_mutex_groups(domain))
    best = run_schedule(
        schedule_class(
            lambda sizes: verifier._encode_heuristically(
                groups, sizes, strict=schedule_class is GeometricSchedule
            ),
            3,
            20,
        )
    )
    assert len(best.problem.objects) == 8
    assert_accounts_for(domain, best.problem, graph)


def test_same_seed_gives_the_same_problem():
    domain, graph = build_case("gripper(3)")
    first, second = (verify_graph(domain, graph, seed=3).instance.problem for _ in range(2))
    assert first == second


@pytest.mark.parametrize("options", [{"max_objects": -1}, {"jobs": 0}])
def test_bad_option_is_refused(options):
    with pytest.raises(InputError):
        verify(*build_case("blocks(2)"), **options)


def test_command_writes_a_problem_for_each_yes_and_fails_on_a_no(cli, tmp_path):
    generate("blocks(3)", out=tmp_path)
    graph = build_case("blocks(3)")[1]
    write_graph(graph, tmp_path / "three.json")
    write_graph(build_case("blocks(4)")[1], tmp_path / "four.json")
    arguments = "verify", "domain.pddl", "three.json", "four.json", "--out", "out", "--max-objects", 3
    records = json.loads(cli(*arguments, "--json", status=1).stdout)["graphs"]
    assert [record["answer"] for record in records] == ["yes", "no"]
    assert [str(path.relative_to(tmp_path)) for path in (tmp_path / "out").glob("*.pddl")] == [
        records[0]["problem"]
    ]
    assert (
        f"{len(graph.nodes)} nodes"
        in cli("graph", "domain.pddl", records[0]["problem"], "--out", "g.csv").stdout
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and fork")
def test_ctrl_c_gives_undecided_and_leaves_no_process(tmp_path):
    generate("sokoban(4,5,2)", out=tmp_path)
    write_graph(build_case("sokoban(4,5,2)")[1], tmp_path / "room.json")
    command = [sys.executable, "-m", "strips_learn", "verify", "domain.pddl", "room.json", "--out", "out"]
    with subprocess.Popen(
        [*command, "--jobs", "1"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (workers := psutil.Process(process.pid).children()):
            time.sleep(0.02)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=120)[0]
    assert process.returncode == 1 and "undecided" in output and "interrupted" in output
    assert not any(worker.is_running() for worker in workers)


def test_labels_that_differ_only_in_case_keep_their_schemas(cli, tmp_path):
    (tmp_path / "both.csv").write_text("source,label,target\na,go,b\nb,Go,a\nb,go,c\n")
    (tmp_path / "one.csv").write_text("source,label,target\na,Go,b\n")
    cli("learn-domain", "both.csv", "--out", "model", "--jobs", 1)
    labels = json.loads((tmp_path / "model/result.json").read_text())["labels"]
    (verdict,) = verify(tmp_path / "model/domain.pddl", tmp_path / "one.csv", jobs=1)
    assert [labels[action[0]] for action in verdict.instance.actions] == ["Go"]
