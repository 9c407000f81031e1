"""Commands replace only their own results, never an input, and leave no stale result."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import strips_learn as sl
from strips_learn.formats.manifest import MANIFEST_FILE
from strips_learn.formats.output import OutputDirectory

DOMAIN, PROBLEM = sl.generate("grid(1, 3)")
SUITE = '[[task]]\nrun = "explore"\narguments = "grid(1, 2)"\n'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sl.state_graph(DOMAIN, PROBLEM, out="p1.csv")


def read_directory(directory="."):
    return {path.name: path.read_text() for path in Path(directory).glob("[!.]*") if path.is_file()}


def fail_on_progress(*arguments):
    pytest.fail(f"work started: {arguments}")


COMMANDS = {
    "learn-domain": lambda out: sl.learn_domain("p1.csv", out=out, progress=fail_on_progress),
    "verify": lambda out: sl.verify(DOMAIN, "p1.csv", out=out, progress=fail_on_progress),
    "generate": lambda out: sl.generate("gripper", out=out),
    "solve": lambda out: sl.solve("p1.csv", out=out, progress=fail_on_progress),
    "experiment": lambda out: sl.experiment("suite.toml", out=out, progress=fail_on_progress),
}


@pytest.mark.parametrize("out", [".", ""])
@pytest.mark.parametrize("command", COMMANDS)
def test_user_files_are_kept_and_no_work_starts(command, out):
    for name in ("domain.pddl", "p1.pddl", "results.csv"):
        Path(name).write_text("; written by the user\n")
    Path("suite.toml").write_text(SUITE)
    expected = read_directory(), sorted(os.listdir())
    with pytest.raises(sl.InputError, match="would replace this file, which is not an earlier result"):
        COMMANDS[command](out)
    assert (read_directory(), sorted(os.listdir())) == expected


def test_second_model_removes_the_results_of_the_first_and_keeps_user_files():
    sl.solve("delivery(1, 2, 1)", out="m", jobs=1)
    sl.explore("delivery(1, 2, 1)", out="test.csv")
    sl.verify("m/domain.pddl", "test.csv", out="m", jobs=1)
    Path("m/notes.txt").write_text("notes")
    Path("m/path.csv").write_text("edited")
    assert {"rules.txt", "plan.txt", "test.pddl"} <= read_directory("m").keys()
    sl.learn_domain("p1.csv", out="m", jobs=1)
    assert read_directory("m").keys() == {"domain.pddl", "p1.pddl", "result.json", "notes.txt", "path.csv"}


def test_generate_adds_problems_of_one_domain_and_does_not_replace_a_model():
    sl.generate("grid(1, 2)", out="generated")
    sl.generate("grid(1, 3)", out="generated")
    assert read_directory("generated").keys() == {"domain.pddl", "grid-1x2.pddl", "grid-1x3.pddl"}
    sl.learn_domain("p1.csv", out="m", jobs=1)
    with pytest.raises(sl.InputError, match="part of a learned model"):
        sl.generate("grid", out="m")


def test_rename_in_place_renames_the_plan_rules_and_problems(cli):
    solved = sl.solve("delivery(1, 2, 1)", out="m", jobs=1)
    sl.explore("delivery(1, 2, 1)", out="test.csv")
    sl.verify("m/domain.pddl", "test.csv", out="m", jobs=1)
    file_names = read_directory("m").keys()
    old_names = [*solved.model.domain.predicates, *solved.problem.objects]
    cli("rename", "m", *(f"{name}=new-{name}" for name in old_names), "--out", "m")
    assert read_directory("m").keys() == file_names
    assert sl.what_if("m", trace="m/plan.txt").rollout.is_goal
    assert sl.check("m/domain.pddl", ["m/test.pddl"], "m/rules.txt", width=1).passed


def test_rename_in_place_rewrites_learned_rules_but_not_a_handwritten_problem():
    sl.learn_domain("p1.csv", out="m", jobs=1)
    sl.learn_policy("m/domain.pddl", ["m/p1.pddl"], out="m/policy.txt")
    sl.rename("m", {"p1": "at"}, rules=["m/policy.txt"], out="m")
    assert sl.check("m/domain.pddl", ["m/p1.pddl"], "m/policy.txt", width=0).passed
    Path("m/mine.pddl").write_text(text := "; my comment\n" + Path("m/p1.pddl").read_text())
    with pytest.raises(sl.InputError, match=r"mine\.pddl: the output would replace"):
        sl.rename("m", {"at": "in"}, problems=["m/mine.pddl"], out="m")
    assert Path("m/mine.pddl").read_text() == text


@pytest.mark.parametrize("out", ["m/result.json", "m/domain.pddl", "scenes.json", "link.json"])
def test_scene_problem_does_not_replace_an_input(out):
    sl.state_graph(DOMAIN, PROBLEM, scenes=True, out="scenes.json")
    os.link("scenes.json", "link.json")
    sl.learn_domain("scenes.json", out="m")
    expected = Path(out).read_text()
    with pytest.raises(sl.InputError, match="would replace an input"):
        sl.scene_problem("m", "scenes.json@0", "scenes.json@1", out=out)
    assert Path(out).read_text() == expected


def test_report_does_not_replace_its_rules():
    model = sl.learn_domain("p1.csv", jobs=1)
    sl.learn_policy(model.domain, [model.instances[0].problem], out="rules.html")
    with pytest.raises(sl.InputError, match="would replace an input"):
        sl.report(model, rules="rules.html", out="rules.html")


def test_manifest_cannot_name_a_file_outside_its_directory():
    OutputDirectory("m", "solve").write({"plan.txt": Path("p1.csv").read_text()})
    manifest = json.loads(Path("m", MANIFEST_FILE).read_text())
    manifest["files"]["../p1.csv"] = manifest["files"]["plan.txt"]
    Path("m", MANIFEST_FILE).write_text(json.dumps(manifest))
    OutputDirectory("m", "solve").write({"other.txt": ""})
    assert Path("p1.csv").exists() and not Path("m/plan.txt").exists()


WRITERS = st.sampled_from(["user", "solve", "verify", "generate"])
FILE_SETS = st.sets(st.sampled_from(["domain.pddl", "a.pddl", "plan.txt"]), min_size=1)


@given(st.lists(st.tuples(WRITERS, FILE_SETS), max_size=8))
def test_no_sequence_of_commands_changes_a_user_file(tmp_path_factory, steps):
    directory, user_files = tmp_path_factory.mktemp("output"), {}
    for index, (writer, file_names) in enumerate(steps):
        name_to_text = dict.fromkeys(file_names, f"version {index}")
        if writer == "user":
            user_files |= name_to_text
            for name, text in name_to_text.items():
                (directory / name).write_text(text)
            continue
        expected = read_directory(directory)
        try:
            OutputDirectory(directory, writer).write(name_to_text)
        except sl.InputError:
            assert read_directory(directory) == expected
        else:
            assert name_to_text.items() <= read_directory(directory).items()
        assert user_files.items() <= read_directory(directory).items()


def test_output_file_does_not_replace_part_of_a_model():
    sl.learn_domain("p1.csv", out="m", jobs=1)
    with pytest.raises(sl.InputError, match="part of a learned model"):
        sl.plan(DOMAIN, PROBLEM, out="m/result.json")
    assert len(sl.read_model("m").instances) == 1


def test_problem_in_generated_layout_is_kept_unless_the_manifest_lists_it():
    sl.generate("grid(1, 3)", out="d")
    Path("d/p1.pddl").write_text(Path("d/grid-1x3.pddl").read_text())
    with pytest.raises(sl.InputError, match="not an earlier result"):
        sl.verify(DOMAIN, "p1.csv", out="d")
