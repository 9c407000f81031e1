import csv
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import networkx
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from strips_learn.api.graphs import coerce_graph
from strips_learn.errors import InputError
from strips_learn.formats.graphs import read_graph, to_networkx, write_graph
from strips_learn.formats.names import RESERVED_WORDS, generate_pddl_names
from strips_learn.model import Edge, StateGraph

SUFFIXES = [".csv", ".tsv", ".lp", ".graphml", ".json"]
LAMP = StateGraph("g", ("0", "1"), (Edge(0, "on", 1), Edge(1, "off", 0)))
LAMP_CSV = "source,label,target\n0,on,1\n1,off,0\n"

awkward = st.sampled_from(
    ["=1+1", "'=x", "a,b", 'say "x"', "<b>&", "a\nb", "#", "%*", "\\n", "1", "1.0", "label"]
)
texts = awkward | st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=4)


@st.composite
def graphs(draw):
    nodes = draw(st.lists(texts, min_size=1, max_size=6, unique=True))
    node, label = st.integers(0, len(nodes) - 1), texts | st.just("")
    order = draw(st.permutations(range(len(nodes))))
    edges = [Edge(draw(st.sampled_from(order[:n])), draw(label), order[n]) for n in range(1, len(nodes))]
    edges += (edge for edge in draw(st.lists(st.builds(Edge, node, label, node))) if edge[0] != edge[2])
    goals = draw(st.none() | st.frozensets(node))
    unfollowed = tuple(draw(st.lists(st.tuples(node, label), max_size=3)))
    nonterminal = {edge[0] for edge in (*edges, *unfollowed)} - (goals or set())
    return StateGraph(
        "g",
        tuple(nodes),
        tuple(dict.fromkeys(edges)),
        initial=order[0],
        goals=goals,
        unfollowed=unfollowed,
        self_loops=draw(st.frozensets(st.tuples(node, label), max_size=3)),
        terminal=draw(st.frozensets(node)) - nonterminal,
        unexpanded=draw(st.frozensets(node)),
        ambiguous=draw(st.frozensets(node)),
    )


def canonicalize_graph(graph):
    """All but the order of nodes and edges."""
    name = graph.nodes.__getitem__
    marks = (graph.goals, graph.unexpanded, graph.ambiguous, graph.terminal, {graph.initial})
    return (
        Counter((name(source), label, name(target)) for source, label, target in graph.edges),
        Counter((name(node), label) for node, label in graph.unfollowed),
        {(name(node), label) for node, label in graph.self_loops},
        [None if nodes is None else set(map(name, nodes)) for nodes in marks],
    )


@pytest.fixture
def read_file(tmp_path):
    def from_text(suffix, text, encoding="utf-8"):
        (tmp_path / f"g{suffix}").write_bytes(text.encode(encoding))
        return read_graph(tmp_path / f"g{suffix}")

    return from_text


@pytest.mark.filterwarnings("ignore:.* counts? as ")
@pytest.mark.parametrize("suffix", SUFFIXES)
@given(graph=graphs())
def test_a_written_graph_reads_back(suffix, graph, tmp_path):
    assume(suffix not in (".csv", ".tsv") or not any(f"{name}.0" in graph.nodes for name in graph.nodes))
    write_graph(graph, tmp_path / f"g{suffix}")
    assert canonicalize_graph(read_graph(tmp_path / f"g{suffix}")) == canonicalize_graph(graph)


def test_csv_that_could_not_be_read_back_is_not_written(tmp_path):
    with pytest.raises(InputError, match=r"'1.0' and '1' look like one node; write \.json"):
        write_graph(StateGraph("g", ("1", "1.0"), (Edge(0, "on", 1),)), tmp_path / "g.csv")


@given(graph=graphs())
def test_dfa_keeps_edges_self_loops_and_the_initial_node(graph, tmp_path):
    edges = {edge._replace(label=f"w{graph.labels.index(edge.label)}") for edge in graph.edges}
    plain = StateGraph("g", tuple(map(str, range(len(graph.nodes)))), tuple(sorted(edges)), graph.initial)
    plain = replace(plain, self_loops=frozenset((node, "wait") for node, _ in graph.self_loops))
    write_graph(plain, tmp_path / "g.dfa")
    assert read_graph(tmp_path / "g.dfa") == plain


def test_dfa_warns_of_the_marks_that_it_loses(tmp_path):
    with pytest.warns(UserWarning, match="no goal marks"):
        write_graph(replace(LAMP, goals=frozenset({1})), tmp_path / "g.dfa")


def test_dfa_refuses_a_partial_graph(tmp_path):
    with pytest.raises(InputError, match="only complete graphs"):
        write_graph(replace(LAMP, unexpanded=frozenset({1})), tmp_path / "g.dfa")
    assert not (tmp_path / "g.dfa").exists()


