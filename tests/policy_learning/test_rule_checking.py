import json
from pathlib import Path

import pytest

from strips_learn.api.rules import check
from strips_learn.formats.rules import parse_rules
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain

PAPER_RULES = Path(__file__).parent / "delivery"
DOMAIN_DIRECTORY = Path(__file__).parents[2] / "domains" / "delivery"
DOMAIN = load_builtin_domain("delivery")
PROBLEMS = [generate_builtin_problem("delivery", 2, 3, 2), generate_builtin_problem("delivery", 3, 3, 1)]


@pytest.mark.parametrize(("name", "width"), [("policy", 0), ("r2", 1), ("r1", 2)])
def test_the_papers_rules_have_their_widths_and_terminate(name, width):
    result = check(DOMAIN, PROBLEMS, PAPER_RULES / f"{name}.txt", width, all_states=True)
    assert result.passed and result.terminates
    assert max(outcome.width for outcome in result.outcomes) == width


@pytest.mark.parametrize(("name", "width", "status"), [("r2", 0, "stuck"), ("r1", 1, "too wide")])
def test_the_papers_sketches_fail_one_width_lower(name, width, status):
    result = check(DOMAIN, PROBLEMS[:1], PAPER_RULES / f"{name}.txt", width, all_states=True)
    assert not result.passed and result.outcomes[0].status == status


def test_a_cycle_is_shown_step_by_step():
    rules = parse_rules((PAPER_RULES / "r2.txt").read_text().replace("(:e_n_dec n)", ""))
    result = check(DOMAIN, PROBLEMS[1], rules, 1)
    (outcome,) = result.outcomes
    assert (outcome.status, result.unproven_rules) == ("cycle", [1, 2])
    steps = [line for line in outcome.counterexample if line.startswith("rule")]
    assert sorted(line.split()[3] for line in steps) == ["(drop", "(pick"]


def test_walking_past_a_spanner_is_a_dead_end():
    unrestricted_rules = parse_rules("(:policy (:rule (:conditions) (:effects)))")
    (outcome,) = check(
        load_builtin_domain("spanner"), generate_builtin_problem("spanner", 3, 2, 2), unrestricted_rules, 0
    ).outcomes
    assert outcome.status == "dead end" and "(walk" in outcome.counterexample[-2]


def test_a_large_problem_gets_one_run():
    large_problem = generate_builtin_problem("delivery", 5, 5, 4)
    outcomes = [
        check(DOMAIN, large_problem, PAPER_RULES / "r2.txt", width, max_states=100).outcomes[0]
        for width in (0, 1)
    ]
    assert [(outcome.status, outcome.states) for outcome in outcomes] == [("stuck", None), ("solved", None)]


def test_the_command_fails_with_a_counterexample(cli):
    arguments = [
        "check",
        DOMAIN_DIRECTORY / "domain.pddl",
        DOMAIN_DIRECTORY / "test/delivery-2x3-2.pddl",
        "--rules",
        PAPER_RULES / "r2.txt",
    ]
    assert json.loads(cli(*arguments, "--json").stdout)["problems"][0]["width"] == 1
    assert "no successor satisfies a rule" in cli(*arguments, "--width", 0, status=1).stdout
