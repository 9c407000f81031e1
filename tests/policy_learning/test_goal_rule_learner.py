import json
from pathlib import Path

import pytest

from strips_learn import InputError, OutOfTime, check, learn_sketch, plan
from strips_learn.api.rules import as_rules
from strips_learn.policy_learning.goal_rule_learner import GoalRuleLearner
from strips_learn.policy_learning.rule_selection import RuleSelection
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain

GRIPPER = Path(__file__).parents[2] / "domains" / "gripper"


def learn_rules(name, sizes, **options):
    problems = [generate_builtin_problem(name, *size, seed=seed) for size in sizes for seed in range(3)]
    return learn_sketch(load_builtin_domain(name), problems, **options)


@pytest.mark.parametrize(
    ("name", "training_sizes", "test_size"),
    [
        ("ferry", [(3, 2), (4, 4), (5, 6)], (150, 300)),
        ("blocks-arm", [(4,), (6,), (8,)], (150,)),
        ("logistics", [(2, 2, 2), (3, 3, 4)], (10, 4, 40)),
        ("spanner", [(3, 2, 2), (5, 4, 3)], (40, 80, 60)),
    ],
)
def test_rules_from_small_problems_solve_a_large_one(name, training_sizes, test_size):
    result = learn_rules(name, training_sizes)
    assert result.solved == result.checked
    solution = plan(result.domain, generate_builtin_problem(name, *test_size), result)
    assert solution.search == "goal rules"
    assert solution.methods["rules"] > solution.subproblems / 2


def test_learning_is_repeatable_across_processes(cli, tmp_path, monkeypatch):
    for seed in ("1", "2"):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        cli("learn-sketch", GRIPPER / "domain.pddl", *sorted(GRIPPER.glob("train/*.pddl")), "--out", seed)
    assert (tmp_path / "1").read_text() == (tmp_path / "2").read_text()


def test_commands_learn_check_and_run_goal_rules(cli, tmp_path):
    domain, large = GRIPPER / "domain.pddl", GRIPPER / "large" / "gripper-40-2-2.pddl"
    learned = cli("learn-sketch", domain, *GRIPPER.glob("train/*.pddl"), "--out", "r.txt", "--json")
    assert json.loads(learned.stdout)["macro_rules"] > 0
    assert "gripper-40-2-2.pddl: solved" in cli("check", domain, large, "--rules", "r.txt").stdout
    output = cli("plan", domain, large, "--rules", "r.txt", "--out", "plan.txt").stdout
    assert "search: goal rules, " in output and "subproblems solved by rules: " in output
    with pytest.raises(InputError, match="these are goal rules"):
        as_rules(tmp_path / "r.txt")


def test_sketch_is_kept_if_it_solves_more_problems(monkeypatch):
    monkeypatch.setattr(RuleSelection, "_is_solved_by_goal_rules", lambda *arguments: False)
    assert learn_rules("gripper", [(2,), (3,)]).width == 1


def test_interrupt_returns_the_rules_found_so_far(monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(GoalRuleLearner, "_add_counterexamples", interrupt)
    assert learn_rules("ferry", [(3, 3)]).rules.macro_rules


def test_expired_time_limit_gives_no_rules():
    with pytest.raises(OutOfTime):
        learn_rules("ferry", [(3, 3)], time_limit=0)


def test_rules_of_another_domain_are_rejected():
    result = learn_rules("ferry", [(3, 3)])
    with pytest.raises(InputError, match="the domain has no"):
        check(load_builtin_domain("gripper"), [generate_builtin_problem("gripper")], result)
