"""Self-loops and terminal nodes in logs constrain every learner and verifier."""

from dataclasses import replace
from itertools import count, islice

import pytest
from known_models import is_found_by_search
from random_domains import find_small_graph, generate_random_graph, record_log

from strips_learn import learn_domain, verify
from strips_learn.domain_learning.graph_preprocessing import merge_ambiguous_nodes
from strips_learn.formats.pddl import parse_domain
from strips_learn.formats.scenes import scenes_of
from strips_learn.formats.traces import parse_action
from strips_learn.grounding.task import ground_task
from strips_learn.model import Edge, Problem, StateGraph
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.state_space.model_validation import find_instance_violation

SWITCHES = """(define (domain switches) (:requirements :negative-preconditions) (:predicates (locked) (open))
  (:action lock :precondition (not (locked)) :effect (locked))
  (:action open :precondition (and (not (open)) %s) :effect (open)))"""
OPEN_THEN_LOCK = (Edge(0, "lock", 1), Edge(0, "open", 2), Edge(2, "lock", 3))
SCENES = [[], [("locked", "door")], [("ajar", "door")], [("ajar", "door"), ("locked", "door")]]
EVIDENCE = {"self-loop": {"self_loops": frozenset({(1, "open")})}, "dead end": {"terminal": frozenset({1})}}


def create_log(edges=OPEN_THEN_LOCK, **fields):
    """By default, the log of a door that is locked at node 1, where no edge leaves."""
    nodes = range(1 + max(edge.target for edge in edges))
    return StateGraph("log", tuple(map(str, nodes)), edges, unexpanded=frozenset(nodes), **fields)


def simulate_moves(model):
    """Return node, ground action and target node of each state change. A state without a node is None."""
    (instance,) = model.instances
    task = ground_task(model.domain, instance.problem)
    state_to_node = dict(zip(map(task.encode_state, instance.states), instance.graph.nodes, strict=True))
    return {
        (node, (model.labels[action[0]], *action[1:]), state_to_node.get(successor))
        for state, node in state_to_node.items()
        for action, successor in task.get_successors(state)
        if successor != state
    }


def get_effective_labels(model, node):
    return {action[0] for source, action, _ in simulate_moves(model) if source == node}


def get_named_edges(graph):
    return {(graph.nodes[source], label, graph.nodes[target]) for source, label, target in graph.edges}


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize("engine", ["sat", "asp"])
def test_opaque_learners_keep_a_precondition_that_no_edge_needs(engine, evidence):
    assert get_effective_labels(learn_domain(create_log(), engine=engine, jobs=1), "1") == {"open"}
    model = learn_domain(create_log(**EVIDENCE[evidence]), engine=engine, jobs=1)
    assert is_found_by_search(model)
    assert get_effective_labels(model, "1") == set()


@pytest.mark.parametrize("evidence", EVIDENCE)
@pytest.mark.parametrize(("condition", "expected"), [("", "no"), ("(not (locked))", "yes")])
def test_opaque_verifier_refutes_a_domain_that_contradicts_the_log(evidence, condition, expected):
    logs = [create_log(), create_log(**EVIDENCE[evidence])]
    verdicts = verify(parse_domain(SWITCHES % condition), logs, jobs=1)
    assert [verdict.answer for verdict in verdicts] == ["yes", expected]


def test_check_names_the_contradicted_self_loop():
    model = learn_domain(create_log(), jobs=1)
    instance = replace(model.instances[0], graph=create_log(**EVIDENCE["self-loop"]))
    assert find_instance_violation(model.domain, model.labels, instance).startswith(
        "node 1 has a self-loop for open"
    )


def test_merging_ambiguous_nodes_renumbers_the_evidence():
    edges = (Edge(0, "left", 1), Edge(0, "right", 2), Edge(0, "drop", 3))
    log = create_log(
        edges,
        ambiguous=frozenset({1}),
        self_loops=frozenset({(1, "left"), (2, "right")}),
        terminal=frozenset({3}),
        edge_lines=(2, 3, 4),
    )
    merged, indices = merge_ambiguous_nodes(log)
    assert indices == [0, 1, 1, 2]
    assert (merged.ineffective_labels, merged.terminal) == ({1: {"left", "right"}}, {2})
    assert not merged.edge_lines


