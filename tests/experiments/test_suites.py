from pathlib import Path

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from strips_learn.cli import main
from strips_learn.errors import InputError
from strips_learn.experiments.runs import plan_runs
from strips_learn.experiments.suite import read_suite
from strips_learn.experiments.templates import Verbatim, expand_template

SHIPPED = sorted((Path(__file__).parents[2] / "benchmarks").glob("*.toml"))
CHAIN = """
    seeds = [0, 1]
    cases = { small = { sizes = [1] }, large = { sizes = [1, 2] } }
    [[task]]
    run = "explore"
    each = ["x", "y"]
    arguments = "{each}"
    grid = { budget = "{sizes}" }
    [[task]]
    run = "learn-domain"
    inputs = "@explore/*.json"
    [[task]]
    run = "verify"
    each = { x = 5, y = 6 }
    inputs = ["@learn-domain/domain.pddl", "@explore/*.json"]
    options = { max_objects = "{value}" }
"""


def test_runs_follow_those_with_the_same_case_seed_grid_point_and_item(write_suite):
    runs = {run.name: run for run in plan_runs(read_suite(write_suite(CHAIN)), {})}
    assert len(runs) == (1 + 2) * 2 * (2 + 1 + 2)
    point = "budget=2 seed=1"
    learn, verify = runs[f"learn-domain large {point}"], runs[f"verify large y {point}"]
    assert [run.name for run in learn.dependencies] == [
        f"explore large x {point}",
        f"explore large y {point}",
    ]
    assert [run.name for run in verify.dependencies] == [learn.name, f"explore large y {point}"]
    assert learn.argv[-2:] == ("--seed", "1") and "--budget" not in learn.argv
    assert verify.argv[-2:] == ("--max-objects", "6") and "--seed" not in verify.argv


def test_selecting_a_task_selects_its_dependencies(write_suite):
    runs = plan_runs(read_suite(write_suite(CHAIN)), {}, cases=["small"], tasks=["learn-domain"])
    assert {(run.task.name, run.case) for run in runs} == {("explore", "small"), ("learn-domain", "small")}


def test_files_come_in_natural_order_from_a_directory_with_any_name(write_suite, tmp_path, monkeypatch):
    (directory := tmp_path / "my [data] {x}").mkdir()
    for number in range(1, 13):
        (directory / f"p{number}.pddl").touch()
    path = write_suite("""
        variables = { data = "", peer = "" }
        [[task]]
        run = "plan"
        each = ["{data}/*.pddl", "!{data}/p1.pddl"]
        step = 5
        inputs = "{each}"
        [[task]]
        name = "peer"
        when = "{peer}"
        command = "{peer}"
    """)
    monkeypatch.chdir(directory)
    runs = plan_runs(read_suite(path), {"data": "."})
    assert [run.argv[2] for run in runs] == [directory / f"p{number}.pddl" for number in (2, 7, 12)]
    with pytest.raises(InputError, match="--set data="):
        plan_runs(read_suite(path), {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"no \[\[task\]\]"),
        ("title = \n", "not TOML.*line 1"),
        ("format = 2", "format: Input should be 1"),
        ("time_limit = '5'", "time_limit.*valid integer"),
        ("memory_limit = nan", "memory_limit"),
        ("seeds = ['a']", "seeds 1: .*valid integer"),
        ("cases = { a = 1 }", "cases a: .*dictionary"),
        ("task = [1]", "task 1: .*dictionary"),
        ("task = [{ run = 'plan', input = 'x' }]", "did you mean inputs"),
        ("task = [{ run = 'learn_domain' }]", "did you mean learn-domain"),
        ("task = [{ name = 'a' }]", "either run or command"),
        ("task = [{ command = 'ls' }]", "needs a name"),
        ("task = [{ run = 'plan' }, { run = 'plan' }]", "two tasks"),
        ("task = [{ run = 'plan', inputs = '@plan/x' }]", "no earlier task"),
        ("task = [{ run = 'plan', inputs = '*.pddl' }]", "no file matches"),
        ("task = [{ run = 'plan', inputs = '{dta}' }]", "no variable is named 'dta'"),
        ("variables.a = '{a}'\ntask = [{ run = 'plan', inputs = '{a}' }]", "cyclic"),
        (
            f"task = [{{ run = 'plan', grid = {{ a = {[*range(999)]}, b = {[*range(999)]} }} }}]",
            "100,000 runs",
        ),
        (
            f"variables = {{ a = {[*range(999)]}, b = {[*range(999)]} }}\n"
            "task = [{ run = 'explore', arguments = '{a}{b}' }]",
            "100,000 strings",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_suite_is_refused_with_its_cause(write_suite, text, cause):
    with pytest.raises(InputError, match=f"suite.toml.*{cause}"):
        plan_runs(read_suite(write_suite(text)), {})


@given(st.lists(st.text(min_size=1)))
def test_a_list_gives_one_string_for_each_element(strings):
    values = {"strings": list(map(Verbatim, strings))}
    assert expand_template("{{{strings}}}.txt", values) == [f"{{{word}}}.txt" for word in strings]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_suites_name_real_files_and_options(path):
    suite = read_suite(path)
    assert "data" in suite.variables or plan_runs(suite, {})
    for task in (task for task in suite.tasks.values() if task.run):
        command = main.get_command(click.Context(main), task.run)
        known = {name.lstrip("-") for parameter in command.params for name in parameter.opts}
        assert {*task.options, *task.files, *task.grid, "time-limit", "json"} <= known
