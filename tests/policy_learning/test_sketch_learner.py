import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from strips_learn.api.planning import plan
from strips_learn.api.rules import check, learn_policy, learn_sketch
from strips_learn.errors import InputError, NoResult, OutOfTime, Refuted
from strips_learn.formats.pddl import parse_domain, parse_problem
from strips_learn.formats.rules import read_rules
from strips_learn.model import Literal
from strips_learn.model.strips import bind_atom
from strips_learn.policy_learning import sketch_learner
from strips_learn.simulators.domains import generate_builtin_problem, load_builtin_domain

DOMAINS = Path(__file__).parents[2] / "domains"
PAPER_RULES = Path(__file__).parent / "delivery"


def get_training_files(name):
    return DOMAINS / name / "domain.pddl", sorted((DOMAINS / name / "train").iterdir())


@pytest.mark.parametrize(("width", "paper"), [(0, "policy"), (1, "r2"), (2, "r1")])
def test_delivery_rules_are_as_simple_as_the_papers_and_generalise(width, paper):
    learned, reference = (
        learn_sketch(*get_training_files("delivery"), width),
        read_rules(PAPER_RULES / f"{paper}.txt"),
    )
    assert learned.terminates and learned.rules.complexity <= reference.complexity
    assert len(learned.rules.features) <= len(reference.features) and len(learned.rules.rules) <= len(
        reference.rules
    )
    assert plan(learned.domain, generate_builtin_problem("delivery", 7, 7, 6), learned, width).width == width


@pytest.mark.parametrize(
    ("name", "size"),
    [("blocks", (25,)), ("gripper", (15,)), ("spanner", (9, 8, 6)), ("visit-all", (7, 7)), ("grid", (9, 9))],
)
def test_policies_solve_much_larger_problems(name, size):
    learned = learn_policy(*get_training_files(name))
    assert learned.terminates and check(*get_training_files(name), learned, 0, all_states=True).passed
    for seed in range(3):
        assert (
            plan(learned.domain, generate_builtin_problem(name, *size, seed=seed), learned, 0).search
            == "policy"
        )


@given(st.sampled_from(["one-way", "lights", "harvest", "painting"]), st.integers(0, 99), st.integers(0, 2))
@settings(max_examples=12)
def test_what_is_learned_passes_the_check_without_symmetry(name, seed, width):
    sizes = {"one-way": (5, 2), "lights": (1, 3), "harvest": (2, 2, 2), "painting": (2, 2)}
    domain, problem = load_builtin_domain(name), generate_builtin_problem(name, *sizes[name], seed=seed)
    learned = learn_sketch(domain, [problem], width, max_complexity=7)
    checked = check(domain, [problem], learned, width, all_states=True)
    assert checked.outcomes[0].status == "solved" and checked.terminates == learned.terminates


def test_negated_goals_and_preconditions_and_no_types():
    domain = parse_domain(
        """(define (domain d) (:predicates (p1 ?x) (p2))
        (:action a :parameters () :precondition (not (p2)) :effect (p2))
        (:action b :parameters (?x) :precondition (and (p2) (p1 ?x)) :effect (and (not (p1 ?x)) (not (p2))))
        (:action c :parameters (?x) :precondition (not (p1 ?x)) :effect (p1 ?x)))""",
        "d",
    )

    def build_problem(count):
        atoms = [f"(p1 o{number})" for number in range(count)]
        goal = " ".join(f"(not {atom})" for atom in atoms)
        objects = " ".join(f"o{number}" for number in range(count))
        body = f"(:objects {objects}) (:init {' '.join(atoms)}) (:goal (and {goal}))"
        return parse_problem(f"(define (problem p) (:domain d) {body})", domain, "p")

    for width in (0, 1):
        assert (
            len(plan(domain, build_problem(30), learn_sketch(domain, [build_problem(2)], width), width).plan)
            == 60
        )


def test_redundant_and_unusable_problems_are_skipped_and_reported():
    domain, small = load_builtin_domain("delivery"), generate_builtin_problem("delivery", 2, 2, 2)
    names = {name: f"x{index}" for index, name in enumerate(reversed(list(small.objects)))}
    reason_to_problem = {
        "isomorphic to another": replace(
            small,
            objects={names[name]: type_name for name, type_name in small.objects.items()},
            init=frozenset(bind_atom(atom, names) for atom in small.init),
            goal=tuple(Literal(bind_atom(atom, names)) for atom, _ in small.goal),
        ),
        "contained in another": replace(
            small, init=frozenset({a for a in small.init if a[0] != "agent-at"} | {("agent-at", "c1-1")})
        ),
        "already solved": replace(small, goal=(Literal(min(small.init)),)),
        "unsolvable": replace(small, init=small.init - {("hand-empty",)}),
        "oversized": generate_builtin_problem("delivery", 4, 4, 3),
    }
    problems = [small, *(replace(problem, name=reason) for reason, problem in reason_to_problem.items())]
    learned = learn_sketch(domain, problems, 2, max_states=500)
    assert learned.skipped == {reason: [reason] for reason in reason_to_problem} and learned.checked == (
        small.name,
    )
    with pytest.raises(InputError, match="1 already solved"):
        learn_policy(domain, [reason_to_problem["already solved"]])
    with pytest.raises(NoResult, match="raise --max-states"):
        learn_policy(domain, [small], max_states=5)


def test_an_insufficient_pool_reports_indistinguishable_transitions():
    with pytest.raises(
        Refuted, match=r"(?s)complexity up to 3 are too weak.*\.pddl: from \{.*by \+\(agent-at"
    ):
        learn_policy(*get_training_files("delivery"), max_complexity=3)


def test_a_timeout_is_not_a_refutation(tmp_path):
    (out := tmp_path / "rules.txt").write_text("earlier")
    with pytest.raises(OutOfTime):
        learn_policy(*get_training_files("delivery"), out=out, time_limit=1e-9)
    assert out.read_text() == "earlier"


def test_the_greedy_search_gives_valid_rules_but_claims_no_optimum(monkeypatch):
    monkeypatch.setattr(sketch_learner, "EXACT_EFFORT_LIMIT", 0)
    monkeypatch.setattr(sketch_learner, "RANKING_EFFORT_LIMIT", 0)
    learned = learn_policy(*get_training_files("gripper"))
    assert not learned.simplest and check(*get_training_files("gripper"), learned, 0, all_states=True).passed


def test_a_ranking_gives_a_terminating_sketch_where_the_exact_search_is_too_slow(monkeypatch):
    monkeypatch.setattr(sketch_learner, "EXACT_EFFORT_LIMIT", 1_500_000)
    monkeypatch.setattr(sketch_learner, "IMPROVEMENT_EFFORT_LIMIT", 0)
    learned = learn_sketch(*get_training_files("blocks-arm"), 1, time_limit=600)
    assert learned.terminates and not learned.simplest
    for seed in range(3):
        assert (
            plan(learned.domain, generate_builtin_problem("blocks-arm", 12, seed=seed), learned, 1).width == 1
        )


def test_commands_write_the_same_rules_whatever_the_hash_seed(cli, tmp_path, monkeypatch):
    domain, problems = get_training_files("gripper")
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    assert "proved for all problems by Sieve" in cli("learn-policy", domain, *problems, "--out", "a").stdout
    monkeypatch.setenv("PYTHONHASHSEED", "2")
    summary = json.loads(cli("learn-sketch", domain, *problems, "--width", 0, "--out", "b", "--json").stdout)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    assert summary["rule_count"] == len(read_rules(tmp_path / "b").rules)
    assert "replace an input" in cli("learn-policy", "a", *problems, "--out", "a", status=2).stderr
