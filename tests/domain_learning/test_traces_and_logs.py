"""Learning and verifying when the data shows only a part of the behaviour."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_domains import generate_random_graph
from random_logs import (
    build_trace,
    find_difference,
    generate_reversible_graph,
    sample_covering_trace,
    sample_log,
)

from strips_learn import learn_domain, verify, what_if
from strips_learn.errors import InputError, Refuted
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.model import Edge, StateGraph
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain
from strips_learn.state_space.expansion import build_state_graph

SEEDS = st.integers(0, 10**6)
LAMPS = parse_domain(
    """(define (domain lamps) (:predicates (lit ?x))
       (:action on :parameters (?x) :precondition (and) :effect (lit ?x))
       (:action off :parameters (?x) :precondition (and) :effect (not (lit ?x))))"""
)


def build_log(*edges, **attributes):
    nodes = range(1 + max(max(source, target) for source, _, target in edges))
    edges = tuple(Edge(*edge) for edge in edges)
    return StateGraph("log", tuple(map(str, nodes)), edges, unexpanded=frozenset(nodes), **attributes)


@given(SEEDS)
def test_long_trace_of_a_random_domain_gives_its_exact_behaviour(seed):
    graph = generate_reversible_graph(seed)
    trace = sample_covering_trace(graph, Random(seed), min_length=400)
    assert find_difference(learn_domain(trace), graph) is None


@given(SEEDS, st.sampled_from([0, 0.3]))
def test_log_of_a_random_domain_gives_its_exact_behaviour(seed, self_loop_rate):
    graph = generate_reversible_graph(seed)
    assert find_difference(learn_domain(sample_log(graph, Random(seed), self_loop_rate)), graph) is None


@given(SEEDS)
def test_log_with_all_self_loops_gives_the_exact_behaviour_of_an_irreversible_domain(seed):
    _, graph = generate_random_graph(seed, arguments=True)
    assert find_difference(learn_domain(sample_log(graph, Random(seed), 1)), graph) is None


@pytest.mark.parametrize("seed", range(6))
def test_problem_learned_from_a_trace_starts_in_the_true_initial_state(seed):
    graph = build_state_graph(
        load_builtin_domain("blocks-arm"),
        generate_builtin_problem("blocks-arm", 3, seed=seed),
        arguments=True,
    )
    model = learn_domain(sample_covering_trace(graph, Random(seed)))
    assert len(build_state_graph(model.domain, model.instances[0].problem).nodes) == 22
    assert find_difference(model, graph) is None


def test_verifier_starts_an_atom_true_if_its_first_effect_is_a_delete():
    domain = parse_domain(
        """(define (domain d) (:predicates (done ?x) (dusty ?x))
           (:action wipe :parameters (?x) :precondition (not (done ?x))
             :effect (and (done ?x) (not (dusty ?x)))))"""
    )
    [verdict] = verify(domain, build_trace(["wipe(desk)"]))
    assert verdict.instance.problem.init == {("dusty", "desk")}


def test_learner_adds_a_predicate_to_satisfy_a_self_loop():
    edges = [(0, "on(a)", 1), (1, "off(a)", 0), (0, "on(b)", 2), (2, "off(b)", 0), (2, "on(a)", 3)]
    edges += [(3, "off(a)", 2), (3, "off(b)", 1)]
    assert what_if(learn_domain(build_log(*edges)), ["on(a)", "on(b)"]).rollout.node == "3"
    model = learn_domain(build_log(*edges, self_loops=frozenset({(1, "on( b )")})))
    rollout = what_if(model, ["on(a)", "on(b)"]).rollout
    assert (rollout.node, rollout.step_results[1].status) == ("1", "no effect")


def test_verifier_refutes_a_domain_that_contradicts_a_self_loop():
    log = build_log((0, "on(a)", 1), (1, "on(b)", 2))
    assert verify(LAMPS, log)[0].answer == "yes"
    [verdict] = verify(LAMPS, replace(log, self_loops=frozenset({(0, "on(b)")})))
    assert verdict.answer == "no"
    assert "(on b) applies at node 0, which has a self-loop" in verdict.reason


def test_edge_and_self_loop_of_one_ground_action_are_refuted():
    with pytest.raises(Refuted, match=r"0 -on\(a\)-> 1 and a self-loop"):
        learn_domain(build_log((0, "on(a)", 1), self_loops=frozenset({(0, "on(a)")})))


def test_no_action_leaves_a_dead_end():
    edges = [(0, "on(a)", 1), (1, "off(a)", 0), (0, "on(b)", 2)]
    log = build_log(*edges, terminal=frozenset({2}))
    rollout = what_if(learn_domain(log), ["on(b)"]).rollout
    assert (rollout.node, rollout.applicable_actions, rollout.is_terminal) == ("2", (), True)
    assert verify(LAMPS, log)[0].answer == "no"


def test_one_expanded_node_does_not_make_the_model_of_a_log_permissive():
    graph = build_state_graph(
        load_builtin_domain("blocks-arm"), generate_builtin_problem("blocks-arm", 3), arguments=True
    )
    log = replace(graph, goals=None, unexpanded=frozenset(range(1, len(graph.nodes))))
    assert find_difference(learn_domain(log), graph) is None


def test_step_of_a_trace_that_may_change_nothing_is_undecided():
    [verdict] = verify(LAMPS, build_trace(["on(a)", "on(a)"]))
    assert verdict.answer == "undecided"
    assert "1 -on(a)-> 2 changes nothing" in verdict.reason
    assert verify(LAMPS, build_log((0, "on(a)", 1), (1, "on(a)", 2)))[0].answer == "no"


@pytest.mark.parametrize("steps", [["on(a)", "dim(a)"], ["on(a)", "on(b)"]])
def test_step_that_a_short_trace_lacks_is_undecided(tmp_path, steps):
    model = learn_domain(build_trace(["on(a)", "off(a)", "on(b)", "off(b)"]), out=tmp_path)
    for domain in (model, tmp_path / "domain.pddl"):
        [verdict] = verify(domain, build_trace(steps))
        assert (verdict.answer, verdict.is_unseen) == ("undecided", True)


def test_step_that_a_complete_graph_excludes_is_refuted():
    problem = parse_problem(
        "(define (problem p) (:domain lamps) (:objects a b) (:init) (:goal (and)))", LAMPS
    )
    model = learn_domain(build_state_graph(LAMPS, problem, arguments=True))
    assert verify(model, build_trace(["on(a)", "dim(a)"]))[0].answer == "no"


def test_what_if_reports_a_step_that_a_short_trace_lacks_as_not_seen(cli, tmp_path):
    learn_domain(build_trace(["on(a)", "off(a)", "on(b)", "off(b)"]), out=tmp_path / "model")
    output = cli("what-if", "model", "on(a)", "on(b)").stdout
    assert "2. (on b): not seen" in output and "at the end: undecided" in output
    assert "not applicable" not in output
    assert not what_if(tmp_path / "model", ["on(a)", "off(a)"]).rollout.is_undecided
    for step in ("dim(a)", "on(c)"):
        with pytest.raises(InputError, match="not seen in the data"):
            what_if(tmp_path / "model", [step])
