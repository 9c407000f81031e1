import json
from dataclasses import replace

import pytest
from known_models import write_model
from scene_pictures import build_scene_graph, build_state_scene_graph

from strips_learn.api.planning import plan
from strips_learn.api.scenes import scene_problem
from strips_learn.domain_learning.scenes.learner import learn_from_scenes
from strips_learn.errors import InputError
from strips_learn.formats.graphs import write_graph
from strips_learn.state_space.expansion import build_state_graph
from strips_learn.utils.deadline import Deadline

BLOCKS = [f"block({name})" for name in "abcdef"]
FLAT = [*BLOCKS, *(f"below(table,{name})" for name in "abcdef")]
TOWER = [
    "below(table,a)",
    *(f"below({lower},{upper})" for lower, upper in zip("abcde", "bcdef", strict=True)),
]


@pytest.fixture(scope="module")
def blocks():
    return learn_from_scenes([build_scene_graph("blocks", 4)], Deadline())


def test_goal_scene_may_omit_static_relations(blocks):
    problem = scene_problem(blocks, FLAT, TOWER)
    assert len(plan(blocks.domain, problem).plan) >= 5
    assert ("below", "e", "f") in {atom for atom, positive in problem.goal if positive}


@pytest.mark.parametrize("name", ["lights", "blocks-arm"])
def test_goal_holds_in_the_goal_scene_alone(name):
    graph = build_state_scene_graph(name, *{"lights": (1, 3), "blocks-arm": (3,)}[name])
    model, scenes = learn_from_scenes([graph], Deadline()), graph.scenes
    for goal in scenes.at_node[::4]:
        problem = scene_problem(model, scenes.static | scenes.at_node[0], goal)
        assert len(build_state_graph(model.domain, problem).goals) == 1


def test_command_takes_scene_files_and_nodes_of_graphs(blocks, cli, tmp_path):
    write_model(blocks, tmp_path / "model")
    write_graph(build_scene_graph("blocks", 3), tmp_path / "three.json")
    (tmp_path / "start.json").write_text(json.dumps(FLAT))
    (tmp_path / "goal.json").write_text(json.dumps({"scene": TOWER}))
    for start, goal in (("start.json", "goal.json"), ("three.json@0", "three.json@5")):
        result = cli("scene-problem", "model", start, goal, "--out", "problem.pddl", "--json")
        assert json.loads(result.stdout)["goals"] > 0
        assert plan(tmp_path / "model/domain.pddl", tmp_path / "problem.pddl").plan
    assert (
        "has no node '99'"
        in cli("scene-problem", "model", "start.json", "three.json@99", "--out", "p", status=2).stderr
    )
    assert (
        "replace an input"
        in cli("scene-problem", "model", "start.json", "goal.json", "--out", "goal.json", status=2).stderr
    )


def test_goal_with_different_static_atoms_is_refused():
    model = learn_from_scenes([build_state_scene_graph("visit-all", 2, 3)], Deadline())
    with pytest.raises(InputError, match=r"differ in \(adjacent b a\), which no action can change"):
        scene_problem(
            model, ["agent-at(a)", "adjacent(a,b)", "adjacent(b,a)"], ["agent-at(b)", "adjacent(a,b)"]
        )


def test_relation_with_a_different_arity_is_refused(blocks):
    with pytest.raises(InputError, match="below has 1 arguments"):
        scene_problem(blocks, ["below(a)"], ["below(b)"])


def test_unknown_relation_is_refused(blocks):
    with pytest.raises(InputError, match=r"unknown relation under; expected one of below, block"):
        scene_problem(blocks, [*FLAT, "under(a,b)"], TOWER)


def test_goal_that_changes_a_static_relation_without_a_predicate_is_refused():
    graph = build_state_scene_graph("visit-all", 2, 2)
    cell = graph.scenes.objects[0]
    scenes = replace(graph.scenes, static=graph.scenes.static | {("painted", cell)})
    model = learn_from_scenes([replace(graph, scenes=scenes)], Deadline())
    assert "painted" not in model.domain.predicates
    start = scenes.static | scenes.at_node[0]
    with pytest.raises(InputError, match=r"differ in \(painted .*\), which no action can change"):
        scene_problem(model, start, start | {("painted", scenes.objects[1])})


def test_incomplete_goal_scene_is_partial(blocks):
    problem = scene_problem(blocks, FLAT, ["below(a,b)", "below(table,c)", "block(a)"])
    assert set(problem.goal) == {(("below", "a", "b"), True), (("below", "table", "c"), True)}
    assert len(plan(blocks.domain, problem).plan) == 1
    assert len(scene_problem(blocks, FLAT, ["below(a,b)"], partial=False).goal) > 1


@pytest.mark.parametrize(("name", "sizes"), [("keys", (2, 2)), ("blocks", (3,))])
def test_partial_goal_holds_exactly_in_the_scenes_with_its_atom(name, sizes):
    graph = build_scene_graph(name, *sizes)
    model, scenes = learn_from_scenes([graph], Deadline()), graph.scenes
    for atom in sorted(frozenset().union(*scenes.at_node))[::2]:
        problem = scene_problem(model, scenes.static | scenes.at_node[graph.initial], [atom], partial=True)
        goal_count = len(build_state_graph(model.domain, problem).goals)
        assert goal_count == sum(atom in scene for scene in scenes.at_node)


def test_whole_goal_may_empty_a_relation_that_no_training_scene_lacks():
    model = learn_from_scenes([build_state_scene_graph("gripper", 1, 2, 2)], Deadline())
    scenes = build_state_scene_graph("gripper", 2, 2, 2).scenes
    start = scenes.static | scenes.at_node[0]
    goal = next(scene for scene in scenes.at_node if all(atom[0] != "idle" for atom in scene))
    assert scene_problem(model, start, goal) == scene_problem(model, start, goal, partial=False)


def test_goal_without_a_relation_that_never_shrinks_is_partial():
    graph = build_state_scene_graph("visit-all", 2, 2)
    model, scenes = learn_from_scenes([graph], Deadline()), graph.scenes
    atom = next(atom for atom in scenes.at_node[1] if atom[0] == "agent-at")
    assert scene_problem(model, scenes.static | scenes.at_node[0], [atom]).goal == ((atom, True),)


def test_unreachable_partial_goal_is_refused(blocks):
    with pytest.raises(InputError, match=r"\(below a z\), which no action can change"):
        scene_problem(blocks, FLAT, ["below(a,z)"])