@pytest.mark.filterwarnings("ignore:.* counts? as ")
@given(graph=graphs())
def test_partial_graph_round_trips_through_networkx_graphml(graph, tmp_path):
    write_graph(graph, tmp_path / "exported.graphml")
    imported = networkx.read_graphml(tmp_path / "exported.graphml")
    networkx.write_graphml(imported, tmp_path / "rewritten.graphml")
    networkx.write_graphml(to_networkx(graph), tmp_path / "exported.graphml")
    for source in (imported, tmp_path / "rewritten.graphml", tmp_path / "exported.graphml"):
        assert canonicalize_graph(coerce_graph(source)) == canonicalize_graph(graph)


@pytest.mark.parametrize("suffix", [".csv", ".dfa", ".lp", ".graphml"])
def test_edge_lines_point_at_the_edges(suffix, tmp_path):
    write_graph(replace(LAMP, self_loops=frozenset({(0, "off")})), tmp_path / f"g{suffix}")
    graph = read_graph(tmp_path / f"g{suffix}")
    lines = (tmp_path / f"g{suffix}").read_text().split("\n")
    expected = ["tlabel((0,1)", "tlabel((1,0)"] if suffix == ".lp" else ["on", "off"]
    assert all(text in lines[line - 1] for text, line in zip(expected, graph.edge_lines, strict=True))


def test_repeated_edge_has_the_line_of_its_first_row(read_file):
    graph = read_file(".csv", "source,label,target\n0,on,1\n\n0,on,1\n1,on,1\n1,off,0\n")
    assert list(graph.edge_lines) == [2, 6]


@pytest.mark.filterwarnings("ignore:.* counts? as ")
@given(graphs())
def test_networkx_holds_the_whole_graph(graph):
    assert canonicalize_graph(coerce_graph(to_networkx(graph))) == canonicalize_graph(graph)


def test_files_are_exchanged_with_networkx(tmp_path):
    graph = replace(LAMP, initial=1, goals=frozenset({0}))
    networkx.write_graphml(to_networkx(graph), tmp_path / "networkx.graphml")
    (tmp_path / "networkx.json").write_text(
        json.dumps(networkx.node_link_data(to_networkx(graph), edges="links"))
    )
    write_graph(graph, tmp_path / "exported.graphml")
    write_graph(graph, tmp_path / "exported.json")
    exported = networkx.node_link_graph(json.loads((tmp_path / "exported.json").read_text()), edges="edges")
    for source in (
        *tmp_path.glob("networkx.*"),
        exported,
        networkx.read_graphml(tmp_path / "exported.graphml"),
    ):
        assert canonicalize_graph(coerce_graph(source)) == canonicalize_graph(graph)


