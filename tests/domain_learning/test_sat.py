"""Learning from opaque graphs. With one job the search is the same on every machine."""

from dataclasses import replace
from pathlib import Path

import networkx
import pytest
from known_models import is_found_by_search
from random_domains import find_small_graph

from strips_learn import Bounds, OutOfTime, Refuted, explore, learn_domain, read_graph, verify
from strips_learn.domain_learning.graph_preprocessing import find_inverse_labels
from strips_learn.domain_learning.sat.label_subgraphs import find_largest_subgraph, order_label_groups
from strips_learn.model import Edge
from strips_learn.simulators.sampling import add_noise, sample_partial_graph, shuffle_graph
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.state_space.isomorphism import find_isomorphism

HARD_SEED = 6
"""The SAT search finds no compact model of this random graph within its default effort."""


def explore_graph(simulator, seed=0):
    return replace(shuffle_graph(explore(simulator).graph, seed), goals=None)


def is_exact(model):
    for instance in model.instances:
        generated = build_state_graph(model.domain, instance.problem)
        labels = {name.partition("--")[0]: label for name, label in model.labels.items()}
        edges = {edge._replace(label=labels[edge.label]) for edge in generated.edges}
        if find_isomorphism(instance.graph, replace(generated, edges=tuple(edges))) is None:
            return False
    return True


def is_verified_on(model, simulator):
    return all(verdict.instance for verdict in verify(model.domain, explore_graph(simulator), jobs=1))


@pytest.mark.parametrize(
    ("small", "parameters", "effects", "large"),
    [
        ("delivery(1,3,2)", 6, 8, "delivery(2,2,2)"),
        ("blocks(4)", 7, 10, "blocks(5)"),
        ("gripper(2)", 8, 8, "gripper(3)"),
        ("grid(3,4)", 8, 8, "grid(4,5)"),
    ],
)
def test_the_natural_domain_is_learned_and_generalises(small, parameters, effects, large):
    model = learn_domain(explore_graph(small), jobs=1)
    assert is_exact(model)
    assert (model.proof.cost.parameters, model.proof.cost.effects) == (parameters, effects)
    assert model.proof.stopped == "finished"
    assert is_verified_on(model, large)


@pytest.mark.parametrize("seed", [seed for seed in range(13) if seed != HARD_SEED])
def test_the_model_of_a_random_domain_generates_an_isomorphic_graph(seed):
    """The true problem has 3 objects. That bound excludes the model with one object for each node."""
    model = learn_domain(shuffle_graph(find_small_graph(seed), seed), bounds=Bounds(objects=3), jobs=1)
    assert is_exact(model)
    assert is_found_by_search(model)


def test_reaching_the_effort_limit_still_gives_an_exact_model():
    assert is_exact(learn_domain(shuffle_graph(find_small_graph(HARD_SEED), HARD_SEED), jobs=1))


def test_a_graph_without_short_cycles_is_learned():
    model = learn_domain([explore_graph("tiles(2,2)", 3), explore_graph("tiles(2,3)", 3)], jobs=1)
    assert is_exact(model)
    assert (model.proof.cost.parameters, model.proof.cost.effects) == (3, 4)


def test_a_factored_model_of_small_irreversible_graphs_does_not_end_the_search():
    directory = Path(__file__).parents[2] / "domains/workflow"
    model = learn_domain(sorted(directory.glob("graphs/*.csv")), jobs=1)
    assert is_verified_on(model, "workflow(7)")


def test_irreversible_actions_are_learned_from_several_graphs():
    model = learn_domain([explore_graph("harvest(2,2,3)"), explore_graph("harvest(2,3,2)")], jobs=1)
    assert is_exact(model)
    assert is_verified_on(model, "harvest(2,3,4)")


@pytest.mark.parametrize(
    "corrupt_graph",
    [lambda g: sample_partial_graph(g, 0.6), lambda g: add_noise(g, 0.4)],
    ids=["partial", "noisy"],
)
def test_a_corrupted_graph_gives_a_domain_that_generalises(corrupt_graph):
    assert is_verified_on(
        learn_domain(corrupt_graph(explore_graph("delivery(1,3,2)")), jobs=1), "delivery(2,2,2)"
    )


def remove_labels(graph):
    return replace(graph, edges=tuple(edge._replace(label="") for edge in graph.edges))


def test_a_graph_without_labels_is_learned():
    model = learn_domain(remove_labels(explore_graph("grid(3,4)")), jobs=1)
    assert is_exact(model)
    assert len(model.instances[0].problem.objects) < 12


def test_a_label_gets_several_schemas_if_one_is_insufficient():
    model = learn_domain(remove_labels(explore_graph("blocks(3)")), bounds=Bounds(objects=3, types=1), jobs=1)
    assert is_exact(model)
    assert len(model.domain.schemas) > 1


def test_a_graph_that_refutes_the_domain_is_learned_from():
    line, square = explore_graph("delivery(1,2,1)"), explore_graph("delivery(1,3,2)")
    assert not is_verified_on(learn_domain(line, jobs=1), "delivery(1,3,2)")
    model = learn_domain(line, validate=square, jobs=1)
    assert [len(instance.graph.nodes) for instance in model.instances] == [len(line.nodes), len(square.nodes)]
    assert is_exact(model)


def test_a_networkx_graph_with_any_nodes_is_accepted():
    square = networkx.cycle_graph([("a", 1), "b", 3, frozenset()]).to_directed()
    networkx.set_edge_attributes(square, "turn", "label")
    model = learn_domain(square, jobs=1)
    assert is_exact(model)
    assert is_found_by_search(model)
    assert set(model.labels.values()) == {"turn"}


def test_a_refutation_names_its_bounds():
    with pytest.raises(Refuted, match=r"objects of a type 1.*parameters of a schema 1.*assuming"):
        learn_domain(explore_graph("hanoi(3,3)"), bounds=Bounds(objects=1, parameters=1), jobs=1)


def test_running_out_of_time_is_no_refutation():
    with pytest.raises(OutOfTime, match="one may exist"):
        learn_domain(explore_graph("tiles(2,3)"), time_limit=0.01, jobs=1)


def test_inverse_labels_are_found():
    assert find_inverse_labels([explore_graph("gripper(2)")]) == {
        "move": "move",
        "pick": "drop",
        "drop": "pick",
    }
    assert find_inverse_labels([explore_graph("harvest(2,2,3)")]) == {"move": "move"}


def test_labels_that_others_enable_come_later(tmp_path):
    path = tmp_path / "door.csv"
    path.write_text("source,label,target\na,walk,b\nb,walk,a\nb,open,d\nd,walk,c\nc,walk,d\n")
    graph = read_graph(path)
    assert order_label_groups([graph], {"walk": "walk"}) == [("walk",), ("open",)]
    assert set(find_largest_subgraph(graph, {"walk"}).edges) == {Edge(0, "walk", 1), Edge(1, "walk", 0)}
