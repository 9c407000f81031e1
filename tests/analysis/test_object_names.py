import json

import pytest

from strips_learn import learn_domain, read_model, rename, report, verify, what_if
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.model import Edge, StateGraph
from strips_learn.state_space.expansion import build_state_graph


def build_graph(*labels):
    edges = tuple(Edge(index, label, (index + 1) % len(labels)) for index, label in enumerate(labels))
    return StateGraph("ring", tuple(f"n{index}" for index in range(len(labels))), edges)


@pytest.mark.parametrize(
    "labels",
    [
        ("shift(-2,2)", "back(2,-2)"),
        ("去(厨房,卧室)", "回(卧室,厨房)"),
        ("Go(Main Hall, A)", "Leave(A, Main Hall)"),
    ],
)
def test_labels_of_the_graph_are_accepted_before_and_after_renaming(tmp_path, labels):
    graph = build_graph(*labels)
    names = learn_domain(graph, out=tmp_path / "old").instances[0].object_names
    assert len(names) == 2 and read_model(tmp_path / "old").instances[0].object_names == names
    argument = min(names)
    assert f"{argument}&#x27; is {names[argument]}" in report(tmp_path / "old")
    rename(tmp_path / "old", {argument: "first"}, out=tmp_path / "new")
    for directory, expected in (("old", names), ("new", names | {argument: "first"})):
        events = what_if(tmp_path / directory, labels).rollout.step_results
        assert [event.node for event in events] == ["n1", "n0"]
        [verdict] = verify(tmp_path / directory / "domain.pddl", graph)
        assert verdict.instance.object_names == expected


def test_command_shows_the_names(cli, tmp_path):
    (tmp_path / "lift.csv").write_text('source,label,target\nx,"rise(-3,3)",y\ny,"sink(3,-3)",x\n')
    assert "names: '-3' is o3, '3' is o3_2" in cli("learn-domain", "lift.csv", "--out", "model").stdout
    assert "-> node y" in cli("what-if", "model", "rise -3 3").stdout


def test_result_without_stored_names_recovers_them_from_its_edges(tmp_path):
    learn_domain(build_graph("shift(-2,2)", "back(2,-2)"), out=tmp_path)
    document = json.loads((tmp_path / "result.json").read_text())
    expected = document["instances"][0].pop("object_names")
    (tmp_path / "result.json").write_text(json.dumps(document))
    assert read_model(tmp_path).instances[0].object_names == expected == {"-2": "o2", "2": "o2_2"}


def test_generated_names_of_schemas_and_constants_keep_their_meaning_in_another_graph():
    domain = parse_domain(
        """(define (domain d) (:types van site) (:constants depot - site)
           (:predicates (at ?v - van ?c - site) (full ?v - van))
           (:action go :parameters (?v - van ?c ?d - site) :precondition (at ?v ?c)
             :effect (and (at ?v ?d) (not (at ?v ?c))))
           (:action fill :parameters (?v - van) :precondition (and (at ?v depot) (not (full ?v)))
             :effect (full ?v)))"""
    )

    def build_translated_graph(**sites):
        objects = f"(:objects v w - van {' '.join(sites)} - site) (:init (at v a) (at w b))"
        problem = parse_problem(f"(define (problem p) (:domain d) {objects} (:goal (and)))", domain)
        graph = build_state_graph(domain, problem, arguments=True)
        words = {"depot": "склад", "go": "ехать", "fill": "грузить", **sites}
        edges = tuple(
            edge._replace(label=f"({' '.join(words.get(word, word) for word in edge.label[1:-1].split())})")
            for edge in graph.edges
        )
        return StateGraph("vans", graph.nodes, edges)

    model = learn_domain(build_translated_graph(a="дом", b="парк", c="порт"))
    [constant] = model.domain.constants
    [verdict] = verify(model, build_translated_graph(a="банк", b="вокзал", c="мост", d="рынок"))
    assert verdict.instance.object_names["склад"] == constant