@pytest.mark.parametrize("suffix", ["", "(door)"])
def test_scene_verifier_refutes_a_contradicted_self_loop(suffix):
    edges = tuple(edge._replace(label=edge.label + suffix) for edge in OPEN_THEN_LOCK)
    complete = create_log((*edges, Edge(1, "open" + suffix, 3)), scenes=scenes_of(SCENES))
    log = create_log(edges, scenes=scenes_of(SCENES))
    contradicting = replace(log, self_loops=frozenset({(1, "open" + suffix)}))
    verdicts = verify(learn_domain(complete), [log, contradicting], jobs=1)
    assert [verdict.answer for verdict in verdicts] == ["yes", "no"]


def test_self_loop_of_a_ground_action_without_any_edge_is_checked():
    lit = [[], [("lit", "a")], [("lit", "b")]]
    model = learn_domain(create_log((Edge(0, "light(a)", 1), Edge(0, "light(b)", 2)), scenes=scenes_of(lit)))
    log = create_log((Edge(0, "light(a)", 1),), scenes=scenes_of(lit[:2], objects=["a", "b"]))
    verdicts = verify(model, [log, replace(log, self_loops=frozenset({(0, "light(b)")}))], jobs=1)
    assert [verdict.answer for verdict in verdicts] == ["yes", "no"]


def test_scene_learner_adds_a_parameter_to_explain_a_self_loop():
    """Opening needs a key, which it does not change. Without that parameter the self-loop is contradicted."""
    static_atoms = [
        ("key", "k"),
        ("door", "d"),
        ("door", "e"),
        ("key", "j"),
        ("fits", "k", "d"),
        ("fits", "j", "e"),
    ]
    domain = parse_domain(
        """(define (domain doors) (:predicates (key ?k) (door ?d) (fits ?k ?d) (held ?k) (ajar ?d))
        (:action take :parameters (?k) :precondition (and (key ?k) (not (held ?k))) :effect (held ?k))
        (:action open :parameters (?k ?d) :precondition (and (fits ?k ?d) (held ?k) (not (ajar ?d)))
         :effect (ajar ?d)))"""
    )
    graph = build_state_graph(
        domain, Problem("p", dict.fromkeys("dejk", "object"), frozenset(static_atoms)), scenes=True
    )
    model = learn_domain(record_log(graph, 0, 1.0))
    assert {(node, action[0], target) for node, action, target in simulate_moves(model)} == get_named_edges(
        graph
    )


def test_dead_end_does_not_make_a_scene_log_permissive():
    edges = (*OPEN_THEN_LOCK, Edge(3, "break", 4))
    scenes = scenes_of([*SCENES, [*SCENES[3], ("broken", "door")]])
    model = learn_domain(create_log(edges, scenes=scenes, terminal=frozenset({4})))
    assert [get_effective_labels(model, node) for node in "134"] == [set(), {"break"}, set()]


def find_log_with_self_loops(seed, coverage):
    graphs = (find_small_graph(graph_seed) for graph_seed in count(50 * seed))
    pairs = ((graph, record_log(graph, seed, coverage)) for graph in graphs)
    return next(
        (graph, log) for graph, log in pairs if len(log.nodes) >= 4 and len(log.ineffective_labels) >= 2
    )


@pytest.mark.parametrize("seed", range(8))
def test_model_of_a_random_opaque_log_behaves_like_the_true_domain_where_tried(seed):
    graph, log = find_log_with_self_loops(seed, 0.8)
    model = learn_domain(log, jobs=1)
    assert is_found_by_search(model)
    moves = {(node, action[0], target) for node, action, target in simulate_moves(model)}
    assert get_named_edges(log) <= moves
    tried = {(log.nodes[node], label) for node, label in [*log.self_loops, *(e[:2] for e in log.edges)]}
    assert {move[:2] for move in moves} & tried == {edge[:2] for edge in get_named_edges(graph)} & tried


def test_true_domain_is_verified_on_its_random_logs():
    for seed, (domain, graph) in enumerate(islice(map(generate_random_graph, count()), 6)):
        assert verify(domain, record_log(graph, seed, 0.6), jobs=1)[0].answer == "yes"


@pytest.mark.parametrize("seed", range(20))
def test_model_of_a_random_scene_log_makes_only_moves_of_the_true_domain(seed):
    graph = generate_random_graph(seed, scenes=True, arguments=True)[1]
    log = record_log(graph, seed, 0.7)
    logged, true_moves = (
        {
            (node, parse_action(label), target if target in log.nodes else None)
            for node, label, target in get_named_edges(source_graph)
        }
        for source_graph in (log, graph)
    )
    assert logged <= simulate_moves(learn_domain(log)) <= true_moves
