import json

import pytest
from scene_pictures import build_scene_graph

from strips_learn.errors import InputError
from strips_learn.formats.graphs import read_graph, write_graph

FACTS = """instance(2). node(2,0). node(2,1). constant(arm).
tlabel(2,(0,1),lift). % lift(cup). fval(2,(overlap,(cup,cup)),0,1).
feature(overlap). f_complexity(overlap,1). f_complexity(robot,1). f_complexity(busy,1). f_complexity(held,2).
fval(2,(robot,(arm,)),1).
fval(2,(overlap,(arm,cup)),1,1). fval(2,(held,(cup,)),1,1).
fval(2,(busy,(null,)),0,0). fval(2, (busy, (null,)), 1, 1).
"""


def read_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_graph(tmp_path / name)


def build_document(first, second, **shared):
    nodes = [{"id": "s", "scene": first}, {"id": "t", "scene": second}]
    edges = [{"source": "s", "label": "lift", "target": "t"}]
    return json.dumps({"graph": {"scenes": shared}, "nodes": nodes, "edges": edges})


def test_facts_give_only_the_features_of_complexity_one(tmp_path):
    scenes = read_file(tmp_path, "cup.lp", FACTS).scenes
    assert (scenes.constants, scenes.static) == (("arm",), {("robot", "arm")})
    assert scenes.at_node == (set(), {("overlap", "arm", "cup"), ("busy",)})


def test_json_atoms_may_be_lists_or_text_in_any_case(tmp_path):
    text = build_document(["Robot(Arm)"], [["Robot", "Arm"], "(overlap Arm cup)", "busy"], constants=["Arm"])
    assert read_file(tmp_path, "cup.json", text).scenes == read_file(tmp_path, "cup.lp", FACTS).scenes


def test_written_scenes_read_back(tmp_path):
    graph = build_scene_graph("keys", 1, 3, 1)
    write_graph(graph, tmp_path / "keys.json")
    assert read_graph(tmp_path / "keys.json").scenes == graph.scenes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FACTS[:-8], r"cup\.lp:6: cut off"),
        (FACTS + "fval(2,(busy,(null,)),7,1).", r"cup\.lp:7: dangling node"),
        (FACTS + "tlabel(2,0,1).", r"cup\.lp:7: expected a fact"),
        (FACTS + "instance(3).", "2 instances"),
        (FACTS.replace("f_complexity", "cost"), "nothing was observed"),
    ],
)
def test_bad_facts_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_file(tmp_path, "cup.lp", text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_document(["on(a,b)"], None), "scene of node 't' must be a list"),
        (build_document(["on(a,b"], []), "expected an atom"),
        (build_document([[]], []), "expected an atom"),
        (build_document([["on", None]], []), "expected an atom"),
        (build_document(["on(a,b)"], ["on(a)"]), "'on' has 1 arguments and also 2"),
        (build_document(["on(a,b,c,d,e)"], []), "limit of 4 arguments"),
        (build_document([], [], objects="a"), '"objects" must be a list'),
        (build_document([], [], format_version=2), "format version 2"),
    ],
)
def test_bad_json_scenes_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_file(tmp_path, "cup.json", text)
