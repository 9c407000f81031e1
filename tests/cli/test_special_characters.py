import csv
import json

import pddl
import pytest


def write_switches(path, labels):
    """Two switches, with a label for turning each on and off."""
    on, off, up, down = (f"{label}({item})" for label, item in zip(labels, ["A", "A", "a", "a"], strict=True))
    rows = [
        (0, on, 1),
        (1, off, 0),
        (2, on, 3),
        (3, off, 2),
        (0, up, 2),
        (2, down, 0),
        (1, up, 3),
        (3, down, 1),
    ]
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("source", "label", "target"), *rows])


@pytest.mark.parametrize(
    "labels",
    [["and", "not", "Go", "go"], ["[/b]", "<script>", 'say "it\'s"', "=1+1"]],
    ids=["names", "markup"],
)
def test_any_labels_in_graphs_of_one_name_are_learned_and_verified(cli, tmp_path, labels):
    graphs = [tmp_path / directory / "domain.csv" for directory in "xy"]
    for graph in graphs:
        write_switches(graph, labels)
    cli("learn-domain", *graphs, "--out", "model")
    assert len(pddl.parse_domain(tmp_path / "model" / "domain.pddl").actions) == 4
    result = json.loads((tmp_path / "model" / "result.json").read_text())
    assert sorted(result["labels"].values()) == sorted(labels)
    cli("verify", "model/domain.pddl", *graphs, "--out", "verified")
    assert sorted(path.name for path in (tmp_path / "verified").glob("*.pddl")) == [
        "domain-2.pddl",
        "domain-3.pddl",
    ]


def test_text_that_the_output_encoding_lacks_is_escaped(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    write_switches(tmp_path / "graph.csv", ["上", "下", "up", "down"])
    assert "\\u4e0a" in cli("learn-domain", "graph.csv", "--out", "model").stdout


def test_overlong_cell_names_the_limit(cli, tmp_path):
    write_switches(tmp_path / "graph.csv", ["x" * 140_000, "off", "up", "down"])
    error = cli("explore", "graph.csv", "--out", "copy.csv", status=2).stderr
    assert "graph.csv:2: a cell passes the limit of 131,072 characters" in error
