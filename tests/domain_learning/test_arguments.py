from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_domains import generate_random_graph

from strips_learn.domain_learning.arguments.learner import learn_from_arguments
from strips_learn.errors import InputError, OutOfTime, Refuted, Undecided
from strips_learn.formats.graphs import convert_to_episode_log, read_graph
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.formats.plans import format_plan
from strips_learn.formats.traces import has_arguments
from strips_learn.grounding.task import ground_task
from strips_learn.model import Cost, Edge, StateGraph
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.state_space.model_validation import find_instance_violation
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.arguments.verifier import verify_with_arguments


def build_builtin_graph(name, *sizes, seed=0):
    problem = generate_builtin_problem(name, *sizes, seed=seed)
    return build_state_graph(load_builtin_domain(name), problem, arguments=True, shuffle=seed)


def build_edge_graph(*edges, **attributes):
    node_count = 1 + max(max(source, target) for source, _, target in edges)
    return StateGraph(
        "example", tuple(map(str, range(node_count))), tuple(Edge(*edge) for edge in edges), **attributes
    )


def learn_model(*graphs):
    model = learn_from_arguments(graphs, Deadline())
    assert len(model.instances) == len(graphs)
    assert not any(
        find_instance_violation(model.domain, model.labels, instance) for instance in model.instances
    )
    return model


def is_verified(model, graph):
    instance = verify_with_arguments(model.domain, graph, Deadline())
    return find_instance_violation(model.domain, model.labels, instance) is None


def sample_walk(name, sizes, length, seed):
    task = ground_task(load_builtin_domain(name), generate_builtin_problem(name, *sizes, seed=seed))
    random, state = Random(seed), task.initial
    for _ in range(length):
        action, state = random.choice([step for step in task.get_successors(state) if step[1] != state])
        yield action


@pytest.mark.parametrize(
    ("name", "small", "large"),
    [
        ("logistics", (2, 3, 1), (3, 2, 1)),
        ("sokoban", (4, 4, 2), (3, 5, 2)),
        ("keys", (2, 3, 2), (2, 4, 2)),
        ("spanner", (4, 3, 2), (5, 4, 3)),
        ("visit-all", (2, 3), (3, 3)),
        ("tiles", (2, 3), (3, 2)),
        ("hanoi", (3, 3), (4, 3)),
    ],
)
def test_learned_domain_is_no_larger_than_the_reference_and_generalizes(name, small, large):
    model = learn_model(build_builtin_graph(name, *small))
    reference_cost = Cost.from_domain(load_builtin_domain(name))
    assert model.proof.cost.fluents <= reference_cost.fluents
    assert model.proof.cost.effects <= reference_cost.effects
    assert all(len(types) <= 2 for types in model.domain.predicates.values())
    assert is_verified(model, build_builtin_graph(name, *large, seed=3))


@given(st.integers(0, 10**6))
def test_graph_of_a_random_domain_is_learned_exactly_and_verifies_its_own_domain(seed):
    domain, graph = generate_random_graph(seed, arguments=True)
    model = learn_model(graph)
    regenerated = build_state_graph(model.domain, model.instances[0].problem, arguments=True)
    assert (len(regenerated.nodes), len(regenerated.edges)) == (len(graph.nodes), len(graph.edges))
    labels = {schema.name: schema.name for schema in domain.schemas}
    assert find_instance_violation(domain, labels, verify_with_arguments(domain, graph, Deadline())) is None


@pytest.mark.parametrize("seed", [29, 903], ids=["missing action is a no-op", "conflicting initial values"])
def test_random_domain_with_a_corner_case_is_learned(seed):
    graph = generate_random_graph(seed, arguments=True)[1]
    assert len(set(learn_model(graph).instances[0].states)) == len(graph.nodes)


def test_two_schemas_share_one_static_predicate():
    move, push = learn_model(build_builtin_graph("sokoban", 4, 4, 2)).domain.schemas
    [adjacent] = [atom[0] for atom, _ in move.preconditions if len(atom) == 3]
    assert {atom[1:] for atom, _ in push.preconditions if atom[0] == adjacent} == {
        ("?x1", "?x2"),
        ("?x2", "?x3"),
    }


