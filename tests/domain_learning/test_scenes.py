from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_domains import generate_random_graph
from scene_pictures import build_scene_graph, build_state_scene_graph

from strips_learn.domain_learning.scenes.learner import learn_from_scenes
from strips_learn.errors import InputError, OutOfTime, Refuted
from strips_learn.formats.graphs import convert_to_episode_log
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.formats.scenes import scenes_of
from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.state_space.model_validation import find_instance_violation
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.scenes import verify_with_scenes


def learn_model(*graphs):
    model = learn_from_scenes(graphs, Deadline())
    assert len(model.instances) == len(graphs)
    assert not any(
        find_instance_violation(model.domain, model.labels, instance) for instance in model.instances
    )
    return model


def is_verified(model, graph):
    instance = verify_with_scenes(model.domain, model.definitions, graph, Deadline())
    return find_instance_violation(model.domain, model.labels, instance) is None


def merge_labels(graph):
    return replace(graph, edges=tuple(edge._replace(label="act") for edge in graph.edges))


def build_path_graph(*scenes):
    edges = tuple(Edge(node, "step", node + 1) for node in range(len(scenes) - 1))
    return StateGraph("path", tuple(map(str, range(len(scenes)))), edges, scenes=scenes_of(scenes))


@pytest.mark.parametrize(
    ("name", "training", "held_out"),
    [
        ("blocks", [(2,), (4,)], (5,)),
        ("logistics", [(1, 2, 2), (1, 3, 2), (2, 2, 1)], (2, 2, 2)),
        ("keys", [(1, 3, 1), (1, 3, 2), (1, 4, 2)], (1, 5, 2)),
    ],
)
def test_domain_from_spatial_relations_is_exact_on_a_larger_graph(name, training, held_out):
    model = learn_model(*(build_scene_graph(name, *sizes) for sizes in training))
    assert is_verified(model, build_scene_graph(name, *held_out, seed=1))


@pytest.mark.parametrize(
    ("name", "small", "large"),
    [("keys", (2, 3, 2), (2, 4, 1)), ("visit-all", (2, 3), (3, 3)), ("spanner", (4, 3, 2), (5, 4, 3))],
)
def test_visible_states_give_a_domain_in_their_own_vocabulary(name, small, large):
    graph = build_state_scene_graph(name, *small)
    model = learn_model(graph)
    assert set(model.domain.predicates) <= {
        atom[0] for atom in graph.scenes.static.union(*graph.scenes.at_node)
    }
    assert is_verified(model, build_state_scene_graph(name, *large, seed=1))


@given(st.integers(0, 10**6))
def test_visible_states_of_a_random_domain_are_learned_exactly(seed):
    graph = generate_random_graph(seed, scenes=True)[1]
    assert len(set(learn_model(graph).instances[0].states)) == len(graph.nodes)


def test_unobserved_predicate_is_derived_from_a_relation():
    model = learn_model(build_scene_graph("blocks", 4))
    assert "c_primitive(below,0)" in model.definitions.values()
    assert list(model.domain.constants) == ["table"]


def test_label_with_two_change_patterns_gets_two_schemas():
    model = learn_model(merge_labels(build_state_scene_graph("sokoban", 4, 4, 2)))
    assert sorted(len(schema.parameters) for schema in model.domain.schemas) == [2, 3]
    assert is_verified(model, merge_labels(build_state_scene_graph("sokoban", 3, 5, 2)))


def test_labels_with_arguments_give_the_parameters():
    model = learn_model(build_state_scene_graph("keys", 2, 3, 2, arguments=True))
    assert model.labels == {name: name for name in ("leave", "move", "take", "unlock")}
    assert is_verified(model, build_state_scene_graph("keys", 2, 4, 1, arguments=True))


def test_episodes_give_the_whole_domain():
    assert is_verified(
        learn_model(convert_to_episode_log(build_scene_graph("blocks", 4))), build_scene_graph("blocks", 5)
    )


def test_ternary_relation_is_its_own_definition():
    domain = parse_domain(
        """(define (domain d) (:predicates (between ?a ?b ?c))
           (:action put :parameters (?a ?b ?c) :effect (between ?a ?b ?c)))"""
    )
    problem = parse_problem("(define (problem p) (:domain d) (:objects a b) (:init) (:goal (and)))", domain)
    model = learn_model(build_state_graph(domain, problem, arguments=True, scenes=True))
    assert model.definitions["between"] == "between"


def test_equal_scenes_at_different_nodes_are_refuted():
    with pytest.raises(Refuted, match="node 0 of path and node 2 of path are the same scene"):
        learn_model(build_path_graph([("lit", "a")], [], [("lit", "a")]))


def test_graph_without_scenes_among_scenes_is_refused():
    with pytest.raises(InputError, match="has no scenes"):
        learn_model(build_scene_graph("blocks", 2), replace(build_scene_graph("blocks", 3), scenes=None))


def test_timeout_is_not_a_refutation():
    with pytest.raises(OutOfTime):
        learn_from_scenes([build_scene_graph("blocks", 3)], Deadline(0))


def test_graph_with_a_missing_edge_is_refuted():
    model, graph = learn_model(build_scene_graph("blocks", 4)), build_scene_graph("blocks", 3)
    with pytest.raises(Refuted, match="other applicable actions than edges"):
        is_verified(model, replace(graph, edges=graph.edges[1:]))
