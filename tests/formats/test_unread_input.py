"""A reader reads each part of a graph file that could matter, or names it in an error."""

import json
import re

import networkx
import pytest

from strips_learn import read_graph
from strips_learn.api.graphs import coerce_graph
from strips_learn.errors import InputError
from strips_learn.formats.scenes import coerce_scene

HEADER = "source,label,target\n"
SCENE_FACTS = "node(1,0). f_complexity(on,1). fval(1,(on,(a,b)),0,1).\n"


@pytest.fixture
def read_file(tmp_path):
    def read_content(suffix, text):
        (tmp_path / f"g{suffix}").write_text(text, encoding="utf-8")
        return coerce_graph(tmp_path / f"g{suffix}")

    return read_content


def build_json(node=None, edge=None, **top_level):
    nodes, edges = (
        [{"id": "a"}, {"id": "b", **(node or {})}],
        [{"source": "a", "target": "b", **(edge or {})}],
    )
    return json.dumps({"nodes": nodes, "edges": edges, **top_level})


def build_graphml(keys, edge_data):
    return (
        f'<graphml xmlns:y="urn:y">{keys}<graph edgedefault="directed"><node id="a"/><node id="b"/>'
        f'<edge id="e0" source="a" target="b">{edge_data}</edge></graph></graphml>'
    )


@pytest.mark.parametrize("key", ["name", "key", "Action"])
def test_labels_are_read_under_other_names(read_file, key):
    assert read_file(".json", build_json(edge={key: "push"})).labels == ("push",)
    text = build_graphml(f'<key id="d0" for="edge" attr.name="{key}"/>', '<data key="d0">push</data>')
    assert read_file(".graphml", text).labels == ("push",)


def test_yed_edge_labels_are_read(read_file):
    shape = '<data key="d9"><y:Arc><y:Path/><y:EdgeLabel>push<y:LabelModel/>\n</y:EdgeLabel></y:Arc></data>'
    text = build_graphml('<key id="d9" for="edge" yfiles.type="edgegraphics"/>', shape)
    assert read_file(".graphml", text).labels == ("push",)


@pytest.mark.parametrize(("keys", "expected"), [(("pull", "push"), ("pull", "push")), ((None, None), ("",))])
def test_multigraph_keys_are_labels_unless_networkx_chose_them(keys, expected, tmp_path):
    graph = networkx.MultiDiGraph()
    graph.add_edge("a", "b", keys[0], weight=2)
    graph.add_edge("b", "a", keys[1])
    networkx.write_graphml(graph, tmp_path / "g.graphml")
    (tmp_path / "g.json").write_text(json.dumps(networkx.node_link_data(graph)))
    for source in (graph, tmp_path / "g.graphml", tmp_path / "g.json"):
        assert coerce_graph(source).labels == expected


def test_node_marks_are_read_under_other_names(read_file):
    graph = read_file(".json", build_json(node={"isGoal": True, "done": 1}))
    assert graph.goals == graph.terminal == {1}


@pytest.mark.parametrize(
    ("text", "expected_nodes"),
    [
        (HEADER + "#1,go,#2\n#2,go,#3\n", ("#1", "#2", "#3")),
        (HEADER + '"#1",go,b\n', ("#1", "b")),
        ("id," + HEADER + "#1,a,go,b\n#2,b,go,a\n", ("a", "b")),
        ("# " + HEADER + HEADER + "a,go,b\n\ufeffSource,Label,Target\n", ("a", "b")),
    ],
)
def test_hash_signs_in_data_and_repeated_headers_are_recognized(read_file, text, expected_nodes):
    assert read_file(".csv", text).nodes == expected_nodes


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".csv", HEADER + "#a,push,b\na,go,b\n", ":2: the row could be a comment"),
        (".csv", "label,source,target\ngo,a,b\n#push,a,b\n", ":3: the row could be a comment"),
        (".csv", "a,go,b\n" + HEADER + "b,go,c\n", ":1: a full row above the header"),
        (".csv", "source,verb,target\na,go,b\n", ":1: no column is named label; rename 'verb'"),
        (".json", build_json(edge={"verb": "go"}), ": no edge has the attribute label; rename 'verb'"),
        (".json", build_json(edge={"done": True}), ": the edge attribute 'done' is not read"),
        (".json", build_json(node={"goal_state": True}), ": the node attribute 'goal_state' is not read"),
        (".json", build_json(goals=["b"]), ": the top-level attribute 'goals' is not read"),
        (".json", build_json(graph={"initial": "a"}), ": the graph attribute 'initial' is not read"),
        (".json", build_json(links=[]), ': both "edges" and "links"'),
        (".graphml", "<graphml><graph>\n<hyperedge/></graph></graphml>", ":2: <hyperedge>"),
        (".lp", "node(0).\nis_goal(0).", ":2: the predicate is_goal is not read; write goal(N)"),
        (".lp", 'node(0). labelname(1,"a").\nlabelname(1,"b").', ":2: a second labelname"),
        (".lp", "edge((0,1)). terminal(0).", ":1: the edge '' leaves '0', which is terminal"),
        (".lp", SCENE_FACTS + "goal(1,0).", ":2: 'goal(1,0)' is not read"),
        (".lp", SCENE_FACTS + "fval(1,(red,(a,)),0,1).", ":2: the feature 'red' has no fact f_complexity"),
    ],
    ids=lambda text: text[-20:],
)
def test_unread_part_is_named(read_file, suffix, text, cause):
    with pytest.raises(InputError, match=re.escape(f"g{suffix}{cause}")):
        read_file(suffix, text)


def test_unknown_key_of_a_scene_is_named():
    with pytest.raises(InputError, match="unknown key 'static'"):
        coerce_scene({"scene": ["on(a,b)"], "static": ["red(a)"]}, None)


def test_duplicate_json_key_is_named_unless_its_values_agree(read_file):
    text = """{"nodes": [{"id": "a"}, {"id": "}"}], "edges": [
        {"source": "}", "label": "back", "target": "a"},
        {"source": "a", "label": "go", "target": "}",
         "label": "%s"}]}"""
    assert read_file(".json", text % "go").labels == ("back", "go")
    with pytest.raises(InputError, match=r"\.json:4: an object has the key 'label' twice"):
        read_file(".json", text % "run")


def test_unquoted_label_that_continues_in_an_unused_column_is_named(tmp_path):
    (path := tmp_path / "g.csv").write_text("source,target,label,comment\nu,v,put(cup,tray)\n")
    with pytest.raises(InputError, match=r"g\.csv:2: the label 'put\(cup' continues"):
        read_graph(path)