def test_effect_keeps_a_guard_that_the_static_atoms_make_redundant():
    domain = parse_domain(
        """(define (domain d) (:predicates (full ?c) (road ?c ?d))
           (:action go :parameters (?c ?d) :precondition (and (full ?c) (road ?c ?d) (not (full ?d)))
             :effect (and (full ?d) (not (full ?c)))))"""
    )

    def build_graph(init):
        text = f"(define (problem p) (:domain d) (:objects a b c d e f) (:init {init}) (:goal (and)))"
        return build_state_graph(domain, parse_problem(text, domain), arguments=True)

    disjoint = build_graph(
        "(full a) (full d) (road a b) (road b c) (road c a) (road d e) (road e f) (road f d)"
    )
    assert is_verified(
        learn_model(disjoint), build_graph("(full a) (full b) (road a b) (road b c) (road c d) (road d a)")
    )


def test_ternary_predicate_is_found_when_smaller_ones_do_not_suffice():
    domain = parse_domain(
        """(define (domain d) (:predicates (on ?a ?b ?c))
           (:action set :parameters (?a ?b ?c) :precondition (not (on ?a ?b ?c)) :effect (on ?a ?b ?c)))"""
    )
    problem = parse_problem("(define (problem p) (:domain d) (:objects a b) (:init) (:goal (and)))", domain)
    model = learn_model(build_state_graph(domain, problem, arguments=True))
    assert list(map(len, model.domain.predicates.values())) == [3]


@pytest.mark.parametrize(
    "schema",
    [
        ":parameters (?v - van) :precondition (and (at ?v depot) (not (full ?v))) :effect (full ?v)",
        """:parameters (?v - van ?c - place)
           :precondition (and (at ?v ?c) (not (at ?v depot)) (not (full ?v)))
           :effect (and (full ?v) (at ?v depot) (not (at ?v ?c)))""",
    ],
    ids=["in a precondition", "in an effect"],
)
def test_object_omitted_from_a_label_becomes_a_constant(schema):
    domain = parse_domain(
        f"""(define (domain d) (:types van place) (:constants depot - place)
            (:predicates (at ?v - van ?c - place) (full ?v - van))
            (:action go :parameters (?v - van ?c ?d - place) :precondition (at ?v ?c)
              :effect (and (at ?v ?d) (not (at ?v ?c))))
            (:action fill {schema}))"""
    )

    def build_graph(locations):
        objects = f"(:objects v w - van {locations} - place) (:init (at v a) (at w b))"
        problem = parse_problem(f"(define (problem p) (:domain d) {objects} (:goal (and)))", domain)
        return build_state_graph(domain, problem, arguments=True)

    model = learn_model(build_graph("a b c"))
    assert list(model.domain.constants) == ["depot"]
    assert is_verified(model, build_graph("a b d e"))


def test_objects_keep_their_names_and_any_spelling_is_one_action():
    model = learn_model(
        build_edge_graph(
            (0, "Go(Hall, Attic)", 1),
            (1, "Go(Attic,Hall)", 0),
            (1, "(Go Attic Hall)", 0),
            (1, "Go(Attic,7)", 2),
        )
    )
    assert set(model.instances[0].problem.objects) == {"hall", "attic", "o7"}
    assert model.labels == {"go": "Go"}


def test_one_name_with_two_arities_gets_two_schemas():
    model = learn_model(build_edge_graph((0, "use(a)", 1), (1, "use(a,b)", 0)))
    assert model.labels == {"use--1": "use", "use--2": "use"}
    assert is_verified(model, build_edge_graph((0, "use(x)", 1), (1, "use(x,y)", 0)))


def test_only_labels_that_are_all_actions_have_arguments():
    assert has_arguments([build_edge_graph((0, "go(a)", 1), (1, "rest", 0))])
    assert not has_arguments([build_edge_graph((0, "go", 1), (1, "(rest)", 0))])
    assert not has_arguments([build_edge_graph((0, "go(a)", 1), (1, "smile :)", 0))])


def test_partial_graph_gives_the_whole_domain():
    graph = build_state_graph(
        load_builtin_domain("visit-all"), generate_builtin_problem("visit-all", 3, 3), arguments=True
    )
    observed = tuple(edge for edge in graph.edges if max(edge.source, edge.target) < 150)
    unfollowed = tuple(edge[:2] for edge in graph.edges if edge.source < 100 and edge.target >= 150)
    partial_graph = StateGraph(
        "partial", graph.nodes[:150], observed, unfollowed=unfollowed, unexpanded=frozenset(range(100, 150))
    )
    assert is_verified(learn_model(partial_graph), build_builtin_graph("visit-all", 2, 4))


