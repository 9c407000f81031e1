import json
from itertools import chain

import numpy as np
import pytest
from random_trajectories import (
    format_state,
    format_trajectory,
    list_steps,
    read_task_files,
    sample_episodes,
    write_rows,
)

from strips_learn import InputError, read_graph
from strips_learn.formats.plans import format_action
from strips_learn.formats.trajectories import has_trajectories, read_trajectories, step_logs, streaming

HEADER = ("episode", "observation", "action", "next_observation")
PRESS = (frozenset({("off", "lamp")}), ("press", "lamp"), frozenset({("lit", "lamp")}))


@pytest.fixture(scope="module")
def sampled_episodes():
    domain, problems, _ = read_task_files("blocks-arm")
    return sample_episodes(domain, problems, length=6, repeats=1, failure_rate=0.2)


def read_steps(path):
    assert has_trajectories(path)
    return list_steps(read_trajectories(path))


@pytest.mark.parametrize("block_bytes", [7, 1 << 20])
def test_several_trajectories_in_a_file_without_suffix(tmp_path, monkeypatch, sampled_episodes, block_bytes):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", block_bytes)
    (path := tmp_path / "0_traj").write_text("".join(map(format_trajectory, sampled_episodes)))
    trajectories = read_trajectories(path)
    assert list_steps(trajectories) == list(chain(*sampled_episodes))
    lines = path.read_text().split("\n")
    assert all(lines[line - 1].startswith("(:action") for item in trajectories for line in item.lines)