@pytest.mark.parametrize(
    "text",
    [
        "Target;note;Label;Source\r\n1;x;on;0\r\n0;;off;1\r\n;;;\r\n",
        "My lamp\n\nsource, label, target\n0, on, 1\n\n1, off, 0\n0, on, 1",
        '"from"\t"action"\t"to"\n"0"\t"on"\t"1"\n"1"\t"off"\t"0"\n',
        ",source,label,target\n0,0,on,1\n1,1,off,0\n",
        LAMP_CSV + "# a remark\n" + LAMP_CSV,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_csv_reads_as_people_save_it(text, encoding, read_file):
    assert read_file(".csv", text, encoding) == LAMP


def test_each_row_with_no_target_is_one_unfollowed_edge_and_self_loops_are_recorded(read_file):
    graph = read_file(".csv", LAMP_CSV + "0,hit,\n0,hit,\n1,on,1\n1,on,1\n")
    assert graph == replace(LAMP, unfollowed=((0, "hit"), (0, "hit")), self_loops=frozenset({(1, "on")}))


def test_csv_marks_nodes_and_can_be_declared_a_log(read_file, tmp_path):
    graph = read_file(
        ".csv", "source,label,target,target_goal,source_ambiguous\n0,on,1,TRUE,\n1,off,0,no,x\n"
    )
    assert graph.goals == graph.ambiguous == {1}
    assert coerce_graph(tmp_path / "g.csv", episodes=True).unexpanded == {0, 1}


@pytest.mark.parametrize(
    ("row", "warning"),
    [
        ("1,On,0\n", "'On' and 'on' count as different"),
        ("1,go,Hall\nHall,go,hall\n", "'Hall' and 'hall' count as different nodes"),
        ("1,,0\n", "some edges have no label"),
        ("1,on,NA\n", "NA counts as a node"),
        ("1,on,", "is the file cut off"),
    ],
)
def test_probable_typing_errors_give_warnings(row, warning, read_file):
    with pytest.warns(UserWarning, match=warning):
        read_file(".csv", LAMP_CSV + row)


def test_without_a_mark_the_initial_node_is_one_that_reaches_all(read_file):
    graph = read_file(".csv", "source,label,target\nb,go,c\na,go,b\n")
    assert graph.nodes[graph.initial] == "a"


def test_the_papers_formats_are_read(read_file):
    assert read_file(".dfa", "dfa 2 -1\n3 on off unused\n0\n1 on 1\n1 off 0\n") == LAMP
    facts = 'node(0..1). labelname(1,"on"). labelname(2,"off"). %* x *%\nedge((0,1)). tlabel((0,1),1).\n'
    assert read_file(".lp", facts + "edge((1,0)). tlabel((1, 0), 2). other(1).") == LAMP
    assert read_file(".lp", "node(0). node(1). edge((0,1)).").labels == ("",)


def test_csv_cells_are_not_formulas(tmp_path):
    write_graph(replace(LAMP, nodes=("=A1", "-1")), tmp_path / "g.csv")
    assert list(csv.reader((tmp_path / "g.csv").read_text().splitlines()))[1] == ["'=A1", "on", "-1"]


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".csv", " \n", ": the file is empty"),
        (".txt", "x", ": the name of a graph file must end"),
        (".xlsx", "x", ": cannot read a .xlsx file, which is a spreadsheet"),
        (".npy", "x", ": cannot read a .npy file, which is NumPy"),
        (".csv.gz", "x", ": cannot read a .gz file, which is compressed"),
        (".csv", "0,on,1\n", ":1: no header"),
        (".csv", "source,label,target\n", ":1: no edges"),
        (".csv", LAMP_CSV + "1,of", ":4: cut off"),
        (".csv", LAMP_CSV + '1,"off,0\n', ":4: cut off or wrongly quoted"),
        (".csv", LAMP_CSV + "1,go(a,b),0\n", ":4: 4 cells"),
        (".csv", LAMP_CSV + "2,on,3\n", ": 2 of 4 nodes are unreachable"),
        (".csv", "source,label,target\n0,on,1.0\n1,off,\n", ": '1.0' and '1' look like one node"),
        (".csv", "source,label,target,target_goal\n0,on,1,maybe\n", ":2: target_goal must be true or false"),
        (".dfa", "dfa 2 -1\n1 on\n0\n1 on 1\n", ":4: cut off"),
        (".dfa", "dfa 1 -1\n1 on\n0\n1 on 7\n", ":4: dangling target 7"),
        (".dfa", "dfa 1 -1\n1 on\n0\n1 off 0\n", ":4: the label 'off'"),
        (".dfa", "dfa 99999999999 -1\n", ":1: cut off"),
        (".lp", "node(0).\ntlabel((0,1),1).", ":2: dangling node"),
        (".lp", "node(0).\nnode(1", ":2: cut off"),
        (".lp", "node(0..999999999).", ": node(0..999999999) has more nodes"),
        (".json", '{"nodes": [', ":1: cut off"),
        (".json", "[" * 100_000, ": nested too deeply"),
        (".json", '{"nodes": [{"id": 0}], "edges": [{"source": 0, "target": 1}]}', ": dangling target"),
        (".json", '{"directed": false}', ": the graph is undirected"),
        (".graphml", '<graphml><graph><node id="a"/>', ":1: cut off"),
        (".graphml", '<!DOCTYPE g [<!ENTITY a "b">]><graphml/>', ":1: entity declarations"),
    ],
    ids=lambda text: text[-25:],
)
def test_invalid_file_is_rejected_with_location_and_cause(suffix, text, cause, read_file):
    with pytest.raises(InputError, match=re.escape(f"g{suffix}{cause}")):
        read_file(suffix, text)


@pytest.mark.parametrize("suffix", [".dfa", ".lp", ".graphml", ".json"])
def test_a_file_cut_off_anywhere_is_refused_or_has_lost_nothing(suffix, read_file, tmp_path):
    write_graph(LAMP, tmp_path / f"whole{suffix}")
    text = (tmp_path / f"whole{suffix}").read_text()
    for length in range(len(text)):
        with suppress(InputError):
            assert read_file(suffix, text[:length]) == LAMP


@given(st.lists(texts | st.sampled_from(["and", "Move", "move", "move_2", "a--1", ""]), unique=True))
def test_any_texts_get_distinct_pddl_names_in_any_order(labels):
    names = generate_pddl_names(labels)
    assert names == generate_pddl_names(reversed(labels)) and len(set(names.values())) == len(labels)
    for name in names.values():
        assert re.fullmatch(r"[a-z][a-z0-9_-]*", name) and "--" not in name and name not in RESERVED_WORDS