def test_episodes_give_the_whole_domain():
    assert is_verified(
        learn_model(convert_to_episode_log(build_builtin_graph("logistics", 2, 3, 1))),
        build_builtin_graph("logistics", 3, 2, 1),
    )


@pytest.mark.parametrize(
    ("name", "sizes", "held_out"), [("blocks-arm", (5,), (4,)), ("tiles", (3, 3), (2, 3))]
)
def test_plain_traces_give_a_domain_that_is_exact_on_a_whole_graph(tmp_path, name, sizes, held_out):
    for seed in range(3):
        (tmp_path / f"{seed}.trace").write_text(format_plan(tuple(sample_walk(name, sizes, 400, seed))))
    model = learn_model(*map(read_graph, sorted(tmp_path.iterdir())))
    assert is_verified(model, build_builtin_graph(name, *held_out))


def test_action_with_two_outcomes_is_refuted():
    with pytest.raises(Refuted, match=r"'roll\(die\)' at node 0 of example has two outcomes"):
        learn_model(build_edge_graph((0, "roll(die)", 1), (0, "roll(die)", 2)))


def test_counter_whose_values_are_not_arguments_is_refuted():
    with pytest.raises(Refuted, match="distinguishes nodes 1 and 2 of example"):
        learn_model(build_edge_graph((0, "count(c)", 1), (1, "count(c)", 2), (2, "count(c)", 3)))


def test_timeout_is_not_a_refutation():
    with pytest.raises(OutOfTime):
        learn_from_arguments([build_builtin_graph("tiles", 2, 2)], Deadline(0))


def test_too_many_atoms_for_the_size_of_the_graph_are_refused(monkeypatch):
    monkeypatch.setattr("strips_learn.verification.arguments.atom_tracking.MAX_NODE_ATOMS", 1000)
    with pytest.raises(InputError, match="21 nodes and 20 ground actions allow at most 9 atoms"):
        learn_model(build_edge_graph(*((step, f"go(c{step},c{step + 1})", step + 1) for step in range(20))))


def test_too_many_arguments_are_refused():
    with pytest.raises(InputError, match="limit of 10 arguments"):
        learn_model(build_edge_graph((0, f"go({','.join('abcdefghijk')})", 1)))


@pytest.mark.parametrize(
    ("corrupt_edges", "cause"),
    [
        (lambda edges: edges[:-1], "which has no such edge"),
        (lambda edges: (*edges[:-1], edges[-1]._replace(target=0)), "contradicts the other edges"),
        (lambda edges: (*edges, Edge(0, "(jump c1-1)", 1)), "no schema with 1 parameters"),
        (lambda edges: (*edges, Edge(0, "(slide c1-1 c1-1 c1-2)", 1)), "would need the types cell and tile"),
    ],
)
def test_corrupted_graph_is_refuted_with_the_cause(corrupt_edges, cause):
    graph = build_state_graph(
        load_builtin_domain("tiles"), generate_builtin_problem("tiles", 2, 3), arguments=True
    )
    with pytest.raises(Refuted, match=cause):
        verify_with_arguments(
            load_builtin_domain("tiles"), replace(graph, edges=corrupt_edges(graph.edges)), Deadline()
        )


def test_verifier_sets_an_atom_that_no_edge_mentions():
    domain = parse_domain(
        """(define (domain d) (:predicates (at ?c) (wall ?c ?d))
           (:action go :parameters (?c ?d) :precondition (and (at ?c) (not (wall ?c ?d)))
             :effect (and (at ?d) (not (at ?c)))))"""
    )
    instance = verify_with_arguments(
        domain, build_edge_graph((0, "go(a,b)", 1), (1, "go(b,a)", 0), (1, "go(b,c)", 2)), Deadline()
    )
    assert {("wall", "a", "c"), ("wall", "c", "a"), ("wall", "c", "b")} <= instance.problem.init


def test_label_with_several_schemas_is_undecided():
    domain = load_builtin_domain("tiles")
    duplicates = tuple(replace(domain.schemas[0], name=f"slide--{number}") for number in (1, 2))
    with pytest.raises(Undecided, match="which schema"):
        verify_with_arguments(
            replace(domain, schemas=duplicates), build_builtin_graph("tiles", 2, 2), Deadline()
        )
