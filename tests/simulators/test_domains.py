import json
import subprocess
import sys
from pathlib import Path

import pytest

from strips_learn.api.simulators import builtin_domains, explore, generate
from strips_learn.errors import InputError
from strips_learn.formats.pddl import read_domain, read_problem
from strips_learn.grounding.task import ground_task
from strips_learn.state_space.expansion import build_state_graph, expand_state_space

DOMAINS = Path(__file__).parents[2] / "domains"


def read_generated_files(root):
    files = (path for path in root.glob("*/**/*") if path.suffix in (".pddl", ".csv"))
    return {path.relative_to(root): path.read_text() for path in files}


def test_the_generated_directories_are_current(tmp_path):
    subprocess.run([sys.executable, DOMAINS / "generate.py", tmp_path], check=True)
    assert read_generated_files(DOMAINS) == read_generated_files(tmp_path), "run: python domains/generate.py"


@pytest.mark.parametrize("name", builtin_domains())
def test_problems_are_solvable(name):
    for seed in range(5):
        assert expand_state_space(ground_task(*generate(name, arguments={"seed": seed}))).goals


@pytest.mark.parametrize("name", builtin_domains())
def test_the_simulator_has_the_graph_of_the_pddl(name):
    seen, known = explore(name).graph, build_state_graph(*generate(name))
    assert (set(seen.edges), seen.goals) == (set(known.edges), known.goals)


@pytest.mark.parametrize(
    ("name", "nodes"),
    [("delivery(1, 3, 2)", 45), ("blocks(4)", 73), ("blocks-arm(4)", 125), ("hanoi(3, 3)", 27)],
)
def test_classic_domains_have_their_known_sizes(name, nodes):
    assert len(explore(name).graph.nodes) == nodes


def test_generate_writes_pddl_that_reads_back(cli, tmp_path):
    files = json.loads(cli("generate", "gripper(balls=3)", "--out", "here", "--json").stdout)
    domain = read_domain(tmp_path / files["domain"])
    assert read_problem(tmp_path / files["problem"], domain).init == generate("gripper(3)")[1].init
    assert "hanoi(pegs=3, discs=3)" in cli("generate").stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("chess", "no built-in domain"),
        ("grid(0)", "integer from 1"),
        ("grid(size=3)", "takes rows, columns"),
        ("delivery(2000, 2000)", "at most"),
        ("grid(3", "expected a name"),
    ],
)
def test_bad_sizes_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        generate(name)
