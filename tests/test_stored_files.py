"""Files that release 0.1.0 wrote open whole, and its output directories can be written again."""

import json
import shutil
from pathlib import Path

import pytest

import strips_learn as sl

PROBLEM = "generated/delivery-1x2-1.pddl"


@pytest.fixture(autouse=True)
def stored_files(tmp_path, monkeypatch):
    source_directory = Path(__file__).parent / "stored_files" / "0.1.0"
    shutil.copytree(source_directory, tmp_path, copy_function=shutil.copy, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "graphml", "lp", "dfa"])
def test_complete_graph_opens(suffix):
    graph, expected = sl.read_graph(f"graphs/complete.{suffix}"), sl.explore("delivery(1, 2, 1)").graph
    assert set(graph.edges) == set(expected.edges)
    assert graph.goals == (None if suffix == "dfa" else expected.goals)
    assert graph.is_complete


@pytest.mark.parametrize("suffix", ["csv", "json", "graphml", "lp"])
def test_partial_graph_opens(suffix):
    graph = sl.read_graph(f"graphs/partial.{suffix}")
    parts = (graph.nodes, graph.edges, graph.goals, graph.unfollowed, graph.ambiguous)
    assert list(map(len, parts)) == [7, 11, 2, 5, 2]


@pytest.mark.parametrize(
    ("directory", "graph_file"),
    [("model", "complete.csv"), ("scene-model", "scenes.json"), ("argument-model", "arguments.csv")],
)
def test_model_opens_and_is_written_again_without_loss(directory, graph_file):
    assert sl.verify(sl.read_model(directory), f"graphs/{graph_file}", jobs=1)[0].answer == "yes"
    sl.rename(directory, {}, out="copy")
    stored, copied = (json.loads(Path(name, "result.json").read_text()) for name in (directory, "copy"))
    assert is_contained(stored, copied)


def is_contained(stored, copied):
    if isinstance(stored, dict):
        return all(is_contained(value, copied[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return all(is_contained(*pair) for pair in zip(stored, copied, strict=True))
    return stored == copied


def test_rules_and_plan_open():
    assert sl.check("generated/domain.pddl", [PROBLEM], "policy.rules", width=0).passed
    assert sl.what_if("solved", trace="solved/plan.txt").rollout.is_goal


def test_experiment_reuses_its_runs():
    result = sl.experiment("suite.toml", out="experiment")
    assert (result.reused, [row["status"] for row in result.rows]) == (1, ["solved"])


def test_commands_replace_their_own_results():
    graph = sl.explore("grid(1, 3)", out="complete.csv").graph
    model = sl.learn_domain("complete.csv", out="model", jobs=1)
    assert sl.read_model("model").instances[0].graph.edges == graph.edges
    (verdict,) = sl.verify(model, "complete.csv", out="verified", jobs=1)
    assert verdict.file.read_text().count("(s") >= 2
    sl.generate("delivery(1, 3, 1)", out="generated")
    assert len(list(Path("generated").glob("*.pddl"))) == 3
    sl.rename("solved", {"p1": "second"}, rules=["solved/rules.txt"], out="renamed")
    assert "first" not in Path("renamed/rules.txt").read_text()


def test_solve_removes_its_stale_results():
    sl.solve("grid(1, 3)", out="solved", width=None, jobs=1)
    file_names = {path.name for path in Path("solved").glob("[!.]*")}
    assert file_names == {"domain.pddl", "grid-1x3.pddl", "result.json", "plan.txt", "path.csv"}


def test_edited_result_is_kept():
    path = Path("model/domain.pddl")
    path.write_text(edited_text := path.read_text() + "; a comment\n")
    with pytest.raises(sl.InputError, match=r"domain\.pddl: .* was edited"):
        sl.learn_domain("graphs/complete.csv", out="model")
    assert path.read_text() == edited_text


def test_file_recognized_only_by_its_layout_is_backed_up():
    Path("experiment/summary.md").write_text("my notes")
    sl.experiment("suite.toml", out="experiment")
    assert Path("experiment/.strips-learn-backup/summary.md").read_text() == "my notes"
