"""Logs of episodes: their columns, expanded nodes and start states."""

import re

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.api.graphs import coerce_graph, coerce_graphs
from strips_learn.errors import InputError
from strips_learn.formats.graphs import episodes


@pytest.fixture
def write_log(tmp_path):
    def write_rows(rows, extra_columns=""):
        path = tmp_path / "log.csv"
        path.write_text("\n".join([f"state,action,next_state{extra_columns}", *rows.split(), ""]))
        return path

    return write_rows


def get_names(graph, nodes):
    return {graph.nodes[node] for node in nodes}


@pytest.mark.parametrize("column", ["goal", "is_goal", "isGoal", "Goal?", "success", "next_state_is_goal"])
def test_goal_column_marks_the_target(write_log, column):
    graph = coerce_graph(write_log("a,go,b,False b,go,c,True", f",{column}"))
    assert get_names(graph, graph.goals) == {"c"}


@pytest.mark.parametrize("column", ["terminal", "terminated", "done", "target_terminal"])
def test_terminal_column_makes_the_target_a_dead_end(write_log, column):
    graph = coerce_graph(write_log("a,go,b,0 b,jump,c,1", f",{column}"), episodes=True)
    assert (get_names(graph, graph.terminal), get_names(graph, graph.unexpanded)) == ({"c"}, {"a", "b"})


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        (",done,truncated", "a,go,b,1,1 a,go,b,0,0 b,go,c,1,0"),
        (",terminated,truncated", "a,go,b,0,1 b,go,c,1,1"),
        (",done,terminated", "a,go,b,1,0 b,go,c,1,1"),
    ],
)
def test_truncated_row_is_not_terminal(write_log, columns, rows):
    graph = coerce_graph(write_log(rows, columns), episodes=True)
    assert get_names(graph, graph.terminal) == {"c"}


def test_highest_terminal_reward_marks_the_goals(write_log):
    with pytest.warns(UserWarning, match="terminal nodes with reward 5"):
        graph = coerce_graph(write_log("a,go,b,1,0 b,go,exit,5,1 b,jump,pit,1,1", ",reward,done"))
    assert get_names(graph, graph.goals) == {"exit"}


@pytest.mark.parametrize("rows", ["a,go,b,1,0 b,go,pit,1,1", "a,go,b,-1,0 b,go,pit,0,1"])
def test_inconclusive_rewards_mark_no_goals(write_log, rows):
    with pytest.warns(UserWarning, match="reward does not identify goals"):
        assert coerce_graph(write_log(rows, ",reward,done")).goals is None


@pytest.mark.parametrize(
    ("columns", "rows", "cause"),
    [
        (",done", "a,go,b,1 b,go,c,0", ":3: the edge 'go' leaves 'b', which is terminal (line 2)"),
        (",done", "a,go,b,0 a,run,b,1", ":3: done contradicts line 2"),
        (",goal", "a,go,b,1 a,run,b,0", ":3: goal contradicts line 2"),
        (",goal", "a,go,b,kitchen", ":2: goal must be true or false"),
        (",goal", "a,go,,1", ":2: goal is true, but the row has no target"),
        (",goal_distance", "a,go,b,1", ":1: the column 'goal_distance' is not read"),
        (",initial", "a,go,b,1", ":1: the column 'initial' could mark either end"),
    ],
)
def test_contradictory_or_unread_column_is_named(write_log, columns, rows, cause):
    with pytest.raises(InputError, match=re.escape(f"log.csv{cause}")):
        coerce_graph(write_log(rows, columns))


def test_episode_column_declares_a_log(write_log):
    with pytest.warns(UserWarning, match="read as a log"):
        graph = coerce_graph(write_log("a,go,b,0 b,go,c,0", ",episode"))
    assert get_names(graph, graph.unexpanded) == {"a", "b", "c"}


@pytest.mark.parametrize(
    ("rows", "expected_unexpanded"),
    [
        ("a,left,a a,right,b b,left,a", {"b"}),
        ("a,left,a a,right,b b,wait,b", {"a", "b"}),
        ("a,left,a a,right,b b,left,a b,left,b", {"a", "b"}),
        ("a,go(x),b a,go(y),a", {"a", "b"}),
        ("a,,b b,,a", {"a", "b"}),
    ],
)
def test_node_is_expanded_if_every_action_was_tried(write_log, rows, expected_unexpanded):
    graph = coerce_graph(write_log(rows), episodes=True)
    assert get_names(graph, graph.unexpanded) == expected_unexpanded


def test_log_that_lacks_a_known_label_has_no_expanded_node(write_log):
    short_log = coerce_graph(write_log("a,go,b"), episodes=True)
    long_log = coerce_graph(write_log("a,go,b a,jump,a"), episodes=True)
    assert [log.unexpanded for log in episodes.reconcile_logs([short_log, long_log])] == [{0, 1}, {1}]
    assert episodes.reconcile_logs([long_log], ["swim"])[0].unexpanded == {0, 1}


def test_each_start_state_gives_a_graph_with_its_marks_and_lines(write_log):
    path = write_log("a,go,c,1,0 b,go,c,1,0 c,go,c,0,0 c,jump,d,0,1", ",source_initial,goal")
    first, second = coerce_graphs(path, episodes=True)
    assert (first.name, first.nodes[first.initial]) == ("log", "a")
    assert (second.name, second.nodes[second.initial]) == ("log-start2", "b")
    assert list(map(second.describe_edge, range(2))) == ["b -go-> c (line 3)", "c -jump-> d (line 5)"]
    assert get_names(second, second.goals) == {"d"}
    assert second.self_loops == {(second.nodes.index("c"), "go")}


def test_several_start_states_need_the_episodes_option(write_log):
    with pytest.raises(InputError, match=r"unreachable.*--episodes"):
        coerce_graphs(write_log("a,go,c b,go,c"))
    with pytest.raises(InputError, match="2 start states"):
        coerce_graph(write_log("a,go,c b,go,c"), episodes=True)


def test_repeated_edges_are_limited(write_log, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_REPEATED_TRANSITIONS", 1)
    assert len(coerce_graphs(write_log("a,go,x b,go,x x,go,y"), episodes=True)) == 2
    with pytest.raises(InputError, match="3 start states repeat more than the limit"):
        coerce_graphs(write_log("a,go,x b,go,x c,go,x x,go,y"), episodes=True)


@given(st.lists(st.tuples(st.sampled_from("abcdefg"), st.sampled_from("abcdefg")), min_size=1))
def test_each_source_component_gives_the_subgraph_that_it_reaches(pairs):
    log = networkx.DiGraph(pairs)
    graphs = coerce_graphs(log, episodes=True)
    assert len(graphs) == sum(degree == 0 for _, degree in networkx.condensation(log).in_degree)
    assert {name for graph in graphs for name in graph.nodes} == set(log)
    for graph in graphs:
        start = graph.nodes[graph.initial]
        subgraph = log.subgraph({start, *networkx.descendants(log, start)})
        edges = {(graph.nodes[source], graph.nodes[target]) for source, _, target in graph.edges}
        assert edges | {(graph.nodes[node],) * 2 for node, _ in graph.self_loops} == set(subgraph.edges)
