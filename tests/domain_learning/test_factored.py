"""The factored learner, and the factored verifier on its domains."""

import math
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import pytest
from factored_systems import (
    explore_corridor,
    explore_fleet,
    explore_maze,
    explore_railway,
    explore_survey,
    explore_system,
    explore_warehouse,
    explore_workshop,
    replace_item,
)
from hypothesis import given
from hypothesis import strategies as st
from known_models import assert_exact, build_known_model
from random_domains import find_small_graph

from strips_learn import Bounds, OutOfTime, learn_domain, verify
from strips_learn.domain_learning import opaque_learner
from strips_learn.domain_learning.factored import preconditions
from strips_learn.domain_learning.factored.learner import learn_factored_model
from strips_learn.domain_learning.interface import LearnerOptions
from strips_learn.domain_learning.messages import ModelFound
from strips_learn.model import Model
from strips_learn.simulators.sampling import shuffle_graph
from strips_learn.utils.deadline import Deadline
from strips_learn.verification.factored import find_factored_instances


def build_graphs(*calls, seed=0):
    instances = build_known_model(*calls).instances
    return [replace(shuffle_graph(instance.graph, seed), goals=None) for instance in instances]


def learn_model(*graphs):
    model = learn_factored_model(graphs, Deadline()).model
    assert_exact(model)
    return model


def count_objects(model, graph):
    """Return the object count of the first instance of `model` for `graph`."""
    instance = next(find_factored_instances(model.domain, model.labels, graph, Deadline()))
    assert_exact(Model(model.domain, (instance,), model.labels))
    return len(instance.problem.objects)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("training", "test", "object_count"),
    [
        (["logistics(1,3,2)", "logistics(2,2,1)"], "logistics(2,2,2)", 9),
        (["keys(1,3,1)", "keys(1,4,1)", "keys(1,4,2)"], "keys(2,3,2)", 8),
        (["ferry(3,2)", "ferry(4,2)"], "ferry(4,3)", 7),
        (["gripper(2,2,2)", "gripper(3,2,2)"], "gripper(4,2,2)", 8),
    ],
)
def test_learned_domain_accounts_for_a_larger_graph_with_the_true_objects(training, test, object_count, seed):
    model = learn_model(*build_graphs(*training, seed=seed))
    assert count_objects(model, *build_graphs(test, seed=seed)) <= object_count


def test_forward_gets_a_ternary_static_predicate_and_scales_to_many_cells():
    model = learn_model(explore_maze(4, walls=[(1, 1), (2, 3)])[0])
    assert max(map(len, model.domain.predicates.values())) >= 3
    walls = [(x, y) for x in range(1, 12, 3) for y in range(1, 12, 2)]
    assert count_objects(model, explore_maze(12, walls)[0]) <= 12 * 12 - len(walls) + 5


def test_no_action_is_applicable_at_a_dead_end():
    graph, _ = explore_maze(4, walls=[(1, 1)], pits=[(2, 2), (3, 0)])
    model = learn_model(graph)
    (left,) = (schema for schema in model.domain.schemas if schema.name == "left")
    assert sum(atom[0] in model.domain.fluents for atom, _ in left.preconditions) > 1
    assert count_objects(model, explore_maze(6, walls=[(1, 1)], pits=[(2, 2), (4, 3)])[0]) < 50


def test_effect_that_need_not_change_its_atom_is_learned():
    model = learn_model(explore_survey([(0, 1), (1, 2)], sites=[1, 2])[0])
    (photograph,) = (schema for schema in model.domain.schemas if schema.name == "photograph")
    assert len(photograph.effects) == 2
    assert count_objects(model, explore_survey([(0, 1), (1, 2), (1, 3), (3, 4)], [1, 2, 4, 4])[0]) <= 11


def test_predicate_with_one_atom_in_training_may_have_several_later():
    model = learn_model(explore_survey([(0, 1), (1, 2)], sites=[2])[0])
    assert count_objects(model, explore_survey([(0, 1), (1, 2), (2, 3)], sites=[1, 3, 3])[0]) <= 10


def test_graph_may_lack_a_label_of_the_domain():
    model = learn_model(explore_survey([(0, 1), (1, 2)], [1, 2])[0], explore_survey([(0, 1)], [])[0])
    assert count_objects(model, explore_survey([(0, 1), (1, 2), (2, 3)], sites=[])[0]) <= 5


def test_pushed_crate_needs_objects_linear_in_the_cells():
    model = learn_model(explore_warehouse(4, 3, [(3, 0)])[0], explore_warehouse(5, 4, [(4, 0), (0, 3)])[0])
    assert count_objects(model, explore_warehouse(6, 5, [(5, 0), (0, 4), (3, 2)])[0]) <= 2 * 30


@pytest.mark.parametrize("seed", range(3))
def test_planes_share_their_cities_and_fuel_levels(seed):
    model = learn_model(explore_fleet(1, 3, 4, seed)[0], explore_fleet(2, 2, 3, seed)[0])
    assert count_objects(model, explore_fleet(2, 3, 4, seed)[0]) <= 2 + 3 + 4 + 1


def test_exclusion_between_two_trains_generalises_to_three():
    tracks = [(0, 1), (1, 2), (0, 2), (2, 3)]
    model = learn_model(explore_railway(2, tracks)[0])
    (verdict,) = verify(model, explore_railway(3, [*tracks, (3, 4)])[0], max_objects=9, jobs=1)
    assert verdict.answer == "yes"


