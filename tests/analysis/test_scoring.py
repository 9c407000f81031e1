import json
from dataclasses import replace

import pytest

from strips_learn import experiment, score
from strips_learn.formats.pddl import parse_domain, parse_problem

DOMAIN = """(define (domain doors) (:predicates (at ?r) (door ?a ?b) (rested))
  (:action go :parameters ({parameters}) :precondition (and {precondition})
    :effect (and (not (at ?a)) (at ?b)))
  (:action rest :parameters () :precondition (not (rested)) :effect (rested)))"""
PROBLEM = """(define (problem line) (:domain doors) (:objects a b c)
  (:init (at a) (rested) (door a b) (door b a) (door b c) (door c b)) (:goal (at c)))"""


def format_doors(precondition="(at ?a) (door ?a ?b)", parameters="?a ?b"):
    return DOMAIN.format(precondition=precondition, parameters=parameters)


REFERENCE = parse_domain(format_doors())
LINE = parse_problem(PROBLEM, REFERENCE)


def test_reference_scores_one():
    result = score(REFERENCE, REFERENCE, LINE)
    parts = (result.transitions, result.preconditions, result.effects)
    assert [(part.precision, part.recall) for part in parts] == [(1, 1)] * 3
    assert (result.solved, result.false_plans) == (1, 0)


def test_action_with_an_undefined_cost_is_not_a_predicted_transition():
    text = format_doors().replace("(at ?b))", "(at ?b) (increase (total-cost) (toll ?a ?b)))")
    domain = parse_domain(text.replace("(:action go", "(:functions (total-cost) (toll ?a ?b)) (:action go"))
    problem = parse_problem(PROBLEM.replace("(:init", "(:init (= (toll a b) 1) (= (toll b c) 1)"), domain)
    assert score(domain, domain, problem).transitions.actions["go"] == (2, 2, 2)


def test_missing_precondition_gives_false_transitions_and_a_false_plan():
    result = score(parse_domain(format_doors("(at ?a)")), REFERENCE, LINE)
    assert result.transitions.actions["go"] == (4, 6, 4)
    assert (result.preconditions.precision, result.preconditions.recall) == (1, 0.75)
    assert result.problems == {"line": "false plan"}


def test_extra_precondition_lowers_recall_and_solves_nothing():
    result = score(parse_domain(format_doors("(at ?a) (door ?a ?b) (not (rested))")), REFERENCE, LINE)
    assert (result.transitions.precision, result.transitions.recall) == (None, 0)
    assert (result.solved, result.false_plans) == (0, 0)


def test_other_parameters_are_compared_by_their_transitions():
    result = score(
        parse_domain(format_doors("(at ?a) (door ?a ?b) (door ?b ?c)", "?b ?c ?a")), REFERENCE, LINE
    )
    assert (result.preconditions, result.transitions.recall, result.solved) == (None, 1, 1)


def test_unlearned_action_counts_unless_it_is_excluded():
    learned = replace(REFERENCE, schemas=REFERENCE.schemas[:1])
    tired = replace(LINE, init=LINE.init - {("rested",)})
    assert score(learned, REFERENCE, tired).transitions.recall == 0.5
    assert score(learned, REFERENCE, tired, only_learned=True).transitions.recall == 1


def test_renamed_predicate_is_matched_with_its_argument_order():
    one_way = replace(LINE, init=LINE.init - {("door", "b", "a")})
    learned = parse_domain(format_doors().replace("(door ?a ?b)", "(p1 ?b ?a)").replace("(at ", "(p2 "))
    result = score(learned, REFERENCE, one_way)
    assert result.matched_predicates == {"p1": "door", "p2": "at"}
    assert (result.transitions.precision, result.transitions.recall, result.solved) == (1, 1, 1)


def test_predicate_without_a_counterpart_is_ignored():
    text = format_doors("(at ?a) (door ?a ?b) (open ?b)").replace("(:predicates", "(:predicates (open ?r)")
    result = score(parse_domain(text), REFERENCE, LINE)
    assert (result.matched_predicates, result.transitions.recall) == ({"open": None}, 1)


def test_other_encoding_of_the_same_transitions_is_confirmed_by_verify():
    text = format_doors("(not (away ?a)) (door ?a ?b)").replace("(at ?r)", "(away ?r)")
    result = score(
        parse_domain(text.replace("(not (at ?a)) (at ?b)", "(away ?a) (not (away ?b))")), REFERENCE, LINE
    )
    assert (result.transitions.precision, result.transitions.recall, result.has_own_encoding) == (1, 1, True)


def test_command_and_experiment_task(tmp_path, cli):
    texts = {"learned.pddl": format_doors("(at ?a)"), "reference.pddl": format_doors(), "line.pddl": PROBLEM}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert "solved 0 of 1 problems (0%), false plans 1 (100%)" in cli("score", *texts).stdout
    (suite := tmp_path / "suite.toml").write_text(
        f'cases.doors = {{}}\n[[task]]\nrun = "score"\ninputs = {json.dumps(list(texts))}\n'
    )
    [row] = experiment(suite, out=tmp_path / "results").rows
    assert (row["result"]["precision"], row["result"]["false_plans"]) == (pytest.approx(4 / 6), 1)
