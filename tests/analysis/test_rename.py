import pytest
from known_models import assert_exact, build_known_model, write_model

from strips_learn.api.planning import plan
from strips_learn.api.renaming import rename
from strips_learn.api.simulators import generate
from strips_learn.errors import InputError
from strips_learn.formats.results import read_result
from strips_learn.verification.goal_inference import add_goals

MODEL = add_goals(build_known_model("delivery(1,3,2)", "delivery(2,2,1)"))
CELL, OTHER_CELL, *_ = sorted(MODEL.instances[0].problem.objects)
SKETCH = """(:policy
 (:numericals (n
  "n_count(c_and(c_primitive(package,0),c_not(c_equal(r_primitive(at,0,1),r_primitive(at_g,0,1)))))"))
 (:rule (:conditions (:c_n_gt n)) (:effects (:e_n_dec n))))"""


def test_goal_rules_are_renamed(tmp_path):
    move = next(schema for schema in MODEL.domain.schemas if len(schema.parameters) == 2)
    text = f"""(:goal-rules (:version 1)
      (:order (:earlier (at ?x ?y) (:type cell ?y)) (:later (at ?z ?y)))
      (:eager (:goal (at ?x ?y)) (:actions ({move.name} ?x ?y)))
      (:macro (:goal (at ?x ?y)) (:conditions (not (at ?x ?z))) (:actions ({move.name} ?z ?y))))"""
    (tmp_path / "goal.rules").write_text(text)
    rename(MODEL, {"at": "lies-in", "cell": "room"}, rules=[tmp_path / "goal.rules"], out=tmp_path / "out")
    expected = text.replace("(at ", "(lies-in ").replace(":type cell", ":type room")
    assert (tmp_path / "out/goal.rules").read_text().split() == expected.split()


def test_names_reach_states_actions_and_goals():
    model = rename(MODEL, {"AT": "Lies-In", "cell": "room", CELL: "hall"}).model
    assert_exact(model)
    assert model.domain.predicates["lies-in"] == ("package", "room")
    assert all(instance.problem.objects["hall"] == "room" for instance in model.instances)
    assert model.instances[0].problem.goal[0].atom[0] == "lies-in"


def test_two_names_can_be_swapped():
    swap = {"at": "holding", "holding": "at", CELL: OTHER_CELL, OTHER_CELL: CELL}
    swapped = rename(MODEL, {"at": "holding", "holding": "at"}).model
    assert len(swapped.domain.predicates["at"]) == 1
    assert rename(rename(build_known_model("delivery(1,3,2)"), swap).model, swap).model == build_known_model(
        "delivery(1,3,2)"
    )


def test_object_can_be_named_in_one_graph_only():
    first, second = rename(MODEL, {f"delivery-2x2-1:{CELL}": "hall"}).model.instances
    assert ("hall" in first.problem.objects, "hall" in second.problem.objects) == (False, True)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"att": "x"}, "no predicate, type or object is named 'att'"),
        ({"at": "holding"}, "would both be named holding"),
        ({"at": "cell"}, "would both be named cell"),
        ({CELL: "move"}, "would both be named move"),
        ({"at": "lies in"}, "lies-in can"),
        ({"at": "not"}, "cannot be a name"),
        ({"at": "a", "AT": "b"}, "twice"),
        ({"other:x": "y"}, "no object of a graph"),
    ],
)
def test_bad_name_is_refused_and_nothing_is_written(tmp_path, names, cause):
    with pytest.raises(InputError, match=cause):
        rename(MODEL, names, out=tmp_path / "named")
    assert not list(tmp_path.iterdir())


def test_renamed_rules_solve_a_renamed_problem(cli, tmp_path):
    directory = tmp_path / "model"
    write_model(MODEL, directory, run={"seed": 3})
    generate("delivery(4,4,3)", out=tmp_path)
    (tmp_path / "sketch.txt").write_text(SKETCH)
    others = ["--rules", "sketch.txt", "--problem", "delivery-4x4-3.pddl"]
    cli("rename", "model", "at=lies-in", "package=parcel", *others, "--out", "model")
    assert "lies-in_g" in (directory / "sketch.txt").read_text()
    assert plan(
        directory / "domain.pddl", directory / "delivery-4x4-3.pddl", directory / "sketch.txt", 2
    ).plan
    assert read_result(directory)[1]["seed"] == 3
    assert "OLD=NEW" in cli("rename", "model", "at", "--out", "model", status=2).stderr