@pytest.mark.parametrize(
    "text",
    [
        "(trajectory (:objects lamp - light) (:init (off lamp))(operator: (press lamp)) (:state (lit lamp)))",
        "; note\r\n( :TRAJECTORY\r\n(:state\r\n (OFF  Lamp) ; (lit lamp)\r\n)"
        "(:action (press lamp))(:state (lit lamp)))",
        "((:init (off lamp) (= (total-cost) 0)) (operator: (press lamp))"
        "(:state (not (off lamp)) (lit lamp)))",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_s_expression_dialects(tmp_path, text, encoding):
    (path := tmp_path / "run").write_bytes(text.encode(encoding))
    assert read_steps(path) == [PRESS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(:trajectory\n(:state (a))\n(:action (go))\n(:state (b))", ":4: the trajectory is never closed"),
        ("(:trajectory\n(:state (a))\n(:state (b)))", ":3: expected \\(:action"),
        ("(:trajectory\n(:state (a))\n(:action (go)))", ":3: expected \\(:state ...\\) after"),
        ("(:trajectory\n(:state (a) b)\n(:action (go))\n(:state))", ":2: expected an atom"),
        ("(:trajectory\n(:state (a)\n(:action (go))\n(:state))", ":2: .* is never closed"),
        ("(:trajectory\n(:state (a))\n(:action (go) (stop))\n(:state))", ":3: expected one action"),
        ("(:trajectory\n(:goal (a)))", ":2: unknown section"),
        ("", "expected \\(:trajectory"),
    ],
)
def test_malformed_s_expression_names_its_line(tmp_path, text, message):
    (path := tmp_path / "bad.trajectory").write_text(text)
    with pytest.raises(InputError, match=message):
        read_trajectories(path)


def format_calls(state):
    return [f"{name}({', '.join(arguments)})" if arguments else name for name, *arguments in sorted(state)]


@pytest.mark.parametrize(
    "format_cell",
    [
        format_state,
        lambda state: "; ".join(format_calls(state)),
        lambda state: json.dumps(format_calls(state)),
        lambda state: json.dumps(sorted(state)),
        lambda state: repr(sorted(state)),
        repr,
    ],
)
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_step_log_notations(tmp_path, sampled_episodes, format_cell, delimiter):
    rows = [
        (number, format_cell(source), format_action(action), format_cell(target))
        for number, steps in enumerate(sampled_episodes)
        for source, action, target in steps
    ]
    path = write_rows(tmp_path / "log.csv", [["# title"], HEADER, *rows, []], delimiter=delimiter)
    assert read_steps(path) == list(chain(*sampled_episodes))
    assert len(read_trajectories(path)) == len(sampled_episodes)


def test_short_episodes_with_equal_objects_share_a_trajectory(tmp_path, monkeypatch, sampled_episodes):
    monkeypatch.setattr(step_logs, "MAX_SEPARATE_EPISODES", 2)
    steps = sampled_episodes[0][::-1]
    rows = [
        (n, format_state(step[0]), " ".join(step[1]), format_state(step[2])) for n, step in enumerate(steps)
    ]
    trajectories = read_trajectories(write_rows(tmp_path / "log.csv", [HEADER, *rows]))
    assert len(trajectories) == 3
    assert list_steps(trajectories) == steps


def test_rewards_mark_goals_and_dead_ends(tmp_path):
    rows = [(1, "(at a)", "go", "(at b)", 1, True), (2, "(at a)", "go", "(at c)", 0, True)]
    won, lost = read_trajectories(
        write_rows(tmp_path / "log.csv", [(*HEADER, "reward", "terminated"), *rows])
    )
    assert (won.goals, won.dead_ends, lost.goals, lost.dead_ends) == ({1}, set(), set(), {1})


def test_fluent_table_pairs_each_row_with_the_next_of_its_plan(tmp_path):
    rows = [
        ("plan", "action", "(off lamp)", "lit lamp"),
        (0, "press lamp", 1, 0),
        (1, "wait", 1, 0),
        (0, "", 0, 1),
    ]
    assert read_steps(write_rows(tmp_path / "macq.csv", rows)) == [PRESS]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("action", "lit"), ("press", 0), ("press", "?")], ":3: the fluent 'lit' must be 0 or 1"),
        ([("action", "lit"), ("press", "")], ":2: the fluent 'lit' must be 0 or 1"),
        ([HEADER, (0, "(off lamp", "press", "(lit lamp)")], ":2: expected name"),
        ([HEADER, (0, "(a b)", "press", "(b a)"), (0, "(a b)")], ":3: 2 cells"),
        ([HEADER, (0, "[0 0.5]", "press", "[1 1]")], "component 1 .* discretize"),
        ([("action", "lit", "next_lit"), ("press", 0, 1)], ":1: next_lit belongs to a step log"),
        ([HEADER[:3], (0, "(a b)", "press")], ":1: a step log needs"),
    ],
)
def test_malformed_table_names_its_line(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_trajectories(write_rows(tmp_path / "bad.csv", rows))


@pytest.mark.parametrize("is_text", [False, True])
def test_numpy_archive(tmp_path, sampled_episodes, is_text):
    steps = list(chain(*sampled_episodes))
    atoms = sorted({atom for source, _, target in steps for atom in source | target})
    encode_state = format_state if is_text else lambda state: [atom in state for atom in atoms]
    np.savez_compressed(
        path := tmp_path / "log.npz",
        observations=[encode_state(step[0]) for step in steps],
        actions=[format_action(step[1]) for step in steps],
        next_observations=[encode_state(step[2]) for step in steps],
        atoms=list(map(format_action, atoms)),
    )
    assert read_steps(path) == steps


def test_integer_vectors_become_atoms_over_ordered_constants(tmp_path):
    np.savez(path := tmp_path / "log.npz", obs=[[0, 2]], action=[4], next_obs=[[1, 3]])
    static = {("next", "v2", "v3")}
    expected = [({("obs1", "v2"), *static}, ("4",), {("obs0",), ("obs1", "v3"), *static})]
    assert read_steps(path) == expected
    assert read_steps(write_rows(tmp_path / "log.csv", [HEADER, (0, "[0 2]", 4, "[1, 3]")])) == expected


def test_archive_with_pickled_objects_is_refused(tmp_path):
    np.savez(path := tmp_path / "log.npz", obs=np.array([{"a": 1}]), action=[0], next_obs=[0])
    with pytest.raises(InputError, match="dtype object"):
        read_trajectories(path)


def test_observations_that_only_name_states_are_a_graph(tmp_path):
    np.savez(
        archive := tmp_path / "log.npz", observations=[0, 1], actions=["on", "off"], next_observations=[1, 0]
    )
    table = write_rows(tmp_path / "log.csv", [HEADER[1:], (0, "on", 1), (1, "off", 0)])
    for path in (archive, table):
        assert not has_trajectories(path)
        assert read_graph(path).edges == ((0, "on", 1), (1, "off", 0))


def test_edge_list_with_a_label_named_action_is_a_graph(tmp_path):
    assert not has_trajectories(
        write_rows(tmp_path / "graph.csv", [("source", "label", "target"), (0, "action", 1)])
    )
