import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_tasks import compute_depths, compute_successors, generate_tasks, satisfies

from strips_learn.api.planning import state_graph
from strips_learn.formats.graphs import read_graph
from strips_learn.grounding.task import ground_task
from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.expansion import expand_state_space
from strips_learn.state_space.isomorphism import find_isomorphism

BLOCKS = Path(__file__).parents[2] / "domains" / "blocks-arm"
FILES = BLOCKS / "domain.pddl", BLOCKS / "train" / "blocks-arm-4.pddl"


@given(generate_tasks())
def test_graph_has_an_edge_for_each_change_of_state(lifted):
    graph = state_graph(*lifted, scenes=True)
    static = ground_task(*lifted).static
    states = [atoms | static for atoms in graph.scenes.at_node]
    assert states[0] == lifted[1].init
    assert sorted(map(sorted, states)) == sorted(map(sorted, compute_depths(*lifted)))
    assert {(states[source], label, states[target]) for source, label, target in graph.edges} == {
        (state, action[0].partition("--")[0], successor)
        for state in states
        for action, successor in compute_successors(*lifted, state).items()
        if successor != state
    }
    goals = {node for node, state in enumerate(states) if satisfies(state, lifted[1].goal)}
    assert graph.goals == (goals if lifted[1].goal else None)


@given(generate_tasks())
def test_goal_distance_is_the_length_of_a_shortest_plan(lifted):
    lengths = [depth for state, depth in compute_depths(*lifted).items() if satisfies(state, lifted[1].goal)]
    assert expand_state_space(ground_task(*lifted)).goal_distances[0] == min(lengths, default=None)


@given(generate_tasks(), st.integers(0, 99))
def test_shuffled_graph_is_isomorphic(lifted, seed):
    graph, shuffled = state_graph(*lifted), state_graph(*lifted, shuffle=seed)
    mapping = find_isomorphism(graph, shuffled)
    assert {(mapping[source], label, mapping[target]) for source, label, target in graph.edges} == {
        *shuffled.edges
    }


def test_isomorphism_keeps_labels_and_colours():
    ring = StateGraph("ring", ("a", "b", "c"), (Edge(0, "x", 1), Edge(1, "x", 2), Edge(2, "x", 0)))
    assert find_isomorphism(ring, replace(ring, edges=(*ring.edges[:2], Edge(2, "y", 0)))) is None
    assert find_isomorphism(ring, ring, ("gnn", "ngn")) == [1, 2, 0]


def test_command_writes_the_graph_and_counts_it(cli, tmp_path):
    counts = json.loads(cli("graph", *FILES, "--out", "g.dfa", "--json").stdout)
    assert (counts["nodes"], counts["edges"]) == (125, 272)
    assert find_isomorphism(read_graph(tmp_path / "g.dfa"), state_graph(*FILES))


def test_command_writes_arguments_and_scenes(cli, tmp_path):
    cli("graph", *FILES, "--out", "g.json", "--arguments", "--scenes")
    graph = read_graph(tmp_path / "g.json")
    target = next(edge.target for edge in graph.edges if edge.label == "(stack b1 b2)")
    assert ("on", "b1", "b2") in graph.scenes.at_node[target]


def test_seed_determines_the_shuffled_file(cli, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        cli("graph", *FILES, "--out", f"{name}.csv", "--shuffle", seed)
    first, same, different = ((tmp_path / f"{name}.csv").read_text() for name in "abc")
    assert first == same != different


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--out", "g.csv", "--max-states", 124), 1, "more than 124 states"),
        (("--out", "g.png"), 2, "must end in one of"),
    ],
)
def test_nothing_is_written_on_failure(cli, tmp_path, options, status, message):
    assert message in cli("graph", *FILES, *options, status=status).stderr
    assert not list(tmp_path.iterdir())