@pytest.mark.parametrize("seed", range(4))
def test_symmetric_graph_does_not_spoil_the_domain_of_the_others(seed):
    """With two parts and two machines, a variable for each machine fits as well as one for each part."""
    model = learn_model(explore_workshop(2, 2, seed)[0], explore_workshop(2, 3, seed)[0])
    assert [len(instance.problem.objects) for instance in model.instances] == [4, 5]


def test_one_door_generalises_to_several():
    model = learn_model(explore_corridor(6, doors=[3])[0])
    assert count_objects(model, explore_corridor(9, doors=[2, 4, 7])[0]) <= 9 + 4 * 3 + 1


def explore_orders(order_count, capacity):
    """At most `capacity` orders are started and not yet shipped."""

    def generate_moves(stages):
        for order, stage in enumerate(stages):
            if stage == 1 or (stage == 0 and stages.count(1) < capacity):
                yield ("start", "ship")[stage], replace_item(stages, order, stage + 1)

    return explore_system((0,) * order_count, generate_moves)[0]


def test_capacity_that_one_label_takes_and_another_frees_generalises():
    model = learn_model(explore_orders(3, 1), explore_orders(4, 2))
    assert count_objects(model, explore_orders(6, 3)) <= 6 + 4


def test_result_is_conclusive_only_without_unfactored_structure():
    assert learn_factored_model(build_graphs("ferry(3,2)", "ferry(4,2)"), Deadline()).is_conclusive
    assert not learn_factored_model(build_graphs("spanner(4,3,2)"), Deadline()).is_conclusive


def test_graph_without_state_variables_gives_a_summary_and_no_model():
    result = learn_factored_model(build_graphs("hanoi(3,3)"), Deadline())
    assert result.model is None
    assert "state variables" in result.summary


def test_summary_names_the_graph_and_the_label_without_a_precondition(monkeypatch):
    monkeypatch.setattr(preconditions, "MAX_PRECONDITION_COUNT", 0)
    graph, _ = explore_maze(4, walls=[(1, 1), (2, 3)])
    result = learn_factored_model([graph], Deadline())
    assert result.model is None
    assert graph.name in result.summary and "0 of 3 labels" in result.summary and "forward" in result.summary


def test_graph_with_unfollowed_edges_is_declined():
    graph = replace(explore_maze(3)[0], unfollowed=((0, "forward"),))
    assert learn_factored_model([graph], Deadline()).model is None


def test_equal_input_gives_equal_models():
    graphs = build_graphs("keys(1,4,1)", "keys(1,4,2)")
    assert learn_model(*graphs) == learn_model(*graphs)


def test_expired_deadline_raises_out_of_time():
    with pytest.raises(OutOfTime):
        learn_factored_model([explore_maze(3)[0]], Deadline(0))


@pytest.mark.parametrize("call", ["ferry(4,3)", "logistics(2,2,2)", "delivery(2,3,2)"])
def test_verifier_finds_an_instance_of_a_handwritten_domain(call):
    model = build_known_model(call)
    assert count_objects(model, *build_graphs(call)) <= len(model.instances[0].problem.objects)


def test_verifier_yields_nothing_for_a_graph_with_a_missing_edge():
    model = build_known_model("ferry(3,2)")
    graph = model.instances[0].graph
    edges = list(graph.edges)
    edges.remove(next(edge for edge in reversed(edges) if edge.label == "sail"))
    corrupted = replace(graph, edges=tuple(edges))
    assert not list(find_factored_instances(model.domain, model.labels, corrupted, Deadline()))


def test_learn_domain_and_verify_use_factoring_by_default():
    walls = [(x, y) for x in range(1, 12, 3) for y in range(1, 12, 2)]
    model = learn_domain(explore_maze(6, walls)[0], jobs=1)
    assert len(model.instances[0].problem.objects) < 40
    assert not model.proof.optimal
    (verdict,) = verify(model, explore_maze(12, walls)[0], max_objects=130, jobs=1)
    assert verdict.answer == "yes"


def test_factored_model_is_not_returned_under_bounds(monkeypatch):
    monkeypatch.setattr(opaque_learner, "SECONDS_BEFORE_FACTORING", 0)
    assert not any(isinstance(message, ModelFound) for message in run_search(Bounds(objects=3)))
    assert any(isinstance(message, ModelFound) for message in run_search(Bounds()))


def run_search(bounds):
    """Return the first messages of the default search on a maze."""
    graphs = [explore_maze(5, [(1, 1), (3, 2)])[0]]
    bound = SimpleNamespace(value=math.inf)
    task = opaque_learner.SearchTask(graphs, LearnerOptions(bounds=bounds), Deadline(), math.inf, bound)
    return list(islice(opaque_learner.ENGINES["sat"].searches[0](task, 0), 3))


@given(st.integers(0, 10_000))
def test_model_of_a_random_domain_is_exact_or_absent(seed):
    graph = find_small_graph(seed)
    result = learn_factored_model([graph], Deadline())
    if result.model:
        assert_exact(result.model)
        for instance in find_factored_instances(result.model.domain, result.model.labels, graph, Deadline()):
            assert_exact(replace(result.model, instances=(instance,)))
    else:
        assert result.summary
