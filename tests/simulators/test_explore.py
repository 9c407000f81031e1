import itertools
import json
import time
from collections import Counter

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

import strips_learn
from strips_learn.api.simulators import explore, generate
from strips_learn.errors import InputError, NoResult, OutOfTime
from strips_learn.formats.graphs import read_graph, write_graph
from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.expansion import build_state_graph


class Ring:
    def __init__(self, size=6):
        self.size = size

    def initial(self):
        return 0

    def successors(self, state):
        return [("up", (state + 1) % self.size), ("down", (state - 1) % self.size), ("wait", state)]

    def is_goal(self, state):
        return state == 3

    def name(self, state):
        return f"n{state}"


def build_ring(**methods):
    ring = Ring()
    vars(ring).update(methods)
    return ring


def list_named_edges(graph):
    return {(graph.nodes[source], label, graph.nodes[target]) for source, label, target in graph.edges}


def test_a_user_simulator_is_named_with_its_arguments(cli, tmp_path):
    (tmp_path / "stairs.py").write_text(
        "class Stairs:\n"
        "    def __init__(self, top): self.top = top\n"
        "    def initial(self): return [0]\n"
        "    def key(self, state): return state[0]\n"
        "    def successors(self, state): print('noise'); yield 'up', [min(state[0] + 1, self.top)]\n"
    )
    for name in ("stairs:Stairs(top=4)", "stairs.py:Stairs(4)"):
        summary = json.loads(cli("explore", name, "--out", "g.csv", "--json").stdout)
        assert [summary[key] for key in ("nodes", "edges", "goals", "dropped_self_loops")] == [5, 4, None, 1]
    assert len(read_graph(tmp_path / "g.csv").edges) == 4
    assert "cannot be loaded" in cli("explore", "stairs:Lift", "--out", "g.csv", status=2).stderr


@given(st.integers(0, 14), st.sampled_from(["walk", "breadth-first"]), st.integers(0, 99))
def test_a_budget_gives_a_part_that_can_be_completed(budget, strategy, seed):
    part, whole = explore(Ring(), budget=budget, strategy=strategy, seed=seed), explore(Ring()).graph
    graph = part.graph
    assert graph == explore(Ring(), budget=budget, strategy=strategy, seed=seed).graph
    assert len(graph.edges) == min(budget, 12) and list_named_edges(graph) <= list_named_edges(whole)
    assert len(graph.edges) + len(graph.unfollowed) == 2 * len(graph.nodes)
    completed = explore(part).graph
    assert completed.nodes[: len(graph.nodes)] == graph.nodes
    assert completed.is_complete and list_named_edges(completed) == list_named_edges(whole)


def test_a_custom_strategy_selects_the_edges():
    def only_down(graph):
        return [index for index, (_, label) in enumerate(graph.unfollowed) if label == "down"]

    assert explore(Ring(), strategy=only_down, budget=2).graph.nodes == ("n0", "n5", "n4")
    assert Counter(edge.label for edge in explore(Ring(), strategy=only_down).graph.edges) == {"down": 6}


def test_labels_are_replayed():
    seen = explore(Ring())
    assert seen.replay(["up", ("up", "n2"), "wait", "up"]) and not seen.replay(["up"])
    with pytest.raises(InputError, match="step 2 fails: 'jump' is not applicable"):
        seen.replay(["up", "jump"])
    with pytest.raises(InputError, match="does not lead to node n2"):
        seen.replay([("up", "n2")])
    with pytest.raises(InputError, match="several results"):
        explore("hanoi").replay(["move"])


