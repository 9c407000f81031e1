import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_models import build_model, write_model

from strips_learn.api.models import report, what_if
from strips_learn.api.renaming import rename
from strips_learn.errors import InputError
from strips_learn.formats.pddl import parse_problem
from strips_learn.model import Literal
from strips_learn.simulators.domains import load_builtin_domain
from strips_learn.verification.goal_inference import add_goals

DOMAIN = load_builtin_domain("delivery")
PROBLEM = parse_problem(
    """(define (problem line) (:domain delivery) (:objects a b c - cell box - package)
    (:init (agent-at a) (at box a) (hand-empty) (adjacent a b) (adjacent b a) (adjacent b c) (adjacent c b))
    (:goal (at box c)))""",
    DOMAIN,
)
MODEL = add_goals(build_model(DOMAIN, PROBLEM))
TRACE = ["pick", "(move a b)", "(move b c)", "drop"]


def test_prediction_says_what_holds_after_the_actions():
    answer = what_if(MODEL, TRACE)
    assert (answer.question, answer.rollout.is_goal, answer.baseline) == ("prediction", True, None)
    assert ("at", "box", "c") in answer.rollout.state


@given(st.lists(st.integers(0, 5), max_size=8))
def test_prediction_follows_the_edges_of_the_graph(choices):
    (instance,) = MODEL.instances
    graph, node, steps = instance.graph, 3, []
    for choice in choices:
        edge = graph.outgoing[node][choice % len(graph.outgoing[node])]
        steps.append(instance.actions[edge])
        node = graph.edges[edge].target
    assert what_if(MODEL, steps, start="3").rollout.node == graph.nodes[node]


def test_step_that_is_not_applicable_does_nothing_and_lists_unmet_preconditions():
    (event,) = what_if(MODEL, ["(move b c)"]).rollout.step_results
    assert (event.action, event.unmet_preconditions, event.changes) == (
        None,
        (Literal(("agent-at", "b")),),
        (),
    )


def test_intervention_on_a_static_atom_closes_a_road():
    answer = what_if(MODEL, TRACE, settings=["(not (adjacent b c))"])
    assert (answer.question, answer.rollout.is_goal, answer.baseline.is_goal) == ("intervention", False, True)
    assert Literal(("at", "box", "b")) in answer.differences


def test_intervention_can_leave_the_graph_and_break_an_invariant():
    course = what_if(MODEL, ["pick", "set agent-at(c)", "(drop box c)"]).rollout
    assert (course.node, course.is_goal, course.violated_invariants) == (
        None,
        True,
        ("exactly one (agent-at _) holds",),
    )


def test_counterfactual_replays_the_rest_of_the_trace():
    answer = what_if(MODEL, TRACE, instead=(3, "(move b a)"))
    assert answer.rollout.step_results[3].action == ("drop", "box", "a")
    assert (answer.question, answer.rollout.is_goal, answer.baseline.is_goal) == (
        "counterfactual",
        False,
        True,
    )


@pytest.mark.parametrize("text", ["(move a b)", "MOVE(A, B)", " move a  b ", "Move"])
def test_steps_are_parsed_in_any_notation(text):
    assert what_if(MODEL, [text]).rollout.step_results[0].action == ("move", "a", "b")


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"steps": ["move", "move"]}, r"several outcomes.*\(move b a\) \(move b c\)"),
        ({"steps": ["jump"]}, "there are drop, move, pick"),
        ({"steps": ["(move a box)"]}, "no object of type cell is named 'box'"),
        ({"steps": ["(move a)"]}, r"does not fit \(move cell cell\)"),
        ({"steps": ["(move a b"]}, "expected a name"),
        ({"settings": ["(lost box)"]}, "no predicate"),
        ({"steps": ["pick"], "instead": (2, "drop")}, "no step 2"),
        ({"settings": {"hand-empty": "no"}}, "must be True or False"),
        ({"settings": [3]}, "must be a literal"),
        ({"start": "nowhere"}, "no node of line"),
        ({"graph": "other"}, "there are line"),
        ({"problem": PROBLEM, "start": "1"}, "its own initial state"),
    ],
)
def test_invalid_query_names_its_cause(question, cause):
    with pytest.raises(InputError, match=cause):
        what_if(MODEL, **question)


@pytest.mark.parametrize(
    "settings", [{"hand-empty": False}, {"not hand-empty": True}, Literal(("hand-empty",), False)]
)
def test_setting_uses_its_truth_value(settings):
    assert what_if(MODEL, settings=settings).differences == (Literal(("hand-empty",), False),)


@pytest.mark.parametrize("name", ["domain.pddl", "line.pddl"])
def test_edit_to_a_pddl_file_is_not_silently_ignored(tmp_path, name):
    write_model(MODEL, tmp_path)
    path = tmp_path / name
    path.write_text("; a comment is no edit\n" + path.read_text())
    assert what_if(tmp_path, TRACE).rollout.is_goal
    old, new = ("(adjacent a b)", "") if name == "line.pddl" else ("(not (hand-empty))", "")
    path.write_text(path.read_text().replace(old, new))
    for call in (what_if, report, lambda directory: rename(directory, {"box": "crate"})):
        with pytest.raises(InputError, match=f"{name}: differs from the model in result.json"):
            call(tmp_path)
    assert what_if(tmp_path / "result.json", TRACE).rollout.is_goal


def test_command_takes_a_plan_as_the_trace(cli, tmp_path):
    write_model(MODEL, tmp_path / "model")
    (tmp_path / "plan.txt").write_text("(pick box a)\n(move a b)\n(move b c)\n(drop box c)\n")
    question = ["what-if", "model", "--trace", "plan.txt", "--instead", 3, "(move b a)"]
    assert "4. (drop box c): not applicable, needs (agent-at c)" in cli(*question).stdout
    answer = json.loads(cli(*question, "--problem", "model/line.pddl", "--json").stdout)
    assert "(holding box)" in answer["differences"] and answer["baseline"]["goal"]
