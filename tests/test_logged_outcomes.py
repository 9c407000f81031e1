"""A plan gets the outcomes that a log or an environment showed, and no failure counts as a goal."""

import json
from random import Random

import pytest

import strips_learn as sl

MOVES = {"north": (0, -1), "south": (0, 1), "east": (1, 0), "west": (-1, 0)}
CELLS = [(x, y) for x in range(3) for y in range(2)]


def record_outcomes(seed):
    """Return the outcomes that short episodes see in a grid with a trap, until one reaches the last cell."""
    random = Random(seed)
    trap, outcomes = random.choice(CELLS[1:-1]), {}
    while CELLS[-1] not in outcomes.values():
        cell = CELLS[0]
        while cell not in (trap, CELLS[-1]) and random.random() < 0.9:
            label = random.choice(list(MOVES))
            target = (cell[0] + MOVES[label][0], cell[1] + MOVES[label][1])
            outcomes[cell, label] = target if target in CELLS else cell
            cell = outcomes[cell, label]
    return trap, outcomes


@pytest.mark.parametrize("seed", range(8))
def test_logged_step_has_no_other_outcome_in_the_model(seed, tmp_path):
    trap, outcomes = record_outcomes(seed)
    rows = [
        f"{CELLS.index(source)},{label},{CELLS.index(target)},"
        f"{target in (trap, CELLS[-1])},{target == CELLS[-1]}"
        for (source, label), target in outcomes.items()
    ]
    (log := tmp_path / "log.csv").write_text("\n".join(["state,action,next_state,terminated,is_goal", *rows]))
    model = sl.learn_domain(log, episodes=True, jobs=1, time_limit=1.5)
    for (source, label), target in outcomes.items():
        answer = sl.what_if(model, [label], start=str(CELLS.index(source)))
        assert answer.rollout.node == str(CELLS.index(target))


@pytest.mark.parametrize("schedule", [(0, 0, -1), (-1, -1, -1)])
def test_terminal_states_with_equal_non_positive_rewards_are_not_goals(schedule):
    pytest.importorskip("gymnasium")
    arguments = {"is_slippery": False, "desc": ["SF", "HG"], "reward_schedule": schedule}
    exploration = sl.explore("gymnasium:FrozenLake-v1", arguments=arguments)
    assert exploration.graph.goals == set() and "goal_reward" in exploration.goal_rule


@pytest.mark.parametrize("attributes", [{"type": "goal"}, {"data": {"goal": True}}, {"absorbing": True}])
def test_unread_mark_of_a_node_is_named(attributes, tmp_path):
    graph = {
        "nodes": [{"id": 0}, {"id": 1, **attributes}],
        "edges": [{"source": 0, "target": 1, "label": "go"}],
    }
    (path := tmp_path / "graph.json").write_text(json.dumps(graph))
    with pytest.raises(sl.InputError, match="is not read"):
        sl.read_graph(path)


@pytest.mark.parametrize("text", ["(lift cup) (2)\n(drop cup) (2)", "lift(cup)\n...\ndrop(cup)"])
def test_trace_text_without_a_letter_is_not_an_action(text, tmp_path):
    (path := tmp_path / "steps.plan").write_text(text)
    with pytest.raises(sl.InputError, match=r"steps\.plan:[12]: expected"):
        sl.read_graph(path)


def test_trace_of_action_indices_is_read(tmp_path):
    (path := tmp_path / "steps.trace").write_text("0\n2\n0\n")
    assert [edge.label for edge in sl.read_graph(path).edges] == ["0", "2", "0"]