def test_terminal_goals_are_unexpanded_or_dead_ends():
    ring = build_ring(is_terminal=lambda state: state == 3)
    graph = explore(ring).graph
    assert graph.unexpanded == graph.goals and len(graph.edges) == 10
    assert explore(ring, dead_ends=True).graph.is_complete


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        (
            {"successors": lambda state: [("roll", object())]},
            "nondeterministic: 'roll'",
        ),
        ({"initial": itertools.count().__next__}, "two calls of initial"),
        ({"successors": lambda state: [("up", state + 1 + 0 // (3 - state))]}, "raised ZeroDivisionError"),
        ({"successors": lambda state: (("up", n) for n in itertools.count())}, "never ends"),
        ({"successors": lambda state: [1]}, r"\(label, state\) pairs"),
        ({"successors": lambda state: [("up", [1])]}, "give it a method key"),
    ],
)
def test_a_simulator_error_is_reported_with_the_partial_graph(methods, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as caught:
        explore(build_ring(**methods), out=tmp_path / "g.json")
    assert read_graph(tmp_path / "g.json").edges == caught.value.exploration.graph.edges


def test_a_simulator_that_changes_its_state_is_refused():
    ring = build_ring(initial=list, key=len, successors=lambda state: [("up", state.append(1) or state)])
    with pytest.raises(InputError, match="changed a state"):
        explore(ring)


def test_endless_states_and_endless_calls_are_stopped(tmp_path):
    with pytest.raises(NoResult, match=r"may never end\nkept 50 nodes.*g\.partial\.json"):
        explore(Ring(10**9), max_states=50, out=tmp_path / "g.dfa")
    assert read_graph(tmp_path / "g.partial.json").unfollowed
    hung = build_ring(successors=lambda state: time.sleep(600))
    with pytest.raises(OutOfTime, match="did not return"):
        explore(hung, call_limit=0.05)
    with pytest.raises(OutOfTime, match="out of time"):
        explore(hung, time_limit=0.05)


def test_the_time_limit_covers_building_the_simulator():
    with pytest.raises(OutOfTime, match="while loading"):
        explore(lambda: time.sleep(600), time_limit=0.05)


def test_a_search_leaves_time_for_writing(tmp_path, monkeypatch):
    monkeypatch.setattr("strips_learn.api.simulators.WRITE_SECONDS_PER_EDGE", 400)
    with pytest.raises(OutOfTime, match="needed for writing"):
        explore(Ring(), out=tmp_path / "g.csv", time_limit=1000)
    assert len(read_graph(tmp_path / "g.csv").edges) == 3


def test_graphs_may_be_paths_or_of_networkx_wherever_the_api_takes_one(tmp_path):
    ring = strips_learn.to_networkx(explore(Ring()).graph)
    strips_learn.write_graph(ring, tmp_path / "g.csv")
    assert strips_learn.to_networkx(tmp_path / "g.csv").number_of_edges() == 12 + 6  # with self-loops
    assert len(explore(ring).graph.edges) == 12


def test_a_missing_module_is_named_without_an_internal_source_location():
    with pytest.raises(InputError, match=r"No module named 'nowhere'$"):
        explore("nowhere:Maze")


def test_a_large_failed_search_marks_nodes_instead_of_listing_their_edges():
    wide = build_ring(
        successors=lambda state: [("go", (state, n)) for n in range(60_000)], deterministic=True
    )
    with pytest.raises(NoResult) as caught:
        explore(wide, max_states=2)
    graph = caught.value.exploration.graph
    assert (len(graph.edges), graph.unfollowed, graph.unexpanded) == (1, (), {0, 1})


@pytest.mark.parametrize("edges_that_fit, kept", [(100, 18), (5, 4)])
def test_when_memory_runs_out_a_truncated_graph_is_kept(tmp_path, monkeypatch, edges_that_fit, kept):
    def successors(state):
        if state == 10:
            raise MemoryError
        return [("up", state + 1), ("reset", 0)] if state else [("up", 1)]

    def write(graph, path):
        if len(graph.edges) > edges_that_fit:
            raise MemoryError
        write_graph(graph, path)

    monkeypatch.setattr("strips_learn.api.simulators.write_graph", write)
    with pytest.raises(NoResult, match="out of memory while exploring"):
        explore(build_ring(successors=successors), out=tmp_path / "g.csv")
    graph = read_graph(tmp_path / "g.csv")
    assert len(graph.edges) == kept
    for node, name in enumerate(graph.nodes):
        is_whole = name != "n10" and len(graph.outgoing[node]) == len(successors(int(name[1:])))
        assert is_whole == (node not in graph.unexpanded)


def test_a_user_simulator_sees_the_environment_unchanged(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    (tmp_path / "probe.py").write_text(
        "import os\n"
        "class Probe:\n"
        "    def initial(self): return 0\n"
        "    def successors(self, state): return [(os.environ.get('OPENBLAS_NUM_THREADS', 'unset'), 1)]\n"
    )
    cli("explore", "probe:Probe", "--out", "g.csv")
    assert read_graph(tmp_path / "g.csv").edges[0].label == "unset"


def test_a_failure_does_not_replace_an_earlier_graph(tmp_path):
    explore(Ring(), out=tmp_path / "g.csv")
    with pytest.raises(NoResult, match=r"g\.partial\.json"):
        explore(Ring(), out=tmp_path / "g.csv", max_states=2)
    assert len(read_graph(tmp_path / "g.csv").nodes) == 6


@given(st.floats(0, 1), st.integers(0, 99))
def test_a_partial_graph_knows_all_labels_at_the_nodes_that_it_visited(share, seed):
    whole = explore("delivery").graph
    part = explore(whole, share=share, seed=seed).graph
    assert len(part.edges) == round(share * 96) and list_named_edges(part) <= list_named_edges(whole)
    seen = Counter((part.nodes[edge[0]], edge[1]) for edge in (*part.edges, *part.unfollowed))
    assert seen == Counter(edge[:2] for edge in list_named_edges(whole) if edge[0] in part.nodes)


def test_copies_of_a_graph_keep_its_scenes():
    def scene_edges(graph):
        scene = graph.scenes.at_node
        return {(scene[source], label, scene[target]) for source, label, target in graph.edges}

    whole = build_state_graph(*generate("grid"), scenes=True, shuffle=1)
    assert scene_edges(explore(whole, shuffle=True).graph) == scene_edges(whole)
    assert scene_edges(explore(whole, share=0.5, noise=0.2).graph) < scene_edges(whole)


@given(st.floats(0.1, 1), st.integers(0, 99))
def test_a_noisy_graph_behaves_like_the_original(noise, seed):
    whole = explore("grid").graph
    noisy = explore(whole, noise=noise, seed=seed).graph
    step = {(source, label): target for source, label, target in whole.edges}
    original, queue = {noisy.initial: whole.initial}, [noisy.initial]
    for node in queue:
        assert len(noisy.outgoing[node]) == len(whole.outgoing[original[node]])
        assert (node in noisy.goals) == (original[node] in whole.goals)
        for _, label, target in map(noisy.edges.__getitem__, noisy.outgoing[node]):
            queue += [] if target in original else [target]
            assert original.setdefault(target, step[original[node], label]) == step[original[node], label]
    plain = [of for node, of in original.items() if node not in noisy.ambiguous]
    assert len(original) == len(noisy.nodes) and len(set(plain)) == len(plain)
    assert 0 < len(noisy.ambiguous) <= round(noise * len(whole.edges))


def build_ring_with_trap():
    """State 3 is a terminal goal and state 4 a dead end. Only the even states have a self-loop."""
    return build_ring(
        is_terminal=lambda state: state in (3, 4),
        successors=lambda state: Ring().successors(state)[: 3 - state % 2],
    )


def test_self_loops_and_terminal_nodes_are_recorded_across_resuming_and_conversion(tmp_path):
    def get_marks(graph):
        node_sets = graph.terminal, graph.unexpanded, [node for node, _ in graph.self_loops]
        return [sorted(graph.nodes[node] for node in nodes) for nodes in node_sets]

    exploration = explore(explore(build_ring_with_trap(), budget=2), out=tmp_path / "g.json")
    assert get_marks(exploration.graph) == [["n3", "n4"], ["n3"], ["n0", "n2"]]
    explore(tmp_path / "g.json", out=tmp_path / "g.csv")
    assert get_marks(read_graph(tmp_path / "g.csv")) == get_marks(exploration.graph)
    closed = explore(tmp_path / "g.json", dead_ends=True).graph
    assert get_marks(explore(closed).graph) == [["n3", "n4"], [], ["n0", "n2"]]


@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 99))
def test_sampling_keeps_self_loops_and_terminal_nodes(share, noise, seed):
    graph = explore(build_ring_with_trap(), share=share, noise=noise, shuffle=True, seed=seed).graph
    node_to_state = {graph.initial: 0}
    for source, label, target in map(
        graph.edges.__getitem__, graph.iterate_edges_breadth_first(graph.initial)
    ):
        node_to_state[target] = (node_to_state[source] + (1 if label == "up" else -1)) % 6
    assert graph.terminal == {node for node, state in node_to_state.items() if state in (3, 4)}
    assert graph.unexpanded == graph.goals == {node for node, state in node_to_state.items() if state == 3}
    assert graph.self_loops == {(node, "wait") for node, state in node_to_state.items() if state in (0, 2)}


def test_conversion_does_not_turn_an_unexpanded_node_into_a_dead_end():
    graph = StateGraph(
        "g", ("a", "b"), (Edge(0, "go", 1),), unexpanded=frozenset({1}), self_loops=frozenset({(1, "go")})
    )
    assert explore(graph).graph == graph


def test_conversion_refuses_to_drop_unreachable_nodes():
    with pytest.raises(InputError, match="does not reach node c"):
        explore(StateGraph("g", ("a", "b", "c"), (Edge(0, "go", 1), Edge(2, "go", 1))))


@pytest.mark.parametrize("from_graph", [False, True])
def test_a_node_that_loses_edges_keeps_only_conclusive_self_loops(from_graph, monkeypatch):
    monkeypatch.setattr("strips_learn.api.simulators.MAX_UNFOLLOWED_KEPT", 0)
    source = build_ring(successors=lambda state: [("go", state), ("go", min(state + 1, 2)), ("wait", state)])
    with pytest.raises(NoResult) as caught:
        explore(explore(source).graph if from_graph else source, max_states=1)
    graph = caught.value.exploration.graph
    assert (graph.unexpanded, graph.self_loops, graph.dropped_self_loops) == ({0}, {(0, "wait")}, 1)
    assert not graph.is_exhaustive(0, "go")


def test_a_seed_is_any_non_negative_integer():
    expected = explore(Ring(), strategy="walk", shuffle=True, seed=3).graph
    assert explore(Ring(), strategy="walk", shuffle=True, seed=numpy.int64(3)).graph == expected
    for seed in ("3", 0.5, -1):
        for function in (explore, strips_learn.solve):
            with pytest.raises(InputError, match="seed must be"):
                function(Ring(), seed=seed)


def test_files_with_the_same_name_are_different_simulators(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # restores sys.path afterwards
    for size in (2, 3):
        path = tmp_path / str(size) / "cycle_simulator.py"
        path.parent.mkdir()
        path.write_text(
            "class Cycle:\n"
            "    def initial(self): return 0\n"
            f"    def successors(self, state): return [('next', (state + 1) % {size})]\n"
        )
        assert len(explore(f"{path}:Cycle").graph.nodes) == size
