"""The stored files and the commands."""

import json
from itertools import product
from pathlib import Path

import pytest
from agents.grid_games import Crates, Gems
from click.testing import CliRunner

from strips_learn import InputError, learn_agent, load_agent, read_domain
from strips_learn.agents.environments import load_environment
from strips_learn.agents.features import list_direction_steps
from strips_learn.agents.pddl_export import format_value, list_register_names
from strips_learn.agents.planning import find_plan
from strips_learn.cli import main
from strips_learn.formats.schema_names import get_schema_label
from strips_learn.model.strips import bind_atom

GAMES_FILE = Path(__file__).with_name("grid_games.py")


def build_atoms(agent, state):
    atoms = {("at", f"c{state.position}")}
    atoms |= set(zip(list_register_names(agent.definition), map(format_value, state.registers), strict=True))
    for index, cell_id in enumerate(state.cells):
        for channel, value in enumerate(agent.encoder.palette.cells[cell_id]):
            atoms.add((f"channel-{channel}", f"c{index}", format_value(value)))
        for direction, step in enumerate(list_direction_steps(state.stride)):
            atoms.add(("adjacent", f"c{index}", f"d{direction}", f"c{index + step}"))
    headings = agent.definition.model.orientation.headings
    atoms |= {("faces", f"v{value}", f"d{direction}") for value, direction in headings.items()}
    atoms |= {("clockwise", f"d{index}", f"d{(index + 1) % 4}") for index in range(4)}
    return atoms | {("successor", f"v{value}", f"v{value + 1}") for value in range(20)}


def compute_successors(schema, atoms):
    bindings = [{}]
    for pattern, _ in filter(lambda literal: literal.positive, schema.preconditions):
        matches = [atom for atom in atoms if atom[0] == pattern[0]]
        extended = [
            (
                {term: value for term, value in zip(pattern, atom, strict=True) if term[0] == "?"} | binding,
                atom,
            )
            for binding, atom in product(bindings, matches)
        ]
        bindings = [binding for binding, atom in extended if bind_atom(pattern, binding) == atom]
    for binding in bindings:
        if all((bind_atom(atom, binding) in atoms) == positive for atom, positive in schema.preconditions):
            effects = [(bind_atom(atom, binding), positive) for atom, positive in schema.effects]
            yield atoms - {atom for atom, _ in effects} | {atom for atom, positive in effects if positive}


@pytest.mark.parametrize("source", [Crates(6, 2), "minigrid:MiniGrid-DoorKey-5x5-v0"])
def test_pddl_domain_has_the_transitions_of_the_model(source, tmp_path):
    agent = learn_agent(source, out=tmp_path)
    domain = read_domain(tmp_path / "domain.pddl")
    start = agent.create_state(agent.encoder.encode(load_environment(source).reset(seed=3)[0]))
    plan = find_plan(agent.predictor, start, 10_000)
    for state, action in product([node.parent.state for node in plan], agent.predictor.actions):
        atoms = build_atoms(agent, state)
        schemas = [schema for schema in domain.schemas if get_schema_label(schema.name) == f"a{action}"]
        successors = [successor for schema in schemas for successor in compute_successors(schema, atoms)]
        assert (successors or [atoms]) == [build_atoms(agent, agent.predictor.predict_step(state, action)[0])]


def test_commands_learn_and_evaluate_an_agent(tmp_path):
    result = CliRunner().invoke(main, ["learn-agent", f"{GAMES_FILE}:Gems(6)", "--out", str(tmp_path)])
    assert result.exit_code == 0
    assert "lost: (exists (?here - cell) (and (at ?here)" in result.stdout
    assert result.stdout.endswith((tmp_path / "goal.txt").read_text())
    arguments = ["evaluate-agent", str(tmp_path), f"{GAMES_FILE}:Gems(size=12)", "--episodes", "3", "--json"]
    assert json.loads(CliRunner().invoke(main, arguments).stdout)["win_count"] == 3


def test_agent_with_an_encoder_requires_it_on_loading(tmp_path):
    learn_agent(Gems(), encoder=abs, out=tmp_path)
    with pytest.raises(InputError, match="pass the same one"):
        load_agent(tmp_path)
    assert load_agent(tmp_path, encoder=abs).predict(Gems().reset(seed=0)[0])[0] in range(4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"strips-learn agent"', '"other"', "not an agent"),
        ('"format_version": 1', '"format_version": 2', "format_version is 2"),
        ('"first_action": 0', '"first_action": "x"', "first_action"),
        ('"offset": [1, 0]', '"offset": [9, 0]', "a feature is out of range"),
        ('"if_equal": ', '"if_equal": 7, "unused": ', "leaf is out of range"),
    ],
)
def test_damaged_file_names_its_cause(old, new, message, tmp_path):
    learn_agent(Gems(), out=tmp_path)
    path = tmp_path / "agent.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path)
